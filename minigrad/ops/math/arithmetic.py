"""The four operations, and their close relatives.

A rule may return a gradient with the output's shape: the sweep sums it over broadcast axes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

import jax.numpy as jnp

from minigrad.engine import (
    ELEMENTWISE,
    MOVES,
    NO_GRADIENT,
    Array,
    Tensor,
    complexes,
    composed,
    example,
    op,
    positives,
    reals,
)
from minigrad.ops.array import astype, where
from minigrad.ops.math.division import quotient


def floats(x: Array) -> Array:
    """Integers become float64, as in NumPy."""
    return x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(float)


def promoted(x: Tensor, y: Tensor) -> Tensor:
    """An operand in the dtype of the result `y`, so that a rule works at the result's precision."""
    gives_way = x.spec.weak and x.spec.is_complex == y.spec.is_complex
    return x if gives_way or x.dtype == y.dtype else astype(x, y.dtype)


@example(reals(2, 3), reals(3))
@op(MOVES)
def add(a: Array, b: Array) -> Array:
    """`a + b`.

    >>> mg.add([1.0, 2.0], 10)
    tensor([11., 12.])
    """
    return jnp.add(a, b)


@add.rule_for("a", "b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g


@example([reals(2, 3), reals(2, 3), reals(2, 3)])
@op(MOVES)
def add_n(*xs: Array) -> Array:
    """The sum of a list of tensors of one shape.

    >>> mg.add_n([[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]])
    tensor([111., 222.])
    """
    if len({x.shape for x in xs}) != 1:
        raise ValueError("it adds one or more tensors of the same shape. To broadcast, use +.")
    return functools.reduce(jnp.add, xs)


@add_n.front
def _(xs: Iterable[Tensor]) -> Tensor:
    return add_n.apply(*xs)


@add_n.joint_rule
def _(g: Tensor, y: Tensor, *xs: Tensor) -> list[Tensor]:
    return [g] * len(xs)


@example(reals(2, 3))
@op(MOVES)
def negative(x: Array) -> Array:
    """`-x`.

    >>> mg.negative([1.0, -2.0])
    tensor([-1.,  2.])
    """
    return jnp.negative(x)


@negative.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g


@example(reals(2, 1), reals(3))
@op(MOVES)
def subtract(a: Array, b: Array) -> Array:
    """`a - b`.

    >>> mg.subtract([1.0, 2.0], 10)
    tensor([-9., -8.])
    """
    return jnp.subtract(a, b)


@subtract.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g


@subtract.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return -g


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def multiply(a: Array, b: Array) -> Array:
    """`a * b`.

    >>> mg.multiply([1.0, 2.0], 10)
    tensor([10., 20.])
    """
    return jnp.multiply(a, b)


@multiply.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * b


@multiply.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * a


@example(reals(2, 1), positives(3))
@example(reals(2, 1), complexes(3))
@op(ELEMENTWISE)
def divide(a: Array, b: Array) -> Array:
    """`a / b`.

    >>> mg.divide([1.0, 2.0], 4)
    tensor([0.25, 0.5 ])
    """
    return quotient(a, b)


@divide.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g / b


@divide.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    # Not -g * a / b**2: the square leaves the range of floats long before the slope does.
    return -g * y / b


@example(positives(2, 3))
@op(ELEMENTWISE)
def reciprocal(x: Array) -> Array:
    """`1 / x`.

    >>> mg.reciprocal([2.0, 4.0])
    tensor([0.5 , 0.25])
    """
    return quotient(jnp.ones_like(x), x)


@reciprocal.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return -g * y * y


@example(reals(2, 1), positives(3))
@op(ELEMENTWISE)
def xdivy(a: Array, b: Array) -> Array:
    """`a / b`, except that 0 / 0 is 0. Its slope in `a` stays infinite there.

    A length has the slope `xdivy(x, length)`. That is 0 at the origin, and a second derivative
    taken there comes out NaN. With `divide_no_nan` it would be a plausible, wrong 0.

    >>> mg.xdivy([0.0, 1.0, 1.0], [0.0, 0.0, 2.0])
    tensor([0. , inf, 0.5])
    """
    return quotient(a, jnp.where((a == 0) & (b == 0), 1, b))


@xdivy.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g / b


@xdivy.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return -g * xdivy(y, b)


@example(reals(2, 1), positives(3))
@composed
def divide_no_nan(a: Tensor, b: Tensor) -> Tensor:
    """`a / b`, but 0 where `b` is 0. Both gradients are 0 there too.

    >>> mg.divide_no_nan([1.0, 1.0], [0.0, 2.0])
    tensor([0. , 0.5])
    """
    zero = b == 0
    return where(zero, 0, a / where(zero, 1, b))


@example(reals(2, 1), positives(3))
@op(NO_GRADIENT)
def floor_divide(a: Array, b: Array) -> Array:
    """`a // b`. It is flat between its steps, so no gradient passes.

    >>> mg.floor_divide([7.0, -7.0], 2)
    tensor([ 3., -4.])
    """
    return jnp.floor_divide(a, b)


@example(reals(2, 1, low=-9, high=9), positives(3))
@op(ELEMENTWISE)
def remainder(a: Array, b: Array) -> Array:
    """`a % b`, which has the sign of `b`.

    >>> mg.remainder([7.0, -7.0], 3)
    tensor([1., 2.])
    """
    return jnp.remainder(a, b)


@remainder.rule_for("a")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g


@remainder.rule_for("b")
def _(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return -g * (a // b)


@example(reals(2, 1), reals(3))
@composed
def squared_difference(a: Tensor, b: Tensor) -> Tensor:
    """`(a - b) ** 2`; for complex numbers, the difference times its conjugate.

    >>> mg.squared_difference([1.0, 5.0], 2)
    tensor([1., 9.])
    """
    difference = a - b
    return difference * difference.conj() if difference.spec.is_complex else difference**2
