"""Adding a border."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from minigrad.engine import MOVES, Array, Shape, ShapeError, Tensor, example, op, reals
from minigrad.ops.array.arguments import as_length, is_negative
from minigrad.ops.array.creation import arange
from minigrad.ops.array.indexing import add_at, along, require_fit, write
from minigrad.ops.array.joining import stack
from minigrad.ops.array.patterns import Check

Widths = tuple[tuple[Any, Any], ...]  # before and after, for each axis

_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")


def as_widths(pad_width: Any, ndim: int) -> Widths:
    """A pair for each axis, from one width, one pair, or a pair for each."""
    try:
        pairs = np.broadcast_to(np.array(pad_width, object), (ndim, 2))
    except ValueError:
        raise ShapeError(
            f"The widths {pad_width} do not fit {ndim} axes. Give one number, one pair "
            "(before, after), or a pair for each axis."
        ) from None
    widths = tuple((as_length(before), as_length(after)) for before, after in pairs)
    if any(is_negative(width) for pair in widths for width in pair):
        raise ValueError(f"The widths {pad_width} cannot be negative. To crop, take a slice.")
    return widths


@example(reals(2, 3), ((1, 0), (2, 1)), constant_values=reals(2))
@example(reals(2, 3), ((1, 0), (4, 1)), "reflect")
@op(MOVES)
def pad(x: Array, constant_values: Array, widths: Widths, mode: str) -> Array:
    """`x` with a border: of a constant, or made by "reflect", "symmetric", "edge" or "wrap".

    >>> mg.pad([1, 2, 3], (2, 1), "reflect")
    tensor([3, 2, 1, 2, 3, 2])
    """
    if mode == "constant":
        return jnp.pad(x, widths, constant_values=constant_values) if x.ndim else x
    for axis, (before, after) in enumerate(widths):
        if (before, after) != (0, 0):
            n = x.shape[axis]
            borders = jnp.arange(before) - before, n + jnp.arange(after)
            start, end = (jnp.take(x, _sources(i, n, mode), axis, mode="clip") for i in borders)
            x = jnp.concatenate([start, x, end], axis)
    return x


def _sources(i: Array, length: Any, mode: str) -> Array:
    """For positions `i` beyond the ends of an axis, the positions that they copy."""
    if length == 0:
        raise ValueError(f"an empty axis has nothing to pad with in mode '{mode}'")
    if mode == "edge":
        return jnp.clip(i, 0, length - 1)
    if mode == "wrap":
        return i % length
    edge_twice = int(mode == "symmetric")
    period = jnp.maximum(2 * (length - 1 + edge_twice), 1)
    return jnp.minimum(i % period, period - edge_twice - i % period)


@pad.front
def _(
    x: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Tensor | None = None
) -> Tensor:
    if mode not in _MODES:
        raise ValueError(f"pad has no mode {mode!r}. Choose from {', '.join(_MODES)}.")
    if constant_values is not None:
        if mode != "constant":
            raise ValueError(f"pad takes constant_values only in mode 'constant', not {mode!r}.")
        require_fit(constant_values, x)
    fill = 0 if constant_values is None else constant_values
    return pad.apply(x, fill, as_widths(pad_width, x.ndim), mode)


@pad.rule_for("x")
def _(g: Tensor, y: Tensor, x: Tensor, fill: Tensor, widths: Widths, mode: str) -> Tensor:
    if mode == "constant":
        return crop(g, widths, x.shape)
    for axis, (length, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        # Padding the positions themselves shows where each border element was copied from.
        sources = pad(arange(length), [(before, after)], mode)
        inner = g[along(axis, slice(before, before + length))]
        for width, border in [(before, slice(before)), (after, slice(before + length, None))]:
            if width != 0:
                copies = g[along(axis, border)]
                inner = write(add_at, inner, along(axis, sources[border]), copies, Check.NONE)
        g = inner
    return g


@pad.rule_for("constant_values")
def _(g: Tensor, y: Tensor, x: Tensor, fill: Tensor, widths: Widths) -> Tensor | None:
    sides: list[Any] = []
    for axis in reversed(range(x.ndim)):  # a corner belongs to the later axis
        start = widths[axis][0]
        stop = start + x.shape[axis]
        sides.insert(0, [g[along(axis, s)].sum() for s in (slice(start), slice(stop, None))])
        g = g[along(axis, slice(start, stop))]
    return stack(sides) if sides else None


def crop(x: Tensor, widths: Widths, shape: Shape) -> Tensor:
    """The part of this shape that is left when a border of these widths is taken off."""
    return x[tuple(slice(a, a + n) for (a, _), n in zip(widths, shape, strict=True))]
