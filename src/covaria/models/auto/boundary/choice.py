"""Try each view of the columns and each shape of boundary, and weigh them on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.arrays.threads import in_parallel
from covaria.core.moments.summary import Summary
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Flags, Floats
from covaria.models.auto.boundary.curves import PROTOTYPES, Regression, regression_for
from covaria.models.auto.boundary.gaussians import POOLINGS, RIDGES, HeldOutGaussians, Trial
from covaria.models.auto.boundary.jury import Jury
from covaria.models.auto.boundary.odds import Odds, best_setting, fit_odds
from covaria.models.auto.boundary.units import Units, units_of
from covaria.models.rda.tuning import is_too_large
from covaria.steps.derivatives import FirstDerivative, SecondDerivative
from covaria.steps.scale import choose_scales
from covaria.steps.snv import SNV
from covaria.steps.spectrum import axis_of, runs_smoothly
from covaria.steps.step import Transform

# A typical class needs so many samples to show a shape of its own, or a table to show a curve.
LEAST_CLASS_SAMPLES, LEAST_CURVE_SAMPLES = 6, 30
MOST_CURVED_CLASSES, MOST_CURVED_WIDTH = PROTOTYPES // 4, 2
# In rows of Brier's score: what is left to gain is not worth the search.
NEGLIGIBLE_LOSS = 0.25
# In the same rows, what a blend must gain to be worth its longer explanation.
LEAST_BLEND_GAIN = 1.0
# In standard errors, what a covariance for each class must gain; more if it has few rows.
PROOF, SCARCE_PROOF = 0.0, 1.0
# The same for a blend over one simple model; more where a curve would cost a pass over many rows.
BLEND_PROOF, LARGE_BLEND_PROOF = 0.75, 2.0
# Where the smooth curve loses by more, no sharp one is tried. Where it wins by the second figure,
# a large table repays more prototypes.
HOPELESS, CERTAIN, ROWS_PER_PROTOTYPE = -1.0, 4.0, 5
# A few broad factors hold nearly all of a smooth spectrum's variance. A larger ridge would drown
# the small directions in which classes differ.
MOST_SMOOTH_RIDGE = 0.1
# Fewer spectra than this cannot rank their views reliably, and the blend of those is safer.
AMPLE_SPECTRA = 200
# A blend leaves out what would have less than this share.
LEAST_SHARE = 0.12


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
    relief: float  # over a class's size, what its score gains for the error of its mean
    odds: Odds
    probabilities: Floats  # held out, as classes by judged rows
    bend: Bend | None = None


def choose(jury: Jury, transforms: bool, is_all: bool) -> list[tuple[float, Candidate]]:
    """The chosen boundaries with their shares, largest first. `is_all` if no rows lie outside."""
    rows = jury.rows
    views, is_smooth = [View("none", (), rows.values)], runs_smoothly(rows)
    is_spectral = is_smooth or axis_of(rows.features) is not None
    if transforms:
        views += [] if is_smooth else _scaled_views(jury)
        views += _spectral_views(rows) if is_spectral else []
    work = len(views) * rows.values.size * min(rows.values.shape) * 10
    found = in_parallel(lambda view: _gaussians(view, jury, is_smooth), views, work)
    candidates = [candidate for some in found for candidate in some]
    losses = _losses(candidates, jury)
    if (
        losses.min() > 2 * LEAST_BLEND_GAIN
        and jury.sample_count >= max(LEAST_CURVE_SAMPLES, rows.width / MOST_CURVED_WIDTH)
        and rows.class_count <= MOST_CURVED_CLASSES
        and len(rows) >= LEAST_CURVE_SAMPLES
    ):
        guide = candidates[_first_least(losses)]
        candidates.append(_curve(guide, jury, is_smooth=True))
        if _beats(candidates[-1].probabilities, guide.probabilities, jury, HOPELESS):
            is_curved = _beats(candidates[-1].probabilities, guide.probabilities, jury, CERTAIN)
            most = max(PROTOTYPES, len(rows) // ROWS_PER_PROTOTYPE * is_curved)
            candidates.append(_curve(guide, jury, False, most))
    keeps_views = is_spectral and jury.sample_count < AMPLE_SPECTRA
    shares = _shares(candidates, jury, keeps_views, BLEND_PROOF if is_all else LARGE_BLEND_PROOF)
    order = np.argsort(-shares.round(9), kind="stable")
    return [(float(shares[at]), candidates[at]) for at in order if shares[at]]


def _spectral_views(rows: Rows) -> Iterator[View]:
    """Derivatives take out a baseline, and standard normal variates then take out the gain."""
    for steps in ((SNV(),), (FirstDerivative(), SNV()), (SecondDerivative(), SNV())):
        transforms, viewed = [], rows
        for step in steps:
            transforms.append(step.fit(Summary.of_sample(viewed)))
            viewed = transforms[-1].references(viewed)
        # Rows that differ only in level and gain are all the same by now.
        if np.ptp(viewed.values, axis=0).max() > 1e-6:
            yield View(",".join(str(step.name) for step in steps), (*transforms,), viewed.values)


def _scaled_views(jury: Jury) -> Iterator[View]:
    rows = jury.rows
    # In a wide table, scales that suit these classes would flatter the rows that are held out.
    unlabelled = replace(rows, classes=None, codes=np.zeros_like(rows.codes))
    scales = choose_scales(rows if jury.sample_count > rows.width else unlabelled)
    if not scales.is_plain:
        yield View("scale", (scales,), scales.apply(rows.values))


def _gaussians(view: View, jury: Jury, is_smooth: bool) -> list[Candidate]:
    """The best with one covariance for all classes, and perhaps the best with one for each."""
    units, (count, width) = units_of(view.values, jury), view.values.shape
    # Only among very many columns do the idle ones drown the others. In a smooth spectrum they are
    # needed, to cancel what their neighbours share with them.
    inverse_scales = units.inverse_scales * (
        units.relevance if width > count and not is_smooth else 1
    )
    typical = np.median(jury.sizes) * jury.sample_count / jury.sizes.sum()
    by_class = typical >= LEAST_CLASS_SAMPLES and not is_too_large(
        len(jury.sizes), min(count, width)
    )
    trials = HeldOutGaussians((view.values - units.centre) * inverse_scales, jury, by_class)

    def best_of(trial: Trial, ridges: Any, poolings: Any) -> Candidate:
        at = best_setting(trial.scores, jury, jury.priors)
        ridge, pooling = (float(dial[at]) for dial in np.broadcast_arrays(ridges, poolings))
        shape = Shape(inverse_scales, trials.variance, ridge, pooling)
        odds, relief = (
            fit_odds(trial.scores[at], jury, jury.priors),
            trial.spreads[at] * jury.copies,
        )
        return Candidate(view, units, shape, relief, odds, odds.probabilities(trial.scores[at]))

    ridges = RIDGES[RIDGES <= MOST_SMOOTH_RIDGE] if is_smooth else RIDGES
    found = [best_of(trials.pooled(ridges), ridges, 1)]
    if by_class and _losses(found, jury)[0] > NEGLIGIBLE_LOSS:
        ridge = found[0].shape.ridge
        quadratic = best_of(trials.by_class(ridge), ridge, POOLINGS)
        errors = SCARCE_PROOF if typical < width else PROOF
        found += [quadratic] * _beats(quadratic.probabilities, found[0].probabilities, jury, errors)
    return found


def _curve(guide: Candidate, jury: Jury, is_smooth: bool, most: int = PROTOTYPES) -> Candidate:
    values = guide.view.values
    regression = regression_for(values, guide.units, jury, is_smooth, most)
    scores, fits = regression.held_out(values, jury)
    # The priors are in the fit already.
    allowed = np.sign(jury.priors)
    at = best_setting(scores, jury, allowed)
    odds = fit_odds(scores[at], jury, allowed)
    bend = Bend(regression, regression.ridges[at], fits[at], odds)
    return replace(guide, probabilities=odds.probabilities(scores[at]), bend=bend)


def _beats(one: Floats, other: Floats, jury: Jury, errors: float, least: float = -np.inf) -> bool:
    """Whether these probabilities gain `least`, and so many standard errors, on the others."""
    gains = jury.losses(other) - jury.losses(one)
    error = float(np.sqrt(np.square(gains) @ jury.weights))
    return float(gains @ jury.weights) > max(errors * error, least)


def _losses(candidates: list[Candidate], jury: Jury) -> Floats:
    return np.array([jury.losses(each.probabilities) @ jury.weights for each in candidates])


def _first_least(losses: Floats) -> int:
    """Candidates come from plain to elaborate, and a negligible gain earns nothing."""
    return int(np.argmax(losses <= losses.min() + NEGLIGIBLE_LOSS / 2))


def _shares(candidates: list[Candidate], jury: Jury, keeps_views: bool, errors: float) -> Floats:
    """Boundaries that chance could have ranked either way share the vote, if that helps."""
    losses = _losses(candidates, jury)

    def blend(allowed: Flags) -> tuple[Floats, Floats]:
        least = losses[allowed].min()
        shares = np.exp((least - losses).clip(None, 0) / np.sqrt(least + 1)) * allowed
        shares[shares < min(LEAST_SHARE * shares.sum(), 1)] = 0
        shares /= shares.sum()
        return shares, np.tensordot(shares, [each.probabilities for each in candidates], 1)

    is_simple = np.array([each.bend is None for each in candidates])
    if not keeps_views:
        is_simple = np.arange(len(candidates)) == _first_least(losses[is_simple])
    (simple, of_simple), (full, of_full) = blend(is_simple), blend(np.ones_like(is_simple))
    return full if _beats(of_full, of_simple, jury, errors, LEAST_BLEND_GAIN) else simple
