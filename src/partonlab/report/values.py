"""One cell of a table, for a sentence."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from partonlab.errors import InputError, did_you_mean
from partonlab.report.blocks import Note, flat_with_layout
from partonlab.report.columns import Label, Number, TableLayout

_ROWS_LISTED = 8


@dataclass(frozen=True)
class Value:
    text: str  # with its error, rounded as in the table
    cells: dict[str, Any]  # what the text is made from, with every digit
    macro: str | None


def _labels_of(frame: pd.DataFrame, layout: TableLayout | None, column: str) -> list[Label]:
    """The columns that say what a row is about, in the table's order."""
    if layout is None:
        return [Label(name, name) for name in frame if name != column]
    shown = {each.column: each for each in (*layout.show, layout.across) if isinstance(each, Label)}
    is_text = frame.dtypes.map(pd.api.types.is_string_dtype)
    return [shown.get(name, Label(name, name)) for name in frame if name != column and (name in shown or is_text[name])]


def _is_named(wanted: Any, label: Label, row: Mapping[str, Any]) -> bool:
    """By the cell's text, as the file or the page has it, or by its number."""
    cell = row[label.column]
    if isinstance(cell, float) and type(wanted) in (int, float):
        return math.isclose(cell, wanted, rel_tol=1e-9) or float(f"{cell:.{label.digits}g}") == wanted
    return str(wanted) in (str(cell), label.text(row))


def _picked(rows: list[dict[str, Any]], labels: list[Label], wanted: Sequence[Any]) -> list[dict[str, Any]]:
    """The rows that have these labels. Their order counts only if it must, as for the flavours [g, u] and [u, g]."""

    def has_all(row: dict[str, Any]) -> bool:
        return all(sum(_is_named(each, label, row) for label in labels) >= n for each, n in Counter(wanted).items())

    def has_in_order(row: dict[str, Any]) -> bool:
        remaining = iter(labels)
        return all(any(_is_named(each, label, row) for label in remaining) for each in wanted)

    found = list(filter(has_all, rows))
    return list(filter(has_in_order, found)) or found


def _style_of(column: str, layout: TableLayout | None) -> Number:
    for shown in layout.show if layout else ():
        if isinstance(shown, Number) and column in (shown.column, shown.beside):
            return shown._replace(column=column, beside=None)
        if isinstance(shown, Number) and column == shown.error:
            return Number(column, "", percent=shown.percent, digits=2)
    return Number(column, "", digits=4)


def value_of(table: Any, column: str, row: Sequence[Any], macro: str | None) -> Value:
    """The cell of `column` in the one row that has the labels `row`."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise InputError(
            table.text if isinstance(table, Note) else "A value must be `of` an action that gives a table."
        )
    frame, layout = flat_with_layout(pd.DataFrame(table) if table.ndim == 1 else table)
    if column not in frame or not frame.columns.is_unique:
        raise InputError(f"The table has no one column '{column}'.{did_you_mean(column, frame.columns)}")
    if not all(isinstance(each, str | int | float) for each in row):
        raise InputError("`row` is a list of labels, such as [Efficient, g].")
    labels = _labels_of(frame, layout, column)
    rows = list(frame.to_dict("records"))
    found = _picked(rows, labels, row)
    if len(found) != 1:
        names = [
            ", ".join(Label(each.column, "").text(own) for each in labels) for own in (found or rows)[:_ROWS_LISTED]
        ]
        raise InputError(
            f"`row=[{', '.join(map(str, row))}]` must pick one row, and picks {len(found)}. "
            f"The rows start: [{'], ['.join(names)}]."
        )
    style = _style_of(column, layout)
    cells = {name: found[0][name] for name in (column, style.error, *(style.interval or ())) if name in found[0]}
    if pd.isna(cells[column]):
        raise InputError(f"'{column}' is blank in that row, so a sentence cannot quote it.")
    return Value(style.text(found[0]), cells, macro)
