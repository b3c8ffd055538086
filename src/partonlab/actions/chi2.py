"""Measurements beside the sets' predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.actions.fidelity import Reduction
from partonlab.arrays import Array, ratio
from partonlab.engine.registry import production, revision
from partonlab.errors import InputError
from partonlab.measurements.comparison import Comparison, share_systematics
from partonlab.measurements.data import require_few_points, spans
from partonlab.measurements.measurement import Measurement, with_shared
from partonlab.plots.description import Curve, Description
from partonlab.plots.series import Axes, Bands, binned, data_points, over_bins, suitable_scale, with_ratio
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet


@dataclass(frozen=True)
class Compared:
    """Measurements as they apply to some sets."""

    measurements: list[Measurement]
    pdfs: list[PdfSet]
    extrapolate: bool
    scale_covariance: bool

    def with_set(self, pdf: PdfSet, measurements: Sequence[Measurement] | None = None) -> Comparison:
        """By default, of all the measurements together."""
        return Comparison.of(measurements or self.measurements, pdf, self.extrapolate, self.scale_covariance)

    def shifted(self, pdf: PdfSet) -> list[Array]:
        """Each measurement's shifted predictions. Those that share systematics are fitted together."""
        if not (share_systematics(self.measurements) or self.scale_covariance):
            return [self.with_set(pdf, [each]).shifted() for each in self.measurements]
        together = self.with_set(pdf).shifted()
        return [together[span] for span in spans([len(each.data.values) for each in self.measurements])]


@production
def data_and_sets(
    measurements: list[Measurement],
    pdfs: list[PdfSet],
    shared: list[str] | None,
    scale_covariance: bool,
    extrapolate: bool,
) -> Compared:
    """`measurements` as they apply to all of `pdfs`."""
    if not measurements:
        raise InputError("There is nothing to compare with: give `measurements`, or a `measurement`.", "measurements")
    applied = with_shared([measurement.on(pdfs, extrapolate) for measurement in measurements], shared or [])
    for measurement in applied if scale_covariance else ():
        measurement.observable.require_scale_dependence()
    return Compared(applied, pdfs, extrapolate, scale_covariance)


@production
def all_data_and_sets(data_and_sets: Compared, measurements: list[Measurement], shared: list[str] | None) -> Compared:
    """The same, for what takes them together: it must then be known which systematics they share."""
    with_shared(measurements, shared)
    require_few_points(sum(len(each.data.values) for each in measurements))
    return data_and_sets


@production
def has_total_chi2(measurements: list[Measurement], shared: list[str] | None) -> bool:
    """Whether there are several measurements, and they can be taken together."""
    try:
        with_shared(measurements, shared)
    except InputError:
        return False
    return len(measurements) > 1 and sum(len(each.data.values) for each in measurements) <= limits.MATRIX_SIDE


_MEASUREMENT = Label("measurement", "Measurement")
_SET = Label("set", "Set")
_PER_POINT = {
    "chi2": r"$\chi^2/N$",
    "chi2_t0": r"With $t_0$",
    "chi2_with_pdf": "With PDF",
    "chi2_with_pdf_and_alphas": r"With $\alpha_s$ too",
}


def _chi2_row(label: str, comparison: Comparison) -> dict[str, Any]:
    return {
        "measurement": label,
        "set": comparison.pdf.label,
        "points": len(comparison.data.values),
    } | comparison.chi2()


