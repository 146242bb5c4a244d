"""Sums, products and extremes along axes. With `axis=None` they take all elements."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    MOVES,
    NO_GRADIENT,
    REDUCES,
    SELECTS,
    Array,
    Axis,
    Tensor,
    example,
    op,
    reals,
)
from minigrad.ops.array import broadcast_to, reshape, transpose, where
from minigrad.ops.array.pinning import from_memory
from minigrad.ops.math.arithmetic import promoted
from minigrad.ops.math.axes import axes_of, count, kept
from minigrad.ops.math.cumulative import other_factors


@example(reals(2, 3, 2), axis=(0, -1))
@op(MOVES)
def sum(x: Array, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The sum along `axis`.

    >>> mg.sum([[1.0, 2.0], [3.0, 4.0]], axis=0)
    tensor([4., 6.])
    """
    return jnp.sum(x, axis, dtype, keepdims=keepdims)


@sum.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    # Summing and broadcasting are each other's adjoints.
    return broadcast_to(kept(g, x, axis), x.shape)


@example(reals(2, 3, 2), axis=(0, -1))
@op(REDUCES)
def prod(x: Array, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The product along `axis`. Zeros get their right derivatives.

    >>> mg.grad(mg.prod)(np.array([5.0, 0.0, 7.0]))
    tensor([ 0., 35.,  0.])
    """
    return jnp.prod(x, axis, dtype, keepdims=keepdims)


@prod.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    # The slope is the product of the other factors. The textbook y / x is 0 / 0 at a zero.
    return kept(g, x, axis) * _product_of_others(promoted(x, y), axes_of(x, axis))


def _product_of_others(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """`other_factors`, over any number of axes."""
    if len(axes) == 1:
        return other_factors(x, axes[0])
    order = [*axes, *(i for i in range(x.ndim) if i not in axes)]
    moved = transpose(x, order)
    merged = reshape(moved, (count(x, axes), *moved.shape[len(axes) :]))
    return transpose(reshape(_product_of_others(merged, (0,)), moved.shape), np.argsort(order))


@example(reals(2, 3, 2), axis=(0, -1))
@op(SELECTS)
def max(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The largest element along `axis`. Elements that tie share the gradient equally.

    >>> mg.grad(mg.max)(np.array([1.0, 3.0, 3.0]))
    tensor([0. , 0.5, 0.5])
    """
    return jnp.max(x, axis, keepdims=keepdims)


@example(reals(2, 3), axis=1, keepdims=True)
@op(SELECTS)
def min(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The smallest element along `axis`. Elements that tie share the gradient equally.

    >>> mg.min([[1.0, 4.0], [3.0, 2.0]], axis=1)
    tensor([1., 2.])
    """
    return jnp.min(x, axis, keepdims=keepdims)


@max.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    return _shared(kept(g, x, axis), winners(x, axis, largest=True), axis)


@min.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    return _shared(kept(g, x, axis), winners(x, axis, largest=False), axis)


def _shared(g: Tensor, wins: Tensor, axis: Axis) -> Tensor:
    return where(wins != 0, g / sum(wins, axis, keepdims=True), 0)


@example(reals(2, 3), 1, True)
@op(NO_GRADIENT)
def winners(x: Array, axis: Axis, largest: bool) -> Array:
    """1 where `x` is at its largest or smallest along `axis`, and 0 elsewhere. A NaN always wins.

    It finds the extreme afresh; `pinning.py` says why `x == y` would not do.

    >>> mg.registry()["winners"]([1.0, 3.0, 3.0], None, True)
    tensor([0., 1., 1.])
    """

    def mark(x: Array) -> Array:
        extreme = (jnp.max if largest else jnp.min)(x, axis, keepdims=True)
        wins = jnp.where(jnp.isnan(extreme), jnp.isnan(x), x == extreme)
        return wins.astype(jnp.promote_types(x.dtype, np.float32))

    return from_memory(mark, x)
