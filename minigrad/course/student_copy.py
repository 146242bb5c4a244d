"""A sheet as students get it. The markers and the stub are nbgrader's, so either can make it."""

from __future__ import annotations

import json
import re
from typing import Any

_STUBS = {"code": ["# YOUR CODE HERE", "raise NotImplementedError()"], "text": ["YOUR ANSWER HERE"]}


def _replace(source: str, marker: str, stub: list[str]) -> str:
    """Put the stub in place of each region from BEGIN to END of this marker."""
    region = re.compile(rf"^([ \t]*)[^\n]*BEGIN {marker}.*?END {marker}[^\n]*\n?", re.M | re.S)
    rest = region.sub(lambda found: "".join(f"{found[1]}{line}\n" for line in stub), source)
    if f"BEGIN {marker}" in rest or f"END {marker}" in rest:
        raise ValueError(f"BEGIN {marker} and END {marker} do not pair up in this cell:\n{source}")
    return rest.rstrip("\n")


def _blank(cell: dict[str, Any]) -> None:
    source = "".join(cell["source"])
    stub = _STUBS["code" if cell["cell_type"] == "code" else "text"]
    grading = cell["metadata"].get("nbgrader", {})
    if grading.get("solution") and "BEGIN SOLUTION" not in source:
        source = "\n".join(stub)  # with no markers, the whole cell is the solution
    source = _replace(_replace(source, "SOLUTION", stub), "HIDDEN TESTS", [])
    cell["source"] = source.splitlines(keepends=True)
    if cell["cell_type"] == "code":
        cell.update(outputs=[], execution_count=None)
    if grading:
        cell["metadata"].update(deletable=False, editable=bool(grading.get("solution")))


def student_copy(solved: str) -> str:
    """The text of a notebook, without its solutions, hidden tests and outputs."""
    notebook = json.loads(solved)
    for cell in notebook["cells"]:
        _blank(cell)
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
