"""`op_gallery`: any op's value and slope, beside `jax.grad` and finite differences.

An op on arrays is shown along one line: one entry of its example's input moves, and one entry
of its output is watched.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import ipywidgets
import jax
import numpy as np
from matplotlib.figure import Figure

import minigrad as mg
from minigrad.checking.differences import best_step, difference, values
from minigrad.engine.op import Function
from minigrad.viz.curves import FLOOR
from minigrad.viz.theme import BLUE, GREEN, GREY, INK, ORANGE, legend, style, view_of
from minigrad.viz.widget import Backdrop, Frame, Widget

_REACH = 4.0
_POINTS = np.linspace(-_REACH, _REACH, 161).round(10)
_REFUSALS = (ArithmeticError, LookupError, ValueError)  # of a point outside the op's domain


def _call_of(op: Callable[..., Any]) -> tuple[Callable[..., Any], list[np.ndarray]]:
    """The op as a function of arrays of floats, and some. One with no example gets scalars."""
    if examples := getattr(op, "examples", None):
        calls = (example.bind(op) for example in examples)
        return next((call for call in calls if call[1]), (op, []))
    parameters = inspect.signature(op).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return op, [np.array(1.5)] * max(len(needed), 1)


class Section:
    """One entry of an op's output, as a function of one entry of one input."""

    def __init__(self, op: Callable[..., Any], moving: int) -> None:
        self._op, self._arrays = _call_of(op)
        self._moving = moving
        x = self._arrays[moving]
        # Watch the pair of entries that affect each other, if any do.
        before = self._outputs(x)
        self.entry, self.output, self.place = 0, 0, 0
        for entry in range(x.size):
            nudged = x + 1e-4 * (np.arange(x.size) == entry).reshape(x.shape)
            changes = [
                np.nan_to_num(np.abs(values(a).real * 1.0 - values(b).real)).ravel()
                for a, b in zip(self._outputs(nudged), before, strict=True)
            ]
            if changed := [i for i, change in enumerate(changes) if change.any()]:
                self.entry, self.output = entry, changed[0]
                self.place = int(np.argmax(changes[changed[0]]))
                break
        self._unit = (np.arange(x.size) == self.entry).reshape(x.shape)
        self._index = tuple(map(int, np.unravel_index(self.place, before[self.output].shape)))
        self.x_label = f"input {moving}" + _subscript(np.unravel_index(self.entry, x.shape))
        self.y_label = "output" + f" {self.output}" * (len(before) > 1) + _subscript(self._index)
        self._by_jax: Any = jax.jit(jax.grad(mg.to_jax(self._watched)))
        try:
            self._by_jax(x)
        except (NotImplementedError, TypeError, ValueError):  # JAX has no rule, or `op` branches
            self._by_jax = lambda x: np.full(x.shape, np.nan)

    def _outputs(self, x: Any) -> list[Any]:
        arrays = [x if i == self._moving else a for i, a in enumerate(self._arrays)]
        tensors = [a if isinstance(a, mg.Tensor) else mg.tensor(a) for a in arrays]
        return [mg.tensor(y) for y in jax.tree.leaves(self._op(*tensors))]

    def _watched(self, x: Any) -> Any:
        y = self._outputs(x)[self.output]
        y = y[self._index] if self._index else y
        return y.real if y.spec.is_complex else y if y.spec.differentiable else y.astype(float)

    def at(self, t: float) -> dict[str, float]:
        """The `value`, and the slope by `minigrad`, by `jax` and by finite `differences`."""
        x = self._arrays[self._moving]
        x = np.where(self._unit, t + (x - x.real), x)
        try:
            value, slope = mg.value_and_grad(self._watched)(x)
        except _REFUSALS:
            return dict.fromkeys(["value", "minigrad", "jax", "differences"], np.nan)
        try:
            numerical = difference(self._watched, x, self._unit, best_step("central"))
        except _REFUSALS:
            numerical = np.array(np.nan)
        return {
            "value": float(value),
            "minigrad": float(values(slope).flat[self.entry].real),
            "jax": float(np.asarray(self._by_jax(x)).flat[self.entry].real),
            "differences": float(numerical),
        }


def _subscript(index: Any) -> str:
    return f", entry [{', '.join(map(str, index))}]" if index else ""


def _gap(a: Any, b: Any) -> Any:
    with np.errstate(invalid="ignore"):
        return np.where(a == b, 0.0, np.abs(np.subtract(a, b)))


