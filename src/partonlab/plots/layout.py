"""Where the panels and the legend of a figure go. All lengths are in inches.

matplotlib's own layouts draw a figure once to measure it and once more to save it. Here the text is measured from
the font instead, so a figure is drawn once.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from partonlab.plots import legends, margins
from partonlab.plots.cells import RATIO_HEIGHT, STAMP, Cell
from partonlab.plots.description import Description, Heatmap, Panels, Plot, Single, parts_of
from partonlab.plots.layers import Pen
from partonlab.plots.lettering import font, height_of, size_of, wrapped

# The axes keep this share of the height and width meant for a panel. If text needs more room, the figure grows.
_LEAST_SHARE = 0.45
# Matrices and plots with a ratio panel are taller than the style's figure by this factor.
_TALLER = 1.25
# A panel as wide as the style's figure has this share of its height, since it has no legend of its own. The height of
# a narrower one falls as this power of its width, because its text does not shrink.
_PANEL_HEIGHT = 0.85
_NARROWING = 0.7
# Single figures leave room for this on their y axis in any case, so that most of them line up on a page.
_USUAL_TICK = "−0.0"


class Span(NamedTuple):
    """An interval of the figure's width or height."""

    start: float
    length: float


def _column_count(description: Description) -> int:
    """Two columns for up to four panels, three for up to twelve, and otherwise four."""
    count = len(parts_of(description))
    if isinstance(description, Panels) and description.columns:
        return min(description.columns, count)
    usual = 2 if count <= 4 else 3 if count <= 12 else 4
    return min(usual, count)


def is_wide(description: Description) -> bool:
    """Whether the figure is twice as wide as the style's, as one across both columns of a paper is."""
    return _column_count(description) > 1


def _spans(before: list[float], after: list[float], total: float, least: float) -> tuple[list[Span], float]:
    """Equal spans, each between its two margins, that fill `total`; and the total, grown if they need more."""
    length = max((total - sum(before) - sum(after)) / len(before), least)
    spans = []
    reached = 0.0
    for first, last in zip(before, after, strict=True):
        spans.append(Span(reached + first, length))
        reached += first + length + last
    return spans, max(total, reached) if length == least else total