def _chi2_grid(compared: Compared, groups: list[tuple[str, list[Measurement]]]) -> pd.DataFrame:
    """A row for each labelled group of measurements and each set."""
    rows = []
    remarks = []
    for label, measurements in groups:
        for pdf in compared.pdfs:
            comparison = compared.with_set(pdf, measurements)
            rows.append(_chi2_row(label, comparison))
            reason = comparison.why_no_p_value() if np.isnan(rows[-1]["p_value"]) else None
            remarks += [f"{label} has no p-value where {reason}."] if reason else []
    frame = pd.DataFrame(rows)
    frame = frame.assign(**{f"{name}_per_point": frame[name] / frame.points for name in _PER_POINT if name in frame})
    show: list[Label | Number] = [
        _MEASUREMENT,
        Label("points", "$N$"),
        *(Number(f"{name}_per_point", heading, decimals=2) for name, heading in _PER_POINT.items()),
        Number("p_value", "$p$", digits=2),
    ]
    caption = (
        "χ² per point: with the data's covariance alone; with its multiplicative uncertainties taken of the set's "
        "prediction (t0); and with the set's PDF covariance added, whose p-value is given. "
        + (
            "Each holds the 7-point scale covariance."
            if compared.scale_covariance
            else "None holds a scale uncertainty."
        )
    )
    return table(frame, " ".join([caption, *remarks]), show, across=_SET)


@revision(2)
def chi2_table(data_and_sets: Compared) -> pd.DataFrame:
    """χ² of each measurement against each set: with the data's covariance alone, and with the PDF covariance added.

    Columns: measurement, set, points, chi2, chi2_with_pdf, p_value, dof, chi2_t0, with α_s members
    chi2_with_pdf_and_alphas, and for each χ² NAME_per_point.
    """
    return _chi2_grid(data_and_sets, [(each.label, [each]) for each in data_and_sets.measurements])


def total_chi2_table(all_data_and_sets: Compared) -> pd.DataFrame:
    """χ² of all the measurements together, with the systematics that they share; one row a set.

    Columns: measurement, set, points, chi2, chi2_with_pdf, p_value, dof, chi2_t0, with α_s members
    chi2_with_pdf_and_alphas, and for each χ² NAME_per_point.
    """
    return _chi2_grid(all_data_and_sets, [("Total", all_data_and_sets.measurements)])


def systematics_table(all_data_and_sets: Compared) -> pd.DataFrame | Note:
    """The fitted shift of each correlated systematic, and its error, for each set's central prediction.

    Columns: set, systematic, shift, error.
    """
    frames = []
    for pdf in all_data_and_sets.pdfs:
        comparison = all_data_and_sets.with_set(pdf)
        shifts, errors = comparison.fitted_systematics()
        names = list(comparison.data.correlated)
        if not names:
            return Note("These data have no fully correlated systematics to shift.")
        frames.append(pd.DataFrame({"set": pdf.label, "systematic": names, "shift": shifts, "error": errors}))
    caption = (
        "The shifts of the correlated systematics, in their σ, that bring each prediction nearest to the data. A "
        "positive one moves the prediction as that uncertainty is given. Their squares are part of χ²."
    )
    show: list[Label | Number] = [Label("systematic", "Systematic"), Number("shift", "Shift", error="error")]
    return table(pd.concat(frames, ignore_index=True), caption, show, across=_SET)


