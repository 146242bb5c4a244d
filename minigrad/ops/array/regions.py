"""The kernels' side of indexing: reading and writing the elements that a pattern names.

Slices and single integers mark out a box, which XLA cuts out or puts back as one block. Only
arrays of indices need its gather and scatter, which go element by element.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import Array, Shape, require
from minigrad.ops.array.arguments import is_unknown
from minigrad.ops.array.patterns import (
    INPUT,
    Check,
    Pattern,
    Slice,
    Window,
    out_of_range,
    window_of,
)

_ALL = slice(None)


def checked(index: Array, axis: int, length: Any, check: Check) -> Array:
    """The indices as int64. Running raises if one is out of range, where JAX would clamp it."""
    index = jnp.astype(index, jnp.int64)
    if check is not Check.NONE:
        if length == 0 and index.size != 0:
            raise IndexError(f"any index is out of range for axis {axis} with size 0")
        ok = (index >= check.lowest(length)) & (index < length)
        require(ok, IndexError, out_of_range("{value}", axis, length), index)
    return index


class Region:
    """A box, as a start and a window for each axis, and the index that is left `within` it."""

    def __init__(
        self, shape: Shape, indices: Sequence[Array], pattern: Pattern, check: Check
    ) -> None:
        self.starts: list[Any] = [0] * len(shape)
        self.windows = [Window(length, 1) for length in shape]
        self.array_axes: list[int] = []
        within: list[Any] = []
        skipped = len(shape) - sum(isinstance(item, tuple) or item == INPUT for item in pattern)
        axis, given = 0, iter(indices)
        for item in pattern:
            if isinstance(item, Window):
                self.starts[axis], self.windows[axis] = next(given), item
                within.append(_ALL)
            elif isinstance(item, Slice):
                self.starts[axis], self.windows[axis] = window_of(item, shape[axis])
                within.append(_ALL)
            elif item == INPUT:
                within.append(self._pick(axis, checked(next(given), axis, shape[axis], check)))
            else:
                within.append(item)
                axis += skipped if item is ... else 0
                continue
            axis += 1
        self.within = tuple(within)
        self.arrays = [item for item in within if isinstance(item, jax.Array)]
        _require_broadcast(self.arrays)

    def _pick(self, axis: int, index: Array) -> Any:
        if index.ndim:
            self.array_axes.append(axis)
            return index
        self.starts[axis], self.windows[axis] = index, Window(1, 1)
        return 0

    def read(self, x: Array) -> Array:
        """`x[index]`."""
        return self._thinned(self._box(x))[self.within]

    def write(self, x: Array, values: Array, add: bool) -> Array:
        """`x` with the values set, or added, at the index."""
        box = self._box(x)
        old = self._thinned(box)
        values = _fitted(values, old[self.within].shape, x.dtype)
        if not self.arrays:  # all of `old`, in another shape
            new = values.reshape(old.shape)
        elif add:
            new = old.at[self.within].add(values)
        else:
            new = old.at[self._last_writes(old.shape)].set(values, mode="drop")
        if add and not self.arrays:
            new = box + self._spread(new)
        elif new.shape != box.shape:
            new = jnp.where(self._spread(jnp.ones(new.shape, bool)), self._spread(new), box)
        else:
            new = self._turned(new)
        return new if new.shape == x.shape else jax.lax.dynamic_update_slice(x, new, self._corner())

    def _corner(self) -> list[Array]:
        return [jnp.asarray(start, jnp.int64) for start in self.starts]

    def _box(self, x: Array) -> Array:
        spans = tuple(window.span for window in self.windows)
        return x if spans == x.shape else jax.lax.dynamic_slice(x, self._corner(), spans)

    def _thinned(self, box: Array) -> Array:
        """The elements of the box that the steps land on, in their order."""
        strides = [abs(window.step) for window in self.windows]
        return jax.lax.slice(self._turned(box), [0] * box.ndim, box.shape, strides)

    def _spread(self, x: Array) -> Array:
        """The reverse of `_thinned`, with zeros between the steps."""
        zero = jnp.zeros((), x.dtype)
        x = jax.lax.pad(x, zero, [(0, 0, abs(window.step) - 1) for window in self.windows])
        ends = [(0, window.span - n, 0) for window, n in zip(self.windows, x.shape, strict=True)]
        return self._turned(jax.lax.pad(x, zero, ends))

    def _turned(self, x: Array) -> Array:
        return jnp.flip(x, [axis for axis, (_, step) in enumerate(self.windows) if step < 0])

    def _last_writes(self, shape: Shape) -> tuple[Any, ...]:
        """The index, with each write that a later one undoes sent out of range.

        XLA leaves it open which of two writes to one place stays.
        """
        arrays = tuple(jnp.broadcast_arrays(*self.arrays))
        lengths = [shape[axis] for axis in self.array_axes]
        order = jnp.arange(arrays[0].size).reshape(arrays[0].shape)
        is_last = jnp.zeros(lengths, order.dtype).at[arrays].max(order)[arrays] == order
        first = jnp.where(is_last, arrays[0], lengths[0])
        place = next(i for i, item in enumerate(self.within) if item is self.arrays[0])
        return (*self.within[:place], first, *self.within[place + 1 :])


def _require_broadcast(arrays: Sequence[Array]) -> None:
    shapes = [array.shape for array in arrays]
    try:
        jnp.broadcast_shapes(*shapes)
    except ValueError:
        if any(is_unknown(length) for shape in shapes for length in shape):
            raise  # the graph may yet make these lengths equal
        raise IndexError(f"Index arrays of shapes {shapes} do not broadcast together.") from None


def _fitted(values: Array, shape: Shape, dtype: Any) -> Array:
    """The values in the shape of their place. As in NumPy, spare leading axes of length 1 go."""
    spare = max(values.ndim - len(shape), 0)
    return jnp.broadcast_to(jnp.squeeze(values, tuple(range(spare))), shape).astype(dtype)
