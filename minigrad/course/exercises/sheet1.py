"""Sheet 1: finite differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.checking.differences import difference
from minigrad.course.exercises.common import Function, draws, exercise, named, slope
from minigrad.course.shortcuts import DIFFERENTIATORS

# The steps are large, so that each formula can be told from the others and from the true slope.
_WITH_STEPS = [
    (np.sin, 1.0, 0.1),
    (np.exp, -0.5, 0.4),
    (named("x**5", lambda x: x**5), 2.0, 0.3),
    (np.log, 3.0, 1.0),
]


@exercise(
    "1.1",
    cases=_WITH_STEPS,
    forbid=DIFFERENTIATORS,
    hints={
        "That is the forward difference. Step to both sides of x.": (
            lambda f, x, h: difference(f, x, 1, h, "forward")
        ),
        "The two points are 2h apart, not h.": lambda f, x, h: 2 * central(f, x, h),
        "Python reads a / 2 * h as (a / 2) * h. Add parentheses.": (
            lambda f, x, h: h**2 * central(f, x, h)
        ),
        "Step a whole h to each side, not half of it.": lambda f, x, h: central(f, x, h / 2),
    },
)
def central(f: Function, x: float, h: float) -> Any:
    return difference(f, x, 1, h)


@exercise(
    "1.2",
    cases=_WITH_STEPS,
    forbid=DIFFERENTIATORS,
    hints={
        "A second derivative has the units of f over x squared, so h is needed twice.": (
            lambda f, x, h: h * second(f, x, h)
        ),
        "That reaches out to x - 2h and x + 2h. Use x - h, x and x + h.": (
            lambda f, x, h: second(f, x, 2 * h)
        ),
        "Add the series for f(x + h) and f(x - h), and count how often f(x) appears.": None,
    },
)
def second(f: Function, x: float, h: float) -> Any:
    steps = np.array([-h, 0, h])
    return 2 * np.polyfit(steps, f(x + steps), 2)[0]  # of the parabola through the three points


@exercise(
    "1.3",
    cases=_WITH_STEPS,
    forbid=DIFFERENTIATORS,
    hints={
        "Those weights cancel an error that halves with h. This error goes as h**2.": (
            lambda f, x, h: np.dot([2, -1], [central(f, x, h / 2), central(f, x, h)])
        ),
        "The larger weight belongs to the better estimate: the one with the smaller step.": (
            lambda f, x, h: central(f, x, h) + central(f, x, h / 2) - richardson(f, x, h)
        ),
        "That is D(h) itself. The sum has to use both steps.": central,
        "Use the steps h and h/2, not 2h and h.": lambda f, x, h: richardson(f, x, 2 * h),
        "The weights must add up to 1, or even a straight line gets the wrong slope.": (
            lambda f, x, h: 3 * richardson(f, x, h)
        ),
    },
)
def richardson(f: Function, x: float, h: float) -> Any:
    return difference(f, x, 1, h, "richardson")


@exercise(
    "1.4",
    cases=[(2, 1e-16), (1, 1e-16), (4, 1e-16), (2, 1e-7)],
    rtol=1e-3,
    atol=0,
    hints={
        "There the two errors are equal, which is near the minimum but not at it. "
        "Set the derivative of their sum to zero.": lambda p, eps: eps ** (1 / (p + 1)),
        "The square root suits p = 1 alone. A formula of higher order wants a larger step.": (
            lambda p, eps: np.sqrt(eps)
        ),
        "Differentiate h**p + eps/h with respect to h, set that to zero, and solve for h.": None,
    },
)
def best_step(p: int, eps: float) -> Any:
    steps = np.logspace(-10, 0, 200_001)
    return steps[np.argmin(steps**p + eps / steps)]


@exercise(
    "1.5",
    cases=[
        (np.sin, 1.0),
        (np.exp, 2.0),
        (named("1 / x", lambda x: 1 / x), 1e-4),
        (named("sin(1000 * x)", lambda x: np.sin(1000 * x)), 0.25),
    ],
    rtol=1e-13,
    atol=0,
    forbid=DIFFERENTIATORS,
    hints={
        "The real part is f(x) again. The slope is in the imaginary part.": (
            lambda f, x: f(x) / 1e-20
        ),
        "Take the imaginary part and divide by h. Nothing is subtracted, so h can be 1e-20.": None,
    },
)
def complex_step(f: Function, x: float) -> Any:
    return difference(f, x, 1, 1e-30, "complex")


@exercise(
    "1.6",
    cases=[
        (named("sum(x**3)", lambda x: np.sum(x**3)), *draws((3,))),
        (named("prod(x)", lambda x: np.prod(x)), *draws((4,))),
        (named("sum(sin(x @ x.T))", lambda x: np.sum(np.sin(x @ x.T))), *draws((2, 3))),
        (named("sum(exp(x))", lambda x: np.sum(np.exp(x))), np.array([1, 0, 2])),
    ],
    rtol=1e-5,
    forbid=DIFFERENTIATORS,
    hints={
        "That moves every entry at once, and gives the sum of the slopes. Move one at a time.": (
            lambda f, x: np.sum(gradient(f, x))
        ),
        "np.zeros_like(x) and x.copy() hold integers if x does, and 0.00001 is lost in them.": (
            lambda f, x: gradient(f, x).astype(x.dtype)
        ),
        "x may have several axes, and may hold integers: start from x.astype(float), and visit "
        "every index in np.ndindex(x.shape).": None,
    },
)
def gradient(f: Function, x: np.ndarray) -> Any:
    return slope(f, x)
