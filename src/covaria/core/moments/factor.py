"""A factor of the scatter that holds none of the rows."""

import hashlib
from dataclasses import replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.types import Floats

# Rows are turned together in sets of up to this many, so that the work grows with their number.
MOST_TURNED = 512


def turned(rows: Rows, means: Floats) -> Rows:
    """Made-up rows with the same counts, means and scatters: random blends of each class's rows.

    The rotation is drawn from a digest of the rows, so it repeats, but only for one who has them.
    One row is its own mean, and two follow from their mean and scatter.
    """
    values = np.empty(rows.values.shape, np.float32 if rows.values.dtype.char == "f" else float)
    order = rows.codes.argsort(kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(rows.codes[order])) + 1)
    roots = np.sqrt(rows.frequencies)
    for mean, members in zip(means, classes, strict=True):
        for index in np.array_split(members, -(-len(members) // MOST_TURNED)):
            deviations = np.subtract(rows.values[index], mean, order="C")
            seed = int.from_bytes(hashlib.sha256(deviations.data).digest())
            blend = _rotation_about(roots[index], seed) * roots[index] / roots[index, None]
            values[index] = blend @ deviations + mean
    weights = None if rows.weights is None else rows.weights[order]
    return replace(
        rows, values=values[order], codes=rows.codes[order], weights=weights, replicates=None
    )


def _rotation_about(axis: Floats, seed: int) -> Floats:
    """A random orthogonal matrix that leaves `axis` as it is."""
    random = np.random.default_rng(seed)

    def frame() -> Floats:
        vectors = random.standard_normal((len(axis), len(axis)))
        vectors[:, 0] = axis
        basis, triangle = np.linalg.qr(vectors)
        return np.asarray(basis * np.sign(triangle.diagonal()))

    return frame() @ frame().T
