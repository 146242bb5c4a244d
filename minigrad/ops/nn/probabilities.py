"""Turning scores into probabilities: softmax and its logarithm."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    READS_MASK,
    Array,
    Axis,
    Tensor,
    example,
    op,
    reals,
)
from minigrad.engine.masks import Cotangent
from minigrad.ops import array
from minigrad.ops.math.axes import in_used_rows
from minigrad.ops.nn.activations import floating


def below_the_largest(x: Array, axis: Axis) -> Array:
    """Scores less their maximum. That changes no probability, and `exp` cannot overflow."""
    x = floating(x)
    return x - jax.lax.stop_gradient(jnp.max(x, axis, keepdims=True, initial=-jnp.inf))


def balanced(gradient: Tensor, p: Tensor, axis: Axis) -> Tensor:
    """The same gradient of some scores, but accurate where one probability `p` is nearly 1.

    There the textbook form takes 1 - p, which rounds to 0. Adding a constant to all scores
    changes nothing, so their gradients sum to 0. What they do sum to is what was rounded away.
    """
    return gradient - p * gradient.sum(axis, keepdims=True)


def require_boolean(mask: Tensor) -> None:
    """Refuse a mask of numbers, which could mean either weights or scores to add."""
    if mask.dtype != bool:
        raise TypeError(
            f"A mask must be boolean, and true where a score counts, not {mask.dtype}. "
            "Write `mask != 0` for ones and zeros, or `mask == 0` for zeros and -inf."
        )


def _only(where: Tensor, x: Tensor, axis: Axis) -> Tensor:
    """Scores of -inf where `where` is false. A row with nothing left is 0, to give no NaN."""
    require_boolean(where)
    x = array.where(where, x, -np.inf)
    where = where.reshape((1,) * (x.ndim - where.ndim) + where.shape)
    return array.where(where.any(axis, keepdims=True), x, 0)


@example(reals(2, 3))
@example(reals(3, 2), 0, np.array([[True, False], [False, False], [True, False]]))
@op(READS_MASK)
def softmax(x: Array, axis: Axis = -1) -> Array:
    """exp(x), scaled to sum to 1 along `axis`. Elements where `where` is false get 0.

    >>> mg.nn.softmax([0.0, 0.0, -np.inf])
    tensor([0.5, 0.5, 0. ])
    """
    weights = jnp.exp(below_the_largest(x, axis))
    return weights / jnp.sum(weights, axis, keepdims=True)


@softmax.front
def _(x: Tensor, axis: Axis = -1, where: Tensor | None = None) -> Tensor:
    if where is None:
        return softmax.apply(x, axis)
    return array.where(where, softmax.apply(_only(where, x, axis), axis), 0)


@softmax.rule
def softmax_rule(g: Tensor, y: Tensor, x: Tensor, axis: Axis, used: Tensor | None) -> Cotangent:
    gradient = y * (g - (g * y).sum(axis, keepdims=True))
    return in_used_rows(balanced(gradient, y, axis), used, axis)


@example(reals(2, 3, 2), (0, 1))
@op(READS_MASK)
def log_softmax(x: Array, axis: Axis = -1) -> Array:
    """log(softmax(x)), without underflow. Elements where `where` is false get -inf.

    >>> mg.nn.log_softmax([0.0, -1000.0]) + 1
    tensor([   1., -999.])
    """
    x = below_the_largest(x, axis)
    terms = jnp.exp(x)
    # A term of 1 would round small ones away, so the ones are counted apart. There may be none:
    # XLA can fuse a product that made x into the subtraction, which then leaves no exact 0.
    total, others = (jnp.sum(t, axis, keepdims=True) for t in (terms, terms - jnp.floor(terms)))
    return x - jnp.log1p(others + (jnp.round(total - others) - 1))


@log_softmax.front
def _(x: Tensor, axis: Axis = -1, where: Tensor | None = None) -> Tensor:
    if where is None:
        return log_softmax.apply(x, axis)
    return array.where(where, log_softmax.apply(_only(where, x, axis), axis), -np.inf)


@log_softmax.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, used: Tensor | None) -> Cotangent:
    p = softmax(x, axis)
    return in_used_rows(balanced(g - p * g.sum(axis, keepdims=True), p, axis), used, axis)
