"""The result of a cross-validation, and the reference rows that it casts doubt on."""

from dataclasses import dataclass, field

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.lazy import cached_property
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.tally import Tally, Verdicts


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each row as judged by a model that was fitted, and tuned, without it."""

    classes: Labels
    verdicts: Verdicts
    probabilities: Floats | None  # None where the method gives none
    folds: Integers
    alpha: float
    samples: int

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"Evaluation(accuracy {self.accuracy:.1%}, 95% interval {low:.1%} to {high:.1%}, "
            f"{len(self.folds):,} rows, {self.folds.max() + 1:,} folds)"
        )

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.classes, self.verdicts, self.alpha, self.samples)

    @property
    def predictions(self) -> Labels:
        return self.classes[self.verdicts.nearest]

    @property
    def typicality(self) -> Floats:
        """For the predicted class."""
        return self.verdicts.typicality

    @property
    def accuracy(self) -> float:
        return self.tally.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        return self.tally.interval

    @property
    def class_rates(self) -> Floats:
        return self.tally.class_right / self.tally.class_rows

    @property
    def confusion(self) -> Integers:
        return self.tally.confusion()

    @property
    def confusion_with_none(self) -> Integers:
        return self.tally.confusion(with_none=True)

    @property
    def suspects(self) -> "list[Suspect]":
        return find_suspects(self.classes, self.verdicts, self.alpha, len(self.folds))


@dataclass(frozen=True)
class Suspect:
    row: int
    label: object
    nearest: object
    typicality: float  # for its own class
    kind: str  # "mislabelled" or "outlying"


def find_suspects(classes: Labels, verdicts: Verdicts, alpha: float, count: int) -> list[Suspect]:
    """Rows that belong elsewhere, then rows too far out to occur by chance among `count`."""
    codes, nearest, typicality, own = verdicts
    elsewhere = (
        (nearest != codes) & (typicality >= alpha) & (own < np.maximum(alpha, typicality / 20))
    )
    rows = np.flatnonzero(elsewhere | (own < min(alpha, 0.1 / count)))
    labels = classes.tolist()
    return [
        Suspect(
            row,
            labels[codes[row]],
            labels[nearest[row]],
            float(own[row]),
            "mislabelled" if elsewhere[row] else "outlying",
        )
        for row in rows[np.lexsort((own[rows], ~elsewhere[rows]))].tolist()
    ]


@dataclass
class Sheet:
    """Collects verdicts in the order of the rows."""

    rows: Rows
    folds: Integers
    probabilities: Floats | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        assert self.rows.classes is not None
        self.classes, self.verdicts = self.rows.classes, Verdicts.blank(self.rows.codes)

    def enter(
        self, index: Integers | slice, verdicts: Verdicts, probabilities: Floats | None
    ) -> None:
        self.verdicts.enter(index, verdicts)
        if probabilities is not None:
            if self.probabilities is None:
                self.probabilities = np.zeros((len(self.rows), len(self.classes)))
            self.probabilities[index] = probabilities

    def evaluation(self, alpha: float) -> Evaluation:
        samples = self.rows.sample_count
        return Evaluation(
            self.classes, self.verdicts, self.probabilities, self.folds, alpha, samples
        )
