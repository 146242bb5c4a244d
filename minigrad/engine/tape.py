"""The tape: a list of the ops that ran on the watched tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import jax

from minigrad.engine import listing
from minigrad.engine.backward import Observer, cast, gradients_of, plan, pull_back
from minigrad.engine.dispatch import Node
from minigrad.engine.fusion import anticipate
from minigrad.engine.masks import VALUE, Cotangent
from minigrad.engine.spec import make_spec
from minigrad.engine.state import Recorder, lib, state
from minigrad.engine.tensor import Constant, Tensor, as_tensor, same_shape, serials


class Tape(Recorder):
    """Records what is computed from the watched tensors, so that it can be differentiated.

    >>> x = mg.tensor([1.0, 2.0])
    >>> with mg.Tape(x) as tape:
    ...     y = mg.sum(x * x)
    >>> tape.gradient(y, x)
    tensor([2., 4.])
    """

    def __init__(self, *watched: Any) -> None:
        self.nodes: list[Node] = []
        self.watched: list[Tensor] = []
        self._tracked: set[int] = set()  # the serials of the watched and of what depends on them
        self._passed_over: set[int] = set()  # and of other tensors that the block has used
        self._blocks: list[range] = []  # and of all that were made in the block
        self.watch(*watched)

    def watch(self, *trees: Any) -> None:
        """Record, from now on, what is computed from these tensors or trees of tensors."""
        for x in jax.tree.leaves(trees):
            if not isinstance(x, Tensor):
                raise TypeError(
                    f"A tape watches tensors, not a {type(x).__name__}. Write x = mg.tensor(x), "
                    "watch that, and compute with it."
                )
            if x.serial in self._passed_over:
                raise ValueError(
                    "This tensor was used in the block before it was watched, so the tape has "
                    "missed steps of its gradient. Call tape.watch(x) before the first use of x."
                )
            if x.spec.differentiable and not self.tracks(x):
                self._tracked.add(x.serial)
                self.watched.append(x)

    def tracks(self, tensor: Tensor) -> bool:
        return tensor.serial in self._tracked

    def record(self, node: Node) -> None:
        if not node.op.differentiable:
            return
        tracked, matters = self._tracked, False
        for x in node.inputs:
            if x.serial in tracked:
                matters = True
            elif type(x) is not Constant:
                self._passed_over.add(x.serial)
        if matters:
            self.nodes.append(node)
            for y in node.outputs:
                if y.spec.differentiable:
                    tracked.add(y.serial)

    def gradient(
        self, target: Any, sources: Any, cotangent: Any = None, *, observe: Observer | None = None
    ) -> Any:
        """The gradient of `target` with respect to `sources`, in the same tree as `sources`.

        A target that is not a scalar needs a `cotangent` of its shape. The result is then the
        gradient of `sum(target * cotangent)`.
        """
        xs, tree = jax.tree.flatten(sources)
        for x in xs:
            check_source(x)
            if not self.tracks(x):
                raise ValueError(
                    "This source is not watched, nor computed in the block from a tensor that is. "
                    "Pass it to mg.Tape(x) or tape.watch(x). If x was rebound since, as in "
                    "x = x - step, it is a new tensor and needs a new tape."
                )
        for y in jax.tree.leaves(target):
            if isinstance(y, Tensor) and not self._has_seen(y):
                raise ValueError(
                    "The target was computed outside the tape's `with` block, so its steps were "
                    "not recorded. Move all of its computation into the block."
                )
        for recorder in state.stack:
            recorder.catch_up(self.nodes)
        steps = plan(self.nodes, dict.fromkeys(xs, VALUE))
        return jax.tree.unflatten(
            tree, gradients_of(steps, seeds_for(target, cotangent), xs, observe)
        )

    def catch_up(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if any(map(self.tracks, node.inputs)) and not any(map(self._has_seen, node.outputs)):
                if any(y.serial in self._passed_over for y in node.outputs):
                    raise ValueError(
                        "This block has used a result of the inner tape as a constant, and now "
                        "takes a gradient through it. Move the inner tape's block into this one."
                    )
                self.record(node)

    def expect(self, node: Node) -> None:
        if state.stack == (self,) and any(map(self.tracks, node.inputs)):
            steps = plan([*self.nodes, node], dict.fromkeys(self.watched, VALUE))
            if steps and steps[-1][0] is node:
                anticipate(pull_back, *steps[-1])

    @property
    def nbytes(self) -> int:
        """The size of the values that the tape keeps alive for the backward sweep."""
        saved = {id(x._value): x for node in self.nodes for x in node.inputs + node.outputs}
        return sum(x.size * x.dtype.itemsize for x in saved.values())

    def _has_seen(self, y: Tensor) -> bool:
        return self.tracks(y) or any(y.serial in block for block in self._blocks)

    def __enter__(self) -> Self:
        super().__enter__()
        self._blocks.append(range(next(serials), 1 << 63))
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks[-1] = range(self._blocks[-1].start, next(serials))
        super().__exit__()

    def __str__(self) -> str:
        return listing.tape_table(self.watched, self.nodes)

    def __repr__(self) -> str:
        return listing.tape_table(self.watched, self.nodes, most=60)


def check_source(x: Any) -> None:
    """Raise unless there can be a gradient with respect to `x`."""
    if not isinstance(x, Tensor):
        raise TypeError(f"A source must be a tensor, not a {type(x).__name__}. Use mg.tensor(x).")
    if not x.spec.differentiable:
        raise TypeError(
            f"There is no gradient with respect to an integer or boolean tensor ({x.dtype}). "
            "Make it of floats: write 3.0 for 3, or use x.astype(float)."
        )


def _one(y: Tensor) -> Tensor:
    """The first cotangent. It takes an op only if a recorder would show that."""
    return lib.ones_like(y) if state.stack else Tensor(y.dtype.type(1), make_spec((), y.dtype))


def seeds_for(target: Any, cotangent: Any) -> Sequence[tuple[Tensor, Cotangent]]:
    """Where a sweep starts: each target with its cotangent, which for a scalar defaults to 1."""
    ys, tree = jax.tree.flatten(target)
    if not ys and cotangent is None:
        raise TypeError(f"The target is {target!r}: there is nothing to differentiate.")
    try:
        given = [None] * len(ys) if cotangent is None else tree.flatten_up_to(cotangent)
    except ValueError as error:
        raise ValueError(f"The cotangent must be a tree like the target, {tree}: {error}") from None
    seeds = []
    for y, g in zip(ys, given, strict=True):
        if not isinstance(y, Tensor):
            raise TypeError(
                f"The target must be a tensor, not a {type(y).__name__}. Compute it with "
                "minigrad's ops, inside the block."
            )
        if g is None and y.shape:
            raise ValueError(
                f"The target has shape {y.shape}, not a scalar's. Reduce it with mg.sum, pass a "
                "cotangent of that shape, or use mg.jacrev for the whole Jacobian."
            )
        if y.spec.differentiable:
            g = _one(y) if g is None else as_tensor(g)
            if not same_shape(g, y):
                raise ValueError(
                    f"The cotangent has shape {g.shape}, but must have the target's, {y.shape}."
                )
            seeds.append((y, Cotangent(cast(g, y))))
    return seeds
