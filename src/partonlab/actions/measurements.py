"""Measurements: data, and the observables that predict them."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from partonlab import limits, parsers
from partonlab.actions._context import context_of, open_set, without_shown_keys
from partonlab.actions._observables import open_observable
from partonlab.actions._specs import SetSpec, observable_spec, placed_list, set_spec
from partonlab.bins import PART, Bins
from partonlab.engine.registry import Key
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, located
from partonlab.measurements.covariance import Treatment, data_of
from partonlab.measurements.cuts import with_cuts
from partonlab.measurements.data import Data, joined, require_positive_definite
from partonlab.measurements.headings import Meaning, declared_meaning, implied_by_labels, require_used
from partonlab.measurements.measurement import Measurement, require_as_many
from partonlab.measurements.nnpdf import metadata_of, part_names, read_data_set
from partonlab.measurements.nnpdf_theory import theory_of
from partonlab.measurements.tables import Source, read_tables
from partonlab.observables.adjusted import Adjusted
from partonlab.observables.base import Observable
from partonlab.observables.pineappl_grid import ORDERS
from partonlab.parsers import BadValue, alone, entry, only, require_keys
from partonlab.spreadsheet import Sheet

_LABEL_LISTS = ("correlated", "uncorrelated", "additive", "ignore")
_MATRICES = ("correlation", "covariance")
_FOR_TABLES = ("column", "headings", *_LABEL_LISTS, *_MATRICES)
_KEYS = ("data", "observable", "label", "variant", "check_edges", "cuts", "orders", *_FOR_TABLES)
_DATA_SET_NAME = re.compile(r"[\w+-]+")  # with no extension and no folder
_IN_RUNCARD = "the runcard's table"


@dataclass(frozen=True, eq=False)
class SourceSpec:
    content: str | Sheet  # a file or a data set, or cells given in place
    columns: tuple[str | int, ...] = ()
    asimov: SetSpec | None = None  # the set whose prediction gives the values, which the cells then lack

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
    cuts: str | None
    orders: str
    column: tuple[str | int, ...]
    headings: dict[str, Meaning]
    written: Mapping[str, Any]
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
    if isinstance(value, Mapping) and "asimov" in value:
        errors = _table_in_place({heading: cells for heading, cells in value.items() if heading != "asimov"})
        return SourceSpec(errors, asimov=parsers.parse("asimov", set_spec, value["asimov"]))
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


def _headings(value: Any) -> dict[str, Meaning]:
    if not isinstance(value, Mapping):
        raise BadValue("a mapping from headings to what they are, such as {xsec: value, jes: sys}")
    return {
        str(heading): declared_meaning(parsers.parse(str(heading), parsers.text, value[heading])) for heading in value
    }


def _measurement_spec(value: Any) -> MeasurementSpec:
    """The parser of one measurement."""
    if isinstance(value, Measurement):
        value = value.written
    if isinstance(value, str) and _DATA_SET_NAME.fullmatch(value):
        value = {"data": value}
    if not isinstance(value, Mapping):
        raise BadValue("a mapping, {data: …, observable: …}")
    require_keys(value, _KEYS, "A measurement")
    if value.get("data") is None:
        raise InputError("A measurement needs `data`.")
    data = entry(value, "data", _data_sources)
    are_data_sets = [source.is_data_set for source in data]
    if value.get("observable") is None and are_data_sets != [True]:
        raise InputError("A measurement needs `observable`, unless its data are one of NNPDF's data sets.")
    if value.get("observable") is not None and "orders" in value:
        raise InputError("`orders` goes with a grid, as in observable: {id: FILE, orders: qcd}.")
    if len(data) > 1 and any(source.asimov for source in data):
        raise InputError("Asimov data cannot be joined with others. Make them a measurement of their own.")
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
        cuts=entry(value, "cuts", parsers.text),
        orders=entry(value, "orders", parsers.choice(ORDERS)) or "all",
        column=entry(value, "column", _columns) or (),
        headings=entry(value, "headings", _headings) or {},
        written=value,
        labels={key: entry(value, key, parsers.list_of(key, parsers.text, 0, limits.POINTS)) for key in _LABEL_LISTS},
        matrices={key: entry(value, key, _matrices) or {} for key in _MATRICES},
    )


def _data(spec: MeasurementSpec, scope: Scope) -> Data:
    if spec.data[0].is_data_set:
        whole = joined([read_data_set(str(source.content), tuple(spec.variants)) for source in spec.data])
        data = with_cuts(whole, spec.cuts)
        require_positive_definite(data, f"NNPDF's {_name(spec)}")
        return data
    finder = context_of(scope).finder

    def opened(source: SourceSpec, columns: tuple[str | int, ...] = ()) -> Source:
        content = finder.open_file(source.content) if isinstance(source.content, str) else source.content
        return Source(content, source.columns or columns)

    def opened_matrices(key: str) -> dict[str | None, list[Source]]:
        return {label: list(map(opened, sources)) for label, sources in spec.matrices[key].items()}

    with_matrices = [label for own in spec.matrices.values() for label in own if label is not None]
    listed = [label for key in _LABEL_LISTS if key != "ignore" for label in spec.labels[key] or ()] + with_matrices
    implied = implied_by_labels(spec.labels["ignore"] or (), listed)
    tables = [
        table for source in spec.data for table in read_tables(opened(source, spec.column), spec.headings, implied)
    ]
    require_used(spec.headings, [heading for table in tables for heading in table.headings], tables[0].path)
    treatment = Treatment(
        **spec.labels, correlation=opened_matrices("correlation"), covariance=opened_matrices("covariance")
    )
    return data_of(tables, treatment, spec.cuts)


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


def _asimov_data(spec: MeasurementSpec, observable: Observable, scope: Scope) -> Data:
    """A set's central prediction, with the errors that the runcard gives."""
    (source,) = spec.data
    assert source.asimov and isinstance(source.content, Sheet)
    pdf = open_set(source.asimov, scope.top)
    _, (members,) = observable.for_sets([pdf], scope.top["extrapolate"])
    values = pdf.errors.central(members).tolist()
    errors = list(source.content.rows.values())
    if len(errors) > 1:
        require_as_many(len(errors), "The table of Asimov errors", observable.bins, observable.name)
    rows = [[repr(value), *cells] for value, cells in zip(values, cycle(errors))]
    data = _data(replace(spec, data=[SourceSpec(_sheet(["value", *(source.content.header or ())], rows))]), scope)
    return replace(data, reading=(f"These are Asimov data: the central prediction of {pdf.label}.", *data.reading))


