"""Results that span several scales."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.base import COMPRESS
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.window import Window


def scanned_scales(scope: Scope, pair: Pairing, Q0_scan: list[float], extrapolate: bool) -> list[float]:
    domain = Domain.common(pdf.domain for pdf in pair.sets)
    if scope.depth("Q0_scan") is None:
        return [q for q in Q0_scan if domain.holds_q(q)] or [domain.qmin]
    _require_scales(pair.sets, Q0_scan, extrapolate, "Q0_scan")
    return Q0_scan


def _require_scales(sets: Sequence[PdfSet], scales: Sequence[float], extrapolate: bool, key: str) -> None:
    try:
        for pdf in sets:
            for q in scales:
                pdf.domain.require(pdf.name, np.array([pdf.domain.xmax]), q, extrapolate)
    except InputError as error:
        raise InputError(error.message, key) from None


@dataclass(frozen=True)
class Reduction:
    reduced: PdfSet
    prior: PdfSet
    scales: tuple[float, ...]


def reduction(scope: Scope, pdf: PdfSet, prior: PdfSet | None, fidelity_scales: list[float]) -> Reduction:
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
    return replace(window, q=max(reduction.scales))
