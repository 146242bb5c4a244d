"""Pooling: the maximum or the mean of each window.

A gradient goes the other way, from each window to its elements. The kernels never scatter it,
which XLA does one element at a time. Each element looks up the windows that it is in.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import SELECTS, Array, Shape, Tensor, example, op, reals
from minigrad.ops.array.pinning import pinned
from minigrad.ops.nn.activations import floating
from minigrad.ops.nn.windows import (
    Padding,
    Sizes,
    Slide,
    exist,
    pick,
    slides,
    spatial,
    stand_in,
    sum_over,
    unknown,
)

_X, _Y = np.array([[[1.0], [3.0], [3.0], [2.0]]]), np.array([[[3.0], [3.0], [3.0]]])


def _slides(lengths: Shape, window: Sizes, stride: Sizes | None, padding: Padding) -> list[Slide]:
    axes = slides(lengths, window, window if stride is None else stride, padding)
    if not isinstance(padding, str) and any(max(s.before, s.after) >= s.size for s in axes):
        raise ValueError("padding must be less than the window, or a window could be empty.")
    return axes


def _reduce(x: Array, start: Any, combine: Any, axes: Sequence[Slide]) -> Array:
    if unknown(axes):
        return stand_in((x.shape[0], *[s.stops for s in axes], x.shape[-1]), x.dtype)
    window, strides = (1, *[s.size for s in axes], 1), (1, *[s.stride for s in axes], 1)
    pads = ((0, 0), *[(s.before, s.after) for s in axes], (0, 0))
    return jax.lax.reduce_window(x, np.array(start, x.dtype), combine, window, strides, pads)


def _wins(x: Array, maximum: Array) -> Array:
    return (x == maximum) | jnp.isnan(x)


def _sum_at_maxima(values: Array, x: Array, y: Array, axes: Sequence[Slide]) -> Array:
    """For each window, the sum of `values` where `x` reaches the window's maximum `y`."""

    def term(offset: Sequence[Any]) -> Array:
        places = [s.elements(k) for s, k in zip(axes, offset, strict=True)]
        return jnp.where(exist(places) & _wins(pick(x, places), y), pick(values, places), 0)

    if unknown(axes):
        return stand_in(y.shape, values.dtype)
    return sum_over([s.size for s in axes], term)


def _ties(x: Array, y: Array, axes: Sequence[Slide]) -> Array:
    return _sum_at_maxima(jnp.ones(x.shape, jnp.int32), x, y, axes)


def _spread(shares: Array, axes: Sequence[Slide], x: Any = None, y: Any = None) -> Array:
    """For each element, the sum of its windows' shares. Given `x` and `y`, only where it wins."""

    def term(offset: Sequence[Any]) -> Array:
        places = [s.windows(k) for s, k in zip(axes, offset, strict=True)]
        due = exist(places) if x is None else exist(places) & _wins(x, pick(y, places))
        return jnp.where(due, pick(shares, places), 0)

    if unknown(axes):
        shape = (shares.shape[0], *[s.length for s in axes], shares.shape[-1])
        return stand_in(shape, shares.dtype)
    return sum_over([s.overlap for s in axes], term)


@example(reals(2, 5, 4, 2), (3, 2), (2, 1), "SAME")
@op(SELECTS)
def max_pool(
    x: Array, window: Sizes, stride: Sizes | None = None, padding: Padding = "VALID"
) -> Array:
    """The maximum of each window. Elements that tie share its gradient equally.

    `stride` defaults to the window. Padding never wins.

    >>> mg.nn.max_pool(np.arange(4.0).reshape(1, 4, 1), 2).ravel()
    tensor([1., 3.])
    """
    axes = _slides(spatial(x), window, stride, padding)
    lowest = jnp.iinfo(x.dtype).min if jnp.issubdtype(x.dtype, jnp.integer) else -np.inf
    return _reduce(x if np.isfinite(lowest) else floating(x), lowest, jax.lax.max, axes)


@max_pool.rule
def _(g: Tensor, y: Tensor, x: Tensor, window: Any, stride: Any, padding: Any) -> Tensor:
    x = pinned(x)
    return share_among_maxima(g, x, max_pool(x, window, stride, padding), window, stride, padding)


