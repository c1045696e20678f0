"""The few operations on a block of rows from which the scan and the scoring kernel are built.

Each takes a NumPy array or any array API array, which stays on its device.
"""

from typing import Any

import numpy as np

from covaria.core.columns import Columns
from covaria.core.types import Array, Floats, Integers

CACHE_BYTES = 2**19
DEVICE_BYTES = 2**28
# Up to this many columns, dot products of whole columns beat BLAS's matrix kernels.
NARROW = 4
# Broadcasting a short row is slow, so rows are folded to about this many values first.
FOLDED_VALUES = 2048


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray | Columns)


def is_single(array: Array) -> bool:
    return bool(array.dtype == (np if on_host(array) else namespace(array)).float32)


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def beside(values: Array, array: Array) -> Array:
    """Host `values` on the device of `array`."""
    if isinstance(array, np.ndarray):
        return values
    from array_api_compat import device

    return namespace(array).asarray(np.array(values, order="C"), device=device(array))


def to_host(array: Array) -> Array:
    if not hasattr(array, "__dlpack__") or isinstance(array, np.ndarray):
        return np.asarray(array)
    return np.from_dlpack(array, device="cpu")


def block_rows(array: Array, row_bytes: int, least: int = 256) -> int:
    """How many rows of so many working bytes to take at a time."""
    return max(least, (CACHE_BYTES if on_host(array) else DEVICE_BYTES) // max(row_bytes, 1))


def take_rows(array: Array, index: Integers) -> Array:
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        return array.take(index, axis=0)
    if on_host(array):
        return array[index]
    return namespace(array).take(array, beside(index, array), axis=0)


def minus(block: Array, centre: Floats) -> Array:
    """A new block, `block - centre`, in the precision of `centre`."""
    if not isinstance(block, np.ndarray):
        xp, placed = namespace(block), beside(centre, block)
        return xp.astype(block, placed.dtype, copy=False) - placed
    count, width = block.shape
    if width <= NARROW:
        return np.subtract(block, centre, dtype=centre.dtype, order="F")
    fold = FOLDED_VALUES // width
    if fold < 8 or count < 2 * fold or not block.flags.c_contiguous:
        return np.subtract(block, centre, dtype=centre.dtype)
    centred, whole = np.empty(block.shape, centre.dtype), count - count % fold
    tile = centre[None].repeat(fold, axis=0)
    folded = (-1, fold, width)
    np.subtract(block[:whole].reshape(folded), tile, out=centred[:whole].reshape(folded))
    np.subtract(block[whole:], centre, out=centred[whole:])
    return centred


def gram(block: Array) -> Array:
    """`block.T @ block`."""
    if isinstance(block, np.ndarray) and block.shape[1] <= NARROW and block.flags.f_contiguous:
        return np.vecdot(block.T[:, None], block.T)
    return block.T @ block


def class_sums(block: Array, codes: Integers, weights: Floats, class_count: int) -> Array:
    """The weighted sum of each class's rows. `weights` has the block's precision."""
    count = len(codes)
    if class_count > 12 and count * class_count > 2**15 and isinstance(block, np.ndarray):
        from scipy.sparse import csc_array

        starts = np.arange(count + 1)
        return csc_array((weights, codes, starts), shape=(class_count, count)) @ block
    every_code = np.arange(class_count, dtype=codes.dtype)[:, None]
    xp = namespace(block)
    members = xp.astype(beside(every_code, block) == beside(codes, block), block.dtype)
    members *= beside(weights, block)
    return members @ block
