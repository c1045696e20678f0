"""Which pictures each command's report shows, with their captions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from covaria.core.arrays.rows import Rows
from covaria.core.linalg.counts import fewest_reaching
from covaria.fitting.importance import deciding_columns
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.method import Method
from covaria.models.pca.components import PCAMethod, PrincipalComponents
from covaria.models.prototypes.model import PrototypeModel
from covaria.models.qda import QDAMethod
from covaria.models.sebestyen import SebestyenMethod, SebestyenModel
from covaria.report.classify_summary import Classification
from covaria.report.figures import Picture
from covaria.report.plots import classes, components
from covaria.report.plots.scores import (
    axis_name,
    principal_against_discriminant,
    scores,
    transformed,
)
from covaria.report.plots.style import MOST_CLASSES


def _arrays(sample: Rows) -> tuple[Any, Any]:
    return sample.values, None if sample.classes is None else sample.classes[sample.codes]


def _sampled(sample: Rows, count: int) -> str:
    return f" Drawn from a sample of {len(sample):,} rows." if len(sample) < count else ""


def pca_pictures(model: PrincipalComponents, sample: Rows | None) -> Iterator[Picture]:
    if not model.rank:
        return
    yield Picture("The variance in each component.", partial(components.scree, model))
    yield Picture("The columns that make up each component.", partial(components.loadings, model))
    if sample is None:
        return
    (X, y), ids = _arrays(sample), sample.ids
    caption = "The rows on the first components." + _sampled(sample, model.moments.row_count)
    yield Picture(caption, partial(scores, model, X, y, ids=ids))
    if len(model.variances) > 1 and model.moments.width <= components.MOST_BARS:
        caption = "The same rows, with the direction in which each of the main columns grows."
        yield Picture(caption, partial(components.biplot, model, X, y, ids=ids))
    rank = int(np.count_nonzero(model.spectrum))
    if rank > 1:
        if model.rank >= rank:
            kept = min(fewest_reaching(model.shares, 0.95), rank - 1)
            model = PCAMethod(kept, model.method.scale).fit_moments(model.moments)
        caption = "Rows beyond a limit are unusual: far along the components, or off them."
        yield Picture(caption, partial(components.influence, model, X, y, ids=ids))


def discriminant_pictures(model: LinearModel, sample: Rows, **unknowns: Any) -> Iterator[Picture]:
    X, y = _arrays(sample)
    whole = replace(model, method=LDAMethod())
    caption = "The classes on the features that part them best."
    caption += _sampled(sample, model.moments.row_count)
    if not model.is_textbook:
        caption += " With rows so few beside the columns, new rows part less clearly than these."
    yield Picture(caption, partial(scores, whole, X, y, ids=sample.ids, **unknowns))
    if not unknowns and model.moments.width > 1 and len(set(y)) > 1:
        caption = (
            "The direction of most variance beside that of most separation. If the classes part "
            "only along the second, PCA is the wrong tool for them."
        )
        yield Picture(
            caption, partial(principal_against_discriminant, _named(model, X), y, ids=sample.ids)
        )


def _named(model: Classifier, values: Any, columns: Any = slice(None)) -> Any:
    names = np.array(model.moments.names)[columns].tolist()
    return pl.DataFrame(values[:, columns], names, orient="row") if len(names) == 2 else values


def classification_pictures(found: Classification, sample: Rows | None) -> Iterator[Picture]:
    fitted, validation, unknowns, alpha = found
    model = fitted.model
    first = unknowns.listed
    others: dict[str, Any] = {"unknown": unknowns.values, "unknown_ids": unknowns.ids}
    X, y, ids = (None, None, None) if sample is None else (*_arrays(sample), sample.ids)
    lda = LDAMethod("equal").fit_moments(model.moments)
    if sample is not None:
        fits = None if first is None else first.fits
        if isinstance(model, PrototypeModel):
            caption = "The classes and their prototypes, on the features that part them best."
            yield Picture(caption, partial(scores, model, X, y, ids=ids, fits=fits, **others))
        else:
            yield from discriminant_pictures(lda, sample, fits=fits, **others)
        if len(model.classes) <= MOST_CLASSES:
            yield from _regions(model, lda, sample, unknowns)
    if validation is not None:
        caption = "What each reference row was assigned to when it was held out."
        yield Picture(caption, partial(classes.confusion, validation.tally))
    if sample is not None or first is not None:
        pair = model.classes[_telling_pair(lda, unknowns)].tolist()
        caption = "Distances to two classes. A new row beyond both limits is typical of neither."
        draw = partial(classes.distances, model, X, y, *pair, alpha=alpha, ids=ids, **others)
        yield Picture(caption, draw)
    if first is not None and unknowns.values is not None:
        misfits = np.flatnonzero(first.typicality < alpha)
        for row in misfits[np.argsort(first.typicality[misfits], kind="stable")][:2].tolist():
            name = unknowns.ids[row]
            caption = f"Why {name} does not fit its nearest class, {first.nearest[row]}."
            caption += " A column inside its band can still be out of step with the others."
            yield Picture(caption, partial(classes.profile, model, unknowns.values[row], name=name))
    if isinstance(model, SebestyenModel) and sample is not None and model.moments.width > 1:
        yield from _sphering(model, sample, unknowns)


def _telling_pair(lda: LinearModel, unknowns: Unknowns) -> list[int]:
    """The class that most unknowns are nearest to, or else the largest, and its closest rival."""
    code = int((unknowns.nearest_counts if unknowns.count else lda.moments.counts).argmax())
    gaps = np.linalg.norm(lda.metric.sphered_means - lda.metric.sphered_means[code], axis=1)
    gaps[code] = np.inf
    return [code, int(gaps.argmin())]


def _regions(
    model: Classifier, lda: LinearModel, sample: Rows, unknowns: Unknowns
) -> Iterator[Picture]:
    (X, y), others = _arrays(sample), unknowns.values
    caption, names = "Where each class is nearest.", None
    if model.moments.width != 2:
        if lda.kept < 2 or sample.class_count < 2:
            return
        X, others = (
            lda.transform(X)[:, :2],
            None if others is None else transformed(lda, others)[:, :2],
        )
        names = {"xlabel": axis_name(lda, 0), "ylabel": axis_name(lda, 1)}
        model = _like(model).fit_rows(Rows.of(X, y))
        caption = "Where each class is nearest, if such a model sees only these two features."

    def draw(ax: Axes) -> None:
        classes.regions(
            model, X, y, unknown=others, ids=sample.ids, unknown_ids=unknowns.ids, ax=ax
        )
        ax.set(**names or {})

    yield Picture(caption, draw)


def _like(model: Classifier) -> Method[Classifier]:
    if isinstance(model, PrototypeModel):
        return model.method
    if not model.has_probabilities:
        return SebestyenMethod()
    return QDAMethod("equal", pooling=model.settings()["pooling"])


def _sphering(model: SebestyenModel, sample: Rows, unknowns: Unknowns) -> Iterator[Picture]:
    code = int((unknowns.nearest_counts if unknowns.count else model.moments.counts).argmax())
    columns = np.sort(np.argsort(-deciding_columns(model), kind="stable")[:2])
    X, y = _arrays(sample)
    own = np.flatnonzero(y == model.classes[code])
    if len(own) < 3 or PCAMethod().fit_rows(Rows.of(X[own][:, columns])).rank < 2:
        return
    carried: dict[str, Any] = {"ids": [sample.ids[row] for row in own]}
    if unknowns.listed is not None and unknowns.values is not None:
        near = np.flatnonzero(unknowns.listed.nearest_codes == code)
        carried["unknown"] = unknowns.values[near][:, columns]
        carried["unknown_ids"] = [unknowns.ids[row] for row in near]
    captions: dict[Any, str] = {
        "measured": f"Class {model.classes[code]} in two columns, and the unknowns nearest to it.",
        "rotated": "The same points, turned to the class's own axes.",
        "sphered": "Then stretched, keeping areas, until the class is a circle.",
    }
    for stage, caption in captions.items():
        yield Picture(
            caption, partial(classes.sphering, _named(model, X[own], columns), stage, **carried)
        )
