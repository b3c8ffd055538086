"""Comparing two CSV files, and saying by how much they differ."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partonlab.arrays import Array

# Two numbers are equal within rounding if they differ by this part of their size, plus that of those around them.
RELATIVE_ROUNDING = 1e-6
_OF_SURROUNDINGS = 1e-9


@dataclass(frozen=True)
class Table:
    """Cells as text, by column. Two columns may have one name, so the key also counts those before it."""

    columns: dict[tuple[str, int], list[str]]
    length: int

    @staticmethod
    def read(content: bytes) -> "Table":
        """Whatever the content: a damaged file only gives a table that differs."""
        text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        try:
            header, *rows = list(csv.reader(io.StringIO(text))) or [[]]
        except csv.Error:  # a cell of more than 128 kB
            header, *rows = [[line] for line in text.splitlines()]
        width = max(map(len, (header, *rows)))
        columns = {}
        counts: dict[str, int] = {}
        for position in range(width):
            name, *cells = (row[position] if position < len(row) else "" for row in (header, *rows))
            counts[name] = counts.get(name, -1) + 1
            columns[name, counts[name]] = cells
        return Table(columns, len(rows))

    def without(self, is_left_out: Callable[[str], bool]) -> "Table":
        return Table({key: cells for key, cells in self.columns.items() if not is_left_out(key[0])}, self.length)

    def with_rows(self, rows: list[int]) -> "Table":
        return Table({key: [cells[row] for row in rows] for key, cells in self.columns.items()}, len(rows))

    def with_rows_of(self, other: "Table") -> "Table":
        """Only the rows whose first cell is also one of `other`'s."""
        known = set(next(iter(other.columns.values()), []))
        return self.with_rows([row for row, cell in enumerate(next(iter(self.columns.values()), [])) if cell in known])

    def numbers(self, name: str) -> Array | None:
        """The first column of that name, if it holds numbers."""
        return as_numbers(self.columns[name, 0]) if (name, 0) in self.columns else None


def as_numbers(cells: list[str]) -> Array | None:
    """Empty cells are NaN."""
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def _surroundings(values: Array, size: Array) -> Array | float:
    """A column that changes sign has one scale. One that does not may fall steeply, so there neighbours set it."""
    if values.min() < 0 < values.max():
        return float(size.max())
    return np.asarray(sliding_window_view(np.pad(size, 1), 3).max(axis=1))


def _first_unlike_cell(before: list[str], after: list[str], old: Array | None, new: Array | None) -> int | None:
    """The first row that no rounding can explain: other text, or another of blank, ∞, −∞ and a finite number."""
    if old is None or new is None:
        return next(row for row, cell in enumerate(before) if cell != after[row])
    are_alike = (np.isfinite(old) & np.isfinite(new)) | (np.isnan(old) & np.isnan(new)) | (old == new)
    return None if are_alike.all() else int(are_alike.argmin())


def compare(old: Table, new: Table, slack: float = 1) -> tuple[bool, str]:
    """Whether they are equal within `slack` times rounding, and the verdict. Columns that `new` adds do not count."""
    if old.length != new.length and old.columns:
        return False, f"different: {new.length} rows, not {old.length}"
    worst = 0.0
    size_of_worst = ""
    unlike = ""
    for key, before in old.columns.items():
        name = key[0]
        if key not in new.columns:
            unlike = unlike or f"there is no column '{name}'"
            continue
        after = new.columns[key]
        if before == after or not before:
            continue
        old_values = as_numbers(before)
        new_values = as_numbers(after)
        row = _first_unlike_cell(before, after, old_values, new_values)
        if row is not None:
            unlike = unlike or f"row {row + 1} of '{name}' is '{after[row]:.80}', not '{before[row]:.80}'"
        if old_values is None or new_values is None:
            continue

        are_finite = np.isfinite(old_values) & np.isfinite(new_values)
        old_values = np.where(are_finite, old_values, 0)
        new_values = np.where(are_finite, new_values, 0)
        size = np.maximum(np.abs(old_values), np.abs(new_values))
        surroundings = _surroundings(old_values, size)
        with np.errstate(over="ignore"):
            change = np.abs(new_values - old_values)
        is_beyond_rounding = change > slack * (RELATIVE_ROUNDING * size + _OF_SURROUNDINGS * surroundings)
        # A cell that merely crosses zero has the largest relative change, but it is not the one worth naming.
        prominence = is_beyond_rounding * change / (np.maximum(size, surroundings) + np.finfo(float).tiny)
        row = int(prominence.argmax())
        if is_beyond_rounding.any() and prominence[row] >= worst:
            worst = float(prominence[row])
            relative = change[row] / size[row]
            size_of_worst = f"by {change[row]:.2g} ({relative:.2g} relative) in row {row + 1} of '{name}'"

    if size_of_worst:
        return False, f"different {size_of_worst}" + (f", and {unlike}" if unlike else "")
    return (False, f"different: {unlike}") if unlike else (True, "equal within rounding")


def compare_tables(old: bytes, new: bytes, slack: float = 1) -> tuple[bool, str]:
    """`compare`, for the contents of two files."""
    return compare(Table.read(old), Table.read(new), slack)
