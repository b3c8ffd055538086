"""Scale uncertainties of predictions, apart from the PDF ones."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from partonlab.actions._tables import bin_labels
from partonlab.arrays import ratio
from partonlab.engine.registry import production
from partonlab.observables.base import CHOICES, POINTS, Observable, ScaleVariation
from partonlab.plots.description import Curve, Panels, Plot
from partonlab.plots.series import Axes, binned, divided, error_band, over_bins
from partonlab.plots.slices import on_real_axes
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet


@production
def observable_with_scales(observable: Observable) -> Observable:
    """Refuses, while the runcard is checked, a table or a grid that lacks the logarithms."""
    observable.require_scale_dependence()
    return observable


_ENVELOPES = r"the envelopes of 7 and 9 choices of $\mu_R$ and $\mu_F$, each halved or doubled"


def scale_uncertainties_table(
    observable_with_scales: Observable, pdfs: list[PdfSet], extrapolate: bool
) -> pd.DataFrame:
    """The 7- and 9-point scale uncertainties of each bin, beside its PDF uncertainty.

    `scale7_low` and `scale7_high` are the ends of the envelope, and `scale7_down` and `scale7_up` their distances from
    the central value as signed fractions of it. Columns such as `mur2_muf0.5` have the prediction at each choice.

    Columns: set, bin and its VARIABLES, central, sigma, relative_sigma, scale7_low, scale7_high, scale7_down,
    scale7_up, the same for scale9, murA_mufB.
    """
    observable = observable_with_scales.on(pdfs, extrapolate)
    frames = []
    for pdf in pdfs:
        variation = ScaleVariation.of(observable, pdf, extrapolate)
        central = variation.central
        size = np.abs(central)
        columns = {"central": central, "sigma": variation.pdf_sigma, "relative_sigma": ratio(variation.pdf_sigma, size)}
        for points in POINTS:
            low, high = variation.envelope(points)
            columns[f"scale{points}_low"] = low
            columns[f"scale{points}_high"] = high
            columns[f"scale{points}_down"] = ratio(low - central, size)
            columns[f"scale{points}_up"] = ratio(high - central, size)
        for choice, predictions in zip(CHOICES[1:], variation.predictions[1:], strict=True):
            columns[f"mur{choice.renormalisation:g}_muf{choice.factorisation:g}"] = predictions
        frames.append(pd.DataFrame({"set": pdf.label} | observable.bins.index() | columns))

    show: list[Label | Number] = [
        *bin_labels(observable.bins),
        Number("central", "Prediction", digits=4),
        Number("relative_sigma", "PDF", percent=True),
        *(
            Number(f"scale{points}_{side}", f"{points}-point, {side}", percent=True)
            for points in POINTS
            for side in ("down", "up")
        ),
    ]
    caption = f"{observable.label}: {observable.bins.y_label}, its 1σ PDF uncertainty, and {_ENVELOPES}."
    return table(pd.concat(frames, ignore_index=True), caption, show, across=Label("set", "Set"))


def plot_scale_uncertainties(
    observable_with_scales: Observable, pdfs: list[PdfSet], axes: Axes, extrapolate: bool
) -> list[Plot | Panels]:
    """Those envelopes and the PDF uncertainty as bands about the central value, one figure a set."""
    observable = observable_with_scales.on(pdfs, extrapolate)
    bins = observable.bins
    plots = []
    for pdf in pdfs:
        variation = ScaleVariation.of(observable, pdf, extrapolate)
        central = variation.central
        curves = [
            Curve(f"Scales, {points}-point", bins.centres, central, position, variation.envelope(points))
            for position, points in enumerate(POINTS)
        ]
        curves.append(error_band("PDF, 1σ", bins.centres, central, variation.pdf_sigma, len(curves)))
        ratios = [cast(Curve, divided(replace(curve, **binned(bins)), central)) for curve in curves]
        caption = f"the PDF uncertainty with {pdf.label}, and {_ENVELOPES}."
        plot = over_bins(observable, pdf.name, caption, "Ratio to the central value", ratios, axes)
        plots.append(on_real_axes(replace(plot, title=f"{observable.label}, {pdf.label}"), bins, axes))
    return plots
