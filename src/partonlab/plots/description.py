"""A figure as plain data, so that any process can draw it and its numbers can be saved beside it."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partonlab.arrays import Array
from partonlab.report.text import as_cell


class Numbers(NamedTuple):
    """What a figure's CSV file holds: columns of text, then columns of numbers."""

    header: list[str]
    texts: list[list[str]]  # [column][row]
    values: Array  # [row, column]; NaN is an empty cell

    def as_csv(self) -> bytes:
        """Eight digits, and no cell that a spreadsheet would run."""
        file = io.StringIO()
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, self.header))
        pattern = ",".join(["%.8g"] * self.values.shape[1])  # a row at a time is much faster than a cell at a time
        for position, row in enumerate(self.values.tolist()):
            texts = [as_cell(column[position]) for column in self.texts]
            cells = (pattern % tuple(row)).replace("nan", "").split(",")
            writer.writerow(texts + cells)
        return file.getvalue().encode()


@dataclass(frozen=True)
class Curve:
    """One quantity against x. All arrays are [point]."""

    label: str
    x: Array
    y: Array
    colour: int = 0  # a position in the style's cycle, unless the curve belongs to a set or a pair
    band: tuple[Array, Array] | None = None  # its low and high ends: shaded, or error bars for `points` and `data`
    sigma: Array | None = None  # dashed lines at y ± sigma, or the inner error bar of `data`
    dash: int = 0
    style: str = "line"  # line, outline (closed, in its own order), points, bins, or data: measured points, in black
    edges: Array | None = None  # [bin, low and high], for `bins` and `data`
    owner: str | None = None  # the label of the set or pair whose colour it takes, if that is not `label`
    denominator: Array | None = None  # of a ratio, which is not drawn where this crosses zero

    @property
    def has_markers(self) -> bool:
        return self.style in ("points", "data") or (len(self.x) == 1 and self.edges is None)

    def columns(self) -> list[tuple[str, Array]]:
        """Its columns in the CSV file."""
        found = [(self.label, self.y)]
        if self.band is not None:
            found += [(f"{self.label}: low", self.band[0]), (f"{self.label}: high", self.band[1])]
        if self.sigma is not None:
            found.append((f"{self.label}: sigma", self.sigma))
        return found


@dataclass(frozen=True)
class MemberCurves:
    """Many faint curves, one a member."""

    label: str
    x: Array
    ys: Array  # [member, point]
    members: Array  # their numbers
    colour: int = 0
    owner: str | None = None
    denominator: Array | None = None

    def columns(self) -> list[tuple[str, Array]]:
        """Its columns in the CSV file."""
        return [(f"{self.label}: member {member}", y) for member, y in zip(self.members, self.ys, strict=True)]


Layer = Curve | MemberCurves
Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class Panel:
    """A y axis and what is drawn against it. The fields are those of `Plot`."""

    ylabel: str
    layers: tuple[Layer, ...]
    reference: float | None = None
    yscale: str = "linear"
    ymin: float | None = None
    ymax: float | None = None
    frame_middle: bool = False
    asked: Limits = (None, None)
    name: str = "ratio"  # of a lower panel, which starts the names of its columns


@dataclass(frozen=True)
class _Figure:
    """What every kind of figure has."""

    name: str  # ends the file's name
    title: str
    caption: str

    def tabulated(self) -> Numbers:
        """The numbers that it shows."""
        raise NotImplementedError

    def numbers(self) -> bytes:
        """Its CSV file."""
        return self.tabulated().as_csv()


