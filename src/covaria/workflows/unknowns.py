"""Apply a fitted classifier to batches of unknowns."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from covaria.core.arrays.threads import spans
from covaria.fitting.assignment import assign
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.rows import assignment_frame, empty_assignment_frame
from covaria.tables.batches import Batch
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
    fitted: Fitted[Classifier],
    batches: Batches,
    alpha: float,
    out: PathLike | None,
    inputs: Sequence[PathLike],
) -> tuple[Unknowns, Frames]:
    """Counts them and writes their rows in one pass. Also gives a way to make the rows again."""
    model = fitted.model
    step = max(16, RESULT_VALUES // (len(model.classes) + model.moments.width))

    def frames(unknowns: Unknowns, laid_out: bool = True) -> Iterator[pl.DataFrame]:
        for batch in batches:
            values = transformed(fitted, batch).values
            for part in spans(len(batch), step):
                assignment, ids = assign(model, values[part], alpha), batch.ids[part]
                unknowns.add(assignment, batch.values[part], ids)
                if laid_out:
                    yield assignment_frame(assignment, ids)
        if laid_out and not unknowns.count:
            yield empty_assignment_frame(model)

    unknowns = Unknowns(model, alpha)
    if out is None:
        list(frames(unknowns, laid_out=False))
    else:
        write_results(frames(unknowns), out, inputs)
    return unknowns, lambda: frames(Unknowns(model, alpha))
