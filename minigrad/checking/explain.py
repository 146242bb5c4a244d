"""Putting a survey's findings into words."""

from __future__ import annotations

import numpy as np

from minigrad.checking import hints
from minigrad.checking.columns import FORWARD, GRAPH, JAX, TAPE, YOURS
from minigrad.checking.findings import Finding, Status
from minigrad.checking.judge import Comparison
from minigrad.checking.ladder import Terrain
from minigrad.checking.report import Column, Report
from minigrad.checking.survey import Survey

DIFFERENCES = "finite differences"


def write_up(survey: Survey, found: dict[str, Finding], finding: Finding) -> Report:
    """The report, but for its hint and culprit."""
    problem, comparison, p = survey.problem, finding.comparison, finding.p
    output, place = survey.probes.outputs[p], comparison.line.place
    if _can_single_out(survey, finding):
        suspect, alone = survey.single_out(comparison, p, finding.method)
        if alone.is_off(finding.method)[0]:
            output, comparison, p = suspect, alone, 0

    columns = {DIFFERENCES: _differences(comparison, p)}
    for method in (TAPE, GRAPH, FORWARD, JAX, YOURS):
        if method in survey.failures:
            columns[method] = Column(note=f"not computed: {survey.failures[method]}")
        elif method in found:
            columns[method] = _column(found[method], comparison, p)

    subject = "(a weighted sum of f)" if output is None else problem.outputs.describe(output)
    if finding.method == YOURS and YOURS not in survey.pullbacks:
        subject = "sum(f)"
    along = "(a random direction)" if place is None else problem.inputs.describe(place)
    errors = [f.max_error for f in found.values() if f.method != JAX and f.status == finding.status]
    return Report(
        finding.status.verdict,
        max_error=max(errors),
        worst_index=None if place is None else problem.inputs.locate(place)[1],
        worst_argument=problem.inputs.names[comparison.line.k],
        slope=f"d {subject} / d {along}",
        columns=columns,
        coverage=_coverage(survey),
        notes=_notes(found, finding),
    )


def _can_single_out(survey: Survey, finding: Finding) -> bool:
    many_outputs = survey.probes.outputs[0] is None
    is_entry = finding.comparison.line.place is not None
    is_wrong = finding.status is Status.WRONG and finding.method in survey.pullbacks
    return many_outputs and is_entry and is_wrong


def _differences(comparison: Comparison, p: int) -> Column:
    found = comparison.estimate
    if found.terrain[p] == Terrain.KINK:
        return Column(float(found.slope[p]), note="the mean of the two sides")
    if found.terrain[p] != Terrain.SMOOTH:
        return Column(note="no finite slope")
    note = f"give or take {found.error[p]:.0e}, at step {found.step[p]:.0e}"
    return Column(float(found.slope[p]), note=note)


def _column(finding: Finding, comparison: Comparison, p: int) -> Column:
    method = finding.method
    is_given = method in comparison.claims and comparison.given[method][p]
    value = float(comparison.claims[method][p]) if is_given else None
    if finding.status is Status.NOT_FINITE:
        return Column(value, None, "not finite")
    has_error = finding.status not in (Status.KINK, Status.UNDEFINED)
    return Column(value, finding.max_error if has_error else None, finding.status.verdict)


def _coverage(survey: Survey) -> str:
    inputs, outputs = survey.problem.inputs.size, survey.problem.outputs.size
    entries = len({c.line.place for c in survey.comparisons} - {None})
    directions = sum(c.line.place is None for c in survey.comparisons)
    varied = _count(inputs, "input") + (", one at a time" if inputs > 1 else "")
    if entries < inputs:
        together = f"together in {_count(directions, 'random direction')}, and "
        varied = f"{inputs:,} inputs, {together * bool(directions)}{entries} of them singly"
    probed = _count(outputs, "output")
    if survey.probes.outputs[0] is None:
        probed += ", in randomly weighted sums"
    return f"Covered {varied}, against {probed}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _notes(found: dict[str, Finding], finding: Finding) -> tuple[str, ...]:
    """Where a method that does not decide the verdict fares differently."""
    status = {method: f.status for method, f in found.items()}
    notes = []
    if status.get(TAPE) is Status.OK:
        if status.get(JAX) in (Status.NOT_FINITE, Status.UNDEFINED):
            notes.append("jax.grad gives NaN or infinity here, and minigrad is right.")
        if status.get(JAX) is Status.WRONG:
            notes.append("jax.grad is wrong here, and minigrad is right.")
        if status.get(FORWARD) in (Status.NOT_FINITE, Status.UNDEFINED):
            notes.append("Forward mode gives NaN or infinity here, so use reverse mode.")
    if finding.method == TAPE and finding.status is Status.WRONG and status.get(JAX) is Status.OK:
        notes.append("jax.grad, which uses its own rules and ignores custom ones, is right.")
    return tuple(notes)


def explain(survey: Survey, finding: Finding) -> str:
    """The hint for a finding that no single op is to blame for."""
    line, found, p = finding.comparison.line, finding.comparison.estimate, finding.p
    inputs, slope, terrain = survey.problem.inputs, found.slope[p], found.terrain[p]
    at = inputs.names[line.k]
    if line.place is not None:
        at = f"{inputs.describe(line.place)} = {survey.problem.x[line.place]:.9g}"

    if finding.status is Status.OK:
        return ""
    if terrain == Terrain.KINK:
        left, right = (_tidy(slope + side * found.gap[p] / 2, found.gap[p]) for side in (-1, 1))
        return (
            f"At {at} the slope is {left} on the left and {right} on the right, so the gradient "
            "is a convention. To test the rule, check at a point nearby."
        )
    if terrain == Terrain.JUMP:
        return f"The function jumps at {at}, so it has no slope there. Check at a point nearby."
    if terrain == Terrain.EDGE:
        return (
            f"{at} is at the edge of the function's domain: however small the step, on one side "
            "it raises or is not finite. Check further inside, or leave that argument out of "
            "argnums."
        )
    if finding.status is Status.UNDEFINED:
        return f"The function has no finite slope at {at}. Check at a point nearby."
    if finding.status is Status.INCONCLUSIVE:
        cause = "changes too fast, or is all noise" if found.wild[p] else "rounds too coarsely"
        return (
            f"The differences cannot settle the slope at {at}: near there the function {cause}. "
            "Take out large constant terms and float32 steps, or check its parts one by one."
        )
    if finding.comparison.special[p]:
        return (
            f"The gradient is right next to {at}, but not at it. The function takes a branch "
            "there (an `if`, a `where` or a tie) that has the right value but another slope."
        )
    if finding.method == GRAPH:
        return (
            "The graph's gradient differs from the tape's. Does the function read something that "
            "changes after tracing, or act differently when it is traced?"
        )
    if finding.method == FORWARD:
        return "Forward mode differs from the tape. Is a custom rule not linear in g?"
    if finding.status is Status.NOT_FINITE:
        return hints.for_mistake("The gradient", survey, finding)
    return (
        f"The gradient is off at {at}, though no op is wrong by itself. Large terms may cancel "
        "in the backward pass, or a value may leave the tape and come back as a constant."
    )


def _tidy(slope: float, size: float) -> str:
    """A slope without the round-off that would make 0 read as 1e-17."""
    return f"{np.round(slope / size, 9) * size + 0.0:.6g}"
