"""Some rows of a table with their place in the file, and the source that yields them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.tables.columns.cells import (
    NUMBER,
    Numbers,
    as_text,
    flatten,
    kind_of,
    mark_codes,
    read_numbers,
)
from covaria.tables.layout.header import COMMENT, Layout

_TOTAL = r"(?:grand )?totals?|sum|summe|gesamt|mean|average|avg|mittelwert"
_STATISTIC = r"r?sd|st(?:an)?d(?:ard)?\.? ?(?:dev\w*\.?)?|median|(?:min|max)(?:imum)?|n|count"


@dataclass(frozen=True)
class Chunk:
    """Rows as stored: each column is text or numbers. `lines` has each row's number there."""

    frame: pl.DataFrame
    lines: NDArray[np.int64]
    where: str
    unit: str = "line"
    decimals: Mapping[str, str] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    stored_bytes: int = 0

    def numbers(self, columns: Sequence[str], codes: Sequence[str] = ()) -> Numbers:
        if not columns:
            shape = (self.frame.height, 0)
            return Numbers(np.empty(shape), np.empty(shape, np.int8))
        frame = self.frame[list(columns)]
        numbers = read_numbers(frame, self.decimals)
        if codes:
            mark_codes(frame, numbers, codes)
        return numbers

    def text(self, column: str) -> pl.Series:
        return as_text(self.frame[column])

    def cite(self, row: int, column: str) -> str:
        """A cell's place and text, to open a message."""
        across = "row" if self.unit == "column" else "column"
        text = as_text(self.frame[column].slice(int(row), 1)).item()[:60]
        return f"{self.where}, {self.unit} {self.lines[row]}, {across} {column!r}: {text!r}"

    def filter(self, keep: NDArray[np.bool_]) -> "Chunk":
        if keep.all():
            return self
        return replace(self, frame=self.frame.filter(keep), lines=self.lines[keep])


class TablePart(Protocol):
    """A file, or a part of one. It pickles, and is read where `chunks` is called."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def where(self) -> str: ...

    @property
    def stored_bytes(self) -> int: ...

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        """The rows in order. The `text` columns keep their spelling, such as `01`."""

    def split(self) -> Sequence[tuple["TablePart", int]]:
        """Parts that can be read side by side, each with its likely number of rows."""


@contextmanager
def reading(where: str, form: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a clear error."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise _unreadable(where, form, error) from error
    except BaseException as error:
        # Each Rust library has a PanicException class of its own.
        if type(error).__name__ != "PanicException":
            raise
        raise _unreadable(where, form, error) from error


def _unreadable(where: str, form: str, error: BaseException) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"{where} cannot be read: {error.strerror}.")
    detail = str(error).partition("\n")[0][:200]
    return InputError(
        f"{where} cannot be read as {form}: it is damaged, cut short or of another kind "
        f"({detail!r}). Save or export it again."
    )


def tidy(chunk: Chunk, layout: Layout) -> Chunk:
    """Drop what is not a sample: empty rows, comments, notes, repeated headers and totals."""
    frame = chunk.frame
    drop = _blank_after_first(frame)
    first = frame.to_series(0)
    notes = np.zeros_like(drop)
    if drop.any():
        lone = as_text(first.filter(drop))
        if frame.width > 2:
            notes[drop] = lone.str.contains(r"[\p{L}:]\s+\S|:$").fill_null(False).to_numpy()
        drop[drop] = lone.is_null().to_numpy()
    if first.dtype == pl.String:
        if layout.comments:
            drop |= first.str.contains(COMMENT).fill_null(False).to_numpy()
        drop |= _repeats_header(frame)
    chunk = _skip(chunk.filter(~drop), notes[~drop], "a note")
    return _skip(chunk, _totals(chunk.frame), "a summary of the rows above")


def _skip(chunk: Chunk, rows: NDArray[np.bool_], reason: str) -> Chunk:
    said = (f"{chunk.where}, {chunk.unit} {line}: {reason}" for line in chunk.lines[rows][:8])
    return replace(chunk.filter(~rows), skipped=(*chunk.skipped, *said))


def _blank_after_first(frame: pl.DataFrame) -> NDArray[np.bool_]:
    blank = np.ones(frame.height, bool)
    probes = (frame.to_series(i) for i in range(1, min(frame.width, 8)))
    if any(column.dtype != pl.String and not column.has_nulls() for column in probes):
        return ~blank
    for columns in (frame[:, 1:3], frame[:, 3:12], frame[:, 12:]):
        if columns.width and blank.any():
            empty = as_text(flatten(columns.filter(blank))).is_null().to_numpy()
            blank[blank] = empty.reshape(columns.width, -1).all(axis=0)
    return blank


def _repeats_header(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """The header lines left inside files that were joined end to end."""
    same = np.full(frame.height, any(kind_of(name) != NUMBER for name in frame.columns[:3]))
    for column in frame[:, :3]:
        if column.dtype != pl.String or not same.any():
            return np.zeros_like(same)
        same &= (column.str.strip_chars(" \ufeff") == column.name).fill_null(False).to_numpy()
    return same


def _totals(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """The rows that are headed `Total` or `Mean`, and with them those headed `SD` or the like."""
    rows = np.zeros(frame.height, bool)
    texts = [index for index, dtype in enumerate(frame.dtypes) if dtype == pl.String]
    for column in map(frame.to_series, texts[:3] + texts[3:][-2:]):
        if not _says(column, _TOTAL)[2:].any():
            continue
        found = _says(column, f"{_TOTAL}|{_STATISTIC}")
        samples = column.filter(~found).drop_nulls()
        # Among the names of samples such a word stands out anywhere. But a class may be called
        # "average", so in other columns it must close the table and occur just once.
        closing = found[-int(found.sum()) :].all() and column.filter(found).is_unique().all()
        if closing or (len(samples) > 3 and 2 * samples.n_unique() > len(samples)):
            rows |= found
    return rows


def _says(column: pl.Series, words: str) -> NDArray[np.bool_]:
    return column.str.contains(rf"(?i-u)^ *(?:{words}):? *$").fill_null(False).to_numpy()
