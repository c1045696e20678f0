"""Bookkeeping of lines: each line that is read is either used or left out with a reason."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

# A line's fate is what became of it. The counts of all fates must add up to FOUND.
FOUND, REFERENCE, UNKNOWN, USED = "found", "reference", "unknown", "used"
EMPTY, NAMES, NO_MEASUREMENT = "empty", "the header", "no measurement"
COMMENT, NOTE = "a comment", "a heading or a note"
BY_HAND = "left out by hand"
RELABELLED = "labelled by hand"  # Such a line also has another fate.
KEPT = (FOUND, REFERENCE, UNKNOWN, USED)

LISTED_LINES = 1000
LISTED_TEXTS = 8


class Place(NamedTuple):
    """Where a row was read. `noun` is "line", a sheet's "row" or, if transposed, "column"."""

    where: str
    noun: str
    line: int

    def __str__(self) -> str:
        return f"{self.where}, {self.noun} {self.line}"


@dataclass(frozen=True)
class Entry:
    """A count of the lines of one file or sheet that share a fate, with the first few listed."""

    where: str
    noun: str
    fate: str
    count: int
    lines: tuple[int, ...] = ()
    texts: tuple[str, ...] = ()  # The first cell of each of those lines.
    holds_numbers: bool = False

    @property
    def is_left_out(self) -> bool:
        return self.fate not in (*KEPT, RELABELLED)

    def __add__(self, other: "Entry") -> "Entry":
        lines = (self.lines + other.lines)[:LISTED_LINES]
        texts = (self.texts + other.texts)[:LISTED_TEXTS]
        return replace(self, count=self.count + other.count, lines=lines, texts=texts)


@dataclass(frozen=True)
class Ledger:
    """The entries, and `remarks` for the user on values that were converted or changed."""

    entries: tuple[Entry, ...] = ()
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, where: str, noun: str, fate: str, count: int) -> "Ledger":
        return cls((Entry(where, noun, fate, count),) if count else ())

    @classmethod
    def listing(
        cls,
        where: str,
        noun: str,
        fate: str,
        lines: Sequence[int],
        texts: Iterable[object] = (),
        holds_numbers: bool = False,
    ) -> "Ledger":
        listed = tuple(map(int, lines[:LISTED_LINES]))
        starts = tuple(str(text)[:40] for text in islice(texts, LISTED_TEXTS))
        entry = Entry(where, noun, fate, len(lines), listed, starts, holds_numbers)
        return cls((entry,) if len(lines) else ())

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(self.entries + other.entries, self.remarks + other.remarks)

    def count(self, *fates: str) -> int:
        return sum(entry.count for entry in self.entries if entry.fate in fates)

    def balanced(self) -> "Ledger":
        """Merge the entries by place and fate. Raises RuntimeError if a line has no fate."""
        merged: dict[tuple[str, str, bool], Entry] = {}
        balance: Counter[str] = Counter()
        for entry in self.entries:
            key = entry.where, entry.fate, entry.holds_numbers
            merged[key] = merged[key] + entry if key in merged else entry
            if entry.fate != RELABELLED:
                balance[entry.where] += entry.count if entry.fate == FOUND else -entry.count
        for where, lost in balance.items():
            if lost:
                raise RuntimeError(f"The reader's count of the lines of {where} is out by {lost}.")
        return Ledger(tuple(merged.values()), tuple(dict.fromkeys(self.remarks)))
