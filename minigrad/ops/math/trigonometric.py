"""Trigonometric functions and their inverses. Angles are in radians."""

from __future__ import annotations

import math

import jax.numpy as jnp

from minigrad.engine import ELEMENTWISE, Array, Tensor, complexes, composed, example, op, reals
from minigrad.ops.math.hyperbolic import sech_squared
from minigrad.ops.math.powers import hypot, one_minus_square, rsqrt


@example(reals(2, 3))
@example(complexes(2))
@op(ELEMENTWISE)
def sin(x: Array) -> Array:
    """Sine of each element.

    >>> mg.sin([0.0, np.pi / 2])
    tensor([0., 1.])
    """
    return jnp.sin(x)


@sin.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * cos(x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def cos(x: Array) -> Array:
    """Cosine of each element.

    >>> mg.cos([0.0, np.pi])
    tensor([ 1., -1.])
    """
    return jnp.cos(x)


@cos.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g * sin(x)


@example(reals(2, 3, low=-0.8, high=0.8))
@op(ELEMENTWISE)
def tan(x: Array) -> Array:
    """Tangent of each element.

    >>> mg.tan([0.0, np.pi / 4])
    tensor([0., 1.])
    """
    return jnp.tan(x)


@tan.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Far from the real axis y nears i, and 1 + y**2 cancels.
    return g * (sech_squared(1j * x) if x.spec.is_complex else 1 + y**2)


@example(reals(2, 3, low=-0.8, high=0.8))
@op(ELEMENTWISE)
def arcsin(x: Array) -> Array:
    """The angle in [-pi/2, pi/2] whose sine is `x`.

    >>> mg.arcsin(1.0)
    tensor(1.57079633)
    """
    return jnp.arcsin(x)


@arcsin.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * rsqrt(one_minus_square(x))


@example(reals(2, 3, low=-0.8, high=0.8))
@op(ELEMENTWISE)
def arccos(x: Array) -> Array:
    """The angle in [0, pi] whose cosine is `x`.

    >>> mg.arccos(-1.0)
    tensor(3.14159265)
    """
    return jnp.arccos(x)


@arccos.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g * rsqrt(one_minus_square(x))


@example(reals(2, 3))
@op(ELEMENTWISE)
def arctan(x: Array) -> Array:
    """The angle in [-pi/2, pi/2] whose tangent is `x`.

    >>> mg.arctan(1.0)
    tensor(0.78539816)
    """
    return jnp.arctan(x)


@arctan.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    if x.spec.is_complex:
        return g / one_minus_square(1j * x)
    # Not g / (1 + x**2), whose own rule underflows while the second derivative is in range.
    radius = hypot(1, x)
    return g / radius / radius


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def arctan2(a: Array, b: Array) -> Array:
    """The angle in [-pi, pi] of the point with height `a` and horizontal position `b`.

    >>> mg.arctan2(1.0, -1.0)
    tensor(2.35619449)
    """
    if jnp.iscomplexobj(a) or jnp.iscomplexobj(b):
        raise TypeError("both coordinates must be real. For a complex number, use mg.angle.")
    return jnp.arctan2(a, b)


@arctan2.joint_rule
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor, wanted: tuple[int, ...]) -> list[Tensor | None]:
    # Dividing twice, since a**2 + b**2 leaves the range of floats long before the slopes do.
    radius = hypot(a, b)
    return [
        g * (b / radius / radius) if wanted[0] else None,
        -g * (a / radius / radius) if wanted[1] else None,
    ]


@example(complexes(2, 3))
@composed
def angle(z: Tensor, deg: bool = False) -> Tensor:
    """The argument of a complex number, in degrees if `deg`.

    >>> mg.angle(1j, deg=True)
    tensor(90.)
    """
    radians = arctan2(z.imag, z.real)
    return radians * (180 / math.pi) if deg else radians
