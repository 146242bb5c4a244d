"""Plumbing for `op.py`: matching arguments to signatures, and finding source code."""

from __future__ import annotations

import functools
import inspect
import linecache
import types
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from minigrad.engine.state import lib
from minigrad.engine.tensor import Constant, Tensor, as_tensor


def _annotated(parameter: inspect.Parameter, *names: str) -> bool:
    annotation = parameter.annotation
    return getattr(annotation, "__name__", str(annotation)).split(".")[-1] in names


def freeze(value: Any) -> Any:
    """A param in hashable form: it will be part of the key of a compiled kernel."""
    if type(value) in (list, tuple, range):
        return tuple(map(freeze, value))
    if isinstance(value, np.ndarray | np.generic | Tensor | jax.Array):
        return freeze(value.tolist())
    return value


class Binder:
    """Sorts a call's arguments into inputs and params. `Signature.bind` is too slow for that."""

    def __init__(self, name: str, signature: inspect.Signature) -> None:
        self.name, self.signature = name, signature
        everything = signature.parameters.values()
        named = [p for p in everything if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.variadic = any(p.kind is p.VAR_POSITIONAL for p in everything)
        self.positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
        self.inputs = [p.name for p in named if _annotated(p, "Array")]
        self.params = [p.name for p in named if p.name not in self.inputs]
        self.defaults = {p.name: p.default for p in named if p.default is not p.empty}
        self.names = {p.name for p in named}
        # With just the inputs given, there is nothing to sort.
        has_usual = not self.variadic and self.defaults.keys() >= set(self.params)
        self.usual = (
            {name: freeze(self.defaults[name]) for name in self.params} if has_usual else None
        )

    def sort(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The inputs as a tuple of tensors, and the params by name."""
        if self.usual is not None and not kwargs and len(args) == len(self.inputs):
            tensors: tuple[Tensor, ...] = ()
            for x in args:
                tensors += (x if type(x) is Tensor else as_tensor(x),)
            return tensors, self.usual
        given = dict(zip(self.positional, args, strict=False), **kwargs)
        values = self.defaults | given
        rest = args[len(self.positional) :] if self.variadic else ()
        if values.keys() != self.names or len(given) + len(rest) != len(args) + len(kwargs):
            try:
                self.signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self.name}(): {error}") from None
        inputs = (*[values[name] for name in self.inputs], *rest)
        return tuple(map(as_tensor, inputs)), {name: freeze(values[name]) for name in self.params}


def converting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that its arguments annotated `Tensor` arrive as tensors."""
    parameters = list(inspect.signature(function).parameters.values())
    optional = {p.name for p in parameters if _annotated(p, "Tensor | None")}
    names = {p.name for p in parameters if _annotated(p, "Tensor")} | optional
    positional = [
        p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    places = [(i, name) for i, name in enumerate(positional) if name in names]

    def convert(name: str, value: Any) -> Tensor | None:
        return None if value is None and name in optional else as_tensor(value)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        converted = list(args)
        for i, name in places:
            if i < len(args) and not isinstance(args[i], Tensor):
                converted[i] = convert(name, args[i])
        for name in kwargs:
            if name in names:
                kwargs[name] = convert(name, kwargs[name])
        result = function(*converted, **kwargs)
        return lib.identity(result) if type(result) is Constant else result

    return wrapper


def taking_what_it_names(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a rule so that it gets only the keyword arguments that it asks for."""
    parameters = inspect.signature(rule).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    @functools.wraps(rule)
    def wrapper(*args: Any, **extras: Any) -> Any:
        return rule(*args, **{k: v for k, v in extras.items() if takes_all or k in parameters})

    return wrapper


def source_module(name: str, functions: Sequence[Callable[..., Any]]) -> types.ModuleType:
    """A stand-in whose source is these functions, so that `mg.sin??` shows kernel and rule."""
    module = types.ModuleType(name, functions[0].__doc__)
    module.__file__ = f"<minigrad op {name}>"
    try:
        text = "\n\n".join(map(inspect.getsource, functions))
    except (OSError, TypeError):
        text = "# Defined where no source is kept.\n"
    linecache.cache[module.__file__] = (len(text), None, text.splitlines(True), module.__file__)
    return module
