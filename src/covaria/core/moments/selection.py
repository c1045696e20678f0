"""Forward selection of columns by Wilks' lambda, from moments alone.

Lambda is `det W / det T`, for the scatter W within the classes and the total T. A new column
multiplies it by r, the ratio of its residual W to its residual T, given the chosen columns. With n
rows, K classes and p columns chosen, `F = (n - K - p) / (K - 1) * (1 / r - 1)` tests that gain.

Wilks (1932), Certain generalizations in the analysis of variance, Biometrika 24, 471-494.
"""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.types import Floats, Integers

# A column can enter only if the chosen ones leave this share of its variance unexplained.
TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class ColumnSelection:
    """What `select_columns` found, with one entry for each step.

    Attributes
    ----------
    columns : array of int
        The position of each column that entered.
    names : tuple of str, or None
        Their names, if the columns had any.
    wilks_lambda : array
        Of all the columns so far. The nearer to 0, the better they separate the classes.
    f_to_enter, p_value : arrays
        The test of what each column added. It ignores that the best of many columns was taken.
    """

    columns: Integers
    names: Names
    wilks_lambda: Floats
    f_to_enter: Floats
    p_value: Floats


def select_forward(moments: Moments, most: int | None, p_to_enter: float) -> ColumnSelection:
    """Add the column that lowers `det W / det T` most, while that is significant.

    The first column is always taken.
    """
    from scipy.special import fdtrc

    if (most is not None and most < 1) or not 0 < p_to_enter <= 1:
        raise InputError("Select 1 column or more, with a p-value to enter above 0 and up to 1.")
    between_freedom = len(classes_of(moments)) - 1
    freedom = float(moments.sizes.sum()) - between_freedom - 1
    within, total = _Remainder(moments), _Remainder(moments.total())
    steps: list[tuple[int, float, float, float]] = []
    wilks = 1.0
    while len(steps) < (most or moments.width) and freedom > len(steps) and wilks > 0:
        is_new = total.squares > TOLERANCE * moments.total_squares
        if not is_new.any():
            break
        ratios = np.divide(
            within.squares, total.squares, out=np.full(len(is_new), 2.0), where=is_new
        )
        column = int(ratios.argmin())
        ratio, spare = (ratios[column] if ratios[column] > 1e-14 else 0.0), freedom - len(steps)
        f = max(0.0, spare / between_freedom * (1 / ratio - 1)) if ratio else np.inf
        p = float(fdtrc(between_freedom, spare, f))
        if p > p_to_enter and steps:
            break
        wilks *= ratio
        steps.append((column, wilks, f, p))
        if ratio:
            within.account_for(column)
            total.account_for(column)
    if not steps:
        raise InputError("No column can be tested: all are constant, or each class has one row.")
    columns, *statistics = (np.array(values) for values in zip(*steps, strict=True))
    names = moments.features and tuple(moments.features[column] for column in columns)
    return ColumnSelection(columns, names, *statistics)


class _Remainder:
    """Each column's pooled sum of squares, less what the chosen columns explain."""

    def __init__(self, moments: Moments) -> None:
        self.squares = moments.squares.sum(axis=0)
        self.factor = np.empty((0, moments.width))
        self.moments = moments

    def account_for(self, column: int) -> None:
        """One step of a pivoted Cholesky factorisation."""
        unit = np.eye(self.moments.width, 1, -column)
        row = self.moments.scatter.times(unit)[:, 0] - self.factor[:, column] @ self.factor
        row /= np.sqrt(row[column])
        self.factor = np.vstack([self.factor, row])
        self.squares = np.maximum(self.squares - row**2, 0)
