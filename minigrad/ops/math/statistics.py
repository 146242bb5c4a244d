"""Mean, variance and standard deviation."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import (
    MOVES,
    READS_MASK,
    REDUCES,
    Array,
    Axis,
    Tensor,
    complexes,
    example,
    op,
    reals,
)
from minigrad.engine.masks import Cotangent
from minigrad.ops.array import broadcast_to
from minigrad.ops.math.arithmetic import quotient, xdivy
from minigrad.ops.math.axes import axes_of, count, in_used_rows, kept
from minigrad.ops.math.complex_numbers import conj_if_complex


def _floats(x: Array, dtype: Any) -> Array:
    """`x` in `dtype`, if that is given. Integers and truth values become float64, as in NumPy."""
    if dtype is not None:
        return x.astype(dtype)
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(float)


@example(reals(2, 3, 2), axis=(0, -1))
@op(MOVES)
def mean(x: Array, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The average along `axis`.

    >>> mg.mean([[1.0, 2.0], [3.0, 4.0]], axis=0)
    tensor([2., 3.])
    """
    return jnp.mean(_floats(x, dtype), axis, dtype, keepdims=keepdims)


@mean.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    return broadcast_to(kept(g, x, axis) / count(x, axis), x.shape)


@example(reals(2, 3), axis=-1)
@op(READS_MASK)
def deviations(x: Array, axis: Axis = None) -> Array:
    """`x` less its mean. This is exactly 0 for equal elements, though their mean is rounded.

    >>> mg.registry()["deviations"]([0.1, 0.1, 0.1])
    tensor([0., 0., 0.])
    """
    axes = axes_of(x, axis)
    first = x[tuple(slice(1 if i in axes else None) for i in range(x.ndim))]
    shifted = x - jax.lax.stop_gradient(first)
    return shifted - jnp.mean(shifted, axis, keepdims=True)


@deviations.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, used: Tensor | None) -> Cotangent:
    return in_used_rows(deviations(g, axis), used, axis)


@example(reals(2, 3, 2), axis=(0, -1), ddof=1)
@op(REDUCES)
def var(
    x: Array, axis: Axis = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    """The variance along `axis`: the sum of squared deviations, over their number less `ddof`.

    >>> mg.var([1.0, 3.0]), mg.var([1.0, 3.0], ddof=1)
    (tensor(1.), tensor(2.))
    """
    spread = deviations.kernel(_floats(x, dtype), axis)
    return jnp.var(spread, axis, ddof=ddof, keepdims=keepdims)


@var.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, ddof: int) -> Tensor:
    return 2 * _per_freedom(g, x, axis, ddof) * conj_if_complex(deviations(x, axis))


@example(reals(2, 3), axis=1, keepdims=True)
@example(complexes(2, 3), ddof=1)
@op(REDUCES)
def std(
    x: Array, axis: Axis = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    """The square root of `var`, without overflow. Where it is 0, so is its gradient.

    >>> mg.std([1e200, 3e200])
    tensor(1.e+200)
    """
    spread = deviations.kernel(_floats(x, dtype), axis)
    largest = jax.lax.stop_gradient(jnp.max(jnp.abs(spread), axis, keepdims=True, initial=0))
    scale = jnp.where(largest == 0, 1, largest)
    result = scale * jnp.std(quotient(spread, scale), axis, ddof=ddof, keepdims=True)
    return result if keepdims else jnp.squeeze(result, axes_of(x, axis))


@std.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, ddof: int) -> Tensor:
    scores = xdivy(conj_if_complex(deviations(x, axis)), kept(y, x, axis))
    return _per_freedom(g, x, axis, ddof) * scores


def _per_freedom(g: Tensor, x: Tensor, axis: Axis, ddof: int) -> Tensor:
    """`g` over the degrees of freedom. With none left it is not finite, like the value."""
    return kept(g, x, axis) / jax.core.max_dim(count(x, axis) - ddof, 0)
