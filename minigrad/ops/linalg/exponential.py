"""The matrix exponential, by scaling and squaring: exp(A) is exp(A / 2**s), squared s times.

A does not commute with a change E, so the slope of exp along E is not exp(A) E. It is found by
running the same algorithm on A + tE with t * t = 0, which leaves exp(A) + t * slope. With one
such t for each direction, that gives a derivative of any order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import OPAQUE, Array, Tensor, example, op, reals
from minigrad.ops.linalg.common import anywhere, matrices, total

# A polynomial in t0, t1, ..., where each t * t is 0. Bit i of a key says whether ti is a factor.
Dual = dict[int, Array]

_MOST_SQUARINGS = 64


@example(reals(2, 3, 3))
@op(OPAQUE)
def expm(a: Array) -> Array:
    """The exponential of each matrix: I + a + a @ a / 2 + ... It is NaN for a norm above 2**64.

    >>> mg.linalg.expm([[0.0, 3.0], [0.0, 0.0]])
    tensor([[1., 3.],
            [0., 1.]])
    """
    return _exponential({0: matrices(a, square=True, complex_too=True)})[0]


@expm.rule
def _(g: Tensor, y: Tensor, a: Tensor) -> Tensor:
    return expm_slope(a.mT, g)


@example(reals(2, 2), reals(2, 2))
@op(OPAQUE)
def expm_slope(*arrays: Array) -> Array:
    """`expm_slope(a, e)` is the slope of `expm` at `a` along `e`. More directions, more orders.

    >>> mg.registry()["expm_slope"]([[0.0]], [[3.0]])
    tensor([[3.]])
    """
    a, *directions = arrays
    dual = {0: a} | {1 << i: e for i, e in enumerate(directions)}
    return _exponential(dual)[2 ** len(directions) - 1]


@expm_slope.joint_rule
def _(g: Tensor, y: Tensor, a: Tensor, *directions: Tensor, wanted: Any) -> list[Tensor | None]:
    # These are all derivatives of trace(exp(a)), so g.T is one more direction like the others.
    rest = [directions] + [directions[:i] + directions[i + 1 :] for i in range(len(directions))]
    return [
        expm_slope(a, *es, g.mT).mT if want else None for es, want in zip(rest, wanted, strict=True)
    ]


def _exponential(a: Dual) -> Dual:
    norm = jnp.max(jnp.sum(jnp.abs(a[0]), -2, keepdims=True), -1, keepdims=True, initial=1)
    count = jnp.ceil(jnp.log2(jax.lax.stop_gradient(norm)))
    scale = jnp.ldexp(jnp.ones_like(norm), -count.astype(int))
    scale = jnp.where(count <= _MOST_SQUARINGS, scale, jnp.nan)
    identity = jnp.eye(a[0].shape[-1], dtype=norm.dtype)

    # Adding 1 to a small element of the diagonal would round away digits that the squarings
    # then magnify. So the matrix is x + diag(ones), until an element decays to where it is
    # the 1 that would swamp it.
    def square(step: Array, state: tuple[Dual, Array]) -> tuple[Dual, Array]:
        x, ones = state
        decayed = ones * (jnp.abs(jnp.diagonal(x[0], axis1=-2, axis2=-1)[..., None] + 1) < 0.5)
        x, ones = x | {0: x[0] + decayed * identity}, ones - decayed
        squared = {k: v + (ones + ones.mT) * x[k] for k, v in _product(x, x).items()}
        return {k: jnp.where(step < count, squared[k], x[k]) for k in x}, ones

    x = _expm1({k: v * scale for k, v in a.items()})
    x, ones = _repeat(square, count, (x, jnp.ones((*a[0].shape[:-1], 1), norm.dtype)))
    return x | {0: x[0] + ones * identity}


def _expm1(a: Dual) -> Any:
    """Taylor's series up to a**19, as a polynomial in a**4. That is enough for a norm up to 1."""
    square = _product(a, a)
    powers = [{0: jnp.eye(a[0].shape[-1], dtype=a[0].dtype)}, a, square, _product(square, a)]
    fourth = _product(square, square)
    table = [
        [1 / math.factorial(d) if d else 0 for d in range(i, i + 4)] for i in (16, 12, 8, 4, 0)
    ]
    coefficients = jnp.array(table, a[0].dtype)

    def cubic(c: Array) -> Any:
        return {k: sum(c[d] * p[k] for d, p in enumerate(powers) if k in p) for k in fourth}

    def horner(result: Dual, c: Array) -> tuple[Dual, None]:
        return jax.tree.map(jnp.add, _product(result, fourth), cubic(c)), None

    return jax.lax.scan(horner, cubic(coefficients[0]), coefficients[1:])[0]


def _product(x: Dual, y: Dual) -> Dual:
    result: Dual = {}
    for i in x:
        for j in y:
            if not i & j:
                result[i | j] = total(result.get(i | j), x[i] @ y[j])
    return result


def _repeat(step: Callable[[Array, Any], Any], count: Array, state: Any) -> Any:
    """`step(i, state)` for each i below the largest count.

    JAX differentiates only loops of a fixed length, and `to_jax` needs it to. So this one
    skips what it does not need, in blocks.
    """

    def loop(start: Any, stride: int, state: Any) -> Any:
        def maybe(i: Array, state: Any) -> Any:
            at = start + i * stride
            run = (lambda: step(at, state)) if stride == 1 else (lambda: loop(at, 1, state))
            return jax.lax.cond(anywhere(at < count), run, lambda: state)

        return jax.lax.fori_loop(0, 8, maybe, state)

    return loop(0, _MOST_SQUARINGS // 8, state)
