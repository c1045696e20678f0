import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import covaria as cv

ESTIMATORS = [
    cv.PCA(),
    cv.PCA(1, scale=True, whiten=True),
    cv.IncrementalPCA(),
    cv.LinearDiscriminantAnalysis(),
    cv.QuadraticDiscriminantAnalysis(),
    cv.SebestyenClassifier(),
    cv.GroupedDiscriminantAnalysis(),
    cv.RegularizedDiscriminantAnalysis(),
    cv.RegularizedDiscriminantAnalysis(pooling=0.5, shrinkage=0.1),
    cv.PrototypeClassifier(),
]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_handles_names_as_scikit_learn_does(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
        estimator_checks.check_set_output_transform_pandas(name, estimator)
        estimator_checks.check_set_output_transform_polars(name, estimator)


def test_works_in_a_searched_pipeline():
    X, y = load_wine(return_X_y=True, as_frame=True)
    steps = make_pipeline(cv.PCA(scale=True), cv.QuadraticDiscriminantAnalysis())
    search = GridSearchCV(steps.set_output(transform="pandas"), {"pca__n_components": [1, 0.9]})
    assert search.fit(X, y).best_params_ == {"pca__n_components": 0.9}
    assert search.best_score_ > 0.95
    assert isinstance(search.best_estimator_[0].transform(X), pd.DataFrame)


def test_boosting_can_use_weights_that_sum_to_one():
    X, y = load_wine(return_X_y=True)
    model = cv.QuadraticDiscriminantAnalysis()
    even = model.fit(X, y, np.full(len(y), 1 / len(y))).predict_proba(X)
    np.testing.assert_allclose(even, model.fit(X, y).predict_proba(X), atol=1e-9)
    assert AdaBoostClassifier(model, n_estimators=5).fit(X[:, :3], y).score(X[:, :3], y) > 0.8
