"""Finite differences that know their own error.

No single step suits every function. So a slope is measured on a ladder of shrinking steps.
Three neighbouring rungs give an extrapolated slope, and their disagreement gives its error.
The gap between the slopes to the right and to the left is extrapolated too: it goes to zero
where the function is smooth, and stays at a kink.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minigrad.checking.problem import Problem

TOLERANCE = 1e-6  # slopes this close, relatively, are the same
NIL = 1e-9  # a slope that is smaller than this, and than the differences can see, counts as 0
SAFETY = 10  # a slope is wrong only if it is off by this many estimated errors

_FIRST, _RATIO = 0.1173, 3.7  # no round numbers, which a periodic function could share
_RUNGS = 26  # from the first step down to the last bits of a float64
_SMALL = 0.01  # steps in proportion to a smaller entry than this may be lost in round-off


class Terrain(enum.IntEnum):
    """What the function is like at the point."""

    SMOOTH, KINK, JUMP, VERTICAL, EDGE = range(5)


@dataclass
class Estimate:
    """What the differences say along one line. Each field has an entry for each probe."""

    slope: np.ndarray
    error: np.ndarray
    step: np.ndarray
    terrain: np.ndarray
    gap: np.ndarray  # at a kink: the slope to the right, less that to the left
    flat: np.ndarray  # the result did not change at all
    wild: np.ndarray  # it changed as much over the smallest steps as over the largest


class Rungs(NamedTuple):
    """What each three neighbouring steps say: a row for each three, a column for each probe."""

    step: np.ndarray
    slope: np.ndarray
    gap: np.ndarray
    disagreement: np.ndarray
    round_off: np.ndarray
    flat: np.ndarray


class Line:
    """The function along a line through `x`, in the k-th array: one `place`, or a `direction`.

    A *probe* is a row of weights on the outputs. Each gives one number to follow along the line.
    """

    def __init__(
        self,
        problem: Problem,
        probes: np.ndarray,
        k: int,
        noise: np.ndarray,
        place: int | None = None,
        direction: Any = None,
    ) -> None:
        self.problem, self.probes, self.k, self.noise = problem, probes, k, noise
        self.place, self.direction = place, direction
        self.span = problem.inputs.spans[k]
        self.rises: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}

    def dot(self, gradients: np.ndarray) -> np.ndarray:
        """The slope that each of these gradients predicts."""
        if self.place is not None:
            return gradients[..., self.place]
        moving = np.flatnonzero(self.direction)  # a NaN elsewhere must stay out
        return gradients[..., self.span][..., moving] @ self.direction[moving]

    def offset(self, step: float) -> np.ndarray:
        """What a step of this length adds to the k-th array."""
        if self.place is None:
            return step * self.direction
        offset = np.zeros_like(self.problem.x[self.span])
        offset[self.place - self.span.start] = step
        return offset

    def rise(self, step: float) -> np.ndarray:
        """How much each output changes over a step."""
        problem = self.problem
        return problem.evaluate(self.k, problem.x[self.span] + self.offset(step)) - problem.y

    def climb(self, rung: int) -> bool:
        """Measure both ways at a rung. Returns False if its step is too small to be taken."""
        if rung not in self.rises:
            step, size = _FIRST * _RATIO**-rung, self._size()
            if not 8 * np.spacing(size) < step < np.inf:
                return False
            step = (size + step) - size  # now x + step is exact
            self.rises[rung] = step, self.probes @ self.rise(step), self.probes @ self.rise(-step)
        return True

    def _size(self) -> float:
        return 0.0 if self.place is None else abs(float(self.problem.x[self.place]))

    def flights(self) -> list[tuple[range, bool]]:
        """The rungs to try, and whether they are large enough to show that a slope is nil.

        Steps in proportion to the entry suit log(x) at 1e-7. Steps near 1 suit exp(x) there,
        and sin(x) at 1e12. At 0, far smaller ones suit log(x + 1e-20).
        """
        size, unit = self._size(), (range(_RUNGS), True)
        if self.place is None:
            return [(range(1, _RUNGS - 3), True)]
        if not size:
            return [unit, (range(_RUNGS - 2, 3 * _RUNGS), False)]
        first = math.ceil(-math.log(size, _RATIO))
        return [(range(first, first + _RUNGS), size > _SMALL), unit]

    def table(self, rungs: list[int]) -> tuple[np.ndarray, ...]:
        """The steps at these rungs as a column, and the rises to the right and to the left."""
        steps, ups, downs = zip(*[self.rises[rung] for rung in rungs], strict=True)
        return np.array(steps)[:, None], np.array(ups), np.array(downs)

    def extrapolate(self, rungs: list[int]) -> Rungs:
        """Richardson's extrapolation to a step of zero, from each three neighbouring rungs."""
        step, up, down = self.table(rungs)
        ratio = step[:-1] / step[1:]
        slopes = _towards_zero((up - down) / (2 * step), ratio**2)
        gaps = _towards_zero((up + down) / step, ratio)
        disagreement = np.maximum(abs(np.diff(slopes, axis=0)), abs(np.diff(gaps, axis=0)) / 2)
        noise = self.noise + self.problem.eps * (abs(up) + abs(down))
        return Rungs(
            step[2:],
            _towards_zero(slopes, (ratio[:-1] * ratio[1:]) ** 2),
            gaps[1:],
            disagreement,
            2 * np.maximum(noise[2:] / step[2:], noise[:-2] / step[:-2]),
            (up[2:] == 0) & (down[2:] == 0),
        )


