"""Linear discriminant analysis: one covariance for all classes."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.discriminant import DiscriminantAxes, discriminant_axes
from covaria.core.errors import InputError
from covaria.core.lazy import cached_property
from covaria.core.linalg.counts import Wanted, check_wanted, fewest_reaching, is_share
from covaria.core.linalg.whitening import Shrinkage, check_shrinkage
from covaria.core.moments.moments import Moments
from covaria.core.scoring.kernel import Linear, map_rows
from covaria.core.scoring.quadratic import Quadratic
from covaria.core.types import Array, Floats, Integers
from covaria.models.classifier import Recipe
from covaria.models.gaussian import Gaussian, check_ddof, measure_classes
from covaria.models.priors import Priors, priors_for


@dataclass(frozen=True)
class LDARecipe(Recipe):
    priors: Priors = None
    shrinkage: Shrinkage = "as-needed"
    ddof: int = 1
    n_components: Wanted = None
    min_between_variance: float | None = None
    reduced_rank: bool = False

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_ddof(self.ddof)
        check_wanted(self.n_components)
        amount = self.min_between_variance
        if amount is not None and (isinstance(amount, str) or not amount >= 0):
            raise InputError(f"min_between_variance must be 0 or more, not {amount!r}.")

    def pools(self, class_count: int, width: int) -> bool:
        return True

    def scan(self, rows: Rows) -> Moments:
        """While they cost little, the classes' own scatters are kept, for Box's M."""
        class_count, width = rows.class_count, rows.values.shape[1]
        return Moments.of_rows(rows, class_count > 64 or class_count * width**2 > 2**17)

    def fit(self, moments: Moments, rows: Rows | None = None) -> "LinearModel":
        priors = priors_for(self.priors, moments)
        most = min(len(priors) - 1, moments.width)
        if (self.n_components or 0) > most:
            raise InputError(
                f"{self.n_components} discriminant axes were asked for, but {len(priors)} classes "
                f"in {moments.width} columns have at most {most}."
            )
        one_group = np.zeros(len(priors), np.intp)
        shrinkage = check_shrinkage(self.shrinkage)
        metric, held_out = measure_classes(moments, rows, one_group, shrinkage, ddof=self.ddof)
        model = LinearModel(self, moments, metric, priors, held_out)
        if (self.min_between_variance or 0) > 0:
            total = float(model.axes.variances.sum())
            if (self.min_between_variance or 0) > total * (1 + 1e-12):
                raise InputError(
                    f"min_between_variance is {self.min_between_variance:g}, but all the axes "
                    f"together hold {total:g}. Ask for less."
                )
        return model


@dataclass(frozen=True, eq=False)
class LinearModel(Gaussian):
    """The score of class k is `log prior - |x - mean|^2 / 2` in the normalised space."""

    recipe: LDARecipe

    @cached_property
    def axes(self) -> DiscriminantAxes:
        metric = self.metric
        means = (metric.means, self.moments.means)
        return discriminant_axes(metric.frame, metric.maps[0], *means, self.priors)

    @cached_property
    def kept(self) -> int:
        """The fewest axes that meet both `n_components` and `min_between_variance`."""
        variances = self.axes.variances
        wanted, amount = self.recipe.n_components, self.recipe.min_between_variance
        counts = [] if amount is None else [fewest_reaching(variances, amount)]
        if wanted is not None and is_share(wanted):
            counts.append(fewest_reaching(variances, wanted * float(variances.sum())))
        elif wanted is not None:
            counts.append(min(int(wanted), len(variances)))
        return max(counts, default=len(variances))

    @property
    def eigenvalues(self) -> Floats:
        """Those of W^-1 B."""
        sizes = self.moments.sizes
        divisor = np.maximum(sizes - self.metric.ddof, 0).sum() or 1.0
        return np.asarray(self.axes.variances * sizes.sum() / divisor)

    @cached_property
    def score_kernel(self) -> Linear:
        metric = self.metric
        centre = self.priors @ metric.sphered_means
        means = metric.sphered_means - centre
        if self.recipe.reduced_rank:
            kept = self.axes.sphered[: self.kept]
            means = means @ kept.T @ kept
        offsets = self.log_priors - np.vecdot(means, means) / 2 - means @ centre
        rows = metric.frame.on_columns(means @ metric.maps[0])
        return Linear(metric.frame.centre, rows, offsets, self.moments.spreads)

    @cached_property
    def feature_kernel(self) -> Linear:
        return self.axes.kernel(self.kept, self.moments.spreads)

    def transform(self, values: Array) -> Array:
        return map_rows(values, self.feature_kernel, names=self.moments.features, like_input=True)

    def marginal(self, columns: Integers) -> Gaussian:
        """Fewer columns may not have as many axes as were asked for."""
        count = min(self.kept, len(columns)) if self.recipe.reduced_rank else None
        recipe = replace(self.recipe, n_components=count, min_between_variance=None)
        return self.refitted(recipe, columns)

    def distances(self, values: Array) -> Array:
        if not self.recipe.reduced_rank:
            return self.mahalanobis(values)
        centre, features = self.axes.centre, self.axes.features[: self.kept]
        kernel = Quadratic(centre, features[None], (self.moments.means - centre) @ features.T)
        return map_rows(values, kernel, names=self.moments.features)
