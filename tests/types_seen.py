"""Not run: mypy checks that users' code sees these types. An unneeded `ignore` fails too."""

from typing import Any, assert_type

import covaria
from covaria import PAC  # type: ignore[attr-defined]  # noqa: F401
from covaria.core.types import Floats, Labels


def estimators(X: Any, y: Any) -> None:
    lda = covaria.LinearDiscriminantAnalysis().fit(X, y)
    assert_type(lda.predict(X), Labels)
    assert_type(lda.predict_proba(X), Floats)
    assert_type(lda.coef_, Floats)
    assert_type(lda.assign(X), covaria.Assignment)
    assert_type(lda.statistics(), covaria.DiscriminantStatistics)
    assert_type(covaria.evaluate(lda, X, y), covaria.Evaluation)
    pca = covaria.load("model", covaria.PCA)
    assert_type(pca.transform(X), Floats)
    assert_type(pca.fit_transform(X), Floats)
    assert_type(pca.diagnostics(X), covaria.Diagnostics)
    pca.components_ = -pca.components_
    covaria.load("model").predict(X)  # type: ignore[union-attr]
