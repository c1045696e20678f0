"""Leave-one-out in closed form: a row's removal is a rank-one change to one scatter matrix."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeGuard

import numpy as np

from covaria.core.covariance.law import exact_law
from covaria.core.covariance.metric import freedom_and_divisors
from covaria.core.covariance.tail import Law
from covaria.core.linalg.whitening import ample_freedom
from covaria.core.types import Flags, Floats, Integers
from covaria.models.classifier import Classifier, Evidence
from covaria.models.gaussian import Gaussian
from covaria.models.lda import LinearModel
from covaria.models.qda import QDAMethod
from covaria.models.sebestyen import SebestyenModel

# A row is refitted if less than this share of some direction's scatter remains without it. The
# downdate would then lose precision, or the rank would fall.
LEAST_REMAINDER = 1e-6


class LeftOut(NamedTuple):
    scores: Floats
    distances: Floats  # squared Mahalanobis
    valid: Flags


def has_closed_form(model: Classifier) -> TypeGuard[Gaussian]:
    """Not with shrinkage or pooling, where each class depends on all rows through the scales."""
    if not isinstance(model, Gaussian) or not model.is_textbook:
        return False
    if isinstance(model, LinearModel):
        return not model.method.reduced_rank
    if not model.moments.squares.any(axis=1).all():
        return False  # A class with no spread borrows the pooled covariance.
    return isinstance(model, SebestyenModel) or isinstance(model.method, QDAMethod)


def _freedom_and_divisors(model: Gaussian) -> tuple[Floats, Floats]:
    """Of each class's covariance."""
    groups = model.metric.groups
    freedom, divisors = freedom_and_divisors(model.moments.sizes, groups, model.metric.ddof)
    return freedom[groups], divisors[groups]


def leave_one_out(model: Gaussian, values: Floats, codes: Integers) -> LeftOut:
    """Each row's scores and distances under the model fitted without that row."""
    metric, own = model.metric, (np.arange(len(codes)), codes)
    dimension, sizes = metric.dimension, model.moments.counts[codes]
    freedom, divisors = (part[codes] for part in _freedom_and_divisors(model))
    distances = model.mahalanobis(values)
    settings = vars(model.method)
    least = ample_freedom(dimension) if settings["shrinkage"] == "as-needed" else dimension
    with np.errstate(all="ignore"):
        inside, stretch = distances[own], sizes / (sizes - 1)
        remainder = 1 - stretch * inside / divisors
        rescale = (divisors - 1) / divisors
        if isinstance(model, LinearModel):
            _downdate_others(model, distances, codes, inside, stretch / (divisors * remainder))
            distances *= rescale[:, None]
        distances[own] = stretch**2 * inside / remainder * rescale
        log_ratio = np.log(remainder) - dimension * np.log(rescale)
        if isinstance(model, SebestyenModel):
            scores = -model.volumes * (distances + dimension)
            scores[own] *= np.exp(log_ratio / dimension)
        else:
            scores = distances * -0.5
            scores += model.log_priors - metric.log_determinants[metric.groups] / 2
            if not isinstance(model, LinearModel):
                scores[own] -= log_ratio / 2
            if settings["priors"] is None:
                scores[own] -= np.log(stretch)
    return LeftOut(
        scores, distances, (sizes > 1) & (remainder > LEAST_REMAINDER) & (freedom > least)
    )


def _downdate_others(
    model: LinearModel, distances: Floats, codes: Integers, inside: Floats, gains: Floats
) -> None:
    """Add the Sherman-Morrison term. Its dot product follows from three known distances."""
    present, positions = np.unique(codes, return_inverse=True)
    products = distances + inside[:, None]
    products -= model.mahalanobis(model.moments.means[present])[positions]
    products *= products
    products *= gains[:, None] / 4
    distances += products


def left_out_law(model: Gaussian, codes: Integers, targets: Integers) -> Law:
    """The distribution of each row's distance to class `targets`, with the row left out."""
    freedom, divisors = _freedom_and_divisors(model)
    shares_scatter = model.metric.groups[codes] == model.metric.groups[targets]
    with np.errstate(all="ignore"):
        return exact_law(
            model.moments.counts[targets] - (codes == targets),
            freedom[targets] - shares_scatter,
            divisors[targets] - shares_scatter,
            model.metric.dimension,
        )


def left_out_evidence(model: Gaussian, values: Floats, codes: Integers) -> tuple[Evidence, Flags]:
    """The evidence for the rows whose downdate is valid, and a mask of those rows."""
    codes = codes.astype(np.intp)
    scores, distances, valid = leave_one_out(model, values, codes)
    if not valid.all():
        scores, distances, codes = scores[valid], distances[valid], codes[valid]
    laws = partial(model.laws, values)
    return _LeftOutEvidence(scores, distances, distances, laws, model=model, codes=codes), valid


@dataclass(frozen=True, eq=False, kw_only=True)
class _LeftOutEvidence(Evidence):
    """If the model's distances have an exact distribution, each row gets its leave-one-out one."""

    model: Gaussian
    codes: Integers

    def _law_of(self, rows: Integers, codes: Integers) -> tuple[Law, Integers]:
        if self.model.has_exact_law:
            return left_out_law(self.model, self.codes[rows], codes), np.arange(len(rows))
        return super()._law_of(rows, codes)

    def reaches(self, alpha: float) -> Flags:
        if not self.model.has_exact_law:
            return super().reaches(alpha)
        # All classes share a scatter or none do, so each has two limits: for its own rows, and for
        # those that have left any other.
        targets = np.arange(self.squares.shape[1])
        own, other = (
            left_out_law(self.model, np.roll(targets, by), targets).limits(alpha) for by in (0, 1)
        )
        return np.asarray(self.squares <= np.where(self.codes[:, None] == targets, own, other))
