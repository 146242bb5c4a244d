"""What `scan` and `while_loop` share: a carry that each step hands to the next.

A step's body takes the carry, then any slices, then what it captures. It returns the carry first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from minigrad.engine import ShapeError, Tensor, as_tensor, lib
from minigrad.engine.forward import Tangents, forward
from minigrad.graph.body import Body
from minigrad.graph.tracing import Trace, common_dtype, describe, specs_of, tensors, trace

Step = Callable[..., tuple[Any, Any]]  # (carry, *slices) -> (carry, anything)


def matched(old: Any, new: Any, loop: str) -> list[Tensor]:
    """The leaves of the new carry, which must be like the old one."""
    new = jax.tree.map(as_tensor, new)
    if jax.tree.structure(old) == jax.tree.structure(new):
        pairs = list(zip(jax.tree.leaves(old), jax.tree.leaves(new), strict=True))
        dtypes = [common_dtype(a, b) for a, b in pairs]
        if all(dtype is not None for dtype in dtypes):
            return [
                lib.astype(b, dtype) if b.spec.weak and (b.dtype != dtype or not a.spec.weak) else b
                for (a, b), dtype in zip(pairs, dtypes, strict=True)
            ]
    raise ShapeError(
        f"The body of {loop} must keep the carry's structure, shapes and dtypes, but it takes "
        f"{describe(old)} and returns {describe(new)}."
    )


def trace_step(
    step: Step, init: Any, slices: Sequence[Any], loop: str
) -> tuple[Trace, list[Tensor]]:
    """Trace a step on these specs of slices. Also returns the leaves of the first carry.

    A carry that starts as a Python number takes the dtype that the step gives it.
    """
    leaves, tree = jax.tree.flatten(tensors(init))

    def checked(carry: Any, *rest: Any) -> Any:
        new, output = step(carry, *rest)
        return tree.unflatten(matched(carry, new, loop)), output

    while True:
        traced = trace(checked, specs_of(tree.unflatten(leaves)), *slices)
        changed = [
            (i, y) for i, y in enumerate(traced.outputs[: len(leaves)]) if _differs(leaves[i], y)
        ]
        if not changed:
            return traced, leaves
        for i, y in changed:
            leaves[i] = (
                lib.astype(leaves[i], y.dtype)
                if not y.spec.weak
                else leaves[i] + y.dtype.type(0).item()
            )


def _differs(x: Tensor, y: Tensor) -> bool:
    return x.dtype != y.dtype or x.spec.weak != y.spec.weak


def moving_carries(body: Body, carry: Sequence[Tensor], moving: Iterable[int]) -> list[int]:
    """The parts of the carry that, after some number of steps, depend on these inputs."""
    found = set(moving)
    floats = [i for i, x in enumerate(carry) if x.spec.differentiable]
    while new := {i for i in floats if body.dependencies[i] & found} - found:
        found |= new
    return [i for i in floats if i in found]


def with_tangents(
    body: Body, carried: int, inputs: Sequence[Tensor], tangents: Tangents
) -> tuple[Step, Any]:
    """A step and a first carry for the loop that carries tangents along with the values.

    The step takes `(slices, their tangents)` too, and returns `(outputs, their tangents)`.
    """
    carry = list(inputs[:carried])
    active = moving_carries(body, carry, [i for i, t in enumerate(tangents) if t is not None])

    def pair(values: Sequence[Tensor], moves: Tangents) -> Any:
        rows = enumerate(zip(values[:carried], moves, strict=False))
        filled = [lib.zeros_like(x) if t is None and i in active else t for i, (x, t) in rows]
        return list(values[:carried]), filled

    def step(state: Any, slices: Any = ((), ())) -> Any:
        values, moves = [*state[0], *slices[0]], [*state[1], *slices[1]]
        ys, ts = forward(
            body.replay, [*values, *inputs[len(values) :]], [*moves, *tangents[len(moves) :]]
        )
        return pair(ys, ts), (ys[carried:], ts[carried:])

    return step, pair(carry, tangents)
