"""Save and load fitted estimators, and moments."""

import inspect
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar, cast, overload

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import import_records
from covaria.estimators.base import ESTIMATORS, MomentsEstimator
from covaria.estimators.imputer import GaussianImputer
from covaria.estimators.robust import MinCovDet
from covaria.estimators.state import State, resumable
from covaria.store.model_file import read_model, write_model
from covaria.store.saved import Attributes, Saved

Savable: TypeAlias = MomentsEstimator | GaussianImputer | MinCovDet | Moments
Kind = TypeVar("Kind", bound=Savable)
SAVED_AS_ATTRIBUTES: dict[str, Any] = {"GaussianImputer": GaussianImputer, "MinCovDet": MinCovDet}


def save(model: Savable, path: str | os.PathLike[str]) -> None:
    """Write a model to a file, whole or not at all.

    Parameters
    ----------
    model : fitted Covaria estimator, or Moments
        It is saved with any attributes that were assigned.
    path : str or path
        The file, in the safetensors format. One that exists is replaced.

    Examples
    --------
    >>> import covaria
    >>> covaria.save(covaria.PCA(1).fit([[0, 0], [1, 2], [2, 4]]), "line.covaria")
    """
    saved = saved_of(model)
    write_model(replace(saved, model=resumable(saved.model)), path)


@overload
def load(path: str | os.PathLike[str], kind: None = None) -> Savable: ...
@overload
def load(path: str | os.PathLike[str], kind: type[Kind]) -> Kind: ...
def load(path: str | os.PathLike[str], kind: type | None = None) -> Any:
    """Read a model that `save` or `--save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        The file.
    kind : class or None, default=None
        What the file must hold, such as `PCA`. A type checker then knows the result's class.

    Returns
    -------
    The fitted estimator, or `Moments`.

    Examples
    --------
    >>> import covaria
    >>> covaria.save(covaria.PCA(1).fit([[0, 0], [1, 2], [2, 4]]), "line.covaria")
    >>> covaria.load("line.covaria", covaria.PCA).n_components_
    1
    """
    model = estimator_of(read_model(path))
    if kind is not None and not isinstance(model, kind):
        raise InputError(f"{path} is of the class {type(model).__name__}, not {kind.__name__}.")
    return model


def saved_of(model: Any) -> Saved:
    if isinstance(model, Moments):
        return Saved(None, (), model, None, model.features, model.width)
    for name, kind in SAVED_AS_ATTRIBUTES.items():
        if isinstance(model, kind):
            attributes = _attributes(name, model)
            return Saved(None, (), cast(Moments, None), attributes, None, model.n_features_in_)
    if not isinstance(model, MomentsEstimator):
        raise InputError(
            f"A model file cannot hold a {type(model).__name__}. Only Covaria's estimators and "
            "Moments can be saved. Use pickle for the rest."
        )
    state = model._fitted
    with suppress(InputError):  # A stream that has too few rows or classes so far can still go on.
        model._solved  # noqa: B018
    solved = None if state.model is None else model._model
    if state.saved is not None:
        saved = replace(state.saved, pipeline=state.pipeline, features=state.features)
        return replace(saved, moments=state.moments, model=solved)
    parts = (state.pipeline, state.transforms, state.moments, solved, state.features, state.width)
    return Saved(*parts, state.preparation, state.classes)


def _attributes(name: str, estimator: Any) -> Attributes:
    check_is_fitted(estimator)
    parameters = estimator.get_params()
    fitted = {key: value for key, value in vars(estimator).items() if key not in parameters}
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None  # Only `fit` draws from it.
    return Attributes(name, parameters, fitted)


def estimator_of(saved: Saved) -> Any:
    if isinstance(saved.model, Attributes):
        estimator = SAVED_AS_ATTRIBUTES[saved.model.estimator](**saved.model.parameters)
        vars(estimator).update(saved.model.fitted)
        return estimator
    if saved.pipeline is None:
        return saved.moments
    import_records("covaria.estimators")
    method, steps = saved.pipeline.method, saved.pipeline.steps
    kind, settings = ESTIMATORS[type(method)], vars(method) | {"preprocess": steps or None}
    estimator = kind(
        **{name: settings[name] for name in inspect.signature(kind).parameters if name in settings}
    )
    state = estimator._state = State.of(saved.fitted, Summary.of_sampled(saved.moments, None))
    state.preparation, state.classes = saved.preparation, saved.classes
    # The state has the model and its moments, so that a compact copy can drop them.
    state.saved = replace(saved, moments=cast(Moments, None), model=None)
    return estimator
