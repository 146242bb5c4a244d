"""Tidying the arguments that many array ops share: shapes, axes and lists of arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from minigrad.engine import Shape, Tensor, as_tensor
from minigrad.engine.errors import SymbolError


def is_unknown(length: Any) -> bool:
    """Whether this is a length that a graph learns only when it runs."""
    return jax.export.is_symbolic_dim(length)


def is_negative(length: Any) -> bool:
    """Whether a length is known to be negative."""
    return not is_unknown(length) and length < 0


def as_length(length: Any) -> Any:
    """A Python integer, or an unknown length as it is."""
    return length if type(length) is int or is_unknown(length) else operator.index(length)


def is_several(value: Any) -> bool:
    """Whether an argument that may be one number or several is several."""
    return isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) > 0


def as_shape(shape: Any) -> Shape:
    """One length or several, as a tuple."""
    return tuple(map(as_length, shape)) if is_several(shape) else (as_length(shape),)


def one_axis(axis: int, ndim: int) -> int:
    """An axis counted from the front. Raises if there is no such axis."""
    return np.lib.array_utils.normalize_axis_index(axis, ndim)


def some_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, counted from the front. Raises if one is missing or repeated."""
    return np.lib.array_utils.normalize_axis_tuple(axes, ndim)


def with_length(shape: Shape, axis: int, *lengths: Any) -> Shape:
    """The shape with these lengths in the place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis:][1:])


def tensor_list(arrays: Iterable[Any], name: str) -> list[Tensor]:
    """The arrays that `name` is to join, as tensors."""
    tensors = [as_tensor(x) for x in arrays]
    if not tensors:
        raise ValueError(f"{name} needs at least one array.")
    return tensors


def concrete(data: Any, what: str, remedy: str) -> np.ndarray:
    """The values of an argument that decides the shape of a result."""
    try:
        return np.asarray(data.read(what) if isinstance(data, Tensor) else data)
    except (SymbolError, jax.errors.TracerArrayConversionError):
        raise SymbolError(
            f"{what} cannot be symbolic: the shape of the result depends on its values, and a "
            f"graph (mg.Graph, jit, vmap, cond or a loop) fixes shapes before it runs. {remedy}"
        ) from None
