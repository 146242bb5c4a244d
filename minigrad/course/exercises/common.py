"""What the sheets' checks share: the list of exercises, inputs and numerical references."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import minigrad as mg

Function = Callable[..., Any]

EXERCISES: dict[str, dict[str, Any]] = {}  # the arguments of `check`, by the exercise's number

FORGOT_G = "That is the local derivative alone. The chain rule multiplies it by the incoming g."


def exercise(number: str, **options: Any) -> Callable[[Function], Function]:
    """Decorate the reference of an exercise. The options are those of `check`."""

    def add(reference: Function) -> Function:
        EXERCISES[number] = {"reference": reference, **options}
        return reference

    return add


def named(text: str, f: Function) -> Function:
    """A function for a case, which shows as this text when the case fails."""
    f.__name__ = text
    return f


def draws(*shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """An array of each shape: the same every time, and with few enough digits to type in."""
    rng = np.random.default_rng([length for shape in shapes for length in (*shape, 0)])
    sizes = [rng.uniform(0.1, 1.5, shape) * rng.choice([-1, 1], shape) for shape in shapes]
    return tuple(np.round(size, 2) for size in sizes)


def slope(f: Function, x: Any) -> Any:
    """The gradient or Jacobian of a NumPy function of a tree, by finite differences."""

    def arrays(tree: Any) -> Any:
        return jax.tree.map(np.array, tree)

    return arrays(mg.numerical_gradient(lambda x: f(arrays(x)), x, "richardson"))


def pulled_back(g: Any, f: Function, *inputs: Any) -> Any:
    """What the rule of the NumPy function `f` should return: a tuple for several inputs."""
    gradients = slope(lambda xs: np.sum(g * f(*xs)), inputs)
    return gradients if len(inputs) > 1 else gradients[0]


def value_and_slope(f: Function, x: Any) -> dict[str, Any]:
    """The reference that goes with `differentiated`."""
    return {"value": f(x), "gradient": slope(f, x)}


def differentiated(f: Function, x: Any) -> dict[str, Any]:
    """The value and gradient of a student's function, which is written in minigrad's ops."""
    value, gradient = mg.value_and_grad(f)(x)
    return {"value": value, "gradient": gradient}


def softmax(x: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.exp(x - np.logaddexp.reduce(x, axis=-1, keepdims=True))


def cross_entropy(logits: np.ndarray, labels: np.ndarray) -> Any:
    """The mean, over the rows, of minus the log probability of each row's label."""
    return np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels])
