"""The graph that users build, differentiate, print and run."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import NO_GRADIENT, Array, Op, Tensor, as_tensor, lib, require
from minigrad.engine.backward import gradients_of, plan
from minigrad.engine.listing import call_text
from minigrad.engine.masks import VALUE
from minigrad.engine.spec import make_spec
from minigrad.engine.state import setting, state
from minigrad.engine.tape import check_source, seeds_for
from minigrad.graph import passes
from minigrad.graph.body import Body, freeze, limit_loops, needed_for
from minigrad.graph.call import call_body, program_for
from minigrad.graph.draws import without_draws
from minigrad.graph.lengths import Lengths, names_in, substitute
from minigrad.graph.recording import PLACEHOLDER, Recording, building
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.symbol import GraphNode, Symbol
from minigrad.graph.tracing import describe, rebuild, tensors

_BODIES_KEPT = 32


class Graph(Recording):
    """Ops called in its block are not run but added to it, to be run later by XLA.

    >>> with mg.Graph() as graph:
    ...     x = mg.placeholder((None,), name="x")
    ...     slope = mg.gradients(mg.sum(x * x), x)
    >>> graph.run(slope, {x: [1.0, 2.0]})
    tensor([2., 4.])
    """

    def __init__(self) -> None:
        super().__init__(Lengths())
        self.inputs: tuple[Any, ...] | None = None  # set by `to_graph`, as trees of tensors
        self.outputs: Any = None
        self.replaced: dict[Tensor, Tensor] = {}  # what the passes put in each tensor's place
        self.declared: dict[Tensor, Any] = {}  # each placeholder's shape, as it was written
        self._names: dict[str, Tensor] = {}
        self._ancestors: list[Graph] = []
        self._body = functools.lru_cache(_BODIES_KEPT)(self._freeze)

    def owns(self, x: Tensor) -> bool:
        return type(x) is Symbol and (x.graph is self or x.graph in self._ancestors)

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> GraphNode:
        return super().add(op, tuple(map(self.resolve, inputs)), params)

    def resolve(self, x: Tensor) -> Tensor:
        """The tensor that stands for `x` in this graph: `x` itself, unless a pass replaced it."""
        while x in self.replaced:
            x = self.replaced[x]
        return x

    def __getitem__(self, name: str) -> Tensor:
        """The tensor of this name."""
        if name not in self._names:
            nodes = [node for graph in (*self._ancestors, self) for node in graph.nodes]
            self._names = {y.name: y for node in nodes for y in node.outputs if type(y) is Symbol}
        if name not in self._names:
            names = ", ".join(repr(n.name) for n in self.nodes if n.op is PLACEHOLDER)
            raise ValueError(f"The graph has no tensor named {name!r}. Its placeholders: {names}.")
        return self._names[name]

    def run(self, fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Any:
        """The values of a tree of tensors, given values for the placeholders that they need.

        Both may be named by strings. The run is one op, so tapes and transforms see through it.
        """
        leaves, tree = jax.tree.flatten(fetches)
        outside = tuple(itertools.takewhile(lambda recorder: recorder is not self, state.stack))
        with setting(stack=outside):  # so that it also runs from inside its own block
            for x in self.read:
                x.read("Building the graph")
            return rebuild(tree, call_body(*self._prepare(leaves, feeds or {}), "graph"))

    def __call__(self, *args: Any) -> Any:
        """Run a graph from `to_graph` on new arguments."""
        if self.inputs is None:
            raise TypeError(
                "Only a graph from mg.to_graph is callable. Use graph.run(fetches, feeds)."
            )
        inputs, tree = jax.tree.flatten(self.inputs)
        try:
            values = tree.flatten_up_to(args)
        except ValueError as error:
            raise TypeError(
                f"The graph takes the arguments {describe(self.inputs)}: {error}"
            ) from None
        return self.run(self.outputs, dict(zip(inputs, values, strict=True)))

    def stablehlo(self, fetches: Any = None, feeds: Mapping[Any, Any] | None = None) -> str:
        """The program that XLA receives for these fetches; by default, for the graph's results.

        Feeds are needed only to settle unknown lengths.
        """
        fed = {self._find(key): value for key, value in (feeds or {}).items()}
        for x in self.declared.keys() - fed.keys():
            if not names_in(x.shape):
                fed[x] = np.broadcast_to(np.zeros((), x.dtype), x.shape)
        wanted = self.results() if fetches is None else jax.tree.leaves(fetches)
        body, inputs = self._prepare(wanted, fed)
        program = program_for(body, inputs, "graph")
        return program.jitted.lower(*[x.spec.struct() for x in inputs]).as_text()

    def results(self) -> list[Tensor]:
        """The leaves of `outputs`; for a graph built by hand, the tensors that no node uses."""
        if self.outputs is not None:
            return [self.resolve(y) for y in jax.tree.leaves(self.outputs)]
        used = {x for node in self.nodes for x in node.inputs}
        return [y for node in self.nodes for y in node.outputs if y not in used]

    def optimize(self, outputs: Any = None) -> Graph:
        """A new graph, after each of `mg.passes`. Run it with the same tensors and names.

        Given `outputs`, it keeps only what those need.
        """
        graph = self.rewritten(self.nodes, {})
        if outputs is not None:
            graph.outputs = jax.tree.map(self._find, outputs)
        for simplify in passes.ALL:
            graph = simplify(graph)
        return graph

    def rewritten(self, nodes: Sequence[GraphNode], replaced: Mapping[Tensor, Tensor]) -> Graph:
        """A graph like this one, with other nodes. A pass ends by calling this."""
        graph = Graph()
        graph.nodes, graph.replaced = list(nodes), {**self.replaced, **replaced}
        graph.inputs, graph.outputs, graph.lengths = self.inputs, self.outputs, self.lengths
        graph.declared, graph._uses = dict(self.declared), dict(self._uses)
        graph.read, graph._ancestors = list(self.read), [*self._ancestors, self]
        return graph

    def _find(self, key: Any) -> Tensor:
        if isinstance(key, str):
            return self[key]
        if not isinstance(key, Tensor):
            raise TypeError(f"Name a graph's tensor by the tensor or a string, not {key!r:.60}.")
        if type(key) is Symbol and not self.owns(key):
            raise ValueError(f"The tensor '{key.name}' belongs to another graph.")
        return key

    def _prepare(
        self, fetches: Sequence[Any], feeds: Mapping[Any, Any]
    ) -> tuple[Body, list[Tensor]]:
        fed: dict[Any, Tensor] = {}
        for key, value in feeds.items():
            x = self._find(key)
            if type(x) is not Symbol or x in self.replaced:
                raise ValueError(f"{x!r} cannot be fed: it is no node of this graph.")
            if self.replaced and x not in self.declared:
                raise ValueError(
                    f"'{x.name}' is no placeholder, and the passes may have merged it with another "
                    "tensor. Feed it to the original graph."
                )
            if x in fed:
                raise ValueError(f"'{x.name}' is fed twice, by tensor and by name.")
            fed[x] = _convert_feed(x, value)
        shapes = [(x.name, self.declared.get(x, x.shape), value.shape) for x, value in fed.items()]
        lengths = tuple(self.lengths.bind(shapes).items())
        targets = tuple([self.resolve(self._find(key)) for key in fetches])
        body, captured = self._body(targets, tuple(fed), lengths, len(self.nodes))
        return body, [*fed.values(), *captured]

    def _freeze(
        self, targets: tuple[Tensor, ...], fed: tuple[Tensor, ...], lengths: Any, version: int
    ) -> tuple[Body, list[Tensor]]:
        nodes = needed_for(self.nodes, targets, fed, keep_checks=self.inputs is not None)
        body, captured = freeze(nodes, fed, targets, literals=True)
        unsettled = body.unknowns - dict(lengths).keys()
        unsettled |= names_in(tuple(self.lengths.equal.get(name) for name in unsettled))
        missing = [x for x in captured if self.owns(x)]
        missing = missing or [x for x in self.declared if names_in(x.shape) & unsettled][:1]
        if missing:
            names = ", ".join(f"'{x.name}' ({x.spec})" for x in missing if type(x) is Symbol)
            if not self.declared.keys() >= set(missing):
                raise ValueError(f"A pass has removed {names}. Fetch that from the original graph.")
            raise ValueError(f"These fetches need a feed for the placeholder {names}.")
        return substitute(body, dict(lengths)), captured

    def __str__(self) -> str:
        symbols = [y for node in self.nodes for y in node.outputs if type(y) is Symbol]
        names: dict[Tensor, str] = {y: y.name for y in symbols}
        lines = [
            f"{', '.join(f'{names[y]}: {y.spec}' for y in node.outputs)} = {call_text(node, names)}"
            for node in self.nodes
        ]
        if self.outputs is not None:
            lines.append(f"return {', '.join(names.get(y) or repr(y) for y in self.results())}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        lines = str(self).splitlines()
        if len(lines) > 60:
            lines[30:-30] = [f"... {len(lines) - 60} more lines; print(graph) shows all"]
        return "\n".join(lines) or "<empty graph>"


def _convert_feed(x: Symbol, value: Any) -> Tensor:
    try:
        fed = as_tensor(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"The feed for '{x.name}': {error}") from None
    if fed.dtype == x.dtype and (x.spec.weak or not fed.spec.weak):
        return fed
    both_integers = jnp.issubdtype(fed.dtype, np.integer) and jnp.issubdtype(x.dtype, np.integer)
    if not both_integers and not np.can_cast(fed.dtype, x.dtype, "same_kind"):
        raise TypeError(
            f"'{x.name}' holds {x.dtype}, but was fed {fed.dtype}, which does not fit. Feed it "
            f"{x.dtype}, or build the graph for {fed.dtype}: in to_graph, write 3.0 for 3."
        )
    if both_integers and not np.can_cast(fed.dtype, x.dtype):
        return _narrowed(fed, x.dtype, f"The feed for '{x.name}'")
    return lib.astype(fed, x.dtype)


def _narrow(x: Array, dtype: Any, what: str) -> Array:
    y = x.astype(dtype)
    fits = (y.astype(x.dtype) == x) & ((y < 0) == (x < 0))
    require(fits, ValueError, f"{what} holds an integer that does not fit in {dtype}.")
    return y


_narrowed = Op(_narrow, NO_GRADIENT, "narrow")
_narrowed.built_in = True


def placeholder(shape: Any, dtype: Any = np.float64, name: str | None = None) -> Tensor:
    """An input of the graph being built. A length may be None or a name, if not known yet.

    >>> with mg.Graph():
    ...     print(mg.placeholder(("batch", 3), name="x"))
    <symbolic tensor 'x': float64[batch, 3]>
    """
    graph = building()
    if not isinstance(graph, Graph):
        raise RuntimeError("A placeholder belongs to a graph: make it inside `with mg.Graph():`.")
    declared = graph.lengths.parse(shape)
    spec = make_spec(substitute(declared, graph.lengths.equal), jnp.dtype(dtype))
    x = graph.placeholder(spec, name or "placeholder")
    graph.declared[x] = declared
    return x


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Put the nodes made in this block under a name, as in `layer1/matmul`. Scopes nest."""
    with setting(scope=f"{state.scope}{name}/"):
        yield


