"""What a drawing shows: the boxes and edges of a tape or graph, folded until they fit a page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from minigrad.engine.dispatch import Node
from minigrad.engine.tensor import Tensor
from minigrad.graph.recording import PLACEHOLDER

Scope = tuple[str, ...]

MOST_BOXES = 100
# Graphviz's time grows steeply with the number of rows that the edges cross, all added up,
# and it cannot be interrupted. A deep gradient graph is full of long edges.
_CROSSED_ROWS_PER_BOX = 15
_FILLS = ("full", "ones", "ones_like")


@dataclass(frozen=True, eq=False)
class Box:
    """An "input", a "constant", an "op", or several of those: a folded "scope" or a "cut"."""

    kind: str
    scope: Scope
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    node: Node | None = None
    gradient: bool = False
    title: str = ""  # of a scope or cut
    ops: int = 0


@dataclass
class Diagram:
    """Boxes in the order in which they ran. An edge is a pair of places in that list."""

    boxes: list[Box]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.home = {y: i for i, box in enumerate(self.boxes) for y in box.outputs}
        pairs = [(self.home.get(x, i), i) for i, box in enumerate(self.boxes) for x in box.inputs]
        self.edges = [(a, b) for a, b in dict.fromkeys(pairs) if a != b]

    def fits(self, most: int) -> bool:
        """Whether it is small enough to read, and to lay out quickly."""
        if len(self.boxes) > most:
            return False
        rows = [0] * len(self.boxes)
        for a, b in self.edges:
            rows[b] = max(rows[b], rows[a] + 1)
        fed = {b for _, b in self.edges}
        first_use: dict[int, int] = {}  # an input sinks to the row above its first use
        for a, b in self.edges:
            first_use[a] = min(first_use.get(a, rows[b]), rows[b])
        crossed = [rows[b] - (rows[a] if a in fed else first_use[a] - 1) for a, b in self.edges]
        return sum(map(abs, crossed)) <= _CROSSED_ROWS_PER_BOX * most


def scope_of(node: Node) -> Scope:
    """Its name scope. A gradient's node goes under "gradients", in the scope that it came from."""
    if node.origin:
        return ("gradients", *scope_of(node.origin))
    return tuple(filter(None, node.scope.split("/")))


def boxes_of(
    nodes: Sequence[Node], watched: Sequence[Tensor], replaced: Mapping[Tensor, Tensor]
) -> list[Box]:
    """A box for each node, input and array constant. A scalar constant is written in its call."""
    users = defaultdict(list)
    for node in nodes:
        for x in node.inputs:
            users[x].append(node)
    waiting = {x: Box("input", (), (), (x,)) for x in watched}
    boxes: list[Box] = []
    placed: set[Tensor] = set()
    for node in nodes:
        if node.op is PLACEHOLDER:
            waiting[node.result] = Box("input", scope_of(node), (), node.outputs, node)
            continue
        scope, gradient = scope_of(node), node.origin is not None
        after = users[node.outputs[0]]
        if not gradient and node.label in _FILLS and after and all(n.origin for n in after):
            scope, gradient = ("gradients",), True  # the 1 that a backward sweep starts from
        inputs = tuple(replaced.get(x, x) for x in node.inputs)
        for x in inputs:  # each goes just before its first use, so that a cut keeps them together
            if x not in placed and (x in waiting or x.shape):
                boxes.append(waiting.pop(x, Box("constant", scope, (), (x,))))
                placed.add(x)
        boxes.append(Box("op", scope, inputs, node.outputs, node, gradient, ops=1))
        placed.update(node.outputs)
    return boxes + list(waiting.values())


def _merged(boxes: Sequence[Box], kind: str, scope: Scope, title: str) -> Box:
    outputs = tuple(y for box in boxes for y in box.outputs)
    inputs = tuple(dict.fromkeys(x for box in boxes for x in box.inputs))
    gradient = all(box.gradient for box in boxes if box.ops)
    return Box(kind, scope, inputs, outputs, None, gradient, title, sum(b.ops for b in boxes))


def folded(boxes: Sequence[Box], scopes: Collection[Scope]) -> list[Box]:
    """The boxes, with one in place of all that are in each of these scopes."""
    groups: dict[Scope | Box, list[Box]] = {}
    for box in boxes:
        around = (box.scope[: depth + 1] for depth in range(len(box.scope)))
        groups.setdefault(next((s for s in around if s in scopes), box), []).append(box)
    return [
        key if isinstance(key, Box) else _merged(group, "scope", key[:-1], key[-1] + "/")
        for key, group in groups.items()
    ]


def _cut(boxes: Sequence[Box], keep: int) -> list[Box]:
    start, stop = (keep + 1) // 2, len(boxes) - keep // 2
    return [*boxes[:start], _merged(boxes[start:stop], "cut", (), "not shown"), *boxes[stop:]]


def scopes_in(boxes: Sequence[Box]) -> list[Scope]:
    """Every scope, each after those around it."""
    own = dict.fromkeys(box.scope for box in boxes)
    return list(dict.fromkeys(s[: depth + 1] for s in own for depth in range(len(s))))


def fitted(boxes: list[Box], most: int) -> Diagram:
    """Fold scopes, the innermost first, until the boxes fit. Failing that, cut out the middle."""
    diagram, notes = Diagram(boxes), []
    total = sum(box.ops for box in boxes)
    while not diagram.fits(most) and (scopes := scopes_in(diagram.boxes)):
        # A scope and its gradient fold together, and "gradients" itself is the last to go.
        depths = {scope: len(scope) - scope.count("gradients") for scope in scopes}
        deepest = max(depths.values())
        fewer = folded(diagram.boxes, {s for s, depth in depths.items() if depth == deepest})
        if not deepest or len(fewer) < min(4, most):
            break  # nothing would be left to see
        diagram, notes = Diagram(fewer), ["scopes are folded"]
    whole, keep = diagram.boxes, min(most, len(diagram.boxes)) * 2 // 5
    while not diagram.fits(most):
        diagram = Diagram(_cut(whole, keep))
        keep = keep * 4 // 5
    notes += [f"{box.ops:,} ops are not shown" for box in diagram.boxes if box.kind == "cut"]
    if notes:
        diagram.notes = (f"Too large to draw whole ({total:,} ops): {', and '.join(notes)}.",)
    return diagram
