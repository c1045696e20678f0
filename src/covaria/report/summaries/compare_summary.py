"""Likelihood ratios of pairs of items, in words and as data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.core.types import Floats
from covaria.core.wording import count_of
from covaria.models.two_level import FOLDS, Comparer, HeldOutRatios
from covaria.report.document import (
    Finding,
    Headline,
    Level,
    Part,
    Reportable,
    Section,
    Shown,
    Table,
    Verdict,
)

MOST_LISTED = 1000
SAME, DIFFERENT = Verdict("same", Level.GOOD), Verdict("different", Level.NOTE)


@dataclass(frozen=True, eq=False)
class Comparison(Reportable):
    model: Comparer
    readings: int  # on each side of the validation's pairs
    validation: HeldOutRatios
    names: Sequence[str]  # of the unknown items
    ratios: Floats  # log10, of each against each

    def summary(self) -> dict[str, Any]:
        return {
            "items": len(self.names),
            "pairs": len(self.names) * (len(self.names) - 1) // 2,
            "pairs_same": np.count_nonzero(np.triu(self.ratios > 0, 1)),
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
        answer: list[Part] = [Headline(f"{facts['cllr']:.2f}", "Cllr", "0 is best, 1 says nothing")]
        if self.names:
            same, of_all = f"{facts['pairs_same']:,}", f"of {count_of(facts['pairs'], 'pair')}"
            label = "favours one source" if same == "1" else "favour one source"
            answer.insert(0, Headline(same, label, of_all, Level.GOOD, SAME.word))
        rates = facts["misleading_same_source"], facts["misleading_different_sources"]
        for rate, kind in zip(rates, ("same", "different"), strict=True):
            answer.append(Headline(f"{rate:.1%}", f"of {kind}-source pairs mislead", "held out"))
        answer.append(
            "A ratio says how many times likelier the measurements are if two items share a source "
            f"than if they do not. {items:,} items can prove none beyond {items:,} or 1/{items:,}."
        )
        if facts["cllr"] > 0.9:
            text = "These columns hardly tell the background's items apart. Add others."
            answer.append(Finding(text, Level.SERIOUS))
        pairs = [self._table(facts["pairs"])] if self.names else []
        return [Section("Answer", answer), Section("Pairs", pairs, leads=True)]

    def _table(self, pairs: int) -> Table:
        """The strongest come first. Of many pairs, only those that favour one source are listed."""
        is_listed = np.triu(self.ratios > (0 if pairs > MOST_LISTED else -np.inf), 1)
        order, rows = np.argsort(-self.ratios[is_listed], kind="stable")[:MOST_LISTED], []
        for first, second in np.argwhere(is_listed)[order]:
            log = float(self.ratios[first, second])
            ratio = Shown(10**log, f"{'' if log >= 0 else '1/'}{10 ** abs(log):.3g}")
            verdict = SAME if log > 0 else DIFFERENT
            if abs(log) < 1:
                verdict = replace(verdict, level=Level.CAUTION, remark="weakly")
            cells = verdict, ratio, Shown(log, f"{log:+.2f}")
            rows.append((self.names[first], self.names[second], *cells))
        return Table(["first", "second", "favours", "ratio", "log10"], rows, pairs - len(rows))

    def methods(self) -> str:
        scale = "" if self.model.model.quantiles is None else " on the columns' normal scores"
        return (
            f"Likelihood ratios came from the two-level model (Aitken and Lucy 2004){scale}. They "
            f"were calibrated by logistic regression on {len(self.validation.same):,} items held "
            f"out in {FOLDS} folds, and bounded by that number. With each fold calibrated on the "
            f"others, and {count_of(self.readings, 'reading')} on each side of a pair, the cost "
            f"Cllr (Brümmer and du Preez 2006) was {self.validation.cllr:.2f}."
        )
