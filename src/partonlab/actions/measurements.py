"""Measurements beside the sets' predictions."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits, parsers
from partonlab.actions._context import context_of, without_shown_keys
from partonlab.actions._observables import open_observable
from partonlab.actions._specs import observable_spec, placed_list
from partonlab.actions.fidelity import Reduction
from partonlab.arrays import ratio
from partonlab.engine.registry import Key, production, revision
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, located
from partonlab.measurements.covariance import Treatment, data_of
from partonlab.measurements.data import Data, joined
from partonlab.measurements.headings import Meaning, declared_meaning, implied_by_labels, require_used
from partonlab.measurements.measurement import Measurement
from partonlab.measurements.nnpdf import read_data_set
from partonlab.measurements.tables import Source, read_tables
from partonlab.parsers import BadValue, alone, entry, only, require_keys
from partonlab.plots.description import Description
from partonlab.plots.series import Axes, Bands, binned, data_points, over_bins, suitable_scale, with_ratio
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.spreadsheet import Sheet

# --- Measurements as the runcard spells them, and opening them.


_LABEL_LISTS = ("correlated", "uncorrelated", "additive", "ignore")
_MATRICES = ("correlation", "covariance")
_FOR_TABLES = ("column", "headings", *_LABEL_LISTS, *_MATRICES)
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
        headings=entry(value, "headings", _headings) or {},
        written=value,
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


def _open_measurement(spec: MeasurementSpec, scope: Scope) -> Measurement:
    """Read the data, once however many actions use them, and open the observable."""
    with located(spec.where):
        if not spec.read:
            spec.read.append(_data(spec, scope))
        observable = open_observable(spec.observable, without_shown_keys(scope))
    name = _name(spec)
    return Measurement(
        name,
        spec.label or name,
        spec.read[0],
        observable,
        spec.check_edges,
        spec.where,
        {**spec.written, "observable": observable},
    )


KEYS = {
    "measurement": Key(
        "Data and their prediction, `{data: …, observable: …}`. The data are a HEPData table, a CSV file or the name "
        "of one of NNPDF's data sets. It also takes `label`, `column`, `headings`, `correlated`, `uncorrelated`, "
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
        "The labels of correlated systematics that are one and the same across the measurements of an update.",
        parsers.optional(parsers.list_of("shared", parsers.text, 0, limits.POINTS)),
        None,
    ),
}


@production
def compared_measurements(measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool) -> list[Measurement]:
    """The measurements as they apply to all of `pdfs`."""
    if not measurements:
        raise InputError("There is nothing to compare with: give `measurements`, or a `measurement`.", "measurements")
    return [measurement.on(pdfs, extrapolate) for measurement in measurements]


_CHI2_COLUMNS: list[Label | Number] = [
    Label("measurement", "Measurement"),
    Label("set", "Set"),
    Number("points", "Points"),
    Number("dof", "Degrees of freedom"),
    Number("chi2", r"$\chi^2$", decimals=1),
    Number("chi2_t0", r"With $t_0$", decimals=1),
    Number("chi2_with_pdf", r"$\chi^2$ with PDF", decimals=1),
    Number("chi2_with_pdf_and_alphas", r"With $\alpha_s$ too", decimals=1),
    Number("p_value", "$p$-value", digits=2),
]


def _chi2_row(measurement: Measurement, pdf: PdfSet, extrapolate: bool) -> dict[str, Any]:
    about = {"measurement": measurement.label, "set": pdf.label, "points": len(measurement.data.values)}
    return about | measurement.chi2(pdf, extrapolate)


@revision(2)
def chi2_table(compared_measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool) -> pd.DataFrame:
    """χ² of each measurement against each set: with the data's covariance alone, and with the PDF covariance added.

    Columns: measurement, set, points, chi2, chi2_with_pdf, p_value, dof, chi2_t0, and with α_s members
    chi2_with_pdf_and_alphas.
    """
    rows = [_chi2_row(measurement, pdf, extrapolate) for measurement in compared_measurements for pdf in pdfs]
    caption = (
        "χ² with the data's covariance alone; with its multiplicative uncertainties taken of the set's prediction "
        "(t0); and with the set's PDF covariance added. The p-value is the last one's. None holds a scale "
        "uncertainty."
    )
    for measurement in compared_measurements:
        reasons = filter(None, (measurement.why_no_p_value(pdf, extrapolate) for pdf in pdfs))
        caption += "".join(f" {measurement.label} has no p-value where {reason}." for reason in reasons)
    return table(rows, caption, _CHI2_COLUMNS)


@revision(2)
def chi2_fidelity_table(
    reductions: list[Reduction], measurements: list[Measurement], extrapolate: bool
) -> pd.DataFrame | None:
    """χ² of each reduced set in `pdfs` beside its prior's. It shows nothing if there are no `measurements`.

    Columns: measurement, set, points, chi2, chi2_with_pdf, p_value, dof, chi2_t0, prior, prior_chi2,
    prior_chi2_with_pdf.
    """
    if not measurements:
        return None
    rows = []
    for measurement in measurements:
        for reduction in reductions:
            applied = measurement.on([reduction.prior, reduction.reduced], extrapolate)
            of_prior = applied.chi2(reduction.prior, extrapolate)
            row = _chi2_row(applied, reduction.reduced, extrapolate) | {"prior": reduction.prior.label}
            rows.append(row | {f"prior_{name}": of_prior[name] for name in ("chi2", "chi2_with_pdf")})
    show = [
        *_CHI2_COLUMNS[:5],
        Number("prior_chi2", "The prior's", decimals=1),
        _CHI2_COLUMNS[6],
        Number("prior_chi2_with_pdf", "The prior's, with PDF", decimals=1),
    ]
    return table(rows, "χ² of each reduced set beside its prior's, without and with the PDF covariance.", show)


@revision(2)
def data_and_theory_table(
    compared_measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool
) -> pd.DataFrame:
    """Each point of the data beside each set's prediction, with their difference in units of both errors together.

    Columns: measurement, set, bin, data, data_sigma, central, sigma, pull, and with α_s members sigma_alphas,
    sigma_total.
    """
    frames = []
    for measurement in compared_measurements:
        data = measurement.data
        for pdf in pdfs:
            values = measurement.predictions(pdf, extrapolate)
            central = pdf.errors.central(values)
            sigma = pdf.errors.sigma(values)
            columns = {
                "measurement": measurement.label,
                "set": pdf.label,
                "bin": np.arange(1, len(central) + 1),
                "data": data.values,
                "data_sigma": data.sigma,
                "central": central,
                "sigma": sigma,
                "pull": ratio(data.values - central, np.hypot(data.sigma, np.nan_to_num(sigma))),
            }
            frames.append(pd.DataFrame(columns | pdf.errors.variation_columns(values)))
    show: list[Label | Number] = [
        *_CHI2_COLUMNS[:2],
        Label("bin", "Bin"),
        Number("data", "Data", error="data_sigma"),
        Number("central", "Prediction ± PDF", error="sigma"),
        Number("sigma_alphas", r"$\sigma$ from $\alpha_s$", digits=2),
        Number("pull", "Pull", decimals=1),
    ]
    caption = "Data and predictions. The pull is their difference over both errors in quadrature, point by point."
    return table(pd.concat(frames, ignore_index=True), caption, show)


def _data_and_theory(
    measurement: Measurement, pdfs: list[PdfSet], bands: Bands, axes: Axes, extrapolate: bool
) -> Description:
    bins = measurement.bins
    data = measurement.data
    bands = replace(bands, dashed_sigma=False)
    curves = [
        replace(bands.curve(pdf, position, bins.centres, measurement.predictions(pdf, extrapolate)), **binned(bins))
        for position, pdf in enumerate(pdfs)
    ]
    curves.append(data_points("Data", bins.centres, data.values, data.sigma, bins.edges))
    caption = "data with their total errors, and predictions with 68% PDF bands."
    plot = over_bins(measurement, measurement.name, caption, bins.y_label, curves, axes, yscale=suitable_scale(curves))
    return on_real_axes(with_ratio(plot, data.values, "Ratio to data"), bins, axes)


@revision(2)
def plot_data_and_theory(
    compared_measurements: list[Measurement], pdfs: list[PdfSet], bands: Bands, axes: Axes, extrapolate: bool
) -> list[Description]:
    """The data and each set's prediction, with their ratio to the data below; one figure a measurement."""
    return [_data_and_theory(measurement, pdfs, bands, axes, extrapolate) for measurement in compared_measurements]
