"""Measurements beside the sets' predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partonlab.arrays import ratio
from partonlab.config.productions.scales import Reduction
from partonlab.measurements.measurement import Measurement
from partonlab.plots.description import Description
from partonlab.plots.series import Axes, Bands, binned, data_points, over_bins, suitable_scale, with_ratio
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet

_CHI2_COLUMNS: list[Label | Number] = [
    Label("measurement", "Measurement"),
    Label("set", "Set"),
    Number("points", "Points"),
    Number("chi2", r"$\chi^2$", decimals=1),
    Number("chi2_with_pdf", r"$\chi^2$ with PDF", decimals=1),
    Number("chi2_with_pdf_and_alphas", r"With $\alpha_s$ too", decimals=1),
    Number("p_value", "$p$-value", digits=2),
]


def _chi2_row(measurement: Measurement, pdf: PdfSet, extrapolate: bool) -> dict[str, Any]:
    about = {"measurement": measurement.label, "set": pdf.label, "points": len(measurement.data.values)}
    return about | measurement.chi2(pdf, extrapolate)


def chi2_table(compared_measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool) -> pd.DataFrame:
    """χ² of each measurement against each set: with the data's covariance alone, and with the PDF covariance added."""
    rows = [_chi2_row(measurement, pdf, extrapolate) for measurement in compared_measurements for pdf in pdfs]
    caption = (
        "χ² with the data's covariance alone, and with the set's PDF covariance added. The p-value is the second's, "
        "with one degree of freedom a point. Neither holds a scale uncertainty."
    )
    treatments = [f" {each.label} is taken with {each.data.treatment}." for each in compared_measurements[:6]]
    return table(rows, caption + "".join(treatments), _CHI2_COLUMNS)


def chi2_fidelity_table(
    reductions: list[Reduction], measurements: list[Measurement], extrapolate: bool
) -> pd.DataFrame | None:
    """χ² of each reduced set in `pdfs` beside its prior's. It shows nothing if there are no `measurements`."""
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
        *_CHI2_COLUMNS[:4],
        Number("prior_chi2", "The prior's", decimals=1),
        _CHI2_COLUMNS[4],
        Number("prior_chi2_with_pdf", "The prior's, with PDF", decimals=1),
    ]
    return table(rows, "χ² of each reduced set beside its prior's, without and with the PDF covariance.", show)


def data_and_theory_table(
    compared_measurements: list[Measurement], pdfs: list[PdfSet], extrapolate: bool
) -> pd.DataFrame:
    """Each point of the data beside each set's prediction, with their difference in units of both errors together."""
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


def plot_data_and_theory(
    compared_measurements: list[Measurement], pdfs: list[PdfSet], bands: Bands, axes: Axes, extrapolate: bool
) -> list[Description]:
    """The data and each set's prediction, with their ratio to the data below; one figure a measurement."""
    return [_data_and_theory(measurement, pdfs, bands, axes, extrapolate) for measurement in compared_measurements]
