"""Division for kernels, done as it is written.

XLA rewrites divisions in ways that hold for real numbers but not for floats. It turns
`(a / b) / b` into `a / (b * b)`, which is infinite for a = b = 1e-200. It divides an array by a
number by multiplying with the reciprocal, which makes 3 / 10 into 0.30000000000000004, and
1e308 / 1e308 into 0. An optimisation barrier would stop that, but also the fusing of loops.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from minigrad.engine import Array


def _disguised(x: Array) -> Array:
    """`x`, rounded to the precision that it has already. XLA's rewrites do not see through it."""
    if jnp.iscomplexobj(x):
        return jax.lax.complex(_disguised(x.real), _disguised(x.imag))
    bits = jnp.finfo(x.dtype)
    return jax.lax.reduce_precision(x, bits.nexp, bits.nmant)


def quotient(a: Array, b: Array) -> Array:
    """`a / b`, correctly rounded, whatever the arithmetic around it."""
    b = b * jnp.ones_like(a / b, shape=())  # in the result's dtype
    # Both choices are b, but now XLA cannot tell that all elements have the same divisor.
    return _disguised(a / jnp.where(jnp.isnan(a), _disguised(b), b))
