"""A table as it is read, with every cell as text, and the columns that could name its classes."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import natural_order
from covaria.tables.columns.labels import NO_LABEL
from covaria.tables.table import as_written
from covaria.workflows.study import Study
from covaria.workflows.study_file import own_place

MOST_CLASSES = 400
_CLASS_NAME = re.compile(r"(?i)class|label|source|group|species|origin|locality|cultivar|folder")


def places_in(wheres: Iterable[str], study: Study) -> pl.Series:
    """The reader's places as a study names them, without the folders of the app's copies."""
    places = pl.Series("place", list(wheres), pl.String)
    names = {each.source: each.name for each in study.inputs}
    return places.replace({w: own_place(w.replace(os.sep, "/"), names) for w in places.unique()})


@dataclass(frozen=True, eq=False)
class Preview:
    cells: pl.DataFrame
    rows: pl.DataFrame  # each row's place and line
    made: Sequence[str] = ()  # the columns that name a row's folder, file or sheet
    error: InputError | None = None  # then the cells are the file's lines, with no header

    @classmethod
    def read(cls, study: Study, part: str) -> "Preview":
        inputs = tuple(each for each in study.inputs if each.part == part)
        options = study.reading if part == "table" else study.reading.elsewhere()
        is_several = len({each.source for each in inputs}) > 1 or inputs[0].source.is_dir()
        made = ["folder", "file"] if is_several else []
        made += ["sheet"] if len({each.sheet for each in inputs} - {""}) > 1 else []
        chunks, error = [], None
        try:
            chunks = as_written(inputs, options, made)
        except InputError as fault:
            error = fault
            with suppress(InputError):
                chunks = as_written(inputs, replace(options, header=0, ragged=True))
        cells = [chunk.frame.cast(pl.String) for chunk in chunks] or [pl.DataFrame()]
        places = places_in((chunk.where for chunk in chunks for _ in chunk.lines), study)
        lines = [line for chunk in chunks for line in chunk.lines.tolist()]
        return cls(pl.concat(cells), pl.DataFrame({"place": places, "line": lines}), made, error)

    def classes(self, column: str | None) -> list[str]:
        if column is None or column not in self.cells.columns:
            return []
        cells = self.cells[column].drop_nulls().unique()
        found = [name for name in cells if not re.fullmatch(NO_LABEL, name)]
        return [found[at] for at in natural_order(found)]

    @cached_property
    def labels(self) -> list[str]:
        """The columns whose values repeat as the names of classes would, the likeliest first."""
        if self.error:
            return []
        ranks = {}
        for column in self.cells.gather_every(1 + len(self.rows) // 5000):
            cells = column.drop_nulls()
            count = cells.n_unique()
            if not 0 < count <= min(len(cells) / 2, MOST_CLASSES):
                continue
            is_numeric = 2 * cells.str.contains(r"^\s*(<|[-+]?[\d.,]+\s*$)").sum() > len(cells)
            is_code = cells.str.contains(r"^\s*\d+\s*$").all() and count**2 <= 2 * len(cells)
            is_named = bool(_CLASS_NAME.search(column.name))
            if is_named or is_code or not is_numeric:
                ranks[column.name] = count == 1, not is_named, is_numeric, count
        return sorted(ranks, key=ranks.__getitem__)
