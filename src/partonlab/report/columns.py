"""How a table's columns show on the page. Its data frame and its CSV file are not affected.

These are named tuples because they travel in a frame's `attrs`, which pandas writes as JSON.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from partonlab.report import numbers
from partonlab.report.text import format_value
from partonlab.sets.flavours import Flavour


class Label(NamedTuple):
    """A column that says what a row is about: a set, a flavour, a value of x or a bin."""

    column: str
    heading: str
    names: Mapping[Any, str] | None = None  # what to show in place of each value
    upto: str | None = None  # the column of a bin's upper edge
    digits: int = 4

    def sources(self) -> list[str]:
        """The frame's columns that it is made from."""
        return [self.column, self.upto] if self.upto else [self.column]

    def text(self, row: Mapping[str, Any]) -> str:
        """Its cell in a row of the frame."""
        if self.names and row[self.column] in self.names:
            return self.names[row[self.column]]
        ends = [plain_cell(row[name], self.digits) for name in self.sources() if name in row]
        return " – ".join(dict.fromkeys(ends))


class Number(NamedTuple):
    """A column of results. Text and yes or no pass through it as they are."""

    column: str
    heading: str
    error: str | None = None  # the column of its error, which then sets the digits
    interval: tuple[str, str] | None = None  # or those of the ends of its interval
    percent: bool = False  # the column holds fractions
    digits: int | None = None  # significant; by default 3, or 2 of a percentage, or 4 where an error is missing
    decimals: int | None = None  # in place of `digits`
    beside: str | None = None  # the column of a second number, shown in the same way after a slash
    names: Mapping[Any, str] | None = None  # what to show in place of each text

    def text(self, row: Mapping[str, Any]) -> str:
        """Its cell in a row of the frame."""
        value = row[self.column]
        if not isinstance(value, float):
            return (self.names or {}).get(value) or plain_cell(value)
        if self.beside is not None and not math.isnan(value):
            first = self._replace(beside=None)
            return f"{first.text(row)}/{first._replace(column=self.beside).text(row)}"
        if self.error is not None and row.get(self.error) is not None:
            return numbers.with_error(value, row[self.error], self.percent, self.digits or 4)
        if self.interval is not None and all(row.get(end) is not None for end in self.interval):
            low, high = (row[end] for end in self.interval)
            return numbers.with_interval(value, low, high, self.percent, self.digits or 4)
        if self.decimals is not None:
            text = numbers.fixed(100 * value if self.percent else value, self.decimals)
            return f"{text}%" if self.percent and text != numbers.MISSING else text
        if self.percent:
            return numbers.percentage(value, self.digits or 2)
        return numbers.rounded(value, self.digits or 3)


class TableLayout(NamedTuple):
    """The columns that the page shows, in order."""

    show: list[Label | Number]
    across: Label | None  # the values of this column become headings, which makes a list a grid
    made_for: list[str]  # the frame's columns; a frame that has been given others shows as it is


def plain_cell(value: Any, digits: int = 4) -> str:
    """A cell of which nothing is known but its type."""
    if isinstance(value, float):
        return numbers.rounded(value, digits, keep_zeros=False)
    if type(value) is int:
        return str(value).replace("-", "−")
    return format_value(value)


def flavour_label(flavours: Iterable[Flavour], column: str = "flavour", heading: str = "Flavour") -> Label:
    """A column of flavours' names, typeset."""
    return Label(column, heading, {flavour.name: f"${flavour.tex}$" for flavour in flavours})
