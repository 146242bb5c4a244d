"""Passes: each takes a graph and returns a simpler one with the same values and gradients.

`graph.optimize()` runs them all. They are here to be read and watched; XLA does as much
and more to whatever it is given.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.state import setting
from minigrad.engine.tensor import Constant
from minigrad.graph.body import needed_for
from minigrad.graph.lengths import names_in
from minigrad.graph.recording import PLACEHOLDER
from minigrad.graph.symbol import GraphNode

if TYPE_CHECKING:
    from minigrad.graph.graph import Graph

__all__ = ["apply_identities", "fold_constants", "merge_common_subexpressions", "remove_dead_nodes"]

_LARGEST_FOLDED = 10_000  # elements; a bigger constant is cheaper to make than to keep

# For each op, the constant that leaves its other operand as it is, and where it may stand.
# Multiplying by 0 is not here: x * 0 is NaN if x is, and dropping that would hide a fault.
_NEUTRAL = {
    "add": (0, [0, 1]),
    "subtract": (0, [1]),
    "multiply": (1, [0, 1]),
    "divide": (1, [1]),
    "power": (1, [1]),
}
_ONLY_RESHAPE = {"identity", "reshape", "broadcast_to", "astype"}


def _rewrite(graph: Graph, simplify: Callable[[GraphNode], Sequence[Tensor] | None]) -> Graph:
    """Visit the nodes in order. Where `simplify` returns tensors, they replace a node's outputs."""
    nodes, replaced = [], dict[Tensor, Tensor]()
    for old in graph.nodes:
        node = old
        if any(x in replaced for x in old.inputs):
            node = copy.copy(old)
            node.inputs = tuple(replaced.get(x, x) for x in old.inputs)
        better = None if node.op is PLACEHOLDER else simplify(node)
        if better is None:
            nodes.append(node)
        else:
            replaced.update(zip(node.outputs, better, strict=True))
    return graph.rewritten(nodes, replaced)


def fold_constants(graph: Graph) -> Graph:
    """Compute now whatever depends only on numbers and NumPy arrays.

    A tensor that the graph closes over is no constant: a tape may yet ask for its gradient.
    """

    def fold(node: GraphNode) -> Sequence[Tensor] | None:
        if node.checked or any(type(x) is not Constant for x in node.inputs):
            return None
        if names_in(tuple(node.params.values())) or any(
            y.size > _LARGEST_FOLDED for y in node.outputs
        ):
            return None
        with setting(stack=()):
            result = node.op.call(node.inputs, node.params)
        return [Constant(y._value, y.spec) for y in (result if type(result) is tuple else [result])]

    return _rewrite(graph, fold)


def apply_identities(graph: Graph) -> Graph:
    """Drop steps that change nothing: x + 0, x * 1, x / 1, x ** 1, a reshape to the same shape."""
    tensors = [x for node in graph.nodes for x in node.inputs + node.outputs]
    one_precision = len({x.dtype for x in tensors if x.spec.differentiable}) == 1

    def alike(a: Tensor, b: Tensor) -> bool:
        # A Python number gives way to float32, which matters only if the graph has some.
        ignore_weakness = one_precision and a.spec.differentiable
        return a.spec is b.spec or (ignore_weakness and (a.shape, a.dtype) == (b.shape, b.dtype))

    def unchanged_input(node: GraphNode) -> Sequence[Tensor] | None:
        if not node.op.built_in:  # an overridden op matters for its rule
            return None
        kept = node.inputs[0] if node.op.name in _ONLY_RESHAPE else None
        neutral, places = _NEUTRAL.get(node.op.name, (0, []))
        for i in places:
            if type(node.inputs[i]) is Constant and np.all(node.inputs[i].peek() == neutral):
                kept = node.inputs[1 - i]
        return [kept] if kept is not None and alike(kept, node.result) else None

    return _rewrite(graph, unchanged_input)


def merge_common_subexpressions(graph: Graph) -> Graph:
    """Compute once what the same op does twice to the same inputs."""
    seen: dict[Hashable, GraphNode] = {}

    def identify(x: Tensor) -> Hashable:
        is_array = type(x) is Constant and not x.spec.is_key
        return (x.spec, x.peek().tobytes()) if is_array else x.serial

    def earlier_twin(node: GraphNode) -> Sequence[Tensor] | None:
        twin = seen.setdefault((node.op, *node.params.values(), *map(identify, node.inputs)), node)
        return None if twin is node else twin.outputs

    return _rewrite(graph, earlier_twin)


def remove_dead_nodes(graph: Graph) -> Graph:
    """Drop the nodes that no output needs. Placeholders stay, and so do checks on values."""
    live = set(needed_for(graph.nodes, graph.results(), keep_checks=True))
    return graph.rewritten([n for n in graph.nodes if n in live or n.op is PLACEHOLDER], {})


ALL = (fold_constants, apply_identities, merge_common_subexpressions, remove_dead_nodes)
