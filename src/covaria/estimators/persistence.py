"""Save and load fitted estimators, and moments."""

import inspect
import os
from contextlib import suppress
from typing import Any, TypeVar, overload

from covaria.core.errors import InputError
from covaria.core.moments.backlog import Backlog
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import import_records
from covaria.estimators.base import ESTIMATORS, MomentsEstimator
from covaria.estimators.state import State, came_single
from covaria.store.model_file import read_model, write_model
from covaria.store.saved import Saved

Kind = TypeVar("Kind", bound=MomentsEstimator | Moments)


def save(model: MomentsEstimator | Moments, path: str | os.PathLike[str]) -> None:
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
    write_model(saved_of(model), path)


@overload
def load(path: str | os.PathLike[str], kind: None = None) -> MomentsEstimator | Moments: ...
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
    if not isinstance(model, MomentsEstimator):
        raise InputError(
            f"A model file cannot hold a {type(model).__name__}. Only Covaria's classifiers, "
            "detectors, mixtures, PCA and Moments can be saved. Use pickle for the rest."
        )
    state = model._fitted
    with suppress(InputError):  # A stream that has too few rows or classes so far can still go on.
        model._solved  # noqa: B018
    solved = None if state.model is None else model._model
    fit = (state.pipeline, state.transforms, state.moments, solved, state.features, state.width)
    return Saved(*fit, state.preparation, state.classes)


def estimator_of(saved: Saved) -> Any:
    if saved.pipeline is None:
        return saved.moments
    import_records("covaria.estimators")
    method, steps = saved.pipeline.method, saved.pipeline.steps
    kind, settings = ESTIMATORS[type(method)], vars(method) | {"preprocess": steps or None}
    estimator = kind(
        **{name: settings[name] for name in inspect.signature(kind).parameters if name in settings}
    )
    fit = (
        saved.pipeline,
        saved.transforms,
        Backlog(Summary.of_moments(saved.moments)),
        saved.model,
    )
    estimator._state = State(*fit, saved.features, saved.width, saved.preparation, saved.classes)
    estimator._state.is_single = came_single(saved.moments)
    return estimator
