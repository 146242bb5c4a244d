"""Picking and placing elements by arrays of indices. All of it is indexing, spelled otherwise.

NumPy's ops count a negative index from the end. TensorFlow's refuse it, and so do ours of
their names: a -1 among ids is more often padding than a wish for the last row.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    SELECTS,
    Array,
    Shape,
    ShapeError,
    Tensor,
    as_tensor,
    composed,
    example,
    op,
    reals,
)
from minigrad.ops.array.arguments import as_shape, concrete, is_unknown, one_axis
from minigrad.ops.array.creation import arange, zeros, zeros_like
from minigrad.ops.array.indexing import add_at, along, read, set_at, write
from minigrad.ops.array.joining import concatenate, unstack
from minigrad.ops.array.patterns import Check, as_indices, check_on_host, on_host
from minigrad.ops.array.regions import checked
from minigrad.ops.array.shapes import flat_unless, moveaxis, reshape


def _positions(shape: Shape, ndim: int) -> list[Tensor]:
    """For each axis of `shape`, its positions, laid along that axis of `ndim`."""
    return [reshape(arange(n), (n,) + (1,) * (ndim - 1 - axis)) for axis, n in enumerate(shape)]


def add_along_axis(x: Tensor, indices: Tensor, g: Tensor, axis: int) -> Tensor:
    """The adjoint of `take_along_axis`: zeros like `x`, with `g` added where it was taken from."""
    index = _positions(x.shape, x.ndim)
    index[axis] = indices
    return write(add_at, zeros_like(x, g.dtype), tuple(index), g, Check.NONE)


def _require_leading(x: Tensor, shape: Shape, problem: str) -> Tensor:
    """`x`, whose shape must begin with `shape`. A reshape makes unknown lengths agree."""
    pairs = zip(x.shape, shape, strict=False)
    if x.ndim < len(shape) or any(
        a != b and not (is_unknown(a) or is_unknown(b)) for a, b in pairs
    ):
        raise ShapeError(f"{problem}: shape {x.shape} does not begin with {shape}.")
    wanted = shape + x.shape[len(shape) :]
    return x if x.shape == wanted else reshape(x, wanted)


@example(reals(2, 3), np.array([[2, 0], [-1, 1]]), axis=1)
@composed
def take(x: Tensor, indices: Any, axis: int | None = None) -> Tensor:
    """The slices at these indices along an axis; by default, elements of the flattened `x`.

    >>> mg.take([10, 20, 30], [-1, 0])
    tensor([30, 10])
    """
    x, axis = flat_unless(x, axis)
    return x[along(axis, as_indices(indices))]


@example(reals(2, 3), np.array([[2, 2, 0, -1]]), axis=-1)
@op(SELECTS)
def take_along_axis(x: Array, indices: Array, axis: int, check: Check) -> Array:
    """From each line along an axis, the elements at that line's own indices.

    >>> mg.take_along_axis([[1, 2], [3, 4]], [[1], [0]], axis=1)
    tensor([[2],
            [3]])
    """
    indices = checked(indices, axis, x.shape[axis], check)
    indices = jnp.where(indices < 0, indices + x.shape[axis], indices)
    return jnp.take_along_axis(x, indices, axis, mode="promise_in_bounds")


@take_along_axis.front
def _(x: Tensor, indices: Any, axis: int | None = -1) -> Tensor:
    x, axis = flat_unless(x, axis)
    indices = as_indices(indices)
    settled = check_on_host(indices, axis, x.shape[axis], Check.WRAPPING)
    return take_along_axis.apply(x, indices, axis, Check.NONE if settled else Check.WRAPPING)


@take_along_axis.rule
def _(g: Tensor, y: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return add_along_axis(x, indices, g, axis)


@example(reals(2, 2, 3), np.array([[2, 0, 2], [1, 1, 0]]), axis=-1, batch_dims=1)
@composed
def gather(x: Tensor, indices: Any, axis: int = 0, batch_dims: int = 0) -> Tensor:
    """The slices at these indices along an axis.

    The first `batch_dims` axes of `x` and `indices` run in step: each example has its own indices.

    >>> mg.gather([[1, 2], [3, 4]], [1, 0], axis=1, batch_dims=1)
    tensor([2, 3])
    """
    indices, axis = as_indices(indices), one_axis(axis, x.ndim)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(axis, indices.ndim):
        raise ValueError(
            f"gather's batch_dims={batch_dims} can be at most axis={axis}, and at most the "
            f"{indices.ndim} axes of the indices. To gather within each example, pass "
            "axis=batch_dims."
        )
    indices = _require_leading(indices, x.shape[:batch], "gather needs indices for each example")
    if not batch:
        return read(x, along(axis, indices), Check.STRICT)
    index = (*_positions(x.shape[:batch], indices.ndim), *along(axis - batch, indices))
    picked = read(x, index, Check.STRICT)  # with the axes of the indices first
    between = range(indices.ndim, indices.ndim + axis - batch)
    return moveaxis(picked, between, range(batch, axis)) if between else picked


def _coordinates(indices: Any, ndim: int, name: str) -> tuple[Any, ...]:
    """The last axis of `indices` as an index array for each leading axis."""
    indices = as_indices(indices)
    if not indices.ndim or not 1 <= indices.shape[-1] <= ndim:
        raise ShapeError(
            f"{name} needs indices whose last axis holds 1 to {ndim} coordinates, "
            f"not indices of shape {indices.shape}."
        )
    known = on_host(indices)
    return unstack(indices, -1) if known is None else tuple(np.moveaxis(known, -1, 0))


@example(reals(2, 3, 2), np.array([[1, 2], [0, 0], [1, 2]]))
@composed
def gather_nd(x: Tensor, indices: Any) -> Tensor:
    """The elements or slices whose coordinates run along the last axis of `indices`.

    >>> mg.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    tensor([2, 3])
    """
    return read(x, _coordinates(indices, x.ndim, "gather_nd"), Check.STRICT)


@example(np.array([[0], [2], [0]]), reals(3, 2), (4, 2))
@composed
def scatter_nd(indices: Any, updates: Tensor, shape: Any) -> Tensor:
    """Zeros of this shape with the updates added at their coordinates: `gather_nd`'s adjoint.

    >>> mg.scatter_nd([[0], [2], [0]], [1, 2, 3], (4,))
    tensor([4, 0, 2, 0])
    """
    shape = as_shape(shape)
    index = _coordinates(indices, len(shape), "scatter_nd")
    needed = index[0].shape + shape[len(index) :]
    if updates.ndim != len(needed):
        raise ShapeError(f"scatter_nd needs updates of shape {needed}, not {updates.shape}.")
    updates = _require_leading(updates, needed, "scatter_nd needs an update for each index")
    return write(add_at, zeros(shape, updates.dtype), index, updates, Check.STRICT)


@example(reals(4, 2), np.array([1, 0, 1, 1]), 2)
@composed
def dynamic_partition(x: Tensor, partitions: Any, num_partitions: int) -> list[Tensor]:
    """A list of parts: part i has the slices of `x` whose entry in `partitions` is i.

    >>> mg.dynamic_partition([10, 20, 30], [1, 0, 1], 2)
    [tensor([20]), tensor([10, 30])]
    """
    remedy = "Keep the shape with mg.where or mg.segment_sum, or pass a NumPy array."
    ids = concrete(as_indices(partitions), "dynamic_partition's `partitions`", remedy)
    x = _require_leading(x, ids.shape, "dynamic_partition needs a partition for each slice")
    if (bad := ids[(ids < 0) | (ids >= num_partitions)]).size:
        raise IndexError(f"partition {bad[0]} is out of range for {num_partitions} partitions")
    return [x[ids == i] for i in range(num_partitions)]


@example([np.array(2), np.array([2, 0])], [reals(2), reals(2, 2)])
@composed
def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], size: int | None = None) -> Tensor:
    """One tensor with each slice of `data` at its index: `dynamic_partition` undone.

    Where an index repeats the last slice stays, and a place that none names is 0. The result
    ends at the largest index unless `size` is given, which symbolic indices need.

    >>> mg.dynamic_stitch([[1], [0, 2]], [[20], [10, 30]])
    tensor([10, 20, 30])
    """
    if len(indices) != len(data) or not len(data):
        raise ValueError("dynamic_stitch needs one or more arrays of data, and indices for each.")
    places, rows = [as_indices(index) for index in indices], []
    for index, part in zip(places, map(as_tensor, data), strict=True):
        part = _require_leading(part, index.shape, "dynamic_stitch needs an index for each slice")
        rows.append(reshape(part, (index.size, *part.shape[index.ndim :])))
    if size is None:
        what, remedy = "An index of dynamic_stitch", "Pass the length of the result as size=."
        size = 1 + max(int(concrete(i, what, remedy).astype(int).max(initial=-1)) for i in places)
    values = concatenate(rows)
    empty = zeros((size, *values.shape[1:]), values.dtype)
    return write(set_at, empty, concatenate(places, axis=None), values, Check.STRICT)
