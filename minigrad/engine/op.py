"""Ops and their registry.

A primitive op is a `jax.numpy` kernel and, for each input, a rule. Given `g`, the gradient of
the result with respect to the op's output `y`, `rule(g, y, *inputs)` returns the gradient with
respect to that input. Rules are written in minigrad's ops, so they can be recorded and
differentiated in turn. A composed function just calls other ops, and needs no rule.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.engine.dispatch import Node, dispatch
from minigrad.engine.errors import GradientError
from minigrad.engine.examples import Example
from minigrad.engine.signatures import Binder, converting, source_module, taking_what_it_names
from minigrad.engine.state import lib, state
from minigrad.engine.tensor import Tensor

Rule = Callable[..., Any]


class Kind(enum.Enum):
    """Which elements of its inputs an op uses. `masks.py` says why that matters."""

    ELEMENTWISE = "each output element uses the input elements at its own position"
    MOVES = "copies or adds up elements, and uses them all"
    SELECTS = "copies or adds up some elements, and drops the others"
    REDUCES = "each output element uses the input elements along `axis`"
    READS_MASK = "its rule is told which output elements are used"
    OPAQUE = "any output element may use any input element"
    NO_GRADIENT = "declared not differentiable"
    COMPOSED = "made of other ops"

    __hash__ = object.__hash__  # Enum's own is slow


class Function:
    """What the registry holds: a primitive `Op` or a `Composed` function."""

    def __init__(self, function: Callable[..., Any], kind: Kind, name: str | None = None) -> None:
        self.name = self.__name__ = self.__qualname__ = name or function.__name__
        self.kind = kind
        self.examples: list[Example] = []
        self.definitions = [function]  # all that `mg.sin??` shows
        self.__doc__, self.__module__ = function.__doc__, function.__module__
        self.__signature__ = inspect.signature(function)
        self.family = "user"  # or the folder of ops that it comes from

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`self(*args, **kwargs)`, which takes Python longer."""
        return self(*args, **kwargs)

    def accepts(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether the signature has a place for each of these arguments."""
        try:
            self.__signature__.bind(*args, **kwargs)
        except TypeError:
            return False
        return True

    @property
    def __wrapped__(self) -> Any:
        return source_module(self.name, self.definitions)

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class Composed(Function):
    """A function made of ops. Arguments annotated `Tensor` are converted on the way in."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, Kind.COMPOSED)
        self._function = converting(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


class Op(Function):
    """A kernel and its rules.

    The kernel's first parameters, annotated `Array`, are the op's inputs. The others, such as
    `axis`, are its params: they are fixed at compile time, and a rule gets those it names.
    """

    def __init__(self, kernel: Callable[..., Any], kind: Kind, name: str | None = None) -> None:
        super().__init__(kernel, kind, name)
        self.kernel = kernel
        self.differentiable = kind is not Kind.NO_GRADIENT
        self.built_in = False  # a user's rule may print or branch, so it is never compiled
        self.is_alias = False  # the output is the input under a new name: no kernel has to run
        self.rules: dict[int, Rule] = {}
        self.rule_for_all: Rule | None = None
        self.tangent_rule: Rule | None = None
        self.spread_marks: Callable[..., list[int]] | None = None  # see `linearity.py`
        self.notation: Callable[..., str] | None = None  # a call as text, if not name(inputs)
        self._bind = Binder(self.name, self.__signature__)
        self._front: Callable[..., Any] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.invoke(args, kwargs)

    def invoke(self, args: tuple[Any, ...], kwargs: dict[str, Any], tidy: bool = False) -> Any:
        """The call itself. Arguments that are `tidy` are the kernel's, and skip the front."""
        if self._front and not tidy:
            return self._front(*args, **kwargs)
        inputs, params = self._bind.sort(args, kwargs)
        if override := state.overrides.get(self):
            return override.call(inputs, params)
        return dispatch(self, inputs, params).result

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        """Call the op with its kernel's arguments."""
        return self.invoke(args, kwargs, tidy=True)

    def call(self, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> Any:
        """Call this very op, whatever is overridden, on arguments that are sorted already."""
        return dispatch(self, inputs, params).result

    def front(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate the function that users call, which tidies its arguments for `apply`."""
        self.definitions.append(function)
        function.__name__ = function.__qualname__ = self.name
        self.__signature__ = inspect.signature(function)
        self._front = converting(function)
        return function

    def rule(self, rule: Rule) -> Rule:
        """Decorate the rule for the first input."""
        return self.rule_for(self._bind.inputs[0])(rule)

    def rule_for(self, *names: str) -> Callable[[Rule], Rule]:
        """Decorate the rule for the input of this name, or one rule that serves several."""

        def attach(rule: Rule) -> Rule:
            self.definitions.append(rule)
            for name in names:
                self.rules[self._bind.inputs.index(name)] = taking_what_it_names(rule)
            return rule

        return attach

    def joint_rule(self, rule: Rule) -> Rule:
        """Decorate a rule that returns a gradient for each input, or None where not `wanted`."""
        self.definitions.append(rule)
        self.rule_for_all = taking_what_it_names(rule)
        return rule

    def tangent(self, rule: Rule) -> Rule:
        """Decorate `rule(tangents, *inputs)`, by which an op with a body sweeps it forward."""
        self.definitions.append(rule)
        self.tangent_rule = taking_what_it_names(rule)
        return rule

    def run_rules(self, node: Node, g: Any, wanted: Sequence[int], used: Any = None) -> list[Any]:
        """What the rules return for each input of `node`; None for those not wanted."""
        extras = {**node.params, "wanted": wanted, "used": used}
        if self.rule_for_all:
            parts = self.rule_for_all(g, node.result, *node.inputs, **extras)
            return [part if want else None for part, want in zip(parts, wanted, strict=True)]
        for i, want in enumerate(wanted):
            if want and i not in self.rules:
                raise GradientError(
                    f"A gradient has to pass input {i} of '{self.name}', which has no rule for "
                    "it. Give it one in mg.define_op, or wrap that input in mg.stop_gradient."
                )
        return [
            self.rules[i](g, node.result, *node.inputs, **extras) if want else None
            for i, want in enumerate(wanted)
        ]

    def isolate(self, node: Node) -> tuple[Callable[..., Any], tuple[Tensor, ...]]:
        """A function that repeats the node by itself, and the tensors that it was given."""
        return lambda *inputs: self.call(inputs, node.params), node.inputs


_registry: dict[str, Function] = {}


def registry() -> dict[str, Function]:
    """Every op and composed function, by name.

    >>> mg.registry()["sin"]
    <op sin>
    """
    return dict(_registry)


def _registered(name: str) -> Function:
    return _registry[name]


def register(function: Function) -> None:
    """Add a user's op. It replaces an earlier one of its name, as when a cell is run again."""
    if hasattr(lib, function.name):
        raise ValueError(
            f"'{function.name}' is a built-in op. Choose another name, or change its rule for "
            "one block with mg.override_gradient."
        )
    _registry[function.name] = function


def _register_built_in(function: Function) -> None:
    register(function)
    function.family = function.__module__.split(".")[2]  # minigrad.ops.<family>.<file>
    setattr(lib, function.name, function)


def op(kind: Kind) -> Callable[[Callable[..., Any]], Op]:
    """Decorate a kernel to make it a built-in op."""

    def define(kernel: Callable[..., Any]) -> Op:
        new = Op(kernel, kind)
        new.built_in = True
        _register_built_in(new)
        return new

    return define


def composed(function: Callable[..., Any]) -> Composed:
    """Decorate a function made of ops, to list it in the registry."""
    new = Composed(function)
    _register_built_in(new)
    return new
