"""Making new tensors, and changing a tensor's dtype."""

from __future__ import annotations

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    MOVES,
    NO_GRADIENT,
    Array,
    Shape,
    Tensor,
    as_tensor,
    composed,
    example,
    lib,
    op,
    reals,
)
from minigrad.engine.tensor import tensor
from minigrad.ops.array.arguments import as_length, as_shape, concrete, is_negative, is_unknown


@example(reals(2), np.complex128)
@op(MOVES)
def astype(x: Array, dtype: Any) -> Array:
    """The values in another dtype. A Python number so cast no longer yields to its neighbours.

    >>> mg.astype([1.5, 2.5], np.float32)
    tensor([1.5, 2.5], dtype=float32)
    """
    if jnp.iscomplexobj(x) and jnp.dtype(dtype).kind not in "cb":
        message = "Casting complex values to real drops the imaginary part. Write mg.real(x)."
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
        x = jnp.real(x)
    return jnp.astype(x, dtype)


@astype.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g  # the sweep casts each gradient to the dtype of its input


@example([reals(2), reals(2)])
@composed
def asarray(data: Any, dtype: Any = None) -> Tensor:
    """NumPy's name for `mg.tensor`. Tensors among the data keep their gradients.

    >>> mg.asarray([1, 2], float)
    tensor([1., 2.])
    """
    return tensor(data, dtype)


array = asarray  # tensors are immutable, so a copy would be no different


@example((2, 3), reals(3))
@op(MOVES)
def full(fill_value: Array, shape: Shape, dtype: Any) -> Array:
    """A tensor filled with one value, or with copies of a smaller tensor.

    >>> mg.full(3, 1.5)
    tensor([1.5, 1.5, 1.5])
    """
    if any(map(is_negative, shape)):
        raise ValueError(f"a length cannot be negative, as in {shape}")
    return jnp.full(shape, fill_value, dtype)


@full.front
def _(shape: Any, fill_value: Tensor, dtype: Any = None) -> Tensor:
    if isinstance(dtype, int):
        raise TypeError(f"{dtype} is no dtype. Give the shape as one tuple: ({shape}, {dtype}).")
    return full.apply(fill_value, as_shape(shape), fill_value.dtype if dtype is None else dtype)


@full.rule
def _(g: Tensor, y: Tensor, fill_value: Tensor) -> Tensor:
    return g  # the sweep sums over the copies


@example((2, 3))
@composed
def zeros(shape: Any, dtype: Any = float) -> Tensor:
    """A tensor of zeros.

    >>> mg.zeros(2)
    tensor([0., 0.])
    """
    return full(shape, 0.0, dtype)


@example((2, 3))
@composed
def ones(shape: Any, dtype: Any = float) -> Tensor:
    """A tensor of ones.

    >>> mg.ones(2, int)
    tensor([1, 1])
    """
    return full(shape, 1.0, dtype)


@example(reals(2, 3), reals())
@composed
def full_like(x: Tensor, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    """One value, in the shape and dtype of `x` unless others are given.

    >>> mg.full_like([1.0, 2.0], 7)
    tensor([7., 7.])
    """
    return full(
        x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype
    )


@example(np.ones(2))
@composed
def zeros_like(x: Tensor, dtype: Any = None, *, shape: Any = None) -> Tensor:
    """Zeros, in the shape and dtype of `x` unless others are given.

    >>> mg.zeros_like([1.0, 2.0])
    tensor([0., 0.])
    """
    return full_like(x, 0.0, dtype, shape=shape)


@example(np.ones(2))
@composed
def ones_like(x: Tensor, dtype: Any = None, *, shape: Any = None) -> Tensor:
    """Ones, in the shape and dtype of `x` unless others are given.

    >>> mg.ones_like([1.0, 2.0])
    tensor([1., 1.])
    """
    return full_like(x, 1.0, dtype, shape=shape)


@example(2, 3, 1)
@op(NO_GRADIENT)
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Array:
    """An N by M matrix with ones on its k-th diagonal, counted upwards from the main one.

    >>> mg.eye(2, 3, k=1)
    tensor([[0., 1., 0.],
            [0., 0., 1.]])
    """
    return jnp.eye(N, M, k, dtype)


@example(1, 8, 3)
@op(NO_GRADIENT)
def arange(start: Array, step: Array, count: int, dtype: Any) -> Array:
    """Evenly spaced values from `start` up to, but not including, `stop`.

    >>> mg.arange(1, 8, 3)
    tensor([1, 4, 7])
    """
    return jnp.astype(start + step * jnp.arange(count), dtype)


@arange.front
def _(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    given = (0, start, step) if stop is None else (start, stop, step)
    remedy = "For a fixed count from a symbolic start, write start + mg.arange(count)."
    start, stop, step = (
        x if is_unknown(x) else concrete(x, "An argument of arange", remedy).item() for x in given
    )
    if step == 0:
        raise ValueError("The step of arange cannot be 0.")
    if any(isinstance(x, float) for x in (start, stop, step)):
        if any(map(is_unknown, (start, stop, step))):
            raise TypeError("Beside an unknown length, give arange integers and dtype=float.")
        return tensor(np.arange(start, stop, step, dtype=dtype))  # see `linspace` for why NumPy's
    count = jax.core.max_dim(-((start - stop) // step), 0)
    return arange.apply(start, step, count, int if dtype is None else dtype)


@example(reals(2), reals(), 4)
@composed
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, along a new first axis.

    >>> mg.linspace(0, 1, 5)
    tensor([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """
    num = as_length(num)
    if all(isinstance(x, int | float) for x in (start, stop, num)):
        # NumPy's very numbers: XLA rounds differently, and would step just past a kink at 0.
        return tensor(np.linspace(start, stop, num, endpoint, dtype=dtype))
    if is_negative(num):
        raise ValueError(f"linspace cannot make {num} values.")
    start, stop = as_tensor(start), as_tensor(stop)
    gap = (stop - start) * 1.0
    steps = jax.core.max_dim(num - 1, 1) if endpoint else num
    counts = lib.reshape(arange(num, dtype=gap.dtype), (num,) + (1,) * gap.ndim)
    values = lib.where(counts == steps, stop, start + counts * (gap / steps))
    if dtype is None:
        return values
    return astype(lib.floor(values) if jnp.issubdtype(dtype, np.integer) else values, dtype)
