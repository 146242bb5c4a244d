"""The op that runs a body as one XLA program, and `checkpoint`, which is little more."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax

from minigrad.engine import Array, Tensor
from minigrad.engine.forward import Tangents, forward
from minigrad.engine.kernels import Program, kernel_for
from minigrad.graph.body import Body
from minigrad.graph.tracing import (
    apply,
    body_op,
    cotangents,
    pull_back_through,
    runs_as_python,
    tensors,
    trace,
)

_MANY_STEPS = 20_000


@body_op
def call(*arrays: Array, body: Body, label: str, recompute: bool) -> list[Array]:
    """Run a body. With `recompute`, XLA may not swap its steps for equal ones done earlier."""
    if len(body.steps) > _MANY_STEPS:
        message = f"'{label}' has {len(body.steps):,} steps, and will be slow to compile."
        warnings.warn(f"{message} If a Python loop made them, use mg.scan.", stacklevel=1)
    return body.evaluate(jax.lax.optimization_barrier(arrays) if recompute else arrays)


@call.joint_rule
def _(g: Any, y: Any, *inputs: Tensor, body: Body, label: str, wanted: Any, used: Any) -> Any:
    recompute = label == "checkpoint"
    saved = () if recompute else y
    return call_traced(
        lambda: pull_back_through(body.replay, inputs, cotangents(g, used), wanted, saved),
        f"{label}_gradient",
        recompute,
    )


@call.tangent
def _(tangents: Tangents, *inputs: Tensor, body: Body, label: str) -> Any:
    return call_traced(lambda: forward(body.replay, inputs, tangents)[1], f"{label}_tangent")


def call_body(
    body: Body, inputs: Sequence[Tensor], label: str, recompute: bool = False
) -> tuple[Tensor, ...]:
    """Run a body on tensors, as one step of any tape or graph."""
    return apply(call, inputs, body=body, label=label, recompute=recompute)


def program_for(body: Body, inputs: Sequence[Tensor], label: str) -> Program:
    """The program that `call_body` runs."""
    params = {"body": body, "label": label, "recompute": False}
    return kernel_for(call, params, [x.spec for x in inputs])


def call_traced(f: Callable[[], Any], label: str, recompute: bool = False) -> Any:
    """Do what `f()` does, as one step."""
    traced = trace(f)
    return traced.rebuild(call_body(traced.body, traced.captured, label, recompute))


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, but saving only its inputs for the backward sweep, which then runs it again.

    That trades time for memory; `tape.nbytes` shows how much. `f` is traced, as under `jit`.

    >>> mg.grad(mg.checkpoint(lambda x: mg.sin(mg.sin(x))))(0.0)
    tensor(1.)
    """

    @functools.wraps(f)
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        if runs_as_python():
            return tensors(f(*args, **kwargs))
        return call_traced(lambda: f(*args, **kwargs), "checkpoint")

    return checkpointed
