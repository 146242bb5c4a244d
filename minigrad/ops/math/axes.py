"""What the rules of ops that work along axes have in common."""

from __future__ import annotations

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from minigrad.engine import Array, Axis, Tensor
from minigrad.engine.masks import Cotangent
from minigrad.ops.array import broadcast_to, expand_dims, where


def axes_of(x: Tensor | Array, axis: Axis) -> tuple[int, ...]:
    """The axes that `axis` names, counted from the front. None names them all."""
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def count(x: Tensor | Array, axis: Axis) -> Any:
    """How many elements each result is made of. In a graph this may be a symbol."""
    return math.prod(x.shape[i] for i in axes_of(x, axis))


def kept(reduced: Tensor, x: Tensor, axis: Axis) -> Tensor:
    """What was reduced from `x` along `axis`, in a shape that broadcasts against `x`."""
    return reduced if reduced.ndim in (0, x.ndim) else expand_dims(reduced, axis)


def in_used_rows(gradient: Tensor, used: Tensor | None, axis: Axis) -> Cotangent:
    """For an op that mixes the elements along `axis`: drop the rows with no used output."""
    if used is None:
        return Cotangent(gradient)
    rows = broadcast_to(used.any(axis, keepdims=True), gradient.shape)
    return Cotangent(where(rows, gradient, 0), rows)