def _towards_zero(values: np.ndarray, shrink: np.ndarray) -> np.ndarray:
    """Take out an error that is divided by `shrink` from each row to the next."""
    return values[1:] + np.diff(values, axis=0) / (shrink - 1)


def measure(line: Line, opinions: np.ndarray, tolerance: float = TOLERANCE) -> Estimate:
    """The slope along a line. `opinions` has a row of claimed slopes from each method.

    The climb ends early once the differences confirm them all. Otherwise it goes to the
    bottom, since only the smallest steps can show that the larger ones have missed nothing.
    """
    count = len(line.probes)
    floats, flags = np.zeros((5, count)), np.zeros((2, count), bool)
    found = Estimate(*floats, *flags)
    done, least = np.zeros(count, bool), np.full(count, np.inf)
    for rungs, shows_nil in line.flights():
        for rung in rungs:
            if not line.climb(rung):
                break
            if not (shows_nil or np.any(line.rises[rung][1:])):
                del line.rises[rung]  # lost in round-off, as all smaller steps will be
                break
            if rung < rungs.start + 2:
                continue
            step, slope, gap, disagreement, round_off, _ = (
                row[0] for row in line.extrapolate([rung - 2, rung - 1, rung])
            )
            error = disagreement + abs(gap) / 2 + round_off
            least = np.fmin(least, error)
            at_best = shows_nil & (error <= 4 * round_off) & (error == least)
            sharp = at_best | (error < tolerance * abs(slope))
            differs = abs(opinions - slope) > tolerance * abs(slope) + 3 * round_off
            new = sharp & np.isfinite(error) & ~differs.any(0) & ~done
            found.slope[new], found.error[new], found.step[new] = slope[new], error[new], step
            done |= new
            if done.all():
                return found
    rungs_taken = sorted(line.rises)
    everything, (_, up, down) = line.extrapolate(rungs_taken), line.table(rungs_taken)
    for p in np.flatnonzero(~done).tolist():
        own = Rungs(everything.step[:, 0], *[field[:, p] for field in everything[1:]])
        _settle(found, p, own, up[:, p], down[:, p], opinions[:, p])
    return found


