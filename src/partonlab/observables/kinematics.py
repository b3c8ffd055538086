"""A user's table of data points."""

import re
from collections import Counter

from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.spreadsheet import Sheet, read_sheet

_COLUMNS = ["dataset", "x", "q2"]
# As spreadsheets name a row that sums up others: "Total", "Grand total", or "HERA Total" below those of HERA.
_SUMMARY = re.compile(r"(?P<of>.*?)\s*\b((grand |sub-?)?totals?|sum|mean|average)\s*:?", re.IGNORECASE)


def _plain_heading(cell: str) -> str:
    """`Q² (GeV²)` as q2, and `Data set` as dataset."""
    return re.sub(r"[\s_^]|[(\[].*", "", cell.lower().replace("²", "2"))


def read_kinematics(files: InputFiles) -> list[tuple[str, float, float]]:
    """The data set, x and Q² of each point. Without a header, the columns are those three in that order."""
    sheet = read_sheet(files, lambda cell: _plain_heading(cell) == "q2")
    headings = _COLUMNS if sheet.header is None else [_plain_heading(cell) for cell in sheet.header]
    if any(headings.count(name) != 1 for name in _COLUMNS) or sheet.width != len(headings):
        raise InputError(f"{sheet.path} needs the columns dataset, x and Q2, once each.")
    names = [" ".join(row[headings.index("dataset")].split()) for row in sheet.rows.values()]
    _require_data_sets(sheet, names)

    numbers = sheet.numbers([headings.index("x"), headings.index("q2")]).tolist()
    for line, (x, q2) in zip(sheet.rows, numbers, strict=True):
        if not (0 < x <= 1 and q2 > 0):
            message = f"x = {x:g} and Q2 = {q2:g}, but x must be in (0, 1] and Q2 positive."
            raise InputError(message, where=f"{sheet.path}:{line}")
    return [(name, x, q2) for name, (x, q2) in zip(names, numbers, strict=True)]


def _require_data_sets(sheet: Sheet, names: list[str]) -> None:
    """Refuse a row that is likelier to sum up the others than to be a data point."""
    rows_of = Counter(names)
    for line, name in zip(sheet.rows, names, strict=True):
        summary = _SUMMARY.fullmatch(name)
        if not name:
            problem = "This row names no data set. Fill it in"
        elif summary and rows_of[name] == 1 and (not summary["of"] or summary["of"] in rows_of):
            problem = f"'{name}' seems to sum up other rows. If it is a data set, give it another name"
        else:
            continue
        raise InputError(f"{problem}; if it is no data point, start its line with #.", where=f"{sheet.path}:{line}")
