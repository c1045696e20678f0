"""The summary of a test set, and of the answer one level up."""

from typing import Any

from covaria.core.wording import count_of, natural_order
from covaria.fitting.scores import Scores
from covaria.fitting.tally import Tally, wilson_interval
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import Headline, Part, Section, Table, Trust, percent
from covaria.report.summaries.classify_answer import commonest
from covaria.report.summaries.classify_validation import (
    MOST_LISTED_CLASSES,
    accuracy_headline,
    confusion_json,
    confusion_table,
)


def _right(tally: Tally, what: str) -> Headline:
    right = f"; {tally.class_right.sum():,} right"
    return accuracy_headline(tally, f"of {tally.class_rows.sum():,} {what}", right)


def score_sections(scores: Scores, unit: str) -> list[Section]:
    """`unit` is what was scored: "row" or "sample"."""
    tally, strangers, answer = scores.tally, scores.strangers, list[Part]()
    if tally.samples and len(tally.classes) > 1:
        right = f"{tally.class_right.sum():,} of {count_of(tally.samples, 'labelled unknown')}"
        answer.append(Trust(f"The likeliest class agrees with the label for {right}."))
    elif tally.samples:
        accepted = f"{tally.samples - tally.class_unassigned.sum():,} of the {tally.samples:,}"
        answer.append(Trust(f"{accepted} unknowns labelled {tally.classes[0]} are accepted."))
    if count := int(strangers.sum()):
        missed = count - int(strangers[-1])
        low, high = wilson_interval(missed / count, count)
        text = (
            f"Of the {count:,} labelled as something else, {count_of(missed, 'is', 'are')} wrongly "
            f"accepted, so expect to miss {low:.0%} to {high:.0%} of such samples."
        )
        answer.append(Trust(text))
    order = natural_order(tally.classes)[:MOST_LISTED_CLASSES]
    sensitivity, specificity = scores.rates()
    rates: dict[str, Any] = {
        "class": map(str, tally.classes[order]),
        "sensitivity": map(percent, sensitivity[order]),
        "specificity": map(percent, specificity[order]),
    }
    parts: list[Part] = [
        'The labels played no part in the answers. "Right" counts the likeliest class, and all '
        "else the first candidate. Sensitivity is the share of a class that it took, and "
        "specificity the share of all others that it did not.",
        *([confusion_table(tally, "test-confusion", unit)] if tally.samples else []),
        Table.of(rates, len(tally.classes) - len(order), "test-rates"),
    ]
    return [Section("Answer", answer), Section("Test set", parts)]


def score_json(scores: Scores) -> dict[str, Any]:
    tally, order = scores.tally, natural_order(scores.tally.classes)
    sensitivity, specificity = scores.rates()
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
    answer, parts, column = list[Part](), list[Part](), parents.column
    if count:
        names = commonest(parents.names, sure)
        answer.append(Headline(f"{sure.sum():,}", f"of {count:,} have a settled {column}", names))
    if held_out and held_out.tested.any():
        answer.append(_right(held_out, f"held-out references have the right {column}"))
        settled, right = held_out.sure
        parts = [
            f"The probability of a {column} is the sum of its classes'. It is settled from 0.95 "
            f"up, if some class fits. Held out, {right:,} of {settled:,} such were right.",
            confusion_table(held_out, "parent-confusion", "reference"),
        ]
    if tested and tested.tested.any():
        answer.append(_right(tested, f"labelled unknowns have the right {column}"))
    return [Section("Answer", answer), Section(f"By {column}", parts)]


def parent_json(unknowns: Unknowns, held_out: Tally | None) -> dict[str, Any]:
    parents, sure = unknowns.parents, unknowns.parent_counts
    assert parents is not None
    order = natural_order(parents.names)
    found = {"column": parents.column, "names": parents.names[order], "settled": sure[order]}
    if held_out is None:
        return found
    return found | _accuracy_json(held_out) | {"confusion": confusion_json(held_out)}
