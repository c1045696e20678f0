"""A table as it is read, with every cell as text, and the columns that could name its classes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import natural_order
from covaria.tables.columns.labels import NO_LABEL
from covaria.tables.formats.files import find_files
from covaria.tables.layout.parts import FILE, FOLDER, SHEET, place_of
from covaria.tables.names import is_number
from covaria.tables.options import Input
from covaria.tables.table import as_written
from covaria.workflows.study import Study
from covaria.workflows.study_file import own_place

MOST_CLASSES = 400
FEW_ROWS = 12  # So short a table may have a row for each class, with its means.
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

    is_spectra: bool = False  # with a file for each row
    sizes: Mapping[str, int] = field(
        default_factory=dict
    )  # the rows at each of the reader's places

    @classmethod
    def read(cls, study: Study, inputs: tuple[Input, ...], like: "Preview | None") -> "Preview":
        """`like` has the references, if these are not. Beside spectra, one file is one row."""
        options = study.reading.elsewhere() if like else study.reading
        is_several = len({each.source for each in inputs}) > 1 or inputs[0].source.is_dir()
        made = [FOLDER, FILE] if is_several else []
        made += [SHEET] if len({each.sheet for each in inputs} - {""}) > 1 else []
        chunks, error, sizes = [], None, Counter[str]()
        points = like.cells.columns if like and like.is_spectra else []
        points = [name for name in points if is_number(name)]
        try:
            chunks = as_written(inputs, options, [*made, *points])
        except InputError as fault:
            error = fault
            with suppress(InputError):
                chunks = as_written(inputs, replace(options, header=0, ragged=True))
        cells = [chunk.frame.cast(pl.String) for chunk in chunks] or [pl.DataFrame()]
        places = places_in((chunk.where for chunk in chunks for _ in chunk.lines), study)
        lines = [line for chunk in chunks for line in chunk.lines.tolist()]
        for chunk in chunks:
            sizes[chunk.where] += len(chunk.lines)
        rows = pl.DataFrame({"place": places, "line": lines})
        is_spectra = any(chunk.noun == "spectrum" for chunk in chunks)
        return cls(pl.concat(cells), rows, made, error, is_spectra, sizes)

    @classmethod
    def of_parts(
        cls, study: Study, read: Callable[..., "Preview"] | None = None
    ) -> dict[str, "Preview"]:
        """The table of each part. `read` may remember what it has read."""
        found: dict[str, Preview] = {}
        parts = dict.fromkeys(each.part for each in study.inputs if each.part not in ("", "model"))
        for part in sorted(parts, key="table".__ne__):
            inputs = tuple(each for each in study.inputs if each.part == part)
            found[part] = (read or cls.read)(study, inputs, found.get("table"))
        return found

    def count(self, given: Input) -> int:
        """The rows that come from one of its inputs, or from a part of a folder."""
        if self.is_spectra and self.made:
            own = {(place_of(p, FOLDER), place_of(p, FILE)) for p in find_files(given.source)}
            return sum(pair in own for pair in self.cells[FOLDER, FILE].rows())
        whole = f"{given.source.parent / given.name}{given.place.removeprefix(given.name)}"
        inside = f"{whole}{os.sep}", f"{whole}, sheet "
        return sum(n for w, n in self.sizes.items() if w == whole or w.startswith(inside))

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
            is_short = len(self.rows) <= FEW_ROWS and column.name.lower() != "id"
            if not 0 < count <= (FEW_ROWS if is_short else min(len(cells) / 2, MOST_CLASSES)):
                continue
            is_numeric = 2 * cells.str.contains(r"^\s*(<|[-+]?[\d.,]+\s*$)").sum() > len(cells)
            is_code = cells.str.contains(r"^\s*\d+\s*$").all() and count**2 <= 2 * len(cells)
            is_named = bool(_CLASS_NAME.search(column.name))
            if is_named or is_code or not is_numeric:
                ranks[column.name] = count == 1, not is_named, is_numeric, count
        return sorted(ranks, key=ranks.__getitem__)
