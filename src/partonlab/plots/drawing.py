"""Drawing descriptions with matplotlib. Margins are fixed in advance, so each figure is drawn once."""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser

from partonlab.arrays import Array
from partonlab.plots.description import Bundle, Curve, Description, Heatmap, Plot
from partonlab.report.text import split_math

_DASHES: tuple[Any, ...] = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1.2, 1.5)), (0, (8, 2)))
_MARKERS = "osD^v<>PX"
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.82, 0.22, 0.56, 0.42  # inches, for an 11 point font
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Dates and version numbers would make the files of two runs differ.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}


class NotebookFigure(Figure):
    """Shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return save(self, "png")


@lru_cache(maxsize=1024)
def _literal(text: str) -> str:
    """Text between dollars is mathematics if matplotlib can read it. Everything else shows as typed."""
    parts = []
    for part, is_math in split_math(text):
        if is_math:
            try:
                MathTextParser("path").parse(f"${part}$")
                parts.append(f"${part}$")
                continue
            except (ValueError, RecursionError):
                part = f"${part}$"
        parts.append(part.replace("$", r"\$"))
    return "".join(parts)


def _length(text: str) -> float:
    return sum(0.5 * len(part) if is_math else len(part) for part, is_math in split_math(text))


def _wrapped(text: str, width: float) -> str:
    if _length(text) <= width:
        return _literal(text)
    unbreakable = "".join(f"${part.replace(' ', chr(0))}$" if math else part for part, math in split_math(text))
    lines = textwrap.wrap(
        unbreakable, int(width), break_long_words="$" not in text, max_lines=3, break_on_hyphens=False
    )
    return "\n".join(_literal(line.replace(chr(0), " ")) for line in lines)


def _colour(index: int) -> Any:
    colours = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", ["k"])
    return colours[index % len(colours)]


def _draw_curve(axes: Axes, curve: Curve) -> Artist | tuple[Artist, ...]:
    colour, dash = _colour(curve.colour), _DASHES[curve.dash % len(_DASHES)]
    if curve.style == "points":
        marker = _MARKERS[curve.colour % len(_MARKERS)]
        if curve.band is not None:
            axes.vlines(curve.x, *curve.band, color=colour)
        return axes.plot(curve.x, curve.y, marker, color=colour, markersize=5 if len(curve.x) < 12 else 3)[0]
    order = np.argsort(curve.x, kind="stable")
    x = curve.x[order] if curve.edges is None else curve.edges[order].ravel()

    def along(values: Array) -> Array:
        return np.repeat(values[order], 1 if curve.edges is None else 2)

    (line,) = axes.plot(x, along(curve.y), color=colour, linestyle=dash, marker="o" if len(x) == 1 else "")
    if curve.sigma is not None:
        for side in (curve.y - curve.sigma, curve.y + curve.sigma):
            axes.plot(x, along(side), color=colour, linestyle="--", linewidth=0.8)
    if curve.band is None or np.isnan(curve.band[0]).all():
        return line
    low, high = map(along, curve.band)
    return axes.fill_between(x, low, high, color=colour, alpha=0.22, linewidth=0), line


def _draw_bundle(axes: Axes, bundle: Bundle) -> Artist:
    order = np.argsort(bundle.x)
    lines = np.stack(np.broadcast_arrays(bundle.x[order], bundle.ys[:, order]), axis=-1)
    alpha = float(np.clip(3 / np.sqrt(len(lines)), 0.1, 0.6))
    axes.add_collection(
        LineCollection(list(lines), colors=[_colour(bundle.colour)], linewidths=0.5, alpha=alpha, rasterized=True)
    )
    return Line2D([], [], color=_colour(bundle.colour), alpha=0.6)


def _middle_range(plot: Plot) -> tuple[float, float] | None:
    ends = []
    for layer in plot.layers:
        position = np.log(layer.x) if plot.xscale == "log" else layer.x
        fraction = (position - position.min()) / (np.ptp(position) or 1)
        middle = (fraction >= 0.05) & (fraction <= 0.9)
        if layer.x.min() < 0.3 and layer.x.max() <= 1:
            middle &= layer.x <= 0.6
        drawn = (
            np.quantile(layer.ys, [0.02, 0.98], axis=0) if isinstance(layer, Bundle) else [layer.y, *(layer.band or ())]
        )
        ends.append(np.array(drawn)[:, middle].ravel())
    values = np.concatenate(ends)
    if not len(values := values[np.isfinite(values)]):
        return None
    low, high = np.quantile(values, [0.015, 0.985])
    if plot.yscale == "log":
        return low / 2, high * 2
    return (low - 0.3 * (high - low), high + 0.3 * (high - low)) if high > low else None


def _power(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def _use_log(axis: Any, low: float, high: float) -> None:
    """Plain-text powers of ten and few ticks: typesetting a log axis is otherwise most of the cost of a figure."""
    if high / low >= 100:
        axis.set_major_formatter(lambda value, _: _power(round(np.log10(value))))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low > 6 else tuple(range(1, 10))))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(ticker.NullLocator())


def _frame(
    description: Description, legend_rows: int, extra_height: float = 0, right: float = _RIGHT
) -> tuple[Figure, Axes]:
    rc = matplotlib.rcParams
    (width, height), zoom = rc["figure.figsize"], rc["font.size"] / 11
    title = _wrapped(description.title, (7.2 if description.stamp else 9) * width / zoom)
    below, above = zoom * (0.235 * legend_rows + 0.1 * bool(legend_rows)), zoom * 0.2 * title.count("\n")
    height += below + above + extra_height
    figure = NotebookFigure(figsize=(width, height))
    figure.set_layout_engine("none")
    left, bottom = zoom * _LEFT, zoom * _BOTTOM + below
    axes = figure.add_axes(
        (
            left / width,
            bottom / height,
            1 - (left + right) / width,
            1 - (bottom + zoom * _TOP + above) / height,
        )
    )
    # Given positions spare matplotlib from measuring every tick label to place these.
    axes.set_title(title, y=1.0)
    figure.text(
        (left + width - right) / 2 / width,
        (below + 0.07) / height,
        _literal(description.xlabel),
        ha="center",
        va="bottom",
    )
    middle = axes.get_position().y0 + axes.get_position().height / 2
    figure.text(
        0.06 / width,
        middle,
        _wrapped(description.ylabel, 11 * (height - below) / zoom),
        rotation=90,
        ha="left",
        va="center",
    )
    axes.xaxis.set_label_coords(0.5, -0.1)
    axes.yaxis.set_label_coords(-0.1, 0.5)
    if description.stamp:
        figure.text(
            1 - 0.06 / width,
            1 - 0.06 / height,
            description.stamp,
            ha="right",
            va="top",
            size=8,
            color="#777777",
        )
    return figure, axes


def _legend_columns(widths: list[float], room: float) -> int:
    """The fewest rows that fit; matplotlib fills a legend column by column."""
    for rows in range(1, len(widths)):
        columns = -(-len(widths) // rows)
        if sum(part.max() for part in np.array_split(widths, columns)) <= room:
            return columns
    return 1


def _draw_plot(plot: Plot) -> Figure:
    labels = [layer.label for layer in plot.layers]
    if len(labels) > 20:
        labels = []  # such a legend would be larger than the figure
    characters = 12.0 * matplotlib.rcParams["figure.figsize"][0] * 11 / matplotlib.rcParams["font.size"]
    columns = _legend_columns([7 + _length(label) for label in labels], characters)
    labels = [_wrapped(label, characters - 8) for label in labels]
    figure, axes = _frame(plot, -(-len(labels) // columns) + sum(label.count("\n") for label in labels))
    axes.set_xscale(plot.xscale)
    if not any(isinstance(layer, Bundle) or (layer.y > 0).any() for layer in plot.layers):
        plot = replace(plot, yscale="linear")  # a logarithmic axis needs something positive to show
    axes.set_yscale(plot.yscale)
    if plot.reference is not None:
        axes.axhline(plot.reference, color="#777777", linewidth=0.8)
    handles: list[Any] = [
        _draw_bundle(axes, layer) if isinstance(layer, Bundle) else _draw_curve(axes, layer) for layer in plot.layers
    ]
    axes.set_xmargin(0.04 if any(getattr(layer, "style", "") == "points" for layer in plot.layers) else plot.margin)
    if plot.categories:
        axes.set_xticks(range(len(plot.categories)), [_literal(name) for name in plot.categories])
        axes.set_xlim(-0.6, len(plot.categories) - 0.4)
    elif all((layer.x % 1 == 0).all() for layer in plot.layers) and plot.xscale == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.autoscale_view()
    if plot.frame_middle and (middle := _middle_range(plot)):
        axes.set_ylim(middle)
    if plot.ymin is not None or plot.ymax is not None:
        axes.set_ylim(plot.ymin, plot.ymax)
    for axis, scale in ((axes.xaxis, plot.xscale), (axes.yaxis, plot.yscale)):
        if scale == "log":
            _use_log(axis, *sorted(axis.get_view_interval()))
    if labels:
        figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=0.1, columnspacing=1.2)
    return figure


def _position_ticks(positions: Array) -> tuple[list[float], list[str]]:
    """Powers of ten where there are several; otherwise some of the positions themselves."""
    powers = range(int(np.ceil(np.log10(positions[0]) - 1e-9)), int(np.floor(np.log10(positions[-1]))) + 1)
    if positions[-1] <= 1 and len(powers) > 2:
        return np.interp(powers, np.log10(positions), range(len(positions))).tolist(), [_power(n) for n in powers]
    rows = range(0, len(positions), -(-len(positions) // 6))
    return list(rows), [f"{positions[row]:.{2 if positions[-1] <= 1 else 6}g}" for row in rows]


def _draw_heatmap(heatmap: Heatmap) -> Figure:
    figure, axes = _frame(heatmap, 0, extra_height=1.3, right=0.95)
    colours = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]].with_extremes(bad="#bbbbbb")
    image = axes.imshow(
        heatmap.values, colours, vmin=-1, vmax=1, origin="lower", aspect="auto", interpolation="nearest"
    )
    count = len(heatmap.positions)
    ticks: Sequence[float]
    if len(heatmap.blocks) > 1:
        ticks, names = (
            [count * (block + 0.5) - 0.5 for block in range(len(heatmap.blocks))],
            list(heatmap.blocks),
        )
        for block in range(1, len(heatmap.blocks)):
            axes.axhline(count * block - 0.5, color="black", linewidth=0.5)
            axes.axvline(count * block - 0.5, color="black", linewidth=0.5)
    else:
        ticks, names = _position_ticks(heatmap.positions)
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.grid(False)
    box = axes.get_position()
    figure.colorbar(image, figure.add_axes((box.x1 + 0.025, box.y0, 0.025, box.height)), ticks=[-1, -0.5, 0, 0.5, 1])
    return figure


def draw(description: Description) -> Figure:
    return _draw_plot(description) if isinstance(description, Plot) else _draw_heatmap(description)


def save(figure: Figure, file_format: str, crop: bool = False) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata=_METADATA[file_format], bbox_inches="tight" if crop else None)
    return buffer.getvalue()