@example(reals(1, 3, 1), _X, _Y, 2, 1, "VALID")
@op(SELECTS)
def share_among_maxima(
    values: Array, x: Array, y: Array, window: Sizes, stride: Sizes | None, padding: Padding
) -> Array:
    """Share each window's value among the places where `x` reaches `y = max_pool(x)`.

    >>> x, y = np.array([[[3.0], [1.0], [3.0]]]), [[[3.0]]]
    >>> mg.registry()["share_among_maxima"]([[[8.0]]], x, y, 3, 3, "VALID").ravel()
    tensor([4., 0., 4.])
    """
    axes = _slides(spatial(x), window, stride, padding)
    return _spread(values / _ties(x, y, axes), axes, x, y)


@example(reals(1, 4, 1), _X, _Y, 2, 1, "VALID")
@op(SELECTS)
def mean_at_maxima(
    values: Array, x: Array, y: Array, window: Sizes, stride: Sizes | None, padding: Padding
) -> Array:
    """For each window, the mean of `values` at the places where `x` reaches `y = max_pool(x)`.

    >>> x, y = np.array([[[3.0], [1.0], [3.0]]]), [[[3.0]]]
    >>> mg.registry()["mean_at_maxima"]([[[2.0], [9.0], [4.0]]], x, y, 3, 3, "VALID").ravel()
    tensor([3.])
    """
    axes = _slides(spatial(x), window, stride, padding)
    return _sum_at_maxima(values, x, y, axes) / _ties(x, y, axes)


# Each is the other's adjoint. A small change of x moves no maximum, so x and y get no gradient.
@share_among_maxima.joint_rule
def _(g: Tensor, _: Tensor, *inputs: Tensor, window: Any, stride: Any, padding: Any) -> Any:
    return mean_at_maxima(g, *inputs[1:], window, stride, padding), None, None


@mean_at_maxima.joint_rule
def _(g: Tensor, _: Tensor, *inputs: Tensor, window: Any, stride: Any, padding: Any) -> Any:
    return share_among_maxima(g, *inputs[1:], window, stride, padding), None, None


def _populations(axes: Sequence[Slide], dtype: Any) -> Array:
    """How many elements each window holds, without its padding; shaped (*spatial, 1)."""
    count = jnp.ones((), dtype)
    for s in axes:
        first, _ = s.elements(0)
        along = jnp.minimum(first + s.size, s.length) - jnp.maximum(first, 0)
        count = count[..., None] * along.astype(dtype)
    return count[..., None]


@example(reals(2, 5, 4, 2), (3, 2), (2, 1), "SAME")
@op(SELECTS)
def avg_pool(
    x: Array, window: Sizes, stride: Sizes | None = None, padding: Padding = "VALID"
) -> Array:
    """The mean of each window. `stride` defaults to the window. Padding is not counted.

    >>> mg.nn.avg_pool(np.arange(3.0).reshape(1, 3, 1), 2, padding="SAME").ravel()
    tensor([0.5, 2. ])
    """
    axes, x = _slides(spatial(x), window, stride, padding), x * 1.0
    return _reduce(x, 0, jax.lax.add, axes) / _populations(axes, x.dtype)


@avg_pool.rule
def _(g: Tensor, y: Tensor, x: Tensor, window: Any, stride: Any, padding: Any) -> Tensor:
    return share_over_windows(g, x.shape[1:-1], window, stride, padding)


@example(reals(1, 2, 2), (6,), 3, 2, "VALID")
@op(SELECTS)
def share_over_windows(
    values: Array, lengths: Shape, window: Sizes, stride: Sizes | None, padding: Padding
) -> Array:
    """Share each window's value among its elements: the adjoint of `avg_pool`.

    >>> mg.registry()["share_over_windows"]([[[8.0]]], (3,), 2, 2, "VALID").ravel()
    tensor([4., 4., 0.])
    """
    axes = _slides(lengths, window, stride, padding)
    return _spread(values / _populations(axes, values.dtype), axes)


@share_over_windows.rule
def _(g: Tensor, y: Tensor, values: Tensor, window: Any, stride: Any, padding: Any) -> Tensor:
    return avg_pool(g, window, stride, padding)
