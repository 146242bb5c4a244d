"""Where a sliding window stands: the geometry that convolutions and pools share."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import Array, Shape

Sizes: TypeAlias = int | Sequence[int]  # one for all spatial axes, or one for each
Padding: TypeAlias = str | int | Sequence[int | Sequence[int]]
Places: TypeAlias = tuple[Array, Array]  # indices along an axis, and which of them exist

_LONGEST_UNROLLED = 9  # offsets; beyond that a loop keeps the compile time flat


class Slide(NamedTuple):
    """A window's way along one axis of `length` elements, padded `before` and `after`."""

    length: Any
    size: int
    stride: int
    dilation: int
    before: Any = 0
    after: Any = 0

    @property
    def reach(self) -> int:
        """How many elements one window spans, with the gaps that dilation leaves."""
        return (self.size - 1) * self.dilation + 1

    @property
    def stops(self) -> Any:
        """How many windows there are: the length of the output."""
        room = self.before + self.length + self.after - self.reach
        return jax.core.max_dim(room // self.stride + 1, 0)

    @property
    def leftover(self) -> Any:
        """How many elements lie beyond the last window, padding included."""
        return self.before + self.length + self.after - self.reach - (self.stops - 1) * self.stride

    @property
    def overlap(self) -> int:
        """The most windows that one element is in."""
        return -(-self.size // self.stride)

    def elements(self, k: Any) -> Places:
        """For each window, its k-th element."""
        index = jnp.arange(self.stops) * self.stride + k * self.dilation - self.before
        return index, (index >= 0) & (index < self.length)

    def windows(self, k: Any) -> Places:
        """For each element, the k-th window that it is in, from the last. Not for dilation."""
        place = jnp.arange(self.length) + self.before
        index = jax.lax.div(place, self.stride) - k
        return index, (index >= 0) & (index < self.stops) & (
            place < index * self.stride + self.size
        )


def spatial(x: Array) -> Shape:
    """The lengths of the spatial axes."""
    if not 3 <= x.ndim <= 5:
        raise ValueError(
            "data must be (batch, *spatial, channels), with 1 to 3 spatial axes. "
            "x[None] adds a batch axis, and x[..., None] a channel axis."
        )
    return x.shape[1:-1]


def per_axis(value: Any, rank: int, name: str, least: int = 1) -> tuple[int, ...]:
    """A setting as one integer for each spatial axis."""
    values = value if isinstance(value, tuple) else (value,) * rank
    if len(values) != rank or not all(isinstance(v, int) and v >= least for v in values):
        raise ValueError(f"{name} must be an integer from {least} up, or {rank} such, not {value}.")
    return values


def amounts(padding: Any, rank: int) -> list[tuple[int, ...]] | None:
    """The padding before and after each spatial axis. For "SAME", which depends on more, None."""
    if isinstance(padding, str) and padding.upper() in ("SAME", "VALID"):
        return None if padding.upper() == "SAME" else [(0, 0)] * rank
    sides = (padding,) * rank if isinstance(padding, int) else padding
    if not isinstance(sides, tuple) or len(sides) != rank:
        raise ValueError(
            'padding must be "VALID", "SAME", an integer, or an integer or (before, after) for '
            f"each of the {rank} spatial axes, not {padding!r}."
        )
    return [per_axis(pair, 2, "padding", least=0) for pair in sides]


def slides(
    lengths: Shape, window: Any, stride: Sizes, padding: Padding, dilation: Sizes = 1
) -> list[Slide]:
    """The window's way along each spatial axis."""
    rank = len(lengths)
    settings = {"window": window, "stride": stride, "dilation": dilation}
    columns = [per_axis(value, rank, name) for name, value in settings.items()]
    bare = [Slide(*row) for row in zip(lengths, *columns, strict=True)]
    reaches = [s.reach for s in bare]
    pads = amounts(padding, rank) or jax.lax.padtype_to_pads(lengths, reaches, columns[1], "SAME")
    padded = [s._replace(before=a, after=b) for s, (a, b) in zip(bare, pads, strict=True)]
    if any(s.stops == 0 and s.length != 0 for s in padded):
        raise ValueError(
            f"a window that spans {tuple(reaches)} does not fit in spatial axes {lengths}. "
            'Data is (batch, *spatial, channels); for small data, use padding="SAME".'
        )
    return padded


def unknown(axes: Sequence[Slide]) -> bool:
    """Whether a spatial length is known only when a graph runs."""
    return any(jax.export.is_symbolic_dim(s.length) for s in axes)


def stand_in(shape: Shape, dtype: Any) -> Array:
    """A result with a shape and no values, for `unknown` lengths, which JAX cannot pad or stride.

    A graph asks only for the shape. It traces the kernel again once it knows the lengths.
    """

    def refuse() -> None:
        raise ValueError("A sliding window cannot be compiled for unknown spatial lengths.")

    return jax.pure_callback(refuse, jax.ShapeDtypeStruct(shape, dtype))


def pick(x: Array, places: Sequence[Places]) -> Array:
    """The elements at these places of the spatial axes. Ignore those that do not `exist`."""
    for axis, (index, _) in enumerate(places, start=1):
        x = jnp.take(x, index, axis, mode="clip")
    return x


def exist(places: Sequence[Places]) -> Array:
    """Which places exist on all axes, shaped (*spatial, 1)."""
    grids = jnp.meshgrid(*[exists for _, exists in places], indexing="ij", sparse=True)
    return functools.reduce(operator.and_, grids)[..., None]


def sum_over(box: Sequence[int], term: Callable[[Sequence[Any]], Array]) -> Array:
    """The sum of `term(offset)` over all offsets in a box. It holds one term at a time."""
    count = math.prod(box)
    if count <= _LONGEST_UNROLLED:
        return functools.reduce(operator.add, map(term, np.ndindex(*box)))

    def add_next(n: Array, total: Array) -> Array:
        return total + term(jnp.unravel_index(n, box))

    return jax.lax.fori_loop(1, count, add_next, term([0] * len(box)), unroll=4)
