"""The runcard's say over how figures are drawn."""

from partonlab.config.productions._positions import position_among
from partonlab.errors import InputError
from partonlab.plots.options import FigureOptions, Wording
from partonlab.plots.series import Axes, Bands
from partonlab.sets.base import PdfSet

# Floating-point numbers cannot put ticks on an axis narrower than this share of its limits, or than that.
_NARROWEST_SHARE = 1e-9
_NARROWEST = 1e-100


def _require_range(low: float | None, high: float | None, prefix: str = "") -> None:
    """Refuses limits between which no axis can be drawn."""
    if low is None or high is None:
        return
    if low >= high:
        raise InputError(f"{prefix}ymin ({low:g}) must be below {prefix}ymax ({high:g}).", f"{prefix}ymin")
    if high - low <= max(_NARROWEST_SHARE * abs(low), _NARROWEST):
        raise InputError(f"{prefix}ymin and {prefix}ymax are too close together to draw an axis.", f"{prefix}ymin")


def axes(xscale: str | None, ymin: float | None, ymax: float | None) -> Axes:
    """The scale of the x axis and the range of the y axis."""
    _require_range(ymin, ymax)
    return Axes(xscale, ymin, ymax)


def figure_options(
    panels: bool | int,
    figure_title: Wording,
    xlabel: Wording,
    ylabel: Wording,
    ratio_ymin: float | None,
    ratio_ymax: float | None,
    colours: dict[str, str] | None,
) -> FigureOptions:
    """What every action named plot_… takes, besides the parameters of its provider."""
    _require_range(ratio_ymin, ratio_ymax, "ratio_")
    return FigureOptions(panels, figure_title, xlabel, ylabel, (ratio_ymin, ratio_ymax), colours or {})


def bands(
    pdfs: list[PdfSet], pdfs_noband: list[int | str] | None, show_mc_errors: bool, legend_stat_labels: bool
) -> Bands:
    """Which of `pdfs` get a band, and what is drawn and said beside it."""
    without = frozenset(position_among(pdfs, which, "pdfs_noband") for which in pdfs_noband or ())
    return Bands(without, show_mc_errors, legend_stat_labels)
