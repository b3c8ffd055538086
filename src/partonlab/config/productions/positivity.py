"""Where the signs of a set are looked at."""

import numpy as np

from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import Flavour


def signed_scales(scope: Scope, pdf: PdfSet, positivity_scales: list[float]) -> list[float]:
    domain = pdf.domain
    if scope.depth("positivity_scales") is None:
        return list(np.unique(np.clip(positivity_scales, domain.qmin, domain.qmax)).tolist())
    for q in positivity_scales:
        if not domain.holds_q(q):
            message = f"Q = {q:g} GeV is outside the range of {pdf.name}, {domain.qmin:g} to {domain.qmax:g} GeV."
            raise InputError(message, "positivity_scales")
    return positivity_scales


def signed_flavours(pdf: PdfSet, flavours: list[str] | None, elements: tuple[Flavour, ...]) -> tuple[Flavour, ...]:
    """Those that the runcard names. Without any, every parton is looked at, not just the usual eight."""
    pdf.require_partons("a test of positivity")
    return elements if flavours else ()
