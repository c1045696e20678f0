"""Operations on one block of rows, from which the scan and the scoring kernels are built.

Each takes a NumPy array or any array API array, which stays on its device.
"""

import threading
from itertools import combinations_with_replacement
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from covaria.core.arrays.stand_ins import Columns, Sparse, StandIn
from covaria.core.types import Array, Floats, Integers

Result = TypeVar("Result", bound=NDArray[Any])

CACHE_BYTES = 2**20
DEVICE_BYTES = 2**28
FRAME_VALUES = 2**20
# Up to this many columns, dot products of whole columns beat BLAS's matrix kernels.
NARROW = 4
# Broadcasting over short rows is slow, so several rows are first viewed as one of this length.
FOLDED_VALUES = 8192
KEPT_BYTES = 2**23
_workspaces = threading.local()


def on_host(array: Array) -> bool:
    """Whether the array is in main memory, and not on an array API device."""
    return isinstance(array, (np.ndarray, StandIn))


def is_single(array: Array) -> bool:
    """Whether the array is float32."""
    if on_host(array):
        return bool(array.dtype.char == "f")  # in either byte order
    return bool(array.dtype == namespace(array).float32)


def where_computed(array: Array) -> Array:
    """The array, or a host copy if it cannot be written to (JAX) or its device lacks float64."""
    if on_host(array):
        return array
    from array_api_compat import is_writeable_array

    is_writeable = is_writeable_array(namespace(array).zeros_like(array[:1, :1]))
    return array if is_writeable and _has_type(array, "float64") else to_host(array)


def namespace(array: Array) -> Any:
    if isinstance(array, (np.ndarray, StandIn)):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def on_device_of(values: Array, array: Array) -> Array:
    """Copy host `values` to the device of `array`, in 32 bits if it has no 64-bit type."""
    if on_host(array):
        return values
    from array_api_compat import device

    kind = np.asarray(values).dtype
    if kind.itemsize == 8 and not _has_type(array, kind.name):
        kind = np.dtype(f"{kind.kind}4")
    return namespace(array).asarray(np.array(values, kind, order="C"), device=device(array))


def placed_like(result: Result, given: Any) -> Result:
    """Move a host result to the device of the `given` rows.

    Text stays on the host, and so do whole numbers that the device cannot hold exactly.
    """
    if type(given) is np.ndarray or not (is_device_array(given) and on_host(result)):
        return result
    if result.dtype.kind not in "fiub":
        return result
    placed: Result = on_device_of(result, given)
    return placed if result.dtype.kind == "f" or np.array_equal(to_host(placed), result) else result


def _has_type(array: Array, name: str) -> bool:
    from array_api_compat import device

    return name in namespace(array).__array_namespace_info__().dtypes(device=device(array))


