"""A set's uncertainty in the forms that an experimental analysis takes: a few shifts, or a matrix over members."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits, parsers
from partonlab.arrays import Array, ratio
from partonlab.engine.registry import Key, production
from partonlab.errors import InputError
from partonlab.measurements.data import joined, spans
from partonlab.measurements.hepdata import numbered
from partonlab.measurements.measurement import Measurement, with_shared
from partonlab.methods.compression import nuisance
from partonlab.methods.compression.nuisance import NuisanceParameters
from partonlab.observables.base import Observable
from partonlab.plots.description import Curve, Description, Plot
from partonlab.plots.series import Axes, binned, over_bins
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet

KEYS = {
    "tolerance": Key(
        "The largest relative error that nuisance parameters may leave in the σ of a bin or of a ratio of bins.",
        parsers.number(0, 0.99),
        0.01,
    ),
    "expand_sources": Key(
        "Give `coefficients_table` over the members of the sets on disk, through any sets derived in between.",
        parsers.boolean,
        False,
    ),
}


@dataclass(frozen=True)
class Analysis:
    """The observables that nuisance parameters are for and, if their data are known, those."""

    observables: list[Observable]
    measurements: list[Measurement]


@production
def analysed_observables(
    observables: list[Observable],
    measurements: list[Measurement],
    shared: list[str] | None,
    pdf: PdfSet,
    extrapolate: bool,
) -> Analysis:
    """The `observables` or else those of the `measurements`, as they apply to `pdf`. Repeated labels are numbered."""
    if not observables and not measurements:
        raise InputError("Nuisance parameters need `observables`, or else `measurements`.", "observables")
    pdf.require_uncertainty()
    applied = [observable.on([pdf], extrapolate) for observable in observables]
    measured = [] if observables else with_shared([each.on([pdf], extrapolate) for each in measurements], shared)
    applied += [measurement.observable.labelled(measurement.label) for measurement in measured]
    labels = numbered([observable.label for observable in applied])
    return Analysis([observable.labelled(label) for observable, label in zip(applied, labels, strict=True)], measured)


@production
def linear_set(pdf: PdfSet, expand_sources: bool) -> LinearSet:
    """`pdf`, which must be a matrix over its sources' members; with `expand_sources`, so must they."""
    steps = [step for step in pdf.ancestry() if isinstance(step, DerivedSet)] if expand_sources else []
    for step in (pdf, *steps):
        if not isinstance(step, DerivedSet):
            raise InputError(f"{step.name} is not derived from other sets here, so it has no coefficients.", "pdf")
        if not (isinstance(step, LinearSet) and step.traits.is_linear):
            method = step.definition.method.name
            raise InputError(f"{step.name} has no coefficients: {method} is not linear in its sources' members.", "pdf")
    assert isinstance(pdf, LinearSet)
    return pdf


_SHIFTS_IN_A_FIGURE = 8
_MOST_FIGURES = 5  # for an observable


def nuisance_parameters(
    pdf: PdfSet, analysed_observables: Analysis, tolerance: float, extrapolate: bool
) -> NuisanceParameters:
    """The shifts of `nuisance_table`, as an object with the arrays `central` [bin] and `shifts` [shift, bin]."""
    analysis = analysed_observables
    if not analysis.measurements:
        return nuisance.nuisance_parameters(pdf, analysis.observables, tolerance, extrapolate)
    for measurement in analysis.measurements:
        measurement.predictions(pdf, extrapolate)  # which checks their units
    covariance = joined([measurement.data for measurement in analysis.measurements]).invertible_covariance
    return nuisance.visible_parameters(pdf, analysis.observables, covariance, extrapolate)


def _by_observable(found: NuisanceParameters) -> list[tuple[Observable, slice]]:
    return list(zip(found.observables, spans([len(each.bins) for each in found.observables]), strict=True))


def nuisance_table(nuisance_parameters: NuisanceParameters) -> pd.DataFrame:
    """The fewest 1σ shifts that keep, within `tolerance`, the σ of all bins of `observables` and of their ratios.

    Given `measurements` in their place, it has the fewest that those data can see. One row a bin. Each `shift_k` is
    one nuisance parameter, the same across all the observables.

    Columns: observable, bin, central, shift_N, and with α_s members alphas_shift.
    """
    found = nuisance_parameters
    sizes = [len(observable.bins) for observable in found.observables]
    columns: dict[str, Any] = {
        "observable": np.repeat([observable.label for observable in found.observables], sizes),
        "bin": np.concatenate([np.arange(1, size + 1) for size in sizes]),
        "central": found.central,
    }
    show: list[Label | Number] = [Label("observable", "Observable"), Label("bin", "Bin")]
    show.append(Number("central", "Central", digits=5))
    for number, shift in enumerate(found.shifts, 1):
        columns[f"shift_{number}"] = shift
        show.append(Number(f"shift_{number}", f"Shift {number}"))
    caption = (
        f"The PDF uncertainty of {found.pdf.label} as {len(found.shifts)} absolute 1σ shifts, each an independent "
        "nuisance parameter common to all the observables."
    )
    if found.tolerance is None:
        caption += " They are those that these data can see: the error of anything fitted to them is right within 2%."
    else:
        caption += f" They keep the σ of every bin, and of ratios of bins, within {100 * found.tolerance:g}%."
    if found.alphas_shift is not None:
        columns["alphas_shift"] = found.alphas_shift
        show.append(Number("alphas_shift", r"$\alpha_s$ shift"))
        caption += " The α_s shift is one more: half the difference of the set's two α_s members."
    return table(columns, caption, show)


