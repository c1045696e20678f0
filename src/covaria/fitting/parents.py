"""The answer one level up: a parent's probability is the sum of its classes'."""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.blocks import class_sums
from covaria.core.records import record
from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.assignment import SURE, Assignment
from covaria.fitting.tally import Tally, Verdicts


@record("parents", "column names classes codes")
@dataclass(frozen=True, eq=False)
class Parents:
    column: str
    names: Labels
    classes: Labels  # sorted
    codes: Integers  # of each class's parent, in `names`

    def of(self, classes: Labels) -> Integers:
        return self.codes[self.classes.searchsorted(classes)]

    def likeliest(self, found: Assignment) -> tuple[Integers, Floats]:
        """Each row's parent, or -1, and its probability.

        If the method has no probabilities, this is the parent of the likeliest class.
        """
        codes, nearest = self.of(found.classes), found.nearest_codes
        if not found.model.has_probabilities:
            return np.append(codes, -1)[nearest], found.probability
        probabilities = found.probabilities.T
        ones = np.ones(len(codes), probabilities.dtype)
        sums = class_sums(probabilities, codes, ones, len(self.names))
        return np.where(nearest < 0, -1, sums.argmax(axis=0)), sums.max(axis=0).clip(max=1)

    def settled_counts(self, found: Assignment) -> Integers:
        """For each parent, the number of rows that fit some class and surely belong to it."""
        likeliest, probability = self.likeliest(found)
        return np.bincount(likeliest[(probability >= SURE) & found.fits], minlength=len(self.names))

    def tally(self, truth: Integers, found: Assignment) -> Tally:
        """Score against the true parents. A row with -1, or an unknown parent, is not tested."""
        likeliest, probability = self.likeliest(found)
        verdicts = Verdicts.blank(truth.clip(0))._replace(
            nearest=likeliest.clip(0),
            typicality=found.typicality,
            assigned=np.where(found.fits, likeliest, -1),
            is_sure=(probability >= SURE) & found.fits,
            is_tested=np.isin(truth, self.of(found.classes)) & (likeliest >= 0),
        )
        return Tally.of(self.names, verdicts, found.alpha, int(verdicts.is_tested.sum()))
