"""Holding the values under `stop_gradient` fixed while the arguments move.

The gradient of `x * stop_gradient(x)` is x, on purpose. Plain differences would say 2x.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from minigrad.custom_gradient import _EagerRun
from minigrad.engine import Op, Tensor, lib
from minigrad.engine.state import setting, state
from minigrad.graph.symbol import Symbol
from minigrad.graph.tracing import disable_jit


class _StandIn(Op):
    """Takes the place of `stop_gradient`, and hands each call to the thread's `Holding`."""

    def call(self, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Any:
        # The body of a custom gradient is what its rule is held to, so all of it must move.
        if not any(isinstance(recorder, _EagerRun) for recorder in state.stack):
            inputs = (self.hold(inputs[0]),)
        return lib.stop_gradient.call(inputs, params)

    hold: Callable[[Tensor], Tensor]


class Holding:
    """Notes what each `stop_gradient` gave in a first run, and gives the same in later ones."""

    def __init__(self) -> None:
        self._held: list[Tensor] = []

    def first(self, run: Callable[[], Any]) -> Any:
        """Run the function at the point itself."""
        result = _with_stand_in(run, self._note)
        if any(type(x) is Symbol for x in self._held):  # under jit, say, it had no value to note
            self._held = []
            with disable_jit():
                result = _with_stand_in(run, self._note)
        return result

    def again(self, run: Callable[[], Any]) -> Any:
        """Run it at another point."""
        if not self._held:
            return run()
        held = iter(self._held)
        with disable_jit():
            return _with_stand_in(run, lambda x: _next_like(held, x))

    def _note(self, x: Tensor) -> Tensor:
        self._held.append(x)
        return x


def _next_like(held: Iterator[Tensor], x: Tensor) -> Tensor:
    """The next held value, unless the function has taken another path and it does not fit."""
    value = next(held, x)
    return value if type(value) is not Symbol and value.shape == x.shape else x


def _with_stand_in(run: Callable[[], Any], hold: Callable[[Tensor], Tensor]) -> Any:
    stand_in = _StandIn(lib.stop_gradient.kernel, lib.stop_gradient.kind)
    stand_in.hold = hold
    with setting(overrides={lib.stop_gradient: stand_in} | state.overrides):
        return run()
