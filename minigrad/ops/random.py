"""Random numbers from `jax.random` keys. In a trace a key is a symbol, which JAX cannot take."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from minigrad.engine import NO_GRADIENT, Array, Shape, example, op

_KEY = np.array([0, 7], np.uint32)  # what jax.random.PRNGKey(7) holds


@example(_KEY, 3)
@op(NO_GRADIENT)
def random_split(key: Array, num: int = 2) -> Array:
    """`num` new keys, independent of each other.

    >>> first, second = mg.random.split(jax.random.key(0))
    """
    return jax.random.split(key, num)


@example(_KEY, 3)
@op(NO_GRADIENT)
def random_fold_in(key: Array, data: Array) -> Array:
    """A new key for each integer, such as a step's number.

    >>> key = mg.random.fold_in(jax.random.key(0), 5)
    """
    return jax.random.fold_in(key, data)


@example(_KEY, (2, 3))
@op(NO_GRADIENT)
def random_normal(key: Array, shape: Shape = (), dtype: Any = float) -> Array:
    """Standard normal numbers. Scale and shift them with ops, and gradients flow.

    >>> mg.random.normal(jax.random.key(0), (2, 3)).shape
    (2, 3)
    """
    return jax.random.normal(key, shape, dtype)


@example(_KEY, (2, 3))
@op(NO_GRADIENT)
def random_uniform(key: Array, shape: Shape = (), dtype: Any = float) -> Array:
    """Numbers spread evenly from 0 up to 1.

    >>> 0 <= mg.random.uniform(jax.random.key(0)) < 1
    tensor(True)
    """
    return jax.random.uniform(key, shape, dtype)
