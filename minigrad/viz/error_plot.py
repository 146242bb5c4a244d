"""`plot_error`: the error of finite differences against their step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from minigrad.checking.differences import ORDERS
from minigrad.viz.curves import FLOOR, Slope, best, plateau
from minigrad.viz.theme import BLUE, GREEN, GREY, INK, PURPLE, RED, axes_or_new, style

COLORS = {"forward": RED, "central": BLUE, "richardson": GREEN, "complex": PURPLE}
LOOKS: dict[str, dict[str, Any]] = {
    method: {"color": color, "marker": marker, "markeredgecolor": INK}
    for (method, color), marker in zip(COLORS.items(), "soD^", strict=True)
}
NAMES = {m: m for m in ORDERS} | {"richardson": "Richardson", "complex": "complex step"}
_WIDTHS = {"central": 2.8, "complex": 1.3}  # these two lie on each other for large steps
_LESSER: dict[str, Any] = {"linestyle": "--", "linewidth": 1, "markersize": 4}
_POWERS = {1: "h", 2: "h²", 4: "h⁴"}


def plot_error(
    f: Callable[[Any], Any],
    x: Any,
    ax: Axes | None = None,
    *,
    methods: Sequence[str] = tuple(ORDERS),
    dtypes: Any = (np.float64, np.float32),
    steps: Any = None,
) -> Axes:
    """Plot how far finite differences are from minigrad's gradient, for each size of step.

    A right rule gives a V: round-off on the left, truncation on the right. A wrong one gives a
    plateau. Each curve's label is its method and dtype, such as "central, float64".

    >>> mg.viz.plot_error(mg.sin, 1.0).get_xlabel()
    'step h'
    """
    methods = [methods] if isinstance(methods, str) else list(methods)
    if not methods or not set(methods) <= ORDERS.keys():
        raise ValueError(f"methods are some of {list(ORDERS)}, not {methods}.")
    precisions = [
        np.dtype(d).name for d in (dtypes if isinstance(dtypes, list | tuple) else [dtypes])
    ]
    if not precisions or not set(precisions) <= {"float32", "float64"}:
        raise ValueError(f"dtypes are float64, float32 or both, not {precisions}.")
    slope = Slope(f, x)
    if not slope.defined:
        raise ValueError(
            "The function or its gradient is not finite at this x, so there is no error to plot. "
            "mg.find_nan(f, x) says where that starts."
        )
    steps = slope.steps() if steps is None else np.sort(np.asarray(steps, float).ravel())
    if len(steps) < 2 or not (steps > 0).all() or not np.isfinite(steps).all():
        raise ValueError("steps are two or more positive numbers, such as np.logspace(-12, 0).")
    precisions = sorted(set(precisions), reverse=True)
    curves = {(m, d): slope.errors(m, steps, np.dtype(d)) for d in precisions for m in methods}
    main_curves = {method: curves[method, precisions[0]] for method in methods}
    most_exact = main_curves[max(methods, key=lambda m: (m != "complex", ORDERS[m]))]
    level = plateau(most_exact, slope.error(0.0))

    with style():
        ax = axes_or_new(ax, (7.2, 5.0))
        keys = []
        for (method, dtype), errors in curves.items():
            main = dtype == precisions[0]
            look = LOOKS[method]
            place = best(errors)
            if place is not None:
                ax.plot(
                    steps,
                    errors,
                    **look,
                    **({"linewidth": _WIDTHS.get(method, 1.8)} if main else _LESSER),
                    markevery=[] if level else [place],  # on a plateau no step is best
                    label=f"{method}, {dtype}",
                )
            if main:
                said = "not usable here" if place is None else f"best at h = {steps[place]:.0e}"
                label = NAMES[method] if level and place is not None else f"{NAMES[method]}: {said}"
                keys.append(Line2D([], [], **look, label=label))
        for dtype in precisions[1:]:
            ran = any(np.isfinite(curves[method, dtype]).any() for method in methods)
            label = f"the same in {dtype}" if ran else f"f does not run in {dtype}"
            keys.append(Line2D([], [], color=INK, linestyle="--", linewidth=1, label=label))
        keys.append(_mark_jax(ax, slope))
        if level:
            ax.set_title(f"A plateau at {level:.1g}: a wrong rule, or a kink")
        else:
            _mark_slopes(ax, steps, main_curves, slope.error(0.0))
            ax.set_title(f"Finite differences against minigrad's gradient, in {precisions[0]}")
        set_error_axes(ax, steps, "relative" if slope.relative else "absolute")
        ax.set_ylim(top=100 * max(1.0, level or 0))
        ax.legend(
            handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=True
        )
    return ax


def set_error_axes(ax: Axes, steps: np.ndarray, kind: str) -> None:
    """Logarithmic axes, from the floor that stands for no error at all."""
    ax.set(xscale="log", yscale="log", xlim=(steps[0], steps[-1]), ylim=(FLOOR / 3, 100))
    ax.set(xlabel="step h", ylabel=f"{kind} error")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_minor_locator(NullLocator())


def _mark_jax(ax: Axes, slope: Slope) -> Line2D:
    """A level line at the distance between minigrad's gradient and JAX's."""
    try:
        distance = slope.error(slope.by_jax())
    except Exception as error:  # a second opinion is no reason to go without the plot
        return Line2D([], [], linestyle="", label=f"jax.grad fails: {type(error).__name__}")
    if not np.isfinite(distance):
        return Line2D([], [], linestyle="", label="jax.grad is not finite")
    label = f"jax.grad: {distance:.0e} away" if distance else "jax.grad: exactly equal"
    return ax.axhline(max(distance, FLOOR), color=INK, linestyle="-.", linewidth=1, label=label)


def _mark_slopes(ax: Axes, steps: np.ndarray, curves: dict[str, Any], unmoved: float) -> None:
    """What theory predicts, beside each stretch of a curve that follows it."""

    def guide(errors: np.ndarray, power: int, text: str, shift: float) -> bool:
        """A line of this slope, through the most points that agree on its height."""
        with np.errstate(all="ignore"):
            heights = np.log10(errors) - power * np.log10(steps)
        heights[(errors < 1e-15) | (errors == unmoved)] = np.nan
        agree = np.abs(heights[:, None] - heights) < (0.15 if power > 0 else 0.6)
        places = np.flatnonzero(agree[np.argmax(agree.sum(axis=1))])
        if len(places) < 6:
            return False
        span = steps[places[[0, -1]]]
        line = 10 ** (np.median(heights[places]) + shift + power * np.log10(span))
        ax.plot(span, line, color=GREY, linestyle=":", linewidth=1.3, label=f"_{text}")
        middle = np.exp(np.log([span, line]) @ [0.65, 0.35])
        side: Any = {"ha": "left" if power > 0 else "right", "va": "top", "color": INK}
        ax.annotate(text, middle, (3 * np.sign(power), -3), textcoords="offset points", **side)
        return True

    drawn: set[int] = set()
    for method, errors in curves.items():
        order = ORDERS[method]
        if order not in drawn and guide(errors, order, f"∝ {_POWERS[order]}", -0.4 - 0.15 * order):
            drawn.add(order)
    if subtracting := [method for method in curves if method != "complex"]:
        guide(curves[max(subtracting, key=ORDERS.__getitem__)], -1, "round-off ∝ 1/h", -1.5)
