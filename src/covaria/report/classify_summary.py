"""The summary of a classification: the answer, the unknowns, the validation and the model."""

from typing import Any, NamedTuple

import numpy as np

from covaria.core.errors import listing
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.evaluation import Validation
from covaria.fitting.importance import deciding_columns
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.document import Section, Table, chance, percent

MOST_CONFUSION_CLASSES = 15


class Classification(NamedTuple):
    fitted: Fitted[Classifier]
    validation: Validation | None
    unknowns: Unknowns
    alpha: float


def sections(found: Classification) -> list[Section]:
    fitted, validation, unknowns, alpha = found
    model = fitted.model
    parts = [Section("Answer", _answer(model, validation, unknowns, alpha), leads=True)]
    if unknowns.count:
        parts.append(Section("Unknowns", [_unknowns_table(model, unknowns)], leads=True))
    if validation is not None:
        parts.append(Section("Validation", _validation_parts(validation)))
    return [*parts, Section("Model", [describe(fitted), _deciding_sentence(model)])]


def _answer(
    model: Classifier, validation: Validation | None, unknowns: Unknowns, alpha: float
) -> list[str]:
    classes, parts = model.classes, []
    assigned = int(unknowns.assigned_counts.sum())
    misfits = int(unknowns.nearest_counts.sum()) - assigned

    def counted(counts: Any) -> str:
        order = np.argsort(-counts, kind="stable")
        return in_words(f"{classes[code]} ({counts[code]:,})" for code in order if counts[code])

    if not unknowns.count:
        parts.append(
            f"There are no unknowns: every row has a label, and no {Option('unknown')} was given."
        )
    if assigned:
        parts.append(
            f"{assigned:,} of {count_of(unknowns.count, 'unknown')} "
            f"{'fits' if assigned == 1 else 'fit'} a class: {counted(unknowns.assigned_counts)}."
        )
    if misfits:
        parts.append(
            f"{count_of(misfits, 'unknown')} {'fits' if misfits == 1 else 'fit'} no class "
            f"(typicality below {alpha:g}). The nearest classes are "
            f"{counted(unknowns.nearest_counts - unknowns.assigned_counts)}."
        )
    if shifts := _shifts(model, unknowns):
        words = (
            f"{name} is {abs(by):.1f} too {'high' if by > 0 else 'low'}"
            for name, by in shifts.items()
        )
        parts.append(
            "Many of them miss in the same direction. In deviations within a class, on average "
            f"{in_words(words, 6)}. Another instrument or calibration can cause that, and so can "
            "a source that is not among the references."
        )
    if unknowns.incomplete:
        blank = unknowns.count - assigned - misfits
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
    if validation is not None:
        low, high = validation.tally.interval
        parts.append(
            f"When reference rows are held out ({scheme(validation)}), the nearest class is right "
            f"for {validation.tally.accuracy:.1%} of them (95% interval {low:.1%} to {high:.1%})."
        )
        if low <= validation.tally.chance:
            parts.append(
                f"Guessing would be right for {validation.tally.chance:.1%}, so these rows do not "
                "show that the columns tell the classes apart."
            )
    return parts


def scheme(validation: Validation) -> str:
    return "leave-one-out" if validation.folds is None else f"{validation.folds} folds"


def _shifts(model: Classifier, unknowns: Unknowns) -> dict[str, float]:
    shifts = [] if unknowns.drift is None else unknowns.drift.shifts()
    return {model.moments.names[shift.column]: shift.deviations for shift in shifts}


def _unknowns_table(model: Classifier, unknowns: Unknowns) -> Table:
    first, names = unknowns.first, model.moments.names
    assert first is not None
    reasons = [
        ", ".join(f"{names[at]} {'high' if sides[at] > 0 else 'low'}" for at in blamed if at >= 0)
        for blamed, sides in zip(first.blamed, first.deviations, strict=True)
    ]
    columns: dict[str, list[Any]] = {
        "id": unknowns.ids,
        "nearest": _texts(first.nearest),
        "probability": [*map(chance, first.probability)] if model.has_probabilities else [],
        "typicality": [*map(chance, first.typicality)],
        "assigned": ["(none)" if label is None else str(label) for label in first.assigned],
        "runner-up": _texts(first.runner_up),
        "outside by": reasons if any(reasons) else [],
    }
    columns = {name: cells for name, cells in columns.items() if cells}
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, unknowns.count - len(rows))


