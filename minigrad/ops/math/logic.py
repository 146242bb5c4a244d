"""Comparisons, logic and searching. They give truth values or indices, so no gradient passes."""

from __future__ import annotations

import jax.numpy as jnp

from minigrad.engine import NO_GRADIENT, Array, Axis, example, integers, op, reals


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def equal(a: Array, b: Array) -> Array:
    """`a == b`, element by element.

    >>> mg.equal([1, 2, 3], 2)
    tensor([False,  True, False])
    """
    return jnp.equal(a, b)


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def not_equal(a: Array, b: Array) -> Array:
    """`a != b`, element by element.

    >>> mg.not_equal([1, 2, 3], 2)
    tensor([ True, False,  True])
    """
    return jnp.not_equal(a, b)


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def less(a: Array, b: Array) -> Array:
    """`a < b`, element by element.

    >>> mg.less([1, 2, 3], 2)
    tensor([ True, False, False])
    """
    return jnp.less(a, b)


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def less_equal(a: Array, b: Array) -> Array:
    """`a <= b`, element by element.

    >>> mg.less_equal([1, 2, 3], 2)
    tensor([ True,  True, False])
    """
    return jnp.less_equal(a, b)


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def greater(a: Array, b: Array) -> Array:
    """`a > b`, element by element.

    >>> mg.greater([1, 2, 3], 2)
    tensor([False, False,  True])
    """
    return jnp.greater(a, b)


@example(reals(2, 3), reals(3))
@op(NO_GRADIENT)
def greater_equal(a: Array, b: Array) -> Array:
    """`a >= b`, element by element.

    >>> mg.greater_equal([1, 2, 3], 2)
    tensor([False,  True,  True])
    """
    return jnp.greater_equal(a, b)


@example(integers(2, 3, high=2), integers(3, high=2))
@op(NO_GRADIENT)
def logical_and(a: Array, b: Array) -> Array:
    """Where both are true.

    >>> mg.logical_and([True, False], True)
    tensor([ True, False])
    """
    return jnp.logical_and(a, b)


@example(integers(2, 3, high=2), integers(3, high=2))
@op(NO_GRADIENT)
def logical_or(a: Array, b: Array) -> Array:
    """Where either is true.

    >>> mg.logical_or([True, False], True)
    tensor([ True,  True])
    """
    return jnp.logical_or(a, b)


@example(integers(2, 3, high=2), integers(3, high=2))
@op(NO_GRADIENT)
def logical_xor(a: Array, b: Array) -> Array:
    """Where exactly one is true.

    >>> mg.logical_xor([True, False], True)
    tensor([False,  True])
    """
    return jnp.logical_xor(a, b)


@example(integers(3, high=2))
@op(NO_GRADIENT)
def logical_not(x: Array) -> Array:
    """Where `x` is false.

    >>> mg.logical_not([True, False])
    tensor([False,  True])
    """
    return jnp.logical_not(x)


@example(integers(2, 3, high=8), integers(3, high=4))
@op(NO_GRADIENT)
def bitwise_and(a: Array, b: Array) -> Array:
    """`a & b`, for truth values or integers.

    >>> mg.bitwise_and(6, 3)
    tensor(2)
    """
    return jnp.bitwise_and(a, b)


@example(integers(2, 3, high=8), integers(3, high=4))
@op(NO_GRADIENT)
def bitwise_or(a: Array, b: Array) -> Array:
    """`a | b`, for truth values or integers.

    >>> mg.bitwise_or(6, 3)
    tensor(7)
    """
    return jnp.bitwise_or(a, b)


@example(integers(2, 3, high=8), integers(3, high=4))
@op(NO_GRADIENT)
def bitwise_xor(a: Array, b: Array) -> Array:
    """`a ^ b`, for truth values or integers.

    >>> mg.bitwise_xor(6, 3)
    tensor(5)
    """
    return jnp.bitwise_xor(a, b)


@example(integers(3, high=8))
@op(NO_GRADIENT)
def invert(x: Array) -> Array:
    """`~x`, for truth values or integers.

    >>> mg.invert([True, False])
    tensor([False,  True])
    """
    return jnp.invert(x)


@example(integers(2, 3, high=8), integers(3, high=4))
@op(NO_GRADIENT)
def left_shift(a: Array, b: Array) -> Array:
    """`a << b`, for integers.

    >>> mg.left_shift(3, 2)
    tensor(12)
    """
    return jnp.left_shift(a, b)


@example(integers(2, 3, high=8), integers(3, high=4))
@op(NO_GRADIENT)
def right_shift(a: Array, b: Array) -> Array:
    """`a >> b`, for integers.

    >>> mg.right_shift(12, 2)
    tensor(3)
    """
    return jnp.right_shift(a, b)


@example(reals(3))
@op(NO_GRADIENT)
def isnan(x: Array) -> Array:
    """Where `x` is NaN.

    >>> mg.isnan([1.0, np.inf, np.nan])
    tensor([False, False,  True])
    """
    return jnp.isnan(x)


@example(reals(3))
@op(NO_GRADIENT)
def isinf(x: Array) -> Array:
    """Where `x` is infinite, of either sign.

    >>> mg.isinf([1.0, np.inf, np.nan])
    tensor([False,  True, False])
    """
    return jnp.isinf(x)


@example(reals(3))
@op(NO_GRADIENT)
def isfinite(x: Array) -> Array:
    """Where `x` is neither NaN nor infinite.

    >>> mg.isfinite([1.0, np.inf, np.nan])
    tensor([ True, False, False])
    """
    return jnp.isfinite(x)


@example(integers(2, 3, high=2), axis=-1)
@op(NO_GRADIENT)
def all(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Whether all elements along `axis` are true.

    >>> mg.all([[True, True], [True, False]], axis=1)
    tensor([ True, False])
    """
    return jnp.all(x, axis, keepdims=keepdims)


@example(integers(2, 3, high=2), axis=-1)
@op(NO_GRADIENT)
def any(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Whether any element along `axis` is true.

    >>> mg.any([[True, True], [True, False]], axis=1)
    tensor([ True,  True])
    """
    return jnp.any(x, axis, keepdims=keepdims)


@example(reals(2, 3), axis=-1)
@op(NO_GRADIENT)
def argmax(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the largest element; of the first, if several tie.

    >>> mg.argmax([2.0, 7.0, 1.0])
    tensor(1)
    """
    return jnp.argmax(x, axis, keepdims=keepdims)


@example(reals(2, 3), axis=-1)
@op(NO_GRADIENT)
def argmin(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The index of the smallest element; of the first, if several tie.

    >>> mg.argmin([2.0, 7.0, 1.0])
    tensor(2)
    """
    return jnp.argmin(x, axis, keepdims=keepdims)


@example(reals(2, 3))
@op(NO_GRADIENT)
def argsort(
    x: Array, axis: int | None = -1, *, stable: bool = True, descending: bool = False
) -> Array:
    """The indices that would sort `x`. If `stable`, equal elements keep their order.

    >>> mg.argsort([2.0, 7.0, 1.0])
    tensor([2, 0, 1])
    """
    return jnp.argsort(x, axis, stable=stable, descending=descending)
