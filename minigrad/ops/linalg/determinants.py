"""Determinants.

The gradient of det(A) is the matrix of cofactors. Textbooks write it det(A) inv(A).T, which is
0 times infinity at a singular matrix. But a determinant is a polynomial in the elements, and
has derivatives of every order everywhere. `cofactors` computes them all.
"""

from __future__ import annotations

import functools
import itertools
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from minigrad.engine import OPAQUE, Array, Tensor, complexes, example, op, reals
from minigrad.ops.array.arguments import is_unknown
from minigrad.ops.linalg.common import invertible, lu_solve, matrices, repaired, svd_or_nan
from minigrad.ops.linalg.solving import inv


@example(reals(2, 4, 4))
@example(complexes(2, 2))
@op(OPAQUE)
def det(a: Array) -> Array:
    """The determinant of each matrix. Its gradient is the cofactors, singular or not.

    >>> mg.grad(mg.linalg.det)(mg.tensor([[1.0, 2.0], [2.0, 4.0]]))
    tensor([[ 4., -2.],
            [-2.,  1.]])
    """
    return jnp.linalg.det(matrices(a, square=True, complex_too=True))


@det.rule
def _(g: Tensor, y: Tensor, a: Tensor) -> Tensor:
    return g[..., None, None] * cofactors(a)


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


@example(reals(2, 3, 3))
@op(OPAQUE)
def slogdet(a: Array) -> tuple[Array, ...]:
    """The sign of each determinant and the log of its size, which does not overflow.

    >>> mg.linalg.slogdet([[0.0, 1.0], [1.0, 0.0]])
    SlogdetResult(sign=tensor(-1.), logabsdet=tensor(0.))
    """
    return tuple(jnp.linalg.slogdet(matrices(a, square=True)))


@slogdet.front
def _(a: Tensor) -> SlogdetResult:
    return SlogdetResult(*slogdet.apply(a))


@slogdet.rule
def _(g: Any, y: Any, a: Tensor) -> Tensor | None:
    _, g_log = g  # the sign is a step function
    return None if g_log is None else g_log[..., None, None] * inv(a).mT


@example(invertible(2, 2))
@op(OPAQUE)
def cofactors(*arrays: Array) -> Array:
    """`cofactors(a)` is the gradient of `det(a)`; `cofactors(a, e)` is its slope along `e`.

    Each further direction differentiates once more.

    >>> mg.registry()["cofactors"]([[1.0, 2.0], [3.0, 4.0]])
    tensor([[ 4., -3.],
            [-2.,  1.]])
    """
    a, *directions = arrays
    quick, good = _by_inverse(a, directions)
    if a.size == 0 or is_unknown(a.shape[-1]):  # then only the shape is asked for
        return quick
    return repaired(quick, good, lambda: _by_svd(a, directions))


@cofactors.joint_rule
def _(g: Tensor, y: Tensor, a: Tensor, *directions: Tensor, wanted: Any) -> list[Tensor | None]:
    # The order of differentiation does not matter, so g is one more direction like the others.
    rest = [directions] + [directions[:i] + directions[i + 1 :] for i in range(len(directions))]
    return [cofactors(a, *es, g) if want else None for es, want in zip(rest, wanted, strict=True)]


def _by_inverse(a: Array, directions: Sequence[Array]) -> tuple[Array, Array]:
    """The textbook form, from det(A + E) = det(A) det(I + inv(A) E), and where it holds up.

    A pivot that is nearly 0 does no harm to the cofactors, as long as the determinant and the
    inverse come from one factorisation: it cancels. Their slopes do lose digits.
    """
    n, info = a.shape[-1], jnp.finfo(a.dtype)
    lu, swaps = jax.scipy.linalg.lu_factor(a)
    pivots = jnp.diagonal(lu, axis1=-2, axis2=-1)
    pivots = jnp.where(swaps == jnp.arange(n), pivots, -pivots)
    size = jnp.exp(jnp.sum(jnp.log(jnp.abs(pivots)), -1))
    determinant = (jnp.prod(jnp.sign(pivots), -1) * size)[..., None, None]
    inverse = lu_solve((lu, swaps), jnp.eye(n, dtype=a.dtype))
    result = determinant * inverse.mT
    good = jnp.abs(determinant) >= info.tiny
    if directions:
        result = result @ _signed_products([inverse @ e for e in directions])
        condition = _largest(a, (-2, -1)) * _largest(inverse, (-2, -1)) * n
        good &= condition ** len(directions) < info.eps ** (-1 / 3)
    return result, good & jnp.all(jnp.isfinite(result), (-2, -1), keepdims=True)


