"""The pictures that several jobs share: scores, the columns that separate best, and spectra."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.core.arrays.rows import Rows
from covaria.core.types import Flags, Floats
from covaria.core.wording import count_of
from covaria.models.lda import LinearModel
from covaria.models.pca.components import PrincipalComponents
from covaria.report.figures import Picture
from covaria.report.pictures.scene import Scene, medians
from covaria.report.plots.cloud import MOST_CLASSES, MOST_ELLIPSES, Cloud, bounds_of, scatter
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.scores import scores
from covaria.report.plots.spectra import spectra
from covaria.report.plots.style import plain
from covaria.report.summaries.deciding import Deciding
from covaria.steps.spectrum import axis_of, is_spectrum

MOST_CANDIDATES = 40


def score_pictures(scene: Scene, axes: Any, values: Floats, remark: str = "") -> Iterator[Picture]:
    """The rows on a model's first `axes`, and many classes' centroids."""
    plural = "groups" if scene.noun == "group" else "classes"
    caption = f"The {plural} on the discriminant axes that separate them best."
    if isinstance(axes, PrincipalComponents):
        caption = "The samples on the first principal components."
    if isinstance(axes, LinearModel) and not axes.is_textbook:
        caption += " With so few samples for each variable, new ones separate less clearly."
    is_gap = np.isnan(values)
    if count := int((is_gap.any(axis=1) & ~is_gap.all(axis=1)).sum()):
        caption += f" Gaps in {count_of(count, 'sample')} are estimated for the axes."
    yield scene.picture("scores", caption + remark, partial(scores, axes, scene.cloud.at(values)))
    if "LD2" in scene.features and len(scene.cloud.classes) > MOST_ELLIPSES:
        caption = "The centroid of each class on the first discriminant axes."
        yield Picture(caption, partial(_centroids, scene.plane("LD1", "LD2")), "centroids")


def _centroids(cloud: Cloud, ax: Axes) -> None:
    """Each class's mean alone, with its number in the legend unless the classes are very many."""
    drawing, rows = Drawing(ax), cloud[cloud.codes >= 0].complete()
    codes = np.unique(rows.codes)
    means = np.array([rows.values[rows.codes == code].mean(axis=0) for code in codes])
    names = [f"{number}: {name}" for number, name in enumerate(cloud.classes, 1)]
    centroids = Cloud(means, codes, names)
    bounds = bounds_of(drawing, centroids)
    scatter(drawing, centroids, bounds=bounds)
    del drawing.meanings[0]  # that the points are rows
    if len(names) <= MOST_CLASSES:
        drawing.labels += zip(codes + 1, means.clip(*bounds), strict=True)
    drawing.finish("LD1", "LD2")


def measured_pictures(
    scene: Scene, deciding: Deciding | None = None, close_up: tuple[Flags, str] | None = None
) -> Iterator[Picture]:
    """Spectra, marked with what is `deciding`; or else the best pair of columns.

    A `close_up` is the rows of some classes, and words for those. It gets its own best pair.
    """
    some = scene.cloud.complete().values[:200]
    has_spectra = axis_of(tuple(scene.columns)) is not None
    if len(some) > 1:
        has_spectra = is_spectrum(replace(Rows.of(some), features=tuple(scene.columns)))
    if has_spectra:
        yield from _spectra(scene, deciding)
    elif len(scene.columns) > 1 and len(scene.cloud.classes) > 1:
        best = ": the two measurements that best separate" if len(scene.columns) > 2 else ", for"
        yield scene.pair(*best_pairs(scene)[0], f"{best} the classes")
        if close_up is not None and len(scene.cloud.classes) > 2:
            among, classes = close_up
            yield scene.pair(*best_pairs(scene, among)[0], f"{best} {classes}", among)


def _spectra(scene: Scene, deciding: Deciding | None) -> Iterator[Picture]:
    cloud, marks = scene.cloud, dict[str, Any](names=scene.columns)
    if deciding is not None:
        shares = dict(zip(deciding.model.moments.names, deciding.weights, strict=True))
        weights = [shares.get(name, 0.0) for name in scene.columns]
        # Smooth the weights, since neighbouring points are highly correlated.
        window = np.hanning(2 * (len(weights) // 60) + 3)
        marks["importance"] = np.convolve(weights, window / window.sum(), "same")
        marks["bands"] = deciding.bands or ()

    def draw(values: Floats, quantity: str, ax: Axes) -> None:
        unit, *others = {scene.units.get(name) for name in scene.columns}
        spectra(cloud.at(values), **marks, ax=ax)
        ax.set_ylabel(plain(f"{quantity} ({unit})" if unit and not others else quantity))

    caption = f"The spectra as measured.{scene.remark}"
    yield Picture(caption, partial(draw, cloud.values, "Value"), "spectra")
    if cloud.classes:
        differences = cloud.values - medians(cloud.values[cloud.codes >= 0])
        caption = "The same spectra minus the references' median, which shows how they differ."
        yield Picture(caption, partial(draw, differences, "Difference"), "differences")


def best_pairs(scene: Scene, among: Flags | None = None) -> list[tuple[str, str]]:
    """The pair of columns in which the classes overlap least, and then those without either.

    Two Gaussians at the Mahalanobis distance D overlap by exp(-D^2 / 8), which is Bhattacharyya's
    coefficient. In columns of the correlation r, the standardised gaps a and b between their means
    give D^2 = (a^2 + b^2 - 2rab) / (1 - r^2).
    """
    cloud = scene.cloud if among is None else scene.cloud[among]
    sizes = np.bincount(cloud.codes[cloud.codes >= 0])
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(sizes))]
    values = np.ma.masked_invalid(cloud.values)
    values[:, scene.logarithmic] = np.ma.log(values[:, scene.logarithmic])
    classes = [values[cloud.codes == code] for code in largest]
    means = np.ma.stack([members.mean(axis=0) for members in classes])
    within = np.ma.vstack([members - members.mean(axis=0) for members in classes]).filled(0)
    spreads = np.maximum(within.std(axis=0), 1e-3 * values.std(axis=0).filled(0))
    spreads[spreads == 0] = np.inf
    first, second = np.triu_indices(len(classes), 1)
    gaps = (means[first] - means[second]).filled(0) / spreads
    kept = np.sort(np.argsort(np.exp(-(gaps**2) / 8).sum(axis=0), kind="stable")[:MOST_CANDIDATES])
    x, y = np.triu_indices(len(kept), 1)
    standardised = within[:, kept] / spreads[kept]
    r = (standardised.T @ standardised / len(within))[x, y].clip(-0.99, 0.99)
    a, b = gaps[:, kept[x]], gaps[:, kept[y]]
    overlaps = np.logaddexp.reduce(-(a * a + b * b - 2 * r * a * b) / (1 - r * r) / 8, axis=0)
    names = [scene.columns[at] for at in kept]
    best, *rest = ((names[x[at]], names[y[at]]) for at in np.argsort(overlaps, kind="stable"))
    return [best, *(pair for pair in rest if not {*pair} & {*best})]
