"""Prior probabilities of the classes, in each form that users give them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.types import Floats, Labels

# None for the class shares, "equal", a number for each class in sorted order, or numbers by class.
Priors: TypeAlias = Any
AnyMethod = TypeVar("AnyMethod")


def priors_for(priors: Priors, moments: Moments) -> Floats:
    """A probability for each class of the moments."""
    classes = classes_of(moments)
    if priors is None:
        return np.asarray(moments.counts / moments.total_count)
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    by_class = priors_by_class(priors, classes)
    if missing := [label for label in classes.tolist() if label not in by_class]:
        raise InputError(f"The priors leave out the classes {listing(missing)}.")
    weights = np.array([by_class[label] for label in classes.tolist()])
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0):
        raise InputError(f"The priors must be 0 or more, and not all 0: {weights.tolist()}.")
    return np.asarray(weights / weights.sum())


def priors_by_class(priors: Priors, classes: Labels) -> Priors:
    """Key the priors by class, so that they still apply when a fold lacks a class."""
    if priors is None or (isinstance(priors, str) and priors == "equal"):
        return priors
    try:
        if isinstance(priors, Mapping):
            return {label: float(weight) for label, weight in priors.items()}
        return dict(zip(classes.tolist(), np.asarray(priors, float).tolist(), strict=True))
    except (TypeError, ValueError):
        raise InputError(
            f"priors must be None, 'equal', or a number for each of the {len(classes)} classes "
            f"({listing(classes)}), not {priors!r}."
        ) from None


def describe_priors(priors: Priors) -> str:
    if priors is None:
        return "Priors are the class shares."
    return "Priors are equal." if isinstance(priors, str) else "Priors are as given."


def with_priors_by_class(method: AnyMethod, classes: Labels) -> AnyMethod:
    given: Any = method
    if not hasattr(given, "priors"):
        return method
    return cast(AnyMethod, replace(given, priors=priors_by_class(given.priors, classes)))
