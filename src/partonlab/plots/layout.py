"""The size of a figure, its grid of panels and their text. matplotlib's constrained layout places them all.

Lengths are in inches.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedLocator, MaxNLocator

from partonlab.plots.colours import Palette
from partonlab.plots.description import ColourMap, Description, Heatmap, Panels, Plot, Single, parts_of
from partonlab.plots.drawing import DrawnPart, draw_parts
from partonlab.plots.labels import add_legend, em, font, size_of, width_of, wrapped

# The height of a ratio panel, as a share of that of the panel above it.
_RATIO_HEIGHT = 0.42
# Matrices and plots with a ratio panel are taller than the style's figure by this factor.
_TALLER = 1.25
# A panel as wide as the style's figure has this share of its height, since it has no legend of its own. The height of
# a narrower one falls as this power of its width, because its text does not shrink.
_PANEL_HEIGHT = 0.85
_NARROWING = 0.7
# The axes keep this share of the height and width meant for a panel. If text needs more room, the figure grows.
_LEAST_SHARE = 0.45
_PAD = 0.35  # around axes and their text, in font sizes
_MOST_PASSES = 12  # of the layout; most figures need one


def _pad() -> float:
    return _PAD * em(font("font.size"))


def _has_ratio_panel(part: Single) -> bool:
    return isinstance(part, Plot) and part.below is not None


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


def _panel_size(description: Description) -> tuple[float, float]:
    """The width and height meant for each panel with its text, or for a single figure with its legend."""
    parts = parts_of(description)
    style_width, height = matplotlib.rcParams["figure.figsize"]
    width = (2 * style_width if is_wide(description) else style_width) / _column_count(description)
    if len(parts) > 1:
        height *= _PANEL_HEIGHT * (width / style_width) ** _NARROWING
    if any(isinstance(part, Heatmap) or _has_ratio_panel(part) for part in parts):
        height *= _TALLER
    return width, height


def _new_stacks(figure: Figure, parts: Sequence[Single], rows: int, columns: int) -> list[list[Axes]]:
    """The axes of each part. Ratio panels have rows of their own in the one grid, so that all frames line up."""
    heights = [1, _RATIO_HEIGHT] if any(map(_has_ratio_panel, parts)) else [1]
    grid = figure.add_gridspec(rows * len(heights), columns, height_ratios=rows * heights)
    stacks = []
    for position, part in enumerate(parts):
        row, column = divmod(position, columns)
        top = row * len(heights)
        if _has_ratio_panel(part):
            main = figure.add_subplot(grid[top, column])
            stacks.append([main, figure.add_subplot(grid[top + 1, column], sharex=main)])
        else:
            stacks.append([figure.add_subplot(grid[top : top + len(heights), column])])
    return stacks


def _ylabels(part: Single) -> list[str]:
    return [panel.ylabel for panel in part.panels] if isinstance(part, Plot) else [part.ylabel]


def _without_repeated_labels(parts: Sequence[Single], columns: int) -> list[Single]:
    """An x label that a column shares stands only at its foot, and y labels that each row shares only on the left."""
    rows_share = all(_ylabels(part) == _ylabels(parts[n - n % columns]) for n, part in enumerate(parts))
    shown = []
    for position, part in enumerate(parts):
        is_at_foot = position + columns >= len(parts)
        column_shares = all(other.xlabel == part.xlabel for other in parts[position % columns :: columns])
        if column_shares and not is_at_foot:
            part = replace(part, xlabel="")
        if rows_share and position % columns > 0:
            part = replace(part, ylabel="")
            if isinstance(part, Plot) and part.below is not None:
                part = replace(part, below=replace(part.below, ylabel=""))
        shown.append(part)
    return shown


def _fit_x_ticks(axes: Axes) -> None:
    """If the labels along the x axis do not fit side by side, names stand upright and numbers become fewer."""
    locator = axes.xaxis.get_major_locator()
    low, high = axes.get_xlim()
    names = axes.xaxis.get_major_formatter().format_ticks([x for x in axes.get_xticks() if low <= x <= high])
    widest = max((width_of(name, font("xtick.labelsize"), axes.figure) for name in names), default=0)
    most_ticks = int(size_of(axes)[0] / (widest + _pad()))
    if len(names) <= most_ticks:
        return
    if isinstance(locator, FixedLocator):
        axes.tick_params("x", labelrotation=90)
    elif isinstance(locator, MaxNLocator):
        locator.set_params(nbins=max(most_ticks - 1, 2))


def _fit_text(drawn: DrawnPart) -> list[object]:
    """Sets the title, the axis labels and the x ticks to suit the present size of the axes. Returns what it set."""
    part = drawn.description
    main = drawn.stack[0]
    lowest = drawn.stack[-1]
    width = size_of(main)[0]
    label_font = font("axes.labelsize", "axes.labelweight")
    title = wrapped(part.title, width, font("axes.titlesize", "axes.titleweight"), main.figure)
    xlabel = wrapped(part.xlabel, width, label_font, main.figure)
    main.set_title(title)
    lowest.set_xlabel(xlabel)
    upright = dict(zip(drawn.stack, _ylabels(part), strict=True))
    if isinstance(part, ColourMap) and drawn.bar is not None:
        upright[drawn.bar] = part.label
    for axes, label in upright.items():
        # Grids have labels such as dσ/dy as a fraction, which would be tiny at the size for running text.
        label = label.replace(r"$\frac", r"$\dfrac")
        axes.set_ylabel(wrapped(label, size_of(axes)[1] + 2 * _pad(), label_font, main.figure))
    _fit_x_ticks(lowest)
    ylabels = [axes.get_ylabel() for axes in upright]
    return [title, xlabel, ylabels, lowest.get_xticks().tolist(), lowest.xaxis.get_tick_params()]


def _add_stamp(axes: Axes, stamp: str) -> None:
    """The words that mark a figure of toy fits stand beside the frame, where no other text is."""
    if stamp:
        axes.annotate(
            stamp, (1, 0), (0.3, 0.8), "axes fraction", "offset fontsize", rotation=90, size="x-small", alpha=0.55
        )


def _has_room(engine: ConstrainedLayoutEngine, figure: Figure) -> bool:
    """Lays the figure out, unless its text leaves no room for the axes. matplotlib says that only in a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        try:
            engine.execute(figure)
        except UserWarning:
            return False
    return True


