"""The few lines with which a report opens: what was done to what, and the answer."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from partonlab.actions.fidelity import Reduction
from partonlab.actions.updates import Updating
from partonlab.arrays import ratio
from partonlab.report.blocks import Note
from partonlab.report.numbers import percentage, rounded
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Window

_MOST_NAMED = 3
_TENSION = 0.01  # the p-value below which a set does not describe some data


def _listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def correlation_summary(permutation_test_table: pd.DataFrame) -> Note:
    """In words, how correlated each of `pairs` is, and whether its pairing is real."""
    rows = list(permutation_test_table.itertuples())
    correlations = "; ".join(f"{row.pair} {row.mean_rho:.2f}" for row in rows)
    text = f"Fits to the same data replicas were paired. Their mean correlation where there are data: {correlations}."
    doubtful = [row.pair for row in rows if row.verdict != "real pairing"]
    if doubtful:
        return Note(f"{text} Random pairings do as well as {_listed(doubtful)}, so do not trust that.", is_warning=True)
    return Note(f"{text} Pairing at random gives less, so these are real.")


def comparison_summary(pdfs: list[PdfSet], region: Window) -> list[Note]:
    """In words, how far each of `pdfs` is from the first within `x_range`, and how their uncertainties compare."""
    points = region.on(pdfs)
    uncertain = [pdf for pdf in pdfs if pdf.errors.is_defined]
    sentences = [f"This report shows {_listed(pdf.label for pdf in pdfs)}."]
    summaries = [pdf.errors.summary(*points.members(pdf)) for pdf in uncertain]
    for pdf, own in zip(uncertain[1:], summaries[1:], strict=True):
        first = summaries[0]
        pulls = np.nan_to_num(np.abs(ratio(own.central - first.central, np.hypot(own.sigma, first.sigma))))
        sizes = ratio(own.sigma, first.sigma)
        if np.isfinite(sizes).any():
            row, column = np.unravel_index(pulls.argmax(), pulls.shape)
            sentences.append(
                f"{pdf.label} differs from {uncertain[0].label} by at most {pulls.max():.1f}σ, for "
                f"${points.flavours[row].tex}$ at $x$ = {points.x[column]:.2g}, and its uncertainty is typically "
                f"{rounded(float(np.nanmedian(sizes)), 2)} times as large."
            )
    if len(sentences) > 1:
        sentences.append(f"That is for {points}, with σ added in quadrature, as if the fits shared no data.")
    return [Note(" ".join(sentences))]


def chi2_summary(chi2_table: pd.DataFrame, scale_covariance: bool) -> list[Note]:
    """In words, how well each set describes each measurement."""
    notes = []
    for label, rows in chi2_table.groupby("set", sort=False):
        has_errors = rows.chi2_with_pdf.notna().all()
        values = (rows.chi2_with_pdf if has_errors else rows.chi2) / rows.points
        span = " to ".join(dict.fromkeys(f"{value:.2f}" for value in (values.min(), values.max())))
        what = rows.measurement.iloc[0] if len(rows) == 1 else f"the {len(rows)} measurements"
        text = f"For {what}, {label} has χ² per point {span}, {'with' if has_errors else 'without'} its uncertainty."
        rejected = rows[rows.p_value < _TENSION].sort_values("p_value").measurement.tolist()
        if rejected:
            others = [f"{len(rejected) - _MOST_NAMED} more"] if len(rejected) > _MOST_NAMED else []
            text += f" It disagrees with {_listed(rejected[:_MOST_NAMED] + others)} ($p$ < {_TENSION:g})."
        elif rows.p_value.notna().all():
            text += " That is agreement."
        notes.append(Note(text))
    return notes if scale_covariance else [*notes, Note("No χ² here holds a scale uncertainty.")]


def update_summary(updating: Updating, update_chi2_table: pd.DataFrame, sigma_reduction_table: pd.DataFrame) -> Note:
    """In words, what the update `pdf` did to χ² and to the uncertainty."""
    before, after = update_chi2_table.chi2.to_numpy().reshape(-1, 2).T
    changes = [
        f"{measurement.label} goes from {old:.1f} to {new:.1f} for {len(measurement.data.values)} points"
        for measurement, old, new in zip(updating.measurements, before, after, strict=True)
    ]
    text = f"{updating.after.label} is {updating.before.label} with data added. χ² of {'; of '.join(changes)}."
    gains = sigma_reduction_table.dropna(subset="largest_reduction")
    if len(gains):
        best = gains.loc[gains.largest_reduction.idxmax()]
        text += (
            f" The uncertainty falls most for {best.flavour}, by {percentage(best.largest_reduction)} at $x$ = "
            f"{best.x_of_reduction:.2g}, and no flavour shown moves by over {gains.largest_shift.abs().max():.1f}σ."
        )
    return Note(text)


def compression_summary(reductions: list[Reduction], fidelity_uses_table: pd.DataFrame) -> Note:
    """In words, what was reduced to what, and which of the results fail for some use."""

    def sized(pdf: PdfSet) -> str:
        return f"{pdf.label} ({pdf.errors.directions} {'replicas' if pdf.errors.is_monte_carlo else 'eigenvectors'})"

    by_prior: dict[str, list[str]] = {}
    for reduction in reductions:
        by_prior.setdefault(sized(reduction.prior), []).append(sized(reduction.reduced))
    sentences = [f"The set {prior} was reduced to {_listed(reduced)}." for prior, reduced in by_prior.items()]
    failing = fidelity_uses_table.set[fidelity_uses_table.grade == "bad"].unique()
    answer = f"For some uses, do not use {_listed(failing)}." if len(failing) else "Each serves for every use below."
    return Note(" ".join([*sentences, answer]))
