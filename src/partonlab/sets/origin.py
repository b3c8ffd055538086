"""Whether a set's uncertainty comes from a Hessian fit, whose 1σ need not stand for Δχ² = 1."""

import re

from partonlab.sets.base import PdfSet

# In the header of every derived set that partonlab writes, so that the answer outlives the run.
HESSIAN_KEY = "FromHessian"
# No header of LHAPDF's records it, but the replicas that others publish of Hessian fits say so in words.
_HESSIAN_WORDS = re.compile(r"hessian|PDF4LHC|\b(CT\d\d|CTEQ|MSTW|MMHT|MSHT)", re.I)


def _is_hessian_itself(pdf: PdfSet) -> bool:
    if pdf.kind != "replicas":
        return pdf.kind != "unknown"
    if pdf.sources:
        return False
    if HESSIAN_KEY in pdf.info:
        return str(pdf.info[HESSIAN_KEY]).lower() != "false"
    if "Derivation" in pdf.info:  # written by partonlab 0.1, which did not record it
        return True
    return _HESSIAN_WORDS.search(f"{pdf.name} {pdf.info.get('SetDesc', '')}") is not None


def hessian_origin(pdf: PdfSet) -> PdfSet | None:
    """The set, among this one and those it is made from, that is Hessian or was written from Hessian sets."""
    return next(filter(_is_hessian_itself, pdf.ancestry()), None)
