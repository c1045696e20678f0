"""Whether a new row fits a PCA model: its distance within the components, and outside them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.counts import fewest_reaching
from covaria.core.types import Array, Flags, Floats
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.laws import distances

WORTHY_SHARE = 0.95


class Diagnostics(NamedTuple):
    """A p-value is the chance that a new row like the fitted ones lies at least as far out.

    It is NaN where there is no test, as for Q when the components leave nothing out. A row that
    differs in a constant column, or breaks an exact linear relation, has a `q_p` of 0.

    Attributes
    ----------
    t_squared, t_squared_p : arrays of shape (n_samples,)
        Hotelling's T-squared, which sums the squared scores over their variances, and its p-value.
    q, q_p : arrays of shape (n_samples,)
        The squared distance from the kept components, and its p-value.
    """

    t_squared: Floats
    t_squared_p: Floats
    q: Floats
    q_p: Floats


class Ellipsoid(NamedTuple):
    """The region of the kept components that holds a given share of new rows.

    Attributes
    ----------
    centre : array of shape (n_features,)
        The mean of the fitted rows.
    axes, radii : arrays of shapes (n_components, n_features) and (n_components,)
        Unit vectors, and the half-lengths along them; in scaled columns, if the model scales them.
    """

    centre: Floats
    axes: Floats
    radii: Floats


def diagnose(
    model: PrincipalComponents, values: Array, is_fitted: Flags | bool = False
) -> Diagnostics:
    """`is_fitted` flags the rows that the model was fitted to.

    Their T-squared is larger than new rows' where the columns are many, and at most (n - 1)^2 / n.
    So it is also tested against its own Beta null (Tracy, Young and Mason 1992).
    """
    (t_squared, q), laws = distances(model, values), model.laws
    t_squared_p, q_p = (
        law.typicality(found) if law else np.full(len(found), np.nan)
        for law, found in ((laws.t_squared, t_squared), (laws.q, q))
    )
    if np.any(is_fitted):
        from scipy.special import betaincc

        size, spare = model.size, max(model.size - model.rank - 1, 0)
        leverages = (t_squared * size / (size - 1) ** 2).clip(0, 1)
        own = betaincc(model.rank / 2, spare / 2, leverages) if spare else 1.0
        t_squared_p = np.where(is_fitted, np.maximum(t_squared_p, own), t_squared_p)
    if not model.noise_variance:
        q_p[q <= _rounding(model)] = np.nan
    if laws.bounds:
        q_p[laws.bounds.outside(values)] = 0
    return Diagnostics(t_squared, t_squared_p, q, q_p)


def log_densities(model: PrincipalComponents, values: Array) -> Floats:
    """The Gaussian log density with `model.covariance()`; in its span, if it is singular."""
    t_squared, q = distances(model, values)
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


def limits(model: PrincipalComponents, coverage: float = 0.95) -> tuple[float, float]:
    """The T-squared and the Q below which this share of new rows falls; NaN without a test."""
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, not {coverage!r}.")
    laws = model.laws.t_squared, model.laws.q
    t_squared, q = (float(law.limits(1 - coverage)[0]) if law else np.nan for law in laws)
    return t_squared, q


def ellipsoid(model: PrincipalComponents, coverage: float = 0.95) -> Ellipsoid:
    """The region of the kept components that holds this share of new rows."""
    radii = np.sqrt(model.variances * np.nan_to_num(limits(model, coverage)[0]))
    return Ellipsoid(model.moments.mean.copy(), model.components.copy(), radii)


def worth_keeping(model: PrincipalComponents) -> PrincipalComponents:
    """The fewest components that hold nearly all the variance, and two to draw.

    Where there are more, some are always dropped: Q can flag only what the components leave out.
    """
    count = min(fewest_reaching(model.shares, WORTHY_SHARE), model.rank - 1)
    count = max(count, min(2, model.rank), 1)
    return replace(
        model,
        method=replace(model.method, n_components=count),
        components=model.components[:count].copy(),
        variances=model.variances[:count],
    )
