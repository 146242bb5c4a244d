"""The usual parts of a network: bias, normalisation, dropout and attention."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    MOVES,
    NO_GRADIENT,
    Array,
    Axis,
    Shape,
    ShapeError,
    Tensor,
    as_tensor,
    composed,
    example,
    op,
    positives,
    reals,
    require,
)
from minigrad.ops.array import arange, where
from minigrad.ops.math import exp, log, rsqrt, sqrt, square
from minigrad.ops.nn.probabilities import require_boolean, softmax

_KEY = np.array([0, 1], np.uint32)


@example(reals(2, 4, 3), reals(3))
@op(MOVES)
def bias_add(x: Array, b: Array) -> Array:
    """x + b, where `b` must have one number for each channel, the last axis of `x`.

    >>> mg.nn.bias_add(np.zeros((1, 2)), [1.0, 2.0])
    tensor([[1., 2.]])
    """
    if b.ndim != 1 or b.shape != x.shape[-1:]:
        raise ValueError("the bias must be a vector as long as the data's last axis.")
    return x + b


@bias_add.rule_for("x", "b")
def _(g: Tensor, y: Tensor, x: Tensor, b: Tensor) -> Tensor:
    return g


def _require_per_channel(name: str, x: Tensor, **values: Tensor | None) -> None:
    """Refuse a shape such as (channels, 1, 1), which would broadcast along the wrong axis."""
    for what, value in values.items():
        if (
            value is not None
            and value.ndim
            and value.shape[-1] == 1 != x.shape[-1]
            and value.size != 1
        ):
            raise ShapeError(
                f"{name} needs one {what} for each channel, the last axis of {x.shape}, "
                f"not shape {value.shape}."
            )


def _centred(x: Tensor, axis: Axis) -> tuple[Tensor, Tensor]:
    """x less its mean, and its variance. mean(x**2) - mean(x)**2 would lose that far from 0."""
    x = x - x.mean(axis, keepdims=True)
    return x, square(x).mean(axis, keepdims=True)


@example(reals(3, 2, 2), reals(2), reals(2))
@example(reals(3, 2), reals(2), reals(2), reals(2), positives(2))
@composed
def batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    eps: float | Tensor = 1e-5,
) -> Tensor:
    """(x - mean) / sqrt(variance + eps) * scale + offset, for each channel.

    Unless both are given, the mean and the variance are the batch's own, over all axes but the
    last, and the gradient passes through them.

    >>> mg.nn.batch_norm([[1.0], [5.0]], [1.0], [0.0], eps=0.0).ravel()
    tensor([-1.,  1.])
    """
    _require_per_channel("batch_norm", x, scale=scale, offset=offset, mean=mean, variance=variance)
    if mean is not None and variance is not None:
        x = x - mean
    elif mean is not None or variance is not None:
        raise ValueError("batch_norm takes both mean and variance, or neither for the batch's own.")
    elif x.ndim < 2:
        raise ShapeError(f"batch_norm needs (batch, ..., channels), not {x.shape}. Use x[:, None].")
    else:
        x, variance = _centred(x, tuple(range(x.ndim - 1)))
    return x * rsqrt(variance + eps) * scale + offset


@example(reals(2, 4), reals(4), reals(4))
@composed
def layer_norm(x: Tensor, scale: Tensor, offset: Tensor, eps: float | Tensor = 1e-5) -> Tensor:
    """Give the last axis a mean of 0 and a variance of 1, then scale it and add the offset.

    >>> mg.nn.layer_norm([1.0, 5.0], [1.0, 1.0], [0.0, 0.0], eps=0.0)
    tensor([-1.,  1.])
    """
    _require_per_channel("layer_norm", x, scale=scale, offset=offset)
    x, variance = _centred(x, -1)
    return x * rsqrt(variance + eps) * scale + offset


@example(reals(2, 4), 1)
@op(MOVES)
def sum_of_neighbours(x: Array, radius: int) -> Array:
    """For each channel, the sum of the channels within `radius` of it.

    >>> mg.registry()["sum_of_neighbours"]([1.0, 2.0, 4.0], 1)
    tensor([3., 7., 6.])
    """
    if not x.ndim or not isinstance(radius, int) or radius < 0:
        raise ValueError("it needs a channel axis, and a radius that is an integer from 0 up.")
    window = (1,) * (x.ndim - 1) + (2 * radius + 1,)
    zero = np.zeros((), x.dtype)
    return jax.lax.reduce_window(x, zero, jax.lax.add, window, (1,) * x.ndim, "SAME")


@sum_of_neighbours.rule
def _(g: Tensor, y: Tensor, x: Tensor, radius: int) -> Tensor:
    return sum_of_neighbours(g, radius)  # being neighbours is mutual


@example(reals(2, 4), radius=1, alpha=0.5, beta=0.75)
@composed
def local_response_norm(
    x: Tensor,
    radius: int = 5,
    bias: float | Tensor = 1.0,
    alpha: float | Tensor = 1.0,
    beta: float | Tensor = 0.5,
) -> Tensor:
    """x / (bias + alpha * s)**beta, where s sums the squares of the channels within `radius`.

    >>> mg.nn.local_response_norm([3.0, 4.0], bias=0.0)
    tensor([0.6, 0.8])
    """
    base = bias + alpha * sum_of_neighbours(square(x), radius)
    return x * exp(-beta * log(base))  # quicker than a power, whose rule is another power


@example(0.5, _KEY, (2, 3))
@op(NO_GRADIENT)
def dropout_mask(rate: Array, key: Array, shape: Shape) -> Array:
    """Which elements `dropout` keeps: `jax.random.bernoulli(key, 1 - rate, shape)`.

    >>> mg.registry()["dropout_mask"](0.0, jax.random.key(0), (2,))
    tensor([ True,  True])
    """
    require((rate >= 0) & (rate <= 1), ValueError, "The dropout rate must be from 0 to 1.")
    return jax.random.bernoulli(key, 1.0 - rate, shape)


@example(reals(3, 4), 0.25, _KEY)
@composed
def dropout(x: Tensor, rate: Tensor, key: Tensor) -> Tensor:
    """Zero each element with probability `rate`, and scale the others to keep the mean.

    The same `jax.random` key drops the same elements, so use a new one at each step.

    >>> mg.nn.dropout(np.ones(4), 0.5, jax.random.key(0))
    tensor([2., 2., 0., 0.])
    """
    if not (key.dtype == np.uint32 or jnp.issubdtype(key.dtype, jax.dtypes.prng_key)):
        raise TypeError(f"dropout needs a key, such as jax.random.key(0), not {key.spec}.")
    return where(dropout_mask(rate, key, x.shape), x / where(rate == 1, 1, 1 - rate), 0)


@example(reals(2, 3, 2), reals(4, 2), reals(4, 3), np.array([False, True, True, True]), True)
@composed
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    """softmax(q @ k.mT / sqrt(depth)) @ v: for each query, a weighted mean of the values.

    `q` is (..., queries, depth), `k` is (..., keys, depth) and `v` is (..., keys, features).
    The leading axes, for batches and heads, broadcast. The boolean `mask` broadcasts against
    (..., queries, keys), and is true where a query may see a key. With `causal`, query i sees
    only keys 0 to i. A query that sees no key gives zeros, and a key that no query sees is unused.

    >>> mg.nn.attention(np.ones((2, 1)), np.ones((2, 1)), [[2.0], [4.0]], causal=True)
    tensor([[2.],
            [3.]])
    """
    if min(q.ndim, k.ndim, v.ndim) < 2:
        raise ShapeError(
            f"attention cannot take shapes {q.shape}, {k.shape} and {v.shape}: "
            "q, k and v must each be (..., length, depth)."
        )
    if mask is not None:
        require_boolean(mask)
        mask = mask.reshape((1,) * (2 - mask.ndim) + mask.shape)
    if causal:
        earlier = arange(q.shape[-2])[:, None] >= arange(k.shape[-2])
        mask = earlier if mask is None else mask & earlier
    if mask is not None:  # padding may hold NaN, which a weight of 0 would let through
        seen = mask.any(-2)[..., None]
        q = where(mask.any(-1, keepdims=True), q, 0)
        k, v = where(seen, k, 0), where(seen, v, 0)
    return softmax((q / sqrt(1.0 * as_tensor(q.shape[-1]))) @ k.mT, where=mask) @ v
