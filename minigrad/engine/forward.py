"""Forward mode: each tensor is given a *tangent*, its rate of change, as it is computed.

Nothing is kept for later, and no op has a second rule. An op with Jacobian J has the reverse
rule g -> g J, which is linear in g. Differentiating that with respect to g, against the
tangent t of the input, gives J t: the tangent of the output.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.engine.backward import Cotangents, cast, plan, pull_back, sweep
from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError
from minigrad.engine.fusion import can_fuse, fused
from minigrad.engine.linearity import LinearTape
from minigrad.engine.masks import VALUE, Cotangent
from minigrad.engine.op import Kind
from minigrad.engine.state import Recorder, lib, setting, state
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Tensor, renamed

Tangents = Sequence[Tensor | None]  # None stands for zero


class ForwardSweep(Recorder):
    """Holds the tangent of each live tensor that depends on the inputs.

    Where an op cannot give a tangent, its error takes the tangent's place. It is raised only
    if it reaches a result.
    """

    def __init__(self) -> None:
        self._tangents: dict[int, tuple[Tensor | GradientError, object]] = {}

    def set_tangent(self, x: Tensor, tangent: Tensor | GradientError) -> None:
        """Keep the tangent for as long as `x` lives."""
        tangents, serial = self._tangents, x.serial
        tangents[serial] = tangent, weakref.ref(x, lambda _: tangents.pop(serial, None))

    def tangent(self, x: Tensor) -> Tensor | None:
        """The tangent of `x`, or None if it does not depend on the inputs."""
        tangent, _ = self._tangents.get(x.serial, (None, None))
        if isinstance(tangent, GradientError):
            raise tangent
        return tangent

    def tracks(self, tensor: Tensor) -> bool:
        return tensor.serial in self._tangents

    def record(self, node: Node) -> None:
        if not node.op.differentiable or not any(map(self.tracks, node.inputs)):
            return
        outer = state.stack[: state.stack.index(self)]  # they differentiate our tangents in turn
        try:
            given = [None if t is None else Cotangent(t) for t in map(self.tangent, node.inputs)]
            wanted = tuple([VALUE if t else 0 for t in given])
            with setting(stack=outer, overrides={}, origin=node):
                if can_fuse(node):
                    results = fused(push_forward, node, given, wanted)
                else:
                    results = push_forward(node, given, wanted)
            tangents: list[Any] = [t and t.value for t in results]
        except GradientError as error:
            tangents = [error] * len(node.outputs)
        for y, tangent in zip(node.outputs, tangents, strict=True):
            if tangent is not None and y.spec.differentiable:
                self.set_tangent(y, tangent)

    def __exit__(self, *exception: object) -> None:
        self._tangents.clear()
        super().__exit__()


def push_forward(node: Node, given: Cotangents, wanted: tuple[int, ...]) -> Cotangents:
    """One step: from the tangents of a node's inputs to those of its outputs."""
    if node.op.tangent_rule:
        tangents = node.op.tangent_rule([t and t.value for t in given], *node.inputs, **node.params)
        return [None if t is None else Cotangent(t) for t in tangents]
    if _is_diagonal(node):
        return [_scale_tangents(node, given)]

    gs = {y: lib.zeros_like(y) for y in node.outputs if y.spec.differentiable}
    sources = dict.fromkeys(gs.values(), VALUE)
    with Tape(*sources) if node.op.built_in else LinearTape(node, *sources) as tape:
        parts = pull_back(
            node, [Cotangent(gs[y]) if y in gs else None for y in node.outputs], wanted
        )
    seeds = [(part.value, t) for part, t in zip(parts, given, strict=True) if part and t]
    steps = plan(tape.nodes, sources)
    if isinstance(tape, LinearTape):
        totals = tape.checked(lambda: sweep(steps, seeds, sources), [part for part, _ in seeds])
    else:
        totals = sweep(steps, seeds, sources)
    return [totals.get(gs[y]) if y in gs else None for y in node.outputs]


def _is_diagonal(node: Node) -> bool:
    real = not any(x.spec.is_complex for x in node.inputs + node.outputs)
    return real and node.op.built_in and node.op.kind is Kind.ELEMENTWISE


def _scale_tangents(node: Node, given: Cotangents) -> Cotangent | None:
    """A diagonal Jacobian is its own transpose, so the rules apply to tangents as they are."""
    y, total = node.result, None
    for i, tangent in enumerate(given):
        if tangent:
            g = cast(tangent.value, y)
            g = g if g.shape == y.shape else lib.broadcast_to(g, y.shape)
            part = node.op.run_rules(node, g, [j == i for j in range(len(given))])[i]
            if part is not None:
                total = part if total is None else total + part
    return None if total is None else Cotangent(cast(total, y))


def forward(
    f: Callable[[Sequence[Tensor]], Sequence[Tensor]], primals: Sequence[Tensor], tangents: Tangents
) -> tuple[Sequence[Tensor], Tangents]:
    """Run `f(primals)`, and return its outputs and their tangents."""
    # A new name for each input keeps it apart from other uses of the same tensor.
    inputs = [x if t is None else renamed(x) for x, t in zip(primals, tangents, strict=True)]
    with ForwardSweep() as recorder:
        for x, tangent in zip(inputs, tangents, strict=True):
            if tangent is not None:
                recorder.set_tangent(x, tangent)
        outputs = f(inputs)
        return outputs, [recorder.tangent(y) for y in outputs]
