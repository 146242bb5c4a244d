"""Plots, drawings and widgets. Imported on first use of `mg.viz`."""

from minigrad.viz.descending import descent
from minigrad.viz.drawing import Drawing, draw
from minigrad.viz.error_plot import plot_error
from minigrad.viz.exploring import error_explorer
from minigrad.viz.gallery import op_gallery
from minigrad.viz.jacobian_plot import plot_jacobian
from minigrad.viz.live import LiveLoss
from minigrad.viz.stepping import stepper
from minigrad.viz.theme import DIVERGING, PALETTE, style
from minigrad.viz.widget import Frame, Widget

__all__ = [
    "DIVERGING",
    "PALETTE",
    "Drawing",
    "Frame",
    "LiveLoss",
    "Widget",
    "descent",
    "draw",
    "error_explorer",
    "op_gallery",
    "plot_error",
    "plot_jacobian",
    "stepper",
    "style",
]
