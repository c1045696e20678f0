"""The summary of repeat readings."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from covaria.core.wording import Option, in_words
from covaria.fitting.evaluation import Validation
from covaria.fitting.scores import Scores
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import Finding, Level, Part, Reportable, Section
from covaria.report.summaries.classify_answer import unknowns_table
from covaria.report.summaries.design_summary import SamplesAndRuns, named
from covaria.store.saved import Design


class Samples(NamedTuple):
    """The unknowns, judged a sample at a time."""

    frame: pl.DataFrame  # of `--out-samples`
    disagreeing: list[str]  # the names of those whose readings disagree
    counted: Unknowns
    scores: Scores | None
    is_refuted: bool  # whether the values contradict the names, so each row is judged alone


@dataclass(frozen=True, eq=False)
class RepeatReadings(Reportable):
    """The accuracy from one reading, and that from all of a sample's."""

    design: SamplesAndRuns
    validation: Validation | None

    def sections(self) -> list[Section]:
        whole = self.validation
        if whole is None or whole.readings is None or len(whole.tally.classes) < 2:
            return []
        text = (
            f"From one reading, {whole.readings.accuracy:.1%} are right; from all the readings of "
            f"a sample, {whole.tally.accuracy:.1%}."
        )
        return [Section("Samples and runs", [text])]

    def summary(self) -> dict[str, Any]:
        by_reading = None
        if self.validation and self.design.samples and self.design.sample_count:
            readings = self.validation.singly().tally
            by_reading = {
                "accuracy": readings.accuracy if len(readings.classes) > 1 else None,
                "own_class_excluded": readings.own_class_excluded,
                "samples": self.design.sample_count,
                "within_share": self.validation.averaging.within,
            }
        return {"by_reading": by_reading, "by_group": []}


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
