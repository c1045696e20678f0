"""The exact merge of two sets of moments, and its inverse.

For counts n1 and n2 whose means differ by g, the scatter is `S1 + S2 + g g' n1 n2 / (n1 + n2)`.
Chan, Golub and LeVeque (1983), Algorithms for computing the sample variance, The American
Statistician 37, 242-247.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.arrays.labels import encode, union
from covaria.core.errors import InputError, check_matrices
from covaria.core.types import Floats, Integers, Labels


class ClassStatistics(NamedTuple):
    classes: Labels | None
    counts: Floats
    means: Floats
    scatter: Floats  # a matrix for each class, one pooled, or a diagonal for each class


def checked_statistics(
    classes: Any, counts: Any, means: Any, scatter: Any, names: Names
) -> ClassStatistics:
    """Validate statistics that were computed elsewhere, and sort their classes."""
    counts, means = np.array(counts, float, ndmin=1), np.array(means, float, ndmin=2)
    scatter, (size, width) = np.array(scatter, float, ndmin=3), means.shape[:2]
    found, codes = (None, np.arange(1)) if classes is None else encode(classes, size)
    if not (
        counts.shape == (size,) == codes.shape
        and (found is None or len(found) == size)
        and scatter.shape in ((1, width, width), (size, width, width))
        and (names is None or len(names) == width)
        and all(np.isfinite(part).all() for part in (counts, means, scatter))
        and counts.min() > 0
        and np.allclose(scatter, scatter.mT, rtol=1e-6, atol=0)
    ):
        raise InputError(
            "For K distinct classes and d columns, give K positive counts, K x d means, and "
            "one or K symmetric d x d scatter matrices, all finite."
        )
    order = codes.argsort()
    scatter = scatter if len(scatter) < size else scatter[order]
    return ClassStatistics(found, counts[order], means[order], scatter)


def merge(first: ClassStatistics, second: ClassStatistics, pooled: bool) -> ClassStatistics:
    """The statistics of the rows of both.

    Negative counts and scatter in `second` take its rows out of `first`, and any class they empty.
    """
    classes, (size, width) = first.classes, first.means.shape
    ours: slice | Integers = slice(None)
    theirs: slice | Integers = slice(None)
    others = second.classes
    if classes is not None and others is not None and not np.array_equal(classes, others):
        merged = union(classes, others)
        ours, theirs = merged.searchsorted(classes), merged.searchsorted(others)
        classes, size = merged, len(merged)
    counts, added, means = np.zeros(size), np.zeros(size), np.empty((size, width))
    counts[ours], added[theirs] = first.counts, second.counts
    means[theirs] = second.means
    means[ours] = first.means
    gaps = np.zeros_like(means)
    gaps[theirs] = second.means - means[theirs]
    totals = counts + added
    left = totals > 1e-9 * counts
    share = added / np.where(left, totals, np.inf)
    means += gaps * share[:, None]
    gaps *= np.sqrt(np.abs(counts * share))[:, None]
    if first.scatter.ndim == 2:
        scatter = gaps**2
    else:
        check_matrices(1 if pooled else size, width)
        scatter = (gaps.T @ gaps)[None] if pooled else gaps[:, :, None] * gaps[:, None, :]
    if second.counts[0] < 0:
        scatter *= -1
    scatter[slice(None) if pooled else ours] += first.scatter
    scatter[slice(None) if pooled else theirs] += second.scatter
    if classes is None or left.all():
        return ClassStatistics(classes, totals, means, scatter)
    return ClassStatistics(
        classes[left], totals[left], means[left], scatter if pooled else scatter[left]
    )
