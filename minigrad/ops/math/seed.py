"""The few math ops that the engine itself calls."""

from __future__ import annotations

import jax.numpy as jnp

from minigrad.engine import (
    ELEMENTWISE,
    MOVES,
    NO_GRADIENT,
    OPAQUE,
    Array,
    Axis,
    Tensor,
    complexes,
    example,
    op,
    positives,
    reals,
)
from minigrad.ops.array import broadcast_to, expand_dims


@example(reals(2, 3), reals(3))
@op(MOVES)
def add(a: Array, b: Array) -> Array:
    """a + b."""
    return jnp.add(a, b)


@add.rule_for("a", "b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g


@example(reals(2, 3))
@op(MOVES)
def negative(x: Array) -> Array:
    """-x."""
    return jnp.negative(x)


@negative.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g


@example(reals(2, 3), reals(3))
@op(MOVES)
def subtract(a: Array, b: Array) -> Array:
    """a - b."""
    return jnp.subtract(a, b)


subtract.rule_for("a")(lambda g, y, a, b: g)
subtract.rule_for("b")(lambda g, y, a, b: -g)


@example(reals(2, 3), reals(3))
@op(ELEMENTWISE)
def multiply(a: Array, b: Array) -> Array:
    """a * b."""
    return jnp.multiply(a, b)


multiply.rule_for("a")(lambda g, y, a, b: g * b)
multiply.rule_for("b")(lambda g, y, a, b: g * a)


@example(reals(2, 3), positives(3))
@op(ELEMENTWISE)
def divide(a: Array, b: Array) -> Array:
    """a / b."""
    return jnp.divide(a, b)


divide.rule_for("a")(lambda g, y, a, b: g / b)
divide.rule_for("b")(lambda g, y, a, b: -g * y / b)


@example(reals(2, 3))
@example(complexes(2))
@op(ELEMENTWISE)
def sin(x: Array) -> Array:
    """Sine of each element.

    >>> mg.sin(0.0)
    tensor(0.)
    """
    return jnp.sin(x)


@sin.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g * cos(x)


@example(reals(2, 3))
@op(ELEMENTWISE)
def cos(x: Array) -> Array:
    """Cosine of each element."""
    return jnp.cos(x)


@cos.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g * sin(x)


@example(complexes(2, 3))
@op(MOVES)
def real(x: Array) -> Array:
    """The real part."""
    return jnp.real(x)


@real.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g


@example(reals(2, 3), axis=-1)
@op(MOVES)
def sum(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The sum along some axes."""
    return jnp.sum(x, axis, keepdims=keepdims)


@sum.rule
def _(g: Tensor, y: Tensor, x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    return broadcast_to(g if axis is None or keepdims else expand_dims(g, axis), x.shape)


@example(reals(2, 3), axis=-1)
@op(NO_GRADIENT)
def any(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Whether any element is true."""
    return jnp.any(x, axis, keepdims=keepdims)


@example(reals(3), reals(3))
@op(NO_GRADIENT)
def logical_or(a: Array, b: Array) -> Array:
    """a or b."""
    return jnp.logical_or(a, b)


@example(reals(3), reals(3))
@op(NO_GRADIENT)
def not_equal(a: Array, b: Array) -> Array:
    """a != b."""
    return jnp.not_equal(a, b)


@example(reals(3), reals(3))
@op(NO_GRADIENT)
def less(a: Array, b: Array) -> Array:
    """a < b."""
    return jnp.less(a, b)


@example(reals(2, 2, 3), reals(3, 4))
@op(OPAQUE)
def matmul(a: Array, b: Array) -> Array:
    """The matrix product."""
    return jnp.matmul(a, b)


matmul.rule_for("a")(lambda g, y, a, b: g @ b.mT)
matmul.rule_for("b")(lambda g, y, a, b: a.mT @ g)
