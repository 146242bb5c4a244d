"""Speed only: the arithmetic of convolution and its gradients, on JAX arrays.

XLA's general convolution could do all three. On a CPU it is quick only for channels-last data
with many products per output, so the other cases are rearranged, or summed offset by offset.
Nothing here builds a matrix of patches, which takes as much memory as the data times the window.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from minigrad.engine import Array
from minigrad.ops.nn.windows import Slide, exist, pick

_FEW_PRODUCTS = 50  # per output element


def _common(a: Array, b: Array) -> tuple[Array, Array]:
    dtype = jnp.result_type(a, b)
    return a.astype(dtype), b.astype(dtype)


def _numbers(data: Sequence[int], filters: Sequence[int], out: Sequence[int]) -> Any:
    return lax.ConvDimensionNumbers(tuple(data), tuple(filters), tuple(out))


def _by_xla(x: Array, w: Array, axes: Sequence[Slide], groups: int, gaps: Sequence[int]) -> Array:
    n = len(axes)
    data = (0, n + 1, *range(1, n + 1))
    return lax.conv_general_dilated(
        x,
        w,
        [s.stride for s in axes],
        [(s.before, s.after) for s in axes],
        gaps,
        [s.dilation for s in axes],
        _numbers(data, (n + 1, n, *range(n)), data),
        feature_group_count=groups,
    )


def _by_shifts(
    x: Array, w: Array, axes: Sequence[Slide], groups: int, gaps: Sequence[int]
) -> Array:
    """A sum of shifted copies of x, each times a row of w. XLA fuses it into one loop."""
    pads = [(s.before, s.after, gap - 1) for s, gap in zip(axes, gaps, strict=True)]
    x = lax.pad(x, np.zeros((), x.dtype), [(0, 0, 0), *pads, (0, 0, 0)])
    x = lax.optimization_barrier(x)  # or the loop would test for padding at each product
    x = x.reshape(*x.shape[:-1], groups, w.shape[-2])
    rows = w.reshape(-1, *[1] * (len(axes) + 1), groups, w.shape[-1] // groups)
    strides = (1, *[s.stride for s in axes], 1, 1)
    terms = []
    for row, (*offset, channel) in zip(rows, np.ndindex(w.shape[:-1]), strict=True):
        starts = [k * s.dilation for k, s in zip(offset, axes, strict=True)]
        ends = [n - s.reach + 1 + k for n, s, k in zip(x.shape[1:], axes, starts, strict=False)]
        limits = (x.shape[0], *ends, groups, channel + 1)
        terms.append(lax.mul(lax.slice(x, (0, *starts, 0, channel), limits, strides), row))
    total = functools.reduce(lax.add, terms)
    return total.reshape(*total.shape[:-2], w.shape[-1])


def _correlate(
    x: Array, w: Array, axes: Sequence[Slide], groups: int, gaps: Sequence[int]
) -> Array:
    """Slide w over x, whose elements are first set `gaps` apart, with zeros between them."""
    by_xla, by_shifts = (
        functools.partial(way, axes=axes, groups=groups, gaps=gaps) for way in (_by_xla, _by_shifts)
    )
    known = all(isinstance(n, int) for n in x.shape + w.shape)
    if known and math.prod(w.shape[:-1]) <= _FEW_PRODUCTS:
        return lax.platform_dependent(x, w, cpu=by_shifts, default=by_xla)
    return by_xla(x, w)


def forward(x: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The convolution."""
    x, w = _common(x, w)
    if 0 in x.shape + w.shape:
        return jnp.zeros((x.shape[0], *[s.stops for s in axes], w.shape[-1]), x.dtype)
    return _correlate(x, w, axes, groups, [1] * len(axes))


def backward(g: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The gradient for the data: a convolution of g with the filter turned round."""
    g, w = _common(g, w)
    *window, inner, outer = w.shape
    if 0 in g.shape + w.shape:
        return jnp.zeros((g.shape[0], *[s.length for s in axes], inner * groups), g.dtype)
    w = jnp.flip(w, range(len(axes))).reshape(*window, inner, groups, outer // groups)
    w = jnp.swapaxes(w, -1, -3).reshape(*window, outer // groups, groups * inner)
    # Without the barrier XLA folds that into the convolution, and then misses its fast CPU code.
    w = lax.platform_dependent(w, cpu=lax.optimization_barrier, default=lambda w: w)
    back = [
        s._replace(
            stride=1, before=s.reach - 1 - s.before, after=s.reach - 1 - s.after + s.leftover
        )
        for s in axes
    ]
    return _correlate(g, w, back, groups, [s.stride for s in axes])


def _filters_by_xla(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """Slide g over x, with batch and channels in each other's roles, and so stride and dilation."""
    n = len(axes)
    swapped = (n + 1, 0, *range(1, n + 1))
    return lax.conv_general_dilated(
        x,
        g,
        [s.dilation for s in axes],
        [(s.before, s.after - s.leftover) for s in axes],
        rhs_dilation=[s.stride for s in axes],
        dimension_numbers=_numbers(swapped, swapped, (n, n + 1, *range(n))),
        batch_group_count=groups,
    )


def _filters_by_offset(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """One matrix product for each offset in the window."""
    window = [s.size for s in axes]
    rows = g.reshape(-1, groups, g.shape[-1] // groups)

    def at(n: Array) -> Array:
        places = [s.elements(k) for s, k in zip(axes, jnp.unravel_index(n, window), strict=True)]
        shifted = jnp.where(exist(places), pick(x, places), 0)
        return jnp.einsum("ngi,ngo->igo", shifted.reshape(len(rows), groups, -1), rows)

    return jax.lax.map(at, jnp.arange(math.prod(window))).reshape(*window, -1, g.shape[-1])


def filters(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The gradient for the filter."""
    x, g = _common(x, g)
    if 0 in x.shape + g.shape:
        return jnp.zeros((*[s.size for s in axes], x.shape[-1] // groups, g.shape[-1]), x.dtype)
    by_xla, by_offset = (
        functools.partial(way, axes=axes, groups=groups)
        for way in (_filters_by_xla, _filters_by_offset)
    )
    known = all(isinstance(n, int) for n in x.shape)
    if known and x.shape[-1] > groups and (groups > 1 or len(axes) == 3):
        return lax.platform_dependent(x, g, cpu=by_offset, default=by_xla)
    return by_xla(x, g)
