"""Your own ops and rules: `define_op` and `override_gradient`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from minigrad.engine import NO_GRADIENT, OPAQUE, Op, Tensor, as_tensor
from minigrad.engine.dispatch import Node
from minigrad.engine.op import Composed, Rule, register
from minigrad.engine.signatures import freeze, taking_what_it_names
from minigrad.engine.state import Recorder, setting, state
from minigrad.engine.tensor import serials
from minigrad.graph.snapshot import Snapshot, exactly
from minigrad.graph.surroundings import Surroundings


class _UserOp(Op):
    """Positional arguments are its inputs, and keyword arguments its params."""

    def __init__(self, name: str, kernel: Callable[..., Any], differentiable: bool) -> None:
        super().__init__(kernel, OPAQUE if differentiable else NO_GRADIENT, name)
        self._snapshot, self._version = Snapshot(Surroundings(kernel)), 0
        read: set[Tensor] = set()  # tensors whose values the kernel took, so they are baked in

        def guarded(*arrays: Any, _version: Any, **params: Any) -> Any:
            with _InKernel(name, read):
                return kernel(*arrays, **params)

        self.kernel, self._read = guarded, read

    def invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any], tidy: bool = False) -> Any:
        if not self._snapshot.holds():  # a global has changed, so the compiled kernel is stale
            self._snapshot = Snapshot(Surroundings(self.definitions[0]))
            self._version += 1
            self._read.clear()
        unfilled = self._bind.defaults.keys() - self._bind.positional[: len(args)]
        defaults = {k: v for k, v in self._bind.defaults.items() if k in unfilled and _is_plain(v)}
        params = {name: freeze(value) for name, value in (defaults | kwargs).items()}
        params["_version"] = (self._version, exactly(tuple(params.items())))
        result = state.overrides.get(self, self).call(tuple(map(as_tensor, args)), params)
        for x in self._read:
            x.read(f"The kernel of '{self.name}'")
        return result


def _is_plain(default: Any) -> bool:
    """Whether a kernel's default is a setting, which the rules should be told as well."""
    return isinstance(default, int | float | complex | str | None | tuple)


class _InKernel(Recorder):
    """A kernel is JAX code, where no gradient can be followed to a tensor that it closes over."""

    def __init__(self, name: str, read: set[Tensor]) -> None:
        self.name, self.read, self.start = name, read, next(serials)

    def claims(self, inputs: Sequence[Tensor]) -> bool:
        return True

    def add(self, op: Op, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Node:
        raise TypeError(
            f"its kernel calls minigrad's {op.name}, but must be written in jax.numpy. Make each "
            "tensor that it uses an input of the op, or write a function with mg.custom_gradient."
        )

    def on_read(self, tensor: Tensor, how: str) -> bool:
        if tensor.serial < self.start:
            self.read.add(tensor)
        return True


def _give_rules(op: Op, rules: tuple[Rule | None, ...]) -> None:
    op.rules = {i: taking_what_it_names(rule) for i, rule in enumerate(rules) if rule is not None}
    op.definitions = [op.definitions[0], *filter(None, rules)]


def define_op(
    name: str, kernel: Callable[..., Any], *rules: Rule | None, differentiable: bool = True
) -> Op:
    """A new op, from a JAX kernel and a rule `(g, y, *inputs)` for each input.

    Write the rules in minigrad's ops; broadcasting is undone for you. An input whose rule is
    missing or None raises once a gradient has to pass it. With `differentiable=False` the op
    is like a comparison, and no gradient passes it at all.

    >>> cube = mg.define_op("cube", lambda x: x**3, lambda g, y, x: g * 3 * x**2)
    >>> mg.grad(mg.grad(cube))(2.0)
    tensor(12.)
    """
    if not isinstance(name, str) or not all(map(callable, [kernel, *filter(None, rules)])):
        raise TypeError("Write define_op(name, kernel, rule, ...): a string, and then functions.")
    if rules and not differentiable:
        raise ValueError(f"'{name}' is declared not differentiable, so its rules would never run.")
    op = _UserOp(name, kernel, differentiable)
    _give_rules(op, rules)
    register(op)
    return op


@functools.lru_cache(256)  # the same override is the same op, so `jit` can reuse its trace
def _overridden(op: Op, rules: tuple[Rule | None, ...]) -> Op:
    variant = object.__new__(type(op))
    vars(variant).update(vars(op), kind=OPAQUE, differentiable=True, built_in=False, family="user")
    variant.rule_for_all = variant.tangent_rule = None
    _give_rules(variant, rules)
    return variant


@contextmanager
def override_gradient(op: Op, *rules: Rule | None) -> Iterator[None]:
    """Calls of `op` in this block get these rules, one for each input, in place of its own.

    >>> with mg.override_gradient(mg.round, lambda g, y, x: g):  # "straight through"
    ...     mg.grad(lambda x: 3 * mg.round(x))(1.2)
    tensor(3.)
    """
    if not isinstance(op, Op):
        what = (
            f"'{op.name}' is composed of other ops"
            if isinstance(op, Composed)
            else f"{op!r} is no op"
        )
        raise TypeError(
            f"{what}, so it has no rule to override. Override one of the ops that it calls, or "
            "wrap it in mg.custom_gradient."
        )
    if not rules or not all(map(callable, filter(None, rules))):
        raise TypeError(f"Give a rule (g, y, *inputs) for each input of '{op.name}'.")
    with setting(overrides=state.overrides | {op: _overridden(op, rules)}):
        yield
