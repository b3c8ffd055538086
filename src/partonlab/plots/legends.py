"""One legend for all the panels of a figure. Lengths are in inches."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from partonlab.arrays import Array
from partonlab.plots.cells import Cell
from partonlab.plots.layers import Handle
from partonlab.plots.lettering import em, font, height_of, size_of, wrapped

# A legend of more entries would be larger than the figure.
_MOST_ENTRIES = 20
_NARROWEST_LABEL = 4  # in font sizes


def _entries(cells: Sequence[Cell]) -> tuple[list[Handle], list[str]]:
    """The handles and the labels. What several panels show under one label and colour is one entry."""
    entries: dict[tuple[str, Any], Handle] = {}
    for cell in cells:
        for (label, colour), handle in cell.entries.items():
            if label:
                entries.setdefault((label, colour), handle)
    if len(entries) > _MOST_ENTRIES:
        return [], []
    return list(entries.values()), [label for label, _ in entries]


def _length(name: str) -> float:
    """One of the legend's lengths, which a style gives in font sizes."""
    return float(matplotlib.rcParams[f"legend.{name}"]) * em(font("legend.fontsize"))  # type: ignore[index]


def _beside_label() -> float:
    """The width of an entry, but for its label."""
    return _length("handlelength") + _length("handletextpad")


def _fitted(labels: list[str], width: float) -> list[str]:
    """The labels, wrapped so that one column of them is no wider than `width`."""
    legend_font = font("legend.fontsize")
    room = width - 2 * _length("borderpad") - _beside_label()
    return [wrapped(label, max(room, _NARROWEST_LABEL * em(legend_font)), legend_font) for label in labels]


def _in_columns(sizes: Array, width: float) -> list[Array]:
    """The labels' `sizes` [entry, width and height], split into as many columns as fit. They fill up in turn."""
    for rows in range(1, len(sizes)):
        columns = np.array_split(sizes, math.ceil(len(sizes) / rows))
        entries = sum(_beside_label() + column[:, 0].max() for column in columns)
        if entries + (len(columns) - 1) * _length("columnspacing") + 2 * _length("borderpad") <= width:
            return columns
    return [sizes]


def add_legend_below(figure: Figure, cells: Sequence[Cell], border: float) -> float:
    """A legend at the foot of the figure, `border` from its edges. Returns its height."""
    handles, labels = _entries(cells)
    if not labels:
        return 0
    legend_font = font("legend.fontsize")
    width = figure.get_figwidth() - 2 * border
    labels = _fitted(labels, width)
    columns = _in_columns(
        np.array([(size_of(label, legend_font)[0], height_of(label, legend_font)) for label in labels]), width
    )
    figure.legend(handles, labels, loc="lower center", ncols=len(columns), borderaxespad=border / em(legend_font))
    row_heights = [np.maximum(column[:, 1], 1.15 * _length("handleheight")) for column in columns]
    tallest = max(heights.sum() + (len(heights) - 1) * _length("labelspacing") for heights in row_heights)
    return float(tallest + 2 * _length("borderpad"))


def add_legend_inside(axes: Axes, cells: Sequence[Cell]) -> None:
    """A legend within the axes, where the style's `legend.loc` says."""
    handles, labels = _entries(cells)
    if labels:
        width = axes.bbox.width / axes.figure.dpi
        axes.legend(handles, _fitted(labels, width - 2 * _length("borderaxespad")))
