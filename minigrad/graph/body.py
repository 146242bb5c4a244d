"""A body: recorded nodes frozen into a function, with no tensors left in it.

Bodies that do the same are equal, so they can be the params of an op and share its compiled kernel.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from minigrad.engine import Array, Op, Tensor, as_tensor
from minigrad.engine.dispatch import dispatch
from minigrad.engine.linearity import FREE, spread
from minigrad.engine.tensor import Constant
from minigrad.graph.lengths import names_in, substitute
from minigrad.graph.recording import PLACEHOLDER
from minigrad.graph.symbol import GraphNode

# XLA fuses a chain of elementwise ops into one loop, in time that grows much faster than the chain.
_LONGEST_FUSED_CHAIN = 60

Params = dict[str, Any]


class Step(NamedTuple):
    """An op and where its inputs are. Slots count the inputs, the literals, then all outputs."""

    op: Op
    params: tuple[tuple[str, Any], ...]
    inputs: tuple[int, ...]
    output_count: int


class Body:
    """A function from a list of `arity` inputs to a list of outputs."""

    def __init__(
        self,
        arity: int,
        literals: tuple[Any, ...],
        steps: tuple[Step, ...],
        outputs: tuple[int, ...],
    ) -> None:
        self.arity, self.literals, self.steps, self.outputs = arity, literals, steps, outputs
        self._key = (arity, repr(literals), steps, outputs)  # by repr, as 1 == 1.0 and nan != nan
        self._hash = hash(self._key)
        inner = [value for step in steps for _, value in step.params if isinstance(value, Body)]
        self.total_steps: int = len(steps) + sum(body.total_steps for body in inner)
        self.built_in: bool = all(s.op.built_in for s in steps) and all(b.built_in for b in inner)

    def evaluate(self, arrays: Sequence[Array]) -> list[Array]:
        """Run the kernels on JAX arrays. This is what XLA compiles."""
        slots = [*arrays, *map(jnp.asarray, self.literals)]
        depths = [0] * len(slots)
        for op, params, inputs, _ in self.steps:
            result = op.kernel(*[slots[i] for i in inputs], **dict(params))
            results = list(result) if isinstance(result, tuple | list) else [result]
            depth = 1 + max((depths[i] for i in inputs), default=0)
            if depth > _LONGEST_FUSED_CHAIN:
                results, depth = jax.lax.optimization_barrier(results), 0
            slots += results
            depths += [depth] * len(results)
        return [slots[i] for i in self.outputs]

    def replay(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Call the ops on tensors, so that the recorders see them."""
        slots = [*inputs, *map(as_tensor, self.literals)]
        for op, params, places, _ in self.steps:
            slots += dispatch(op, tuple([slots[i] for i in places]), dict(params)).outputs
        return [slots[i] for i in self.outputs]

    def spread(self, marks: Sequence[int]) -> list[int]:
        """How each output depends on a rule's `g`, given how the inputs do. See `linearity.py`."""
        slots = [*marks] + [FREE] * len(self.literals)
        for op, params, inputs, count in self.steps:
            slots += spread(op, dict(params), [slots[i] for i in inputs], count)
        return [slots[i] for i in self.outputs]

    def returning(self, outputs: Iterable[int]) -> Body:
        """The same steps, with these slots as the outputs."""
        slots = tuple(outputs)
        return self if slots == self.outputs else Body(self.arity, self.literals, self.steps, slots)

    def with_params(self, change: Callable[[Params], Params]) -> Body:
        """The same steps, with `change` applied to the params of each."""
        steps = tuple(s._replace(params=tuple(change(dict(s.params)).items())) for s in self.steps)
        return self if steps == self.steps else Body(self.arity, self.literals, steps, self.outputs)

    def with_lengths(self, lengths: Mapping[str, Any]) -> Body:
        """The body with these unknown lengths filled in."""
        return self.with_params(
            lambda params: {k: substitute(v, lengths) for k, v in params.items()}
        )

    @functools.cached_property
    def unknowns(self) -> frozenset[str]:
        """The names of the unknown lengths in its params."""
        return names_in(tuple(value for step in self.steps for _, value in step.params))

    @functools.cached_property
    def dependencies(self) -> list[set[int]]:
        """For each output, the inputs that a gradient could reach from it."""
        bits = [1 << i for i in range(self.arity)] + [0] * len(self.literals)
        for op, _, inputs, output_count in self.steps:
            reach = functools.reduce(operator.or_, [bits[i] for i in inputs], 0)
            bits += [reach if op.differentiable else 0] * output_count
        return [{i for i in range(self.arity) if bits[slot] >> i & 1} for slot in self.outputs]

    @functools.cached_property
    def limited(self) -> Body:
        """The body with a limit on each of its loops."""
        return self.with_params(limit_loops)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Body) and self._key == other._key

    def __repr__(self) -> str:
        return f"<{self.total_steps} ops>"


def limit_loops(params: Params) -> Params:
    """An op's params once it is known to be differentiated: its loops may not run for ever."""
    changed = {name: v.limited if isinstance(v, Body) else v for name, v in params.items()}
    return changed | {"limited": True} if "limited" in params else changed


def needed_for(
    nodes: Sequence[GraphNode],
    outputs: Iterable[Tensor],
    given: Iterable[Tensor] = (),
    keep_checks: bool = False,
) -> list[GraphNode]:
    """The nodes that the outputs depend on, when the `given` tensors need no computing.

    A gradient keeps the checks of the ops that it came from; `keep_checks` keeps all checks.
    """
    given, needed = set(given), set(outputs)
    origins: set[Any] = set()
    kept = []
    for node in reversed(nodes):
        useful = any(y in needed and y not in given for y in node.outputs)
        if useful or (node.checked and (keep_checks or node in origins)):
            kept.append(node)
            needed.update(node.inputs)
            origins.add(node.origin)
        elif node in origins:
            origins.add(node.origin)
    return kept[::-1]


def freeze(
    nodes: Sequence[GraphNode],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    literals: bool = False,
) -> tuple[Body, list[Tensor]]:
    """The nodes as a body, and the tensors that they capture, which follow `inputs` in a call.

    With `literals`, Python numbers are written into the body, where XLA can simplify around
    them. Otherwise they are captured like the rest, and may change without a new compilation.
    """
    nodes = [node for node in nodes if node.op is not PLACEHOLDER]
    inside = {*inputs, *(y for node in nodes for y in node.outputs)}
    used = [*(x for node in nodes for x in node.inputs), *outputs]
    outer = {x: literals and _is_number(x) for x in used if x not in inside}
    captured = [x for x, is_literal in outer.items() if not is_literal]
    numbers = [x for x, is_literal in outer.items() if is_literal]

    order = [*inputs, *captured, *numbers, *(y for node in nodes for y in node.outputs)]
    slots = {x: i for i, x in reversed(list(enumerate(order)))}  # an input wins over its node
    steps = [
        Step(n.op, tuple(n.params.items()), tuple([slots[x] for x in n.inputs]), len(n.outputs))
        for n in nodes
    ]
    values = tuple(x.peek().item() for x in numbers)
    body = Body(len(inputs) + len(captured), values, tuple(steps), tuple(slots[y] for y in outputs))
    return body, captured


def _is_number(x: Tensor) -> bool:
    return type(x) is Constant and x.spec.weak and not x.shape
