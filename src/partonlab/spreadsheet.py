"""Tables of numbers that users bring, as programs and spreadsheets save them.

A file is read as: titles and comments, a header, perhaps a row of units, the rows, and perhaps notes. Only the rows
are required. Where a file can be read in two ways it is refused, with a message that says what would settle it.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array, evenly
from partonlab.errors import InputError
from partonlab.files import InputFiles

Rows: TypeAlias = dict[int, list[str]]  # the cells of each row, by line number

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_SPACES = " "  # as a delimiter: any run of white space
_COMMENT = re.compile(r"\s*#(?!N/A|NAME\?|[A-Z/0]+!)")  # but not a spreadsheet's error, such as #DIV/0!
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A typographic minus, a decimal comma and Fortran's exponent. Python would take 1_000 for a number; we do not.
_SPELLINGS = str.maketrans({"−": "-", ",": ".", "D": "e", "d": "e", "_": "?"})
_UNIT = re.compile(r"|-+|%|percent|fraction|[(\[].*[)\]]|([afpnµμm]b|[MGT]eV)(\W.*|[2²])?")


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, in any spelling that `Sheet.numbers` reads."""
    try:
        float(cell.translate(_SPELLINGS))
    except ValueError:
        return False
    return True


def as_number(cell: str) -> float:
    """NaN for a cell that holds none."""
    return float(cell.translate(_SPELLINGS)) if is_number(cell) else math.nan


def printed_rounding(numbers: Array) -> Array:
    """Half a unit in the last place of each number, if all were printed to one number of decimals or of digits.

    Trailing zeros may have been dropped, so the longest number tells how many that was. Zeros are taken as exact.
    """
    sizes = np.abs(numbers)
    distinct = np.unique(sizes[sizes > 0])
    printed = [
        Decimal(repr(size)).normalize().as_tuple()
        for size in distinct[evenly(len(distinct), min(len(distinct), 1000))].tolist()
    ]
    if not printed:
        return np.zeros_like(sizes)
    last_decimal = min(0, *(int(each.exponent) for each in printed))
    digits = max(len(each.digits) for each in printed)
    last_digit = np.floor(np.log10(np.where(sizes > 0, sizes, 1))) + 1 - digits
    return np.asarray(np.where(sizes > 0, 10.0 ** np.maximum(last_decimal, np.minimum(last_digit, 0)) / 2, 0))


@dataclass(frozen=True)
class Sheet:
    """The cells of a table. The header, if there is one, and every row have the same length."""

    path: str
    header: list[str] | None
    rows: Rows
    below_header: Rows = field(default_factory=dict)  # any lines between the header and the rows, such as units

    @property
    def width(self) -> int:
        return len(next(iter(self.rows.values())))

    def numbers(self, wanted: list[int]) -> Array:
        """[row, wanted column]. A decimal comma is read as one unless it could group thousands."""
        text = "\0".join([row[column] for row in self.rows.values() for column in wanted])
        try:
            values = np.array(text.translate(_SPELLINGS).split("\0"), dtype=float)
        except ValueError:
            values = np.array([math.nan])
        if not np.isfinite(values).all():
            self._refuse_first_bad_cell(wanted)
        if "," in text:
            self._require_decimal_commas(wanted, has_points="." in text)
        return values.reshape(len(self.rows), len(wanted))

    def _cells(self, wanted: list[int]) -> list[tuple[int, str]]:
        """Each wanted cell with its line number."""
        return [(line, row[column]) for line, row in self.rows.items() for column in wanted]

    def _refuse_first_bad_cell(self, wanted: list[int]) -> None:
        for line, cell in self._cells(wanted):
            if not is_number(cell) or not math.isfinite(float(cell.translate(_SPELLINGS))):
                hint = " If this line is not a row of the table, start it with #." if cell[:1].isalpha() else ""
                raise InputError(f"'{cell:.40}' is not a finite number.{hint}", where=f"{self.path}:{line}")

    def _require_decimal_commas(self, wanted: list[int], has_points: bool) -> None:
        commas = [(line, cell) for line, cell in self._cells(wanted) if "," in cell]
        if has_points or all(_GROUPED_THOUSANDS.fullmatch(cell) for _, cell in commas):
            line, cell = commas[0]
            raise InputError(
                f"The comma in '{cell}' could be a decimal mark or group thousands. "
                "Save the table with decimal points and no grouping.",
                where=f"{self.path}:{line}",
            )


