"""`mg.find_nan`: trace a NaN or infinity back to the op that made it.

Many are harmless: `where` drops them, or exp(-inf) turns one into 0. So the search starts from
those in the result, or in its gradient, and follows only the elements that led to them.
"""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.checking.arguments import Call, calls_of, first_that_works
from minigrad.checking.problem import float_outputs
from minigrad.checking.remedies import remedy
from minigrad.engine import Tensor, as_tensor
from minigrad.engine.backward import Cotangents, pull_back
from minigrad.engine.dispatch import Node
from minigrad.engine.listing import preview
from minigrad.engine.masks import MASK, NOTHING, Cotangent
from minigrad.engine.op import Kind
from minigrad.engine.state import Recorder
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import renamed
from minigrad.graph.tracing import disable_jit, tensors

_NOT_THE_USERS = {"minigrad", "jax", "numpy", "contextlib", "functools"}
_TRACEABLE = (Kind.ELEMENTWISE, Kind.MOVES, Kind.SELECTS, Kind.REDUCES)


@dataclass(frozen=True, repr=False)
class NanSource:
    """Where a NaN or infinity first arose. `op` is "input" if it was in an argument already."""

    op: str
    phase: str  # "forward", or "backward" if the op's rule made it
    value: Any
    index: tuple[int, ...]  # of that value, in the array where it arose
    inputs: tuple[np.ndarray, ...]  # the op's
    summary: str
    hint: str
    filename: str = ""  # or a notebook's cell
    lineno: int = 0
    line: str = ""

    def __repr__(self) -> str:
        place = [f"  {self.filename}, line {self.lineno}: {self.line}"] if self.filename else []
        return "\n".join([self.summary, *place, self.hint])


class _History(Recorder):
    """Every node, forward and backward, with the user's line that called it."""

    def __init__(self) -> None:
        self.places: dict[Node, tuple[str, int, str]] = {}
        self._made: set[Tensor] = set()

    def record(self, node: Node) -> None:
        self.places[node] = _users_line()
        self._made.update(node.outputs)

    def observe(self, node: Node, incoming: Cotangents, outgoing: Cotangents) -> None:
        """What a rule computed in raw arrays has no node, so make one up."""
        for part in outgoing:
            if part and part.value not in self._made:
                given = tuple(c.value for c in incoming if c)
                self.record(Node(node.op, given, node.params, part.value))


def _users_line() -> tuple[str, int, str]:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    if not frame:
        return "", 0, ""
    name = frame.f_code.co_filename
    line = linecache.getline(name, frame.f_lineno).strip()
    get_ipython = frame.f_globals.get("get_ipython")
    cell = get_ipython and get_ipython().compile.format_code_name(name)
    return " ".join(cell) if cell else name, frame.f_lineno, line


def find_nan(f: Callable[..., Any], *args: Any) -> NanSource | None:
    """Where a NaN or infinity in `f(*args)`, or in its gradient, came from. None if all is finite.

    >>> source = mg.find_nan(lambda x: mg.sqrt(x * x), 0.0)
    >>> source.op, source.phase
    ('sqrt', 'backward')
    """
    with disable_jit():
        call, xs, ys, tape, history = first_that_works(_run, calls_of(f, args, None))
        if xs and ys and not any(_bad(y).any() for y in ys):
            with history:
                seeds = [np.ones(y.shape, y.dtype) for y in ys]
                ys = tape.gradient(ys, xs, seeds, observe=history.observe)
    blamed = {y: _bad(y) for y in ys if _bad(y).any()}
    if not blamed:
        return None
    makers, carriers = _trace_back(list(history.places), blamed)
    for name, x in zip(call.names, xs, strict=True):
        if x in blamed:
            return _given(f"The argument {name}", x, blamed[x])
    return _describe((makers or carriers)[-1], blamed, history, bool(makers))


def _run(call: Call) -> tuple[Call, list[Tensor], list[Tensor], Tape, _History]:
    # The precision stays as it is, since float32 overflows where float64 does not.
    xs = [renamed(float(x) if type(x) is int else x) for x in call.values]
    with _History() as history, Tape(*xs) as tape:
        result = tensors(list(float_outputs(call(*xs)).values()))
        ys = [y if tape.tracks(y) else renamed(y) for y in result]  # now made in the block
    return call, xs, ys, tape, history


