"""Speed only: summing a gradient over slices without forming each slice's own.

For weights that all slices share, a slice's gradient is an outer product as large as the weights.
The sum of those is one matrix product of their stacked factors. So the last steps of such a
gradient are taken out of the `vmap` or the loop, and done once for all slices.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from minigrad.engine import Tensor, lib
from minigrad.engine.dispatch import Node
from minigrad.graph.recording import building
from minigrad.ops.array.patterns import INPUT, Slice
from minigrad.ops.math.einstein import LETTERS, spell_out
from minigrad.ops.math.products import matmul_subscripts

_LINEAR = {"add", "subtract", "negative", "identity", "reshape", "transpose", "sum", "astype"}
_PRODUCTS = {"multiply", "matmul", "einsum"}

# What a step that was taken out gets for each input: its sum over the slices, its slices
# stacked, or the input as it is, because it is the same for all of them.
SUMMED, STACKED, SHARED = range(3)


class _Step(NamedTuple):
    node: Node
    forms: list[int]
    run: Callable[..., Tensor]


class BatchSums:
    """A plan for the sums of the `targets`, tensors of the slice being traced. Masks are OR-ed.

    The `vmap` or loop has to stack up the tensors in `needed`, and `finish` does the rest.
    """

    def __init__(self, targets: Sequence[Tensor]) -> None:
        self.graph = graph = building()
        self.steps: list[_Step] = []
        self._scattered = {node.outputs[0] for node in graph.nodes if node.op is lib.add_at}
        stacked: list[Tensor] = []
        open_sums = dict.fromkeys(targets)
        for node in reversed(graph.nodes):
            if node.outputs[0] in open_sums and (step := self._take_out(node)):
                del open_sums[node.result]
                self.steps.append(step)
                for x, form in zip(node.inputs, step.forms, strict=True):
                    if form == SUMMED:
                        open_sums[x] = None
                    elif form == STACKED:
                        stacked.append(x)
        self.plain_sums = list(open_sums)
        self.needed = list(dict.fromkeys(filter(graph.owns, [*self.plain_sums, *stacked])))

    def finish(self, batches: Sequence[Tensor], length: Any) -> Mapping[Tensor, Tensor]:
        """The sum of each target, given the stacked slices of what is `needed`."""
        stacked = dict(zip(self.needed, batches, strict=True))
        sums = {}
        for x in self.plain_sums:
            if x.dtype == bool:
                sums[x] = lib.any(stacked[x], 0) if x in stacked else x & (length != 0)
            else:
                sums[x] = lib.sum(stacked[x], 0) if x in stacked else x * length
        for node, forms, run in reversed(self.steps):
            pairs = zip(node.inputs, forms, strict=True)
            sums[node.result] = run(*[(sums, stacked, {x: x})[form][x] for x, form in pairs])
        return sums

    def _take_out(self, node: Node) -> _Step | None:
        """How to get the sum of this node's output from its inputs, if there is a way."""
        name, varies = node.op.name, list(map(self.graph.owns, node.inputs))

        def again(*inputs: Tensor) -> Tensor:
            return node.op.call(inputs, node.params)

        if not node.op.built_in or not node.inputs:
            return None
        if node.op is lib.not_equal and node.inputs[0] in self._scattered:
            # A mask, from the marks that `masks.py` scatters. Those never cancel.
            return _Step(node, [SUMMED, SHARED], again)
        all_floats = all(x.spec.differentiable for x in (*node.inputs, node.outputs[0]))
        fills = name == "full" and (node.inputs[0].dtype == bool) == (node.result.dtype == bool)
        if name == "logical_or" or fills or (name in _LINEAR and all_floats):
            return _Step(node, [SUMMED] * len(varies), again)
        if name in _PRODUCTS and all_floats and sum(varies) == 1:
            return _Step(node, [SUMMED if v else SHARED for v in varies], again)
        if name in _PRODUCTS and all_floats and (subscripts := _with_batch_letter(node, varies)):
            forms = [STACKED if v else SHARED for v in varies]
            return _Step(node, forms, lambda *xs: lib.einsum(subscripts, *xs))
        if name == "add_at" and all(varies[2:]) and _scatters_rows(node):
            return _Step(node, [SUMMED, *(STACKED if v else SHARED for v in varies[1:])], again)
        return None


def _with_batch_letter(node: Node, varies: Sequence[bool]) -> str | None:
    """A product as an einsum that also sums over the slices. None for a plain elementwise one."""
    if node.op is lib.einsum:
        terms, output = spell_out(node.params["subscripts"], node.inputs)
    elif node.op is lib.matmul:
        *terms, output = matmul_subscripts(*node.inputs)
    elif all(x.shape != node.result.shape for x in node.inputs):  # an outer product
        *terms, output = (LETTERS[: x.ndim][::-1] for x in (*node.inputs, node.result))
    else:
        return None
    batch = next(letter for letter in LETTERS if letter not in "".join(terms))
    return f"{','.join(batch * v + term for v, term in zip(varies, terms, strict=True))}->{output}"


def _scatters_rows(node: Node) -> bool:
    """Whether `add_at` indexes only its leading axes, so that a batch axis can go in front."""
    (x, values, *indices), pattern = node.inputs, node.params["pattern"]
    leading, rest = pattern[: len(indices)], pattern[len(indices) :]
    return (
        len({index.shape for index in indices}) == 1
        and all(item == INPUT for item in leading)
        and all(item is ... or isinstance(item, Slice) for item in rest)
        and values.ndim == indices[0].ndim + x.ndim - len(indices)
    )
