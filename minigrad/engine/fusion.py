"""Speed only: running one step of a sweep as one compiled kernel.

A rule such as `g * cos(x)` is several ops, and starting a kernel takes longer than a small one
runs. When nobody is recording, the step is traced once for its op and shapes, and compiled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.engine.dispatch import Inline, Node, unwrap, wrap
from minigrad.engine.kernels import Program, cache
from minigrad.engine.masks import Cotangent, like_result
from minigrad.engine.state import state
from minigrad.engine.tensor import Tensor

Derivatives = Sequence[Cotangent | None]
StepFunction = Callable[[Node, Derivatives, tuple[int, ...]], Derivatives]


def can_fuse(node: Node) -> bool:
    """Whether nobody needs to see the rule's ops, and no user's rule is among them."""
    if state.stack or not node.op.built_in:
        return False
    return not node.params or all(getattr(v, "built_in", True) for v in node.params.values())


def fused(
    step: StepFunction, node: Node, given: Derivatives, wanted: tuple[int, ...]
) -> Derivatives:
    """The same as `step(node, given, wanted)`. Its loops are quicker than comprehensions."""
    tensors: list[Any] = [*node.inputs, *node.outputs]
    for derivative in given:
        tensors += derivative or (None, None)
    key: list[Any] = [step, node.op, wanted, *node.params.values()]
    for x in tensors:
        key.append(x if x is None else x.spec)
    compiled = cache.get(tuple(key))
    if compiled is None:
        compiled = _CompiledStep(step, node, tensors, wanted)
        cache.put(tuple(key), compiled, node.params)
    if program := compiled.program:
        values = []
        for i in compiled.reads:
            values.append(tensors[i]._value)
        for i, value in enumerate(program.run(*values)):
            tensors.append(Tensor(value, program.specs[i]))
    tensors.append(None)
    results = []
    for place in compiled.places:
        results.append(place and Cotangent(tensors[place[0]], tensors[place[1]]))
    return results


class _CompiledStep:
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
