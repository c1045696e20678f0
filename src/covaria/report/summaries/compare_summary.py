"""Likelihood ratios of pairs of items, in words and as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from covaria.core.types import Flags, Floats, Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.models.two_level import FOLDS, Comparer, HeldOutRatios
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Reportable,
    Section,
    Shown,
    Table,
    Trust,
    Verdict,
    headlines,
)

MOST_LISTED = 5000
# The verbal scale of ENFSI (2015), by the log10 ratio at which each step starts.
SCALE = {
    np.log10(2): "weak",
    1: "moderate",
    2: "moderately strong",
    3: "strong",
    4: "very strong",
    6: "extremely strong",
}
SAME, NEITHER, DIFFERENT = "the same source", "no evidence either way", "different sources"
LEVELS = {SAME: Level.GOOD, NEITHER: Level.CAUTION, DIFFERENT: Level.NOTE}


@dataclass(frozen=True, eq=False)
class Comparison(Reportable):
    model: Comparer
    readings: int  # on each side of the validation's pairs
    validation: HeldOutRatios
    names: Sequence[str]  # of the unknown items
    ratios: Floats  # log10, of each against each

    def answers(self, ratios: Floats) -> pl.Series:
        """Such as "moderate support for the same source"."""
        steps = np.searchsorted([*SCALE], np.abs(ratios), "right")
        words = pl.Series(["", *SCALE.values()]).gather(steps) + " support for "
        words += pl.Series([DIFFERENT, SAME]).gather((ratios > 0).astype(int))
        words = pl.Series(["", "at least "]).gather(self.is_capped(ratios).astype(int)) + words
        return words.scatter(np.flatnonzero(steps == 0), NEITHER)

    def is_capped(self, ratios: Floats) -> Flags:
        return np.abs(ratios) >= self.model.bound

    @cached_property
    def counts(self) -> dict[str, int]:
        """The pairs, by what they support."""
        same, different = (
            np.count_nonzero(np.triu(sign * self.ratios >= min(SCALE), 1)) for sign in (1, -1)
        )
        pairs = len(self.names) * (len(self.names) - 1) // 2
        return {SAME: int(same), NEITHER: int(pairs - same - different), DIFFERENT: int(different)}

    def summary(self) -> dict[str, Any]:
        return {
            "items": len(self.names),
            "pairs": sum(self.counts.values()),
            "pairs_same": self.counts[SAME],
            "cllr": self.validation.cllr,
            "misleading_same_source": np.mean(self.validation.same < 0),
            "misleading_different_sources": np.mean(self.validation.different > 0),
            "log10_bound": self.model.bound,
            "held_out_items": len(self.validation.same),
            "readings": self.readings,
            "normal_scores": self.model.model.quantiles is not None,
        }

    def sections(self) -> list[Section]:
        facts, items = self.summary(), len(self.validation.same)
        same, different = facts["misleading_same_source"], facts["misleading_different_sources"]
        tested = (
            "In cross-validation of the background, the ratio pointed the wrong way for "
            f"{same:.1%} of same-source pairs and {different:.1%} of different-source pairs (Cllr "
            f"{facts['cllr']:.2f}, where 0 is perfect and 1 is useless)."
        )
        cap = f"With {items:,} background items, ratios are capped at {10**self.model.bound:,.0f}."
        answer: list[Part] = [Answer(tested), Trust(cap)]
        pairs = [self._table()] if len(self.names) > 1 else []
        if pairs:
            answer = [*self._answer(), Trust(f"{tested} {cap}")]
        else:
            answer.append(f"There are no items to compare. Give some with {Option('unknown')}.")
        if facts["cllr"] > 0.9:
            text = "These measurements hardly tell the background's items apart. Add others."
            answer.append(Finding(text, Level.SERIOUS))
        return [Section("Answer", answer), Section("Pairs", pairs, leads=True)]

    def _answer(self) -> Iterator[Part]:
        """The counts of all the pairs, and a sentence on the one with the highest ratio."""
        counts, pairs = self.counts, sum(self.counts.values())
        if pairs > 1:
            verbs = {NEITHER: ("gives", "give")}
            told = in_words(
                f"{count_of(count, *verbs.get(side, ('supports', 'support')))} {side}"
                for side, count in counts.items()
                if count
            )
            yield Answer(f"Of {pairs:,} pairs, {told}.")
            yield from headlines(LEVELS, counts.values())
        if pairs == 1 or counts[SAME]:
            yield Answer(self._sentence("For the closest pair, the" if pairs > 1 else "The"))

    def _sentence(self, opening: str) -> str:
        first, second = self._strongest[0]
        log = self.ratios[first, [second]]
        ratio = f"{'at least' if self.is_capped(log) else 'about'} {_rounded(10 ** abs(log[0]))}"
        odds = (
            "share a source than if they do not"
            if log > 0
            else "are from different sources than if they share one"
        )
        return (
            f"{opening} measurements are {ratio} times more probable if {self.names[first]} and "
            f"{self.names[second]} {odds}. That is {self.answers(log)[0]}."
        )

    @cached_property
    def _strongest(self) -> Integers:
        """The pairs to list. Of very many, they are those with a ratio above 1."""
        is_all = sum(self.counts.values()) <= MOST_LISTED
        is_listed = np.triu(self.ratios > (-np.inf if is_all else 0), 1)
        order = np.argsort(-self.ratios[is_listed], kind="stable")[:MOST_LISTED]
        return np.argwhere(is_listed)[order]

    def _table(self) -> Table:
        pairs, rows = self._strongest, []
        logs = self.ratios[*pairs.T]
        cells = zip(pairs, logs.tolist(), self.answers(logs), self.is_capped(logs), strict=True)
        for (first, second), log, answer, is_capped in cells:
            side = next(side for side in LEVELS if answer.endswith(side))
            limit = ("at least " if log > 0 else "at most ") if is_capped else ""
            ratio = Shown(10**log, f"{limit}{'' if log >= 0 else '1/'}{_rounded(10 ** abs(log))}")
            verdict = Verdict(side, LEVELS[side], text=answer)
            rows.append((self.names[first], self.names[second], verdict, ratio))
        omitted = sum(self.counts.values()) - len(rows)
        return Table(["first", "second", "answer", "likelihood ratio"], rows, omitted, "pairs")

    def methods(self) -> str:
        scale = "" if self.model.model.quantiles is None else " on the variables' normal scores"
        return (
            f"Likelihood ratios came from the two-level model (Aitken and Lucy 2004){scale}. They "
            f"were calibrated by logistic regression on {len(self.validation.same):,} items held "
            f"out in {FOLDS} folds, and bounded by that number. With each fold calibrated on the "
            f"others, and {count_of(self.readings, 'reading')} on each side of a pair, the cost "
            f"Cllr (Brümmer and du Preez 2006) was {self.validation.cllr:.2f}. Ratios were worded "
            "on the verbal scale of the European guideline (ENFSI 2015)."
        )


def _rounded(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:,.0f}"