class Gallery:
    """Ops by name. `frame(op, input, x)` shows one of them, with one input moved to `x`."""

    def __init__(self, ops: dict[str, Callable[..., Any]]) -> None:
        self.ops = ops
        self._page = functools.lru_cache(32)(self._draw_page)

    def _draw_page(self, name: str, moving: int) -> tuple[Section, Backdrop]:
        section = Section(self.ops[name], moving)
        rows = [section.at(t) for t in _POINTS]
        curves = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        with style():
            figure = Figure((8.6, 3.2), dpi=100)
            value, slope, error = figure.subplots(1, 3, sharex=True)
            value.plot(_POINTS, curves["value"], color=INK)
            value.set(ylim=view_of(curves["value"]), title="value", ylabel=section.y_label)
            keys = slope.plot(_POINTS, curves["minigrad"], color=BLUE, lw=3, label="minigrad")
            keys += slope.plot(_POINTS, curves["jax"], "--", color=ORANGE, label="jax.grad")
            slope.set(ylim=view_of(np.append(curves["minigrad"], curves["jax"])), title="slope")
            gaps = {k: np.maximum(_gap(v, curves["minigrad"]), FLOOR) for k, v in curves.items()}
            error.plot(_POINTS, gaps["jax"], "x", color=ORANGE, markersize=3)
            keys += error.plot(
                _POINTS, gaps["differences"], ".", color=GREEN, ms=4, label="central differences"
            )
            error.set(yscale="log", ylim=(FLOOR / 5, 100), title="distance from minigrad")
            error.set(xlim=(-_REACH, _REACH), yticks=[1e-16, 1e-12, 1e-8, 1e-4, 1])
            slope.set_xlabel(section.x_label)
            legend(figure, keys, loc="outside upper center", ncols=3, frameon=False)
            return section, Backdrop(figure)

    def frame(self, op: str, input: int, x: float) -> Frame:
        """`data` has the `value`, and the slope by `minigrad`, `jax` and `differences`."""
        section, backdrop = self._page(op, input)
        at, (value, slope, _) = section.at(x), backdrop.figure.axes
        lines = [ax.axvline(x, color=GREY, linewidth=0.8) for ax in backdrop.figure.axes]
        if np.isfinite([at["value"], at["minigrad"]]).all():
            span = np.array([-1.0, 1.0])
            lines += value.plot(x + span, at["value"] + at["minigrad"] * span, color=BLUE, lw=2)
        lines += value.plot(x, at["value"], "o", color=INK)
        lines += slope.plot(x, at["minigrad"], "o", color=BLUE, markeredgecolor=INK)
        summary = (inspect.getdoc(self.ops[op]) or "").partition("\n")[0]
        caption = [f"{op}: {summary}" if summary else op]
        caption.append(f"  at {x:<10.4g}value {at['value']:<14.6g}slope {at['minigrad']:.10g}")
        caption += [
            f"  {name:33}slope {at[key]:<18.10g}distance {_gap(at[key], at['minigrad']):.1e}"
            for key, name in [("jax", "jax.grad"), ("differences", "central differences")]
        ]
        return Frame(backdrop.under(lines), "\n".join(caption), at)


def op_gallery(op: str | Callable[..., Any] = "tanh") -> Widget:
    """Browse the ops, starting with `op`: a name, an op, or your own function of numbers.

    >>> mg.viz.op_gallery("sin").frame("sin", input=0, x=0.0).data["minigrad"]
    1.0
    """
    registered = sorted(mg.registry().values(), key=lambda f: (f.family, f.name))
    ops: dict[str, Any] = {f.name: f for f in registered if _has_floats(f)}
    if isinstance(op, str):
        name = op
    elif callable(op):
        name = getattr(op, "__name__", "f").strip("<>")
        if mg.registry().get(name) is not op:
            ops[name] = op
    else:
        raise TypeError(f"op is an op, its name, or a function, not a {type(op).__name__}.")
    if name not in ops:
        reason = "takes no floats" if name in mg.registry() else "is not in mg.registry()"
        raise ValueError(f"'{name}' {reason}, so the gallery has no curve for it.")

    narrow = {"layout": {"width": "max-content"}}
    options = [(f"{getattr(f, 'family', 'user')}: {key}", key) for key, f in ops.items()]
    chooser = ipywidgets.Dropdown(options=options, value=name, description="op", **narrow)
    inputs = ipywidgets.Dropdown(options=[0], description="input", **narrow)

    def offer_inputs(_: Any = None) -> None:
        inputs.options = range(len(_call_of(ops[chooser.value])[1]))

    offer_inputs()
    chooser.observe(offer_inputs, "value")
    x = ipywidgets.FloatSlider(1.0, min=-_REACH, max=_REACH, step=0.05, description="x")
    controls = {"op": chooser, "input": inputs, "x": x}
    return Widget("op gallery", Gallery(ops).frame, controls, caption_rows=4)


def _has_floats(op: Function) -> bool:
    return bool(op.examples or op.family == "user") and bool(_call_of(op)[1])