@revision(2)
def chi2_fidelity_table(
    reductions: list[Reduction], measurements: list[Measurement], scale_covariance: bool, extrapolate: bool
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
            sets = [reduction.prior, reduction.reduced]
            applied = [measurement.on(sets, extrapolate)]
            prior, reduced = (Comparison.of(applied, pdf, extrapolate, scale_covariance) for pdf in sets)
            of_prior = prior.chi2()
            row = _chi2_row(measurement.label, reduced) | {"prior": reduction.prior.label}
            rows.append(row | {f"prior_{name}": of_prior[name] for name in ("chi2", "chi2_with_pdf")})
    show: list[Label | Number] = [
        _MEASUREMENT,
        _SET,
        Number("points", "Points"),
        Number("chi2", r"$\chi^2$", decimals=1),
        Number("prior_chi2", "The prior's", decimals=1),
        Number("chi2_with_pdf", r"$\chi^2$ with PDF", decimals=1),
        Number("prior_chi2_with_pdf", "The prior's, with PDF", decimals=1),
    ]
    return table(rows, "χ² of each reduced set beside its prior's, without and with the PDF covariance.", show)


@revision(2)
def data_and_theory_table(data_and_sets: Compared) -> pd.DataFrame:
    """Each point of the data beside each set's prediction, as it is and shifted by the fitted systematics.

    Columns: measurement, set, bin, data, data_sigma, central, sigma, pull, with α_s members sigma_alphas and
    sigma_total, uncorrelated_sigma, shifted, shifted_pull.
    """
    shifted = [data_and_sets.shifted(pdf) for pdf in data_and_sets.pdfs]
    frames = []
    for position, measurement in enumerate(data_and_sets.measurements):
        data = measurement.data
        uncorrelated = np.sqrt(data.remainder.diagonal())
        for pdf, own in zip(data_and_sets.pdfs, shifted, strict=True):
            values = measurement.predictions(pdf, data_and_sets.extrapolate)
            central = pdf.errors.central(values)
            sigma = pdf.errors.sigma(values)
            columns = {
                "measurement": measurement.label,
                "set": pdf.label,
                "bin": data.numbers,
                "data": data.values,
                "data_sigma": data.sigma,
                "central": central,
                "sigma": sigma,
                "pull": ratio(data.values - central, np.hypot(data.sigma, np.nan_to_num(sigma))),
                **pdf.errors.variation_columns(values),
                "uncorrelated_sigma": uncorrelated,
                "shifted": own[position],
                "shifted_pull": ratio(data.values - own[position], uncorrelated),
            }
            frames.append(pd.DataFrame(columns))
    show: list[Label | Number] = [
        _MEASUREMENT,
        _SET,
        Label("bin", "Bin"),
        Number("data", "Data", error="data_sigma"),
        Number("central", "Prediction ± PDF", error="sigma"),
        Number("sigma_alphas", r"$\sigma$ from $\alpha_s$", digits=2),
        Number("pull", "Pull", decimals=1),
        Number("shifted_pull", "Once shifted", decimals=1),
    ]
    caption = (
        "Data and predictions. The pull is their difference over both errors in quadrature, point by point. Once the "
        "prediction is shifted by the fitted systematics, it is over the data's other errors."
    )
    return table(pd.concat(frames, ignore_index=True), caption, show)


def _data_and_theory(
    measurement: Measurement, compared: Compared, shifted: list[Array], bands: Bands, axes: Axes
) -> Description:
    bins = measurement.bins
    data = measurement.data
    bands = replace(bands, dashed_sigma=False)
    curves = []
    for position, pdf in enumerate(compared.pdfs):
        values = measurement.predictions(pdf, compared.extrapolate)
        curves.append(replace(bands.curve(pdf, position, bins.centres, values), **binned(bins)))
    caption = "data with their total errors, and predictions with 68% PDF bands."
    inner = None
    if data.correlated:
        caption += " Inner bars leave out the correlated systematics, and markers are predictions shifted by those."
        inner = np.sqrt(data.remainder.diagonal())
        for position, (pdf, own) in enumerate(zip(compared.pdfs, shifted, strict=True)):
            curves.append(Curve(f"{pdf.label}, shifted", bins.centres, own, position, style="points", owner=pdf.label))
    curves.append(data_points("Data", bins.centres, data.values, data.sigma, bins.edges, inner))
    plot = over_bins(measurement, measurement.name, caption, bins.y_label, curves, axes, yscale=suitable_scale(curves))
    return on_real_axes(with_ratio(plot, data.values, "Ratio to data"), bins, axes)


@revision(2)
def plot_data_and_theory(data_and_sets: Compared, bands: Bands, axes: Axes) -> list[Description]:
    """The data and each set's prediction, with their ratio to the data below; one figure a measurement."""
    shifted = zip(*map(data_and_sets.shifted, data_and_sets.pdfs), strict=True)
    return [
        _data_and_theory(measurement, data_and_sets, list(own), bands, axes)
        for measurement, own in zip(data_and_sets.measurements, shifted, strict=True)
    ]
