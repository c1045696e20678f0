"""Zeros that may stand for "not measured"."""

import numpy as np

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.tables.batches import Batch

NO_CODES = "none"
_FEW = 5


def check_zeros(rows: Batch, where: str) -> None:
    """Ask about zeros that lie far below a column's values, in blocks of rows or in some classes.

    Scattered zeros are taken as measured, and so are those among small values.
    """
    labels, named = rows.labels, []
    for at in np.flatnonzero((rows.values == 0).sum(axis=0) >= _FEW):
        column = rows.values[:, at]
        others = column[abs(column) > 0]
        if len(others) and others.min() > 3 * others.std() and len(np.unique(others)) > _FEW:
            order = slice(None) if labels is None else labels.rank("ordinal").arg_sort().to_numpy()
            is_zero = column[order] == 0
            # The autocorrelation from each row to the next is over a half.
            if (is_zero[1:] & is_zero[:-1]).sum() / is_zero.sum() > (1 + is_zero.mean()) / 2:
                named.append(rows.features[at])
    if named:
        codes = "0" if named[8:] else ",".join(f"{name}=0" for name in named)
        raise InputError(
            f"{where} has blocks of zeros in {listing(named)}, far below all other values there. "
            f"If 0 means not measured, add {Option('missing', codes)}. If the zeros were measured, "
            f"add {Option('missing', NO_CODES)}."
        )
