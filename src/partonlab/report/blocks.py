"""The pieces that a report is made of."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from partonlab.report.text import as_cell

# Longer tables are cut short on the page; the download is whole.
SHOWN_ROWS, SHOWN_COLUMNS = 60, 24


@dataclass(frozen=True)
class Text:
    """Shown as it is, apart from mathematics between dollars."""

    text: str


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class FigureBlock:
    name: str
    caption: str
    files: dict[str, bytes]  # by extension: png first, then other formats and csv


@dataclass(frozen=True)
class TableBlock:
    name: str
    caption: str
    header: list[str]
    rows: list[list[Any]]  # those shown
    shape: tuple[int, int]
    csv: bytes

    @staticmethod
    def of(name: str, frame: pd.DataFrame, remark: str = "") -> "TableBlock":
        caption = f"{frame.attrs.get('caption', '')} {remark}".strip()
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
            frame = frame.reset_index(allow_duplicates=True)
        header = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
        shown = frame.iloc[:SHOWN_ROWS, :SHOWN_COLUMNS].astype(object).to_numpy().tolist()
        safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_cell))
        text = safe.to_csv(index=False, header=list(map(as_cell, header)), lineterminator="\n")
        return TableBlock(name, caption, header[:SHOWN_COLUMNS], shown, frame.shape, text.encode())

    @property
    def extent(self) -> str:
        rows, columns = self.shape
        cut = [f"{SHOWN_ROWS} of {rows} rows"] * (rows > SHOWN_ROWS) + [f"{SHOWN_COLUMNS} of {columns} columns"] * (
            columns > SHOWN_COLUMNS
        )
        return f"First {' and '.join(cut)}." if cut else ""


# A plain string is Markdown.
Block: TypeAlias = str | Text | Note | FigureBlock | TableBlock


@dataclass(frozen=True)
class Colophon:
    """How the report was made."""

    runcard: str
    inputs: list[tuple[str, int, str]]  # name, number of files, checksum
    versions: dict[str, str]
    archive: bytes


@dataclass(frozen=True)
class Report:
    title: str
    byline: list[str]
    blocks: list[Block] = field(default_factory=list)


def table(columns: Any, caption: str) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    frame.attrs["caption"] = caption
    return frame
