"""From a data frame to the text of the cells that a page shows, in sheets that fit its width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from partonlab.report.columns import Label, Number, TableLayout, plain_cell
from partonlab.report.numbers import MISSING
from partonlab.report.text import printed_length

if TYPE_CHECKING:
    import pandas as pd

# Larger tables are cut short on the page; the CSV file is whole.
SHOWN_ROWS = 60
SHOWN_COLUMNS = 24
# Widths are counted in digits of the widest common font. This many fit in a window of 1200 px.
_PAGE_WIDTH = 103
_PADDING = 2.1
# Text that is longer than this wraps between words, and a word that is longer than that is broken.
WRAPS_FROM = 18
BREAKS_FROM = 30


@dataclass(frozen=True)
class Column:
    """One column as it is shown."""

    heading: str
    cells: list[str]
    is_numeric: bool
    group: str = ""  # a heading above its own, which it shares with its neighbours

    @property
    def width(self) -> float:
        """The least room that it can do with."""
        widths = [_longest_word(self.heading)]
        for cell in self.cells:
            length = printed_length(cell)
            wraps = not self.is_numeric and length > WRAPS_FROM
            widths.append(max(WRAPS_FROM, _longest_word(cell)) if wraps else length)
        return max(widths) + _PADDING

    @property
    def full_heading(self) -> str:
        return f"{self.group}: {self.heading}" if self.group else self.heading


Sheet = list[Column]


def _longest_word(text: str) -> float:
    """Headings are bold, which is a tenth wider."""
    lengths = [printed_length(word) for word in text.split()] if "$" not in text else [printed_length(text)]
    longest = max(lengths, default=0)
    return WRAPS_FROM if longest > BREAKS_FROM else 1.1 * longest


def _is_numeric(values: Sequence[Any]) -> bool:
    return any(type(value) is int or (isinstance(value, float) and not math.isnan(value)) for value in values)


def _folded(labels: Sheet, results: Sheet) -> list[Sheet]:
    """The fewest sheets, of about equal width, that each fit the page. Each starts with the labels."""
    room = _PAGE_WIDTH - sum(column.width for column in labels)
    units: list[Sheet] = []  # a group stays together if it can
    for name, members in groupby(results, lambda column: column.group):
        group = list(members)
        fits = sum(column.width for column in group) <= room
        units += [group] if name and fits else [[column] for column in group]
    widths = [max(sum(column.width for column in unit), _longest_word(unit[0].group) + _PADDING) for unit in units]
    for count in range(1, len(units) + 1):
        size = math.ceil(len(units) / count)
        starts = range(0, len(units), size)
        if size == 1 or all(sum(widths[start : start + size]) <= room for start in starts):
            return [labels + [column for unit in units[start : start + size] for column in unit] for start in starts]
    return [labels]


def _extent(shown_rows: range, rows: int, columns: int) -> str:
    """What the page leaves out."""
    parts = []
    if shown_rows.step > 1:
        parts.append(f"one in {shown_rows.step} of the {rows} rows")
    elif len(shown_rows) < rows:
        parts.append(f"the first {len(shown_rows)} of {rows} rows")
    if columns > SHOWN_COLUMNS:
        parts.append(f"the first {SHOWN_COLUMNS} of {columns} columns")
    return f"Showing {' and '.join(parts)}." if parts else ""


def _rows_to_show(labels: "pd.DataFrame", most: int) -> range:
    """The first rows; but of a scan over x, say, rows spread over all of it."""
    is_scan = labels.shape[1] > 0 and labels.dtypes.iloc[-1].kind == "f"
    if is_scan and len(labels) > most:
        return range(0, len(labels), math.ceil(len(labels) / most))
    return range(min(len(labels), most))


def _column(shown: Label | Number, rows: Sequence[dict[str, Any] | None], heading: str, group: str = "") -> Column:
    """The cells of one column. A row is None where a grid has no entry."""
    cells = [MISSING if row is None else shown.text(row) for row in rows]
    is_named = isinstance(shown, Label) and bool(shown.names)
    is_numeric = not is_named and _is_numeric([row[shown.column] for row in rows if row is not None])
    return Column(heading, cells, is_numeric, group)


def _records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """The rows, with Python's own types of number."""
    return list(frame.to_dict("records"))


