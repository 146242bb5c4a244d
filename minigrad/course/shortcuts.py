"""Noticing that an answer calls the very function that it was meant to replace.

Python's profiling hook is told of every call, so an alias or a helper makes no difference.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

import jax

from minigrad import transforms
from minigrad.checking import numerical_gradient
from minigrad.engine import Op
from minigrad.engine.dispatch import dispatch
from minigrad.engine.op import Composed
from minigrad.engine.tape import Tape
from minigrad.graph.graph import gradients

_TRANSFORMS = ("grad", "value_and_grad", "vjp", "jvp", "jacrev", "jacfwd", "hessian")

# What to forbid in an exercise that says "derive it by hand".
DIFFERENTIATORS: tuple[Callable[..., Any], ...] = (
    *[getattr(library, name) for library in (transforms, jax) for name in _TRANSFORMS],
    transforms.hvp,
    Tape.gradient,
    gradients,
    numerical_gradient,
    jax.linearize,
    jax.linear_transpose,
)


class Shortcut(BaseException):
    """Stops an answer at a forbidden call. An `except Exception` on the way cannot swallow it."""


def _with_inner_functions(code: CodeType) -> Iterator[CodeType]:
    """`grad(f)` may have been called beforehand. What it returned is an inner function of it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_functions(constant)


def names_of(functions: Iterable[Callable[..., Any]]) -> dict[int, str]:
    """What to call each forbidden op and piece of code in a message, by its id."""
    names: dict[int, str] = {}
    for function in functions:
        if isinstance(function, Op):
            names[id(function)] = f"minigrad's {function.name}"
        elif isinstance(function, Composed):
            names[id(function.definitions[0].__code__)] = f"minigrad's {function.name}"
        elif inspect.isfunction(inner := inspect.unwrap(function)):
            library = inner.__module__.partition(".")[0]
            owner = "" if library == "__main__" else f"{library}'s "
            codes = _with_inner_functions(inner.__code__)
            names |= dict.fromkeys(map(id, codes), owner + inner.__qualname__)
        else:
            raise TypeError(
                f"Only minigrad's ops and functions written in Python can be forbidden, "
                f"not {function!r}."
            )
    return names


@contextmanager
def forbidding(names: dict[int, str]) -> Iterator[None]:
    """Raise `Shortcut` if the block calls any of what `names_of` has listed."""

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            called = frame.f_locals["op"] if frame.f_code is dispatch.__code__ else frame.f_code
            if id(called) in names:
                raise Shortcut(names[id(called)])

    if not names:
        yield
        return
    before = sys.getprofile()
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(before)
