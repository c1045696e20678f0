"""The summary of a classification: the answer, the unknowns, the validation and the model."""

from typing import Any, NamedTuple

import numpy as np

from covaria.core.errors import listing
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.assignment import SURE, VERDICTS
from covaria.fitting.evaluation import Validation
from covaria.fitting.importance import GiveAway
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.deciding import deciding_json, deciding_sentence, give_away_sentences
from covaria.report.document import RowId, Section, Table, chance, percent

MOST_CONFUSION_CLASSES = 15
# The answer names the classes of which this share would pass for another.
NOTED_PASSES = 0.1


class Classification(NamedTuple):
    fitted: Fitted[Classifier]
    validation: Validation | None
    unknowns: Unknowns
    alpha: float


def sections(found: Classification, leader: GiveAway | None = None) -> list[Section]:
    fitted, validation, unknowns, alpha = found
    model = fitted.model
    answer = _answer(model, validation, unknowns, alpha) + give_away_sentences(leader)
    parts = [Section("Answer", answer, leads=True)]
    if unknowns.count:
        parts.append(Section("Unknowns", [_unknowns_table(model, unknowns)], leads=True))
    if validation is not None:
        parts.append(Section("Validation", _validation_parts(validation)))
    deciding = [deciding_sentence(model)] if len(model.classes) > 1 else []
    return [*parts, Section("Model", [describe(fitted), *deciding])]


def _answer(
    model: Classifier, validation: Validation | None, unknowns: Unknowns, alpha: float
) -> list[str]:
    classes, parts = model.classes, []
    misfits, several, sure = unknowns.counts.sum(axis=1).tolist()

    def counted(counts: Any) -> str:
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return in_words(f"{classes[code]} ({counts[code]:,})" for code in order)

    def of_all(count: int, one: str, many: str) -> str:
        return f"{count:,} of {count_of(unknowns.count, 'unknown')} {one if count == 1 else many}"

    if not unknowns.count:
        parts.append(
            f"There are no unknowns: every row has a label, and no {Option('unknown')} was given."
        )
    elif len(classes) == 1:
        parts.append(
            f"{of_all(sure, 'fits', 'fit')} {classes[0]}, and {misfits:,} "
            f"{'does' if misfits == 1 else 'do'} not (typicality below {alpha:g})."
        )
    else:
        parts += [
            f"{of_all(sure, 'fits', 'fit')} one "
            f"class{f': {counted(unknowns.counts[2])}' * bool(sure)}.",
            (f"{several:,}" if several else "None")
            + " could be of several classes."
            + f" The likeliest are {counted(unknowns.counts[1])}." * bool(several),
            f"{misfits:,} {'fits' if misfits == 1 else 'fit'} no class (typicality below "
            f"{alpha:g}). The nearest classes are {counted(unknowns.counts[0])}."
            if misfits
            else f"None lies outside its nearest class (typicality below {alpha:g}).",
        ]
        listed = unknowns.listed
        if listed is not None and (listed.probability[~listed.fits] >= SURE).any():
            parts.append(
                'A high probability can stand beside "none": probability only compares the known '
                "classes with each other, while typicality asks whether the row belongs at all."
            )
    if unknowns.borderline:
        parts.append(
            f"{count_of(unknowns.borderline, 'verdict')} "
            f"{'is' if unknowns.borderline == 1 else 'are'} "
            "borderline: slightly different references, or another seed, could turn a fit into a "
            "misfit or the reverse."
        )
    if shifts := _shifts(model, unknowns):
        words = (
            f"{name} is {abs(by):.1f} too {'high' if by > 0 else 'low'}"
            for name, by in shifts.items()
        )
        parts.append(
            "Many unknowns miss their class's centre in the same direction. In deviations within "
            "a class, on average "
            f"{in_words(words, 6)}. Another instrument or calibration can cause that, and so can "
            "a source that is not among the references."
        )
    if unknowns.incomplete:
        blank = unknowns.count - sure - several - misfits
        parts.append(
            f"{count_of(unknowns.incomplete, 'unknown')} had empty cells, and the other columns "
            "decided."
            + (f" No answer is possible for {blank:,} with no usable value." if blank else "")
        )
    if len(lone := classes[model.moments.counts == 1]):
        parts.append(
            f"Only one reference row stands for {listing(lone)}. Check the spelling: a slip "
            "makes a class of its own, which takes rows from the true one."
        )
    return parts if validation is None else parts + _held_out_answer(validation)