def plot_nuisance_shifts(nuisance_parameters: NuisanceParameters, axes: Axes) -> list[Description]:
    """Each shift over the central value, within the whole PDF uncertainty; one figure an observable."""
    found = nuisance_parameters
    plots: list[Description] = []
    for observable, span in _by_observable(found):
        bins = observable.bins
        # Relative shifts would diverge where a prediction, such as an asymmetry, is compatible with zero.
        is_relative = (np.abs(found.central[span]) > found.sigma[span]).all()
        unit = found.central[span] if is_relative else np.ones(len(bins))
        sigma = np.abs(ratio(found.sigma[span], unit))
        whole = Curve(f"±1σ of {found.pdf.label}", bins.centres, 0 * sigma, 0, (-sigma, sigma), **binned(bins))
        shown = found.shifts[: _SHIFTS_IN_A_FIGURE * _MOST_FIGURES, span]
        for first in range(0, len(shown), _SHIFTS_IN_A_FIGURE):
            curves = [
                Curve(f"shift {first + own + 1}", bins.centres, shift / unit, own + 1, dash=own, **binned(bins))
                for own, shift in enumerate(shown[first : first + _SHIFTS_IN_A_FIGURE])
            ]
            name = observable.name + (f"_from_{first + 1}" if first else "")
            caption = f"shifts {first + 1} to {first + len(curves)} of {len(found.shifts)}, each at +1σ."
            ylabel = "Shift / central value" if is_relative else f"Shift of {bins.y_label}"
            plots.append(on_real_axes(over_bins(observable, name, caption, ylabel, [whole, *curves], axes), bins, axes))
    return plots


def plot_nuisance_errors(nuisance_parameters: NuisanceParameters, axes: Axes) -> Plot:
    """The worst error of σ, among bins and among their ratios, against the number of shifts that are kept."""
    found = nuisance_parameters
    curves = [
        Curve(label, found.sizes, errors, position, dash=position)
        for position, (label, errors) in enumerate(zip(("Bins", "Ratios"), found.worst_errors.T, strict=True))
    ]
    caption = f"The worst relative error of σ when only the first shifts of {found.pdf.label} are kept."
    if found.tolerance is not None:
        caption += f" The line is the tolerance, which {len(found.shifts)} meet."
    return Plot(
        "",
        found.pdf.label,
        caption,
        "Number of nuisance parameters",
        "Worst relative error of σ",
        tuple(curves),
        reference=found.tolerance,
        **axes.limits(ymin=0),
    )


def _dense(pdf: LinearSet) -> Array:
    matrix = pdf.recipe.matrix
    if matrix.shape[0] * matrix.shape[1] > limits.MATRIX_SIDE**2:
        raise InputError(f"The matrix of {pdf.name} has more than {limits.MATRIX_SIDE**2:,} coefficients.", "pdf")
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _coefficients(pdf: LinearSet, expand: bool) -> list[tuple[PdfSet, Array]]:
    """For each source, [member of `pdf`, member of that source]. A source that is used twice comes once."""
    matrix = _dense(pdf)
    found: dict[str, tuple[PdfSet, Array]] = {}
    for source, span in zip(pdf.sources, spans([source.members for source in pdf.sources]), strict=True):
        blocks = [(source, matrix[:, span])]
        if expand and isinstance(source, LinearSet):
            blocks = [(origin, matrix[:, span] @ block) for origin, block in _coefficients(source, expand)]
        for origin, block in blocks:
            earlier = found[origin.fingerprint][1] if origin.fingerprint in found else 0
            found[origin.fingerprint] = (origin, earlier + block)
    return list(found.values())


def coefficients_table(linear_set: LinearSet, expand_sources: bool) -> pd.DataFrame:
    """The matrix of the derived set `pdf`: one row a member of its sources, one column a member of the set.

    Whatever is linear in the PDFs, and to a good approximation an event's weight, is for each member the sum of the
    sources' values times that column.

    Columns: source, member, member_N.
    """
    blocks = _coefficients(linear_set, expand_sources)
    matrix = np.hstack([block for _, block in blocks])
    columns = {
        "source": np.repeat([source.label for source, _ in blocks], [source.members for source, _ in blocks]),
        "member": np.concatenate([np.arange(source.members) for source, _ in blocks]),
    }
    columns |= {f"member_{member}": row for member, row in enumerate(matrix)}
    caption = (
        f"Each member of {linear_set.label} (a column) is the sum of its sources' members (the rows) times these "
        "coefficients. Every column adds up to 1."
    )
    if linear_set.is_weighted:
        caption += " Its replicas are weighted: a written copy lists the weights in its header."
    show: list[Label | Number] = [Label("source", "Source"), Label("member", "Member")]
    show += [Number(f"member_{member}", f"{member}", decimals=4) for member in range(len(matrix))]
    return table(columns, caption, show)
