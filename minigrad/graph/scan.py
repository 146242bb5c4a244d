"""`scan`: a loop of known length. Its gradient is a scan in the other direction."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import Array, ShapeError, Tensor, checks, lib
from minigrad.engine.forward import Tangents
from minigrad.engine.masks import NOTHING, VALUE, Cotangent
from minigrad.graph.batch_sums import BatchSums
from minigrad.graph.body import Body
from minigrad.graph.carry import Step, matched, moving_carries, trace_step, with_tangents
from minigrad.graph.draws import without_draws
from minigrad.graph.lengths import names_in
from minigrad.graph.saving import on_a_tape
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.tracing import (
    Trace,
    apply,
    body_op,
    cotangents,
    filled,
    pull_back_through,
    runs_as_python,
    tensors,
)
from minigrad.graph.vmap import leading_length, slice_specs


@body_op
def _scan(
    *arrays: Array, body: Body, carried: int, sliced: int, length: Any, reverse: bool, guarded: bool
) -> list[Array]:
    """The inputs are `carried` parts of the carry, `sliced` arrays, and what the body captures.

    If `guarded`, the first sliced array says which steps run. The others put out zeros.
    """
    init, xs, captured = _three(arrays, carried, sliced)
    checked = False

    def run(before: Any, row: Any) -> Any:
        nonlocal checked
        with checks.Collector() as collector:
            outputs = body.evaluate([*before[0], *row[0], *captured])
        checked = collector.status is not None
        status = checks.first_failure(before[1], collector.status)
        return (outputs[:carried], status), outputs[carried:]

    def run_or_skip(before: Any, row: Any) -> Any:
        traced_once = jax.jit(run)
        zeros = [jnp.zeros_like(y) for y in traced_once.eval_shape(before, row)[1]]
        return jax.lax.cond(row[0][0], traced_once, lambda *_: (before, zeros), before, row)

    step = run_or_skip if guarded else run
    rows = (xs, jnp.zeros((length, 0)))  # JAX takes an unknown length only from an array
    (carry, status), ys = jax.lax.scan(step, (init, jnp.int64(0)), rows, reverse=reverse)
    checks.report(status if checked else None)
    return [*carry, *ys]


def _three(items: Sequence[Any], carried: int, sliced: int) -> tuple[list[Any], ...]:
    return (
        list(items[:carried]),
        list(items[carried : carried + sliced]),
        list(items[carried + sliced :]),
    )


def _keeping_history(body: Body, carried: int) -> Body:
    """The body, also returning the carry that it was given. The scan then stacks those up."""
    missing = [i for i in range(carried) if i not in body.outputs[carried:]]
    return body.returning([*body.outputs, *missing])


def _keeping_costly(traced: Trace, carry: Sequence[Tensor]) -> Body:
    """The body, also returning costly results, up to twice the size of the carry."""
    slots, room = list(traced.body.outputs), 2 * _size(carry)
    for slot, y in traced.costly.items():
        if _below(y.size, room + 1):
            slots.append(slot)
            room -= y.size
    return traced.body.returning(slots)


@_scan.joint_rule
def _(g: Any, y: Any, *inputs: Tensor, wanted: Any, used: Any, **params: Any) -> list[Any]:
    body, carried, sliced = params["body"], params["carried"], params["sliced"]
    length, guarded = params["length"], params["guarded"]
    init, xs, captured = _three(inputs, carried, sliced)
    if (keeping := _keeping_history(body, carried)) is not body:
        y = apply(_scan, inputs, **params | {"body": keeping})
    stacked_up = dict(zip(keeping.outputs[carried:], y[carried:], strict=True))
    history = [stacked_up[slot] for slot in range(carried)]
    saved = [stacked_up.get(slot) if slot >= body.arity else None for slot in body.outputs]

    # Only what lies between a wanted input and a used output gets a cotangent.
    reached = _reached(body, carried, [i for i, part in enumerate(g) if part is not None])
    moving = moving_carries(body, init, [i for i, want in enumerate(wanted) if want])
    needs = [VALUE if i in moving else NOTHING for i in range(carried)] + list(wanted[carried:])
    needs = [need if i in reached else NOTHING for i, need in enumerate(needs)]

    later: dict[int, tuple[Tensor, BatchSums]] = {}  # sums that are better left until the end

    def step(after: Any, row: Any) -> Any:
        (passed, totals), (slices, carry, results, from_ys) = after, row
        values = [*carry, *slices, *captured]
        parts = pull_back_through(body.replay, values, [*passed, *from_ys], needs, results)
        parts = [
            filled(*args) if args[2] else None for args in zip(parts, values, needs, strict=True)
        ]
        to_carry, to_slices, to_captured = _three(parts, carried, sliced)
        totals, needed = list(totals), {}
        room = 3 * _size(carry)  # so that a loop's memory stays in proportion to its carry
        for i, x in enumerate(jax.tree.leaves(to_captured)):  # each step uses what is captured
            sums = BatchSums([x])
            cost = _size(sums.needed)
            if _below(2 * cost, x.size) and _below(cost, room):
                later[i], needed[i] = (x, sums), sums.needed
                room -= cost
            else:
                totals[i] = totals[i] | x if x.dtype == bool else totals[i] + x
        return (to_carry, totals), (to_slices, needed)

    start = [None if part is None else Cotangent(part) for part in g[:carried]]
    start += [None] * (len(inputs) - carried)
    start = [filled(*args) if args[2] else None for args in zip(start, inputs, needs, strict=True)]
    last, _, zeros = _three(start, carried, sliced)
    zeros, tree = jax.tree.flatten(zeros)
    rows = (xs, history, saved, cotangents(g[carried:], used[carried:]))
    (to_init, totals), (to_xs, stacked) = run_scan(
        step, (last, zeros), rows, length, not params["reverse"], guarded
    )
    for i, batches in stacked.items():
        x, sums = later[i]
        totals[i] = sums.finish(batches, lib.sum(xs[0]) if guarded else length)[x]
    return [*to_init, *to_xs, *tree.unflatten(totals)]


def _reached(body: Body, carried: int, outputs: Sequence[int]) -> set[int]:
    """The inputs that these outputs depend on, through any number of steps."""
    found = {i for i in outputs if i < carried}.union(*(body.dependencies[i] for i in outputs))
    while new := set().union(*(body.dependencies[i] for i in found if i < carried)) - found:
        found |= new
    return found


def _size(tensors: Sequence[Tensor]) -> Any:
    return sum(x.size for x in tensors)


def _below(a: Any, b: Any) -> bool:
    """Whether one size is known to be less than another."""
    return not names_in((a, b)) and a < b


@_scan.tangent
def _(
    tangents: Tangents,
    *inputs: Tensor,
    body: Body,
    carried: int,
    sliced: int,
    length: Any,
    reverse: bool,
    guarded: bool,
) -> Any:
    step, start = with_tangents(body, carried, inputs, tangents)
    rows = (_three(inputs, carried, sliced)[1], _three(tangents, carried, sliced)[1])

    def tangents_only(carry: Any, row: Any) -> Any:
        carry, (_, moves) = step(carry, row)
        return carry, moves

    (_, of_carry), of_ys = run_scan(tangents_only, start, rows, length, reverse, guarded)
    return [*of_carry, *of_ys]


def run_scan(
    step: Step, init: Any, xs: Any, length: Any, reverse: bool = False, guarded: bool = False
) -> Any:
    """Trace the step, and add the op that repeats it."""
    traced, carry = trace_step(step, init, [slice_specs(xs)], "scan")
    slices, body = jax.tree.leaves(xs), traced.body
    inputs = [*carry, *slices, *traced.captured]
    if on_a_tape(inputs):  # spare the rule a second run
        body = _keeping_history(_keeping_costly(traced, carry), len(carry))
    sizes = {"carried": len(carry), "sliced": len(slices), "length": length}
    outputs = apply(_scan, inputs, body=body, **sizes, reverse=reverse, guarded=guarded)
    return traced.rebuild(outputs)


def scan(
    f: Callable[[Any, Any], Any],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
) -> Any:
    """Run `carry, y = f(carry, x)` for each slice of `xs`. Returns the last carry and all the `y`.

    `f` is traced, so the program does not grow with the number of steps. Give `length` if there
    is no `xs`.

    >>> mg.scan(lambda total, x: (total + x, total), 0.0, mg.tensor([1.0, 2.0, 3.0]))
    (tensor(6.), tensor([0., 1., 3.]))
    """
    xs = tensors(xs)
    if length is not None and not names_in(length) and (length := operator.index(length)) < 0:
        raise ValueError(f"scan cannot take {length} steps.")
    if leaves := jax.tree.leaves(xs):
        found = leading_length(leaves, "scan")
        if length is not None and length != found:
            raise ShapeError(f"scan is given length={length}, but xs has length {found}.")
        length = found
    elif length is None:
        raise TypeError("scan needs `xs` to run along, or a `length`.")

    f = without_draws(f, Surroundings(f))

    def step(carry: Any, x: Any) -> Any:
        result = f(carry, x)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("The body of scan must return a pair (carry, y). y may be None.")
        return result

    if runs_as_python() and length:
        return _scan_in_python(step, tensors(init), xs, length, reverse)
    return run_scan(step, init, xs, length, bool(reverse))


def _scan_in_python(step: Step, carry: Any, xs: Any, length: int, reverse: bool) -> Any:
    ys = [None] * length
    for i in reversed(range(length)) if reverse else range(length):
        new, ys[i] = step(carry, jax.tree.map(operator.itemgetter(i), xs))
        carry = jax.tree.structure(carry).unflatten(matched(carry, new, "scan"))
    return tensors(carry), jax.tree.map(lambda *rows: lib.stack(rows), *ys)
