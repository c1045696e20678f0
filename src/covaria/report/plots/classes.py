"""Plots of a classification: regions, confusion, distances, and why a row does not fit."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from covaria.core.arrays.inputs import as_matrix
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats
from covaria.core.wording import natural_order
from covaria.fitting.assignment import assign
from covaria.models.classifier import Classifier
from covaria.models.pca.components import PCAMethod
from covaria.models.prototypes.model import PrototypeModel
from covaria.report.plots.scores import draw_prototypes
from covaria.report.plots.style import (
    COLOURS,
    FAINT,
    INK,
    LIMIT_LINE,
    Key,
    axes_for,
    class_dots,
    curve_places,
    model_of,
    name_ticks,
    plain,
    ranks_of,
    unknown_dots,
    values_for,
)

MOST_CONFUSED = 30


def _classifier(estimator: Any) -> Classifier:
    model: Classifier = model_of(estimator, Classifier, "a fitted classifier")
    return model


def regions(
    classifier: Any,
    X: Any,
    y: Any,
    *,
    unknown: Any = None,
    ids: Any = None,
    unknown_ids: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Where each class wins, for a classifier that was fitted on two columns."""
    model, key = _classifier(classifier), Key(axes_for(ax))
    if model.moments.width != 2:
        raise InputError(
            f"Regions need a classifier of 2 columns, not {model.moments.width}. "
            "Fit one on two columns, or on two discriminant scores."
        )
    class_dots(key, values_for(classifier, X), y, ids)
    if isinstance(model, PrototypeModel):
        draw_prototypes(key, model, model.clusters.moments.means)
    if unknown is not None:
        unknown_dots(key, values_for(classifier, unknown), unknown_ids)
    (left, right), (bottom, top) = key.ax.get_xlim(), key.ax.get_ylim()
    grid = np.stack(np.meshgrid(np.linspace(left, right, 400), np.linspace(bottom, top, 300)), -1)
    winners = model.nearest(grid.reshape(-1, 2)).reshape(300, 400)
    tints = (ranks_of(model.classes.tolist()) % len(COLOURS))[winners]
    borders = (np.diff(winners, axis=0, append=winners[-1:]) != 0) | (
        np.diff(winners, axis=1, append=winners[:, -1:]) != 0
    )
    key.ax.imshow(
        np.where(borders, len(COLOURS), tints),
        ListedColormap([*(colour + "2A" for colour in COLOURS), "#777777"]),
        vmin=0,
        vmax=len(COLOURS),
        aspect="auto",
        origin="lower",
        extent=(left, right, bottom, top),
        interpolation="nearest",
    )
    first, second = (plain(name, 40) for name in model.moments.names)
    key.ax.set(xlabel=first, ylabel=second)
    return key.draw()


def confusion(evaluation: Any, *, ax: Axes | None = None) -> Axes:
    """Held-out rows by their class and what they were assigned to; of many classes, the worst."""
    ax, tally = axes_for(ax), getattr(evaluation, "tally", evaluation)
    worst = np.argsort(tally.class_right / tally.class_rows, kind="stable")[:MOST_CONFUSED]
    shown = worst[natural_order(tally.classes[worst])]
    counts = tally.confusion(with_none=True, among=shown)
    shares = counts / tally.class_rows[shown, None]
    ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolors="#EEEEEE", linewidth=0.3)
    as_shares = len(str(counts.max())) * len(shown) > 45
    for row, column in np.argwhere(counts):
        share = shares[row, column]
        if not as_shares or share >= 0.005:
            ax.text(
                column + 0.5,
                row + 0.5,
                f"{100 * share:.0f}" if as_shares else str(counts[row, column]),
                color="white" if share > 0.6 else INK,
                fontsize=min(9, 130 / len(shown)),
                ha="center",
                va="center",
            )
    names = [plain(label, 16) for label in tally.classes[shown]]
    size, places = min(9, 190 / len(shown)), np.arange(len(shown) + 1) + 0.5
    crowded = len(places) * max(4, *map(len, names)) > 55
    ax.set_xticks(places, [*names, "none"], rotation=90 if crowded else 0, fontsize=size)
    ax.set_yticks(places[:-1], names, fontsize=size)
    ax.invert_yaxis()
    some = f" (the {len(shown)} with most errors)" if len(shown) < len(tally.classes) else ""
    ax.set(xlabel="Assigned to" + (", in percent" if as_shares else ""), ylabel=f"True class{some}")
    return ax


