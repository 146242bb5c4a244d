"""The numbers behind the error plots: how far each difference formula is from the rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from minigrad.checking.complex_step import complex_step_obstacle
from minigrad.checking.differences import difference, in_precision, values
from minigrad.engine.tensor import tensor
from minigrad.graph.to_jax import to_jax
from minigrad.transforms import vjp

FLOOR = 1e-17  # where an error of exactly 0 goes on a logarithmic axis


def _flat(tree: Any) -> np.ndarray:
    return np.concatenate([np.ravel(values(leaf)) for leaf in jax.tree.leaves(tree)])


def _weights(like: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """1 for a single number. For several, a random mix in which each counts about equally."""
    if like.size == 1 and not np.iscomplexobj(like):
        return np.ones(1)
    real, imaginary = rng.uniform(0.5, 1, (2, like.size)) * rng.choice([-1, 1], (2, like.size))
    return real + 1j * imaginary if np.iscomplexobj(like) else real


def _shaped_like(tree: Any, flat: np.ndarray) -> Any:
    """Numbers in the structure and shapes of `tree`. Its real leaves stay real, if it has both."""
    leaves, structure = jax.tree.flatten(tree)
    mixed, parts, start = any(map(np.iscomplexobj, leaves)), [], 0
    for leaf in leaves:
        part, start = flat[start : start + leaf.size].reshape(leaf.shape), start + leaf.size
        parts.append(part.real if mixed and not np.iscomplexobj(leaf) else part)
    return structure.unflatten(parts)


class Slope:
    """One slope of `f` at `x`, as minigrad's rules give it, to hold other estimates against.

    For arrays it is the slope of a fixed random mix of the outputs, in a fixed random direction.
    Every entry of the Jacobian counts in that, and it costs the same however many there are.
    """

    def __init__(self, f: Callable[[Any], Any], x: Any) -> None:
        self.f, self.x = f, jax.tree.map(lambda leaf: in_precision(leaf, np.float64), x)
        if not sum(leaf.size for leaf in jax.tree.leaves(self.x)):
            raise ValueError("x holds no numbers, so there is no slope to measure.")
        y, pullback = vjp(f, self.x)
        outputs = jax.tree.map(values, y)
        if not sum(leaf.size for leaf in jax.tree.leaves(outputs)):
            raise ValueError("The function returns no numbers, so there is no slope to measure.")
        rng = np.random.default_rng(0)
        self.point, self.value = _flat(self.x), _flat(outputs)
        self.direction, self.mix = _weights(self.point, rng), _weights(self.value, rng)
        self._cotangent = _shaped_like(outputs, self.mix)
        terms = self._terms(pullback(self._cotangent))
        self.exact, size = float(terms.sum()), float(np.abs(terms).sum())
        self.defined = bool(np.isfinite(self.value).all() and math.isfinite(self.exact))
        self.reach = float(np.abs(self.point).max()) or 1.0
        # Beside a slope of 0, or one that is only round-off, every error would look enormous.
        self.relative = size > 1e-14 * np.abs(self.value).max() / max(self.reach, 1.0)
        self.scale = size if self.relative else 1.0
        self.obstacle = complex_step_obstacle(f, self.x)
        if np.iscomplexobj(self.value):
            self.obstacle = self.obstacle or "the result is complex already"

    def _terms(self, gradient: Any) -> np.ndarray:
        return (_flat(gradient) * self.direction).real

    def error(self, estimate: float) -> float:
        """How far an estimate is from the rules' slope."""
        return abs(estimate - self.exact) / self.scale

    def estimate(self, method: str, step: float, dtype: Any = np.float64) -> float:
        """The slope by a difference formula. NaN if it has none, or must not be trusted."""
        if method == "complex" and self.obstacle:
            return math.nan

        def call(point: np.ndarray) -> np.ndarray:
            y = _flat(self.f(jax.tree.map(tensor, _shaped_like(self.x, point))))
            return y.astype(np.result_type(dtype, np.complex64) if np.iscomplexobj(y) else dtype)

        point, direction = in_precision(self.point, dtype), in_precision(self.direction, dtype)
        try:
            slopes = difference(call, point, direction, step, method)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return math.nan  # `f` ran at x, so this step or this precision is more than it takes
        with np.errstate(all="ignore"):
            return float((slopes * self.mix).real.sum())

    def errors(self, method: str, steps: Sequence[float] | np.ndarray, dtype: Any) -> np.ndarray:
        """The error of a formula at each step."""
        found = np.array([self.error(self.estimate(method, step, dtype)) for step in steps])
        return np.where(np.isfinite(found), np.maximum(found, FLOOR), np.nan)

    def by_jax(self) -> float:
        """The same slope by JAX's own rules."""
        y, pullback = jax.vjp(to_jax(self.f), self.x)

        def fit(g: np.ndarray, y: Any) -> np.ndarray:
            inexact = np.issubdtype(y.dtype, np.inexact)
            return g.astype(y.dtype) if inexact else np.zeros(y.shape, jax.dtypes.float0)

        return float(self._terms(pullback(jax.tree.map(fit, self._cotangent, y))).sum())

    def steps(self) -> np.ndarray:
        """From steps too small to change `x`, to steps as large as it or as 1."""
        low, high = np.round(
            np.log10([max(1e-16 * min(self.reach, 1), 1e-300), max(self.reach, 1)])
        )
        return np.logspace(low, high, 65)


def best(errors: np.ndarray) -> int | None:
    """The place of the best step. Its neighbours must be good too: a lone dip is luck."""
    padded = np.pad(np.nan_to_num(errors, nan=np.inf), 1, mode="edge")
    worst = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    return int(np.flatnonzero(worst == worst.min())[-1]) if np.isfinite(worst.min()) else None


def plateau(errors: np.ndarray, unmoved: float) -> float | None:
    """The level at which a curve settles, if the estimates converge, but not on the rule.

    Steps that are too small to change `f` settle too, on a slope of 0, whose error is `unmoved`.
    """
    still = errors == max(unmoved, FLOOR)
    if not (still | np.isnan(errors)).all():
        errors = np.where(still, np.nan, errors)
    if len(errors) < 6 or (place := best(errors)) is None:
        return None
    runs = np.lib.stride_tricks.sliding_window_view(errors, 6)
    flat = runs[(np.ptp(runs, axis=1) < 0.01 * runs[:, 0]) & (runs[:, 0] > 1e-10), 0]
    # A curve may cross the rule's slope by luck, but it does not stay much below its plateau.
    return float(flat.min()) if flat.size and errors[place] > 0.1 * flat.min() else None
