"""Grouped discriminants: classes of like shape share a covariance, between LDA and QDA.

The rule that finds the groups is this project's own. Average linkage joins the classes by their
Bhattacharyya distance,

    (m_1 - m_2)' C^-1 (m_1 - m_2) / 8 + log(det C / sqrt(det C_1 det C_2)) / 2,

where C is the mean of the two covariances. Each cut of the tree is scored by the marginal
likelihood of the classes' scatters, under an inverse Wishart prior on each group's covariance.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral

import numpy as np

from covaria.core.arrays.threads import in_parallel
from covaria.core.covariance.axes import discriminant_axes
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import Space, space_of
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage, estimate_shrinkage, shrink
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Linear, map_rows
from covaria.core.types import Array, Floats, Integers
from covaria.core.wording import in_words
from covaria.models.gaussian import check_ddof, measure_classes
from covaria.models.given import GIVEN_KEYS
from covaria.models.method import Method
from covaria.models.priors import Priors, priors_for
from covaria.models.qda import QuadraticModel

# Every pair of classes is compared.
MOST_CLASSES = 1000
# The REFINED_CUTS coarsest cuts are refined, within these limits on moves and passes.
REFINED_CUTS, MOST_MOVES, MOST_PASSES = 4, 200, 3


@record("grouped", "n_groups priors shrinkage ddof groups", eq=True)
class GroupedMethod(Method["GroupedModel"]):
    name, title = "grouped", "grouped discriminant analysis"

    n_groups: int | str = "auto"
    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    groups: tuple[int, ...] | None = None  # each class's, once settled

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_ddof(self.ddof)
        count = self.n_groups
        if count != "auto" and not (isinstance(count, Integral) and int(count) >= 1):
            raise InputError(f"n_groups must be 'auto' or a count from 1 up, not {count!r}.")

    def fit(self, summary: Summary) -> "GroupedModel":
        moments = summary.moments
        priors = priors_for(self.priors, moments)
        moments.require_class_scatter()
        shrinkage = check_shrinkage(self.shrinkage)
        space = space_of(moments, pooled=False, textbook=shrinkage == 0)
        if self.groups is not None and len(self.groups) == len(priors):
            groups = np.array(self.groups)
        else:
            groups = choose_groups(space, None if self.n_groups == "auto" else int(self.n_groups))
        metric, held_out = measure_classes(summary, groups, shrinkage, space, ddof=self.ddof)
        settled = replace(self, groups=tuple(groups.tolist()))
        return GroupedModel(settled, moments, metric, priors, held_out)


@record("grouped model", GIVEN_KEYS)
class GroupedModel(QuadraticModel):
    """One group is LDA, and a group for each class is QDA."""

    method: GroupedMethod

    @cached_property
    def feature_kernel(self) -> Linear:
        """The features that separate the groups, then those that separate each group's classes."""
        metric, moments = self.metric, self.moments
        weights = np.maximum(self.priors, 1e-12)
        members = metric.groups == np.arange(len(metric.maps))[:, None]
        parts = []
        if len(members) > 1:
            shrinkage = check_shrinkage(self.method.shrinkage)
            one_group = np.zeros_like(metric.groups)
            pooled = fit_metric(self.space(), self.classes, one_group, shrinkage, ddof=metric.ddof)
            mixes = members * weights / (members @ weights)[:, None]
            means = (mixes @ metric.means, mixes @ moments.means)
            parts.append(
                discriminant_axes(metric.standardiser, pooled.maps[0], *means, members @ weights)
            )
        for sphering, own in zip(metric.maps, members, strict=True):
            if own.sum() > 1:
                means = (metric.means[own], moments.means[own])
                parts.append(discriminant_axes(metric.standardiser, sphering, *means, weights[own]))
        offsets = np.concatenate([part.features @ (moments.mean - part.centre) for part in parts])
        features = np.concatenate([part.features for part in parts])
        return Linear(moments.mean, features, offsets, moments.spreads)

    def describe(self) -> list[str]:
        members = (self.classes[self.metric.groups == g] for g in range(len(self.metric.maps)))
        groups = in_words(f"({in_words(each)})" for each in members)
        return [f"The groups are {groups}.", *super().describe()]

    def transform(self, values: Array) -> Array:
        return map_rows(values, self.feature_kernel, names=self.moments.features, like_input=True)


