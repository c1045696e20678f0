"""The pictures of a principal component analysis, and its outliers by name."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from covaria.core.types import Floats
from covaria.core.wording import Option, count_of
from covaria.models.incomplete import Completer
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import Diagnostics, diagnose
from covaria.models.pipeline import Fitted
from covaria.report.document import Section, Table, chance
from covaria.report.figures import Picture
from covaria.report.pictures.measurements import gap_remark, spectra_pictures
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.pictures.scene import Gallery, Reasons, Scene, derived, medians, table_scene
from covaria.report.plots import components
from covaria.report.plots.scores import features_of, scores
from covaria.tables.batches import Batch


def pca_gallery(
    fitted: Fitted[PrincipalComponents], batches: Iterable[Batch], seed: int, alpha: float = 0.01
) -> Gallery:
    """`batches` are the rows to draw, as they were read."""
    model = fitted.model
    if not model.rank:
        return Gallery([])
    completer = Completer(model.moments)

    def least_chances(batch: Batch) -> Floats:
        found = diagnose(model, completer.completed(fitted.transformed(batch.values)))
        least = np.fmin(found.t_squared_p, found.q_p)
        return np.where(least < alpha, least, np.inf)

    sample = sampled(batches, seed, least_chances)
    values = fitted.transformed(sample.measured)
    complete = completer.completed(values)
    found, reasons = diagnose(model, complete), _reasons(model, sample, values, complete)
    scene = table_scene(
        sample,
        features=features_of(model, values) | derived(fitted, values),
        verdicts=_verdicts(found, alpha, len(model.variances)),
        reasons=reasons,
        remark=sample.remark + gap_remark(values),
    )
    pictures = _pictures(model, scene, values, alpha)
    return Gallery([*pictures], scene, [_outliers(scene, sample, found, model, alpha)])


def _reasons(
    model: PrincipalComponents, sample: Sample, values: Floats, complete: Floats
) -> Reasons:
    """Each cell's part of T-squared and Q, each in units of its mean."""
    units = 1.0 if model.scales is None else model.scales
    centred, axes = (complete - model.moments.mean) / units, model.components[: model.rank]
    along = centred @ axes.T
    parts, sides = centred * (along / model.variances[: model.rank] @ axes) / model.rank, centred
    if (rest := model.total_variance - model.variances.sum()) > 1e-12 * model.total_variance:
        residuals = centred - along @ axes
        sides = np.where(residuals**2 / rest > parts, residuals, centred)
        parts += residuals**2 / rest
    spreads = np.where(model.column_deviations > 0, model.column_deviations, np.nan)
    return Reasons(
        model.moments.names,
        (values - model.moments.mean) / spreads,
        np.where(np.isnan(values), 0, parts),
        np.broadcast_to(medians(sample.measured), sample.measured.shape),
        "median",
        sides,
    )


def _lies(found: Diagnostics, row: int, alpha: float) -> str:
    ways = {"far along": found.t_squared_p[row] < alpha, "off": found.q_p[row] < alpha}
    return " and ".join(way for way, applies in ways.items() if applies)


def _verdicts(found: Diagnostics, alpha: float, count: int) -> list[str]:
    first = "the first component" if count == 1 else f"the first {count:,} components"
    return [
        (
            f"It is an outlier: it lies {lies} {first}."
            if (lies := _lies(found, row, alpha))
            else "It is no outlier."
        )
        + f" The p-values are {chance(along).text or 'untested'} for T-squared and "
        f"{chance(off).text or 'untested'} for Q."
        for row, (along, off) in enumerate(zip(found.t_squared_p, found.q_p, strict=True))
    ]


def _outliers(
    scene: Scene, sample: Sample, found: Diagnostics, model: PrincipalComponents, alpha: float
) -> Section:
    rule = (
        f"p below {alpha:g} for T-squared (far along the first "
        f"{count_of(len(model.variances), 'component')}) or for Q (off them)"
    )
    if not sample.urgent:
        return Section("Outliers", [f"There are no outliers: no row has {rule}."], leads=True)
    has_labels = any(label is not None for label in scene.labels)
    rows = [
        [
            scene.ids[row],
            _lies(found, row, alpha),
            *[scene.labels[row]] * has_labels,
            chance(found.t_squared_p[row]),
            chance(found.q_p[row]),
            scene.blamed(row),
        ]
        for row in scene.worst_first()
    ]
    header = ["id", "lies", *["label"] * has_labels, "T-squared p", "Q p", "outside by"]
    text = (
        f"{sample.urgent:,} of {count_of(sample.total, 'row')} "
        f"{'has' if sample.urgent == 1 else 'have'} {rule}. Chance alone gives about "
        f"{(1 - (1 - alpha) ** (1 if model.laws.q is None else 2)) * sample.total:,.0f}."
    )
    if len(rows) < sample.urgent:
        text += f" The worst are listed, and {Option('out')} writes the p-values of every row."
    return Section("Outliers", [text, Table(header, rows, sample.urgent - len(rows))], leads=True)


def _pictures(
    model: PrincipalComponents,
    scene: Scene,
    values: Floats,
    alpha: float,
) -> Iterator[Picture]:
    rows = scene.split(values)
    yield scene.picture(
        "scores", "The rows on the first components.", partial(scores, model, **rows)
    )
    caption = f"The variance in each component, with the {len(model.variances):,} kept in colour."
    yield Picture(caption, partial(components.scree, model), "scree")
    caption = "The columns that make up each component."
    yield Picture(caption, partial(components.loadings, model), "loadings")
    if len(model.variances) > 1 and model.moments.width <= components.MOST_BARS:
        caption = "The rows, with the direction in which each of the main columns grows."
        yield Picture(caption + scene.remark, partial(components.biplot, model, **rows), "biplot")
    if model.laws.q is not None:
        caption = "Rows beyond a limit are unusual: far along the components, or off them."
        draw = partial(components.influence, model, **rows, coverage=1 - alpha)
        yield scene.picture("outliers", caption, draw)
    yield from spectra_pictures(scene)
