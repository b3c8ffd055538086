"""Comparing two CSV files, and saying by how much they differ."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partonlab.arrays import Array

# Two numbers are equal within rounding if they differ by this part of their size, plus that of those around them.
RELATIVE_ROUNDING = 1e-6
_OF_SURROUNDINGS = 1e-9
# Within text, whole numbers are counts, names or dates, which no rounding changes.
_DECIMAL = re.compile(r"(-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+))")
_NOISE = 1e-13  # below this, two numbers in a sentence may both be the rounding errors of a quantity that is zero
_CONTEXT = 40  # characters quoted before a difference
_QUOTED = 160
# The names that the error of a column has, in figures and in tables.
_ERROR_NAMES = ("{}: sigma", "{}_error")


@dataclass(frozen=True)
class CsvTable:
    """Cells as text, by column. Two columns may have one name, so the key also counts those before it."""

    columns: dict[tuple[str, int], list[str]]
    length: int

    @staticmethod
    def read(content: bytes) -> "CsvTable":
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
        return CsvTable(columns, len(rows))

    def with_rows(self, rows: list[int]) -> "CsvTable":
        return CsvTable({key: [cells[row] for row in rows] for key, cells in self.columns.items()}, len(rows))

    def with_names_of(self, other: "CsvTable") -> "CsvTable":
        """Under the other's column names, if it has as many: a figure's columns are named after its sets."""
        if self.columns.keys() == other.columns.keys() or len(self.columns) != len(other.columns):
            return self
        return CsvTable(dict(zip(other.columns, self.columns.values(), strict=True)), self.length)

    def numbers(self, name: str) -> Array | None:
        """The first column of that name, if it holds numbers."""
        return as_numbers(self.columns[name, 0]) if (name, 0) in self.columns else None


def _number(cell: str) -> float | None:
    """An empty cell is NaN, and text is None."""
    try:
        return float(cell or "nan")
    except ValueError:
        return None


def as_numbers(cells: list[str]) -> Array | None:
    """None if any cell is text."""
    values = list(map(_number, cells))
    return None if None in values else np.array(values)


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Two texts, each short enough for a line: from shortly before their first difference, if they are long."""
    is_long = max(len(old), len(new)) > _QUOTED
    alike = next((n for n, (a, b) in enumerate(zip_longest(old, new)) if a != b), len(old))
    start = max(0, alike - _CONTEXT) if is_long else 0
    end = start + _QUOTED
    before, after = (f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}" for text in (old, new))
    return before, after


@dataclass(frozen=True)
class TableDifference:
    """How two tables differ beyond rounding, in words. It is false if they do not."""

    in_numbers: str = ""
    in_text: str = ""

    def __bool__(self) -> bool:
        return bool(self.in_numbers or self.in_text)

    def __str__(self) -> str:
        return ", and ".join(filter(None, [self.in_numbers, self.in_text]))


def _is_same_text(old: str, new: str, slack: float) -> bool:
    """Whether two texts are equal but for rounding in the numbers within them."""
    before = _DECIMAL.split(old)  # words and numbers in turn
    after = _DECIMAL.split(new)
    if before[::2] != after[::2]:
        return False
    old_numbers = np.array(before[1::2], float)
    new_numbers = np.array(after[1::2], float)
    return bool(np.allclose(old_numbers, new_numbers, slack * RELATIVE_ROUNDING, _NOISE))


def _surroundings(values: Array, size: Array) -> Array | float:
    """A column that changes sign has one scale. One that does not may fall steeply, so there neighbours set it."""
    if values.min() < 0 < values.max():
        return float(size.max())
    return np.asarray(sliding_window_view(np.pad(size, 1), 3).max(axis=1))


def _worst_change(old: Array, new: Array, slack: float) -> tuple[float, int]:
    """How much the most notable change of a column stands out, and its row. That is zero if all is rounding."""
    are_finite = np.isfinite(old) & np.isfinite(new)
    are_alike = are_finite | (np.isnan(old) & np.isnan(new)) | (old == new)
    if not are_alike.all():  # blank, ∞ and −∞ each equal only themselves
        return np.inf, int(are_alike.argmin())
    old = np.where(are_finite, old, 0)
    new = np.where(are_finite, new, 0)
    size = np.maximum(np.abs(old), np.abs(new))
    surroundings = _surroundings(old, size)
    with np.errstate(over="ignore"):
        change = np.abs(new - old)
    is_beyond_rounding = change > slack * (RELATIVE_ROUNDING * size + _OF_SURROUNDINGS * surroundings)
    # A cell that merely crosses zero has the largest relative change, but it is not the one worth naming.
    prominence = is_beyond_rounding * change / (np.maximum(size, surroundings) + np.finfo(float).tiny)
    return float(prominence.max()), int(prominence.argmax())


