"""Solving linear systems, and inverses.

The rules come from differentiating the equation that the result satisfies, not the algorithm
that finds it. From A x = b follows dA x + A dx = db, and so dx = inv(A) (db - dA x).
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp

from minigrad.engine import (
    OPAQUE,
    Array,
    ShapeError,
    Tensor,
    complexes,
    composed,
    example,
    op,
    reals,
)
from minigrad.ops.array import broadcast_to, eye, tril, triu
from minigrad.ops.linalg.common import as_column, invertible, lu_solve, matrices, system
from minigrad.ops.math import conj


@example(invertible(2, 3, 3))
@example(complexes(2, 2))
@op(OPAQUE)
def inv(a: Array) -> Array:
    """The inverse of each matrix. That of a singular matrix has infinities or NaNs.

    >>> mg.linalg.inv([[2.0, 0.0], [0.0, 4.0]])
    tensor([[0.5 , 0.  ],
            [0.  , 0.25]])
    """
    return jnp.linalg.inv(matrices(a, square=True, complex_too=True))


@inv.rule
def _(g: Tensor, y: Tensor, a: Tensor) -> Tensor:
    return -(y @ g.mT @ y).mT


@example(invertible(2, 1, 3, 3), reals(2, 3, 2))
@example(complexes(3, 2, 2), reals(2))
@op(OPAQUE)
def solve(a: Array, b: Array, *, transposed: bool = False) -> Array:
    """The `x` with `a @ x = b`, or with `a.mT @ x = b` if `transposed`.

    `b` is a vector if it has one axis, and otherwise a matrix or a batch of matrices.

    >>> mg.linalg.solve([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0])
    tensor([1., 2.])
    """
    a, columns = system(matrices(a, square=True, complex_too=True), b)
    x = lu_solve(jax.scipy.linalg.lu_factor(a), columns, transposed)
    return x[..., 0] if b.ndim == 1 else x


@solve.joint_rule
def _(g: Tensor, x: Tensor, a: Tensor, b: Tensor, transposed: bool) -> tuple[Tensor, Tensor]:
    if b.ndim == 1:
        g, x = as_column(g), as_column(x)
    # This is solve(a.mT, g). Given `a` itself, a compiled graph factorises it once for both.
    gb = solve(a, g, transposed=not transposed)
    ga = -x @ gb.mT if transposed else -gb @ x.mT
    return ga, gb[..., 0] if b.ndim == 1 else gb


@example(invertible(2, 3, 3), reals(3, 2), lower=True)
@example(complexes(2, 3, 3), reals(3), trans="C", unit_diagonal=True)
@op(OPAQUE)
def solve_triangular(a: Array, b: Array, transposed: bool, lower: bool, unit: bool) -> Array:
    """The `x` with `a @ x = b`, reading only the upper triangle of `a`, or the `lower`.

    With `trans` "T" or 1, `a` is transposed; with "C" or 2 it is conjugated too. With
    `unit_diagonal`, its diagonal is taken to be ones.

    >>> mg.linalg.solve_triangular([[2.0, 99.0], [1.0, 1.0]], [4.0, 5.0], lower=True)
    tensor([2., 3.])
    """
    a, columns = system(matrices(a, square=True, complex_too=True), b)
    options = {"lower": lower, "transpose_a": transposed, "unit_diagonal": unit}
    one = functools.partial(jax.lax.linalg.triangular_solve, left_side=True, **options)
    x = jnp.vectorize(one, signature="(n,n),(n,k)->(n,k)")(a, columns)
    return x[..., 0] if b.ndim == 1 else x


@solve_triangular.front
def _(
    a: Tensor, b: Tensor, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> Tensor:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"solve_triangular's trans is 0, 1, 2, 'N', 'T' or 'C', not {trans!r}.")
    a = conj(a) if trans in (2, "C") else a
    return solve_triangular.apply(a, b, trans not in (0, "N"), bool(lower), bool(unit_diagonal))


@solve_triangular.joint_rule
def _(
    g: Tensor, x: Tensor, a: Tensor, b: Tensor, transposed: bool, lower: bool, unit: bool
) -> tuple[Tensor, Tensor]:
    if b.ndim == 1:
        g, x = as_column(g), as_column(x)
    gb = solve_triangular.apply(a, g, not transposed, lower, unit)
    ga = -x @ gb.mT if transposed else -gb @ x.mT
    ga = tril(ga, -int(unit)) if lower else triu(ga, int(unit))  # the rest was never read
    return ga, gb[..., 0] if b.ndim == 1 else gb


@example(reals(2, 2, 2), 5)
@example(invertible(3, 3), -2)
@composed
def matrix_power(a: Tensor, n: int) -> Tensor:
    """`a @ a @ ...`, with `n` factors. For a negative `n` they are inverses.

    >>> mg.linalg.matrix_power([[1, 1], [1, 0]], 10)
    tensor([[89, 55],
            [55, 34]])
    """
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"matrix_power cannot take shape {a.shape}: it needs square matrices")
    try:
        n = operator.index(n)
    except TypeError as error:
        raise TypeError(f"matrix_power's exponent must be a fixed integer: {error}") from None
    if n == 0:
        return broadcast_to(eye(a.shape[-1], dtype=a.dtype), a.shape)
    base = inv(a) if n < 0 else a
    power: Any = base
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power
