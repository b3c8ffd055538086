"""Parton luminosities, with validphys's names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.actions._context import limit
from partonlab.actions._figures import members_and_centres
from partonlab.actions._tables import variation_numbers
from partonlab.actions.predictions import (
    _bands,
    plot_prediction_uncertainties,
    predictions_table,
)
from partonlab.arrays import ratio
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.observables.luminosity import CHANNELS, Luminosity, LuminosityMap
from partonlab.parsers import alone, boolean, choice, integer, list_of, number, only, optional
from partonlab.plots.description import ColourMap, Curve, Panels, Plot
from partonlab.plots.series import Axes, Bands, divided, over_bins, suitable_scale
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Limit

_channel = choice(CHANNELS)


KEYS = {
    "lumi_channel": Key(f"One of {', '.join(CHANNELS)}.", _channel, fallbacks={"lumi_channels": only("lumi_channels")}),
    "lumi_channels": Key(
        "A list of them, to loop over.",
        list_of("lumi_channels", _channel),
        element="lumi_channel",
        fallbacks={"lumi_channel": alone},
    ),
    "sqrts": Key("The collider's energy in GeV.", number(0), 13000),
    "y_cut": Key("The largest rapidity in a luminosity.", optional(number(0)), None),
    "nbins_m": Key("The number of masses; by default 100 in a map.", integer(2, limits.SCALES), 50),
    "mxmin": Key("The lowest mass in GeV. If it is not given, it rises to what the sets cover.", number(0), 10),
    "mxmax": Key(
        "The highest mass; by default sqrts/3, or sqrts in a map, or else the sets' highest Q.",
        optional(number(0)),
        None,
    ),
    "y_lim": Key("The largest rapidity in a map.", number(0, 50), 5),
    "nbins_y": Key("The number of rapidities in a map, from 0 to `y_lim`.", integer(2, limits.SCALES), 50),
    "display_negative": Key("Mark in red where a map is negative.", boolean, True),
}


_MAP_MASSES = 100  # validphys's default for a map, in place of the usual one of `nbins_m`


@production
def luminosity(
    scope: Scope,
    lumi_channel: str,
    sqrts: float,
    y_cut: float | None,
    nbins_m: int,
    mxmin: float,
    mxmax: float | None,
    scale: str,
) -> Observable:
    """The keys are named so that they are checked and documented; an `observable` reads the same ones."""
    return Luminosity.of(scope)


@production
def luminosity_map(
    scope: Scope,
    pdf: PdfSet,
    lumi_channel: str,
    sqrts: float,
    nbins_m: int,
    mxmin: float,
    mxmax: float | None,
    nbins_y: int,
    y_lim: float,
    extrapolate: bool,
) -> LuminosityMap:
    """The cells in mass and rapidity at which the luminosity of `pdf` is mapped."""
    count = nbins_m if scope.has("nbins_m") else scope.session.defaults.get("lumi2d.nbins_m", _MAP_MASSES)
    if count * nbins_y > limits.POINTS:
        raise InputError(
            f"nbins_m times nbins_y is {count * nbins_y:,}, and the limit is {limits.POINTS:,}. Lower one.", "nbins_y"
        )
    masses = limit(scope, "mxmin", mxmin), Limit(mxmax or sqrts, is_default=mxmax is None), count
    rapidities = limit(scope, "y_lim", y_lim), nbins_y
    return LuminosityMap.of(pdf, lumi_channel, sqrts, masses, rapidities, extrapolate)


def lumi1d_table(
    luminosity: Observable, pdfs: list[PdfSet], reference_position: int | None, extrapolate: bool
) -> pd.DataFrame:
    """`predictions_table` for the luminosity of `lumi_channel`.

    Columns: set, bin, mass, central, sigma, low, high, ratio, relative_sigma, and with α_s members sigma_alphas,
    sigma_total.
    """
    return predictions_table(luminosity, pdfs, reference_position, extrapolate)


def plot_lumi1d(
    luminosity: Observable,
    pdfs: list[PdfSet],
    reference_position: int | None,
    bands: Bands,
    axes: Axes,
    extrapolate: bool,
) -> Plot:
    """A parton luminosity against the invariant mass, or its ratio to that of `normalize_to`."""
    luminosity, values = luminosity.for_sets(pdfs, extrapolate)
    return _bands(luminosity, pdfs, values, reference_position, bands, axes)


def plot_lumi1d_uncertainties(
    luminosity: Observable, pdfs: list[PdfSet], reference_position: int | None, axes: Axes, extrapolate: bool
) -> Plot | Panels:
    """Its relative uncertainty."""
    return plot_prediction_uncertainties(luminosity, pdfs, reference_position, axes, extrapolate)


# The colours of a luminosity span this factor, down from its largest value: it falls to zero at the kinematic limit.
_COLOUR_RANGE = 1e10
_PERCENT_LEVELS = (0, 1, 2, 3, 5, 10, 25, 50, 100)


def plot_lumi1d_replicas(
    luminosity: Observable, pdfs: list[PdfSet], reference_position: int | None, axes: Axes, extrapolate: bool
) -> Plot:
    """A parton luminosity against the invariant mass, for every member."""
    observable, values = luminosity.for_sets(pdfs, extrapolate)
    bins = observable.bins
    layers = members_and_centres(pdfs, bins.centres, values)
    frame = over_bins(observable, "", "all members.", bins.y_label, [], axes)
    if reference_position is None:
        yscale = suitable_scale([layer for layer in layers if isinstance(layer, Curve)])
        return replace(frame, layers=tuple(layers), yscale=yscale)
    reference = pdfs[reference_position]
    unit = reference.errors.central(values[reference_position])
    ratios = tuple(divided(layer, unit) for layer in layers)
    return replace(frame, layers=ratios, ylabel=f"Ratio to {reference.label}", frame_middle=True)


def _coverage(luminosity_map: LuminosityMap) -> str:
    """For captions: the range that is really covered."""
    masses = luminosity_map.masses
    text = f"from {masses[0]:g} to {masses[-1]:g} GeV."
    if luminosity_map.is_cut_short:
        text += f" Points that need x below the set's lowest, {luminosity_map.pdf.domain.xmin:g}, are left out."
    return text


def lumi2d_table(luminosity_map: LuminosityMap) -> pd.DataFrame:
    """The luminosity dL/dy of `pdf` with its σ, for each mass and each rapidity y ≥ 0 that the collider allows.

    Columns: mass, y, central, sigma, and with α_s members sigma_alphas, sigma_total.
    """
    errors = luminosity_map.pdf.errors
    parts = [
        {"central": errors.central(values), "sigma": errors.sigma(values), **errors.variation_columns(values)}
        for values in luminosity_map.rows()
    ]
    mass, rapidity = np.nonzero(luminosity_map.inside)
    columns = {"mass": luminosity_map.masses[mass], "y": luminosity_map.rapidities[rapidity]}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    show: list[Label | Number] = [
        Label("mass", "$m_X$ (GeV)"),
        Label("y", "$y$"),
        Number("central", "$dL/dy$ (GeV$^{-2}$)", error="sigma"),
    ]
    caption = f"{luminosity_map.label}: $dL/dy$ of {luminosity_map.pdf.label}, {_coverage(luminosity_map)}"
    return table(columns, caption, [*show, *variation_numbers()])


def plot_lumi2d(luminosity_map: LuminosityMap, lumi2d_table: pd.DataFrame, display_negative: bool) -> ColourMap:
    """The central luminosity of `pdf` against rapidity and mass; by default at 100 masses from 10 GeV to `sqrts`."""
    central = lumi2d_table["central"].to_numpy()
    rapidities, values = luminosity_map.spread(central)
    caption = lumi2d_table.attrs["caption"]
    if (central < 0).any():
        caption += f" It is negative in the {'red' if display_negative else 'blank'} cells before the kinematic limit."
    positive = central[central > 0]
    return ColourMap(
        "",
        f"{luminosity_map.pdf.label}: {luminosity_map.label}",
        caption,
        "$y$",
        "$m_X$ (GeV)",
        rapidities,
        luminosity_map.masses,
        values,
        label="$dL/dy$ (GeV$^{-2}$)",
        yscale="log",
        vmin=max(positive.min(), positive.max() / _COLOUR_RANGE) if len(positive) else None,
        log=len(positive) > 0,
        negative=display_negative,
    )


def plot_lumi2d_uncertainty(
    uncertain_pdf: PdfSet, luminosity_map: LuminosityMap, lumi2d_table: pd.DataFrame
) -> ColourMap:
    """Its σ in per cent of the central value. For a set with α_s variations, σ includes them."""
    has_variations = "sigma_total" in lumi2d_table
    sigma = lumi2d_table["sigma_total" if has_variations else "sigma"].to_numpy()
    rapidities, values = luminosity_map.spread(100 * ratio(sigma, np.abs(lumi2d_table["central"].to_numpy())))
    what = f"the relative {'combined' if has_variations else 'PDF'} uncertainty of {uncertain_pdf.label}"
    return ColourMap(
        "",
        f"{uncertain_pdf.label}: {luminosity_map.label}",
        f"{luminosity_map.label}: {what}, {_coverage(luminosity_map)}",
        "$y$",
        "$m_X$ (GeV)",
        rapidities,
        luminosity_map.masses,
        values,
        label="Relative uncertainty (%)",
        yscale="log",
        levels=_PERCENT_LEVELS,
    )
