"""Predictions for observables: grids, tables and luminosities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio
from partonlab.methods.combination.base import Combination, Estimates
from partonlab.methods.combination.correlated import WARNING
from partonlab.methods.combination.pdf4lhc import Pdf4lhc
from partonlab.observables.base import Observable
from partonlab.plots.description import Curve, Plot
from partonlab.plots.series import Axes, Bands, binned, error_band, over_bins, suitable_scale
from partonlab.report.blocks import table
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing

_UNION = Pdf4lhc()


def prediction_values(observable: Observable, pdf: PdfSet, extrapolate: bool) -> Array:
    """An observable as an array [member, bin], member 0 first."""
    return observable.on([pdf], extrapolate).values(pdf, extrapolate)


def predictions_table(
    observable: Observable, pdfs: list[PdfSet], reference_position: int | None, extrapolate: bool
) -> pd.DataFrame:
    """Each set's predictions with σ and the 68% interval, and their ratio to `normalize_to` or the first set."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    reference = reference_position or 0
    unit, frames = pdfs[reference].errors.central(values[reference]), []
    for pdf, own in zip(pdfs, values, strict=True):
        central, (low, high) = pdf.errors.central(own), pdf.errors.band(own)
        columns = {
            "central": central,
            "sigma": pdf.errors.sigma(own),
            "low": low,
            "high": high,
            "ratio": ratio(central, unit),
        }
        frames.append(pd.DataFrame({"set": pdf.label} | observable.bins.index() | columns))
    caption = f"{observable.label}: {observable.bins.y_label}, and its ratio to {pdfs[reference].label}."
    return table(pd.concat(frames, ignore_index=True), caption)


def _over_bins(observable: Observable, caption: str, curves: list[Curve], unit: str | None, axes: Axes) -> Plot:
    bins = observable.bins
    if unit is None:
        return over_bins(observable, "", caption, bins.y_label, curves, axes, yscale=suitable_scale(curves))
    return over_bins(observable, "", caption, f"Ratio to {unit}", curves, axes, frame_middle=bins.edges is None)


def plot_predictions(
    observable: Observable,
    pdfs: list[PdfSet],
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
    extrapolate: bool,
) -> Plot:
    """Predictions with 68% bands, or their ratios to `normalize_to`."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    bins, unit, label = observable.bins, np.ones(1), None
    if reference_position is not None:
        unit, label = (
            pdfs[reference_position].errors.central(values[reference_position]),
            pdfs[reference_position].label,
        )
    if bins.edges is not None:
        bands = replace(bands, dashed_sigma=False)
    curves = [replace(bands.curve(pdf, n, bins.centres, values[n], unit), **binned(bins)) for n, pdf in enumerate(pdfs)]
    return _over_bins(observable, "central values and 68% bands.", curves, label, axes)


def plot_prediction_uncertainties(
    observable: Observable, pdfs: list[PdfSet], reference_position: int | None, axes: Axes, extrapolate: bool
) -> Plot:
    """σ relative to each set's own central value, or to that of `normalize_to`."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    centrals, bins = [pdf.errors.central(own) for pdf, own in zip(pdfs, values, strict=True)], observable.bins
    curves = [
        Curve(
            pdf.label,
            bins.centres,
            ratio(
                pdf.errors.sigma(values[n]),
                np.abs(centrals[n if reference_position is None else reference_position]),
            ),
            n,
            dash=n,
            **binned(bins),
        )
        for n, pdf in enumerate(pdfs)
    ]
    ylabel = "σ / central value" if reference_position is None else f"σ / {pdfs[reference_position].label}"
    return over_bins(observable, "", "relative 1σ uncertainties.", ylabel, curves, axes, ymin=0)


def lumi1d_table(
    luminosity: Observable, pdfs: list[PdfSet], reference_position: int | None, extrapolate: bool
) -> pd.DataFrame:
    """`predictions_table` for the luminosity of `lumi_channel`."""
    return predictions_table(luminosity, pdfs, reference_position, extrapolate)


def plot_lumi1d(
    luminosity: Observable,
    pdfs: list[PdfSet],
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
    extrapolate: bool,
) -> Plot:
    """A parton luminosity against the invariant mass."""
    return plot_predictions(luminosity, pdfs, reference_position, bands, axes, extrapolate)


def plot_lumi1d_uncertainties(
    luminosity: Observable, pdfs: list[PdfSet], reference_position: int | None, axes: Axes, extrapolate: bool
) -> Plot:
    """Its relative uncertainty."""
    return plot_prediction_uncertainties(luminosity, pdfs, reference_position, axes, extrapolate)


def _combined(
    values: list[Array], pdfs: list[PdfSet], methods: list[Combination], pairing: Pairing | None
) -> Estimates:
    """The central value and σ by each method. The union comes first, since the others are measured against it."""
    found: Estimates = {}
    for method in (_UNION, *methods):
        found |= method.estimates(pdfs, values, pairing)
    return found


def _combined_caption(pdfs: list[PdfSet], pairing: Pairing | None) -> str:
    warning = f" Each method but pdf4lhc is {WARNING}." if pairing else ""
    return f"{', '.join(pdf.label for pdf in pdfs)} combined bin by bin, with 1σ.{warning}"


def combined_predictions_table(
    observable: Observable,
    pdfs: list[PdfSet],
    combination_methods: list[Combination],
    combined_pairing: Pairing | None,
    extrapolate: bool,
) -> pd.DataFrame:
    """The sets' predictions combined bin by bin: as PDF4LHC, and by the other `methods`."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    found = _combined(values, pdfs, combination_methods, combined_pairing)
    frames = [
        pd.DataFrame(
            {"method": method}
            | observable.bins.index()
            | {"central": central, "sigma": sigma, "sigma_over_pdf4lhc": ratio(sigma, found[_UNION.name][1])}
        )
        for method, (central, sigma) in found.items()
    ]
    return table(
        pd.concat(frames, ignore_index=True),
        f"{observable.label}: {_combined_caption(pdfs, combined_pairing)}",
    )


def plot_combined_predictions(
    observable: Observable,
    pdfs: list[PdfSet],
    combination_methods: list[Combination],
    combined_pairing: Pairing | None,
    axes: Axes,
    extrapolate: bool,
) -> Plot:
    """Those combinations, as ratios to the PDF4LHC one."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    found, bins = _combined(values, pdfs, combination_methods, combined_pairing), observable.bins
    unit = found[_UNION.name][0]
    curves = [
        error_band(
            method.replace("blue", "BLUE"),
            bins.centres,
            ratio(central, unit),
            ratio(sigma, np.abs(unit)),
            n,
            dash=n,
            **binned(bins),
        )
        for n, (method, (central, sigma)) in enumerate(found.items())
    ]
    if len(bins.centres) > 1:  # the bands would all but coincide, so only the first is shaded
        curves[1:] = [replace(c, band=None, sigma=c.band and c.band[1] - c.y) for c in curves[1:]]
    return _over_bins(observable, _combined_caption(pdfs, combined_pairing), curves, "the PDF4LHC combination", axes)
