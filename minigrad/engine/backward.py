"""Reverse mode: the one backward sweep, for tapes and graphs alike.

The gradient of the result with respect to a tensor is that tensor's *cotangent*. Nodes are
listed in the order in which they ran, so when a walk from the end reaches a node, every use
of its output has been passed, and the output's cotangent is complete. The node's rules turn
it into contributions to the cotangents of its inputs.

The rules call ops like any other code. On a tape they compute numbers; in a graph they add
the gradient's nodes; under another recorder they are recorded, which gives higher orders.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigrad.engine import masks
from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError, ShapeError
from minigrad.engine.fusion import can_fuse, fused
from minigrad.engine.masks import MASK, NOTHING, VALUE, Cotangent
from minigrad.engine.state import lib, setting, state
from minigrad.engine.tensor import Tensor, as_tensor

Cotangents = Sequence[Cotangent | None]
Step = tuple[Node, tuple[int, ...]]  # a node, and what each of its inputs needs
Observer = Callable[[Node, Cotangents, Cotangents], None]


def plan(nodes: Iterable[Node], sources: dict[Tensor, int]) -> list[Step]:
    """The nodes that depend on a source. No other node's rule has to run."""
    needs = dict(sources)
    steps = []
    for node in nodes:
        wanted = tuple([needs.get(x, NOTHING) for x in node.inputs])
        if node.op.differentiable and any(wanted):
            steps.append((node, wanted))
            need = MASK if masks.helps(node.op.kind, wanted) else VALUE
            for y in node.outputs:
                if y.spec.differentiable:
                    needs[y] = need
    return steps


def sweep(
    steps: list[Step],
    seeds: Iterable[tuple[Tensor, Cotangent]],
    sources: dict[Tensor, int],
    observe: Observer | None = None,
) -> dict[Tensor, Cotangent]:
    """The cotangents of the sources, given those of the targets. It uses up `steps`.

    `observe(node, incoming, outgoing)` is told of each step.
    """
    totals: dict[Tensor, Cotangent] = {}
    with setting(overrides={}, origin=state.origin):
        for target, seed in seeds:
            accumulate(totals, target, seed)
        while steps:
            node, wanted = steps.pop()  # what the node saved is freed as soon as it is passed
            incoming: list[Cotangent | None] = []
            for y in node.outputs:
                incoming.append(totals.get(y) if y in sources else totals.pop(y, None))
            if not any(incoming):
                continue
            if can_fuse(node) and not observe:
                outgoing = fused(pull_back, node, incoming, wanted, steps)
            else:
                state.origin = node
                outgoing = pull_back(node, incoming, wanted)
            for i, part in enumerate(outgoing):
                if part:
                    accumulate(totals, node.inputs[i], part)
            if observe:
                observe(node, incoming, outgoing)
    return totals


def accumulate(totals: dict[Tensor, Cotangent], x: Tensor, part: Cotangent) -> None:
    """A tensor that is used twice gets the sum of both contributions."""
    if total := totals.get(x):
        both = lib.add.call((total.value, part.value), {})  # a + b, with no arguments to sort
        part = Cotangent(both, masks.either(total.used, part.used))
    totals[x] = part


def pull_back(node: Node, incoming: Cotangents, wanted: tuple[int, ...]) -> Cotangents:
    """One step: from the cotangents of a node's outputs to contributions for its inputs."""
    parts = masks.run_rules(node, incoming, wanted)
    return [
        fit(node, x, part) if want and (part is not None or not node.op.built_in) else None
        for x, part, want in zip(node.inputs, parts, wanted, strict=True)
    ]


def fit(node: Node, x: Tensor, part: Cotangent | None) -> Cotangent:
    """Give what a rule returned the shape and dtype of its input `x`.

    Broadcasting copies an element to many places, so its adjoint is a sum over those places.
    """
    if part is None:
        raise GradientError(
            f"The rule of '{node.label}' returned None for an input of shape {x.shape}. "
            "Return its gradient; if that is zero, return mg.zeros_like of the input."
        )
    value, used = as_tensor(part.value), part.used
    if value.shape != x.shape:
        axes = _broadcast_axes(node, x, value)
        value = lib.reshape(lib.sum(value, axes), x.shape)
    if used is not None and used.shape != x.shape:
        used = lib.reshape(lib.any(used, _broadcast_axes(node, x, used)), x.shape)
    return Cotangent(cast(value, x), used)


def cast(value: Tensor, like: Tensor) -> Tensor:
    """A derivative has its tensor's dtype. A real tensor feels only the real part."""
    if value.spec.is_complex and not like.spec.is_complex:
        value = lib.real(value)
    return value if value.dtype == like.dtype else lib.astype(value, like.dtype)


def _broadcast_axes(node: Node, x: Tensor, value: Tensor) -> tuple[int, ...]:
    """The axes along which `x` was broadcast to the shape of `value`, counted from the end."""

    def length(t: Tensor, axis: int) -> Any:
        return t.shape[axis] if -axis <= t.ndim else 1

    axes = tuple(i for i in range(-value.ndim, 0) if value.shape[i] != length(x, i))
    fits = value.ndim >= x.ndim and all(length(x, i) == 1 for i in axes)
    if not node.op.built_in:  # the extra axes must be the output's, or the rule is at fault
        fits = fits and all(value.shape[i] == length(node.outputs[0], i) for i in axes)
    if not fits:
        raise ShapeError(
            f"The rule of '{node.label}' returned shape {value.shape} for an input of shape "
            f"{x.shape}. A gradient has the shape of its input."
        )
    return axes


def gradients_of(
    steps: list[Step],
    seeds: Iterable[tuple[Tensor, Cotangent]],
    sources: Sequence[Tensor],
    observe: Observer | None = None,
) -> list[Tensor]:
    """The gradient for each source: zeros if no target depends on it."""
    totals = sweep(steps, seeds, dict.fromkeys(sources, VALUE), observe)
    return [totals[x].value if x in totals else lib.zeros_like(x) for x in sources]
