"""Results as a row for each sample."""

import numpy as np
import polars as pl

from covaria.core.types import Flags
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.cells import looked_up
from covaria.fitting.parents import Parents
from covaria.models.classifier import Classifier
from covaria.models.incomplete import Completer
from covaria.models.lda import LinearModel
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import diagnose
from covaria.tables.batches import Batch


def assignment_frame(
    assignment: Assignment, ids: pl.Series, parents: Parents | None = None
) -> pl.DataFrame:
    frame = assignment.to_frame(ids)
    if parents is not None:
        codes, probability = parents.likeliest(assignment)
        at = frame.get_column_index("candidates")
        frame.insert_column(at + 1, looked_up(parents.names, codes).alias("parent"))
        frame.insert_column(at + 2, pl.Series("parent_probability", probability, nan_to_null=True))
    return frame


def score_frame(
    model: PrincipalComponents | LinearModel, batch: Batch, is_fitted: Flags | bool = False
) -> pl.DataFrame:
    """Each row's scores. An empty cell is predicted from the rest, and its row is not tested."""
    gaps, values = np.isnan(batch.values), Completer(model.moments).completed(batch.values)
    prefix = "LD" if isinstance(model, LinearModel) else "PC"
    features = np.where(gaps.all(axis=1, keepdims=True), np.nan, model.transform(values))
    scores = {f"{prefix}{n}": column for n, column in enumerate(features.T, 1)}
    if isinstance(model, PrincipalComponents):
        tests = diagnose(model, values, is_fitted)._asdict()
        scores |= {name: np.where(gaps.any(axis=1), np.nan, each) for name, each in tests.items()}
    labels = {} if batch.labels is None else {"label": batch.labels}
    return pl.DataFrame({"id": batch.ids, **labels, **scores}).fill_nan(None)


def empty_assignment_frame(model: Classifier, parents: Parents | None = None) -> pl.DataFrame:
    centre = assign(model, model.moments.mean[None], 0)
    return assignment_frame(centre, pl.Series([""]), parents).clear()
