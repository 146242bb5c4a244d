"""Looking up the rows of a table by their ids."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import (
    NO_GRADIENT,
    Array,
    ShapeError,
    Tensor,
    as_tensor,
    composed,
    example,
    integers,
    op,
    positives,
    reals,
)
from minigrad.ops.array import astype, concatenate, ones, take, where
from minigrad.ops.linalg import norm
from minigrad.ops.math import maximum, segment_sum, sqrt, square
from minigrad.ops.nn.losses import require_below


@example(integers(3, high=4), 4)
@op(NO_GRADIENT)
def checked_ids(ids: Array, count: int) -> Array:
    """The same ids, or an IndexError. Unlike an index, an id never counts from the end.

    >>> mg.registry()["checked_ids"]([0, 2], 3)
    tensor([0, 2])
    """
    require_below(count, ids, "id")
    return ids.astype(int)


@example(reals(4, 3), np.array([[1, 3], [1, 0]]), max_norm=1.75)
@composed
def embedding_lookup(table: Tensor, ids: Tensor, max_norm: float | Tensor | None = None) -> Tensor:
    """`table[ids]`. A row that is longer than `max_norm` is scaled down to that length.

    >>> mg.nn.embedding_lookup([[0.0, 0.0], [3.0, 4.0]], [1], max_norm=1.0)
    tensor([[0.6, 0.8]])
    """
    if not table.ndim:
        raise ShapeError("embedding_lookup needs a table with a row for each id, not a scalar.")
    rows = take(table, checked_ids(ids, table.shape[0]), axis=0)
    if max_norm is None:
        return rows
    flat = rows.reshape((*ids.shape, math.prod(table.shape[1:])))
    return (flat / maximum(norm(flat, axis=-1, keepdims=True) / max_norm, 1)).reshape(rows.shape)


def _joined(rows: Sequence[Any]) -> Tensor:
    """Ragged rows, end to end."""
    if all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return as_tensor([item for row in rows for item in row])
    return concatenate([as_tensor(row) for row in rows if len(row)] or [np.zeros(0)])


@example(reals(4, 2), [[1, 3, 1], [], [0]], [positives(3), [], positives(1)], "sqrtn")
@composed
def embedding_lookup_sparse(
    table: Tensor,
    ids: Sequence[Any],
    weights: Sequence[Any] | None = None,
    combiner: str = "mean",
    max_norm: float | Tensor | None = None,
) -> Tensor:
    """For each list of ids, one combination of their rows. An empty list gives zeros.

    `weights` is ragged like `ids`, and 1 by default. The weighted sum of the rows is divided by
    nothing ("sum"), by the sum of the weights ("mean") or by their norm ("sqrtn"). Where that
    would divide by 0, the result is 0.

    >>> mg.nn.embedding_lookup_sparse([[1.0], [3.0]], [[0, 1], []])
    tensor([[2.],
            [0.]])
    """
    if combiner not in ("sum", "mean", "sqrtn"):
        raise ValueError(f'combiner must be "sum", "mean" or "sqrtn", not {combiner!r}.')
    if not all(isinstance(row, list | tuple) or np.ndim(row) == 1 for row in ids):
        raise ShapeError("ids must hold a list for each result. For single ids: embedding_lookup.")
    counts = [len(row) for row in ids]
    if weights is not None and (given := [len(row) for row in weights]) != counts:
        raise ShapeError(
            f"Each id needs a weight, but the lists have lengths {counts} and {given}."
        )

    rows = embedding_lookup(table, _joined(ids), max_norm) * 1.0
    w = ones(sum(counts), rows.dtype) if weights is None else astype(_joined(weights), rows.dtype)
    w = w.reshape((sum(counts),) + (1,) * (rows.ndim - 1))
    owners = np.repeat(np.arange(len(counts)), counts)
    total = segment_sum(w * rows, owners, len(counts))
    if combiner == "sum":
        return total
    size = segment_sum(w if combiner == "mean" else square(w), owners, len(counts))
    divisor = where(size == 0, 1, size)
    return where(size == 0, 0, total / (divisor if combiner == "mean" else sqrt(divisor)))
