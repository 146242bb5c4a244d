"""The textbook difference formulas, for any step and precision.

The arithmetic is NumPy's. XLA would simplify some of it, and hide the round-off that is the
whole difficulty.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from minigrad.checking.complex_step import require_complex_step
from minigrad.engine import Tensor, as_tensor
from minigrad.engine.tensor import tensor

# Each method's truncation error shrinks as this power of the step.
ORDERS = {"forward": 1, "central": 2, "richardson": 4, "complex": 2}


def values(x: Any) -> np.ndarray:
    """A tensor, array or number as a NumPy array."""
    return as_tensor(x).peek()


def difference(
    f: Callable[[np.ndarray], Any], x: Any, direction: Any, step: float, method: str = "central"
) -> np.ndarray:
    """The slope of `f` at `x` along `direction`, computed in the precision of `x`.

    `f` is given NumPy arrays. Call `require_complex_step` before trusting "complex".

    >>> float(difference(lambda x: x**2, 3.0, 1.0, 0.5, "forward"))
    6.5
    """
    _require_method(method)
    x = np.asarray(x)
    h = x.real.dtype.type(step)
    move = h * np.asarray(direction)

    def at(multiple: complex) -> np.ndarray:
        return values(f(np.asarray(x + multiple * move, np.result_type(x, multiple))))

    with np.errstate(all="ignore"):
        if method == "forward":
            return (at(1) - at(0)) / h
        if method == "complex":  # nothing is subtracted, so nothing cancels
            return at(1j).imag / h
        central = (at(1) - at(-1)) / (2 * h)
        if method == "central":
            return central
        halved = (at(0.5) - at(-0.5)) / h  # a quarter of the error, which can then be taken out
        return (4 * halved - central) / 3


def best_step(method: str, dtype: Any = np.float64) -> float:
    """The step at which truncation and round-off balance, if `x` and `f` are of size 1."""
    _require_method(method)
    eps = float(np.finfo(dtype).eps)
    return eps if method == "complex" else eps ** (1 / (ORDERS[method] + 1))


def _require_method(method: str) -> None:
    if method not in ORDERS:
        raise ValueError(f"The method is {method!r}. Choose from {', '.join(map(repr, ORDERS))}.")


def numerical_gradient(
    f: Callable[[Any], Any],
    x: Any,
    method: str = "central",
    step: float | None = None,
    *,
    dtype: Any = np.float64,
) -> Any:
    """The gradient of `f` by finite differences, one entry of `x` at a time.

    `method` is "forward", "central", "richardson" or "complex". By default the step suits the
    method and the size of each entry. `x` may be a tree. If `f` returns an array, the result
    is the Jacobian, with the output's axes first.

    >>> print(f"{mg.numerical_gradient(lambda x: x**2, 3.0):.6f}")
    6.000000
    >>> mg.numerical_gradient(lambda x: x**2, 3.0, 'forward', step=0.5)
    tensor(6.5)
    """
    usual = best_step(method, dtype)
    if step is not None and not 0 < step < np.inf:
        raise ValueError(f"The step must be a positive number, not {step}.")
    leaves, tree = jax.tree.flatten(x)
    xs = [in_precision(leaf, dtype) for leaf in leaves]

    def call(arrays: list[np.ndarray]) -> np.ndarray:
        y = f(tree.unflatten(map(tensor, arrays)))
        if not jax.tree_util.all_leaves([y]):
            raise TypeError(
                f"numerical_gradient needs a function with one result, not a {type(y).__name__}. "
                "Pick one, or use mg.check, which takes several."
            )
        return values(y)

    y = call(xs)
    if method == "complex":
        require_complex_step(f, tree.unflatten(xs))

    def slope(k: int, index: tuple[int, ...], unit: complex) -> np.ndarray:
        direction = np.zeros_like(xs[k])
        direction[index] = unit

        def along(h: float) -> np.ndarray:
            return difference(
                lambda z: call([*xs[:k], z, *xs[k + 1 :]]), xs[k], direction, h, method
            )

        if step:
            return along(step)
        # A step in proportion to a small entry suits log(x), but is lost in exp(x). So the
        # larger step is kept wherever the smaller one's round-off explains their difference.
        size = float(abs(xs[k][index])) or 1.0
        near = along(usual * size)
        if size > 0.1 or method == "complex":
            return near
        far = along(usual)
        round_off = 4 * np.finfo(dtype).eps * np.abs(y) / (usual * size)
        return np.where(np.abs(far - near) <= round_off, far, near)

    def gradient(k: int) -> Tensor:
        is_complex = np.iscomplexobj(xs[k])
        result = np.zeros(y.shape + xs[k].shape, np.result_type(y, xs[k]))
        for index in np.ndindex(xs[k].shape):
            part = slope(k, index, 1)
            if is_complex:  # as in JAX: of the real part of f, and not conjugated
                part = part.real - 1j * slope(k, index, 1j).real
            result[..., *index] = part
        return tensor(result)

    return tree.unflatten([gradient(k) for k in range(len(xs))])


def in_precision(x: Any, dtype: Any) -> np.ndarray:
    """A copy in this floating-point precision. Complex numbers stay complex."""
    array = values(float(x) if type(x) is int else x)
    return array.astype(np.result_type(dtype, np.complex64) if np.iscomplexobj(array) else dtype)