def _texts(labels: Any) -> list[str]:
    return ["" if label is None else str(label) for label in labels]


def _validation_parts(validation: Validation) -> list[str | Table]:
    tally = validation.tally
    order, rows, right = natural_order(tally.classes), tally.class_rows, tally.class_right
    cells, header = tally.class_unassigned[:, None], ["none"]
    if len(order) <= MOST_CONFUSION_CLASSES:
        cells = tally.confusion(with_none=True)[:, [*order, -1]]
        header = [*map(str, tally.classes[order]), "none"]
    else:
        order.sort(key=lambda code: right[code] / rows[code])
    table = [
        [str(tally.classes[k]), int(rows[k]), percent(right[k] / rows[k]), *cells[k].tolist()]
        for k in order[:1000]
    ]
    parts: list[str | Table] = [
        "Each reference row was judged by a model that was fitted and tuned without it. "
        '"Right" counts its nearest class; the later columns count what it was assigned to.',
        Table(["class", "rows", "right", *header], table, len(order) - len(table)),
    ]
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
        f"{count_of(model.moments.row_count, 'row')} of {len(model.classes):,} classes in "
        f"{count_of(model.moments.width, 'column')}"
        f"{', with its settings chosen by cross-validation' * method.tunes}."
    )
    return " ".join([*fitted.describe_steps(), text, *model.describe()])


def methods(found: Classification) -> str:
    """The report's methods paragraph."""
    text = describe(found.fitted)
    if found.validation is not None:
        text += f" Accuracy was measured by cross-validation ({scheme(found.validation)})."
    return (
        f"{text} Typicality is the chance that a true member lies at least as far from its class, "
        "by an F law of its squared Mahalanobis distance. "
        f"A row is assigned to its nearest class only if that is at least {found.alpha:g}."
    )


def _deciding(model: Classifier) -> dict[str, float]:
    shares = deciding_columns(model)
    leading = np.argsort(-shares, kind="stable")[:5]
    return {model.moments.names[at]: float(shares[at]) for at in leading if shares[at] > 0}


def _deciding_sentence(model: Classifier) -> str:
    words = in_words(f"{name} ({share:.0%})" for name, share in _deciding(model).items())
    return f"The columns that decide most are {words or 'none: the class means coincide'}."


def summary(classification: Classification) -> dict[str, Any]:
    """The content of `--json`. Lists by class are in the order of `classes`."""
    fitted, validation, unknowns, alpha = classification
    model = fitted.model
    order = natural_order(model.classes)
    found = {
        "method": fitted.pipeline.method.name,
        "classes": [*map(str, model.classes[order])],
        "accuracy": None,
        "description": describe(fitted),
        **model.settings(),
        "deciding_columns": _deciding(model),
        "alpha": alpha,
        "unknowns": unknowns.count,
        "unassigned": unknowns.count - unknowns.assigned_counts.sum(),
        "nearest_counts": unknowns.nearest_counts[order],
        "assigned_counts": unknowns.assigned_counts[order],
        "common_shift": _shifts(model, unknowns),
    }
    if validation is None:
        return found
    tally = validation.tally
    return found | {
        "accuracy": tally.accuracy,
        "interval": tally.interval,
        "chance": tally.chance,
        "cv": validation.folds or "loo",
        "class_rates": (tally.class_right / tally.class_rows)[order],
        "confusion": tally.confusion(with_none=True)[order][:, [*order, -1]]
        if len(order) <= 1000
        else None,
        "suspects": [
            {"id": name, **{key: value for key, value in vars(each).items() if key != "row"}}
            for name, each in validation.suspects
        ],
    }
