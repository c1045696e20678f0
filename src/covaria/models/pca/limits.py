"""Whether a new row fits a PCA model: its distance within the components, and outside them."""

from typing import NamedTuple

import numpy as np

from covaria.core.arrays.blocks import block_rows, minus, to_host
from covaria.core.arrays.inputs import LARGEST, refuse_non_finite
from covaria.core.arrays.threads import spans
from covaria.core.covariance.law import FLaw, exact_law
from covaria.core.errors import InputError
from covaria.core.types import Array, Floats
from covaria.models.pca.components import PrincipalComponents


class Diagnostics(NamedTuple):
    """A p-value is the chance that a new row like the fitted ones lies at least as far out."""

    t_squared: Floats
    t_squared_p: Floats
    q: Floats  # the squared residual distance
    q_p: Floats


class Ellipsoid(NamedTuple):
    """The axes and radii are in scaled columns, where the model scales them."""

    centre: Floats
    axes: Floats
    radii: Floats


def _t_squared_law(model: PrincipalComponents) -> FLaw:
    size = np.array([model.size])
    return exact_law(size, size - 1, size - 1, max(model.rank, 1))


def _q_law(model: PrincipalComponents) -> FLaw:
    """Box's scaled chi-square from the dropped eigenvalues, allowing for their being estimates."""
    dropped, size, rank = model.spectrum[len(model.variances) :], model.size, model.rank
    total, spare = float(dropped.sum()), size - 1 - rank
    if total == 0 or spare <= 1:
        # The fitted rows show no residual, so any beyond rounding is untypical, if they could have.
        return FLaw(
            np.array([_rounding(model) if spare > 1 else np.inf]), np.ones(1), np.full(1, 1e3)
        )
    unbiased = (
        (float(dropped @ dropped) - total**2 / spare) * spare**2 / ((spare - 1) * (spare + 2))
    )
    missed = rank * (total / spare) ** 2
    effective = np.clip([total**2 / max(unbiased + missed, 1e-300)], 1, model.moments.width - rank)
    # The components absorb part of the fitted rows' noise, and miss as much of a new row's signal.
    mean = total * (size + 1) / size * (size - 1 + rank) / spare
    return FLaw(np.array([mean]), effective, effective * spare)


def diagnose(model: PrincipalComponents, values: Array) -> Diagnostics:
    t_squared, q = _distances(model, values)
    return Diagnostics(
        t_squared, _t_squared_law(model).typicality(t_squared), q, _q_law(model).typicality(q)
    )


def log_densities(model: PrincipalComponents, values: Array) -> Floats:
    """Under the Gaussian law with `model.covariance()`; within its span, if that is singular."""
    t_squared, q = _distances(model, values)
    terms = t_squared + np.log(2 * np.pi * model.variances[: model.rank]).sum()
    terms += 0 if model.scales is None else 2 * np.log(model.scales).sum()
    if noise := model.noise_variance:
        terms += q / noise + (model.moments.width - model.rank) * np.log(2 * np.pi * noise)
    else:
        terms[q > _rounding(model)] = np.inf
    return np.asarray(terms / -2)


def _rounding(model: PrincipalComponents) -> float:
    """The Q that rounding alone may give a row."""
    return (1e3 * model.moments.resolution) ** 2 * model.total_variance + 1e-100


def _distances(model: PrincipalComponents, values: Array) -> tuple[Floats, Floats]:
    """T-squared and Q."""
    count, width = values.shape
    t_squared, q = np.empty(count), np.empty(count)
    components, variances = model.components[: model.rank], model.variances[: model.rank]
    for part in spans(count, block_rows(components, 8 * width, least=16)):
        centred = minus(to_host(values[part, ...]), model.moments.mean)
        if not (np.abs(centred) < LARGEST).all():
            refuse_non_finite(values, model.moments.features)
        centred /= 1.0 if model.scales is None else model.scales
        scores = centred @ components.T
        t_squared[part] = scores**2 @ (1 / variances)
        centred -= scores @ components
        q[part] = 0 if model.rank == width else np.vecdot(centred, centred)
    return t_squared, q


def limits(model: PrincipalComponents, coverage: float = 0.95) -> tuple[float, float]:
    """The T-squared and the Q below which this share of new rows falls."""
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, not {coverage!r}.")
    t_squared, q = (
        float(law.limits(1 - coverage)[0]) for law in (_t_squared_law(model), _q_law(model))
    )
    return t_squared, q


def ellipsoid(model: PrincipalComponents, coverage: float = 0.95) -> Ellipsoid:
    """The region of the kept components that holds this share of new Gaussian rows."""
    radii = np.sqrt(model.variances * limits(model, coverage)[0])
    return Ellipsoid(model.moments.mean.copy(), model.components.copy(), radii)
