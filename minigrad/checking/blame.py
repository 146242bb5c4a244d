"""Finding the op whose rule is wrong, by checking each step of the tape by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.checking import hints
from minigrad.checking.columns import JAX, TAPE
from minigrad.checking.findings import findings
from minigrad.checking.problem import Problem, problem_of
from minigrad.checking.survey import Survey
from minigrad.engine import ShapeError, Tensor, lib
from minigrad.engine.dispatch import Node
from minigrad.engine.tape import Tape
from minigrad.graph.tracing import disable_jit

# Of steps that are alike but for their values, as in a loop, only so many are checked.
_MOST_ALIKE = {"built in": 3, "user": 50}


@dataclass
class Fault:
    """An op's name, and what seems to be the mistake in its rule."""

    culprit: str
    hint: str


def blame(problem: Problem, order: int = 1, thorough: bool = True) -> Fault | None:
    """The first step that is wrong by itself at this order. Users' rules are tried first.

    If `thorough`, the built-in rules follow, and then a closer look at users' rules.
    """
    with disable_jit(), Tape(*problem.tensors) as tape:
        outputs = problem.function(*problem.tensors)
    nodes = list(_in_order_of_suspicion(_leading_to(outputs, tape.nodes)))
    users = [node for node in nodes if not node.op.built_in]
    for suspects, closely in [(nodes, False), (users, True)] if thorough else [(users, False)]:
        for node in suspects:
            moving = [i for i, x in enumerate(node.inputs) if tape.tracks(x) and x.size]
            if moving and (hint := _mistake_in(node, moving, order, closely)):
                return Fault(node.label, hint)
    return None


def _leading_to(outputs: Sequence[Tensor], nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes that the outputs depend on, last first."""
    needed = set(outputs)
    for node in reversed(nodes):
        if any(y.size and y in needed for y in node.outputs):
            needed.update(node.inputs)
            yield node


def _in_order_of_suspicion(nodes: Iterator[Node]) -> Iterator[Node]:
    alike: dict[Hashable, list[Node]] = defaultdict(list)
    for node in nodes:
        params = tuple(node.params.values()) if node.op.built_in else ()
        alike[node.op.built_in, node.label, params, *[x.spec for x in node.inputs]].append(node)
    for group in sorted(alike.values(), key=lambda group: group[0].op.built_in):
        most = _MOST_ALIKE["built in" if group[0].op.built_in else "user"]
        for i in np.linspace(0, len(group) - 1, min(most, len(group))):
            yield group[round(i)]


def _mistake_in(node: Node, moving: list[int], order: int, closely: bool) -> str | None:
    """A hint, if the node's rule is wrong for one of the `moving` inputs.

    Looking `closely` adds a large cotangent, which shows up a rule that clips.
    """
    repeat, inputs = node.op.isolate(node)

    def alone(*xs: Tensor, others: Sequence[Tensor] = inputs) -> Any:
        new = dict(zip(moving, xs, strict=True))
        return repeat(*[new.get(i, x) for i, x in enumerate(others)])

    names = [f"input {i}" if len(inputs) > 1 else "its input" for i in moving]
    problem = problem_of(alone, [inputs[i] for i in moving], names)
    if not problem.movable.any():
        return None
    if not np.isfinite(problem.y).all():
        problem = _finite_part(problem)
    for _ in range(order - 1):
        problem = problem.derivative(vary_cotangents=True)
    subject = f"The rule of '{node.label}'"
    # A user's kernel may round coarsely, which JAX's opinion shows. That takes a compilation, so
    # a first look at a small node goes without.
    is_quick = not closely and problem.inputs.size < 100_000
    rounds = [[TAPE]] if node.op.built_in or is_quick else []
    rounds += [] if node.op.built_in else [[TAPE, JAX]]
    try:
        for methods in rounds:
            survey = Survey(problem, methods, large_cotangent=closely)
            finding = findings(survey)[TAPE]
            if finding.status.verdict != "wrong" or finding.comparison.special[finding.p]:
                return None
    except ShapeError as error:
        return hints.for_shapes(subject, error)
    if order > 1:
        return hints.for_higher_order(subject)

    def with_transposed(i: int) -> Problem:
        others = [x.mT if j == i else x for j, x in enumerate(inputs)]
        xs = [others[j] for j in moving]
        return problem_of(lambda *xs: alone(*xs, others=others), xs, names)

    squares = [i for i, x in enumerate(inputs) if hints.is_square(x.shape)]
    return hints.for_mistake(subject, survey, finding, map(with_transposed, squares))


def _finite_part(problem: Problem) -> Problem:
    """The problem without its outputs that are not finite, which the whole must have dropped."""
    keep = [np.isfinite(y) for y in problem.outputs.unpack(problem.y)]

    def finite(*xs: Tensor) -> list[Tensor]:
        pairs = zip(keep, problem.function(*xs), strict=True)
        return [lib.where(mask, y, 0) for mask, y in pairs]

    return Problem(finite, problem.arrays, problem.inputs.names)
