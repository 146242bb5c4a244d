"""`LiveLoss`: a progress bar and a loss curve that grow while a model trains."""

from __future__ import annotations

import time
from typing import Any, Self

import numpy as np
from IPython import get_ipython
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from minigrad.engine import as_tensor
from minigrad.viz.scene import png
from minigrad.viz.theme import BLUE, axes_or_new, legend, style
from minigrad.viz.widget import pixels, still

_WORK_PER_DRAWING = 5  # training gets at least this many times as long as drawing took


class LiveLoss:
    """One picture that is redrawn in place as losses come in, and stays when the loop is over.

    `history` maps each curve's name to its steps and values. Outside a notebook nothing is shown
    until you call `plot`.

    >>> with mg.viz.LiveLoss(steps=3) as live:
    ...     for loss in [4.0, 2.0, 1.0]:
    ...         live.add(loss, validation=loss + 1)
    >>> live.history["loss"]
    {1: 4.0, 2: 2.0, 3: 1.0}
    """

    def __init__(self, steps: int, *, log: bool = True) -> None:
        if not isinstance(steps, int | np.integer) or steps < 1:
            raise ValueError(f"steps is how often the loop will run, at least 1, not {steps!r}.")
        self.steps, self.log, self.done = int(steps), log, 0
        self.history: dict[str, dict[int, float]] = {}
        self._output: Any = None
        self._due = 0.0

    def add(self, loss: Any = None, **others: Any) -> None:
        """Count one step, with its loss and any other named numbers. None leaves a curve out."""
        given = {k: as_tensor(v) for k, v in {"loss": loss, **others}.items() if v is not None}
        for name, value in given.items():
            if value.size != 1:
                raise ValueError(f"{name} has shape {value.shape}. Pass one number: its mean, say.")
        self.done += 1
        for name, value in given.items():
            self.history.setdefault(name, {})[self.done] = float(value.peek().item())
        if self.done == self.steps or time.monotonic() >= self._due:
            self._show()

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curves so far, on `ax` or in a new figure."""
        with style():
            ax, keys = axes_or_new(ax, (6.4, 3.4)), []
            for name, curve in self.history.items():
                marker = "o" if len(curve) < 30 else ""
                label = f"{name} {curve[max(curve)]:.4g}"
                keys += ax.plot(list(curve), list(curve.values()), marker=marker, ms=4, label=label)
            values = np.array([v for curve in self.history.values() for v in curve.values()])
            finite = values[np.isfinite(values)]
            if self.log and finite.size and finite.min() > 0:
                ax.set_yscale("log")
            ax.set(xlim=(0, max(self.steps, self.done)), xlabel="step")
            ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            if keys:
                legend(ax, keys, loc="upper right")
        return ax

    def png(self) -> bytes:
        """The progress bar and the curves, as a PNG file."""
        with style():
            canvas = FigureCanvasAgg(Figure((6.4, 3.6), dpi=100))
            bar, ax = canvas.figure.subplots(2, height_ratios=(1, 24))
            bar.barh([0, 0], [self.steps, self.done], color=["#ececec", BLUE])
            bar.set(xlim=(0, self.steps), title=f"step {self.done:,} of {self.steps:,}")
            bar.set_axis_off()
            self.plot(ax)
            canvas.draw()
        return png(pixels(canvas))

    def _show(self) -> None:
        if not hasattr(get_ipython(), "kernel"):  # a script, or a terminal
            return
        start = time.monotonic()
        picture = still(self.png(), "loss curve")
        if self._output is None:
            self._output = display(picture, raw=True, display_id=True)
        else:
            self._output.update(picture, raw=True)
        now = time.monotonic()
        self._due = now + _WORK_PER_DRAWING * (now - start)

    def __enter__(self) -> Self:
        self._show()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.done != self.steps:  # the loop stopped early, or ran on
            self._show()

    def __repr__(self) -> str:
        return f"<LiveLoss at step {self.done:,} of {self.steps:,}>"