def distances(
    classifier: Any,
    X: Any,
    y: Any,
    first: Any,
    second: Any,
    *,
    unknown: Any = None,
    alpha: float = 0.01,
    ids: Any = None,
    unknown_ids: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The Mahalanobis distance to one class against that to another, with each one's limit.

    `X` and `y` may be None, to draw only the unknowns.
    """
    model, key = _classifier(classifier), Key(axes_for(ax))
    labels = model.classes.tolist()
    if first not in labels or second not in labels:
        raise InputError(f"Choose two of the classes {listing(labels)}.")
    codes = [labels.index(first), labels.index(second)]

    def to_both(values: Floats) -> Floats:
        return np.asarray(np.sqrt(model.mahalanobis(values)[:, codes]))

    if X is not None:
        class_dots(key, to_both(values_for(classifier, X)), y, ids, named=(first, second))
    if unknown is not None:
        values = values_for(classifier, unknown)
        complete = ~np.isnan(values).any(axis=1, keepdims=True)
        points = np.where(complete, to_both(np.where(complete, values, 0)), np.nan)
        unknown_dots(key, points, unknown_ids)
    limits = np.sqrt(model.laws(model.moments.mean[None]).limits(alpha)).ravel()
    for draw, limit in zip((key.ax.axvline, key.ax.axhline), limits[codes], strict=True):
        if np.isfinite(limit):
            draw(limit, **LIMIT_LINE)
    key.add(f"typicality {alpha:g}", **LIMIT_LINE)
    key.ax.set(xlabel=f"Distance to {plain(first)}", ylabel=f"Distance to {plain(second)}")
    key.ax.set_xlim(left=0)
    key.ax.set_ylim(bottom=0)
    return key.draw()


def profile(classifier: Any, row: Any, *, name: Any = "the row", ax: Axes | None = None) -> Axes:
    """One row against its nearest class, column by column, marking those that put it outside."""
    model, key = _classifier(classifier), Key(axes_for(ax))
    values = values_for(classifier, row if np.ndim(row) == 2 else np.asarray(row, float)[None])
    found = assign(model, values[:1], alpha=1 - 1e-12)
    code, moments = int(found.nearest_codes[0]), model.moments
    if code < 0:
        raise InputError("The row has no value to draw.")
    widths = np.ones(moments.width)
    if not moments.is_pooled and moments.sizes[code] > 2:
        variances = moments.squares[code] * moments.weight_scale / (moments.sizes[code] - 1)
        widths = np.sqrt(variances) / moments.column_units
    deviations, blamed = found.deviations[0], found.blamed[0][found.blamed[0] >= 0]
    if moments.width > 40:
        places = curve_places(key.ax, moments.names)
        fine: dict[str, Any] = {"rasterized": moments.width > 3000}
        key.ax.fill_between(places, -2 * widths, 2 * widths, color=FAINT, alpha=0.5, lw=0, **fine)
        key.ax.plot(places, deviations, color=COLOURS[0], linewidth=1, **fine)
    else:
        places = np.arange(moments.width, dtype=float)
        key.ax.bar(places, 4 * widths, 0.7, -2 * widths, color=FAINT, alpha=0.5)
        key.ax.plot(places, deviations, "o", color=COLOURS[0], markersize=5)
        key.ax.use_sticky_edges = False
        name_ticks(key.ax, moments.names)
    key.ax.plot(places[blamed], deviations[blamed], "D", color=COLOURS[5], markersize=7)
    key.ax.axhline(0, color=INK, linewidth=0.5)
    key.add(plain(name), color=COLOURS[0], marker="o")
    key.add("weighs most", color=COLOURS[5], marker="D")
    key.add(f"{plain(model.classes[code], 16)}:\n2 deviations", color=FAINT, marker="s")
    key.ax.set(xlabel="Column", ylabel="From the class mean, in pooled deviations")
    return key.draw()


def sphering(
    members: Any,
    stage: Literal["measured", "rotated", "sphered"] = "sphered",
    *,
    unknown: Any = None,
    ids: Any = None,
    unknown_ids: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Sebestyen's map of one class in two columns, at one of its stages, with unknowns carried."""
    key, (values, names) = Key(axes_for(ax)), as_matrix(members)
    if values.shape[1] != 2 or stage not in ("measured", "rotated", "sphered"):
        raise InputError("Give two columns, and the stage 'measured', 'rotated' or 'sphered'.")
    pca = PCAMethod().fit_moments(Moments.of(values))
    if pca.rank < 2:
        raise InputError("The members lie on a line, so no map makes them a circle.")
    stretches = np.sqrt(np.sqrt(pca.variances.prod()) / pca.variances) if stage == "sphered" else 1

    def mapped(rows: Any) -> Floats:
        rows = np.asarray(rows, float)
        return np.asarray(
            rows
            if stage == "measured"
            else (rows - pca.moments.mean) @ pca.components.T * stretches
        )

    class_dots(key, mapped(values), None, ids, coverage=0.95)
    if unknown is not None:
        unknown_dots(key, mapped(unknown), unknown_ids)
    first, second = (
        (names or pca.moments.names) if stage == "measured" else ("Long axis", "Short axis")
    )
    key.ax.set(xlabel=plain(first), ylabel=plain(second), title=stage.capitalize())
    key.ax.set_aspect("equal", adjustable="datalim")
    return key.draw()
