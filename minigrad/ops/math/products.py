"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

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
from minigrad.ops.array import reshape
from minigrad.ops.math.axes import axes_of
from minigrad.ops.math.einstein import LETTERS, contract_to, einsum


@example(reals(2, 3), reals(3, 4))
@example(reals(2, 1, 2, 3), reals(3, 3, 4))
@example(complexes(3), complexes(2, 3, 4))
@op(OPAQUE)
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`: the matrix product on the last two axes. The others broadcast, as in NumPy.

    >>> mg.matmul([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0])
    tensor([21., 43.])
    """
    if not a.ndim or not b.ndim:
        raise ValueError("a scalar is no matrix. To scale by it, use *.")
    columns, rows = a.shape[-1], b.shape[-2 if b.ndim > 1 else 0]
    if columns != rows:
        raise ValueError(f"the first has {columns} columns, but the second has {rows} rows.")
    is_large = isinstance(a.size, int) and a.size > 10_000
    if is_large and a.dtype == np.float64 and a.ndim > 1 and b.ndim > 1:
        # XLA would fold a transpose of `a` into the product, which on a CPU in float64 takes
        # longer than a copy and a plain product. The gradient of a layer's weights has that form.
        a = jax.lax.platform_dependent(a, cpu=jax.lax.optimization_barrier, default=lambda a: a)
    return jnp.matmul(a, b)


@matmul.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if _shares_a_factor(a, b):
        of_a, of_b, of_y = matmul_subscripts(a, b)
        return contract_to(of_a, a, [(of_y, g), (of_b, b)])
    if b.ndim == 1:
        return g * b if a.ndim == 1 else outer(g, b)
    return b @ g if a.ndim == 1 else g @ b.mT


@matmul.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if _shares_a_factor(a, b):
        of_a, of_b, of_y = matmul_subscripts(a, b)
        return contract_to(of_b, b, [(of_a, a), (of_y, g)])
    if a.ndim == 1:
        return g * a if b.ndim == 1 else outer(a, g)
    return g @ a if b.ndim == 1 else a.mT @ g


def _shares_a_factor(a: Tensor, b: Tensor) -> bool:
    """Whether one matrix or vector serves several members of a batch.

    The textbook rules would make a gradient for each member, and the sweep would add these up.
    An einsum does that within one product.
    """
    return a.shape[:-2] != b.shape[:-2]


def matmul_subscripts(a: Tensor, b: Tensor) -> tuple[str, str, str]:
    """`a @ b` as an einsum: the letters of `a`, of `b` and of the result."""
    row, column = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
    batch_a, batch_b = (LETTERS[26:][: len(x.shape[:-2])][::-1] for x in (a, b))
    batch = max(batch_a, batch_b, key=len)
    return f"{batch_a}{row}j", f"{batch_b}j{column}", f"{batch}{row}{column}"


@example(reals(2, 3), reals(2, 3, 4))
@composed
def dot(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's dot: it sums over the last axis of `a` and the last but one, or only one, of `b`.

    >>> mg.dot([1.0, 2.0], [3.0, 4.0])
    tensor(11.)
    """
    if not a.ndim or not b.ndim:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@example(reals(2), reals(3))
@composed
def outer(a: Tensor, b: Tensor) -> Tensor:
    """The matrix of each element of `a` times each element of `b`.

    >>> mg.outer([1.0, 2.0], [1.0, 10.0])
    tensor([[ 1., 10.],
            [ 2., 20.]])
    """
    return reshape(a, (a.size, 1)) * reshape(b, (b.size,))


@example(reals(2, 3, 4), reals(4, 3, 2), ((0, -1), (2, 0)))
@composed
def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over listed axes.

    >>> mg.tensordot([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0], axes=(0, 0))
    tensor([31., 42.])
    """
    if isinstance(axes, int | np.integer):
        if axes < 0:
            raise ValueError(f"tensordot cannot sum over {axes} axes. Give 0 or more.")
        axes = range(-axes, 0), range(axes)
    in_a, in_b = axes
    in_a, in_b = axes_of(a, in_a), axes_of(b, in_b)
    pairs = dict(zip(in_b, in_a, strict=False))
    if len(in_a) != len(in_b) or any(_differ(a.shape[i], b.shape[j]) for j, i in pairs.items()):
        raise ShapeError(
            f"tensordot cannot take shapes {a.shape} and {b.shape}: "
            f"axes {in_a} of the first must be as long as axes {in_b} of the second."
        )
    of_a = LETTERS[: a.ndim]
    of_b = "".join(LETTERS[pairs.get(j, a.ndim + j)] for j in range(b.ndim))
    output = "".join(c for c in of_a + of_b if (c in of_a) != (c in of_b))
    return einsum(f"{of_a},{of_b}->{output}", a, b)


def _differ(m: Any, n: Any) -> bool:
    """Whether two lengths cannot be summed over together. Unknown ones are left to einsum."""
    return m != n and (1 in (m, n) or (isinstance(m, int) and isinstance(n, int)))


@example(reals(3, 2, 4), 1, 0, -1)
@composed
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal.

    >>> mg.trace([[1.0, 2.0], [3.0, 4.0]])
    tensor(5.)
    """
    return x.diagonal(offset, axis1, axis2).sum(-1)