def is_device_array(value: object) -> bool:
    """Whether it is an array of an array API library other than NumPy."""
    if isinstance(value, (np.ndarray, StandIn)) or not hasattr(type(value), "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj

    return bool(is_array_api_obj(value))


def to_host(array: Array) -> Array:
    if not is_device_array(array):
        return np.asarray(array)
    import array_api_compat as compat

    if str(array.dtype).endswith("bfloat16"):  # NumPy has no such type.
        array = namespace(array).astype(array, namespace(array).float32)
    if compat.is_jax_array(array):  # DLPack cannot take one that lies on several devices.
        return np.asarray(array)
    if compat.is_torch_array(array):
        array = array.detach()
    # Older PyTorch and CuPy cannot be asked for a host copy through DLPack.
    if compat.is_torch_array(array) or compat.is_cupy_array(array):
        return np.asarray(compat.to_device(array, "cpu"))
    return np.from_dlpack(array, device="cpu")


def off_device(table: Any) -> Any:
    """Convert a device array to NumPy. Anything else, such as a frame, is unchanged."""
    return to_host(table) if is_device_array(table) else table


def block_rows(array: Array, row_bytes: int, least: int = 256) -> int:
    """How many rows fit in a block, if each needs `row_bytes` of working memory."""
    if isinstance(array, Columns):
        # Each block costs a call for each column.
        least = max(least, min(4096, FRAME_VALUES // array.shape[1]))
    return max(least, (CACHE_BYTES if on_host(array) else DEVICE_BYTES) // max(row_bytes, 1))


def take_rows(array: Array, index: Integers, use: str | None = None) -> Array:
    """`array[index]`. With `use`, the result may be written into the workspace of that name."""
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        if use is None:
            return array.take(index, axis=0)
        # In its default mode, `take` would fill a second buffer first.
        out = workspace(use, (len(index), array.shape[1]), array.dtype)
        return array.take(index, axis=0, out=out, mode="clip")
    if on_host(array):
        return array.take(index) if isinstance(array, Sparse) else array[index]
    return namespace(array).take(array, on_device_of(index, array), axis=0)


def workspace(use: str, shape: tuple[int, int], dtype: Any, by_column: bool = False) -> Array:
    """A reusable buffer, one for each thread and `use`. The next such call overwrites it.

    Fresh memory costs a page fault for every 4 KB wherever the allocator hands it back eagerly,
    as it does in Dask's workers.
    """
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory = getattr(_workspaces, use, b"")
    if len(memory) < size:
        memory = np.empty(size, np.uint8)
        if size <= KEPT_BYTES:
            setattr(_workspaces, use, memory)
    return np.ndarray(shape, dtype, memory, order="F" if by_column else "C")


def minus(block: Array, centre: Floats, out: Array = None) -> Array:
    """`block - centre`, in the precision of `centre`; on the host, into `out` if that is given."""
    if not isinstance(block, np.ndarray):
        if isinstance(block, StandIn):
            return minus(block[:], centre, out)
        xp, placed = namespace(block), on_device_of(centre, block) if on_host(centre) else centre
        return xp.astype(block, placed.dtype, copy=False) - placed
    count, width = block.shape
    if width <= NARROW and count > 64 and (out is None or out.flags.f_contiguous):
        return np.subtract(block, centre, out=out, dtype=centre.dtype, order="F")
    fold = min(-(-FOLDED_VALUES // width), count // 4)
    if fold < 32 or not block.flags.c_contiguous or not (out is None or out.flags.c_contiguous):
        return np.subtract(block, centre, out=out, dtype=centre.dtype)
    out = np.empty(block.shape, centre.dtype) if out is None else out
    tile, whole = centre[None].repeat(fold, axis=0), count - count % fold
    folded = (-1, fold, width)
    np.subtract(block[:whole].reshape(folded), tile, out=out[:whole].reshape(folded))
    if whole < count:
        np.subtract(block[whole:], tile[: count - whole], out=out[whole:])
    return out


def centred_in_workspace(block: Array, centre: Floats) -> Array:
    """`block - centre`, valid until this thread's next such call."""
    if not isinstance(block, np.ndarray) or block.size < 4096:
        return minus(block, centre)
    by_column = block.shape[1] <= NARROW or block.strides[0] < block.strides[1]
    return minus(block, centre, workspace("centred", block.shape, centre.dtype, by_column))


def product(left: Array, right: Array) -> Array:
    """`left @ right`. With a small result, NumPy's `@` would hold the GIL."""
    return left.dot(right) if isinstance(right, np.ndarray) else left @ right


def gram(block: Array) -> Array:
    """`block.T @ block`."""
    count, width = block.shape
    if width > NARROW or count < 2048 or not (on_host(block) and block.flags.f_contiguous):
        return product(block.T, block)
    result, columns = np.empty((width, width)), list(block.T)
    for first, second in combinations_with_replacement(range(width), 2):
        result[first, second] = result[second, first] = columns[first].dot(columns[second])
    return result


def class_sums(block: Array, codes: Integers, weights: Floats, class_count: int) -> Array:
    """The weighted sum of each class's rows. `weights` has the block's precision."""
    count = len(codes)
    if class_count > 12 and count * class_count > 2**15 and isinstance(block, np.ndarray):
        from scipy.sparse import csc_array

        starts = np.arange(count + 1)
        return csc_array((weights, codes, starts), shape=(class_count, count)) @ block
    every_code = np.arange(class_count, dtype=codes.dtype)[:, None]
    xp = namespace(block)
    members = xp.astype(on_device_of(every_code, block) == on_device_of(codes, block), block.dtype)
    members *= on_device_of(weights, block)
    return product(members, block)
