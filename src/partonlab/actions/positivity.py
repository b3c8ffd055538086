"""Where a set is negative."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from partonlab import limits
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.observables.positivity import LARGEST_X, Signs, flavour_signs, luminosity_signs
from partonlab.parsers import list_of, number
from partonlab.plots.description import Curve, Panel, Plot
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.report.numbers import fixed
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import Flavour

KEYS = {
    "positivity_scales": Key(
        "The scales at which the signs of flavours are looked at. Those of the default move into the set's range.",
        list_of("positivity_scales", number(0), 1, limits.SCALES),
        [2, 10, 2000],
    ),
}


@production
def signed_scales(scope: Scope, pdf: PdfSet, positivity_scales: list[float]) -> list[float]:
    domain = pdf.domain
    if scope.depth("positivity_scales") is None:
        return list(np.unique(np.clip(positivity_scales, domain.qmin, domain.qmax)).tolist())
    for q in positivity_scales:
        if not domain.holds_q(q):
            message = f"Q = {q:g} GeV is outside the range of {pdf.name}, {domain.qmin:g} to {domain.qmax:g} GeV."
            raise InputError(message, "positivity_scales")
    return positivity_scales


@production
def signed_flavours(pdf: PdfSet, flavours: list[str] | None, elements: tuple[Flavour, ...]) -> tuple[Flavour, ...]:
    """Those that the runcard names. Without any, every parton is looked at, not just the usual eight."""
    pdf.require_partons("a test of positivity")
    return elements if flavours else ()


_HIGHEST_PULL_DRAWN = 3.0


def set_signs(
    uncertain_pdf: PdfSet, signed_scales: list[float], signed_flavours: tuple[Flavour, ...], sqrts: float
) -> list[Signs]:
    """For each flavour and scale, and four luminosities: `.pull`, the centre over σ, and the negative `.share`."""
    return flavour_signs(uncertain_pdf, signed_scales, signed_flavours) + luminosity_signs(uncertain_pdf, sqrts)


def _row(signs: Signs) -> dict[str, Any]:
    negative = signs.points[signs.is_negative]
    is_defined = not np.isnan(signs.pull).all()
    lowest = np.nanargmin(signs.pull) if is_defined else 0
    return {
        "quantity": signs.name,
        "Q": signs.q,
        "variable": "mass" if np.isnan(signs.q) else "x",
        "negative_from": negative[0] if len(negative) else np.nan,
        "negative_to": negative[-1] if len(negative) else np.nan,
        "lowest_pull": signs.pull[lowest],
        "lowest_at": signs.points[lowest] if is_defined else np.nan,
        "negative_share": signs.share.max(),
    }


def positivity_table(pdf: PdfSet, set_signs: list[Signs], sqrts: float) -> pd.DataFrame:
    """Where the central value is negative, by how many σ, and the largest share of members that are.

    One row is a parton at one of `positivity_scales`, for x up to 0.9, or a luminosity up to the highest masses.

    Columns: quantity, Q, variable, negative_from, negative_to, lowest_pull, lowest_at, negative_share.
    """
    names = {each.name: f"${each.tex}$" + (" luminosity" if np.isnan(each.q) else "") for each in set_signs}
    caption = (
        f"The signs of {pdf.label}, for x up to {LARGEST_X:g} and for luminosities at {sqrts / 1000:g} TeV. "
        "A luminosity's points are masses in GeV."
    )
    show: list[Label | Number] = [
        Label("quantity", "Quantity", names),
        Label("Q", "$Q$ (GeV)"),
        Label("negative_from", "Centre negative for", upto="negative_to"),
        Number("lowest_pull", "Lowest centre / σ", decimals=2),
        Number("lowest_at", "At"),
        Number("negative_share", "Negative members, at most", percent=True, decimals=0),
    ]
    return table([_row(each) for each in set_signs], caption, show)


def _plot(name: str, title: str, xlabel: str, group: list[Signs], pdf: PdfSet, xscale: str | None) -> Plot:
    pulls = []
    shares = []
    for n, each in enumerate(group):
        pulls.append(Curve(f"${each.tex}$", each.points, np.where(np.isinf(each.pull), np.nan, each.pull), n, dash=n))
        shares.append(Curve(f"${each.tex}$", each.points, each.share, n, dash=n))
    lowest = min(np.nanmin(curve.y, initial=0) for curve in pulls)
    return Plot(
        name,
        title,
        f"{pdf.label}: the central value over σ, and the share of members below zero.",
        xlabel,
        "central value / σ",
        tuple(pulls),
        xscale or "linear",
        reference=0,
        asked=(lowest - 0.3, _HIGHEST_PULL_DRAWN),
        below=Panel("negative share", tuple(shares), ymin=0, name="negative share"),
    )


def plot_positivity(pdf: PdfSet, set_signs: list[Signs], sqrts: float, xscale: str | None) -> list[Plot]:
    """The central value over σ, and the share of negative members: a figure a scale, and one for luminosities.

    The x axis is linear, since sets go negative at large x. `xscale: log` shows small x.
    """
    flavours = [each for each in set_signs if not np.isnan(each.q)]
    luminosities = [each for each in set_signs if np.isnan(each.q)]
    plots = [
        _plot(f"{q:g}_GeV", f"{pdf.label} at {q:g} GeV", "$x$", list(group), pdf, xscale)
        for q, group in groupby(flavours, lambda each: each.q)
    ]
    if luminosities:
        title = f"{pdf.label}: luminosities at {sqrts / 1000:g} TeV"
        plots.append(_plot("luminosities", title, "$m_X$ (GeV)", luminosities, pdf, xscale))
    return plots


def positivity_notes(pdf: PdfSet, signed_scales: list[float]) -> list[Note]:
    """A warning if the central value of any parton is negative. A report that writes a set opens with it."""
    negative = [each for each in flavour_signs(pdf, signed_scales) if each.is_negative.any()]
    if not negative:
        return []
    worst = min(map(_row, negative), key=lambda row: row["lowest_pull"])
    scales = list(dict.fromkeys(f"{each.q:g}" for each in negative))
    names = ", ".join(dict.fromkeys(each.name for each in negative))
    depth = f"down to {fixed(worst['lowest_pull'], 2)}σ, for" if np.isfinite(worst["lowest_pull"]) else "such as"
    where = f"{scales[0]} GeV for"
    place = f"x = {worst['lowest_at']:.2g}"
    if len(scales) > 1:
        where = f"{', '.join(scales[:-1])} and {scales[-1]} GeV, each time for some of"
        place += f" and {worst['Q']:g} GeV"
    text = f"The central value of {pdf.label} is negative at {where} {names} ({depth} {worst['quantity']} at {place})."
    return [Note(text, is_warning=True)]
