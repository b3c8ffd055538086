"""Where the axes, labels and legend of a figure go. All lengths are in inches.

matplotlib's own layouts draw a figure once to measure it and once more to save it. Here the text is measured from
the font instead, so a figure is drawn once.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from partonlab.plots.cells import RATIO_HEIGHT, Cell, legend_entries
from partonlab.plots.description import Description, Heatmap, Panels, Plot, Single, parts_of
from partonlab.plots.layers import Pen
from partonlab.plots.lettering import POINTS_PER_INCH, em, font, size_of, wrapped
from partonlab.plots.ticks import tick_labels

# In font sizes: the blank border of a figure, the room between panels, and the width of a colour bar.
_BORDER = 0.35
_BETWEEN = 0.6
_BAR = 0.9
# The axes keep this share of the height and width meant for a panel. If text needs more room, the figure grows.
_LEAST_SHARE = 0.45
# Matrices and plots with a ratio panel are taller than the style's figure by this factor.
_TALLER = 1.25


def _setting(key: str) -> float:
    """One of the style's lengths, which it gives in points."""
    return float(matplotlib.rcParams[key]) / POINTS_PER_INCH  # type: ignore[index]


def _tick_room(name: str) -> float:
    """From the frame to the tick labels of the x or y axis."""
    outside = {"out": 1, "inout": 0.5, "in": 0}[matplotlib.rcParams[f"{name}tick.direction"]]  # type: ignore[index]
    return outside * _setting(f"{name}tick.major.size") + _setting(f"{name}tick.major.pad")


def _widest_tick(axis: Axis, name: str) -> float:
    tick_font = font(f"{name}tick.labelsize")
    return max((size_of(label, tick_font)[0] for label in tick_labels(axis)), default=0)


def _column_count(description: Description) -> int:
    """Two columns for up to four panels, three for up to twelve, and otherwise four."""
    count = len(parts_of(description))
    if isinstance(description, Panels) and description.columns:
        return min(description.columns, count)
    return min(count, 2 if count <= 4 else 3 if count <= 12 else 4)


def is_wide(description: Description) -> bool:
    """Whether the figure is twice as wide as the style's, as one across both columns of a paper is."""
    return _column_count(description) > 1


def _legend_below(labels: list[str], room: float) -> tuple[list[str], int, float]:
    """The wrapped labels, the number of columns and the height of the lowest legend that fits."""
    rc = matplotlib.rcParams
    legend_font = font("legend.fontsize")
    unit = em(legend_font)
    room -= 2 * rc["legend.borderpad"] * unit
    handle = (rc["legend.handlelength"] + rc["legend.handletextpad"]) * unit
    labels = [wrapped(label, max(room - handle, 4 * unit), legend_font) for label in labels]
    sizes = np.array([size_of(label, legend_font) for label in labels])  # [entry, width and height]
    for rows in range(1, len(labels) + 1):
        # matplotlib fills a legend column by column.
        columns = np.array_split(sizes, math.ceil(len(labels) / rows))
        gaps = (len(columns) - 1) * rc["legend.columnspacing"] * unit
        if sum(handle + column[:, 0].max() for column in columns) + gaps <= room:
            break
    tallest = max(
        np.maximum(column[:, 1], 1.2 * rc["legend.handleheight"] * unit).sum()
        + (len(column) - 1) * rc["legend.labelspacing"] * unit
        for column in columns
    )
    return labels, len(columns), tallest + 2 * rc["legend.borderpad"] * unit


