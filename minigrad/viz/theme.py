"""The one look of every picture.

The colours are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
Every picture brings its own white paper, so it reads the same on a light page and a dark one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.rcsetup import cycler

BLUE, RED, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, GREY = "#e69f00", "#56b4e9", "#666666"
INK, FAINT, PAPER = "#222222", "#c8c8c8", "#ffffff"

PALETTE = MappingProxyType(
    {
        "blue": BLUE,
        "red": RED,
        "green": GREEN,
        "purple": PURPLE,
        "orange": ORANGE,
        "sky": SKY,
        "grey": GREY,
    }
)

# For heat maps of signed numbers: white is zero, and what is not finite is black.
DIVERGING = LinearSegmentedColormap.from_list("minigrad", [BLUE, PAPER, RED], N=255).with_extremes(
    bad=INK
)

_SETTINGS: dict[Any, Any] = {
    "figure.figsize": (6.4, 3.8),
    "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=list(PALETTE.values())),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "font.family": "DejaVu Sans",  # which matplotlib brings with it
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.framealpha": 1,
    "legend.edgecolor": FAINT,
    "lines.linewidth": 1.8,
    "text.usetex": False,
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "legend.facecolor"], PAPER),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
    "axes.edgecolor": GREY,
}


@contextmanager
def style() -> Iterator[None]:
    """Plots made in this block look like minigrad's own. Your settings come back after it."""
    import matplotlib.pyplot as plt

    # Loading a backend changes settings too: in a notebook, it turns on showing figures.
    # That has to happen before the block, or leaving the block would undo it.
    plt.draw_if_interactive()
    with mpl.rc_context(_SETTINGS):
        yield


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The user's axes, or those of a new figure of this size in inches."""
    import matplotlib.pyplot as plt

    if ax is None:
        return plt.subplots(figsize=size)[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.set_facecolor(PAPER)
    return ax


def legend(owner: Any, keys: Sequence[Artist], **options: Any) -> None:
    """A legend on an axes or figure. Labels stay text, even with a `$` or a leading `_`."""
    box = owner.legend(keys, [" "] * len(keys), **options)
    for text, key in zip(box.get_texts(), keys, strict=True):
        text.set(text=key.get_label(), parse_math=False)


def view_of(values: np.ndarray) -> tuple[float, float]:
    """Limits for an axis that show these values, but for a pole or two."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return -1.0, 1.0
    low, high = np.quantile(finite, [0.04, 0.96])
    low, high = max(finite.min(), 2 * low - high), min(finite.max(), 2 * high - low)
    room = 0.1 * (high - low) if high - low > 1e-12 * abs(high) else max(1.0, abs(high))
    return low - room, high + room