def read_sheet(files: InputFiles, is_heading: Callable[[str], bool] = lambda cell: False) -> Sheet:
    """Read the one file of `files`.

    `is_heading` tells the headings that the caller looks for. A line above the rows that holds one is the header,
    even if it is a comment or other text follows it. Otherwise the header is the last line of text above the rows.
    """
    ((name, path),) = files.paths.items()
    lines, comments = _lines_and_comments(files.read(name), str(path))
    delimiter = _delimiter(list(lines.values()))
    try:
        rows = _split(lines, delimiter)
        commented_rows = {number: _split_comment(text, delimiter) for number, text in comments.items()}
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None

    first_line, typical = _start_of_numbers(rows, str(path))
    above = {number: row for number, row in sorted((rows | commented_rows).items()) if number < first_line}
    header_line = _header_line(above, set(comments), typical, is_heading)
    header = None if header_line is None else above[header_line]

    # A row that was damaged must not pass for a title: it stays in the table, where it will be named.
    for number, row in above.items():
        is_below_header = header_line is None or number > header_line
        if number not in comments and is_below_header and _could_be_a_row(row, typical):
            first_line = min(first_line, number)
    body = {number: row for number, row in rows.items() if number >= first_line and row != header}
    body = _without_notes(body)

    is_named = header is not None and any(map(is_heading, header))
    if delimiter == "," and not is_named and _could_be_one_heading(lines.get(header_line or 0, ""), lines[first_line]):
        _require_separating_commas(body, str(path))
    between = {
        number: row
        for number, row in above.items()
        if (header_line or first_line) < number < first_line
        and row != header
        and (number not in comments or _is_units(row))
    }
    return _rectangular(Sheet(str(path), header, body, between), len(typical))


def text_of(content: bytes, path: str) -> str:
    """The text of a table's file."""
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" not in text and "\ufffd" not in text:
        return text
    if Path(path).suffix.lower() in _TEXT_SUFFIXES:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    raise InputError(
        f"partonlab cannot read {path}: it is a binary file, or text that is not UTF-8. Tables are read as text, such "
        "as CSV, and the only binary files that are read are PineAPPL grids and ROOT histograms."
    )


def _lines_and_comments(content: bytes, path: str) -> tuple[dict[int, str], dict[int, str]]:
    """The lines that are not empty, and apart from them the text of the comments, by line number."""
    text = text_of(content, path)
    lines = {}
    comments = {}
    for number, line in enumerate(text.splitlines(), 1):
        if _COMMENT.match(line):
            comments[number] = line.lstrip("# \t")
        elif line.strip():
            lines[number] = line
    return lines, comments


def _delimiter(lines: list[str]) -> str:
    """The mark that separates the cells. A title may hold any mark, but this one is on most lines with digits."""
    lines = [line for line in lines if re.search(r"\d", line)]
    half = len(lines) / 2
    for mark in ";\t|":
        if sum(mark in line for line in lines) > half:
            return mark
    return "," if sum(map(_has_separating_comma, lines)) > half else _SPACES


def _has_separating_comma(line: str) -> bool:
    """False for numbers with decimal commas and spaces between them, as in `1,5 2,5`."""
    if "," not in line:
        return False
    words = line.split()
    return len(words) == 1 or not all(is_number(word) and not word.endswith(",") for word in words)


def _split(lines: dict[int, str], delimiter: str) -> Rows:
    """The rows that hold anything. A quoted cell may run over several lines."""
    if delimiter == _SPACES:
        return {number: _words(line) for number, line in lines.items()}
    numbers = list(lines)
    reader = csv.reader((f"{line} " for line in lines.values()), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            rows[numbers[reader.line_num - 1]] = cells
    return rows


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]


