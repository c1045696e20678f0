"""The summary of a classification: the answer, the unknowns, the validation and the model."""

from typing import Any

import numpy as np

from covaria.core.errors import listing
from covaria.fitting.assignment import deciding_columns
from covaria.fitting.findings import Unknowns, Validation
from covaria.models.classifier import Classifier, Recipe
from covaria.models.grouped import GroupedModel
from covaria.models.lda import LinearModel
from covaria.models.prototypes.model import PrototypeModel
from covaria.models.rda.tuning import TunedRecipe
from covaria.models.reduced import ReducedModel, ReducedRecipe
from covaria.models.registry import METHODS, method_name
from covaria.report.document import (
    Section,
    Table,
    chance,
    count_of,
    in_words,
    natural_order,
    percent,
)

MOST_CONFUSION_CLASSES = 15
FEATURE_NOUNS = {
    "components": "principal component",
    "axes": "discriminant feature",
    "columns": "selected column",
}


def sections(
    recipe: Recipe,
    model: Classifier,
    validation: Validation | None,
    unknowns: Unknowns,
    alpha: float,
) -> list[Section]:
    found = [Section("Answer", _answer(model, validation, unknowns, alpha), leads=True)]
    if unknowns.count:
        found.append(Section("Unknowns", [_unknowns_table(model, unknowns)], leads=True))
    if validation is not None:
        found.append(Section("Validation", _validation_parts(validation)))
    return [*found, Section("Model", [describe(recipe, model), _deciding_sentence(model)])]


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
        parts.append("There are no unknowns: every row has a label, and no --unknown was given.")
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


def describe(recipe: Recipe, model: Classifier) -> str:
    """The method and its settings, in sentences fit for a paper."""
    moments, title = model.moments, METHODS[method_name(recipe)].title
    text = (
        f"{title[0].upper()}{title[1:]} was fitted to {count_of(moments.row_count, 'row')} of "
        f"{len(model.classes):,} classes in {count_of(moments.width, 'column')}"
    )
    while isinstance(model, ReducedModel) and isinstance(recipe, ReducedRecipe):
        features = model.reduction.rows
        text += f", reduced to {count_of(len(features), FEATURE_NOUNS[recipe.to])}"
        if recipe.to == "columns":
            text += f" ({in_words(model.moments.names[at] for at in features.argmax(axis=1))})"
        text += " of the standardised columns" if recipe.to == "components" else ""
        model, recipe = model.inner, recipe.inner
    gaussian = model.gaussian
    sentences, amounts = [text + "."], gaussian.metric.shrinkage
    if isinstance(recipe, TunedRecipe):
        chosen = ", as chosen by cross-validation" if recipe.needs_rows else ""
        sentences.append(
            f"Pooling is {_pooling(model):g} and shrinkage {amounts.max():.3g}{chosen}."
        )
    elif amounts.any():
        low = f"{amounts.min():.2g} to " if amounts.min() < amounts.max() else ""
        sentences.append(f"Covariances were shrunk by {low}{amounts.max():.2g}.")
    if gaussian.temperature > 1:
        sentences.append(
            f"Held-out rows showed the odds to be too bold, so their logarithms are divided by "
            f"{gaussian.temperature:.3g}."
        )
    if isinstance(model, LinearModel) and model.recipe.reduced_rank:
        sentences.append(f"It classifies on {count_of(model.kept, 'discriminant feature')}.")
    if isinstance(model, GroupedModel):
        members = (model.classes[model.metric.groups == g] for g in range(len(model.metric.maps)))
        sentences.append(f"The groups are {in_words(f'({in_words(each)})' for each in members)}.")
    if isinstance(model, PrototypeModel):
        sentences.append(f"It has {len(model.owners):,} prototypes.")
    elif model.has_probabilities:
        given = getattr(model.recipe, "priors", None)
        kind = (
            "the class shares"
            if given is None
            else "equal"
            if isinstance(given, str)
            else "as given"
        )
        sentences.append(f"Priors are {kind}.")
    return " ".join(sentences)


def methods(recipe: Recipe, model: Classifier, validation: Validation | None, alpha: float) -> str:
    """The report's methods paragraph."""
    text = describe(recipe, model)
    if validation is not None:
        text += f" Accuracy was measured by cross-validation ({scheme(validation)})."
    exact = model.gaussian.is_textbook and model.gaussian.held_out is None
    return (
        f"{text} Typicality is the chance that a true member lies at least as far from its class, "
        f"by {'the exact' if exact else 'a fitted'} F law of its squared Mahalanobis distance. "
        f"A row is assigned to its nearest class only if that is at least {alpha:g}."
    )


def _pooling(model: Classifier) -> float:
    metric = model.gaussian.metric
    return 1.0 if len(metric.maps) == 1 else metric.pooling


def _deciding(model: Classifier) -> dict[str, float]:
    shares = deciding_columns(model)
    leading = np.argsort(-shares, kind="stable")[:5]
    return {model.moments.names[at]: float(shares[at]) for at in leading if shares[at] > 0}


def _deciding_sentence(model: Classifier) -> str:
    words = in_words(f"{name} ({share:.0%})" for name, share in _deciding(model).items())
    return f"The columns that decide most are {words or 'none: the class means coincide'}."


def summary(
    recipe: Recipe,
    model: Classifier,
    validation: Validation | None,
    unknowns: Unknowns,
    alpha: float,
) -> dict[str, Any]:
    """The content of `--json`. Lists by class are in the order of `classes`."""
    order = natural_order(model.classes)
    metric = model.gaussian.metric
    found = {
        "method": method_name(recipe),
        "classes": [*map(str, model.classes[order])],
        "accuracy": None,
        "description": describe(recipe, model),
        "pooling": _pooling(model),
        "shrinkage": metric.shrinkage.max(),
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
