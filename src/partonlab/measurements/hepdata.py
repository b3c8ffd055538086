"""HEPData's tables, as YAML or CSV.

Each *dependent variable* becomes a sheet in the layout of the CSV: first the columns that say which bin a row is, then
the value, then the two sides of each uncertainty. So the format says what each column is, and no heading need.
"""

import csv
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import yaml

from partonlab.errors import InputError
from partonlab.measurements.headings import UNCERTAINTIES, Meaning, Role, declaration_for, role_of
from partonlab.spreadsheet import Sheet, is_number


@dataclass(frozen=True, eq=False)
class DataColumn:
    """One measured quantity of a file, still as text."""

    cells: Callable[[], Sheet]  # a file may hold many, of which one is wanted
    position: int  # of the value, in the sheet
    name: str
    qualifiers: tuple[str, ...] = ()  # HEPData's: what tells columns of one name apart

    @cached_property
    def sheet(self) -> Sheet:
        return self.cells()

    def meanings(self, declared: Mapping[str, Meaning]) -> list[Meaning]:
        """Of each column of its sheet. The runcard's `headings` can say what kind an uncertainty is."""
        header = self.sheet.header or []
        found = []
        for heading in header[: self.position]:
            variable, _, end = heading.rpartition(" ")
            side = {"LOW": -1, "HIGH": +1}.get(end, 0)
            found.append(Meaning(Role.EDGE, variable, side) if side else Meaning(Role.BIN, heading))
        found.append(Meaning(Role.VALUE))
        for label in self.labels:
            said = declaration_for(label, declared) or Meaning(_role_of_label(label))
            found += [Meaning(said.role, label, side, is_declared=said.is_declared) for side in (+1, -1)]
        return found

    @property
    def labels(self) -> list[str]:
        """Of its uncertainties."""
        upper_sides = (self.sheet.header or [])[self.position + 1 :: 2]
        return numbered([heading.removesuffix("+").strip() or "error" for heading in upper_sides])

    @property
    def has_statistical_error(self) -> bool:
        """That tells a measurement from the predictions which are often published beside it."""
        return Role.STATISTICAL in map(_role_of_label, self.labels)


def _role_of_label(label: str) -> Role:
    """As HEPData writes `sys,jes`, so `stat,data` is statistical. Any label that the grammar lacks is a systematic."""
    role = role_of(label) or role_of(label.partition(",")[0])
    return role if role in UNCERTAINTIES else Role.SYSTEMATIC


def numbered(labels: list[str]) -> list[str]:
    """Labels that are repeated get _1, _2 and so on."""
    return [
        f"{label}_{labels[: position + 1].count(label)}" if labels.count(label) > 1 else label
        for position, label in enumerate(labels)
    ]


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
        # For the lower side of a symmetric error, HEPData puts a minus before whatever sign it has.
        cells[number] = [re.sub(r"^--(?=[\d.])", "", cell.strip()).replace("-+", "-") for cell in row]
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
