"""A spec is all that is known of an array without its values."""

from __future__ import annotations

from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import jax
import jax.numpy as jnp
import numpy as np

# Gradients are set beside `jax.grad` and finite differences, and both need float64.
jax.config.update("jax_enable_x64", True)

Array: TypeAlias = jax.Array
Shape: TypeAlias = tuple[Any, ...]  # integers, and in a graph symbols for unknown lengths
Axis: TypeAlias = int | tuple[int, ...] | None


class Spec:
    """Shape and dtype. Equal specs are one object, which makes them quick to look up.

    A `weak` spec comes from a Python number, and gives way to the dtype beside it.
    """

    __slots__ = ("__weakref__", "differentiable", "dtype", "is_complex", "is_key", "shape", "weak")

    def __init__(self, shape: Shape, dtype: Any, weak: bool) -> None:
        self.shape, self.dtype, self.weak = shape, dtype, weak
        self.differentiable = bool(jnp.issubdtype(dtype, np.inexact))
        self.is_complex = bool(jnp.issubdtype(dtype, np.complexfloating))
        self.is_key = bool(jnp.issubdtype(dtype, jax.dtypes.prng_key))  # of jax.random

    def struct(self) -> jax.ShapeDtypeStruct:
        """The same facts in the form that JAX takes."""
        return jax.ShapeDtypeStruct(self.shape, self.dtype, weak_type=self.weak)

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


_specs: WeakValueDictionary[tuple[Shape, Any, bool], Spec] = WeakValueDictionary()


def make_spec(shape: Shape, dtype: Any, weak: bool = False) -> Spec:
    """The one spec with these attributes."""
    key = (shape, dtype, weak)
    return _specs.get(key) or _specs.setdefault(key, Spec(*key))


def spec_of(array: Any) -> Spec:
    """The spec of a JAX array, or of JAX's description of one."""
    return make_spec(array.shape, array.dtype, getattr(array, "weak_type", False))
