"""Making sure that a user's rule is linear in `g`, before forward mode transposes it.

A rule that clips its gradient is fine in reverse mode, but stands for no Jacobian.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError
from minigrad.engine.masks import Cotangent
from minigrad.engine.state import lib, refuse_raw_rule
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Tensor


class LinearTape(Tape):
    """A tape on `g` that also follows `g` through comparisons and other ops with no gradient."""

    inlines_jit = True

    def __init__(self, node: Node, *gs: Tensor) -> None:
        super().__init__(*gs)
        self._node = node
        self._bent: set[int] = set()  # depends on g, by way of an op with no gradient

    def record(self, node: Node) -> None:
        super().record(node)
        for x in node.inputs:
            if x.serial in self._bent or (self.tracks(x) and not node.op.differentiable):
                self._bent.update(y.serial for y in node.outputs)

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
        if any(map(self.tracks, tangents)) or any(
            x.serial in self._bent for x in [*parts, *tangents]
        ):
            raise GradientError(message)
        for part in parts:
            lib.require_zero(part, message)
        return totals
