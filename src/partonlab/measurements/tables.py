"""Tables of measured values with their uncertainties: users' own, and HEPData's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError, did_you_mean
from partonlab.files import InputFiles
from partonlab.measurements.cuts import variable_name, variables_of
from partonlab.measurements.data import require_few_points
from partonlab.measurements.headings import (
    ABSOLUTE,
    FRACTION,
    PERCENT,
    UNCERTAINTIES,
    Meaning,
    Role,
    declaration_for,
    meaning_of,
    meanings_of,
)
from partonlab.measurements.hepdata import DataColumn, csv_columns, is_csv, is_yaml, yaml_columns
from partonlab.spreadsheet import Sheet, as_number, printed_rounding, read_sheet, text_of

# --- From the cells of a table, and the meanings of its columns, to numbers.


_MISSING = ("", "-", "–", "—")


@dataclass(frozen=True)
class Uncertainty:
    """One source of uncertainty. Its arrays are [point], in the units of the values."""

    role: Role
    shifts: Array  # at +1σ, with their signs
    rounding: Array  # by how much the shifts may be off, for the digits that they were given to
    form: str  # how the file gives it, in words
    alias: str = ""


@dataclass(frozen=True)
class DataTable:
    """The bins that have a value."""

    path: str
    quantity: str  # its heading, unless that is only "value" or the like
    values: Array
    uncertainties: dict[str, Uncertainty]  # by label
    dimensions: tuple[Dimension, ...]
    headings: tuple[str, ...]  # those that the runcard's `headings` can name
    others: dict[str, list[str]]  # the headings of all but the uncertainties, by what they were taken as
    variables: dict[str, Array]  # for cuts


def _grouped(sheet: Sheet, meanings: Sequence[Meaning], roles: Sequence[Role]) -> dict[str, list[int]]:
    """By name, the position of each column with one of these roles, or those of its upper and lower sides."""
    groups: dict[str, list[int]] = {}
    for position, meaning in enumerate(meanings):
        if meaning.role in roles:
            groups.setdefault(meaning.name, []).append(position)
    for positions in groups.values():
        positions.sort(key=lambda position: -meanings[position].side)
        if [meanings[position].side for position in positions] not in ([0], [+1, -1]):
            listed = " and ".join(f"'{(sheet.header or [])[position]}'" for position in positions)
            raise InputError(
                f"In {sheet.path}, {listed} must be one column, or an upper and a lower one. Correct the headings, or "
                "say what each is under `headings`."
            )
    return groups


def _dimensions(sheet: Sheet, meanings: Sequence[Meaning], is_published: bool) -> tuple[Dimension, ...]:
    """The variables whose bins have numerical edges. In a published table, an edge that is no number is open."""
    found = []
    for name, (high, low) in _grouped(sheet, meanings, [Role.EDGE]).items():
        edges = np.array([[as_number(row[low]), as_number(row[high])] for row in sheet.rows.values()])
        is_missing = np.isnan(edges)
        if is_missing.any() and not is_published:
            line = list(sheet.rows)[np.argmax(is_missing.any(axis=1))]
            raise InputError("The edges of this bin are not both numbers.", where=f"{sheet.path}:{line}")
        if not is_missing.all():
            found.append(Dimension(name or "x", name or "x", np.where(is_missing, [-np.inf, np.inf], edges)))
    return tuple(found)


def _amounts(sheet: Sheet, position: int, unit: str, values: Array) -> tuple[Array, Array, Array]:
    """One column of uncertainties [point]: its numbers, their units, and whether each is relative. A dash is zero."""
    cells = {line: "0" if row[position] in _MISSING else row[position] for line, row in sheet.rows.items()}
    in_percent = np.array([cell.endswith(PERCENT) for cell in cells.values()]) | (unit == PERCENT)
    bare = {line: [cell.rstrip("% ").lstrip("±")] for line, cell in cells.items()}
    numbers = replace(sheet, rows=bare).numbers([0])[:, 0]
    units = np.where(in_percent, values / 100, values if unit == FRACTION else 1)
    return numbers, units, in_percent | (unit == FRACTION)


def _require_known_unit(sheet: Sheet, position: int, meaning: Meaning, value_unit: str) -> None:
    """An uncertainty is relative, or in the values' own unit."""
    heading = (sheet.header or [])[position]
    is_percent = meaning.unit == PERCENT or any(row[position].endswith(PERCENT) for row in sheet.rows.values())
    if is_percent and value_unit == PERCENT:
        raise InputError(
            f"In {sheet.path} the values are in %, so '{heading}' may be in points or relative to them. Write its unit "
            "as [absolute] for points, or leave the % out of the values' heading for a relative one."
        )
    if meaning.unit.replace(" ", "") not in ("", PERCENT, FRACTION, ABSOLUTE, value_unit.replace(" ", "")):
        theirs = f"in '{value_unit}'" if value_unit else "in no stated unit"
        raise InputError(
            f"In {sheet.path}, '{heading}' is in '{meaning.unit}' and the values are {theirs}. Give both in one unit; "
            f'if they are already, say so with headings: {{"{heading}": "{meaning.alias or meaning.name} [absolute]"}}.'
        )


