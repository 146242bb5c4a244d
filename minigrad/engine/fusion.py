"""Speed only: running one step of a sweep as one compiled kernel.

A rule such as `g * cos(x)` is several ops, and starting a kernel takes longer than a small one
runs. When nobody is recording, the step is traced once for its op and shapes, and compiled.
XLA compiles a small kernel on one core, so that is done ahead of need, on other threads.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from minigrad.engine.dispatch import Inline, Node, stand_in, unwrap, wrap
from minigrad.engine.kernels import Cached, Program, cache
from minigrad.engine.masks import Cotangent, like_result
from minigrad.engine.spec import make_spec
from minigrad.engine.state import setting, state
from minigrad.engine.tensor import Tensor

Derivatives = Sequence[Cotangent | None]
StepFunction = Callable[[Node, Derivatives, tuple[int, ...]], Derivatives]

_LOOK_AHEAD = 16  # steps
_threads = ThreadPoolExecutor(thread_name_prefix="minigrad")
_cotangent: Any = functools.partial(tuple.__new__, Cotangent)  # quicker than Cotangent(...)


def can_fuse(node: Node) -> bool:
    """Whether nobody needs to see the rule's ops, and no user's rule is among them."""
    if state.stack or not node.op.built_in:
        return False
    return not node.params or all(getattr(v, "built_in", True) for v in node.params.values())


def fused(
    step: StepFunction,
    node: Node,
    given: Derivatives,
    wanted: tuple[int, ...],
    upcoming: Sequence[tuple[Node, tuple[int, ...]]] = (),
) -> Derivatives:
    """The same as `step(node, given, wanted)`. A backward sweep also says which steps are left."""
    tensors, key = _key(step, node, given, wanted)
    compiled = cache.get(key)
    if compiled is None:
        _compile_together(step, given, [*upcoming[-_LOOK_AHEAD:], (node, wanted)])
        return fused(step, node, given, wanted)
    if program := compiled.program:
        values = []
        for i in compiled.reads:  # at this size, loops are quicker than comprehensions
            values.append(tensors[i]._value)
        for i, value in enumerate(program.run(*values)):
            tensors.append(Tensor(value, program.specs[i]))
    return compiled.results(tensors)


def _key(step: StepFunction, node: Node, given: Derivatives, wanted: Any) -> tuple[list[Any], Any]:
    """All the tensors that the step may read, and its key in the cache."""
    tensors: list[Any] = [*node.inputs, *node.outputs]
    for derivative in given:
        tensors += derivative or (None, None)
    key = [step, node.op, wanted, *node.params.values()]
    for x in tensors:
        key.append(x if x is None else x.spec)
    return tensors, tuple(key)


def _compile_together(step: StepFunction, first: Derivatives, steps: Sequence[Any]) -> None:
    """Compile the last of these steps, and those that it leads to, which are likely new as well."""
    expected: dict[Tensor, Cotangent | None] = {}
    for i, (node, wanted) in enumerate(reversed(steps)):
        given = [expected.get(y) for y in node.outputs] if i else first
        # With several outputs, a step already passed may have sent a cotangent to any of them.
        if not i or (len(given) == 1 and given[0] and can_fuse(node)):
            expected |= zip(node.inputs, _start_compiling(step, node, given, wanted), strict=False)


def anticipate(step: StepFunction, node: Node, wanted: tuple[int, ...]) -> None:
    """Compile a node's step for the usual cotangent, while its own kernel is being compiled."""
    g = Cotangent(stand_in(make_spec(node.result.shape, node.result.dtype)))
    with setting(stack=(), overrides={}), contextlib.suppress(Exception):  # it may never be swept
        if can_fuse(node):
            _start_compiling(step, node, [g], wanted)


def _start_compiling(
    step: StepFunction, node: Node, given: Derivatives, wanted: Any
) -> Derivatives:
    """Put the step in the cache, and return stand-ins for its results.

    If it is called before its thread has finished, JAX waits for that.
    """
    tensors, key = _key(step, node, given, wanted)
    if not (compiled := cache.get(key)):
        compiled = _CompiledStep(step, node, tensors, wanted)
        cache.put(key, compiled, node.params)
        if compiled.program:
            values = [tensors[i]._value for i in compiled.reads]
            _threads.submit(compiled.program.jitted.lower(*values).compile)
    specs = compiled.program.specs if compiled.program else []
    return compiled.results([*tensors, *map(stand_in, specs)])


class _CompiledStep(Cached):
    """A step's program, which tensors it `reads`, and the `places` of its results.

    Places count through the given tensors and then the program's results; -1 is None.
    A step that only hands its cotangent on, as addition does, has no program.
    """

    def __init__(
        self, step: StepFunction, node: Node, given: list[Tensor | None], wanted: tuple[int, ...]
    ) -> None:
        # The program outlives the node, so it must not hold on to the node's tensors.
        op, params, count = node.op, node.params, len(given)
        outputs = slice(len(node.inputs), len(node.inputs) + len(node.outputs))
        result = like_result(node, range(outputs.start, outputs.stop))
        specs = {i: x.spec for i, x in enumerate(given) if x is not None}
        self.reads = list(specs)

        def function(*arrays: Any) -> list[Any]:
            known = dict(zip(specs, map(wrap, arrays), strict=True))
            tensors: list[Any] = [known.get(i) for i in range(count)]
            y = tuple(tensors[outputs]) if type(result) is tuple else tensors[result]
            pairs = zip(tensors[outputs.stop :: 2], tensors[outputs.stop + 1 :: 2], strict=True)
            derivatives = [
                None if value is None else Cotangent(value, used) for value, used in pairs
            ]
            with Inline():
                parts = step(
                    Node(op, tuple(tensors[: outputs.start]), params, y), derivatives, wanted
                )
            places: dict[Tensor | None, int] = {None: -1} | {x: i for i, x in known.items()}
            new = dict.fromkeys(x for part in parts for x in part or () if x not in places)
            places |= {x: count + i for i, x in enumerate(new)}
            self.places = [part and (places[part.value], places[part.used]) for part in parts]
            return [unwrap(x) for x in new if x is not None]

        program = Program(function, list(specs.values()), f"{step.__name__}_{op.name}")
        self.program = program if program.specs or program.checked else None

    def results(self, tensors: list[Any]) -> Derivatives:
        """What the step returns, picked from the given tensors and then the program's results."""
        tensors.append(None)
        results = []
        for place in self.places:
            results.append(place and _cotangent((tensors[place[0]], tensors[place[1]])))
        return results
