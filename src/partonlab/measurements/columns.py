"""From the cells of a table to measured values with their uncertainties.

Every kind of file comes here in the layout of HEPData's CSV: first the columns that say which bin a row is, then the
value, then the uncertainties.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError, did_you_mean
from partonlab.spreadsheet import Sheet, is_number

_MISSING = ("", "-", "–", "—")
_VALUE = re.compile(r"(measured[ _]?)?(values?|val|data|central([ _]?value)?|measurement)|measured|observed", re.I)
_UNCERTAINTY = re.compile(r"stat|sys|err|unc|lumi|corr?\b|(?<![a-z])(norm|tot(al)?)(?![a-z])|^d_?y$|^±", re.I)
# As a heading these are a cross section or a width, so they are uncertainties only to the right of the value.
_WIDTH = re.compile(r"sigma|σ|std|sd|delta", re.I)
_UNITS = re.compile(r"\s*(\[[^\[\]]*\]|\([^()]*\)|%)$")
_LOW = re.compile(r"(.*?)[ _]?(?:low|lower|(?<![a-z])lo|min)(?:[ _]?edge)?", re.I)
_HIGH = re.compile(r"(.*?)[ _]?(?:high|upper|(?<![a-z])hi|(?<![a-z])up|max)(?:[ _]?edge)?", re.I)
_PLUS = re.compile(r"(.*?)(?: ?\+|[ _](?:plus|up|high|hi))", re.I)
_MINUS = re.compile(r"(.*?)(?: ?[-−]|[ _](?:minus|down|dn|low|lo))", re.I)


@dataclass(frozen=True, eq=False)
class Column:
    """One measured quantity of a file, still as text."""

    cells: Callable[[], Sheet]  # a file may hold many, of which one is wanted
    position: int  # of the value, in the sheet
    name: str
    qualifiers: tuple[str, ...] = ()  # HEPData's: what tells columns of one name apart
    is_published: bool = True  # if so, whatever follows the value is known to be an uncertainty

    @cached_property
    def sheet(self) -> Sheet:
        return self.cells()


@dataclass(frozen=True)
class Table:
    """The bins of one column that have a value."""

    path: str
    quantity: str  # its heading, unless that is only "value" or the like
    values: Array
    uncertainties: dict[str, Array]  # by label: the signed shift of each bin at +1σ, in the units of the values
    dimensions: tuple[Dimension, ...]
    unfamiliar: tuple[str, ...] = ()  # labels that may not be uncertainties at all


def _bare(heading: str) -> str:
    """Without the units at its end."""
    return _UNITS.sub("", heading) or heading


def is_statistical(label: str) -> bool:
    return "stat" in label.lower() and not re.search("sys|tot", label.lower())


def is_heading(cell: str) -> bool:
    """Whether a cell is a heading that a table of data would have."""
    return bool(_VALUE.fullmatch(_bare(cell)) or (_UNCERTAINTY.search(cell) and len(cell.split()) < 3))


def plain_column(sheet: Sheet, wanted: str | int | None) -> Column:
    """The values in a table of the user's own: the column named or numbered, or else the one that must be meant."""
    if sheet.header is None:
        if sheet.width > 1:
            raise InputError(f"{sheet.path} has no headings. Name its columns, as in: low,high,value,stat,sys")
        sheet = replace(sheet, header=["value"])
    header = sheet.header or []
    named = [position for position, heading in enumerate(header) if _VALUE.fullmatch(_bare(heading))]
    errors = [position for position, heading in enumerate(header) if _UNCERTAINTY.search(heading)]
    if isinstance(wanted, int) and wanted <= len(header):
        position = wanted - 1
    elif wanted in header:
        position = header.index(str(wanted))
    elif wanted is not None:
        raise InputError(f"{sheet.path} has no column '{wanted}'.{did_you_mean(wanted, header)}")
    elif len(named) == 1 or len(header) == 1:
        position = named[0] if named else 0
    elif not named and errors and errors[0] > 0 and not _HIGH.fullmatch(_bare(header[errors[0] - 1])):
        position = errors[0] - 1
    else:
        raise InputError(
            f"Cannot tell which column of {sheet.path} holds the measured values: {', '.join(header)}. "
            "Call it `value`, or name it with `column`."
        )
    return Column(lambda: sheet, position, header[position], is_published=False)


def _couples(headings: dict[int, str], first: re.Pattern[str], second: re.Pattern[str]) -> dict[tuple[int, int], str]:
    """The positions of the headings that differ only in their endings, such as `x low` and `x high`; and their stem."""
    seconds = {position: second.fullmatch(heading) for position, heading in headings.items()}
    found = {}
    for position, heading in headings.items():
        match = first.fullmatch(heading)
        partners = [other for other, ending in seconds.items() if match and ending and ending[1] == match[1]]
        if match and partners:
            del seconds[partners[0]]
            found[position, partners[0]] = match[1]
    return found


def _headings(column: Column) -> dict[int, str]:
    """All but the value's, by position."""
    header = column.sheet.header or []
    return {
        position: heading if column.is_published else _bare(heading)
        for position, heading in enumerate(header)
        if position != column.position
    }


def _edge_columns(column: Column) -> dict[tuple[int, int], str]:
    """The low and high edges of each variable. In the user's own table they may follow the value."""
    headings = {
        position: heading
        for position, heading in _headings(column).items()
        if (position < column.position if column.is_published else not _UNCERTAINTY.search(heading))
    }
    return _couples(headings, _LOW, _HIGH)


def _as_number(cell: str) -> float | str:
    return float(cell.replace(",", ".").replace("−", "-").lower().replace("d", "e")) if is_number(cell) else cell


