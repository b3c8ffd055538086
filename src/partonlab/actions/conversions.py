"""Converting between Monte Carlo and Hessian sets, with validphys's names."""

from typing import Any

import numpy as np

from partonlab import limits, parsers
from partonlab.actions._context import limit
from partonlab.actions.writing import Destination, WritingOptions, destination, write_set
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.compression.mc2h import Mc2hessian
from partonlab.methods.sampling import WattThorne
from partonlab.parsers import fraction, integer, optional, seed_value
from partonlab.report.blocks import Note
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.lhapdf.writing import WrittenSet, check_set_name
from partonlab.sets.window import spaced


def _set_name(value: Any) -> str:
    return check_set_name(parsers.text(value))


KEYS = {
    "Neig": Key("The number of eigenvectors that mc2hessian makes.", integer(1, limits.MEMBERS)),
    "mc2hname": Key("The name of its set; by default PDF_hessian_NEIG.", optional(_set_name), None),
    "xminlin": Key("Where its x grid turns from logarithmic to linear.", fraction, 0.1),
    "nplog": Key("The number of its logarithmic points, from `xmin`.", integer(1, limits.SCALES), 50),
    "nplin": Key("The number of its linear points, up to `xmax`.", integer(1, limits.SCALES), 50),
    "installgrid": Key(
        "Accepted from validphys's runcards, but a set is only ever written under the output folder.",
        parsers.boolean,
        False,
    ),
    "mc_pdf_name": Key("The name of the set that write_hessian_to_mc_watt_thorne makes.", _set_name),
    "num_members": Key("Its number of replicas.", integer(2, limits.MEMBERS)),
    "watt_thorne_rnd_seed": Key("The seed of its random numbers.", seed_value, 1),
}


@production
def mc2hessian_xgrid(
    scope: Scope, pdf: PdfSet, xmin: float, xminlin: float, xmax: float, nplog: int, nplin: int, extrapolate: bool
) -> tuple[float, ...]:
    """Logarithmic up to `xminlin` and linear from there, with the upper ends left out."""
    low = xmin if extrapolate else limit(scope, "xmin", xmin).at_least(pdf.domain.xmin)
    high = limit(scope, "xmax", xmax).at_most(pdf.domain.xmax)
    if not low < xminlin < high:
        raise InputError(f"mc2hessian needs xmin < xminlin < xmax, not {low:g}, {xminlin:g}, {high:g}.", "xminlin")
    logarithmic = spaced(low, xminlin, nplog, "log", endpoint=False)
    linear = spaced(xminlin, high, nplin, "linear", endpoint=False)
    return tuple(np.append(logarithmic, linear).tolist())


@production
def mc2hessian_destination(
    scope: Scope,
    pdf: PdfSet,
    Neig: int,
    Q0: float,
    mc2hessian_xgrid: tuple[float, ...],
    mc2hname: str | None,
    extrapolate: bool,
    writing_options: WritingOptions,
) -> Destination:
    name = mc2hname or f"{pdf.name}_hessian_{Neig}"
    options = {"size": Neig, "Q": Q0, "x": mc2hessian_xgrid, "extrapolate": extrapolate}
    method = Mc2hessian()
    return destination(scope, method.build(Definition(name, method, (pdf,), options)), name, writing_options)


@production
def watt_thorne_destination(
    scope: Scope,
    pdf: PdfSet,
    mc_pdf_name: str,
    num_members: int,
    watt_thorne_rnd_seed: int,
    writing_options: WritingOptions,
) -> Destination:
    options = {"size": num_members, "draws": "random", "seed": watt_thorne_rnd_seed}
    method = WattThorne()
    return destination(
        scope, method.build(Definition(mc_pdf_name, method, (pdf,), options)), mc_pdf_name, writing_options
    )


def mc2hessian(mc2hessian_destination: Destination, installgrid: bool) -> list[WrittenSet | Note]:
    """Writes FOLDER/sets/PDF_hessian_NEIG: `Neig` eigenvectors from the replicas of `pdf`, found at `Q`.

    This is the published form of MC2H. For new work use `compress` with `method: mc2h`, which keeps the uncertainties
    of ratios and cross sections much better.
    """
    written: list[WrittenSet | Note] = [*write_set(mc2hessian_destination)]
    if installgrid:
        text = (
            f"installgrid: {mc2hessian_destination.pdf.name} was not installed, since a set is written only under the "
            "output folder. To use it, add that folder's `sets` to LHAPDF_DATA_PATH."
        )
        written.append(Note(text, is_warning=True))
    return written


def write_hessian_to_mc_watt_thorne(watt_thorne_destination: Destination) -> list[WrittenSet]:
    """Writes FOLDER/sets/MC_PDF_NAME: `num_members` replicas of the Hessian set `pdf`, as `sample` makes them."""
    return write_set(watt_thorne_destination)
