"""Sheet 6: kinks, NaNs and stability."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

import minigrad as mg
from minigrad.course.exercises.common import differentiated, draws, exercise, value_and_slope
from minigrad.course.shortcuts import DIFFERENTIATORS


def _naive_logsumexp(x: np.ndarray) -> Any:
    return differentiated(lambda x: mg.log(mg.sum(mg.exp(x))), x)


@exercise(
    "6.1",
    cases=[*draws((3,)), np.array([1000.0, 999.0, -5.0]), np.array([-900.0, -901.0, -900.0])],
    use=differentiated,
    forbid=[mg.logsumexp, mg.logaddexp],
    rtol=1e-5,
    hints={
        "exp overflows at 710, and is 0 below -745. Shift x first, so that its largest entry "
        "is 0.": _naive_logsumexp,
        "What is taken off x inside the exp has to be added back outside the log.": (
            lambda x: differentiated(lambda x: mg.logsumexp(x) - mg.max(x), x)
        ),
    },
)
def logsumexp(x: np.ndarray) -> Any:
    return value_and_slope(lambda step: np.logaddexp.reduce(x + step), np.zeros_like(x))


@exercise(
    "6.2",
    cases=[0.5, -2.0, 40.0, -40.0, 600.0, -800.0, 800.0],
    atol=1e-300,
    forbid=DIFFERENTIATORS,
    hints={
        "The bug is still there. By x = 37, y has been rounded to exactly 1, and 1 - y to 0. "
        "Get 1 - y from x, with no subtraction.": (
            lambda x: (1 - 1 / (1 + np.exp(-x))) / (1 + np.exp(-x))
        ),
        "exp(-x) overflows for a very negative x. The slope is the same at x and -x.": (
            lambda x: np.exp(-x) / (1 + np.exp(-x)) ** 2
        ),
    },
)
def sigmoid_slope(x: float) -> Any:
    # A complex step cancels nothing, and by symmetry the left half is enough.
    return np.imag(1 - 1 / (1 + np.exp(-abs(x) + 1e-5j))) / 1e-5


def _by_jax(answer: Any, x: float) -> Any:
    value, gradient = jax.jit(jax.value_and_grad(answer))(x)
    return {"value": value, "gradient": gradient}


@exercise(
    "6.3",
    cases=[0.0, 0.5, -2.0, 1e-3],
    use=_by_jax,
    forbid=[jax.numpy.sinc],
    hints={
        "The bug is still there. The branch that is not taken still divides by 0, and 0 * NaN "
        "is NaN. Give that branch a harmless x.": (
            lambda x: sinc(x) | ({} if x else {"gradient": np.nan})
        ),
        "Under jax.jit, x has no value for Python's `if` to test. Use jnp.where.": (
            jax.errors.TracerBoolConversionError
        ),
    },
)
def sinc(x: float) -> Any:
    return value_and_slope(lambda step: np.sinc((x + step) / np.pi), 0.0)


def _forward_and_back(answer: Any, x: np.ndarray, g: np.ndarray) -> Any:
    value, pullback = mg.vjp(answer, x)
    return {"value": value, "gradient": pullback(g)[0]}


_WITH_COTANGENTS = [
    (np.array([0.2, 1.7, -2.4]), np.array([0.5, -3.0, 2.0])),
    (np.array([3.1, -0.6, 0.9]), np.array([-0.25, 1.5, 0.75])),
]


@exercise(
    "6.4",
    cases=_WITH_COTANGENTS,
    use=_forward_and_back,
    hints={
        "round is flat, so no gradient passes it. Write the result as x plus a correction that "
        "the gradient does not see.": lambda x, g: {"value": np.round(x), "gradient": 0 * g},
        "The gradient is right, but the value is no longer rounded.": (
            lambda x, g: {"value": x, "gradient": g}
        ),
    },
)
def straight_through(x: np.ndarray, g: np.ndarray) -> Any:
    return {"value": np.round(x), "gradient": g}


@exercise(
    "6.5",
    cases=_WITH_COTANGENTS,
    use=lambda answer, x, g: _forward_and_back(mg.custom_gradient(answer), x, g),
    hints={
        "That clips the value. The value passes unchanged, and the rule clips g.": (
            lambda x, g: {"value": np.clip(x, -1, 1), "gradient": g}
        ),
        "The rule gets g, and has to return it clipped.": lambda x, g: {"value": x, "gradient": g},
        "Clip each element on both sides: to -1 as well as to 1.": (
            lambda x, g: {"value": x, "gradient": np.minimum(g, 1)}
        ),
    },
)
def clip_gradient(x: np.ndarray, g: np.ndarray) -> Any:
    return {"value": x, "gradient": np.clip(g, -1, 1)}
