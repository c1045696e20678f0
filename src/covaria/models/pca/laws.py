"""The distributions of a new row's T-squared and Q under a PCA model.

Both are estimated from leave-one-out distances, as `tail` describes. Hotelling's (1931) exact
distribution of T-squared is used unless those distances reject it. A model without rows simulates
Gaussian ones.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from covaria.core.arrays.blocks import block_rows, minus, to_host
from covaria.core.arrays.inputs import LARGEST, refuse_non_finite
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import row_keys
from covaria.core.arrays.threads import spans
from covaria.core.covariance.bounds import Bounds, bounds_of
from covaria.core.covariance.law import exact_law, is_contradicted
from covaria.core.covariance.space import Standardiser, space_of, standardiser_of
from covaria.core.covariance.tail import Law, are_few, far_out, law_of_distances, moved_alike
from covaria.core.linalg.whitening import AMPLE_FREEDOM
from covaria.core.moments.folds import assign_folds, measure_some, members_of, training_moments
from covaria.core.moments.moments import Moments
from covaria.core.moments.principal import Eigensystem
from covaria.core.moments.summary import CALIBRATION_ROWS, drawn_for_calibration
from covaria.core.records import record
from covaria.core.types import Array, Floats, Integers

if TYPE_CHECKING:
    from covaria.models.pca.components import PrincipalComponents

# Beyond these sizes, refitting without REFIT_ROWS rows is far cheaper than the whole spectrum.
MOST_SPECTRUM, MOST_VALUES, REFIT_ROWS = 1500, 2**26, 400
SAMPLE_FOLDS = 10
# Quadrature nodes for the contour integral, dense near the real axis. The error is about 1e-6.
STEP = 0.6
TANGENTS = np.exp(np.arange(-16, 16.1, STEP))


@record("pca laws", "t_squared q bounds")
class Laws:
    """The null distributions of T-squared and Q. None where there is no such test."""

    t_squared: Law | None
    q: Law | None
    bounds: Bounds | None

    def moved_alike(self, before: "Laws", after: "Laws") -> "Laws":
        """With the corrections that another fit's laws got, and bounds only if that has some."""
        tests = ((self.t_squared, before.t_squared, after.t_squared), (self.q, before.q, after.q))
        t_squared, q = (
            moved_alike(law, old, new) if law and old and new and new.ranks else law
            for law, old, new in tests
        )
        return Laws(t_squared, q, after.bounds and self.bounds)


def distances(model: "PrincipalComponents", values: Array) -> tuple[Floats, Floats]:
    """T-squared, the sum of squared scores over their variances; and Q, the squared residual."""
    components, variances = model.components[: model.rank], model.variances[: model.rank]
    t_squared, q = [np.empty(0)], [np.empty(0)]
    for block in _centred(model, values):
        scores = block @ components.T
        t_squared.append(scores**2 @ (1 / variances))
        block -= scores @ components
        q.append(np.vecdot(block, block) if model.rank < block.shape[1] else np.zeros(len(block)))
    return np.concatenate(t_squared), np.concatenate(q)


def _centred(model: "PrincipalComponents", values: Array) -> Iterator[Floats]:
    """Blocks of the rows, centred and scaled as the model's were."""
    count, width = values.shape
    for part in spans(count, block_rows(model.components, 8 * width, least=16)):
        centred = minus(to_host(values[part, ...]), model.moments.mean)
        if not (np.abs(centred) < LARGEST).all():
            refuse_non_finite(values, model.moments.features)
        yield centred if model.scales is None else centred / model.scales


def laws_of(model: "PrincipalComponents", sample: Rows | None) -> Laws:
    moments, kept, size = model.moments, model.rank, model.size
    if not kept:
        still = Standardiser(moments.mean, np.zeros(moments.width))
        return Laws(None, None, None if model.total_variance else bounds_of(still, moments, None))
    if (
        sample is not None
        and sample.replicates is not None
        and 2 < sample.sample_count < len(sample)
    ):
        return _by_samples(model, sample, sample.replicates)
    rows = sample and drawn_for_calibration(sample)
    standardiser, most = standardiser_of(moments)[0], min(moments.row_count, moments.width)
    is_large = most > MOST_SPECTRUM or (most > 100 and most * moments.width > MOST_VALUES)
    if is_large and rows is not None and model.noise_variance and kept < most / 2:
        return Laws(*_by_refitting(model, rows), bounds_of(standardiser, moments, rows))

    spectrum = Eigensystem(moments, None if model.scales is None else 1 / model.scales, None)
    variances = spectrum.values[spectrum.values > 0] * moments.weight_scale / (size - 1)
    rank, varying = len(variances), len(standardiser.varying)
    if rank < min(varying, size / AMPLE_FREEDOM):
        standardiser = space_of(moments, pooled=True, textbook=True).standardiser
    bounds = bounds_of(standardiser, moments, rows)
    # Where all components are kept of too few rows, a new row still has a residual.
    has_q = kept < rank or (rank < varying and (bounds is None or bounds.basis is None))

    sizes = np.array([size])
    hotelling = exact_law(sizes, np.maximum(sizes - 1, kept), sizes - 1, kept)
    if not has_q and (rows is None or size <= rank + 1):
        return Laws(hotelling, None, bounds)

    squares, weights = _squared_scores(model, rows, spectrum, variances)
    if not has_q:
        t_squared = left_out_mahalanobis(squares, variances, size)
        return Laws(_law_of(t_squared, weights, hotelling), None, bounds)
    t_squared, q = left_out_distances(squares, variances, min(kept, rank - 1), size)
    if kept >= rank > 1:
        # The fit has one component more than the others' rows, and one direction fewer outside.
        t_squared *= rank / (rank - 1) * (varying - rank + 2) / (varying - rank + 1)
    stretch = 1.0 if model.scales is None else _scaling_stretch(model, rows)
    return Laws(
        _law_of(t_squared * stretch, weights, hotelling), _law_of(q * stretch, weights), bounds
    )


