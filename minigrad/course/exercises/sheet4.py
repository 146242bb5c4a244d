"""Sheet 4: the rules of array ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.course.exercises.common import draws, exercise, pulled_back, softmax
from minigrad.course.shortcuts import DIFFERENTIATORS


@exercise(
    "4.1",
    cases=[
        (*draws((2, 3)), (3,)),
        (*draws((3, 3)), (3, 1)),
        (*draws((2, 3)), ()),
        (*draws((2, 3)), (2, 3)),
        (*draws((2, 3, 2)), (1, 2)),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "An element that is copied to several places moves them all. Sum them, do not average.": (
            lambda g, shape: unbroadcast(g, shape) * np.prod(shape) / g.size
        ),
        "That sums over the axes that were added in front. Axes of length 1 were stretched too.": (
            lambda g, shape: unbroadcast(g, g.shape[g.ndim - len(shape) :])
        ),
        "An axis of length 1 has to stay in the result: sum over it with keepdims=True.": (
            lambda g, shape: np.squeeze(unbroadcast(g, shape))
        ),
    },
)
def unbroadcast(g: np.ndarray, shape: tuple[int, ...]) -> Any:
    return pulled_back(g, lambda x: np.broadcast_to(x, g.shape), np.zeros(shape))


@exercise(
    "4.2",
    cases=[
        draws((2, 2), (2, 2), (2, 2)),
        draws((2, 4), (2, 3), (3, 4)),
        draws((1, 2), (1, 3), (3, 2)),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "A transpose is missing. Let a be 2 by 3 and b 3 by 4: only one product has a's shape.": (
            lambda g, a, b: (g @ b, a @ g)
        ),
        "Return a's gradient first, and then b's.": lambda g, a, b: matmul_rule(g, a, b)[::-1],
        "Let a be 2 by 3 and b 3 by 4. Only one product of g and b has a's shape.": None,
    },
)
def matmul_rule(g: np.ndarray, a: np.ndarray, b: np.ndarray) -> Any:
    return pulled_back(g, np.matmul, a, b)


def _last_use_only(g: np.ndarray, x: np.ndarray, indices: np.ndarray) -> Any:
    result = np.zeros_like(x)
    result[indices] = g
    return result


@exercise(
    "4.3",
    cases=[
        (*draws((2,), (4,)), np.array([3, 1])),
        (*draws((4,), (3,)), np.array([2, 0, 2, 2])),
        (*draws((3, 2), (4, 2)), np.array([1, 3, 1])),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "Where an index repeats, NumPy's a[indices] = g and a[indices] += g both keep only the "
        "last. Loop over the indices, or use np.add.at.": _last_use_only,
        "The gradient has the shape of x: start from zeros, and send g back to where each "
        "element came from.": None,
    },
)
def gather_rule(g: np.ndarray, x: np.ndarray, indices: np.ndarray) -> Any:
    return pulled_back(g, lambda x: x[indices], x)


@exercise(
    "4.4",
    cases=[draws((3,)), draws((5,)), draws((1,))],
    forbid=DIFFERENTIATORS,
    hints={
        "That multiplies by the Jacobian, not by its transpose. x[0] reaches every output, and "
        "x[-1] only the last.": lambda g: np.cumsum(g),
        "The sums are right, but they are in reverse order.": lambda g: cumsum_rule(g)[::-1],
    },
)
def cumsum_rule(g: np.ndarray) -> Any:
    return pulled_back(g, np.cumsum, np.zeros_like(g))


@exercise(
    "4.5",
    cases=[
        (*draws((3,)), np.array([0.2, 0.5, 0.3])),
        (*draws((4,)), np.array([0.1, 0.1, 0.7, 0.1])),
        (*draws((2, 2)), np.array([[0.4, 0.6], [0.9, 0.1]])),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "That is only the diagonal of the Jacobian. Raising one input lowers every other output.": (
            lambda g, y: g * y * (1 - y)
        ),
        "Each row is a softmax of its own: sum with axis=-1 and keepdims=True.": (
            lambda g, y: softmax_rule(g, y) + y * ((g * y).sum(-1)[..., None] - (g * y).sum())
        ),
        "The rows are separate, so any sum needs axis=-1 and keepdims=True.": None,
    },
)
def softmax_rule(g: np.ndarray, y: np.ndarray) -> Any:
    return pulled_back(g, softmax, np.log(y))


@exercise(
    "4.6",
    cases=[
        (*draws((2, 3)), (1, 0)),
        (*draws((2, 2, 2)), (1, 2, 0)),
        (*draws((1, 2, 3)), (2, 0, 1)),
        (*draws((2, 1, 3, 2)), (3, 0, 2, 1)),
    ],
    forbid=DIFFERENTIATORS,
    hints={
        "The bug is still there. Doing a permutation twice does not undo it, unless it only "
        "swaps pairs.": lambda g, axes: np.transpose(g, axes),
        "Reading a permutation backwards does not undo it. Ask where each axis went.": (
            lambda g, axes: np.transpose(g, axes[::-1])
        ),
    },
)
def transpose_rule(g: np.ndarray, axes: tuple[int, ...]) -> Any:
    x = np.zeros([g.shape[axes.index(axis)] for axis in range(g.ndim)])
    return pulled_back(g, lambda x: np.transpose(x, axes), x)
