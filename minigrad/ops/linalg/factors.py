"""Factorisations with a triangular factor: Cholesky and QR."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from minigrad.engine import OPAQUE, READS_MASK, Array, Tensor, example, op, reals
from minigrad.ops.array import concatenate, diagonal, tril, triu, where, zeros_like
from minigrad.ops.linalg.common import (
    as_row,
    invertible,
    matrices,
    on_diagonal,
    round_off,
    symmetric_part,
    total,
)
from minigrad.ops.linalg.solving import solve_triangular
from minigrad.ops.linalg.vectors import columns_in_use, split_basis


@example(invertible(2, 3, 3))
@example(invertible(2, 2), upper=True)
@op(OPAQUE)
def cholesky(a: Array, *, upper: bool = False) -> Array:
    """The lower triangular `L` with `L @ L.mT = (a + a.mT) / 2`; with `upper`, `L.mT`.

    It is NaN unless that matrix is positive definite.

    >>> mg.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    tensor([[2., 0.],
            [1., 3.]])
    """
    return jnp.linalg.cholesky(matrices(a, square=True), upper=upper)


@cholesky.rule
def _(g: Tensor, y: Tensor, a: Tensor, upper: bool) -> Tensor:
    # From A = L L.T follows inv(L) dA inv(L).T = X + X.T, where X = inv(L) dL is lower
    # triangular. So X is the lower triangle of the left side, with half of its diagonal.
    g, factor = (g.mT, y.mT) if upper else (g, y)
    gx = tril(factor.mT @ tril(g))
    gx = where(on_diagonal(a.shape[-1]), gx / 2, gx)
    half_done = solve_triangular(factor, gx, trans="T", lower=True)
    return symmetric_part(solve_triangular(factor, half_done.mT, trans="T", lower=True))


class QRResult(NamedTuple):
    """The matrix is `Q @ R`."""

    Q: Tensor
    R: Tensor


@example(reals(2, 4, 2))
@example(reals(2, 3))
@op(READS_MASK)
def qr(a: Array, complete: bool) -> tuple[Array, ...]:
    """`Q`, with orthonormal columns, and the upper triangular `R`, such that `a = Q @ R`.

    `mode` is "reduced", "r" for `R` alone, or "complete" for a square `Q`. If that adds two or
    more columns to `Q`, they are not unique, and a gradient that uses them is NaN. So is the
    gradient where the leading columns of `a` are not independent.

    >>> mg.linalg.qr([[3.0], [4.0]]).R
    tensor([[-5.]])
    """
    return tuple(jnp.linalg.qr(matrices(a), "complete" if complete else "reduced"))


@qr.front
def _(a: Tensor, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr's mode is 'reduced', 'complete' or 'r', not {mode!r}.")
    result = QRResult(*qr.apply(a, mode == "complete"))
    return result.R if mode == "r" else result


@qr.rule
def _(g: Any, y: Any, a: Tensor, used: Any) -> Tensor:
    (gq, gr), (q, r), (m, n) = g, y, a.shape[-2:]
    gr = None if gr is None else triu(gr)
    if m < n:  # the first m columns settle Q, and the others are just multiplied by Q.T
        if gr is not None:
            gq = total(gq, a[..., m:] @ gr[..., m:].mT)
        first = _thin_qr_rule(gq, None if gr is None else gr[..., :m], q, r[..., :m])
        return concatenate([first, zeros_like(a[..., m:]) if gr is None else q @ gr[..., m:]], -1)
    basis = split_basis(q, gq, columns_in_use(used[0]), n)
    r, gr = r[..., :n, :], None if gr is None else gr[..., :n, :]
    return total(
        _thin_qr_rule(basis.g, gr, basis.vectors, r),
        basis.through_extras(a, lambda x, _: solve_triangular(r, basis.vectors.mT @ x)),
    )


def _thin_qr_rule(gq: Tensor | None, gr: Tensor | None, q: Tensor, r: Tensor) -> Tensor:
    """For a square R. Q.T dA inv(R) is the skew Q.T dQ plus the upper triangular dR inv(R)."""
    inner = total(None if gr is None else r @ gr.mT, None if gq is None else -(gq.mT @ q))
    mirrored = tril(inner) + tril(inner, -1).mT
    # Dividing by a pivot that is only round-off would give a finite number that means nothing.
    pivots = as_row(diagonal(r, axis1=-2, axis2=-1))
    r = where(abs(pivots) > round_off(r) * abs(r).sum(-2, keepdims=True), r, np.nan)
    return solve_triangular(r, total(gq, q @ mirrored).mT).mT
