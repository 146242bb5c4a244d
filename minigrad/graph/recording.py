"""Recording ops without running them. This is how every graph and body is built."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from minigrad.engine import NO_GRADIENT, Op, Shape, ShapeError, Tensor
from minigrad.engine.errors import SymbolError
from minigrad.engine.kernels import Program, kernel_for
from minigrad.engine.spec import Spec, make_spec
from minigrad.engine.state import Recorder, state
from minigrad.graph.lengths import Lengths, assume_shape, names_in, substitute
from minigrad.graph.symbol import GraphNode, Symbol

PLACEHOLDER = Op(lambda: None, NO_GRADIENT, "placeholder")
_FROM_JAX_ON_LENGTHS = re.compile("dim_as_value|Symbolic dimension|_DimExpr")


class Recording(Recorder):
    """Claims every op called in its block, and makes a node with symbols for outputs.

    A node's inputs may be any tensors. Those from outside are *captured*: they become hidden
    inputs when the nodes are run, so a gradient can still reach them.
    """

    inlines_jit = True

    def __init__(self, lengths: Lengths | None = None) -> None:
        self.nodes: list[GraphNode] = []
        self.lengths: Lengths = lengths or (outer.lengths if (outer := building()) else Lengths())
        self.read: list[Tensor] = []  # outer tensors whose values Python took meanwhile
        self._uses: dict[str, int] = {}

    def owns(self, x: Tensor) -> bool:
        """Whether `x` is one of this recording's symbols."""
        return type(x) is Symbol and x.graph is self

    def claims(self, inputs: Sequence[Tensor]) -> bool:
        return True

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> GraphNode:
        for x in inputs:
            if type(x) is Symbol and not self.owns(x) and x.graph not in state.stack:
                x.refuse_outside()
        try:
            kernel = _infer(op, inputs, params, self.lengths.equal)
        except ShapeError:
            shapes = [x.shape for x in inputs] + _shapes_among(params)
            shapes = [substitute(shape, self.lengths.equal) for shape in shapes]
            solution = self.lengths.unify(
                shapes, lambda more: self._works(op, inputs, params, more)
            )
            if not solution:
                raise
            inputs = tuple(_in_shape(x, substitute(x.shape, solution)) for x in inputs)
            params = {name: substitute(value, solution) for name, value in params.items()}
            kernel = _infer(op, inputs, params, self.lengths.equal)
        name = params.get("label", op.name)
        if isinstance(state.origin, GraphNode):
            name = f"gradients/{state.origin.name}/{name}"
        return self._append(op, inputs, params, name, kernel.specs, kernel.single, kernel.checked)

    def placeholder(self, spec: Spec, name: str = "input") -> Symbol:
        """A symbol whose value is supplied when the nodes are run."""
        return self._append(PLACEHOLDER, (), {}, name, [spec], single=True, checked=False).result

    def equate(self, a: Shape, b: Shape) -> None:
        self.lengths.unify([a, b], lambda equal: substitute(a, equal) == substitute(b, equal))

    def on_read(self, tensor: Tensor, how: str) -> bool:
        self.read.append(tensor)
        return False

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        error: Any = exception[1]
        if not isinstance(error, ShapeError) and _FROM_JAX_ON_LENGTHS.search(str(error)):
            raise SymbolError(
                "An unknown length was used as a number. In your own code, make it a tensor first: "
                "n = mg.tensor(x.shape[0]). If an op or its rule needs it, give that length in the "
                "placeholder, or use mg.jit, which traces for each shape."
            ) from error

    def _works(self, op: Op, inputs: Sequence[Tensor], params: Any, more: dict[str, Any]) -> bool:
        equal = {name: substitute(value, more) for name, value in self.lengths.equal.items()}
        try:
            _infer(op, inputs, params, equal | more)
        except ShapeError:
            return False
        return True

    def _append(
        self,
        op: Op,
        inputs: tuple[Tensor, ...],
        params: dict[str, Any],
        name: str,
        specs: Sequence[Spec],
        single: bool,
        checked: bool,
    ) -> GraphNode:
        name = self._unique(state.scope + name)
        outputs = [Symbol(self, name if single else f"{name}:{i}", s) for i, s in enumerate(specs)]
        self.lengths.tensors += [y for y in outputs if names_in(y.shape)]
        node = GraphNode(op, inputs, params, outputs[0] if single else tuple(outputs))
        node.name, node.checked = name, checked
        self.nodes.append(node)
        return node

    def _unique(self, wish: str) -> str:
        name = wish
        while name in self._uses:
            self._uses[wish] += 1
            name = f"{wish}_{self._uses[wish]}"
        self._uses[name] = 0
        return name


def building() -> Any:
    """The innermost recording that is open, or None."""
    return next((r for r in reversed(state.stack) if isinstance(r, Recording)), None)


def _infer(
    op: Op, inputs: Sequence[Tensor], params: dict[str, Any], equal: Mapping[str, Any]
) -> Program:
    """JAX traces the kernel on shapes alone, so no op needs a shape rule."""
    specs = [x.spec for x in inputs]
    if equal:
        specs = [make_spec(substitute(s.shape, equal), s.dtype, s.weak) for s in specs]
        params = {name: substitute(value, equal) for name, value in params.items()}
    return kernel_for(op, params, specs)


def _in_shape(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else assume_shape(x, shape)


def _shapes_among(params: dict[str, Any]) -> list[Any]:
    return [params["shape"]] if isinstance(params.get("shape"), tuple) else []
