"""Sums of numbers that are given by their logarithms.

The slope for each term is its share of the sum. The textbook `exp(x - y)` makes that 1 for both
of two terms of 1e17, since y is rounded, and NaN if all terms are -inf. So shares are worked
out from differences between the terms, and a term of -inf, the logarithm of 0, has none.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from minigrad.engine import (
    ELEMENTWISE,
    READS_MASK,
    REDUCES,
    Array,
    Axis,
    Tensor,
    example,
    op,
    reals,
)
from minigrad.engine.masks import Cotangent
from minigrad.ops.array import where
from minigrad.ops.math.arithmetic import floats
from minigrad.ops.math.axes import in_used_rows, kept


def _gap(a: Array, b: Array) -> Array:
    """`a - b`, where two terms of +inf tie and one of -inf is infinitely far behind."""
    return jnp.where(a == -jnp.inf, a, jnp.where((a == jnp.inf) & (a == b), 0, a - b))


def _terms(x: Array, axis: Axis) -> tuple[Array, Array, Array]:
    """The largest of `x`, each `exp(x)` relative to that one's, and their sum."""
    x = floats(x)
    top = jax.lax.stop_gradient(jnp.max(x.real, axis, keepdims=True, initial=-jnp.inf))
    terms = jnp.exp(_gap(x, top))
    return top, terms, jnp.sum(terms, axis, keepdims=True)


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def logaddexp(a: Array, b: Array) -> Array:
    """`log(exp(a) + exp(b))`, without overflow.

    >>> mg.logaddexp(1000.0, 1000.0)
    tensor(1000.69314718)
    """
    return jnp.logaddexp(a, b)


@logaddexp.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * exp_share(a, b)


@logaddexp.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * exp_share(b, a)


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def exp_share(a: Array, b: Array) -> Array:
    """`exp(a) / (exp(a) + exp(b))`, the slope of logaddexp.

    >>> mg.registry()["exp_share"](1e17, 1e17)
    tensor(0.5)
    """
    return jax.nn.sigmoid(_gap(a, b) * 1.0)


@exp_share.joint_rule
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    # The other share is not taken as 1 - y, which is 0 once a leads by 37.
    gradient = g * (y * exp_share(b, a))
    return gradient, -gradient


@example(reals(2, 3, 2), axis=(0, -1))
@op(REDUCES)
def logsumexp(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x), axis))`, without overflow.

    >>> mg.logsumexp([1000.0, 1000.0, -np.inf])
    tensor(1000.69314718)
    """
    top, _, total = _terms(x, axis)  # as in the rule, so that in a graph XLA works them out once
    y = top + jnp.log(total)
    return y if keepdims else jnp.squeeze(y, axis)


@logsumexp.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis) -> Tensor:
    return kept(g, x, axis) * exp_shares(x, axis)


@example(reals(2, 3), axis=-1)
@op(READS_MASK)
def exp_shares(x: Array, axis: Axis = None) -> Array:
    """`exp(x) / sum(exp(x), axis)`, the slopes of logsumexp: a softmax, or 0 if all are -inf.

    >>> mg.registry()["exp_shares"]([1e17, 1e17, -np.inf])
    tensor([0.5, 0.5, 0. ])
    """
    _, terms, total = _terms(x, axis)
    return terms / jnp.where(total == 0, 1, total)


@exp_shares.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, used: Tensor | None) -> Cotangent:
    # Shares add up to 1, so taking a constant from g changes nothing. Taking the leader's g
    # keeps the digits that would cancel in the next line when its share is nearly 1.
    g = g - where(y.real > 0.5, g, 0).sum(axis, keepdims=True)
    return in_used_rows(y * (g - (g * y).sum(axis, keepdims=True)), used, axis)
