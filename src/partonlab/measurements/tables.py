"""Tables of measured values with their uncertainties: users' CSV files, and HEPData's."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import yaml

from partonlab import limits
from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError, did_you_mean
from partonlab.files import InputFiles
from partonlab.spreadsheet import Sheet, is_number, read_sheet

# --- From the cells of a table to measured values with their uncertainties.
#
# Every kind of file comes here in the layout of HEPData's CSV: first the columns that say which bin a row is, then the
# value, then the uncertainties.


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
class DataColumn:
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
class DataTable:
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


def plain_column(sheet: Sheet, wanted: str | int | None) -> DataColumn:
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
    return DataColumn(lambda: sheet, position, header[position], is_published=False)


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


def _headings(column: DataColumn) -> dict[int, str]:
    """All but the value's, by position."""
    header = column.sheet.header or []
    return {
        position: heading if column.is_published else _bare(heading)
        for position, heading in enumerate(header)
        if position != column.position
    }


def _edge_columns(column: DataColumn) -> dict[tuple[int, int], str]:
    """The low and high edges of each variable. In the user's own table they may follow the value."""
    headings = {
        position: heading
        for position, heading in _headings(column).items()
        if (position < column.position if column.is_published else not _UNCERTAINTY.search(heading))
    }
    return _couples(headings, _LOW, _HIGH)


def _as_number(cell: str) -> float | str:
    return float(cell.replace(",", ".").replace("−", "-").lower().replace("d", "e")) if is_number(cell) else cell


def bin_keys(column: DataColumn) -> list[list[tuple[float | str, float | str]]]:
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


def _dimensions(column: DataColumn, sheet: Sheet) -> tuple[Dimension, ...]:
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


def _uncertainty_columns(column: DataColumn) -> dict[str, tuple[int, ...]]:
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


def has_statistical_error(column: DataColumn) -> bool:
    """That tells a measurement from the predictions which are often published beside it."""
    return any(map(is_statistical, _uncertainty_columns(column)))


def measured_rows(column: DataColumn) -> Sheet:
    """The rows that have a value. HEPData marks a bin that was not measured by a dash."""
    sheet = column.sheet
    rows = {line: row for line, row in sheet.rows.items() if row[column.position] != "-"}
    if not rows:
        raise InputError(f"The column '{column.name}' of {sheet.path} holds no values.")
    return replace(sheet, rows=rows)


def table_of(column: DataColumn) -> DataTable:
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
    return DataTable(
        path=sheet.path,
        quantity="" if _VALUE.fullmatch(_bare(column.name)) else column.name,
        values=values,
        uncertainties=uncertainties,
        dimensions=_dimensions(column, sheet),
        unfamiliar=() if column.is_published else tuple(unfamiliar),
    )


# --- HEPData's tables, as YAML or CSV. Each *dependent variable* becomes a Column.


_METADATA = re.compile(r'"?#:')
_MOST_CELLS = 20_000_000  # of one column, with the YAML's aliases expanded


def is_yaml(text: str) -> bool:
    return re.search(r"^ *[\"']?dependent_variables[\"']? *:", text, re.M) is not None


def is_csv(text: str) -> bool:
    return re.search(r'^"?#: *(table_doi|name|data_file):', text, re.M) is not None


def _heading(variable: dict[str, Any]) -> str:
    header = variable["header"]
    return f"{header['name']} [{header['units']}]" if header.get("units") else str(header["name"])


