"""The exact merge of two sets of moments."""

from typing import TYPE_CHECKING

import numpy as np

from covaria.core.arrays.labels import union
from covaria.core.errors import InputError, listing
from covaria.core.limits import check_matrices
from covaria.core.types import Floats, Integers, Labels

if TYPE_CHECKING:
    from covaria.core.moments.moments import Moments


def check_alike(first: "Moments", second: "Moments") -> None:
    if first.width != second.width:
        raise InputError(f"Moments of {first.width} and of {second.width} columns cannot merge.")
    if first.features and second.features and first.features != second.features:
        raise InputError(
            f"The columns differ: {listing(first.features)} against {listing(second.features)}. "
            "Give the same columns in the same order."
        )
    if (first.classes is None) != (second.classes is None):
        raise InputError("Moments with labels cannot merge with moments without them.")


def merge(
    first: "Moments", second: "Moments", pooled: bool
) -> tuple[Labels | None, Floats, Floats, Floats]:
    """Scatters add, plus `n1 n2 / (n1 + n2)` times the square of the gap between the means."""
    classes, size = first.classes, len(first.counts)
    ours: slice | Integers = slice(None)
    theirs: slice | Integers = slice(None)
    others = second.classes
    if classes is not None and others is not None and not np.array_equal(classes, others):
        merged = union(classes, others)
        ours, theirs = merged.searchsorted(classes), merged.searchsorted(others)
        classes, size = merged, len(merged)
    check_matrices(1 if pooled else size, first.width)
    counts, added, means = np.zeros(size), np.zeros(size), np.empty((size, first.width))
    counts[ours], added[theirs] = first.counts, second.counts
    means[theirs] = second.means
    means[ours] = first.means
    gaps = np.zeros_like(means)
    gaps[theirs] = second.means - means[theirs]
    share = added / (counts + added)
    means += gaps * share[:, None]
    gaps *= np.sqrt(counts * share)[:, None]
    if pooled:
        scatter = gaps.T @ gaps + first.matrices(pooled) + second.matrices(pooled)
    else:
        scatter = gaps[:, :, None] * gaps[:, None, :]
        scatter[ours] += first.matrices()
        scatter[theirs] += second.matrices()
    return classes, counts + added, means, scatter
