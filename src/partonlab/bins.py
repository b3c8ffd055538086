"""The bins of an observable, as tables and figures show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from partonlab.arrays import Array

# Positive edges that span more than this factor get a logarithmic axis.
_LOGARITHMIC_SPAN = 8
# More panels than this could not be read, so such bins are drawn against their numbers.
_MOST_SLICES = 48
# The column of a joined observable that says which argument of `join` a bin came from.
PART = "part"


@dataclass(frozen=True)
class Dimension:
    """One variable in which an observable is binned."""

    name: str  # for the columns of tables
    label: str  # for an axis
    limits: Array  # [bin, low and high]; the two are equal for a point, as in DIS

    @property
    def is_points(self) -> bool:
        return np.array_equal(self.limits[:, 0], self.limits[:, 1])

    @property
    def is_constant(self) -> bool:
        return bool((self.limits == self.limits[0]).all())

    @property
    def is_ordered(self) -> bool:
        """Whether each bin lies beyond the one before, all in one direction."""
        steps = np.diff(self.limits.mean(axis=1))
        return bool((steps > 0).all() or (steps < 0).all())

    @property
    def is_distinct(self) -> bool:
        """Whether no two bins have the same centre."""
        return len(np.unique(self.limits.mean(axis=1))) == len(self.limits)

    @property
    def spacing(self) -> str:
        lowest = self.limits.min()
        return "log" if lowest > 0 and self.limits.max() > _LOGARITHMIC_SPAN * lowest else "linear"

    def columns(self) -> dict[str, Array]:
        low, high = self.limits.T
        return {self.name: low} if self.is_points else {f"{self.name}_low": low, f"{self.name}_high": high}

    def selected(self, positions: Array) -> "Dimension":
        return replace(self, limits=self.limits[positions])

    def describe(self, position: int) -> str:
        low, high = self.limits[position]
        return f"{self.label} = {low:g}" if low == high else f"{self.label} from {low:g} to {high:g}"


@dataclass(frozen=True)
class Slice:
    """Bins that differ in one variable, and so can be drawn against it."""

    title: str  # what they have in common
    positions: Array  # among the observable's bins
    axis: Dimension  # with their own limits only


@dataclass(frozen=True)
class Bins:
    """`centres` and `edges` are for drawing on one axis, and may be only the bins' numbers.

    The physical limits, where they are known, are in `dimensions`.
    """

    columns: dict[str, Array]  # what identifies a bin in a table
    x_label: str
    y_label: str
    centres: Array
    edges: Array | None = None  # [bin, low and high]; without them the bins are points on a curve
    spacing: str = "linear"  # or log
    dimensions: tuple[Dimension, ...] = ()
    widths: Array | None = None  # what a grid has divided each bin by
    is_numbered: bool = False  # `centres` are only the bins' numbers

    @staticmethod
    def numbered(count: int, y_label: str, columns: dict[str, Array]) -> "Bins":
        """Bins that are drawn against their numbers, from 1."""
        numbers = np.arange(1.0, count + 1)
        return Bins(columns, "bin", y_label, numbers, numbers[:, None] + [-0.5, 0.5], is_numbered=True)

    @staticmethod
    def with_limits(dimensions: Sequence[Dimension], y_label: str, widths: Array | None) -> "Bins":
        """On their own axis if they are intervals of one variable, in order; otherwise against their numbers."""
        columns = {name: column for dimension in dimensions for name, column in dimension.columns().items()}
        first = dimensions[0]
        low, high = first.limits.T
        bins = Bins.numbered(len(low), y_label, columns)
        if len(dimensions) == 1 and len(low) > 1 and (low < high).all() and first.is_ordered:
            bins = Bins(columns, first.label, y_label, first.limits.mean(axis=1), first.limits, first.spacing)
        return replace(bins, dimensions=tuple(dimensions), widths=widths)

    def __len__(self) -> int:
        return len(self.centres)

    def selected(self, positions: Array) -> "Bins":
        """Some of the bins, in the order given."""
        columns = {name: column[positions] for name, column in self.columns.items()}
        if self.edges is None:
            return replace(self, columns=columns, centres=self.centres[positions])
        if not self.dimensions:
            return Bins.numbered(len(positions), self.y_label, columns)
        dimensions = [dimension.selected(positions) for dimension in self.dimensions]
        widths = None if self.widths is None else self.widths[positions]
        return replace(Bins.with_limits(dimensions, self.y_label, widths), columns=columns)

    def slices(self) -> list[Slice]:
        """For bins that have limits but no one axis: the groups that each have one. Empty if there are none.

        As in PineAPPL, the earlier variables name a slice and a later one is its axis, unless that gives too many.
        """
        if not self.is_numbered or not self.dimensions:
            return []
        choices = [(self.dimensions[:position], axis) for position, axis in enumerate(self.dimensions)]
        choices.append((self.dimensions[1:], self.dimensions[0]))
        for fixed, axis in choices:
            slices = self._sliced(fixed, axis)
            # A panel should hold two bins on average, each in a place of its own.
            are_few = len(slices) <= min(_MOST_SLICES, len(self) / 2)
            if are_few and all(piece.axis.is_distinct for piece in slices):
                return slices
        return []

    def _sliced(self, fixed: Sequence[Dimension], axis: Dimension) -> list[Slice]:
        """The bins of each part that have the same limits in the `fixed` variables."""
        groups: dict[str, list[int]] = {}
        for position in range(len(self)):
            names = [str(self.columns[PART][position])] if PART in self.columns else []
            names += [dimension.describe(position) for dimension in fixed]
            groups.setdefault(", ".join(names), []).append(position)
        return [Slice(title, np.array(own), axis.selected(np.array(own))) for title, own in groups.items()]

    def describe(self, position: int) -> str:
        return f"bin {position + 1}" if self.is_numbered else f"{self.x_label} = {self.centres[position]:.4g}"

    def index(self) -> dict[str, Array]:
        """The first columns of a table with one row a bin."""
        return {"bin": np.arange(1, len(self) + 1)} | self.columns


class Binned(Protocol):
    """An observable, as far as a figure is concerned."""

    label: str

    @property
    def bins(self) -> Bins: ...