def _uncertainty(sheet: Sheet, sides: dict[int, Meaning], values: Array, is_published: bool) -> Uncertainty:
    """From one column, or from the upper and the lower side: (upper − lower)/2. The measured value is not moved."""
    meaning = next(iter(sides.values()))
    empty = [line for line, row in sheet.rows.items() if not all(row[position] for position in sides)]
    if empty and not is_published:
        raise InputError(f"'{meaning.name}' is empty here. Write 0 if there is none.", where=f"{sheet.path}:{empty[0]}")
    amounts = (_amounts(sheet, position, own.unit, values) for position, own in sides.items())
    numbers, units, is_relative = map(np.array, zip(*amounts, strict=True))  # each [side, point]
    rounding = (printed_rounding(numbers) * np.abs(units)).max(axis=0)
    form = "absolute"
    if is_relative.any():
        form = "relative" if is_relative[numbers != 0].all() else "partly relative"
    shifts = numbers * units
    if len(sides) == 1:
        return Uncertainty(meaning.role, shifts[0], rounding, form, meaning.alias)
    # People write both sides as sizes. In HEPData they are shifts, but a statistical error cannot go one way only.
    are_sizes = (numbers >= 0).all() and (not is_published or meaning.role is Role.STATISTICAL)
    upper = shifts[0]
    lower = -shifts[1] if are_sizes else shifts[1]
    if (upper != -lower).any():
        form += ", the mean of two sizes" if are_sizes else ", half the difference of two shifts"
    # Others make an error symmetric in other ways, so its size is no better known than its sides agree.
    return Uncertainty(meaning.role, (upper - lower) / 2, rounding + np.abs(upper + lower) / 2, form)


def measured_rows(sheet: Sheet, position: int) -> Sheet:
    """The rows that have a value. HEPData marks a bin that was not measured by a dash."""
    rows = {line: row for line, row in sheet.rows.items() if row[position] != "-"}
    if not rows:
        raise InputError(f"The column '{(sheet.header or [])[position]}' of {sheet.path} holds no values.")
    return replace(sheet, rows=rows)


_TAKEN_AS = {Role.VALUE: "the values", Role.EDGE: "bin edges", Role.BIN: "names of bins", Role.IGNORED: "left out"}


