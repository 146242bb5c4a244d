"""Running sums, products and differences."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from numpy.lib.array_utils import normalize_axis_index

from minigrad.engine import (
    MOVES,
    OPAQUE,
    READS_MASK,
    SELECTS,
    Array,
    Op,
    Tensor,
    composed,
    example,
    op,
    reals,
)
from minigrad.engine.masks import Cotangent
from minigrad.ops.array import astype, reshape, where
from minigrad.ops.array.arguments import is_unknown
from minigrad.ops.math.axes import in_used_rows


@example(reals(2, 3), 1, False, 1)
@op(SELECTS)
def lag(x: Array, axis: int, reverse: bool, fill: int) -> Array:
    """Each element moved one place on, or back if `reverse`. One drops out and `fill` comes in.

    >>> mg.registry()["lag"]([2.0, 3.0, 4.0], 0, False, 1)
    tensor([1., 2., 3.])
    """
    edges = [(0, 0, 0)] * x.ndim
    edges[axis] = (-1, 1, 0) if reverse else (1, -1, 0)
    return jax.lax.pad(x, jnp.asarray(fill, x.dtype), edges)


@lag.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: int, reverse: bool) -> Tensor:
    return lag(g, axis, not reverse, 0)


def _run_along(
    running: Op, start: int, x: Tensor, axis: int | None, dtype: Any, exclusive: bool, reverse: bool
) -> Tensor:
    """The options that cumsum and cumprod share. `start` is the result for no elements."""
    if axis is None or not x.ndim:
        x = reshape(x, (x.size,))
    axis = normalize_axis_index(axis or 0, x.ndim, running.name)
    if dtype is None and not x.spec.differentiable:  # as in NumPy, small integers are widened
        dtype = jnp.uint64 if x.dtype.kind == "u" else jnp.int64
    x = x if dtype is None or x.dtype == dtype else astype(x, dtype)
    return running.apply(lag(x, axis, reverse, start) if exclusive else x, axis, reverse)


@example(reals(2, 3), -1)
@example(reals(2, 3), exclusive=True, reverse=True)
@op(MOVES)
def cumsum(x: Array, axis: int, reverse: bool = False) -> Array:
    """Running sums: from the far end if `reverse`, without the element itself if `exclusive`.

    >>> mg.cumsum([1.0, 2.0, 3.0]), mg.cumsum([1.0, 2.0, 3.0], exclusive=True, reverse=True)
    (tensor([1., 3., 6.]), tensor([5., 3., 0.]))
    """
    return jax.lax.cumsum(x, axis, reverse)


@cumsum.front
def _(
    x: Tensor,
    axis: int | None = None,
    dtype: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    return _run_along(cumsum, 0, x, axis, dtype, exclusive, reverse)


@cumsum.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: int, reverse: bool) -> Tensor:
    return cumsum(g, axis, reverse=not reverse)


@example(reals(4, 2), 2, axis=0)
@composed
def diff(x: Tensor, n: int = 1, axis: int = -1) -> Tensor:
    """Each element less the one before it, `n` times over.

    >>> mg.diff([1.0, 3.0, 6.0])
    tensor([2., 3.])
    """
    if n < 0:
        raise ValueError(f"diff cannot be taken {n} times. Give 0 or more.")
    before = (slice(None),) * normalize_axis_index(axis, x.ndim, "diff")
    for _ in range(n):
        later, earlier = x[*before, 1:], x[*before, :-1]
        x = later != earlier if x.dtype == bool else later - earlier
    return x


@example(reals(2, 3), -1)
@op(READS_MASK)
def cumprod(x: Array, axis: int, reverse: bool = False) -> Array:
    """Running products, with the options of `cumsum`. Zeros get their right derivatives.

    >>> mg.cumprod([2.0, 3.0, 4.0])
    tensor([ 2.,  6., 24.])
    """
    return jax.lax.cumprod(x, axis, reverse)


@cumprod.front
def _(
    x: Tensor,
    axis: int | None = None,
    dtype: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    return _run_along(cumprod, 1, x, axis, dtype, exclusive, reverse)


@cumprod.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: int, reverse: bool, used: Tensor | None) -> Cotangent:
    # The textbook rule divides by x, which may be 0. This one goes back through
    # y[i] = x[i] * y[i - 1] a step at a time.
    if used is not None:  # a factor is used if a product from its place onwards is
        used = cumsum(used, axis, reverse=not reverse) > 0
        x = where(used, x, 1)
    gradient = _carry_back(g, x, axis, reverse) * lag(y, axis, reverse, 1)
    return Cotangent(gradient if used is None else where(used, gradient, 0), used)


@example(reals(2, 5), 1)
@op(READS_MASK)
def other_factors(x: Array, axis: int) -> Array:
    """For each element, the product of the others along an axis: the slopes of `prod`.

    >>> mg.registry()["other_factors"]([5.0, 0.0, 7.0], 0)
    tensor([ 0., 35.,  0.])
    """
    n = x.shape[axis]
    if is_unknown(n) or n < 2:  # for an unknown length, only the shape is asked for
        return jnp.ones_like(x)
    # Pair the elements off. Each then needs its partner, and the product of the other pairs.
    a, b, odd = jnp.split(x, [n // 2, n // 2 * 2], axis)
    pairs = other_factors.kernel(jnp.concatenate([a * b, odd], axis), axis)
    outside, of_odd = jnp.split(pairs, [n // 2], axis)
    return jnp.concatenate([outside * b, outside * a, of_odd], axis)


@other_factors.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: int, used: Tensor | None) -> Cotangent:
    # y is the product of the factors before each element, times that of those after it.
    before, after = (cumprod(x, axis, exclusive=True, reverse=r) for r in (False, True))
    from_later = lag(linear_recurrence(x, g * after, axis, True), axis, True, 0)
    from_earlier = lag(linear_recurrence(x, g * before, axis, False), axis, False, 0)
    return in_used_rows(before * from_later + after * from_earlier, used, axis)


@example(reals(2, 3), reals(2, 3), 1, True)
@op(OPAQUE)
def linear_recurrence(a: Array, b: Array, axis: int, reverse: bool) -> Array:
    """`y[i] = a[i] * y[i - 1] + b[i]` along an axis, starting from 0.

    >>> mg.registry()["linear_recurrence"]([2.0, 2.0, 2.0], [1.0, 1.0, 1.0], 0, False)
    tensor([1., 3., 7.])
    """

    def step(previous: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        y = row[0] * previous + row[1]
        return y, y

    a, b = jnp.moveaxis(a, axis, 0), jnp.moveaxis(b, axis, 0)
    start = jnp.zeros(b.shape[1:], jnp.result_type(a, b))
    return jnp.moveaxis(jax.lax.scan(step, start, (a, b), reverse=reverse)[1], 0, axis)


@linear_recurrence.joint_rule
def _(
    g: Tensor, y: Tensor, a: Tensor, b: Tensor, axis: int, reverse: bool
) -> tuple[Tensor, Tensor]:
    total = _carry_back(g, a, axis, reverse)
    return total * lag(y, axis, reverse, 0), total


def _carry_back(g: Tensor, factors: Tensor, axis: int, reverse: bool) -> Tensor:
    """The whole cotangent of each y[i]: its own, and that of y[i + 1] times the factor between."""
    return linear_recurrence(lag(factors, axis, not reverse, 0), g, axis, not reverse)
