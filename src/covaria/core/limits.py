"""Refuse a fit that cannot fit in memory, before it allocates."""

import os

from covaria.core.errors import InputError

LIMIT_VARIABLE = "COVARIA_MAX_MATRIX_GIB"
DEFAULT_LIMIT_GIB = 2.0
CLASS_ADVICE = "Check that the label is not an identifier, or use LDA, which keeps one matrix"


def check_matrices(count: int, width: int, advice: str = CLASS_ADVICE) -> None:
    """A fit holds about five copies of its covariance matrices at the peak."""
    needed = count * width * width * 8 / 2**30
    if needed > 0.01 and needed > (
        limit := float(os.environ.get(LIMIT_VARIABLE, DEFAULT_LIMIT_GIB))
    ):
        advice = advice if count > 1 else "Use fewer columns"
        raise InputError(
            f"{count:,} covariance matrices of {width:,} x {width:,} would take {needed:,.1f} GiB, "
            f"above the limit of {limit:g} GiB. {advice}; or raise {LIMIT_VARIABLE}."
        )
