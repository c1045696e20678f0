"""For each column, the scale on which its classes look most Gaussian: plain, root or logarithm."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.blocks import CACHE_BYTES, class_sums
from covaria.core.arrays.inputs import Names
from covaria.core.arrays.rows import Rows
from covaria.core.arrays.sampling import draw
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.core.wording import count_of, in_words
from covaria.steps.step import Step, Transform

PLAIN, ROOT, LOGARITHM = range(3)
SCALE_NAMES = ("plain", "root", "log")
# The likelihoods of a table with more rows and more values than these are from a sample.
AMPLE_ROWS, AMPLE_VALUES = 1000, 2**18


@record("scale step", "")
@dataclass(frozen=True)
class Scale(Step):
    name = "scale"

    def fit(self, summary: Summary) -> "Scales":
        return choose_scales(summary.sample)


@record("scales", "kinds knees features")
@dataclass(frozen=True, eq=False)
class Scales(Transform):
    """Each column is x, its square root, or asinh(x / knee), a logarithm that is linear near 0.

    All three are odd and increasing, so a new row may hold zeros and negative values.
    """

    keeps_order = True

    kinds: Integers
    knees: Floats
    features: Names = None

    @classmethod
    def plain(cls, width: int) -> "Scales":
        return cls(np.zeros(width, np.uint8), np.ones(width))

    @property
    def is_plain(self) -> bool:
        return not self.kinds.any()

    def eased(self, rows: Rows) -> "Scales":
        """Move each knee to half the geometric mean of the column's positive values.

        A value just below the smallest reference is then no outlier, and a saved knee does not
        reveal a measured value.
        """
        is_positive = rows.values > 0
        logs = rows.frequencies @ np.log(np.where(is_positive, rows.values, 1))
        return replace(self, knees=np.exp(logs / (rows.frequencies @ is_positive).clip(1e-300)) / 2)

    def apply(self, values: Floats) -> Floats:
        scaled = np.empty(np.shape(values))
        roots, logs = (np.flatnonzero(self.kinds == kind) for kind in (ROOT, LOGARITHM))

        def fill(part: slice) -> None:
            block = scaled[part]
            block[...] = values[part]
            if len(roots):
                some = block[:, roots]
                block[:, roots] = np.copysign(np.sqrt(np.abs(some)), some)
            if len(logs):
                block[:, logs] = np.arcsinh(block[:, logs] / self.knees[logs])

        step = max(1, CACHE_BYTES // (32 * len(self.kinds)))
        in_parallel(fill, spans(len(scaled), step), 100 * scaled.size)
        return scaled

    def invert(self, scaled: Floats) -> Floats:
        """`invert(apply(values))` is `values`."""
        values = np.array(scaled, np.float64)
        roots, logs = self.kinds == ROOT, self.kinds == LOGARITHM
        values[..., roots] *= np.abs(values[..., roots])
        values[..., logs] = np.sinh(values[..., logs]) * self.knees[logs]
        return values

    def log_slopes(self, values: Floats) -> Floats:
        """The log Jacobian of `apply` for each cell. The root's slope is capped at the knee."""
        sizes = np.abs(values)
        of_root = -np.log(4 * np.maximum(sizes, self.knees)) / 2
        return np.choose(self.kinds, [0 * sizes, of_root, -np.log(np.hypot(sizes, self.knees))])

    def in_words(self) -> str:
        """For example "the logarithms of Rb and Sr, and the square root of Y"."""
        phrases = []
        for kind, noun in ((LOGARITHM, "logarithm"), (ROOT, "square root")):
            if count := len(columns := np.flatnonzero(self.kinds == kind)):
                which = count_of(count, "column")
                if self.features and count <= 6:
                    which = in_words(self.features[column] for column in columns)
                phrases.append(f"the {noun}{'s' if count > 1 else ''} of {which}")
        return ", and ".join(phrases)

    def describe(self) -> str:
        return "" if self.is_plain else f"The model reads {self.in_words()}."


def choose_scales(rows: Rows, least_gain: float = 0.5) -> Scales:
    """Choose by the within-class Gaussian likelihood, with the Jacobian (Box and Cox 1964).

    The choice does not depend on units, and ignores missing values. A column stays plain if it has
    a negative value, or if no other scale raises the log-likelihood by `least_gain`.
    """
    if len(rows) <= rows.width:
        # With more columns than rows, using the labels would overfit the classes.
        rows = rows.unlabelled()
    kinds, knees = np.zeros(rows.width, np.uint8), np.ones(rows.width)
    low, high = np.fmin.reduce(rows.values), np.fmax.reduce(rows.values)
    # A column with only two distinct values looks the same on every scale.
    free = np.flatnonzero((low >= 0) & ((rows.values > low) & (rows.values < high)).any(axis=0))
    knees[free] = low[free] / 2
    if len(with_zeros := free[low[free] == 0]):
        least = np.fmin.reduce(np.where(rows.values > 0, rows.values, np.nan))
        knees[with_zeros] = least[with_zeros] / 2
    if len(free) and len(rows) > (most := max(AMPLE_ROWS, AMPLE_VALUES // rows.width)):
        rows = draw(rows, most)
    for part in spans(len(free), max(1, CACHE_BYTES // (32 * len(rows)))):
        gains = _gains(rows.values.take(free[part], axis=1) / knees[free[part]], rows)
        gains[PLAIN] = least_gain
        kinds[free[part]] = np.nan_to_num(gains).argmax(axis=0)
    return Scales(kinds, knees, rows.features)


@np.errstate(all="ignore")
def _gains(ratios: Floats, rows: Rows) -> Floats:
    """For each scale, the log-likelihood of these multiples of the knee, less the plain one."""
    weights, gaps = rows.frequencies, np.isnan(ratios)
    counts = np.bincount(rows.codes, weights, rows.class_count)[:, None]
    if has_gaps := gaps.any():
        counts, ratios[gaps] = class_sums(1.0 - gaps, rows.codes, weights, rows.class_count), 0

    def log_squares(scaled: Floats) -> Floats:
        means = class_sums(scaled, rows.codes, weights, rows.class_count) / counts.clip(1e-300)
        deviations = scaled - means.take(rows.codes, axis=0)
        if has_gaps:
            deviations[gaps] = 0
        squares = weights @ np.square(deviations, out=deviations)
        # Without any spread inside the classes, every scale fits them perfectly.
        return np.where(squares > 1e-24 * (counts * means**2).sum(axis=0), np.log(squares), np.nan)

    def gain(scaled: Floats, inverse_slopes: Floats) -> Floats:
        fall = plain - log_squares(scaled)
        return np.asarray(counts.sum(axis=0) * fall / 2 - weights @ np.log(inverse_slopes))

    plain, roots, lengths = log_squares(ratios), np.sqrt(ratios), np.sqrt(1 + ratios * ratios)
    # A zero takes the root's slope at the knee, and a gap adds nothing to either Jacobian.
    of_root = gain(2 * roots, roots.clip(1))
    return np.stack([np.zeros(len(plain)), of_root, gain(np.log(ratios + lengths), lengths)])
