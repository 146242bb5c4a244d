"""From a Python function to a body, and what all the ops that hold a body have in common."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import READS_MASK, Op, ShapeError, Tensor, as_tensor, lib
from minigrad.engine.backward import Cotangents, plan, sweep
from minigrad.engine.dispatch import unwrap
from minigrad.engine.linearity import BENT
from minigrad.engine.masks import MASK, Cotangent
from minigrad.engine.spec import Spec
from minigrad.engine.state import setting, state
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Constant, renamed, same_shape
from minigrad.graph.body import Body, freeze, limit_loops, needed_for
from minigrad.graph.recording import Recording, building
from minigrad.graph.saving import costly, reuse
from minigrad.graph.symbol import Symbol


@dataclass
class Trace:
    """A traced function. Its body takes the leaves of the arguments, then `captured`."""

    body: Body
    captured: list[Tensor]
    outputs: list[Tensor]  # the leaves of what it returned
    tree: Any  # and their structure
    read: list[Tensor]
    costly: dict[int, Tensor]  # by their slots in the body; see `saving.py`

    def rebuild(self, leaves: Sequence[Tensor]) -> Any:
        """The function's result, with these leaves. Any further ones were saved for a gradient."""
        return rebuild(self.tree, leaves[: len(self.outputs)])

    @functools.cached_property
    def saving(self) -> Body:
        """The body, also returning its costly results."""
        return self.body.returning([*self.body.outputs, *self.costly])


def rebuild(tree: Any, leaves: Sequence[Tensor]) -> Any:
    """A result from its leaves. A random key that has a value goes back to being JAX's."""
    return tree.unflatten(
        [unwrap(x) if x.spec.is_key and type(x) is not Symbol else x for x in leaves]
    )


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
    extra = costly(nodes, outputs)
    body, captured = freeze(nodes, jax.tree.leaves(args), outputs + extra, literals)
    own, slots = body.outputs[: len(outputs)], body.outputs[len(outputs) :]
    recording.nodes.clear()  # they and their symbols form a cycle, which would keep tensors alive
    by_slot = dict(zip(slots, extra, strict=True))
    return Trace(body.returning(own), captured, outputs, tree, recording.read, by_slot)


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
    op.built_in, op.spread_marks = True, _spread_through_bodies
    return op


def _spread_through_bodies(marks: list[int], params: dict[str, Any]) -> list[int]:
    """The inputs before the body's own decide what runs, and so does a `while_loop`'s condition."""
    bodies = [value for value in params.values() if isinstance(value, Body)]
    is_while, first = "max_steps" in params, len(marks) - bodies[0].arity
    carried = len(bodies[0].outputs) - 1 if is_while else params.get("carried", 0)
    deciders, marks = marks[:first], marks[first:]
    while True:
        outputs = list(map(max, zip(*(body.spread(marks) for body in bodies), strict=True)))
        carry = list(map(max, marks[:carried], outputs))
        if carry == marks[:carried]:
            break
        marks[:carried] = carry
    if any(deciders) or (is_while and outputs[-1]):
        return [BENT] * len(outputs)
    return carry + outputs[carried:]


def apply(op: Op, inputs: Sequence[Tensor], **params: Any) -> tuple[Tensor, ...]:
    """Call an op that holds a body."""
    if state.stack and any(recorder.tracks(x) for recorder in state.stack for x in inputs):
        params = limit_loops(params)
    return op.call(tuple(inputs), params)


def cotangents(g: Sequence[Tensor | None], used: Sequence[Tensor | None]) -> list[Cotangent | None]:
    """A rule's `g` and `used`, put together again."""
    return [None if v is None else Cotangent(v, mask) for v, mask in zip(g, used, strict=True)]


def pull_back_through(
    f: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    inputs: Sequence[Tensor],
    incoming: Cotangents,
    wanted: Sequence[int],
    saved: Sequence[Tensor | None] = (),
) -> list[Cotangent | None]:
    """Run `f`, which replays a body, on a tape, and sweep that. Each body's rule comes to this.

    `saved` has the results of `f`, as far as they are still known from the first run.
    """
    xs = [renamed(x) if want else x for x, want in zip(inputs, wanted, strict=True)]
    sources = {x: want for x, want in zip(xs, wanted, strict=True) if want}
    with Tape(*sources) as tape:
        ys = f(xs)
    seeds = [(y, c) for y, c in zip(ys, incoming, strict=True) if c]
    totals = sweep(plan(tape.nodes, sources), seeds, sources)
    reuse(ys, saved)
    return [totals.get(x) if x in sources else None for x in xs]


def filled(part: Cotangent | None, x: Tensor, want: int) -> Cotangent:
    """A contribution for `x` in one fixed form, as all branches and all steps must give it."""
    value, used = part or (lib.zeros_like(x), None)
    if want != MASK:
        return Cotangent(value)
    return Cotangent(value, lib.full(x.shape, part is not None, bool) if used is None else used)


def condition(value: Any, what: str) -> Tensor:
    """`value` as a tensor, which must be one boolean."""
    x = as_tensor(value)
    if x.dtype != bool or x.shape:
        raise ShapeError(
            f"{what} must be a boolean scalar, bool[], but it is {x.spec}. Write a comparison such "
            "as x > 0, and reduce an array with mg.any or mg.all; mg.where picks per element."
        )
    return x


def common_dtype(a: Tensor, b: Tensor) -> Any:
    """The dtype that both can have, if they are alike but for a Python number's weak type."""
    if not same_shape(a, b):
        return None
    if a.dtype == b.dtype:
        return a.dtype
    dtype = jnp.result_type(*(x.dtype.type(0).item() if x.spec.weak else x.dtype for x in (a, b)))
    return dtype if all(x.spec.weak or x.dtype == dtype for x in (a, b)) else None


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
    return state.plain_python and not building()
