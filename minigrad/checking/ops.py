"""Checking ops on the examples that each states beside its kernel."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from minigrad.checking.problem import float_outputs
from minigrad.checking.report import Report
from minigrad.checking.verdict import METHODS, check
from minigrad.engine.kernels import clear_caches
from minigrad.engine.op import Function, Kind, registry

NO_GRADIENT = "no gradient"
_CHECKS_BETWEEN_CLEARING = 40  # compiled code takes memory maps, and a process has only so many


@dataclass(frozen=True)
class OpCheck:
    """How one op fared on all its examples."""

    name: str
    family: str
    verdict: str  # a report's, or "no gradient"
    errors: dict[str, float] = field(default_factory=dict)  # each method's largest
    report: Report | None = field(default=None, repr=False)  # of the worst example
    call: tuple[Callable[..., Any], list[np.ndarray]] | None = field(default=None, repr=False)

    @property
    def max_error(self) -> float:
        """minigrad's largest relative error, or NaN if there is no gradient."""
        return np.nan if self.report is None else self.report.max_error


def find_ops(names: Iterable[str]) -> list[Function]:
    """The ops of these names or families; with no names, all the built-in ones."""
    known = {name: op for name, op in registry().items() if op.examples}
    families = dict.fromkeys(op.family for op in known.values())
    ops = []
    for name in list(names) or families:
        short = name.rpartition(".")[2]  # "nn.relu" is relu
        if short in known:
            ops.append(known[short])
        elif short in families:
            ops += [op for _, op in sorted(known.items()) if op.family == short]
        elif short in registry():
            raise ValueError(f"'{name}' has no examples. Check it with mg.check({name}, x).")
        else:
            close = difflib.get_close_matches(short.lower(), [*known, *families])
            advice = f"Did you mean {' or '.join(close)}? " if close else ""
            raise ValueError(
                f"There is no op called '{name}'. {advice}The families: {', '.join(families)}."
            )
    return list(dict.fromkeys(ops))


def check_ops(*names: str) -> list[OpCheck]:
    """Run `mg.check` on the examples of these ops or families; by default, of all.

    >>> [(row.name, row.family, row.verdict) for row in mg.check_ops("sin", "floor")]
    [('sin', 'math', 'ok'), ('floor', 'math', 'no gradient')]
    """
    return list(checks_of(find_ops(names)))


def checks_of(ops: Iterable[Function]) -> Iterator[OpCheck]:
    """A row for each op, as soon as it is done."""
    count = 0
    for op in ops:
        calls = [] if op.kind is Kind.NO_GRADIENT else [e.bind(op) for e in op.examples]
        calls = [(f, xs) for f, xs in calls if xs and float_outputs(f(*xs))]
        yield _row(op, calls) if calls else OpCheck(op.name, op.family, NO_GRADIENT)
        if (count := count + len(calls)) >= _CHECKS_BETWEEN_CLEARING:
            clear_caches()
            jax.clear_caches()
            count = 0


def _row(op: Function, calls: list[Any]) -> OpCheck:
    reports = [check(f, *xs) for f, xs in calls]
    errors: dict[str, float] = {}
    for report in reports:
        for method, column in report.columns.items():
            if method in METHODS and column.max_error is not None:
                errors[method] = max(column.max_error, errors.get(method, 0.0))
    report, call = max(zip(reports, calls, strict=True), key=lambda pair: severity(pair[0]))
    return OpCheck(op.name, op.family, report.verdict, errors, report, call)


def severity(report: Report) -> tuple[bool, bool, float]:
    """A key that sorts reports from the best to the worst."""
    return report.verdict == "wrong", not report.ok, report.max_error
