"""For the rules of ops that return orthonormal vectors: which are used, and which are unique.

An eigenvector of a repeated eigenvalue is an arbitrary choice, and has no derivative. Neither
have the vectors that only fill up a square basis. A gradient that uses one must be NaN, and
a gradient that does not must come to no harm. The masks of `engine/masks.py` tell them apart.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine import Tensor
from minigrad.ops.array import broadcast_to, where
from minigrad.ops.linalg.common import round_off


def columns_in_use(used: Tensor | None) -> Tensor | None:
    """From the mask of a matrix, a row that says which columns are used. None means all."""
    return None if used is None else used.any(-2, keepdims=True)


def only(used: Tensor | None, x: Tensor) -> Tensor:
    """`x` with zeros where it is not used, which tells the next order that it is not."""
    return x if used is None else where(used, x, 0)


def reciprocal_of(gaps: Tensor, largest: Tensor, needed: Tensor | None) -> Tensor:
    """`1 / gaps`, but 0 where not `needed`, and NaN for a gap that may be round-off alone."""
    apart = abs(gaps) > round_off(gaps) * largest
    return only(needed, 1 / where(apart, gaps, np.nan))


class Basis(NamedTuple):
    """The columns that span a matrix's range, with their cotangent and mask, and the extras."""

    vectors: Tensor
    g: Tensor | None
    used: Tensor | None
    extras: Basis | None = None

    def through_extras(self, a: Tensor, pinv_times: Callable[..., Tensor]) -> Tensor | None:
        """The gradient of `a` by way of the extra columns; `pinv_times(x, used)` is pinv(a) @ x."""
        if self.extras is None:
            return None
        vectors, g, used, _ = self.extras
        if g is None:
            return None
        if vectors.shape[-1] == 1:  # unique but for its sign: differentiate a.T @ vector = 0
            return -only(used, vectors) @ pinv_times(g, used).mT
        return broadcast_to(only(used, g * np.nan).sum((-2, -1), keepdims=True), a.shape)


def split_basis(vectors: Tensor, g: Tensor | None, used: Tensor | None, count: Any) -> Basis:
    """The first `count` columns, and the rest as their `extras`."""
    if vectors.shape[-1] == count:
        return Basis(vectors, g, used)

    def part(columns: slice) -> Basis:
        return Basis(
            vectors[..., columns],
            None if g is None else g[..., columns],
            None if used is None else used[..., columns],
        )

    return part(slice(count))._replace(extras=part(slice(count, None)))
