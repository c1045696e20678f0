"""Report the cross-validation of a classifier, and the references to check."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.core.errors import listing
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.evaluation import Validation
from covaria.fitting.tally import NEAREST, TRUE, Tally
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Section,
    Table,
    Trust,
    chance,
    percent,
)
from covaria.report.summaries.faults import CODE, STRAY, Faults

MOST_CONFUSION_CLASSES, MOST_LISTED_CLASSES = 15, 1000
# Warn if another class would accept at least this share of a missing class.
NOTED_PASSES = 0.1
FEW_REFERENCES = 20  # in a class
CONFUSION = (
    '"Right" counts the samples whose likeliest class is their own. The later columns count the '
    'first class in each answer, with "none" where every class is ruled out.'
)
CHECKED = "looks", "label", "likeliest", "typicality for its label", "farthest value", "in the fit"


def scheme(validation: Validation) -> str:
    if validation.is_sample:
        return f"a sample of {count_of(int(validation.tally.counts.sum()), 'row')}"
    return "leave-one-out" if validation.folds is None else f"{validation.folds} folds"


def share_right(tally: Tally) -> str:
    """Such as "96.0% (95% interval 93.7% to 97.5%)"."""
    return "{:.1%} (95% interval {:.1%} to {:.1%})".format(tally.accuracy, *tally.interval)


def held_out_answer(validation: Validation, alpha: float, is_answer: bool) -> list[Part]:
    """The accuracy and its findings. `is_answer` makes it the answer, if there are no unknowns."""
    tally, tested = validation.tally, int(validation.tally.class_rows.sum())
    if not tested:
        text = "No reference can be held out for a test, since each class is one sample."
        return [Answer(text) if is_answer else Trust(text)]
    references = count_of(
        tested, "reference" if validation.readings is None else "reference sample"
    )
    if len(tally.classes) == 1:
        rejected = count_of(round(tally.own_class_excluded * tested), "was", "were")
        first = (
            f"In cross-validation of {references}, {rejected} wrongly rejected "
            f"({tally.own_class_excluded:.1%}, where {100 * alpha:g}% is expected)."
        )
        return [Answer(first) if is_answer else Trust(first), *_excess(tally, alpha)]
    (sure, right), findings = tally.sure, [*_excess(tally, alpha), *_findings(validation)]
    first = f"In cross-validation, {share_right(tally)} of {references} went to the right class."
    were = "all were" if right == sure else count_of(right, "was", "were")
    second = f"Of the {sure:,} that matched one class, {were} right." if 0 < sure < tested else ""
    if is_answer:
        second = f"Guessing would get {tally.chance:.0%} right. {second}"
        return [Answer(first), Trust(second.strip()), *findings]
    return [Trust(f"{first} {second}".strip()), *findings]


def _excess(tally: Tally, alpha: float) -> Iterator[Finding]:
    """Warn if the true class is ruled out more than twice as often as stated, by 3 SEs."""
    share = tally.own_class_excluded
    if share > 2 * alpha + 3 * (2 * alpha / tally.samples) ** 0.5:
        yield Finding(
            f"The true class is ruled out for {share:.1%} of the held-out references, not "
            f'{100 * alpha:g}%. Take "none of these" with care.',
            why="The classes have heavier tails than the model, or some references are faulty.",
        )


def _findings(validation: Validation) -> Iterator[Finding]:
    tally = validation.tally
    if tally.interval[0] <= tally.chance < 1:
        yield Finding(
            f"Guessing would be right for {tally.chance:.1%}, so these references do not show that "
            "the measurements tell the classes apart.",
            Level.SERIOUS,
        )
    if len(untested := tally.classes[(tally.class_rows == 0) & (tally.class_judged > 0)]):
        text = f"{listing(untested)} cannot be tested, having only one sample."
        if validation.readings is not None or tally.samples < tally.counts.sum():
            text += f" If its rows are separate samples, add {Option('replicates', 'none')}."
        yield Finding(text)
    if min(tally.class_judged.min(), tally.samples / len(tally.classes)) < FEW_REFERENCES:
        yield Finding("References are few. Run `plan` to see if more would help.", Level.NOTE)
    shares, takers = tally.passes()
    if mean := shares[tally.class_judged > 0].mean():
        worst = shares.argmax()
        missing, taker = tally.classes[[worst, takers[worst]]]
        yield Finding(
            f"About {mean:.{int(mean < 0.01)}%} of samples from a source that is not in your "
            "references would be wrongly accepted.",
            Level.CAUTION if shares[worst] >= NOTED_PASSES else Level.NOTE,
            "This is the mean share of a class that fits another when its own is left out. It is "
            f"highest for {missing} ({shares[worst]:.0%}), which is mostly taken for {taker}.",
        )


def confusion_table(tally: Tally, name: str = "confusion") -> Table:
    """True classes by assigned ones. Many classes get only their rates, the worst first."""
    order, rows, rates = natural_order(tally.classes), tally.class_rows, tally.class_rates
    cells, header = tally.class_unassigned[:, None], ["none"]
    if len(order) <= MOST_CONFUSION_CLASSES:
        cells = tally.confusion(with_none=True)[:, [*order, -1]]
        header = [*map(str, tally.classes[order]), "none"]
    else:
        order.sort(key=np.nan_to_num(rates, nan=2).__getitem__)
    order = np.array(order)[tally.class_judged[order] > 0].tolist()
    lines = [
        [str(tally.classes[k]), int(rows[k]), percent(rates[k]), *cells[k].tolist()]
        for k in order[:MOST_LISTED_CLASSES]
    ]
    return Table(["class", "samples", "right", *header], lines, len(order) - len(lines), name)


def _by_class(tally: Tally) -> Table:
    """Each class's accuracy, the worst first, and the class that takes most of its errors."""
    true, nearest = tally.outcomes[:, TRUE], tally.outcomes[:, NEAREST]
    takers = tally.commonest(np.where((true != nearest) & (tally.tested > 0), nearest, -1))
    order = np.argsort(tally.class_rates, kind="stable")[: np.count_nonzero(tally.class_rows)]
    columns: dict[str, Any] = {
        "class": map(str, tally.classes[order]),
        "held out": tally.class_rows[order].tolist(),
        "right": map(percent, tally.class_rates[order]),
        "most often mistaken for": [
            None if k < 0 else str(tally.classes[k]) for k in takers[order]
        ],
    }
    return Table.of(columns, name="classes")