def _bad(x: Tensor) -> np.ndarray:
    return ~np.isfinite(x.peek()) if x.spec.differentiable else np.zeros(x.shape, bool)


def _trace_back(
    nodes: Sequence[Node], blamed: dict[Tensor, np.ndarray]
) -> tuple[list[Node], list[Node]]:
    """The nodes that made a blamed value, and all that one passed through; the latest first."""
    makers, carriers = [], []
    for node in reversed(nodes):
        if not any(y in blamed for y in node.outputs):
            continue
        carriers.append(node)
        used = _elements_used(node, blamed)
        causes = {x: mask & _bad(x) for x, mask in used.items()}
        is_nan = any(np.isnan(y.peek())[blamed[y]].any() for y in node.outputs if y in blamed)
        nans = {x: mask & np.isnan(x.peek()) for x, mask in causes.items()}
        if is_nan and any(map(np.any, nans.values())):
            causes = nans  # an infinity beside them may be meant, as in a mask
        elif is_nan or not any(map(np.any, causes.values())):
            makers.append(node)
        blamed.update({x: mask | blamed.get(x, False) for x, mask in causes.items() if mask.any()})
    return makers, carriers


def _elements_used(node: Node, blamed: dict[Tensor, np.ndarray]) -> dict[Tensor, Any]:
    """For each input that is not all finite, which elements the blamed outputs depend on."""
    wanted = tuple(MASK if _bad(x).any() else NOTHING for x in node.inputs)
    masks: list[Any] = [True] * len(wanted)
    if node.op.is_alias:
        masks = [blamed[node.result]]
    elif any(wanted) and node.op.built_in and node.op.kind in _TRACEABLE:
        incoming = [
            Cotangent(as_tensor(blamed[y].astype(y.dtype)), as_tensor(blamed[y]))
            if y in blamed
            else None
            for y in node.outputs
        ]
        parts = pull_back(node, incoming, wanted)
        masks = [part.used.peek() if part and part.used is not None else True for part in parts]
    used: dict[Tensor, Any] = {}
    for x, mask, want in zip(node.inputs, masks, wanted, strict=True):
        if want:
            used[x] = used.get(x, False) | mask
    return used


def _first(x: Tensor, mask: np.ndarray) -> tuple[Any, tuple[int, ...], str]:
    """The first blamed value, its index, and both in words."""
    index = tuple(map(int, np.unravel_index(np.argmax(mask), x.shape)))
    value = x.peek()[index].item()
    return value, index, f"{value}" + (f" at {list(index)}" if index else "")


def _given(what: str, x: Tensor, mask: np.ndarray) -> NanSource:
    value, index, words = _first(x, mask)
    summary = f"{what} holds {words} already."
    return NanSource("input", "forward", value, index, (x.peek(),), summary, remedy("input"))


def _describe(
    node: Node, blamed: dict[Tensor, np.ndarray], history: _History, made: bool
) -> NanSource:
    y = next(y for y in node.outputs if y in blamed)
    value, index, words = _first(y, blamed[y])
    phase = "backward" if node.origin else "forward"
    while node.origin:  # from a step of a rule, to the op that the user called
        node = node.origin
    numbers = [x for x in node.inputs if isinstance(x.dtype, np.dtype)]
    shown = list(map(preview, numbers))
    if node.op.kind is Kind.ELEMENTWISE and y.shape == node.outputs[0].shape:
        shown = [f"{np.broadcast_to(x.peek(), y.shape)[index].item():.6g}" for x in numbers]
    subject = f"The rule of '{node.label}'" if phase == "backward" else f"'{node.label}'"
    call = f"{node.label}({', '.join(shown)})"
    made = made or phase == "backward"
    verb = "made" if made else "was handed"
    return NanSource(
        node.label,
        phase,
        value,
        index,
        tuple(x.peek() for x in numbers),
        f"{subject} {verb} {words} in the {phase} pass, in {call}.",
        remedy(node.label if made else "input", phase, value),
        *history.places.get(node, ()),
    )
