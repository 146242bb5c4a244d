"""Speed only: the arithmetic of convolution and its gradients, on JAX arrays.

Each of the three is one call of XLA's general convolution, and that is what an accelerator runs.
On a CPU some shapes of that call are many times slower than others, so there the same sums are
rearranged. No way builds a matrix of patches, which is as large as the data times the window.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from minigrad.engine import Array, Shape
from minigrad.ops.array.pinning import computed_once
from minigrad.ops.nn.windows import Slide, exist, pick, stand_in, unknown

Way = Callable[[Array, Array, Sequence[Slide], int], Array]

# Up to these sizes, for one group, a plain loop is quicker than a matrix product.
_FEW_INPUTS, _FEW_OUTPUTS, _FEW_PRODUCTS = 4, 16, 50
_ENOUGH_OUTPUTS = 8


def forward(x: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The convolution."""
    shape = (x.shape[0], *[s.stops for s in axes], w.shape[-1])
    return _choose(_forward, _forward_on_cpu, x, w, axes, groups, shape)


def backward(g: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The gradient for the data."""
    shape = (g.shape[0], *[s.length for s in axes], w.shape[-2] * groups)
    return _choose(_backward, _backward_on_cpu, g, w, axes, groups, shape)


def filters(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """The gradient for the filter."""
    shape = (*[s.size for s in axes], x.shape[-1] // groups, g.shape[-1])
    return _choose(_filters, _filters_on_cpu, x, g, axes, groups, shape)


def _choose(
    plain: Way, cpu: Way, a: Array, b: Array, axes: Sequence[Slide], groups: int, shape: Shape
) -> Array:
    """The result, of this shape, in the way that suits the device which the program is for."""
    dtype = jnp.result_type(a, b)
    if 0 in a.shape + b.shape:
        return jnp.zeros(shape, dtype)
    if unknown(axes):
        return stand_in(shape, dtype)
    a, b = a.astype(dtype), b.astype(dtype)
    if not all(isinstance(n, int) for n in a.shape + b.shape + shape):
        return plain(a, b, axes, groups)  # the others need to know the batch length
    return lax.platform_dependent(
        a,
        b,
        cpu=lambda a, b: cpu(a, b, axes, groups),
        default=lambda a, b: plain(a, b, axes, groups),
    )


# The plain ways.


def _forward(x: Array, w: Array, axes: Sequence[Slide], groups: int, gaps: Any = None) -> Array:
    """Slide w over x, whose elements may first be set `gaps` apart, with zeros between them."""
    n = len(axes)
    data = (0, n + 1, *range(1, n + 1))
    return lax.conv_general_dilated(
        x,
        w,
        window_strides=[s.stride for s in axes],
        padding=[(s.before, s.after) for s in axes],
        lhs_dilation=gaps,
        rhs_dilation=[s.dilation for s in axes],
        dimension_numbers=lax.ConvDimensionNumbers(data, (n + 1, n, *range(n)), data),
        feature_group_count=groups,
    )


def _backward(g: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """Slide the filter, turned round, over g with the gaps that the stride left."""
    back = [
        s._replace(
            stride=1, before=s.reach - 1 - s.before, after=s.reach - 1 - s.after + s.leftover
        )
        for s in axes
    ]
    return _forward(g, _turned(w, groups), back, groups, gaps=[s.stride for s in axes])


def _turned(w: Array, groups: int) -> Array:
    """The filter flipped in space, with the input and output channels of each group swapped."""
    *window, inner, outer = w.shape
    w = jnp.flip(w, range(len(window))).reshape(*window, inner, groups, outer // groups)
    return jnp.swapaxes(w, -1, -3).reshape(*window, outer // groups, groups * inner)


def _filters(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """Slide g over x. Batch and channels swap roles, and so do stride and dilation."""
    n = len(axes)
    swapped = (n + 1, 0, *range(1, n + 1))
    return lax.conv_general_dilated(
        x,
        g,
        window_strides=[s.dilation for s in axes],
        padding=[(s.before, s.after - s.leftover) for s in axes],
        rhs_dilation=[s.stride for s in axes],
        dimension_numbers=lax.ConvDimensionNumbers(swapped, swapped, (n, n + 1, *range(n))),
        batch_group_count=groups,
    )


# The ways for a CPU.


def _forward_on_cpu(x: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """XLA convolves by matrix products, which have too little to do when channels are few."""
    narrow = w.shape[-2] <= _FEW_INPUTS and w.shape[-1] // groups <= _FEW_OUTPUTS
    if narrow and math.prod(w.shape[:-1]) <= _FEW_PRODUCTS:
        return computed_once(lambda: _sum_of_shifts(_padded(x, axes), w, axes, groups))
    # Outside float32, XLA's quick code takes only "VALID" and "SAME". Padding beforehand
    # reaches it too, but that pays only with enough outputs.
    lengths, reaches, strides = zip(*[(s.length, s.reach, s.stride) for s in axes], strict=True)
    same = [(s.before, s.after) for s in axes] == lax.padtype_to_pads(
        lengths, reaches, strides, "SAME"
    )
    if x.dtype == jnp.float32 or same or w.shape[-1] < _ENOUGH_OUTPUTS:
        return _forward(x, w, axes, groups)
    return _forward(_padded(x, axes), w, [s._replace(before=0, after=0) for s in axes], groups)


def _padded(x: Array, axes: Sequence[Slide]) -> Array:
    pads = [(0, 0, 0), *[(s.before, s.after, 0) for s in axes], (0, 0, 0)]
    return lax.optimization_barrier(lax.pad(x, np.zeros((), x.dtype), pads))


def _sum_of_shifts(x: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """Shifted copies of the padded x, each times a row of w. XLA fuses their sum into one loop."""
    x = x.reshape(*x.shape[:-1], groups, w.shape[-2])
    rows = w.reshape(-1, *[1] * (len(axes) + 1), groups, w.shape[-1] // groups)
    strides = (1, *[s.stride for s in axes], 1, 1)
    terms = []
    for row, (*offset, channel) in zip(rows, np.ndindex(w.shape[:-1]), strict=True):
        starts = [k * s.dilation for k, s in zip(offset, axes, strict=True)]
        ends = [k + (s.stops - 1) * s.stride + 1 for k, s in zip(starts, axes, strict=True)]
        limits = (x.shape[0], *ends, groups, channel + 1)
        terms.append(lax.mul(lax.slice(x, (0, *starts, 0, channel), limits, strides), row))
    total = functools.reduce(lax.add, terms)
    return total.reshape(*total.shape[:-2], w.shape[-1])


def _backward_on_cpu(g: Array, w: Array, axes: Sequence[Slide], groups: int) -> Array:
    """Multiply no gaps: every stride-th element of the data meets only every stride-th of w.

    Each such phase of the data becomes a set of channels, and the phases are then interleaved.
    """
    n, strides = len(axes), [s.stride for s in axes]
    if any(s.stride > 1 and s.dilation > 1 for s in axes):
        return _backward(g, w, axes, groups)
    *_, inner, outer = w.shape
    w = jnp.pad(w, [*[(0, -s.size % s.stride) for s in axes], (0, 0), (0, 0)])
    w = w.reshape(*[k for s in axes for k in (s.overlap, s.stride)], inner, outer)
    w = jnp.moveaxis(w, range(1, 2 * n, 2), range(n, 2 * n))
    w = _turned(w.reshape(*w.shape[:n], -1, outer), groups)
    back = []
    for s in axes:
        first, end = s.before // s.stride, -(-(s.before + s.length) // s.stride)
        step = Slide(s.stops, s.overlap, 1, s.dilation)
        back.append(step._replace(before=step.reach - 1 - first, after=end - s.stops))
    # Without the barrier XLA folds the turn into the convolution, and misses its quick code.
    x = _forward_on_cpu(g, lax.optimization_barrier(w), back, groups)

    x = x.reshape(*x.shape[:-1], groups, *strides, inner)
    x = jnp.moveaxis(x, range(n + 2, 2 * n + 2), range(2, 2 * n + 1, 2))
    x = x.reshape(len(g), *[b.stops * s for b, s in zip(back, strides, strict=True)], -1)
    return x[:, *[slice(s.before % s.stride, s.before % s.stride + s.length) for s in axes]]


def _filters_on_cpu(x: Array, g: Array, axes: Sequence[Slide], groups: int) -> Array:
    """XLA has no quick code for groups or three axes: take one matrix product for each offset."""
    if x.shape[-1] == groups or (groups == 1 and len(axes) < 3):
        return _filters(x, g, axes, groups)
    window = [s.size for s in axes]
    rows = g.reshape(-1, groups, g.shape[-1] // groups)

    def at(n: Array) -> Array:
        places = [s.elements(k) for s, k in zip(axes, jnp.unravel_index(n, window), strict=True)]
        shifted = jnp.where(exist(places), pick(x, places), 0)
        return jnp.einsum("ngi,ngo->igo", shifted.reshape(len(rows), groups, -1), rows)

    return lax.map(at, jnp.arange(math.prod(window))).reshape(*window, -1, g.shape[-1])