def _law_of(found: Floats, weights: Floats, exact: Law | None = None) -> Law:
    """Fit a law to held-out distances, ignoring a few gross outliers. `exact` is preferred."""
    codes = np.zeros(len(found), np.intp)
    if are_few(far := far_out(codes, found)):
        weights = weights * ~far
    if exact is not None and not is_contradicted(exact, codes, found, weights):
        return exact
    return law_of_distances(codes, found, 1, weights)


def _squared_scores(
    model: "PrincipalComponents", rows: Rows | None, spectrum: Eigensystem, variances: Floats
) -> tuple[Floats, Floats]:
    """The rows' squared scores on all components with variance, and their weights."""
    if rows is None:
        return simulated_squares(variances, model.size, CALIBRATION_ROWS), np.ones(CALIBRATION_ROWS)
    axes = spectrum.axes(len(variances))
    scores = np.concatenate([block @ axes.T for block in _centred(model, rows.values)])
    return scores**2, rows.frequencies * model.moments.weight_scale


def _scaling_stretch(model: "PrincipalComponents", rows: Rows | None) -> Floats | float:
    """The factor by which a row's squared length grows if columns are scaled without it."""
    size, stretches = model.size, []
    if rows is None:
        return (size - 1) / max(size - 3, 1)
    for block in _centred(model, rows.values):
        squares = block**2
        variances = (size - 1 - squares * size / (size - 1)) / max(size - 2, 1)
        stretches.append((squares / variances.clip(0.01)).sum(1) / squares.sum(1).clip(1e-300))
    return np.concatenate(stretches)


def _by_samples(model: "PrincipalComponents", rows: Rows, units: Integers) -> Laws:
    """Calibrate on folds of whole samples or runs, each measured by a refit without it."""
    rows = rows.unlabelled()
    tests, found = members_of(assign_folds(rows, SAMPLE_FOLDS, 0)), np.empty((2, len(rows)))
    for test, rest in zip(tests, training_moments(rows, tests, pooled=True), strict=True):
        kept = min(model.rank, rest.row_count - 1)
        found[:, test] = distances(
            replace(model.method, n_components=kept).fit_moments(rest), rows.values[test]
        )
    # Use one row per sample or run, so that the fit has the true number of independent rows.
    firsts = np.unique(units, return_index=True)[1]
    usual = laws_of(model, replace(rows, replicates=None))
    t_squared, q = (_law_of(each[firsts], np.ones(len(firsts))) for each in found)
    return Laws(t_squared, usual.q and q, usual.bounds)


def _by_refitting(model: "PrincipalComponents", rows: Rows) -> tuple[Law, Law]:
    moments, count = model.moments, min(REFIT_ROWS, model.moments.row_count // 8)
    span = moments.scatter.span(None)
    rows = (span.rows if span else rows).unlabelled()
    order = row_keys(rows.values).argsort()
    held = rows.take(order[:count])
    if span:
        rest = Moments.of_rows(rows.take(order[count:]), True, keep=True, owned=True)
    else:
        rest = moments.minus(measure_some(rows, order[:count], pooled=True))
    refit = replace(model.method, n_components=model.rank).fit_moments(rest)
    weights = held.frequencies * moments.weight_scale
    t_squared, q = distances(refit, held.values)
    return _law_of(t_squared, weights), _law_of(q, weights)


def left_out_distances(
    squares: Floats, variances: Floats, kept: int, size: float
) -> tuple[Floats, Floats]:
    """Each row's leave-one-out T-squared and Q, without refitting.

    `squares` are the squared scores on all components with variance, of which fewer than all must
    be `kept`. Leaving a row out subtracts `r z z'` from the scatter, whose resolvent follows from
    the Sherman-Morrison formula. Its eigenvalues interlace with the fitted ones, so for every row
    the circle through the first dropped eigenvalue separates the kept components from the rest.
    Both distances are contour integrals round that circle: two matrix products for all rows.
    """
    radius = variances[kept]
    points = (1 + 1j * TANGENTS) / (1 - 1j * TANGENTS)
    arcs = 2 * STEP / np.pi * TANGENTS / (1 + TANGENTS**2)
    inverses = 1 / (variances[:, None] - radius * points)
    forms = squares @ inverses.real + 1j * (squares @ inverses.imag)
    forms /= 1 - forms * (size / (size - 1) ** 2)
    stretch = (size / (size - 1)) ** 2  # The mean moves away from the row.
    t_squared = forms.real @ arcs * stretch * (size - 2) / (size - 1)
    return t_squared.clip(0), ((forms * points).real @ arcs * -radius * stretch).clip(0)


def left_out_mahalanobis(squares: Floats, variances: Floats, size: float) -> Floats:
    """T-squared where every component is kept, from each row's leverage h.

    It is a multiple of h / (1 - h), here scaled to the fit that has all `size` rows.
    """
    leverages = squares @ (1 / variances) * size / (size - 1) ** 2
    spare = size - len(variances)
    return np.asarray(leverages / (1 - leverages).clip(1e-12) * size * (spare - 1) / spare)


def simulated_squares(variances: Floats, size: float, count: int) -> Floats:
    """Squared scores such as the rows of a Gaussian table with these variances have."""
    random = np.random.default_rng(0)
    squares = random.standard_normal((count, len(variances))) ** 2
    rest = 2 * random.standard_gamma(max(size - 1 - len(variances), 0) / 2, count)
    return np.asarray(
        squares / (squares.sum(axis=1) + rest)[:, None] * variances * (size - 1) ** 2 / size
    )