@dataclass(frozen=True)
class Plot(_Figure):
    """Curves against one x axis."""

    xlabel: str
    ylabel: str
    layers: tuple[Layer, ...]
    xscale: str = "linear"
    yscale: str = "linear"
    ymin: float | None = None  # these two give way to a point that would sit on the frame
    ymax: float | None = None
    reference: float | None = None  # a horizontal line
    frame_middle: bool = False  # choose the y range from the middle of the x axis, as ratios diverge at its ends
    margin: float = 0  # beyond the outermost x, as a share of the range
    categories: tuple[str, ...] = ()  # names for x = 0, 1, …
    stamp: str = ""
    below: Panel | None = None  # a smaller panel on the same x axis, for ratios
    asked: Limits = (None, None)  # the runcard's `ymin` and `ymax`, which give way to nothing
    flavour: str = ""  # the TeX of the flavour that it shows, if it is one figure of a series

    @property
    def panels(self) -> list[Panel]:
        """The main panel, and then any below it."""
        main = Panel(
            self.ylabel, self.layers, self.reference, self.yscale, self.ymin, self.ymax, self.frame_middle, self.asked
        )
        return [main] if self.below is None else [main, self.below]

    @property
    def all_layers(self) -> list[Layer]:
        return [layer for panel in self.panels for layer in panel.layers]

    def tabulated(self) -> Numbers:
        """One column a quantity. Layers on other x values follow in further rows."""
        columns = [(name, layer.x, values) for layer in self.layers for name, values in layer.columns()]
        if self.below is not None:
            for layer in self.below.layers:
                columns += [(f"{self.below.name}: {name}", layer.x, values) for name, values in layer.columns()]
        blocks: dict[bytes, Array] = {}  # of rows, by their x values
        for position, (_, x, values) in enumerate(columns, 1):
            if x.tobytes() not in blocks:
                blocks[x.tobytes()] = np.full((len(x), 1 + len(columns)), np.nan)
            block = blocks[x.tobytes()]
            block[:, 0] = x
            block[:, position] = values
        rows = np.concatenate([np.empty((0, 1 + len(columns))), *blocks.values()])
        names = [name for name, _, _ in columns]
        if self.categories:
            return Numbers(["", *names], [[self.categories[round(x)] for x in rows[:, 0]]], rows[:, 1:])
        return Numbers(["x", *names], [], rows)


@dataclass(frozen=True)
class Heatmap(_Figure):
    """A matrix of correlations, in blocks that each run over the same positions."""

    xlabel: str
    ylabel: str
    values: Array
    positions: Array
    blocks: tuple[str, ...] = ("",)
    stamp: str = ""

    def tabulated(self) -> Numbers:
        """The matrix, with its rows and columns named by block and position."""
        names = [f"{block} {position:.6g}".strip() for block in self.blocks for position in self.positions]
        return Numbers(["", *names], [names], self.values)


@dataclass(frozen=True)
class ColourMap(_Figure):
    """A quantity over a plane. Each value colours the cell around its x and y; NaN is blank."""

    xlabel: str
    ylabel: str
    x: Array  # increasing
    y: Array
    values: Array  # [y, x]
    label: str = ""  # of the colour bar
    xscale: str = "linear"
    yscale: str = "linear"
    vmin: float | None = None
    vmax: float | None = None
    centre: float | None = None  # colours diverge from this value
    log: bool = False  # colours follow the logarithm
    negative: bool = False  # with `log`: negative values are red, not blank
    levels: tuple[float, ...] = ()  # one colour between each two of these
    contours: tuple[float, ...] = ()  # labelled lines at these values
    stamp: str = ""

    def tabulated(self) -> Numbers:
        """One row a cell."""
        x, y = np.meshgrid(self.x, self.y)
        return Numbers(["x", "y", "value"], [], np.column_stack([x.ravel(), y.ravel(), self.values.ravel()]))


Single = Plot | Heatmap | ColourMap


@dataclass(frozen=True)
class Panels(_Figure):
    """Several figures as one, in rows, with one legend."""

    parts: tuple[Single, ...]
    columns: int | None = None  # by default 2, 3 or 4, to suit their number
    stamp: str = ""

    def tabulated(self) -> Numbers:
        """The rows of each part in turn, after a column that names it. Columns of the same name are one."""
        tables = [part.tabulated() for part in self.parts]
        keys = [_distinct(table.header[len(table.texts) :]) for table in tables]
        positions = {key: position for position, key in enumerate(dict.fromkeys(key for own in keys for key in own))}
        panel_names: list[str] = []
        row_names: list[str] = []
        blocks = []
        for number, (part, table, own) in enumerate(zip(self.parts, tables, keys, strict=True), 1):
            count = len(table.values)
            panel_names += [part.name or str(number)] * count
            row_names += table.texts[0] if table.texts else [""] * count
            block = np.full((count, len(positions)), np.nan)
            block[:, [positions[key] for key in own]] = table.values
            blocks.append(block)
        names = [name for name, _ in positions]
        if any(row_names):
            return Numbers(["panel", "", *names], [panel_names, row_names], np.concatenate(blocks))
        return Numbers(["panel", *names], [panel_names], np.concatenate(blocks))


def _distinct(names: Sequence[str]) -> list[tuple[str, int]]:
    """Each name with the number of times that it has come before, since two sets may have one label."""
    seen: dict[str, int] = {}
    keys = []
    for name in names:
        keys.append((name, seen.get(name, 0)))
        seen[name] = seen.get(name, 0) + 1
    return keys


Description = Plot | Heatmap | ColourMap | Panels


def parts_of(description: Description) -> tuple[Single, ...]:
    """The panels of a figure, or else the figure itself."""
    return description.parts if isinstance(description, Panels) else (description,)
