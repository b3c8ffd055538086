"""Drawing one plot, matrix or map into matplotlib axes that are given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from partonlab.arrays import Array
from partonlab.plots.axes import (
    gaps,
    position_ticks,
    set_named_ticks,
    set_ticks,
    usable_scale,
    x_range,
    y_range,
    y_scale,
)
from partonlab.plots.colours import Palette, colours_of
from partonlab.plots.description import ColourMap, Curve, Heatmap, Layer, MemberCurves, Plot, Single
from partonlab.plots.labels import Handle, font, literal
from partonlab.report.numbers import rounded

# These serve where the style's `axes.prop_cycle` has no linestyle, marker or hatch of its own.
_DASHES = ((0, (4, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1.2, 1.5)), (0, (8, 2)), (0, (3, 1.2, 1, 1.2, 1, 1.2)))
_MARKERS = "osD^v<>PX"
_HATCHES = ("", "///", "\\\\\\", "|||", "---", "xx", "..", "++")
_BAND_OPACITY = 0.22
_HATCH_STRENGTH = 0.72  # paler than the central lines, which must stand out from it
_HATCH_LEVEL = 1.1  # matplotlib's zorder: above tinted areas, and below lines
# Shares of the style's line width and marker size.
_THIN = 0.45
_SMALL = 0.65
_MANY_POINTS = 25
# The renderer fails on coordinates far outside the picture, so values are cut off this many ranges beyond the frame.
_FAR = 1e4


_UNDEFINED = "#bbbbbb"
_NEGATIVE = "#d7191c"
# The default style's map diverges from white, which suits correlations and ratios. Other quantities get the second,
# unless a style has named another.
_DIVERGING = "RdBu_r"
_SEQUENTIAL = "viridis"
_BAR_PAD = 0.02  # between axes and their colour bar, as a share of their width
_BAR_ASPECT = 25


@dataclass(frozen=True)
class Pen:
    """How one layer is drawn."""

    colour: Any
    dash: Any
    marker: Any
    marker_size: float
    hatch: str  # of its band; without one the band is tinted


def _cycled(name: str, defaults: Sequence[Any]) -> Sequence[Any]:
    """One property of the style's cycle."""
    return matplotlib.rcParams["axes.prop_cycle"].by_key().get(name, defaults)  # type: ignore[no-any-return]


def _has_band(layer: Layer) -> bool:
    """Whether it is drawn with a shaded or hatched area."""
    if isinstance(layer, MemberCurves) or layer.band is None or layer.has_markers:
        return False
    return not np.isnan(layer.band[0]).all()


def _pens(plots: Sequence[Plot], palette: Palette) -> dict[int, Pen]:
    """The pen of each layer of one figure, by its `id`.

    The first band is tinted and each other one has a hatch of its own, so that bands can be told apart where they
    overlap, and without colour.
    """
    ink = matplotlib.rcParams["text.color"]
    colours = colours_of(plots, palette, _cycled("color", [ink]))
    dashes = _cycled("linestyle", (matplotlib.rcParams["lines.linestyle"], *_DASHES))
    markers = _cycled("marker", _MARKERS)
    hatches = _cycled("hatch", _HATCHES)
    layers = [layer for plot in plots for layer in plot.all_layers]
    bands = list(dict.fromkeys((layer.label, colours[id(layer)]) for layer in layers if _has_band(layer)))
    measured = list(dict.fromkeys(layer.label for layer in layers if id(layer) not in colours))
    most_points = max((len(layer.x) for layer in layers if isinstance(layer, Curve) and layer.has_markers), default=0)
    size = matplotlib.rcParams["lines.markersize"] * (_SMALL if most_points > _MANY_POINTS else 1)
    pens = {}
    for layer in layers:
        colour = colours.get(id(layer), to_rgba(ink))
        dash = layer.dash if isinstance(layer, Curve) else 0
        marker = layer.colour if id(layer) in colours else measured.index(layer.label)
        hatch = bands.index((layer.label, colour)) if _has_band(layer) else 0
        pens[id(layer)] = Pen(
            colour,
            dashes[dash % len(dashes)],
            markers[marker % len(markers)],
            size,
            hatches[hatch % len(hatches)] or "",
        )
    return pens


def _drawable(axes: Axes, layer: Layer, values: Array) -> Array:
    """`values` [… point] with NaN in the layer's gaps, and not too far outside the frame."""
    values = np.where(gaps(layer) | np.isinf(values), np.nan, values)
    if axes.get_yscale() == "log":
        return values
    low, high = axes.get_ylim()
    return np.clip(values, low - _FAR * (high - low), high + _FAR * (high - low))


