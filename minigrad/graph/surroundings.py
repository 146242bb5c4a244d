"""What a function can see besides its arguments.

It is found by walking the function's code for the names that it uses, and then whatever those
lead to. `snapshot.py` and `draws.py` watch what is found.
"""

from __future__ import annotations

import collections
import dis
import functools
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.op import Function

MISSING = object()
_ATOMS = {object, type(None), bool, int, float, complex, str, bytes, Tensor}
_MAPPINGS = (dict, collections.UserDict, collections.ChainMap, types.MappingProxyType)
_COLLECTIONS = (tuple, list, set, frozenset, collections.deque, collections.UserList)
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
# The workings of these packages are taken not to change.
_LIBRARIES = {
    *sys.stdlib_module_names,
    *["minigrad", "jax", "jaxlib", "numpy", "scipy", "sklearn", "pandas", "torch"],
    *["matplotlib", "IPython", "ipywidgets", "pytest", "_pytest"],
}


def _in_library(module_name: Any) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


class _Names(NamedTuple):
    """The names in a piece of code, and in its inner functions."""

    globals: frozenset[str]
    imports: frozenset[str]
    all: frozenset[str]  # attributes too


@functools.lru_cache(4096)
def _names_in(code: types.CodeType) -> _Names:
    steps = list(dis.get_instructions(code))
    loads = [i.argval for i in steps if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    paths = [i.argval for i in steps if i.opname in ("IMPORT_NAME", "IMPORT_FROM")]
    own = (loads, [name for path in paths for name in path.split(".")], code.co_names)
    inner = [_names_in(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    return _Names(*(frozenset().union(*parts) for parts in zip(own, *inner, strict=True)))


def contents(cell: types.CellType) -> Any:
    """The value of a closure variable."""
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return MISSING


class _Attribute(NamedTuple):
    """A value that an object holds. It is not watched, but may lead to code."""

    value: Any


class Surroundings:
    """Everything that some functions can reach, sorted by how it might change."""

    def __init__(self, *roots: Any) -> None:
        self.bindings: list[tuple[Mapping[Any, Any], Any, Any]] = []  # a namespace, a key, a value
        self.cells: list[tuple[types.CellType, Any]] = []
        self.containers: list[tuple[Any, tuple[Any, ...]]] = []  # and their items, or keys
        self.arrays: list[np.ndarray] = []
        self.generators: list[Any] = []
        self.names: set[str] = set()
        self._holders: list[tuple[Any, set[str]]] = []  # modules and objects; attributes visited
        self._seen: dict[tuple[int, bool], Any] = {}
        todo = list(roots)
        while todo:
            while todo:
                value = todo.pop()
                watched = type(value) is not _Attribute
                value = value if watched else value.value
                if type(value) not in _ATOMS and (id(value), watched) not in self._seen:
                    self._seen[id(value), watched] = value
                    todo += self._visit(value, watched)
            todo = list(self._attributes())

    def reaches(self, value: Any) -> bool:
        """Whether this very object is among the surroundings."""
        return (id(value), True) in self._seen or (id(value), False) in self._seen

    def _visit(self, value: Any, watched: bool) -> Iterable[Any]:
        """Note what can change in `value`, and return what it leads to."""
        if isinstance(value, types.FunctionType):
            return self._visit_function(value)
        if isinstance(value, _MAPPINGS + _COLLECTIONS):
            return self._visit_container(value, watched)
        if isinstance(value, np.ndarray):
            self.arrays += [value] * watched
        elif isinstance(value, _GENERATORS):
            self.generators.append(value)
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            return [getattr(value, "__func__", None), value.__self__]
        elif isinstance(value, staticmethod | classmethod | property):
            return [value.fget if isinstance(value, property) else value.__func__]
        elif isinstance(value, types.GeneratorType) and (frame := value.gi_frame):
            used = self._visit_code(value.gi_code, frame.f_globals)
            return [*used, *map(_Attribute, frame.f_locals.values())]
        elif isinstance(value, jax.tree_util.PyTreeDef):  # the classes and static parts of a tree
            return [_Attribute(value.node_data()), *value.children()]
        elif isinstance(value, Function):
            return value.definitions if value.family == "user" else []
        elif not isinstance(value, types.ModuleType) or not _in_library(value.__name__):
            self._holders.append((value, set()))
            return _wrapped_by(value)
        return []

    def _visit_container(self, container: Any, watched: bool) -> Iterable[Any]:
        if not _in_library(type(container).__module__):  # a user's class, which may have methods
            self._holders.append((container, set()))
        is_mapping = isinstance(container, _MAPPINGS)
        if not watched:
            return map(_Attribute, container.values() if is_mapping else container)
        if not isinstance(container, tuple | frozenset):
            self.containers.append((container, tuple(container)))
        return [self._bind(container, key) for key in container] if is_mapping else container

    def _visit_function(self, f: types.FunctionType) -> list[Any]:
        cells = [(cell, contents(cell)) for cell in f.__closure__ or ()]
        if _in_library(f.__globals__.get("__name__")):  # a wrapper, such as that of mg.grad(f)
            inside = [v for _, v in cells if callable(v) or isinstance(v, np.ndarray)]
            return [*inside, vars(f).get("registry")]  # that of functools.singledispatch
        self.cells += cells
        used = self._visit_code(f.__code__, f.__globals__)
        return [*used, *(value for _, value in cells), f.__defaults__, f.__kwdefaults__]

    def _visit_code(self, code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
        names = _names_in(code)
        self.names |= names.all
        found = [self._bind(namespace, name) for name in names.globals]
        if names.imports:  # a module counts if its last name fits, which covers relative imports
            modules = sys.modules.copy()
            found += [m for path, m in modules.items() if path.split(".")[-1] in names.imports]
            found.append(modules.get(namespace.get("__package__") or ""))
        return found

    def _bind(self, namespace: Mapping[Any, Any], key: Any) -> Any:
        value = namespace.get(key, MISSING)
        self.bindings.append((namespace, key, value))
        return value

    def _attributes(self) -> Iterator[Any]:
        """A module's attributes are globals. Of an object's, those count that the code names."""
        for holder, visited in self._holders:
            names = self.names - visited
            is_first_visit = not visited
            visited |= names | {""}
            if isinstance(holder, types.ModuleType):
                yield from (self._bind(vars(holder), name) for name in names & vars(holder).keys())
                continue
            classes = (holder if isinstance(holder, type) else type(holder)).__mro__
            spaces: list[Any] = [vars(c) for c in classes if not _in_library(c.__module__)]
            for space in spaces if is_first_visit else ():  # syntax calls these without naming them
                special = (v for name, v in space.items() if name.startswith("__"))
                yield from (v for v in special if isinstance(v, types.FunctionType))
            for space in [*spaces, getattr(holder, "__dict__", {})]:
                yield from (_Attribute(space[name]) for name in names & space.keys())


def _wrapped_by(value: Any) -> list[Any]:
    """The function in a library's wrapper object, such as that of `functools.lru_cache`."""
    if isinstance(value, type) or not _in_library(type(value).__module__):
        return []
    inside = getattr(value, "__dict__", {})
    return [inside.get(name) for name in ("__wrapped__", "func", "fun", "pyfunc")]
