"""Taking complex numbers apart and putting them together.

As in JAX, the gradient of a real result f with respect to z = a + ib is df/da - i df/db. With
that convention a holomorphic op's rule is `g * slope`, as for real numbers, with no conjugate.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from minigrad.engine import ELEMENTWISE, MOVES, Array, Tensor, complexes, example, op, reals


@example(complexes(2, 3))
@op(MOVES)
def real(x: Array) -> Array:
    """The real part.

    >>> mg.real(3 + 4j)
    tensor(3.)
    """
    return jnp.real(x)


@real.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g


@example(complexes(2, 3))
@op(MOVES)
def imag(x: Array) -> Array:
    """The imaginary part.

    >>> mg.imag(3 + 4j)
    tensor(4.)
    """
    return jnp.imag(x)


@imag.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    return complex(0, -g) if x.spec.is_complex else None


@example(complexes(2, 3))
@op(MOVES)
def conj(x: Array) -> Array:
    """The complex conjugate.

    >>> mg.conj(3 + 4j)
    tensor(3.-4.j)
    """
    return jnp.conj(x)


@conj.rule
def _(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return conj(g)


@example(reals(2, 1), reals(3))
@op(ELEMENTWISE)
def complex(re: Array, im: Array) -> Array:
    """The complex numbers with these real and imaginary parts.

    >>> mg.complex(3.0, 4.0)
    tensor(3.+4.j)
    """
    if jnp.iscomplexobj(re) or jnp.iscomplexobj(im):
        raise TypeError("both parts must be real. For complex parts, write re + 1j * im.")
    dtype = jnp.promote_types(jnp.result_type(re, im, float), jnp.float32)
    return jax.lax.complex(*jnp.broadcast_arrays(re.astype(dtype), im.astype(dtype)))


@complex.rule_for("re")
def _(g: Tensor, y: Tensor, re: Tensor, im: Tensor) -> Tensor:
    return real(g)


@complex.rule_for("im")
def _(g: Tensor, y: Tensor, re: Tensor, im: Tensor) -> Tensor:
    return -imag(g)


def conj_if_complex(x: Tensor) -> Tensor:
    """For rules: the conjugate, without a step in the graph where `x` is real."""
    return conj(x) if x.spec.is_complex else x