def _variable_cells(variable: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """An independent variable as headed columns: its edges if it has any, or else its values."""
    name = _heading(variable)
    entries = variable["values"]
    if not any("low" in entry for entry in entries):
        return [(name, [entry["value"] for entry in entries])]
    return [
        (f"{name} {end.upper()}", [entry[end] if end in entry else entry["value"] for entry in entries])
        for end in ("low", "high")
    ]


def _shifts(entry: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """One bin's uncertainties: by label, the shifts for + and for −."""
    errors = entry.get("errors") or []
    found = {}
    for label, error in zip(numbered([error.get("label") or "error" for error in errors]), errors, strict=True):
        if "asymerror" in error:
            found[label] = (error["asymerror"]["plus"], error["asymerror"]["minus"])
        else:
            size = error["symerror"].strip()
            found[label] = (size, size[1:] if size.startswith("-") else f"-{size.lstrip('+')}")
    return found


def _not_a_table(path: str) -> InputError:
    return InputError(f"{path} does not follow HEPData's format for a table. Download it again, as YAML or CSV.")


def _yaml_sheet(path: str, bins: list[tuple[str, list[str]]], variable: dict[str, Any]) -> Sheet:
    """One dependent variable in the layout of the CSV. Its rows go by the numbers of the bins, not by lines."""
    try:
        entries = variable["values"]
        if sum(1 + len(entry.get("errors") or []) for entry in entries) > _MOST_CELLS:
            raise InputError(f"{path} has more than {_MOST_CELLS:,} numbers in one column.")
        columns = [*bins, (_heading(variable), [entry["value"] for entry in entries])]
        shifts = [_shifts(entry) for entry in entries]
        for label in dict.fromkeys(label for own in shifts for label in own):
            for side, sign in enumerate("+-"):
                columns.append((f"{label} {sign}", [own[label][side] if label in own else "" for own in shifts]))
        if any(len(cells) != len(entries) for _, cells in columns):
            raise InputError(f"The variables of {path} do not all have the same number of values.")
        by_row = zip(*(cells for _, cells in columns), strict=True)
        rows = {number: [cell.strip() for cell in row] for number, row in enumerate(by_row, 1)}
    except (KeyError, TypeError, AttributeError):
        raise _not_a_table(path) from None
    return Sheet(path, [heading for heading, _ in columns], rows)


def yaml_columns(text: str, path: str) -> list[DataColumn]:
    """Every scalar is read as text, since YAML 1.1 and 1.2 disagree on whether 1e-5 is a number."""
    try:
        documents = list(yaml.load_all(text, yaml.CBaseLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(f"Not valid YAML: {problem}.", where=f"{path}:{mark.line + 1}" if mark else path) from None
    tables = [each for each in documents if isinstance(each, dict) and "dependent_variables" in each]
    if len(tables) > 1:
        raise InputError(f"{path} holds {len(tables)} tables. Download the one that you want by itself.")
    try:
        bins = [cells for each in tables[0].get("independent_variables") or [] for cells in _variable_cells(each)]
        return [
            DataColumn(
                partial(_yaml_sheet, path, bins, variable),
                len(bins),
                _heading(variable),
                tuple(str(qualifier["value"]) for qualifier in variable.get("qualifiers") or []),
            )
            for variable in tables[0]["dependent_variables"]
        ]
    except (KeyError, IndexError, TypeError, AttributeError):
        raise _not_a_table(path) from None


def _blocks(text: str) -> list[tuple[list[str], dict[int, str]]]:
    """The CSV has a block for each dependent variable: `#:` lines of qualifiers, then its header and rows."""
    lines = dict(enumerate(text.splitlines(), 1))
    # The description may run over several lines that have no mark. The name of the data file follows it.
    start = next((number for number, line in lines.items() if re.match(r'"?#: *data_file:', line)), 0)
    blocks: list[tuple[list[str], dict[int, str]]] = [([], {})]
    for number, line in lines.items():
        if number <= start or not line.strip(' \t,;"'):
            continue
        qualifiers, rows = blocks[-1]
        is_new_header = bool(rows) and not lines[number - 1].strip(' \t,;"') and _is_header(line, rows)
        if rows and (_METADATA.match(line) or is_new_header):
            blocks.append(([], {}))
            qualifiers, rows = blocks[-1]
        if _METADATA.match(line):
            qualifiers.append(line)
        else:
            rows[number] = line
    return [block for block in blocks if block[1]]


def _is_header(line: str, rows: dict[int, str]) -> bool:
    """Whether a line begins as the header of the block before does, or holds no value."""
    cells = [cell.strip("'\" ") for cell in re.split("[,;\t]", line)]
    first_heading = re.split("[,;\t]", next(iter(rows.values())))[0].strip("'\" ")
    return cells[0] == first_heading or not any(is_number(cell) or cell == "-" for cell in cells)


def _csv_column(path: str, qualifiers: list[str], lines: dict[int, str]) -> DataColumn:
    texts = list(lines.values())
    # HEPData writes commas, and once wrote single quotes. A spreadsheet may have saved it again with another mark.
    delimiter = next((mark for mark in ";\t" if all(mark in line for line in texts)), ",")
    quote = "'" if texts[0].startswith("'") else '"'
    cells = {}
    for number, line in lines.items():
        try:
            (row,) = csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True)
        except csv.Error as error:
            raise InputError(f"This is not a row of a table: {error}.", where=f"{path}:{number}") from None
        cells[number] = [cell.strip() for cell in row]
    header = cells.pop(next(iter(cells)))
    width = max((position + 1 for row in (header, *cells.values()) for position, cell in enumerate(row) if cell))
    header = header[:width]
    for number, row in cells.items():
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(f"This row has {len(row)} cells, and its header {len(header)}.", where=f"{path}:{number}")
    # The uncertainties come last, in pairs.
    position = len(header) - 1
    while position > 1 and header[position].endswith("-") and header[position - 1].endswith("+"):
        position -= 2
    if any(heading.endswith(" +") for heading in header[:position]):
        raise InputError(f"In {path}, '{header[position]}' follows the uncertainties, where HEPData has no column.")
    sheet = Sheet(path, header, {number: row[: len(header)] for number, row in cells.items()})
    values = [line.partition(delimiter)[2].strip(f'{delimiter}" ') for line in qualifiers if "#: keyword" not in line]
    return DataColumn(lambda: sheet, position, header[position], tuple(filter(None, values)))


def csv_columns(text: str, path: str) -> list[DataColumn]:
    return [_csv_column(path, qualifiers, lines) for qualifiers, lines in _blocks(text)]


# --- Opening a file of data, whichever kind it is.


_LARGEST_FILE = 100_000_000  # bytes
_OTHER_DOWNLOADS = (".json", ".root", ".yoda", ".yoda1", ".gz", ".zip", ".tar", ".xlsx", ".xls", ".ods")


@dataclass(frozen=True)
class Source:
    """A file, or a table written in the runcard; and which of its columns are wanted, by name or number from 1."""

    content: InputFiles | Sheet
    columns: tuple[str | int, ...] = ()

    @property
    def path(self) -> str:
        return self.content.path if isinstance(self.content, Sheet) else str(*self.content.paths.values())


def published_columns(source: Source) -> list[DataColumn] | None:
    """All the columns of a HEPData table; None for a file of another kind."""
    if isinstance(source.content, Sheet):
        return None
    ((name, path),) = source.content.paths.items()
    if name.lower().endswith(_OTHER_DOWNLOADS):
        raise InputError(f"Cannot read {path}. Give one table, as YAML or CSV.")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of {_LARGEST_FILE:,} bytes.")
    try:
        text = source.content.read(name).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with that encoding.") from None
    if is_yaml(text):
        columns = yaml_columns(text, str(path))
    elif name.lower().endswith((".yaml", ".yml")):
        raise InputError(f"{path} is not a HEPData table: it has no `dependent_variables`. Give a table's own file.")
    elif is_csv(text):
        columns = csv_columns(text, str(path))
    else:
        return None
    if not columns:
        raise InputError(f"{path} holds no measured values.")
    return columns


def plain_sheet(source: Source) -> Sheet:
    """The cells of a table that is not HEPData's."""
    return source.content if isinstance(source.content, Sheet) else read_sheet(source.content, is_heading)


def _listing(columns: list[DataColumn]) -> str:
    """Each column with its number, and the qualifiers that tell it from the others."""
    shared = set.intersection(*(set(column.qualifiers) for column in columns))
    entries = []
    for number, column in enumerate(columns[:20], 1):
        own = ", ".join(qualifier for qualifier in column.qualifiers if qualifier not in shared)
        entries.append(f"{number}: {column.name}" + (f" ({own})" if own else ""))
    return "; ".join(entries)


def _names(column: DataColumn) -> tuple[str, ...]:
    """What a runcard may call a column."""
    return column.name, column.name.rpartition(" [")[0], *column.qualifiers


def chosen(columns: list[DataColumn], source: Source) -> list[DataColumn]:
    """Those that the runcard asks for: by number, by name with or without the units, or by a qualifier's value."""
    if not source.columns and len(columns) > 1:
        raise InputError(f"{source.path} has {len(columns)} columns. Choose with `column`. {_listing(columns)}.")
    found = []
    for wanted in source.columns or (1,):
        matches = [column for number, column in enumerate(columns, 1) if wanted in (number, *_names(column))]
        if not matches and isinstance(wanted, str):  # HEPData's older tables are in capitals
            matches = [column for column in columns if wanted.lower() in map(str.lower, _names(column))]
        if len(matches) != 1:
            count = "more than one" if matches else "no"
            raise InputError(f"{source.path} has {count} column '{wanted}'. It has {_listing(columns)}.")
        found += matches
    return found


@contextmanager
def rows_not_lines(source: Source) -> Iterator[None]:
    """The rows of a YAML file, or of a table in the runcard, are not lines, so an error must not point to a line."""
    try:
        yield
    except InputError as error:
        path, _, row = (error.where or "").rpartition(":")
        if path == source.path and (isinstance(source.content, Sheet) or path.lower().endswith((".yaml", ".yml"))):
            raise InputError(f"In row {row} of {path}: {error.message}") from None
        raise


def read_tables(source: Source) -> list[DataTable]:
    """One for each column that is wanted."""
    columns = published_columns(source)
    if columns is None:
        sheet = plain_sheet(source)
        columns = [plain_column(sheet, wanted) for wanted in source.columns or [None]]
    else:
        measured = [] if source.columns else list(filter(has_statistical_error, columns))
        # Predictions from Monte Carlo have statistical errors too, so the measurement must also come first.
        columns = measured if measured == columns[:1] else chosen(columns, source)
    if sum(len(column.sheet.rows) for column in columns) > limits.MATRIX_SIDE:
        raise InputError(f"{source.path} has more than the limit of {limits.MATRIX_SIDE:,} points.")
    with rows_not_lines(source):
        return [table_of(column) for column in columns]
