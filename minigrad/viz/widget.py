"""What all the widgets share.

ipywidgets swallows exceptions, so a widget holds no logic. Its controls are the arguments of a
plain function that returns a `Frame`, and tests call that function.
"""

from __future__ import annotations

import base64
import html
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import display
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from minigrad.viz.scene import ROW, Scene, Span, png, printable, width_of
from minigrad.viz.theme import INK, PAPER

# While the live widget is on the page, JupyterLab need not show the still picture after it.
_HIDE_STILL = (
    "<style>.jp-OutputArea-child:has(.minigrad-widget) + .jp-OutputArea-child {display: none}"
    "</style>"
)


@dataclass(frozen=True)
class Frame:
    """What a widget shows for one setting of its controls, and the numbers behind it."""

    picture: Scene | Image.Image
    caption: str
    data: Mapping[str, Any] = field(default_factory=dict)

    def png(self) -> bytes:
        """The caption above the picture, as a PNG file."""
        picture = self.picture.image() if isinstance(self.picture, Scene) else self.picture
        lines = [[Span(printable(line))] for line in self.caption.splitlines()]
        top = len(lines) * ROW + 16
        page = Scene(max(picture.width, *(width_of(line) + 16 for line in lines)), top)
        page.write(8, 8, lines)
        both = Image.new("RGB", (page.width, top + picture.height), PAPER)
        both.paste(page.image())
        both.paste(picture, (0, top))
        return png(both)


def pixels(canvas: FigureCanvasAgg) -> Image.Image:
    """What has been drawn on a canvas."""
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


class Backdrop:
    """A figure that is drawn once. Drawing only what moves over a copy of it is far quicker."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.canvas = figure, FigureCanvasAgg(figure)
        self.canvas.draw()
        self._blank = self.canvas.copy_from_bbox(figure.bbox)
        for ax in figure.axes:
            ax.set_autoscale_on(False)

    def under(self, artists: Iterable[Artist]) -> Image.Image:
        """The figure with these new artists on it. They are then taken off again."""
        self.canvas.restore_region(self._blank)
        for artist in artists:
            self.figure.draw_artist(artist)
            artist.remove()
        return pixels(self.canvas)


def still(picture: bytes, name: str) -> dict[str, str]:
    """A PNG as a notebook's output. Its text never changes, so outputs can be compared."""
    return {"image/png": base64.b64encode(picture).decode(), "text/plain": f"<picture: {name}>"}


class Widget(ipywidgets.VBox):
    """Controls above a picture. `frame(**settings)` is what it shows, as a plain function."""

    def __init__(
        self,
        name: str,
        frame: Callable[..., Frame],
        controls: Mapping[str, Any],
        buttons: Iterable[Any] = (),
        caption_rows: int = 1,
        still_at: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.frame, self.controls = name, frame, dict(controls)
        self._still_at, self._caption_rows = still_at or {}, caption_rows
        self.caption = ipywidgets.HTML()
        self.picture = ipywidgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self._show(frame(**self.settings))  # outside a callback, so that a mistake raises
        row = ipywidgets.HBox([*buttons, *controls.values()], layout={"flex_flow": "row wrap"})
        super().__init__([row, self.caption, self.picture])
        self.add_class("minigrad-widget")
        for control in controls.values():
            control.style.description_width = "initial"
            control.observe(self._update, "value")

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each control."""
        return {name: control.value for name, control in self.controls.items()}

    def _update(self, change: Any) -> None:
        try:
            self._show(self.frame(**self.settings))
        except Exception as error:  # ipywidgets would show nothing at all
            self._write(f"{type(error).__name__}: {error}")
            raise

    def _show(self, frame: Frame) -> None:
        with self.picture.hold_sync():
            if isinstance(frame.picture, Scene):
                self.picture.format, self.picture.value = "svg+xml", frame.picture.svg().encode()
            else:
                self.picture.format, self.picture.value = "png", png(frame.picture, colors=None)
        self._write(frame.caption)

    def _write(self, caption: str) -> None:
        self.caption.value = (
            f'{_HIDE_STILL}<pre style="margin: 0; padding: 8px; font-size: 12px; color: {INK}; '
            f"background: {PAPER}; line-height: {ROW}px; min-height: {self._caption_rows * ROW}px; "
            f'white-space: pre-wrap">{html.escape(caption)}</pre>'
        )

    def _ipython_display_(self) -> None:
        """The live widget, and then a still picture for wherever there is no kernel."""
        display(self._repr_mimebundle_(), raw=True)
        display(still(self.frame(**{**self.settings, **self._still_at}).png(), self.name), raw=True)

    def __repr__(self) -> str:
        return f"<{self.name}: run this cell to use the controls>"
