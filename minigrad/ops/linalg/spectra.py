"""Eigenvalues of symmetric matrices, and singular values, with their vectors.

A small change turns each vector towards the others, by more the closer their values are. So
the rules divide by the gaps between values, but only for the vectors that the result uses.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp

from minigrad.engine import READS_MASK, Array, Tensor, composed, example, op
from minigrad.ops.array import where
from minigrad.ops.linalg.common import (
    as_column,
    as_row,
    invertible,
    matrices,
    on_diagonal,
    svd_or_nan,
    symmetric_part,
    total,
)
from minigrad.ops.linalg.vectors import Basis, columns_in_use, only, reciprocal_of, split_basis
from minigrad.ops.math import maximum


class EighResult(NamedTuple):
    """The eigenvalues in rising order, and their eigenvectors as columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@example(invertible(2, 3, 3))
@op(READS_MASK)
def eigh(a: Array) -> tuple[Array, ...]:
    """The eigenvalues and eigenvectors of `(a + a.mT) / 2`.

    A gradient that uses an eigenvector of a repeated eigenvalue is NaN.

    >>> mg.linalg.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues
    tensor([1., 3.])
    """
    return tuple(jnp.linalg.eigh(matrices(a, square=True)))


@eigh.front
def _(a: Tensor) -> EighResult:
    return EighResult(*eigh.apply(a))


@eigh.rule
def _(g: Any, y: Any, a: Tensor, used: Any) -> Tensor:
    # dw[j] = v[j].T dA v[j], and dv[j] is the sum over i of v[i] (v[i].T dA v[j]) / (w[j] - w[i]).
    (gw, gv), (w, v) = g, y
    if gv is None:
        return symmetric_part(_through_values(gw, v, v, used[0]))
    turns = (v.mT @ gv) * _over_pairs(as_row(w) - as_column(w), w, columns_in_use(used[1]))
    return symmetric_part(v @ total(turns, _diagonal_matrix(gw)) @ v.mT)


@example(invertible(3, 3))
@composed
def eigvalsh(a: Tensor) -> Tensor:
    """The eigenvalues of `(a + a.mT) / 2`, in rising order.

    >>> mg.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    tensor([1., 3.])
    """
    return eigh(a).eigenvalues


class SVDResult(NamedTuple):
    """The matrix is `(U * S) @ Vh`, with `S` in falling order."""

    U: Tensor
    S: Tensor
    Vh: Tensor


@example(invertible(2, 4, 2), full_matrices=False)
@example(invertible(2, 3), full_matrices=False)
@op(READS_MASK)
def svd(a: Array, full_matrices: bool) -> tuple[Array, ...]:
    """The singular value decomposition `U, S, Vh`, or without `compute_uv` only `S`.

    With `full_matrices`, `U` and `Vh` are square. A gradient is NaN if it uses a vector that is
    not unique: one of a repeated singular value, or of two or more that fill up the square.

    >>> mg.linalg.svd([[0.0, 3.0], [4.0, 0.0], [0.0, 0.0]]).S
    tensor([4., 3.])
    """
    return svd_or_nan(matrices(a), full_matrices)


@svd.front
def _(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    # The gradient of the values needs the vectors, so they are computed in any case.
    result = SVDResult(*svd.apply(a, bool(full_matrices and compute_uv)))
    return result if compute_uv else result.S


@svd.rule
def _(g: Any, y: Any, a: Tensor, used: Any) -> Tensor:
    (gu, gs, gvh), (u, s, vh) = g, y
    left = split_basis(u, gu, columns_in_use(used[0]), s.shape[-1])
    right = split_basis(vh.mT, _transposed(gvh), columns_in_use(_transposed(used[2])), s.shape[-1])
    # The right vectors of a are the left vectors of a.T.
    return total(
        None if gs is None else _through_values(gs, left.vectors, right.vectors, used[1]),
        _through_left_vectors(a, left, s, right.vectors),
        _transposed(_through_left_vectors(a.mT, right, s, left.vectors)),
    )


def _through_left_vectors(a: Tensor, left: Basis, s: Tensor, v: Tensor) -> Tensor | None:
    u, gu, used, _ = left
    if gu is None:
        return None
    # The textbook divides by s[j]**2 - s[i]**2. In partial fractions that cannot overflow.
    along = u.mT @ gu
    by_gap = along * _over_pairs(as_row(s) - as_column(s), s, used)
    by_sum = along * _over_pairs(as_row(s) + as_column(s), s, used)
    turned = u @ (by_gap + by_gap.mT + by_sum - by_sum.mT) / 2
    if a.shape[-2] != s.shape[-1]:  # a tall matrix's vectors can also turn out of its range
        turned += (gu - u @ along) * reciprocal_of(as_row(s), _largest(s), used)

    def pinv_times(x: Tensor, needed: Tensor | None) -> Tensor:
        return v @ (reciprocal_of(as_column(s), _largest(s), needed) * (u.mT @ x))

    return total(turned @ v.mT, left.through_extras(a, pinv_times))


@example(invertible(3, 2))
@composed
def svdvals(x: Tensor) -> Tensor:
    """The singular values, in falling order.

    >>> mg.linalg.svdvals([[0.0, 3.0], [4.0, 0.0]])
    tensor([4., 3.])
    """
    return svd(x, compute_uv=False)


def _through_values(g: Tensor, u: Tensor, v: Tensor, used: Tensor | None) -> Tensor:
    """Value j changes by u[j].T dA v[j]."""
    used = None if used is None else as_row(used)
    return (only(used, u) * as_row(g)) @ only(used, v).mT


def _over_pairs(gaps: Tensor, values: Tensor, used: Tensor | None) -> Tensor:
    """1 / gaps[i, j], for each used vector j and each other vector i."""
    others = ~on_diagonal(values.shape[-1])
    return reciprocal_of(gaps, _largest(values), others if used is None else others & used)


def _largest(values: Tensor) -> Tensor:
    """The size of the largest value, which is at one end as they are sorted."""
    return as_row(maximum(abs(values[..., :1]), abs(values[..., -1:])))


def _diagonal_matrix(x: Tensor | None) -> Tensor | None:
    return None if x is None else where(on_diagonal(x.shape[-1]), as_row(x), 0)


def _transposed(x: Tensor | None) -> Tensor | None:
    return None if x is None else x.mT
