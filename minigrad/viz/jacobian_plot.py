"""`plot_jacobian`: a Jacobian by the rules, by finite differences, and the gap between them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

import minigrad as mg
from minigrad.checking.differences import in_precision, numerical_gradient, values
from minigrad.engine import Tensor, as_tensor, lib
from minigrad.viz.theme import DIVERGING, GREY, INK, PAPER, axes_or_new, style

_LONGEST_SIDE = 4096
_NOISE = 1e-5  # a difference this far below the largest entry is pale: it is the formula's own


def jacobians(f: Callable[[Any], Any], x: Any) -> tuple[np.ndarray, np.ndarray]:
    """The analytic and numerical matrices. A complex array counts as its two real parts."""
    x = jax.tree.map(lambda leaf: mg.tensor(in_precision(leaf, np.float64)), x)

    def outputs(x: Any) -> Tensor:
        ys = [lib.reshape(y, (-1,)) for y in map(as_tensor, jax.tree.leaves(f(x)))]
        parts = [p for y in ys for p in ((y.real, y.imag) if y.spec.is_complex else (y,))]
        return lib.concatenate(parts) if parts else mg.tensor([])

    rows, columns = outputs(x).size, sum(leaf.size for leaf in jax.tree.leaves(x))
    if not (0 < rows <= _LONGEST_SIDE and 0 < columns <= _LONGEST_SIDE):
        raise ValueError(
            f"This Jacobian is {rows:,} by {columns:,}, and a picture has room for 1 to "
            f"{_LONGEST_SIDE:,} each way. Plot a part of it, or use mg.check, which takes any size."
        )

    def matrix(tree: Any) -> np.ndarray:
        blocks = [values(block).reshape(rows, -1) for block in jax.tree.leaves(tree)]
        return np.hstack(
            [np.hstack([b.real, -b.imag]) if b.dtype.kind == "c" else b for b in blocks]
        )

    try:
        analytic = mg.jacrev(outputs)(x)
    except mg.SymbolError:  # a rule needs values, so the rows cannot be taken as one batch
        each = [mg.vjp(lambda x, i=i: outputs(x)[i], x)[1](1.0)[0] for i in range(rows)]
        analytic = jax.tree.map(lambda *parts: np.stack(list(map(values, parts))), *each)
    return matrix(analytic), matrix(numerical_gradient(outputs, x))


def plot_jacobian(f: Callable[[Any], Any], x: Any, ax: Axes | None = None) -> Axes:
    """Heat maps of the Jacobian: analytic, numerical, and the first minus the second.

    Rows are outputs and columns inputs, both flattened. What is not finite is black.

    >>> len(mg.viz.plot_jacobian(mg.sin, np.arange(3.0)).images)
    3
    """
    analytic, numerical = jacobians(f, x)
    with np.errstate(invalid="ignore"):
        gap = analytic - numerical
    size = _largest(analytic, numerical) or 1.0
    gap_size = max(_largest(gap), _NOISE * size)
    panels = [(analytic, size), (numerical, size), (gap, gap_size)]
    rows, columns = analytic.shape
    pitch = 1.12 * columns  # the three lie side by side in one Axes
    tall = float(np.clip(rows / columns, 0.2, 1.3))

    with style():
        ax = axes_or_new(ax, (8.4, 1.2 + 2.5 * tall))
        for i, (matrix, limit) in enumerate(panels):
            left = i * pitch - 0.5
            extent = (left, left + columns, rows - 0.5, -0.5)
            image = ax.imshow(
                matrix, DIVERGING, vmin=-limit, vmax=limit, extent=extent, aspect="auto"
            )
            ax.add_patch(Rectangle((left, -0.5), columns, rows, fill=False, ec=GREY, clip_on=False))
            if columns <= 6 and rows <= 10:
                _write_entries(ax, matrix, limit, left + 0.5)
            if i:  # the first two share a scale, which goes between them
                _add_scale(ax, image, limit, centre=0.33 if i == 1 else 0.845)
        ticks = MaxNLocator(5, integer=True, min_n_ticks=1).tick_values(0, columns - 1)
        ticks = [int(t) for t in ticks if 0 <= t < columns and t == int(t)]
        ax.set_xticks([i * pitch + t for i in range(3) for t in ticks], map(str, ticks * 3))
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        ax.set(xlim=(-0.5, 2 * pitch + columns - 0.5), ylim=(rows - 0.5, -0.5))
        ax.set(ylabel="output")
        ax.set_xlabel("input", loc="left")
        ax.set_title("analytic", loc="left")
        ax.set_title("numerical")
        ax.set_title("difference", loc="right")
        ax.grid(False)
        ax.spines[:].set_visible(False)
    return ax


def _largest(*matrices: np.ndarray) -> float:
    return max(float(np.abs(m[np.isfinite(m)]).max(initial=0)) for m in matrices)


def _add_scale(ax: Axes, image: AxesImage, limit: float, centre: float) -> None:
    corner: Any = ax.transAxes
    inches_from_corner = ax.figure.dpi_scale_trans + ScaledTranslation(0, 0, corner)
    units = blended_transform_factory(ax.transAxes, inches_from_corner)
    place = ax.inset_axes((centre - 0.11, -0.45, 0.22, 0.1), transform=units)
    ticks = [-limit, 0, limit]
    ax.figure.colorbar(image, place, orientation="horizontal", format="%.2g", ticks=ticks)
    place.tick_params(colors=ax.xaxis.label.get_color())  # the figure may be the user's, and dark


def _write_entries(ax: Axes, matrix: np.ndarray, limit: float, left: float) -> None:
    for (row, column), entry in np.ndenumerate(matrix):
        if not abs(entry) < 1e-3 * limit:
            color = INK if abs(entry) < 0.7 * limit else PAPER
            size = 9 if matrix.shape[1] < 5 else 7
            ax.text(
                left + column, row, f"{entry:.2g}", c=color, size=size, ha="center", va="center"
            )
