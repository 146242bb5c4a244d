"""Example inputs. Each op states its own once, for the tests, `minigrad check` and the docs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np

F = TypeVar("F")


@dataclass(frozen=True)
class Draw:
    """A random array that is yet to be drawn."""

    make: Callable[[np.random.Generator], np.ndarray]


def reals(*shape: int, low: float = -2.0, high: float = 2.0) -> Draw:
    """Floats between `low` and `high`."""
    return Draw(lambda rng: rng.uniform(low, high, shape))


def positives(*shape: int) -> Draw:
    """Floats well above zero."""
    return reals(*shape, low=0.5, high=2.5)


def complexes(*shape: int) -> Draw:
    """Complex numbers off both axes, and so off the usual branch cuts."""
    return Draw(lambda rng: rng.uniform(0.2, 0.9, shape) + 1j * rng.uniform(0.2, 0.9, shape))


def integers(*shape: int, high: int, low: int = 0) -> Draw:
    """Integers from `low` up to, but not including, `high`."""
    return Draw(lambda rng: rng.integers(low, high, shape))


def shaped(draw: Draw, change: Callable[[np.ndarray], np.ndarray]) -> Draw:
    """A draw that is then changed: made positive definite, say."""
    return Draw(lambda rng: change(draw.make(rng)))


@dataclass(frozen=True)
class Example:
    """The arguments of one call. Drawn floats are differentiated; all else is held fixed."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def bind(
        self, op: Callable[..., Any], dtype: Any = np.float64, seed: int = 0
    ) -> tuple[Callable[..., Any], list[np.ndarray]]:
        """The call as a function of its drawn floats, and those floats in `dtype`'s precision."""
        rng = np.random.default_rng(seed)
        leaves, tree = jax.tree.flatten((self.args, self.kwargs))
        drawn = {i: np.asarray(x.make(rng)) for i, x in enumerate(leaves) if isinstance(x, Draw)}
        varied = [i for i, x in drawn.items() if x.dtype.kind in "fc"]
        dtypes = {"f": dtype, "c": np.result_type(dtype, np.complex64)}

        def function(*arrays: Any) -> Any:
            given = drawn | dict(zip(varied, arrays, strict=True))
            args, kwargs = jax.tree.unflatten(tree, [given.get(i, x) for i, x in enumerate(leaves)])
            return op(*args, **kwargs)

        return function, [drawn[i].astype(dtypes[drawn[i].dtype.kind]) for i in varied]


def example(*args: Any, **kwargs: Any) -> Callable[[F], F]:
    """Decorate an op with the arguments of a typical call."""

    def attach(op: Any) -> Any:
        op.examples.insert(0, Example(args, kwargs))
        return op

    return attach
