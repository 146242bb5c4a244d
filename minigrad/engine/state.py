"""What is going on in this thread: who is recording, and under which settings."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

from minigrad.engine.errors import GradientError

if TYPE_CHECKING:
    from minigrad.engine.dispatch import Node
    from minigrad.engine.op import Op
    from minigrad.engine.spec import Shape
    from minigrad.engine.tensor import Tensor

# Every built-in op, by name. Ops are built on the engine, so the engine cannot import
# the few that it needs; it writes `lib.add` and finds them here once they are defined.
lib: Any = SimpleNamespace()


class State(threading.local):
    """Each thread gets its own copy of these attributes."""

    def __init__(self) -> None:
        self.stack: tuple[Recorder, ...] = ()  # outermost first
        self.overrides: dict[Op, Op] = {}  # see `override_gradient`
        self.scope = ""  # see `name_scope`
        self.origin: Node | None = None  # the node whose rule is running
        self.plain_python = False  # see `disable_jit`


state = State()


@contextmanager
def setting(**changes: Any) -> Iterator[None]:
    """Change the state for one block, and put it back whatever happens."""
    before = {name: getattr(state, name) for name in changes}
    vars(state).update(changes)
    try:
        yield
    finally:
        vars(state).update(before)


class Recorder:
    """Something that is shown the ops called in its `with` block.

    Tapes and forward sweeps only look on, through `record`. A graph takes ops over, so
    that they do not run: it `claims` them and `add`s them to itself.
    """

    inlines_jit = False  # whether a jitted function should just run its Python in the block

    def record(self, node: Node) -> None:
        """Take note of an op that was just called."""

    def expect(self, node: Node) -> None:
        """Speed only: this op is about to be compiled, and then to run."""

    def catch_up(self, nodes: Iterable[Node]) -> None:
        """Take note of steps that are about to be swept, if they ran before the block began.

        Their rules read their values, which would otherwise pass for constants.
        """

    def tracks(self, tensor: Tensor) -> bool:
        """Whether a derivative is being taken through this tensor."""
        return False

    def claims(self, inputs: Sequence[Tensor]) -> bool:
        """Whether an op on these inputs goes to `add` and does not run."""
        return False

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
        """Make the node for a claimed op."""
        raise NotImplementedError

    def equate(self, a: Shape, b: Shape) -> None:
        """Make two shapes equal from now on, if their unknown lengths allow it."""

    def on_read(self, tensor: Tensor, how: str) -> bool:
        """Raise if taking the tensor's value would cut a gradient.

        Returning True vouches for the read, so that recorders further out are not asked.
        """
        if self.tracks(tensor):
            raise GradientError(
                f"{how} takes the value of a tensor that is being differentiated, which would "
                "cut its gradient. Use minigrad's ops on it (mg.sin, mg.stack, ...), or "
                "mg.stop_gradient(x) if the bare value is what you want."
            )
        if state.origin and any(map(self.tracks, state.origin.inputs)):
            refuse_raw_rule(state.origin, tensor, how)
        return False

    def __enter__(self) -> Self:
        if self in state.stack:
            raise RuntimeError(f"This {type(self).__name__} is already recording.")
        state.stack += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        state.stack = tuple(recorder for recorder in state.stack if recorder is not self)


def refuse_raw_rule(node: Node, tensor: Tensor, how: str) -> None:
    """The node's rule is itself being differentiated. Raise if it reads what might vary."""
    if tensor.spec.differentiable and tensor.serial >= min(x.serial for x in node.inputs):
        raise GradientError(
            f"The rule of '{node.label}' drops to raw arrays ({how}), so it works in first-order "
            "reverse mode only. Write it in minigrad's ops for forward mode and higher orders."
        )