def choose_groups(space: Space, count: int | None) -> Integers:
    """Each class's group, from the cut of a tree with the greatest marginal likelihood.

    One tree joins classes by their Bhattacharyya distance. A second, by its shape term alone, wins
    where it is clearly likelier, since alike classes need not be neighbours.
    """
    from scipy.cluster.hierarchy import cut_tree, linkage

    class_count = len(space.sizes)
    if class_count > MOST_CLASSES or (count or 0) > class_count:
        raise InputError(
            f"There are {class_count} classes. Grouping takes at most {MOST_CLASSES}, and "
            "n_groups cannot exceed their number."
        )
    if count in (1, class_count):
        return np.arange(class_count) % count
    one_group = np.zeros(class_count, np.intp)
    sphering = fit_metric(space, one_group, one_group, "as-needed").maps[0]
    scatter, means = sphering @ space.scatter @ sphering.T, space.means @ sphering.T
    location, shape = bhattacharyya_terms(means, scatter, space.class_freedom)
    likelihood = _MarginalLikelihood(scatter, space.class_freedom)

    def cuts(distances: Floats) -> Integers:
        every = cut_tree(linkage(distances.clip(0), "average")).T[::-1]
        return every if count is None else every[count - 1 : count]

    near = likelihood.best(cuts(location + shape))
    by_shape = cuts(shape)
    alike = likelihood.best([*by_shape, *map(likelihood.improved, by_shape[:REFINED_CUTS])])
    # Of the many ways to divide the classes freely, some fit well by chance.
    groups = alike if likelihood.of(alike) > likelihood.of(near) + class_count / 2 else near
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[groups])


def bhattacharyya_terms(means: Floats, scatter: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """For each pair of classes, the parts of their distance due to their means and to shape."""
    covariances = scatter / freedom.clip(1)[:, None, None]
    size = means.shape[1]
    covariances = shrink(covariances, estimate_shrinkage(covariances, freedom, size), size)[0]
    own = np.linalg.slogdet(covariances)[1]

    def from_class(first: int) -> tuple[Floats, Floats]:
        average = (covariances[first] + covariances[first + 1 :]) / 2
        gaps = means[first + 1 :] - means[first]
        location = np.vecdot(gaps, np.linalg.solve(average, gaps[:, :, None])[:, :, 0]) / 8
        return location, np.linalg.slogdet(average)[1] / 2 - (own[first] + own[first + 1 :]) / 4

    location, shape = zip(*in_parallel(from_class, range(len(means) - 1)), strict=True)
    return np.concatenate(location), np.concatenate(shape)


class _MarginalLikelihood:
    """The log marginal likelihood of the scatters, under a vague prior on each covariance.

    The prior is an inverse Wishart with v = d + 2 degrees of freedom and the scale v s I, on
    whitened columns, for the best of the `SIZES` s. A group's scatter S with n degrees of freedom
    then adds

        log G((v + n) / 2) - log G(v / 2) + (v log det(v s I) - (v + n) log det(v s I + S)) / 2,

    where G is the multivariate gamma function.
    """

    SIZES = np.logspace(-3, 1, 13)[:, None]
    # In nats. A class of one row fits every group alike, and rounding must not choose for it.
    TIE = 1e-4

    def __init__(self, scatter: Floats, freedom: Floats) -> None:
        self.scatter, self.freedom = scatter, freedom
        self.known: dict[bytes, Floats] = {}

    def of(self, groups: Integers) -> float:
        members = groups == np.arange(groups.max() + 1)[:, None]
        return float(np.max(sum(self._of_group(own) for own in members)))

    def best(self, candidates: Sequence[Integers] | Integers) -> Integers:
        """The first of the candidates with the greatest likelihood."""
        scores = np.array([self.of(groups) for groups in candidates])
        return candidates[int(np.argmax(scores >= scores.max() - self.TIE))]

    def improved(self, groups: Integers) -> Integers:
        """Move one class at a time to another group, while that gains. No group empties."""
        best, score, count = groups, self.of(groups), int(groups.max()) + 1
        if count * len(groups) > MOST_MOVES:
            return groups
        for _ in range(MOST_PASSES):
            start = score
            for code, group in product(range(len(groups)), range(count)):
                moved = np.where(np.arange(len(groups)) == code, group, best)
                if (moved == best[code]).any() and (gained := self.of(moved)) > score + self.TIE:
                    best, score = moved, gained
            if score == start:
                break
        return best

    def _of_group(self, members: Integers) -> Floats:
        from scipy.special import multigammaln

        key = members.tobytes()
        if key not in self.known:
            size = self.scatter.shape[1]
            before = size + 2.0
            after = before + self.freedom[members].sum()
            values = np.linalg.eigvalsh(self.scatter[members].sum(axis=0)).clip(0)
            prior = before * self.SIZES
            self.known[key] = (
                multigammaln(after / 2, size)
                - multigammaln(before / 2, size)
                + (before * np.log(prior) - after * np.log(prior + values)).sum(axis=1) / 2
            )
        return self.known[key]
