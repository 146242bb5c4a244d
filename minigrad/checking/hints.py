"""Naming the mistake in a wrong gradient: try each usual repair, and see which one works."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from minigrad.checking.columns import gradients_by, tape_pullback
from minigrad.checking.findings import Finding, Status
from minigrad.checking.ladder import SAFETY, TOLERANCE, Terrain
from minigrad.checking.problem import Layout, Problem
from minigrad.checking.survey import Survey
from minigrad.engine import Shape, ShapeError

_NOT_SUMMED = "the broadcast is not summed. Sum the gradient over the axes that were broadcast"


def is_square(shape: Shape) -> bool:
    """Whether a transpose would leave this shape as it is, and so go unnoticed."""
    return len(shape) > 1 and shape[-1] == shape[-2] > 1


def for_shapes(subject: str, error: ShapeError) -> str:
    """The hint for a rule whose shapes do not fit."""
    match = re.search(r"returned shape (\(.*?\)) for an input of shape (\(.*?\))", str(error))
    if not match:
        return f"{subject} fails on its shapes: is an operand transposed? {error}"
    got, wanted = map(ast.literal_eval, match.groups())
    swapped = got[:-2] + got[-2:][::-1]
    if sorted(got) == sorted(wanted) or _copies(wanted, swapped) > _copies(wanted, got):
        mistake = "it is transposed"
    elif math.prod(got) > math.prod(wanted):
        mistake = _NOT_SUMMED
    else:
        mistake = "a gradient has the shape of its input"
    return f"{subject} returns shape {got} for an input of shape {wanted}: {mistake}."


def for_higher_order(subject: str) -> str:
    """The hint for a rule that is right, but whose own derivative is not."""
    return (
        f"{subject} gives the right gradient, but that gradient's own derivative is wrong. Does "
        "the rule use stop_gradient, or a number in place of something that varies?"
    )


class _Evidence:
    """The claimed and the measured slopes for the array that a finding is about."""

    def __init__(self, survey: Survey, finding: Finding) -> None:
        self.k, self.method = finding.comparison.line.k, finding.method
        self.comparisons = [c for c in survey.comparisons if c.line.k == self.k]
        estimates = [c.estimate for c in self.comparisons]
        self.claims = np.array([c.claims[self.method] for c in self.comparisons])
        self.slopes = np.array([e.slope for e in estimates])
        self.allowed = SAFETY * np.array([e.error for e in estimates])
        self.allowed += TOLERANCE * abs(self.slopes)
        self.counts = np.array([e.terrain == Terrain.SMOOTH for e in estimates])
        self.counts &= np.isfinite(self.claims)

    def fits(self, claims: np.ndarray) -> bool:
        """Whether these claims, a row for each comparison, would all be right."""
        return bool((abs(claims - self.slopes) <= self.allowed)[self.counts].all())

    def fits_gradients(self, rows: np.ndarray) -> bool:
        """The same for gradients, a row for each probe."""
        return self.fits(np.array([c.line.dot(rows) for c in self.comparisons]))


def for_mistake(
    subject: str, survey: Survey, finding: Finding, variants: Iterable[Problem] = ()
) -> str:
    """The hint for wrong numbers. `variants` are the problem with one operand transposed."""
    evidence = _Evidence(survey, finding)
    names = survey.problem.inputs.names
    subject += f", for {names[evidence.k]}," if len(names) > 1 else ""
    if finding.status is Status.NOT_FINITE:
        return f"{subject} gives NaN or infinity, though the slope is finite."
    return f"{subject} {next(_mistakes(survey, evidence, variants))}."


def _mistakes(survey: Survey, evidence: _Evidence, variants: Iterable[Problem]) -> Iterator[str]:
    """The mistakes that would explain the numbers, likeliest first."""
    problem, claims, k = survey.problem, evidence.claims, evidence.k
    if not claims[evidence.counts].any():
        yield "gives zero, though the result depends on its input: the gradient is cut off"
    if not evidence.slopes[evidence.counts].any():
        yield "gives a slope where the function is flat, as a straight-through rule does on purpose"
    yield from _misuse_of_g(survey, evidence)
    if evidence.fits(-claims):
        yield "has the wrong sign"

    copies = _copies(problem.inputs.shapes[k], problem.outputs.shapes[0])
    if copies > 1 and evidence.fits(claims * copies):
        yield f"takes a mean of {copies} copies, a constant factor too small: {_NOT_SUMMED}"
    sure = np.where(evidence.counts, abs(evidence.slopes) / (evidence.allowed + 1e-300), 0)
    factor = (claims / evidence.slopes).flat[np.argmax(sure)]
    if 0 < abs(factor) < np.inf and evidence.fits(claims / factor):
        yield f"gives {factor:.6g} times the true slope: look for a constant factor"

    if evidence.method in survey.gradients:
        repairs = _transposed(survey, evidence, variants)
        if problem.inputs.widths[k] == 2:
            rows = survey.gradients[evidence.method]
            conjugates = [problem.inputs.pack(problem.inputs.unpack(row, True)) for row in rows]
            if any(map(evidence.fits_gradients, [np.array(conjugates), *repairs])):
                yield "has something conjugated or transposed. As in JAX, a rule conjugates nothing"
        elif any(map(evidence.fits_gradients, repairs)):
            yield "has something transposed: look for a missing or extra .T"

    off = np.array([c.is_off(evidence.method) for c in evidence.comparisons])
    singles = np.array([output is not None for output in survey.probes.outputs])
    if copies > 1 and not claims[off & singles].any():
        yield f"misses some of the {copies} uses of a broadcast input: {_NOT_SUMMED}"
    entries = [i for i, c in enumerate(evidence.comparisons) if c.line.place is not None]
    if 0 < (wrong := off[entries].any(1).sum()) < len(entries):
        yield f"is wrong for some entries only: {wrong} of the {len(entries)} compared singly"
    yield "is not the derivative, and no usual mistake explains it: derive the formula again"


def _copies(shape: Shape, output: Shape) -> int:
    """How many times an input is repeated, if it is broadcast to the output's shape."""
    pairs = zip(shape[::-1], output[::-1], strict=False)
    fits = len(shape) <= len(output) and all(a in (1, b) for a, b in pairs)
    return math.prod(output) // math.prod(shape) if fits else 1


