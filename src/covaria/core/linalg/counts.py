"""How many axes to keep, given a count or a share."""

from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from covaria.core.errors import InputError
from covaria.core.types import Floats

Wanted: TypeAlias = int | float | None


def check_wanted(wanted: Wanted) -> None:
    if wanted is None:
        return
    is_count = (
        isinstance(wanted, (int, Integral)) and not isinstance(wanted, bool) and int(wanted) >= 1
    )
    if not is_count and not (isinstance(wanted, Real) and 0 < float(wanted) < 1):
        raise InputError(
            "The number of components must be a count from 1 up, or a share of the variance "
            f"between 0 and 1, not {wanted!r}."
        )


def is_share(wanted: Wanted) -> bool:
    return wanted is not None and wanted < 1


def fewest_reaching(variances: Floats, amount: float) -> int:
    """The fewest leading variances whose sum is at least `amount`, up to rounding."""
    return min(int(np.searchsorted(variances.cumsum(), amount * (1 - 1e-12))) + 1, len(variances))


def count_kept(variances: Floats, wanted: int | float) -> int:
    """How many of the falling variances a count or a share asks for."""
    if is_share(wanted):
        return fewest_reaching(variances, wanted * float(variances.sum()))
    return min(int(wanted), len(variances))
