"""Steps that reduce the columns to a few linear features, from the moments alone."""

from dataclasses import dataclass

import numpy as np

from covaria.core.covariance.axes import check_axis_count, discriminant_axes
from covaria.core.covariance.metric import fit_metric
from covaria.core.covariance.space import space_of
from covaria.core.errors import InputError
from covaria.core.linalg.counts import count_kept, is_share
from covaria.core.linalg.eigen import axis_signs
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.principal import Eigensystem, column_scales
from covaria.core.moments.selection import select_forward
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.core.wording import count_of, in_words
from covaria.steps.step import Projection

# Stop when the remaining covariance falls to this share of the first, which is rounding error.
EXHAUSTED = 1e-10


@record("pls step", "wanted")
@dataclass(frozen=True)
class PLS(Projection):
    """Partial least squares: the directions of greatest covariance with the class indicators.

    Each weight vector is the leading singular vector of X'Y, for standardised X and indicators
    Y. X'Y is then deflated by that component's loading. This is Dayal and MacGregor's (1997) kernel
    algorithm, which gives the scores of NIPALS from moments alone.
    """

    def directions(self, moments: Moments) -> Floats:
        classes_of(moments)
        most = min(moments.width, moments.row_count - 1)
        if is_share(self.wanted) or self.wanted > most:
            raise InputError(f"PLS takes 1 to {most} components here, not {self.wanted}.")
        scales, count = column_scales(moments.total()), int(self.wanted)
        gaps = (moments.means - moments.mean) / scales
        covariances = gaps * moments.counts[:, None]
        directions, loadings = np.zeros((2, count, moments.width))
        least = EXHAUSTED * np.linalg.norm(covariances)
        for at in range(count):
            _, roots, axes = np.linalg.svd(covariances, full_matrices=False)
            if at and roots[0] <= least:
                return np.asarray(directions[:at] / scales)
            weights = axes[0] * axis_signs(axes[0])
            directions[at] = direction = weights - loadings @ weights @ directions
            loading = moments.scatter.times((direction / scales)[:, None])[:, 0] / scales
            loading += (gaps @ direction * moments.counts) @ gaps
            loadings[at] = loading / (direction @ loading)
            covariances -= np.outer(covariances @ direction, loadings[at])
        return np.asarray(directions / scales)

    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        return f"{count_of(len(directions), 'PLS component')} of the standardised columns"


@record("components step", "wanted")
@dataclass(frozen=True)
class Components(Projection):
    """Principal components of the standardised columns, so that units do not matter."""

    def directions(self, moments: Moments) -> Floats:
        if self.wanted > (most := min(moments.width, moments.row_count)):
            raise InputError(
                f"{self.wanted} components were asked for, but there are at most {most}."
            )
        total = moments.total()
        scales = column_scales(total)
        spectrum = Eigensystem(
            total, 1 / scales, None if is_share(self.wanted) else int(self.wanted)
        )
        count = np.count_nonzero(spectrum.values[: count_kept(spectrum.values, self.wanted)])
        return spectrum.axes(max(1, int(count))) / scales

    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        return f"{count_of(len(directions), 'principal component')} of their standardised values"


@record("axes step", "wanted")
@dataclass(frozen=True)
class Axes(Projection):
    """The leading discriminant axes, which are the eigenvectors of W^-1 B."""

    def directions(self, moments: Moments) -> Floats:
        classes, space = classes_of(moments), space_of(moments, pooled=True)
        check_axis_count(self.wanted, moments)
        sphering = fit_metric(space, classes, np.zeros(len(classes), np.intp), "as-needed").maps[0]
        means = (space.means, moments.means)
        axes = discriminant_axes(space.standardiser, sphering, *means, moments.counts)
        return axes.features[: count_kept(axes.variances, self.wanted)]

    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        return count_of(len(directions), "discriminant feature")


@record("selection step", "wanted")
@dataclass(frozen=True)
class BestColumns(Projection):
    """Forward selection of the columns that most lower Wilks' lambda, det W / det (W + B)."""

    def directions(self, moments: Moments) -> Floats:
        chosen = select_forward(moments, int(self.wanted), p_to_enter=1.0).columns
        return np.asarray((chosen[:, None] == np.arange(moments.width)).astype(np.float64))

    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        chosen = in_words(names[column] for column in directions.argmax(axis=1))
        return f"{count_of(len(directions), 'selected column')} ({chosen})"
