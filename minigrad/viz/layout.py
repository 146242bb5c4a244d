"""Where the boxes go.

Graphviz is given blank boxes of fixed sizes and returns their places. It never sees a label, so
it needs no fonts, and no user's name can be mistaken for its markup.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pygraphviz

from minigrad.viz.diagram import Diagram, Scope, scopes_in
from minigrad.viz.scene import ROW, Arrow, Line, Rect, Scene, Span, printable, width_of
from minigrad.viz.theme import FAINT, GREY, RED

Look = tuple[str, str, float]  # a box's fill, stroke and thickness
DIRECTIONS = {"down": "TB", "right": "LR"}
_PAD, _MARGIN = 6, 8


def size_of(lines: Sequence[Line]) -> tuple[int, int]:
    """The width and height of a box around these lines."""
    return max(map(width_of, lines)) + 2 * _PAD + 2, len(lines) * ROW + 2 * _PAD - 2


def _heading(scope: Scope) -> Line:
    return [Span(printable(scope[-1], 40), RED if scope[0] == "gradients" else GREY, True)]


def _stacking(diagram: Diagram) -> list[tuple[int, int]]:
    """Unseen edges that put a gradient's scope after the one that feeds it, and not beside it."""
    scopes = [box.scope if box.gradient else () for box in diagram.boxes]
    inner = [(a, b) for a, b in diagram.edges if scopes[a] == scopes[b]]
    feeding, fed = {a for a, _ in inner}, {b for _, b in inner}
    follows = {(scopes[a], scopes[b]) for a, b in diagram.edges if scopes[a] != scopes[b]}
    edges = [
        (a, b)
        for a, b in itertools.combinations(range(len(scopes)), 2)
        if a not in feeding and b not in fed and (scopes[a], scopes[b]) in follows
        if scopes[a] and scopes[b] and (a, b) not in diagram.edges
    ]
    # Scopes that are entered again and again have no order, and the attempt would be slow.
    return edges if len(edges) <= len(scopes) else []


class Layout:
    """The places of a diagram's boxes, scopes and edges. Make it once, and paint it many times."""

    def __init__(
        self,
        diagram: Diagram,
        sizes: Sequence[tuple[int, int]],
        direction: str = "down",
        notes: Sequence[Line] = (),
    ) -> None:
        graph = pygraphviz.AGraph(directed=True, rankdir=DIRECTIONS[direction])
        graph.graph_attr.update(nodesep=0.2, ranksep=0.3, nslimit=50, newrank="true")
        graph.node_attr.update(shape="box", fixedsize="true", label="")
        graph.edge_attr.update(arrowhead="none")
        clusters: dict[Scope, Any] = {(): graph}
        for i, scope in enumerate(scopes_in(diagram.boxes)):
            size = f'width="{width_of(_heading(scope))}" height="{ROW - 6}"'
            blank = f'<<table border="0" cellpadding="0"><tr><td {size}></td></tr></table>>'
            clusters[scope] = clusters[scope[:-1]].add_subgraph(name=f"cluster{i}", label=blank)
        for i, (box, (width, height)) in enumerate(zip(diagram.boxes, sizes, strict=True)):
            clusters[box.scope].add_node(i, width=width / 72, height=height / 72)
        for a, b in diagram.edges:  # a gradient's box sits with its own kind, not by what it reads
            alike = diagram.boxes[a].gradient == diagram.boxes[b].gradient
            graph.add_edge(a, b, weight=8 if alike else 1)
        graph.add_edges_from(_stacking(diagram), style="invis", weight=0)
        graph.layout("dot")

        _, _, right, top = map(float, graph.graph_attr["bb"].split(","))
        self.notes = notes
        self.width = max([round(right), *map(width_of, notes)]) + 2 * _MARGIN
        self.height = round(top) + 2 * _MARGIN + (len(notes) * ROW + _MARGIN if notes else 0)

        def points(text: str) -> list[complex]:
            numbers = list(map(float, text.replace(",", " ").split()))
            return [
                complex(round(x) + _MARGIN, self.height - _MARGIN - round(y))
                for x, y in zip(numbers[::2], numbers[1::2], strict=True)
            ]

        self.boxes, self.scopes = [], {}
        for i, (width, height) in enumerate(sizes):
            (centre,) = points(graph.get_node(i).attr["pos"])
            x, y = int(centre.real) - width // 2, int(centre.imag) - height // 2
            self.boxes.append((x, y, width, height))
        for scope, cluster in list(clusters.items())[1:]:
            low, high = points(cluster.graph_attr["bb"])
            extent = low.real, high.imag, high.real - low.real, low.imag - high.imag
            self.scopes[scope] = tuple(map(int, extent))
        self.edges = {edge: points(graph.get_edge(*edge).attr["pos"]) for edge in diagram.edges}

    def paint(
        self,
        texts: Sequence[Sequence[Line]],
        looks: Sequence[Look],
        arrows: Mapping[tuple[int, int], Arrow],
    ) -> Scene:
        """The scene, given each box's text and look, and each edge's arrow."""
        scene = Scene(self.width, self.height, arrows=list(arrows.values()))
        scene.write(_MARGIN, _MARGIN, self.notes)
        for scope, (x, y, width, height) in self.scopes.items():
            fill = "#fffaf5" if scope[0] == "gradients" else "#f8f8f8"
            scene.rects.append(Rect(x, y, width, height, fill, FAINT))
            scene.write(x + _PAD, y + 3, [_heading(scope)])
        for place, lines, look in zip(self.boxes, texts, looks, strict=True):
            scene.rects.append(Rect(*place, *look))
            scene.write(place[0] + _PAD + 1, place[1] + _PAD - 1, lines)
        return scene