def _path(curve: Curve) -> tuple[Array, Array]:
    """The x of each corner of a curve's line, and which of its points gives the y there.

    A bin has two corners. Between bins that do not touch, x is NaN, which lifts the pen.
    """
    order = np.arange(len(curve.x)) if curve.style == "outline" else np.argsort(curve.x, kind="stable")
    if curve.edges is None:
        return curve.x[order], order
    edges = curve.edges[order]
    apart = 2 * (np.flatnonzero(~np.isclose(edges[1:, 0], edges[:-1, 1], atol=0)) + 1)
    return np.insert(edges.ravel().astype(float), apart, np.nan), np.insert(np.repeat(order, 2), apart, 0)


def _paler(colour: Any, background: Any) -> tuple[float, ...]:
    """The colour of a hatch. It is opaque, so that hatches that cross do not blend."""
    return tuple(_HATCH_STRENGTH * np.array(to_rgb(colour)) + (1 - _HATCH_STRENGTH) * np.array(to_rgb(background)))


def _draw_line(axes: Axes, curve: Curve, pen: Pen) -> Handle:
    """A line or a histogram, with its band and its dashed ±σ."""
    x, points = _path(curve)
    thin = _THIN * matplotlib.rcParams["lines.linewidth"]

    def along(values: Array) -> Array:
        return _drawable(axes, curve, values)[points]

    line = axes.add_line(Line2D(x, along(curve.y), color=pen.colour, linestyle=pen.dash, label=curve.label))
    if curve.sigma is not None:
        for side in (curve.y - curve.sigma, curve.y + curve.sigma):
            axes.add_line(Line2D(x, along(side), color=pen.colour, linestyle="--", linewidth=thin, marker=""))
    if curve.band is None or not _has_band(curve):
        return line
    low, high = map(along, curve.band)
    if not pen.hatch:
        return axes.fill_between(x, low, high, facecolor=to_rgba(pen.colour, _BAND_OPACITY), linewidth=0), line
    # The area's own edge would also run down each side of a gap.
    outline = Line2D(np.r_[x, np.nan, x], np.r_[low, np.nan, high], color=pen.colour, linestyle="-", linewidth=thin)
    axes.add_line(outline).set_zorder(_HATCH_LEVEL)
    pale = _paler(pen.colour, axes.get_facecolor())
    look: dict[str, Any] = {"facecolor": "none", "hatch": pen.hatch, "hatchcolor": pale}
    axes.fill_between(x, low, high, linewidth=0, zorder=_HATCH_LEVEL, **look)
    return Patch(edgecolor=pen.colour, linewidth=thin, **look), line


def _draw_points(axes: Axes, curve: Curve, pen: Pen) -> Handle:
    """Markers with error bars. Measured data also show their bins, and their inner error bars as ticks."""
    rc = matplotlib.rcParams
    size = pen.marker_size
    width = rc["lines.linewidth"] * _SMALL
    look: dict[str, Any] = {"color": pen.colour, "zorder": 3 if curve.style == "data" else 2}
    y = _drawable(axes, curve, curve.y)
    markers = Line2D(curve.x, y, linestyle="", marker=pen.marker, markersize=size, label=curve.label, **look)
    axes.add_line(markers)
    if curve.style == "data" and curve.edges is not None:
        axes.hlines(y, curve.edges[:, 0], curve.edges[:, 1], linewidth=width, **look)
    if curve.band is None:
        return markers
    low, high = (_drawable(axes, curve, end) for end in curve.band)
    axes.vlines(curve.x, low, high, linewidth=width, **look)
    ticks = [(end, 2 * rc["errorbar.capsize"]) for end in (low, high) if rc["errorbar.capsize"]]
    if curve.sigma is not None:
        ticks += [(_drawable(axes, curve, curve.y + sign * curve.sigma), 1.3 * size) for sign in (-1, 1)]
    for end, length in ticks:
        axes.add_line(Line2D(curve.x, end, linestyle="", marker="_", markersize=length, markeredgewidth=width, **look))
    bar = Line2D([], [], linestyle="", marker="|", markersize=rc["font.size"], markeredgewidth=width, **look)
    return bar, markers


