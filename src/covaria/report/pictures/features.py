"""The pictures of a principal component analysis and of a discriminant analysis."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from covaria.core.types import Floats
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pipeline import Fitted
from covaria.report.document import chance
from covaria.report.figures import Picture
from covaria.report.pictures.measurements import measured_pictures, score_pictures
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.pictures.scene import Contributions, Gallery, Scene, medians
from covaria.report.pictures.verdicts import class_contributions, codes_of
from covaria.report.plots import components
from covaria.report.plots.drawing import MOST_TICKS
from covaria.report.summaries.deciding import Deciding
from covaria.report.summaries.outliers import Outliers, contributions, find_outliers
from covaria.report.summaries.referee import referee_sections
from covaria.tables.batches import Batch


def _scene(sample: Sample, found: Contributions) -> Scene:
    other = "unlabelled" if sample.is_labelled.any() else "row"
    roles = [other if label is None else f"reference of {label}" for label in sample.labels]
    scene = Scene(sample.ids, sample.labels, sample.columns, sample.measured, roles, sample.urgency)
    return replace(scene, contributions=found, remark=sample.remark)


def discriminant_gallery(
    fitted: Fitted[LinearModel], batches: Iterable[Batch], seed: int
) -> Gallery:
    """`batches` are the rows as they were read. They are gone through twice."""
    model = replace(fitted.model, method=LDAMethod())
    sample = sampled(((batch, np.inf) for batch in batches), seed)
    values, codes = fitted.transformed(sample.measured), codes_of(model, sample.labels)
    found = class_contributions(model, sample.labels, sample.measured, values, codes)
    scene = _scene(sample, found).on_axes(fitted, model)
    pictures = [
        *score_pictures(scene, model, values),
        *measured_pictures(scene, Deciding.of(model)),
    ]
    return Gallery(pictures, scene, [*referee_sections(model, batches)])


def new_rows_gallery(
    fitted: Fitted[PrincipalComponents], batches: Iterable[Batch], alpha: float
) -> Gallery:
    return pca_gallery(find_outliers(fitted, batches, 0, alpha, is_own_table=False))


def streamed_gallery(
    fitted: Fitted[PrincipalComponents], batches: Iterable[Batch], seed: int
) -> Gallery:
    """For a table that is too large to hold, whose outliers take another pass."""
    return pca_gallery(find_outliers(fitted, batches, seed, 0.01, is_own_table=True))


def pca_gallery(outliers: Outliers | None) -> Gallery:
    if outliers is None:
        return Gallery([])
    fitted, sample, tests = outliers.fitted, outliers.sample, outliers.tests
    model, values = fitted.model, fitted.transformed(sample.measured)
    spreads = np.where(model.column_deviations > 0, model.column_deviations, np.nan)
    usual = {"median": np.broadcast_to(medians(sample.measured), sample.measured.shape)}
    deviations, parts = (values - model.moments.mean) / spreads, contributions(model, values)[0]

    def verdict(row: int) -> list[str]:
        lies = outliers.lies(row)
        along, off = (chance(p[row]).text or "untested" for p in (tests.t_squared_p, tests.q_p))
        return [
            f"It is an outlier: it lies {lies} the components." if lies else "It is no outlier.",
            f"The p-values are {along} for T-squared and {off} for Q.",
        ]

    scene = _scene(sample, Contributions(model.moments.names, deviations, parts, usual))
    scene = replace(scene, verdict=verdict).on_axes(fitted, model)
    return Gallery([*_pca_pictures(outliers, scene, values)], scene, outliers.listing())


def _pca_pictures(outliers: Outliers, scene: Scene, values: Floats) -> Iterator[Picture]:
    model, cloud = outliers.fitted.model, scene.cloud.at(values)
    yield from score_pictures(scene, model, values)
    caption = "The share of the variance in each component (bars), and its running sum (line)."
    yield Picture(caption, partial(components.scree, model), "scree")
    caption = (
        "The weight of each variable in the first components, each of which has its own colour."
    )
    yield Picture(caption, partial(components.loadings, model), "loadings")
    if len(model.variances) > 1 and model.moments.width <= MOST_TICKS:
        caption = "The samples, with an arrow for the direction in which each main variable grows."
        yield Picture(caption + scene.remark, partial(components.biplot, model, cloud), "biplot")
    if model.laws.q is not None:
        caption = "A new sample beyond a dashed limit lies too far along or off the components."
        draw = partial(components.influence, model, cloud, coverage=1 - outliers.alpha)
        yield scene.picture("outliers", caption, draw)
    yield from measured_pictures(scene)
