"""What must be known of a set before data are added: what it was made from, and what data it holds."""

import re
from typing import Any

from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.provenance import fit_runcard

# In the headers that partonlab writes, so that the answers outlive the run.
HESSIAN_KEY = "FromHessian"
_ADDED_DATA_KEY = "AddedData"
# No header of LHAPDF's records it, but the replicas that others publish of Hessian fits say so in words.
_HESSIAN_WORDS = re.compile(r"hessian|PDF4LHC|\b(CT\d\d|CTEQ|MSTW|MMHT|MSHT)", re.I)
# Likewise for the symmetric Hessian sets that others have reduced from replicas, such as NNPDF40_nnlo_as_01180_hessian.
_REDUCTION_WORDS = re.compile(r"PDF4LHC|mc2h|\bMETA\b|SM-?PDF|compress|reduc|conver[st]|NNPDF", re.I)
VALID_FOR_KEY = "ValidFor"  # the labels of the observables that a specialised set was made for


def _is_hessian_itself(pdf: PdfSet) -> bool:
    if pdf.kind != "replicas":
        return pdf.kind != "unknown"
    if pdf.sources:
        return False
    if HESSIAN_KEY in pdf.info:
        return str(pdf.info[HESSIAN_KEY]).lower() != "false"
    if "Derivation" in pdf.info:  # partonlab wrote it without saying, and its description tells nothing of its sources
        return True
    return _HESSIAN_WORDS.search(f"{pdf.name} {pdf.info.get('SetDesc', '')}") is not None


def hessian_origin(pdf: PdfSet) -> PdfSet | None:
    """The set, among this one and those it is made from, that is Hessian or was written from Hessian sets."""
    return next(filter(_is_hessian_itself, pdf.ancestry()), None)


def _is_reduction_itself(pdf: PdfSet) -> bool:
    if pdf.kind != "symmhessian":
        return False
    if isinstance(pdf, DerivedSet):
        return pdf.definition.method.operation.name == "compress"
    if "Derivation" in pdf.info:
        return " = compress " in str(pdf.info["Derivation"])
    return _REDUCTION_WORDS.search(f"{pdf.name} {pdf.info.get('SetDesc', '')}") is not None


def reduced_origin(pdf: PdfSet) -> PdfSet | None:
    """The Hessian reduction that this set is, or is made from alone. It lacks its prior's small directions."""
    if _is_reduction_itself(pdf):
        return pdf
    has_one_source = isinstance(pdf, DerivedSet) and pdf.definition.method.operation.most_sources == 1
    return reduced_origin(pdf.sources[0]) if has_one_source else None


def added_data(pdf: PdfSet) -> list[str]:
    """The identities of the tables of data that updates have put into a set, here or before it was written."""
    found = []
    for step in pdf.ancestry():
        found += step.info.get(_ADDED_DATA_KEY, [])
        if isinstance(step, DerivedSet):
            measurements = step.definition.options.get("measurements", ())
            found += [identity for measurement in measurements for identity in measurement.part_identities]
    return list(dict.fromkeys(found))


def fitted_data_sets(pdf: PdfSet) -> list[str]:
    """The names of NNPDF's data sets in the runcard of an n3fit fit; none for any other set."""
    entries = (fit_runcard(pdf.files) or {}).get("dataset_inputs")
    if not isinstance(entries, list):
        return []
    return [str(entry.get("dataset")) for entry in entries if isinstance(entry, dict)]


def update_keys(pdf: PdfSet) -> dict[str, Any]:
    """The header keys from which a later run learns these things of a written set."""
    keys: dict[str, Any] = {HESSIAN_KEY: hessian_origin(pdf) is not None} if pdf.kind == "replicas" else {}
    added = added_data(pdf)
    return keys | ({_ADDED_DATA_KEY: added} if added else {})
