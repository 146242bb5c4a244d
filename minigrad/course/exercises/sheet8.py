"""Sheet 8: neural networks."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.course.exercises.common import (
    cross_entropy,
    draws,
    exercise,
    pulled_back,
    slope,
    softmax,
)
from minigrad.course.shortcuts import DIFFERENTIATORS


@exercise(
    "8.1",
    cases=[
        (*draws((2, 3)), np.array([2, 0])),
        (*draws((3, 3)), np.array([1, 1, 0])),
        (np.array([[800.0, 799.0], [-900.0, -902.0]]), np.array([1, 0])),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "The loss is a mean over the rows, so each row's gradient is divided by their number.": (
            lambda logits, labels: len(labels) * cross_entropy_gradient(logits, labels)
        ),
        "That is the gradient of the logsumexp. The label's own logit is subtracted too.": (
            lambda logits, labels: softmax(logits) / len(labels)
        ),
    },
)
def cross_entropy_gradient(logits: np.ndarray, labels: np.ndarray) -> Any:
    return slope(lambda step: cross_entropy(logits + step, labels), np.zeros_like(logits))


def _layers(n: int, inputs: int, hidden: int) -> tuple[Any, ...]:
    w1, b1, w2, x, y = draws((inputs, hidden), (hidden,), (hidden,), (n, inputs), (n,))
    return {"w1": w1, "b1": b1, "w2": w2}, x, y


def _mlp_gradient(params: Any, x: np.ndarray, y: np.ndarray, through_tanh: bool = True) -> Any:
    z0 = x @ params["w1"] + params["b1"]

    def loss(p: Any) -> Any:
        z = x @ p["w1"] + p["b1"]
        hidden = np.tanh(z) if through_tanh else np.tanh(z0) + (z - z0)
        return np.mean((hidden @ p["w2"] - y) ** 2)

    return slope(loss, params)


@exercise(
    "8.2",
    cases=[_layers(4, 2, 3), _layers(3, 3, 2)],
    forbid=DIFFERENTIATORS,
    hints={
        "The cotangent has to pass tanh on its way back: multiply by tanh's slope.": (
            lambda params, x, y: _mlp_gradient(params, x, y, through_tanh=False)
        ),
        "The loss is a mean, so its cotangent is divided by the number of rows.": (
            lambda params, x, y: {k: len(x) * g for k, g in backprop(params, x, y).items()}
        ),
        "Each gradient has its parameter's shape. b1 was broadcast over the rows.": None,
    },
)
def backprop(params: Any, x: np.ndarray, y: np.ndarray) -> Any:
    return _mlp_gradient(params, x, y)


@exercise(
    "8.3",
    cases=[draws((3,), (4,), (2,)), draws((4,), (6,), (3,)), draws((1,), (3,), (3,))],
    forbid=DIFFERENTIATORS,
    hints={
        "The filter runs the wrong way in the gradient for x. x[i + k] met w[k] in y[i].": (
            lambda g, x, w: conv_rule(g, x, w[::-1])
        ),
        "The gradient for w is in reverse order.": lambda g, x, w: (
            conv_rule(g, x, w)[0],
            conv_rule(g, x, w)[1][::-1],
        ),
        "Each x[j] and each w[k] is used by several outputs: add up what they send back.": None,
    },
)
def conv_rule(g: np.ndarray, x: np.ndarray, w: np.ndarray) -> Any:
    return pulled_back(g, np.correlate, x, w)


def _squared_error(w: Any, x: Any, y: Any) -> Any:
    return (np.tanh(x @ w) - y) ** 2


@exercise(
    "8.4",
    cases=[draws((2,), (3, 2), (3,)), draws((2,), (4, 2), (4,))],
    use=lambda answer, w, xs, ys: answer(_squared_error, w, xs, ys),
    hints={
        "That is one gradient for the whole batch. Map mg.grad(loss) over the examples.": (
            lambda w, xs, ys: per_example(w, xs, ys).sum(0)
        ),
        "w is shared by all the examples, so its entry in in_axes is None.": None,
    },
)
def per_example(w: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> Any:
    return slope(lambda w: _squared_error(w, xs, ys), w)


@exercise(
    "8.5",
    cases=[(*draws((2,), (3, 2)), 0.1, 0.9), (*draws((3,), (4, 3)), 0.5, 0.5)],
    hints={
        "The bug is still there. The velocity has to outlive the step that computed it.": (
            lambda w, gradients, rate, beta: momentum(w, gradients, rate, 0.0)
        ),
        "Update the velocity first, and then move by the new one.": (
            lambda w, gradients, rate, beta: momentum(w, gradients[:-1], rate, beta)
        ),
    },
)
def momentum(w: np.ndarray, gradients: np.ndarray, rate: float, beta: float) -> Any:
    steps_felt = np.arange(len(gradients), 0, -1)  # each gradient is a geometric series
    return w - rate * (1 - beta**steps_felt) / (1 - beta) @ gradients
