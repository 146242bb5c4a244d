"""What a function can see besides its arguments, so that `jit` notices when that changes.

A trace bakes in the globals and closure values that it met. In a notebook they change all the
time. A snapshot lists them by walking the function's code, and the functions that it names.
"""

from __future__ import annotations

import dis
import functools
import operator
import pickle
import random
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.op import Function

_MISSING = object()
_ATOMS = {object, type(None), bool, int, float, complex, str, bytes, Tensor}
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
# The workings of these packages are taken not to change.
_LIBRARIES = {
    *sys.stdlib_module_names,
    *["minigrad", "jax", "jaxlib", "numpy", "scipy", "sklearn", "pandas", "torch"],
    *["matplotlib", "IPython", "ipywidgets", "pytest", "_pytest"],
}


def _in_library(module_name: Any) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


@functools.lru_cache(4096)
def _names_used(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that the code and its inner functions read; and those with the attributes."""
    inner = [_names_used(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    loads = [
        i.argval for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    return (
        frozenset(loads).union(*(names for names, _ in inner)),
        frozenset(code.co_names).union(*(names for _, names in inner)),
    )


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return _MISSING


class Surroundings:
    """Everything that some functions can reach, sorted by how it might change."""

    def __init__(self, *roots: Any) -> None:
        self.bindings: list[tuple[dict[Any, Any], Any, Any]] = []  # a namespace, a key, its value
        self.cells: list[tuple[types.CellType, Any]] = []
        self.containers: list[tuple[Any, tuple[Any, ...]]] = []  # and their items, or keys
        self.arrays: list[np.ndarray] = []
        self.generators: list[Any] = []
        self.names: set[str] = set()
        self._holders: list[tuple[Any, set[str]]] = []  # modules and objects; attributes visited
        seen: dict[int, Any] = {}
        todo = list(roots)
        while todo:
            while todo:
                value = todo.pop()
                if type(value) not in _ATOMS and id(value) not in seen:
                    seen[id(value)] = value
                    todo += self._visit(value)
            todo = list(self._attributes())

    def _visit(self, value: Any) -> list[Any]:
        """Note what can change in `value`, and return what it leads to."""
        if isinstance(value, types.FunctionType):
            return self._visit_function(value)
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
        elif isinstance(value, _GENERATORS):
            self.generators.append(value)
        elif isinstance(value, dict):
            self.containers.append((value, tuple(value)))
            return [self._bind(value, key) for key in value]
        elif isinstance(value, list | set):
            self.containers.append((value, tuple(value)))
            return list(value)
        elif isinstance(value, tuple):
            return list(value)
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            return [getattr(value, "__func__", None), value.__self__]
        elif isinstance(value, staticmethod | classmethod | property):
            return [value.fget if isinstance(value, property) else value.__func__]
        elif isinstance(value, Function):
            return value.definitions if value.family == "user" else []
        elif not isinstance(value, types.ModuleType) or not _in_library(value.__name__):
            self._holders.append((value, set()))
        return []

    def _visit_function(self, f: types.FunctionType) -> list[Any]:
        cells = [(cell, _contents(cell)) for cell in f.__closure__ or ()]
        if _in_library(f.__globals__.get("__name__")):  # a wrapper, such as that of mg.grad(f)
            return [value for _, value in cells if callable(value) or isinstance(value, np.ndarray)]
        self.cells += cells
        global_names, all_names = _names_used(f.__code__)
        self.names |= all_names
        found = [self._bind(f.__globals__, name) for name in global_names]
        return [*found, *(value for _, value in cells), f.__defaults__, f.__kwdefaults__]

    def _bind(self, namespace: dict[Any, Any], key: Any) -> Any:
        value = namespace.get(key, _MISSING)
        self.bindings.append((namespace, key, value))
        return value

    def _attributes(self) -> Iterator[Any]:
        """A module's attributes are globals. An object's are not watched, but may lead to code."""
        for holder, visited in self._holders:
            names = (self.names | {"__call__"}) - visited
            visited |= names
            if isinstance(holder, types.ModuleType):
                yield from (self._bind(vars(holder), name) for name in names & vars(holder).keys())
                continue
            classes = (holder if isinstance(holder, type) else type(holder)).__mro__
            spaces = [vars(c) for c in classes if not _in_library(c.__module__)]
            for space in [*spaces, getattr(holder, "__dict__", {})]:
                found = (space[name] for name in names & space.keys())
                yield from (
                    v for v in found if not isinstance(v, np.ndarray | list | dict | set | tuple)
                )


class Snapshot:
    """The surroundings as a trace left them.

    What the trace itself appended to or counted up is left out. That is a log of calls, and
    watching it would make each trace call for another.
    """

    def __init__(self, after: Surroundings, before: Surroundings | None = None) -> None:
        before = before or after
        counters = {(id(d), k) for d, k, v in before.bindings if _counted(v, d.get(k))}
        counter_cells = {id(cell) for cell, v in before.cells if _counted(v, _contents(cell))}
        logs = {id(c) for c, items in before.containers if len(c) != len(items)}
        bindings = {(id(d), k): (d, k, v) for d, k, v in after.bindings}
        self.bindings = [entry for key, entry in bindings.items() if key not in counters]
        self.cells = [entry for entry in after.cells if id(entry[0]) not in counter_cells]
        self.containers = [entry for entry in after.containers if id(entry[0]) not in logs]
        self.arrays = [(array, array.shape, _bits(array).copy()) for array in after.arrays]

    def holds(self) -> bool:
        """Whether everything is still as it was."""
        for namespace, key, value in self.bindings:
            if namespace.get(key, _MISSING) is not value:
                return False
        for cell, value in self.cells:
            if _contents(cell) is not value:
                return False
        for container, items in self.containers:
            if len(container) != len(items) or not all(map(operator.is_, container, items)):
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


def refuse_draw() -> None:
    """Raise the error for a random draw that a trace would freeze."""
    raise RuntimeError(
        "The function draws from a NumPy (or Python) random generator while it is traced, so "
        "every call or step would get the same numbers. Draw them outside and pass them in, or "
        "pass a jax.random key and use mg.random."
    )


@contextmanager
def no_numpy_draws(*functions: Any) -> Iterator[Surroundings]:
    """Raise if the block draws from a generator that these functions can reach."""
    surroundings = Surroundings(*functions)

    def states() -> list[Any]:
        own = [g for g in surroundings.generators if not isinstance(g, random.SystemRandom)]
        shared = (
            [np.random.get_state(legacy=False), random.getstate()]
            if "random" in surroundings.names
            else []
        )
        return [pickle.dumps(item) for item in own + shared]

    before = states()
    yield surroundings
    if states() != before:
        refuse_draw()
