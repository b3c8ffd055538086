"""Predictions for observables: grids, tables, luminosities and formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab.actions._observables import open_observable
from partonlab.actions._specs import observable_spec, observables_spec
from partonlab.actions._tables import bin_labels
from partonlab.arrays import Array, ratio
from partonlab.engine.registry import Key
from partonlab.observables.base import Observable
from partonlab.parsers import alone, only
from partonlab.plots.description import Curve, Panels, Plot
from partonlab.plots.series import Axes, Bands, binned, over_bins, suitable_scale, with_ratio
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet

KEYS = {
    "observable": Key(
        "A PineAPPL grid or a table of predictions per member: `FILE` or `{id: FILE, label: …}`. Also "
        "`{tables: {SET: FILE, …}}`; a luminosity, `{lumi_channel: gg, sqrts: 13000}`; a formula of others, "
        "`{formula: (p - m)/(p + m), of: {p: FILE, m: FILE}}`; and from Python an array or a DataFrame.",
        observable_spec,
        bind=open_observable,
        alternatives={"observables": only("observables")},
    ),
    "observables": Key(
        "A list of observables.",
        observables_spec,
        [],
        element="observable",
        alternatives={"observable": alone},
    ),
}


def prediction_values(observable: Observable, pdf: PdfSet, extrapolate: bool) -> Array:
    """An observable as an array [member, bin], member 0 first."""
    return observable.on([pdf], extrapolate).values(pdf, extrapolate)


def predictions_table(
    observable: Observable, pdfs: list[PdfSet], reference_position: int | None, extrapolate: bool
) -> pd.DataFrame:
    """Each set's predictions with σ and the 68% interval, and their ratio to `normalize_to` or the first set.

    A set with α_s members also gets the uncertainty from α_s, and the two combined.

    Columns: set, bin and its VARIABLES, central, sigma, low, high, ratio, relative_sigma, and with α_s members
    sigma_alphas, sigma_total.
    """
    observable, values = observable.for_sets(pdfs, extrapolate)
    bins = observable.bins
    reference = pdfs[reference_position or 0]
    unit = reference.errors.central(values[reference_position or 0])
    frames = []
    for pdf, own in zip(pdfs, values, strict=True):
        central = pdf.errors.central(own)
        sigma = pdf.errors.sigma(own)
        low, high = pdf.errors.band(own)
        columns = {"central": central, "sigma": sigma, "low": low, "high": high, "ratio": ratio(central, unit)}
        columns["relative_sigma"] = ratio(sigma, np.abs(central))
        frames.append(pd.DataFrame({"set": pdf.label} | bins.index() | columns | pdf.errors.variation_columns(own)))

    caption = f"{observable.label}: {bins.y_label}, with the 1σ PDF uncertainty"
    show: list[Label | Number] = [
        *bin_labels(bins),
        Number("central", "Prediction", error="sigma"),
        Number("sigma_alphas", r"$\alpha_s$ error", digits=2),
        Number("sigma_parameters", "Other errors", digits=2),
        Number("sigma_total", "Combined error", digits=2),
    ]
    if len(pdfs) > 1:
        caption += f" and the ratio to {reference.label}"
        show.append(Number("ratio", "Ratio", decimals=3))
    else:
        show.append(Number("relative_sigma", "Relative PDF error", percent=True))
    return table(pd.concat(frames, ignore_index=True), f"{caption}.", show, across=Label("set", "Set"))


def plot_predictions(
    observable: Observable,
    pdfs: list[PdfSet],
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
    extrapolate: bool,
) -> Plot | Panels:
    """Predictions with 68% bands, above their ratios to the first set. With `normalize_to`, only the ratios to that."""
    observable, values = observable.for_sets(pdfs, extrapolate)
    plot = _bands(observable, pdfs, values, reference_position, bands, axes)
    if reference_position is None:
        plot = with_ratio(plot, pdfs[0].errors.central(values[0]), "Ratio")
        # A curve's ratio may diverge at its ends, but every bin must be seen.
        below = plot.below and replace(plot.below, frame_middle=observable.bins.edges is None)
        plot = replace(plot, caption=f"{plot.caption} Below, their ratios to {pdfs[0].label}.", below=below)
    return on_real_axes(plot, observable.bins, axes)


def _bands(
    observable: Observable,
    pdfs: list[PdfSet],
    values: list[Array],
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
) -> Plot:
    """One panel with each set's band: absolute, or in units of the reference's central value."""
    bins = observable.bins
    if bins.edges is not None:
        bands = replace(bands, dashed_sigma=False)
    unit: Array | float = 1
    if reference_position is not None:
        unit = pdfs[reference_position].errors.central(values[reference_position])
    curves = [
        replace(bands.curve(pdf, position, bins.centres, values[position], unit), **binned(bins))
        for position, pdf in enumerate(pdfs)
    ]
    caption = "central values and 68% bands."
    if reference_position is None:
        return over_bins(observable, "", caption, bins.y_label, curves, axes, yscale=suitable_scale(curves))
    ylabel = f"Ratio to {pdfs[reference_position].label}"
    return over_bins(observable, "", caption, ylabel, curves, axes, frame_middle=bins.edges is None)


def plot_prediction_uncertainties(
    observable: Observable, pdfs: list[PdfSet], reference_position: int | None, axes: Axes, extrapolate: bool
) -> Plot | Panels:
    """σ relative to each set's own central value, or to that of `normalize_to`.

    A set with α_s members gets three curves: from the PDFs, from α_s, and combined.
    """
    observable, values = observable.for_sets(pdfs, extrapolate)
    bins = observable.bins
    centrals = [pdf.errors.central(own) for pdf, own in zip(pdfs, values, strict=True)]
    curves = []
    for position, pdf in enumerate(pdfs):
        unit = centrals[position if reference_position is None else reference_position]
        for extra, (label, sigma) in enumerate(_uncertainties(pdf, values[position]).items()):
            curve = Curve(label, bins.centres, ratio(sigma, np.abs(unit)), position, dash=position + extra)
            curves.append(replace(curve, owner=pdf.label, denominator=unit, **binned(bins)))
    ylabel = "σ / central value" if reference_position is None else f"σ / {pdfs[reference_position].label}"
    plot = over_bins(observable, "", "relative 1σ uncertainties.", ylabel, curves, axes, ymin=0)
    return on_real_axes(plot, bins, axes)


def _uncertainties(pdf: PdfSet, values: Array) -> dict[str, Array]:
    """A set's σ from its PDFs, and any from its variations, by their labels."""
    names = {
        "sigma_alphas": r"$\alpha_s$",
        "sigma_parameters": "parameters",
        "sigma_total": r"PDF + $\alpha_s$" if pdf.variations == ("as",) else "PDF + parameters",
    }
    others = pdf.errors.variation_columns(values)
    return {pdf.label: pdf.errors.sigma(values)} | {f"{pdf.label}: {names[key]}": others[key] for key in others}
