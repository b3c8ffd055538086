"""Opening a file of data, whichever kind it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from partonlab import limits
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.measurements import hepdata
from partonlab.measurements.columns import Column, Table, has_statistical_error, is_heading, plain_column, table_of
from partonlab.spreadsheet import Sheet, read_sheet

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


def published_columns(source: Source) -> list[Column] | None:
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
    if hepdata.is_yaml(text):
        columns = hepdata.yaml_columns(text, str(path))
    elif name.lower().endswith((".yaml", ".yml")):
        raise InputError(f"{path} is not a HEPData table: it has no `dependent_variables`. Give a table's own file.")
    elif hepdata.is_csv(text):
        columns = hepdata.csv_columns(text, str(path))
    else:
        return None
    if not columns:
        raise InputError(f"{path} holds no measured values.")
    return columns


def plain_sheet(source: Source) -> Sheet:
    """The cells of a table that is not HEPData's."""
    return source.content if isinstance(source.content, Sheet) else read_sheet(source.content, is_heading)


def _listing(columns: list[Column]) -> str:
    """Each column with its number, and the qualifiers that tell it from the others."""
    shared = set.intersection(*(set(column.qualifiers) for column in columns))
    entries = []
    for number, column in enumerate(columns[:20], 1):
        own = ", ".join(qualifier for qualifier in column.qualifiers if qualifier not in shared)
        entries.append(f"{number}: {column.name}" + (f" ({own})" if own else ""))
    return "; ".join(entries)


def _names(column: Column) -> tuple[str, ...]:
    """What a runcard may call a column."""
    return column.name, column.name.rpartition(" [")[0], *column.qualifiers


def chosen(columns: list[Column], source: Source) -> list[Column]:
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


def read_tables(source: Source) -> list[Table]:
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
