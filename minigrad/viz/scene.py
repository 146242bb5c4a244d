"""A scene: rectangles, arrows and text at known places, written out as SVG or as pixels.

All text is in a fixed-width font, so its size is known without asking the machine's fonts.
That is what makes a drawing the same everywhere, byte for byte.
"""

from __future__ import annotations

import cmath
import html
import io
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from minigrad.viz.theme import INK, PAPER

_FONT = "DejaVu Sans Mono"
FONT_SIZE, COLUMN, ROW = 12, 7.25, 15  # in pixels


class Span(NamedTuple):
    """A piece of a line of text."""

    text: str
    color: str = INK
    bold: bool = False


Line = Sequence[Span]


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    fill: str = PAPER
    stroke: str = INK
    thickness: float = 1


class Arrow(NamedTuple):
    """Cubic Bézier pieces, with a head on the last point. A point is x + yj."""

    points: Sequence[complex]
    color: str
    thickness: float = 1

    def head(self) -> list[complex]:
        tip = self.points[-1]
        behind = next((p for p in self.points[::-1] if abs(p - tip) > 5), self.points[0])
        back = cmath.rect(6 + self.thickness, cmath.phase(behind - tip))
        return [tip, tip + back * (1 + 0.45j), tip + back * (1 - 0.45j)]


def printable(text: str, most: int | None = None) -> str:
    """Text for one line: control characters are spelled out, and the excess is cut."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def width_of(line: Line) -> int:
    """The width of a line in pixels."""
    text = "".join(span.text for span in line)
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return round((len(text) + wide) * COLUMN)


@dataclass
class Scene:
    """Rectangles lie under arrows, and arrows under text. y grows downwards."""

    width: int
    height: int
    rects: list[Rect] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    texts: list[tuple[int, int, Span]] = field(default_factory=list)

    def write(self, x: int, top: int, lines: Sequence[Line]) -> None:
        """Add lines of text, from this top left corner."""
        for row, line in enumerate(lines):
            for i, span in enumerate(line):
                if text := span.text.strip():  # SVG drops spaces, so these go into the position
                    indent = Span(span.text[: span.text.index(text)])
                    left = x + width_of([*line[:i], indent])
                    self.texts.append((left, top + row * ROW + 11, span._replace(text=text)))

    def svg(self) -> str:
        """The scene as an SVG document."""
        return "\n".join(self._svg_elements())

    def _svg_elements(self) -> Iterator[str]:
        def pairs(points: Sequence[complex]) -> str:
            return " ".join(f"{round(p.real)},{round(p.imag)}" for p in points)

        yield (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" font-size="{FONT_SIZE}" fill="{INK}" '
            f'font-family="{_FONT},Menlo,Consolas,monospace">'
        )
        yield f'<rect width="100%" height="100%" fill="{PAPER}"/>'
        for x, y, width, height, fill, stroke, thickness in self.rects:
            yield (
                f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="4" fill="{fill}" '
                f'stroke="{stroke}" stroke-width="{thickness}"/>'
            )
        for arrow in self.arrows:
            yield (
                f'<path d="M{pairs(arrow.points[:1])}C{pairs(arrow.points[1:])}" fill="none" '
                f'stroke="{arrow.color}" stroke-width="{arrow.thickness}"/>'
                f'<path d="M{pairs(arrow.head())}z" fill="{arrow.color}"/>'
            )
        for x, y, (text, color, bold) in self.texts:
            looks = f' fill="{color}"' * (color != INK) + ' font-weight="bold"' * bold
            yield f'<text x="{x}" y="{y}"{looks}>{html.escape(text, quote=False)}</text>'
        yield "</svg>"

    def image(self, scale: float = 1.0) -> Image.Image:
        """The scene as pixels, `scale` of them to each of its own."""
        canvas = RendererAgg(round(self.width * scale), round(self.height * scale), 72 * scale)
        upright = Affine2D().translate(0, -self.height).scale(scale, -scale)
        pen = canvas.new_gc()

        def paint(path: Path, stroke: str, thickness: float, fill: str | None = None) -> None:
            pen.set_foreground(stroke)
            pen.set_linewidth(thickness)
            canvas.draw_path(pen, path, upright, to_rgb(fill) if fill else None)

        for r in [Rect(0, 0, self.width, self.height, PAPER, PAPER), *self.rects]:
            place = Affine2D().scale(r.width, r.height).translate(r.x, r.y)
            paint(Path.unit_rectangle().transformed(place), r.stroke, r.thickness, r.fill)
        for arrow in self.arrows:
            codes = [Path.MOVETO] + [Path.CURVE4] * (len(arrow.points) - 1)
            paint(Path(_coordinates(arrow.points), codes), arrow.color, arrow.thickness)
            paint(Path(_coordinates(arrow.head())), arrow.color, 0, arrow.color)
        fonts = [FontProperties(family=_FONT, size=FONT_SIZE, weight=w) for w in (400, 700)]
        with warnings.catch_warnings(), rc_context({"text.hinting": "none"}):  # exact widths
            warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as an empty box
            for x, y, (text, color, bold) in self.texts:
                pen.set_foreground(color)
                canvas.draw_text(pen, x * scale, y * scale, text, fonts[bold], 0)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _coordinates(points: Sequence[complex]) -> list[tuple[float, float]]:
    return [(p.real, p.imag) for p in points]


def png(image: Image.Image, colors: int | None = 256) -> bytes:
    """An image as PNG: a small file of this many colours, or with None a large one, quickly."""
    file = io.BytesIO()
    if colors:
        image = image.quantize(colors, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    image.save(file, "png", compress_level=6 if colors else 1)
    return file.getvalue()
