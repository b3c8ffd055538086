"""A parton luminosity as a function of both the invariant mass and the rapidity."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.observables.luminosity import CHANNELS, integrands, require_reach
from partonlab.sets.base import PdfSet
from partonlab.sets.window import Limit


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