def _table_of(whole: Sheet, meanings: Sequence[Meaning], is_published: bool) -> DataTable:
    """The numbers of a sheet."""
    header = whole.header or []
    (position,) = (position for position, meaning in enumerate(meanings) if meaning.role is Role.VALUE)
    sheet = measured_rows(whole, position)
    require_few_points(len(sheet.rows))
    values = sheet.numbers([position])[:, 0]
    uncertainties = {}
    for label, positions in _grouped(sheet, meanings, UNCERTAINTIES).items():
        for own in positions:
            _require_known_unit(sheet, own, meanings[own], meanings[position].unit)
        uncertainties[label] = _uncertainty(sheet, {own: meanings[own] for own in positions}, values, is_published)
    others: dict[str, list[str]] = {}
    for heading, meaning in zip(header, meanings, strict=True):
        if meaning.role in _TAKEN_AS:
            others.setdefault(_TAKEN_AS[meaning.role], []).append(heading)
    is_named = is_published or meaning_of(header[position]) is None
    dimensions = _dimensions(sheet, meanings, is_published)
    centres = {
        variable_name(heading): np.array([as_number(row[column]) for row in sheet.rows.values()])
        for column, (heading, meaning) in enumerate(zip(header, meanings, strict=True))
        if meaning.role in (Role.BIN, Role.IGNORED)
    }
    return DataTable(
        path=sheet.path,
        quantity=header[position] if is_named else "",
        values=values,
        uncertainties=uncertainties,
        dimensions=dimensions,
        headings=tuple(meaning.name for meaning in meanings[position + 1 :])
        if is_published
        else (*header, *(meaning.name for meaning in meanings)),
        others=others,
        variables={name: own for name, own in centres.items() if not np.isnan(own).all()} | variables_of(dimensions),
    )


# --- Opening a file of data, whichever kind it is.


_LARGEST_FILE = 100_000_000  # bytes
_OTHER_DOWNLOADS = (".json", ".yoda", ".yoda1")  # the formats of HEPData that are text too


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
    text = text_of(source.content.read(name), str(path))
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


def plain_sheet(source: Source, declared: Mapping[str, Meaning]) -> Sheet:
    """The cells of a table that is not HEPData's."""

    def is_heading(cell: str) -> bool:
        meaning = declaration_for(cell, declared) or meaning_of(cell)
        return cell in source.columns or bool(meaning and meaning.name)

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


def _with_units_in_header(sheet: Sheet) -> Sheet:
    """A row of units below the header counts as if each were in brackets after its heading."""
    if sheet.header is None:
        if sheet.width > 1:
            raise InputError(f"{sheet.path} has no headings. Name its columns, as in: low,high,value,stat,sys")
        return replace(sheet, header=["value"])
    header = sheet.header
    for line, row in sheet.below_header.items():
        if len(row) != len(header):
            raise InputError(
                "This line below the headings does not have a cell for each column, so it cannot be their units. "
                "Put each unit in its heading, as in `stat [%]`, or move the line above the headings.",
                where=f"{sheet.path}:{line}",
            )
        units = [cell.strip("-[]() ") for cell in row]
        header = [f"{heading} [{unit}]" if unit else heading for heading, unit in zip(header, units, strict=True)]
    return replace(sheet, header=header)


def _own_tables(source: Source, declared: Mapping[str, Meaning]) -> Iterator[DataTable]:
    """`column` is another way to say which are values. Each that it names gives a table, without the others."""
    sheet = _with_units_in_header(plain_sheet(source, declared))
    header = sheet.header or []
    wanted = []
    for column in source.columns:
        heading = header[column - 1] if isinstance(column, int) and column <= len(header) else str(column)
        if not any(declaration_for(own, {heading: Meaning(Role.VALUE)}) for own in header):
            raise InputError(f"{sheet.path} has no column '{column}'.{did_you_mean(column, header)}")
        wanted.append(heading)
    ignored = dict.fromkeys(wanted, Meaning(Role.IGNORED))
    for choice in [ignored | {heading: Meaning(Role.VALUE)} for heading in wanted] or [{}]:
        yield _table_of(sheet, meanings_of(header, {**declared, **choice}, sheet.path), is_published=False)


def read_tables(source: Source, declared: Mapping[str, Meaning], implied: Mapping[str, Meaning]) -> list[DataTable]:
    """One for each column of values that is wanted.

    `declared` is the runcard's `headings`, and `implied` what its other keys say of the user's own headings.
    """
    columns = published_columns(source)
    with rows_not_lines(source):
        if columns is None:
            unsaid = {label: meaning for label, meaning in implied.items() if not declaration_for(label, declared)}
            return list(_own_tables(source, {**unsaid, **declared}))
        measured = [] if source.columns else [column for column in columns if column.has_statistical_error]
        # Predictions from Monte Carlo have statistical errors too, so the measurement must also come first.
        columns = measured if measured == columns[:1] else chosen(columns, source)
        return [_table_of(column.sheet, column.meanings(declared), is_published=True) for column in columns]
