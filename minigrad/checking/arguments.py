"""Which of a call's arguments are varied, and what they are called."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.checking.differences import in_precision
from minigrad.checking.problem import ARRAYS, Problem, problem_of

Argnums = int | Sequence[int] | None
T = TypeVar("T")
U = TypeVar("U")


class Call:
    """`f(*args)`, as a function of the leaves that are varied."""

    def __init__(
        self, f: Callable[..., Any], args: Sequence[Any], argnums: Argnums, integers: bool = True
    ) -> None:
        if not callable(f):
            raise TypeError(f"Pass the function and then its arguments, not a {type(f).__name__}.")
        wishes = [argnums] if isinstance(argnums, int) else argnums
        if wishes is not None and not all(-len(args) <= i < len(args) for i in wishes):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} arguments.")
        chosen = range(len(args)) if wishes is None else [i % len(args) for i in wishes]

        found, self._tree = jax.tree.flatten_with_path(tuple(args))
        self.f, self._leaves = f, [leaf for _, leaf in found]
        self._places = [
            place
            for argnum in dict.fromkeys(chosen)
            for place, (path, leaf) in enumerate(found)
            if path[0].idx == argnum and _is_varied(leaf, integers, asked=wishes is not None)
        ]
        self.values = [self._leaves[i] for i in self._places]
        paths, parameters = [found[i][0] for i in self._places], _parameters(f, len(args))
        self.names = [parameters[p[0].idx] + jax.tree_util.keystr(p[1:]) for p in paths]
        self.notes = () if integers else ("The integers were held fixed.",)

    def arguments(self, xs: Sequence[Any]) -> tuple[Any, ...]:
        """The arguments, with `xs` for the varied leaves."""
        new = dict(zip(self._places, xs, strict=True))
        return self._tree.unflatten([new.get(i, leaf) for i, leaf in enumerate(self._leaves)])

    def arrays(self) -> list[np.ndarray]:
        """Copies of the varied leaves, in float64."""
        return [in_precision(x, np.float64) for x in self.values]

    def __call__(self, *xs: Any) -> Any:
        return self.f(*self.arguments(xs))


def _is_varied(leaf: Any, integers: bool, asked: bool) -> bool:
    if isinstance(leaf, ARRAYS):
        is_integer = jnp.issubdtype(leaf.dtype, np.integer)
        return jnp.issubdtype(leaf.dtype, np.inexact) or (is_integer and integers and asked)
    return isinstance(leaf, float | complex) or (type(leaf) is int and integers)


def _parameters(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):  # one of NumPy's functions
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names[:count] + [f"args[{i}]" if count > 1 else "x" for i in range(len(names), count)]


def calls_of(f: Callable[..., Any], args: Sequence[Any], argnums: Argnums) -> list[Call]:
    """The ways to try: with integers varied; and with them held, as for an axis or a count."""
    promoted, held = Call(f, args, argnums), Call(f, args, argnums, integers=False)
    return [promoted, held] if 0 < len(held.values) < len(promoted.values) else [promoted]


def first_that_works(attempt: Callable[[T], U], ways: Sequence[T]) -> U:
    """The result of the first way that does not raise. The last one's error is left as it is."""
    for way in ways[:-1]:
        with contextlib.suppress(Exception):
            return attempt(way)
    return attempt(ways[-1])


def pose(
    f: Callable[..., Any],
    args: Sequence[Any],
    argnums: Argnums,
    gradient: Callable[..., Any] | None,
) -> tuple[Call, Problem]:
    """The call and its problem. Given a hand-written `gradient`, `f` need not work on tensors."""
    calls = calls_of(f, args, argnums)
    if not sum(map(np.size, calls[0].values)):
        raise TypeError(
            "There is nothing to vary: pass an argument of floats. An integer array is held "
            "fixed unless argnums names it."
        )
    if gradient and len(calls) > 1:
        answer = gradient(*calls[1].arguments(calls[1].arrays()))
        if len(jax.tree.leaves(answer)) != len(calls[0].values):  # none for the integers
            calls = calls[1:]

    def attempt(way: tuple[bool, Call]) -> tuple[Call, Problem]:
        numpy_only, call = way
        if not numpy_only:
            return call, problem_of(call, call.values, call.names)
        return call, Problem(call, call.arrays(), call.names, numpy_only)

    return first_that_works(attempt, list(product([False, True] if gradient else [False], calls)))
