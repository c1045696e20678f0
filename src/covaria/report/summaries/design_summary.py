"""Report the design of samples and runs, and any doubts that it raises."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from covaria.core.wording import Option, in_words
from covaria.fitting.tally import Tally
from covaria.report.document import Finding, Level, Reportable, Section, Trust
from covaria.store.saved import Naming

LEAKAGE = "A held-out row is too easy a test if a related row stays among the references."


def named(naming: Naming) -> str:
    return in_words(naming.columns) + (" without its ending" if naming.pattern else "")


class Confounding(NamedTuple):
    column: str
    classes: Sequence[str]
    is_in_turn: bool  # whether they were measured one after another, and not each in one run
    is_general: bool  # whether they are at least half of the classes

    @property
    def how(self) -> str:
        if self.is_in_turn:
            return f"the classes were measured one after another ({self.column})"
        whose = "has a" if len(self.classes) == 1 else "each have a"
        return f"{in_words(self.classes, 3)} {whose} {self.column} of their own"


@dataclass(frozen=True, eq=False)
class SamplesAndRuns(Reportable):
    """Which references are held out together, and which rows are averaged."""

    samples: Naming | None = None  # of the references
    averaged: Naming | None = None  # what joins unknowns into one verdict
    batch: str | None = None
    holds_runs: bool = False  # whether the runs are held out whole
    sample_count: int = 0
    has_twins: bool = False
    passed_over: str = ""  # "runs" or "samples", where the two cross and only one is held out
    confounded: Sequence[Confounding] = ()
    small_classes: Mapping[str, int] = field(default_factory=dict)  # with their samples
    is_unsearched: bool = False  # where streamed references have columns that might group them
    judges_unknowns: bool = False  # whether the job gives verdicts

    @property
    def guessed_column(self) -> str | None:
        return self.samples.columns[0] if self.samples and self.samples.is_guessed else None

    def sections(self) -> list[Section]:
        return [Section("Samples and runs", [*self._sentences(), *self._findings()])]

    def _sentences(self) -> Iterator[str | Trust]:
        if self.samples and self.sample_count:
            ending = " (without its ending)" if self.samples.pattern else ""
            column = f"{in_words(map(repr, self.samples.columns))}{ending}"
            undo = f" If each row is a separate sample, add {Option('replicates', 'none')}."
            yield Trust(
                f"Repeat readings count once: going by {column}, there are "
                f"{self.sample_count:,} samples.{undo if self.samples.is_guessed else ''}"
            )
        if self.samples and not self.averaged and self.judges_unknowns:
            yield (
                "Each row gets its own answer. For one answer for each sample, add "
                f"{Option('average', 'yes')}."
            )
        if self.holds_runs:
            yield Trust(
                f"Each {self.batch} was held out whole, so the figures are for a new one. If your "
                f"unknowns share them with the references, add {Option('batch', 'none')}."
            )

    def _findings(self) -> Iterator[Finding]:
        if self.confounded:
            first = max(self.confounded, key=lambda each: each.is_general)
            yield Finding(
                f"Class and run cannot be told apart: {first.how}. The differences may come from "
                "the instrument, not the samples.",
                Level.SERIOUS,
                "No validation can show which. Measure some samples of every class again in one "
                f"run, or align the runs with {Option('controls')}.",
                opens=first.is_general,
            )
        if self.has_twins:
            yield Finding(
                f"The references come in near twins, so they count as {self.sample_count:,} "
                f"samples. Name their column with {Option('replicates')}, or add "
                f"{Option('replicates', 'none')} if they are independent.",
                why=LEAKAGE,
            )
        if self.passed_over:
            held = "samples" if self.passed_over == "runs" else "runs"
            yield Finding(
                f"Each sample was measured in several runs ({self.batch}), so only the {held} are "
                "held out. A new sample in a new run may fare worse.",
                why=LEAKAGE,
            )
        if self.small_classes and self.judges_unknowns:
            sizes = in_words((f"{name} ({n})" for name, n in self.small_classes.items()), 3)
            yield Finding(
                f"Too few samples show the spread of {sizes}. Add references.",
                why="The limits of a small class borrow from the other classes, and are widened.",
            )
        if self.is_unsearched:
            yield Finding(
                "The references are too many for memory, so no samples or runs are looked for. "
                f"Name any with {Option('replicates')} or {Option('batch')}.",
                Level.NOTE,
            )

    def summary(self) -> dict[str, Any]:
        design = {
            "samples": self.samples and ",".join(self.samples.columns),
            "batch": self.batch,
            "confounded": [each.column for each in self.confounded],
            "averaged": self.averaged is not None,
            "twins": self.has_twins,
            "small_classes": [*self.small_classes],
        }
        return {"design": design}

    def methods(self) -> str:
        kinds = {
            f"readings of one sample ({self.samples and named(self.samples)})": self.samples
            and self.passed_over != "samples",
            "near-identical rows": self.has_twins,
            f"rows of one run ({self.batch})": self.holds_runs,
        }
        held = in_words(kind for kind, is_held in kinds.items() if is_held)
        return held and f"In all tuning, calibration and validation, {held} were held out together."


@dataclass(frozen=True, eq=False)
class InOrder(Reportable):
    """The accuracy is clearly lower when blocks of neighbouring rows are held out."""

    tally: Tally
    blocks: int

    def sections(self) -> list[Section]:
        text = (
            "Rows that follow each other in the file are alike. If they are repeat readings or "
            f"runs, expect only {self.tally.accuracy:.0%} right (the accuracy by blocks of rows), "
            f"and name them with {Option('replicates')} or {Option('batch')}."
        )
        why = f"{LEAKAGE} A table that is merely sorted by a measurement looks the same."
        return [Section("Samples and runs", [Finding(text, Level.SERIOUS, why, opens=True)])]

    def summary(self) -> dict[str, Any]:
        figures = {"accuracy": self.tally.accuracy, "interval": self.tally.interval}
        return {"by_group": [{"column": None, "groups": self.blocks, **figures}]}
