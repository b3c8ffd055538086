"""From descriptions to matplotlib figures and their files."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from partonlab.errors import InputError
from partonlab.plots import layout
from partonlab.plots.axes import gaps
from partonlab.plots.colours import Palette
from partonlab.plots.description import Description, Plot, parts_of
from partonlab.plots.labels import font_problems
from partonlab.plots.styles import given_settings, settings, styled
from partonlab.report.blocks import FigureBlock

# Dates and version numbers would make the files of two runs differ.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}
_GAPS = "A ratio is left out where its denominator crosses zero."


@contextmanager
def _drawing(styles: tuple[str, ...]) -> Iterator[None]:
    """The styles. matplotlib would log a missing font for every label; `font_problems` says it once."""
    logs = [logging.getLogger(f"matplotlib.{name}") for name in ("font_manager", "mathtext")]

    def is_serious(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    with styled(styles):
        for log in logs:
            log.addFilter(is_serious)
        try:
            yield
        finally:
            for log in logs:
                log.removeFilter(is_serious)


class StyledFigure(Figure):
    """A figure that keeps its style when it is saved later, and shows itself in a notebook without pyplot."""

    styles: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # of its fonts, for the user to be told

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _drawing(self.styles):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return save(self, "png")


def draw(description: Description, styles: tuple[str, ...], palette: Palette) -> StyledFigure:
    """A new figure, for a Python program to show, change or save."""
    with _drawing(styles):
        # Text is measured at the resolution at which it is saved.
        figure = StyledFigure(dpi=matplotlib.rcParams["savefig.dpi"])
        figure.styles = styles
        FigureCanvasAgg(figure)
        # No value of `legend.loc` means "below the axes", so that is where the legend is unless a style sets one.
        legend_inside = any("legend.loc" in given_settings(style) for style in styles)
        layout.draw_figure(figure, description, palette, legend_inside)
        figure.problems = tuple(font_problems(figure))
    return figure


def save(figure: Figure, file_format: str, crop: bool = False) -> bytes:
    """A figure's file, which is the same from run to run."""
    buffer = io.BytesIO()
    options = {"bbox_inches": "tight"} if crop else {}
    figure.savefig(buffer, format=file_format, metadata=_METADATA[file_format], **options)  # type: ignore[arg-type]
    return buffer.getvalue()


def _indexed_png(figure: Figure) -> bytes:
    """A PNG file of 256 colours. That is plenty for curves, and makes a page a third of the size."""
    figure.savefig(io.BytesIO(), format="rgba")
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba()))  # type: ignore[attr-defined]
    if image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB")
    indexed = image.quantize(method=Image.Quantize.FASTOCTREE)
    # Each colour is the mean of those that it replaces, which would turn a white background grey.
    palette = np.array(indexed.getpalette(image.mode), np.uint8).reshape(-1, len(image.mode))
    palette[np.asarray(indexed)[0, 0]] = np.asarray(image.crop((0, 0, 1, 1)))[0, 0]
    indexed.putpalette(palette.tobytes(), image.mode)
    buffer = io.BytesIO()
    indexed.save(buffer, "png", dpi=(figure.dpi, figure.dpi))
    return buffer.getvalue()


def render(
    description: Description, name: str, styles: tuple[str, ...], formats: Sequence[str], palette: Palette
) -> FigureBlock:
    """A figure for a report: its files in each format, its numbers, and any warnings."""
    parts = parts_of(description)
    plots = [part for part in parts if isinstance(part, Plot)]
    figure = draw(description, styles, palette)
    with _drawing(styles):
        files = {
            kind: _indexed_png(figure) if kind == "png" and len(plots) == len(parts) else save(figure, kind)
            for kind in formats
        }
    files["csv"] = description.numbers()
    has_gaps = any(gaps(layer).any() for plot in plots for layer in plot.all_layers)
    caption = f"{description.caption} {_GAPS}" if has_gaps else description.caption
    return FigureBlock(name, caption, files, layout.is_wide(description), figure.problems)


def draw_into(axes: Any, descriptions: Sequence[Description], styles: tuple[str, ...], palette: Palette) -> list[Axes]:
    """Draws each figure or panel into one of the user's `axes`, with a legend in the first. Returns those used.

    The colours are the styles', as in a report. Fonts, ticks and line widths are those of the user's own settings.
    """
    targets = list(np.ravel(np.array(axes, dtype=object)))
    parts = [part for description in descriptions for part in parts_of(description)]
    if not all(isinstance(target, Axes) for target in targets):
        raise InputError("`ax` must be matplotlib axes, or a list or array of them, as `plt.subplots` returns.")
    if len(targets) < len(parts):
        raise InputError(
            f"There are {len(parts)} figures to draw, but `ax` has only {len(targets)}. "
            "Give axes for each, or ask for fewer `flavours`."
        )
    used = targets[: len(parts)]
    with matplotlib.rc_context({key: settings(styles)[key] for key in ("axes.prop_cycle", "image.cmap")}):
        layout.draw_in_axes(used, descriptions, palette)
    return used
