"""Values of a set."""

import numpy as np
import pandas as pd

from partonlab.arrays import Array
from partonlab.report.blocks import table
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Window


def member_values(pdf: PdfSet, window: Window) -> Array:
    """x·f as an array [member, flavour, x], member 0 first."""
    return window.on([pdf]).values(pdf)


def alphas_values(pdf: PdfSet, Q0: float) -> Array:
    """α_s(Q0) of each member, member 0 first."""
    return pdf.alphas([Q0])[:, 0]


def pdf_table(pdf: PdfSet, window: Window, member_values: Array) -> pd.DataFrame:
    """The central value, σ and 68% interval of x·f."""
    points = window.on([pdf])
    low, high = pdf.errors.band(member_values)
    columns = {
        "central": pdf.errors.central(member_values).ravel(),
        "sigma": pdf.errors.sigma(member_values).ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
    }
    return table(points.index_columns() | columns, f"x·f of {pdf.label} at {points.q:g} GeV, with its 68% interval.")


def sets_table(pdfs: list[PdfSet]) -> pd.DataFrame:
    """The error type, size and range of each set."""
    rows = [
        {
            "set": pdf.label,
            "error_type": "weighted replicas" if pdf.errors.weights is not None else pdf.kind,
            "error_members": pdf.errors.count,
            "xmin": pdf.domain.xmin,
            "Qmin": pdf.domain.qmin,
            "Qmax": pdf.domain.qmax,
        }
        for pdf in pdfs
    ]
    return table(rows, "The sets; Q is in GeV.")


def replica_weights_table(pdf: PdfSet) -> pd.DataFrame:
    """The weight of each replica and, for a selection, the member of the prior that it is."""
    errors = pdf.errors
    if errors.is_monte_carlo and errors.count:
        columns = {"member": np.arange(1, errors.count + 1), "weight": errors.probabilities}
    else:
        columns = {"member": np.arange(0), "weight": np.empty(0)}
    recipe = getattr(pdf, "recipe", None)  # only derived sets have one
    if recipe is not None and recipe.copies is not None:
        columns["prior_member"] = recipe.copies
    return table(columns, f"The replicas of {pdf.label}.")
