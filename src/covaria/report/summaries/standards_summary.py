"""Report how standards corrected the unknowns, and how controls aligned the runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from covaria.core.wording import count_of, in_words
from covaria.report.document import Figures, Finding, Level, Part, Reportable, Section, Table
from covaria.steps.standards import Correction
from covaria.store.saved import Controls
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


@dataclass(frozen=True, eq=False)
class Alignment(Reportable):
    """What the controls did to each run."""

    is_preparation: ClassVar[bool] = True

    controls: Controls
    columns: Sequence[str]
    runs: Sequence[tuple[str | None, Correction]]  # in the order of their first controls

    @property
    def count(self) -> int:
        return sum(len(correction.new) for _, correction in self.runs)

    def methods(self) -> str:
        how = "multiplied by a factor" if self.controls.is_ratio else "shifted by an offset"
        return (
            f"Each run ({self.controls.column}) was {how} in each variable, so that the mean of "
            f"its controls ({self.controls.name}) equalled that of all the references' controls."
        )

    def sections(self) -> list[Section]:
        text = (
            f"{count_of(len(self.runs), 'run was', 'runs were')} aligned by "
            f"{count_of(self.count, 'row')} of {self.controls.name}, which are neither references "
            "nor unknowns."
        )
        return [Section("Samples and runs", [text])]

    def summary(self) -> dict[str, Any]:
        key, read = ("factors", np.exp) if self.controls.is_ratio else ("offsets", np.asarray)
        runs = [
            {"run": name, "controls": len(fit.new), key: read(fit.offsets)}
            for name, fit in self.runs
        ]
        return {"controls": {"class": self.controls.name, "runs": runs}}

    def figures(self) -> Figures:
        return Figures("standards", "controls_gallery", (self,))
