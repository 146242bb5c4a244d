"""The one place that every op call goes through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minigrad.engine import interop
from minigrad.engine.kernels import kernel_for
from minigrad.engine.spec import Spec, spec_of
from minigrad.engine.state import Recorder, state
from minigrad.engine.tensor import Tensor

if TYPE_CHECKING:
    from minigrad.engine.op import Op


class Node:
    """One call of an op. A tape is a list of these, and so is a graph.

    `result` is what the caller got: a tensor, or a tuple of them. `outputs` is always a tuple.
    `origin` is set on a gradient's nodes: it is the node whose rule called this op.
    Nodes that ran the same compiled kernel have the same `signature`.
    """

    __slots__ = ("inputs", "op", "origin", "outputs", "params", "result", "scope", "signature")

    def __init__(
        self,
        op: Op,
        inputs: tuple[Tensor, ...],
        params: dict[str, Any],
        result: Any,
        signature: Any = None,
    ) -> None:
        self.op, self.inputs, self.params, self.result = op, inputs, params, result
        self.outputs: tuple[Tensor, ...] = result if type(result) is tuple else (result,)
        self.scope, self.origin, self.signature = state.scope, state.origin, signature

    @property
    def label(self) -> str:
        """What to call the op in tables and messages."""
        return self.params.get("label", self.op.name)

    def __repr__(self) -> str:
        return f"<node {self.label}>"


def dispatch(op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
    """Run the op, or add it to the graph being built, and show it to the recorders.

    A graph hides its ops from the recorders outside it. They will see it as one op, later,
    when it is called.
    """
    stack = state.stack
    depth = len(stack)
    while depth and not stack[depth - 1].claims(inputs):
        depth -= 1
    node = stack[depth - 1].add(op, inputs, params) if depth else _run(op, inputs, params)
    for recorder in stack[depth:]:
        recorder.record(node)
    return node


def _run(op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
    if op.is_alias:
        return Node(op, inputs, params, Tensor(inputs[0]._value, inputs[0].spec), inputs[0].spec)
    values, specs = [], []
    for x in inputs:
        values.append(x._value)
        specs.append(x.spec)
    kernel = kernel_for(op, params, specs)
    if kernel.is_new and kernel.single:
        kernel.is_new = False
        for recorder in state.stack:
            recorder.expect(Node(op, inputs, params, stand_in(kernel.specs[0]), kernel.serial))
    result = kernel.run(*values)
    if kernel.single:
        return Node(op, inputs, params, Tensor(result, kernel.specs[0]), kernel.serial)
    return Node(op, inputs, params, tuple(map(Tensor, result, kernel.specs)), kernel.serial)


class Inline(Recorder):
    """Calls kernels as they are, so that they become part of whatever JAX is tracing."""

    inlines_jit = True

    def claims(self, inputs: Sequence[Tensor]) -> bool:
        return True

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
        arrays = op.kernel(*[interop.on_device(x._value) for x in inputs], **params)
        result = tuple(map(wrap, arrays)) if isinstance(arrays, tuple | list) else wrap(arrays)
        return Node(op, inputs, params, result)


def wrap(array: Any) -> Tensor:
    """A tensor around a JAX array or tracer."""
    array = interop.on_device(array)
    return Tensor(array, spec_of(array))


def stand_in(spec: Spec) -> Tensor:
    """A tensor that is yet to be computed. It is enough to compile a kernel for."""
    return Tensor(spec.struct(), spec)


def unwrap(x: Tensor) -> Any:
    """The JAX array or tracer in a tensor."""
    return interop.on_device(x._value)