def bin_keys(column: Column) -> list[list[tuple[float | str, float | str]]]:
    """For each variable, the low and high end of each row. A point or a name stands for both."""
    edges = _edge_columns(column)
    is_edge = {position for couple in edges for position in couple}
    points = [
        (position, position)
        for position, heading in _headings(column).items()
        if position < column.position and position not in is_edge and heading not in edges.values()
    ]
    rows = column.sheet.rows.values()
    return [[(_as_number(row[low]), _as_number(row[high])) for row in rows] for low, high in sorted([*edges, *points])]


def _dimensions(column: Column, sheet: Sheet) -> tuple[Dimension, ...]:
    """The variables whose bins have numerical edges. In a published table, an edge that is no number is open."""
    found = []
    for couple, stem in _edge_columns(column).items():
        limits = [[_as_number(row[position]) for position in couple] for row in sheet.rows.values()]
        edges = np.array([[end if isinstance(end, float) else np.nan for end in ends] for ends in limits])
        is_missing = np.isnan(edges)
        if is_missing.any() and not column.is_published:
            line = list(sheet.rows)[np.argmax(is_missing.any(axis=1))]
            raise InputError("The edges of this bin are not both numbers.", where=f"{sheet.path}:{line}")
        if not is_missing.all():
            found.append(Dimension(stem or "x", stem or "x", np.where(is_missing, [-np.inf, np.inf], edges)))
    return tuple(found)


def _amounts(sheet: Sheet, position: int, values: Array) -> Array:
    """One column of uncertainties in the units of the values. A dash or an empty cell is zero."""
    cells = {line: "0" if row[position] in _MISSING else row[position] for line, row in sheet.rows.items()}
    is_relative = np.array([cell.endswith("%") for cell in cells.values()])
    is_relative |= bool(re.search(r"%[\])]?( ?[-+])?$|(?<![a-z])(pct|percent)", (sheet.header or [])[position].lower()))
    bare = {line: [cell.rstrip("% ").lstrip("±")] for line, cell in cells.items()}
    amounts = replace(sheet, rows=bare).numbers([0])[:, 0]
    return np.where(is_relative, amounts * values / 100, amounts)


def symmetrised(plus: Array, minus: Array) -> Array:
    """The mean size of the two shifts, with the sign of their difference. The measured value is not moved."""
    if (plus >= 0).all() and (minus >= 0).all():  # sizes, as people write them, and not shifts
        return np.asarray((plus + minus) / 2)
    signs = np.where(plus == minus, np.sign(plus), np.sign(plus - minus))
    return np.asarray(signs * (np.abs(plus) + np.abs(minus)) / 2)


def _uncertainty_columns(column: Column) -> dict[str, tuple[int, ...]]:
    """By label, the position of each uncertainty, or those of its + and − sides."""
    is_edge = {position for couple in _edge_columns(column) for position in couple}
    rows = column.sheet.rows.values()
    headings = {
        position: heading
        for position, heading in _headings(column).items()
        if position not in is_edge and (position > column.position or not column.is_published)
    }
    if not column.is_published:  # to the left only what is named as one; to the right all but remarks
        headings = {
            position: heading
            for position, heading in headings.items()
            if _UNCERTAINTY.search(heading)
            or (position > column.position and any(is_number(row[position].rstrip("% ")) for row in rows))
        }
    sides = _couples(headings, _PLUS, _MINUS)
    is_side = {position for couple in sides for position in couple}
    alone = {(position,): heading for position, heading in headings.items() if position not in is_side}
    labelled: list[tuple[tuple[int, ...], str]] = sorted([*sides.items(), *alone.items()])
    labels = numbered([label or "error" for _, label in labelled])
    return dict(zip(labels, (positions for positions, _ in labelled), strict=True))


def numbered(labels: list[str]) -> list[str]:
    """Labels that are repeated get _1, _2 and so on."""
    return [
        f"{label}_{labels[: position + 1].count(label)}" if labels.count(label) > 1 else label
        for position, label in enumerate(labels)
    ]


def has_statistical_error(column: Column) -> bool:
    """That tells a measurement from the predictions which are often published beside it."""
    return any(map(is_statistical, _uncertainty_columns(column)))


def measured_rows(column: Column) -> Sheet:
    """The rows that have a value. HEPData marks a bin that was not measured by a dash."""
    sheet = column.sheet
    rows = {line: row for line, row in sheet.rows.items() if row[column.position] != "-"}
    if not rows:
        raise InputError(f"The column '{column.name}' of {sheet.path} holds no values.")
    return replace(sheet, rows=rows)


def table_of(column: Column) -> Table:
    """The numbers of a column."""
    sheet = measured_rows(column)
    values = sheet.numbers([column.position])[:, 0]
    uncertainties = {}
    for label, positions in _uncertainty_columns(column).items():
        empty = [line for line, row in sheet.rows.items() if not all(row[position] for position in positions)]
        if empty and not column.is_published:
            raise InputError(f"'{label}' is empty here. Write 0 if there is none.", where=f"{sheet.path}:{empty[0]}")
        amounts = [_amounts(sheet, position, values) for position in positions]
        uncertainties[label] = symmetrised(*amounts) if len(amounts) == 2 else amounts[0]
    unfamiliar = [label for label in uncertainties if not (_UNCERTAINTY.search(label) or _WIDTH.fullmatch(label))]
    return Table(
        path=sheet.path,
        quantity="" if _VALUE.fullmatch(_bare(column.name)) else column.name,
        values=values,
        uncertainties=uncertainties,
        dimensions=_dimensions(column, sheet),
        unfamiliar=() if column.is_published else tuple(unfamiliar),
    )