def validation_sections(validation: Validation, leads: bool) -> Iterator[Section]:
    """The validation's tables. `leads` puts each class's accuracy before the findings."""
    tally = validation.tally
    if len(tally.classes) == 1:
        return
    if leads and tally.tested.any():
        yield Section("Classes", [_by_class(tally)], leads=True)
    parts: list[Part] = [
        "Each reference was judged by a model that was fitted and tuned without it. The true class "
        f"was among the candidates for {tally.own_class_listed:.1%}, and was ruled out for "
        f"{tally.own_class_excluded:.1%}. {CONFUSION}",
        confusion_table(tally),
    ]
    shares, takers = tally.passes()
    passing = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)][:MOST_LISTED_CLASSES]
    if len(passing):
        columns: dict[str, Any] = {
            "missing class": map(str, tally.classes[passing]),
            "wrongly accepted": map(percent, shares[passing]),
            "mostly as": map(str, tally.classes[takers[passing]]),
        }
        text = "If a class were missing from the references, this share of it would fit another:"
        parts += [text, Table.of(columns)]
    yield Section("Validation", parts)


def references_to_check(
    validation: Validation | None, faults: Faults | None
) -> dict[str, dict[str, Any]]:
    """The suspect references, worst first, each with its table cells by heading.

    A wrong label is suggested only if the row fits another class, and its own class is farther than
    chance would put any of the references.
    """
    found: dict[str, dict[str, Any]] = {}
    for name, each in validation.suspects if validation else ():
        assert validation is not None
        is_beyond_chance = each.typicality * validation.tally.counts.sum() < 1
        is_mislabelled = each.kind == "mislabelled" and is_beyond_chance
        found[name] = {
            "looks": "mislabelled?" if is_mislabelled else "atypical",
            "label": str(each.label),
            "likeliest": str(each.nearest),
            "typicality for its label": chance(each.typicality),
        }
    for cell in faults.cells if faults else ():
        if cell.reason != CODE:
            name = cell.id or f"line {cell.line}"
            row = found.setdefault(name, {"looks": "atypical", "label": cell.label})
            row["farthest value"] = f"{cell.column} {cell.value:.8g}, median {cell.median:.4g}"
            if cell.reason == STRAY:
                row["in the fit"] = "left out"
    return found


def check_sections(validation: Validation | None, faults: Faults | None) -> list[Section]:
    """The table of references to check, and the sections on their other faults."""
    sections = []
    if found := references_to_check(validation, faults):
        omitted = validation.suspect_count - len(validation.suspects) if validation else 0
        headings = [each for each in CHECKED if any(each in row for row in found.values())]
        rows = [[name, *map(row.get, headings)] for name, row in found.items()]
        # A far row may also be among the suspects that are not listed.
        count = f"over {len(rows):,} references" if omitted else count_of(len(rows), "reference")
        why = "Each lies too far from its class for chance or, held out, fits another far better."
        names = f"{rows[0][0]} and others" if omitted else in_words(found, 2)
        finding = Finding(f"Check {count} against your records: {names}.", why=why)
        table = Table(["id", *headings], rows, omitted, "references-to-check", "label")
        sections.append(Section("References to check", [finding, table]))
    if faults is not None:
        codes = tuple(cell for cell in faults.cells if cell.reason == CODE)
        others = replace(faults, cells=codes, stray_count=0, kept_count=0)
        sections += (each for each in faults.sections() if each.title == "Answer")
        sections += (each for each in others.sections() if each.title != "Answer")
    return sections


def confusion_json(tally: Tally) -> Any:
    """With the classes in their natural order, and a last column for none."""
    order = np.array(natural_order(tally.classes))
    return tally.confusion(True, order) if len(order) <= MOST_LISTED_CLASSES else None


def validation_json(validation: Validation) -> dict[str, Any]:
    tally, order = validation.tally, natural_order(validation.tally.classes)
    (shares, takers), judged = tally.passes(), tally.class_judged
    return {
        "accuracy": tally.accuracy if len(order) > 1 else None,
        "interval": tally.interval,
        "chance": tally.chance,
        "own_class_excluded": tally.own_class_excluded,
        "own_class_listed": tally.own_class_listed,
        "cv": "sample" if validation.is_sample else validation.folds or "loo",
        "class_rates": tally.class_rates[order],
        "passes_for_another": {str(tally.classes[k]): shares[k] for k in order if judged[k]},
        "passes_mostly_for": {
            str(tally.classes[k]): str(tally.classes[takers[k]]) for k in order if shares[k]
        },
        "confusion": confusion_json(tally),
        "suspects": [
            {"id": name, **{key: value for key, value in vars(each).items() if key != "row"}}
            for name, each in validation.suspects
        ],
    }
