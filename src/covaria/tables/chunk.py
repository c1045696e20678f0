"""Chunks of rows with their line numbers, and the table parts that yield them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.tables.cells import GAP, WORD, Numbers, as_text, mark_codes, read_numbers
from covaria.tables.header import Header
from covaria.tables.ledger import FOUND, KEPT, LISTED_TEXTS, Ledger, Place

RawLine = tuple[int, list[str]]  # A line's number and its cells.
Widths = NDArray[np.intp]  # How many cells each line has.


@dataclass(frozen=True)
class Chunk:
    """Unparsed rows: each column is text or numbers. `lines` are their numbers in the file."""

    frame: pl.DataFrame
    lines: NDArray[np.int64]
    where: str
    noun: str = "line"
    decimals: Mapping[str, str] = field(default_factory=dict)
    factors: Mapping[str, float] = field(default_factory=dict)  # Unit conversions.
    ledger: Ledger = field(default_factory=Ledger)  # The lines read, and those left out.
    stored_bytes: int = 0
    omitted: NDArray[np.bool_] | bool = False  # The rows that are left out by hand.

    @classmethod
    def found(cls, frame: pl.DataFrame, where: str, noun: str, first: int = 1) -> "Chunk":
        """Consecutive rows, entered in the ledger as found."""
        lines = np.arange(first, first + frame.height)
        return cls(frame, lines, where, noun, ledger=Ledger.of(where, noun, FOUND, frame.height))

    def numbers(self, columns: Sequence[str], codes: Sequence[str] = ()) -> Numbers:
        if not columns:
            shape = (self.frame.height, 0)
            return Numbers(np.empty(shape), np.empty(shape, np.int8))
        frame = self.frame if list(columns) == self.frame.columns else self.frame[list(columns)]
        numbers = read_numbers(frame, self.decimals)
        if codes:
            mark_codes(frame, numbers, codes)
        if np.any(self.omitted):  # Text in an omitted row is no error.
            numbers.kinds[(numbers.kinds >= WORD) & np.c_[self.omitted]] = GAP
        if self.factors:
            numbers.values[:] *= [self.factors.get(name, 1) for name in columns]
        return numbers

    def text(self, column: str) -> pl.Series:
        return as_text(self.frame[column])

    @property
    def is_kept(self) -> NDArray[np.bool_]:
        return ~np.broadcast_to(self.omitted, self.frame.height)

    def constant(self, text: str | None) -> pl.Series:
        return pl.repeat(text, self.frame.height, dtype=pl.String, eager=True)

    def place(self, row: int) -> Place:
        return Place(self.where, self.noun, int(self.lines[row]))

    def cite(self, row: int, column: str) -> str:
        """A cell's location and text, for the start of an error message."""
        across = "row" if self.noun == "column" else "column"
        text = as_text(self.frame[column].slice(int(row), 1)).item() or ""
        return f"{self.place(row)}, {across} {column!r}: {text[:60]!r}"

    def filter(self, keep: NDArray[np.bool_]) -> "Chunk":
        if keep.all():
            return self
        return replace(self, frame=self.frame.filter(keep), lines=self.lines[keep])

    def noting(self, ledger: Ledger) -> "Chunk":
        return replace(self, ledger=self.ledger + ledger) if ledger != Ledger() else self

    def remarking(self, sentence: str) -> "Chunk":
        return self.noting(Ledger(remarks=(sentence,)))

    def with_columns(self, columns: Iterable[pl.Series]) -> "Chunk":
        columns = list(columns)
        return replace(self, frame=self.frame.with_columns(columns)) if columns else self

    def listing(self, rows: NDArray[np.bool_], fate: str, *, numbers: bool = True) -> Ledger:
        """The ledger entry for these rows. Left-out rows are quoted by their first cell."""
        if not (count := np.count_nonzero(rows)) or fate in KEPT:
            return Ledger.of(self.where, self.noun, fate, int(count))
        first = self.frame[np.flatnonzero(rows)[:LISTED_TEXTS], :6].rows()
        texts = (next(str(cell).strip() for cell in row if cell) for row in first if any(row))
        lines = self.lines[rows].tolist()
        return Ledger.listing(self.where, self.noun, fate, lines, texts, holds_numbers=numbers)

    def leave_out(self, rows: NDArray[np.bool_], reason: str, *, numbers: bool = True) -> "Chunk":
        return self.filter(~rows).noting(self.listing(rows, reason, numbers=numbers))


@dataclass(frozen=True)
class TablePart(ABC):
    """A sheet, a file or a part of one. It pickles, and is read where `chunks` is called."""

    where: str
    header: Header
    stored_bytes: int

    @abstractmethod
    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        """The rows in order. The `text` columns keep their spelling, such as `01`."""

    def split(self) -> Sequence[tuple["TablePart", int]]:
        """Parts that can be read in parallel, each with its expected number of rows."""
        return [(self, sum(chunk.frame.height for chunk in self.chunks(())))]


@dataclass(frozen=True)
class HeldPart(TablePart):
    """A part that is already in memory."""

    held: tuple[Chunk, ...]
    spelled: tuple[pl.Series, ...] = ()  # The value labels of SPSS or Stata columns.

    @classmethod
    def of(cls, header: Header, *chunks: Chunk) -> "HeldPart":
        return cls(chunks[0].where, header, 0, chunks)

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        spelled = [cells for cells in self.spelled if cells.name in text]
        for chunk in self.held:
            yield chunk.with_columns(cells.gather(chunk.lines - 1) for cells in spelled)


def account(chunks: Iterable[Chunk], fates: Mapping[str, NDArray[np.bool_]]) -> Ledger:
    """The chunks' ledgers plus each row's fate. The masks cover the chunks end to end."""
    ledger, start = Ledger(), 0
    for chunk in chunks:
        stop = start + len(chunk.lines)
        listed = (chunk.listing(rows[start:stop], fate) for fate, rows in fates.items())
        ledger, start = sum(listed, ledger + chunk.ledger), stop
    return ledger


class NoRowsError(InputError):
    """A file has no data. Among the many files of one table, it is skipped."""


def no_rows(where: str, *, named: bool = True) -> NoRowsError:
    fault = "has column names but no rows under them" if named else "is empty"
    return NoRowsError(f"{where} {fault}.")


@contextmanager
def reading(where: str, form: str) -> Iterator[None]:
    """Turn any library's exception on a damaged file into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        # Each Rust library has a PanicException class of its own.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        detail = str(error).partition("\n")[0][:200]
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{where} cannot be read: {error.strerror}.") from error
        if "encrypted" in detail:
            raise InputError(f"{where} has a password. Save a copy without one.") from error
        raise InputError(
            f"{where} cannot be read as {form}: it is damaged, cut short or of another kind "
            f"({detail!r}). Save or export it again."
        ) from error
