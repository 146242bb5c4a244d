"""Optimisers, written in minigrad's ops: they run under `jit`, and can be differentiated.

    optimizer = mg.optim.adam(1e-2)
    state = optimizer.init(params)
    updates, state = optimizer.update(mg.grad(loss)(params), state)
    params = mg.optim.apply_updates(params, updates)

Complex parameters step along the conjugate of their gradient, which is the way downhill.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from minigrad.engine import ShapeError, Tensor, as_tensor, lib
from minigrad.engine.backward import cast
from minigrad.engine.tensor import same_shape

__all__ = ["adam", "apply_updates", "clip_by_global_norm", "sgd"]


class Optimizer(NamedTuple):
    """`init(params)` gives the first state; `update(grads, state)` gives `(updates, state)`."""

    init: Callable[[Any], Any]
    update: Callable[[Any, Any], tuple[Any, Any]]


class AdamState(NamedTuple):
    """The number of steps so far, and running averages of the gradients and their squares."""

    steps: Tensor
    mean: Any
    mean_square: Any


def _downhill(grads: Any) -> Any:
    return jax.tree.map(
        lambda g: lib.conj(g) if g.spec.is_complex else g, jax.tree.map(as_tensor, grads)
    )


def _squared_size(g: Tensor) -> Tensor:
    return lib.real(g * lib.conj(g)) if g.spec.is_complex else g * g


def _zeros(params: Any) -> Any:
    return jax.tree.map(lambda p: lib.zeros_like(p * 1.0), jax.tree.map(as_tensor, params))


def _require_fraction(**settings: Any) -> None:
    for name, value in settings.items():
        if isinstance(value, int | float) and not 0 <= value < 1:
            raise ValueError(f"{name} must be at least 0 and less than 1, not {value}.")


def sgd(learning_rate: Any, momentum: Any = 0.0) -> Optimizer:
    """Gradient descent. With `momentum`, it steps along a decaying sum of the past gradients.

    >>> optimizer = mg.optim.sgd(0.1)
    >>> optimizer.update(mg.tensor(2.0), optimizer.init(1.0))[0]
    tensor(-0.2)
    """
    _require_fraction(momentum=momentum)
    plain = isinstance(momentum, int | float) and momentum == 0

    def update(grads: Any, velocity: Any) -> tuple[Any, Any]:
        direction = _downhill(grads)
        if not plain:
            direction = velocity = jax.tree.map(lambda g, v: g + momentum * v, direction, velocity)
        return jax.tree.map(lambda d: -learning_rate * d, direction), velocity

    return Optimizer(lambda params: () if plain else _zeros(params), update)


def adam(learning_rate: Any, b1: Any = 0.9, b2: Any = 0.999, eps: Any = 1e-8) -> Optimizer:
    """Adam: the average gradient, divided by the root of the average squared gradient.

    >>> optimizer = mg.optim.adam(0.1)
    >>> print(f"{optimizer.update(mg.tensor(2.0), optimizer.init(1.0))[0]:.3f}")
    -0.100
    """
    _require_fraction(b1=b1, b2=b2)

    def init(params: Any) -> AdamState:
        zeros = _zeros(params)
        return AdamState(lib.zeros((), int), zeros, jax.tree.map(_squared_size, zeros))

    def update(grads: Any, state: AdamState) -> tuple[Any, AdamState]:
        grads, steps = _downhill(grads), as_tensor(state.steps) + 1
        mean = jax.tree.map(lambda g, m: b1 * m + (1 - b1) * g, grads, state.mean)
        square = jax.tree.map(
            lambda g, s: b2 * s + (1 - b2) * _squared_size(g), grads, state.mean_square
        )
        # The averages start at 0, so early on they are too small by these factors.
        rate, scale = -learning_rate / (1 - b1**steps), 1 / (1 - b2**steps)

        def step(m: Tensor, s: Tensor) -> Tensor:
            # Where no gradient has come yet, s is 0 for good, and sqrt's infinite slope is moot.
            root = lib.where(s == 0, 0, lib.sqrt(s * cast(scale, s)))
            return cast(rate, s) * m / (root + eps)

        return jax.tree.map(step, mean, square), AdamState(steps, mean, square)

    return Optimizer(init, update)


def apply_updates(params: Any, updates: Any) -> Any:
    """`params + updates`, leaf by leaf. Floating-point parameters keep their dtypes.

    >>> mg.optim.apply_updates({"w": 1.0}, {"w": -0.25})
    {'w': tensor(0.75)}
    """

    def add(param: Any, update: Any) -> Tensor:
        p, u = as_tensor(param), as_tensor(update)
        if not same_shape(p, u):
            raise ShapeError(
                f"An update of shape {u.shape} is given for a parameter of shape {p.shape}."
            )
        return cast(p + u, p) if p.spec.differentiable else p + u

    return jax.tree.map(add, params, updates)


def clip_by_global_norm(grads: Any, max_norm: Any) -> Any:
    """The gradients, scaled down together if need be, so that their joint norm is `max_norm`.

    >>> mg.optim.clip_by_global_norm([3.0, 4.0], 1.0)
    [tensor(0.6), tensor(0.8)]
    """
    if isinstance(max_norm, int | float) and not max_norm > 0:
        raise ValueError(f"max_norm must be positive, not {max_norm}.")
    grads = jax.tree.map(as_tensor, grads)
    if not (leaves := jax.tree.leaves(grads)):
        return grads
    norm = lib.norm(lib.stack([lib.norm(lib.ravel(g)) for g in leaves]))
    scale = lib.where(norm <= max_norm, 1.0, max_norm / norm)
    return jax.tree.map(lambda g: g * (cast(scale, g) if g.spec.differentiable else scale), grads)
