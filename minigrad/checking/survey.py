"""Choosing where to compare, and judging each comparison.

A small Jacobian is compared entry by entry. A large one is compared along random directions,
in which every entry takes part. If one of those is off, halving it leads to an entry at fault.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minigrad.checking import columns
from minigrad.checking.columns import FORWARD, JAX, PULLBACKS, TAPE, YOURS, HandWritten
from minigrad.checking.judge import Comparison, compare
from minigrad.checking.ladder import TOLERANCE, Line, Terrain
from minigrad.checking.problem import Problem
from minigrad.engine import ShapeError

MOST_INPUTS = 100  # up to this many entries are moved one at a time
MOST_OUTPUTS = 50  # and up to this many outputs are probed one at a time,
MOST_ENTRIES = 2_000_000  # if the Jacobian is no larger than this
SAMPLES = 3  # single entries of each larger array, beside its random directions

Gradients = dict[str, np.ndarray]  # by method: a row for each probe


@dataclass
class Probes:
    """Rows of weights on the outputs. Those after the `needed` ones can only add faults."""

    rows: np.ndarray
    outputs: list[int | None]  # the one output that a row picks, if so
    needed: int


class Survey:
    """The comparisons of some methods with finite differences, for one problem."""

    def __init__(
        self,
        problem: Problem,
        methods: Sequence[str],
        yours: HandWritten | None = None,
        large_cotangent: bool = False,
    ) -> None:
        self.problem, self.methods, self.yours = problem, list(methods), yours
        self.random = np.random.default_rng(0)
        self.failures: dict[str, str] = {}  # why a method could not be computed
        self.comparisons: list[Comparison] = []
        self.probes = self._choose_probes(large_cotangent)
        self.noise = problem.eps * _norms(self.probes.rows * problem.y)

        self.pullbacks: dict[str, columns.Pullback] = {}
        self.gradients: Gradients = {}
        for method in filter(PULLBACKS.__contains__, methods):
            try:
                pullback = PULLBACKS[method](problem)
                self.gradients[method] = columns.gradients_by(pullback, problem, self.probes.rows)
                self.pullbacks[method] = pullback
            except Exception as error:
                if method == TAPE and (not yours or isinstance(error, ShapeError)):
                    raise
                self.failures[method] = columns.why(error)
        if yours:
            self.gradients[YOURS] = yours.gradients(self.probes.rows)
            if yours.is_jacobian:
                self.pullbacks[YOURS] = yours.pull_back
        self.main = self.gradients[TAPE if TAPE in self.gradients else YOURS]

        for k, span in enumerate(problem.inputs.spans):
            places = span.start + np.flatnonzero(problem.movable[span])
            if problem.inputs.size <= MOST_INPUTS or len(places) <= 4 * SAMPLES:
                for place in places:
                    self._compare_entry(k, int(place))
            else:
                self._cover(k, span, self.random.choice(places, SAMPLES))

    def _choose_probes(self, large_cotangent: bool) -> Probes:
        # A cotangent of 1 lets a rule pass that ignores it, so one probe always has other weights.
        problem, count = self.problem, self.problem.outputs.size
        mixed = self._signs(count) * 0.6
        mixed[0] = -abs(mixed[0])
        singles = count if count <= MOST_OUTPUTS else 0
        if count > 1 and count * problem.inputs.size > MOST_ENTRIES:
            singles = 0
        rows = [*np.eye(singles, count), mixed]
        if not singles:
            rows.append(self._signs(count) * 0.6 * self._levelling())
        if large_cotangent:
            rows.append(1e6 * mixed)
        if self.yours and not self.yours.is_jacobian:
            rows.append(problem.outputs.pack([np.ones(s) for s in problem.outputs.shapes]))
        outputs = [*range(singles), *[None] * (len(rows) - singles)]
        return Probes(np.array(rows), outputs, singles or 1)

    def _levelling(self) -> np.ndarray:
        """Weights under which small outputs count as much as large ones."""
        problem, size = self.problem, abs(self.problem.y)
        for k, span in enumerate(problem.inputs.spans):
            x = problem.x[span]
            moved = problem.evaluate(k, x + 1e-6 * self._signs(len(x)) * np.nan_to_num(_sizes(x)))
            size = size + np.nan_to_num(abs(moved - problem.y) / 1e-6, posinf=0)
        size = np.maximum(_sizes(size), 1e-100 * size.max())
        return size.min() / size

    def _signs(self, count: int) -> np.ndarray:
        """Random numbers of either sign, none of them near 0."""
        draws = self.random.uniform(-1, 1, count)
        return draws + np.copysign(0.5, draws)

    def _compare(
        self, line: Line, tolerance: float = TOLERANCE, gradients: Gradients | None = None
    ) -> Comparison:
        claims = {method: line.dot(rows) for method, rows in (gradients or self.gradients).items()}
        if FORWARD in self.methods and FORWARD not in self.failures:
            try:
                claims[FORWARD] = columns.forward_slopes(line)
            except Exception as error:
                self.failures[FORWARD] = columns.why(error)
        return compare(line, claims, tolerance)

    def _compare_entry(self, k: int, place: int) -> Comparison:
        comparison = self._compare(Line(self.problem, self.probes.rows, k, self.noise, place))
        self.comparisons.append(comparison)
        return comparison

    def _cover(self, k: int, span: slice, samples: np.ndarray) -> None:
        """Compare a large array: at a few entries, and in two random directions."""
        movable = self.problem.movable
        x = np.where(movable[span], self.problem.x[span], 0)
        places = [place for place in [*self._suspects(span), *samples] if movable[place]]
        entries = [self._compare_entry(k, int(place)) for place in dict.fromkeys(places)]
        if any(entry.is_wrong() for entry in entries):
            return
        # Moving all entries rounds them all, and one entry's fault is diluted by the others.
        noise = self.noise + self.problem.eps * _norms(np.nan_to_num(self.main[:, span] * x))
        tolerance = TOLERANCE / np.sqrt(len(x))
        for sizes in (_sizes(x), 1.0):
            direction = self._signs(len(x)) * sizes * movable[span]
            line = Line(self.problem, self.probes.rows, k, noise, direction=direction)
            comparison = self._compare(line, tolerance)
            self.comparisons.append(comparison)
            place = self._halve(comparison, tolerance)
            if place is not None and self._compare_entry(k, place).is_wrong():
                return

    def _suspects(self, span: slice) -> list[int]:
        """The entries that are not finite, or on which the methods differ most."""
        main, places = self.main[:, span], []
        for rows in self.gradients.values():
            ours, theirs = main[-len(rows) :], rows[:, span]
            distance = np.nan_to_num(abs(ours - theirs), nan=np.inf, posinf=np.inf)
            size = abs(ours) + abs(theirs)
            relative = np.nan_to_num(distance / (size + 1e-9 * size.mean()))
            if np.isinf(distance).any() or relative.max() > TOLERANCE:
                places += [np.argmax(distance.max(0)), np.argmax(relative.max(0))]
        return [span.start + int(place) for place in places]

    def _halve(self, comparison: Comparison, tolerance: float) -> int | None:
        """The entry that is most to blame for a direction's trouble, if it has any."""
        line, found = comparison.line, comparison.estimate
        off = {m: comparison.is_off(m, tolerance) for m in self.gradients if m != JAX}
        method = next((m for m in off if off[m].any()), None)
        troubled = off[method] if method else found.terrain != Terrain.SMOOTH
        if not troubled.any():
            return None
        p = int(np.argmax(troubled))
        step = 1e-10 if found.terrain[p] > Terrain.KINK else found.step[p]
        gradient = self.gradients[method][p - len(troubled)] if method else None

        def trouble(start: int, stop: int) -> float:
            direction = np.zeros_like(line.direction)
            direction[start:stop] = line.direction[start:stop]
            part = Line(self.problem, line.probes, line.k, line.noise, direction=direction)
            up, down, up2, down2 = (line.probes[p] @ part.rise(t * step) for t in (1, -1, 2, -2))
            if gradient is None:  # what is left of the bend once curvature is taken out
                amount = 4 * (up + down) - (up2 + down2)
            else:
                amount = (8 * (up - down) - (up2 - down2)) / (12 * step) - part.dot(gradient)
            return float(np.nan_to_num(abs(amount), nan=np.inf, posinf=np.inf))

        return line.span.start + _worst_of(len(line.direction), trouble)

    def single_out(self, comparison: Comparison, p: int, method: str) -> tuple[int, Comparison]:
        """For a probe of many outputs that is off: the output most to blame, compared alone."""
        problem, line, step = self.problem, comparison.line, comparison.estimate.step[p]
        slopes = (line.rise(step) - line.rise(-step)) / (2 * step)

        def trouble(start: int, stop: int) -> float:
            row = np.zeros_like(slopes)
            row[start:stop] = line.probes[p, start:stop]
            gradient = columns.gradients_by(self.pullbacks[method], problem, row[None])[0]
            return abs(line.dot(gradient) - row @ slopes)

        output = _worst_of(len(slopes), trouble)
        row = np.eye(1, len(slopes), output)
        gradients = {m: columns.gradients_by(f, problem, row) for m, f in self.pullbacks.items()}
        alone = Line(problem, row, line.k, problem.eps * abs(row @ problem.y), line.place)
        return output, self._compare(alone, gradients=gradients)


def _worst_of(count: int, trouble: Callable[[int, int], float]) -> int:
    """Halve a range down to one place, always keeping the half with more trouble."""
    start, stop = 0, count
    while stop - start > 1:
        middle = (start + stop) // 2
        in_first = trouble(start, middle) >= trouble(middle, stop)
        start, stop = (start, middle) if in_first else (middle, stop)
    return start


def _sizes(x: np.ndarray) -> np.ndarray:
    """The size of each entry; for zeros, that of a typical one."""
    size = abs(x)
    if not size.all():
        size[size == 0] = np.median(size[size > 0]) if size.any() else 1.0
    return size


def _norms(rows: np.ndarray) -> np.ndarray:
    """The length of each row, without overflow. Independent errors add up like this."""
    largest = abs(rows).max(1, keepdims=True) + np.finfo(float).tiny
    return largest[:, 0] * np.linalg.norm(rows / largest, axis=1)
