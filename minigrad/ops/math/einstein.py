"""Einstein summation: one notation for transposes, traces and all products of tensors."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from minigrad.engine import READS_MASK, Array, Tensor, example, op, reals
from minigrad.engine.masks import MASK, Cotangent
from minigrad.ops.array import astype, broadcast_to, eye, reshape, where

LETTERS = string.ascii_letters


def spell_out(subscripts: str, operands: Sequence[Array | Tensor]) -> tuple[list[str], str]:
    """A letter for each axis of each operand and of the output, with no "..." left."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands):
        raise ValueError(f"'{subscripts}' is for {len(terms)} operands, not {len(operands)}.")
    if not all(set(term.replace("...", "", 1)) <= set(LETTERS) for term in [*terms, output]):
        raise ValueError(f"each term of '{subscripts}' must be letters, with at most one '...'.")

    spare = "".join(letter for letter in LETTERS if letter not in subscripts)
    widest = 0
    for i, (term, x) in enumerate(zip(terms, operands, strict=True)):
        width = x.ndim - len(term.replace("...", ""))
        if width < 0 or (width and "..." not in term):
            raise ValueError(f"'{term}' in '{subscripts}' does not fit {x.ndim} axes.")
        terms[i] = term.replace("...", spare[:width][::-1])  # lined up from the right
        widest = max(widest, width)

    if not arrow:
        output = "..." + "".join(sorted(c for c in LETTERS if inputs.count(c) == 1))
    if widest and "..." not in output:
        raise ValueError(f"the output of '{subscripts}' needs a '...' too.")
    output = output.replace("...", spare[:widest][::-1])
    if len(set(output)) < len(output) or not set(output) <= set("".join(terms)):
        raise ValueError(f"the output of '{subscripts}' must use the inputs' letters, once each.")
    return terms, output


@example("ij,jk->ik", reals(2, 3), reals(3, 4))
@example("...ii,j...k,k", reals(2, 3, 3), reals(4, 1, 2), reals(1))
@op(READS_MASK)
def einsum(*operands: Array, subscripts: str) -> Array:
    """Multiply the operands, and sum over each letter that the output does not have.

    As in NumPy, a letter repeated in one operand takes its diagonal, "..." stands for any
    number of axes, and lengths of 1 broadcast. The order of the products is always optimised.

    >>> mg.einsum("ij,j->i", [[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0])
    tensor([21., 43.])
    """
    terms, output = spell_out(subscripts, operands)
    lengths: dict[str, Any] = {}
    for term, x in zip(terms, operands, strict=True):
        for letter, length in zip(term, x.shape, strict=True):
            own = x.shape[term.index(letter)]
            known = own if length == 1 else lengths.setdefault(letter, own)
            if length != own or length != known:
                name = letter if letter in subscripts else "..."
                raise ValueError(f"'{name}' in '{subscripts}' is both {known} and {length} long.")
    return jnp.einsum(f"{','.join(terms)}->{output}", *operands)


@einsum.front
def _(subscripts: str, *operands: Any, optimize: bool | str = True) -> Tensor:
    if not isinstance(subscripts, str):
        raise TypeError("einsum takes a string of subscripts first: einsum('ij,j->i', a, b).")
    return einsum.apply(*operands, subscripts=subscripts)


@einsum.joint_rule
def _(
    g: Tensor,
    y: Tensor,
    *operands: Tensor,
    subscripts: str,
    wanted: tuple[int, ...],
    used: Tensor | None,
) -> list[Cotangent | None]:
    terms, output = spell_out(subscripts, operands)

    def part(i: int) -> Cotangent:
        x, term = operands[i], terms[i]
        others = [(t, z) for j, (t, z) in enumerate(zip(terms, operands, strict=True)) if j != i]
        gradient = contract_to(term, x, [(output, g), *others])
        if wanted[i] != MASK:
            return Cotangent(gradient)
        if others or used is None:  # as at matmul, a product uses all that it reads
            diagonal = _diagonal(term, x)
            return Cotangent(
                gradient, None if diagonal is None else broadcast_to(diagonal, x.shape)
            )
        return Cotangent(gradient, contract_to(term, x, [(output, astype(used, int))]) != 0)

    return [part(i) if want else None for i, want in enumerate(wanted)]


def contract_to(term: str, x: Tensor, factors: Sequence[tuple[str, Tensor]]) -> Tensor:
    """The gradient for the operand `x`: the same einsum, with `x` and the output changing places.

    `factors` are the output's cotangent and the other operands, each after its subscripts.
    """
    terms, tensors = zip(*factors, strict=True)
    # Where x was broadcast, its letter is summed over. Where x alone was summed, each of its
    # elements gets the same gradient, so the letter is left out and then broadcast.
    letters = [c for i, c in enumerate(term) if term.index(c) == i and x.shape[i] != 1]
    kept = "".join(c for c in letters if c in "".join(terms))
    gradient = einsum(f"{','.join(terms)}->{kept}", *tensors)
    if gradient.shape == x.shape and kept == term:
        return gradient
    lengths = dict(zip(kept, gradient.shape, strict=True))
    gradient = reshape(gradient, [lengths.pop(c, 1) for c in term])
    diagonal = _diagonal(term, x)
    return broadcast_to(gradient if diagonal is None else where(diagonal, gradient, 0), x.shape)


def _diagonal(term: str, x: Tensor) -> Tensor | None:
    """Which elements of `x` a term with repeated letters reads; None if no letter repeats."""
    masks = []
    for i, letter in enumerate(term):
        if (first := term.index(letter)) != i:
            shape = [length if j in (first, i) else 1 for j, length in enumerate(x.shape)]
            masks.append(reshape(eye(x.shape[i], dtype=bool), shape))
    return functools.reduce(Tensor.__and__, masks) if masks else None
