"""`custom_gradient`: a function that brings its own rule.

The recorders see one node, from the arguments to the results. The body's own steps matter only
at higher orders, because the rule may use the body's intermediates.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from minigrad.engine import OPAQUE, Array, Op, Tensor, as_tensor, lib
from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError, SymbolError
from minigrad.engine.linearity import LinearTape
from minigrad.engine.state import Recorder, setting, state
from minigrad.engine.tensor import Constant, renamed, serials
from minigrad.graph.body import Body, freeze, needed_for
from minigrad.graph.recording import Recording
from minigrad.graph.symbol import Symbol
from minigrad.graph.tracing import apply


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that returns `(value, rule)`.

    `rule(g)` gets the cotangent of the value and returns the gradient for the argument, or a
    tuple of them if there are several. It may use whatever the body computed.

    >>> @mg.custom_gradient
    ... def log1pexp(x):
    ...     return mg.log(1 + mg.exp(x)), lambda g: g / (1 + mg.exp(-x))
    >>> mg.grad(log1pexp)(1000.0)
    tensor(1.)
    """
    name = getattr(f, "__name__", "custom_gradient")
    eager_op = _EagerOp(f, OPAQUE, name)
    eager_op.joint_rule(lambda g, y, *inputs, _run, wanted: _run.pull_back(g, wanted))

    @functools.wraps(f)
    def with_rule(*args: Any, **kwargs: Any) -> Any:
        call = _Call(f, name, args, kwargs)
        if not any(recorder.claims(call.inputs) for recorder in state.stack):
            run = _EagerRun(call, eager_op)
            if not any(type(y) is Symbol for y in run.outputs):  # as if it closed over vmap's slice
                return run.finish()
        return _call_traced(call)

    return with_rule


class _Call:
    """The arguments of one call. Arrays and floats are its `inputs`; the rest are settings."""

    def __init__(self, f: Callable[..., Any], name: str, args: Any, kwargs: Any) -> None:
        self.f, self.name, self.args, self.kwargs = f, name, args, kwargs
        self.leaves, self.tree = jax.tree.flatten(args)
        numeric = Tensor | float | complex | np.ndarray | np.generic | jax.Array
        self.places = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, numeric)]
        self.inputs = [as_tensor(self.leaves[i]) for i in self.places]

    def arguments(self, inputs: Sequence[Tensor]) -> Any:
        """The positional arguments, with other tensors for the inputs."""
        new = dict(zip(self.places, inputs, strict=True))
        return self.tree.unflatten([new.get(i, leaf) for i, leaf in enumerate(self.leaves)])

    def run_body(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], Any, Callable[..., Any]]:
        """The leaves of the value, its structure, and the rule."""
        start = next(serials)
        result = self.f(*self.arguments(inputs), **self.kwargs)
        if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
            raise TypeError(
                f"'{self.name}' has a custom gradient, so it must return (value, rule)."
            )
        leaves, tree = jax.tree.flatten(result[0])
        outputs: list[Tensor] = []
        for y in map(as_tensor, leaves):  # each must be a new tensor of its own
            is_new = (
                y.serial > start and type(y) is not Constant and all(y is not z for z in outputs)
            )
            outputs.append(y if is_new else renamed(y))
        return outputs, tree, result[1]

    def run_rule(self, rule: Callable[..., Any], g: Any) -> list[Any]:
        """What the rule returns for each input."""
        parts = rule(g)
        lone_tuple = (
            type(parts) is tuple and len(parts) == 1 and not isinstance(self.args[0], tuple)
        )
        parts = [parts] if len(self.args) == 1 and not lone_tuple else parts
        if not isinstance(parts, tuple | list) or len(parts) != len(self.args):
            raise GradientError(
                f"The rule of '{self.name}' must return a tuple of {len(self.args)} gradients, "
                "one for each argument."
            )
        flat: list[Any] = []
        for arg, part in zip(self.args, parts, strict=True):
            tree = jax.tree.structure(arg)
            try:
                flat += [None] * tree.num_leaves if part is None else tree.flatten_up_to(part)
            except ValueError as error:
                message = f"The rule of '{self.name}' must return a tree like its argument: {error}"
                raise GradientError(message) from None
        return [flat[i] for i in self.places]


def _closure_error(name: str) -> GradientError:
    return GradientError(
        f"'{name}' closes over a tensor that is being differentiated, and its rule gives no "
        "gradient for that. Pass it as a positional argument, or wrap it in mg.stop_gradient."
    )


def _zeros_for_unused(g: Sequence[Tensor | None], outputs: Sequence[Tensor]) -> list[Tensor]:
    return [lib.zeros_like(y) if part is None else part for part, y in zip(g, outputs, strict=True)]


