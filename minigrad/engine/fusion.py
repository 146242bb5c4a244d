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
from minigrad.engine.kernels import Cached, Program, cache, clock
from minigrad.engine.masks import Cotangent, like_result
from minigrad.engine.spec import make_spec
from minigrad.engine.state import setting, state
from minigrad.engine.tensor import Tensor

Derivatives = Sequence[Cotangent | None]
StepFunction = Callable[[Node, Derivatives, tuple[int, ...]], Derivatives]
Steps = Sequence[tuple[Node, tuple[int, ...]]]

_LOOK_AHEAD = 16  # steps
_threads = ThreadPoolExecutor(thread_name_prefix="minigrad")
_cotangent: Any = functools.partial(tuple.__new__, Cotangent)  # quicker than Cotangent(...)


def can_fuse(node: Node) -> bool:
    """Whether nobody needs to see the rule's ops, and no user's rule is among them."""
    if state.stack or not node.op.built_in or node.signature is None:
        return False
    return not node.params or all(getattr(v, "built_in", True) for v in node.params.values())


def fused(
    step: StepFunction,
    node: Node,
    given: Derivatives,
    wanted: tuple[int, ...],
    upcoming: Steps = (),
    run: bool = True,
) -> Derivatives:
    """The same as `step(node, given, wanted)`. A backward sweep also says which steps are left.

    Without `run`, it only sees to the compiling, and returns stand-ins.
    """
    tensors: list[Any] = [*node.inputs, *node.outputs]  # all that the step may read
    key: Any = (step, node.op, node.signature, wanted)
    for derivative in given:
        value, used = pair = derivative or (None, None)
        tensors += pair
        key += (None if value is None else value.spec, None if used is None else used.spec)
    compiled = cache.entries.get(key)
    if compiled is None:
        compiled = _CompiledStep(step, node, tensors, wanted)
        cache.put(key, compiled, node.params)
        if run and upcoming:
            _look_ahead(step, given, [*upcoming[-_LOOK_AHEAD:], (node, wanted)])
    compiled.last_used = next(clock)

    if program := compiled.program:
        arrays = []
        for i in compiled.reads:  # at this size, loops are quicker than comprehensions
            arrays.append(tensors[i]._value)
        if not run:
            tensors += map(stand_in, program.specs)
        elif program.single:
            tensors.append(Tensor(program.run(*arrays), program.specs[0]))
        else:
            tensors += map(Tensor, program.run(*arrays), program.specs)
    tensors.append(None)
    results = []
    for place in compiled.places:
        results.append(place and _cotangent((tensors[place[0]], tensors[place[1]])))
    return results


def _look_ahead(step: StepFunction, first: Derivatives, steps: Steps) -> None:
    """The last of these steps is new. Compile those that it leads to, which likely are as well."""
    expected: dict[Tensor, Cotangent | None] = {}
    for i, (node, wanted) in enumerate(reversed(steps)):
        given = [expected.get(y) for y in node.outputs] if i else first
        # With several outputs, a step already passed may have sent a cotangent to any of them.
        if not i or (len(given) == 1 and given[0] and can_fuse(node)):
            expected |= zip(node.inputs, fused(step, node, given, wanted, run=False), strict=True)


def anticipate(step: StepFunction, node: Node, wanted: tuple[int, ...]) -> None:
    """Compile a node's step for the usual cotangent, while its own kernel is being compiled."""
    g = Cotangent(stand_in(make_spec(node.result.shape, node.result.dtype)))
    with setting(stack=(), overrides={}), contextlib.suppress(Exception):  # it may never be swept
        if can_fuse(node):
            fused(step, node, [g], wanted, run=False)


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

        def function(*arrays: Any) -> Any:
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
            results = [unwrap(x) for x in new if x is not None]
            return results[0] if len(results) == 1 else results  # JAX returns that sooner

        program = Program(function, list(specs.values()), f"{step.__name__}_{op.name}")
        self.program = program if program.specs or program.checked else None
        if self.program:  # a call that comes before the thread has finished waits for it
            lowered = program.jitted.lower(*[x._value for x in given if x is not None])
            with contextlib.suppress(RuntimeError):  # no thread starts once the main one has ended
                _threads.submit(lowered.compile)
