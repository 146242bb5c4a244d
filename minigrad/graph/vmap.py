"""`vmap`: one node that runs a traced body on each slice of a batch. No op has a batching rule."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import Array, ShapeError, Tensor, as_tensor, checks, lib
from minigrad.engine.forward import Tangents, forward
from minigrad.engine.spec import make_spec
from minigrad.engine.state import setting
from minigrad.graph.batch_sums import BatchSums
from minigrad.graph.body import Body
from minigrad.graph.draws import without_draws
from minigrad.graph.lengths import names_in
from minigrad.graph.recording import Recording
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.tracing import (
    apply,
    body_op,
    cotangents,
    pull_back_through,
    runs_as_python,
    tensors,
    trace,
)


class _Slices(Recording):
    """Claims only the ops that depend on the slice. The others run once, and have values."""

    inlines_jit = False

    def claims(self, inputs: Sequence[Tensor]) -> bool:
        return any(map(self.owns, inputs))


@body_op
def _vmap(*arrays: Array, body: Body, mapped: int) -> list[Array]:
    """Run the body along the first axis of the first `mapped` inputs."""

    def one(*slices: Array) -> Any:
        with checks.Collector() as collector:
            return body.evaluate([*slices, *arrays[mapped:]]), collector.status

    outputs, status = jax.vmap(one)(*arrays[:mapped])
    checks.report(None if status is None else jnp.max(status, initial=0))
    return outputs


@_vmap.joint_rule
def _(g: Any, y: Any, *inputs: Tensor, body: Body, mapped: int, wanted: Any, used: Any) -> Any:
    shared: Any = None  # an input that all slices share gets the sum of their gradients
    sums: Any = None

    def one(slices: Any, incoming: Any) -> Any:
        nonlocal shared, sums
        parts = pull_back_through(body.replay, [*slices, *inputs[mapped:]], incoming, wanted)
        shared = parts[mapped:]
        sums = BatchSums(jax.tree.leaves(shared))
        return parts[:mapped], sums.needed

    own, batches = map_slices(one, inputs[:mapped], cotangents(g, used))
    return [*own, *jax.tree.map(sums.finish(batches, inputs[0].shape[0]).get, shared)]


@_vmap.tangent
def _(tangents: Tangents, *inputs: Tensor, body: Body, mapped: int) -> Any:
    def one(slices: Any, moving: Any) -> Any:
        return forward(body.replay, [*slices, *inputs[mapped:]], [*moving, *tangents[mapped:]])[1]

    return map_slices(one, inputs[:mapped], tangents[:mapped])


def slice_specs(tree: Any) -> Any:
    """The specs of one slice, along the first axis, of each tensor in a tree."""
    return jax.tree.map(lambda x: make_spec(x.shape[1:], x.dtype, x.spec.weak), tree)


def map_slices(f: Callable[..., Any], *trees: Any) -> Any:
    """`f` of each slice of these trees of tensors, along their first axes, stacked."""
    leaves = jax.tree.leaves(trees)
    traced = trace(f, *slice_specs(trees), recording=_Slices())
    outputs = apply(_vmap, leaves + traced.captured, body=traced.body, mapped=len(leaves))
    return traced.rebuild(outputs)


def leading_length(leaves: Sequence[Tensor], what: str) -> Any:
    """The length of the first axis, which all these tensors must share."""
    known = {x.shape[0] for x in leaves if x.shape and not names_in(x.shape[0])}
    if not leaves or len(known) > 1 or not all(x.shape for x in leaves):
        shapes = ", ".join(str(x.shape) for x in leaves) or "none"
        raise ShapeError(f"{what} needs arrays with one length to run along. It got: {shapes}.")
    return known.pop() if known else leaves[0].shape[0]


def _spread(axes: Any, tree: Any, name: str) -> list[int | None]:
    """An axis for each leaf, from a tree of axes that may stop short of the leaves."""
    given, structure = jax.tree.flatten(axes, is_leaf=lambda axis: axis is None)
    try:
        parts = structure.flatten_up_to(tree)
    except ValueError:
        shape = jax.tree.structure(tree)
        raise ValueError(f"vmap's {name} {axes} does not match the structure {shape}.") from None
    return [axis for axis, part in zip(given, parts, strict=True) for _ in jax.tree.leaves(part)]


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`f`, applied to each slice of its arguments, with the results stacked.

    `in_axes` gives the axis to slice for each argument, or None to pass it whole; `out_axes`
    says where the new axis goes in each result. Keyword arguments are sliced along axis 0.

    >>> mg.vmap(mg.grad(lambda x: x**2))(mg.tensor([1.0, 2.0, 3.0]))
    tensor([2., 4., 6.])
    """
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    @functools.wraps(f)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten((args, kwargs))
        axes = _spread(in_axes, args, "in_axes") + [0] * len(jax.tree.leaves(kwargs))
        batches = {i: _move(leaves[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}
        length = leading_length(list(batches.values()), "vmap")
        surroundings = Surroundings(f, *(x for i, x in enumerate(leaves) if i not in batches))
        shape: dict[str, Any] = {}

        def one(slices: dict[int, Tensor]) -> list[Any]:
            args, kwargs = tree.unflatten([slices.get(i, leaf) for i, leaf in enumerate(leaves)])
            result = without_draws(lambda: f(*args, **kwargs), surroundings)()
            shape["outputs"], shape["tree"] = jax.tree.flatten(result)
            shape["axes"] = _spread(out_axes, result, "out_axes")
            pairs = list(zip(shape["outputs"], shape["axes"], strict=True))
            if any(axis is None and _depends(y, slices) for y, axis in pairs):
                raise ValueError("vmap's out_axes is None for a result that depends on the slice.")
            return [None if axis is None else y for y, axis in pairs]

        if runs_as_python() and length:
            rows = [one({i: x[row] for i, x in batches.items()}) for row in range(length)]
            stacked = jax.tree.map(lambda *ys: lib.stack(ys), *rows)
        else:
            stacked = map_slices(one, batches)
        results = zip(shape["outputs"], stacked, shape["axes"], strict=True)
        return shape["tree"].unflatten(
            [
                tensors(y) if axis is None else ys if axis == 0 else _move(ys, 0, axis)
                for y, ys, axis in results
            ]
        )

    return mapped


def _depends(y: Any, slices: dict[int, Any]) -> bool:
    graph = getattr(next(iter(slices.values())), "graph", None)
    return graph is not None and graph.owns(y)


@setting(overrides={})
def _move(x: Any, source: int, destination: int) -> Tensor:
    return as_tensor(x) if source == destination else lib.moveaxis(x, source, destination)
