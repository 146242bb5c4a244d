"""Sheet 9: the capstone, a tape of one's own.

The checks are given the sheet's `Var`. Up to the sweep they try one piece at a time, so that
a mistake in one does not cost the marks of another.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.course.checker import WrongAnswer
from minigrad.course.exercises.common import (
    Function,
    cross_entropy,
    draws,
    exercise,
    named,
    pulled_back,
    slope,
)
from minigrad.course.exercises.sheet3 import WIRINGS, overwriting, path_sums
from minigrad.course.exercises.sheet4 import unbroadcast
from minigrad.course.shortcuts import DIFFERENTIATORS


def _one_step(answer: Function, Var: Any, g: Any, *values: Any, fixed: Any = ()) -> Any:
    """Call an op on a new tape, and then the rule that it recorded."""
    tape: list[Any] = []
    inputs = [Var(value, tape) for value in values]
    output = answer(*inputs, *fixed)
    if not isinstance(output, Var) or len(tape) != 1:
        raise WrongAnswer("An op records one step, and returns what `record` returns.")
    _, recorded, rule = tape[0]
    if list(map(id, recorded)) != list(map(id, inputs)):
        raise WrongAnswer("The step's inputs should be the op's Vars, in order.")
    gradients = rule(g)
    if not isinstance(gradients, tuple | list):
        raise WrongAnswer("A rule returns a list of gradients, even if there is only one input.")
    return {"value": output.value, "gradients": gradients}


def _step(g: Any, f: Function, *values: Any) -> dict[str, Any]:
    """The reference that goes with `_one_step`."""
    gradients = pulled_back(g, f, *values)
    return {"value": f(*values), "gradients": gradients if len(values) > 1 else [gradients]}


_BROADCASTS = [draws((3,), (3,), (3,)), draws((2, 3), (2, 3), (3,)), draws((2, 3), (2, 1), (1, 3))]


@exercise(
    "9.1",
    cases=_BROADCASTS,
    use=_one_step,
    forbid=DIFFERENTIATORS,
    hints={
        "An input that was broadcast needs its gradient summed back to its shape.": None,
        "Each input's gradient has the other input's value in it.": lambda g, a, b: {
            "value": a * b,
            "gradients": [unbroadcast(g * x, x.shape) for x in (a, b)],
        },
    },
)
def multiply(g: Any, a: Any, b: Any) -> Any:
    return _step(g, np.multiply, a, b)


@exercise(
    "9.2",
    cases=[draws((2, 2), (2, 2), (2, 2)), draws((2, 4), (2, 3), (3, 4))],
    use=_one_step,
    forbid=DIFFERENTIATORS,
    hints={
        "A transpose is missing. Each gradient must come out in its input's shape.": (
            lambda g, a, b: {"value": a @ b, "gradients": [g @ b, a @ g]}
        ),
    },
)
def matmul(g: Any, a: Any, b: Any) -> Any:
    return _step(g, np.matmul, a, b)


@exercise(
    "9.3",
    cases=[draws((3,), (3,)), draws((2, 2), (2, 2))],
    use=_one_step,
    forbid=DIFFERENTIATORS,
    hints={
        "The slope of tanh is written with its output, not its input.": (
            lambda g, x: {"value": np.tanh(x), "gradients": [g * (1 - x**2)]}
        ),
        "The rule has to multiply the slope by g.": lambda g, x: tanh(1.0, x),
    },
)
def tanh(g: Any, x: Any) -> Any:
    return _step(g, np.tanh, x)


@exercise(
    "9.4",
    cases=[
        (0.5, *draws((2, 3)), np.array([2, 0])),
        (-2.0, *draws((3, 3)), np.array([1, 1, 0])),
        (1.0, np.array([[800.0, 799.0]]), np.array([1])),
    ],
    use=lambda answer, Var, g, logits, labels: _one_step(answer, Var, g, logits, fixed=[labels]),
    forbid=DIFFERENTIATORS,
    hints={
        "g is 1 only if the loss is the last step. Multiply by it all the same.": (
            lambda g, logits, labels: loss(1.0, logits, labels)
        ),
        "The loss is a mean, so its gradient is divided by the number of rows.": (
            lambda g, logits, labels: loss(g * len(labels), logits, labels)
        ),
    },
)
def loss(g: float, logits: np.ndarray, labels: np.ndarray) -> Any:
    return _step(g, lambda step: cross_entropy(logits + step, labels), np.zeros_like(logits))


def _sweep(answer: Function, Var: type, wiring: list[Any]) -> Any:
    """Make a tape whose step i takes slope * value j, for each (j, slope) in `wiring[i]`."""
    tape: list[Any] = []
    values = [Var(1.0, tape) for _ in wiring]
    for output, step in zip(values, wiring, strict=True):
        if step:
            inputs = [values[j] for j, _ in step]
            tape.append((output, inputs, lambda g, step=step: [g * s for _, s in step]))
    cotangents = answer(values[-1])
    if not isinstance(cotangents, dict):
        raise WrongAnswer("It should return a dict from each Var to its cotangent.")
    return [cotangents.get(value, 0.0) for value in values]


@exercise(
    "9.5",
    cases=WIRINGS,
    use=_sweep,
    forbid=DIFFERENTIATORS,
    hints={
        "A Var that is used twice gets the sum of both contributions.": overwriting,
        "Walk the tape from its end, and skip a step whose output has no cotangent: it did not "
        "lead to the result.": None,
    },
)
def backward(wiring: list[Any]) -> Any:
    return path_sums(wiring)


_FUNCTIONS = [
    (named("p['a'] * p['b'] + p['a']", lambda p: p["a"] * p["b"] + p["a"]), {"a": 2.0, "b": 3.0}),
    (named("p['w'] * p['w']", lambda p: p["w"] * p["w"]), {"w": -1.5, "spare": np.ones(2)}),
]


@exercise(
    "9.6",
    cases=_FUNCTIONS,
    forbid=DIFFERENTIATORS,
    hints={
        "A parameter that f does not use has no cotangent. Its gradient is zeros of its shape.": (
            KeyError
        ),
        "Wrap every parameter in a Var on one new tape. Return the plain value, and a dict with "
        "an array of each parameter's shape.": None,
    },
)
def value_and_grad(f: Function, params: Any) -> Any:
    return f(params), slope(f, params)


@exercise(
    "9.7",
    cases=[
        (_FUNCTIONS[0][0], {"a": np.array(2.0), "b": np.array(3.0)}, 0.1, 3),
        (*_FUNCTIONS[1], 0.25, 2),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "That climbs. Step against the gradient.": (
            lambda f, params, rate, steps: train(f, params, -rate, steps)
        ),
        "Take a new gradient at each step, and note the loss before the parameters move.": None,
    },
)
def train(f: Function, params: Any, rate: float, steps: int) -> Any:
    path = [params]
    for _ in range(steps):
        gradient = slope(f, path[-1])
        path.append({name: value - rate * gradient[name] for name, value in path[-1].items()})
    return path[-1], list(map(f, path[:-1]))
