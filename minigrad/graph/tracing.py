"""From a Python function to a body, and what all the ops that hold a body have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from minigrad.engine import READS_MASK, Op, Tensor, as_tensor, lib
from minigrad.engine.backward import Cotangents, plan, sweep
from minigrad.engine.dispatch import unwrap
from minigrad.engine.forward import Tangents, forward
from minigrad.engine.masks import Cotangent
from minigrad.engine.spec import Spec
from minigrad.engine.state import setting, state
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Constant
from minigrad.graph.body import Body, freeze, limit_loops, needed_for
from minigrad.graph.recording import Recording
from minigrad.graph.symbol import Symbol


@dataclass
class Trace:
    """A traced function. Its body takes the leaves of the arguments, then `captured`."""

    body: Body
    captured: list[Tensor]
    outputs: list[Tensor]  # the leaves of what it returned
    tree: Any  # and their structure
    read: list[Tensor]

    @property
    def result(self) -> Any:
        """What the function returned, with symbols for leaves."""
        return jax.tree.unflatten(self.tree, self.outputs)

    def rebuild(self, leaves: Sequence[Tensor]) -> Any:
        """The function's result, with these leaves. A random key goes back to being JAX's."""
        if not all(isinstance(x.dtype, np.dtype) for x in leaves):
            leaves = [
                x if isinstance(x.dtype, np.dtype) or type(x) is Symbol else unwrap(x)
                for x in leaves
            ]
        return self.tree.unflatten(leaves)


def trace(
    f: Callable[..., Any], *specs: Any, recording: Recording | None = None, literals: bool = False
) -> Trace:
    """Call `f` on symbols with these trees of specs, and freeze what it does."""
    recording = recording or Recording()
    with recording:
        args = jax.tree.map(recording.placeholder, specs)
        leaves, tree = jax.tree.flatten(f(*args))
        outputs = [as_tensor(leaf) for leaf in leaves]
    nodes = needed_for(recording.nodes, outputs, keep_checks=True)
    body, captured = freeze(nodes, jax.tree.leaves(args), outputs, literals)
    return Trace(body, captured, outputs, tree, recording.read)


def tensors(tree: Any) -> Any:
    """The tree with a tensor for each leaf, none of them a mere operand."""

    def convert(leaf: Any) -> Tensor:
        x = as_tensor(leaf)
        return Tensor(x._value, x.spec) if type(x) is Constant else x

    return jax.tree.map(convert, tree)


def specs_of(tree: Any) -> Any:
    """The tree with each tensor's spec in its place."""
    return jax.tree.map(lambda x: x.spec, tree)


def describe(tree: Any) -> str:
    """A tree of tensors or specs as text for an error, such as `(float64[3], int64[])`."""
    return str(jax.tree.map(lambda x: x if isinstance(x, Spec) else x.spec, tree))


def body_op(kernel: Callable[..., Any]) -> Op:
    """Decorate the kernel of an op that holds a body."""
    op = Op(kernel, READS_MASK, kernel.__name__.strip("_"))
    op.built_in = True
    return op


def apply(op: Op, inputs: Sequence[Tensor], **params: Any) -> tuple[Tensor, ...]:
    """Call an op that holds a body."""
    if any(recorder.tracks(x) for recorder in state.stack for x in inputs):
        params = limit_loops(params)
    return op.call(tuple(inputs), params)


def cotangents(g: Sequence[Tensor | None], used: Sequence[Tensor | None]) -> list[Cotangent | None]:
    """A rule's `g` and `used`, put together again."""
    return [None if v is None else Cotangent(v, mask) for v, mask in zip(g, used, strict=True)]


def pull_back_body(
    body: Body, inputs: Sequence[Tensor], incoming: Cotangents, wanted: Sequence[int]
) -> list[Cotangent | None]:
    """Replay a body on a tape and sweep it. The rule of each op with a body is built on this."""
    xs = [lib.identity(x) if want else x for x, want in zip(inputs, wanted, strict=True)]
    sources = {x: want for x, want in zip(xs, wanted, strict=True) if want}
    with Tape(*sources) as tape:
        ys = body.replay(xs)
    seeds = [(y, c) for y, c in zip(ys, incoming, strict=True) if c]
    totals = sweep(plan(tape.nodes, sources), seeds, sources)
    return [totals.get(x) if x in sources else None for x in xs]


def push_forward_body(
    body: Body, inputs: Sequence[Tensor], tangents: Tangents
) -> tuple[Sequence[Tensor], Tangents]:
    """Replay a body in forward mode: its outputs, and their tangents."""
    return forward(lambda *xs: body.replay(xs), inputs, tangents)


def disable_jit() -> AbstractContextManager[None]:
    """In this block `jit`, `checkpoint`, `cond`, the loops and `vmap` run as plain Python.

    Every op then has values, for `print` or a debugger, and is a step of its own on a tape.

    >>> with mg.disable_jit():
    ...     mg.jit(lambda x: x if x > 0 else -x)(-2.0)
    tensor(2.)
    """
    return setting(plain_python=True)


def runs_as_python() -> bool:
    """Whether `disable_jit` is on, and there are values to run on."""
    if not state.plain_python:
        return False
    return not any(isinstance(recorder, Recording) for recorder in state.stack)
