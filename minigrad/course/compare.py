"""Comparing what an answer returned with what was expected, and saying how they differ."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from minigrad.engine import Tensor

_ARRAYS = (Tensor, np.ndarray, jax.Array)
_LONGEST = 600  # characters shown of one value


def snapshot(value: Any) -> Any:
    """A copy, with NumPy arrays for tensors, that later calls of the answer cannot change."""
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [snapshot(item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, _ARRAYS) and not jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return np.array(value)
    return set(value) if isinstance(value, Set) else value


def as_numbers(value: Any) -> np.ndarray | None:
    """A number, an array or nested lists of them as an array; None for anything else."""
    if not isinstance(value, int | float | complex | np.generic | np.ndarray | list | tuple):
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # ragged
        return None
    return array if array.dtype.kind in "biufc" else None


def show(value: Any) -> str:
    """A value as a student would write it, cut short if it is long."""
    if isinstance(value, Mapping):
        text = _listing("{", [labelled(repr(key), show(item)) for key, item in value.items()], "}")
    elif isinstance(value, list):
        text = _listing("[", list(map(show, value)), "]")
    elif isinstance(value, tuple):
        text = _listing("(", list(map(show, value)), ",)" if len(value) == 1 else ")")
    elif isinstance(value, Set):
        text = _listing("{", sorted(map(show, value)), "}")
    elif (array := as_numbers(value)) is not None:
        digits: Any = {"float_kind": lambda v: repr(float(f"{v:.10g}"))}
        text = np.array2string(array, 70, separator=", ", threshold=30, formatter=digits)
    else:
        text = getattr(value, "__name__", None) or repr(value)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def labelled(label: str, text: str) -> str:
    """The text after its label, with any further lines in line with the first."""
    return f"{label}: " + textwrap.indent(text, " " * (len(label) + 2)).lstrip()


def _listing(opening: str, items: list[str], closing: str) -> str:
    line = ", ".join(items)
    if "\n" in line or len(line) > 70:
        line = textwrap.indent(",\n".join(items), " ").lstrip()
    return opening + line + closing


def _kind(value: Any) -> str:
    if value is None or value is ...:
        return "None" if value is None else "..."
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if (array := as_numbers(value)) is not None:
        return f"an array of shape {array.shape}" if array.shape else "a single number"
    return f"of type {type(value).__name__}"


@dataclass(frozen=True)
class Mismatch:
    """The first place at which two results differ, and the parts that stand there."""

    text: str
    got: Any
    want: Any


@dataclass(frozen=True)
class Tolerance:
    """How far apart two numbers may be and still count as equal."""

    rtol: float
    atol: float

    def close(self, got: np.ndarray, want: np.ndarray) -> np.ndarray:
        return np.isclose(got, want, self.rtol, self.atol, equal_nan=True)

    def mismatch(self, got: Any, want: Any, where: str = "result") -> Mismatch | None:
        """None if two snapshots agree. Lists, tuples and arrays may stand in for each other."""
        other_kind = Mismatch(f"The {where} is {_kind(got)}, not {_kind(want)}.", got, want)
        if isinstance(want, dict):
            if not isinstance(got, dict) or got.keys() != want.keys():
                keys = ", ".join(map(repr, want))
                return Mismatch(f"The {where} should be a dict with the keys {keys}.", got, want)
            parts = [(got[key], want[key], key) for key in want]
        elif isinstance(want, tuple | list):
            is_sequence = isinstance(got, tuple | list) or (
                isinstance(got, np.ndarray) and got.ndim
            )
            if not is_sequence or len(got) != len(want):
                return other_kind
            parts = list(zip(got, want, range(len(want)), strict=True))
        elif (expected := as_numbers(want)) is not None:
            numbers = as_numbers(got)
            if numbers is None or numbers.shape != expected.shape:  # never broadcast
                return other_kind
            return self._wrong_number(numbers, expected, where)
        else:
            same = isinstance(got, type(want)) and bool(np.all(got == want))
            return None if same else Mismatch(f"The {where} is not the expected one.", got, want)
        found = (self.mismatch(a, b, f"{where}[{key!r}]") for a, b, key in parts)
        return next(filter(None, found), None)

    def _wrong_number(self, got: np.ndarray, want: np.ndarray, where: str) -> Mismatch | None:
        wrong = ~self.close(got, want)
        if not wrong.any():
            return None
        index = tuple(map(int, np.argwhere(wrong)[0]))
        place = f"{where}{list(index)}" if index else where
        a, b = show(got[index]), show(want[index])
        if a == b:  # they differ in digits that are not usually shown
            a, b = str(got[index]), str(want[index])
        return Mismatch(f"The {place} is {a}, not {b}.", got, want)

    def pattern(self, mismatches: list[Mismatch]) -> str | None:
        """A hint that suits any exercise, if all of these wrong results share a telltale sign."""
        arrays = [(as_numbers(m.got), as_numbers(m.want)) for m in mismatches]
        pairs = [(a * 1.0, b * 1.0) for a, b in arrays if a is not None and b is not None]
        if len(pairs) < len(mismatches):
            return None
        if all(a.ndim > 1 and not self.mismatch(a.swapaxes(-1, -2), b) for a, b in pairs):
            return "It is the transpose of what was expected."
        if any(a.shape != b.shape for a, b in pairs):
            if all(a.size == b.size and self.close(a.ravel(), b.ravel()).all() for a, b in pairs):
                return "The numbers are right, but the shape has to be right too."
            return None
        if any(np.any(np.isfinite(b) & ~np.isfinite(a)) for a, b in pairs):
            return "NaN and inf come from 0/0, inf - inf, 0 * inf, log(0) or an overflow."
        got, want = (np.concatenate([x.ravel() for x in side]) for side in zip(*pairs, strict=True))
        if np.allclose(got, want, 1e-4, 0):
            return "It is close, but not accurate enough. Is something rounded or approximated?"
        factor = np.vdot(want, got) / np.vdot(want, want)
        if len(pairs) > 1 and abs(factor) > self.atol and self.close(got, factor * want).all():
            if np.isclose(factor, -1):
                return "It has the right size, but the wrong sign."
            return f"It is {factor:.4g} times what was expected: look for a constant factor."
        return None
