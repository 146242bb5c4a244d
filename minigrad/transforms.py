"""Derivatives as functions: `grad`, `vjp`, `jvp`, Jacobians and Hessians.

Each is a few lines around a tape or a forward sweep, and returns a function that is written in
ops like any other. That is why they all compose.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import ShapeError, Tensor, as_tensor, lib
from minigrad.engine.backward import cast, gradients_of, plan
from minigrad.engine.forward import forward
from minigrad.engine.masks import VALUE, Cotangent
from minigrad.engine.state import setting, state
from minigrad.engine.tape import Tape, check_source, seeds_for
from minigrad.engine.tensor import renamed, same_shape
from minigrad.graph.tracing import describe, tensors
from minigrad.graph.vmap import map_slices

Function = Callable[..., Any]
Argnums = int | Sequence[int]

LARGEST_JACOBIAN = 200_000_000  # entries: 1.6 GB of float64


def _variable(leaf: Any) -> Tensor:
    """An argument to differentiate with respect to. Integers are promoted."""
    x = as_tensor(float(leaf) if type(leaf) is int else leaf)
    if not x.spec.differentiable and jnp.issubdtype(x.dtype, np.integer):
        x = lib.astype(x, np.float64)
    check_source(x)
    return x


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, Tensor | jax.Array) and as_tensor(leaf).spec.is_key


def _choose(f: Function, argnums: Argnums, args: Any, kwargs: Any) -> tuple[Function, Any]:
    """`f` as a function of one tree, the arguments that `argnums` picks; and that tree."""
    wishes = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= i < len(args) for i in wishes):
        raise TypeError(f"argnums is {argnums}, but the call has {len(args)} positional arguments.")
    places = [i % len(args) for i in wishes]
    if len(set(places)) < len(places):
        raise ValueError(f"argnums names an argument twice: {argnums}.")

    def of_chosen(chosen: Any) -> Any:
        new = dict(zip(places, [chosen] if isinstance(argnums, int) else chosen, strict=True))
        return f(*[new.get(i, arg) for i, arg in enumerate(args)], **kwargs)

    chosen = tuple(args[i] for i in places)
    return of_chosen, chosen[0] if isinstance(argnums, int) else chosen


def _split_aux(result: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise TypeError(
            f"With has_aux, the function must return a pair (value, aux), not {result!r:.80}"
        )
    return tuple(result) if has_aux else (result, None)


def _record(f: Function, x: Any, has_aux: bool) -> tuple[Any, Any, list[Tensor], list[Any]]:
    """Run `f(x)` on a tape: its value and aux, the sources, and the steps to sweep."""
    leaves, tree = jax.tree.flatten(x)
    sources = [renamed(_variable(leaf)) for leaf in leaves]
    with Tape(*sources) as tape:
        value, aux = _split_aux(f(tree.unflatten(sources)), has_aux)
    value = tensors(float(value) if type(value) is int else value)
    return value, aux, sources, plan(tape.nodes, dict.fromkeys(sources, VALUE))


def _require_real(tree: Any, holomorphic: bool, what: str) -> None:
    if not holomorphic and any(x.spec.is_complex for x in jax.tree.leaves(tree)):
        raise TypeError(
            f"The {what} is complex. Pass holomorphic=True if the function is holomorphic; "
            "otherwise work with real and imaginary parts, or use mg.vjp or mg.jvp."
        )


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """A function that returns both `f`'s value and its gradient, for the price of the gradient.

    >>> mg.value_and_grad(lambda x: x**2)(3.0)
    (tensor(9.), tensor(6.))
    """

    @functools.wraps(f)
    def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
        function, x = _choose(f, argnums, args, kwargs)
        value, aux, sources, steps = _record(function, x, has_aux)
        if not isinstance(value, Tensor) or value.shape or not value.spec.differentiable:
            raise ShapeError(
                f"grad needs a result that is one floating-point scalar, not {describe(value)}. "
                "Reduce the result with mg.sum, use mg.jacrev for a Jacobian, or return extras "
                "as (value, aux) with has_aux=True."
            )
        _require_real(value, holomorphic, "result")
        gradients = gradients_of(steps, seeds_for(value, None), sources)
        return (value, aux) if has_aux else value, jax.tree.structure(x).unflatten(gradients)

    return value_and_gradient


def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The gradient of a scalar function, with respect to the arguments that `argnums` picks.

    With `has_aux`, `f` returns `(value, aux)` and the new function returns `(gradient, aux)`.

    >>> mg.grad(lambda x: x**2)(3)
    tensor(6.)
    """
    both = value_and_grad(f, argnums, has_aux, holomorphic)

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and a function from a cotangent of that to a tuple of gradients.

    >>> value, pullback = mg.vjp(lambda x: x * x, mg.tensor([1.0, 2.0]))
    >>> pullback(mg.tensor([1.0, 10.0]))
    (tensor([ 2., 40.]),)
    """
    leaves, tree = jax.tree.flatten(primals)
    keys = {i: x for i, x in enumerate(leaves) if _is_key(x)}

    def with_keys(xs: list[Tensor]) -> Any:
        return f(*tree.unflatten([keys.get(i, x) for i, x in enumerate(xs)]))

    # A random key passes through. Zeros stand in for it, and so become its gradient.
    varied = [lib.zeros(x.shape) if i in keys else x for i, x in enumerate(leaves)]
    value, aux, sources, steps = _record(with_keys, varied, has_aux)

    def pullback(cotangent: Any) -> Any:
        for recorder in state.stack:
            recorder.catch_up(node for node, _ in steps)
        return tree.unflatten(gradients_of(list(steps), seeds_for(value, cotangent), sources))

    return (value, pullback, aux) if has_aux else (value, pullback)


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*primals)`, and its rate of change when the arguments move along `tangents`.

    >>> mg.jvp(lambda x: x**2, (3.0,), (1.0,))
    (tensor(9.), tensor(6.))
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes tuples of primals and tangents, as in mg.jvp(f, (x,), (v,)).")
    leaves, tree = jax.tree.flatten(tuple(primals))
    try:
        moves = tree.flatten_up_to(tuple(tangents))
    except ValueError as error:
        raise ValueError(f"The tangents must be a tree like the primals: {error}") from None
    pairs = list(map(_with_tangent, leaves, moves))
    value: Any = None
    aux: Any = None

    def of_leaves(inputs: Sequence[Tensor]) -> list[Tensor]:
        nonlocal value, aux
        value, aux = _split_aux(f(*tree.unflatten(inputs)), has_aux)
        value = tensors(value)
        return jax.tree.leaves(value)

    ys, ts = forward(of_leaves, [x for x, _ in pairs], [t for _, t in pairs])
    filled = [lib.zeros_like(y) if t is None else t for y, t in zip(ys, ts, strict=True)]
    tangent = tensors(jax.tree.structure(value).unflatten(filled))
    return (value, tangent, aux) if has_aux else (value, tangent)


def _with_tangent(primal: Any, tangent: Any) -> tuple[Tensor, Tensor | None]:
    """A random key has no tangent, and passes through. So does what JAX marks with float0."""
    if _is_key(primal) or getattr(tangent, "dtype", None) is jax.dtypes.float0:
        return as_tensor(primal), None
    x, t = _variable(primal), as_tensor(tangent)
    if not same_shape(x, t) or (t.spec.is_complex and not x.spec.is_complex):
        raise ShapeError(f"A tangent must be like its primal: {t.spec} is given for {x.spec}.")
    return x, cast(t, x)


def _refuse_if_huge(rows: Any, columns: Any, passes: Any, other: str) -> None:
    """`passes` is the side that gets a basis, which is itself a square of that size."""
    if not (isinstance(rows, int) and isinstance(columns, int)):
        return
    if max(rows * columns, passes * passes) > LARGEST_JACOBIAN:
        advice = (
            f"{other}, which suits this shape, or " if rows * columns <= LARGEST_JACOBIAN else ""
        )
        raise ValueError(
            f"A dense {rows:,} by {columns:,} Jacobian needs more than the limit of "
            f"{LARGEST_JACOBIAN:,} entries. Use {advice}mg.vjp, mg.jvp or mg.hvp, which multiply "
            "by it without forming it."
        )


def _size(tree: Any) -> Any:
    return sum(math.prod(np.shape(leaf)) for leaf in jax.tree.leaves(tree))


def jacrev(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The Jacobian by reverse mode: a row for each output element, all in one batched sweep.

    Its shape is the output's followed by the input's.

    >>> mg.jacrev(lambda x: x * x)(mg.tensor([1.0, 2.0]))
    tensor([[2., 0.],
            [0., 4.]])
    """

    @functools.wraps(f)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, x = _choose(f, argnums, args, kwargs)
        value, aux, sources, steps = _record(function, x, has_aux)
        _require_real(value, holomorphic, "result")
        _refuse_if_huge(_size(value), _size(sources), _size(value), "mg.jacfwd")

        @setting(overrides={})
        def rows_for(y: Tensor) -> Any:
            def row(picked: Tensor) -> list[Tensor]:
                # A row uses one output element, so trouble in the others must not reach it.
                seed = Cotangent(lib.astype(picked, y.dtype), picked)
                return gradients_of(list(steps), [(y, seed)] * y.spec.differentiable, sources)

            if not y.shape:
                blocks = gradients_of(list(steps), seeds_for(y, None), sources)
            else:
                rows = map_slices(row, lib.reshape(lib.eye(y.size, dtype=bool), (y.size, *y.shape)))
                blocks = [lib.reshape(block, y.shape + block.shape[1:]) for block in rows]
            return jax.tree.structure(x).unflatten(blocks)

        result = jax.tree.map(rows_for, value)
        return (result, aux) if has_aux else result

    return jacobian


