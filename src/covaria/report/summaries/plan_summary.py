"""What to measure next, in words and as data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.wording import count_of, in_words
from covaria.fitting.planning import FEW_SAMPLES, LEAST_GAIN, Curve, FewestColumns
from covaria.report.document import (
    Answer,
    Finding,
    Part,
    Reportable,
    Section,
    Table,
    Trust,
    percent,
)

FEW, ERRORS = "too few samples for sharp limits", "errors that more samples would remove"
MUCH_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class Advice(Reportable):
    curve: Curve
    selection: FewestColumns
    method: str  # its title

    def by_class(self) -> dict[str, list[Any]]:
        """The columns of `--out`, with the class that should grow by the largest share first."""
        curve, tally = self.curve, self.curve.validation.tally
        order = np.argsort(-curve.additions / curve.counts, kind="stable")
        reasons = np.where(curve.counts < FEW_SAMPLES, FEW, ERRORS)
        columns = {
            "class": tally.classes.astype(str),
            "samples": curve.counts,
            "accuracy": tally.class_rates,
            "add": curve.additions,
            "reason": np.where(curve.additions, reasons, ""),
        }
        return {name: cells[order].tolist() for name, cells in columns.items()}

    def summary(self) -> dict[str, Any]:
        curve, selection, tally = self.curve, self.selection, self.curve.validation.tally
        (doubled, *limits), table = curve.if_doubled, self.by_class()
        pairs = np.argwhere(np.triu(curve.overlaps))
        pairs = pairs[np.argsort(-curve.pair_errors[-1][*pairs.T], kind="stable")]
        return {
            "accuracy": tally.accuracy,
            "chance": tally.chance,
            "accuracy_if_doubled": doubled,
            "range_if_doubled": limits,
            "sample_next": table["class"][: np.count_nonzero(curve.additions)],
            "overlapping": tally.classes.astype(str)[pairs].tolist(),
            "fewest_columns": [*selection.columns],
            "fewest_bands": [[band.low, band.high] for band in selection.bands],
            "learning_curve": {"samples": curve.sizes, "accuracy": curve.accuracies},
            "accuracy_by_count": {str(n): each for n, each in selection.accuracies.items()},
        }

    def sections(self) -> list[Section]:
        facts, classes, counts = self.summary(), self.by_class(), self.selection.accuracies
        answer: list[Part] = [*map(Answer, (self._gain(), self._sampling(), self._measuring()))]
        answer.append(
            Trust("The gain is extrapolated from cross-validation with fewer references.")
        )
        if pairs := [f"{first} with {second}" for first, second in facts["overlapping"]]:
            text = f"More references will hardly help where classes overlap: {in_words(pairs, 4)}."
            answer.append(Finding(f"{text} Try other measurements, or join those classes."))
        classes["accuracy"] = [*map(percent, classes["accuracy"])]
        by_count = {"count": counts, "accuracy": map(percent, counts.values())}
        return [
            Section("Answer", answer),
            Section("Classes", [Table.of(classes, name="classes")], leads=True),
            Section("Accuracy by count", [Table.of(by_count, name="counts")]),
        ]

    def _gain(self) -> str:
        (doubled, low, high), gain = self.curve.if_doubled, self.curve.gain()
        if not self.curve.beats_chance:
            return f"No gain can be promised: {doubled:.0%} right is not clearly above chance."
        worth = "much" if gain >= MUCH_GAIN else "a little" if gain >= LEAST_GAIN else "little"
        return (
            f"Twice the {self.curve.counts.sum():,} references would gain {worth}: from "
            f"{doubled - gain:.0%} right to about {doubled:.0%} (between {low:.0%} and {high:.0%})."
        )

    def _sampling(self) -> str:
        table, named = self.by_class(), dict[str, list[str]]()
        for name, add, reason in zip(table["class"], table["add"], table["reason"], strict=True):
            if add:
                named.setdefault(reason, []).append(f"{name} ({add:,} more)")
        parts = (f"{in_words(names, 4)}, with {reason}" for reason, names in named.items())
        return f"Sample next: {'; '.join(parts)}." if named else "No class stands out to sample."

    def _measuring(self) -> str:
        accuracies, count, columns, bands = self.selection
        width = max(accuracies)
        if not columns:
            return "These measurements may not tell the classes apart, so try others."
        if len(columns) == width:
            return "Keep every measurement, since no smaller set that was tried did as well."
        kept = f"{len(columns):,} of the {width:,} measurements ({in_words(columns)})"
        if bands:
            ends = in_words(f"{low:.5g} to {high:.5g}" for low, high, _ in sorted(bands))
            kept = f"{count_of(len(bands), 'band')} of the spectrum ({ends})"
        return (
            f"You can measure only {kept}: that is {accuracies[count]:.0%} right, within the noise "
            f"of the {accuracies[width]:.0%} that all give on the same folds. New samples often "
            "fare a few points worse, so confirm it before you drop the others."
        )

    def methods(self) -> str:
        return (
            f"The error of {self.method} was measured by cross-validation on whole samples, with "
            f"{in_words(f'{size:,.0f}' for size in self.curve.sizes)} references, and extrapolated "
            "by a + b / sqrt(n). Measurements were ranked inside each fold by forward selection on "
            "Wilks' lambda, and the fewest within one standard error of the accuracy were kept."
        )
