"""Making sure that a user's rule is linear in `g`, before forward mode transposes it.

A rule that clips its gradient is fine in reverse mode, but stands for no Jacobian.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError
from minigrad.engine.masks import Cotangent
from minigrad.engine.state import lib, refuse_raw_rule
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Tensor

if TYPE_CHECKING:
    from minigrad.engine.op import Op

# A tensor's mark: it is free of g, follows g, or depends on g through an op with no gradient.
FREE, FOLLOWS, BENT = range(3)


def spread(op: Op, params: dict[str, Any], marks: list[int], count: int) -> list[int]:
    """The marks of an op's `count` outputs, given those of its inputs."""
    if not any(marks):
        return [FREE] * count
    if op.spread_marks:  # it holds a body, in which each output may depend on other inputs
        return op.spread_marks(marks, params)
    keeps_floats = jnp.issubdtype(params.get("dtype") or float, jnp.inexact)
    return [max(marks) if op.differentiable and keeps_floats else BENT] * count


class LinearTape(Tape):
    """A tape on `g` that also follows `g` through comparisons and other ops with no gradient."""

    inlines_jit = True

    def __init__(self, node: Node, *gs: Tensor) -> None:
        super().__init__(*gs)
        self._node = node
        self._marks = dict.fromkeys(gs, FOLLOWS)

    def record(self, node: Node) -> None:
        super().record(node)
        marks = spread(node.op, node.params, self._marks_of(node.inputs), len(node.outputs))
        self._marks.update(zip(node.outputs, marks, strict=True))

    def _marks_of(self, tensors: Sequence[Tensor]) -> list[int]:
        return [self._marks.get(x, FREE) for x in tensors]

    def on_read(self, tensor: Tensor, how: str) -> bool:
        refuse_raw_rule(self._node, tensor, how)
        return False

    def checked(
        self, transpose: Callable[[], dict[Tensor, Cotangent]], parts: Sequence[Tensor]
    ) -> dict[Tensor, Cotangent]:
        """Run `transpose`, the sweep over the rule that returned `parts` for g = 0.

        The rule is linear if it gives 0 there, and its derivative does not depend on `g`.
        """
        message = (
            f"The rule of '{self._node.label}' is not linear in g, so it has no forward mode. "
            "Use reverse mode (mg.grad, mg.vjp, mg.jacrev), or a rule of the form g * slope."
        )
        with self:
            totals = transpose()
        tangents = [totals[g].value for g in self.watched if g in totals]
        if any(self._marks_of(tangents)) or BENT in self._marks_of(parts):
            raise GradientError(message)
        for part in parts:
            lib.require_zero(part, message)
        return totals
