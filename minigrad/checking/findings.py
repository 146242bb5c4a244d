"""From all the comparisons of a survey to one finding for each method."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np

from minigrad.checking.columns import FORWARD, JAX, TAPE, YOURS
from minigrad.checking.judge import SHARP, Comparison
from minigrad.checking.ladder import NIL, TOLERANCE, Terrain
from minigrad.checking.survey import Survey


class Status(enum.IntEnum):
    """How a claimed slope fares. Later ones outrank earlier ones in a verdict."""

    OK, INCONCLUSIVE, NOT_FINITE, KINK, UNDEFINED, WRONG = range(6)

    @property
    def verdict(self) -> str:
        """NaN or infinity is a wrong gradient, if the function has a proper one."""
        return "wrong" if self is Status.NOT_FINITE else self.name.lower()


@dataclass
class Finding:
    """A method's worst result, and where it is: at probe `p` of a comparison."""

    method: str
    status: Status
    max_error: float
    comparison: Comparison
    p: int
    unconfirmed: bool  # some slope is too faint for the differences, and JAX's is another


def findings(survey: Survey) -> dict[str, Finding]:
    """The finding for each method that could be computed."""
    needed = survey.probes.needed
    largest = max(
        np.max(abs(c.estimate.slope[:needed]), where=c.is_sharp()[:needed], initial=0)
        for c in survey.comparisons
    )
    methods = [m for m in survey.comparisons[0].claims if m not in survey.failures]
    return {method: _finding(survey, method, largest) for method in methods}


def decisive(found: dict[str, Finding]) -> Finding:
    """The finding that gives the verdict.

    JAX's is only a second opinion, and forward mode may give NaN where reverse mode does not.
    """
    counted = [found[TAPE]] if TAPE in found else []
    counted += [
        finding
        for method, finding in found.items()
        if method != JAX and (method != FORWARD or finding.status is Status.WRONG)
    ]
    return max(counted, key=lambda finding: finding.status)


def _finding(survey: Survey, method: str, largest: float) -> Finding:
    comparisons, probes = survey.comparisons, survey.probes
    status = np.array([_status(survey, c, method, largest) for c in comparisons])
    errors = np.array([_errors(c, method, largest) for c in comparisons])
    given = comparisons[0].given[method]
    counts = given & (np.arange(len(given)) < probes.needed) if given.all() else given
    counts = counts | (status == Status.WRONG)
    status[~counts], errors[~counts] = -1, 0

    # A random direction can stray over kinks and edges that no single entry is at, and one of an
    # array's directions may be badly scaled. So another that is clean speaks for the array.
    is_entry = np.array([c.line.place is not None for c in comparisons])
    arrays = np.array([c.line.k for c in comparisons])
    clean = ~is_entry & (status.max(1) == Status.OK)
    for i in np.flatnonzero(~is_entry):
        unclear = (status[i] > Status.OK) & (status[i] < Status.WRONG)
        status[i, unclear] = -1 if clean[arrays == arrays[i]].any() else Status.INCONCLUSIVE
        errors[i, unclear] = 0

    # Of the worst, show an entry before a direction, and one output before a sum of them.
    single = np.array([output is not None for output in probes.outputs])
    sharp = np.array([c.is_sharp() & (c.estimate.slope != 0) for c in comparisons])
    keys = np.broadcast_arrays(errors, sharp | (status > 0), single, is_entry[:, None], status)
    i, p = np.unravel_index(np.lexsort([key.ravel() for key in keys])[-1], status.shape)
    shown = errors[status == status[i, p]] if status[i, p] == Status.OK else errors[i, p]
    unconfirmed = any(_is_unconfirmed(c, method) for c in comparisons)
    return Finding(
        method, Status(int(status[i, p])), float(np.max(shown)), comparisons[i], int(p), unconfirmed
    )


def _status(survey: Survey, comparison: Comparison, method: str, largest: float) -> np.ndarray:
    """A status for each probe. `largest` is the largest slope that was measured sharply."""
    claim, found = comparison.claims[method], comparison.estimate
    size = np.maximum(1, survey.noise / survey.problem.eps)  # of each probe's value
    nil = (abs(found.slope) <= found.error + NIL) & (found.error <= NIL * size)
    negligible = NIL * size.clip(max=1e3)
    faint = (nil & ~(abs(claim) > negligible)) | (found.error <= SHARP * largest)
    faint |= (claim == 0) & (found.slope == 0)

    # Where the differences are too coarse to confirm a small slope, other rules must not differ.
    witness = comparison.claims.get(JAX, comparison.claims.get(TAPE, claim))
    doubted = abs(claim - witness) > TOLERANCE * abs(claim) + negligible
    known = comparison.is_sharp() | (faint & ~doubted)
    return np.select(
        [
            (found.terrain == Terrain.KINK) | (found.terrain == Terrain.JUMP),
            found.terrain != Terrain.SMOOTH,
            ~np.isfinite(claim),
            comparison.is_off(method),
            known,
        ],
        [
            Status.KINK,
            Status.UNDEFINED,
            np.where(known, Status.NOT_FINITE, Status.UNDEFINED),
            Status.WRONG,
            Status.OK,
        ],
        Status.INCONCLUSIVE,
    )


def _errors(comparison: Comparison, method: str, largest: float) -> np.ndarray:
    """Relative errors. A slope that is 0, or nearly, is measured against the largest."""
    claim, slope = comparison.claims[method], comparison.estimate.slope
    size = np.maximum(abs(claim), abs(slope))
    own = comparison.is_sharp() | comparison.is_off(method)
    size = np.where(own & (size > 0), size, np.maximum(size, largest or 1.0))
    return np.nan_to_num(abs(claim - slope) / size, nan=np.inf, posinf=np.inf)


def _is_unconfirmed(comparison: Comparison, method: str) -> bool:
    claim = comparison.claims[method]
    backed = abs(claim - comparison.claims.get(JAX, 0)) <= TOLERANCE * abs(claim)
    return method != YOURS and bool((~comparison.is_sharp() & ~backed).any())
