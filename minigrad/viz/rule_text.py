"""The rules of a node, in the words of their own source."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minigrad.engine.dispatch import Node
from minigrad.engine.tensor import Tensor
from minigrad.viz.labels import brief

_MOST_LINES = 6  # of each rule


def explain(node: Node, reached: Sequence[int], names: Mapping[Tensor, str]) -> list[str]:
    """The rules for these inputs, each followed by what its parameters stand for here."""

    def name(x: Tensor) -> str:
        return names.get(x) or brief(x)

    arguments = [", ".join(map(name, node.outputs)), *map(name, node.inputs)]
    rules: dict[Callable[..., Any], list[str]] = {}
    for i in reached:
        if "_run" in node.params:  # a custom gradient makes a new rule(g) in each call
            rule = node.params["_run"].rule
        else:
            rule = node.op.rule_for_all or node.op.rules[i]
        rules.setdefault(inspect.unwrap(rule), []).append(name(node.inputs[i]))

    lines = []
    for rule, targets in rules.items():
        head = f"rule for {', '.join(targets)}:"
        if not (body := _body(rule)):
            lines.append(f"{head} (its source is not available)")
            continue
        used = {n.id for part in body for n in ast.walk(part) if isinstance(n, ast.Name)}
        code = rule.__code__
        meanings = zip(code.co_varnames[1 : code.co_argcount], arguments, strict=False)
        where = ", ".join(f"{p} is {a}" for p, a in meanings if p in used and p != a)
        where = f"   where {where}" if where else ""
        text = "\n".join(map(ast.unparse, body)).splitlines()
        if len(text) == 1:
            lines.append(f"{head} {text[0].removeprefix('return ')}{where}")
        else:
            text[_MOST_LINES:] = ["..."] * (len(text) > _MOST_LINES)
            lines += [head + where, *(f"    {line}" for line in text)]
    return lines


def _body(rule: Any) -> Sequence[ast.AST]:
    """A function's statements without its docstring, or a lambda's expression."""
    if not inspect.isfunction(rule):
        return []
    try:
        if rule.__name__ != "<lambda>":
            # The `if` allows the source its indentation.
            source = textwrap.indent(inspect.getsource(rule), " ")
            definition: Any = ast.parse(f"if True:\n{source}").body[0]
            return definition.body[0].body[bool(rule.__doc__) :]
        module = ast.parse("".join(inspect.findsource(rule)[0]))
    except (OSError, SyntaxError):
        return []
    # A line may hold several lambdas. This one's body starts where one of its instructions does.
    spans = {(line, start) for line, _, start, end in rule.__code__.co_positions() if end}
    bodies = [n.body for n in ast.walk(module) if isinstance(n, ast.Lambda)]
    return [body for body in bodies if (body.lineno, body.col_offset) in spans][:1]
