"""Sum rules and arc-lengths."""

import numpy as np
import pandas as pd

from partonlab.arrays import Array, ratio
from partonlab.observables import integrals
from partonlab.plots.description import Curve, Plot
from partonlab.report.blocks import table
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import codes_of, rotate
from partonlab.sets.window import Window
from partonlab.statistics.quadrature import dense_x


def _described(pdf: PdfSet, values: Array) -> dict[str, Array]:
    """The central value, σ and extremes of `values` [member, ...].

    Member 0 of a Monte Carlo set is their mean, not a replica, so it is left out unless it is the only member.
    """
    first = 1 if pdf.errors.is_monte_carlo and pdf.errors.count > 0 else 0
    members = values[first : pdf.errors.count + 1]
    return {
        "mean": pdf.errors.central(values),
        "std": pdf.errors.sigma(values),
        "min": members.min(axis=0),
        "max": members.max(axis=0),
    }


def sum_rules_table(pdf: PdfSet, whole_range: Window) -> pd.DataFrame:
    """The momentum and valence sum rules, over the set's own range of x."""
    q = whole_range.q
    extrapolate = whole_range.extrapolate
    columns = _described(pdf, integrals.sum_rules(pdf, q, extrapolate))
    columns["expected"] = np.array([expected for expected, _ in integrals.SUM_RULES.values()])
    frame = pd.DataFrame(columns, pd.Index(integrals.SUM_RULES, name="rule"))
    return table(
        frame,
        f"Sum rules of {pdf.label} at {q:g} GeV, from x = {integrals.lowest_x(pdf, extrapolate):.3g}; "
        "expected for a proton.",
    )


def _arc_lengths(pdf: PdfSet, window: Window) -> Array:
    """[member, flavour], from straight segments between 1000 points."""
    x = dense_x(max(1e-6, pdf.domain.xmin), min(1, pdf.domain.xmax), 1000)
    values = pdf.values(codes_of(window.flavours), x, window.q, window.extrapolate)
    return integrals.arc_lengths(x, x * rotate(values, window.flavours))


def arc_length_table(pdf: PdfSet, whole_range: Window) -> pd.DataFrame:
    """The length of the curve x²f(x) from x = 1e-6 to 1."""
    frame = pd.DataFrame(
        _described(pdf, _arc_lengths(pdf, whole_range)),
        pd.Index([f.name for f in whole_range.flavours], name="flavour"),
    )
    return table(frame, f"Arc-lengths of x²f for {pdf.label} at {whole_range.q:g} GeV.")


def plot_arc_lengths(pdfs: list[PdfSet], whole_range: Window, reference_position: int | None) -> Plot:
    """Arc-lengths with their 68% intervals."""
    lengths = [_arc_lengths(pdf, whole_range) for pdf in pdfs]
    ylabel = "Arc-length"
    if reference_position is not None:
        unit = pdfs[reference_position].errors.central(lengths[reference_position])
        lengths = [ratio(values, unit) for values in lengths]
        ylabel = f"Ratio to {pdfs[reference_position].label}"
    names = tuple(f"${flavour.tex}$" for flavour in whole_range.flavours)
    layers = []
    for n, (pdf, values) in enumerate(zip(pdfs, lengths, strict=True)):
        offset = 0.6 * ((n + 0.5) / len(pdfs) - 0.5)  # the sets stand side by side, in 0.6 of each flavour's width
        positions = np.arange(len(names)) + offset
        band = pdf.errors.band(values)
        layers.append(Curve(pdf.label, positions, pdf.errors.central(values), n, band, style="points"))
    return Plot(
        "",
        f"Arc-lengths at {whole_range.q:g} GeV",
        "Arc-lengths of x²f, with 68% intervals.",
        "",
        ylabel,
        tuple(layers),
        categories=names,
    )
