"""Try each view of the columns and each kind of boundary, and weigh them on held-out rows."""

from collections.abc import Iterator

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.moments.summary import Summary
from covaria.core.types import Floats
from covaria.models.auto.boundary.curves import curves
from covaria.models.auto.boundary.discriminant import GaussianSearch
from covaria.models.auto.boundary.interface import Candidate, View
from covaria.models.tuning.left_out import POOLINGS
from covaria.models.tuning.validation_set import FITTED_ROWS, ValidationSet
from covaria.steps.derivatives import FirstDerivative, SecondDerivative
from covaria.steps.scale import Scales
from covaria.steps.snv import SNV
from covaria.steps.spectrum import axis_of, runs_smoothly

# The search stops at a total Brier score below this.
NEGLIGIBLE_LOSS = 0.5
# A boundary with less than this share is dropped from the blend.
LEAST_SHARE = 0.1


def choose(
    validation: ValidationSet, scales: Scales | None, summary: Summary
) -> dict[Candidate, float]:
    """The chosen boundaries with their shares, largest first. `scales` allow other views."""
    candidates = []
    for candidate in _candidates(validation, scales, summary):
        if candidate.loss < NEGLIGIBLE_LOSS:
            return {candidate: 1.0}
        candidates.append(candidate)
    losses = np.array([each.loss for each in candidates])
    # A total Brier score L has a standard error of about sqrt(L), so closer ones share the vote.
    shares = np.exp((losses.min() - losses) / np.sqrt(losses.min() + 1))
    shares[shares < min(LEAST_SHARE * shares.sum(), 1)] = 0
    order = np.argsort(-shares.round(9), kind="stable")
    return {candidates[at]: float(shares[at] / shares.sum()) for at in order if shares[at]}


def _candidates(
    validation: ValidationSet, scales: Scales | None, summary: Summary
) -> Iterator[Candidate]:
    """The simplest first."""
    is_smooth = runs_smoothly(validation.rows)
    leading: list[tuple[Candidate, GaussianSearch]] = []
    for view, values in _views(validation.rows, scales, is_smooth):
        search = GaussianSearch(view, values, validation, is_smooth)
        yield (linear := search.best(POOLINGS[:1])[0])
        # A search holds several matrices, so only the best is kept.
        leading = [min([*leading, (linear, search)], key=lambda pair: _rounded_loss(pair[0]))]
        del search
    best, search = leading.pop()
    yield from (quadratic := search.best(POOLINGS))
    guide = min([best, *quadratic], key=_rounded_loss)
    # Curves are slow to apply, so in a large table one must win by a standard error.
    worst = guide.loss - np.sqrt(guide.loss) if summary.row_count > FITTED_ROWS else np.inf
    tried = curves(guide, search.values, search.units, validation, summary)
    yield from (each for each in tried if each.loss < worst)


def _rounded_loss(candidate: Candidate) -> float:
    return round(candidate.loss, 9)


def _views(rows: Rows, scales: Scales | None, is_smooth: bool) -> Iterator[tuple[View, Floats]]:
    yield View("none", ()), rows.values
    if scales is None:
        return
    if not scales.is_plain and not is_smooth:
        yield View("scale", (scales,)), scales.apply(rows.values)
    if not is_smooth and axis_of(rows.features) is None:
        return
    # Derivatives remove a baseline, and standard normal variates then remove a scale factor.
    for steps in ((SNV(),), (FirstDerivative(), SNV()), (SecondDerivative(), SNV())):
        transforms, viewed = [], rows
        for step in steps:
            transforms.append(step.fit(Summary.of_sample(viewed)))
            viewed = transforms[-1].references(viewed)
        # Skip the view if the rows differed only in offset and scale, and are now identical.
        if np.ptp(viewed.values, axis=0).max() > 1e-6:
            yield View(",".join(str(step.name) for step in steps), (*transforms,)), viewed.values