def jacfwd(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The Jacobian by forward mode: a column for each input element, all in one batched sweep.

    >>> mg.jacfwd(lambda t: mg.stack([t, t**2]))(3.0)
    tensor([1., 6.])
    """

    @functools.wraps(f)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, x = _choose(f, argnums, args, kwargs)
        leaves, tree = jax.tree.flatten(x)
        xs = list(map(_variable, leaves))
        if not xs:
            raise ValueError(f"jacfwd needs an array to differentiate with respect to, not {x!r}.")
        _require_real(xs, holomorphic, "argument")
        total = _size(xs)
        _refuse_if_huge(1, total, total, "mg.jacrev")
        starts = list(itertools.accumulate((x.size for x in xs), initial=0))
        aux = None

        def column(directions: list[Tensor]) -> Any:
            nonlocal aux
            value, tangent, *rest = jvp(
                function, [tree.unflatten(xs)], [tree.unflatten(directions)], has_aux
            )
            _refuse_if_huge(_size(value), total, total, "mg.jacrev")
            aux = rest[0] if rest else None
            return tangent

        @setting(overrides={})
        def blocks_for(columns: Tensor) -> Any:
            shape, last = columns.shape[1:], lib.moveaxis(columns, 0, -1)
            parts = (
                [last[..., a:b] for a, b in itertools.pairwise(starts)] if len(xs) > 1 else [last]
            )
            return tree.unflatten(
                [lib.reshape(p, shape + x.shape) for p, x in zip(parts, xs, strict=True)]
            )

        basis = [
            lib.reshape(lib.eye(total, x.size, -start, dtype=x.dtype), (total, *x.shape))
            for x, start in zip(xs, starts, strict=False)
        ]
        result = jax.tree.map(blocks_for, map_slices(column, basis))
        return (result, aux) if has_aux else result

    return jacobian


def hessian(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The matrix of second derivatives: the Jacobian of the gradient.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])(mg.tensor([1.0, 2.0]))
    tensor([[4., 2.],
            [2., 0.]])
    """
    second = jacrev(jacrev(f, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)

    @functools.wraps(f)
    def checked(*args: Any, **kwargs: Any) -> Any:
        size = _size(_choose(f, argnums, args, kwargs)[1])
        _refuse_if_huge(size, size, size, "")
        return second(*args, **kwargs)

    return checked


def hvp(f: Function, x: Any, v: Any) -> Any:
    """The Hessian of `f` at `x` times `v`, at the cost of a few gradients.

    >>> mg.hvp(lambda x: mg.sum(x**3), mg.tensor([1.0, 2.0]), mg.tensor([1.0, 0.0]))
    tensor([6., 0.])
    """
    return jvp(grad(f), (x,), (v,))[1]
