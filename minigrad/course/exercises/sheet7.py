"""Sheet 7: higher orders and linear algebra."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np

import minigrad as mg
from minigrad.course.exercises.common import FORGOT_G, Function, draws, exercise, named, pulled_back
from minigrad.course.shortcuts import DIFFERENTIATORS

_SCALAR = [
    (np.sin, 1.0, 2),
    (np.exp, 0.5, 0),
    (named("x**5", lambda x: x**5), 2.0, 3),
    (np.log, 2.0, 1),
]


@exercise(
    "7.1",
    cases=_SCALAR,
    hints={
        "That is the first derivative, whatever n is. Differentiate the last result each time, "
        "not f.": lambda f, x, n: nth_derivative(f, x, min(n, 1)),
        "That differentiates once too often: the 0th derivative is f itself.": (
            lambda f, x, n: nth_derivative(f, x, n + 1)
        ),
        "A lambda looks f up when it is called, and by then finds itself. mg.grad(f) is "
        "already a function.": RecursionError,
    },
)
def nth_derivative(f: Function, x: float, n: int) -> Any:
    # Cauchy's integral formula: Taylor coefficients are Fourier coefficients on a circle.
    circle = np.exp(2j * np.pi * np.arange(64) / 64)
    return math.factorial(n) * np.fft.fft(f(x + circle))[n].real / 64


_BOWLS = [
    named("sum(x**4) + x[0] * x[1]", lambda x: (x**4).sum() + x[0] * x[1]),
    named("sum(x**2) ** 2", lambda x: (x**2).sum() ** 2),
]


def _gradient(f: Function, x: np.ndarray) -> Any:
    return np.array([f(x + 1e-20j * unit).imag for unit in np.eye(len(x))]) / 1e-20


def _hessian(f: Function, x: np.ndarray) -> Any:
    return np.array([pulled_back(unit, lambda x: _gradient(f, x), x) for unit in np.eye(len(x))])


@exercise(
    "7.2",
    cases=[(_BOWLS[0], *draws((3,), (3,))), (_BOWLS[1], *draws((3,), (3,))[::-1])],
    use=lambda answer, f, x, v: answer(f, mg.tensor(x), mg.tensor(v)),
    forbid=[mg.hvp, mg.hessian, mg.jacrev, mg.jacfwd, jax.hessian, mg.numerical_gradient],
    hints={
        "That is the gradient times v: a number. Now differentiate that number by x.": (
            lambda f, x, v: _gradient(f, x) @ v
        ),
        "The inner gradient has to be taken at the outer function's own argument, or it is a "
        "constant.": lambda f, x, v: 0 * x,
    },
)
def hessian_times(f: Function, x: np.ndarray, v: np.ndarray) -> Any:
    return _hessian(f, x) @ v


@exercise(
    "7.3",
    cases=[(_BOWLS[0], np.array([1.0, -0.5, 2.0])), (_BOWLS[1], np.array([0.5, 1.5, -1.0]))],
    use=lambda answer, f, x: answer(f, mg.tensor(x)),
    hints={
        "That step goes uphill: subtract it.": lambda f, x: 2 * x - newton_step(f, x),
        "That is the step. Return the new point.": lambda f, x: newton_step(f, x) - x,
        "Dividing by a matrix goes element by element. Solve a linear system with it.": (
            lambda f, x: x - _gradient(f, x) / _hessian(f, x)
        ),
    },
)
def newton_step(f: Function, x: np.ndarray) -> Any:
    return x - np.linalg.solve(_hessian(f, x), _gradient(f, x))


def _matrix(n: int) -> np.ndarray:
    """Well conditioned and not symmetric, so that a missing transpose shows."""
    return draws((n, n))[0] + 3 * np.eye(n)


_NO_TRANSPOSE = "That is right for a symmetric matrix only. A transpose is missing."


@exercise(
    "7.4",
    cases=[(*draws((n, n), (1,))[:1], _matrix(n)) for n in (2, 3)],
    use=lambda answer, g, a: answer(g, np.linalg.inv(a), a),
    forbid=DIFFERENTIATORS,
    hints={
        _NO_TRANSPOSE: lambda g, a: inv_rule(g, a.T),
        "As with 1/x, there is a minus sign.": lambda g, a: -inv_rule(g, a),
        "Matrices do not commute: g stands between the two factors.": None,
    },
)
def inv_rule(g: np.ndarray, a: np.ndarray) -> Any:
    return pulled_back(g, np.linalg.inv, a)


@exercise(
    "7.5",
    cases=[(g, _matrix(len(b)), b) for g, b in (draws((2,), (2,)), draws((3,), (3,)))],
    use=lambda answer, g, a, b: answer(g, np.linalg.solve(a, b), a, b),
    forbid=DIFFERENTIATORS,
    hints={
        _NO_TRANSPOSE: lambda g, a, b: solve_rule(a.T @ np.linalg.solve(a, g), a, b),
        "The gradient for a is transposed: its rows go with b's gradient, its columns with y.": (
            lambda g, a, b: (solve_rule(g, a, b)[0].T, solve_rule(g, a, b)[1])
        ),
        "A larger a means a smaller y: the gradient for a has a minus sign.": (
            lambda g, a, b: (-solve_rule(g, a, b)[0], solve_rule(g, a, b)[1])
        ),
    },
)
def solve_rule(g: np.ndarray, a: np.ndarray, b: np.ndarray) -> Any:
    return pulled_back(g, np.linalg.solve, a, b)


@exercise(
    "7.6",
    cases=[(0.7, _matrix(2)), (-2.0, _matrix(3))],
    use=lambda answer, g, a: answer(g, np.linalg.slogdet(a)[1], a),
    forbid=DIFFERENTIATORS,
    hints={
        f"The bug is still there. {_NO_TRANSPOSE}": lambda g, a: logdet_rule(g, a.T),
        FORGOT_G: lambda g, a: logdet_rule(1.0, a),
    },
)
def logdet_rule(g: float, a: np.ndarray) -> Any:
    return pulled_back(g, lambda a: np.linalg.slogdet(a)[1], a)
