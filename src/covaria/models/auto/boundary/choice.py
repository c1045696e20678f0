"""Try each view of the columns and each shape of boundary, and weigh them on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covaria.core.arrays.threads import in_parallel
from covaria.core.moments.summary import Summary
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Floats
from covaria.models.auto.boundary.curves import PROTOTYPES, Regression, regression_for
from covaria.models.auto.boundary.gaussians import POOLINGS, RIDGES, HeldOutGaussians
from covaria.models.auto.boundary.jury import Jury
from covaria.models.auto.boundary.odds import Odds, best_setting, fit_odds
from covaria.models.auto.boundary.units import Units, units_of
from covaria.models.rda.tuning import is_too_large
from covaria.steps.derivatives import FirstDerivative, SecondDerivative
from covaria.steps.scale import choose_scales
from covaria.steps.snv import SNV
from covaria.steps.spectrum import is_spectrum
from covaria.steps.step import Transform

# A typical class needs so many samples to show a shape of its own, or a table to show a curve.
LEAST_CLASS_SAMPLES, LEAST_CURVE_SAMPLES = 6, 30
MOST_CURVED_CLASSES, MOST_CURVED_WIDTH = PROTOTYPES // 4, 2
# In rows of Brier's score: what is left to gain is not worth the search.
NEGLIGIBLE_LOSS = 0.25
# In standard errors, what a covariance for each class must gain; more if it has few rows.
PROOF, SCARCE_PROOF = 0.0, 1.0
# Where the smooth curve loses by more, no sharp one is tried. Where it wins by the second figure,
# a large table repays more prototypes.
HOPELESS, CERTAIN, ROWS_PER_PROTOTYPE = -1.0, 4.0, 5
# A blend leaves out what would have less than this share.
LEAST_SHARE = 0.15


class View(NamedTuple):
    name: str  # as `--transform` would give it
    transforms: tuple[Transform, ...]
    values: Floats  # of the jury's rows


class Shape(NamedTuple):
    """The arguments of `fit_gaussian`."""

    inverse_scales: Floats
    variance: float
    ridge: float
    pooling: float


class Bend(NamedTuple):
    regression: Regression
    ridge: float
    fit: Linear  # to the jury's rows
    odds: Odds


@dataclass(frozen=True, eq=False)
class Candidate:
    """A curve comes with the best Gaussian model of its view, which fills the gaps of new rows."""

    view: View
    units: Units
    shape: Shape
    odds: Odds
    probabilities: Floats  # held out, as classes by judged rows
    bend: Bend | None = None


def choose(jury: Jury, transforms: bool) -> list[tuple[float, Candidate]]:
    """The chosen boundaries with their shares, largest first."""
    rows = jury.rows
    views = _views(jury) if transforms else [View("none", (), rows.values)]
    work = len(views) * rows.values.size * min(rows.values.shape) * 10
    found = in_parallel(lambda view: _gaussians(view, jury), views, work)
    candidates = [candidate for some in found for candidate in some]
    losses = _losses(candidates, jury)
    if (
        losses.min() > NEGLIGIBLE_LOSS
        and jury.sample_count >= max(LEAST_CURVE_SAMPLES, rows.width / MOST_CURVED_WIDTH)
        and rows.class_count <= MOST_CURVED_CLASSES
        and len(rows) >= LEAST_CURVE_SAMPLES
    ):
        guide = candidates[_first_least(losses)]
        candidates.append(_curve(guide, jury, is_smooth=True))
        if _beats(candidates[-1], guide, jury, HOPELESS):
            is_curved = _beats(candidates[-1], guide, jury, CERTAIN)
            most = max(PROTOTYPES, len(rows) // ROWS_PER_PROTOTYPE * is_curved)
            candidates.append(_curve(guide, jury, False, most))
    shares = _shares(candidates, jury)
    order = np.argsort(-shares.round(9), kind="stable")
    return [(float(shares[at]), candidates[at]) for at in order if shares[at]]


def _views(jury: Jury) -> list[View]:
    rows = jury.rows
    views = [View("none", (), rows.values)]
    # In a wide table, scales that suit these classes would flatter the rows that are held out.
    unlabelled = replace(rows, classes=None, codes=np.zeros_like(rows.codes))
    scales = choose_scales(rows if jury.sample_count > rows.width else unlabelled)
    if not scales.is_plain:
        views.append(View("scale", (scales,), scales.apply(rows.values)))
    if is_spectrum(rows):
        summary = Summary.of_sample(rows)
        variates = SNV().fit(summary)
        values = variates.apply(rows.values)
        # Rows that differ only in level and gain are all the same after it.
        if np.ptp(values, axis=0).max() > 1e-9:
            views.append(View("snv", (variates,), values))
            for step in (FirstDerivative(), SecondDerivative()):
                slopes = step.fit(summary)
                views.append(View(f"snv,{step.name}", (variates, slopes), slopes.apply(values)))
    return views


def _gaussians(view: View, jury: Jury) -> list[Candidate]:
    """The best with one covariance for all classes, and perhaps the best with one for each."""
    units, (count, width) = units_of(view.values, jury), view.values.shape
    # Only among very many columns do the idle ones drown the others.
    inverse_scales = units.inverse_scales * (units.relevance if width > count else 1)
    typical = np.median(jury.sizes) * jury.sample_count / jury.sizes.sum()
    by_class = typical >= LEAST_CLASS_SAMPLES and not is_too_large(
        len(jury.sizes), min(count, width)
    )
    trials = HeldOutGaussians((view.values - units.centre) * inverse_scales, jury, by_class)

    def candidate(scores: Floats, ridge: float, pooling: float) -> Candidate:
        shape = Shape(inverse_scales, trials.variance, float(ridge), float(pooling))
        odds = fit_odds(scores, jury, jury.log_priors)
        return Candidate(view, units, shape, odds, odds.probabilities(scores))

    scores = trials.pooled()
    ridge = RIDGES[at := best_setting(scores, jury, jury.log_priors)]
    found = [candidate(scores[at], ridge, 1)]
    if by_class and _losses(found, jury)[0] > NEGLIGIBLE_LOSS:
        scores = trials.by_class(ridge)
        at = best_setting(scores, jury, jury.log_priors)
        quadratic = candidate(scores[at], ridge, POOLINGS[at])
        errors = SCARCE_PROOF if typical < width else PROOF
        found += [quadratic] * _beats(quadratic, found[0], jury, errors)
    return found


def _curve(guide: Candidate, jury: Jury, is_smooth: bool, most: int = PROTOTYPES) -> Candidate:
    values = guide.view.values
    regression = regression_for(values, guide.units, jury, is_smooth, most)
    scores, fits = regression.held_out(values, jury)
    # The priors are in the fit already.
    allowed = np.where(jury.priors > 0, 0, -np.inf)
    at = best_setting(scores, jury, allowed)
    odds = fit_odds(scores[at], jury, allowed)
    bend = Bend(regression, regression.ridges[at], fits[at], odds)
    return replace(guide, probabilities=odds.probabilities(scores[at]), bend=bend)


def _beats(one: Candidate, other: Candidate, jury: Jury, errors: float) -> bool:
    """By so many standard errors; or, where those are negative, loses by no more."""
    gains = jury.losses(other.probabilities) - jury.losses(one.probabilities)
    return bool(gains @ jury.weights > errors * np.sqrt(np.square(gains) @ jury.weights))


def _losses(candidates: list[Candidate], jury: Jury) -> Floats:
    return np.array([jury.losses(each.probabilities) @ jury.weights for each in candidates])


def _first_least(losses: Floats) -> int:
    """Candidates come from plain to elaborate, and a negligible gain earns nothing."""
    return int(np.argmax(losses <= losses.min() + NEGLIGIBLE_LOSS / 2))


def _shares(candidates: list[Candidate], jury: Jury) -> Floats:
    """Boundaries that chance could have ranked either way share the vote, if that helps."""
    losses = _losses(candidates, jury)
    shares = np.exp((losses.min() - losses) / np.sqrt(losses.min() + 1))
    shares[shares < min(LEAST_SHARE * shares.sum(), 1)] = 0
    shares /= shares.sum()
    blend = np.tensordot(shares, [each.probabilities for each in candidates], 1)
    simple = _first_least(losses[[each.bend is None for each in candidates]])
    if losses[simple] <= jury.losses(blend) @ jury.weights + NEGLIGIBLE_LOSS:
        shares = np.eye(len(candidates))[simple]
    return np.asarray(shares)
