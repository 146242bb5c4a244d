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
from minigrad.ops.math.arithmetic import xdivy
from minigrad.ops.math.axes import axes_of, count, in_used_rows, kept
from minigrad.ops.math.complex_numbers import conj_if_complex
from minigrad.ops.math.division import quotient


def _floats(x: Array, dtype: Any) -> Array:
    """`x` in `dtype`, if that is given. Integers and truth values become float64, as in NumPy."""
    if dtype is not None:
        return x.astype(dtype)
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(float)


def _freedom(x: Array | Tensor, axis: Axis, ddof: float) -> Any:
    """The number of elements less `ddof`, but not below 0. In a graph this may be a symbol."""
    left = count(x, axis) - ddof
    return jax.core.max_dim(left, 0) if jax.export.is_symbolic_dim(left) else max(left, 0)


def _average(x: Array, axis: Axis, keepdims: bool, ddof: float = 0) -> Array:
    """The sum over the degrees of freedom. Short floats are added up in float32."""
    total = jnp.sum(x, axis, jnp.promote_types(x.dtype, jnp.float32), keepdims=keepdims)
    return quotient(total, jnp.asarray(_freedom(x, axis, ddof))).astype(x.dtype)


@example(reals(2, 3, 2), axis=(0, -1))
@op(MOVES)
def mean(x: Array, axis: Axis = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The average along `axis`.

    >>> mg.mean([[1.0, 2.0], [3.0, 4.0]], axis=0)
    tensor([2., 3.])
    """
    return _average(_floats(x, dtype), axis, keepdims)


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
    return shifted - _average(shifted, axis, keepdims=True)


@deviations.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, used: Tensor | None) -> Cotangent:
    return in_used_rows(deviations(g, axis), used, axis)


@example(reals(2, 3, 2), axis=(0, -1), ddof=1)
@op(REDUCES)
def var(
    x: Array, axis: Axis = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The variance along `axis`: the sum of squared deviations, over their number less `ddof`.

    >>> mg.var([1.0, 3.0]), mg.var([1.0, 3.0], ddof=1)
    (tensor(1.), tensor(2.))
    """
    spread = deviations.kernel(_floats(x, dtype), axis)
    return _average((spread * spread.conj()).real, axis, keepdims, ddof)


@var.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, ddof: float) -> Tensor:
    return 2 * kept(g, x, axis) / _freedom(x, axis, ddof) * conj_if_complex(deviations(x, axis))


@example(reals(2, 3), axis=1, keepdims=True)
@example(complexes(2, 3), ddof=1)
@op(REDUCES)
def std(
    x: Array, axis: Axis = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The square root of `var`, without overflow. Where it is 0, so is its gradient.

    >>> mg.std([1e200, 3e200])
    tensor(1.e+200)
    """
    spread = deviations.kernel(_floats(x, dtype), axis)
    largest = jax.lax.stop_gradient(jnp.max(jnp.abs(spread), axis, keepdims=True, initial=0))
    scale = jnp.where(largest == 0, 1, largest)
    scaled = quotient(spread, scale)
    result = scale * jnp.sqrt(_average((scaled * scaled.conj()).real, axis, True, ddof))
    return result if keepdims else jnp.squeeze(result, axes_of(x, axis))


@std.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, ddof: float) -> Tensor:
    scores = xdivy(conj_if_complex(deviations(x, axis)), kept(y, x, axis))
    return kept(g, x, axis) / _freedom(x, axis, ddof) * scores
