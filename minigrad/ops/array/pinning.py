"""Making XLA compute an array once, and keep it.

XLA takes elementwise work for free, and repeats it inside each loop that reads the result. It may
round `a * b + c` once in one loop and twice in another. Then no element equals the array's own
maximum, and a rule that looks for the maximum's place would silently lose the gradient.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp

from minigrad.engine import NO_GRADIENT, Array, example, op, reals


def computed_once(f: Callable[[], Array]) -> Array:
    """In a kernel: `f()`, kept in memory.

    On a CPU a barrier alone does not see to that, but a branch that XLA cannot foresee does.
    """
    traced = jax.jit(f)
    out = traced.eval_shape()
    unforeseen = jax.lax.optimization_barrier(True)
    return jax.lax.cond(unforeseen, traced, lambda: jnp.zeros(out.shape, out.dtype))


def from_memory(f: Callable[[Array], Array], x: Array) -> Array:
    """In a kernel: `f(x)` as a constant, where `x` is computed once, and so is the result."""
    barrier = jax.lax.optimization_barrier
    return jax.lax.platform_dependent(
        jax.lax.stop_gradient(x),
        cpu=lambda x: computed_once(lambda: f(x)),
        default=lambda x: barrier(f(barrier(x))),
    )


@example(reals(2, 3))
@op(NO_GRADIENT)
def pinned(x: Array) -> Array:
    """`x` as a constant that has the same bits for all who read it, so `==` on it can be trusted.

    >>> mg.registry()["pinned"]([1.0, 2.0])
    tensor([1., 2.])
    """
    return from_memory(lambda x: x, x)
