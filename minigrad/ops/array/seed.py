"""The few array ops that the engine itself calls."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    MOVES,
    NO_GRADIENT,
    SELECTS,
    Array,
    Axis,
    Shape,
    Tensor,
    composed,
    example,
    op,
    reals,
)


@example((2, 3), 1.5)
@op(MOVES)
def full(fill_value: Array, shape: Shape, dtype: Any = None) -> Array:
    """An array filled with one value."""
    return jnp.full(shape, fill_value, dtype)


@full.front
def _(shape: Shape, fill_value: Tensor, dtype: Any = None) -> Tensor:
    return full.apply(fill_value, shape, dtype)


@full.rule
def _(g: Tensor, y: Tensor, fill_value: Tensor) -> Tensor:
    return g


@example(reals(2))
@composed
def zeros_like(x: Tensor) -> Tensor:
    """Zeros with the shape and dtype of `x`."""
    return full(x.shape, 0, x.dtype)


@example(reals(2))
@composed
def ones_like(x: Tensor) -> Tensor:
    """Ones with the shape and dtype of `x`."""
    return full(x.shape, 1, x.dtype)


@example(3)
@op(NO_GRADIENT)
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Array:
    """Ones on the k-th diagonal."""
    return jnp.eye(N, M, k, dtype)


@example(reals(2), np.complex128)
@op(MOVES)
def astype(x: Array, dtype: Any) -> Array:
    """The values in another dtype."""
    return jnp.astype(x, dtype)


@astype.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g


@example(reals(2, 3), (3, -1))
@op(MOVES)
def reshape(x: Array, shape: Shape) -> Array:
    """The same elements in another shape."""
    return jnp.reshape(x, shape)


@reshape.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return reshape(g, x.shape)


@example(reals(2, 3), 1)
@composed
def expand_dims(x: Tensor, axis: Axis) -> Tensor:
    """With new axes of length 1."""
    axes = axis if isinstance(axis, tuple) else (axis,)
    axes = np.lib.array_utils.normalize_axis_tuple(axes, x.ndim + len(axes))
    rest = iter(x.shape)
    return reshape(x, [1 if i in axes else next(rest) for i in range(x.ndim + len(axes))])


@example(reals(3, 1), (2, 3, 4))
@op(MOVES)
def broadcast_to(x: Array, shape: Shape) -> Array:
    """Copies of `x` that fill a larger shape."""
    return jnp.broadcast_to(x, shape)


@broadcast_to.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g


@example(reals(2, 3, 4), (1, 2, 0))
@op(MOVES)
def transpose(x: Array, axes: Axis = None) -> Array:
    """With the axes in another order."""
    return jnp.transpose(x, axes)


@transpose.rule
def _(g: Tensor, y: Tensor, x: Tensor, axes: Axis) -> Tensor:
    return transpose(g, axes and np.argsort(np.mod(axes, x.ndim)))


@example(reals(2, 3, 4), 0, -1)
@composed
def moveaxis(x: Tensor, source: int, destination: int) -> Tensor:
    """With one axis moved."""
    order = list(range(x.ndim))
    order.insert(destination % x.ndim, order.pop(source))
    return transpose(x, order)


@example(reals(2, 3, 4), 0, -1)
@composed
def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """With two axes swapped."""
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


@example(np.array([True, False, True]), reals(2, 3), reals(3))
@op(SELECTS)
def where(condition: Array, x: Array, y: Array) -> Array:
    """`x` where the condition holds, and `y` elsewhere."""
    return jnp.where(condition, x, y)


@where.rule_for("x")
def _(g: Tensor, out: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition, g, 0)


@where.rule_for("y")
def _(g: Tensor, out: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition, 0, g)
