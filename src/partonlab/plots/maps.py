"""Drawing heat maps and colour maps into matplotlib axes."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from partonlab.arrays import Array
from partonlab.plots.description import ColourMap, Heatmap
from partonlab.plots.lettering import font, literal
from partonlab.plots.ticks import position_ticks, set_named_ticks, set_ticks
from partonlab.report.numbers import rounded

_UNDEFINED = "#bbbbbb"
_NEGATIVE = "#d7191c"
# The default style's map diverges from white, which suits correlations and ratios. Other quantities get the second,
# unless a style has named another.
_DIVERGING = "RdBu_r"
_SEQUENTIAL = "viridis"


def _colour_bar(axes: Axes, bar: Axes | None, image: Any, **options: Any) -> Colorbar:
    """In `bar`, or else in room taken from the axes."""
    return axes.figure.colorbar(image, cax=bar, ax=axes, **options)


def draw_heatmap(axes: Axes, bar: Axes | None, heatmap: Heatmap) -> Colorbar:
    """A matrix of correlations, with lines between its blocks."""
    colours = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]].with_extremes(bad=_UNDEFINED)
    image = axes.imshow(
        heatmap.values, colours, vmin=-1, vmax=1, origin="lower", aspect="auto", interpolation="nearest"
    )
    size = len(heatmap.positions)
    if len(heatmap.blocks) > 1:
        borders = size * np.arange(len(heatmap.blocks) + 1) - 0.5
        positions = (borders[:-1] + size / 2).tolist()
        names = [literal(block) for block in heatmap.blocks]
        look: dict[str, Any] = {"color": "black", "linewidth": 0.6 * matplotlib.rcParams["axes.linewidth"]}
        axes.hlines(borders[1:-1], borders[0], borders[-1], **look)
        axes.vlines(borders[1:-1], borders[0], borders[-1], **look)
    else:
        positions, names = position_ticks(heatmap.positions)
    for axis in (axes.xaxis, axes.yaxis):
        set_named_ticks(axis, positions, names)
    axes.grid(False, which="both")
    return _colour_bar(axes, bar, image, ticks=[-1, -0.5, 0, 0.5, 1])


def _cell_edges(centres: Array, scale: str) -> Array:
    """Halfway between the centres along the axis. The outermost cells end at their own x or y."""
    if len(centres) == 1:
        return centres[0] * np.array([0.9, 1.1]) if centres[0] else np.array([-0.5, 0.5])
    between = np.sqrt(centres[1:] * centres[:-1]) if scale == "log" else (centres[1:] + centres[:-1]) / 2
    return np.concatenate([centres[:1], between, centres[-1:]])


def _norm(chart: ColourMap, shown: Array, colour_count: int) -> tuple[colors.Normalize, str]:
    """The map from values to colours, and which ends of the bar point on because `shown` values lie beyond them."""
    if not len(shown):
        shown = np.array([1.0])
    low = shown.min() if chart.vmin is None else chart.vmin
    high = shown.max() if chart.vmax is None else chart.vmax
    if chart.levels:
        low = chart.levels[0]
        high = chart.levels[-1]
    elif chart.centre is not None:
        reach = max(abs(high - chart.centre), abs(low - chart.centre)) or 1
        low = chart.centre - reach
        high = chart.centre + reach
    elif high <= low:
        high = low + (abs(low) or 1)
    beyond = (bool(shown.min() < low), bool(shown.max() > high))
    extend = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}[beyond]
    if chart.levels:
        return colors.BoundaryNorm(chart.levels, colour_count, extend=extend), extend  # type: ignore[arg-type]
    return (colors.LogNorm if chart.log else colors.Normalize)(low, high), extend


def draw_colour_map(axes: Axes, bar: Axes | None, chart: ColourMap) -> Colorbar:
    """A quantity over a plane with real axes, and its contours. A PDF file holds the cells as a picture."""
    name = matplotlib.rcParams["image.cmap"]
    colours = matplotlib.colormaps[_SEQUENTIAL if chart.centre is None and name == _DIVERGING else name]
    values = np.ma.masked_invalid(chart.values)
    if chart.log:
        values = np.ma.masked_less_equal(values, 0)
    norm, extend = _norm(chart, values.compressed(), colours.N)
    axes.set_xscale(chart.xscale)
    axes.set_yscale(chart.yscale)
    axes.grid(False, which="both")
    x = _cell_edges(chart.x, chart.xscale)
    y = _cell_edges(chart.y, chart.yscale)
    mesh = axes.pcolormesh(x, y, values, cmap=colours, norm=norm, rasterized=True)
    if chart.negative and (chart.values < 0).any():
        marked = np.where(chart.values < 0, 1, np.nan)
        axes.pcolormesh(x, y, marked, cmap=colors.ListedColormap([_NEGATIVE]), rasterized=True)
    crossed = sorted(level for level in chart.contours if values.count() and values.min() < level < values.max())
    if crossed and min(values.shape) > 1:
        width = 0.45 * matplotlib.rcParams["lines.linewidth"]
        lines = axes.contour(chart.x, chart.y, values, crossed, colors="black", linewidths=width, linestyles="solid")
        size = font("ytick.labelsize").get_size_in_points()
        axes.clabel(lines, fontsize=0.9 * size, fmt={level: rounded(level, 4, keep_zeros=False) for level in crossed})
    axes.set_xlim(x[0], x[-1])
    axes.set_ylim(y[0], y[-1])
    set_ticks(axes.xaxis, chart.xscale)
    set_ticks(axes.yaxis, chart.yscale)
    colour_bar = _colour_bar(axes, bar, mesh, extend=extend)
    if chart.levels:
        names = [rounded(level, 4, keep_zeros=False) for level in chart.levels]
        set_named_ticks(colour_bar.ax.yaxis, list(chart.levels), names)
    else:
        set_ticks(colour_bar.ax.yaxis, "log" if chart.log else "linear")
    colour_bar.set_label(literal(chart.label))
    return colour_bar
