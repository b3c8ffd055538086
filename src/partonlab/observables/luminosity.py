"""Parton luminosities as functions of the invariant mass, with validphys's channels and normalisation."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.observables.base import Inputs, Keys, Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON, QUARK_CODES
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.window import Limit, spaced
from partonlab.statistics.quadrature import gauss_panels

_QUARKS = [*range(-6, 0), *range(1, 7)]
# The rapidity integral is a Gauss-Legendre rule of this order on each of this many equal panels.
_PANELS = 16
_ORDER = 4
# Larger than any rapidity that a set reaches, and small enough for exp().
_NO_CUT = 99


_Pairs = list[tuple[int, int]]


def _both_ways(*pairs: tuple[int, int]) -> _Pairs:
    """Each pair of partons, and the same with the beams exchanged."""
    return [ordered for a, b in pairs for ordered in ((a, b), (b, a))]


def _annihilations() -> dict[str, tuple[str, _Pairs]]:
    """The channels of one quark with one antiquark, such as udbar."""
    channels = {}
    for quark, antiquark in ("dd", "uu", "ss", "cc", "bb", "du", "ud", "sc", "cs"):
        partons = _both_ways((QUARK_CODES[quark], -QUARK_CODES[antiquark]))
        channels[f"{quark}{antiquark}bar"] = (rf"{quark}\bar{{{antiquark}}}", partons)
    return channels


# name: its TeX, and the partons taken from the two beams
CHANNELS: dict[str, tuple[str, _Pairs]] = {
    "gg": ("gg", [(GLUON, GLUON)]),
    "gq": ("gq", _both_ways(*((GLUON, quark) for quark in _QUARKS))),
    "qqbar": (r"q\bar{q}", [(quark, -quark) for quark in _QUARKS]),
    "qq": ("qq", [(a, b) for a in _QUARKS for b in _QUARKS]),
    **_annihilations(),
    "pp": (r"\gamma\gamma", [(PHOTON, PHOTON)]),
    "gp": (r"g\gamma", _both_ways((GLUON, PHOTON))),
    "zlum1": (r"u\bar{u} + d\bar{d}", _both_ways((2, -2), (1, -1))),
    "wlum1": (r"u\bar{d} + d\bar{u}", _both_ways((2, -1), (1, -2))),
}


def require_reach(pdf: PdfSet, x: Array, mass: float, extrapolate: bool, key: str) -> None:
    """Refuse a mass at which the set lacks these x, and blame `key`."""
    try:
        pdf.domain.require(pdf.name, x, mass, extrapolate)
    except InputError as error:
        raise InputError(f"For the luminosity at {mass:g} GeV: {error.message}", key) from None


def _couplings(channel: str, pdf: PdfSet) -> tuple[list[list[int]], Array]:
    """The channel as Σ C_ij S_i(x₁) S_j(x₂): the partons in each sum S, and the matrix C.

    Partons with the same partners share a sum, so that gq takes two interpolations and not eleven.
    """
    _, pairs = CHANNELS[channel]
    present = [pair for pair in pairs if set(pair) <= set(pdf.flavours)]
    by_partners: dict[frozenset[int], list[int]] = {}
    for code in sorted({first for first, _ in present}):
        partners = frozenset(second for first, second in present if first == code)
        by_partners.setdefault(partners, []).append(code)
    sums = list(by_partners.values())
    return sums, np.array([[(a[0], b[0]) in present for b in sums] for a in sums], dtype=float)


def integrands(
    pdf: PdfSet, channel: str, sqrts: float, points: Sequence[tuple[float, Array]], extrapolate: bool
) -> Iterator[Array]:
    """Σ (x₁f_a)(x₂f_b) as [member, rapidity], for each mass and its rapidities in turn.

    Since x₁x₂s = m², this is m² times dL/dy.
    """
    sums, coupled = _couplings(channel, pdf)
    if not sums:
        yield from (np.zeros((pdf.members, len(rapidities))) for _, rapidities in points)
        return
    requests = [(mass / sqrts * np.exp(np.append(y, -y)), mass) for mass, y in points]
    for values in pdf.scan_sums(sums, requests, extrapolate):
        forward, backward = np.split(values, 2, axis=2)  # each [member, sum, rapidity]
        yield ((coupled @ forward) * backward).sum(axis=1)


class Luminosity(Observable):
    """L(m) = (1/s) ∫dy Σ f_a(x₁, m) f_b(x₂, m), with x₁,₂ = (m/√s) e^±y, in GeV⁻².

    The sum is over the channel's pairs of partons, and the integral over |y| < min(ln(√s/m), y_cut).
    """

    marker = "lumi_channel"
    other_keys = ("sqrts", "y_cut", "nbins_m", "mxmin", "mxmax", "scale")

    def __init__(
        self, channel: str, sqrts: float, y_cut: float | None, count: int, low: Limit, high: Limit, spacing: str
    ) -> None:
        self.channel = channel
        self.sqrts = sqrts
        self.y_cut = y_cut
        self.spacing = spacing
        self._count = count
        self._low = low
        self._high = high
        self.name = f"lumi_{channel}"
        cut = "" if y_cut is None else f", $|y|<{y_cut:g}$"
        self.label = rf"${CHANNELS[channel][0]}$ luminosity, $\sqrt{{s}}={sqrts / 1000:g}$ TeV{cut}"
        self._set_masses(low.value, high.value)

    @staticmethod
    def of(keys: Keys) -> "Luminosity":
        """From the runcard's keys of those names."""
        sqrts = keys["sqrts"]
        lowest = Limit(keys["mxmin"], is_default=not keys.has("mxmin"))
        highest = Limit(keys["mxmax"] or sqrts / 3, is_default=keys["mxmax"] is None)
        found = Luminosity(keys["lumi_channel"], sqrts, keys["y_cut"], keys["nbins_m"], lowest, highest, keys["scale"])
        found.written = {key: keys[key] for key in ("lumi_channel", *Luminosity.other_keys) if keys.has(key)}
        return found

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "Luminosity":
        return Luminosity.of(inputs.keys(written))

    def _set_masses(self, low: float, high: float) -> None:
        if not low < high < self.sqrts:
            raise InputError(
                f"A luminosity needs mxmin < mxmax < sqrts, not {low:g}, {high:g}, {self.sqrts:g}.", "mxmax"
            )
        self.masses = spaced(low, high, self._count, self.spacing)
        self.fingerprint = digest(
            self.channel, self.sqrts, self.y_cut, self.masses.tolist(), self._low, self._high, self.spacing
        )

    def _largest_rapidity(self, mass: float) -> float:
        """Where x₁ reaches 1, or the cut if that comes first."""
        kinematic_limit = math.log(self.sqrts / mass)
        return kinematic_limit if self.y_cut is None else min(kinematic_limit, self.y_cut)

    def _lightest_mass(self, domain: Domain) -> float:
        """The mass at which the smallest x needed, max(m²/s, (m/√s) e^−y_cut), is the smallest that the sets have."""
        cut = min(self.y_cut or _NO_CUT, _NO_CUT)
        lightest = self.sqrts * min(math.sqrt(domain.xmin), domain.xmin * math.exp(cut))
        return max(lightest, domain.qmin)

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        """The luminosity with its default masses narrowed to what these sets cover."""
        for pdf in sets:
            pdf.require_partons("a luminosity")
        fitted = copy.copy(self)
        if not extrapolate:
            domain = Domain.common(pdf.domain for pdf in sets)
            fitted._set_masses(self._low.at_least(self._lightest_mass(domain)), self._high.at_most(domain.qmax))
        for key, mass in (("mxmin", fitted.masses[0]), ("mxmax", fitted.masses[-1])):
            rapidity = self._largest_rapidity(mass)
            x = mass / self.sqrts * np.exp([-rapidity, rapidity])
            for pdf in sets:
                require_reach(pdf, x, mass, extrapolate, key)
        return fitted

    @property
    def bins(self) -> Bins:
        return Bins({"mass": self.masses}, "$m_X$ (GeV)", "$L$ (GeV$^{-2}$)", self.masses, spacing=self.spacing)

    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        """[member, mass]. Every channel is symmetric between the beams, so y > 0 gives half the integral."""
        nodes, weights = gauss_panels(np.linspace(0, 1, _PANELS + 1), _ORDER)
        masses = self.masses.tolist()
        ends = [self._largest_rapidity(mass) for mass in masses]
        points = [(mass, end * nodes) for mass, end in zip(masses, ends, strict=True)]
        result = np.empty((pdf.members, len(masses)))
        for column, integrand in enumerate(integrands(pdf, self.channel, self.sqrts, points, extrapolate)):
            result[:, column] = integrand @ weights * 2 * ends[column] / masses[column] ** 2
        return result


