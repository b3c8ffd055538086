"""Sum rules and arc-lengths."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partonlab.actions._figures import band_remarks, plain_band
from partonlab.actions._tables import described, described_numbers, without_uncertainty
from partonlab.arrays import Array, ratio
from partonlab.observables import integrals
from partonlab.plots.description import Plot
from partonlab.plots.series import side_by_side
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import codes_of, rotate
from partonlab.sets.window import Window
from partonlab.statistics.quadrature import dense_x

_ARC_START = 1e-6  # as in validphys
_ARC_POINTS = 1000


def _integrated(pdf: PdfSet, window: Window) -> str:
    """For captions: the set, the scale and the range of x that is really covered."""
    start = integrals.lowest_x(pdf, window.extrapolate)
    return f"{pdf.label} at {window.q:g} GeV, from x = {start:.3g} to {integrals.highest_x(pdf):g}"


def sum_rules_table(parton_pdf: PdfSet, parton_range: Window) -> pd.DataFrame:
    """The momentum and valence sum rules over the set's own range of x, beside what its particle should have.

    Columns: rule, mean, std, min, max, expected, and with α_s members sigma_alphas, sigma_total.
    """
    pdf = parton_pdf
    columns = described(pdf, integrals.sum_rules(pdf, parton_range.q, parton_range.extrapolate))
    expected = integrals.expectation(pdf.info, columns["mean"])
    frame = pd.DataFrame(columns, pd.Index(integrals.SUM_RULES, name="rule"))
    frame.insert(frame.columns.get_loc("max") + 1, "expected", expected.values)
    show: list[Label | Number] = [
        Label("rule", "Sum rule", integrals.SUM_RULE_LABELS),
        *described_numbers("Value"),
        Number("expected", "Expected", decimals=None if (expected.values % 1 > 0).any() else 0, digits=4),
    ]
    caption = f"Sum rules of {_integrated(pdf, parton_range)}; {expected.remark}{without_uncertainty([pdf])}"
    return table(frame, caption, show)


def unknown_sum_rules_table(parton_pdf: PdfSet, parton_range: Window) -> pd.DataFrame:
    """Integrals that no sum rule fixes: the momentum fraction of each parton, and ∫dx of T3 and of T8.

    Columns: rule, mean, std, min, max, and with α_s members sigma_alphas, sigma_total.
    """
    pdf = parton_pdf
    names = {f"{each.name} momentum fraction": rf"$\int x{each.tex}\,dx$" for each in integrals.MOMENTUM_FRACTIONS}
    names |= {each.name: rf"$\int {each.tex}\,dx$" for each in integrals.FIRST_MOMENTS}
    columns = described(pdf, integrals.free_integrals(pdf, parton_range.q, parton_range.extrapolate))
    return table(
        pd.DataFrame(columns, pd.Index(list(names), name="rule")),
        f"Momentum fractions and first moments of {_integrated(pdf, parton_range)}. The first moments need not "
        f"converge at small x, so they depend on where they start.{without_uncertainty([pdf])}",
        [Label("rule", "Integral", names), *described_numbers("Value")],
    )


def _arc_x(pdf: PdfSet) -> Array:
    return dense_x(max(_ARC_START, pdf.domain.xmin), integrals.highest_x(pdf), _ARC_POINTS)


def _arc_lengths(pdf: PdfSet, window: Window) -> Array:
    """[member, flavour], from straight segments between the points."""
    x = _arc_x(pdf)
    curves = x * rotate(pdf.values(codes_of(window.flavours), x, window.q, window.extrapolate), window.flavours)
    # Partons vanish at the last knot, so a ratio is 0/0 there. Its last segment is taken as flat.
    for row, flavour in enumerate(window.flavours):
        if not flavour.is_linear:
            curves[:, row, -1] = curves[:, row, -2]
    return integrals.arc_lengths(x, curves)


def _arc_span(pdf: PdfSet) -> str:
    x = _arc_x(pdf)
    return f"from x = {x[0]:.3g} to {x[-1]:.3g}"


def arc_length_table(pdf: PdfSet, whole_range: Window) -> pd.DataFrame:
    """The length of the curve x²f(x) from x = 1e-6, or the set's lowest x, to 1.

    Columns: flavour, mean, std, min, max, and with α_s members sigma_alphas, sigma_total.
    """
    index = pd.Index([flavour.name for flavour in whole_range.flavours], name="flavour")
    return table(
        pd.DataFrame(described(pdf, _arc_lengths(pdf, whole_range)), index),
        f"Arc-lengths of x²f for {pdf.label} at {whole_range.q:g} GeV, {_arc_span(pdf)}.{without_uncertainty([pdf])}",
        [flavour_label(whole_range.flavours), *described_numbers("Arc-length", digits=5)],
    )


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
        offset = side_by_side(len(pdfs))[n]
        layers.append(replace(plain_band(pdf, n, np.arange(len(names)) + offset, values), style="points"))
    spans = {pdf.label: _arc_span(pdf) for pdf in pdfs}
    if len(set(spans.values())) == 1:
        covered = _arc_span(pdfs[0])
    else:
        covered = ", ".join(f"{span} for {label}" for label, span in spans.items())
    return Plot(
        "",
        f"Arc-lengths at {whole_range.q:g} GeV",
        f"Arc-lengths of x²f with 68% intervals, {covered}.{band_remarks(pdfs)}",
        "",
        ylabel,
        tuple(layers),
        categories=names,
    )
