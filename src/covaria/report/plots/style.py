"""What the plots share: colours, safe text, bounded numbers of points, ellipses and legends."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.types import Floats, Integers
from covaria.core.wording import natural_order
from covaria.report.document import printable

# Okabe and Ito's colours, which colour-blind readers tell apart. Markers carry the rest.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F7F7F")
MARKERS = ("o", "s", "^", "D", "v", "P")
INK, FAINT = "#222222", "#B5B5B5"
HALO = [withStroke(linewidth=2.5, foreground="white")]
LIMIT_LINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.8}
UNNAMED: dict[str, Any] = {"color": FAINT, "marker": ".", "zorder": 0.9}
MOST_POINTS, MOST_IN_LEGEND, MOST_CLASSES = 4000, 12, 36

# The report reads these to show a point's id.
POINT_IDS: WeakKeyDictionary[PathCollection, list[str]] = WeakKeyDictionary()


def plain(text: object, most: int = 24) -> str:
    """Users' text, shortened in the middle, and never read as a formula."""
    text = printable(str(text))
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
    return text.replace("$", r"\$")


def axes_for(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def model_of(estimator: Any, kind: Any, needed: str) -> Any:
    """The plain model inside a fitted estimator."""
    model = estimator._model if hasattr(estimator, "_method_type") else estimator
    if not isinstance(model, kind):
        raise InputError(f"This plot needs {needed}, not a {type(estimator).__name__}.")
    return model


def values_for(estimator: Any, X: Any) -> Any:
    """Rows as the estimator would take them: checked against its columns, and prepared."""
    return np.asarray(estimator._values(X) if hasattr(estimator, "_method_type") else X, float)


def style_of(rank: int) -> dict[str, Any]:
    return {"color": COLOURS[rank % len(COLOURS)], "marker": MARKERS[rank % len(MARKERS)]}


def ranks_of(classes: Sequence[Any]) -> Integers:
    """Each class's place in the legend, which sets its colour in every plot."""
    return np.argsort(natural_order(classes))


def thinned(count: int) -> Integers:
    if count <= MOST_POINTS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, MOST_POINTS, replace=False))


def dots(
    ax: Axes, points: Floats, ids: Sequence[Any] | None, crowd: int, **style: Any
) -> PathCollection:
    """Scatter the points, smaller and fainter the larger the whole `crowd` is."""
    size, opacity = (20, 0.85) if crowd <= 400 else (10, 0.65) if crowd <= 1500 else (5, 0.5)
    defaults: dict[str, Any] = {
        "s": size,
        "alpha": opacity,
        "linewidths": 0,
        "rasterized": crowd > 600,
    }
    collection = ax.scatter(points[:, 0], points[:, 1], **defaults | style)
    if ids is not None:
        POINT_IDS[collection] = [str(name) for name in ids]
    return collection


def _picked(ids: Any, index: Integers) -> Any:
    return None if ids is None else np.asarray(ids, object)[index]


