"""Judging the methods' slopes along one line. Finite differences arbitrate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from minigrad.checking.columns import JAX, TAPE, gradients_by, tape_pullback
from minigrad.checking.ladder import NIL, SAFETY, TOLERANCE, Estimate, Line, Terrain, measure

SHARP = 1e-3  # differences with a larger relative error than this confirm nothing


@dataclass
class Comparison:
    """Each method's `claims` along a line, beside the differences: a number for each probe."""

    line: Line
    claims: dict[str, np.ndarray]
    given: dict[str, np.ndarray]  # for which probes a method makes a claim
    estimate: Estimate
    special: np.ndarray  # the tape is right next to the point, but not at it

    def is_off(self, method: str, tolerance: float = TOLERANCE) -> np.ndarray:
        """Where the method gives a number that the differences rule out."""
        claim, found = self.claims[method], self.estimate
        allowed = SAFETY * found.error + tolerance * abs(found.slope)
        ruled_out = (abs(claim - found.slope) > allowed) & np.isfinite(claim)
        return ruled_out & (found.terrain == Terrain.SMOOTH) & ~found.wild

    def is_wrong(self) -> bool:
        """Whether any method but JAX's is off."""
        return any(self.is_off(method).any() for method in self.claims if method != JAX)

    def is_sharp(self) -> np.ndarray:
        """Where the differences are precise enough to confirm a slope."""
        found = self.estimate
        return (found.error <= SHARP * abs(found.slope)) & (found.terrain == Terrain.SMOOTH)


def compare(line: Line, claims: dict[str, np.ndarray], tolerance: float) -> Comparison:
    """Measure the slopes along a line. A method with too few claims is for the last probes."""
    count = len(line.probes)
    given = {m: np.arange(count) >= count - len(claim) for m, claim in claims.items()}
    claims = {m: np.r_[np.full(count - len(c), np.nan), c] for m, c in claims.items()}
    opinions = np.array([claims[m] for m in sorted(claims, key=lambda m: m != JAX)])
    found = measure(line, opinions, tolerance)
    comparison = Comparison(line, claims, given, found, np.zeros(count, bool))
    _allow_for_rounding(comparison)
    line.rises.clear()
    return comparison


def _allow_for_rounding(comparison: Comparison) -> None:
    """Widen the error where the differences may have been rounded away inside the function.

    log(1 + exp(x)) is exactly 0 all around x = -40, though its slope is 4e-18.
    """
    claims, found, line = comparison.claims, comparison.estimate, comparison.line
    for method, claim in claims.items():
        excused = comparison.is_off(method) & found.flat & ((abs(claim) < NIL) | (method == JAX))
        found.error[excused] = abs(claim[excused])
    if TAPE in claims and JAX in claims:
        distance = abs(claims[TAPE] - found.slope)
        agree = abs(claims[JAX] - claims[TAPE]) <= SHARP * distance
        # Two sets of rules agree. Either f takes a branch at this very point, or it rounds.
        for p in np.flatnonzero(comparison.is_off(TAPE) & agree).tolist():
            beside = _tape_beside(line, p, found.step[p])
            comparison.special[p] = abs(beside - found.slope[p]) < distance[p] / 10
            if not comparison.special[p]:
                found.error[p] = distance[p]


def _tape_beside(line: Line, p: int, step: float) -> float:
    problem, x = line.problem, line.problem.x.copy()
    x[line.span] += line.offset(step)
    pullback = tape_pullback(problem, problem.inputs.unpack(x))
    return float(line.dot(gradients_by(pullback, problem, line.probes[p : p + 1]))[0])
