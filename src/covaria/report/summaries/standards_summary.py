"""What the standards did to the unknowns, in words and as data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from covaria.core.wording import count_of, in_words
from covaria.report.document import Figures, Finding, Level, Part, Reportable, Section, Table
from covaria.steps.standards import Correction
from covaria.tables.options import Input


@dataclass(frozen=True, eq=False)
class Standards(Reportable):
    is_preparation: ClassVar[bool] = True

    correction: Correction
    columns: Sequence[str]
    ids: Sequence[str]  # of those that were used
    disagreeing: Sequence[str]
    unmatched: Sequence[str]
    inputs: Sequence[Input]  # as they were read

    def methods(self) -> str:
        sloped = int((self.correction.slopes != 1).sum())
        how = f", and a slope in {count_of(sloped, 'column')}" if sloped else " in each column"
        return (
            f"The unknowns were corrected to the references' instrument by {len(self.ids):,} "
            f"standards that were measured on both: an offset{how}."
        )

    def figures(self) -> Figures:
        return Figures("standards", "standards_gallery", (self,))

    def summary(self) -> dict[str, Any]:
        names = {"used": self.ids, "disagreeing": self.disagreeing, "unmatched": self.unmatched}
        return {"standards": names | self._by_column()}

    def _by_column(self) -> dict[str, Any]:
        fit = self.correction
        error = np.sqrt(np.nanmean(fit.errors**2, axis=0))
        return {"column": self.columns, "offset": fit.offsets, "slope": fit.slopes, "error": error}

    def sections(self) -> list[Section]:
        parts: list[Part] = [
            "A corrected value is the offset plus the slope times the reading. The error is that "
            "of a standard which is left out of the correction, and typicality allows for it.",
            Table.of(self._by_column(), name="standards"),
        ]
        if names := in_words(self.disagreeing):
            text = f"Left out, for disagreeing with the other standards: {names}. Check them."
            parts.append(Finding(text, Level.SERIOUS))
        if names := in_words(self.unmatched):
            parts.append(Finding(f"Not used, since only one instrument has their ids: {names}."))
        return [Section("Answer", [self.methods()]), Section("Standards", parts)]
