"""From descriptions to matplotlib figures and their files."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from partonlab.errors import InputError
from partonlab.plots import lettering, margins, ranges, shortcuts
from partonlab.plots.cells import RATIO_HEIGHT, STAMP, Cell
from partonlab.plots.colours import Palette
from partonlab.plots.description import Description, Plot, Single, parts_of
from partonlab.plots.layers import pens_of
from partonlab.plots.layout import Layout, is_wide
from partonlab.plots.legends import add_legend_inside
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
    """The styles, and our caches. matplotlib would log a missing font for every label; `problems` says it once."""
    logs = [logging.getLogger(f"matplotlib.{name}") for name in ("font_manager", "mathtext")]

    def is_serious(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    with styled(styles), shortcuts.remembered_formulas(styles):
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
    problems: tuple[str, ...] = ()  # characters and fonts that are missing

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _drawing(self.styles):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return save(self, "png")


def _plots(parts: Sequence[Single]) -> list[Plot]:
    return [part for part in parts if isinstance(part, Plot)]


def _texts(figure: Figure) -> Iterator[str]:
    """The text in a figure that can come from a user."""
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    yield from (text.get_text() for text in figure.texts)
    yield from (text.get_text() for legend in legends for text in legend.texts)
    for axes in figure.axes:
        yield from (axes.get_title(place) for place in ("left", "center", "right"))
        yield from (axes.get_xlabel(), axes.get_ylabel())
        yield from getattr(axes.xaxis.get_major_formatter(), "seq", ())  # the names of categories


def _drawn(description: Description, styles: tuple[str, ...], palette: Palette) -> StyledFigure:
    figure = StyledFigure()
    figure.set_layout_engine("none")
    figure.styles = styles
    FigureCanvasAgg(figure)
    # No value of `legend.loc` means "below the axes", so that is where the legend is unless a style sets one.
    legend_inside = any("legend.loc" in given_settings(style) for style in styles)
    pens = pens_of(_plots(parts_of(description)), palette)
    Layout(figure, description).draw(pens, legend_inside)
    figure.problems = tuple(lettering.problems(_texts(figure)))
    return figure


def draw(description: Description, styles: tuple[str, ...], palette: Palette) -> StyledFigure:
    """A new figure, for a Python program to show, change or save."""
    with _drawing(styles):
        return _drawn(description, styles, palette)


def save(figure: Figure, file_format: str, crop: bool = False) -> bytes:
    """A figure's file, which is the same from run to run."""
    buffer = io.BytesIO()
    options = {"bbox_inches": "tight"} if crop else {}
    with shortcuts.remembered_fonts() if file_format == "pdf" else nullcontext():
        figure.savefig(buffer, format=file_format, metadata=_METADATA[file_format], **options)  # type: ignore[arg-type]
    return buffer.getvalue()


def _indexed_png(figure: Figure) -> bytes:
    """A PNG file of 256 colours. That is plenty for curves, and is a third of the size and quicker to write."""
    Figure.savefig(figure, io.BytesIO(), format="rgba")
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba()))  # type: ignore[attr-defined]
    if image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB")
    indexed = image.quantize(method=Image.Quantize.FASTOCTREE)
    # Each colour is the mean of those that it replaces, which would turn a white background grey.
    palette = np.array(indexed.getpalette(image.mode), np.uint8).reshape(-1, len(image.mode))
    palette[np.asarray(indexed)[0, 0]] = np.asarray(image.crop((0, 0, 1, 1)))[0, 0]
    indexed.putpalette(palette.tobytes(), image.mode)
    buffer = io.BytesIO()
    dpi = matplotlib.rcParams["savefig.dpi"]
    indexed.save(buffer, "png", dpi=(dpi, dpi))
    return buffer.getvalue()


def render(
    description: Description, name: str, styles: tuple[str, ...], formats: Sequence[str], palette: Palette
) -> FigureBlock:
    """A figure for a report: its files in each format, its numbers, and any warnings."""
    parts = parts_of(description)
    plots = _plots(parts)
    with _drawing(styles):
        figure = _drawn(description, styles, palette)
        files = {
            kind: _indexed_png(figure) if kind == "png" and len(plots) == len(parts) else save(figure, kind)
            for kind in formats
        }
    files["csv"] = description.numbers()
    has_gaps = any(ranges.gaps(layer).any() for plot in plots for layer in plot.all_layers)
    caption = f"{description.caption} {_GAPS}" if has_gaps else description.caption
    return FigureBlock(name, caption, files, is_wide(description), figure.problems)


def _cell_in(axes: Axes, part: Single) -> Cell:
    """A ratio panel takes its room from the user's axes."""
    if not isinstance(part, Plot) or part.below is None:
        return Cell(part, [axes])
    slot = axes.get_subplotspec()
    if slot is not None:  # matplotlib's layouts leave room for the labels of subplots only
        rows = slot.subgridspec(2, 1, height_ratios=[1, RATIO_HEIGHT], hspace=0.06)
        axes.set_subplotspec(rows[0])
        return Cell(part, [axes, axes.figure.add_subplot(rows[1], sharex=axes)])
    from mpl_toolkits.axes_grid1 import make_axes_locatable  # type: ignore[import-untyped]

    below = make_axes_locatable(axes).append_axes("bottom", size=f"{RATIO_HEIGHT:.0%}", pad=0.08, sharex=axes)
    return Cell(part, [axes, below])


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
    stamps = [description.stamp for description in descriptions for _ in parts_of(description)]
    # Text is measured at `savefig.dpi`, which in the user's settings need not be a number.
    with matplotlib.rc_context(
        {key: settings(styles)[key] for key in ("axes.prop_cycle", "image.cmap", "savefig.dpi")}
    ):
        pens = pens_of(_plots(parts), palette)
        cells = [_cell_in(target, part) for target, part in zip(targets, parts, strict=False)]
        for cell, stamp in zip(cells, stamps, strict=True):
            cell.draw(pens)
            margins.add_labels_in_place(cell)
            if stamp:
                cell.stack[0].text(0.99, 0.01, stamp, transform=cell.stack[0].transAxes, **STAMP)
        if cells:
            add_legend_inside(targets[0], cells)
    return targets[: len(parts)]
