"""`cond`: a branch inside a graph. Its derivative is a branch between the two derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import Array, ShapeError, Tensor, as_tensor, checks, lib
from minigrad.engine.forward import Tangents, forward
from minigrad.graph.body import Body, freeze, needed_for
from minigrad.graph.recording import Recording
from minigrad.graph.saving import costly, on_a_tape
from minigrad.graph.tracing import (
    apply,
    body_op,
    common_dtype,
    condition,
    cotangents,
    describe,
    filled,
    pull_back_through,
    rebuild,
    runs_as_python,
    tensors,
)


@body_op
def _cond(pred: Array, *arrays: Array, if_true: Body, if_false: Body) -> list[Array]:
    """Run one of two bodies. Only its checks count."""
    checked = False

    def run(body: Body) -> Any:
        nonlocal checked
        with checks.Collector() as collector:
            outputs = body.evaluate(arrays)
        checked |= collector.status is not None
        return outputs, jnp.int64(0) if collector.status is None else collector.status

    outputs, status = jax.lax.cond(pred, lambda: run(if_true), lambda: run(if_false))
    checks.report(status if checked else None)
    return outputs


@_cond.joint_rule
def _(
    g: Any,
    y: Any,
    pred: Tensor,
    *inputs: Tensor,
    if_true: Body,
    if_false: Body,
    wanted: Any,
    used: Any,
) -> list[Any]:
    def gradient(body: Body) -> list[Any]:
        parts = pull_back_through(body.replay, inputs, cotangents(g, used), wanted[1:], y)
        rows = zip(parts, inputs, wanted[1:], strict=True)
        return [filled(part, x, want) if want else None for part, x, want in rows]

    return [None, *branch(pred, lambda: gradient(if_true), lambda: gradient(if_false))]


@_cond.tangent
def _(tangents: Tangents, pred: Tensor, *inputs: Tensor, if_true: Body, if_false: Body) -> Any:
    moving = {i for i, t in enumerate(tangents[1:]) if t is not None}
    reached = zip(if_true.dependencies, if_false.dependencies, strict=True)
    moves = [bool(moving & (a | b)) for a, b in reached]

    def tangent(body: Body) -> list[Any]:
        rows = zip(*forward(body.replay, inputs, tangents[1:]), moves, strict=True)
        return [lib.zeros_like(y) if t is None and move else t for y, t, move in rows]

    return branch(pred, lambda: tangent(if_true), lambda: tangent(if_false))


def branch(pred: Tensor, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Trace both functions, and add the op that runs one. What they use, they capture."""
    sides = [Recording(), Recording()]
    results = []
    for side, f in zip(sides, (if_true, if_false), strict=True):
        with side:
            results.append(jax.tree.map(as_tensor, f()))
    dtypes = _agreed_dtypes(*results)
    outputs = {}
    for side, result in zip(sides, results, strict=True):
        with side:
            pairs = zip(jax.tree.leaves(result), dtypes, strict=True)
            outputs[side] = [y if y.dtype == dtype else lib.astype(y, dtype) for y, dtype in pairs]
    if on_a_tape([x for side in sides for node in side.nodes for x in node.inputs]):
        _add_costly(outputs)
    parts = [(needed_for(side.nodes, ys, keep_checks=True), ys) for side, ys in outputs.items()]
    inputs = list(dict.fromkeys(x for nodes, ys in parts for x in freeze(nodes, [], ys)[1]))
    true_body, false_body = (freeze(nodes, inputs, ys)[0] for nodes, ys in parts)
    leaves = apply(_cond, [pred, *inputs], if_true=true_body, if_false=false_body)
    return rebuild(jax.tree.structure(results[0]), leaves[: len(dtypes)])


def _add_costly(outputs: dict[Recording, list[Tensor]]) -> None:
    """Let each side also return its costly results, and zeros in place of the other's."""
    saved = [y for side, ys in outputs.items() for y in costly(needed_for(side.nodes, ys), ys)]
    for side, ys in outputs.items():
        with side:
            ys += [y if side.owns(y) else lib.zeros(y.shape, y.dtype) for y in saved]


def _agreed_dtypes(a: Any, b: Any) -> Sequence[Any]:
    if jax.tree.structure(a) == jax.tree.structure(b):
        dtypes = list(map(common_dtype, jax.tree.leaves(a), jax.tree.leaves(b)))
        if all(dtype is not None for dtype in dtypes):
            return dtypes
    raise ShapeError(
        "The branches of cond must return the same structure, shapes and dtypes, but true_fn "
        f"returns {describe(a)} and false_fn returns {describe(b)}."
    )


def cond(
    pred: Any, true_fn: Callable[..., Any], false_fn: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fn(*operands) if pred else false_fn(*operands)`, in a form that a graph can hold.

    Both are traced, but only the one taken runs, so the other cannot poison a gradient.

    >>> f = lambda x: mg.cond(x > 0, mg.sqrt, lambda x: -x, x)
    >>> mg.jit(mg.grad(f))(-4.0)
    tensor(-1.)
    """
    pred, operands = condition(pred, "The condition of cond"), tensors(operands)
    if runs_as_python():
        return tensors((true_fn if pred else false_fn)(*operands))
    return branch(pred, lambda: true_fn(*operands), lambda: false_fn(*operands))
