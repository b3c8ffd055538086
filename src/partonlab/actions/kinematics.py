"""The data behind a fit."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from partonlab import parsers
from partonlab.actions._context import context_of
from partonlab.actions._specs import SetSpec
from partonlab.demo import fits
from partonlab.engine.graph import leaves
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.plots.description import Curve, Plot
from partonlab.report.blocks import Note
from partonlab.sets.base import PdfSet
from partonlab.spreadsheet import Sheet, read_sheet

_COLUMNS = ["dataset", "x", "q2"]
# As spreadsheets name a row that sums up others: "Total", "Grand total", or "HERA Total" below those of HERA.
_SUMMARY = re.compile(r"(?P<of>.*?)\s*\b((grand |sub-?)?totals?|sum|mean|average)\s*:?", re.IGNORECASE)


def _plain_heading(cell: str) -> str:
    """`Q² (GeV²)` as q2, and `Data set` as dataset."""
    return re.sub(r"[\s_^]|[(\[].*", "", cell.lower().replace("²", "2"))


def _read_kinematics(files: InputFiles) -> list[tuple[str, float, float]]:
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


def _open_kinematics(file: str, scope: Scope) -> Any:
    return _read_kinematics(context_of(scope).finder.open_file(file))


KEYS = {
    "kinematics": Key(
        "A table with the columns dataset, x and Q2. For the toy fits, their own data by default.",
        parsers.text,
        None,
        bind=_open_kinematics,
    ),
}


@production
def has_only_toys(scope: Scope) -> bool:
    """Whether every set that the runcard names, in any namespace, is a toy or is made from toys."""
    root = scope.session.root
    known = {*root.get("sets", ()), *context_of(scope).finder.toys.names}
    values = [value for name, value in root.items() if isinstance(name, str)]
    targets = [spec.target for spec in leaves(values) if isinstance(spec, SetSpec)]
    named_are_toys = all(target in known for target in targets if isinstance(target, str))
    return named_are_toys and all(target.is_toy for target in targets if isinstance(target, PdfSet))


# As many as a legend holds. Each is also a column of the CSV file, which would grow as their square.
_MOST_DATA_SETS = 20


def plot_kinematic_coverage(kinematics: list[tuple[str, float, float]] | None, has_only_toys: bool) -> Plot | Note:
    """The data points of `kinematics` in the plane of x and Q² (Fig. 1). For the toy fits, their own by default."""
    if kinematics is None and not has_only_toys:
        return Note("The kinematic coverage of these fits is not shown: the runcard gives no `kinematics` table.")
    points = kinematics or fits.points()
    by_data_set: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for name, x, q2 in points:
        by_data_set[name].append((x, q2))

    caption = f"Kinematic coverage of {len(points)} {'' if kinematics else 'made-up '}data points."
    if len(by_data_set) > _MOST_DATA_SETS:
        caption += f" Of the {len(by_data_set)} data sets, the {_MOST_DATA_SETS - 1} with most points are named."
        by_data_set = _with_the_smallest_merged(by_data_set)
    layers = []
    for colour, (name, own) in enumerate(by_data_set.items()):
        all_x, all_q2 = np.transpose(own)
        layers.append(Curve(name, all_x, all_q2, colour, style="points"))
    stamp = "" if kinematics else "toy data"
    return Plot("", "Kinematic coverage", caption, "$x$", "$Q^2$ (GeV²)", tuple(layers), "log", "log", stamp=stamp)


def _with_the_smallest_merged(points: dict[str, list[tuple[float, float]]]) -> dict[str, list[tuple[float, float]]]:
    """The merged ones come first, so that they are drawn beneath the others."""
    by_size = sorted(points, key=lambda name: -len(points[name]))
    smallest = by_size[_MOST_DATA_SETS - 1 :]
    largest = set(by_size) - set(smallest)
    merged = {f"{len(smallest)} other data sets": [point for name in smallest for point in points[name]]}
    return merged | {name: own for name, own in points.items() if name in largest}
