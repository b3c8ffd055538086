"""Which sets are drawn and compared, and how."""

from collections.abc import Sequence

from partonlab.engine.registry import reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, did_you_mean
from partonlab.plots.series import Axes, Bands
from partonlab.sets.base import PdfSet


def axes(xscale: str | None, ymin: float | None, ymax: float | None) -> Axes:
    if ymin is not None and ymax is not None and ymin >= ymax:
        raise InputError(f"ymin ({ymin:g}) must be below ymax ({ymax:g}).", "ymin")
    return Axes(xscale, ymin, ymax)


def _position(pdfs: Sequence[PdfSet], which: int | str, key: str) -> int:
    if isinstance(which, int):
        if not 1 <= which <= len(pdfs):
            raise InputError(f"{key}: {which} is not a position among the {len(pdfs)} sets, which count from 1.", key)
        return which - 1
    for names in (
        [pdf.files.request if pdf.files else pdf.name for pdf in pdfs],
        [p.name for p in pdfs],
        [p.label for p in pdfs],
    ):
        if which in names:
            return names.index(which)
    raise InputError(f"{key}: '{which}' is not one of the sets.{did_you_mean(which, [pdf.name for pdf in pdfs])}", key)


def reference_position(pdfs: list[PdfSet], normalize_to: int | str | None) -> int | None:
    return None if normalize_to is None else _position(pdfs, normalize_to, "normalize_to")


def bands(
    pdfs: list[PdfSet], pdfs_noband: list[int | str] | None, show_mc_errors: bool, legend_stat_labels: bool
) -> Bands:
    return Bands(
        frozenset(_position(pdfs, which, "pdfs_noband") for which in pdfs_noband or ()),
        show_mc_errors,
        legend_stat_labels,
    )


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
    return [(b, a) for inner in scope.enter("pdfs_list") for a, b in compared_sets(inner["pdfs"], 0)]


def uncertain_pdf(pdf: PdfSet) -> PdfSet:
    pdf.require_uncertainty()
    return pdf