class Layout:
    """Draws a description into an empty figure, and sizes the figure."""

    def __init__(self, figure: Figure, description: Description, legend_inside: bool) -> None:
        self.figure = figure
        self.description = description
        self.legend_inside = legend_inside
        self.unit = _setting("font.size")
        self.label_font = font("axes.labelsize", "axes.labelweight")
        parts = parts_of(description)
        self.columns = _column_count(description)
        self.rows = math.ceil(len(parts) / self.columns)
        width, height = matplotlib.rcParams["figure.figsize"]
        self.width = 2 * width if is_wide(description) else width
        self.cell_width = self.width / self.columns
        # Panels share a legend and labels, so they need less height; narrow ones get a little more than their share.
        shrink = 0.85 * (self.cell_width / width) ** 0.7 if len(parts) > 1 else 1
        is_tall = any(isinstance(part, Heatmap) or getattr(part, "below", None) for part in parts)
        self.cell_height = height * shrink * (_TALLER if is_tall else 1)
        figure.set_size_inches(self.width, self.rows * self.cell_height)
        self.cells = [self._new_cell(part) for part in parts]

    def _new_cell(self, part: Single) -> Cell:
        """Axes of about their final size, on which the number of their ticks depends."""
        box = (0, 0, 0.8 / self.columns, 0.7 / self.rows)
        main = self.figure.add_axes(box)
        if not isinstance(part, Plot):
            return Cell(part, [main], self.figure.add_axes(box))
        return Cell(part, [main, self.figure.add_axes(box, sharex=main)] if part.below else [main])

    def draw(self, pens: Mapping[int, Pen]) -> None:
        """The heights come first: they decide the ticks of the y axes, whose labels decide the widths."""
        for cell in self.cells:
            cell.draw(pens)
        border = _BORDER * self.unit
        foot = border + self._add_legend()
        heading = self._heading()
        head = border + (size_of(heading, font("figure.titlesize"))[1] + border if heading else 0)
        above = [max(map(self._add_title, row)) for row in self._by_rows()]
        below = [max(self._add_xlabel(cell)[1] for cell in row) for row in self._by_rows()]
        if self.description.stamp:
            below[-1] = max(below[-1], _tick_room("x") + 2.2 * self.unit)
        between = _BETWEEN * self.unit
        margins = sum(above) + sum(below) + (self.rows - 1) * between
        room = self.rows * self.cell_height - margins - (foot + head if len(self.cells) == 1 else 0)
        axes_height = max(room / self.rows, _LEAST_SHARE * self.cell_height)
        height = head + margins + self.rows * axes_height + foot
        self.figure.set_size_inches(self.width, height)
        tops = [
            height - head - sum(above[: row + 1]) - sum(below[:row]) - row * (axes_height + between)
            for row in range(self.rows)
        ]
        for position, cell in enumerate(self.cells):
            self._place(cell, 0, 0.8 * self.cell_width, tops[position // self.columns], axes_height)

        by_columns = [self.cells[column :: self.columns] for column in range(self.columns)]
        ticks = [self._y_tick_room(column) for column in by_columns]
        left = [
            border + own + max(self._add_ylabels(cell) for cell in column)
            for column, own in zip(by_columns, ticks, strict=True)
        ]
        right = [max(map(self._right_room, column)) for column in by_columns]
        axes_width = max((self.width - sum(left) - sum(right)) / self.columns, _LEAST_SHARE * self.cell_width)
        self.width = sum(left) + sum(right) + self.columns * axes_width
        self.figure.set_size_inches(self.width, height)
        for position, cell in enumerate(self.cells):
            row, column = divmod(position, self.columns)
            start = sum(left[: column + 1]) + sum(right[:column]) + column * axes_width
            self._place(cell, start, axes_width, tops[row], axes_height)
            self._place_labels(cell, ticks[column])
        if heading:
            self.figure.suptitle(heading, y=1 - border / height)
        if self.description.stamp:
            place = (1 - border / self.width, foot / height)
            self.figure.text(*place, self.description.stamp, ha="right", va="bottom", size="x-small", alpha=0.55)

    def _by_rows(self) -> list[Sequence[Cell]]:
        return [self.cells[start : start + self.columns] for start in range(0, len(self.cells), self.columns)]

    def _heading(self) -> str:
        """The title above all the panels."""
        if not isinstance(self.description, Panels):
            return ""
        return wrapped(self.description.title, 0.95 * self.width, font("figure.titlesize", "figure.titleweight"))

    def _add_legend(self) -> float:
        """Below the figure, or where the style says in the first axes. Returns the height that it takes below."""
        handles, labels = legend_entries(self.cells)
        if not labels:
            return 0
        if self.legend_inside:
            legend_font = font("legend.fontsize")
            room = max(0.75 * self.cell_width - 5 * em(legend_font), 4 * self.unit)
            self.cells[0].stack[0].legend(handles, [wrapped(label, room, legend_font) for label in labels])
            return 0
        labels, columns, height = _legend_below(labels, self.width - 2 * _BORDER * self.unit)
        self.figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=_BORDER)
        return height

    def _add_title(self, cell: Cell) -> float:
        """Returns the height that it takes, with any common factor of the y axis."""
        main = cell.stack[0]
        title_font = font("axes.titlesize", "axes.titleweight")
        tick_labels(main.yaxis)  # which settles the factor
        factor_width, factor_height = size_of(main.yaxis.get_major_formatter().get_offset(), font("ytick.labelsize"))
        room = self.cell_width - (5 if cell.bar is None else 8) * self.unit - 2 * factor_width
        title = wrapped(cell.figure.title, max(room, 0.4 * self.cell_width), title_font)
        # A given y spares matplotlib from measuring every tick label to place the title.
        main.set_title(title, y=matplotlib.rcParams["axes.titley"] or 1.0)
        title_height = size_of(title, title_font)[1]
        # The topmost tick label may reach half its height above the frame.
        return max(title_height + 0.5 * _setting("axes.titlepad"), 1.3 * factor_height, 0.5 * self.unit)

    def _add_xlabel(self, cell: Cell) -> tuple[float, float]:
        """Returns how far below the frame the label starts, and ends. A column of panels shares one."""
        axes = cell.stack[-1]
        tick_font = font("xtick.labelsize")
        names = tick_labels(axes.xaxis)
        tick_height = max((size_of(name, tick_font)[1] for name in names), default=0)
        widest = _widest_tick(axes.xaxis, "x")
        is_named = getattr(cell.figure, "categories", ()) or len(getattr(cell.figure, "blocks", ())) > 1
        if is_named and 1.1 * widest * len(names) > self.cell_width - 5 * self.unit:
            axes.tick_params(axis="x", labelrotation=90)
            tick_height = widest
        start = _tick_room("x") + tick_height
        position = next(position for position, other in enumerate(self.cells) if other is cell)
        beneath = self.cells[position + self.columns :: self.columns]
        factor = size_of(axes.xaxis.get_major_formatter().get_offset(), tick_font)[1]
        if not cell.figure.xlabel or (beneath and beneath[0].figure.xlabel == cell.figure.xlabel):
            return start, start + factor
        room = self.cell_width - (11 if self.description.stamp and self.columns == 1 else 5) * self.unit
        axes.set_xlabel(wrapped(cell.figure.xlabel, max(room, 0.4 * self.cell_width), self.label_font))
        start += 0.5 * _setting("axes.labelpad")
        return start, start + size_of(axes.get_xlabel(), self.label_font)[1]

    def _y_tick_room(self, cells: Sequence[Cell]) -> float:
        """From the frame to the labels of the y axes. Most figures get the same, so that neighbours line up."""
        widths = [_widest_tick(axes.yaxis, "y") for cell in cells for axes in cell.stack]
        usual = size_of("−0.0", font("ytick.labelsize"))[0] if len(self.cells) == 1 else 0
        return _tick_room("y") + max(usual, *widths) + _setting("axes.labelpad")

    def _add_ylabels(self, cell: Cell) -> float:
        """Returns the width that they take. Labels that all panels share stand only in the first column."""
        is_first = any(cell is other for other in self.cells[:: self.columns])
        if not is_first and all(other.ylabels == cell.ylabels for other in self.cells):
            return 0
        for axes, label in zip(cell.stack, cell.ylabels, strict=True):
            length = axes.get_position().height * self.figure.get_figheight()
            axes.set_ylabel(wrapped(label, length + (2 if len(cell.stack) == 1 else 0.5) * self.unit, self.label_font))
        return max(size_of(axes.get_ylabel(), self.label_font)[1] for axes in cell.stack)

    def _right_room(self, cell: Cell) -> float:
        """For a colour bar, or else for half of the last tick label."""
        if cell.bar is None:
            return (
                max(
                    _widest_tick(cell.stack[-1].xaxis, "x") / 2 if not getattr(cell.figure, "categories", ()) else 0,
                    0.7 * self.unit,
                )
                + 0.2 * self.unit
            )
        length = cell.bar.get_position().height * self.figure.get_figheight()
        cell.bar.set_ylabel(wrapped(getattr(cell.figure, "label", ""), length + 2 * self.unit, self.label_font))
        label = size_of(cell.bar.get_ylabel(), self.label_font)[1] + _setting("axes.labelpad")
        return (_BETWEEN + _BAR + _BORDER) * self.unit + _tick_room("y") + _widest_tick(cell.bar.yaxis, "y") + label

    def _place(self, cell: Cell, left: float, width: float, top: float, height: float) -> None:
        """Puts a cell's axes into a rectangle, and its colour bar beside that."""
        boxes: list[Any] = [(left, top - height, width, height)]
        if len(cell.stack) > 1:
            shared = height - _BETWEEN * self.unit
            main = shared / (1 + RATIO_HEIGHT)
            boxes = [(left, top - main, width, main), (left, top - height, width, shared - main)]
        boxes.append((left + width + _BETWEEN * self.unit, top - height, _BAR * self.unit, height))
        size = np.tile(self.figure.get_size_inches(), 2)
        for axes, box in zip([*cell.stack, cell.bar], boxes, strict=True):
            if axes is not None:
                axes.set_position(tuple(np.divide(box, size)))

    def _place_labels(self, cell: Cell, y_tick_room: float) -> None:
        """Given places spare matplotlib from measuring every tick label, and line the labels up."""
        rc = matplotlib.rcParams
        along_x = {"left": 0, "center": 0.5, "right": 1}[rc["xaxis.labellocation"]]
        along_y = {"bottom": 0, "center": 0.5, "top": 1}[rc["yaxis.labellocation"]]
        start, _ = self._add_xlabel(cell)
        for axes in cell.stack:
            width, height = axes.get_position().size * self.figure.get_size_inches()
            axes.xaxis.set_label_coords(along_x, -start / height)
            axes.yaxis.set_label_coords(-y_tick_room / width, along_y)