def _held_out_answer(validation: Validation) -> list[str]:
    tally, opening = validation.tally, f"When reference rows are held out ({scheme(validation)}),"
    tested, (low, high), (sure, right) = int(tally.class_rows.sum()), tally.interval, tally.sure
    rejected = f"{tally.class_unassigned.sum() / max(tested, 1):.1%}"
    if len(tally.classes) == 1:
        return [f"{opening} {rejected} of them are rejected."]
    parts = [
        f"{opening} the nearest class is right for {tally.accuracy:.1%} of them (95% interval "
        f"{low:.1%} to {high:.1%}), and {rejected} fit no class."
        + f" Of those that fit one class only, {right / max(sure, 1):.1%} are right."
        * (0 < sure < 0.9 * tested)
    ]
    if low <= tally.chance:
        parts.append(
            f"Guessing would be right for {tally.chance:.1%}, so these rows do not show that the "
            "columns tell the classes apart."
        )
    if len(untested := tally.classes[(tally.class_rows == 0) & (tally.class_judged > 0)]):
        parts.append(
            f"{listing(untested)} cannot be tested, since a class that is one sample cannot be "
            "held out."
            + f" {Option('replicates', 'none')} tests repeat readings one by one."
            * bool(tally.samples < tally.counts.sum())
        )
    shares, takers = tally.passes()
    worst = [
        code for code in np.argsort(-shares, kind="stable")[:3] if shares[code] >= NOTED_PASSES
    ]
    cases = (f"{tally.classes[k]} for {tally.classes[takers[k]]} ({shares[k]:.0%})" for k in worst)
    parts.append(
        "A source that is not among the references can go unnoticed. Were one of these classes "
        f"missing, on average {shares[tally.class_judged > 0].mean():.0%} of its rows would pass "
        f"for another" + f"; most often {in_words(cases)}" * bool(worst) + "."
    )
    return parts


def scheme(validation: Validation) -> str:
    if validation.is_sample:
        return f"a sample of {count_of(int(validation.tally.counts.sum()), 'row')}"
    return "leave-one-out" if validation.folds is None else f"{validation.folds} folds"


def _shifts(model: Classifier, unknowns: Unknowns) -> dict[str, float]:
    shifts = [] if unknowns.drift is None else unknowns.drift.shifts()
    return {model.moments.names[shift.column]: shift.deviations for shift in shifts}


def row_ids(unknowns: Unknowns) -> list[RowId]:
    return [
        RowId(name, int(number), True)
        for name, number in zip(unknowns.ids, unknowns.numbers, strict=True)
    ]


def _unknowns_table(model: Classifier, unknowns: Unknowns) -> Table:
    listed, names = unknowns.listed, model.moments.names
    assert listed is not None
    reasons = [
        ", ".join(f"{names[at]} {'high' if sides[at] > 0 else 'low'}" for at in blamed if at >= 0)
        for blamed, sides in zip(listed.blamed, listed.deviations, strict=True)
    ]
    marks = np.where(listed.borderline, " (borderline)", "")
    has_rivals = len(model.classes) > 1
    columns: dict[str, list[Any]] = {
        "id": row_ids(unknowns),
        "verdict": [text + mark for text, mark in zip(_texts(listed.verdict), marks, strict=True)],
        "nearest": _texts(listed.nearest) * has_rivals,
        "probability": [*map(chance, listed.probability)]
        * (has_rivals and model.has_probabilities),
        "typicality": [*map(chance, listed.typicality)],
        "runner-up": _texts(listed.runner_up) * has_rivals,
        "outside by": reasons * any(reasons),
    }
    columns = {name: cells for name, cells in columns.items() if cells}
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, unknowns.count - len(rows))


def _texts(labels: Any) -> list[str]:
    return ["" if label is None else str(label) for label in labels]