def _with_own_theory(spec: MeasurementSpec, data: Data, scope: Scope) -> tuple[Data, Observable]:
    """For one of NNPDF's data sets. The prediction gets the data's bins."""
    metadata = metadata_of(str(spec.data[0].content), tuple(spec.variants))
    whole, positions, sentence = theory_of(metadata, context_of(scope).finder.open_file, spec.orders)
    positions = positions[data.numbers - 1]
    if (positions < 0).any():
        lacking = ", ".join(map(str, data.numbers[positions < 0]))
        raise InputError(f"The grids of {metadata.name} have no bins for its points {lacking}. Remove those by `cuts`.")
    (part,) = data.parts
    varying = [each for each in part.dimensions if not each.is_constant] or part.dimensions[:1]
    bins = Bins.with_limits(varying, part.quantity, None) if varying else Bins.numbered(len(positions), "", {})
    names = part_names(metadata)
    if names is not None:
        bins = replace(bins, columns={PART: names[data.numbers - 1]} | bins.columns)
    return replace(data, reading=(*data.reading, sentence)), Adjusted(whole, positions=positions, bins=bins)


def _open_measurement(spec: MeasurementSpec, scope: Scope) -> Measurement:
    """Read the data, once however many actions use them, and open the observable."""
    name = _name(spec)
    written = dict(spec.written)
    with located(spec.where):
        if not spec.read and not spec.data[0].asimov:
            spec.read.append(_data(spec, scope))
        if spec.observable is None:
            data, observable = _with_own_theory(spec, spec.read[0], scope)
        else:
            observable = written["observable"] = open_observable(spec.observable, without_shown_keys(scope))
            data = spec.read[0] if spec.read else _asimov_data(spec, observable, scope)
            if data.is_kept is not None:
                require_as_many(len(data.is_kept), f"Before its cuts, {name}", observable.bins, observable.name)
                observable = Adjusted(observable, positions=data.numbers - 1)
    return Measurement(name, spec.label or name, data, observable, spec.check_edges, spec.where, written)


KEYS = {
    "measurement": Key(
        "Data and their prediction, `{data: …, observable: …}`. The data are a HEPData table, a CSV file or the name "
        "of one of NNPDF's data sets, which needs no observable, or `{asimov: SET, stat: 1%}`. It also takes `cuts`, "
        "`orders`, `label`, `column`, `headings`, `correlated`, `uncorrelated`, "
        "`additive`, `ignore`, `correlation`, `covariance`, `variant` and `check_edges`; see docs/analysis.md.",
        _measurement_spec,
        bind=_open_measurement,
        alternatives={"measurements": only("measurements")},
    ),
    "measurements": Key(
        "A list of measurements.",
        placed_list("measurements", _measurement_spec, 0),
        [],
        element="measurement",
        alternatives={"measurement": alone},
    ),
    "shared": Key(
        "The labels of correlated systematics that are one and the same across measurements.",
        parsers.optional(parsers.list_of("shared", parsers.text, 0, limits.POINTS)),
        None,
    ),
    "scale_covariance": Key("Add the 7-point covariance of scale variations to the data's.", parsers.boolean, False),
}
