"""Rows in a plane: on two columns, or on two features of a model."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, LogLocator

from covaria.core.arrays.inputs import column_names
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats
from covaria.models.grouped import GroupedModel
from covaria.models.incomplete import Completer
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.pca.components import PCAMethod, PrincipalComponents
from covaria.models.prototypes.model import PrototypeModel
from covaria.report.plots.cloud import Cloud, bounds_of, scatter
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import INK, colour_of, floats_of, model_of, plain, ranks_of

WITH_FEATURES = (PrincipalComponents, LinearModel, GroupedModel, PrototypeModel)


class _PlainNumbers(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def pair(
    X: Any,
    y: Any,
    first: str | int,
    second: str | int,
    *,
    unknown: Any = None,
    fits: Any = None,
    log: bool | tuple[bool, bool] = False,
    coverage: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Two columns against each other, with class ellipses and the unknowns.

    Parameters
    ----------
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
    first, second : str or int
        The two columns, by name or by number.
    unknown : array or frame
        Rows without a class, in the same columns.
    fits : array of bool
        Whether each unknown fits a class. Those that do not are marked.
    log : bool or pair of bool
        Whether both axes, or each, are logarithmic.
    coverage : float or None
        The share of a class that its ellipse holds, or None for no ellipses.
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
    >>> ax = covaria.plot.pair(X, y, 2, 3, log=True)
    """
    names = column_names(X) or [*map(str, range(np.shape(X)[1]))]
    places = _places(names, [first, second])
    chosen = [names[at] for at in places]
    if unknown is not None:
        own = column_names(unknown)
        unknown = floats_of(unknown)[:, _places(own, chosen) if own else places]
    cloud, drawing = Cloud.of(floats_of(X)[:, places], y, unknown, fits), Drawing(ax)
    use_logarithms(drawing.ax, cloud, log)
    scatter(drawing, cloud, coverage)
    return drawing.finish(*chosen)


def _places(names: Sequence[str], wanted: Sequence[Any]) -> list[int]:
    places = [names.index(each) if each in names else each for each in wanted]
    if not all(isinstance(at, int) and 0 <= at < len(names) for at in places):
        raise InputError(f"Choose two of the columns {listing(names)}, by name or by number.")
    return places


def use_logarithms(ax: Axes, cloud: Cloud, log: bool | tuple[bool, bool]) -> None:
    for at in np.flatnonzero(np.broadcast_to(log, 2)):
        if (cloud.values[:, at] <= 0).any():
            raise InputError("A logarithmic axis needs values above 0.")
        set_scale, axis = (ax.set_yscale, ax.yaxis) if at else (ax.set_xscale, ax.xaxis)
        set_scale("log")
        axis.set_major_formatter(_PlainNumbers())
        axis.set_minor_locator(LogLocator(subs=(2, 5)))
        axis.set_minor_formatter(_PlainNumbers(minor_thresholds=(2, 0.4)))