def _validation_parts(validation: Validation) -> list[str | Table]:
    tally = validation.tally
    order, rows, rates = natural_order(tally.classes), tally.class_rows, tally.class_rates
    cells, header = tally.class_unassigned[:, None], ["none"]
    if len(order) <= MOST_CONFUSION_CLASSES:
        cells = tally.confusion(with_none=True)[:, [*order, -1]]
        header = [*map(str, tally.classes[order]), "none"]
    else:
        order.sort(key=np.nan_to_num(rates, nan=2).__getitem__)
    order = np.array(order)[tally.class_judged[order] > 0].tolist()
    shown, omitted = order[:1000], len(order[1000:])
    table = [
        [str(tally.classes[k]), int(rows[k]), percent(rates[k]), *cells[k].tolist()] for k in shown
    ]
    parts: list[str | Table] = [
        "Each of these rows was judged by a model that was fitted and tuned without it. "
        '"Right" counts its nearest class; the later columns count what it was assigned to.',
        Table(["class", "rows", "right", *header], table, omitted),
    ]
    shares, takers = tally.passes()
    if shares.any():
        passing = [k for k in np.argsort(-shares, kind="stable")[:1000].tolist() if shares[k]]
        table = [
            [str(tally.classes[k]), percent(shares[k]), str(tally.classes[takers[k]])]
            for k in passing
        ]
        parts.append(
            "Were a class missing from the references, so many of its rows would be assigned:"
        )
        parts.append(Table(["missing class", "passes for another", "mostly for"], table))
    if validation.suspects:
        suspects = [
            [name, str(each.label), str(each.nearest), chance(each.typicality), each.kind]
            for name, each in validation.suspects
        ]
        header = ["id", "label", "nearest", "typicality for its label", "looks"]
        parts.append(f"{count_of(validation.suspect_count, 'reference row')} to check:")
        parts.append(Table(header, suspects, validation.suspect_count - len(suspects)))
    return parts


def describe(fitted: Fitted[Classifier]) -> str:
    """The method and its settings, in sentences fit for a paper."""
    model, method = fitted.model, fitted.pipeline.method
    text = (
        f"{method.title[0].upper()}{method.title[1:]} was fitted to "
        f"{count_of(model.moments.row_count, 'row')} of "
        f"{count_of(len(model.classes), 'class', 'classes')} in "
        f"{count_of(model.moments.width, 'column')}"
        f"{', with its settings chosen by cross-validation' * method.tunes}."
    )
    return " ".join([*fitted.describe_steps(), text, *model.describe()])


def methods(found: Classification) -> str:
    """The report's methods paragraph."""
    text = describe(found.fitted)
    if found.validation is not None:
        text += f" Accuracy was measured by cross-validation ({scheme(found.validation)})."
    if incomplete := found.unknowns.incomplete:
        text += f" Unknowns with empty cells ({incomplete:,}) were judged on their other columns."
    return (
        f"{text} Typicality is the chance that a true member lies at least as far from its class, "
        "by an F law of its squared Mahalanobis distance. "
        f"A row is assigned to its nearest class only if that is at least {found.alpha:g}. "
        f"Its verdict is then one class if that class has a probability of {SURE:g} or more, and "
        f"otherwise several."
    )


def summary(classification: Classification, leader: GiveAway | None = None) -> dict[str, Any]:
    """The content of `--json`. Lists by class are in the order of `classes`."""
    fitted, validation, unknowns, alpha = classification
    model = fitted.model
    order = natural_order(model.classes)
    asked = [step.name for step in fitted.pipeline.transforming if step.name and not step.mends]
    found: dict[str, Any] = {
        "method": fitted.pipeline.method.name,
        "classes": [*map(str, model.classes[order])],
        "accuracy": None,
        "passes_for_another": None,
        "description": describe(fitted),
        **model.settings(),
        "transform": ",".join(asked) or model.settings().get("transform", "none"),
        **(deciding_json(model, leader) if len(order) > 1 else {"deciding_columns": {}}),
        "alpha": alpha,
        "unknowns": unknowns.count,
        "unassigned": unknowns.count - unknowns.assigned_counts.sum(),
        "verdicts": dict(zip(VERDICTS[:3], unknowns.counts.sum(axis=1), strict=True)),
        "borderline": unknowns.borderline,
        "nearest_counts": unknowns.nearest_counts[order],
        "assigned_counts": unknowns.assigned_counts[order],
        "common_shift": _shifts(model, unknowns),
    }
    if validation is None:
        return found
    tally = validation.tally
    (shares, takers), judged = tally.passes(), tally.class_judged
    return found | {
        "accuracy": tally.accuracy if len(order) > 1 else None,
        "interval": tally.interval,
        "chance": tally.chance,
        "cv": "sample" if validation.is_sample else validation.folds or "loo",
        "class_rates": tally.class_rates[order],
        "passes_for_another": {str(tally.classes[k]): shares[k] for k in order if judged[k]},
        "passes_mostly_for": {
            str(tally.classes[k]): str(tally.classes[takers[k]]) for k in order if shares[k]
        },
        "confusion": tally.confusion(with_none=True)[order][:, [*order, -1]]
        if len(order) <= 1000
        else None,
        "suspects": [
            {"id": name, **{key: value for key, value in vars(each).items() if key != "row"}}
            for name, each in validation.suspects
        ],
    }
