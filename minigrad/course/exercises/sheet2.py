"""Sheet 2: forward mode. `Dual` is the sheet's own class, which its checks are given."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

import minigrad as mg
from minigrad.course.checker import WrongAnswer
from minigrad.course.exercises.common import Function, draws, exercise, named, slope
from minigrad.course.shortcuts import DIFFERENTIATORS

_PAIRS = [(2.0, 3.0, 5.0, 7.0), (-1.5, 1.0, 4.0, 0.0), (0.5, 0.0, -2.0, 1.0), (0.0, 2.0, 3.0, -1.0)]


def _parts(result: Any, Dual: type) -> dict[str, Any]:
    if not isinstance(result, Dual):
        raise WrongAnswer(f"It returns a {type(result).__name__}, not a Dual(value, tangent).")
    return dict(vars(result))


def _on_duals(answer: Function, Dual: type, a: float, da: float, b: float, db: float) -> Any:
    return _parts(answer(Dual(a, da), Dual(b, db)), Dual)


def _dual(value: Any, tangent: Any) -> dict[str, Any]:
    return {"value": value, "tangent": tangent}


def _along(path: Function) -> dict[str, Any]:
    """Where a path is at t = 0, and how fast it moves."""
    return _dual(path(0.0), slope(path, 0.0))


@exercise(
    "2.1",
    cases=_PAIRS,
    use=_on_duals,
    hints={
        "The tangent of a product is not the product of the tangents. Multiply out "
        "(a + da e)(b + db e), and drop e**2.": lambda a, da, b, db: _dual(a * b, da * db),
        "Each tangent is multiplied by the other factor's value, not by its own.": (
            lambda a, da, b, db: _dual(a * b, a * da + b * db)
        ),
    },
)
def multiply(a: float, da: float, b: float, db: float) -> Any:
    return _along(lambda t: (a + t * da) * (b + t * db))


@exercise(
    "2.2",
    cases=_PAIRS,
    use=_on_duals,
    hints={
        "A quotient shrinks as its denominator grows: check the sign of the term with db.": (
            lambda a, da, b, db: divide(a, da, b, -db)
        ),
        "The slope of 1/b has b squared in it.": (
            lambda a, da, b, db: divide(a, b * da, b, b * db)
        ),
    },
)
def divide(a: float, da: float, b: float, db: float) -> Any:
    return _along(lambda t: (a + t * da) / (b + t * db))


@exercise(
    "2.3",
    cases=[
        (np.sin, np.cos, 1.0, 3.0),
        (np.log, np.reciprocal, 2.0, -1.0),
        (np.exp, np.exp, 0.5, 0.0),
    ],
    use=lambda answer, Dual, f, df, x, dx: _parts(answer(f, df, Dual(x, dx)), Dual),
    hints={
        "That is the slope of f alone. The chain rule multiplies it by the tangent of x.": (
            lambda f, df, x, dx: chain(f, df, x, 1.0)
        ),
        "The slope is taken at the value of x, not at its tangent.": (
            lambda f, df, x, dx: _dual(f(x), df(dx))
        ),
    },
)
def chain(f: Function, df: Function, x: float, dx: float) -> Any:
    return _along(lambda t: f(x + t * dx))


def _on_duals_only(f: Function, Dual: type) -> Function:
    """So that a finite difference cannot pass for forward mode."""

    def checked(x: Any) -> Any:
        if not any(isinstance(item, Dual) for item in (x if np.iterable(x) else [x])):
            raise WrongAnswer("It calls f on plain numbers. Give f Duals, each with its tangent.")
        return f(x)

    return checked


@exercise(
    "2.4",
    cases=[
        (named("x * x * x", lambda x: x * x * x), 2.0),
        (named("(1 - x) / (1 + x * x)", lambda x: (1 - x) / (1 + x * x)), 0.5),
        (named("3 * x + 1", lambda x: 3 * x + 1), -4.0),
        (named("7.0", lambda x: 7.0), 1.0),
    ],
    use=lambda answer, Dual, f, x: answer(_on_duals_only(f, Dual), x),
    forbid=DIFFERENTIATORS,
    hints={
        "A tangent of 0 says that x is a constant. How fast does x change with x?": (
            lambda f, x: 0.0
        ),
        "That is the value of f. The derivative is the tangent.": lambda f, x: f(x),
        "If f ignores x, it returns a plain number. as_dual takes care of that.": AttributeError,
    },
)
def derivative(f: Function, x: float) -> Any:
    return slope(f, x)


@exercise(
    "2.5",
    cases=[
        (named("x[0] * x[1] + x[2]", lambda x: x[0] * x[1] + x[2]), [2.0, 3.0, 5.0]),
        (named("x[0] / x[1]", lambda x: x[0] / x[1]), [1.0, 4.0]),
        (named("sum(v * v for v in x)", lambda x: sum(v * v for v in x)), [1.0, -2.0, 0.5, 3.0]),
    ],
    use=lambda answer, Dual, f, xs: answer(_on_duals_only(f, Dual), xs),
    forbid=DIFFERENTIATORS,
    hints={
        "With every tangent 1, one pass gives the sum of the slopes. Make a pass for each input.": (
            lambda f, xs: np.sum(gradient(f, xs))
        ),
        "A tangent of 1 is left over from the pass before. Start each pass from zeros.": (
            lambda f, xs: np.cumsum(gradient(f, xs))
        ),
    },
)
def gradient(f: Function, xs: list[float]) -> Any:
    return slope(f, np.array(xs))


# Sheet 3 asks for the same Jacobians, by rows.
JACOBIAN_CASES = [
    (named("x[:2] * x[2]", lambda x: x[:2] * x[2]), *draws((3,))),
    (named("x * sum(x)", lambda x: x * x.sum()), *draws((3,))),
    (named("[1, 2, 3] * x[0] * x[1]", lambda x: np.arange(1, 4) * x[0] * x[1]), *draws((2,))),
]
WHOLE_JACOBIANS = [mg.jacfwd, mg.jacrev, jax.jacfwd, jax.jacrev, mg.numerical_gradient]


@exercise(
    "2.6",
    cases=JACOBIAN_CASES,
    use=lambda answer, f, x: answer(f, mg.tensor(x)),
    forbid=[*WHOLE_JACOBIANS, mg.vjp, mg.grad],
    hints={
        "Each jvp gives a column, not a row. Stack them along the last axis.": (
            lambda f, x: jacobian(f, x).T
        ),
    },
)
def jacobian(f: Function, x: np.ndarray) -> Any:
    return slope(f, x)
