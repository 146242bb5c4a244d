"""`stepper`: the forward pass and then the backward pass, one node at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ipywidgets
import jax
import numpy as np

from minigrad.engine import Tensor, lib
from minigrad.engine.backward import Cotangents
from minigrad.engine.dispatch import Node
from minigrad.engine.listing import number_steps
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import renamed, tensor
from minigrad.graph.graph import argument_names
from minigrad.graph.tracing import disable_jit, tensors
from minigrad.viz.diagram import MOST_BOXES, boxes_of, fitted
from minigrad.viz.drawing import name_leaves
from minigrad.viz.labels import assignment, brief, lines_for, look_of, shown_by
from minigrad.viz.layout import Layout, size_of
from minigrad.viz.rule_text import explain
from minigrad.viz.scene import Arrow, Span, printable
from minigrad.viz.theme import BLUE, FAINT, GREY, PAPER, RED
from minigrad.viz.widget import Frame, Widget

_MOST_ROWS = 6  # of inputs or outputs in a caption


class Step(NamedTuple):
    phase: str  # "start", "forward", "seed" or "backward"
    caption: list[str]
    outputs: Sequence[Tensor] = ()
    inputs: Sequence[Tensor] = ()


class Walk:
    """Both passes of `f(*args)`, recorded once. `frame(step)` shows any moment of them."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any]) -> None:
        args = jax.tree.map(_variable, tuple(args))
        watched = jax.tree.map(lambda x: x if isinstance(x, Tensor) else None, args)
        with disable_jit(), Tape(watched) as tape:
            result = _total(f(*args))
        if not tape.watched:
            raise TypeError("Give the function a number or an array of floats: stepper(f, 2.0).")
        self.names = number_steps(tape.watched, tape.nodes)
        self.names |= name_leaves(dict(zip(argument_names(f, len(args)), watched, strict=True)))

        inputs = ", ".join(f"{self.names[x]} = {brief(x)}" for x in tape.watched[:_MOST_ROWS])
        self.steps = [Step("start", ["Start: only the inputs are known.", f"  {inputs}"])]
        self.computed_at: dict[Tensor, int] = {}
        # Each tensor's gradient so far, after each step that adds to it.
        self.totals: dict[Tensor, list[tuple[int, np.ndarray, str]]] = defaultdict(list)
        for node in tape.nodes:
            self._forward(node)
        self._seed(result)
        tape.gradient(result, tape.watched, observe=self._backward)

        self.diagram = fitted(boxes_of(tape.nodes, tape.watched, {}), MOST_BOXES)
        self.values = {y: brief(y) for box in self.diagram.boxes for y in shown_by(box)}
        self.with_gradient = set(filter(tape.tracks, self.values))
        widest = {
            y: max(["?", *(text for *_, text in self.totals[y])], key=len)
            for y in self.with_gradient
        }
        sizes = [size_of(lines_for(b, self.names, self.values, widest)) for b in self.diagram.boxes]
        notes = [[Span(note, bold=True)] for note in self.diagram.notes]
        self.layout = Layout(self.diagram, sizes, notes=notes)

    def _forward(self, node: Node) -> None:
        self.computed_at |= dict.fromkeys(node.outputs, len(self.steps))
        caption = [f"Forward: {assignment(node, self.names)}"]
        caption += [f"  {self.names[y]} = {brief(y)}" for y in node.outputs[:_MOST_ROWS]]
        self.steps.append(Step("forward", caption, node.outputs, node.inputs))

    def _seed(self, result: Tensor) -> None:
        if result not in self.names:
            self.steps.append(
                Step("seed", ["The result depends on no input: all gradients are 0."])
            )
            return
        self._add(result, lib.ones_like(result))
        caption = ["Turn round: the gradient of the result with respect to itself is 1."]
        self.steps.append(Step("seed", [*caption, f"  grad {self.names[result]} = 1"], [result]))

    def _backward(self, node: Node, incoming: Cotangents, outgoing: Cotangents) -> None:
        arrived = [(y, g.value) for y, g in zip(node.outputs, incoming, strict=True) if g]
        given = ", ".join(f"grad {self.names[y]} = {brief(g)}" for y, g in arrived)
        caption = [f"Backward: {assignment(node, self.names)}", f"  g = {given}"]
        reached = [i for i, part in enumerate(outgoing) if part]
        caption += [f"  {line}" for line in explain(node, reached, self.names)]
        sums = [self._add(x, g.value) for x, g in zip(node.inputs, outgoing, strict=True) if g]
        caption += sums[:_MOST_ROWS] + ["  ..."] * (len(sums) > _MOST_ROWS)
        inputs = [node.inputs[i] for i in reached]
        self.steps.append(Step("backward", caption, node.outputs, inputs))

    def _add(self, x: Tensor, part: Tensor) -> str:
        """Add a contribution to the gradient of `x`, and say so."""
        history = self.totals[x]
        total = history[-1][1] + part.peek() if history else part.peek()
        text = brief(tensor(total))
        told = (
            f"{history[-1][2]} + {brief(part)} = {text}  (contributions add)" if history else text
        )
        history.append((len(self.steps), total, text))
        return f"  grad {self.names[x]} = {told}"

    def frame(self, step: int) -> Frame:
        """The tape after this many steps. `data` has the `phase` and the `gradients` so far."""
        now, boxes, home = self.steps[step], self.diagram.boxes, self.diagram.home
        step %= len(self.steps)
        latest = {y: t for y in self.with_gradient for t in self.totals[y] if t[0] <= step}
        grads = {y: latest[y][2] if y in latest else "?" for y in self.with_gradient}
        known = {
            y: v if self.computed_at.get(y, 0) <= step else "?" for y, v in self.values.items()
        }
        texts = [lines_for(box, self.names, known, grads) for box in boxes]
        looks = list(map(look_of, boxes))
        for i, box in enumerate(boxes):
            if self.computed_at.get(box.outputs[0], 0) > step:
                texts[i] = [[span._replace(color="#999999") for span in line] for line in texts[i]]
                looks[i] = PAPER, FAINT, 1
        arrows = {
            (a, b): Arrow(points, FAINT if looks[b][1] == FAINT else GREY)
            for (a, b), points in self.layout.edges.items()
        }
        color, order = (BLUE, 1) if now.phase == "forward" else (RED, -1)
        for b in {home[y] for y in now.outputs}:
            looks[b] = "#fff6d6", color, 3
            for edge in [(home.get(x, b), b) for x in now.inputs]:
                if edge in arrows:
                    arrows[edge] = Arrow(self.layout.edges[edge][::order], color, 2.5)
        caption = "\n".join(printable(line, 110) for line in now.caption)
        gradients = {self.names[y]: total for y, (_, total, _) in latest.items()}
        data = {"phase": now.phase, "gradients": gradients}
        return Frame(self.layout.paint(texts, looks, arrows), caption, data)


