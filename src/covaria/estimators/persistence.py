"""Save and load fitted estimators, and moments."""

import inspect
import os
from typing import Any

from covaria.core.errors import InputError
from covaria.core.moments.backlog import Backlog
from covaria.core.moments.moments import Moments
from covaria.core.moments.summary import Summary
from covaria.core.records import import_records
from covaria.estimators.base import ESTIMATORS, MomentsEstimator, State
from covaria.store.model_file import read_model, write_model
from covaria.store.saved import Saved


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted Covaria estimator, or `Moments`, whole or not at all."""
    write_model(saved_of(model), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` or `--save` wrote. No code in the file is ever run."""
    return estimator_of(read_model(path))


def saved_of(model: Any) -> Saved:
    if isinstance(model, Moments):
        return Saved(None, (), model, None, model.features, model.width)
    if not isinstance(model, MomentsEstimator):
        raise InputError(f"Only Covaria's estimators and Moments can be saved, not {type(model)}.")
    state = model._fitted
    try:
        solved = model._model
    except InputError:
        solved = None  # A stream that has too few rows or classes so far can still go on.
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
    return estimator
