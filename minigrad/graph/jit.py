"""`jit`: trace a function once for each signature, and run it as one XLA program."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax

from minigrad.engine import Tensor, as_tensor
from minigrad.engine.dispatch import wrap
from minigrad.engine.kernels import Program, clock
from minigrad.engine.state import state
from minigrad.engine.tensor import Constant
from minigrad.graph.call import call_body, program_for
from minigrad.graph.draws import without_draws
from minigrad.graph.saving import on_a_tape
from minigrad.graph.snapshot import Snapshot, exactly
from minigrad.graph.surroundings import Surroundings
from minigrad.graph.tracing import Trace, runs_as_python, tensors, trace

_SIGNATURES_KEPT = 64  # for each jitted function


class _Entry:
    """A trace, with a snapshot of what it could see."""

    def __init__(self, traced: Trace, snapshot: Snapshot) -> None:
        self.traced, self.snapshot = traced, snapshot
        self._has_keys = any(y.spec.is_key for y in traced.outputs)
        self._program: Callable[[], Program | None] = lambda: None  # weak: the cache owns it

    def call(self, arguments: list[Tensor], label: str) -> Any:
        """Run the trace. With nobody recording, it need not pass through `dispatch`."""
        traced = self.traced
        inputs = arguments + traced.captured
        if state.stack or self._has_keys:
            for x in traced.read:
                x.read(f"The jitted function '{label}'")
            body = traced.saving if on_a_tape(inputs) else traced.body
            return traced.rebuild(call_body(body, inputs, label))
        if (program := self._program()) is None:
            program = program_for(traced.body, inputs, label)
            self._program = weakref.ref(program)
        # This is `program.run`, with the rest of the work done before the wait for its checks.
        returned = program.jitted(*[x._value for x in inputs])
        arrays, status = returned if program.checked else (returned, None)
        program.last_used = next(clock)
        result = traced.tree.unflatten(map(Tensor, arrays, program.specs))
        if program.checked and program.needs_retry(status):
            return self.call(arguments, label)
        return result


class _Traces:
    """One function's traces, by signature."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, _Entry] = {}
        self.lock = threading.Lock()

    def add(self, key: Hashable, f: Callable[..., Any], specs: Any, roots: Sequence[Any]) -> _Entry:
        """Trace `f`. If this is not the first time, its numbers are the kind that change."""
        before = Surroundings(*roots)
        traced = trace(without_draws(f, before), *specs, literals=key not in self.entries)
        traced.captured = list(map(_kept_on_device, traced.captured))
        entry = _Entry(traced, Snapshot(Surroundings(*roots), before))
        with self.lock:
            self.entries.pop(key, None)
            self.entries[key] = entry
            if len(self.entries) > _SIGNATURES_KEPT:
                del self.entries[next(iter(self.entries))]
        return entry


def _kept_on_device(x: Tensor) -> Tensor:
    return wrap(jax.device_put(x._value)) if type(x) is Constant else x


def jit(
    f: Callable[..., Any] | None = None,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
) -> Callable[..., Any]:
    """`f`, traced once for each signature and run as one XLA program.

    The signature is the arguments' structure, shapes and dtypes, and the values of the static
    ones. `f` is traced again when a global or closure value changes that it, or a plain
    function that it calls, can see. Attributes of objects are read only while tracing.

    >>> fast = mg.jit(mg.grad(lambda x: x**3))
    >>> fast(2.0)
    tensor(12.)
    """
    if f is None:
        return lambda f: jit(f, static_argnums, static_argnames)
    places = (static_argnums,) if isinstance(static_argnums, int) else tuple(static_argnums)
    names = (static_argnames,) if isinstance(static_argnames, str) else tuple(static_argnames)
    split = _splitter(f, places, names)
    label = getattr(f, "__name__", "function").strip("<>")
    traces = _Traces()

    @functools.wraps(f)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        static: tuple[Any, ...] = ()
        if places or names:
            static, args, kwargs = split(args, kwargs)
        leaves, tree = jax.tree_util.tree_flatten((args, kwargs))
        try:
            inputs = list(map(as_tensor, leaves))
        except TypeError as error:
            raise TypeError(
                f"{error}\nIf that is a setting of '{label}', list it in static_argnums."
            ) from None

        if (state.stack or state.plain_python) and _runs_inline():
            return tensors(_call(f, static, tree, *tensors(inputs)))
        key = (tree, static, *[x.spec for x in inputs], *state.overrides.values())
        entry = traces.entries.get(key)
        if entry is None or not entry.snapshot.holds():
            function, specs = functools.partial(_call, f, static, tree), [x.spec for x in inputs]
            roots = [f, static, tree, *state.overrides.values()]
            entry = traces.add(key, function, specs, roots)
        return entry.call(inputs, label)

    return jitted


def _runs_inline() -> bool:
    """Inside another trace there is nothing to gain: the ops simply join it."""
    return runs_as_python() or any(recorder.inlines_jit for recorder in state.stack)


def _call(f: Callable[..., Any], static: Any, tree: Any, *leaves: Tensor) -> Any:
    args, kwargs = tree.unflatten(leaves)
    args = list(args)
    for place, _, value in static:
        (args if isinstance(place, int) else kwargs)[place] = value
    return f(*args, **kwargs)


def _splitter(
    f: Callable[..., Any], places: Sequence[int], names: Sequence[str]
) -> Callable[..., Any]:
    """A function that takes the static arguments out of a call, by position or by keyword."""
    if places or names:
        parameters = inspect.signature(f).parameters.values()
        order = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        names = [*names, *(order[i] for i in places if 0 <= i < len(order))]
        places = [*places, *(order.index(name) for name in names if name in order)]

    def split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        chosen = [i for i in range(len(args)) if i in places or i - len(args) in places]
        given = [(i, args[i]) for i in chosen] + [(k, v) for k, v in kwargs.items() if k in names]
        for place, value in given:
            if isinstance(value, Tensor) or not isinstance(value, Hashable):
                raise TypeError(
                    f"The static argument {place} is a {type(value).__name__}. It must be a "
                    "hashable Python value, such as a number, a string or a tuple."
                )
        static = tuple((place, exactly(value), value) for place, value in given)
        dynamic = tuple(None if i in chosen else arg for i, arg in enumerate(args))
        return static, dynamic, {k: v for k, v in kwargs.items() if k not in names}

    return split
