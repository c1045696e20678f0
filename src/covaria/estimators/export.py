"""`to_sklearn`: the fitted attributes, moved into scikit-learn's class of the same name."""

from copy import deepcopy
from typing import Any, NoReturn

import numpy as np

from covaria.core.arrays.blocks import off_device
from covaria.core.errors import InputError, listing
from covaria.estimators.base import MomentsEstimator


def sklearn_twin(kind: type, estimator: Any, attributes: str, **parameters: Any) -> Any:
    """An instance of scikit-learn's `kind`, with copies of the space-separated `attributes`."""
    twin = kind(**parameters)
    names = [*attributes.split(), "n_features_in_"]
    if hasattr(estimator, "feature_names_in_"):
        names.append("feature_names_in_")
    for name in names:
        setattr(twin, name, deepcopy(off_device(getattr(estimator, name))))
    if hasattr(estimator, "_sklearn_output_config"):
        twin.set_output(**estimator._sklearn_output_config)
    return twin


def refuse(estimator: Any, what: str, advice: str) -> NoReturn:
    name = type(estimator).__name__
    raise InputError(f"scikit-learn's {name} cannot carry over {what}. {advice}")


def check_plain(estimator: MomentsEstimator) -> None:
    """Refuse to export a model that its attributes do not fully describe."""
    state, model = estimator._fitted, estimator._model
    steps = [type(step).__name__ for step in state.transforms if not step.is_idle]
    if estimator._final is not model:
        steps.append(type(state.pipeline.steps[-1]).__name__)
    if steps:
        advice = "Fit without them, or put scikit-learn's own transformers in a Pipeline."
        refuse(estimator, f"the steps of `preprocess` ({listing(steps)})", advice)
    if getattr(model, "temperature", 1) != 1:
        refuse(estimator, "the calibration of the probabilities", "Fit it with the estimator.")
    if state.classes is not None and len(unseen := np.setdiff1d(state.classes, model.classes)):
        advice = "Give `partial_fit` some rows of each."
        refuse(estimator, f"the classes that have no rows yet ({listing(unseen)})", advice)