def _variable(leaf: Any) -> Any:
    """Numbers and arrays of floats are differentiated. Anything else is passed as it is."""
    if type(leaf) in (int, float, complex):
        return tensor(leaf * 1.0)
    if isinstance(leaf, Tensor | np.ndarray | np.generic | jax.Array):
        return renamed(tensor(leaf))  # new, so that f(x, x) has two inputs
    return leaf


def _total(result: Any) -> Tensor:
    """A backward pass starts from one number: the sum of all that the function returned."""
    parts = [lib.sum(y) if y.shape else y for y in jax.tree.leaves(tensors(result))]
    if not parts:
        raise TypeError(f"The function returned {result!r}: there is nothing to differentiate.")
    return sum(parts[1:], parts[0])


def stepper(f: Callable[..., Any], *args: Any) -> Widget:
    """Walk through `f(*args)` and its gradient, node by node, with the rule that each applies.

    Jitted functions, branches and loops are opened up. A result that is no scalar is summed.

    >>> walk = mg.viz.stepper(lambda x: x * mg.sin(x), 0.0)
    >>> print(walk.frame(step=2).caption)
    Forward: v2 = multiply(x, v1)
      v2 = 0
    """
    walk = Walk(f, args)
    last = len(walk.steps) - 1
    slider = ipywidgets.IntSlider(0, 0, last, description="step", layout={"width": "24em"})

    def button(label: str, change: int) -> Any:
        new = ipywidgets.Button(description=label, layout={"width": "6em"})
        new.on_click(lambda _: setattr(slider, "value", slider.value + change))
        return new

    rows = max(len(step.caption) for step in walk.steps)
    buttons = [button("Back", -1), button("Next", 1)]
    return Widget("stepper", walk.frame, {"step": slider}, buttons, rows, still_at={"step": last})