def _misuse_of_g(survey: Survey, evidence: _Evidence) -> Iterator[str]:
    if pullback := survey.pullbacks.get(evidence.method):
        span = survey.problem.inputs.spans[evidence.k]
        rows = survey.gradients[evidence.method][-1:, span]
        again = gradients_by(pullback, survey.problem, -1e-7 * survey.probes.rows[-1:])[:, span]
        if np.array_equal(again, rows, equal_nan=True):
            yield "ignores the incoming gradient: multiply by g"
        if abs(again / -1e-7 - rows).max() > 1e-3 * abs(rows).max():
            yield "is not linear in the incoming gradient g. It may clip g, or leave it off a term"


def _transposed(
    survey: Survey, evidence: _Evidence, variants: Iterable[Problem]
) -> Iterator[np.ndarray]:
    """The gradients after each way of undoing a transpose."""
    problem, probes = survey.problem, survey.probes.rows
    rows, span = survey.gradients[evidence.method], problem.inputs.spans[evidence.k]
    yield _flip(problem.inputs, rows)
    if pullback := survey.pullbacks.get(evidence.method):
        yield gradients_by(pullback, problem, _flip(problem.outputs, probes))
        count = problem.outputs.size
        if survey.probes.needed == count == span.stop - span.start:  # the Jacobian itself
            flipped = rows.copy()
            flipped[:, span] = probes @ rows[:count, span].T
            yield flipped
    for variant in variants:
        yield gradients_by(tape_pullback(variant), variant, probes)


def _flip(layout: Layout, rows: np.ndarray) -> np.ndarray:
    def flipped(row: np.ndarray) -> list[np.ndarray]:
        return [x.mT if is_square(x.shape) else x for x in layout.unpack(row)]

    return np.array([layout.pack(flipped(row)) for row in rows])
