"""Sheet 3: the tape."""

from __future__ import annotations

from typing import Any

import numpy as np

import minigrad as mg
from minigrad.course.exercises.common import FORGOT_G, Function, draws, exercise, pulled_back, slope
from minigrad.course.exercises.sheet2 import JACOBIAN_CASES, WHOLE_JACOBIANS
from minigrad.course.shortcuts import DIFFERENTIATORS


def _through_one_use(x: float, y: float, first: bool) -> Any:
    """The gradient if one of the two uses of a = x * y is taken for a constant."""
    if first:
        return slope(lambda p: np.sin(p[0] * p[1]) * (x * y) + p[0], (x, y))
    return slope(lambda p: np.sin(x * y) * (p[0] * p[1]) + p[0], (x, y))


@exercise(
    "3.1",
    cases=[(1.0, 2.0), (0.5, -1.5), (-2.0, 0.3)],
    forbid=DIFFERENTIATORS,
    hints={
        "a is used twice, and only its use in b = sin(a) is counted. Add both contributions.": (
            lambda x, y: _through_one_use(x, y, first=True)
        ),
        "a is used twice, and only its use in c = b * a is counted. Add both contributions.": (
            lambda x, y: _through_one_use(x, y, first=False)
        ),
        "x is used twice: in a, and again in the last line. Add both contributions.": (
            lambda x, y: np.subtract(by_hand(x, y), (1, 0))
        ),
    },
)
def by_hand(x: float, y: float) -> Any:
    return slope(lambda p: np.sin(p[0] * p[1]) * p[0] * p[1] + p[0], (x, y))


@exercise(
    "3.2",
    cases=[(0.5, 2.0, 0.3), (-1.2, 0.4, 1.0), (0.1, -3.0, -0.5)],
    hints={
        "Return them in this order: for w, for z, for a.": (
            lambda w, x, target: cotangents(w, x, target)[::-1]
        ),
        "A tape watches tensors: start with w = mg.tensor(w).": TypeError,
        "Compute z, a and the loss inside the `with` block, from the tensor that is watched.": (
            ValueError
        ),
    },
)
def cotangents(w: float, x: float, target: float) -> Any:
    def from_a(a: Any) -> Any:
        return (a - target) ** 2

    return (
        slope(lambda w: from_a(np.tanh(w * x)), w),
        slope(lambda z: from_a(np.tanh(z)), w * x),
        slope(from_a, np.tanh(w * x)),
    )


WIRINGS = [
    [[], [(0, 2.0)], [(1, 3.0)], [(2, -0.5)]],
    [[], [], [(0, 3.0), (1, 2.0)], [(2, 0.5)], [(2, 4.0), (3, -1.0)]],
    [[], [(0, 5.0), (0, 5.0)]],
    [[], [], [(1, 7.0)], [(0, 2.0)]],
]


def path_sums(tape: list[Any]) -> Any:
    """Each value's cotangent is the sum, over its paths to the result, of the slopes' product."""
    slopes = np.zeros((len(tape), len(tape)))
    for i, step in enumerate(tape):
        for j, partial in step:
            slopes[i, j] += partial
    return np.linalg.inv(np.eye(len(tape)) - slopes)[-1]


def overwriting(tape: list[Any]) -> Any:
    """If each contribution replaces the one before, only a value's first use counts."""
    kept: list[Any] = [[] for _ in tape]
    for j in range(len(tape)):
        for i in [i for i, step in enumerate(tape) if j in dict(step)][:1]:
            kept[i].append((j, dict(tape[i])[j]))
    return path_sums(kept)


@exercise(
    "3.3",
    cases=WIRINGS,
    hints={
        "A value that is used twice gets both contributions. Write +=, not =.": overwriting,
        "Walk the tape from its end. A step can pass on its cotangent only once that is "
        "complete.": lambda tape: path_sums([[] for _ in tape[:-1]] + tape[-1:]),
        "Something has to start the sweep: the result's own cotangent is 1.": (
            lambda tape: np.zeros(len(tape))
        ),
    },
)
def sweep(tape: list[Any]) -> Any:
    return path_sums(tape)


def _bump(x: Any) -> Any:
    return np.exp(-(x**2))


@exercise(
    "3.4",
    cases=[draws((3,), (3,)), draws((), ()), draws((2, 2), (2, 2))],
    use=lambda answer, g, x: answer(mg.tensor(g), mg.tensor(_bump(x)), mg.tensor(x)),
    forbid=DIFFERENTIATORS,
    hints={
        FORGOT_G: lambda g, x: bump_rule(1.0, x),
        "That is the rule of exp. Its argument, -x**2, has a slope too.": (
            lambda g, x: g * _bump(x)
        ),
    },
)
def bump_rule(g: Any, x: Any) -> Any:
    return pulled_back(g, _bump, x)


@exercise(
    "3.5",
    cases=[(0.7, 2.0, 3.0), (1.0, 0.5, -1.5), (-2.0, 3.0, 0.5)],
    use=lambda answer, g, a, b: answer(*map(mg.tensor, (g, a**b, a, b))),
    forbid=DIFFERENTIATORS,
    hints={
        "The bug is still there. Write a**b as exp(b * log(a)), and differentiate that by b.": (
            lambda g, a, b: (power_rule(g, a, b)[0], g * a**b * np.log(b))
        ),
        FORGOT_G: lambda g, a, b: power_rule(1.0, a, b),
    },
)
def power_rule(g: float, a: float, b: float) -> Any:
    return pulled_back(g, np.power, a, b)


@exercise(
    "3.6",
    cases=JACOBIAN_CASES,
    use=lambda answer, f, x: answer(f, mg.tensor(x)),
    forbid=[*WHOLE_JACOBIANS, mg.jvp],
    hints={
        "Each pullback gives a row, not a column. Stack them along the first axis.": (
            lambda f, x: jacobian(f, x).T
        ),
        "The pullback returns a tuple, with a gradient for each argument. Take its first item.": (
            lambda f, x: jacobian(f, x)[:, None]
        ),
    },
)
def jacobian(f: Function, x: np.ndarray) -> Any:
    return slope(f, x)
