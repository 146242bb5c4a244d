"""Hyperbolic functions and their inverses."""

from __future__ import annotations

import jax.numpy as jnp

from minigrad.engine import ELEMENTWISE, Array, Tensor, complexes, example, op, reals
from minigrad.ops.math.powers import hypot, one_minus_square, sqrt


@example(reals(2, 3))
@op(ELEMENTWISE)
def sinh(x: Array) -> Array:
    """Hyperbolic sine.

    >>> mg.sinh([0.0, 1.0])
    tensor([0.        , 1.17520119])
    """
    return jnp.sinh(x)


@sinh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * cosh(x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def cosh(x: Array) -> Array:
    """Hyperbolic cosine.

    >>> mg.cosh([0.0, 1.0])
    tensor([1.        , 1.54308063])
    """
    return jnp.cosh(x)


@cosh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * sinh(x)


@example(reals(2, 3))
@example(complexes(2))
@op(ELEMENTWISE)
def tanh(x: Array) -> Array:
    """Hyperbolic tangent.

    >>> mg.tanh([0.0, 1.0])
    tensor([0.        , 0.76159416])
    """
    return jnp.tanh(x)


@tanh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Not 1 - y**2, which is 0 by x = 20, and by x = 9 in float32.
    return g * sech_squared(x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def sech_squared(x: Array) -> Array:
    """`1 / cosh(x)**2`, the slope of tanh, from one exponential that cannot overflow.

    >>> mg.registry()["sech_squared"]([0.0, 25.0])
    tensor([1.00000000e+00, 7.71499939e-22])
    """
    small = jnp.exp(jnp.where(x.real < 0, 2 * x, -2 * x))
    return 4 * small / (1 + small) ** 2


@sech_squared.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (-2 * y * tanh(x))


@example(reals(2, 3))
@op(ELEMENTWISE)
def arcsinh(x: Array) -> Array:
    """The inverse of sinh.

    >>> mg.arcsinh([0.0, 1.0])
    tensor([0.        , 0.88137359])
    """
    return jnp.arcsinh(x)


@arcsinh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Both are sqrt(1 + x**2), without a square that overflows.
    return g / (sqrt(1 + 1j * x) * sqrt(1 - 1j * x) if x.spec.is_complex else hypot(1, x))


@example(reals(2, 3, low=1.5, high=3))
@op(ELEMENTWISE)
def arccosh(x: Array) -> Array:
    """The inverse of cosh, for x >= 1.

    >>> mg.arccosh([1.0, 2.0])
    tensor([0.       , 1.3169579])
    """
    return jnp.arccosh(x)


@arccosh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Not sqrt(x**2 - 1): it overflows, and for complex x it has the wrong sign in half the plane.
    return g / (sqrt(x - 1) * sqrt(x + 1))


@example(reals(2, 3, low=-0.8, high=0.8))
@op(ELEMENTWISE)
def arctanh(x: Array) -> Array:
    """The inverse of tanh, for -1 < x < 1.

    >>> mg.arctanh([0.0, 0.5])
    tensor([0.        , 0.54930614])
    """
    return jnp.arctanh(x)


@arctanh.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / one_minus_square(x)