def _plain_heading(name: Any) -> str:
    text = plain_cell(name)
    return text if "$" in text else text.replace("_", " ")


def plain_sheets(frame: "pd.DataFrame", label_count: int, most_rows: int) -> tuple[list[Sheet], str]:
    """A frame as it is, and what was left out. Its first `label_count` columns say what a row is about."""
    shown = frame.iloc[:most_rows, :SHOWN_COLUMNS]
    columns = []
    for name, series in shown.items():
        # The last level of a column's name is its heading, and any others are that of its group.
        levels = [_plain_heading(level) for level in (name if isinstance(name, tuple) else [name]) if level != ""]
        *group, heading = levels or [""]
        values = series.tolist()
        columns.append(Column(heading, list(map(plain_cell, values)), _is_numeric(values), " ".join(group)))
    return _folded(columns[:label_count], columns[label_count:]), _extent(range(len(shown)), *frame.shape)


def _list_sheets(frame: "pd.DataFrame", show: list[Label | Number], most_rows: int) -> tuple[list[Sheet], str]:
    """One row of the frame to a row of the page."""
    label_count = next((position for position, shown in enumerate(show) if isinstance(shown, Number)), 1)
    positions = _rows_to_show(frame[[shown.column for shown in show[:label_count]]], most_rows)
    rows = _records(frame.iloc[list(positions)])
    columns = [_column(shown, rows, shown.heading) for shown in show[:SHOWN_COLUMNS]]
    return _folded(columns[:label_count], columns[label_count:]), _extent(positions, len(frame), len(show))


def _grid_sheets(
    frame: "pd.DataFrame", show: list[Label | Number], across: Label, most_rows: int
) -> tuple[list[Sheet], str]:
    """One row for each value of the labels, and the numbers once for each value of `across`."""
    labels = [shown for shown in show if isinstance(shown, Label) and shown.column != across.column]
    results = [shown for shown in show if isinstance(shown, Number)]

    def numbered(keys: list[Any]) -> Any:
        """For each row, the number of its combination of these keys, in order of first appearance."""
        return frame.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()

    def keys_of(columns: list[Label]) -> list[Any]:
        return [frame[name] for label in columns for name in label.sources() if name in frame]

    # Two sets may have one label. Counting repeats gives the second a row of its own, so that nothing is hidden.
    repeat = frame.groupby(keys_of([*labels, across]), sort=False, dropna=False).cumcount()
    row_of = numbered([*keys_of(labels), repeat])
    column_of = numbered(keys_of([across]))
    row_starts = frame.groupby(row_of).head(1)
    column_starts = frame.groupby(column_of).head(1)

    positions = _rows_to_show(row_starts[[label.column for label in labels]], most_rows)
    label_rows = _records(row_starts.iloc[list(positions)])
    columns = []
    for number, start in enumerate(_records(column_starts.head(SHOWN_COLUMNS))):
        inside = (column_of == number) & (row_of % positions.step == 0) & (row_of < positions.stop)
        entries = dict(zip(row_of[inside].tolist(), _records(frame[inside]), strict=True))
        rows = [entries.get(position) for position in positions]
        name = across.text(start)
        if len(results) == 1:
            columns.append(_column(results[0], rows, name, group=results[0].heading))
        else:
            columns += [_column(shown, rows, shown.heading, group=name) for shown in results]
    label_columns = [_column(label, label_rows, label.heading) for label in labels]
    extent = _extent(positions, len(row_starts), len(column_starts) * len(results))
    return _folded(label_columns, columns[:SHOWN_COLUMNS]), extent


def laid_out_sheets(frame: "pd.DataFrame", layout: TableLayout, most_rows: int) -> tuple[list[Sheet], str]:
    """A frame as its provider wants it shown, and what was left out."""
    show = [shown for shown in layout.show if shown.column in frame]
    if layout.across is None or layout.across.column not in frame:
        return _list_sheets(frame, show, most_rows)
    return _grid_sheets(frame, show, layout.across, most_rows)
