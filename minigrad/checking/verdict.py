"""`mg.check`: survey the gradient, reach a verdict, and explain it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.checking import hints
from minigrad.checking.arguments import Argnums, pose
from minigrad.checking.blame import Fault, blame
from minigrad.checking.columns import FORWARD, GRAPH, JAX, TAPE, YOURS, HandWritten, WrongShape
from minigrad.checking.explain import explain, write_up
from minigrad.checking.findings import Finding, Status, decisive, findings
from minigrad.checking.nan import find_nan
from minigrad.checking.problem import Problem
from minigrad.checking.report import Report
from minigrad.checking.survey import Survey
from minigrad.engine import ShapeError

METHODS = (TAPE, GRAPH, FORWARD, JAX)
_YOUR_GRADIENT = "Your gradient"


def check(
    f: Callable[..., Any],
    *args: Any,
    argnums: Argnums = None,
    gradient: Callable[..., Any] | None = None,
    order: int = 1,
) -> Report:
    """Set the gradients of `f(*args)` beside finite differences, and report on them.

    Every argument but integer arrays is varied, or those that `argnums` picks. `gradient` is a
    hand-written function to check too: it gets NumPy arrays, and returns a gradient for each
    varied argument. With `order=2`, the gradient's own gradient is checked as well.

    >>> mg.check(mg.log, 1e-7).verdict, mg.check(mg.abs, 0.0).verdict
    ('ok', 'kink')
    >>> mg.check(mg.cos, 1.0, gradient=np.sin).hint
    'Your gradient has the wrong sign.'
    """
    return check_by(METHODS, f, args, argnums, gradient, order)


def assert_gradients(
    f: Callable[..., Any],
    *args: Any,
    argnums: Argnums = None,
    gradient: Callable[..., Any] | None = None,
    order: int = 1,
) -> None:
    """Raise an AssertionError that shows the report, unless `mg.check` says "ok".

    >>> mg.assert_gradients(mg.tanh, 0.5, order=2)
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = check(f, *args, argnums=argnums, gradient=gradient, order=order)
    if not report:
        raise AssertionError(str(report))


def check_by(
    methods: Sequence[str],
    f: Callable[..., Any],
    args: Sequence[Any],
    argnums: Argnums = None,
    gradient: Callable[..., Any] | None = None,
    order: int = 1,
) -> Report:
    """`check`, with only these methods beside the differences."""
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"The order must be 1, 2 or a larger integer, not {order!r}.")
    if gradient is not None and not callable(gradient):
        raise TypeError("`gradient` must be a function. For fixed values, pass lambda x: values.")
    with np.errstate(all="ignore"):
        call, problem = pose(f, args, argnums, gradient)
        if (obstacle := _obstacle(problem)) is not None:
            return obstacle
        try:
            yours = gradient and HandWritten(gradient, call, problem)
        except WrongShape as error:
            return Report("wrong", hints.for_shapes(_YOUR_GRADIENT, error), error.name, np.inf)

        report, derived = _report(problem, problem, 1, methods, yours), problem
        for level in range(2, order + 1):
            if report:
                derived = derived.derivative()
                if (higher := _obstacle(derived)) is None:
                    higher = _report(problem, derived, level, methods)
                max_error = max(higher.max_error, report.max_error)
                report = replace(higher, order=level, max_error=max_error)
    return replace(report, notes=report.notes + call.notes)


def _obstacle(problem: Problem) -> Report | None:
    """The report for a function that has no differences to take."""
    if not np.isfinite(problem.y).all():
        place = int(np.argmin(np.isfinite(problem.y)))
        hint = f"{problem.outputs.describe(place)} is {problem.y[place]} here, so it has no slope."
        return Report("undefined", hint + _source_of_nan(problem))
    if not problem.movable.any():
        return Report("undefined", "No entry of the arguments is finite, so there is no slope.")
    if not problem.is_repeatable():
        return Report(
            "inconclusive",
            "The function gives another result each time it is called. Draw its random numbers "
            "outside it, or pass it a jax.random key.",
        )
    return None


def _source_of_nan(problem: Problem) -> str:
    source = None if problem.numpy_only else find_nan(problem.function, *problem.arrays)
    return f" {source.summary} {source.hint}" if source else ""


def _report(
    original: Problem,
    problem: Problem,
    order: int,
    methods: Sequence[str],
    yours: HandWritten | None = None,
) -> Report:
    """The report on `problem`, which is the `original` function or one of its gradients."""
    try:
        survey = Survey(problem, methods, yours)
    except ShapeError as error:  # the function ran, so this comes from a rule
        if fault := blame(original, order):
            return Report("wrong", fault.hint, fault.culprit, np.inf)
        return Report("wrong", str(error), max_error=np.inf)
    found = findings(survey)
    finding = decisive(found)
    report = write_up(survey, found, finding)
    if fault := _fault(original, order, survey, finding):
        return replace(report, verdict="wrong", culprit=fault.culprit, hint=fault.hint)
    hint = explain(survey, finding)
    if finding.status is Status.NOT_FINITE:
        hint += _source_of_nan(problem)
    return replace(report, hint=hint)


def _fault(original: Problem, order: int, survey: Survey, finding: Finding) -> Fault | None:
    is_wrong = finding.status.verdict == "wrong"
    if is_wrong and finding.method == YOURS and survey.yours:
        return Fault(survey.yours.name, hints.for_mistake(_YOUR_GRADIENT, survey, finding))
    if is_wrong and finding.method == TAPE:
        return blame(original, order)
    # A slope that is lost in the whole function's round-off may be plain to see in one op.
    if finding.method == TAPE and finding.status <= Status.INCONCLUSIVE and finding.unconfirmed:
        return blame(original, order, thorough=finding.status is not Status.OK)
    return None
