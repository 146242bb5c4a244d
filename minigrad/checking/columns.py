"""The ways of getting a derivative that are set beside the finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from minigrad.checking.arguments import Call
from minigrad.checking.differences import values
from minigrad.checking.ladder import Line
from minigrad.checking.problem import Problem
from minigrad.engine import Shape, ShapeError
from minigrad.engine.errors import SymbolError
from minigrad.graph.jit import jit
from minigrad.transforms import jvp, vjp

TAPE, GRAPH, FORWARD, JAX, YOURS = "tape", "graph", "forward mode", "jax.grad", "your gradient"

Pullback = Callable[[list[np.ndarray]], Sequence[Any]]


def tape_pullback(problem: Problem, xs: Sequence[Any] | None = None) -> Pullback:
    """From the cotangents of the outputs to the gradients, by the tape."""
    return vjp(problem.function, *(xs or problem.tensors))[1]


def graph_pullback(problem: Problem) -> Pullback:
    """The same, traced and compiled."""
    compiled = jit(lambda xs, gs: vjp(problem.function, *xs)[1](gs))
    return lambda gs: compiled(problem.tensors, gs)


def jax_pullback(problem: Problem) -> Pullback:
    """The same by JAX's own rules."""

    def pull_back(xs: list[np.ndarray], gs: list[np.ndarray]) -> Any:
        return jax.vjp(problem.jax_function, *xs)[1](gs)

    compiled = jax.jit(pull_back)  # one program compiles sooner than one for each op
    try:
        compiled.eval_shape(problem.arrays, problem.outputs.unpack(problem.y))
    except TypeError:  # the function branches on its values
        return lambda gs: pull_back(problem.arrays, gs)
    return lambda gs: compiled(problem.arrays, gs)


PULLBACKS = {TAPE: tape_pullback, GRAPH: graph_pullback, JAX: jax_pullback}


def gradients_by(pullback: Pullback, problem: Problem, probes: np.ndarray) -> np.ndarray:
    """The gradient of each probe, as a row."""
    cotangents = (problem.outputs.unpack(probe, conjugate=True) for probe in probes)
    return np.array([problem.inputs.pack(pullback(gs), conjugate=True) for gs in cotangents])


def forward_slopes(line: Line) -> np.ndarray:
    """The slope of each probe along a line, by forward mode."""
    problem, k = line.problem, line.k

    def of_one(x: Any) -> Any:
        return problem.function(*problem.tensors[:k], x, *problem.tensors[k + 1 :])

    direction = problem.inputs.array(k, line.offset(1.0))
    return line.probes @ problem.outputs.pack(jvp(of_one, [problem.tensors[k]], [direction])[1])


def why(error: Exception) -> str:
    """Why a column could not be computed, in one line."""
    if isinstance(error, SymbolError):
        return "the function needs values (for a Python `if`, say), and a graph has none"
    first = str(error).strip().partition("\n")[0].partition(". ")[0]
    return f"{type(error).__name__}: {first}"


class WrongShape(ShapeError):
    """The hand-written gradient called `name` has the wrong shape."""

    def __init__(self, name: str, got: Shape, wanted: Shape) -> None:
        super().__init__(f"'{name}' returned shape {got} for an input of shape {wanted}.")
        self.name = name


class HandWritten:
    """What the user's own `gradient` function returned, given NumPy arrays.

    For one array output it may be the Jacobian. Otherwise it is the gradient of the sum.
    """

    def __init__(self, gradient: Callable[..., Any], call: Call, problem: Problem) -> None:
        name = getattr(gradient, "__name__", "<lambda>")
        self.name = "gradient" if name == "<lambda>" else name
        result = gradient(*call.arguments(call.arrays()))
        self.parts = list(map(values, _leaves_for(result, call, problem)))
        self.problem = problem

        shapes, (first, *others) = problem.inputs.shapes, problem.outputs.shapes
        given = [part.shape for part in self.parts]
        self.is_jacobian = not others and given == [first + shape for shape in shapes]
        for got, shape in zip(given, shapes, strict=True):
            if got != shape and not self.is_jacobian:
                raise WrongShape(self.name, got, shape)

    def gradients(self, probes: np.ndarray) -> np.ndarray:
        """The gradient of each probe; or only of the last, which must be the plain sum."""
        if self.is_jacobian:
            return gradients_by(self.pull_back, self.problem, probes)
        return self.problem.inputs.pack(self.parts, conjugate=True)[None]

    def pull_back(self, gs: list[np.ndarray]) -> list[np.ndarray]:
        """A cotangent times the Jacobian."""
        return [np.tensordot(gs[0], part, gs[0].ndim) for part in self.parts]


def _leaves_for(result: Any, call: Call, problem: Problem) -> list[Any]:
    """A gradient for each varied array."""
    if len(call.values) == 1 and isinstance(result, list) and len(result) > 1:
        result = np.asarray(jax.tree.map(values, result))  # one array, written out as a list
    leaves = jax.tree.leaves(result)
    if len(leaves) != len(call.values):
        raise TypeError(
            f"`gradient` must return a gradient for each of {', '.join(problem.inputs.names)}, "
            f"and it returned {len(leaves)}. Pass argnums to say which arguments it is for."
        )
    return leaves
