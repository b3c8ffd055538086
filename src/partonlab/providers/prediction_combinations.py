"""Combining the predictions of several sets, bin by bin."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio
from partonlab.methods.combination.base import Combination, Estimates
from partonlab.methods.combination.correlated import WARNING
from partonlab.methods.combination.pdf4lhc import Pdf4lhc
from partonlab.observables.base import Observable
from partonlab.plots.description import Panels, Plot
from partonlab.plots.series import Axes, binned, error_band, over_bins
from partonlab.plots.slices import on_real_axes
from partonlab.providers._bins import bin_labels
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Pairing

_UNION = Pdf4lhc()


def _combined(
    values: list[Array], pdfs: list[PdfSet], methods: list[Combination], pairing: Pairing | None
) -> Estimates:
    """The central value and σ by each method. The union comes first, since the others are measured against it."""
    found: Estimates = {}
    for method in (_UNION, *methods):
        found |= method.estimates(pdfs, values, pairing)
    return found


def _caption(pdfs: list[PdfSet], pairing: Pairing | None) -> str:
    warning = f" Each method but pdf4lhc is {WARNING}." if pairing else ""
    return f"{', '.join(pdf.label for pdf in pdfs)} combined bin by bin, with 1σ.{warning}"


def _spelled(estimate: str, methods: list[Combination]) -> str:
    """An estimate's name, which starts with its method's, with that method's title."""
    name, comma, variant = estimate.partition(",")
    titles = {method.name: method.title for method in methods} | {_UNION.name: "PDF4LHC"}
    return f"{titles.get(name, name)}{comma}{variant}"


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
    _, union_sigma = found[_UNION.name]
    frames = []
    for method, (central, sigma) in found.items():
        columns = {"central": central, "sigma": sigma, "sigma_over_pdf4lhc": ratio(sigma, union_sigma)}
        frames.append(pd.DataFrame({"method": method} | observable.bins.index() | columns))
    show: list[Label | Number] = [*bin_labels(observable.bins), Number("central", "Prediction", error="sigma")]
    if len(found) > 1:
        show.append(Number("sigma_over_pdf4lhc", "σ over PDF4LHC's", decimals=2))
    methods = Label("method", "Method", {method: _spelled(method, combination_methods) for method in found})
    caption = f"{observable.label}: {_caption(pdfs, combined_pairing)}"
    return table(pd.concat(frames, ignore_index=True), caption, show, across=methods)


def plot_combined_predictions(
    observable: Observable,
    pdfs: list[PdfSet],
    combination_methods: list[Combination],
    combined_pairing: Pairing | None,
    axes: Axes,
    extrapolate: bool,
) -> Plot | Panels:
    """Those combinations, as ratios to the PDF4LHC one."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    bins = observable.bins
    found = _combined(values, pdfs, combination_methods, combined_pairing)
    unit, _ = found[_UNION.name]
    curves = []
    for position, (method, (central, sigma)) in enumerate(found.items()):
        error = ratio(sigma, np.abs(unit))
        # The CSV file's columns are named after these labels, and there the union goes by its name.
        label = method if position == 0 else _spelled(method, combination_methods)
        curve = error_band(label, bins.centres, ratio(central, unit), error, position, dash=position)
        if position > 0 and len(bins) > 1:  # the bands would all but coincide, so only the first is shaded
            curve = replace(curve, band=None, sigma=error)
        curves.append(replace(curve, **binned(bins)))
    caption = _caption(pdfs, combined_pairing)
    ylabel = "Ratio to the PDF4LHC combination"
    plot = over_bins(observable, "", caption, ylabel, curves, axes, unit, frame_middle=bins.edges is None)
    return on_real_axes(plot, bins, axes)
