"""The error function, the gamma function and their kin, for real arguments."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax.scipy import special

from minigrad.engine import ELEMENTWISE, Array, Tensor, example, op, positives, reals
from minigrad.ops.math.exponential import exp

_ROOT_PI = math.sqrt(math.pi)


@example(reals(2, 3))
@op(ELEMENTWISE)
def erf(x: Array) -> Array:
    """The error function.

    >>> mg.erf(1.0)
    tensor(0.84270079)
    """
    return special.erf(x)


@erf.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (2 / _ROOT_PI * exp(-(x**2)))


@example(reals(2, 3))
@op(ELEMENTWISE)
def erfc(x: Array) -> Array:
    """`1 - erf(x)`, accurate for large x.

    >>> mg.erfc(10.0)
    tensor(2.08848758e-45)
    """
    return special.erfc(x)


@erfc.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (-2 / _ROOT_PI * exp(-(x**2)))


@example(reals(2, 3, low=-0.8, high=0.8))
@op(ELEMENTWISE)
def erfinv(x: Array) -> Array:
    """The inverse of erf, for -1 < x < 1.

    >>> mg.erfinv(0.5)
    tensor(0.47693628)
    """
    return special.erfinv(x)


@erfinv.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (_ROOT_PI / 2 * exp(y**2))


@example(reals(2, 3, low=0.1, high=0.9))
@op(ELEMENTWISE)
def ndtri(x: Array) -> Array:
    """The quantile function of the standard normal distribution.

    >>> mg.ndtri(0.975)
    tensor(1.95996398)
    """
    return special.ndtri(x * 1.0)


@ndtri.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (math.sqrt(2 * math.pi) * exp(0.5 * y**2))


@example(positives(2, 3))
@op(ELEMENTWISE)
def gammaln(x: Array) -> Array:
    """The logarithm of the absolute value of the gamma function.

    >>> mg.gammaln(5.0)
    tensor(3.17805383)
    """
    return special.gammaln(x)


@gammaln.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * digamma(x)


@example(positives(2, 3))
@op(ELEMENTWISE)
def digamma(x: Array) -> Array:
    """The derivative of gammaln.

    >>> mg.digamma(1.0)
    tensor(-0.57721566)
    """
    return special.digamma(x)


@digamma.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * polygamma(1, x)


@example(2, positives(2, 3))
@op(ELEMENTWISE)
def polygamma(n: Array, x: Array) -> Array:
    """The n-th derivative of digamma, for integers n >= 0.

    >>> mg.polygamma(1, 1.0)
    tensor(1.64493407)
    """
    if not jnp.issubdtype(n.dtype, jnp.integer):
        raise TypeError(f"the order n must be an integer, not {n.dtype}.")
    # XLA's function is wrong below about x = -9. The reflection formula makes the difference
    # below periodic in x, so it can be taken between -1 and 0.
    n, x = jnp.broadcast_arrays(n, x * 1.0)
    far = x < -1
    near = jnp.where(far, x - jnp.ceil(x), x)
    points = jnp.stack([near, jnp.where(far, 1 - x, 1), jnp.where(far, 1 - near, 1)])
    n, points = jax.lax.optimization_barrier((n, points))  # or XLA's simplifier goes in circles
    at_near, mirrored, mirrored_near = _polygamma(n, points)
    return jnp.where(far, at_near + _alternating(n, mirrored - mirrored_near), at_near)


def _alternating(n: Array, x: Array) -> Array:
    return jnp.where(n % 2 == 0, x, -x)


def _polygamma(n: Array, x: Array) -> Array:
    """For x >= -1. Far out, XLA's series underflows early, and its leading term is enough."""
    huge = (n > 0) & (x * jnp.finfo(x.dtype).eps > n)
    order = jnp.maximum(n, 1).astype(x.dtype)
    leading = -_alternating(n, special.gamma(order) * jnp.where(huge, x, 1) ** -order)
    return jnp.where(huge, leading, jax.lax.polygamma(jnp.full_like(x, n), x))


@polygamma.rule_for("x")
def _(g: Tensor, y: Tensor, n: Tensor, x: Tensor) -> Tensor:
    return g * polygamma(n + 1, x)
