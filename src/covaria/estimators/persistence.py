"""Save and load fitted estimators, and moments."""

import os
from dataclasses import fields
from typing import Any

from sklearn.utils.metaestimators import available_if

import covaria
from covaria.core.errors import InputError
from covaria.core.moments.backlog import Backlog
from covaria.core.moments.moments import Moments
from covaria.core.types import Array
from covaria.estimators.base import MomentsEstimator, State
from covaria.estimators.classifier import BaseClassifier, ProbabilitiesMixin
from covaria.models.reduced import ReducedRecipe
from covaria.store.model_file import Saved, read_model, write_model


class ReducedClassifier(BaseClassifier):
    """What `load` gives for a model that the command line fitted on reduced columns."""

    _recipe_type = ReducedRecipe

    def __init__(self, inner: Any, to: str, wanted: int | float) -> None:
        self.inner = inner
        self.to = to
        self.wanted = wanted

    def fit(self, X: Any, y: Any) -> "ReducedClassifier":
        return self._fit(X, y)

    @available_if(lambda estimator: estimator._model.has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return ProbabilitiesMixin.predict_proba(self, X)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted Covaria estimator, or `Moments`, whole or not at all."""
    if isinstance(model, Moments):
        return write_model(Saved(None, model, None), path)
    if not isinstance(model, MomentsEstimator):
        raise InputError(f"Only Covaria's estimators and Moments can be saved, not {type(model)}.")
    state = model._fitted
    try:
        solved = model._model
    except InputError:
        solved = None  # A stream that has too few rows or classes so far can still go on.
    return write_model(
        Saved(state.recipe, state.moments, solved, state.preparation, state.classes), path
    )


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` or `--save` wrote. No code in the file is ever run."""
    saved = read_model(path)
    if saved.recipe is None:
        return saved.moments
    known = [
        ReducedClassifier,
        *(getattr(covaria, name) for name in covaria.__all__ if name[0].isupper()),
    ]
    kind = next(each for each in known if getattr(each, "_recipe_type", None) is type(saved.recipe))
    accepted = kind._get_param_names()
    settings = [field.name for field in fields(saved.recipe) if field.name in accepted]
    estimator = kind(**{name: getattr(saved.recipe, name) for name in settings})
    estimator._state = State(
        saved.recipe, Backlog(saved.moments), saved.model, saved.preparation, saved.classes
    )
    return estimator
