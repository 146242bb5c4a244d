"""Exponentials and logarithms."""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax.scipy import special

from minigrad.engine import ELEMENTWISE, Array, Tensor, example, op, positives, reals
from minigrad.ops.math.arithmetic import promoted, xdivy


@example(reals(2, 3))
@op(ELEMENTWISE)
def exp(x: Array) -> Array:
    """e to the power of each element.

    >>> mg.exp([0.0, 1.0])
    tensor([1.        , 2.71828183])
    """
    return jnp.exp(x)


@exp.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * y


@example(reals(2, 3))
@op(ELEMENTWISE)
def exp2(x: Array) -> Array:
    """2 to the power of each element.

    >>> mg.exp2([0.0, 3.0])
    tensor([1., 8.])
    """
    return jnp.power(2.0, x)  # exact at whole numbers, which jnp.exp2 is not


@exp2.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (math.log(2) * y)


@example(reals(2, 3))
@op(ELEMENTWISE)
def expm1(x: Array) -> Array:
    """`exp(x) - 1`, accurate near 0.

    >>> mg.expm1(1e-20)
    tensor(1.e-20)
    """
    return jnp.expm1(x)


@expm1.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Not y + 1, which is 0 by x = -38.
    return g * exp(x)


@example(positives(2, 3))
@op(ELEMENTWISE)
def log(x: Array) -> Array:
    """The natural logarithm.

    >>> mg.log([1.0, np.e])
    tensor([0., 1.])
    """
    return jnp.log(x)


@log.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / x


@example(positives(2, 3))
@op(ELEMENTWISE)
def log1p(x: Array) -> Array:
    """`log(1 + x)`, accurate near 0.

    >>> mg.log1p(1e-20)
    tensor(1.e-20)
    """
    return jnp.log1p(x)


@log1p.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / (1 + x)


@example(positives(2, 3))
@op(ELEMENTWISE)
def log2(x: Array) -> Array:
    """The logarithm to base 2.

    >>> mg.log2([1.0, 8.0])
    tensor([0., 3.])
    """
    return jnp.log2(x)


@log2.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / (math.log(2) * x)


@example(positives(2, 3))
@op(ELEMENTWISE)
def log10(x: Array) -> Array:
    """The logarithm to base 10.

    >>> mg.log10([1.0, 100.0])
    tensor([0., 2.])
    """
    return jnp.log10(x)


@log10.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / (math.log(10) * x)


@example(reals(2, 1), positives(3))
@op(ELEMENTWISE)
def xlogy(a: Array, b: Array) -> Array:
    """`a * log(b)`, but 0 where `a` is 0, as entropies need.

    >>> mg.xlogy([0.0, 2.0], [0.0, np.e])
    tensor([0., 2.])
    """
    return special.xlogy(a, b)


@xlogy.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * log(promoted(b, y))


@xlogy.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * xdivy(a, b)
