"""The title and the axis labels around one cell, and the room that they and its ticks take, in inches.

A constant times `font_size()` is a length in font sizes, so that margins grow with a style's font.
"""

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from partonlab.plots.cells import Cell
from partonlab.plots.description import ColourMap, Heatmap, Plot
from partonlab.plots.lettering import POINTS_PER_INCH, font, height_of, size_of, wrapped
from partonlab.plots.ticks import tick_labels

# In font sizes: the blank border of a figure, the room between axes, and the width of a colour bar.
BORDER = 0.35
BETWEEN = 0.6
BAR = 0.9
# What the y axis and a colour bar usually take of a cell's width. Titles are wrapped before that is known exactly.
_USUAL_Y_AXIS = 5
_USUAL_BAR = 3
# A label is given at least this share of the room meant for it, however large the font.
_LEAST_LINE = 0.4


def _setting(key: str) -> float:
    """One of the style's lengths, which it gives in points."""
    return float(matplotlib.rcParams[key]) / POINTS_PER_INCH  # type: ignore[index]


def font_size() -> float:
    """The style's `font.size`, in inches."""
    return _setting("font.size")


def _label_font() -> FontProperties:
    return font("axes.labelsize", "axes.labelweight")


def _inches(axes: Axes) -> tuple[float, float]:
    """The width and height of axes."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def _tick_room(name: str) -> float:
    """From the frame to the tick labels of the x or y axis."""
    outside = {"out": 1, "inout": 0.5, "in": 0}[matplotlib.rcParams[f"{name}tick.direction"]]  # type: ignore[index]
    return outside * _setting(f"{name}tick.major.size") + _setting(f"{name}tick.major.pad")


def _largest_tick(axis: Axis, name: str) -> tuple[float, float]:
    """The greatest width and the greatest height among an axis's tick labels."""
    tick_font = font(f"{name}tick.labelsize")
    widths, heights = zip(*(size_of(label, tick_font) for label in ["", *tick_labels(axis)]), strict=True)
    return max(widths), max(heights)


def _factor_size(axis: Axis, name: str) -> tuple[float, float]:
    """The size of the ×10ⁿ at the end of an axis, if it has one."""
    tick_labels(axis)  # which settles the factor
    return size_of(axis.get_major_formatter().get_offset(), font(f"{name}tick.labelsize"))


def _has_named_ticks(cell: Cell) -> bool:
    figure = cell.figure
    if isinstance(figure, Heatmap):
        return len(figure.blocks) > 1
    return isinstance(figure, Plot) and bool(figure.categories)


def usual_line(cell: Cell, cell_width: float) -> float:
    """The room along the x axis for a title or a label, if the y axis takes no more than usual."""
    beside = (_USUAL_Y_AXIS + (_USUAL_BAR if cell.bar else 0)) * font_size()
    return max(cell_width - beside, _LEAST_LINE * cell_width)


def _between_ends(line: float, reserved: float) -> float:
    """What is left of a line if both its ends are kept free."""
    return max(line - 2 * reserved, _LEAST_LINE * line)


def add_title(cell: Cell, line: float) -> float:
    """Returns the room needed above the frame."""
    main = cell.stack[0]
    title_font = font("axes.titlesize", "axes.titleweight")
    factor_width, factor_height = _factor_size(main.yaxis, "y")
    title = wrapped(cell.figure.title, _between_ends(line, factor_width), title_font)
    # A given y spares matplotlib from measuring every tick label to place the title.
    main.set_title(title, y=matplotlib.rcParams["axes.titley"] or 1.0)
    # The pad runs to the title's baseline, so the part of the text below that takes no room.
    title_room = height_of(title, title_font) + _setting("axes.titlepad") - 0.25 * font_size() if title else 0
    half_a_tick = _largest_tick(main.yaxis, "y")[1] / 2
    return max(title_room, 1.3 * factor_height, half_a_tick)