def _shortfall(drawn: DrawnPart, panel_size: tuple[float, float]) -> tuple[float, float]:
    """How much wider and taller the axes of a part must become. Under a hundredth of an inch is nothing."""
    width = size_of(drawn.stack[0])[0]
    height = sum(size_of(axes)[1] for axes in drawn.stack)
    wider = max(_LEAST_SHARE * panel_size[0] - width, 0)
    taller = max(_LEAST_SHARE * panel_size[1] - height, 0)
    return round(wider, 2), round(taller, 2)


def draw_figure(figure: Figure, description: Description, palette: Palette, legend_inside: bool) -> None:
    """Draws into an empty figure, sizes it and lays it out."""
    parts = parts_of(description)
    columns = _column_count(description)
    rows = math.ceil(len(parts) / columns)
    panel_width, panel_height = _panel_size(description)
    figure.set_size_inches(columns * panel_width, rows * panel_height)
    engine = ConstrainedLayoutEngine(w_pad=_pad(), h_pad=_pad(), wspace=0, hspace=0)
    figure.set_layout_engine(engine)

    stacks = _new_stacks(figure, parts, rows, columns)
    drawn = draw_parts(_without_repeated_labels(parts, columns), stacks, palette)
    figure.align_ylabels([axes for part in drawn if any(_ylabels(part.description)) for axes in part.stack])
    _add_stamp(stacks[columns - 1][-1], description.stamp)
    entries = [part.entries for part in drawn]
    legend = None if legend_inside else add_legend(figure, entries)
    around = size_of(legend)[1] if legend else 0
    if isinstance(description, Panels) and description.title:
        heading_font = font("figure.titlesize", "figure.titleweight")
        heading = wrapped(description.title, figure.get_figwidth() - 2 * _pad(), heading_font, figure)
        around += size_of(figure.suptitle(heading))[1]
    if len(parts) > 1:
        figure.set_figheight(rows * panel_height + around)
    else:  # the style's size includes the legend, unless that is very long
        figure.set_figheight(max(panel_height, _LEAST_SHARE * panel_height + around))

    # Text is wrapped to the size of the axes, which depends on the text. So the two take turns until nothing changes.
    laid_out = None
    for _ in range(_MOST_PASSES):
        present = [figure.bbox.bounds, *map(_fit_text, drawn)]
        if present == laid_out:
            break
        laid_out = present
        if _has_room(engine, figure):
            wider, taller = np.max([_shortfall(part, (panel_width, panel_height)) for part in drawn], axis=0)
            figure.set_size_inches(figure.get_figwidth() + columns * wider, figure.get_figheight() + rows * taller)
        else:
            figure.set_size_inches(_TALLER * figure.get_figwidth(), _TALLER * figure.get_figheight())
    _freeze(figure)
    if legend_inside:
        add_legend(stacks[0][0], entries)


def _freeze(figure: Figure) -> None:
    """Every format gets the layout as it is. The solver's last digits vary from run to run, and files must not."""
    figure.set_layout_engine(None)
    for axes in figure.axes:
        axes.set_position(np.round(axes.get_position(original=True).bounds, 6))
        axes.set_in_layout(True)  # which `set_position` turns off


def _stack_in(axes: Axes, part: Single) -> list[Axes]:
    """A ratio panel takes its room from the user's axes."""
    if not _has_ratio_panel(part):
        return [axes]
    slot = axes.get_subplotspec()
    if slot is not None:  # matplotlib's layouts leave room for the labels of subplots only
        rows = slot.subgridspec(2, 1, height_ratios=[1, _RATIO_HEIGHT], hspace=0.06)
        axes.set_subplotspec(rows[0])
        return [axes, axes.figure.add_subplot(rows[1], sharex=axes)]
    from mpl_toolkits.axes_grid1 import make_axes_locatable  # type: ignore[import-untyped]

    return [axes, make_axes_locatable(axes).append_axes("bottom", size=f"{_RATIO_HEIGHT:.0%}", pad=0.08, sharex=axes)]


def draw_in_axes(targets: Sequence[Axes], descriptions: Sequence[Description], palette: Palette) -> None:
    """Draws each figure or panel into one of the user's axes, with a legend in the first. The layout is the user's."""
    parts = [replace(part, stamp=each.stamp) for each in descriptions for part in parts_of(each)]
    stacks = [_stack_in(axes, part) for axes, part in zip(targets, parts, strict=True)]
    drawn = draw_parts(parts, stacks, palette)
    for part in drawn:
        _fit_text(part)
        _add_stamp(part.stack[-1], part.description.stamp)
    if drawn:
        add_legend(targets[0], [part.entries for part in drawn])
