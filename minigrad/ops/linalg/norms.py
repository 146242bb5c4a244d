"""Norms of vectors and matrices.

At 0 every norm has a kink, like the tip of a cone. Its gradient there is taken to be 0, the
smallest subgradient. That 0 must not pass for a constant: the Hessian of `norm(x) ** 2` would
come out as 0 where it is 2 I. So derivatives of higher order are NaN there.
"""

from __future__ import annotations

from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    REDUCES,
    Array,
    Axis,
    ShapeError,
    Tensor,
    complexes,
    composed,
    example,
    op,
    reals,
)
from minigrad.ops.array import concatenate, expand_dims, moveaxis, where
from minigrad.ops.linalg.common import repaired
from minigrad.ops.linalg.spectra import svdvals
from minigrad.ops.math import conj, sign
from minigrad.ops.math.arithmetic import floats, xdivy

_MATRIX_ORDERS = (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)


@example(reals(2, 3), axis=-1)
@example(complexes(2, 3), 1, keepdims=True)
@example(reals(3, 2, 2), "nuc", (2, 0))
@composed
def norm(x: Tensor, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The norm of vectors along one axis, or of matrices on two, with NumPy's orders.

    With no `ord` and no `axis`, it is the Euclidean length of all of `x`. Its gradient at 0 is 0.

    >>> mg.linalg.norm([3e200, 4e200])
    tensor(5.e+200)
    >>> mg.grad(mg.linalg.norm)(mg.zeros(2))
    tensor([0., 0.])
    """
    x = x if x.spec.differentiable else x.astype(float)
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ShapeError(
            f"norm works on one axis (vectors) or two (matrices), not on axes {axes} of shape "
            f"{x.shape}. Choose them with `axis`, or pass x.ravel()."
        )
    if len(axes) == 2 and ord not in _MATRIX_ORDERS:
        raise ValueError(f"For matrices, norm's ord is one of {_MATRIX_ORDERS}, not {ord!r}.")
    if len(axes) == 1 and not isinstance(ord, Real | None):
        raise ValueError(f"For vectors, norm's ord is a fixed number or None, not {ord!r}.")

    if ord in (None, "fro"):
        return p_norm(x, 2, axes, keepdims)
    if len(axes) == 1 and ord not in (0, 1, np.inf, -np.inf):
        return p_norm(x, ord, axes, keepdims)
    y = _vector_norm(x, ord, axes[0]) if len(axes) == 1 else _matrix_norm(x, ord, axes)
    y = p_norm(y, 2, (), False)  # the same number, with a norm's derivatives at 0
    return expand_dims(y, axes) if keepdims else y


def _vector_norm(x: Tensor, ord: float, axis: int) -> Tensor:
    if ord == 0:
        return (x != 0).sum(axis).astype(jnp.finfo(x.dtype).dtype)
    return abs(x).sum(axis) if ord == 1 else _extreme(abs(x), ord, axis)


def _matrix_norm(x: Tensor, ord: Any, axes: tuple[int, ...]) -> Tensor:
    x = x if axes == (x.ndim - 2, x.ndim - 1) else moveaxis(x, axes, (-2, -1))
    if ord not in ("nuc", 2, -2):
        return _extreme(abs(x).sum(-2 if abs(ord) == 1 else -1), ord, -1)
    if x.spec.is_complex:  # this real matrix has each of its singular values twice
        blocks = [concatenate([x.real, -x.imag], -1), concatenate([x.imag, x.real], -1)]
        return _matrix_norm(concatenate(blocks, -2), ord, (-2, -1)) / (2 if ord == "nuc" else 1)
    return svdvals(x).sum(-1) if ord == "nuc" else _extreme(svdvals(x), ord, -1)


def _extreme(sizes: Tensor, ord: float, axis: int) -> Tensor:
    """The least for a negative order, and otherwise the greatest, which is 0 if there are none."""
    if ord < 0:
        return sizes.min(axis)
    return sizes.sum(axis) if sizes.shape[axis] == 0 else sizes.max(axis)


@example(reals(2, 3), 3, (0,), True)
@example(complexes(2, 2), 1.5, (1,), False)
@op(REDUCES)
def p_norm(x: Array, p: float, axis: tuple[int, ...], keepdims: bool) -> Array:
    """`sum(abs(x) ** p) ** (1 / p)`, also where those powers overflow or underflow.

    >>> mg.registry()["p_norm"]([3e-200, 4e-200], 2, (0,), False)
    tensor(5.e-200)
    """
    if not axis:
        return jnp.abs(floats(x))
    info = jnp.finfo(floats(x).dtype)
    x = floats(x).astype(jnp.promote_types(floats(x).dtype, np.float32))

    def sum_of_powers(x: Array) -> Array:
        powers = jnp.real(x * jnp.conj(x)) if p == 2 else jnp.abs(x) ** p
        return jnp.sum(powers, axis, keepdims=True)

    def root(total: Array) -> Array:
        return jnp.sqrt(total) if p == 2 else total ** (1 / p)

    def rescaled() -> Array:
        extreme, initial = (jnp.max, 0) if p > 0 else (jnp.min, jnp.inf)
        scale = extreme(jnp.abs(x), axis, keepdims=True, initial=initial)
        # XLA may multiply by the reciprocal of the scale, so that must be a normal number too.
        scale = jax.lax.stop_gradient(jnp.clip(scale, limits.tiny, 1 / limits.tiny))
        return scale * root(sum_of_powers(jax.lax.optimization_barrier(x / scale)))

    total, limits = sum_of_powers(x), jnp.finfo(x.dtype)
    good = (total > limits.tiny / limits.eps**2) & (total < jnp.inf)
    y = repaired(root(total), good, rescaled).astype(info.dtype)
    return y if keepdims else jnp.squeeze(y, axis)


@p_norm.rule
def _(g: Tensor, y: Tensor, x: Tensor, p: float, axis: tuple[int, ...], keepdims: bool) -> Tensor:
    if not keepdims:
        g, y = expand_dims(g, axis), expand_dims(y, axis)
    # Dividing first keeps the powers in range. If y itself overflowed, x / y would be a false 0.
    unit = xdivy(conj(x) if x.spec.is_complex else x, where(y < np.inf, y, np.nan))
    if p == 2:
        return g * unit
    slope = unit * abs(unit) ** (p - 2) if p > 2 else sign(unit) * abs(unit) ** (p - 1)
    return g * where(y == 0, xdivy(y, y), slope)  # a 0 whose own slope is NaN
