"""Validated rows with their classes and weights: the input of a scan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np

from covaria.core.arrays.blocks import take_rows, to_host, where_computed
from covaria.core.arrays.inputs import Names, as_matrix, as_weights
from covaria.core.arrays.labels import code_type, encode, union
from covaria.core.arrays.stand_ins import Sparse, stacked
from covaria.core.errors import InputError
from covaria.core.records import record
from covaria.core.types import Array, Flags, Floats, Integers, Labels


@record("rows", "values classes codes weights features replicates ids samples")
class Rows:
    values: Array
    classes: Labels | None
    codes: Integers  # positions in `classes`; all 0 without labels
    weights: Floats | None = None
    features: Names = None
    replicates: Integers | None = None  # equal for rows that are held out together
    ids: Any = None  # a series of the rows' names, for a batch of a table as it was read
    samples: Integers | None = None  # equal for those of them that are also judged by their mean

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None, replicates: Any = None) -> Self:
        values, features = as_matrix(X)
        values, count = where_computed(values), values.shape[0]
        classes, codes = (None, np.zeros(count, np.uint8)) if y is None else encode(y, count)
        if replicates is not None:
            try:
                names, positions = encode(replicates, count)
            except InputError as error:
                raise InputError(f"In `replicates`: {error}") from None
            replicates = sample_keys([*map(str, names.tolist())])[positions]
        return cls(values, classes, codes, as_weights(sample_weight, count), features, replicates)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def class_count(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def sample_count(self) -> int:
        """The number of samples, where repeat readings of one count once."""
        return len(self if self.replicates is None else np.unique(self.replicates))

    @property
    def cell_count(self) -> int:
        """As `sample_count`, but a run that holds several classes counts once for each."""
        if self.replicates is None:
            return len(self)
        return int(crossed(self.replicates, self.codes).max()) + 1

    @property
    def frequencies(self) -> Floats:
        """The weights, or ones if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, index: Integers) -> Self:
        """A host copy of some rows. `classes` is unchanged, and sparse rows stay sparse."""
        values = take_rows(self.values, index)
        return replace(
            self,
            values=values if isinstance(values, Sparse) else to_host(values),
            codes=self.codes[index],
            weights=None if self.weights is None else self.weights[index],
            replicates=None if self.replicates is None else self.replicates[index],
            ids=None,
            samples=None if self.samples is None else self.samples[index],
        )

    def among(self, classes: Labels | None) -> Self:
        """The rows of the given sorted classes, coded by position in them."""
        if classes is None or self.classes is None or np.array_equal(classes, self.classes):
            return self
        positions = np.searchsorted(classes[:-1], self.classes)
        known = (classes[positions] == self.classes)[self.codes]
        rows = self if known.all() else self.take(np.flatnonzero(known))
        codes = positions.astype(code_type(len(classes)))[rows.codes]
        return replace(rows, classes=classes, codes=codes)

    def present(self) -> Self:
        """Without the classes that have no row."""
        return self if self.classes is None else self.among(self.classes[np.unique(self.codes)])

    def unlabelled(self) -> Self:
        return replace(self, classes=None, codes=np.zeros_like(self.codes))

    def sample_index(self, most: int) -> Integers:
        """The positions of about `most` rows at random, with every class well represented."""
        if len(self) <= most:
            return np.arange(len(self))
        counts = np.bincount(self.codes, minlength=self.class_count)
        wanted = np.maximum(counts * (most / len(self)), most / (4 * self.class_count))
        chances = (wanted / np.maximum(counts, 1)).astype(np.float32)
        draws = np.random.default_rng(0).random(len(self), np.float32)
        return np.flatnonzero(draws < chances[self.codes])


def crossed(first: Integers, second: Integers | Flags) -> Integers:
    """Number from 0 the pairs of keys that occur."""
    one, other = (np.unique(keys, return_inverse=True)[1] for keys in (first, second))
    return np.unique(one * (other.max() + 1) + other, return_inverse=True)[1]


def sample_keys(names: Any) -> Integers:
    """A hash of each sample's name, which is the same in every batch."""
    import polars as pl

    return np.asarray(pl.Series(names, dtype=pl.String).hash().to_numpy())


def joined(parts: Sequence[Rows]) -> Rows:
    """Concatenate sets of host rows."""
    labelled = [part.classes for part in parts if part.classes is not None]
    classes = reduce(union, labelled) if labelled else None
    weighted = any(part.weights is not None for part in parts)
    replicates = [part.replicates for part in parts if part.replicates is not None]
    return Rows(
        stacked([part.values for part in parts]),
        classes,
        np.concatenate([part.among(classes).codes for part in parts]),
        np.concatenate([part.frequencies for part in parts]) if weighted else None,
        parts[0].features,
        np.concatenate(replicates) if len(replicates) == len(parts) else None,
    )
