"""The summary of a test set, and of the answer for the classes' parent groups."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from covaria.core.types import Floats
from covaria.core.wording import Option, count_of, natural_order
from covaria.fitting.scores import LIMITS, Scores
from covaria.fitting.tally import Tally, wilson_interval
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import Answer, Part, Section, Table, Trust, percent
from covaria.report.summaries.classify_answer import commonest, unknowns_table
from covaria.report.summaries.classify_validation import (
    CONFUSION,
    MOST_LISTED_CLASSES,
    confusion_json,
    confusion_table,
    share_right,
)


def _test_answer(scores: Scores) -> Iterator[Trust]:
    tally, count = scores.tally, int(scores.strangers.sum())
    if tally.samples and len(tally.classes) > 1:
        right = f"{tally.class_right.sum():,} of {count_of(tally.samples, 'labelled unknown')}"
        yield Trust(f"The likeliest class agrees with the label for {right}.")
    elif tally.samples:
        accepted = count_of(tally.samples - int(tally.class_unassigned.sum()), "is", "are")
        yield Trust(f"Of {tally.samples:,} labelled {tally.classes[0]}, {accepted} accepted.")
    if count:
        missed = count - int(scores.strangers[-1])
        low, high = wilson_interval(missed / count, count)
        yield Trust(
            f"Of {count:,} labelled as something else, {count_of(missed, 'is', 'are')} not ruled "
            f"out, so expect to miss {low:.0%} to {high:.0%} of such samples."
        )


def score_sections(scores: Scores, unknowns: Unknowns) -> list[Section]:
    tally, parts = scores.tally, list[Part](["The labels played no part in the answers."])
    if len(tally.classes) > 1:
        order = natural_order(tally.classes)[:MOST_LISTED_CLASSES]
        rates = _rates("class", map(str, tally.classes[order]), *(r[order] for r in scores.rates()))
        parts += [CONFUSION, confusion_table(tally, "test-confusion")] if tally.samples else []
        parts += [
            "Sensitivity is the share of a class whose answers name it first, and specificity the "
            "share of all other samples whose answers do not.",
            Table.of(rates, len(tally.classes) - len(order), "test-rates"),
        ]
    if scores.strangers.any():
        parts += [
            "At each limit of typicality, sensitivity is the share of true members that their "
            "class accepts, and specificity the share of samples from no known class that are "
            f"rejected. Set the limit with {Option('alpha')}.",
            Table.of(_rates("limit", LIMITS, *scores.rates_by_limit()), name="test-limits"),
        ]
    against = Section("Answers against their labels", [*_against_labels(unknowns)])
    return [Section("Test set", [*_test_answer(scores), *parts]), against]


def _rates(heading: str, names: Any, sensitivity: Floats, specificity: Floats) -> dict[str, Any]:
    rates = {"sensitivity": map(percent, sensitivity), "specificity": map(percent, specificity)}
    return {heading: names, **rates}


def _against_labels(unknowns: Unknowns) -> Iterator[Table]:
    """The unknowns whose answers disagree with their labels."""
    listed, known = unknowns.listed, {*map(str, unknowns.model.classes)}
    assert listed is not None
    cases = zip(unknowns.labels, listed.nearest, listed.fits, strict=True)
    if chosen := [
        row
        for row, (label, nearest, fits) in enumerate(cases)
        if None not in (label, nearest)
        and ((label != str(nearest) or not fits) if label in known else fits)
    ]:
        table = unknowns_table(unknowns, "test-disagreements")
        yield replace(table, rows=[table.rows[row] for row in chosen], omitted=0)


def score_json(scores: Scores) -> dict[str, Any]:
    tally, order = scores.tally, natural_order(scores.tally.classes)
    sensitivity, specificity = scores.rates()
    by_limit = zip(LIMITS, *scores.rates_by_limit(), strict=True)
    found = {
        "rows": scores.count,
        **_accuracy_json(tally),
        "confusion": confusion_json(tally),
        "class_rates": tally.class_rates[order],
        "sensitivity": sensitivity[order],
        "specificity": specificity[order],
        "own_class_excluded": tally.own_class_excluded,
        "own_class_listed": tally.own_class_listed,
        "strangers": scores.strangers.sum(),
        "strangers_caught": scores.strangers[-1],
        "by_alpha": [{"alpha": a, "sensitivity": s, "specificity": t} for a, s, t in by_limit],
    }
    return found | ({"parent": _accuracy_json(scores.parents)} if scores.parents else {})


def _accuracy_json(tally: Tally) -> dict[str, Any]:
    if not tally.tested.any():
        return {"accuracy": None, "interval": None}
    return {"accuracy": tally.accuracy, "interval": tally.interval}


def parent_sections(
    unknowns: Unknowns, held_out: Tally | None, tested: Tally | None
) -> list[Section]:
    parents, sure, count = unknowns.parents, unknowns.parent_counts, unknowns.count
    assert parents is not None
    parts, column = list[Part](), parents.column
    if count:
        names = f": {commonest(parents.names, sure)}" if sure.any() else ""
        parts.append(Answer(f"The {column} is settled for {sure.sum():,} of the {count:,}{names}."))
    if held_out and held_out.tested.any():
        settled, right = held_out.sure
        parts += [
            Trust(f"The {column} was right for {share_right(held_out)} of the references."),
            f"The probability of a {column} is the sum of its classes'. It is settled from 0.95 "
            f"up, if some class fits. Of {settled:,} such references, {right:,} were right.",
            confusion_table(held_out, "parent-confusion"),
        ]
    if tested and tested.tested.any():
        parts.append(f"The {column} is right for {share_right(tested)} of the labelled unknowns.")
    return [Section(f"By {column}", parts)]


def parent_json(unknowns: Unknowns, held_out: Tally | None) -> dict[str, Any]:
    parents, sure = unknowns.parents, unknowns.parent_counts
    assert parents is not None
    order = natural_order(parents.names)
    found = {"column": parents.column, "names": parents.names[order], "settled": sure[order]}
    if held_out is None:
        return found
    return found | _accuracy_json(held_out) | {"confusion": confusion_json(held_out)}
