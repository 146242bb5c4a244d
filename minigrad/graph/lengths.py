"""Lengths that are known only when a graph runs.

Each is a symbol of JAX's, which does arithmetic on them while it infers shapes. When an op needs
two of them to be equal they are unified, and `Lengths.bind` checks that against what is fed.
"""

from __future__ import annotations

import functools
import itertools
import keyword
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import MOVES, Array, Op, Shape, ShapeError, Tensor
from minigrad.engine.spec import make_spec

_SCOPE = jax.export.SymbolicScope()
_FUNCTIONS: dict[str, Any] = {"floordiv": operator.floordiv, "mod": operator.mod}
_FUNCTIONS |= {"max": jax.core.max_dim, "min": jax.core.min_dim}
_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")
_MOST_AT_ONCE = 4  # equations that one op may add

Equation = tuple[str, Any]
Solution = dict[str, Any]


@functools.lru_cache(1024)
def unknown(name: str) -> Any:
    """The length of this name."""
    if not _NAME.fullmatch(name) or keyword.iskeyword(name) or name in (*_FUNCTIONS, "_"):
        raise ValueError(f"{name!r} cannot name a length. Use a plain word, such as 'batch'.")
    return jax.export.symbolic_shape(name, scope=_SCOPE)[0]


def names_in(value: Any) -> frozenset[str]:
    """The unknown lengths that a shape, a param or a body mentions."""
    if isinstance(value, tuple):
        return frozenset().union(*map(names_in, value))
    if jax.export.is_symbolic_dim(value):
        return frozenset(_NAME.findall(str(value))) - _FUNCTIONS.keys()
    return getattr(value, "unknowns", frozenset())


def substitute(value: Any, lengths: Mapping[str, Any]) -> Any:
    """A shape, param or body with these lengths filled in. Keys are names or whole formulas."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [substitute(item, lengths) for item in value])
    names = names_in(value)
    if not jax.export.is_symbolic_dim(value):
        return value if names.isdisjoint(lengths) else value.with_lengths(lengths)
    if str(value) in lengths:
        return lengths[str(value)]
    # JAX prints a length as arithmetic on names that `unknown` has vetted, so Python can redo it.
    known = {name: lengths[name] if name in lengths else unknown(name) for name in names}
    return eval(str(value).replace("^", "**"), {"__builtins__": {}} | _FUNCTIONS | known)


class Lengths:
    """The unknown lengths of one graph and the bodies traced inside it."""

    def __init__(self) -> None:
        self.equal: dict[str, Any] = {}  # each unified name, and what it must be
        self.tensors: list[Tensor] = []  # those whose shapes mention an unknown
        self._fresh = itertools.count(1)

    def parse(self, shape: Any) -> Shape:
        """A placeholder's shape, with a symbol for each name and each None."""
        if shape is None:
            raise TypeError("A placeholder needs its number of axes. For any rank, use mg.jit.")
        return tuple(map(self._parse_one, shape if isinstance(shape, tuple | list) else [shape]))

    def _parse_one(self, length: Any) -> Any:
        if length is None or isinstance(length, str):
            return unknown(f"_{next(self._fresh)}" if length is None else length)
        if jax.export.is_symbolic_dim(length):
            return length
        if operator.index(length) < 0:
            raise ValueError(f"A length cannot be {length}. For one not known yet, write None.")
        return operator.index(length)

    def unify(self, shapes: Sequence[Shape], works: Callable[[Solution], bool]) -> Solution | None:
        """The fewest equations between these shapes' lengths that `works`, or None.

        Those that settle a name now hold for the whole graph. The caller must see to those that
        settle a formula, such as the length `min(2, n)` of a slice.
        """
        candidates = _equations(shapes)
        for count in range(1, _MOST_AT_ONCE + 1):
            for equations in itertools.islice(itertools.combinations(candidates, count), 300):
                solution = _solve(equations)
                if solution and works(solution):
                    self._adopt({k: v for k, v in solution.items() if _NAME.fullmatch(k)})
                    return solution
        return None

    def _adopt(self, names: Solution) -> None:
        self.equal = {name: substitute(value, names) for name, value in self.equal.items()} | names
        for x in self.tensors:
            x.spec = make_spec(substitute(x.shape, names), x.dtype, x.spec.weak)

    def bind(self, fed: Iterable[tuple[str, Shape, Shape]]) -> dict[str, Any]:
        """The lengths' values, from each feed's name, declared shape and actual shape."""
        values: dict[str, Any] = {}
        setters: dict[str, str] = {}
        pairs = []
        for name, declared, actual in fed:
            if declared == actual and not names_in(declared):
                continue
            if len(declared) != len(actual):
                raise ShapeError(f"'{name}' has shape {declared}, but was fed shape {actual}.")
            for want, have in zip(substitute(declared, self.equal), actual, strict=True):
                pairs.append((name, declared, actual, want, have))
                if _NAME.fullmatch(str(want)) and str(want) not in values:
                    values[str(want)], setters[str(want)] = have, name
        for name, declared, actual, want, have in pairs:
            if names_in(want) <= values.keys() and substitute(want, values) != have:
                others = " and ".join(f"'{setters[n]}'" for n in sorted(names_in(want)))
                why = f", to match what {others} was fed" if others else ""
                raise ShapeError(
                    f"'{name}' has shape {declared}, but was fed shape {actual}: the graph needs "
                    f"{substitute(want, values)} where that has {have}{why}."
                )
        known = {k: v for k, v in self.equal.items() if names_in(v) <= values.keys()}
        return values | {name: substitute(value, values) for name, value in known.items()}


def _equations(shapes: Sequence[Shape]) -> list[Equation]:
    """Each way to set an unknown of one shape to a length of another, likeliest first."""
    ranked: dict[Equation, tuple[bool, ...]] = {}
    for later, earlier in itertools.permutations(shapes[::-1], 2):
        for (i, a), (j, b) in itertools.product(enumerate(later[::-1]), enumerate(earlier[::-1])):
            if names_in(a) and a != b and str(a) not in names_in(b):
                # A length of 1 comes last: it would make anything broadcast.
                ranked.setdefault((str(a), b), (b == 1, i != j, not _NAME.fullmatch(str(a))))
    # Last, an op such as `inv` may need two lengths of one shape to be equal.
    pairs = [pair for shape in shapes for pair in itertools.permutations(shape[-2:][::-1], 2)]
    square = [(str(a), b) for a, b in pairs if names_in(a) and str(a) not in names_in(b)]
    return list(dict.fromkeys(sorted(ranked, key=lambda equation: ranked[equation]) + square))


def _solve(equations: Sequence[Equation]) -> Solution | None:
    """The equations as a substitution, or None if they clash or go round in a circle."""
    solution: dict[str, Any] = {}
    for name, value in equations:
        value = substitute(value, solution)
        if name in solution or name in names_in(value):
            return None
        solution = {k: substitute(v, {name: value}) for k, v in solution.items()} | {name: value}
    return solution


def _assume(x: Array, shape: Shape) -> Array:
    if names_in((x.shape, shape)):  # only shapes are being inferred
        return jnp.zeros_like(x, shape=shape)
    if x.shape != shape:
        raise ValueError(f"the graph was built for shape {shape} where these feeds give {x.shape}.")
    return x


# Gives a tensor a shape that cannot be proved equal to its own. That is checked when it runs.
assume_shape = Op(_assume, MOVES, "assume_shape")
assume_shape.built_in = True
assume_shape.rule(lambda g, y, x: assume_shape(g, x.shape))