# --- A parton luminosity as a function of both the invariant mass and the rapidity.


@dataclass(frozen=True)
class LuminosityMap:
    """dL/dy = (1/s) Σ f_a(x₁, m) f_b(x₂, m), in GeV⁻², for one set. It is even in y, so only y ≥ 0 is computed."""

    pdf: PdfSet
    channel: str
    sqrts: float
    masses: Array
    rapidities: Array
    inside: Array  # [mass, rapidity]: where x₁ < 1 and the set has both x
    is_cut_short: bool  # by the set's lowest x
    extrapolate: bool

    @staticmethod
    def of(
        pdf: PdfSet,
        channel: str,
        sqrts: float,
        masses: tuple[Limit, Limit, int],
        rapidities: tuple[Limit, int],
        extrapolate: bool,
    ) -> "LuminosityMap":
        """The map for masses (lowest, highest, count) and rapidities (highest, count). Defaults give way to the set."""
        pdf.require_partons("a luminosity")
        grid = _masses(pdf, sqrts, *masses, extrapolate)
        y_limit, y_count = rapidities
        y = np.linspace(0, y_limit.value, y_count)
        x_1 = grid[:, None] / sqrts * np.exp(y)
        x_2 = grid[:, None] / sqrts * np.exp(-y)
        allowed = x_1 < 1
        inside = allowed
        if y_limit.is_default and not extrapolate:
            inside = allowed & (x_2 >= pdf.domain.xmin)
        if not inside.any():
            raise InputError(f"{pdf.name} does not reach any x that this luminosity needs.", "sqrts")
        for row in np.flatnonzero(inside.any(axis=1)):
            x = np.append(x_1[row, inside[row]], x_2[row, inside[row]])
            require_reach(pdf, x, grid[row], extrapolate, _key_to_blame(pdf, grid[row]))
        return LuminosityMap(pdf, channel, sqrts, grid, y, inside, bool((inside != allowed).any()), extrapolate)

    @property
    def label(self) -> str:
        tex, _ = CHANNELS[self.channel]
        return rf"${tex}$ luminosity, $\sqrt{{s}}={self.sqrts / 1000:g}$ TeV"

    def rows(self) -> Iterator[Array]:
        """[member, rapidity] for the cells that are inside, at each mass that has any."""
        points = [(mass, self.rapidities[kept]) for mass, kept in zip(self.masses.tolist(), self.inside, strict=True)]
        points = [(mass, y) for mass, y in points if len(y)]
        products = integrands(self.pdf, self.channel, self.sqrts, points, self.extrapolate)
        for (mass, _), values in zip(points, products, strict=True):
            yield values / mass**2

    def spread(self, cells: Array) -> tuple[Array, Array]:
        """The rapidities of both signs, and the values of the cells inside as [mass, rapidity], with NaN elsewhere."""
        half = np.full(self.inside.shape, math.nan)
        half[self.inside] = cells
        return np.append(-self.rapidities[:0:-1], self.rapidities), np.hstack([half[:, :0:-1], half])


def _key_to_blame(pdf: PdfSet, mass: float) -> str:
    """The key to change if a set cannot give some cell at this mass."""
    if pdf.domain.holds_q(mass):
        return "y_lim"
    return "mxmin" if mass < pdf.domain.qmin else "mxmax"


def _masses(pdf: PdfSet, sqrts: float, low: Limit, high: Limit, count: int, extrapolate: bool) -> Array:
    """Logarithmically spaced, with default ends moved into the set's range of Q."""
    lowest = low.value if extrapolate else low.at_least(pdf.domain.qmin)
    highest = high.value if extrapolate else high.at_most(pdf.domain.qmax)
    if not lowest < highest <= sqrts:
        raise InputError(f"A luminosity needs mxmin < mxmax ≤ sqrts, not {lowest:g}, {highest:g}, {sqrts:g}.", "mxmax")
    return np.geomspace(lowest, highest, count)