def _split_comment(text: str, delimiter: str) -> list[str]:
    """A header in a comment is often written with spaces, whatever separates the numbers."""
    return _split({0: text}, delimiter if delimiter in text else _SPACES).get(0, [])


def _start_of_numbers(rows: Rows, path: str) -> tuple[int, list[str]]:
    """The first line that has numbers wherever a typical row has, and that typical row."""
    with_numbers = [row for row in rows.values() if any(map(is_number, row))]
    if not with_numbers:
        raise InputError(f"{path} holds no rows of numbers.")
    ((width, _),) = Counter(len(row) for row in reversed(with_numbers)).most_common(1)
    of_that_width = [row for row in with_numbers if len(row) == width]
    typical = of_that_width[len(of_that_width) // 2]
    numeric = [column for column, cell in enumerate(typical) if is_number(cell)]
    complete = (n for n, row in rows.items() if _fits(row, width) and all(is_number(row[c]) for c in numeric))
    return next(complete), typical


def _fits(row: list[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def _filled_length(row: list[str]) -> int:
    """The length without the empty cells with which spreadsheets pad a row."""
    return max((column + 1 for column, cell in enumerate(row) if cell), default=0)


def _header_line(above: Rows, comments: set[int], typical: list[str], is_heading: Callable[[str], bool]) -> int | None:
    """Which of the lines above the numbers names their columns."""
    wide_enough = {
        number: row
        for number, row in reversed(above.items())
        if _filled_length(typical) <= _filled_length(row) <= len(typical)
    }
    recognised = [number for number, row in wide_enough.items() if any(map(is_heading, row))]
    others = {number: row for number, row in wide_enough.items() if number not in comments and not _is_units(row)}
    only_words = [number for number, row in others.items() if not any(map(is_number, row))]
    # pandas numbers its columns, and leaves the heading of its index empty.
    from_pandas = [number for number, row in others.items() if not row[0]]
    return next(iter(recognised + only_words + from_pandas), None)


def _is_units(row: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, row))


def _could_be_a_row(row: list[str], typical: list[str]) -> bool:
    """False for a title that holds a number, such as `W production at 13 TeV`."""
    is_numeric = [is_number(cell) for cell in row if cell]
    return all(is_numeric) or (any(is_numeric) and len(row) == len(typical))


def _without_notes(rows: Rows) -> Rows:
    """Without the lines at the end that hold only words."""
    kept = dict(rows)
    for number, row in reversed(rows.items()):
        if any(map(is_number, row)):
            break
        del kept[number]
    return kept


def _could_be_one_heading(header: str, row: str) -> bool:
    """Whether the line above the rows, if there is one, may have its commas as punctuation: `Cross section, pb`."""
    _, *others = header.split(",")
    return _is_units([cell.strip() for cell in others]) or (", " in header and ", " not in row)


def _require_separating_commas(rows: Rows, path: str) -> None:
    """`12,43` is one number or two. A header or a decimal point tells which."""
    if not any("." in cell or "," in cell for row in rows.values() for cell in row):
        line, row = next(iter(rows.items()))
        raise InputError(
            f"The commas in '{','.join(row):.40}' could be decimal marks or separate columns. "
            "Save the table with decimal points, or give each column a heading, as in `W,Z`.",
            where=f"{path}:{line}",
        )


def _rectangular(sheet: Sheet, width: int) -> Sheet:
    """Refuse rows of another length, and leave out the empty columns with which spreadsheets pad a table."""
    for number, row in sheet.rows.items():
        if not _fits(row, width):
            raise InputError(f"This row has {len(row)} cells, and most have {width}.", where=f"{sheet.path}:{number}")
    headings = (sheet.header or []) + [""] * width
    kept = [column for column in range(width) if headings[column] or any(row[column] for row in sheet.rows.values())]

    def trimmed(rows: Rows) -> Rows:
        return {number: [row[column] for column in kept] if _fits(row, width) else row for number, row in rows.items()}

    header = None if sheet.header is None else [headings[column] for column in kept]
    return Sheet(sheet.path, header, trimmed(sheet.rows), trimmed(sheet.below_header))
