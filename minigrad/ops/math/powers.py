"""Powers and roots."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    ELEMENTWISE,
    Array,
    Tensor,
    complexes,
    example,
    op,
    positives,
    reals,
    require,
)
from minigrad.ops.array import where
from minigrad.ops.math.arithmetic import promoted, xdivy
from minigrad.ops.math.exponential import log, xlogy

# Exponents that are worked out by multiplying, many times faster than a general power.
# Each needs a kernel of its own, so they are few: all others share one.
_SMALL = range(-4, 5)
_NEGATIVE_POWER = "An integer cannot be raised to the power {value}. Make the base a float."


@example(positives(2, 1), reals(3))
@example(reals(2, 3), 3)
@example(complexes(2, 1), complexes(3))
@op(ELEMENTWISE)
def power(a: Array, b: Array, _n: int | None = None) -> Array:
    """`a ** b`. At a = 0 a polynomial has its right derivatives, to any order.

    >>> mg.power([2.0, 3.0], 2)
    tensor([4., 9.])
    """
    if not jnp.issubdtype(jnp.result_type(a, b), jnp.inexact) and (_n is None or _n < 0):
        require(b >= 0, ValueError, _NEGATIVE_POWER, b)
    elif _n is not None:  # b is known to be _n, and has a say in the dtype only
        return jax.lax.integer_pow(a * jnp.ones_like(b), _n)
    return jnp.power(a, b)


@power.front
def _(a: Tensor, b: Any) -> Tensor:
    is_small = isinstance(b, int | float | np.integer | np.floating) and b in _SMALL
    return power.apply(a, b, int(b) if is_small else None)


@power.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor, _n: int | None) -> Tensor | None:
    if _n is None:
        # a**0 is flat, but at a = 0 the textbook b * a**(b - 1) is 0 * inf. Elsewhere a
        # float b must stay in the formula, for the sake of mixed second derivatives.
        if not b.spec.differentiable:
            return g * (promoted(b, y) * a ** promoted(where(b == 0, 0, b - 1), y))
        b = promoted(b, y)
        return g * (b * a ** where((a == 0) & (b == 0), 0, b - 1) + _cliff(a, b, b - 1))
    if _n in (0, 1):
        return g if _n else None
    return g * (_n * (a if _n == 2 else a ** (_n - 1)))


@power.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor, _n: int | None) -> Tensor | None:
    # 0**b is flat for b > 0, but the textbook y * log(a) is 0 * -inf there.
    if _n is not None:
        return None
    a = promoted(a, y)
    return g * (y * log(where(a == 0, 1, a)) + _cliff(a, b, y))


def _cliff(a: Tensor, b: Tensor, zero: Tensor) -> Any:
    """Zero, with the slope -inf at a = 0, b = 1, where the mixed second derivative is infinite."""
    there = (a == 0) & (b == 1)
    return 0 if zero.spec.is_complex else xlogy(where(there, zero, 0), where(there, 0, 1))


@example(reals(2, 3))
@op(ELEMENTWISE)
def square(x: Array) -> Array:
    """`x * x`.

    >>> mg.square([-2.0, 3.0])
    tensor([4., 9.])
    """
    return jnp.square(x)


@square.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (2 * x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def one_minus_square(x: Array) -> Array:
    """`1 - x**2`, accurate near 1. Its own rule keeps its slope accurate near 0.

    >>> mg.registry()["one_minus_square"](0.5)
    tensor(0.75)
    """
    return (1 - x) * (1 + x)


@one_minus_square.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (-2 * x)


@example(positives(2, 3))
@op(ELEMENTWISE)
def sqrt(x: Array) -> Array:
    """The square root.

    >>> mg.sqrt([4.0, 9.0])
    tensor([2., 3.])
    """
    return jnp.sqrt(x)


@sqrt.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / (2 * y)


@example(positives(2, 3))
@op(ELEMENTWISE)
def rsqrt(x: Array) -> Array:
    """`1 / sqrt(x)`.

    >>> mg.rsqrt([4.0, 16.0])
    tensor([0.5 , 0.25])
    """
    return jax.lax.rsqrt(x * 1.0)


@rsqrt.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -0.5 * g * y / x


@example(positives(2, 3))
@op(ELEMENTWISE)
def cbrt(x: Array) -> Array:
    """The real cube root.

    >>> mg.cbrt([-8.0, 27.0])
    tensor([-2.,  3.])
    """
    return jnp.cbrt(x)


@cbrt.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / (3 * y**2)


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def hypot(a: Array, b: Array) -> Array:
    """`sqrt(a**2 + b**2)`, without overflow or underflow on the way.

    >>> mg.hypot(3e200, 4e200)
    tensor(5.e+200)
    """
    return jnp.hypot(a, b)


@hypot.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * xdivy(a, y)


@hypot.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * xdivy(b, y)
