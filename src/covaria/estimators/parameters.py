"""An estimator's parameters: how they are declared, and which values they may take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

from covaria.core.errors import InputError, listing

Kind = TypeVar("Kind", bound=type)


@dataclass_transform(eq_default=False)
def with_parameters(kw_only: bool = False) -> Callable[[Kind], Kind]:
    """Write the `__init__` that scikit-learn requires, which only stores the annotated fields."""

    def decorate(kind: Any) -> Any:
        dataclass(kind, eq=False, repr=False, match_args=False, kw_only=kw_only)
        # Dask and others hash and rebuild a dataclass from its fields, which would lose the fit.
        del kind.__dataclass_fields__
        return kind

    return decorate


class Constraint(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str


def one_of(*names: str) -> Constraint:
    wanted = f"one of {listing(names)}"
    return Constraint(lambda value: isinstance(value, str) and value in names, wanted)


def integer_from(least: int, *others: str | None) -> Constraint:
    return Constraint(
        lambda value: int(value) >= least if isinstance(value, Integral) else value in others,
        ", or ".join([f"a whole number from {least} up", *map(repr, others)]),
    )


def _is_seed(value: Any) -> bool:
    is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
    return is_generator or integer_from(0, None).accepts(value)


FLAG = Constraint(lambda v: isinstance(v, int | np.bool_) and v in (0, 1), "True or False")
NOT_NEGATIVE = Constraint(lambda value: isinstance(value, Real) and float(value) >= 0, "0 or more")
SEED = Constraint(_is_seed, "a whole number from 0 up, a random generator, or None")


def check(constraints: Mapping[str, Constraint], given: Mapping[str, Any]) -> None:
    for name, constraint in constraints.items():
        if not constraint.accepts(given[name]):
            raise InputError(f"{name} must be {constraint.wanted}, not {given[name]!r}.")
