"""Reading what stands between the brackets of `x[...]`.

An index is parted into its numbers, which become inputs of the op, and a *pattern*, which is
compiled in. `x[3, 10:42]` has the inputs 3 and 10, and the pattern `(INPUT, Window(32, 1))`.
So `x[4, 42:74]` runs the same kernel.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from minigrad.engine import Shape, Tensor, as_tensor
from minigrad.engine.errors import SymbolError
from minigrad.engine.tensor import Constant
from minigrad.ops.array.arguments import as_length, concrete, is_unknown

INPUT = "input"  # an integer, or an array of them


class Slice(NamedTuple):
    """A slice that is compiled in. Python's own cannot be hashed before 3.12."""

    start: Any = None
    stop: Any = None
    step: Any = None


class Window(NamedTuple):
    """Every `step`-th of `span` elements in a row. Where they begin is an input."""

    span: Any
    step: int


class Check(enum.Enum):
    """Which indices a kernel has to let through when it runs."""

    NONE = "all are known to be in range"
    WRAPPING = "those in range, counted from either end"
    STRICT = "those in range, counted from the front"

    __hash__ = object.__hash__  # Enum's own is slow

    def __repr__(self) -> str:
        return self.name.lower()

    def lowest(self, length: Any) -> Any:
        """The least index allowed on an axis of this length."""
        return 0 if self is Check.STRICT else -length


Pattern = tuple[Any, ...]  # of INPUT, Slice and Window, and of None and ...


class Index(NamedTuple):
    """An index in the form that the kernels take."""

    inputs: list[Any]
    pattern: Pattern
    check: Check
    shape: Shape  # what the tensor must first be reshaped to, which only a mask can change


def as_text(pattern: Pattern, inputs: Sequence[str]) -> str:
    """An index as it might have been written, given the text of each of its inputs."""
    given = iter(inputs)

    def one(item: Any) -> str:
        if isinstance(item, Window):
            if not (begin := next(given)).isdigit():
                return f"{item.span} from {begin} by {item.step}"
            low, high = int(begin), int(begin) + item.span
            if item.step > 0:
                item = Slice(low, high, None if item.step == 1 else item.step)
            else:
                item = Slice(high - 1, low - 1 if low else None, item.step)
        if isinstance(item, Slice):
            return ":".join("" if bound is None else str(bound) for bound in item).removesuffix(":")
        return next(given) if item == INPUT else "..." if item is ... else "None"

    return f"[{', '.join(map(one, pattern))}]"


def out_of_range(index: Any, axis: int, length: Any) -> str:
    """The message for a bad index."""
    return f"index {index} is out of range for axis {axis} with size {length}"


def parse(index: Any, shape: Shape, check: Check = Check.WRAPPING) -> Index:
    """Sort any NumPy index into a tensor of this shape. What can be checked now is checked now."""
    items = [_tidy(item) for item in (index if isinstance(index, tuple) else (index,))]
    skipped = len(shape) - sum(map(_axes_taken, items))
    if skipped < 0:
        raise IndexError(f"{len(shape) - skipped} indices are too many for shape {shape}.")
    if sum(item is ... for item in items) > 1:
        raise IndexError("An index can have only one ellipsis (...).")

    inputs: list[Any] = []
    pattern: list[Any] = []
    axis, settled = 0, True
    for item in items:
        if type(item) is np.ndarray and not item.ndim:  # True or False is a mask on a new axis
            item, shape = item[None], (*shape[:axis], 1, *shape[axis:])
        if item is None or item is ...:
            pattern.append(item)
        elif type(item) is slice:
            pattern.append(_parse_slice(item, shape[axis], inputs))
        elif type(item) is np.ndarray:
            shape = _fit_mask(item, shape, axis)
            inputs += item.nonzero()
            pattern += [INPUT] * item.ndim
        else:
            settled &= check_on_host(item, axis, shape[axis], check)
            inputs.append(item)
            pattern.append(INPUT)
        axis += skipped if item is ... else _axes_taken(item)
    return Index(inputs, tuple(pattern), Check.NONE if settled else check, shape)


