"""Diagonals and triangles."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp

from minigrad.engine import MOVES, SELECTS, Array, ShapeError, Tensor, composed, example, op, reals
from minigrad.ops.array.arguments import some_axes
from minigrad.ops.array.creation import eye
from minigrad.ops.array.padding import pad
from minigrad.ops.array.selecting import where
from minigrad.ops.array.shapes import expand_dims, moveaxis, reshape


def _diagonal_numbers(x: Array) -> Array:
    """For each place in the matrices of `x`, how far above the main diagonal it lies."""
    if not x.ndim:
        raise ValueError("a scalar has no triangle")
    return jnp.arange(x.shape[-1]) - jnp.arange(x.shape[-2:][0])[:, None]


@example(reals(2, 3, 4), -1)
@op(SELECTS)
def tril(x: Array, k: int = 0) -> Array:
    """Each matrix with zeros above its k-th diagonal.

    >>> mg.tril([[1, 2], [3, 4]])
    tensor([[1, 0],
            [3, 4]])
    """
    return jnp.where(_diagonal_numbers(x) <= k, x, jnp.zeros_like(x))


@tril.rule
def _(g: Tensor, y: Tensor, x: Tensor, k: int) -> Tensor:
    return tril(g, k)


@example(reals(2, 3, 4), 1)
@op(SELECTS)
def triu(x: Array, k: int = 0) -> Array:
    """Each matrix with zeros below its k-th diagonal.

    >>> mg.triu([[1, 2], [3, 4]])
    tensor([[1, 2],
            [0, 4]])
    """
    return jnp.where(_diagonal_numbers(x) >= k, x, jnp.zeros_like(x))


@triu.rule
def _(g: Tensor, y: Tensor, x: Tensor, k: int) -> Tensor:
    return triu(g, k)


@example(reals(3, 4), 0, 1)
@composed
def band_part(x: Tensor, lower: int, upper: int) -> Tensor:
    """Each matrix with zeros outside a band of diagonals. A negative count keeps that whole side.

    >>> mg.band_part(mg.ones((2, 3), int), 0, 1)
    tensor([[1, 1, 0],
            [0, 1, 1]])
    """
    if x.ndim < 2:
        raise ShapeError(f"band_part takes matrices, not shape {x.shape}.")
    x = x if lower < 0 else triu(x, -lower)
    return x if upper < 0 else tril(x, upper)


@example(reals(4, 2, 3), -2, 0, -1)
@example(reals(2, 4), 1)
@op(SELECTS)
def diagonal(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A diagonal of the matrices that two axes span, as the last axis of the result.

    >>> mg.diagonal([[1, 2], [3, 4]])
    tensor([1, 4])
    """
    x = jnp.moveaxis(x, some_axes((axis1, axis2), x.ndim), (-2, -1))
    top, left = max(-offset, 0), max(offset, 0)
    count = jax.core.max_dim(jax.core.min_dim(x.shape[-2] - top, x.shape[-1] - left), 0)
    return x[..., top + jnp.arange(count), left + jnp.arange(count)]


@diagonal.rule
def _(g: Tensor, y: Tensor, x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    rows, columns = x.shape[axis1], x.shape[axis2]
    above = jax.core.min_dim(max(-offset, 0), rows)
    if g.shape[-1] != rows:  # give each row its element, or a 0 if the diagonal misses it
        g = pad(g, [(0, 0)] * (g.ndim - 1) + [(above, rows - above - g.shape[-1])])
    matrices = where(eye(rows, columns, offset, bool), expand_dims(g, -1), 0)
    return moveaxis(matrices, (-2, -1), (axis1, axis2))


@example(reals(2, 3), -1)
@op(MOVES)
def matrix_diag(x: Array, k: int = 0) -> Array:
    """For each vector along the last axis, the square matrix that has it as its k-th diagonal.

    >>> mg.matrix_diag([[1, 2]])
    tensor([[[1, 0],
             [0, 2]]])
    """
    if not x.ndim:
        raise ValueError("a diagonal is a vector, not a scalar")
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(-k, 0), max(k, 0))])[..., None]
    return jnp.where(jnp.eye(x.shape[-2], k=k, dtype=bool), x, jnp.zeros_like(x))


@matrix_diag.rule
def _(g: Tensor, y: Tensor, x: Tensor, k: int) -> Tensor:
    return diagonal(g, k, -2, -1)


@example(reals(2), 1)
@composed
def diag(x: Tensor, k: int = 0) -> Tensor:
    """The k-th diagonal of a matrix, or the matrix that has a vector as that diagonal.

    >>> mg.diag([1, 2])
    tensor([[1, 0],
            [0, 2]])
    """
    if x.ndim not in (1, 2):
        raise ShapeError(
            f"diag takes a vector or a matrix, not shape {x.shape}. "
            "For a batch, use mg.matrix_diag or mg.diagonal."
        )
    return matrix_diag(x, k) if x.ndim == 1 else diagonal(x, k)


@example(reals(2, 3))
@composed
def tensor_diag(x: Tensor) -> Tensor:
    """A tensor with the axes of `x` twice, that is `x[i]` at `[i, i]` and 0 elsewhere.

    >>> mg.tensor_diag(mg.ones((2, 3))).shape
    (2, 3, 2, 3)
    """
    return reshape(matrix_diag(x.ravel()), x.shape * 2)


@example(reals(2, 3, 2, 3))
@composed
def tensor_diag_part(x: Tensor) -> Tensor:
    """The elements at `[i, i]`, where `i` indexes half of the axes: `tensor_diag` undone.

    >>> mg.tensor_diag_part([[1, 2], [3, 4]])
    tensor([1, 4])
    """
    half = x.shape[: x.ndim // 2]
    if x.shape != half * 2:
        raise ShapeError(f"tensor_diag_part needs a shape with two equal halves, not {x.shape}.")
    return reshape(diagonal(reshape(x, (math.prod(half),) * 2)), half)
