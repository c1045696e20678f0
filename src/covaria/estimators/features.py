"""`transform` for every estimator that finds features."""

from typing import TYPE_CHECKING, Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from covaria.core.types import Floats
from covaria.estimators.base import by_rows, for_output


class FeaturesMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> Floats:
        """Project the rows on the fitted components or discriminant axes.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples, n_components)
            Each row's scores. `get_feature_names_out` names the columns.
        """
        scores: Floats = for_output(self, self._transform(X))
        return scores

    @by_rows
    def _transform(self, X: Any) -> Any:
        return self._model.transform(X)

    if TYPE_CHECKING:

        def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Floats:
            """`fit`, and then `transform` of the same rows."""

    @property
    def _n_features_out(self) -> int:
        return len(self._final.feature_kernel.rows)
