"""Results as a row for each sample."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from covaria.core.types import Integers
from covaria.core.wording import natural_order
from covaria.fitting.assignment import Assignment
from covaria.models.lda import LinearModel
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import diagnose
from covaria.tables.batches import Batch


def _looked_up(texts: Iterable[object], codes: Integers) -> pl.Series:
    """The code -1 gives an empty cell."""
    return pl.Series([*map(str, texts), None], dtype=pl.String).gather(codes)


def assignment_frame(assignment: Assignment, ids: pl.Series) -> pl.DataFrame:
    classes, nearest = assignment.classes, assignment.nearest_codes
    blamed = [_looked_up(assignment.model.moments.names, column) for column in assignment.blamed.T]
    frame = pl.DataFrame(
        {
            "id": ids.cast(pl.String),
            "nearest": _looked_up(classes, nearest),
            "probability": assignment.probability,
            "typicality": assignment.typicality,
            "assigned": _looked_up(classes, np.where(assignment.fits, nearest, -1)),
            "runner_up": _looked_up(classes, assignment.runner_up_codes),
            **{
                f"distance_{classes[k]}": assignment.distances[:, k] for k in natural_order(classes)
            },
            "runner_up_probability": assignment.runner_up_probability,
            "misfit_columns": pl.select(pl.concat_str(blamed, separator=", ", ignore_nulls=True))
            .to_series()
            .replace("", None),
            "empty_cells": np.isnan(assignment.values).sum(axis=1),
        }
    )
    return frame.fill_nan(None)


def score_frame(model: PrincipalComponents | LinearModel, batch: Batch) -> pl.DataFrame:
    """Each row's scores. A row with an empty cell has none."""
    complete = batch.complete
    values = np.where(complete[:, None], batch.values, model.moments.mean)
    prefix = "LD" if isinstance(model, LinearModel) else "PC"
    columns = {f"{prefix}{n}": column for n, column in enumerate(model.transform(values).T, 1)}
    if isinstance(model, PrincipalComponents):
        columns |= diagnose(model, values)._asdict()
    labels = {} if batch.labels is None else {"label": batch.labels}
    scores = {name: np.where(complete, column, np.nan) for name, column in columns.items()}
    return pl.DataFrame({"id": batch.ids, **labels, **scores}).fill_nan(None)
