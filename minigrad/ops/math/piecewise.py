"""Functions with kinks and steps. At a kink, the slope is the one that `jax.grad` gives."""

from __future__ import annotations

import math

import jax.numpy as jnp

from minigrad.engine import (
    ELEMENTWISE,
    NO_GRADIENT,
    SELECTS,
    Array,
    Tensor,
    complexes,
    example,
    op,
    positives,
    reals,
)
from minigrad.ops.array import where
from minigrad.ops.math.arithmetic import xdivy
from minigrad.ops.math.complex_numbers import conj
from minigrad.ops.math.division import quotient
from minigrad.ops.math.logic import isnan


@example(reals(2, 3))
@example(complexes(3))
@op(ELEMENTWISE)
def abs(x: Array) -> Array:
    """The absolute value. At 0 its slope is 1 for a real `x`, and 0 for a complex one.

    >>> mg.abs([-2.0, 3.0])
    tensor([2., 3.])
    """
    return jnp.abs(x)


@abs.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (xdivy(conj(x), y) if x.spec.is_complex else where(x == 0, 1, sign(x)))


@example(reals(2, 3))
@op(NO_GRADIENT)
def sign(x: Array) -> Array:
    """-1, 0 or 1, with no gradient. For complex numbers it is `x / abs(x)`, which has one.

    >>> mg.sign([-2.0, 0.0, 3.0])
    tensor([-1.,  0.,  1.])
    """
    return jnp.sign(x)


@sign.front
def _(x: Tensor) -> Tensor:
    return xdivy(x, abs(x)) if x.spec.is_complex else sign.apply(x)


@example(reals(2, 3))
@op(NO_GRADIENT)
def floor(x: Array) -> Array:
    """Round down. It is flat between its steps, so no gradient passes.

    >>> mg.floor([-1.5, 1.5])
    tensor([-2.,  1.])
    """
    return jnp.floor(x)


@example(reals(2, 3))
@op(NO_GRADIENT)
def ceil(x: Array) -> Array:
    """Round up. No gradient passes.

    >>> mg.ceil([-1.5, 1.5])
    tensor([-1.,  2.])
    """
    return jnp.ceil(x)


@example(reals(2, 3))
@op(NO_GRADIENT)
def trunc(x: Array) -> Array:
    """Round towards 0. No gradient passes.

    >>> mg.trunc([-1.5, 1.5])
    tensor([-1.,  1.])
    """
    return jnp.trunc(x)


@example(reals(2, 3), 1)
@op(NO_GRADIENT)
def round(x: Array, decimals: int = 0) -> Array:
    """Round to the nearest, and halves to even. No gradient passes.

    >>> mg.round([0.5, 1.5, 2.6])
    tensor([0., 2., 3.])
    """
    if decimals == 0 or (decimals > 0 and not jnp.issubdtype(x.dtype, jnp.inexact)):
        return jnp.round(x)
    scale = jnp.asarray(10.0 ** math.fabs(decimals))
    if decimals > 0:  # jnp.round would make 0.29 into 0.30000000000000004
        return quotient(jnp.round(x * scale), scale)
    return (jnp.round(quotient(x, scale)) * scale).astype(x.dtype)


def _if_chosen(g: Tensor, x: Tensor, wins: Tensor, rival: Tensor) -> Tensor:
    """All of `g` where `x` wins, as a NaN always does; half at a tie; none where it loses."""
    return where(wins | isnan(x), g, where(x == rival, g * 0.5, 0))


@example(reals(2, 3), reals(3))
@op(SELECTS)
def maximum(a: Array, b: Array) -> Array:
    """The larger of each pair. At a tie each gets half the gradient.

    >>> mg.maximum([1.0, 5.0], 3)
    tensor([3., 5.])
    """
    return jnp.maximum(a, b)


@maximum.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _if_chosen(g, a, a > b, b)


@maximum.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _if_chosen(g, b, b > a, a)


@example(reals(2, 3), reals(3))
@op(SELECTS)
def minimum(a: Array, b: Array) -> Array:
    """The smaller of each pair. At a tie each gets half the gradient.

    >>> mg.minimum([1.0, 5.0], 3)
    tensor([1., 3.])
    """
    return jnp.minimum(a, b)


@minimum.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _if_chosen(g, a, a < b, b)


@minimum.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return _if_chosen(g, b, b < a, a)


@example(reals(3, 4, low=-3, high=3), reals(4, low=-1, high=0), positives())
@op(SELECTS)
def clip(x: Array, low: Array, high: Array) -> Array:
    """`minimum(maximum(x, min), max)`; either bound may be None. On a bound the slope is 1/2.

    >>> mg.clip([-2.0, 0.5, 2.0], 0, 1)
    tensor([0. , 0.5, 1. ])
    """
    return jnp.clip(x, low, high)


@clip.front
def _(
    x: Tensor,
    min: Tensor | None = None,
    max: Tensor | None = None,
    *,
    a_min: Tensor | None = None,
    a_max: Tensor | None = None,
) -> Tensor:
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise TypeError("clip(): a_min and a_max are other names for min and max. Give each once.")
    low, high = a_min if min is None else min, a_max if max is None else max
    if x.spec.differentiable:
        return clip.apply(x, -math.inf if low is None else low, math.inf if high is None else high)
    x = x if low is None else maximum(x, low)  # an infinite bound would turn integers into floats
    return x if high is None else minimum(x, high)


@clip.joint_rule
def _(
    g: Tensor, y: Tensor, x: Tensor, low: Tensor, high: Tensor, wanted: tuple[int, ...]
) -> list[Tensor | None]:
    raised = maximum(x, low)
    g_raised = _if_chosen(g, raised, raised < high, high)
    return [
        _if_chosen(g_raised, x, x > low, low) if wanted[0] else None,
        _if_chosen(g_raised, low, low > x, x) if wanted[1] else None,
        _if_chosen(g, high, high < raised, raised) if wanted[2] else None,
    ]