def _settle(
    found: Estimate, p: int, rungs: Rungs, up: np.ndarray, down: np.ndarray, opinions: np.ndarray
) -> None:
    """Read the whole ladder for one probe."""
    # Whatever unsettles small steps is noise to the larger ones, however well those agree.
    wobble = np.nan_to_num(rungs.disagreement * rungs.step, posinf=0)
    noise = np.maximum.accumulate(wobble[::-1])[::-1]
    error = np.maximum(rungs.disagreement, noise / rungs.step) + rungs.round_off
    error[-2:] = np.inf  # nothing smaller vouches for these
    total = np.nan_to_num(error + abs(rungs.gap) / 2, nan=np.inf, posinf=np.inf)
    opinions = opinions[np.isfinite(opinions)]

    best = _choose(rungs, total, opinions)
    found.slope[p], found.error[p], found.step[p] = rungs.slope[best], total[best], rungs.step[best]
    found.flat[p] = rungs.flat[best]
    rounding = rungs.round_off[best] * rungs.step[best]
    found.wild[p] = noise[best] > max(100 * rounding, 0.01 * np.fmax.reduce(abs(up) + abs(down)))

    if not np.isfinite([up[-1], down[-1]]).all():
        found.terrain[p] = Terrain.EDGE
    elif steep := _steepness(up, rounding) or _steepness(down, rounding):
        found.terrain[p] = steep
    elif (kink := _kink(rungs, error, total, opinions)) is not None:
        found.terrain[p], found.step[p] = Terrain.KINK, rungs.step[kink]
        found.slope[p], found.gap[p] = rungs.slope[kink], rungs.gap[kink]


def _choose(rungs: Rungs, error: np.ndarray, opinions: np.ndarray) -> int:
    """The rung to believe: the one with the least error, unless another flatly contradicts it.

    Then the function has one slope from afar and another from nearby. That may be a fine ripple
    or just rounding, as in float32. Differences cannot tell which, so a method may pick either.
    """
    best = int(np.argmin(error))
    distance = abs(rungs.slope - rungs.slope[best])
    margin = 2 if rungs.flat[best] else 100  # no change at all is weak evidence
    rivals = np.flatnonzero(margin * error < distance)
    if not rivals.size:
        return best
    far, near = sorted([best, int(rivals[np.argmin((error / distance)[rivals])])])
    for opinion in opinions:
        for rung in (near, far):
            if abs(opinion - rungs.slope[rung]) <= SAFETY * error[rung] + TOLERANCE * abs(opinion):
                return rung
    return far if rungs.flat[near] else near


def _steepness(rises: np.ndarray, rounding: float) -> Terrain:
    """Over the last steps, a rise like h**0 is a jump, and one like h**0.5 an infinite slope."""
    last = abs(rises[-6:])
    powers = np.log(last[:-1] / last[1:]) / np.log(_RATIO)
    if np.ptp(powers) < 0.05:
        if abs(powers[-1]) < 0.05 and last[-1] > max(1e3 * rounding, 1e-12):
            return Terrain.JUMP
        if 0.05 < powers[-1] < 0.9:
            return Terrain.VERTICAL
    return Terrain.SMOOTH


def _kink(rungs: Rungs, error: np.ndarray, total: np.ndarray, opinions: np.ndarray) -> int | None:
    """The rung that shows a kink best, unless smaller steps show that it is merely nearby."""
    gap = abs(rungs.gap)
    kinked = np.flatnonzero(gap > 3 * SAFETY * error + TOLERANCE * abs(rungs.slope))
    if not kinked.size:
        return None
    last = kinked[-1]
    smooth = total < gap[last] / 4
    if opinions[:1].any():  # a slope is claimed, so no change at all is just rounding
        smooth &= ~rungs.flat
    if smooth[last:].any():
        return None
    same = kinked[abs(gap[kinked] - gap[last]) < gap[last] / 10]
    return int(same[np.argmin(error[same])])
