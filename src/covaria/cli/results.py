"""Apply a model to batches of rows, and lay the results out as tables."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covaria.cli.source import id_texts
from covaria.core.arrays.threads import spans
from covaria.core.types import Floats, Integers
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.findings import Unknowns
from covaria.models.classifier import Classifier
from covaria.models.lda import LinearModel
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import diagnose
from covaria.report.document import natural_order
from covaria.tables.dataset import Batch, Dataset
from covaria.tables.output import write_results

RESULT_VALUES = 2**20


def classify_unknowns(
    model: Classifier,
    batches: Iterable[Batch],
    alpha: float,
    out: Path | None,
    inputs: Sequence[Any],
) -> Unknowns:
    unknowns, width = Unknowns.none(len(model.classes)), model.moments.width

    def frames() -> Iterator[pl.DataFrame]:
        for batch in batches:
            for part in spans(len(batch), max(16, RESULT_VALUES // (len(model.classes) + width))):
                values, ids = batch.values[part], batch.ids[part]
                assignment = assign(model, values, alpha)
                unknowns.add(assignment, values, id_texts(ids[: unknowns.room]))
                if out is not None:
                    yield _assignment_frame(assignment, values, ids, model.moments.names)
        if out is not None and not unknowns.count:
            none = np.empty((0, width))
            yield _assignment_frame(
                assign(model, none, alpha), none, pl.Series([]), model.moments.names
            )

    deliver(frames(), out, inputs)
    return unknowns


def deliver(frames: Iterable[pl.DataFrame], out: Path | None, inputs: Sequence[Any]) -> None:
    """Run through the frames, writing them if there is a place to."""
    if out is None:
        deque(frames, maxlen=0)
    else:
        write_results(frames, out, inputs)


def _looked_up(texts: Iterable[object], codes: Integers) -> pl.Series:
    """The code -1 gives an empty cell."""
    return pl.Series([*map(str, texts), None], dtype=pl.String).gather(codes)


def _assignment_frame(
    assignment: Assignment, values: Floats, ids: pl.Series, features: Sequence[str]
) -> pl.DataFrame:
    classes, nearest = assignment.classes, assignment.nearest_codes
    blamed = [_looked_up(features, column) for column in assignment.blamed.T]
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
            "empty_cells": np.isnan(values).sum(axis=1),
        }
    )
    return frame.fill_nan(None)


def write_scores(
    model: PrincipalComponents | LinearModel, dataset: Dataset, out: Path | None
) -> None:
    if out is not None:
        frames = (score_frame(model, batch) for batch in dataset.every_row())
        write_results(frames, out, dataset.paths)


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
