"""The pseudo-inverse and least squares.

Both come from an SVD, but their rules do not pass through it: singular vectors have no
derivative where singular values repeat, and the pseudo-inverse of the identity does.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp

from minigrad.engine import OPAQUE, Array, Tensor, composed, example, op, reals
from minigrad.ops.array import arange, stop_gradient, where, zeros
from minigrad.ops.linalg.common import (
    as_column,
    as_row,
    invertible,
    matrices,
    svd_or_nan,
    symmetric_part,
    system,
    total,
)
from minigrad.ops.linalg.spectra import svd
from minigrad.ops.linalg.vectors import only, reciprocal_of


@example(invertible(2, 3, 2))
@composed
def pinv(a: Tensor, rcond: Tensor | None = None, *, rtol: Tensor | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` (or `rtol`) times the largest count as 0.

    By default that is round-off: the dtype's epsilon times the length of the longer side. Where
    the rank falls short, the derivative is that along matrices of the same rank.

    >>> mg.linalg.pinv([[1.0, 1.0], [1.0, 1.0]])
    tensor([[0.25, 0.25],
            [0.25, 0.25]])
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pinv's rcond and rtol mean the same. Pass only one of them.")
    rcond = rtol if rcond is None else rcond
    no_columns = zeros((*a.shape[-2:-1], 0), a.dtype)
    return least_squares(a, no_columns, 0.0 if rcond is None else rcond, rcond is not None)[1]


class LstsqResult(NamedTuple):
    """The solution, the squared length of each column of `b - a @ x`, and facts about `a`."""

    x: Tensor
    residuals: Tensor
    rank: Tensor
    s: Tensor


@example(invertible(2, 4, 2), reals(4))
@composed
def lstsq(a: Tensor, b: Tensor, rcond: Tensor | None = None) -> LstsqResult:
    """The shortest `x` that brings `a @ x` closest to `b`: `pinv(a, rcond) @ b`.

    With it come the residuals, the rank of `a` and its singular values. As in NumPy the
    residuals are empty unless `a` is tall; unlike there, they are given whatever its rank.

    >>> mg.linalg.lstsq([[1.0], [1.0]], [1.0, 3.0])
    LstsqResult(x=tensor([2.]), residuals=tensor([2.]), rank=tensor(1), s=tensor([1.41421356]))
    """
    columns = as_column(b) if b.ndim == 1 else b
    x, _, rank, s = least_squares(a, columns, 0.0 if rcond is None else rcond, rcond is not None)
    if a.shape[-2] == s.shape[-1]:
        residuals = zeros((*x.shape[:-2], 0), x.dtype)
    else:
        residuals = ((columns - a @ x) ** 2).sum(-2)
    return LstsqResult(x[..., 0] if b.ndim == 1 else x, residuals, rank, s)


@example(invertible(2, 3), reals(2, 2, 1), 0.0, False)
@example(invertible(4, 3), reals(4, 2), 0.45, True)
@op(OPAQUE)
def least_squares(a: Array, b: Array, rcond: Array, truncate: bool) -> tuple[Array, ...]:
    """`pinv(a) @ b`, `pinv(a)`, the rank and the singular values, all from one SVD.

    `rcond` counts only with `truncate`, and if it is not negative.

    >>> mg.registry()["least_squares"]([[2.0]], [[6.0]], 0.0, False)
    (tensor([[3.]]), tensor([[0.5]]), tensor(1), tensor([2.]))
    """
    a, b = system(matrices(a), b)
    u, s, vh = svd_or_nan(matrices(a))
    eps = jnp.finfo(s.dtype).eps
    rcond = jnp.where(rcond < 0, eps, rcond) if truncate else eps * jnp.maximum(*a.shape[-2:])
    dropped = s <= rcond[..., None].astype(s.dtype) * s[..., :1]
    scaled = vh.mT * jnp.where(dropped, 0, 1 / jnp.where(dropped, 1, s))[..., None, :]
    x = scaled @ (u.mT @ b)
    batch = x.shape[:-2]
    p = jnp.broadcast_to(scaled @ u.mT, batch + scaled.shape[-2:-1] + u.shape[-2:-1])
    rank = jnp.broadcast_to(jnp.sum(~dropped, -1), batch)
    return x, p, rank, jnp.broadcast_to(s, batch + s.shape[-1:])


@least_squares.joint_rule
def _(g: Any, y: Any, a: Tensor, b: Tensor, rcond: Tensor, truncate: bool) -> Any:
    (gx, gp, _, gs), (x, p, rank, s) = g, y
    terms, gb = [], None
    if gp is not None:
        wide = a.shape[-2] == s.shape[-1]  # then transposing keeps the square products small
        terms.append(_pinv_rule(gp.mT, p.mT, a.mT).mT if wide else _pinv_rule(gp, p, a))
    if gx is not None:  # the three terms of _pinv_rule for gp = gx @ b.T, with smaller products
        gb = p.mT @ gx
        size = stop_gradient(as_row(s[..., :1]).sum(-1, keepdims=True))
        size = where(size == 0, 1, size)  # it cancels, but p @ p.T alone could leave the range
        terms += [
            -gb @ x.mT,
            ((b - a @ x) / size) @ (p @ (gb * size)).mT,
            (p.mT @ x) @ (gx - a.mT @ gb).mT,
        ]
    if gs is not None:
        u, _, vh = svd(a, full_matrices=False)
        terms.append((u * as_row(gs)) @ vh)
    if truncate and (gp is not None or gx is not None):
        terms.append(_through_dropped_values(total(gp, None if gx is None else gx @ b.mT), a, rank))
    return total(*terms), gb, None


# Only the solution depends on `b`, so a user's rule that solves for `g` is still linear.
least_squares.spread_marks = lambda marks, params: [max(marks), *[max(marks[0], marks[2])] * 3]


def _pinv_rule(g: Tensor, p: Tensor, a: Tensor) -> Tensor:
    """Golub and Pereyra's formula: the rule of `inv`, and the turning of the range and the rows."""
    gp = g @ p.mT
    columns, rows = g.mT @ (p @ p.mT), p.mT @ gp.mT
    return -p.mT @ gp + (columns - a @ (p @ columns)) + (rows - rows @ (p @ a))


def _through_dropped_values(gp: Tensor, a: Tensor, rank: Tensor) -> Tensor:
    """Golub and Pereyra take the dropped singular values to be 0. This adds what they miss."""
    u, s, vh = svd(a, full_matrices=False)
    kept = as_row(arange(s.shape[-1]) < as_column(rank))
    # If nothing is dropped, higher orders must not depend on vectors that may not be unique.
    pairs = kept.mT & ~kept
    some = pairs.any((-2, -1), keepdims=True)
    u, vh = only(some, u), only(some, vh)
    large, small = as_column(s), as_row(s)
    over_large = only(pairs, 1 / large)
    by_gap, by_sum = (
        over_large * small * reciprocal_of(d, large, pairs) * over_large
        for d in (large - small, large + small)
    )
    turned = vh @ gp @ u
    even = symmetric_part(turned)
    return u @ (even * (by_gap + by_gap.mT) + (turned - even) * (by_sum + by_sum.mT)) @ vh