def scores(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    unknown: Any = None,
    fits: Any = None,
    features: tuple[int, int] = (0, 1),
    coverage: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Scores with class ellipses, any prototypes, and the unknowns.

    A model with one feature gets a strip for each class.

    Parameters
    ----------
    model : estimator
        A fitted model that has `transform`.
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
    unknown : array or frame
        Rows without a class, in the same columns.
    fits : array of bool
        Whether each unknown fits a class. Those that do not are marked.
    features : pair of int
        Which two features to draw, from 0.
    coverage : float or None
        The share of a class that its ellipse holds, or None for no ellipses.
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
    >>> covaria.plot.scores(covaria.PCA().fit(X), X, y).get_xlabel()
    'PC1 (92.5% of the variance)'
    """
    axes = fitted = model_of(model, WITH_FEATURES, "a fitted model that has `transform`")
    if isinstance(fitted, PrototypeModel) and len(fitted.classes) > 2:
        # The axes that best separate the prototypes may not be those that separate the classes.
        axes = LDAMethod("equal").fit_moments(fitted.moments)
    drawing, cloud = Drawing(ax), Cloud.of(X, y, unknown, fits, model)
    points = scores_of(axes, cloud.values)
    if points.shape[1] == 1:
        _in_strips(drawing, cloud.at(points))
        return drawing.finish(axis_name(axes, 0))
    if max(features) >= points.shape[1]:
        raise InputError(f"The model has {points.shape[1]} features, numbered from 0.")
    scatter(drawing, cloud.at(points[:, features]), coverage)
    if isinstance(fitted, PrototypeModel):
        draw_prototypes(drawing, fitted, axes.transform(fitted.clusters.moments.means)[:, features])
    return drawing.finish(*(axis_name(axes, feature) for feature in features))


def scores_of(model: Any, values: Floats) -> Floats:
    """The rows' scores, with gaps imputed by their conditional means. An empty row gets NaN."""
    is_empty = np.isnan(values).all(axis=1, keepdims=True)
    return np.where(is_empty, np.nan, model.transform(Completer(model.moments).completed(values)))


def axis_name(model: Any, axis: int) -> str:
    if isinstance(model, PrincipalComponents):
        return f"PC{axis + 1} ({model.shares[axis]:.1%} of the variance)"
    if isinstance(linear := getattr(model, "clusters", model), LinearModel):
        return f"LD{axis + 1} ({linear.axes.shares[axis]:.1%} of the separation)"
    return f"Feature {axis + 1}"


def draw_prototypes(drawing: Drawing, model: PrototypeModel, places: Floats) -> None:
    colours = colour_of(ranks_of(model.classes.tolist())[model.owners])
    (x, y), size = places.T, 110 if len(places) <= 40 else 40
    drawing.ax.scatter(x, y, size, colours, marker="*", edgecolors=INK, lw=0.6, zorder=4)
    drawing.note("prototype", x, y)
    drawing.key("prototype", "Stars are prototypes.", color=INK, marker="*", fillstyle="none", ms=9)


def _in_strips(drawing: Drawing, cloud: Cloud) -> None:
    """One score across, with a strip for each class and a last one for the unknowns."""
    names = [*(cloud.classes or ["rows"]), "unknown"]
    strips = np.where(cloud.codes < 0, len(names) - 1, cloud.codes)
    heights = np.random.default_rng(0).uniform(-0.25, 0.25, len(cloud)) - strips
    cloud = cloud.at(np.column_stack([cloud.values, heights]))
    bounds = bounds_of(drawing, cloud).copy()
    bounds[:, 1] = -np.inf, np.inf
    scatter(drawing, cloud, bounds=bounds)
    named = np.unique(strips)[:: -(-len(names) // 25)]
    drawing.ax.set_yticks(-named, [plain(names[strip], 30) for strip in named])


def principal_against_discriminant(X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The scores on the first discriminant axis against those on the first principal component.

    Where classes part along the discriminant but overlap along the component, PCA is the wrong
    tool for them.

    Parameters
    ----------
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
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
    >>> covaria.plot.principal_against_discriminant(X, y).get_ylabel()
    'LD1 (99.1% of the separation)'
    """
    drawing, cloud = Drawing(ax), Cloud.of(X, y)
    lda = LDAMethod(n_components=1).fit_rows(Rows.of(X, y))
    both = PCAMethod(1).fit_moments(lda.moments), lda
    scatter(drawing, cloud.at(np.hstack([model.transform(cloud.values) for model in both])))
    return drawing.finish(*(axis_name(model, 0) for model in both))


def sphering(
    members: Any,
    stage: Literal["measured", "rotated", "sphered"] = "sphered",
    *,
    unknown: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Sebestyen's map of one class in two columns, at one of its stages, with unknowns carried.

    Parameters
    ----------
    members : array or frame
        The rows of one class, in two columns.
    stage : "measured", "rotated" or "sphered"
        As given, turned to their own axes, or then stretched into a circle of the same area.
    unknown : array or frame
        Rows without a class, in the same columns.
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
    >>> covaria.plot.sphering(X[y == 0, :2], "rotated").get_xlabel()
    'Long axis'
    """
    drawing, cloud = Drawing(ax), Cloud.of(members, unknown=unknown)
    if cloud.values.shape[1:] != (2,) or stage not in ("measured", "rotated", "sphered"):
        raise InputError("Give two columns, and the stage 'measured', 'rotated' or 'sphered'.")
    pca = PCAMethod().fit_moments(Moments.of(floats_of(members)))
    if pca.rank < 2:
        raise InputError("The members lie on a line, so no map makes them a circle.")
    points, names = cloud.values, column_names(members) or pca.moments.names
    if stage != "measured":
        points, names = pca.transform(points), ("Long axis", "Short axis")
    if stage == "sphered":
        points = points * np.sqrt(np.sqrt(pca.variances.prod()) / pca.variances)
    scatter(drawing, cloud.at(points), 0.95)
    drawing.ax.set(title=stage.capitalize(), aspect="equal", adjustable="datalim")
    return drawing.finish(*names)
