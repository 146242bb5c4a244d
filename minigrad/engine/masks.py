"""Keeping unused elements out of the gradient.

In `where(x > 0, sqrt(x), 0)` at x = -1, the square root gets the cotangent 0, and its slope is
NaN. The chain rule multiplies the two and gets NaN, though the result never used that root.
Calling zero times anything zero would be worse: it makes the slope of `cos(sqrt(x))` at 0 a
silent 0, where it is -1/2. A zero that arises in arithmetic is not an unused element.

So a cotangent can carry a mask of the elements that the result uses. Ops that select create
masks, ops that move data pass them on, and elementwise ops and reductions obey them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from minigrad.engine.dispatch import Node
from minigrad.engine.op import Kind
from minigrad.engine.state import lib
from minigrad.engine.tensor import Tensor

# What a tensor needs from the sweep. Masks cost time, so they are made only where one is obeyed.
NOTHING, VALUE, MASK = range(3)

_OBEY = frozenset({Kind.ELEMENTWISE, Kind.REDUCES, Kind.READS_MASK})
_PASS_ON = frozenset({Kind.MOVES, Kind.SELECTS})


class Cotangent(NamedTuple):
    """A gradient on its way back. It is exactly 0 where `used` is false; None means all used."""

    value: Tensor
    used: Tensor | None = None


def helps(kind: Kind, wanted: tuple[int, ...]) -> bool:
    """Whether a mask on an op's output would make a difference."""
    return kind in _OBEY or (MASK in wanted and kind in _PASS_ON)


def either(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    """At a fan-out, an element is used if either branch uses it."""
    return None if a is None or b is None else lib.logical_or(a, b)


def run_rules(
    node: Node, incoming: Sequence[Cotangent | None], wanted: tuple[int, ...]
) -> list[Cotangent | None]:
    """Run the node's rules, and work out which elements of each input are used."""
    kind = node.op.kind
    g = like_result(node, [c and c.value for c in incoming])
    used = like_result(node, [c and c.used for c in incoming])
    values = node.op.run_rules(node, g, wanted, used)
    masks: list[Any] = [None] * len(values)
    all_used = all(c and c.used is None for c in incoming)

    if kind in (Kind.ELEMENTWISE, Kind.REDUCES) and used is not None:
        used = _over_reduced_axes(node, used) if kind is Kind.REDUCES else used
        values = [None if v is None else lib.where(used, v, 0) for v in values]
        masks = [used] * len(values)
    elif MASK in wanted and (kind is Kind.SELECTS or (kind is Kind.MOVES and not all_used)):
        masks = _send_marks(node, incoming, wanted)

    return [
        v if v is None or type(v) is Cotangent else Cotangent(v, mask if want == MASK else None)
        for v, mask, want in zip(values, masks, wanted, strict=True)
    ]


def like_result(node: Node, items: Sequence[Any]) -> Any:
    """A tuple if the op returns one, and otherwise the only item."""
    return tuple(items) if type(node.result) is tuple else items[0]


def _send_marks(
    node: Node, incoming: Sequence[Cotangent | None], wanted: tuple[int, ...]
) -> list[Tensor | None]:
    """Send a 1 back from each used output element, by the op's own rule, and see where it lands."""
    marks = [
        c and (lib.ones_like(c.value) if c.used is None else lib.astype(c.used, c.value.dtype))
        for c in incoming
    ]
    landed = node.op.run_rules(node, like_result(node, marks), [want == MASK for want in wanted])
    return [None if mark is None else mark != 0 for mark in landed]


def _over_reduced_axes(node: Node, used: Tensor) -> Tensor:
    axis = node.params["axis"]
    if axis is not None and used.ndim < node.inputs[0].ndim:
        used = lib.expand_dims(used, axis)
    return lib.broadcast_to(used, node.inputs[0].shape)
