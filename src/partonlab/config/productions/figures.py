"""The runcard's say over how figures are drawn."""

from partonlab.config.productions._positions import position_among
from partonlab.errors import InputError
from partonlab.plots.series import Axes, Bands
from partonlab.sets.base import PdfSet


def axes(xscale: str | None, ymin: float | None, ymax: float | None) -> Axes:
    """The scale of the x axis and the range of the y axis."""
    if ymin is not None and ymax is not None and ymin >= ymax:
        raise InputError(f"ymin ({ymin:g}) must be below ymax ({ymax:g}).", "ymin")
    return Axes(xscale, ymin, ymax)


def bands(
    pdfs: list[PdfSet], pdfs_noband: list[int | str] | None, show_mc_errors: bool, legend_stat_labels: bool
) -> Bands:
    """Which of `pdfs` get a band, and what is drawn and said beside it."""
    without = frozenset(position_among(pdfs, which, "pdfs_noband") for which in pdfs_noband or ())
    return Bands(without, show_mc_errors, legend_stat_labels)
