"""The summary of repeat readings, and of accuracies with whole runs held out."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from covaria.core.wording import Option, in_words
from covaria.fitting.evaluation import Validation
from covaria.fitting.scores import Scores
from covaria.fitting.tally import Tally
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import Finding, Level, Part, Reportable, Section
from covaria.report.summaries.classify_answer import unknowns_table
from covaria.report.summaries.classify_validation import accuracy_headline
from covaria.store.saved import Design, Naming


class Samples(NamedTuple):
    """The unknowns, judged a sample at a time."""

    frame: pl.DataFrame  # of `--out-samples`
    disagreeing: list[str]  # the names of those whose readings disagree
    counted: Unknowns
    scores: Scores | None
    is_refuted: bool  # whether the values belied the names, so that each row stands alone


class Lower(NamedTuple):
    """An accuracy that is clearly lower when whole groups are held out."""

    naming: Naming | None  # None for near twins
    tally: Tally  # whose `samples` are the groups


def named(naming: Naming) -> str:
    return in_words(naming.columns) + (" but for its last part" if naming.pattern else "")


@dataclass(frozen=True, eq=False)
class RepeatReadings(Reportable):
    """Which references are readings of one sample, and which larger groups are alike."""

    design: Design
    validation: Validation | None
    lower: list[Lower]
    is_unsearched: bool  # where streamed references have columns that might group them

    def sections(self) -> list[Section]:
        naming, validation, lower = self.design.naming, self.validation, self.lower
        answer, notes = [part for each in lower for part in _lower_parts(each)], []
        if naming:
            notes.append(
                f"References of one class that share their {named(naming)} are taken as repeat "
                "readings of one sample, and are kept together in cross-validation. "
                f"{Option('replicates', 'none')} takes each row for a sample."
            )
        if naming and validation and (readings := validation.readings):
            text = (
                f"The references are readings of {readings.samples:,} samples, by {named(naming)}."
            )
            if len(readings.classes) > 1:
                text += f" From one reading, {readings.accuracy:.1%} are right."
            answer.append(text)
        if self.is_unsearched:
            text = (
                f"no repeat readings or runs are looked for. Name any with {Option('replicates')}."
            )
            if naming:
                text = "no runs are looked for, and readings are validated singly."
            answer.append(Finding(f"The references are too many for memory, so {text}", Level.NOTE))
        return [Section("Answer", answer), Section("Repeat readings", notes)]

    def summary(self) -> dict[str, Any]:
        readings = self.validation.readings if self.validation else None
        by_reading = readings and {
            "accuracy": readings.accuracy if len(readings.classes) > 1 else None,
            "own_class_excluded": readings.own_class_excluded,
            "samples": readings.samples,
            "within_share": self.design.averaging.within,
        }
        return {
            "by_reading": by_reading,
            "by_group": [
                {
                    "column": each.naming and each.naming.columns[0],
                    "groups": each.tally.samples,
                    "accuracy": each.tally.accuracy,
                    "interval": each.tally.interval,
                }
                for each in self.lower
            ],
        }


def _lower_parts(lower: Lower) -> list[Part]:
    accuracy = f"{lower.tally.accuracy:.1%}"
    if lower.naming:
        column = named(lower.naming)
        groups = f"each whole {column}"
        text = f"Rows of one {column} are alike: for a new one, expect {accuracy} right."
    else:
        groups = "near twins"
        text = (
            f"The references come in near twins: for new samples, expect {accuracy} right. Name a "
            f"column of samples with {Option('replicates')}."
        )
    headline = accuracy_headline(lower.tally, f"are right with {groups} held out")
    why = "A held-out row that leaves its like among the references is too easy a test."
    return [replace(headline, level=Level.SERIOUS), Finding(text, Level.SERIOUS, why)]


def sample_sections(samples: Samples, design: Design) -> list[Section]:
    """For unknowns of which some are repeat readings, or were named as such."""
    assert design.naming is not None
    by, frame = named(design.naming), samples.frame
    if samples.is_refuted:
        text = (
            f"Unknowns that share their {by} mostly disagree, so each row is judged alone. Name "
            f"the columns that identify a sample with {Option('replicates')}."
        )
        return [Section("Samples", [Finding(text)])]
    counted = samples.counted
    table = unknowns_table(counted, "samples")
    # Its ids would lead to rows of the table, and a sample is not one.
    counts = frame["readings"].gather(counted.numbers)
    rows = [
        [str(name), answer, count, *rest]
        for (name, answer, *rest), count in zip(table.rows, counts, strict=True)
    ]
    parts: list[Part] = [
        replace(table, header=["sample", "answer", "readings", *table.header[2:]], rows=rows)
    ]
    if names := samples.disagreeing:
        why = "No one class fits all the readings. One may be faulty, or of another sample."
        parts.append(Finding(f"The readings of {in_words(names, 5)} disagree.", why=why))
    if design.averaging.most_readings == 1:
        text = "No held-out sample had several readings, so a mean counts as one reading."
        parts.append(Finding(text, Level.NOTE))
    answer = f"The {frame['readings'].sum():,} unknown rows are judged together by {by}."
    return [Section("Answer", [answer]), Section("Samples", parts, leads=True)]


def sample_json(samples: Samples) -> dict[str, Any]:
    return {
        "count": samples.counted.count,
        "verdicts": samples.counted.verdict_counts,
        "disagreeing": samples.disagreeing,
    }


def sample_methods(design: Design) -> str:
    if design.averaging.most_readings == 1:
        return ""
    return (
        "A sample was judged by the mean of its r readings under a two-level model (Aitken and "
        "Lucy 2004), with squared distances divided by 1 - w + w/r. Held-out samples gave the "
        f"share of variance within samples, w = {design.averaging.within:.2f}."
    )
