"""`while_loop`: a loop whose number of trips is known only when it has run.

Its gradient needs the carry of every trip, and XLA needs to know beforehand how much room that
takes. So the gradient is that of a scan with some capacity, whose spare steps do nothing. If the
trips do not fit, the program is compiled again with more room; see `checks.capacity`.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import Array, Tensor, checks, lib, require
from minigrad.engine.errors import GradientError
from minigrad.engine.forward import Tangents, forward
from minigrad.engine.state import state
from minigrad.graph.body import Body
from minigrad.graph.carry import Step, matched, trace_step, with_tangents
from minigrad.graph.draws import without_draws
from minigrad.graph.lengths import unknown
from minigrad.graph.scan import run_scan
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.tracing import (
    apply,
    body_op,
    condition,
    cotangents,
    pull_back_through,
    runs_as_python,
    tensors,
    trace,
)

MOST_TRIPS = 1_000_000  # of a differentiated loop with no max_steps
MOST_SAVED = 1 << 30  # bytes of carries that a differentiated loop may save


def _limit(carry: Sequence[Any], max_steps: int | None, limited: bool) -> tuple[int | None, str]:
    """How many trips the loop may take, and what to say if it wants more."""
    message = f"while_loop has not ended after max_steps={max_steps} trips."
    if not limited:
        return max_steps, message
    size = sum(math.prod(x.shape) * x.dtype.itemsize for x in carry)
    limit = MOST_TRIPS if max_steps is None else max_steps
    if isinstance(size, int):
        limit = min(limit, max(MOST_SAVED // max(size, 1), 1))
    if limit != max_steps:
        message = (
            f"while_loop has not ended after {limit:,} trips. A differentiated loop saves each "
            f"carry, so its limit is {MOST_TRIPS:,} trips (or max_steps) and 1 GiB. Check that "
            "the condition becomes false."
        )
    return limit, message


@body_op
def _while_loop(
    go: Array, *arrays: Array, body: Body, max_steps: int | None, limited: bool
) -> list[Array]:
    """The body returns the carry and whether to go on. The last output counts the trips."""
    carried = len(body.outputs) - 1
    limit, message = _limit(arrays[:carried], max_steps, limited)
    checked = False

    def goes_on(now: Any) -> Array:
        _, go, trips, status = now
        return go & (status == 0) & (True if limit is None else trips < limit)

    def trip(now: Any) -> Any:
        nonlocal checked
        with checks.Collector() as collector:
            *carry, go = body.evaluate([*now[0], *arrays[carried:]])
        checked = collector.status is not None
        return carry, go, now[2] + 1, collector.status if checked else now[3]

    start = (list(arrays[:carried]), go, jnp.int64(0), jnp.int64(0))
    carry, go, trips, status = jax.lax.while_loop(goes_on, trip, start)
    checks.report(status if checked else None)
    if limit is not None:
        require(~go, RuntimeError, message)
    return [*carry, trips]


@_while_loop.joint_rule
def _(g: Any, y: Any, go: Tensor, *inputs: Tensor, body: Body, wanted: Any, used: Any) -> list[Any]:
    carried, trips = len(y) - 1, y[-1]
    room = f"_trips{body.total_steps}"  # a loop inside this one has fewer steps, so another name

    def as_scan(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        def step(carry: Any, _: Tensor) -> Any:
            return body.replay([*carry, *inputs[carried:]])[:carried], None

        runs = lib.arange(unknown(room)) < trips
        return run_scan(step, list(inputs[:carried]), runs, unknown(room), guarded=True)[0]

    incoming = cotangents(g, used)[:carried]
    return [
        None,
        *_with_room(trips, room, lambda: pull_back_through(as_scan, inputs, incoming, wanted[1:])),
    ]


@_while_loop.tangent
def _(tangents: Tangents, go: Tensor, *inputs: Tensor, body: Body, max_steps: int | None) -> Any:
    step, start = with_tangents(body, len(body.outputs) - 1, inputs, tangents[1:])

    def trip(carry: Any) -> Any:
        carry, ((go,), _) = step(carry)
        return carry, go

    return [*_run_while(go, trip, start, max_steps)[1], None]


@body_op
def _bounded(trips: Array, *arrays: Array, body: Body, room: str) -> list[Array]:
    """Run a body in which the unknown length `room` is any number that is at least `trips`."""
    capacity = checks.capacity(hash(body), trips)
    if capacity is None:
        raise GradientError("The gradient of while_loop cannot be handed to JAX. Use mg.scan.")
    return body.with_lengths({room: capacity}).evaluate(arrays)


@_bounded.joint_rule
def _(
    g: Any, y: Any, trips: Tensor, *inputs: Tensor, body: Body, room: str, wanted: Any, used: Any
) -> Any:
    gradient = lambda: pull_back_through(body.replay, inputs, cotangents(g, used), wanted[1:])
    return [None, *_with_room(trips, room, gradient)]


@_bounded.tangent
def _(tangents: Tangents, trips: Tensor, *inputs: Tensor, body: Body, room: str) -> Any:
    return _with_room(trips, room, lambda: forward(body.replay, inputs, tangents[1:])[1])


def _with_room(trips: Tensor, room: str, f: Callable[[], Any]) -> Any:
    traced = trace(f)
    return traced.rebuild(apply(_bounded, [trips, *traced.captured], body=traced.body, room=room))


def _run_while(go: Tensor, trip: Step, init: Any, max_steps: int | None) -> Any:
    traced, carry = trace_step(trip, init, [], "while_loop")
    inputs = [go, *carry, *traced.captured]
    return traced.rebuild(
        apply(_while_loop, inputs, body=traced.body, max_steps=max_steps, limited=False)
    )[0]


def while_loop(
    cond_fn: Callable[[Any], Any],
    body_fn: Callable[[Any], Any],
    init: Any,
    max_steps: int | None = None,
) -> Any:
    """`while cond_fn(carry): carry = body_fn(carry)`, in a form that a graph can hold.

    It needs no bound to be differentiated. A loop that would pass `max_steps` raises. So does a
    differentiated loop that would save over 1 GiB or, with no `max_steps`, pass a million trips.

    >>> f = lambda x: mg.while_loop(lambda y: y < 100, lambda y: y * x, x)
    >>> mg.grad(f)(2.0)
    tensor(448.)
    """
    if max_steps is not None and (max_steps := operator.index(max_steps)) < 0:
        raise ValueError(f"max_steps cannot be {max_steps}.")
    init = tensors(init)
    tree = jax.tree.structure(init)

    def goes_on(carry: Any) -> Tensor:
        return condition(cond_fn(carry), "The condition of while_loop")

    def trip(carry: Any) -> Any:
        carry = tree.unflatten(matched(carry, body_fn(carry), "while_loop"))
        return carry, goes_on(carry)

    guarded = without_draws(trip, Surroundings(cond_fn, body_fn))
    run = _while_in_python if runs_as_python() else _run_while
    return run(goes_on(init), guarded, init, max_steps)


def _while_in_python(go: Tensor, trip: Step, carry: Any, max_steps: int | None) -> Any:
    limit, message = _limit(jax.tree.leaves(carry), max_steps, limited=bool(state.stack))
    for trips in itertools.count():
        if not go:
            return tensors(carry)
        if trips == limit:
            raise RuntimeError(message)
        carry, go = trip(carry)
