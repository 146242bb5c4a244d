"""What is written in a box, and how the box looks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minigrad.engine.dispatch import Node
from minigrad.engine.listing import call_text, preview
from minigrad.engine.tensor import Tensor
from minigrad.graph.symbol import GraphNode, Symbol
from minigrad.viz.diagram import Box
from minigrad.viz.layout import Look
from minigrad.viz.scene import Line, Span, printable
from minigrad.viz.theme import BLUE, GREY, INK, PAPER, RED

_LONGEST = 48  # characters in one piece of a label
_MOST_OUTPUTS = 3


def name_symbols(boxes: Sequence[Box]) -> dict[Tensor, str]:
    """A graph's names without their scopes. A gradient's names are long, so those are numbered."""
    symbols = {y: box.gradient for box in boxes for y in box.outputs if isinstance(y, Symbol)}
    names: dict[Tensor, str] = {y: y.name.split("/")[-1] for y in symbols}
    return names | {y: f"g{i}" for i, y in enumerate(filter(symbols.get, symbols), start=1)}


def brief(x: Tensor) -> str:
    """The first few values of a tensor."""
    return printable(preview(x, most=3), _LONGEST)


def assignment(node: Node, names: Mapping[Tensor, str]) -> str:
    """A node as a line of code."""
    return f"{', '.join(names[y] for y in node.outputs)} = {call_text(node, names)}"


def shown_by(box: Box) -> tuple[Tensor, ...]:
    """The tensors whose values and gradients the box shows."""
    return () if box.title else box.outputs[:_MOST_OUTPUTS]


def lines_for(
    box: Box, names: Mapping[Tensor, str], values: Mapping[Tensor, str], grads: Mapping[Tensor, str]
) -> list[Line]:
    """A box's heading and shapes, and then the values and gradients that are given."""
    if box.title:
        count = f"  {box.ops:,} op{'s' * (box.ops != 1)}"
        return [[Span(printable(box.title, _LONGEST), bold=True), Span(count, GREY)]]
    specs = ", ".join(repr(y.spec) for y in shown_by(box))
    specs = printable(specs + ", ..." * (len(box.outputs) > _MOST_OUTPUTS), _LONGEST)
    lines: list[Line]
    if box.kind == "op" and isinstance(box.node, GraphNode):
        title = assignment(box.node, names).removeprefix(f"{box.node.label} = ")
        specs += f", rule of {box.node.origin.label}" if box.node.origin else ""
        lines = [[Span(printable(title, _LONGEST), bold=True)], [Span(printable(specs, 60), GREY)]]
    else:
        step = box.node if box.kind == "op" else None
        title = assignment(step, names) if step else names.get(box.outputs[0], "constant")
        lines = [[Span(printable(title, _LONGEST), bold=True), Span("  " + specs, GREY)]]
    for y in shown_by(box):
        value = [Span(f"value {values[y]}  ", BLUE)] if values.get(y) else []
        grad = [Span(f"grad {grads[y]}", RED)] if y in grads else []
        lines += filter(None, [value, grad] if y.shape else [value + grad])
    return lines


def look_of(box: Box, is_result: bool = False) -> Look:
    """Inputs are blue, gradients red, and whatever holds several ops is grey."""
    thickness = 2.5 if is_result else 1
    if box.gradient and box.kind != "cut":
        return "#fde9d9", RED, thickness
    if box.kind == "input":
        return "#e3f1fa", BLUE, thickness
    if box.kind == "op":
        return PAPER, INK, thickness
    return "#ececec", GREY, thickness
