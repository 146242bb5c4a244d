"""Choosing between values, and checking them on the way."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from minigrad.engine import MOVES, SELECTS, Array, Tensor, example, op, reals, require


@example(np.array([True, False, True]), reals(2, 3), reals(2, 1))
@op(SELECTS)
def where(condition: Array, x: Array, y: Array) -> Array:
    """`x` where the condition holds, and `y` elsewhere. What is not chosen gets no gradient.

    >>> mg.where([True, False], [1.0, 2.0], 0.0)
    tensor([1., 0.])
    """
    return jnp.where(condition, x, y)


@where.rule_for("condition")
def _(g: Tensor, out: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> None:
    return None  # floats count only by whether they are 0


@where.rule_for("x")
def _(g: Tensor, out: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition, g, 0)


@where.rule_for("y")
def _(g: Tensor, out: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition, 0, g)


@example(reals(2, 3), "the logits")
@op(MOVES)
def check_numerics(x: Array, message: str, subject: str) -> Array:
    """`x` itself, but NaN or infinity in it, or in its gradient, raises FloatingPointError.

    >>> mg.check_numerics([1.0, np.nan], "the logits")
    Traceback (most recent call last):
    FloatingPointError: the logits: the value holds NaN
    """
    require(~jnp.isnan(x), FloatingPointError, f"{message}: the {subject} holds NaN")
    require(~jnp.isinf(x), FloatingPointError, f"{message}: the {subject} holds infinity")
    return x


@check_numerics.front
def _(x: Tensor, message: str) -> Tensor:
    return check_numerics.apply(x, str(message), "value")


@check_numerics.rule
def _(g: Tensor, y: Tensor, x: Tensor, message: str) -> Tensor:
    return check_numerics.apply(g, message, "gradient")
