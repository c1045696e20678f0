"""Records that are only a few sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from covaria.models.pipeline import Fitted
from covaria.report.document import Finding, Level, Reportable, Section


@dataclass(frozen=True)
class Doubts(Reportable):
    """Columns that may not be measurements, with the result both with and without them."""

    sentences: Sequence[str]

    def sections(self) -> list[Section]:
        return [Section("Answer", self.sentences)]


@dataclass(frozen=True, eq=False)
class StepsTaken(Reportable):
    """What was done to the values before the method."""

    is_preparation: ClassVar[bool] = True

    fitted: Fitted[Any]

    def methods(self) -> str:
        return " ".join(self.fitted.describe_steps())


@dataclass(frozen=True)
class Circular(Reportable):
    """The classes were found in the rows that they are tested on."""

    is_preparation: ClassVar[bool] = True

    def sections(self) -> list[Section]:
        return [Section("Answer", [Finding(self.methods(), Level.SERIOUS, opens=True)])]

    def methods(self) -> str:
        return (
            "The classes are groups that were found in these very rows, so their accuracy is "
            "circular and proves nothing."
        )
