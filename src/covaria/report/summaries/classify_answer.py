"""The answer of a classification, in sentences."""

from typing import Any

import numpy as np

from covaria.core.errors import listing
from covaria.core.wording import Option, count_of, in_words
from covaria.fitting.assignment import SURE
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier


def unknowns_answer(model: Classifier, unknowns: Unknowns, alpha: float) -> list[str]:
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
        ]
        limit = f"(typicality below {alpha:g})"
        if several:
            parts.append(
                f"{several:,} could be of several classes, most likely "
                f"{counted(unknowns.counts[1])}."
            )
        if misfits:
            parts.append(
                f"{misfits:,} {'fits' if misfits == 1 else 'fit'} no class {limit}. "
                f"{'It lies' if misfits == 1 else 'They lie'} nearest to "
                f"{counted(unknowns.counts[0])}."
            )
        else:
            parts.append(f"No unknown falls outside its class {limit}.")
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
    if shifts := common_shifts(model, unknowns):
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
    return parts


def common_shifts(model: Classifier, unknowns: Unknowns) -> dict[str, float]:
    shifts = [] if unknowns.drift is None else unknowns.drift.shifts()
    return {model.moments.names[shift.column]: shift.deviations for shift in shifts}
