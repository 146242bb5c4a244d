"""Handing a minigrad function to JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from minigrad.engine import Op, Tensor
from minigrad.engine.dispatch import Inline, Node, wrap
from minigrad.engine.interop import on_device
from minigrad.engine.state import setting, state

_READER = "A function under mg.to_jax"


def to_jax(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` as a plain JAX function of JAX arrays, which JAX differentiates by its own rules.

    Only the kernels run. So custom rules and overrides are ignored; `stop_gradient` is kept.

    >>> float(jax.grad(mg.to_jax(lambda x: mg.sin(x)))(0.0))
    1.0
    """

    def enter(leaf: Any) -> Any:
        return wrap(leaf) if isinstance(leaf, jax.Array | np.ndarray | np.generic | float) else leaf

    def leave(leaf: Any) -> Any:
        return on_device(leaf.read(_READER)) if isinstance(leaf, Tensor) else leaf

    @functools.wraps(f)
    def jax_function(*args: Any, **kwargs: Any) -> Any:
        with _Exit():
            args, kwargs = jax.tree.map(enter, (args, kwargs))
            return jax.tree.map(leave, f(*args, **kwargs))

    return jax_function


class _Exit(Inline):
    """What goes to JAX leaves the recorders outside behind, so it must not be theirs."""

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
        if op.differentiable:
            with setting(stack=state.stack[: state.stack.index(self)]):
                for x in inputs:
                    x.read(_READER)
        return super().add(op, inputs, params)
