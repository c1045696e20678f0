"""Tables that are held whole: sheets, frames, and anything transposed."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covaria.core.wording import in_words
from covaria.tables import limits
from covaria.tables.columns.cells import NUMBER, as_text, find_decimals, flatten, kind_of
from covaria.tables.columns.header import Header
from covaria.tables.columns.names import column_names
from covaria.tables.layout.body import Body, joint_header, rows_of
from covaria.tables.layout.chunk import Chunk
from covaria.tables.layout.head import HEAD_ROWS, find_head, no_rows
from covaria.tables.layout.line import MARKED
from covaria.tables.layout.summaries import drop_summaries
from covaria.tables.ledger import Ledger
from covaria.tables.options import ReadOptions


@dataclass(frozen=True)
class Held:
    """A table that is already in memory."""

    header: Header
    held: tuple[Chunk, ...]

    @property
    def where(self) -> str:
        return self.held[0].where

    @property
    def stored_bytes(self) -> int:
        return 0

    def chunks(self, text: Collection[str]) -> Iterator[Chunk]:
        return iter(self.held)

    def split(self) -> list[tuple["Held", int]]:
        return [(self, sum(chunk.frame.height for chunk in self.held))]


def hold(grid: Chunk, options: ReadOptions, wanted: Collection[str]) -> Held:
    """Find the table in a grid of text."""
    rows = (options.header or 0) + max(40, min(HEAD_ROWS, 100_000 // max(grid.frame.width, 1)))
    records = [
        (int(line), [cell or "" for cell in row])
        for line, row in zip(grid.lines, grid.frame.head(rows).rows(), strict=False)
    ]
    head = find_head(records, grid.where, grid.noun, options.header, wanted)
    segments = Body(head, True).segments(
        grid.filter(grid.lines >= head.first_line).noting(head.ledger)
    )
    header = joint_header(segments)
    sample = pl.concat(segment.under(header).frame for segment in segments)
    decimals = decimals_of(sample, grid.where, options.decimal)
    return Held(header, tuple(rows_of(segments, header, decimals, is_start=True)))


def hold_typed(
    frame: pl.DataFrame, header: Header, where: str, options: ReadOptions, wanted: Collection[str]
) -> Held:
    """A table whose columns have names and types of their own."""
    if options.transpose:
        return hold(
            transposed([names_row(header, where), Chunk.found(frame, where, "row")], where),
            options,
            wanted,
        )
    rows = replace(
        Chunk.found(frame, where, "row"), decimals=decimals_of(frame, where, options.decimal)
    )
    return Held(header, (drop_summaries(rows, header, is_start=True),))


def typed_header(frame: pl.DataFrame) -> Header:
    """Text that starts with numbers counts as numeric too."""
    first = frame.head(20)
    numeric = [
        index
        for index, dtype in enumerate(frame.dtypes)
        if dtype.is_numeric() or NUMBER in map(kind_of, first.to_series(index).drop_nulls())
    ]
    return Header.of(frame.columns, numeric)


def names_row(header: Header, where: str) -> Chunk:
    return Chunk.found(pl.DataFrame([header.names], header.names, orient="row"), where, "row", 0)


def decimals_of(frame: pl.DataFrame, where: str, given: str | None) -> dict[str, str]:
    if given:
        return dict.fromkeys(frame.columns, given)
    return find_decimals(frame.head(max(100, 200_000 // frame.width)), where, semicolons=False)


def transposed(chunks: Iterable[Chunk], where: str) -> Chunk:
    """Turn rows into columns, without the comments and the titles above the table."""
    frames, lines, rows = [], [], 0
    remarks: list[str] = []
    for chunk in chunks:
        frame = chunk.frame.cast(pl.String)
        frame.columns = list(column_names([""] * frame.width))
        frames.append(frame)
        lines.append(chunk.lines)
        remarks += chunk.ledger.remarks
        rows += frame.height
        limits.check_columns(rows, f"{where}, transposed,")
        limits.check_held(rows * frame.width, where)
    if not rows:
        raise no_rows(where, named=False)
    frame = pl.concat(frames, how="diagonal")
    filled = as_text(flatten(frame)).is_not_null().to_numpy().reshape(frame.width, -1).sum(axis=0)
    is_full = 2 * filled > filled.max()
    is_comment = frame.to_series(0).str.contains(MARKED).fill_null(False).to_numpy() & ~is_full
    keep = np.logical_or.accumulate(is_full) & (filled > 0) & ~is_comment
    if not keep.any():
        raise no_rows(where, named=False)
    if titles := np.concatenate(lines)[~keep & (filled > 0)].tolist():
        remarks.append(
            f"{where}: left out the titles or comments, {chunk.noun} {in_words(titles)}."
        )
    turned = Chunk.found(frame.filter(keep).transpose(), where, "column")
    return turned.noting(Ledger(remarks=tuple(remarks)))
