"""Drawing curves, bands, points and bundles of members into matplotlib axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from partonlab.arrays import Array
from partonlab.plots.colours import Palette, colours_of
from partonlab.plots.description import Bundle, Curve, Layer, Plot
from partonlab.plots.ranges import gaps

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

Handle = Any  # of a legend: an artist, or a tuple of them that are drawn over one another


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


def has_band(layer: Layer) -> bool:
    """Whether it is drawn with a shaded or hatched area."""
    if isinstance(layer, Bundle) or layer.band is None or layer.has_markers:
        return False
    return not np.isnan(layer.band[0]).all()


def pens_of(plots: Sequence[Plot], palette: Palette) -> dict[int, Pen]:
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
    bands = list(dict.fromkeys((layer.label, colours[id(layer)]) for layer in layers if has_band(layer)))
    measured = list(dict.fromkeys(layer.label for layer in layers if id(layer) not in colours))
    most_points = max((len(layer.x) for layer in layers if isinstance(layer, Curve) and layer.has_markers), default=0)
    size = matplotlib.rcParams["lines.markersize"] * (_SMALL if most_points > _MANY_POINTS else 1)
    pens = {}
    for layer in layers:
        colour = colours.get(id(layer), to_rgba(ink))
        dash = layer.dash if isinstance(layer, Curve) else 0
        marker = layer.colour if id(layer) in colours else measured.index(layer.label)
        hatch = bands.index((layer.label, colour)) if has_band(layer) else 0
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
    order = np.argsort(curve.x, kind="stable")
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
    if curve.band is None or not has_band(curve):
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


def _draw_bundle(axes: Axes, bundle: Bundle, pen: Pen) -> Handle:
    """Faint lines, fainter the more there are. A PDF file holds them as a picture, or it would be huge."""
    order = np.argsort(bundle.x)
    ys = _drawable(axes, bundle, bundle.ys)[:, order]
    lines = np.stack(np.broadcast_arrays(bundle.x[order], ys), axis=-1)  # [member, point, x and y]
    opacity = float(np.clip(3 / np.sqrt(len(lines)), 0.1, 0.6))
    width = 0.3 * matplotlib.rcParams["lines.linewidth"]
    collection = LineCollection(list(lines), colors=[pen.colour], linewidths=width, alpha=opacity, rasterized=True)
    axes.add_collection(collection, autolim=False)
    return Line2D([], [], color=pen.colour, linewidth=2 * width, alpha=0.6)


def draw_layer(axes: Axes, layer: Layer, pen: Pen) -> Handle:
    """Draws into axes whose limits are set already, and returns what stands for the layer in a legend."""
    if isinstance(layer, Bundle):
        return _draw_bundle(axes, layer, pen)
    return _draw_points(axes, layer, pen) if layer.has_markers else _draw_line(axes, layer, pen)
