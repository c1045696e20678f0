"""The fitted state of an estimator."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from covaria.core.arrays.inputs import Names
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Stream, Summary
from covaria.core.types import Array, Labels
from covaria.estimators.attributes import Edits
from covaria.models.gaussian import Gaussian
from covaria.models.pipeline import Fitted, Pipeline
from covaria.steps.step import Transform
from covaria.store.saved import Saved
from covaria.store.sharing import shareable

if TYPE_CHECKING:
    from covaria.tables.columns.features import Preparation


@dataclass(eq=False)
class State:
    """Replaced whole by each fit, so that one that fails leaves the estimator as it was."""

    pipeline: Pipeline[Any]
    transforms: tuple[Transform, ...]
    stream: Stream  # of the transformed rows
    model: Any  # None after `partial_fit`, until a result is asked for
    features: Names
    width: int
    preparation: "Preparation | None" = None  # from a model of a table's file
    classes: Labels | None = None  # announced to `partial_fit`
    is_single: bool = False  # whether every batch was float32, as the attributes then are
    device: Array = None  # an empty array there, if scikit-learn's array API dispatch was on
    saved: Saved | None = None  # the settings of the file that it was loaded from
    earlier: Any = None  # a model, or else moments, of rows that the stream's sample lacks
    kept: Summary | None = None  # every row, for a method that must refit; never shared or saved
    edits: Edits | None = field(default=None, init=False)  # of attributes; `replace` drops them

    @classmethod
    def of(cls, fitted: Fitted[Any], summary: Summary | None = None) -> Self:
        """`summary` replaces the model's own moments and sample, where it is given."""
        model = fitted.model
        summary = summary or Summary.of_sampled(model.moments, getattr(model, "sample", None))
        earlier = (model or summary.moments) if summary.rows is None else None
        fit = (fitted.pipeline, fitted.transforms, Stream(summary), model)
        is_single = came_single(summary.moments)
        return cls(*fit, fitted.features, fitted.width, is_single=is_single, earlier=earlier)

    @property
    def moments(self) -> Moments:
        return self.stream.summary.moments

    def continued(self, pipeline: Pipeline[Any], stream: Stream, is_single: bool) -> Self:
        """The state after one more batch, with the model not yet solved."""
        table = (self.features, self.width, self.preparation, self.classes)
        origin = (is_single & self.is_single, self.device, self.saved, self.earlier)
        return type(self)(pipeline, self.transforms, stream, None, *table, *origin)

    def shared(self, model: Any, compact: bool = False) -> Self:
        """A copy to save or pickle, with this model and none of the fitted rows."""
        parts = (self.moments, resumable(model), self.transforms)
        moments, model, transforms = shareable(parts, compact)
        stream, earlier = Stream(Summary.of_sampled(moments, None)), model or moments
        return replace(
            self, transforms=transforms, stream=stream, model=model, earlier=earlier, kept=None
        )

    def detached(self) -> Self:
        """A copy that later changes to the attributes do not reach."""
        state = replace(self)
        state.edits = copy(self.edits)
        return state


def resumable(model: Any) -> Any:
    """The model with the held-out distances that a later `partial_fit` needs for calibration."""
    return model.resumable if isinstance(model, Gaussian) and model.sample else model


def came_single(moments: Moments) -> bool:
    return moments.resolution > EPSILON