def check_on_host(index: int | Tensor, axis: int, length: Any, check: Check) -> bool:
    """Raise if an index is out of range. Returns False if only the kernel can tell."""
    if check is Check.NONE:
        return True
    if type(length) is not int:
        return False
    if isinstance(index, int):
        extremes = [index]
    elif (values := on_host(index)) is not None:
        extremes = [int(values.min()), int(values.max())] if values.size else []
    else:
        return False
    for i in extremes:
        if not check.lowest(length) <= i < length:
            raise IndexError(out_of_range(i, axis, length))
    return True


def on_host(indices: Tensor) -> np.ndarray | None:
    """The indices if they were written as Python or NumPy values, which cost nothing to look at."""
    is_plain = type(indices) is Constant and not isinstance(indices._value, jax.Array)
    return indices.peek() if is_plain else None


def as_indices(data: Any) -> Tensor:
    """Integers as a tensor. An empty list counts, though NumPy would make it of floats."""
    indices = as_tensor(data)
    if isinstance(data, list | tuple | range) and indices.size == 0:
        indices = as_tensor(np.zeros(indices.shape, int))
    if not np.issubdtype(indices.dtype, np.integer):
        raise IndexError(f"Indices must be integers, not {indices.dtype}. Cast with .astype(int).")
    return indices


def _tidy(item: Any) -> Any:
    """None, ..., a slice, an int, a tensor of integers, or a mask as a NumPy array."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, str | dict | set):
        raise IndexError(
            f"An index is made of integers, slices, masks, None and ..., not {item!r}."
        )
    array = as_tensor(item)
    if array.dtype != np.bool_:
        return as_indices(item if array.size == 0 else array)
    remedy = "Keep the shape with mg.where(mask, x, 0), or use a NumPy mask."
    return concrete(array, "A boolean mask", remedy)


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if type(item) is np.ndarray else 1


def _parse_slice(item: slice, length: Any, inputs: list[Any]) -> Slice | Window:
    """A slice with a start may move from call to call, so that start is added to `inputs`."""
    try:
        bounds = [b if b is None else as_length(b) for b in (item.start, item.stop, item.step)]
    except SymbolError:
        raise SymbolError(
            "The bounds of a slice cannot be symbolic tensors, since they decide its shape. "
            "For x[i : i + n] with a fixed n, write x[i + mg.arange(n)]."
        ) from None
    if bounds[2] == 0:
        raise ValueError("The step of a slice cannot be 0.")
    if bounds[0] is None or any(map(is_unknown, [length, *bounds])):
        return Slice(*bounds)
    begin, window = window_of(Slice(*bounds), length)
    inputs.append(begin)
    return window


def window_of(item: Slice, length: Any) -> tuple[Any, Window]:
    """Where a slice's window begins on an axis of this length, and the window."""
    if any(map(is_unknown, [length, *item])):
        return _unknown_window(item, length)
    positions = range(length)[slice(*item)]
    if len(positions) < 2:
        return (positions[0] if positions else 0), Window(len(positions), 1)
    first, last = positions[0], positions[-1]
    return min(first, last), Window(abs(last - first) + 1, positions.step)


def _unknown_window(item: Slice, length: Any) -> tuple[Any, Window]:
    """What `range` does with a slice, in the arithmetic that unknown lengths allow.

    Each end is clamped on one side only, so that `x[2:]`, `x[1:-1]` and `x[:-2]` get the same
    formula for their lengths, and can be added.
    """
    least, most = jax.core.min_dim, jax.core.max_dim
    step = item.step or 1
    first, last, shift = (item.start, item.stop, 0) if step > 0 else (item.stop, item.start, 1)
    low, high = 0, length
    if first is not None:
        low = length - least(-first - shift, length) if first < 0 else first + shift
    if last is not None:
        high = length + last + shift if last < 0 else least(last + shift, length)
    return low, Window(least(most(high - low, 0), length), step)


def _fit_mask(mask: np.ndarray, shape: Shape, axis: int) -> Shape:
    covered = shape[axis : axis + mask.ndim]
    if any(not is_unknown(n) and n != m for n, m in zip(covered, mask.shape, strict=True)):
        raise IndexError(f"A mask of shape {mask.shape} does not fit axes of shape {covered}.")
    return (*shape[:axis], *mask.shape, *shape[axis + mask.ndim :])
