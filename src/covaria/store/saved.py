"""What a model file holds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from covaria.core.arrays.inputs import Names
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Labels
from covaria.models.pipeline import Fitted, Pipeline
from covaria.steps.step import Transform

if TYPE_CHECKING:
    from covaria.tables.columns.features import Preparation


@record("saved", "pipeline transforms moments model features width columns:preparation classes")
@dataclass(frozen=True, eq=False)
class Saved:
    pipeline: Pipeline[Any] | None  # None for bare moments
    transforms: tuple[Transform, ...]
    moments: Moments
    model: Any  # None for a stream that cannot be solved yet
    features: Names
    width: int
    preparation: "Preparation | None" = None  # how the cells of a table are read
    classes: Labels | None = None  # announced to `partial_fit`, whether seen yet or not

    @classmethod
    def of(cls, fitted: Fitted[Any], preparation: "Preparation | None" = None) -> Self:
        parts = (fitted.pipeline, fitted.transforms, fitted.model.moments, fitted.model)
        return cls(*parts, fitted.features, fitted.width, preparation)

    @property
    def fitted(self) -> Fitted[Any]:
        assert self.pipeline is not None
        return Fitted(self.pipeline, self.transforms, self.model, self.features, self.width)
