"""Apply a fitted classifier to batches of unknowns."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from covaria.core.arrays.threads import spans
from covaria.fitting.assignment import Assignment, assign
from covaria.fitting.unknowns import Unknowns
from covaria.report.rows import assignment_frame, empty_assignment_frame
from covaria.store.saved import Saved
from covaria.tables.batches import Batch
from covaria.tables.detections import detected
from covaria.tables.output import PathLike, write_results
from covaria.workflows.result import Frames
from covaria.workflows.source import transformed

RESULT_VALUES = 2**20
KEPT_VALUES = 2**22


class Batches:
    """Reads a table again only if it is too large to keep, so that a result outlives its file."""

    def __init__(self, read: Callable[[], Iterable[Batch]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[Batch]:
        kept: list[Batch] = []
        size = 0
        for batch in self._read():
            size += batch.values.size
            kept = [*kept, batch] if size <= KEPT_VALUES else []
            yield batch
        if size <= KEPT_VALUES:
            self._read = kept.copy


def classify_unknowns(
    saved: Saved,
    batches: Batches,
    alpha: float,
    out: PathLike | None,
    inputs: Sequence[PathLike],
) -> tuple[Unknowns, Frames]:
    """Counts them and writes their rows in one pass. Also gives a way to make the rows again."""
    fitted, model, columns = saved.fitted, saved.model, saved.preparation
    step = max(16, RESULT_VALUES // (len(model.classes) + model.moments.width))

    def frames(counted: Unknowns | None = None, laid_out: bool = True) -> Iterator[pl.DataFrame]:
        for batch in batches:
            values = transformed(fitted, batch).values
            foreign = detected(batch, columns) if columns else np.zeros(len(batch), str)
            for part in spans(len(batch), step):
                assignment, ids = assign(model, values[part], alpha), batch.ids[part]
                assignment = assignment.holding(foreign[part])
                if counted is not None:
                    counted.add(assignment, batch.values[part], ids)
                if laid_out:
                    yield _with_foreign(assignment_frame(assignment, ids), assignment)
        if laid_out and not unknowns.count:
            yield empty_assignment_frame(model)

    unknowns = Unknowns(model, alpha)
    if out is None:
        list(frames(unknowns, laid_out=False))
    else:
        write_results(frames(unknowns), out, inputs)
    return unknowns, frames


def _with_foreign(frame: pl.DataFrame, assignment: Assignment) -> pl.DataFrame:
    if assignment.foreign is None:
        return frame
    foreign = pl.Series(assignment.foreign).replace("", None)
    return frame.with_columns(misfit_columns=foreign.fill_null(frame["misfit_columns"]))
