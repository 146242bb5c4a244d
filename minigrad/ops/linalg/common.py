"""What the kernels, rules and examples of this family share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from minigrad.engine import Array, Tensor, reals, shaped
from minigrad.engine.examples import Draw
from minigrad.ops.array import eye
from minigrad.ops.math.arithmetic import floats

# For kernels.


def matrices(a: Array, *, square: bool = False, complex_too: bool = False) -> Array:
    """`a` as floats, once it is known to be a matrix or a batch of them."""
    if a.ndim < 2:
        raise ValueError("it needs a matrix, or a batch of matrices on the last two axes")
    if square and a.shape[-1] != a.shape[-2]:
        raise ValueError("the matrix must be square")
    if jnp.iscomplexobj(a) and not complex_too:
        raise TypeError(
            f"it takes real matrices, not {a.dtype}. The real block matrix "
            "[[re, -im], [im, re]] acts as the complex one does"
        )
    a = floats(a)
    if jnp.finfo(a.dtype).bits < 32:
        raise TypeError(f"{a.dtype} is too coarse. Write a.astype(np.float32)")
    return a


def system(a: Array, b: Array) -> tuple[Array, Array]:
    """The sides of `a @ x = b` in one dtype. A `b` with one axis becomes a column."""
    if b.ndim == 0:
        raise ValueError("b must be a vector, a matrix or a batch of matrices")
    b = b[:, None] if b.ndim == 1 else b
    if a.shape[-2] != b.shape[-2]:
        raise ValueError("b must have as many rows as a. For a batch of vectors, pass b[..., None]")
    jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    dtype = jnp.result_type(a, floats(b))
    return a.astype(dtype), b.astype(dtype)


def lu_solve(factors: tuple[Array, Array], b: Array, transposed: bool = False) -> Array:
    """SciPy's function of this name, with `b` always taken as matrices, which broadcast."""
    return jnp.vectorize(
        lambda lu, swaps, b: jax.scipy.linalg.lu_solve((lu, swaps), b, int(transposed)),
        signature="(n,n),(n),(n,k)->(n,k)",
    )(*factors, b)


def svd_or_nan(a: Array, full_matrices: bool = False) -> tuple[Array, ...]:
    """JAX's SVD. LAPACK may loop for ever on an infinity, so it is given a NaN instead."""
    return tuple(jnp.linalg.svd(jnp.where(jnp.isinf(a), jnp.nan, a), full_matrices=full_matrices))


@custom_vmap
def anywhere(flags: Array) -> Array:
    """`jnp.any`, over the slices of a `vmap` too: one answer lets `lax.cond` skip a branch."""
    return jnp.any(flags)


@anywhere.def_vmap
def _(size: Any, batched: Any, flags: Array) -> tuple[Array, bool]:
    return anywhere(flags), False


def repaired(quick: Array, good: Array, careful: Callable[[], Array]) -> Array:
    """`quick` where it is `good`, and elsewhere `careful()`, which runs only if it is needed."""
    return jax.lax.cond(anywhere(~good), lambda: jnp.where(good, quick, careful()), lambda: quick)


# For rules.


def round_off(x: Tensor) -> float:
    """A relative difference below this may be rounding alone: 3e-13, or 3e-6 in float32."""
    return float(jnp.finfo(x.dtype).eps) ** 0.8


def on_diagonal(n: Any) -> Tensor:
    """True on the diagonal of an n by n matrix."""
    return eye(n, dtype=bool)


def symmetric_part(a: Tensor) -> Tensor:
    """The symmetric matrix nearest to `a`."""
    return (a + a.mT) / 2


def as_row(x: Tensor) -> Tensor:
    """Each vector as a row. Multiplying a matrix by it scales the columns."""
    return x[..., None, :]


def as_column(x: Tensor) -> Tensor:
    """Each vector as a column."""
    return x[..., None]


def total(*terms: Tensor | Array | None) -> Any:
    """The sum of the terms that are there, or None."""
    present: list[Any] = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


# For examples.


def invertible(*shape: int) -> Draw:
    """Matrices of full rank, whose singular values are well apart."""
    return shaped(reals(*shape, low=-0.5, high=0.5), _with_rising_diagonal)


def _with_rising_diagonal(a: np.ndarray) -> np.ndarray:
    rows, columns = a.shape[-2:]
    return a + np.eye(rows, columns) * np.linspace(2, 2 + 1.5 * columns, columns)