class Layout:
    """Draws a description into an empty figure, and sizes the figure."""

    def __init__(self, figure: Figure, description: Description) -> None:
        self._figure = figure
        self._description = description
        self._border = margins.BORDER * margins.font_size()
        self._between = margins.BETWEEN * margins.font_size()
        parts = parts_of(description)
        columns = _column_count(description)
        rows = math.ceil(len(parts) / columns)

        width, height = matplotlib.rcParams["figure.figsize"]
        self._cell_width = (2 * width if is_wide(description) else width) / columns
        self._cell_height = height
        if len(parts) > 1:
            self._cell_height *= _PANEL_HEIGHT * (self._cell_width / width) ** _NARROWING
        if any(isinstance(part, Heatmap) or (isinstance(part, Plot) and part.below) for part in parts):
            self._cell_height *= _TALLER
        figure.set_size_inches(columns * self._cell_width, rows * self._cell_height)

        # The axes start at about their final size, on which the number of their ticks depends.
        box = (0, 0, 0.8 / columns, 0.7 / rows)
        self._cells = [self._new_cell(part, box) for part in parts]
        self._rows = [self._cells[start : start + columns] for start in range(0, len(parts), columns)]
        self._columns = [self._cells[start::columns] for start in range(columns)]

    def _new_cell(self, part: Single, box: tuple[float, float, float, float]) -> Cell:
        main = self._figure.add_axes(box)
        if not isinstance(part, Plot):
            return Cell(part, [main], bar=self._figure.add_axes(box))
        if part.below is None:
            return Cell(part, [main])
        return Cell(part, [main, self._figure.add_axes(box, sharex=main)])

    def draw(self, pens: Mapping[int, Pen], legend_inside: bool) -> None:
        """The curves, and then the text around them."""
        for cell in self._cells:
            cell.draw(pens)
        foot = self._border
        if not legend_inside:
            foot += legends.add_legend_below(self._figure, self._cells, self._border)
        line = min(margins.usual_line(cell, self._cell_width) for cell in self._cells)
        axes_width, tick_rooms = self._arrange(foot, line)
        if axes_width < line - margins.font_size():  # the y axis took more than usual, so titles must wrap sooner
            _, tick_rooms = self._arrange(foot, axes_width)
        for column, tick_room in zip(self._columns, tick_rooms, strict=True):
            for cell in column:
                margins.place_labels(cell, tick_room)
        if legend_inside:
            legends.add_legend_inside(self._cells[0].stack[0], self._cells)
        if self._description.stamp:
            width, height = self._figure.get_size_inches()
            self._figure.text(1 - self._border / width, foot / height, self._description.stamp, **STAMP)

    def _arrange(self, foot: float, line: float) -> tuple[float, list[float]]:
        """Places the axes, with titles at most `line` long. Returns their width, and each column's room for ticks.

        The heights come first: they decide the ticks of the y axes, whose labels decide the widths.
        """
        row_spans = self._share_height(foot, line)
        self._place_cells(row_spans, [Span(0, line)] * len(self._columns))
        column_spans, tick_rooms = self._share_width()
        self._place_cells(row_spans, column_spans)
        return column_spans[0].length, tick_rooms

    def _share_height(self, foot: float, line: float) -> list[Span]:
        """Adds the text above and below the panels, and gives the span of each row, from the top of the figure."""
        above = [max(margins.add_title(cell, line) for cell in row) for row in self._rows]
        below = [max(self._add_xlabel(cell, line) for cell in row) for row in self._rows]
        above[1:] = [room + margins.font_size() for room in above[1:]]  # sets a title off from the row before
        if self._description.stamp:
            below[-1] = max(below[-1], margins.x_tick_room(self._cells[-1]) + margins.font_size())

        heading_font = font("figure.titlesize", "figure.titleweight")
        heading = self._description.title if isinstance(self._description, Panels) else ""
        heading = wrapped(heading, self._figure.get_figwidth() - 2 * self._border, heading_font)
        head = self._border + (height_of(heading, heading_font) + self._between if heading else 0)
        above[0] += head
        below[-1] += foot

        # A single figure has the style's size, legend and all. Panels have theirs, and the legend comes on top.
        height = len(self._rows) * self._cell_height + (head + foot if len(self._cells) > 1 else 0)
        spans, height = _spans(above, below, height, _LEAST_SHARE * self._cell_height)
        self._figure.set_figheight(height)
        if heading:
            self._figure.suptitle(heading, y=1 - self._border / height)
        return spans

    def _add_xlabel(self, cell: Cell, line: float) -> float:
        """A column of panels with the same label has it once, at its foot. Returns the room needed below the frame."""
        margins.fit_x_ticks(cell, line)
        column = next(column for column in self._columns if cell in column)
        is_repeated = cell is not column[-1] and all(other.figure.xlabel == cell.figure.xlabel for other in column)
        stamp_width = (
            size_of(self._description.stamp, FontProperties(size=STAMP["size"]))[0] if cell is self._cells[-1] else 0
        )
        return margins.add_xlabel(cell, "" if is_repeated else cell.figure.xlabel, line, stamp_width)

    def _share_width(self) -> tuple[list[Span], list[float]]:
        """Adds the text beside the panels, and gives the span of each column and the room of its tick labels."""
        at_least = _USUAL_TICK if len(self._cells) == 1 else ""
        tick_rooms = [max(margins.y_tick_room(cell, at_least) for cell in column) for column in self._columns]
        # Labels that the panels of each row share stand only in the first column.
        are_shared = all(cell.ylabels == row[0].ylabels for row in self._rows for cell in row)
        left = []
        for position, column in enumerate(self._columns):
            labels = 0 if are_shared and position > 0 else max(map(margins.add_ylabels, column))
            left.append(self._border + labels + tick_rooms[position])
        right = [max(map(margins.add_right_side, column)) for column in self._columns]
        spans, width = _spans(left, right, self._figure.get_figwidth(), _LEAST_SHARE * self._cell_width)
        self._figure.set_figwidth(width)
        return spans, tick_rooms

    def _place_cells(self, row_spans: list[Span], column_spans: list[Span]) -> None:
        for row, down in zip(self._rows, row_spans, strict=True):
            for cell, across in zip(row, column_spans, strict=False):  # the last row may be short
                self._place_cell(cell, across, down)

    def _place_cell(self, cell: Cell, across: Span, down: Span) -> None:
        """A ratio panel takes the lower part of a cell's rectangle, and a colour bar stands beside it."""
        if len(cell.stack) == 1:
            self._place(cell.stack[0], across, down)
        else:
            main = (down.length - self._between) / (1 + RATIO_HEIGHT)
            self._place(cell.stack[0], across, Span(down.start, main))
            self._place(cell.stack[1], across, Span(down.start + main + self._between, RATIO_HEIGHT * main))
        if cell.bar is not None:
            start = across.start + across.length + self._between
            self._place(cell.bar, Span(start, margins.BAR * margins.font_size()), down)

    def _place(self, axes: Axes, across: Span, down: Span) -> None:
        """matplotlib counts in shares of the figure, from its bottom."""
        width, height = self._figure.get_size_inches()
        bottom = height - down.start - down.length
        axes.set_position((across.start / width, bottom / height, across.length / width, down.length / height))
