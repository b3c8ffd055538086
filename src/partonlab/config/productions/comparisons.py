"""Which sets are compared with which."""

from contextlib import suppress

from partonlab.config.productions._positions import position_among
from partonlab.engine.registry import reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet


def reference_position(pdfs: list[PdfSet], normalize_to: int | str | None) -> int | None:
    """The position among `pdfs` of the set to divide by, if there is one."""
    return None if normalize_to is None else position_among(pdfs, normalize_to, "normalize_to")


def compared_sets(pdfs: list[PdfSet], reference_position: int | None) -> list[tuple[PdfSet, PdfSet]]:
    """Each set with the reference, which is the first by default."""
    if len(pdfs) < 2:
        raise InputError("A comparison needs at least two `pdfs`.", "pdfs")
    for pdf in pdfs:
        pdf.require_uncertainty()
    reference = reference_position or 0
    return [(pdf, pdfs[reference]) for position, pdf in enumerate(pdfs) if position != reference]


@reads("pdfs", "normalize_to")
def pulled_sets(scope: Scope) -> list[tuple[PdfSet, PdfSet]]:
    """validphys takes them from `pdfs_list`, a list of namespaces with two `pdfs` each."""
    if scope.depth("pdfs_list") is None:
        return compared_sets(scope["pdfs"], reference_position(scope["pdfs"], scope["normalize_to"]))
    scope["normalize_to"]  # validphys needs it, but a pull is the same either way round
    couples = []
    for inner in scope.enter("pdfs_list"):
        couples += [(first, other) for other, first in compared_sets(inner["pdfs"], 0)]
    return couples


def positions_as_replicas(pdfs: list[PdfSet], mixband_as_replicas: list[int | str]) -> frozenset[int]:
    """The positions among `pdfs` of the sets that a mixed figure draws member by member."""
    return frozenset(position_among(pdfs, which, "mixband_as_replicas") for which in mixband_as_replicas)


def pdfs_with_some_uncertainty(pdfs: list[PdfSet]) -> list[PdfSet]:
    """`pdfs`, unless none of them has an uncertainty."""
    for pdf in pdfs[1:]:
        with suppress(InputError):
            pdf.require_uncertainty()
            return pdfs
    pdfs[0].require_uncertainty()
    return pdfs


def parton_pdf(pdf: PdfSet) -> PdfSet:
    """`pdf`, for actions that mean nothing for a set of structure functions."""
    pdf.require_partons("integrals of partons")
    return pdf


def uncertain_pdf(pdf: PdfSet) -> PdfSet:
    """`pdf`, for actions that need its uncertainty."""
    pdf.require_uncertainty()
    return pdf
