"""Tapes and graphs as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from minigrad.engine.dispatch import Node
from minigrad.engine.errors import SymbolError
from minigrad.engine.tensor import Tensor


def preview(x: Tensor, most: int = 4) -> str:
    """The first few values of a tensor, or "" if it has none."""
    try:
        values = x.peek()
    except (SymbolError, TypeError):  # a graph's tensor, or a random key
        return ""
    shown = [f"{v:.4g}" if isinstance(v, float | complex) else str(v) for v in _first(values, most)]
    return f"[{', '.join(shown + ['...'] * (values.size > most))}]" if x.shape else shown[0]


def _first(values: np.ndarray, count: int) -> list[object]:
    return values.flat[:count].tolist()


def call_text(node: Node, names: Mapping[Tensor, str]) -> str:
    """A node as a call, such as `sum(v2, axis=0)`. A scalar with no name shows its value."""
    inputs = [names.get(x) or (not x.shape and preview(x)) or repr(x.spec) for x in node.inputs]
    if node.op.notation:
        return node.op.notation(*inputs, **node.params)
    params = [
        f"{name}={value}"
        for name, value in node.params.items()
        if value is not None and value is not False and name != "label" and name[0] != "_"
    ]
    return f"{node.label}({', '.join(inputs + params)})"


def number_steps(watched: Sequence[Tensor], nodes: Sequence[Node]) -> dict[Tensor, str]:
    """Names for a tape's tensors: x0, x1, ... for the watched, and v1, v2, ... for the rest."""
    names = {x: f"x{i}" for i, x in enumerate(watched)}
    return names | {y: f"v{i}" for i, y in enumerate((y for n in nodes for y in n.outputs), 1)}


def tape_table(watched: Sequence[Tensor], nodes: Sequence[Node], most: int | None = None) -> str:
    """A row for each watched tensor and each step; past `most` steps, the first and last."""
    names = number_steps(watched, nodes)

    def row(outputs: Sequence[Tensor], step: str) -> tuple[str, ...]:
        specs = ", ".join(repr(y.spec) for y in outputs)
        return ", ".join(names[y] for y in outputs), step, specs, ", ".join(map(preview, outputs))

    def rows(some: Sequence[Node]) -> list[tuple[str, ...]]:
        return [row(node.outputs, call_text(node, names)) for node in some]

    table = [("name", "step", "type", "value"), *(row([x], "watched") for x in watched)]
    if most is None or len(nodes) <= most:
        table += rows(nodes)
    else:
        gap = ("...", f"{len(nodes) - most} more steps", "", "print(tape) shows all")
        table += [*rows(nodes[: most // 2]), gap, *rows(nodes[-most // 2 :])]
    widths = [min(max(map(len, column)), 48) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
