"""Parton luminosities as functions of the invariant mass, with validphys's channels and normalisation."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.window import Limit
from partonlab.statistics.quadrature import gauss_panels

_QUARKS = [*range(-6, 0), *range(1, 7)]


def _both_ways(*pairs: tuple[int, int]) -> list[tuple[int, int]]:
    return [ordered for a, b in pairs for ordered in ((a, b), (b, a))]


# name: its TeX, and the partons taken from the two beams
CHANNELS: dict[str, tuple[str, list[tuple[int, int]]]] = {
    "gg": ("gg", [(GLUON, GLUON)]),
    "gq": ("gq", _both_ways(*((GLUON, quark) for quark in _QUARKS))),
    "qqbar": (r"q\bar{q}", [(quark, -quark) for quark in _QUARKS]),
    "qq": ("qq", [(a, b) for a in _QUARKS for b in _QUARKS]),
    **{
        f"{a}{b}bar": (rf"{a}\bar{{{b}}}", _both_ways((" duscb".index(a), -" duscb".index(b))))
        for a, b in zip("duscbdusc", "duscbudcs", strict=True)
    },
    "pp": (r"\gamma\gamma", [(PHOTON, PHOTON)]),
    "gp": (r"g\gamma", _both_ways((GLUON, PHOTON))),
    "zlum1": (r"u\bar{u} + d\bar{d}", _both_ways((2, -2), (1, -1))),
    "wlum1": (r"u\bar{d} + d\bar{u}", _both_ways((2, -1), (1, -2))),
}


class Luminosity(Observable):
    def __init__(
        self, channel: str, sqrts: float, y_cut: float | None, count: int, low: Limit, high: Limit, spacing: str
    ) -> None:
        self.channel, self.sqrts, self.y_cut, self.spacing = channel, sqrts, y_cut, spacing
        self._count, self._low, self._high = count, low, high
        self.name = f"lumi_{channel}"
        cut = "" if y_cut is None else f", $|y|<{y_cut:g}$"
        self.label = rf"${CHANNELS[channel][0]}$ luminosity, $\sqrt{{s}}={sqrts / 1000:g}$ TeV{cut}"
        self._span(low.value, high.value)

    def _span(self, low: float, high: float) -> None:
        if not low < high < self.sqrts:
            raise InputError(
                f"A luminosity needs mxmin < mxmax < sqrts, not {low:g}, {high:g}, {self.sqrts:g}.", "mxmax"
            )
        self.masses = (
            np.geomspace(low, high, self._count) if self.spacing == "log" else np.linspace(low, high, self._count)
        )
        self.fingerprint = digest(
            self.channel, self.sqrts, self.y_cut, self.masses.tolist(), self._low, self._high, self.spacing
        )

    def _reach(self, mass: float) -> float:
        return min(math.log(self.sqrts / mass), math.inf if self.y_cut is None else self.y_cut)

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        fitted = copy.copy(self)
        if not extrapolate:
            domain = Domain.common(pdf.domain for pdf in sets)
            lightest = self.sqrts * min(math.sqrt(domain.xmin), domain.xmin * math.exp(min(self.y_cut or 99, 99)))
            fitted._span(self._low.at_least(max(lightest, domain.qmin)), self._high.at_most(domain.qmax))
        for key, mass in (("mxmin", fitted.masses[0]), ("mxmax", fitted.masses[-1])):
            x = mass / self.sqrts * np.exp([-self._reach(mass), self._reach(mass)])
            for pdf in sets:
                try:
                    pdf.domain.require(pdf.name, x, mass, extrapolate)
                except InputError as error:
                    raise InputError(f"For the luminosity at {mass:g} GeV: {error.message}", key) from None
        return fitted

    @property
    def bins(self) -> Bins:
        return Bins({"mass": self.masses}, "$m_X$ (GeV)", "$L$ (GeV$^{-2}$)", self.masses, spacing=self.spacing)

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        pairs = [pair for pair in CHANNELS[self.channel][1] if set(pair) <= set(pdf.flavours)]
        codes = sorted({code for pair in pairs for code in pair})
        result = np.zeros((pdf.members, len(self.masses)))
        if not pairs:
            return result
        coupled = np.array([[(a, b) in pairs for b in codes] for a in codes], dtype=float)
        # Every channel is symmetric between the beams, so positive rapidities give half the integral.
        nodes, weights = gauss_panels(np.linspace(0, 1, 17), 4)
        requests = [
            (m / self.sqrts * np.exp(self._reach(m) * np.append(nodes, -nodes)), m) for m in self.masses.tolist()
        ]
        for column, values in enumerate(pdf.scan(codes, requests, extrapolate)):
            forward, backward = np.split(values, 2, axis=2)
            mass = self.masses[column]
            result[:, column] = ((coupled @ forward) * backward).sum(axis=1) @ weights * 2 * self._reach(mass) / mass**2
        return result
