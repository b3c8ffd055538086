"""Measurements as the runcard spells them, and opening them."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partonlab import limits, parsers
from partonlab.config.context import context_of
from partonlab.config.observables import open_observable
from partonlab.config.specs import entry, observable_spec
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, located
from partonlab.measurements.data import Data, joined
from partonlab.measurements.measurement import Measurement
from partonlab.measurements.nnpdf import read_data_set
from partonlab.measurements.reading import Source, read_tables
from partonlab.measurements.treatment import Treatment, data_of
from partonlab.parsers import BadValue, require_keys
from partonlab.spreadsheet import Sheet

_LABEL_LISTS = ("correlated", "uncorrelated", "ignore")
_MATRICES = ("correlation", "covariance")
_FOR_TABLES = ("column", *_LABEL_LISTS, *_MATRICES)
_KEYS = ("data", "observable", "label", "variant", "check_edges", *_FOR_TABLES)
_DATA_SET_NAME = re.compile(r"[\w+-]+")  # with no extension and no folder
_IN_RUNCARD = "the runcard's table"


@dataclass(frozen=True, eq=False)
class SourceSpec:
    content: str | Sheet  # a file or a data set, or cells given in place
    columns: tuple[str | int, ...] = ()

    @property
    def is_data_set(self) -> bool:
        return isinstance(self.content, str) and _DATA_SET_NAME.fullmatch(self.content) is not None


@dataclass(frozen=True, eq=False)
class MeasurementSpec:
    data: list[SourceSpec]
    observable: Any
    label: str | None
    variants: list[str]
    check_edges: bool
    column: tuple[str | int, ...]
    labels: dict[str, list[str] | None]  # by each of _LABEL_LISTS
    matrices: dict[str, dict[str | None, list[SourceSpec]]]  # by each of _MATRICES, then by label
    where: str | None = None
    read: list[Data] = field(default_factory=list)  # holds the data once they have been read


def _columns(value: Any) -> tuple[str | int, ...]:
    """A whole number counts the columns from 1; anything else names one."""

    def column(item: Any) -> str | int:
        parser = parsers.integer(1, limits.POINTS) if type(item) is int else parsers.text
        chosen: str | int = parser(item)
        return chosen

    return tuple(parsers.list_of("column", column)(value))


def _cells(values: Any) -> list[str]:
    return parsers.list_of("each entry", parsers.text, 1, limits.MATRIX_SIDE + 1)(values)  # type: ignore[no-any-return]


def _sheet(header: list[str] | None, rows: list[list[str]]) -> Sheet:
    return Sheet(_IN_RUNCARD, header, dict(enumerate(rows, 1)))


def _table_in_place(value: Any) -> Sheet:
    """A mapping from headings to columns, or a DataFrame. A lone entry, such as 2%, holds for every row."""
    columns = {str(name): _cells(own.to_numpy() if hasattr(own, "to_numpy") else own) for name, own in value.items()}
    length = max(map(len, columns.values()), default=0)
    if not length or any(len(cells) not in (1, length) for cells in columns.values()):
        raise BadValue("a table whose columns have the same length")
    whole = [cells if len(cells) == length else cells * length for cells in columns.values()]
    return _sheet(list(columns), [list(row) for row in zip(*whole, strict=True)])


def _file(value: Any) -> SourceSpec:
    if not isinstance(value, Mapping):
        return SourceSpec(parsers.text(value))
    require_keys(value, ("id", "column"), "A file")
    if value.get("id") is None:
        raise BadValue("a file, or {id: FILE, column: …}")
    return SourceSpec(entry(value, "id", parsers.text), entry(value, "column", _columns) or ())


def _data_source(value: Any) -> SourceSpec:
    is_table = hasattr(value, "items") and not (isinstance(value, Mapping) and "id" in value)
    return SourceSpec(_table_in_place(value)) if is_table else _file(value)


def _data_sources(value: Any) -> list[SourceSpec]:
    """Files, data sets and tables in place. A list of numbers, an array or a Series is the column of values."""
    entries = value.to_numpy() if getattr(value, "ndim", 0) == 1 and hasattr(value, "to_numpy") else value
    if parsers.is_list(entries) and len(entries) and all(isinstance(item, numbers.Real) for item in entries):
        value = {"value": entries}
    return list(parsers.list_of("data", _data_source)(value))


def _matrix_sources(value: Any) -> list[SourceSpec]:
    """Files, or the matrix itself."""
    value = value.to_numpy() if hasattr(value, "to_numpy") else value
    if not (parsers.is_list(value) and len(value) and parsers.is_list(value[0])):
        return list(parsers.list_of("matrix", _file)(value))
    rows = [_cells(row) for row in value]
    if any(len(row) != len(rows) for row in rows):
        raise BadValue("a square matrix")
    return [SourceSpec(_sheet(None, rows))]


def _matrices(value: Any) -> dict[str | None, list[SourceSpec]]:
    """By the label of the uncertainty that each is for, or under None."""
    if not isinstance(value, Mapping) or "id" in value:
        return {None: _matrix_sources(value)}
    return {str(label): parsers.parse(str(label), _matrix_sources, value[label]) for label in value}


def measurement_spec(value: Any) -> MeasurementSpec:
    """The parser of one measurement."""
    if not isinstance(value, Mapping):
        raise BadValue("a mapping, {data: …, observable: …}")
    require_keys(value, _KEYS, "A measurement")
    for key in ("data", "observable"):
        if value.get(key) is None:
            raise InputError(f"A measurement needs `{key}`.")
    data = entry(value, "data", _data_sources)
    are_data_sets = [source.is_data_set for source in data]
    if any(are_data_sets) and not all(are_data_sets):
        raise InputError("`data` cannot join NNPDF's data sets and files. Make them two measurements.")
    for key in _FOR_TABLES if all(are_data_sets) else ("variant",):
        if key in value:
            owner = (
                "files: NNPDF's data sets come with their correlations" if all(are_data_sets) else "NNPDF's data sets"
            )
            raise InputError(f"`{key}` is only for {owner}.")
    return MeasurementSpec(
        data=data,
        observable=entry(value, "observable", observable_spec),
        label=entry(value, "label", parsers.text),
        variants=entry(value, "variant", parsers.list_of("variant", parsers.text)) or [],
        check_edges=entry(value, "check_edges", parsers.boolean) is not False,
        column=entry(value, "column", _columns) or (),
        labels={key: entry(value, key, parsers.list_of(key, parsers.text, 0, limits.POINTS)) for key in _LABEL_LISTS},
        matrices={key: entry(value, key, _matrices) or {} for key in _MATRICES},
    )


def _data(spec: MeasurementSpec, scope: Scope) -> Data:
    if spec.data[0].is_data_set:
        return joined([read_data_set(str(source.content), tuple(spec.variants)) for source in spec.data])
    finder = context_of(scope).finder

    def opened(source: SourceSpec, columns: tuple[str | int, ...] = ()) -> Source:
        content = finder.open_file(source.content) if isinstance(source.content, str) else source.content
        return Source(content, source.columns or columns)

    def opened_matrices(key: str) -> dict[str | None, list[Source]]:
        return {label: list(map(opened, sources)) for label, sources in spec.matrices[key].items()}

    tables = [table for source in spec.data for table in read_tables(opened(source, spec.column))]
    treatment = Treatment(
        **spec.labels, correlation=opened_matrices("correlation"), covariance=opened_matrices("covariance")
    )
    return data_of(tables, treatment)


def _name(spec: MeasurementSpec) -> str:
    """After the files and their columns; data given in place have only their label."""
    names = []
    for source in spec.data:
        if isinstance(source.content, str):
            columns = ", ".join(map(str, source.columns or spec.column))
            names.append(Path(source.content).stem + (f" (column {columns})" if columns else ""))
    # HEPData's files of one paper are alike up to this word.
    shared = "".join(names[:1]).partition("Table")[0]
    return " + ".join(names[:1] + [name.removeprefix(shared) for name in names[1:]]) or spec.label or "data"


def open_measurement(spec: MeasurementSpec, scope: Scope) -> Measurement:
    """Read the data, once however many actions use them, and open the observable."""
    with located(spec.where):
        if not spec.read:
            spec.read.append(_data(spec, scope))
        observable = open_observable(spec.observable, scope)
    name = _name(spec)
    return Measurement(name, spec.label or name, spec.read[0], observable, spec.check_edges, spec.where)
