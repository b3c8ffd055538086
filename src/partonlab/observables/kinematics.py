"""A user's table of data points."""

import re

from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.spreadsheet import read_sheet


def read_kinematics(files: InputFiles) -> list[tuple[str, float, float]]:
    sheet = read_sheet(files)
    headings = [
        re.sub(r"[\s_^]|[(\[].*", "", name.lower().replace("²", "2")) for name in sheet.header or ("dataset", "x", "q2")
    ]
    if not {"dataset", "x", "q2"} <= set(headings) or len(next(iter(sheet.rows.values()))) != len(headings):
        raise InputError(f"{sheet.path} needs the columns dataset, x and Q2.")
    numbers = sheet.numbers([headings.index("x"), headings.index("q2")]).tolist()
    for line, (x, q2) in zip(sheet.rows, numbers, strict=True):
        if not (0 < x <= 1 and q2 > 0):
            raise InputError(
                f"x = {x:g} and Q2 = {q2:g}, but x must be in (0, 1] and Q2 positive.",
                where=f"{sheet.path}:{line}",
            )
    return [(row[headings.index("dataset")], x, q2) for row, (x, q2) in zip(sheet.rows.values(), numbers, strict=True)]
