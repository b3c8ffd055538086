"""The size of a change between two tables, in units of the error that they give."""

import numpy as np

from partonlab.app.verdicts.tables import RELATIVE_ROUNDING, Table, compare
from partonlab.arrays import Array

# The names that the error of a column has, in figures and in tables.
_ERROR_NAMES = ("{}: sigma", "{}_error")


def error_of(table: Table, name: str) -> Array | None:
    """The uncertainty that a table gives for a column, or else half the width of its band."""
    for error_name in ("sigma",) if name == "central" else _ERROR_NAMES:
        error = table.numbers(error_name.format(name))
        if error is not None:
            return error
    low = table.numbers(f"{name}: low")
    high = table.numbers(f"{name}: high")
    return None if low is None or high is None else (high - low) / 2


def with_names_of(table: Table, other: Table) -> Table:
    """The table under the other's column names, if it has as many: a figure's columns are named after its sets."""
    if table.columns.keys() == other.columns.keys() or len(table.columns) != len(other.columns):
        return table
    return Table(dict(zip(other.columns, table.columns.values(), strict=True)), table.length)


def _at_old_rows(values: Array | None, old: Table, new: Table) -> Array | None:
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


def shift(old: Table, new: Table, column: str, error: Array) -> Array | None:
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


def largest_change(old: Table, new: Table) -> tuple[float, str] | None:
    """The most that a value, its error or an edge of its band moved, over its old error, and in words which it was.

    None if the rows do not correspond, or if no value has an error.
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
    return max(found, key=lambda pair: round(pair[0], 6), default=None)


def in_words(largest: tuple[float, str]) -> str:
    size, what = largest
    return f"{what} moves by up to {size:.2g} times its error"


def size_of_change(old: Table, new: Table, slack: float = 1) -> str:
    """The verdict of `compare`, with the change in units of the error where there is one."""
    _, text = compare(old, new, slack)
    largest = largest_change(old, new)
    return text if largest is None or largest[0] < RELATIVE_ROUNDING else f"{text}; {in_words(largest)}"
