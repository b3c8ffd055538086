"""Tables of numbers that users bring, as programs and spreadsheets save them."""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPELLINGS = str.maketrans({"−": "-", ",": ".", "D": "e", "d": "e"})


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.translate(_SPELLINGS))
    except ValueError:
        return None


@dataclass(frozen=True)
class Sheet:
    path: str
    header: list[str] | None
    rows: dict[int, list[str]]  # by line number

    def numbers(self, wanted: list[int]) -> Array:
        """[row, wanted column]. A decimal comma is read as one unless it could group thousands."""
        cells = [(line, row[column]) for line, row in self.rows.items() for column in wanted]
        values = []
        for line, cell in cells:
            if (value := _number(cell)) is None or not math.isfinite(value):
                raise InputError(f"'{cell}' is not a finite number.", where=f"{self.path}:{line}")
            values.append(value)
        commas, points = ([(line, cell) for line, cell in cells if mark in cell] for mark in ",.")
        if commas and (points or all(_THOUSANDS.fullmatch(cell) for _, cell in commas)):
            raise InputError(
                f"The comma in '{commas[0][1]}' could be a decimal mark or group thousands. "
                "Save the table with decimal points and no grouping.",
                where=f"{self.path}:{commas[0][0]}",
            )
        return np.array(values).reshape(len(self.rows), len(wanted))


def _split(lines: dict[int, str], delimiter: str) -> dict[int, list[str]]:
    rows = {
        number: [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        for number, line in lines.items()
    }
    return {number: row for number, row in rows.items() if any(row)}


def read_sheet(files: InputFiles) -> Sheet:
    """The last line of text before the numbers is the header; titles, comments and empty rows are passed over."""
    ((name, path),) = files.paths.items()
    try:
        text = files.read(name).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    lines = {
        n: line for n, line in enumerate(text.splitlines(), 1) if line.strip() and not line.lstrip().startswith("#")
    }
    # A title or a footer may hold any mark, but the delimiter is on most lines.
    delimiter = next((mark for mark in ";\t|," if 2 * sum(mark in line for line in lines.values()) > len(lines)), " ")
    if delimiter == " ":
        lines = {number: line.strip() for number, line in lines.items()}
    try:
        rows = _split(lines, delimiter)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None
    first = next((n for n, row in rows.items() if any(_number(cell) is not None for cell in row)), None)
    if first is None:
        raise InputError(f"{path} holds no rows of numbers.")
    header = next((row for number, row in reversed(rows.items()) if number < first), None)
    rows = {number: row for number, row in rows.items() if number >= first}
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    for number, row in rows.items():
        if len(row) < width or any(row[width:]):
            raise InputError(f"This row has {len(row)} cells, and most have {width}.", where=f"{path}:{number}")
    if header is not None and (len(header) < width or any(header[width:])):
        if delimiter == "," and len(header) == 1:
            raise InputError(
                f"{path} has one heading but rows with commas, which could be decimal marks or separate columns. "
                "Save it with decimal points and a heading for each column."
            )
        header = None  # a title
    # Spreadsheets pad a table with empty columns.
    kept = [c for c in range(width) if any(row[c] for row in rows.values()) or (header and header[c])]
    rows = {number: [row[column] for column in kept] for number, row in rows.items()}
    return Sheet(str(path), header and [header[column] for column in kept], rows)
