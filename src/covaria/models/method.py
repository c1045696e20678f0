"""What every method is: settings that fit a model to a table's summary."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from covaria.core.arrays.rows import Rows
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import CALIBRATION_ROWS, Summary

Model = TypeVar("Model", covariant=True)
Returned = TypeVar("Returned")
# A fit that may read the table again. It yields a function of a batch of rows, is sent the sum of
# that function's results over all batches, and at last returns the model.
Passes: TypeAlias = Generator[Callable[[Rows], Any], Any, Returned]

TUNING_ROWS = 40_000


def sample_rows(most: int, most_bytes: int, width: int) -> int:
    """The size of a sample. A table with fewer rows than columns is always kept whole."""
    return max(width, CALIBRATION_ROWS, min(most, most_bytes // (8 * width)))


@dataclass(frozen=True)
class Method(ABC, Generic[Model]):
    """Its settings are its fields."""

    name: ClassVar[str]  # as users ask for it
    title: ClassVar[str]
    has_probabilities: ClassVar[bool] = True
    needs_rivals: ClassVar[bool] = True  # whether it needs two classes or more
    # Whether it selects features, which makes the training rows' distances too small.
    chooses_features: ClassVar[bool] = False
    hides_far_cells: ClassVar[bool] = False  # whether it takes logarithms of its own
    # Whether the calibration of typicality ignores a few outliers. Not where cleaning removes them.
    trims: ClassVar[bool] = True

    @property
    def tunes(self) -> bool:
        """Whether it makes choices on held-out rows, so that moments alone are not enough."""
        return False

    def pools(self, class_count: int, width: int) -> bool:
        """Whether the pooled scatter is all that the method will read."""
        return False

    def sample_size(self, width: int) -> int:
        return sample_rows(TUNING_ROWS if self.tunes else CALIBRATION_ROWS, 2**24, width)

    def scan(self, rows: Rows, is_all: bool) -> Moments | None:
        """The moments of one batch. `is_all` says that it is the only batch."""
        return Moments.of_rows(rows, self.pools(rows.class_count, rows.width))

    def summarise(self, rows: Rows, is_all: bool = False) -> Summary:
        size = self.sample_size(rows.width)
        summary = Summary(self.scan(rows, is_all), rows, len(rows), size)
        return summary if is_all else summary.reduced()

    @abstractmethod
    def fit(self, summary: Summary) -> Model: ...

    def passes(self, summary: Summary) -> Passes[Model]:
        """The fit, for a caller that can read the table again. Most methods need no more."""
        yield from ()
        return self.fit(summary)

    def fit_moments(self, moments: Moments) -> Model:
        return self.fit(Summary.of_moments(moments))

    def fit_rows(self, rows: Rows) -> Model:
        return complete(
            self.passes(self.summarise(rows, is_all=True)), lambda measure: measure(rows)
        )

    def for_accuracy(self) -> "Method[Model]":
        """A method with the same likeliest classes, which may spend less on typicality."""
        return self

    def within(self, width: int) -> "Method[Model]":
        """The method with its settings limited to what `width` columns allow."""
        return self


def complete(
    passes: Passes[Returned], total_of: Callable[[Callable[[Rows], Any]], Any]
) -> Returned:
    """Run a multi-pass fit to its end. `total_of` sums a function over the table's batches."""
    total = None
    try:
        while True:
            total = total_of(passes.send(total))
    except StopIteration as end:
        result: Returned = end.value
        return result


def together(*fits: Passes[Any]) -> Passes[list[Any]]:
    """Several fits that share their passes."""
    models: list[Any] = [None] * len(fits)
    totals = Totals(dict.fromkeys(range(len(fits))))
    while True:
        measures = {}
        for number, total in totals.items():
            try:
                measures[number] = fits[number].send(total)
            except StopIteration as end:
                models[number] = end.value
        if not measures:
            return models
        totals = yield partial(measure_each, measures)


class Totals(dict[int, Any]):
    """Totals by fit number, which add across batches. A batch may lack some numbers."""

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self | other | {key: self[key] + other[key] for key in self.keys() & other})


def measure_each(measures: dict[int, Callable[[Rows], Any]], rows: Rows) -> Totals:
    return Totals(
        {key: total for key, measure in measures.items() if (total := measure(rows)) is not None}
    )


def relayed(passes: Passes[Returned], relay: Callable[..., Any]) -> Passes[Returned]:
    """A fit whose passes call `relay(measure, rows)`, so that it reads the rows in another form."""
    total = None
    try:
        while True:
            total = yield partial(relay, passes.send(total))
    except StopIteration as end:
        result: Returned = end.value
        return result
