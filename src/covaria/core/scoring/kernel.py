"""Apply a scoring kernel block by block, on threads or on a device; and the linear kernel."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from covaria.core.arrays.blocks import (
    block_rows,
    centred_in_workspace,
    is_single,
    minus,
    namespace,
    on_device_of,
    on_host,
    where_computed,
)
from covaria.core.arrays.inputs import Names, refuse_non_finite
from covaria.core.arrays.stand_ins import Sparse
from covaria.core.arrays.threads import in_parallel, shares, spans
from covaria.core.lazy import cached_property
from covaria.core.records import record
from covaria.core.types import Array, Floats

BlockFunction: TypeAlias = Callable[[Array], Array]
# How far a product may magnify its inputs' rounding, in units of the result's own spread. Beyond
# it, rows are centred first, or widened. That leaves errors near 1e-5 and 1e-12.
HARMLESS_GAIN = {np.float32: 200.0, np.float64: 1e4}
# The same for a square that is the small difference of large ones, with errors near 1e-5 and 1e-8.
HARMLESS_CANCELLATION = {np.float32: 200.0, np.float64: 1e8}


class NotFiniteError(Exception):
    """A NaN or infinity in a row shows in its scores, so the input needs no pass of its own."""


def check_finite(scores: Array) -> None:
    """Raise `NotFiniteError` unless all are finite. One score for each row is enough."""
    if not isinstance(scores, np.ndarray):
        xp = namespace(scores)
        if not xp.all(xp.isfinite(scores)):
            raise NotFiniteError
    elif len(scores) == 1:
        if not math.isfinite(scores[0]):
            raise NotFiniteError
    elif np.count_nonzero(np.isfinite(scores)) < len(scores):
        raise NotFiniteError


class Routine(NamedTuple):
    """A kernel's parameters in one precision."""

    function: Callable[..., Array]  # of a block, then the parameters
    parameters: tuple[Any, ...]
    working: int  # values that a row needs at once
    operations: int  # multiply-adds for a row


class Kernel(Protocol):
    @property
    def double(self) -> Routine: ...

    @property
    def single(self) -> Routine:
        """The float32 routine, or the float64 one where float32 would lose too many digits."""


def _placed(parameter: Any, values: Array) -> Any:
    if isinstance(parameter, tuple):
        return tuple(_placed(part, values) for part in parameter)
    return on_device_of(parameter, values) if isinstance(parameter, np.ndarray) else parameter


