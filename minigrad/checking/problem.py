"""The function under test, seen as a map from one real vector to another.

Trees, several outputs and complex numbers end here. The rest of the checker sees a Jacobian.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from minigrad.checking.differences import in_precision
from minigrad.checking.holding import Holding
from minigrad.engine import Tensor, as_tensor
from minigrad.graph.to_jax import to_jax
from minigrad.graph.tracing import tensors
from minigrad.transforms import vjp

ARRAYS = Tensor | np.ndarray | np.generic | jax.Array


class Layout:
    """Where each of several arrays lies in one vector. A complex entry takes two places."""

    def __init__(self, arrays: Sequence[Any], names: Sequence[str]) -> None:
        self.names = list(names)
        self.shapes = [tuple(x.shape) for x in arrays]
        self.dtypes = [np.dtype(x.dtype) for x in arrays]
        self.widths = [2 if dtype.kind == "c" else 1 for dtype in self.dtypes]
        sizes = [math.prod(s) * w for s, w in zip(self.shapes, self.widths, strict=True)]
        starts = list(itertools.accumulate(sizes, initial=0))
        self.spans = [slice(*pair) for pair in itertools.pairwise(starts)]
        self.size = starts[-1]

    def pack(self, arrays: Sequence[Any], conjugate: bool = False) -> np.ndarray:
        """The arrays as one float64 vector.

        A gradient g changes the result by Re(g dx). That is a dot product once g is conjugated.
        """
        vector = np.empty(self.size)
        for x, shape, width, span in zip(arrays, self.shapes, self.widths, self.spans, strict=True):
            x = x.peek() if isinstance(x, Tensor) else np.asarray(x)
            if x.shape != shape:
                raise ValueError(f"An array has shape {x.shape}, where it had {shape}.")
            if width == 2:
                vector[span].view(complex)[:] = np.ravel(x.conj() if conjugate else x)
            else:
                vector[span] = np.ravel(x.real)
        return vector

    def unpack(self, vector: np.ndarray, conjugate: bool = False) -> list[np.ndarray]:
        """The arrays in a vector."""
        arrays = [self.array(k, vector[span]) for k, span in enumerate(self.spans)]
        return [np.asarray(x.conj()) for x in arrays] if conjugate else arrays

    def array(self, k: int, part: np.ndarray) -> np.ndarray:
        """The k-th array, from its span of a vector."""
        part = part.view(complex) if self.widths[k] == 2 else part
        return part.reshape(self.shapes[k]).astype(self.dtypes[k], copy=False)

    def locate(self, place: int) -> tuple[int, tuple[int, ...]]:
        """Which array a place in the vector belongs to, and its index there."""
        k = next(k for k, span in enumerate(self.spans) if place < span.stop)
        entry = (place - self.spans[k].start) // self.widths[k]
        return k, tuple(map(int, np.unravel_index(entry, self.shapes[k])))

    def describe(self, place: int) -> str:
        """A place in the vector as users write it, such as `w[2, 0]`."""
        k, index = self.locate(place)
        text = self.names[k] + (str(list(index)) if index else "")
        if self.widths[k] == 2:
            text += ".imag" if (place - self.spans[k].start) % 2 else ".real"
        return text


def float_outputs(result: Any) -> dict[str, Tensor]:
    """The leaves of a result that can have a derivative, by name."""
    outputs = {}
    for path, leaf in jax.tree.leaves_with_path(result):
        if isinstance(leaf, ARRAYS | float | complex) or type(leaf) is int:
            y = as_tensor(float(leaf) if type(leaf) is int else leaf)
            if y.spec.differentiable:
                outputs["f" + jax.tree_util.keystr(path)] = y
    return outputs


class Problem:
    """`f`, the point `x` at which to check it, and its value `y` there.

    `f` takes the varied arrays, as tensors unless it is `numpy_only`, and returns any tree.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        arrays: Sequence[np.ndarray],
        names: Sequence[str],
        numpy_only: bool = False,
    ) -> None:
        self.f, self.numpy_only = f, numpy_only
        self.jax_function: Callable[..., Any] = to_jax(self.function)
        self.arrays = list(arrays)
        self.tensors: list[Tensor] = tensors(self.arrays)
        self.inputs = Layout(arrays, names)
        self.x = self.inputs.pack(arrays)
        self.movable = np.isfinite(self.x)  # an entry such as a mask's -inf cannot take a step

        self._holding = Holding()
        outputs = float_outputs(self._holding.first(lambda: f(*self._arguments())))
        self.outputs = Layout(list(outputs.values()), list(outputs))
        if not self.outputs.size:
            raise TypeError(
                "The function returns no floating-point numbers, so it has no gradient to check."
            )
        self.y = self.outputs.pack(list(outputs.values()))
        dtypes = self.inputs.dtypes + self.outputs.dtypes
        self.eps = max(float(jax.numpy.finfo(dtype).eps) for dtype in dtypes)

    def function(self, *xs: Any) -> list[Tensor]:
        """`f`, with a list of its floating-point outputs for a result."""
        return list(float_outputs(self.f(*xs)).values())

    def evaluate(self, k: int, part: np.ndarray) -> np.ndarray:
        """`y` with other values for the k-th array. Where `f` raises, it is NaN."""
        xs, moved = self._arguments(), self.inputs.array(k, part)
        xs[k] = moved.copy() if self.numpy_only else tensors(moved)
        try:
            return self.outputs.pack(self._holding.again(lambda: self.function(*xs)))
        except Exception:  # it ran at the user's point, so this one is outside its domain
            return np.full_like(self.y, np.nan)

    def is_repeatable(self) -> bool:
        """Whether `f` gives the same result twice, to within round-off."""
        again = self.evaluate(0, self.x[self.inputs.spans[0]])
        return np.allclose(again, self.y, rtol=1e4 * self.eps, atol=0)

    def derivative(self, vary_cotangents: bool = False) -> Problem:
        """The problem of the next order. Its function is the gradient of a weighted sum of `f`."""
        count = len(self.arrays)
        weights = np.random.default_rng(0).uniform(0.5, 1.5, self.outputs.size)
        gs = self.outputs.unpack(weights / weights[0])

        def gradient(*xs: Any) -> Any:
            return vjp(self.function, *xs[:count])[1](list(xs[count:]) or gs)

        def gradient_by_jax(*xs: Any) -> Any:
            return list(jax.vjp(self.jax_function, *xs[:count])[1](list(xs[count:]) or gs))

        extra = gs * vary_cotangents
        problem = Problem(gradient, self.arrays + extra, self.inputs.names + ["g"] * len(extra))
        problem.outputs.names = [f"gradient for {name}" for name in self.inputs.names]
        problem.jax_function = gradient_by_jax  # so that its opinion owes nothing to our rules
        return problem

    def _arguments(self) -> list[Any]:
        return [x.copy() for x in self.arrays] if self.numpy_only else list(self.tensors)


def problem_of(f: Callable[..., Any], xs: Sequence[Any], names: Sequence[str]) -> Problem:
    """The problem in float64; or, if `f` insists on them, in the dtypes of `xs`."""
    try:
        return Problem(f, [in_precision(x, np.float64) for x in xs], names)
    except (TypeError, ValueError):  # a loop whose carry starts as float32, say
        given = [as_tensor(x) for x in xs]
        if all(x.dtype in (np.float64, np.complex128) or not x.spec.differentiable for x in given):
            raise
    own = [x.peek() if x.spec.differentiable else in_precision(x, np.float64) for x in given]
    return Problem(f, own, names)
