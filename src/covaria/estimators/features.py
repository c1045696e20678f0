"""`transform` for every estimator that finds features."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from covaria.core.types import Array
from covaria.estimators.base import by_rows


class FeaturesMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @by_rows
    def transform(self, X: Any) -> Array:
        return self._model.transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self._final.feature_kernel.rows)
