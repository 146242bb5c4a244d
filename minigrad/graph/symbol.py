"""A graph's tensors and nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from minigrad.engine import Tensor
from minigrad.engine.dispatch import Node
from minigrad.engine.errors import SymbolError
from minigrad.engine.interop import refuse_jax
from minigrad.engine.spec import Spec
from minigrad.engine.state import state
from minigrad.engine.tensor import serials

if TYPE_CHECKING:
    from minigrad.graph.recording import Recording


class Symbol(Tensor):
    """A tensor of a graph: it has a name, a shape and a dtype, but no value."""

    __slots__ = ("graph", "name")

    def __init__(self, graph: Recording, name: str, spec: Spec) -> None:
        self.graph, self.name, self.spec, self.serial = graph, name, spec, next(serials)

    @property
    def _value(self) -> Any:
        if self.graph not in state.stack:
            self.refuse_outside()
        raise SymbolError(
            f"'{self.name}' is a symbolic tensor: it has no value while its graph is being built "
            "(by mg.Graph, jit, vmap, cond or a loop). Use minigrad's ops on it and return it, "
            "or keep it a Python value with mg.jit's static_argnums."
        )

    def refuse_outside(self) -> NoReturn:
        """Raise the error for a symbol that has strayed from its graph."""
        raise SymbolError(
            f"The symbolic tensor '{self.name}' is used outside its graph, and has no value. "
            "Get one with graph.run(tensor, feeds), add ops inside `with graph:`, or return "
            "it from the function that was traced."
        )

    def __bool__(self) -> bool:
        if self.graph not in state.stack:
            self.refuse_outside()
        raise SymbolError(
            f"Python's `if`, `while`, `and` and `or` need a value, and '{self.name}' has none "
            "until its graph runs. Use mg.cond or mg.where to branch, mg.while_loop to loop, "
            "and & or | to combine conditions. A setting can go in mg.jit's static_argnums."
        )

    @property
    def __jax_array__(self) -> NoReturn:
        """`jax.random` looks for this on a key, which is our chance to point to `mg.random`."""
        if self.spec.is_key or (self.dtype == "uint32" and self.shape == (2,)):
            refuse_jax(self)
        raise AttributeError("__jax_array__")

    def __repr__(self) -> str:
        return f"<symbolic tensor '{self.name}': {self.spec}>"

    def __format__(self, format_spec: str) -> str:
        return repr(self)

    __str__ = __repr__


class GraphNode(Node):
    """A node with a name. `checked` says that its kernel checks values when it runs."""

    __slots__ = ("checked", "name")

    name: str
    checked: bool

    def __repr__(self) -> str:
        return f"<node '{self.name}': {self.label}>"
