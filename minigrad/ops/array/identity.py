"""Ops that give a value a new name, which the engine uses to steer gradients."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import (
    MOVES,
    NO_GRADIENT,
    Array,
    Tensor,
    example,
    integers,
    op,
    reals,
    require,
)
from minigrad.engine.errors import GradientError


@example(reals(2, 3))
@op(MOVES)
def identity(x: Array) -> Array:
    """The same values as a new tensor.

    >>> mg.identity([1.0, 2.0])
    tensor([1., 2.])
    """
    return x


@identity.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g


@example(reals(2, 3))
@op(NO_GRADIENT)
def stop_gradient(x: Array) -> Array:
    """The same values, as a constant: no gradient passes. It takes a whole tree too.

    >>> mg.grad(lambda x: x * mg.stop_gradient(x))(3.0)
    tensor(3.)
    """
    return jax.lax.stop_gradient(x)


@stop_gradient.front
def _(x: Any) -> Any:
    return jax.tree.map(stop_gradient.apply, x)


identity.is_alias = stop_gradient.is_alias = True


@example(3)
@op(NO_GRADIENT)
def length(size: Any) -> Array:
    """The length of an axis as a tensor, for arithmetic on one that a graph does not know yet.

    >>> mg.registry()["length"](3)
    tensor(3)
    """
    return jnp.asarray(size)


@example(integers(2, high=1), "not zero")
@op(NO_GRADIENT)
def require_zero(x: Array, message: str) -> Array:
    """Raise unless each element is 0 or NaN. Forward mode tests users' rules at g = 0 with it.

    >>> mg.registry()["require_zero"](0.0, "not zero")
    tensor(0.)
    """
    require(~(jnp.abs(x) > 0), GradientError, message)
    return x
