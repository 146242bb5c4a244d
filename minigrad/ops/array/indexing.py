"""`x[index]`, `x.at[index].add(values)` and `x.at[index].set(values)`.

Reading and adding are each other's rules: an element that is read twice gets both gradients.
`patterns.py` takes an index apart, and `regions.py` does the kernels' work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from minigrad.engine import MOVES, SELECTS, Array, Op, Shape, Tensor, as_tensor, example, op, reals
from minigrad.ops.array.creation import arange, astype, full, zeros_like
from minigrad.ops.array.patterns import Check, Index, Pattern, as_text, parse
from minigrad.ops.array.regions import Region
from minigrad.ops.array.selecting import where
from minigrad.ops.array.shapes import reshape


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """An index for one axis, which leaves the axes before it whole."""
    return (*[slice(None)] * axis, index)


def read(x: Tensor, index: Any, check: Check) -> Tensor:
    """`x[index]`, with a choice of check."""
    return _call(getitem, parse(index, x.shape, check), x)


def write(how: Op, x: Tensor, index: Any, values: Tensor, check: Check) -> Tensor:
    """`set_at` or `add_at`, with a choice of check."""
    require_fit(values, x)
    return _in_shape(_call(how, parse(index, x.shape, check), x, values), x.shape)


def require_fit(values: Tensor, x: Tensor) -> None:
    """Refuse to put floats among integers, which would round them and cut their gradient."""
    have, need = x.spec, values.spec
    if need.differentiable > have.differentiable or need.is_complex > have.is_complex:
        raise TypeError(
            f"A tensor of {x.dtype} cannot hold {values.dtype} values. "
            f"Cast it first, with x.astype('{values.dtype}')."
        )


def _call(how: Op, index: Index, x: Tensor, *values: Tensor) -> Tensor:
    x = _in_shape(x, index.shape)
    return how.apply(x, *values, *index.inputs, pattern=index.pattern, check=index.check)


def _in_shape(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else reshape(x, shape)


def _again(how: Op, pattern: Pattern, *inputs: Any) -> Tensor:
    """An op at the same index as the one whose rule is running, which has checked it."""
    return how.apply(*inputs, pattern=pattern, check=Check.NONE)


@example(reals(3, 5), np.s_[-1, None, 4:0:-2])
@example(reals(3, 2, 4), np.s_[np.array([2, 0, 2]), :, np.array([1, -1, 1])])
@op(SELECTS)
def getitem(x: Array, *indices: Array, pattern: Pattern, check: Check) -> Array:
    """`x[index]`, for any index that NumPy takes. One out of range raises IndexError.

    >>> mg.grad(lambda x: x[[2, 0, 2]].sum())(mg.zeros(3))
    tensor([1., 0., 2.])
    """
    return Region(x.shape, indices, pattern, check).read(x)


@getitem.front
def _(x: Tensor, index: Any) -> Tensor:
    return read(x, index, Check.WRAPPING)


@getitem.rule
def _(g: Tensor, y: Tensor, x: Tensor, *indices: Tensor, pattern: Pattern) -> Tensor:
    return _again(add_at, pattern, zeros_like(x, g.dtype), g, *indices)


@example(reals(3, 4), np.s_[np.array([2, 0, 2]), 1::2], reals(2))
@op(MOVES)
def add_at(x: Array, values: Array, *indices: Array, pattern: Pattern, check: Check) -> Array:
    """`x.at[index].add(values)`: a copy with the values added. Repeats all count.

    >>> mg.zeros(3).at[[0, 0, 2]].add(1.0)
    tensor([2., 0., 1.])
    """
    return Region(x.shape, indices, pattern, check).write(x, values, add=True)


@add_at.front
def _(x: Tensor, index: Any, values: Tensor) -> Tensor:
    if (mask := _whole_mask(x, index, values)) is not None:
        return where(mask, x + astype(values, x.dtype), x)
    return write(add_at, x, index, values, Check.WRAPPING)


@add_at.rule_for("x")
def _(g: Tensor, y: Tensor, *inputs: Tensor) -> Tensor:
    return g


@add_at.rule_for("values")
def _(g: Tensor, y: Tensor, x: Tensor, values: Tensor, *indices: Tensor, pattern: Pattern) -> Any:
    return _with_spare_axes(_again(getitem, pattern, g, *indices), values)


@example(reals(3, 4), np.s_[np.array([2, 0, 2]), 1:3], reals(3, 1))
@example(reals(3, 4), np.s_[1, ::-2], reals(1, 2))
@op(SELECTS)
def set_at(x: Array, values: Array, *indices: Array, pattern: Pattern, check: Check) -> Array:
    """`x.at[index].set(values)`: a copy with the values in place. Of repeats, the last stays.

    >>> mg.zeros(3).at[[0, 0, 2]].set([1.0, 2.0, 3.0])
    tensor([2., 0., 3.])
    """
    return Region(x.shape, indices, pattern, check).write(x, values, add=False)


@set_at.front
def _(x: Tensor, index: Any, values: Tensor) -> Tensor:
    if (mask := _whole_mask(x, index, values)) is not None:
        return where(mask, astype(values, x.dtype), x)
    return write(set_at, x, index, values, Check.WRAPPING)


@set_at.rule_for("x")
def _(g: Tensor, y: Tensor, x: Tensor, values: Tensor, *indices: Tensor, pattern: Pattern) -> Any:
    return _again(set_at, pattern, g, 0, *indices)


@set_at.rule_for("values")
def _(g: Tensor, y: Tensor, x: Tensor, values: Tensor, *indices: Tensor, pattern: Pattern) -> Any:
    part = _again(getitem, pattern, g, *indices)
    if any(index.ndim for index in indices):
        part = where(_survivors(x, part, indices, pattern), part, 0)
    return _with_spare_axes(part, values)


getitem.notation = lambda x, *i, pattern, check: f"{x}{as_text(pattern, i)}"
add_at.notation = lambda x, v, *i, pattern, check: f"{x}.at{as_text(pattern, i)}.add({v})"
set_at.notation = lambda x, v, *i, pattern, check: f"{x}.at{as_text(pattern, i)}.set({v})"


def _survivors(x: Tensor, part: Tensor, indices: Sequence[Tensor], pattern: Pattern) -> Tensor:
    """Which writes no later one undoes. Write each one's number, and see which can be read back."""
    numbers = reshape(arange(part.size), part.shape)
    written = _again(set_at, pattern, full(x.shape, -1), numbers, *indices)
    return _again(getitem, pattern, written, *indices) == numbers


def _with_spare_axes(part: Tensor, values: Tensor) -> Tensor:
    """Values may have more leading axes of length 1 than their place has."""
    spare = values.ndim - part.ndim
    return reshape(part, (1,) * spare + part.shape) if spare > 0 else part


def _whole_mask(x: Tensor, index: Any, values: Tensor) -> Tensor | None:
    """The mask of `x.at[mask]` if one value goes everywhere. `where` can do that, in graphs too."""
    if getattr(index, "dtype", None) != jnp.bool_:
        return None
    if values.ndim or index.shape != x.shape[: index.ndim]:
        return None
    require_fit(values, x)
    return _in_shape(as_tensor(index), index.shape + (1,) * (x.ndim - index.ndim))