class Key:
    """Collects what a plot's legend must explain."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.entries: list[tuple[Line2D, str]] = []

    def add(self, text: str, **style: Any) -> None:
        style = {"linestyle": "none", "markersize": 5, **style}
        self.entries.append((Line2D([], [], **style), text))

    def draw(self) -> Axes:
        if self.entries:
            handles, texts = zip(*self.entries, strict=True)
            legend = self.ax.legend(
                handles,
                ["-"] * len(texts),
                loc="upper left",
                bbox_to_anchor=(1.01, 1),
                frameon=False,
                fontsize=min(8.5, 225 / (len(texts) + 2)),
                labelspacing=0.5 if len(texts) <= 18 else 0.2,
                handletextpad=0.4,
                borderaxespad=0,
            )
            # Set afterwards, since some versions drop a label that starts with an underscore.
            for artist, text in zip(legend.get_texts(), texts, strict=True):
                artist.set_text(text)
        return self.ax


def class_dots(
    key: Key,
    points: Floats,
    y: Any,
    ids: Any = None,
    coverage: float | None = None,
    named: Iterable[Any] | None = None,
) -> None:
    """Points by class, with an ellipse for each if a `coverage` is given.

    Many classes are named at their centres instead of in the legend. `named` lists the classes
    that get a colour, if not all do.
    """
    rows = Rows.of(points, y)
    drawn = rows.sample_index(MOST_POINTS)
    if len(drawn) < len(rows):
        key.add(f"{len(drawn):,} of {len(rows):,} rows")
    if rows.classes is None or rows.class_count > MOST_CLASSES:
        colours = np.array(COLOURS)[rows.codes[drawn] % len(COLOURS)]
        dots(key.ax, points[drawn], _picked(ids, drawn), len(drawn), color=colours)
        if rows.classes is not None:
            key.add(f"{rows.class_count:,} classes;\ncolours repeat")
        groups = [(points, COLOURS[0])] if rows.classes is None else []
    else:
        groups = _each_class(key, rows, drawn, ids, None if named is None else list(named))
    if coverage is not None and sum(_ellipse(key.ax, *group, coverage) for group in groups):
        whose = "the rows" if rows.classes is None else "a class"
        key.add(f"holds {coverage:.0%}\nof {whose}", color=INK, linestyle="-", linewidth=0.8)


def _each_class(
    key: Key, rows: Rows, drawn: Integers, ids: Any, named: list[Any] | None
) -> list[tuple[Floats, str]]:
    assert rows.classes is not None
    groups: list[tuple[Floats, str]] = []
    labels = rows.classes.tolist()
    is_crowded = len(named or labels) > MOST_IN_LEGEND
    # Many short names stand at their classes' centres. Long ones get a number there instead.
    is_numbered = is_crowded and max(len(str(label)) for label in labels) > 4
    marks = []
    for rank, code in enumerate(natural_order(labels)):
        own, members = drawn[rows.codes[drawn] == code], rows.values[rows.codes == code]
        is_named = named is None or labels[code] in named
        style = style_of(rank) if is_named else UNNAMED
        dots(key.ax, rows.values[own], _picked(ids, own), len(drawn), **style)
        if is_named:
            groups.append((members, style["color"]))
            marks.append(rank + 1 if is_numbered else labels[code])
            if is_numbered or not is_crowded:
                key.add(f"{rank + 1}: " * is_numbered + plain(labels[code]), **style)
    if named is not None and len(groups) < len(labels):
        key.add("other classes", color=FAINT, marker=".")
    if is_crowded:
        name_points(key.ax, np.array([np.median(members, axis=0) for members, _ in groups]), marks)
    return groups


def name_points(ax: Axes, points: Floats, names: Sequence[Any]) -> None:
    """Write each name at its point, or with a leader line at the nearest place that is free."""
    ax.autoscale_view()
    corner, far = np.array([ax.get_xlim(), ax.get_ylim()]).T
    taken: list[Floats] = []
    steps = np.array([(x, y) for x in (-0.2, -0.1, 0, 0.1, 0.2) for y in np.arange(-8, 9) * 0.045])
    steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")]
    for point, name in zip(points, names, strict=True):
        text = plain(name, 14)
        half = np.array([0.0115 * len(text) + 0.008, 0.022])
        places = ((point - corner) / (far - corner) + steps).clip(half, 1 - half)
        is_free = np.ones(len(places), bool)
        for other in taken:
            is_free &= (np.abs(places - other[:2]) >= half + other[2:]).any(axis=1)
        choice = int(is_free.argmax())
        taken.append(np.append(places[choice], half))
        ax.annotate(
            text,
            point,
            corner + places[choice] * (far - corner),
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0} if choice else None,
            fontsize="small",
            fontweight="bold",
            ha="center",
            va="center",
            path_effects=HALO,
            zorder=5,
        )


def _ellipse(ax: Axes, members: Floats, colour: str, coverage: float) -> bool:
    """The outline of the Gaussian fitted to the members."""
    if len(members) < 3:
        return False
    variances, axes = np.linalg.eigh(np.cov(members.T))
    turn = np.linspace(0, 2 * np.pi, 73)
    radii = np.sqrt(variances.clip(0) * -2 * np.log1p(-coverage))
    outline = members.mean(axis=0) + np.column_stack([np.cos(turn), np.sin(turn)]) * radii @ axes.T
    ax.plot(*outline.T, color=colour, linewidth=0.8)
    return True


def unknown_dots(key: Key, points: Floats, ids: Any = None, fits: Any = None) -> None:
    """Crosses for the unknowns, and rings for those that fit no class. Gaps are not drawn."""
    shown = np.flatnonzero(np.isfinite(points).all(axis=1))
    shown = shown[thinned(len(shown))]
    misfit = np.zeros(len(shown), bool) if fits is None else ~np.asarray(fits)[shown]
    for own, text, marker in (
        (shown[~misfit], "unknown", "+"),
        (shown[misfit], "fits no class", "o"),
    ):
        if len(own):
            colours = {"color": INK} if marker == "+" else {"facecolors": "none", "edgecolors": INK}
            style = {"marker": marker, "linewidths": 0.8, "zorder": 3, **colours}
            dots(key.ax, points[own], _picked(ids, own), len(shown), **style)
            key.add(text, color=INK, marker=marker, fillstyle="none")


def name_ticks(ax: Axes, names: Sequence[Any], most: int = 40) -> None:
    """Name the places 0, 1, 2... along the foot; of many names, every so many."""
    places = range(0, len(names), -(-len(names) // most))
    texts = [plain(names[place], 14) for place in places]
    crowded = len(texts) * max(map(len, texts)) > 45
    ax.set_xticks(places, texts, rotation=90 if crowded else 0, fontsize="small")


def curve_places(ax: Axes, names: Sequence[str]) -> Floats:
    """Where a spectrum's columns lie along the foot: at their names, if those are wavelengths."""
    try:
        places = np.array(names, float)
        if abs(np.sign(np.diff(places)).sum()) == len(places) - 1:
            return places
    except ValueError:
        pass
    name_ticks(ax, names, most=8)
    return np.arange(len(names), dtype=float)