def _by_svd(a: Array, directions: Sequence[Array]) -> Array:
    """With no division, from det(U S Vh + E) = det(U Vh) det(S + U' E Vh').

    Rows and columns are first scaled by powers of 2, or an SVD would lose the small ones.
    """
    rows = jnp.frexp(_largest(a, -1))[1]
    columns = jnp.frexp(_largest(_times_power_of_2(a, -rows), -2))[1]
    scales = rows + columns
    u, s, vh = svd_or_nan(_times_power_of_2(a, -scales))
    left, right = u.conj().mT, vh.conj().mT
    turned = [left @ _times_power_of_2(e, -scales) @ right for e in directions]
    weights, exponent = _products_without(s, len(directions) + 1)
    inner = _signed_products(turned, weights.astype(a.dtype))
    result = jnp.linalg.det(u @ vh)[..., None, None] * (left.mT @ inner @ right.mT)
    exponent += jnp.sum(rows + columns.mT, (-2, -1))
    return _times_power_of_2(result, exponent[..., None, None] - scales)


def _signed_products(directions: Sequence[Array], weights: Array | None = None) -> Array:
    """Leibniz's formula, for the slope of a diagonal matrix's cofactors along these directions.

    Each direction supplies one row, and one more row is left out. `weights[i, j, ...]` is the
    product of the diagonal outside those rows; without it, the matrix is the identity.
    """
    count = len(directions) + 1
    rows = string.ascii_lowercase[:count]
    factors = [*directions] if weights is None else [*directions, weights]
    identity = jnp.eye(factors[0].shape[-1], dtype=factors[0].dtype)
    terms = []
    for columns in itertools.permutations(rows):
        swaps = sum(i > j for i, j in itertools.combinations(columns, 2))
        axes = [f"...{i}{j}" for i, j in zip(rows[1:], columns[1:], strict=True)] + [f"...{rows}"]
        formula = f"{','.join(axes[: len(factors)])},{columns[0]}z->...az"
        terms.append((-1) ** swaps * jnp.einsum(formula, *factors, identity))
    return functools.reduce(jnp.add, terms)


def _products_without(s: Array, count: int) -> tuple[Array, Array]:
    """`p[i, j, ...] * 2**exponent`: the product of all of `s` but `count` distinct elements."""
    indices = jnp.indices((s.shape[-1],) * count, sparse=True)
    axes = tuple(range(-count, 0))

    def sum_of_others(x: Array) -> Array:
        return jnp.expand_dims(jnp.sum(x, -1), axes) - sum(x[..., i] for i in indices)

    nonzero = sum_of_others(s == 0) == 0
    for i, j in itertools.combinations(indices, 2):
        nonzero &= i != j
    logs = jnp.where(nonzero, sum_of_others(jnp.log2(jnp.where(s == 0, 1, s))), -jnp.inf)
    exponent = jnp.nan_to_num(jnp.floor(jnp.max(logs, axes)), neginf=0)
    return jnp.exp2(logs - jnp.expand_dims(exponent, axes)), exponent.astype(int)


def _largest(a: Array, axis: Any) -> Array:
    return jnp.max(jnp.abs(a), axis, keepdims=True, initial=0)


def _times_power_of_2(a: Array, exponent: Array) -> Array:
    if jnp.iscomplexobj(a):
        return jax.lax.complex(jnp.ldexp(a.real, exponent), jnp.ldexp(a.imag, exponent))
    return jnp.ldexp(a, exponent)
