"""Activation functions: each acts on one element at a time."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp

from minigrad.engine import ELEMENTWISE, SELECTS, Array, Tensor, composed, example, op, reals
from minigrad.ops.array import where
from minigrad.ops.math import abs, clip, erfc, exp, expm1, reciprocal, square

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR
_FLAT = 800.0  # beyond this, a sigmoid is exactly 0 or 1 in floating point


def floating(x: Array) -> Array:
    """Real values as floats. A Python number stays weakly typed."""
    if jnp.iscomplexobj(x):
        raise TypeError("it is defined for real numbers. Apply it to mg.real(x) or mg.abs(x).")
    return x if jnp.issubdtype(x.dtype, jnp.floating) else x * 1.0


@example(reals(2, 3))
@op(SELECTS)
def relu(x: Array) -> Array:
    """max(x, 0). Its slope at 0 is 0.

    >>> mg.nn.relu([-1.0, 2.0])
    tensor([0., 2.])
    """
    return jax.nn.relu(x if jnp.issubdtype(x.dtype, jnp.integer) else floating(x))


@relu.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # The next layer keeps y anyway, so testing y lets a compiled program forget x.
    return where(y == 0, 0, g)


@example(reals(2, 4, low=-4, high=10))
@op(SELECTS)
def relu6(x: Array) -> Array:
    """min(max(x, 0), 6). Its slope at 0 and at 6 is 0.

    >>> mg.nn.relu6([-1.0, 2.0, 7.0])
    tensor([0., 2., 6.])
    """
    return jax.nn.relu6(floating(x))


@relu6.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return where((y == 0) | (y == 6), 0, g)


@example(reals(2, 3), reals(3))
@op(ELEMENTWISE)
def leaky_relu(x: Array, negative_slope: Array = 0.01) -> Array:  # type: ignore[assignment]
    """x from 0 upwards, and `negative_slope * x` below. The slope may be learned.

    >>> mg.nn.leaky_relu([-1.0, 2.0], 0.2)
    tensor([-0.2,  2. ])
    """
    return jax.nn.leaky_relu(floating(x), negative_slope)


@leaky_relu.rule
def _(g: Tensor, y: Tensor, x: Tensor, negative_slope: Tensor) -> Tensor:
    return where(x < 0, g * negative_slope, g)


@leaky_relu.rule_for("negative_slope")
def _(g: Tensor, y: Tensor, x: Tensor, negative_slope: Tensor) -> Tensor:
    return where(x >= 0, 0, g * x)


@example(reals(2, 3), reals(3))
@op(ELEMENTWISE)
def elu(x: Array, alpha: Array = 1.0) -> Array:  # type: ignore[assignment]
    """x above 0, and `alpha * (exp(x) - 1)` from 0 downwards.

    >>> mg.nn.elu([-1.0, 2.0])
    tensor([-0.63212056,  2.        ])
    """
    return jax.nn.elu(floating(x), alpha)


@elu.rule
def _(g: Tensor, y: Tensor, x: Tensor, alpha: Tensor) -> Tensor:
    # Not y + alpha, which rounds to 0 in the tail.
    return where(x > 0, g, g * alpha * exp(where(x > 0, 0, x)))


@elu.rule_for("alpha")
def _(g: Tensor, y: Tensor, x: Tensor, alpha: Tensor) -> Tensor:
    return g * expm1(where(x > 0, 0, x))


@example(reals(2, 3))
@composed
def selu(x: Tensor) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1.

    >>> mg.nn.selu(1.0)
    tensor(1.05070099)
    """
    return _SELU_SCALE * elu(x, _SELU_ALPHA)


@example(reals(2, 3))
@op(ELEMENTWISE)
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)).

    >>> mg.nn.sigmoid(0.0)
    tensor(0.5)
    """
    return jax.nn.sigmoid(floating(x))


@sigmoid.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * (y * _one_minus(y, x))


def _one_minus(y: Tensor, x: Tensor) -> Tensor:
    """1 - y for y = sigmoid(x). Subtracting alone would give 0 by x = 37."""
    return where(x > 0, y * exp(-x), 1 - y)


@example(reals(2, 3))
@op(ELEMENTWISE)
def softplus(x: Array) -> Array:
    """log(1 + exp(x)), without overflow.

    >>> mg.nn.softplus(1000.0)
    tensor(1000.)
    """
    return jax.nn.softplus(floating(x))


@softplus.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * sigmoid(x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def log_sigmoid(x: Array) -> Array:
    """log(sigmoid(x)), without underflow.

    >>> mg.nn.log_sigmoid(-1000.0)
    tensor(-1000.)
    """
    return jax.nn.log_sigmoid(floating(x))


@log_sigmoid.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * sigmoid(-x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def soft_sign(x: Array) -> Array:
    """`x / (1 + abs(x))`.

    >>> mg.nn.soft_sign(3.0)
    tensor(0.75)
    """
    x = floating(x)
    return jnp.where(jnp.isinf(x), jnp.sign(x), jax.nn.soft_sign(x))


@soft_sign.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # The quotient rule would subtract two nearly equal terms in the tails.
    return g * square(reciprocal(1 + abs(x)))


@example(reals(2, 3))
@op(ELEMENTWISE)
def silu(x: Array) -> Array:
    """x * sigmoid(x), also called swish.

    >>> mg.nn.silu(1.0)
    tensor(0.73105858)
    """
    x = floating(x)
    return jnp.maximum(x, -_FLAT) * jax.nn.sigmoid(x)


@silu.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # Clipping changes no finite result, and keeps infinity from being multiplied by 0.
    p = sigmoid(x)
    return g * p * (1 + clip(x, -_FLAT, _FLAT) * _one_minus(p, x))


@example(reals(2, 3))
@example(reals(3), approximate=False)
@op(ELEMENTWISE)
def gelu(x: Array, approximate: bool = True) -> Array:
    """x times the chance that a standard normal is below x, or the usual tanh approximation.

    >>> mg.nn.gelu(1.0, approximate=False)
    tensor(0.84134475)
    """
    x = jnp.maximum(floating(x), -_FLAT)
    if approximate:  # (1 + tanh(u / 2)) / 2 is sigmoid(u), which keeps its lower tail
        return x * jax.nn.sigmoid(x * (_GELU_LINEAR + _GELU_CUBIC * x * x))
    return x * (jax.lax.erfc(-math.sqrt(0.5) * x) / 2)


@gelu.rule
def _(g: Tensor, y: Tensor, x: Tensor, approximate: bool) -> Tensor:
    x = clip(x, -40, 40)  # flat from there on, so the powers of x need not overflow
    if approximate:
        u = x * (_GELU_LINEAR + _GELU_CUBIC * x * x)
        p = sigmoid(u)
        return g * p * (1 + x * _one_minus(p, u) * (_GELU_LINEAR + 3 * _GELU_CUBIC * x * x))
    return g * (erfc(-math.sqrt(0.5) * x) / 2 + x * exp(-x * x / 2) / math.sqrt(2 * math.pi))
