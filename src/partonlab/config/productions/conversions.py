"""The sets that validphys's conversions make, and where they are written."""

import numpy as np

from partonlab.config.context import limit
from partonlab.config.productions.destinations import Destination, WritingOptions, destination
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.compression.mc2hessian import Mc2hessian
from partonlab.methods.sampling.watt_thorne import WattThorne
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.window import spaced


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


def watt_thorne_destination(
    scope: Scope,
    pdf: PdfSet,
    mc_pdf_name: str,
    num_members: int,
    watt_thorne_rnd_seed: int,
    writing_options: WritingOptions,
) -> Destination:
    options = {"size": num_members, "seed": watt_thorne_rnd_seed}
    method = WattThorne()
    return destination(
        scope, method.build(Definition(mc_pdf_name, method, (pdf,), options)), mc_pdf_name, writing_options
    )
