"""Noticing that a function's surroundings have changed, so that `jit` traces it again.

A trace bakes in the globals and closure values that it met. In a notebook they change all the time.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from minigrad.graph.surroundings import MISSING, Surroundings, contents


class Snapshot:
    """The surroundings as a trace left them.

    What the trace itself counted up may go on counting, and what it appended to may change its
    length. Those are logs of calls, and watching them would make each trace call for another.
    """

    def __init__(self, after: Surroundings, before: Surroundings | None = None) -> None:
        before = before or after
        counters = {(id(d), k) for d, k, v in before.bindings if _counted(v, d.get(k))}
        counter_cells = {id(cell) for cell, v in before.cells if _counted(v, contents(cell))}
        logs = {id(c) for c, items in before.containers if len(c) != len(items)}
        bindings = {(id(d), k): (d, k, v) for d, k, v in after.bindings}
        self.bindings = [entry for key, entry in bindings.items() if key not in counters]
        self.cells = [entry for entry in after.cells if id(entry[0]) not in counter_cells]
        self.containers = [(c, items, id(c) in logs) for c, items in after.containers]
        self.arrays = [(array, array.shape, _bits(array).copy()) for array in after.arrays]

    def holds(self) -> bool:
        """Whether everything is still as it was."""
        for namespace, key, value in self.bindings:
            if namespace.get(key, MISSING) is not value:
                return False
        for cell, value in self.cells:
            if contents(cell) is not value:
                return False
        for container, items, is_log in self.containers:
            if len(container) != len(items) and not is_log:
                return False
            if not all(map(operator.is_, container, items)):
                return False
        for array, shape, bits in self.arrays:
            if array.shape != shape or not (_bits(array) == bits).all():
                return False
        return True


def _counted(old: Any, new: Any) -> bool:
    return type(old) is type(new) is int and old != new


def _bits(array: np.ndarray) -> np.ndarray:
    """The array in a form that equals itself, though it holds NaN."""
    if array.dtype.kind in "fiub" and array.itemsize <= 8:
        return np.asarray(array).view(f"u{array.itemsize}")
    return np.frombuffer(array.tobytes(), np.uint8)


def exactly(setting: Hashable) -> Hashable:
    """A static value as a key. To Python, 1 equals 1.0 and True, and 0.0 equals -0.0."""
    if isinstance(setting, tuple):
        return type(setting), *map(exactly, setting)
    return type(setting), repr(setting) if isinstance(setting, float | complex) else setting