def _changed_cell(column: str, row: int, old: str, new: str) -> str:
    before, after = excerpts(old, new)
    return f"row {row + 1} of '{column}' is '{after}', not '{before}'"


def _changed_number(column: str, row: int, old: str, new: str) -> str:
    before = float(old or "nan")
    after = float(new or "nan")
    change = abs(after - before)
    if not np.isfinite(change):
        return _changed_cell(column, row, old, new)
    relative = change / max(abs(before), abs(after))
    return f"row {row + 1} of '{column}' changed by {change:.2g} ({relative:.2g} relative)"


def compare(old: CsvTable, new: CsvTable, slack: float = 1) -> TableDifference:
    """The worst number and the first text that differ by more than `slack` times rounding.

    Columns that `new` adds do not count.
    """
    if old.length != new.length and old.columns:
        return TableDifference(f"it has {new.length} rows, not {old.length}")
    worst = 0.0
    in_numbers = ""
    in_text = ""
    for key, before in old.columns.items():
        name = key[0]
        if key not in new.columns:
            return TableDifference(f"there is no column '{name}'")
        after = new.columns[key]
        if before == after:
            continue
        values = np.full((old.length, 2), np.nan)
        for row, cells in enumerate(zip(before, after, strict=True)):
            numbers = list(map(_number, cells))
            if None not in numbers:
                values[row] = numbers
            elif not in_text and not _is_same_text(*cells, slack):
                in_text = _changed_cell(name, row, *cells)
        prominence, row = _worst_change(values[:, 0], values[:, 1], slack)
        if prominence > worst:
            worst = prominence
            in_numbers = _changed_number(name, row, before[row], after[row])
    return TableDifference(in_numbers, in_text)


def error_of(table: CsvTable, name: str) -> Array | None:
    """The uncertainty that a table gives for a column, or else half the width of its band."""
    for error_name in ("sigma",) if name == "central" else _ERROR_NAMES:
        error = table.numbers(error_name.format(name))
        if error is not None:
            return error
    low = table.numbers(f"{name}: low")
    high = table.numbers(f"{name}: high")
    return None if low is None or high is None else (high - low) / 2


def _at_old_rows(values: Array | None, old: CsvTable, new: CsvTable) -> Array | None:
    """A column of `new` at the rows of `old`. A curve on other x is interpolated, and is NaN beyond its ends."""
    old_x = old.numbers("x")
    new_x = new.numbers("x")
    if values is None or old_x is None or new_x is None:
        return values if old.length == new.length else None
    if old.length == new.length and np.allclose(old_x, new_x, RELATIVE_ROUNDING, 0):
        return values
    drawn = np.isfinite(values)
    if drawn.sum() < 2 or not np.all(np.diff(new_x[drawn]) > 0):
        return None
    axis = np.log if min(old_x.min(), new_x.min()) > 0 else np.asarray
    return np.asarray(np.interp(axis(old_x), axis(new_x[drawn]), values[drawn], np.nan, np.nan))


def shift(old: CsvTable, new: CsvTable, column: str, error: Array) -> Array | None:
    """[row of `old`]: how far a column moved, over `error`. It is NaN where that is not defined."""
    return _scaled_change(old.numbers(column), _at_old_rows(new.numbers(column), old, new), error)


def _scaled_change(before: Array | None, after: Array | None, error: Array) -> Array | None:
    if before is None or after is None:
        return None
    # An error that is only rounding, as at x = 1, is no unit.
    usable = np.isfinite(before) & np.isfinite(after) & np.isfinite(error) & (error > 1e-9 * np.abs(before))
    change = np.full(len(error), np.nan)
    change[usable] = (after[usable] - before[usable]) / error[usable]
    return change


def largest_change(old: CsvTable, new: CsvTable) -> tuple[float, str] | None:
    """The most that a value, its error or an edge of its band moved, over its old error, and in words which it was.

    None if the rows do not correspond, or if no value with an error moved.
    """
    found = []
    for name, _ in old.columns:
        error = error_of(old, name)
        if error is None:
            continue
        new_error = _at_old_rows(error_of(new, name), old, new)
        changes = [
            (f"'{name}'", shift(old, new, name, error)),
            (f"the error of '{name}'", _scaled_change(error, new_error, error)),
            (f"the lower edge of '{name}'", shift(old, new, f"{name}: low", error)),
            (f"the upper edge of '{name}'", shift(old, new, f"{name}: high", error)),
        ]
        for what, change in changes:
            if change is not None and np.isfinite(change).any():
                found.append((float(np.nanmax(np.abs(change))), what))
    # A band that moves as a whole is said to move, although rounding may favour one of its edges.
    size, what = max(found, key=lambda pair: round(pair[0], 6), default=(0, ""))
    return (size, f"{what} moves by up to {size:.2g} times its error") if size > RELATIVE_ROUNDING else None
