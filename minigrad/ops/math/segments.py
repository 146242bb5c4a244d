"""Reductions over groups of rows, where `ids` says which group each row of `x` belongs to.

The ids need not be sorted. A row with a negative id is dropped.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import SELECTS, Array, Op, Tensor, example, op, reals, require
from minigrad.ops.array import astype, where
from minigrad.ops.array.pinning import pinned
from minigrad.ops.math.logic import isnan

_IDS = np.array([2, 0, -1, 2, 1])


def _by_segment(reduce: Callable[..., Array], x: Array, ids: Array, num_segments: int) -> Array:
    """One of JAX's segment reductions, with the arguments checked."""
    if ids.size != 0 and not jnp.issubdtype(ids.dtype, jnp.integer):
        raise TypeError(f"ids must be integers, not {ids.dtype}.")
    if x.shape[: ids.ndim] != ids.shape:
        raise ValueError("the shape of x must start with that of ids, which has one id per row.")
    rows, ids = x.reshape(ids.size, *x.shape[ids.ndim :]), ids.astype(int).ravel()
    message = f"Segment id {{value}} is out of range for {num_segments} segments."
    require(ids < num_segments, IndexError, message, ids)
    return reduce(rows, ids, num_segments)


@example(reals(5, 2), _IDS, 4)
@op(SELECTS)
def segment_sum(x: Array, ids: Array, num_segments: int) -> Array:
    """Row i is the sum of the rows of `x` whose id is i. Negative ids are dropped.

    >>> mg.segment_sum([1.0, 2.0, 4.0, 8.0], [1, 0, 1, -1], 3)
    tensor([2., 5., 0.])
    """
    return _by_segment(jax.ops.segment_sum, x * 1, ids, num_segments)  # * 1 counts truth values


@segment_sum.rule
def _(g: Tensor, y: Tensor, x: Tensor, ids: Tensor) -> Tensor:
    return segment_spread(g, ids)


@example(reals(4, 2), _IDS)
@op(SELECTS)
def segment_spread(x: Array, ids: Array) -> Array:
    """The adjoint of segment_sum: for each id its segment's row, or 0 if the id is negative.

    >>> mg.registry()["segment_spread"]([2.0, 5.0], [1, 0, 1, -1])
    tensor([5., 2., 5., 0.])
    """
    padded = jnp.concatenate([jnp.zeros((1, *x.shape[1:]), x.dtype), x])
    return padded[jnp.maximum(ids.astype(int) + 1, 0)]


@segment_spread.rule
def _(g: Tensor, y: Tensor, x: Tensor, ids: Tensor) -> Tensor:
    return segment_sum(g, ids, x.shape[0])


@example(reals(5, 2), _IDS, 3)
@op(SELECTS)
def segment_max(x: Array, ids: Array, num_segments: int) -> Array:
    """The largest in each segment, or -inf for an empty one. Ties share the gradient equally.

    >>> mg.segment_max([1.0, 2.0, 4.0, 8.0], [1, 0, 1, -1], 3)
    tensor([  2.,   4., -inf])
    """
    return _by_segment(jax.ops.segment_max, x, ids, num_segments)


@example(reals(5, 2), _IDS, 3)
@op(SELECTS)
def segment_min(x: Array, ids: Array, num_segments: int) -> Array:
    """The smallest in each segment, or inf for an empty one. Ties share the gradient equally.

    >>> mg.segment_min([1.0, 2.0, 4.0, 8.0], [1, 0, 1, -1], 3)
    tensor([ 2.,  1., inf])
    """
    return _by_segment(jax.ops.segment_min, x, ids, num_segments)


@segment_max.rule
def _(g: Tensor, y: Tensor, x: Tensor, ids: Tensor) -> Tensor:
    return _among_winners(g, pinned(x), segment_max, ids)


@segment_min.rule
def _(g: Tensor, y: Tensor, x: Tensor, ids: Tensor) -> Tensor:
    return _among_winners(g, pinned(x), segment_min, ids)


def _among_winners(g: Tensor, x: Tensor, extreme: Op, ids: Tensor) -> Tensor:
    """Share each segment's `g` equally among the elements that reach its extreme."""
    winners = (x == segment_spread(extreme(x, ids, g.shape[0]), ids)) | isnan(x)
    ties = segment_sum(astype(winners, int), ids, g.shape[0])
    return where(winners, segment_spread(g / where(ties == 0, 1, ties), ids), 0)
