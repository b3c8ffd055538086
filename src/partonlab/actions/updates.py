"""What an update did.

`pdf` is the updated set. It is shown beside the set that it was made from.
"""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pandas as pd

from partonlab.actions import chi2
from partonlab.actions.comparison import plot_pdfs
from partonlab.arrays import Array, ratio
from partonlab.engine.registry import production, revision
from partonlab.errors import InputError
from partonlab.measurements.measurement import Measurement
from partonlab.methods.base import UPDATE
from partonlab.plots.description import Curve, Description, Plot
from partonlab.plots.series import Axes, Bands, over_x
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.window import Points, Window


@dataclass(frozen=True)
class Updating:
    """A set before and after, with the measurements as they apply to both."""

    before: PdfSet
    after: PdfSet
    measurements: list[Measurement]
    extrapolate: bool  # these two as in the set's definition
    scale_covariance: bool


def _is_updated(pdf: PdfSet) -> TypeGuard[DerivedSet]:
    return isinstance(pdf, DerivedSet) and pdf.definition.method.operation == UPDATE


@production
def has_update_section(pdf: PdfSet, pdfs: list[PdfSet]) -> bool:
    """Whether update.md reports on `pdf`. `pdfs` may hold priors too, but if none of them is updated, say so."""
    if not any(map(_is_updated, pdfs)):
        updating(pdf)
    return _is_updated(pdf)


@production
def updating(pdf: PdfSet) -> Updating:
    if not _is_updated(pdf):
        raise InputError(f"{pdf.name} was not made here with `update`, so it has no before and after.", "pdf")
    (prior,) = pdf.sources
    extrapolate = pdf.definition["extrapolate"]
    measurements = [measurement.on([prior, pdf], extrapolate) for measurement in pdf.definition["measurements"]]
    return Updating(prior, pdf, measurements, extrapolate, pdf.definition["scale_covariance"])


def _compared(updating: Updating) -> chi2.Compared:
    sets = [updating.before, updating.after]
    return chi2.Compared(updating.measurements, sets, updating.extrapolate, updating.scale_covariance)


@revision(2)
def update_chi2_table(updating: Updating) -> pd.DataFrame:
    """χ² of the update's own measurements, before and after.

    Columns: measurement, set, points, chi2, chi2_with_pdf, p_value, dof, chi2_t0, and for each χ² NAME_per_point.
    """
    frame = chi2.chi2_table(_compared(updating))
    frame.attrs["caption"] += f" {updating.after.label} holds these data, so its p-value is no test of it."
    return frame


@revision(2)
def plot_update_predictions(updating: Updating, bands: Bands, axes: Axes) -> list[Description]:
    """The update's measurements with their predictions before and after."""
    return chi2.plot_data_and_theory(_compared(updating), bands, axes)


@revision(2)
def plot_update_pdfs(updating: Updating, window: Window, bands: Bands, axes: Axes) -> list[Plot]:
    """The PDFs before and after, as ratios to the central value before; one figure a flavour."""
    return plot_pdfs([updating.before, updating.after], window, 0, bands, axes)


def _changes(updating: Updating, window: Window) -> tuple[Points, Array, Array]:
    """The points, 1 − σ_after/σ_before, and the shift of the centre over σ_before, each [flavour, x]."""
    before = updating.before
    after = updating.after
    points = window.on([before, after])
    old = points.values(before)
    new = points.values(after)
    sigma = before.errors.sigma(old)
    shift = ratio(after.errors.central(new) - before.errors.central(old), sigma)
    return points, 1 - ratio(after.errors.sigma(new), sigma), shift


@revision(2)
def plot_sigma_reduction(updating: Updating, window: Window, axes: Axes) -> Plot:
    """The share of each flavour's σ that the update removes, against x."""
    points, reduction, _ = _changes(updating, window)
    curves = [
        Curve(f"${flavour.tex}$", points.x, reduction[position], position, dash=position)
        for position, flavour in enumerate(points.flavours)
    ]
    title = f"{updating.after.label} at {points.q:g} GeV"
    caption = f"The share of the σ of {updating.before.label} that the update removes."
    ylabel = r"$1 - \sigma_\mathrm{after} / \sigma_\mathrm{before}$"
    return over_x("", title, caption, ylabel, curves, points, axes, reference=0, frame_middle=True)


def _extreme(values: Array, sizes: Array, x: Array) -> tuple[float, float]:
    """The value and the x at which `sizes` is largest; NaN for a flavour that has no uncertainty."""
    if np.isnan(sizes).all():
        return np.nan, np.nan
    position = np.nanargmax(sizes)
    return values[position], x[position]


@revision(2)
def sigma_reduction_table(updating: Updating, window: Window) -> pd.DataFrame:
    """For each flavour, where the update removes the most σ and where it moves the centre the most.

    Columns: flavour, largest_reduction, x_of_reduction, largest_shift, x_of_shift.
    """
    points, reductions, shifts = _changes(updating, window)
    rows = [
        (flavour.name, *_extreme(reduction, reduction, points.x), *_extreme(shift, np.abs(shift), points.x))
        for flavour, reduction, shift in zip(points.flavours, reductions, shifts, strict=True)
    ]
    show: list[Label | Number] = [
        flavour_label(points.flavours),
        Number("largest_reduction", r"Largest reduction of $\sigma$", percent=True),
        Number("x_of_reduction", "at $x$", digits=2),
        Number("largest_shift", r"Largest shift / $\sigma$", decimals=2),
        Number("x_of_shift", "at $x$", digits=2),
    ]
    caption = (
        f"{updating.after.label} against {updating.before.label}, for {points.span} at {points.q:g} GeV. "
        "Shifts are in units of the σ before."
    )
    return table(pd.DataFrame(rows, columns=[entry.column for entry in show]), caption, show)
