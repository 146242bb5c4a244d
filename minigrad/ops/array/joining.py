"""Joining tensors and taking them apart. Each is the other's rule."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import (
    MOVES,
    SELECTS,
    Array,
    ShapeError,
    Tensor,
    composed,
    example,
    op,
    reals,
)
from minigrad.ops.array.arguments import (
    as_length,
    as_shape,
    is_several,
    is_unknown,
    one_axis,
    tensor_list,
)
from minigrad.ops.array.creation import zeros_like
from minigrad.ops.array.indexing import along
from minigrad.ops.array.shapes import ravel, reshape


def _or_zeros(gs: Sequence[Tensor | None], ys: Sequence[Tensor]) -> list[Tensor]:
    """The gradient of each part, with zeros for the parts that were not used."""
    return [zeros_like(y) if g is None else g for g, y in zip(gs, ys, strict=True)]


@example([reals(2, 1), reals(2, 3)], axis=-1)
@op(MOVES)
def concatenate(*xs: Array, axis: int) -> Array:
    """The arrays end to end along one of their axes. With `axis=None` they are flattened first.

    >>> mg.concatenate([[1, 2], [3]])
    tensor([1, 2, 3])
    """
    return jnp.concatenate(xs, axis)


@concatenate.front
def _(arrays: Iterable[Any], axis: int | None = 0) -> Tensor:
    xs = tensor_list(arrays, "concatenate")
    if axis is None:
        return concatenate.apply(*map(ravel, xs), axis=0)
    if not xs[0].ndim:
        raise ShapeError("Scalars have no axis to concatenate along. Join them with mg.stack.")
    return concatenate.apply(*xs, axis=one_axis(axis, xs[0].ndim))


@concatenate.joint_rule
def _(g: Tensor, y: Tensor, *xs: Tensor, axis: int) -> Sequence[Tensor]:
    return split.apply(g, [x.shape[axis] for x in xs], axis)


@example(reals(2, 5), [1, 3], axis=-1)
@op(SELECTS)
def split(x: Array, sizes: tuple[int, ...], axis: int) -> list[Array]:
    """A list of parts: so many equal ones, or those between the given indices.

    >>> mg.split([1, 2, 3, 4], [1])
    [tensor([1]), tensor([2, 3, 4])]
    """
    if sum(sizes) != x.shape[axis] and not is_unknown(x.shape[axis]):
        raise ValueError(f"axis {axis} does not divide into {len(sizes)} equal parts")
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [jax.lax.slice_in_dim(x, start, stop, axis=axis) for start, stop in edges]


@split.front
def _(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    axis = one_axis(axis, x.ndim)
    length = x.shape[axis]
    if not is_several(indices_or_sections):
        sections = as_length(indices_or_sections)
        if sections < 1:
            raise ValueError(f"split needs at least one section, not {sections}.")
        return list(split.apply(x, [length // sections] * sections, axis))
    edges = list(itertools.pairwise([0, *as_shape(indices_or_sections), length]))
    sizes = [stop - start for start, stop in edges]
    if any(is_unknown(size) or size < 0 for size in sizes):  # the parts may overlap or fall short
        return [x[along(axis, slice(start, stop))] for start, stop in edges]
    return list(split.apply(x, sizes, axis))


@split.rule
def _(g: Sequence[Tensor | None], y: Sequence[Tensor], x: Tensor, axis: int) -> Tensor:
    joined = concatenate(_or_zeros(g, y), axis)
    if joined.shape == x.shape:
        return joined
    # An unknown length n comes back as k * (n // k), which only running can show to be n.
    return zeros_like(x, joined.dtype).at[along(axis, slice(joined.shape[axis]))].set(joined)


@example([reals(2, 3), reals(2, 3)], axis=-2)
@op(MOVES)
def stack(*xs: Array, axis: int) -> Array:
    """Arrays of one shape, side by side along a new axis.

    >>> mg.stack([[1, 2], [3, 4]], axis=1)
    tensor([[1, 3],
            [2, 4]])
    """
    return jnp.stack(xs, axis)


@stack.front
def _(arrays: Iterable[Any], axis: int = 0) -> Tensor:
    xs = tensor_list(arrays, "stack")
    return stack.apply(*xs, axis=one_axis(axis, xs[0].ndim + 1))


@stack.joint_rule
def _(g: Tensor, y: Tensor, *xs: Tensor, axis: int) -> Sequence[Tensor]:
    return unstack(g, axis)


@example(reals(3, 2), axis=-1)
@op(SELECTS)
def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis, as a tuple.

    >>> mg.unstack([[1, 2], [3, 4]])
    (tensor([1, 2]), tensor([3, 4]))
    """
    if is_unknown(x.shape[one_axis(axis, x.ndim)]):
        raise ValueError("the number of slices is not known yet; loop over them with mg.scan")
    return tuple(jnp.unstack(x, axis=axis))


@unstack.rule
def _(g: Sequence[Tensor | None], y: Sequence[Tensor], x: Tensor, axis: int) -> Tensor:
    return stack(_or_zeros(g, y), axis)


def _at_least(ndim: int, x: Tensor) -> Tensor:
    return x if x.ndim >= ndim else reshape(x, (1,) * (ndim - x.ndim) + x.shape)


@example([reals(2), reals()])
@composed
def hstack(arrays: Iterable[Any]) -> Tensor:
    """Matrices side by side, or vectors end to end.

    >>> mg.hstack([[1, 2], 3])
    tensor([1, 2, 3])
    """
    xs = [_at_least(1, x) for x in tensor_list(arrays, "hstack")]
    return concatenate(xs, 0 if xs[0].ndim == 1 else 1)


@example([reals(2, 3), reals(3)])
@composed
def vstack(arrays: Iterable[Any]) -> Tensor:
    """Matrices one above the other. A vector counts as a row.

    >>> mg.vstack([[1, 2], [3, 4]])
    tensor([[1, 2],
            [3, 4]])
    """
    return concatenate([_at_least(2, x) for x in tensor_list(arrays, "vstack")])


@example([reals(2, 3), reals(2)])
@composed
def column_stack(arrays: Iterable[Any]) -> Tensor:
    """Matrices side by side. A vector counts as a column.

    >>> mg.column_stack([[1, 2], [3, 4]])
    tensor([[1, 3],
            [2, 4]])
    """
    xs = tensor_list(arrays, "column_stack")
    return concatenate([x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in xs], 1)
