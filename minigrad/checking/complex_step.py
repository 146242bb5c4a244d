"""Where the complex step can be trusted.

Im f(x + ih) / h is the slope only if every op treats complex numbers as the analytic
continuation of what it does with real ones. Through `abs`, `var` or `cholesky` it silently
gives a wrong number. So it is allowed only through the ops listed here, and a test holds each
of them to its rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from minigrad.engine import Tensor, lib
from minigrad.engine.dispatch import Node
from minigrad.engine.state import Recorder
from minigrad.engine.tensor import tensor
from minigrad.graph.tracing import disable_jit

ANALYTIC = frozenset(
    """
    add subtract multiply divide negative reciprocal square sqrt power exp expm1 log log1p log2
    log10 sin cos tan sinh cosh tanh sum mean prod cumsum matmul
    identity stop_gradient reshape transpose broadcast_to concatenate stack getitem where
    exp2 rsqrt arctan einsum add_n cumprod solve inv det conv
    split unstack flip roll pad diagonal tril triu matrix_diag take_along_axis add_at set_at full
    less less_equal greater greater_equal
    """.split()  # noqa: SIM905
)


class _Steps(Recorder):
    """Lists all nodes, also those that no gradient passes."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def record(self, node: Node) -> None:
        self.nodes.append(node)


def complex_step_obstacle(f: Callable[[Any], Any], x: Any) -> str | None:
    """Why the complex step cannot be trusted for `f` at `x`, or None if it can.

    >>> complex_step_obstacle(mg.abs, 1.0)
    "'abs' is not known to be analytic"
    """
    x = jax.tree.map(lambda leaf: tensor(float(leaf) if type(leaf) is int else leaf), x)
    if any(leaf.spec.is_complex for leaf in jax.tree.leaves(x)):
        return "the argument is complex already"
    with disable_jit(), _Steps() as steps:
        f(x)
    return next(_obstacles(steps.nodes, set(jax.tree.leaves(x))), None)


def require_complex_step(f: Callable[[Any], Any], x: Any) -> None:
    """Raise unless the complex step can be trusted for `f` at `x`."""
    if obstacle := complex_step_obstacle(f, x):
        raise ValueError(
            f"The complex step could give a wrong slope here: {obstacle}. "
            'Use method="central" or "richardson".'
        )


def _obstacles(nodes: Iterable[Node], moving: set[Tensor]) -> Iterator[str]:
    for node in nodes:
        if moving.isdisjoint(node.inputs):
            continue
        name = node.op.name
        if run := node.params.get("_run"):  # a custom gradient: what counts is its body
            if run.read_raw:
                yield f"'{node.label}' drops to raw arrays"
            yield from _obstacles(run.nodes, moving | set(node.inputs))
        elif name not in ANALYTIC or node.op.kernel is not getattr(lib, name).kernel:
            yield f"'{node.label}' is not known to be analytic"
        elif any(x.spec.is_complex for x in node.inputs):
            yield f"'{node.label}' has a complex input"
        elif not all(np.isfinite(y.peek()).all() for y in node.outputs):
            yield f"'{node.label}' is not finite"
        elif name in ("power", "sqrt", "rsqrt") and not (node.inputs[0].peek() > 0).all():
            yield f"'{name}' has a base that is not positive"
        moving.update(y for y in node.outputs if y.spec.differentiable)
