"""`error_explorer`: a difference formula's secant, and its place on the error curve."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from minigrad.engine import Tensor, as_tensor, lib
from minigrad.engine.tensor import tensor
from minigrad.viz.curves import FLOOR, Slope, best
from minigrad.viz.error_plot import COLORS, LOOKS, NAMES, set_error_axes
from minigrad.viz.theme import GREY, INK, legend, style, view_of
from minigrad.viz.widget import Backdrop, Frame, Widget

FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "sin(x)": lambda x: lib.sin(x),
    "exp(x)": lambda x: lib.exp(x),
    "x**2": lambda x: x**2,
    "log(x)": lambda x: lib.log(x),
    "sin(20 * x)": lambda x: lib.sin(20 * x),
    "sin(x) + 1e6": lambda x: lib.sin(x) + 1e6,
    "abs(x)": lambda x: lib.abs(x),
}
_STEPS = np.logspace(-16, 0, 33)


class Explorer:
    """Functions of one number, near `centre`. `frame` shows one of them at one point and step."""

    def __init__(self, functions: dict[str, Callable[..., Any]], centre: float) -> None:
        self.functions = functions
        self.reach = 2 * max(1.0, 10 ** math.floor(math.log10(abs(centre) or 1)))
        self.low, self.high = centre - self.reach, centre + self.reach
        self._backdrop = functools.cache(self._draw_backdrop)
        self._slope = functools.lru_cache(256)(lambda name, x: Slope(functions[name], x))
        self._errors = functools.lru_cache(1024)(
            lambda name, x, method, dtype: self._slope(name, x).errors(method, _STEPS, dtype)
        )

    def _value(self, name: str, x: float) -> float:
        y = as_tensor(self.functions[name](tensor(np.float64(x))))
        if y.shape or y.spec.is_complex:
            raise ValueError(
                f"The explorer needs a function that returns one real number, not {y.spec}. "
                "mg.viz.plot_error takes any function."
            )
        return float(y.peek())

    def _draw_backdrop(self, name: str) -> Backdrop:
        xs = np.linspace(self.low - 1, self.high + 1, 301)
        ys = np.array([self._value(name, x) for x in xs])
        with style():
            figure = Figure((8.6, 3.7), dpi=100)
            curve, errors = figure.subplots(1, 2)
            curve.plot(xs, ys, color=INK, linewidth=1.2)
            curve.set(xlim=(xs[0], xs[-1]), ylim=view_of(ys), xlabel="x")
            curve.set_ylabel(name, parse_math=False)
            set_error_axes(errors, _STEPS, "relative")
            errors.set(ylabel="error", xticks=_STEPS[::8])
            keys = [Line2D([], [], color=GREY, linestyle="--", label="tangent")]
            keys += [Line2D([], [], label=NAMES[m], **look) for m, look in LOOKS.items()]
            legend(figure, keys, loc="outside upper center", ncols=5, frameon=False)
            return Backdrop(figure)

    def frame(self, function: str, x: float, step: float, method: str, dtype: str) -> Frame:
        """`data` has the `exact` slope, the formula's `estimate` and its `error`."""
        backdrop, slope = self._backdrop(function), self._slope(function, x)
        curve, errors = backdrop.figure.axes
        estimate = slope.estimate(method, step, dtype)
        data = {"exact": slope.exact, "estimate": estimate, "error": slope.error(estimate)}
        if not slope.defined:
            return Frame(
                backdrop.under([]), f"{function} has no finite slope at x = {x:.4g}.", data
            )

        look = LOOKS[method]
        multiples = {"forward": [0, 1], "central": [-1, 1], "richardson": [-1, -0.5, 0.5, 1]}
        samples = x + step * np.array(multiples.get(method, [0]))
        heights = [self._value(function, sample) for sample in samples]
        span, y = np.array([-2, 2]) * (self.reach + 1), self._value(function, x)
        through = np.mean(heights) if method == "central" else y
        lines = curve.plot(x + span, through + estimate * span, color=COLORS[method], lw=2)
        lines += curve.plot(x + span, y + slope.exact * span, "--", color=GREY, lw=1.5)
        lines += curve.plot(samples, heights, **look, linestyle="")
        for other, color in COLORS.items():
            found, width = self._errors(function, x, other, dtype), 2.5 if other == method else 1
            lines += errors.plot(_STEPS, found, color=color, linewidth=width)
        lines += errors.plot([step, step], [FLOOR / 3, 100], color=GREY, linewidth=1)
        lines += errors.plot(step, np.clip(data["error"], FLOOR, 100), **look, markersize=9)

        rows = [("minigrad", f"{slope.exact:< 24.16g}")]
        if method == "complex" and slope.obstacle:
            rows.append((NAMES[method], f"is not usable here: {slope.obstacle}"))
        else:
            kind = "relative" if slope.relative else "absolute"
            rows.append((NAMES[method], f"{estimate:< 24.16g}{kind} error {data['error']:.1e}"))
        place = best(self._errors(function, x, method, dtype))
        advice = "" if place is None else f"; the best step is near {_STEPS[place]:.0e}"
        caption = [
            f"The slope of {function} at x = {x:.4g}, with h = {step:.1e} in {dtype}{advice}"
        ]
        caption += [f"  {name:14}{text}".rstrip() for name, text in rows]
        return Frame(backdrop.under(lines), "\n".join(caption), data)


def error_explorer(f: Callable[..., Any] | None = None, x: float = 1.0) -> Widget:
    """Move the point and the step, and watch truncation give way to round-off.

    It offers some instructive functions, or else your `f`, from one number to one number.

    >>> explorer = mg.viz.error_explorer(lambda x: x * x)
    >>> explorer.frame("f(x)", x=3.0, step=0.5, method="forward", dtype="float64").data["estimate"]
    6.5
    """
    if f is not None and not callable(f):
        raise TypeError(f"f is a function of one number, not a {type(f).__name__}.")
    if np.shape(x) or not math.isfinite(x := float(x)):
        raise ValueError("x is one finite number. For arrays, use mg.viz.plot_error(f, x).")
    explorer = Explorer(FUNCTIONS if f is None else {"f(x)": f}, x)
    narrow = {"layout": {"width": "max-content"}}
    controls = {
        "function": ipywidgets.Dropdown(options=list(explorer.functions), **narrow),
        "method": ipywidgets.Dropdown(options=[(n, m) for m, n in NAMES.items()], **narrow),
        "dtype": ipywidgets.Dropdown(options=["float64", "float32"], **narrow),
        "x": ipywidgets.FloatSlider(
            x, min=explorer.low, max=explorer.high, step=explorer.reach / 40, description="x"
        ),
        "step": ipywidgets.FloatLogSlider(
            1.0, min=-16, max=0, step=0.25, description="step h", readout_format=".1e"
        ),
    }
    return Widget("error explorer", explorer.frame, controls, caption_rows=3)
