"""Plots of a classification: regions, confusion, distances, and why a row does not fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats, Integers
from covaria.core.wording import natural_order
from covaria.fitting.assignment import assign
from covaria.models.classifier import Classifier
from covaria.models.prototypes.model import PrototypeModel
from covaria.report.plots.cloud import Cloud, scatter, scatter_with_limits
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.scores import draw_prototypes
from covaria.report.plots.style import COLOURS, FAINT, INK, floats_of, model_of, plain, ranks_of
from covaria.report.summaries.outliers import heaviest

MOST_CONFUSED = 30


def regions(
    classifier: Any,
    X: Any,
    y: Any,
    *,
    unknown: Any = None,
    fits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Where each class wins, for a classifier that was fitted on two columns.

    Parameters
    ----------
    classifier : estimator
        A fitted classifier.
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
    unknown : array or frame
        Rows without a class, in the same columns.
    fits : array of bool
        Whether each unknown fits a class. Those that do not are marked.
    ax : matplotlib.axes.Axes
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import covaria
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> qda = covaria.QuadraticDiscriminantAnalysis().fit(X[:, :2], y)
    >>> ax = covaria.plot.regions(qda, X[:, :2], y)
    """
    model, drawing = model_of(classifier, Classifier, "a fitted classifier"), Drawing(ax)
    if model.moments.width != 2:
        raise InputError(
            f"Regions need a classifier of 2 columns, not {model.moments.width}. "
            "Fit one on two columns, or on two discriminant scores."
        )
    scatter(drawing, Cloud.of(X, y, unknown, fits, classifier))
    if isinstance(model, PrototypeModel):
        draw_prototypes(drawing, model, model.clusters.moments.means)
    ax = drawing.ax
    across, up = np.linspace(*ax.get_xlim(), 400), np.linspace(*ax.get_ylim(), 300)
    winners = model.nearest(np.stack(np.meshgrid(across, up), -1).reshape(-1, 2))
    ranks = ranks_of(model.classes.tolist())[winners].reshape(len(up), len(across))
    tints = ListedColormap(COLOURS)(ranks % len(COLOURS), alpha=0.2)
    ax.imshow(tints, aspect="auto", origin="lower", extent=(*ax.get_xlim(), *ax.get_ylim()))
    return drawing.finish(*model.moments.names)


def confusion(evaluation: Any, *, ax: Axes | None = None) -> Axes:
    """Held-out rows by their class and their first candidate; of many classes, the 30 worst.

    Parameters
    ----------
    evaluation : Evaluation
        What `covaria.evaluate` returned.
    ax : matplotlib.axes.Axes
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import covaria
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = covaria.plot.confusion(covaria.evaluate(covaria.LinearDiscriminantAnalysis(), X, y))
    """
    drawing, tally = Drawing(ax), getattr(evaluation, "tally", evaluation)
    ax, worst = drawing.ax, np.argsort(tally.class_rates, kind="stable")[:MOST_CONFUSED]
    shown = worst[natural_order(tally.classes[worst])]
    counts, labels = tally.confusion(with_none=True, among=shown), [*map(str, tally.classes[shown])]
    shares = counts / tally.class_rows[shown, None].clip(1)
    # Pale colours keep the numbers legible in print.
    tints = ListedColormap([(0.17, 0.55, 0.82, opacity) for opacity in np.linspace(0, 0.65, 64)])
    places = np.arange(len(shown) + 1)
    ax.pcolormesh(places, places[:-1], shares, cmap=tints, vmin=0, vmax=1, ec="#EEEEEE", lw=0.3)
    in_percent = len(str(counts.max())) * len(shown) > 45
    cells, size = np.rint(100 * shares) if in_percent else counts, min(9, 130 / len(shown))
    for row, column in np.argwhere(cells):
        text = f"{cells[row, column]:.0f}"
        ax.text(
            column, row, text, color=INK, fontsize=size, ha="center", va="center", in_layout=False
        )
    for row in np.flatnonzero(tally.class_rows[shown] == 0).tolist():
        ax.text(-0.4, row, "not tested", color=INK, fontsize=7, va="center")
    _name_cells(drawing, labels)
    pairs = [(true, assigned) for true in labels for assigned in (*labels, "none")]
    true, assigned = zip(*pairs, strict=True)
    drawing.numbers.append({"true class": true, "assigned to": assigned, "rows": counts.ravel()})
    some = f" (the {len(shown)} with most errors)" if len(shown) < len(tally.classes) else ""
    foot = "Assigned to, in percent" if in_percent else "Assigned to"
    return drawing.finish(foot, f"True class{some}")


def _name_cells(drawing: Drawing, labels: list[str]) -> None:
    """Label the axes. Long class names go on the y axis only, and the x axis gets their numbers."""
    side = foot = labels
    if (len(labels) + 1) * max(map(len, labels)) > 55:
        foot = [str(number) for number in range(1, len(labels) + 1)]
        side = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
    size, side = float(np.clip(150 / len(labels), 6.5, 9)), [plain(text, 32) for text in side]
    drawing.ax.set_xticks(range(len(foot) + 1), [*map(plain, foot), "none"], fontsize=size)
    drawing.ax.get_xticklabels()[-1].set_rotation(90 if len(labels) > 12 else 0)
    drawing.ax.set_yticks(range(len(side)), side, fontsize=size)
    drawing.ax.invert_yaxis()
    lines = len(side) * (max(text.count("\n") for text in side) + 1)
    drawing.extra_height = max(0, lines * size * 1.2 / 72 - 3.8)


