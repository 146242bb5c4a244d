"""Convolution, and the two ops that are its gradients.

The sum of `g * conv(x, w)` is linear in each of x, w and g. Its three gradients are
`conv_transpose`, `conv_filter_gradient` and `conv` itself, so each op's rules are the other two.
The arithmetic is in `correlation.py`.
"""

from __future__ import annotations

from typing import Any

from minigrad.engine import OPAQUE, Array, Shape, Tensor, example, op, reals
from minigrad.ops.nn import correlation
from minigrad.ops.nn.windows import Padding, Sizes, amounts, per_axis, slides, spatial, unknown


def _window(x: Array, w: Array, groups: int, layout: str) -> Shape:
    """The window of a filter, which must suit the data."""
    if w.ndim != len(spatial(x)) + 2:
        raise ValueError(f"the filter must be {layout}, with as many axes as the data.")
    if not isinstance(groups, int) or groups < 1 or w.shape[-1] % groups != 0:
        raise ValueError(f"groups must divide the filter's last axis, and {groups!r} does not.")
    return w.shape[:-2]


@example(reals(2, 5, 4, 2), reals(3, 2, 2, 3), (2, 1), "SAME")
@example(reals(2, 8, 4), reals(2, 2, 6), 2, [(1, 0)], dilation=3, groups=2)
@op(OPAQUE)
def conv(
    x: Array,
    w: Array,
    stride: Sizes = 1,
    padding: Padding = "VALID",
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """Slide the filter `w` over `x`, without flipping it, and sum the products at each stop.

    `x` is `(batch, *spatial, in)` and `w` is `(*window, in / groups, out)`. `padding` is "VALID"
    (none), "SAME" (enough for ceil(length / stride) outputs), or a number of zeros: one for all
    sides, or a number or (before, after) for each spatial axis.

    >>> x, w = np.array([1.0, 4.0, 9.0]), np.array([-1.0, 1.0])
    >>> mg.nn.conv(x.reshape(1, 3, 1), w.reshape(2, 1, 1)).ravel()
    tensor([3., 5.])
    """
    window = _window(x, w, groups, "(*window, in / groups, out)")
    if x.shape[-1] != w.shape[-2] * groups:
        raise ValueError(
            f"the data has {x.shape[-1]} channels, but the filter takes {w.shape[-2] * groups}. "
            "Data is (batch, *spatial, in), and the filter is (*window, in / groups, out)."
        )
    return correlation.forward(x, w, slides(spatial(x), window, stride, padding, dilation), groups)


@conv.rule
def _(g: Tensor, y: Tensor, x: Tensor, w: Tensor, **params: Any) -> Tensor:
    return conv_transpose(g, w, lengths=x.shape[1:-1], **_shared(params))


@conv.rule_for("w")
def _(g: Tensor, y: Tensor, x: Tensor, w: Tensor, **params: Any) -> Tensor:
    return conv_filter_gradient(x, g, w.shape[:-2], **_shared(params))


@example(reals(2, 3, 2, 2), reals(3, 2, 3, 2), (2, 1), "SAME")
@op(OPAQUE)
def conv_transpose(
    x: Array,
    w: Array,
    stride: Sizes = 1,
    padding: Padding = "VALID",
    dilation: Sizes = 1,
    groups: int = 1,
    lengths: Shape | None = None,
) -> Array:
    """The gradient of `conv` with respect to its data: each element adds a copy of the filter.

    `w` is `(*window, out / groups, in)`. With a stride, `conv` takes data of several lengths to the
    same length. `lengths` chooses the result's spatial axes among them; by default "SAME" gives
    `stride` times those of `x`.

    >>> mg.nn.conv_transpose([[[1.0], [2.0]]], np.ones((3, 1, 1)), stride=2).ravel()
    tensor([1., 1., 3., 2., 2.])
    """
    window = _window(x, w, groups, "(*window, out / groups, in)")
    if x.shape[-1] != w.shape[-1]:
        raise ValueError(
            f"the data has {x.shape[-1]} channels, but the filter takes {w.shape[-1]}. "
            "Data is (batch, *spatial, in), and the filter is (*window, out / groups, in)."
        )
    if lengths is None:
        lengths = _usual_lengths(spatial(x), window, stride, padding, dilation)
    if not isinstance(lengths, tuple) or len(lengths) != len(window):
        raise ValueError(f"lengths must have one entry for each spatial axis, not be {lengths}.")
    axes = slides(lengths, window, stride, padding, dilation)
    if (stops := tuple(s.stops for s in axes)) != spatial(x) and not unknown(axes):
        raise ValueError(f"conv would take lengths {lengths} to {stops}, not to {spatial(x)}.")
    return correlation.backward(x, w, axes, groups)


@conv_transpose.rule
def _(g: Tensor, y: Tensor, x: Tensor, w: Tensor, **params: Any) -> Tensor:
    return conv(g, w, **_shared(params))


@conv_transpose.rule_for("w")
def _(g: Tensor, y: Tensor, x: Tensor, w: Tensor, **params: Any) -> Tensor:
    return conv_filter_gradient(g, x, w.shape[:-2], **_shared(params))


@example(reals(2, 6, 2), reals(2, 2, 3), (3,), 2, "VALID", 1, 1)
@op(OPAQUE)
def conv_filter_gradient(
    x: Array, h: Array, window: Shape, stride: Sizes, padding: Padding, dilation: Sizes, groups: int
) -> Array:
    """The gradient of `sum(h * conv(x, w))` with respect to `w`.

    >>> x, h = np.array([1.0, 4.0, 9.0]).reshape(1, 3, 1), np.ones((1, 2, 1))
    >>> mg.registry()["conv_filter_gradient"](x, h, (2,), 1, "VALID", 1, 1).ravel()
    tensor([ 5., 13.])
    """
    return correlation.filters(x, h, slides(spatial(x), window, stride, padding, dilation), groups)


@conv_filter_gradient.rule
def _(g: Tensor, y: Tensor, x: Tensor, h: Tensor, **params: Any) -> Tensor:
    return conv_transpose(h, g, lengths=x.shape[1:-1], **_shared(params))


@conv_filter_gradient.rule_for("h")
def _(g: Tensor, y: Tensor, x: Tensor, h: Tensor, **params: Any) -> Tensor:
    return conv(x, g, **_shared(params))


def _shared(params: dict[str, Any]) -> dict[str, Any]:
    """The params that the three ops have in common."""
    return {name: params[name] for name in ("stride", "padding", "dilation", "groups")}


def _usual_lengths(
    stops: Shape, window: Shape, stride: Sizes, padding: Padding, dilation: Sizes
) -> Shape:
    """A stride for each stop. Unless padding is "SAME", the last window may stick out further."""
    rank = len(stops)
    strides, dilations = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    pads = amounts(padding, rank)
    return tuple(
        n * s + (max((k - 1) * d + 1 - s, 0) - sum(pads[i]) if pads else 0)
        for i, (n, k, s, d) in enumerate(zip(stops, window, strides, dilations, strict=True))
    )
