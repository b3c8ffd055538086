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
    points, errors = window.on([pdf]), pdf.errors
    statistics = errors.central(member_values), errors.sigma(member_values), *errors.band(member_values)
    columns = {
        name: values.ravel() for name, values in zip(("central", "sigma", "low", "high"), statistics, strict=True)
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
    errors, copies = pdf.errors, getattr(getattr(pdf, "recipe", None), "copies", None)
    count = errors.count if errors.is_monte_carlo else 0
    columns = {"member": np.arange(1, count + 1), "weight": errors.probabilities if count else np.empty(0)}
    return table(columns | ({} if copies is None else {"prior_member": copies}), f"The replicas of {pdf.label}.")