@np.errstate(all="ignore")
def map_rows(
    values: Array,
    kernel: Kernel,
    finish: BlockFunction | None = None,
    names: Names = None,
    like_input: bool = False,
) -> Array:
    """Apply `kernel` and then `finish` to every row, a block at a time.

    With `like_input`, float32 rows give float32 results, however they were computed.
    """
    if type(values) is np.ndarray and len(values) == 1:
        return _map_row(values, kernel, finish, names, like_input)
    if type(values) is not np.ndarray and (moved := where_computed(values)) is not values:
        return on_device_of(map_rows(moved, kernel, finish, names, like_input), values)
    count, single, host = values.shape[0], is_single(values), on_host(values)
    # A GPU may round float32 products further, so it always multiplies in float64.
    function, parameters, working, operations = kernel.single if single and host else kernel.double
    block_at = values.__getitem__ if host else lambda part: values[part, ...]
    if isinstance(values, Sparse) and isinstance(kernel, Linear):
        (function, parameters, working, _), block_at = kernel.sparse, values.block
        operations = 16 * working * values.matrix.nnz // count
    parameters = parameters if host else _placed(parameters, values)

    def evaluate(block: Array) -> Array:
        # Short rows are slow to reduce, so scores that `finish` will read are laid out by column.
        scores = function(block, finish is not None, *parameters)
        scores = scores if finish is None else finish(scores)
        if like_input and single:
            return namespace(scores).astype(scores, namespace(scores).float32, copy=False)
        return scores

    try:
        step = block_rows(values, (2 if single else 4) * working)
        step = min(step, max(1, (2**21 if host else 2**25) // working))
        if count <= step * (3 if host else 1):
            return evaluate(block_at(slice(None)))
        if host:
            return _on_threads(
                lambda at: evaluate(block_at(at)), count, step, operations + 16 * working
            )
        return namespace(values).concat([evaluate(block_at(at)) for at in spans(count, step)])
    except NotFiniteError:
        refuse_non_finite(values, names)


def _map_row(
    row: Array, kernel: Kernel, finish: BlockFunction | None, names: Names, like_input: bool
) -> Array:
    """For one row, choosing a route would take longer than the arithmetic."""
    single = row.dtype.char == "f"
    function, parameters, _, _ = kernel.single if single else kernel.double
    try:
        scores = function(row, False, *parameters)
    except NotFiniteError:
        refuse_non_finite(row, names)
    scores = scores if finish is None else finish(scores)
    return scores.astype(np.float32, copy=False) if like_input and single else scores


def _on_threads(
    evaluate: Callable[[slice], Array], count: int, step: int, row_operations: int
) -> Array:
    first = evaluate(slice(2))
    # In the blocks' own layout, since turning them would cost as much as a narrow product.
    results = np.empty_like(first, shape=(count, *first.shape[1:]))

    @np.errstate(all="ignore")
    def fill(share: slice) -> None:
        for span in spans(share.stop, step, share.start):
            results[span] = evaluate(span)

    in_parallel(fill, shares(count, count * row_operations))
    return results


@record("linear map", "centre rows offsets spreads units")
class Linear:
    """`(x - centre) @ rows.T + offsets`."""

    centre: Floats
    rows: Floats
    offsets: Floats
    spreads: Floats  # each column's deviation about the centre, to judge rounding by
    units: Floats | float = 1.0  # the scale on which each result is read

    def _gain(self, sizes: Floats) -> float:
        squares = np.einsum("kj,kj,j->k", self.rows, self.rows, sizes**2)
        return float((np.sqrt(squares) / self.units).max())

    def _routine(self, precision: Any) -> Routine:
        near = self._gain(np.abs(self.centre)) < HARMLESS_GAIN[precision]
        anchor = np.zeros_like(self.centre) if near else self.centre.astype(precision)
        lowering = np.einsum("kj,j->k", self.rows, self.centre - anchor) - self.offsets
        rows = self.rows.astype(precision, copy=False)
        parameters = (None if near else anchor, rows, lowering.astype(precision))
        return Routine(_linear, parameters, sum(rows.shape), rows.size)

    @cached_property
    def double(self) -> Routine:
        return self._routine(np.float64)

    @cached_property
    def single(self) -> Routine:
        harmless = self._gain(self.spreads) < HARMLESS_GAIN[np.float32]
        return self._routine(np.float32) if harmless else self.double

    @cached_property
    def sparse(self) -> Routine:
        """The routine for sparse rows, which centres only columns whose mean exceeds their SD."""
        is_near = self._gain(np.abs(self.centre)) < HARMLESS_GAIN[np.float64]
        far = np.flatnonzero((np.abs(self.centre) > self.spreads) & (not is_near))
        columns = np.array(self.rows.T, np.float64, order="C")
        columns[far] = 0
        lowering = np.einsum("j,jk->k", self.centre, columns) - self.offsets
        parameters = (columns, far, self.centre[far], self.rows[:, far], lowering)
        return Routine(_sparse_linear, parameters, len(lowering) + len(far), 0)


def _sparse_linear(
    block: Any,
    by_column: bool,
    columns: Floats,
    far: Any,
    centre: Floats,
    rows: Floats,
    lowering: Floats,
) -> Array:
    scores = block @ columns
    if len(far):
        scores += (block[:, far].toarray() - centre) @ rows.T
    check_finite(scores[:, 0])
    return minus(scores, lowering, out=scores)


def _linear(block: Array, by_column: bool, anchor: Array, rows: Array, lowering: Array) -> Array:
    """`anchor` is None where the rows lie so near the origin that centring gains nothing."""
    if anchor is not None:
        block = centred_in_workspace(block, anchor)
    elif block.dtype != rows.dtype:
        block = namespace(block).astype(block, rows.dtype)
    scores = (rows @ block.T).T if by_column and rows.shape[0] <= 64 else block @ rows.T
    check_finite(scores[:, 0])
    if scores.shape[0] <= 64:
        scores -= lowering
        return scores
    return minus(scores, lowering, out=scores)
