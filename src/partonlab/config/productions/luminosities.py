"""Luminosities."""

from partonlab import limits
from partonlab.config.context import limit, open_luminosity
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.observables.luminosity_map import LuminosityMap
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Limit

_MAP_MASSES = 100  # validphys's default for a map, in place of the usual one of `nbins_m`


def luminosity(
    scope: Scope,
    lumi_channel: str,
    sqrts: float,
    y_cut: float | None,
    nbins_m: int,
    mxmin: float,
    mxmax: float | None,
    scale: str,
) -> Observable:
    """The keys are named so that they are checked and documented; an `observable` reads the same ones."""
    return open_luminosity(scope)


def luminosity_map(
    scope: Scope,
    pdf: PdfSet,
    lumi_channel: str,
    sqrts: float,
    nbins_m: int,
    mxmin: float,
    mxmax: float | None,
    nbins_y: int,
    y_lim: float,
    extrapolate: bool,
) -> LuminosityMap:
    """The cells in mass and rapidity at which the luminosity of `pdf` is mapped."""
    count = nbins_m if scope.has("nbins_m") else scope.session.defaults.get("lumi2d.nbins_m", _MAP_MASSES)
    if count * nbins_y > limits.POINTS:
        raise InputError(
            f"nbins_m times nbins_y is {count * nbins_y:,}, and the limit is {limits.POINTS:,}. Lower one.", "nbins_y"
        )
    masses = limit(scope, "mxmin", mxmin), Limit(mxmax or sqrts, is_default=mxmax is None), count
    rapidities = limit(scope, "y_lim", y_lim), nbins_y
    return LuminosityMap.of(pdf, lumi_channel, sqrts, masses, rapidities, extrapolate)
