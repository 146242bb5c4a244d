"""Sheet 5: graphs, branches and loops."""

from __future__ import annotations

from typing import Any

import numpy as np

import minigrad as mg
from minigrad.course.checker import WrongAnswer
from minigrad.course.exercises.common import (
    Function,
    differentiated,
    draws,
    exercise,
    slope,
    value_and_slope,
)
from minigrad.course.shortcuts import DIFFERENTIATORS

_MODEL = {
    "x": [],
    "w": [],
    "labels": [],
    "scores": ["x", "w"],
    "guess": ["scores"],
    "loss": ["scores", "labels"],
    "penalty": ["w"],
    "total": ["loss", "penalty"],
}


@exercise(
    "5.1",
    cases=[
        (_MODEL, ["guess"]),
        (_MODEL, ["total"]),
        (_MODEL, ["penalty", "labels"]),
        ({"a": [], "b": ["a", "a"], "c": ["b"], "d": ["c", "a"], "e": ["d"]}, ["d"]),
    ],
    use=lambda answer, graph, fetches: set(answer(graph, fetches)),
    hints={
        "Those are the fetches and their inputs. The inputs have inputs too.": (
            lambda graph, fetches: set(fetches).union(*[graph[name] for name in fetches])
        ),
        "The fetches themselves have to run too.": (
            lambda graph, fetches: needed(graph, fetches) - set(fetches)
        ),
    },
)
def needed(graph: dict[str, list[str]], fetches: list[str]) -> Any:
    uses = np.array([[b == a or b in graph[a] for b in graph] for a in graph], dtype=float)
    paths = np.linalg.matrix_power(uses, len(graph))
    rows = [a in fetches for a in graph]
    return {name for name, count in zip(graph, paths[rows].sum(0), strict=True) if count}


def _run_graph(answer: Function, x: np.ndarray, y: np.ndarray, w: np.ndarray) -> Any:
    match answer():
        case (mg.Graph() as graph, mg.Tensor() as dw):
            return graph.run(dw, {"x": x, "y": y, "w": w})
    raise WrongAnswer("It should return a pair: the graph, and the gradient's tensor.")


@exercise(
    "5.2",
    cases=[draws((2, 3), (2,), (3,)), draws((5, 3), (5,), (3,))],
    use=_run_graph,
    hints={
        "The loss is the mean of the squared errors, not their sum.": (
            lambda x, y, w: len(x) * graph_gradient(x, y, w)
        ),
        'Name the placeholders "x", "y" and "w", and give the number of rows as a name, such '
        'as "batch".': ValueError,
    },
)
def graph_gradient(x: np.ndarray, y: np.ndarray, w: np.ndarray) -> Any:
    return slope(lambda w: np.mean((x @ w - y) ** 2), w)


def _huber(r: Any, delta: float) -> Any:
    inside = np.clip(r, -delta, delta)
    return inside * (r - inside / 2)


@exercise(
    "5.3",
    cases=[(0.5, 1.0), (3.0, 1.0), (-2.5, 2.0), (-1.5, 2.0)],
    use=lambda answer, r, delta: mg.jit(
        lambda r, delta: differentiated(lambda r: answer(r, delta), r)
    )(r, delta),
    hints={
        "Python's `if` needs a value, and r has none while the graph is built. Put both branches "
        "in the graph, with mg.where or mg.cond.": mg.SymbolError,
        "A large negative r belongs to the straight part too: compare abs(r) with delta.": (
            lambda r, delta: huber(r, delta if r > 0 else np.inf)
        ),
    },
)
def huber(r: float, delta: float) -> Any:
    return value_and_slope(lambda r: _huber(r, delta), r)


def _scanned(answer: Function, rate: float, x0: float, dts: np.ndarray) -> Any:
    short, long = (mg.to_graph(answer, rate, x0, np.ones(n)) for n in (2, 5))
    if len(long.nodes) > len(short.nodes):
        raise WrongAnswer(
            "Its graph grows with the number of steps: a Python loop is unrolled. Use mg.scan."
        )
    return differentiated(lambda rate: answer(rate, x0, mg.tensor(dts)), rate)


def _euler(rate: Any, x: Any, dts: np.ndarray) -> Any:
    for dt in dts:
        x = np.polyval([-dt * rate, 1 + dt * rate, 0], x)
    return x


@exercise(
    "5.4",
    cases=[(1.5, 0.1, np.full(4, 0.5)), (0.7, 0.4, np.array([0.1, 0.4, 0.2, 0.8]))],
    use=_scanned,
    hints={
        "The carry never changes. The step has to return the new x as its first item.": (
            lambda rate, x0, dts: logistic(rate, x0, dts[:0])
        ),
        "The step returns (new x, None), and mg.scan returns (last x, outputs). Return only "
        "the last x.": None,
    },
)
def logistic(rate: float, x0: float, dts: np.ndarray) -> Any:
    return value_and_slope(lambda rate: _euler(rate, x0, dts), rate)


def _solve_kepler(M: Any, e: Any) -> Any:
    E = M
    for _ in range(200):
        E = M + e * np.sin(E)
    return E


@exercise(
    "5.5",
    cases=[(1.0, 0.3), (2.5, 0.6), (-0.4, 0.1)],
    forbid=DIFFERENTIATORS,
    hints={
        "Those are the slopes of M + e sin(E) with E held fixed. But E is on both sides, and "
        "moves on both.": lambda E, e: (1.0, np.sin(E)),
        "Check the sign of the slope with respect to e: a larger e needs a larger E if "
        "sin(E) > 0.": lambda E, e: np.multiply(kepler(E, e), (1, -1)),
    },
)
def kepler(E: float, e: float) -> Any:
    return slope(lambda p: _solve_kepler(*p), (E - e * np.sin(E), e))
