"""What a model file holds."""

from dataclasses import field
from typing import TYPE_CHECKING, Any, Self

from covaria.core.arrays.inputs import Names
from covaria.core.moments.moments import Moments
from covaria.core.records import record
from covaria.core.types import Floats, Labels
from covaria.fitting.parents import Parents
from covaria.fitting.samples import Averaging
from covaria.models.pipeline import Fitted, Pipeline
from covaria.steps.step import Transform

if TYPE_CHECKING:
    from covaria.tables.columns.features import Preparation


@record("attributes", "estimator parameters fitted")
class Attributes:
    """An estimator that is saved as its parameters and fitted attributes."""

    estimator: str  # its public name
    parameters: dict[str, Any]
    fitted: dict[str, Any]


@record("sample names", "columns pattern restarts is_guessed endings", eq=True)
class Naming:
    """How a table's cells name each row's sample."""

    columns: tuple[str, ...]
    pattern: str | None = None  # whose groups are the name, where a cell also holds more
    restarts: bool = False  # whether different classes reuse the names
    is_guessed: bool = False
    endings: tuple[str, ...] = ()  # what the pattern cut from the references' ids


@record("controls", "column name target is_ratio")
class Controls:
    """How to align a run, by a control that is measured in each."""

    column: str  # that names the runs
    name: str  # the control's label
    target: Floats  # its mean among the references
    is_ratio: bool = False  # whether a run's effect is a factor, rather than an offset


@record("design", "naming averaging parents controls")
class Design:
    """The levels of a study below and above its classes: samples, runs and parents."""

    naming: Naming | None = None
    averaging: Averaging = field(default_factory=Averaging)
    parents: Parents | None = None
    controls: Controls | None = None


@record(
    "saved",
    "pipeline transforms moments model features width columns:preparation classes alpha design",
)
class Saved:
    pipeline: Pipeline[Any] | None  # None for bare moments, a robust covariance or an imputer
    transforms: tuple[Transform, ...]
    moments: Moments
    model: Any  # None for a stream that cannot be solved yet
    features: Names
    width: int
    preparation: "Preparation | None" = None  # how the cells of a table are read
    classes: Labels | None = None  # announced to `partial_fit`, whether seen yet or not
    alpha: float | None = None  # as it was given to `classify`
    design: Design = field(default_factory=Design)

    @classmethod
    def of(cls, fitted: Fitted[Any], preparation: "Preparation | None" = None) -> Self:
        parts = (fitted.pipeline, fitted.transforms, fitted.model.moments, fitted.model)
        return cls(*parts, fitted.features, fitted.width, preparation)

    @property
    def default_alpha(self) -> float:
        """A detector's own, or else the one that the model was made with, or else 0.01."""
        given = 0.01 if self.alpha is None else self.alpha
        return getattr(self.fitted.pipeline.method, "alpha", given)

    @property
    def fitted(self) -> Fitted[Any]:
        assert self.pipeline is not None
        return Fitted(self.pipeline, self.transforms, self.model, self.features, self.width)