def fit_x_ticks(cell: Cell, line: float) -> None:
    """If the labels along the x axis do not fit side by side, names stand upright and numbers become fewer."""
    axis = cell.stack[-1].xaxis
    pitch = _largest_tick(axis, "x")[0] + 0.3 * font_size()
    if pitch * len(tick_labels(axis)) <= line:
        return
    locator = axis.get_major_locator()
    if _has_named_ticks(cell):
        axis.set_tick_params(labelrotation=90)
    elif isinstance(locator, MaxNLocator):
        locator.set_params(nbins=max(int(line / pitch) - 1, 2))


def x_tick_room(cell: Cell) -> float:
    """From the frame down to the label of the x axis."""
    axis = cell.stack[-1].xaxis
    width, height = _largest_tick(axis, "x")
    is_upright = axis.get_tick_params().get("rotation") == 90
    return _tick_room("x") + (width if is_upright else height) + 0.5 * _setting("axes.labelpad")


def add_xlabel(cell: Cell, label: str, line: float, reserved: float) -> float:
    """Returns the room needed below the frame."""
    axes = cell.stack[-1]
    axes.set_xlabel(wrapped(label, _between_ends(line, reserved), _label_font()))
    label_height = height_of(axes.get_xlabel(), _label_font())
    return x_tick_room(cell) + max(label_height, _factor_size(axes.xaxis, "x")[1])


def y_tick_room(cell: Cell, at_least: str = "") -> float:
    """From the frame to the label of the y axis, with room for a tick label such as `at_least`."""
    widths = [_largest_tick(axes.yaxis, "y")[0] for axes in cell.stack]
    least = size_of(at_least, font("ytick.labelsize"))[0]
    return _tick_room("y") + max(least, *widths) + _setting("axes.labelpad")


def _add_upright_label(axes: Axes, label: str, overhang: float) -> float:
    """A label that may be `overhang` font sizes longer than its axis. Returns its thickness."""
    # Grids have labels such as dσ/dy as a fraction, which would be tiny at the size for running text.
    label = label.replace(r"$\frac", r"$\dfrac")
    axes.set_ylabel(wrapped(label, _inches(axes)[1] + overhang * font_size(), _label_font()))
    return height_of(axes.get_ylabel(), _label_font())


def add_ylabels(cell: Cell) -> float:
    """Returns the width that they take. Those of a plot and its ratio panel must not run into one another."""
    overhang = 2 if len(cell.stack) == 1 else BETWEEN
    return max(_add_upright_label(axes, label, overhang) for axes, label in zip(cell.stack, cell.ylabels, strict=True))


def add_right_side(cell: Cell) -> float:
    """Labels any colour bar. Returns the room needed right of the frame: for that, or for half a tick label."""
    if cell.bar is None:
        half_a_tick = 0 if _has_named_ticks(cell) else _largest_tick(cell.stack[-1].xaxis, "x")[0] / 2
        return max(half_a_tick, BETWEEN * font_size()) + BORDER * font_size()
    label = _add_upright_label(cell.bar, cell.figure.label if isinstance(cell.figure, ColourMap) else "", 2)
    ticks = _tick_room("y") + _largest_tick(cell.bar.yaxis, "y")[0] + _setting("axes.labelpad")
    factor = _factor_size(cell.bar.yaxis, "y")[0]
    return (BETWEEN + BORDER) * font_size() + max(BAR * font_size() + ticks + label, factor)


def add_labels_in_place(cell: Cell) -> None:
    """The title and labels of axes that are the user's, and that matplotlib will lay out."""
    width = _inches(cell.stack[0])[0]
    add_title(cell, width)
    add_xlabel(cell, cell.figure.xlabel, width, 0)
    add_ylabels(cell)


def place_labels(cell: Cell, from_y_axis: float) -> None:
    """Given places spare matplotlib from measuring every tick label, and line the labels of panels up."""
    along_x = {"left": 0, "center": 0.5, "right": 1}[matplotlib.rcParams["xaxis.labellocation"]]
    along_y = {"bottom": 0, "center": 0.5, "top": 1}[matplotlib.rcParams["yaxis.labellocation"]]
    from_x_axis = x_tick_room(cell)
    for axes in cell.stack:
        width, height = _inches(axes)
        axes.xaxis.set_label_coords(along_x, -from_x_axis / height)
        axes.yaxis.set_label_coords(-from_y_axis / width, along_y)
