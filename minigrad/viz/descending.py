"""`descent`: optimisers racing downhill on a contour plot."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import ipywidgets
import jax
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import minigrad as mg
from minigrad.optim import Optimizer, adam, apply_updates, sgd
from minigrad.viz.theme import FAINT, INK, PALETTE, legend, style
from minigrad.viz.widget import Backdrop, Frame, Widget

OPTIMIZERS: dict[str, Callable[[Any], Optimizer]] = {
    "gradient descent": sgd,
    "momentum": functools.partial(sgd, momentum=0.9),
    "Adam": adam,
}
_GRID = 61  # points along each axis
_MARKERS = "os^Dv"  # so that colour is not all that tells the paths apart


class Race:
    """The paths of some optimisers on `f`. `frame(step, **rates)` shows them up to a step."""

    def __init__(
        self,
        f: Callable[..., Any],
        start: Any,
        optimizers: Mapping[str, Callable[[Any], Optimizer]],
        steps: int,
        bounds: Any,
    ) -> None:
        self.f, self.start, self.steps = f, np.array(start, dtype=float), steps
        if self.start.shape != (2,) or not np.isfinite(self.start).all():
            raise ValueError(f"start is a point of the plane, such as [1.0, 2.0], not {start!r}.")
        if not isinstance(steps, int) or steps < 1:
            raise ValueError(f"steps is a whole number, at least 1, not {steps!r}.")
        if not optimizers or "step" in optimizers or not all(map(callable, optimizers.values())):
            raise TypeError(
                "optimizers maps names other than 'step' to functions of the learning rate, as "
                "in {'Adam': mg.optim.adam}."
            )
        value, slope = mg.value_and_grad(f)(self.start)
        if not (np.isfinite(value.numpy()) and np.isfinite(slope.numpy()).all()):
            raise ValueError(f"At the start f is {value}, with gradient {slope}. Start elsewhere.")
        try:
            mg.to_graph(f, self.start)
            self._compiles = True
        except mg.SymbolError:  # `f` branches in Python, so it cannot be compiled
            self._compiles = False
        self._compiled = functools.cache(lambda *how: mg.jit(functools.partial(self._run, *how)))
        self.path = functools.lru_cache(64)(self._path)
        self.optimizers = dict(optimizers)
        self.bounds = self._surroundings() if bounds is None else np.array(bounds, dtype=float)
        if self.bounds.shape != (2, 2) or not (self.bounds[:, 0] < self.bounds[:, 1]).all():
            raise ValueError(f"bounds is ((left, right), (bottom, top)), not {bounds!r}.")
        self.rates = {name: self._good_rate(make) for name, make in optimizers.items()}
        looks = zip(itertools.cycle(PALETTE.values()), itertools.cycle(_MARKERS))
        self._looks: dict[str, dict[str, Any]] = {
            name: {"color": color, "marker": marker}
            for name, (color, marker) in zip(optimizers, looks, strict=False)
        }
        self._backdrop = self._draw_backdrop()

    def _run(self, make: Callable[[Any], Optimizer], steps: int, rate: Any) -> Any:
        optimizer, start = make(rate), mg.tensor(self.start)

        def step(carry: Any, _: Any) -> Any:
            point, state = carry
            value, slope = mg.value_and_grad(self.f)(point)
            updates, state = optimizer.update(slope, state)
            return (apply_updates(point, updates), state), (point, value)

        return mg.scan(step, (start, optimizer.init(start)), np.arange(steps + 1))[1]

    def _path(self, make: Callable[[Any], Optimizer], rate: float, steps: int = 0) -> Any:
        """The points that an optimiser visits, and the value of `f` at each."""
        with nullcontext() if self._compiles else mg.disable_jit():
            return jax.tree.map(np.asarray, self._compiled(make, steps or self.steps)(float(rate)))

    def _surroundings(self) -> np.ndarray:
        """A square around the start and wherever Adam, sent ahead as a scout, gets to."""
        reach = max(np.abs(self.start).max(), 1.0)
        points, values = self.path(adam, 0.1 * reach, 2000 if self._compiles else 200)
        points = points[np.isfinite(values) & (np.abs(points - self.start).max(1) < 10 * reach)]
        low, high = points.min(axis=0), points.max(axis=0)
        half = max(0.75 * (high - low).max(), 0.25 * reach)
        return ((low + high) / 2)[:, None] + [-half, half]

    def _good_rate(self, make: Callable[[Any], Optimizer]) -> float:
        """The smallest rate that stays in view and ends nearly as low as any."""
        chosen, deepest = 0.01, 0.0
        for rate in 10 ** np.arange(2, -8.1, -0.5):
            points, values = self.path(make, rate)
            if ((points >= self.bounds[:, 0]) & (points <= self.bounds[:, 1])).all():
                drop = values[0] - values[-1]
                if drop > 0.999 * deepest:
                    chosen, deepest = float(rate), max(drop, deepest)
                elif deepest:
                    break  # smaller rates only get less far
        return chosen

    def _draw_backdrop(self) -> Backdrop:
        xs, ys = np.meshgrid(*[np.linspace(low, high, _GRID) for low, high in self.bounds])
        grid = np.stack([xs.ravel(), ys.ravel()], axis=1)
        if self._compiles:
            heights = mg.vmap(self.f)(grid).numpy()
        else:
            heights = np.array([float(self.f(mg.tensor(point))) for point in grid])
        heights = np.ma.masked_invalid(heights.reshape(xs.shape))
        runs = [self.path(self.optimizers[name], rate)[1] for name, rate in self.rates.items()]
        losses = np.concatenate(runs)[np.isfinite(np.concatenate(runs))]
        with style():
            figure = Figure((8.6, 3.9), dpi=100)
            self._map, self._curve = figure.subplots(1, 2, width_ratios=(1.1, 1))
            # Levels that split the area, and not the heights, show a narrow valley's floor too.
            known = heights.compressed() if heights.count() else losses
            levels = np.unique(np.quantile(known, np.linspace(0.05, 0.99, 14) ** 2))
            self._map.contour(xs, ys, heights, levels, colors=FAINT, linewidths=1, linestyles="-")
            self._map.plot(*self.start, "*", color=INK, markersize=12)
            self._map.set(xlim=self.bounds[0], ylim=self.bounds[1], xlabel="x[0]", ylabel="x[1]")
            self._map.grid(False)
            self._curve.set(xlim=(0, self.steps), xlabel="step", ylabel="f(x)")
            if losses.min() > 0:
                self._curve.set(yscale="log", ylim=(losses.min() / 30, losses.max() * 3))
            else:
                room = 0.2 * np.ptp(losses) or 1.0
                self._curve.set_ylim(losses.min() - room, losses.max() + room)
            keys = [Line2D([], [], label=name, **look) for name, look in self._looks.items()]
            legend(figure, keys, loc="outside upper center", ncols=4, frameon=False)
            return Backdrop(figure)

    def frame(self, step: int, **rates: float) -> Frame:
        """The race after this many steps. `data` has each optimiser's points and values."""
        lines, caption, data = [], [], {}
        for name, rate in (self.rates | rates).items():
            points, values = (a[: step + 1] for a in self.path(self.optimizers[name], rate))
            data[name] = points, values
            look = {**self._looks[name], "linewidth": 1.5, "markevery": [step]}
            far = 1e3 * np.abs(self.bounds).max()  # nothing is drawn from beyond here
            lines += self._map.plot(*np.where(np.abs(points) < far, points, np.nan).T, **look)
            lines += self._curve.plot(np.where(np.abs(values) < 1e100, values, np.nan), **look)
            (x, y), width = points[-1], max(map(len, self.rates))
            outcome = f"f({x:.3g}, {y:.3g}) = {values[-1]:.3g}"
            if not (np.isfinite(values[-1]) and np.abs(points[-1]).max() < far):
                outcome = "diverged: try a smaller rate"
            caption.append(f"{name:{width}}  rate {rate:<8.2g}  step {step}  {outcome}")
        return Frame(self._backdrop.under(lines), "\n".join(caption), data)


def descent(
    f: Callable[..., Any],
    start: Any,
    *,
    optimizers: Mapping[str, Callable[[Any], Optimizer]] = OPTIMIZERS,
    steps: int = 100,
    bounds: Any = None,
) -> Widget:
    """Optimisers on the contours of `f`, a function of one array of two numbers.

    Each has a slider for its learning rate, which starts at a rate that works. `optimizers` maps
    names to functions of that rate. `bounds` is the view, `((left, right), (bottom, top))`.

    >>> race = mg.viz.descent(lambda x: mg.sum(x * x), [1.0, 2.0], optimizers={"sgd": mg.optim.sgd})
    >>> print(race.frame(step=1, sgd=0.25).caption)
    sgd  rate 0.25      step 1  f(0.5, 1) = 1.25
    """
    race = Race(f, start, optimizers, steps, bounds)
    controls = {"step": ipywidgets.IntSlider(steps, 0, steps, description="step")}
    for name, rate in race.rates.items():
        middle = round(np.log10(rate))
        controls[name] = ipywidgets.FloatLogSlider(
            rate, min=middle - 2, max=middle + 2, description=f"{name} rate", readout_format=".2g"
        )
    return Widget("descent", race.frame, controls, caption_rows=len(race.rates))
