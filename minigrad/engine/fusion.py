"""Speed only: running one step of a sweep as one compiled kernel.

A rule such as `g * cos(x)` is several ops, and starting a kernel takes longer than a small one
runs. When nobody is recording, the step is traced once for its op and shapes, and compiled.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from minigrad.engine.dispatch import Inline, Node, unwrap, wrap
from minigrad.engine.kernels import Cached, Program, cache
from minigrad.engine.masks import Cotangent, like_result
from minigrad.engine.state import state
from minigrad.engine.tensor import Tensor

Derivatives = Sequence[Cotangent | None]
StepFunction = Callable[[Node, Derivatives, tuple[int, ...]], Derivatives]

_LOOK_AHEAD = 16  # steps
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
    """Compile the last of these steps, and those that it leads to, which are likely new as well.

    XLA compiles a small kernel on one core. So go through the steps with shapes for cotangents,
    and hand each new kernel to a thread.
    """
    expected: dict[Tensor, Cotangent | None] = {}
    with ThreadPoolExecutor() as threads:
        for i, (node, wanted) in enumerate(reversed(steps)):
            given = [expected.get(y) for y in node.outputs] if i else first
            # With several outputs, a step already passed may have sent a cotangent to any of them.
            if i and not (len(given) == 1 and given[0] and can_fuse(node)):
                continue
            tensors, key = _key(step, node, given, wanted)
            if not (compiled := cache.get(key)):
                compiled = _CompiledStep(step, node, tensors, wanted)
                cache.put(key, compiled, node.params)
                if compiled.program and len(steps) > 1:
                    values = [tensors[i]._value for i in compiled.reads]
                    threads.submit(compiled.program.jitted.lower(*values).compile)
            specs = compiled.program.specs if compiled.program else []
            parts = compiled.results(tensors + [Tensor(s.struct(), s) for s in specs])
            expected |= zip(node.inputs, parts, strict=False)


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