def distances_and_limits(model: Classifier, values: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Each row's distance to each class, and each class's limit.

    A row with gaps has limits of its own, so its distances are scaled to the usual ones.
    """
    found, usual = model.evidence(values), model.laws(model.moments.mean[None]).limits(alpha)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = usual / found.law.limits(alpha)
    squares = found.squares * np.where(ratios > 0, ratios.clip(max=1e6), 1)
    if (excluded := found.excluded) is not None:
        # A row that fits no class whatever its distance must not be drawn inside a limit.
        squares[excluded] = np.fmax(squares[excluded], 4 * np.nan_to_num(usual, posinf=0).ravel())
    return np.sqrt(squares), np.sqrt(usual).ravel()


def distances(
    classifier: Any,
    X: Any,
    y: Any,
    first: Any,
    second: Any,
    *,
    unknown: Any = None,
    fits: Any = None,
    alpha: float = 0.01,
    ax: Axes | None = None,
) -> Axes:
    """The Mahalanobis distance to one class against that to another, with each one's limit.

    This is Coomans' plot.

    Parameters
    ----------
    classifier : estimator
        A fitted classifier.
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
    first, second : label
        The two classes.
    unknown : array or frame
        Rows without a class, in the same columns.
    fits : array of bool
        Whether each unknown fits a class. Those that do not are marked.
    alpha : float
        The typicality at which the limits are drawn.
    ax : matplotlib.axes.Axes
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import covaria
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> qda = covaria.QuadraticDiscriminantAnalysis().fit(X, y)
    >>> covaria.plot.distances(qda, X, y, 1, 2).get_xlabel()
    'Distance to 1'
    """
    model, drawing = model_of(classifier, Classifier, "a fitted classifier"), Drawing(ax)
    codes = [_code_of(model, first), _code_of(model, second)]
    cloud = Cloud.of(X, y, unknown, fits, classifier)
    points, limits = distances_and_limits(model, cloud.values, alpha)
    name = f"typicality {alpha:g}"
    scatter_with_limits(drawing, cloud.at(points[:, codes]), limits[codes].tolist(), name)
    drawing.ax.set(xlim=(0, None), ylim=(0, None))
    return drawing.finish(f"Distance to {first}", f"Distance to {second}")


def _code_of(model: Classifier, label: Any) -> int:
    if label not in (labels := model.classes.tolist()):
        raise InputError(f"Choose among the classes {listing(labels)}.")
    return int(labels.index(label))


def own_deviations(model: Classifier, values: Floats, codes: Integers) -> Floats:
    """From each row's class in `codes`, in the deviations by which the model measures it."""
    spreads = model.column_deviations[codes]
    return model.deviations(values, codes) / np.where(spreads > 0, spreads, 1)


def profile(
    classifier: Any, row: Any, *, name: Any = "the row", against: Any = None, ax: Axes | None = None
) -> Axes:
    """One row against a class, marking the columns that weigh most.

    The deviations are the model's own, by which it measures the row's distance.

    Parameters
    ----------
    classifier : estimator
        A fitted classifier.
    row : array or frame
        One sample.
    name : str
        What the legend calls it.
    against : label
        The class to compare it with. The default is its likeliest.
    ax : matplotlib.axes.Axes
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import covaria
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> lda = covaria.LinearDiscriminantAnalysis().fit(X, y)
    >>> ax = covaria.plot.profile(lda, X[70], against=1)
    """
    model, drawing = model_of(classifier, Classifier, "a fitted classifier"), Drawing(ax)
    values = floats_of(row if np.ndim(row) == 2 else floats_of(row)[None], classifier)[:1]
    codes = assign(model, values, 0).nearest_codes
    if codes[0] < 0:
        raise InputError("The row has no value to draw.")
    if against is not None:
        codes = np.array([_code_of(model, against)])
    deviations = own_deviations(model, values, codes)[0]
    blamed = heaviest(model.contributions(values, codes)[0])
    ax, (places, style) = drawing.ax, drawing.across_columns(model.moments.names)
    ax.plot(places, deviations, color=COLOURS[0], **style)
    drawing.key(name, color=COLOURS[0], marker="o")
    drawing.note(name, model.moments.names, deviations)
    ax.plot(places[blamed], deviations[blamed], "D", color=COLOURS[5], markersize=7)
    meaning = "Diamonds mark the columns that weigh most in its distance."
    drawing.key("weighs most", meaning, color=COLOURS[5], marker="D")
    ax.axhspan(-2, 2, color=FAINT, alpha=0.4, linewidth=0, zorder=0)
    meaning = "A column inside the grey band can still be out of step with the others."
    label = model.classes[codes[0]]
    drawing.key(f"within 2 deviations of {label}", meaning, color=FAINT, marker="s")
    return drawing.finish("Column", "Deviations from the class mean")
