"""Speed only: saving a body's costly results, so that its gradient need not repeat them.

The rule of a call, a branch or a loop replays the body. Elementwise work is nearly free to repeat,
but a matrix product is not. So a body that is on a tape also returns those results, and whatever
a body has returned, its rule reuses. They are outputs like any other, so higher orders just work.
"""

from __future__ import annotations

from collections.abc import Sequence

from minigrad.engine import OPAQUE, READS_MASK, Tensor
from minigrad.engine.state import state
from minigrad.engine.tape import Tape
from minigrad.graph.body import Body
from minigrad.graph.recording import building
from minigrad.graph.symbol import GraphNode


def on_a_tape(inputs: Sequence[Tensor]) -> bool:
    """Whether an op on these inputs is recorded for a backward sweep."""
    return any(isinstance(r, Tape) and any(map(r.tracks, inputs)) for r in state.stack)


def costly(nodes: Sequence[GraphNode], outputs: Sequence[Tensor]) -> list[Tensor]:
    """The results that are worth saving, besides the outputs.

    An op that holds a body is left out: it may be a `checkpoint`, which is there to be repeated.
    """
    returned = set(outputs)
    return [
        y
        for node in nodes
        if node.op.kind in (OPAQUE, READS_MASK)
        and not any(isinstance(value, Body) for value in node.params.values())
        for y in node.outputs
        if y not in returned
    ]


def reuse(replayed: Sequence[Tensor], saved: Sequence[Tensor | None]) -> None:
    """In the gradient being traced, read what was saved in place of what was computed again."""
    graph = building()
    pairs = zip(replayed, saved, strict=False)
    same = {y: old for y, old in pairs if old is not None and old.spec is y.spec and graph.owns(y)}
    for node in graph.nodes if same else ():
        node.inputs = tuple([same.get(x, x) for x in node.inputs])
