"""The fitted attributes of principal components, and what assigning them does."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.eigen import EPSILON
from covaria.core.moments.moments import Moments
from covaria.core.moments.scatter import SquaresOnly
from covaria.core.types import Floats
from covaria.estimators.attributes import Assignable, Given, numbers
from covaria.estimators.base import MomentsEstimator
from covaria.estimators.export import check_plain, refuse, sklearn_twin
from covaria.models.pca.components import PCAMethod, PrincipalComponents
from covaria.models.pca.laws import Laws
from covaria.models.pipeline import Fitted

ATTRIBUTES = (
    "components_ explained_variance_ explained_variance_ratio_ singular_values_ noise_variance_ "
    "mean_ n_components_"
)


class ComponentsMixin(MomentsEstimator):
    """As in scikit-learn, each attribute keeps its value when another is assigned."""

    whiten: bool
    _edited_so_far = None

    @property
    def _solved(self) -> PrincipalComponents:
        model: PrincipalComponents = super()._solved
        if model.method.whiten != self.whiten:
            # Whitening only rescales the scores, so it can be set after the fit.
            state, method = self._state, replace(model.method, whiten=bool(self.whiten))
            state.pipeline = replace(state.pipeline, method=method)
            state.model = model = replace(model, method=method)
        return model

    def _assembled(self, given: Given) -> Fitted[PrincipalComponents] | None:
        """Components and a mean are enough to transform. What they leave unknown is NaN."""
        if "components_" not in given or "mean_" not in given:
            return None
        components = numbers(given, "components_", None, None, None)
        count, width = components.shape
        mean, unknown = numbers(given, "mean_", None, width), np.full((1, width), np.nan)
        origin = (0, None, EPSILON, True)
        moments = Moments(None, np.full(1, np.nan), mean[None], SquaresOnly(unknown), *origin)
        pipeline, variances = self._pipeline(), np.full(count, np.nan)
        parts = (None, components, variances, np.nan, None, np.nan)
        model = PrincipalComponents(
            cast(PCAMethod, pipeline.method), moments, *parts, saved_laws=Laws(None, None, None)
        )
        return Fitted(pipeline, (), model, None, width)

    def _edited(self, model: PrincipalComponents, given: Given) -> PrincipalComponents:
        moments, width, noise = model.moments, model.moments.width, model.noise_variance
        components = numbers(given, "components_", model.components, None, width)
        variances = model.variances
        if len(components) != len(variances):
            variances = (components @ model.components.T) ** 2 @ (variances - noise)
            variances += noise * np.vecdot(components, components)
        variances = numbers(given, "explained_variance_", variances, len(components))
        noise = float(numbers(given, "noise_variance_", noise))
        scales = numbers(given, "scale_", model.scales, width)
        if min(variances.min(initial=0), noise) < 0 or (scales is not None and scales.min() <= 0):
            raise InputError("A variance cannot be negative, and scale_ must be above 0.")
        if model.method.whiten and np.isnan(variances).any():
            raise InputError("`whiten` needs explained_variance_. Assign it too.")
        if "mean_" in given:
            moments = replace(moments, means=numbers(given, "mean_", None, width)[None])
        return replace(
            model,
            moments=moments,
            scales=scales,
            components=components,
            variances=variances,
            given_noise=noise,
        )

    def to_sklearn(self) -> Any:
        """Convert the fit to scikit-learn's own class, for tools such as mlflow and ONNX.

        Returns
        -------
        sklearn.decomposition.PCA or IncrementalPCA
            Fitted, with the same `transform` and `inverse_transform`. With `scale`, it is the
            second step of a `Pipeline` whose first is a `StandardScaler`.

        Raises
        ------
        InputError
            If there is something that it cannot carry over, such as the steps of `preprocess`.
        """
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        check_plain(self)
        if self.whiten and self.rank_ < self.n_components_:
            advice = f"Keep {self.rank_} components."
            refuse(self, "the whitening of components that have no variance", advice)
        twin = self._sklearn_twin()
        if self.scale_ is None:
            return twin
        scaler = sklearn_twin(StandardScaler, self, "mean_ scale_ n_samples_seen_")
        scaler.var_, twin.mean_ = scaler.scale_**2, np.zeros_like(twin.mean_)
        if hasattr(twin, "var_"):
            twin.var_ /= scaler.var_
        if not hasattr(self, "_sklearn_output_config"):
            vars(twin).pop("feature_names_in_", None)  # The scaler gives it an array.
        return make_pipeline(scaler, twin)

    def _sklearn_twin(self) -> Any:
        from sklearn.decomposition import PCA

        attributes = f"{ATTRIBUTES} n_samples_"
        return sklearn_twin(
            PCA, self, attributes, n_components=self.n_components_, whiten=self.whiten
        )

    @Assignable
    def components_(self) -> Floats:
        """The axes, as unit rows, in order of decreasing variance."""
        return self._solved.components

    @Assignable
    def explained_variance_(self) -> Floats:
        """The variance along each component."""
        return self._solved.variances

    @Assignable
    def explained_variance_ratio_(self) -> Floats:
        """Each component's share of the total variance."""
        return self._solved.shares

    @Assignable
    def singular_values_(self) -> Floats:
        """The singular values of the centred table, one for each component."""
        return np.asarray(np.sqrt(self._solved.variances * (self._solved.size - 1)))

    @Assignable
    def noise_variance_(self) -> float:
        """The mean variance of the components that were dropped."""
        return float(self._solved.noise_variance)

    @Assignable
    def mean_(self) -> Floats:
        """Each column's mean."""
        return self._shown_moments.mean

    @Assignable
    def scale_(self) -> Floats | None:
        """What each column is divided by, or None without `scale`."""
        return self._solved.scales

    @Assignable
    def n_components_(self) -> int:
        """How many components were kept."""
        components: Any = self._edits.given.get("components_", self._solved.components)
        return len(components)

    @property
    def rank_(self) -> int:
        """How many of the kept components have any variance."""
        return int(self._model.rank)

    @Assignable
    def n_samples_(self) -> int:
        """How many rows were fitted."""
        return self.moments_.row_count

    @Assignable
    def n_samples_seen_(self) -> int:
        """The same as `n_samples_`."""
        return self.moments_.row_count
