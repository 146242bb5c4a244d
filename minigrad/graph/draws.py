"""Refusing random draws that a trace would freeze."""

from __future__ import annotations

import pickle
import random
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from minigrad.engine import Tensor, as_tensor
from minigrad.engine.dispatch import Node
from minigrad.engine.state import Recorder, state
from minigrad.graph.recording import Recording
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.symbol import Symbol

# Code that uses one of these names may draw from NumPy's or Python's shared generator.
_SHARED = {"random", "rvs", "sample", "shuffle"}
_MAKERS: list[Any] = [
    np.random.default_rng,
    np.random.Generator,
    np.random.RandomState,
    random.Random,
]


def without_draws(f: Callable[..., Any], surroundings: Surroundings) -> Callable[..., Any]:
    """`f`, which is about to be traced, but raising if it draws random numbers."""
    generators = [g for g in surroundings.generators if not isinstance(g, random.SystemRandom)]
    makes_one = any(m.__name__ in surroundings.names or surroundings.reaches(m) for m in _MAKERS)

    def states() -> list[bytes]:
        shared = []
        if surroundings.names & _SHARED:
            shared = [np.random.get_state(legacy=False), random.getstate()]
        return list(map(pickle.dumps, generators + shared))

    def guarded(*args: Any) -> Any:
        before = states()
        result, repeats = _run_twice(f, args) if makes_one else (f(*args), True)
        if not repeats or states() != before:
            raise RuntimeError(
                "The function draws from a NumPy (or Python) random generator while it is traced, "
                "so every call or step would get the same numbers. Draw them outside and pass "
                "them in, or pass a jax.random key and use mg.random."
            )
        return result

    return guarded


def _run_twice(f: Callable[..., Any], args: Any) -> tuple[Any, bool]:
    """The result, and whether a second run meets the same numbers, as it would with a seed."""
    with _Operands() as first:
        result = first.noting(f(*args))
    graphs = [(r, len(r.nodes)) for r in state.stack if isinstance(r, Recording)]
    with _Operands() as second:
        second.noting(f(*args))
    for graph, count in graphs:
        del graph.nodes[count:]
    return result, first.values() == second.values()


class _Operands(Recorder):
    """Gathers the operands of the ops in its block."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    def record(self, node: Node) -> None:
        self.tensors += node.inputs

    def noting(self, result: Any) -> Any:
        """Count the numbers in a result as operands too."""
        numeric = Tensor | np.ndarray | np.generic | float | int
        self.tensors += [as_tensor(x) for x in jax.tree.leaves(result) if isinstance(x, numeric)]
        return result

    def values(self) -> list[bytes]:
        """The bytes of those that have values."""
        known = [x for x in self.tensors if type(x) is not Symbol and not x.spec.is_key]
        return [x.peek().tobytes() for x in known if not isinstance(x._value, jax.core.Tracer)]
