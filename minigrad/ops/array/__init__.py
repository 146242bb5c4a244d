"""Ops that make, move and pick elements."""

from minigrad.ops.array.identity import identity, stop_gradient
from minigrad.ops.array.seed import (
    astype,
    broadcast_to,
    expand_dims,
    eye,
    full,
    moveaxis,
    ones_like,
    reshape,
    swapaxes,
    transpose,
    where,
    zeros_like,
)

__all__: list[str] = [
    "astype",
    "broadcast_to",
    "expand_dims",
    "eye",
    "full",
    "identity",
    "moveaxis",
    "ones_like",
    "reshape",
    "stop_gradient",
    "swapaxes",
    "transpose",
    "where",
    "zeros_like",
]
