"""The report of a gradient check, as text and as HTML."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

_COLOURS = {"ok": "#009E73", "wrong": "#D55E00"}  # these read on light and dark themes
_OTHER_COLOUR = "#B07A00"


@dataclass(frozen=True)
class Column:
    """One method's result. `value` is its slope at the report's worst place.

    If the method could not be computed, `verdict` is None and `note` says why.
    """

    value: float | None = None
    max_error: float | None = None
    verdict: str | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """What `mg.check` found. It is true only if the verdict is "ok"."""

    verdict: str  # "ok", "wrong", "kink", "undefined" or "inconclusive"
    hint: str = ""
    culprit: str | None = None  # the op or function whose rule is wrong
    max_error: float = math.nan  # relative to the finite differences
    worst_index: tuple[int, ...] | None = None  # into the array called `worst_argument`
    worst_argument: str | None = None
    order: int = 1  # of the derivative that the rest is about
    slope: str = ""  # which slope the columns show
    columns: dict[str, Column] = field(default_factory=dict)
    coverage: str = ""
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the differences confirm the gradient."""
        return self.verdict == "ok"

    def __bool__(self) -> bool:
        return self.ok

    def _headline(self) -> str:
        order = f" at order {self.order}" if self.order > 1 else ""
        return f"{self.verdict}{order}" + (f", in '{self.culprit}'" if self.culprit else "")

    def _rows(self) -> list[tuple[str, ...]]:
        def number(value: float | None, digits: str) -> str:
            return "" if value is None else format(value + 0.0, digits)  # and never -0

        rows = [
            (name, number(c.value, ".9g"), number(c.max_error, ".0e"), c.verdict or c.note)
            for name, c in self.columns.items()
        ]
        return [("method", self.slope, "max error", ""), *rows] if rows else []

    def _footnotes(self) -> list[str]:
        return [text for text in (*self.notes, self.coverage) if text]

    def __repr__(self) -> str:
        table = ["  " + line for line in text_table(self._rows())]
        return "\n".join(
            [f"Gradient check: {self._headline()}", *textwrap.wrap(self.hint, 96), *table]
            + [line for text in self._footnotes() for line in textwrap.wrap(text, 96)]
        )

    def _repr_html_(self) -> str:
        colour = _COLOURS.get(self.verdict, _OTHER_COLOUR)
        hint = f"<p>{html.escape(self.hint)}</p>" if self.hint else ""
        notes = "<br>".join(map(html.escape, self._footnotes()))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding-left: 0.8em"><p><b>Gradient check: <span style="color: {colour}">'
            f"{html.escape(self._headline())}</span></b></p>{hint}{html_table(self._rows())}"
            f'<p style="opacity: 0.75">{notes}</p></div>'
        )


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells as aligned lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as an HTML table. The first row is its head."""

    def cells(tag: str, row: Sequence[str]) -> str:
        each = (f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in row)
        return f"<tr>{''.join(each)}</tr>"

    if not rows:
        return ""
    body = "".join(cells("td", row) for row in rows[1:])
    head = f"<thead>{cells('th', rows[0])}</thead>"
    return f'<table style="margin-left: 0">{head}<tbody>{body}</tbody></table>'
