"""The pieces that a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from partonlab.report.columns import Label, Number, TableLayout
from partonlab.report.sheets import SHOWN_ROWS, Sheet, laid_out_sheets, plain_sheets
from partonlab.report.text import as_cell


@dataclass(frozen=True)
class Text:
    """Shown as it is, apart from mathematics between dollars."""

    text: str


@dataclass(frozen=True)
class Note:
    """A sentence or two set off in a box."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class WrittenFile:
    """A result for another program. It goes into files/, and the page shows only its `note`."""

    name: str
    content: bytes
    numbers: pd.DataFrame  # by which a rerun compares it
    note: str = ""


@dataclass(frozen=True)
class FigureBlock:
    """A figure that has been drawn."""

    name: str
    caption: str
    files: dict[str, bytes]  # by extension: png first, then other formats and csv
    is_wide: bool = False  # takes the page's whole width
    warnings: tuple[str, ...] = ()  # about its drawing, for the terminal
    own_caption: str | None = None  # the template's, in Markdown


@dataclass(frozen=True)
class TableBlock:
    """A table as the page shows it, and whole as CSV."""

    name: str
    caption: str
    sheets: list[Sheet]  # more than one if it is too wide for the page
    extent: str  # says what the sheets leave out
    csv: bytes
    own_caption: str | None = None  # the template's, in Markdown

    @staticmethod
    def of(name: str, frame: pd.DataFrame, remark: str = "") -> "TableBlock":
        """The block for a frame, with the caption and the layout that `table` gave it."""
        caption = f"{frame.attrs.get('caption', '')} {remark}".strip()
        return TableBlock(name, caption, *sheets_of(frame, SHOWN_ROWS), _csv(_flattened(frame)))


def flat_with_layout(frame: pd.DataFrame) -> tuple[pd.DataFrame, TableLayout | None]:
    """The frame as its CSV file has it, and the layout that `table` gave it, if that still suits it."""
    layout = frame.attrs.get("layout")
    flat = _flattened(frame)
    suits = isinstance(layout, TableLayout) and layout.made_for == list(flat.columns) and flat.columns.is_unique
    return flat, layout if suits and len(flat) else None


def sheets_of(frame: pd.DataFrame, most_rows: int) -> tuple[list[Sheet], str]:
    """The text of a frame's cells, and a sentence on what is left out."""
    flat, layout = flat_with_layout(frame)
    if layout:
        return laid_out_sheets(flat, layout, most_rows)
    return plain_sheets(_without_index(frame), max(1, flat.shape[1] - frame.shape[1]), most_rows)


def _without_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index as columns, unless that only counts the rows."""
    if isinstance(frame.index, pd.RangeIndex) and not frame.index.name:
        return frame
    return frame.reset_index(allow_duplicates=True)


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame without its index, and with text for every heading."""
    frame = _without_index(frame)
    header = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    flat = frame.set_axis(header, axis="columns")
    flat.attrs = {}  # pandas would copy them for every column that is looked at
    return flat


def _csv(flat: pd.DataFrame) -> bytes:
    """Every digit, and no cell that a spreadsheet would run."""
    safe = flat.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_cell))
    text: str = safe.to_csv(index=False, header=list(map(as_cell, flat.columns)), lineterminator="\n")
    return text.encode()


# A plain string is Markdown.
Block: TypeAlias = str | Text | Note | FigureBlock | TableBlock


def headings_of(blocks: Sequence[Block]) -> dict[str, str]:
    """Such as "Figure 2", for each figure and table by its name. One that is shown twice has its first number."""
    headings: dict[str, str] = {}
    for word, kind in (("Figure", FigureBlock), ("Table", TableBlock)):
        for number, block in enumerate((block for block in blocks if isinstance(block, kind)), 1):
            headings.setdefault(block.name, f"{word} {number}")
    return headings


@dataclass(frozen=True)
class Colophon:
    """How the report was made."""

    runcard: str
    inputs: list[tuple[str, int, str]]  # name, number of files, checksum
    versions: dict[str, str]
    archive: bytes


@dataclass(frozen=True)
class Report:
    """All that a page shows, but for its colophon."""

    title: str
    byline: list[str]
    blocks: list[Block] = field(default_factory=list)


def table(columns: Any, caption: str, show: Sequence[Label | Number] = (), across: Label | None = None) -> pd.DataFrame:
    """A data frame with a caption, and with the way to `show` it on the page.

    Without `show`, the page has every column under its own name. With `across`, the values of that column become
    headings, so that a long list shows as a grid. The frame and its CSV file are the same either way.
    """
    frame = pd.DataFrame(columns)
    frame.attrs = {"caption": caption}
    if show:
        frame.attrs["layout"] = TableLayout(list(show), across, list(_flattened(frame).columns))
    return frame
