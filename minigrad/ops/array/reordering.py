"""Reversing, rolling, repeating and sorting."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    MOVES,
    SELECTS,
    Array,
    Axis,
    ShapeError,
    Tensor,
    composed,
    example,
    op,
    reals,
    require,
)
from minigrad.ops.array.arguments import (
    as_length,
    as_shape,
    concrete,
    is_negative,
    is_unknown,
    one_axis,
    some_axes,
    with_length,
)
from minigrad.ops.array.gathering import add_along_axis, take, take_along_axis
from minigrad.ops.array.indexing import along
from minigrad.ops.array.patterns import Check, as_indices
from minigrad.ops.array.shapes import broadcast_to, expand_dims, flat_unless, reshape


@example(reals(2, 3, 2), (0, -2))
@op(MOVES)
def flip(x: Array, axis: Axis = None) -> Array:
    """The elements in reverse order along some axes; by default, along all.

    >>> mg.flip([1, 2, 3])
    tensor([3, 2, 1])
    """
    return jnp.flip(x, None if axis is None else some_axes(axis, x.ndim))


@flip.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    return flip(g, axis)


@example(reals(3, 4), (1, -1), (0, -1))
@op(MOVES)
def roll(x: Array, shift: Array, axis: Axis = None) -> Array:
    """The elements shifted along some axes, or as if flattened. What leaves comes round again.

    >>> mg.roll([1, 2, 3], 1)
    tensor([3, 1, 2])
    """
    if jnp.issubdtype(shift.dtype, np.inexact):
        raise TypeError("a shift must be an integer")
    rolled = jnp.ravel(x) if axis is None else x
    shifts, axes = np.arange(shift.size).reshape(shift.shape), 0 if axis is None else axis
    for i, this in np.broadcast(shifts, axes):  # pairs the shifts with the axes, as NumPy does
        this, steps = one_axis(this, rolled.ndim), shift.ravel()[i].astype(int)
        length = rolled.shape[this]
        # With a shift that is not compiled in, this is three times as fast as jnp.roll.
        rolled = jnp.take(rolled, (jnp.arange(length) - steps) % length, this, mode="clip")
    return rolled.reshape(x.shape)


@roll.rule
def _(g: Tensor, y: Tensor, x: Tensor, shift: Tensor, axis: Axis) -> Tensor:
    return roll(g, -shift.astype(int), axis)


@example(reals(4, 3, 2), np.array([3, 0, 4]), 0, 1)
@op(MOVES)
def reverse_sequence(x: Array, lengths: Array, seq_axis: int, batch_axis: int = 0) -> Array:
    """Each example with its first `lengths[i]` steps reversed, and its padding left in place.

    >>> mg.reverse_sequence([[1, 2, 0], [3, 4, 5]], [2, 3], seq_axis=1)
    tensor([[2, 1, 0],
            [5, 4, 3]])
    """
    axes = some_axes((batch_axis, seq_axis), x.ndim)
    x = jnp.moveaxis(x, axes, (0, 1))
    if lengths.shape != x.shape[:1] or not jnp.issubdtype(lengths.dtype, np.integer):
        raise ValueError("there must be one integer length for each example")
    ends, steps = lengths.astype(int)[:, None], jnp.arange(x.shape[1])
    message = f"length {{value}} is out of range for sequences of {x.shape[1]} steps"
    require((ends >= 0) & (ends <= x.shape[1]), IndexError, message, ends)
    sources = jnp.where(steps < ends, ends - 1 - steps, steps)
    return jnp.moveaxis(x[jnp.arange(x.shape[0])[:, None], sources], (0, 1), axes)


@reverse_sequence.rule
def _(g: Tensor, y: Tensor, x: Tensor, lengths: Tensor, seq_axis: int, batch_axis: int) -> Tensor:
    return reverse_sequence(g, lengths, seq_axis, batch_axis)


def _copies(x: Tensor, axis: int, count: Any) -> Tensor:
    """`count` copies of `x` along a new axis."""
    if is_negative(count):
        raise ValueError(f"There cannot be {count} copies.")
    x = expand_dims(x, axis)
    if count == 0:  # a slice tells the sweep that no element is used
        return x[along(axis, slice(0))]
    return broadcast_to(x, with_length(x.shape, axis, count))


@example(reals(2, 3), (2, 1, 2))
@composed
def tile(x: Tensor, reps: Any) -> Tensor:
    """Copies of the whole of `x`, so many along each axis.

    >>> mg.tile([1, 2], 2)
    tensor([1, 2, 1, 2])
    """
    reps = as_shape(reps)
    lengths = (1,) * (len(reps) - x.ndim) + x.shape
    reps = (1,) * (x.ndim - len(reps)) + reps
    x = x if x.shape == lengths else reshape(x, lengths)
    for axis, count in reversed(list(enumerate(reps))):
        x = x if count == 1 else _copies(x, axis, count)
    return reshape(x, [count * length for count, length in zip(reps, lengths, strict=True)])


@example(reals(2, 3), 2, axis=0)
@example(reals(2, 3), np.array([2, 0, 1]), axis=-1)
@composed
def repeat(x: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Each slice along an axis, or each element, so many times in a row.

    >>> mg.repeat([1, 2], [2, 3])
    tensor([1, 1, 2, 2, 2])
    """
    x, axis = flat_unless(x, axis)
    if not is_unknown(repeats):
        repeats = concrete(as_indices(repeats), "repeat's `repeats`", "Pass a NumPy array.")
        if repeats.size != 1:
            if is_unknown(x.shape[axis]):  # the counts settle it
                x = reshape(x, with_length(x.shape, axis, repeats.size))
            if repeats.shape != (x.shape[axis],):
                raise ShapeError(f"repeat needs one count or {x.shape[axis]}, not {repeats.shape}.")
            return take(x, np.repeat(np.arange(x.shape[axis]), repeats), axis)
        repeats = repeats.item()
    shape = with_length(x.shape, axis, x.shape[axis] * as_length(repeats))
    return reshape(_copies(x, axis + 1, repeats), shape)


@example(reals(3, 2), axis=0)
@composed
def sort(x: Tensor, axis: int | None = -1) -> Tensor:
    """The elements in rising order along an axis. Equal ones keep their order, and NaN goes last.

    >>> mg.sort([3, 1, 2])
    tensor([1, 2, 3])
    """
    x, axis = flat_unless(x, axis)
    return take_along_axis.apply(x, x.argsort(axis), axis, Check.NONE)


@example(reals(2, 4), 2)
@op(SELECTS)
def top_k(x: Array, k: int) -> tuple[Array, Array]:
    """The k largest along the last axis, largest first, and their indices. Ties go to the first.

    NaN counts as the largest, as in `sort`.

    >>> mg.top_k([1.0, 5.0, 3.0], 2)
    (tensor([5., 3.]), tensor([1, 2]))
    """
    if jnp.issubdtype(x.dtype, np.floating):
        x = jnp.where(jnp.isnan(x), jnp.abs(x), x)  # XLA would put a NaN with its sign bit set last
    if x.ndim and is_unknown(x.shape[-1]):  # JAX must see that there are k to choose from
        x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, k)], constant_values=jnp.min(x))
    values, indices = jax.lax.top_k(x, k)
    return values, indices.astype(int)


@top_k.rule
def _(g: tuple[Tensor, None], y: tuple[Tensor, Tensor], x: Tensor) -> Tensor:
    return add_along_axis(x, y[1], g[0], x.ndim - 1)
