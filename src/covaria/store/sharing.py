"""Remove the training rows from a model before it is saved or pickled."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from covaria.core.covariance.law import HeldOutDistances
from covaria.core.covariance.space import Standardiser
from covaria.core.moments.scatter import Scatter, SquaresOnly, may_be_dense
from covaria.core.moments.span import BasisSpan, RowSpan
from covaria.core.scoring.kernel import Linear
from covaria.models.gaussian import Gaussian
from covaria.models.method import Method

Value = TypeVar("Value")
# Cached values that are saved too. Recomputing them without the rows would change the last digits.
DERIVED = ("member_distances", "score_kernel", "feature_kernel")


def shareable(value: Value, compact: bool = False) -> Value:
    """A copy of a record, or of a tuple of them, that gives the same answers but holds no rows.

    A `compact` one has no scatter matrices either. It scores rows, but can learn from no more.
    """
    copies: dict[int, tuple[Any, Any]] = {}  # Parts that were shared stay shared.

    def copied(part: Any) -> Any:
        if isinstance(part, tuple | list):
            return getattr(type(part), "_make", type(part))(map(copied, part))
        if not is_dataclass(part) or isinstance(part, type | Method):
            return part
        if id(part) not in copies:
            copies[id(part)] = part, converted(part)
        return copies[id(part)][1]

    def converted(record: Any) -> Any:
        if isinstance(record, Scatter):
            return SquaresOnly(record.squares) if compact else record.without_rows()
        if isinstance(record, HeldOutDistances) and compact:
            return None
        if isinstance(record, Standardiser) and isinstance(record.span, RowSpan):
            return _with_basis(record, record.span)
        derived = derived_of(record)
        record = record.to_save() if hasattr(record, "to_save") else record
        parts = {part.name: copied(getattr(record, part.name)) for part in fields(record)}
        copy = replace(record, **parts)
        vars(copy).update(derived)
        return copy

    result: Value = copied(value)
    return result


def _with_basis(standardiser: Standardiser, span: RowSpan) -> Standardiser:
    assert standardiser.axes is not None
    rank, is_kept = len(standardiser.axes), may_be_dense(span.rows.values)
    basis: Any = BasisSpan(standardiser.basis if is_kept else None)
    return replace(standardiser, axes=np.eye(rank, rank if is_kept else 0), span=basis)


def derived_of(record: Any) -> dict[str, Any]:
    """Those of the `DERIVED` values that a classifier has, and that a file can hold."""
    names = [
        name for name in DERIVED if isinstance(record, Gaussian) and hasattr(type(record), name)
    ]
    found = {name: getattr(record, name) for name in names}
    return {name: value for name, value in found.items() if isinstance(value, Linear | np.ndarray)}
