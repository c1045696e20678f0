"""What held-out reference rows say of a classification."""

from typing import Any

import numpy as np

from covaria.core.errors import listing
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.evaluation import Validation
from covaria.report.document import Table, chance, percent

MOST_CONFUSION_CLASSES = 15
# The answer names the classes of which this share would pass for another.
NOTED_PASSES = 0.1


def held_out_answer(validation: Validation) -> list[str]:
    tally, opening = validation.tally, f"When reference rows are held out ({scheme(validation)}),"
    tested, (low, high), (sure, right) = int(tally.class_rows.sum()), tally.interval, tally.sure
    rejected = f"{tally.class_unassigned.sum() / max(tested, 1):.1%}"
    if not tested:
        return ["No reference row can be held out, since each class is one sample."]
    if len(tally.classes) == 1:
        return [f"{opening} {rejected} of them are rejected."]
    parts = [
        f"{opening} the nearest class is right for {tally.accuracy:.1%} of them (95% interval "
        f"{low:.1%} to {high:.1%}), and {rejected} fit no class."
        + f" Of those that fit one class only, {right / max(sure, 1):.1%} are right."
        * (0 < sure < 0.9 * tested)
    ]
    if low <= tally.chance < 1:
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
    mean = shares[tally.class_judged > 0].mean()
    parts.append(
        "A source that is not among the references can go unnoticed. Were one of these classes "
        f"missing, on average {mean:.{int(mean < 0.01)}%} of its rows would pass for another"
        + f"; most often {in_words(cases)}" * bool(worst)
        + "."
        if mean
        else "Were one of these classes missing, none of its rows would pass for another. A source "
        "that is closer to one of them could still go unnoticed."
    )
    return parts


def scheme(validation: Validation) -> str:
    if validation.is_sample:
        return f"a sample of {count_of(int(validation.tally.counts.sum()), 'row')}"
    return "leave-one-out" if validation.folds is None else f"{validation.folds} folds"


def validation_parts(validation: Validation) -> list[str | Table]:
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
    if len(tally.classes) == 1:
        parts = [
            f"{tally.class_unassigned[0]:,} of {count_of(int(rows[0]), 'reference row')} did not "
            f"fit "
            "a model that was fitted without them."
        ]
    shares, takers = tally.passes()
    if shares.any():
        passing = [k for k in np.argsort(-shares, kind="stable")[:1000].tolist() if shares[k]]
        table = [
            [str(tally.classes[k]), percent(shares[k]), str(tally.classes[takers[k]])]
            for k in passing
        ]
        parts.append(
            "If a class were missing from the references, this share of its rows would be taken "
            "for another:"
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


def validation_json(validation: Validation) -> dict[str, Any]:
    tally, order = validation.tally, natural_order(validation.tally.classes)
    (shares, takers), judged = tally.passes(), tally.class_judged
    return {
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
