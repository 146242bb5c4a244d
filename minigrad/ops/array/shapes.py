"""The same elements in another shape, or with the axes in another order."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp

from minigrad.engine import (
    MOVES,
    Array,
    Axis,
    Shape,
    ShapeError,
    Tensor,
    composed,
    example,
    op,
    reals,
)
from minigrad.ops.array.arguments import as_shape, is_unknown, one_axis, some_axes


@example(reals(2, 3), (3, -1))
@op(MOVES)
def reshape(x: Array, shape: Shape) -> Array:
    """The same elements in another shape. One length may be -1, for whatever is left.

    >>> mg.reshape([1, 2, 3, 4], (2, -1))
    tensor([[1, 2],
            [3, 4]])
    """
    if -1 in shape and (0 in shape or shape.count(-1) > 1):
        raise ValueError(f"in {shape}, the -1 could be any length")
    if is_unknown(x.size):  # whether it divides evenly shows only when the graph runs
        shape = tuple(x.size // -math.prod(shape) if n == -1 else n for n in shape)
    return jnp.reshape(x, shape)


@reshape.front
def _(x: Tensor, shape: Any) -> Tensor:
    return reshape.apply(x, as_shape(shape))


@reshape.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return reshape(g, x.shape)


@example(reals(2, 3))
@composed
def ravel(x: Tensor) -> Tensor:
    """All elements along one axis, row after row.

    >>> mg.ravel([[1, 2], [3, 4]])
    tensor([1, 2, 3, 4])
    """
    return reshape(x, x.size)


def flat_unless(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and the axis to work along. As in NumPy, None means along all elements."""
    return (ravel(x), 0) if axis is None else (x, one_axis(axis, x.ndim))


@example(reals(2, 3), (0, -1))
@composed
def expand_dims(x: Tensor, axis: Axis) -> Tensor:
    """With new axes of length 1, at these places in the result.

    >>> mg.expand_dims([1, 2], 0)
    tensor([[1, 2]])
    """
    ndim = x.ndim + len(as_shape(axis))
    new, lengths = some_axes(axis, ndim), iter(x.shape)
    return reshape(x, [1 if i in new else next(lengths) for i in range(ndim)])


@example(reals(2, 1, 3), -2)
@composed
def squeeze(x: Tensor, axis: Axis = None) -> Tensor:
    """Without these axes of length 1; by default, without all of them.

    >>> mg.squeeze([[1], [2]])
    tensor([1, 2])
    """
    if axis is None and is_unknown(x.size):
        raise ShapeError(f"An unknown length in {x.shape} may be 1, so squeeze needs an `axis`.")
    ones = [i for i, length in enumerate(x.shape) if length == 1]
    dropped = ones if axis is None else some_axes(axis, x.ndim)
    if any(i not in ones and isinstance(x.shape[i], int) for i in dropped):
        raise ShapeError(f"squeeze drops axes of length 1, not axis {axis} of shape {x.shape}.")
    return reshape(x, [length for i, length in enumerate(x.shape) if i not in dropped])


@example(reals(3, 1), (2, 3, 4))
@op(MOVES)
def broadcast_to(x: Array, shape: Shape) -> Array:
    """Copies of `x` that fill a larger shape.

    >>> mg.broadcast_to([1, 2], (2, 2))
    tensor([[1, 2],
            [1, 2]])
    """
    return jnp.broadcast_to(x, shape)


@broadcast_to.front
def _(x: Tensor, shape: Any) -> Tensor:
    return broadcast_to.apply(x, as_shape(shape))


@broadcast_to.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g  # the sweep sums over the copies


@example(reals(2, 3, 4), (1, -1, 0))
@op(MOVES)
def transpose(x: Array, axes: tuple[int, ...]) -> Array:
    """With the axes in another order; by default, reversed.

    >>> mg.transpose([[1, 2]])
    tensor([[1],
            [2]])
    """
    return jnp.transpose(x, axes)


@transpose.front
def _(x: Tensor, axes: Any = None) -> Tensor:
    return transpose.apply(x, range(x.ndim)[::-1] if axes is None else some_axes(axes, x.ndim))


@transpose.rule
def _(g: Tensor, y: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return transpose(g, [axes.index(i) for i in range(x.ndim)])


@example(reals(2, 3, 4), 0, -1)
@composed
def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """With two axes swapped.

    >>> mg.swapaxes(mg.zeros((2, 3, 4)), 0, -1).shape
    (4, 3, 2)
    """
    a, b = one_axis(axis1, x.ndim), one_axis(axis2, x.ndim)
    return transpose.apply(x, [{a: b, b: a}.get(i, i) for i in range(x.ndim)])


@example(reals(2, 3, 4))
@composed
def matrix_transpose(x: Tensor) -> Tensor:
    """Each matrix of a batch, transposed: `x.mT`.

    >>> mg.matrix_transpose(mg.zeros((2, 3, 4))).shape
    (2, 4, 3)
    """
    return swapaxes(x, -1, -2)


@example(reals(2, 3, 4), (0, 1), (-1, 0))
@composed
def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    """With one axis or several moved to new places. The others keep their order.

    >>> mg.moveaxis(mg.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    sources, places = some_axes(source, x.ndim), some_axes(destination, x.ndim)
    if len(sources) != len(places):
        raise ValueError(f"moveaxis needs a destination for each source: {source}, {destination}.")
    moved = dict(zip(places, sources, strict=True))
    others = (i for i in range(x.ndim) if i not in sources)
    return transpose.apply(x, [moved[i] if i in moved else next(others) for i in range(x.ndim)])