class _EagerRun(Recorder):
    """Runs the body on values, out of the other recorders' sight, and keeps its steps."""

    def __init__(self, call: _Call, op: Op) -> None:
        self.call, self.op = call, op
        self.inputs = tuple(map(renamed, call.inputs))
        self.nodes: list[Node] = []
        self.read_raw = False
        self.closed_over: dict[Tensor, None] = {}  # in order
        self._start = min([next(serials), *(x.serial for x in self.inputs)])
        self._hidden = [r for r in state.stack if not isinstance(r, Recording)]
        with setting(stack=(*[r for r in state.stack if isinstance(r, Recording)], self)):
            self.outputs, self.tree, self.rule = call.run_body(self.inputs)
        self._hidden = []

    def _note_closure(self, x: Tensor) -> None:
        if x.serial < self._start and x.spec.differentiable and type(x) is not Constant:
            if any(recorder.tracks(x) for recorder in self._hidden):
                raise _closure_error(self.call.name)
            self.closed_over[x] = None  # somebody may yet want its gradient

    def record(self, node: Node) -> None:
        if node.op.differentiable:
            for x in node.inputs:
                self._note_closure(x)
            self.nodes.append(node)

    def on_read(self, tensor: Tensor, how: str) -> bool:
        self._note_closure(tensor)
        self.read_raw |= tensor.serial >= self._start and tensor.spec.differentiable
        return True

    def finish(self) -> Any:
        """Show the recorders the one node, and return the value."""
        node = Node(self.op, (*self.inputs, *self.closed_over), {"_run": self}, tuple(self.outputs))
        for recorder in state.stack:
            recorder.record(node)
        return self.tree.unflatten(self.outputs)

    def pull_back(self, g: Sequence[Tensor | None], wanted: Sequence[int]) -> list[Any]:
        """Run the rule. Recorders that may differentiate it first learn the body's steps."""
        if any(wanted[len(self.inputs) :]):
            raise _closure_error(self.call.name)
        higher = [recorder for recorder in state.stack if any(map(recorder.tracks, self.inputs))]
        if self.read_raw and (higher or any(isinstance(r, LinearTape) for r in state.stack)):
            raise GradientError(
                f"'{self.call.name}' drops to raw arrays, so it works in first-order reverse "
                "mode only. Write it in minigrad's ops for forward mode and higher orders."
            )
        for recorder in state.stack:
            if isinstance(recorder, _EagerRun):  # this gradient is part of another custom body
                recorder.read_raw |= self.read_raw
                higher.append(recorder)
        outputs = set(self.outputs)
        for step in self.nodes if higher else ():
            if outputs.issuperset(step.outputs):
                continue  # the results already have a node: the one with the custom rule
            own = tuple(Tensor(y._value, y.spec) if y in outputs else y for y in step.outputs)
            result = own if type(step.result) is tuple else own[0]
            node = Node(step.op, step.inputs, step.params, result, step.signature)
            for recorder in higher:
                if not any(map(recorder.tracks, own)):
                    recorder.record(node)
        cotangent = self.tree.unflatten(_zeros_for_unused(g, self.outputs))
        return self.call.run_rule(self.rule, cotangent) + [None] * len(self.closed_over)


class _EagerOp(Op):
    """The op of a custom function that ran on values. Its kernel is never called."""

    def isolate(self, node: Node) -> tuple[Callable[..., Any], tuple[Tensor, ...]]:
        run = node.params["_run"]
        f = custom_gradient(run.call.f)

        def alone(*xs: Tensor) -> tuple[Tensor, ...]:
            return tuple(jax.tree.leaves(f(*run.call.arguments(xs), **run.call.kwargs)))

        return alone, run.inputs


def _kernel(*arrays: Array, label: str, _forward: Body, **others: Any) -> list[Array]:
    return _forward.evaluate(arrays[: _forward.arity])


_traced_op = Op(_kernel, OPAQUE, "custom_gradient")


@_traced_op.joint_rule
def _(g: Any, y: Any, *inputs: Tensor, label: str, wanted: Any, **params: Any) -> list[Any]:
    forward, backward, given = params["_forward"], params["_backward"], params["_given"]
    if any(wanted[i] for i in params["_closed_over"]):
        raise _closure_error(label)
    if isinstance(backward, str):
        raise GradientError(f"The rule of '{label}' cannot be traced. {backward}")
    own, others = inputs[: len(given)], inputs[len(given) :]
    parts = iter(backward.replay([*_zeros_for_unused(g, y), *y, *own, *inputs[forward.arity :]]))
    unused = [
        lib.zeros_like(x) if want else None
        for x, want in zip(others, wanted[len(given) :], strict=True)
    ]
    return [next(parts) if is_given else None for is_given in given] + unused


def _call_traced(call: _Call) -> Any:
    """In a graph, the body and the rule are both traced now. The rule redoes what it needs."""
    with Recording() as recording:
        xs = [recording.placeholder(x.spec) for x in call.inputs]
        ys, tree, rule = call.run_body(xs)
        body_nodes = needed_for(recording.nodes, ys, keep_checks=True)
        gs = [recording.placeholder(y.spec) for y in ys]
        backward: Body | str = ""
        try:
            with setting(overrides={}):
                parts = call.run_rule(rule, tree.unflatten(gs))
        except SymbolError as error:  # which matters only if a gradient is asked for
            backward, parts = str(error), []
        gradients = [as_tensor(part) for part in parts if part is not None]

    forward, captured = freeze(body_nodes, xs, ys)
    rule_captured: list[Tensor] = []
    if not backward:
        known = [*gs, *ys, *xs]
        backward, rule_captured = freeze(
            needed_for(recording.nodes, gradients, known), known, gradients
        )
    reached = {x for node in body_nodes if node.op.differentiable for x in node.inputs}
    outputs = apply(
        _traced_op,
        [*call.inputs, *captured, *rule_captured],
        label=call.name,
        _forward=forward,
        _backward=backward,
        _given=tuple(part is not None for part in parts),
        _closed_over=tuple(len(xs) + i for i, x in enumerate(captured) if x in reached),
    )
    return tree.unflatten(outputs)
