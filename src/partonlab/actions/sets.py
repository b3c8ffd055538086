"""Sets and their values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from partonlab import parsers
from partonlab.actions._context import open_set
from partonlab.actions._specs import GroupSpec, SetSpec, named_sets, placed_list, set_spec
from partonlab.actions._tables import interval_numbers, variation_numbers, without_mean, without_uncertainty
from partonlab.arrays import Array
from partonlab.engine.registry import Key, production, revision
from partonlab.errors import InputError
from partonlab.parsers import alone, choice, only, same
from partonlab.report.blocks import table
from partonlab.report.columns import Label, Number, flavour_label
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Window


def _fits_of(groups: Sequence[GroupSpec]) -> list[SetSpec]:
    distinct: dict[Any, SetSpec] = {}
    for fit in (fit for group in groups for fit in group.fits):
        distinct.setdefault((fit.target, fit.data_replicas), fit)
    return list(distinct.values())


def _set_list(name: str) -> parsers.Parser:
    return placed_list(name, set_spec)


KEYS = {
    "pdf": Key(
        "A set: an LHAPDF name, a set's folder, an n3fit fit folder, a name from `sets`, or a derived set written in "
        "place. `{id: …, label: …}` labels it.",
        set_spec,
        bind=open_set,
        alternatives={"fit": same},
        fallbacks={"pdfs": only("pdfs"), "fits": only("fits")},
    ),
    "pdfs": Key(
        "A list of sets. Without it: `fits`, a lone `pdf`, or the fits in `pairs`.",
        _set_list("pdfs"),
        element="pdf",
        alternatives={"fits": list},
        fallbacks={"pdf": alone, "fit": alone, "pair": lambda pair: _fits_of([pair]), "pairs": _fits_of},
    ),
    "fit": Key("The same as `pdf`.", set_spec, bind=open_set),
    "fits": Key("The same as `pdfs`.", _set_list("fits"), element="fit"),
    "sets": Key(
        "Named derived sets, usable wherever a set is. See `partonlab --help sets`.", named_sets, top_level_only=True
    ),
    "backend": Key("numpy, or lhapdf to evaluate through the LHAPDF library.", choice(["numpy", "lhapdf"]), "numpy"),
}


@production
def pdfs_with_some_uncertainty(pdfs: list[PdfSet]) -> list[PdfSet]:
    """`pdfs`, unless none of them has an uncertainty."""
    for pdf in pdfs[1:]:
        with suppress(InputError):
            pdf.require_uncertainty()
            return pdfs
    pdfs[0].require_uncertainty()
    return pdfs


@production
def parton_pdf(pdf: PdfSet) -> PdfSet:
    """`pdf`, for actions that mean nothing for a set of structure functions."""
    pdf.require_partons("integrals of partons")
    return pdf


@production
def uncertain_pdf(pdf: PdfSet) -> PdfSet:
    """`pdf`, for actions that need its uncertainty."""
    pdf.require_uncertainty()
    return pdf


def member_values(pdf: PdfSet, window: Window) -> Array:
    """x·f as an array [member, flavour, x], member 0 first."""
    return window.on([pdf]).members(pdf).values


def alphas_values(pdf: PdfSet, Q0: float, extrapolate: bool) -> Array:
    """α_s(Q0) of each member, member 0 first. Beyond the set's table of α_s it needs `extrapolate`."""
    return pdf.alphas([Q0], extrapolate)[:, 0]


@revision(2)
def pdf_table(pdf: PdfSet, window: Window) -> pd.DataFrame:
    """The central value, σ and 68% interval of x·f; for a set with α_s variations, also their error and the total.

    Columns: flavour, x, central, sigma, low, high, and with α_s members sigma_alphas, sigma_total.
    """
    points = window.on([pdf])
    members = points.members(pdf)
    statistics = pdf.errors.summary(*members)._asdict() | pdf.errors.variation_columns(members.with_means)
    show: list[Label | Number] = [
        flavour_label(points.flavours),
        Label("x", "$x$"),
        Number("central", "Value", error="sigma"),
        *variation_numbers(),
        *interval_numbers(),
    ]
    return table(
        points.index_columns() | {name: values.ravel() for name, values in statistics.items()},
        f"{points.quantity} of {pdf.label} at {points.q:g} GeV, with the σ and the 68% interval of its PDF "
        f"uncertainty.{without_uncertainty([pdf])}{without_mean([members.has_no_mean])}",
        show,
    )


def _error_type(pdf: PdfSet) -> str:
    core = "weighted replicas" if pdf.errors.weights is not None else pdf.kind
    return "+".join([core, *pdf.variations])


def sets_table(pdfs: list[PdfSet]) -> pd.DataFrame:
    """The error type, size and range of each set.

    Columns: set, error_type, error_members, xmin, Qmin, Qmax.
    """
    rows = [
        {
            "set": pdf.label,
            "error_type": _error_type(pdf),
            "error_members": pdf.errors.count,
            "xmin": pdf.domain.xmin,
            "Qmin": pdf.domain.qmin,
            "Qmax": pdf.domain.qmax,
        }
        for pdf in pdfs
    ]
    show: list[Label | Number] = [
        Label("set", "Set"),
        Number("error_type", "Error type"),
        Number("error_members", "Error members"),
        Label("xmin", "Lowest $x$"),
        Label("Qmin", "$Q$ (GeV)", upto="Qmax"),
    ]
    return table(rows, f"The sets.{without_uncertainty(pdfs)}", show)


def replica_weights_table(pdf: PdfSet) -> pd.DataFrame:
    """The weight of each replica and, for a selection, the member of the prior that it is.

    Columns: member, weight.
    """
    errors = pdf.errors
    if errors.is_monte_carlo and errors.count:
        columns = {"member": np.arange(1, errors.count + 1), "weight": errors.probabilities}
    else:
        columns = {"member": np.arange(0), "weight": np.empty(0)}
    recipe = getattr(pdf, "recipe", None)  # only derived sets have one
    if recipe is not None and recipe.copies is not None:
        columns["prior_member"] = recipe.copies
    show: list[Label | Number] = [
        Label("member", "Member"),
        Number("weight", "Weight"),
        Number("prior_member", "Member of the prior"),
    ]
    return table(columns, f"The replicas of {pdf.label}.", show)
