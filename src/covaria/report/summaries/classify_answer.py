"""Report the unknowns: the counts of the verdicts, the table of rows, and the findings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.core.errors import listing
from covaria.core.types import Floats, Integers, Labels
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.assignment import BORDERLINE, SURE, AnswerKind, Assignment
from covaria.fitting.unknowns import Unknowns
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    RowId,
    Section,
    Table,
    Verdict,
    chance,
    headlines,
)

# The name of each `AnswerKind`, which the page filters by, and its colour.
KINDS = {
    "clear match": Level.GOOD,
    "borderline": Level.CAUTION,
    "unsettled": Level.CAUTION,
    "no match": Level.SERIOUS,
}
MOST_NAMED_CLASSES = 3


def commonest(names: Labels, counts: Integers) -> str:
    """Such as "C (30), D (27), B (26) and 2 more"."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return in_words((f"{names[at]} ({counts[at]:,})" for at in order), MOST_NAMED_CLASSES)


def unknowns_answer(unknowns: Unknowns, noun: str) -> Iterator[Part]:
    """The counts in sentences and as buttons, and the findings."""
    if unknowns.count:
        yield Answer(_counts_in_words(unknowns, noun))
        buttons = headlines(KINDS, unknowns.counts.sum(axis=1))
        if len(unknowns.model.classes) == 1:
            del buttons[AnswerKind.UNSETTLED]
        yield from buttons
    yield from _findings(unknowns, noun)


def _counts_in_words(unknowns: Unknowns, noun: str) -> str:
    classes, counts = unknowns.model.classes, unknowns.counts.sum(axis=1).tolist()
    clear, borderline, unsettled, none = counts
    which, names, other = classes[0], "", ("does not match", "do not match")
    if len(classes) > 1:
        which, other = "one class", ("matches no class", "match no class")
        names = f": {commonest(classes, unknowns.counts[AnswerKind.CLEAR])}" if clear else ""
    matching = (
        count_of(clear, "clearly matches", "clearly match") if clear else "none clearly matches"
    )
    rest = [
        (borderline, "is a borderline match", "are borderline matches"),
        (unsettled, "is unsettled between classes", "are unsettled between classes"),
        (none, *other),
        (unknowns.count - sum(counts), "has no usable value", "have no usable value"),
    ]
    others = in_words(count_of(*each) for each in rest if each[0])
    text = f"Of {count_of(unknowns.count, noun)}, {matching} {which}{names}."
    return f"{text} {'Of the rest, ' if clear else 'Instead, '}{others}." if others else text


def _findings(unknowns: Unknowns, noun: str) -> Iterator[Finding]:
    if shifts := common_shifts(unknowns):
        name, by = next(iter(shifts.items()))
        sizes = (f"{name} {by:+.1f}" for name, by in shifts.items())
        yield Finding(
            f"Many {noun}s differ from the references in the same way, most of all in {name} "
            f"({abs(by):.1f} standard deviations {'high' if by > 0 else 'low'}). They may be "
            "another material, or differently prepared, or from another instrument, which "
            f"{Option('standards')} corrects.",
            Level.SERIOUS,
            f"The mean shifts of the atypical ones, in standard deviations within a class, are "
            f"{in_words(sizes)}. Standards are samples that were measured on both instruments.",
        )
    if len(lone := unknowns.model.classes[unknowns.model.moments.counts == 1]):
        yield Finding(
            f"There is only one reference for {listing(lone)}. Check the spelling.",
            why="A misspelt label becomes a class of its own, and takes samples from the true one.",
        )
    if partly := unknowns.incomplete - unknowns.count + int(unknowns.counts.sum()):
        were = count_of(partly, f"{noun} has", f"{noun}s have")
        yield Finding(f"{were} missing values. The other measurements decided.", Level.NOTE)


def common_shifts(unknowns: Unknowns) -> dict[str, float]:
    shifts = [] if unknowns.drift is None else unknowns.drift.shifts()
    return {unknowns.model.moments.names[shift.column]: shift.deviations for shift in shifts}


def row_ids(unknowns: Unknowns) -> list[RowId]:
    rows = zip(unknowns.ids, unknowns.numbers.tolist(), strict=True)
    return [RowId(name, number, is_unknown=True) for name, number in rows]


def answer_cells(found: Assignment) -> list[Verdict | None]:
    kinds = {at: Verdict(word, level) for at, (word, level) in enumerate(KINDS.items())}
    answers = zip(found.kind_codes.tolist(), found.answer, strict=True)
    return [None if kind < 0 else replace(kinds[kind], text=text) for kind, text in answers]


def unknowns_table(unknowns: Unknowns, name: str = "unknowns") -> Table:
    """The rows that were kept, with their verdicts."""
    model, listed = unknowns.model, unknowns.listed
    assert listed is not None
    columns: dict[str, Any] = {"id": row_ids(unknowns), "answer": answer_cells(listed)}
    if len(model.classes) > 1:
        columns["likeliest"] = [None if label is None else str(label) for label in listed.nearest]
        if model.has_probabilities:
            columns["probability"] = map(chance, listed.probability)
    columns["typicality"] = map(chance, listed.typicality)
    if any(unknowns.labels):
        columns["given label"] = unknowns.labels
    if any(reasons := _reasons(listed)):
        columns["outside by"] = reasons
    return Table.of(columns, unknowns.count - len(unknowns.ids), name, "likeliest")


def blamed_in_words(names: Sequence[str], blamed: Iterable[Integers], sides: Floats) -> list[str]:
    """For each row, such as "Sr high, Y low"."""
    return [
        ", ".join(f"{names[at]} {'high' if side[at] > 0 else 'low'}" for at in columns if at >= 0)
        for columns, side in zip(blamed, sides, strict=True)
    ]


def _reasons(listed: Assignment) -> list[str]:
    reasons = blamed_in_words(listed.model.moments.names, listed.blamed, listed.deviations)
    if listed.foreign is None:
        return reasons
    pairs = zip(listed.foreign, reasons, strict=True)
    return [f"{name} detected" if name else reason for name, reason in pairs]


def verdicts_section(unknowns: Unknowns) -> Section:
    """The decision rule, and the counts of answers by class."""
    model, counts = unknowns.model, unknowns.counts
    typicality = (
        "Typicality is the chance that a true member lies at least as far from its class. Below "
        f"{unknowns.alpha:g} the class is ruled out, and below {BORDERLINE:g} a match is "
        "borderline."
    )
    if len(model.classes) == 1:
        return Section("How answers are given", [typicality])
    rule = (
        "A sample matches a class if all the others are ruled out. If several remain, it is "
        "unsettled."
    )
    if model.has_probabilities:
        rule = (
            f"A sample matches a class that is not ruled out and has a probability of {SURE:g} or "
            "more. Otherwise, unless every class is ruled out, it is unsettled, and its answer "
            f"names the remaining classes, likeliest first, that hold {SURE:.0%} of their "
            "probability. Probability only compares the known classes, so it can be high for a "
            "sample that matches none."
        )
    codes = [code for code in natural_order(model.classes) if counts[:, code].any()]
    rows = [[str(model.classes[code]), *counts[:, code].tolist()] for code in codes]
    table = Table(["first candidate, or else likeliest", *KINDS], rows, name="verdicts")
    return Section("How answers are given", [typicality, rule, table])