def _draw_members(axes: Axes, members: MemberCurves, pen: Pen) -> Handle:
    """Faint lines, fainter the more there are. A PDF file holds them as a picture, or it would be huge."""
    order = np.argsort(members.x)
    ys = _drawable(axes, members, members.ys)[:, order]
    lines = np.stack(np.broadcast_arrays(members.x[order], ys), axis=-1)  # [member, point, x and y]
    opacity = float(np.clip(3 / np.sqrt(len(lines)), 0.1, 0.6))
    width = 0.3 * matplotlib.rcParams["lines.linewidth"]
    collection = LineCollection(list(lines), colors=[pen.colour], linewidths=width, alpha=opacity, rasterized=True)
    axes.add_collection(collection, autolim=False)
    return Line2D([], [], color=pen.colour, linewidth=2 * width, alpha=0.6)


def _draw_layer(axes: Axes, layer: Layer, pen: Pen) -> Handle:
    """Draws into axes whose limits are set already, and returns what stands for the layer in a legend."""
    if isinstance(layer, MemberCurves):
        return _draw_members(axes, layer, pen)
    return _draw_points(axes, layer, pen) if layer.has_markers else _draw_line(axes, layer, pen)


def _draw_heatmap(axes: Axes, heatmap: Heatmap) -> Colorbar:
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
    return axes.figure.colorbar(image, ax=axes, pad=_BAR_PAD, aspect=_BAR_ASPECT, ticks=[-1, -0.5, 0, 0.5, 1])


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


def _draw_colour_map(axes: Axes, chart: ColourMap) -> Colorbar:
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
    colour_bar = axes.figure.colorbar(mesh, ax=axes, pad=_BAR_PAD, aspect=_BAR_ASPECT, extend=extend)
    if chart.levels:
        names = [rounded(level, 4, keep_zeros=False) for level in chart.levels]
        set_named_ticks(colour_bar.ax.yaxis, list(chart.levels), names)
    else:
        set_ticks(colour_bar.ax.yaxis, "log" if chart.log else "linear")
    return colour_bar


def _set_x_ticks(axes: Axes, plot: Plot, scale: str) -> None:
    if plot.categories:
        set_named_ticks(axes.xaxis, list(range(len(plot.categories))), [literal(name) for name in plot.categories])
        return
    set_ticks(axes.xaxis, scale)
    has_bins = any(isinstance(layer, Curve) and layer.edges is not None for layer in plot.all_layers)
    is_count = not has_bins and all((layer.x % 1 == 0).all() for layer in plot.all_layers)
    if is_count and scale == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


@dataclass(eq=False)
class DrawnPart:
    """A single figure, or one panel of a figure, with its axes."""

    description: Single
    stack: list[Axes]  # the main axes, then any below them
    bar: Axes | None = None  # the colour bar
    entries: dict[tuple[str, Any], Handle] = field(default_factory=dict)  # of the legend, by label and colour


def _draw_plot(plot: Plot, stack: list[Axes], pens: Mapping[int, Pen]) -> DrawnPart:
    rc = matplotlib.rcParams
    drawn = DrawnPart(plot, stack)
    xscale = usable_scale(plot.xscale, [layer.x for layer in plot.all_layers])
    for axes, panel in zip(stack, plot.panels, strict=True):
        yscale = y_scale(panel)
        axes.set_xscale(xscale)
        axes.set_yscale(yscale)
        axes.set_xlim(x_range(plot, xscale, rc["axes.xmargin"]))
        axes.set_ylim(y_range(panel, xscale, rc["axes.ymargin"]))
        _set_x_ticks(axes, plot, xscale)
        set_ticks(axes.yaxis, yscale)
        if panel.reference is not None:
            axes.axhline(panel.reference, color=rc["text.color"], alpha=0.5, linewidth=rc["axes.linewidth"])
        for layer in panel.layers:
            pen = pens[id(layer)]
            drawn.entries.setdefault((layer.label, pen.colour), _draw_layer(axes, layer, pen))
    for axes in stack[:-1]:
        axes.tick_params(labelbottom=False)
        axes.xaxis.get_offset_text().set_visible(False)
    return drawn


def draw_parts(parts: Sequence[Single], stacks: Sequence[list[Axes]], palette: Palette) -> list[DrawnPart]:
    """Draws each part into its stack of axes: all but the title, the axis labels and the legend."""
    pens = _pens([part for part in parts if isinstance(part, Plot)], palette)
    drawn = []
    for part, stack in zip(parts, stacks, strict=True):
        if isinstance(part, Heatmap):
            drawn.append(DrawnPart(part, stack, _draw_heatmap(stack[0], part).ax))
        elif isinstance(part, ColourMap):
            drawn.append(DrawnPart(part, stack, _draw_colour_map(stack[0], part).ax))
        else:
            drawn.append(_draw_plot(part, stack, pens))
    return drawn
