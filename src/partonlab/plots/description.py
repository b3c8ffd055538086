"""A figure as plain data, so that any process can draw it and its numbers can be saved beside it."""

import csv
import io
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.report.text import as_cell


@dataclass(frozen=True)
class Curve:
    label: str
    x: Array
    y: Array
    colour: int = 0
    band: tuple[Array, Array] | None = None  # shaded, or error bars for `points`
    sigma: Array | None = None  # dashed lines at y ± sigma
    dash: int = 0
    style: str = "line"  # line, points or bins
    edges: Array | None = None  # [bin, low and high], for `bins`

    def columns(self) -> dict[str, Array]:
        found = {self.label: self.y}
        if self.band is not None:
            found |= {f"{self.label}: low": self.band[0], f"{self.label}: high": self.band[1]}
        return found if self.sigma is None else found | {f"{self.label}: sigma": self.sigma}


@dataclass(frozen=True)
class Bundle:
    """Many faint curves, one a member."""

    label: str
    x: Array
    ys: Array
    members: Array
    colour: int = 0

    def columns(self) -> dict[str, Array]:
        return {f"{self.label}: member {member}": y for member, y in zip(self.members, self.ys, strict=True)}


@dataclass(frozen=True)
class Plot:
    name: str  # ends the file's name
    title: str
    caption: str
    xlabel: str
    ylabel: str
    layers: tuple[Curve | Bundle, ...]
    xscale: str = "linear"
    yscale: str = "linear"
    ymin: float | None = None
    ymax: float | None = None
    reference: float | None = None  # a horizontal line
    frame_middle: bool = False  # choose the y range from the middle of the x axis, as ratios diverge at its ends
    margin: float = 0  # beyond the outermost x
    categories: tuple[str, ...] = ()  # names for x = 0, 1, …
    stamp: str = ""

    def numbers(self) -> bytes:
        """One column a quantity. Layers on other x values follow in further rows."""
        names = [name for layer in self.layers for name in layer.columns()]
        tables: dict[bytes, Array] = {}
        first = 1
        for layer in self.layers:
            table = tables.setdefault(layer.x.tobytes(), np.full((len(layer.x), 1 + len(names)), np.nan))
            values = list(layer.columns().values())
            table[:, 0], table[:, first : first + len(values)] = layer.x, np.transpose(values)
            first += len(values)
        rows = np.concatenate(list(tables.values()))
        if self.categories:
            return _csv(["", *names], rows[:, 1:], [self.categories[round(x)] for x in rows[:, 0]])
        return _csv(["x", *names], rows)


@dataclass(frozen=True)
class Heatmap:
    """A matrix of correlations, in blocks that each run over the same positions."""

    name: str
    title: str
    caption: str
    xlabel: str
    ylabel: str
    values: Array
    positions: Array
    blocks: tuple[str, ...] = ("",)
    stamp: str = ""

    def numbers(self) -> bytes:
        names = [f"{block} {position:.6g}".strip() for block in self.blocks for position in self.positions]
        return _csv(["", *names], self.values, names)


Description = Plot | Heatmap


def _csv(header: list[str], rows: Array, index: list[str] | None = None) -> bytes:
    text, pattern = io.StringIO(), ",".join(["%.8g"] * rows.shape[1])
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_cell, header))
    for position, row in enumerate(rows.tolist()):
        cells = (pattern % tuple(row)).replace("nan", "").split(",")
        writer.writerow([as_cell(index[position]), *cells] if index else cells)
    return text.getvalue().encode()
