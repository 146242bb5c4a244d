"""`draw`: a tape or a graph as a picture."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from minigrad.engine.dispatch import Node
from minigrad.engine.errors import GradientError
from minigrad.engine.listing import number_steps
from minigrad.engine.state import lib, setting
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Tensor
from minigrad.graph.graph import Graph
from minigrad.viz.diagram import MOST_BOXES, Box, boxes_of, fitted, folded, scopes_in
from minigrad.viz.labels import brief, lines_for, look_of, name_symbols, shown_by
from minigrad.viz.layout import DIRECTIONS, Layout, size_of
from minigrad.viz.scene import Arrow, Scene, Span, png, printable
from minigrad.viz.theme import GREY, INK, RED

_STAND_IN_PIXELS = 1_500_000


class Drawing:
    """A picture that notebooks show. `notes` says what was left out of it."""

    def __init__(self, scene: Scene, summary: str, notes: Sequence[str] = ()) -> None:
        self.scene, self.summary, self.notes = scene, summary, tuple(notes)

    def svg(self) -> str:
        """The picture as an SVG document."""
        return self.scene.svg()

    def png(self, scale: float = 2.0) -> bytes:
        """The picture as a PNG file, with `scale` pixels to each of the SVG's."""
        return png(self.scene.image(scale), colors=64)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file whose name ends in .svg or .png."""
        kind = Path(path).suffix.lower()
        if kind not in (".svg", ".png"):
            raise ValueError(f"A drawing is saved as .svg or .png, and '{path}' is neither.")
        Path(path).write_bytes(self.png() if kind == ".png" else self.svg().encode("utf-8"))

    def _repr_svg_(self) -> str:
        return self.svg()

    def _repr_png_(self) -> bytes:
        # JupyterLab shows no SVG in a notebook that somebody else ran, so this stands in for it.
        return self.png(
            min(1.0, (_STAND_IN_PIXELS / (self.scene.width * self.scene.height)) ** 0.5)
        )

    def __repr__(self) -> str:
        return f"<drawing of {self.summary}>"


def draw(
    recording: Tape | Graph,
    target: Tensor | None = None,
    *,
    cotangent: Any = None,
    gradients: bool = True,
    feeds: Mapping[Any, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    fold: str | Sequence[str] = (),
    direction: str = "down",
    most: int = MOST_BOXES,
) -> Drawing:
    """A picture of a tape or graph, with a frame around each name scope.

    A tape shows its values, and the gradients of `target`, which by default is its last scalar.
    A graph shows its shapes, and its values too if it is given `feeds`.

    `names` labels tensors or trees of them, as in `names={"w": w}`. Each scope in `fold` becomes
    one box. Past `most` boxes all scopes fold, and then the middle is cut out.

    >>> mg.viz.draw(mg.to_graph(mg.grad(mg.sin), 1.0))  # doctest: +ELLIPSIS
    <drawing of a graph of ... ops>
    """
    if direction not in DIRECTIONS:
        raise ValueError(f"direction is 'down' or 'right', not {direction!r}.")
    if not isinstance(most, int) or most < 3:
        raise ValueError(f"most is a number of boxes, at least 3, not {most!r}.")
    if isinstance(recording, Tape):
        if feeds is not None:
            raise TypeError("feeds are for a graph. A tape has its values already.")
        replaced: dict[Tensor, Tensor] = {}
        boxes = boxes_of(recording.nodes, recording.watched, replaced)
        labels = number_steps(recording.watched, recording.nodes)
    elif isinstance(recording, Graph):
        if target is not None or cotangent is not None:
            raise TypeError("A target is for a tape. Add a graph's gradients with mg.gradients.")
        nodes, replaced = _without_aliases(recording)
        boxes = boxes_of(nodes, (), replaced)
        labels = name_symbols(boxes)
    else:
        raise TypeError(
            f"draw takes a Tape or a Graph, not a {type(recording).__name__}. For a function, "
            "write mg.viz.draw(mg.to_graph(f, x)) or mg.viz.stepper(f, x)."
        )
    labels |= {replaced.get(x, x): name for x, name in name_leaves(names or {}).items()}
    labels |= {old: labels[new] for old, new in replaced.items() if new in labels}
    diagram = fitted(_fold(boxes, fold), most)
    shown = [y for box in diagram.boxes for y in shown_by(box)]
    notes = list(diagram.notes) if boxes else ["Nothing has been recorded."]

    grads: dict[Tensor, Tensor] = {}
    with setting(stack=()):  # drawing from inside a `with` block adds nothing to its record
        if isinstance(recording, Graph):
            outputs = recording.results() if recording.outputs is not None else ()
            results = {replaced.get(y, y) for y in outputs}
            values = {y: y for y in shown}
            if feeds is not None:
                values = dict(zip(shown, recording.run(shown, feeds), strict=True))
        else:
            chosen = _last_scalar(recording) if target is None else target
            results, values = set(jax.tree.leaves(chosen)), {y: y for y in shown}
            if gradients and chosen is not None:
                sources = list(filter(recording.tracks, shown))
                try:
                    found = recording.gradient(chosen, sources, cotangent)
                    grads = dict(zip(sources, found, strict=True))
                    if target is None and results.isdisjoint(recording.nodes[-1].outputs):
                        notes.append(f"The gradients are of {labels[chosen]}, the last scalar.")
                except GradientError as error:
                    if target is not None:
                        raise
                    notes.append(f"No gradients are shown. {str(error).split('. ')[0]}.")

    briefs = [{y: brief(x) for y, x in known.items()} for known in (values, grads)]
    texts = [lines_for(box, labels, *briefs) for box in diagram.boxes]
    looks = [look_of(box, not results.isdisjoint(box.outputs)) for box in diagram.boxes]
    heading = [[Span(printable(note, 120), INK, True)] for note in notes]
    layout = Layout(diagram, list(map(size_of, texts)), direction, heading)
    arrows = {
        (a, b): Arrow(points, RED if diagram.boxes[a].gradient else GREY)
        for (a, b), points in layout.edges.items()
    }
    count = sum(box.ops for box in boxes)
    what = "tape" if isinstance(recording, Tape) else "graph"
    summary = f"a {what} of {count:,} op{'s' * (count != 1)}"
    return Drawing(layout.paint(texts, looks, arrows), summary, notes)


def name_leaves(trees: Mapping[str, Any]) -> dict[Tensor, str]:
    """A name for each tensor in these named trees, such as `params['w']`."""
    names = {}
    for name, tree in trees.items():
        for path, x in jax.tree.leaves_with_path(tree):
            if not isinstance(name, str) or not isinstance(x, Tensor):
                raise TypeError("names maps strings to tensors, as in names={'w': w}.")
            names[x] = name + jax.tree_util.keystr(path)
    return names


def _without_aliases(graph: Graph) -> tuple[list[Node], dict[Tensor, Tensor]]:
    """The nodes to draw, and what stands for each tensor that has none.

    Transforms give each input a second name with `identity`. That would double the inputs' boxes.
    """
    nodes: list[Node] = []
    replaced: dict[Tensor, Tensor] = {}
    for node in graph.nodes:
        x = graph.resolve(node.inputs[0]) if node.op is lib.identity else None
        if x is not None and (x in replaced or x in graph.declared):
            replaced[node.result] = replaced.get(x, x)
        else:
            nodes.append(node)
    merged = {old: graph.resolve(old) for old in graph.replaced}
    return nodes, replaced | {old: replaced.get(new, new) for old, new in merged.items()}


def _last_scalar(tape: Tape) -> Tensor | None:
    outputs = (y for node in reversed(tape.nodes) for y in node.outputs)
    return next((y for y in outputs if not y.shape and tape.tracks(y)), None)


def _fold(boxes: list[Box], fold: str | Sequence[str]) -> list[Box]:
    known = {"/".join(scope): scope for scope in scopes_in(boxes)}
    wishes = [name.strip("/") for name in ([fold] if isinstance(fold, str) else fold)]
    for name in wishes:
        if name not in known:
            raise ValueError(f"There is no scope {name!r} to fold. The scopes: {list(known)[:20]}.")
    return folded(boxes, {known[name] for name in wishes})