def gradients(ys: Any, xs: Any, cotangents: Any = None) -> Any:
    """Add the nodes for the gradient of the sum of `ys`, and return it in the tree of `xs`."""
    sources, tree = jax.tree.flatten(xs)
    for x in sources:
        check_source(x)
    owners = [x.graph for x in jax.tree.leaves((ys, xs)) if type(x) is Symbol]
    if not owners:
        raise TypeError("mg.gradients is for a graph's tensors. For values use mg.Tape or mg.grad.")
    graph = building() or owners[0]
    for x in jax.tree.leaves((ys, xs)):
        if type(x) is Symbol and not graph.owns(x):
            raise ValueError(f"The tensor '{x.name}' belongs to another graph.")
    if isinstance(graph, Graph) and graph.replaced:
        raise ValueError("Add gradients before optimizing: the passes have merged some tensors.")
    with nullcontext() if graph in state.stack else graph:
        steps = plan(graph.nodes, dict.fromkeys(sources, VALUE))
        for node, _ in steps:
            node.params = limit_loops(node.params)
        return jax.tree.unflatten(tree, gradients_of(steps, seeds_for(ys, cotangents), sources))


def to_graph(f: Callable[..., Any], *args: Any) -> Graph:
    """The graph of `f` for arguments of these shapes and dtypes. It can be called like `f`.

    >>> print(mg.to_graph(lambda x: mg.sin(x) * 2.0, 1.0))
    x: float64[] = placeholder()
    sin: float64[] = sin(x)
    multiply: float64[] = multiply(sin, 2)
    return multiply
    """
    graph = Graph()

    def input_for(name: str, path: Any, x: Tensor) -> Tensor:
        symbol = graph.placeholder(x.spec, name + jax.tree_util.keystr(path))
        graph.declared[symbol] = x.shape
        return symbol

    named = zip(argument_names(f, len(args)), tensors(args), strict=True)
    with graph:
        inputs = tuple(jax.tree.map_with_path(functools.partial(input_for, n), a) for n, a in named)
        outputs = jax.tree.map(as_tensor, without_draws(f, Surroundings(f))(*inputs))
    graph.inputs, graph.outputs = inputs, outputs
    return graph


def argument_names(f: Callable[..., Any], count: int) -> list[str]:
    """Names for the first `count` positional arguments of `f`."""
    parameters = inspect.signature(f).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return (names + [f"x{i}" for i in range(len(names), count)])[:count]
