"""Results that span several scales."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.base import COMPRESS
from partonlab.methods.compression.quantities.survey import JUDGED_XMAX
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.flavours import flavour
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.window import Window

_JUDGED_FLAVOURS = ("g", "u", "s", "dbar-ubar", "s-sbar", "d/u")


def scanned_scales(scope: Scope, pair: Pairing, Q0_scan: list[float], extrapolate: bool) -> list[float]:
    """`Q0_scan`, whose default keeps only the scales that the pair covers."""
    domain = Domain.common(pdf.domain for pdf in pair.sets)
    if scope.depth("Q0_scan") is None:
        return [q for q in Q0_scan if domain.holds_q(q)] or [domain.qmin]
    _require_scales(pair.sets, Q0_scan, extrapolate, "Q0_scan")
    return Q0_scan


def _require_scales(sets: Sequence[PdfSet], scales: Sequence[float], extrapolate: bool, key: str) -> None:
    """Refuse scales that a set does not cover, as a fault of the runcard's `key`."""
    try:
        for pdf in sets:
            for q in scales:
                pdf.domain.require(pdf.name, np.array([pdf.domain.xmax]), q, extrapolate)
    except InputError as error:
        raise InputError(error.message, key) from None


@dataclass(frozen=True)
class Reduction:
    """A reduced set, what it is judged against, and the scales of that."""

    reduced: PdfSet
    prior: PdfSet
    scales: tuple[float, ...]

    @property
    def domain(self) -> Domain:
        return Domain.common([self.prior.domain, self.reduced.domain])

    @property
    def about(self) -> dict[str, Any]:
        """The first columns of a table's row."""
        return {"set": self.reduced.label, "size": self.reduced.errors.count}


def reduction(scope: Scope, pdf: PdfSet, prior: PdfSet | None, fidelity_scales: list[float]) -> Reduction:
    """`pdf` with its prior. The default `fidelity_scales` move into the range of both."""
    if prior is None:
        if not isinstance(pdf, DerivedSet) or pdf.definition.method.operation != COMPRESS:
            raise InputError(f"{pdf.name} was not made here with `compress`, so give its `prior`.", "pdf")
        prior = pdf.sources[0]
    for each in (pdf, prior):
        each.require_uncertainty()
    domain = Domain.common([pdf.domain, prior.domain])
    if scope.depth("fidelity_scales") is None:
        fidelity_scales = np.unique(np.clip(fidelity_scales, domain.qmin, domain.qmax)).tolist()
    _require_scales([pdf, prior], fidelity_scales, False, "fidelity_scales")
    return Reduction(pdf, prior, tuple(fidelity_scales))


def fidelity_window(reduction: Reduction, window: Window) -> Window:
    """The window at the highest of `fidelity_scales`."""
    return replace(window, q=max(reduction.scales))


def judged_window(
    scope: Scope, window: Window, pdfs: list[PdfSet], prior: PdfSet | None, fidelity_scales: list[float]
) -> Window:
    """The window at the highest scale at which all of `pdfs` are judged.

    It has differences and ratios among its flavours unless the runcard chooses them.
    """
    highest = min(max(reduction(scope, pdf, prior, fidelity_scales).scales) for pdf in pdfs)
    xmax = replace(window.xmax, value=JUDGED_XMAX) if window.xmax.is_default else window.xmax
    window = replace(window, q=highest, xmax=xmax)
    if scope.depth("flavours") is None and scope.depth("basis") is None:
        return replace(window, flavours=tuple(flavour(name) for name in _JUDGED_FLAVOURS))
    return window
