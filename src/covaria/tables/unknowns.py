"""Rows to classify, read with the columns and the preparation of a fitted model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from covaria.tables.batches import Batch, ahead, row_ids
from covaria.tables.columns import names, roles
from covaria.tables.columns.cells import GAP, WORD
from covaria.tables.columns.facts import Facts, survey
from covaria.tables.columns.features import Preparation, stray_word
from covaria.tables.formats.files import OpenTable, TableLike, open_table
from covaria.tables.layout.chunk import Chunk
from covaria.tables.layout.header import no_rows
from covaria.tables.options import ReadOptions

_MOST_NAME_COLUMNS = 30


def read_unknowns(
    table: TableLike, preparation: Preparation, options: ReadOptions, id: str | None = None
) -> Iterator[Batch]:
    """Every row of a table, with the model's features matched by name, in any order."""
    wanted = [name for name in preparation.features if not names.is_unnamed(name)]
    opened = open_table(table, options, wanted)
    _find_features(opened, preparation)
    preparation = replace(preparation, codes=preparation.codes + options.codes)
    return unknown_batches(opened, preparation, None if id is None else opened.require([id])[0])


def unknown_batches(
    table: OpenTable, preparation: Preparation, id: str | None = None
) -> Iterator[Batch]:
    features = _find_features(table, preparation)
    taken = {*features, *names.match([preparation.label or ""], table.names).values()}
    others = [name for name in table.names if name not in taken]
    id = id or names.match([preparation.id or ""], others).get(preparation.id or "")
    offset = 0
    for chunk in ahead(table.chunks({*others, id or ""})):
        if not chunk.frame.height:
            continue
        if id is None and not offset:
            facts = survey(chunk, others, chunk.numbers(others), None)
            id = roles.find_id(*name_columns([chunk], others, facts, {}))
        numbers = chunk.numbers(features, preparation.codes)
        for row, column in np.argwhere(numbers.kinds >= WORD)[:1]:
            raise stray_word(chunk.cite(row, features[column]))
        position = np.arange(offset, offset + chunk.frame.height)
        yield Batch(
            preparation.apply(numbers),
            None,
            row_ids(chunk, id, position),
            None,
            position,
            tuple(features),
            ((offset, chunk),),
        )
        offset += chunk.frame.height
    if not offset:
        raise no_rows(table.where)


def _find_features(table: OpenTable, preparation: Preparation) -> list[str]:
    """Where neither table has a header, the unknowns may hold just the features, in order."""
    is_bare = all(map(names.is_unnamed, (*table.names, *preparation.features)))
    if is_bare and len(table.names) == len(preparation.features):
        return list(table.names)
    return table.require(preparation.features)


def name_columns(
    chunks: Sequence[Chunk], columns: Sequence[str], facts: Facts, set_aside: Mapping[str, str]
) -> tuple[dict[str, pl.Series], list[str]]:
    """The text of the columns that could name a sample, and which of them are counters."""
    books = roles.bookkeeping(columns, facts)
    found = [name for name, why in set_aside.items() if why == roles.IDENTIFIER]
    found += [name for name in set_aside if names.names_sample(name)]
    for index, name in enumerate(columns):
        is_text = not facts.is_numeric(index) and facts.all_kinds[GAP, index] < facts.rows
        if books.get(name) != roles.DATE and (is_text or name in books):
            found.append(name)
    found = found[:_MOST_NAME_COLUMNS]
    text = {name: pl.concat([chunk.text(name) for chunk in chunks]) for name in found}
    return text, [name for name in found if books.get(name) == roles.COUNTER]
