"""How long a drawing takes, and a move of each of a widget's sliders."""

import statistics

import ipywidgets
import numpy as np

import minigrad as mg
from tests.benchmarks import models
from tests.benchmarks.timing import duration, header, row, seconds


def drawings(ops):
    f, args = models.chain(models.minigrad(), ops)
    graph = mg.to_graph(mg.grad(f), *args)
    return [seconds(lambda: mg.viz.draw(graph).svg()) for _ in range(6)][1:]


def moves(widget):
    """Each slider goes from end to end twice. The first sweep compiles, and does not count."""
    times = []
    for slider in widget.controls.values():
        if hasattr(slider, "max"):
            values = np.linspace(slider.min, slider.max, 8)
            values = (
                slider.base**values if isinstance(slider, ipywidgets.FloatLogSlider) else values
            )
            values = [type(slider.value)(value) for value in values]
            times += [seconds(setattr, slider, "value", value) for value in values * 2][8:]
    return times


WORK = {
    "draw the gradient graph of 10 ops": lambda: drawings(10),
    "draw the gradient graph of 2,500 ops": lambda: drawings(2500),
    "stepper": lambda: moves(mg.viz.stepper(lambda x, w: x * w + mg.sin(x), 2.0, 3.0)),
    "error_explorer": lambda: moves(mg.viz.error_explorer()),
    "op_gallery": lambda: moves(mg.viz.op_gallery()),
    "descent": lambda: moves(mg.viz.descent(lambda x: x[0] ** 2 + 5 * x[1] ** 2, [2.0, 1.0])),
}


def main(only=""):
    header("work", "median", "slowest")
    for name, work in WORK.items():
        if only in name:
            times = work()
            row(name, duration(statistics.median(times)), duration(max(times)))
