"""The flavours, x values and scale at which a runcard looks at sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from partonlab.arrays import Array, evenly
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Matching, Pairing
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, denominators, rotate
from partonlab.sets.lhapdf.interpolation import Domain


class Members(NamedTuple):
    """The values of a set's members."""

    values: Array  # [member, flavour, x]
    has_no_mean: Array  # [flavour, x]: where a denominator reaches zero within its uncertainty

    @property
    def with_means(self) -> Array:
        """The values, with NaN where they have no mean."""
        return np.where(self.has_no_mean, np.nan, self.values) if self.has_no_mean.any() else self.values


@dataclass(frozen=True)
class Points:
    """Flavours and x values at one scale, known to be within reach of some sets. `Window.on` makes them."""

    flavours: tuple[Flavour, ...]
    x: Array
    q: float
    spacing: str  # of x: log or linear, and the default axis
    extrapolate: bool
    end: float | None = field(default=None, repr=False)  # of an evenly spaced grid, which stops one step short of it

    @property
    def span(self) -> str:
        """The range of x that is really covered, for captions: "0.001 < x < 0.4"."""
        highest = self.x.max() if self.end is None else self.end
        return f"{self.x.min():g} < x < {highest:g}"

    @property
    def quantity(self) -> str:
        """What the values are, for captions."""
        return "x·f" if all(element.is_linear for element in self.flavours) else "x·f (or its formula)"

    def __str__(self) -> str:
        """For captions: "$g$, $u$ and 0.001 < x < 0.4 at 1.7 GeV"."""
        names = ", ".join(f"${element.tex}$" for element in self.flavours)
        return f"{names} and {self.span} at {self.q:g} GeV"

    def values(self, pdf: PdfSet) -> Array:
        """x·f as [member, flavour, x]. Where a ratio has no mean it is NaN, and so drops out of every statistic."""
        return next(self.scan(pdf, [self.q]))

    def scan(self, pdf: PdfSet, scales: Sequence[float]) -> Iterator[Array]:
        """The same at each of these scales in turn."""
        requests = [(self.x, q) for q in scales]
        for partons in pdf.scan(codes_of(self.flavours), requests, self.extrapolate):
            yield self._members(pdf, partons).with_means

    def members(self, pdf: PdfSet) -> Members:
        """x·f of every member, also where a ratio has no mean."""
        return self._members(pdf, pdf.values(codes_of(self.flavours), self.x, self.q, self.extrapolate))

    def densities(self, pdf: PdfSet) -> Array:
        """f, without the factor x, as in `values`. A ratio of flavours is the same either way."""
        partons = pdf.values(codes_of(self.flavours), self.x, self.q, self.extrapolate)
        return self._members(pdf, partons / self.x).with_means

    def _members(self, pdf: PdfSet, partons: Array) -> Members:
        has_no_mean = np.zeros((len(self.flavours), len(self.x)), bool)
        for row, element in enumerate(self.flavours):
            for denominator in denominators(partons, codes_of(self.flavours), element):
                has_no_mean[row] |= pdf.errors.reaches_zero(denominator)
        return Members(rotate(partons, self.flavours), has_no_mean)

    def paired(self, pairing: Pairing) -> tuple[list[Array], Matching]:
        """For each set, [paired replica, flavour, x]."""
        matching = pairing.matching()
        return matching.select([self.values(pdf) for pdf in pairing.sets]), matching

    def thinned(self, side: int) -> "Points":
        """Evenly fewer x, so that all flavours together have at most `side` points."""
        count = min(len(self.x), max(2, side // len(self.flavours)))
        return replace(self, x=np.sort(self.x)[evenly(len(self.x), count)])

    def index_columns(self) -> dict[str, Array]:
        """The first columns of a table with one row a point, x running fastest."""
        names = [element.name for element in self.flavours]
        return {"flavour": np.repeat(names, len(self.x)), "x": np.tile(self.x, len(names))}


@dataclass(frozen=True)
class Limit:
    """An end of a range. One that the runcard left to its default gives way to the sets' own range."""

    value: float
    is_default: bool = False

    def at_least(self, lowest: float) -> float:
        """As a lower end, for sets that start at `lowest`."""
        return max(self.value, lowest) if self.is_default else self.value

    def at_most(self, highest: float) -> float:
        """As an upper end, for sets that stop at `highest`."""
        return min(self.value, highest) if self.is_default else self.value


@dataclass(frozen=True)
class Window:
    """What a runcard asks for, before it is known which sets it is for."""

    flavours: tuple[Flavour, ...]
    q: float
    xgrid: tuple[float, ...] | None
    xmin: Limit
    xmax: Limit
    npoints: int
    spacing: str
    extrapolate: bool
    q_is_default: bool = False  # then it rises to the sets' lowest scale
    includes_end: bool = False

    def on(self, sets: Iterable[PdfSet]) -> Points:
        """The points for these sets, which must all cover them."""
        sets = list(sets)
        domain = Domain.common(pdf.domain for pdf in sets)
        q = max(self.q, domain.qmin) if self.q_is_default else self.q
        if self.xgrid:
            x = np.array(self.xgrid)
            end = None
        else:
            start, end = self._range(domain)
            x = spaced(start, end, self.npoints, self.spacing, endpoint=self.includes_end)
        for pdf in sets:
            pdf.domain.require_up_to_last_knot(pdf.name, x)
            pdf.domain.require(pdf.name, x, q, self.extrapolate)
            _require_codes(pdf, self.flavours)
        return Points(self.flavours, x, q, self.spacing, self.extrapolate, end)

    def _range(self, domain: Domain) -> tuple[float, float]:
        """The ends of the x grid. LHAPDF extrapolates to small x, but never beyond the last knot."""
        low = self.xmin.value if self.extrapolate else self.xmin.at_least(domain.xmin)
        high = self.xmax.at_most(domain.xmax)
        if low >= high:
            raise InputError(f"xmin ({low:g}) must be below xmax ({high:g}).", "xmin")
        return low, high


def spaced(low: float, high: float, count: int, spacing: str, endpoint: bool = True) -> Array:
    """`count` values from `low` to `high`, evenly spaced on a `log` or a `linear` axis."""
    if spacing == "log":
        return np.geomspace(low, high, count, endpoint=endpoint)
    return np.linspace(low, high, count, endpoint=endpoint)


def _require_codes(pdf: PdfSet, flavours: Iterable[Flavour]) -> None:
    """A parton that a set lacks is zero, as in LHAPDF, but any other code that it lacks must be a mistake."""
    for code in codes_of(flavours):
        if abs(code) <= 6 or code in (GLUON, PHOTON):
            pdf.require_partons("the flavours asked for. List its own codes under `flavours`")
        elif code not in pdf.flavours:
            raise InputError(f"{pdf.name} has no flavour {code}; it has {list(pdf.flavours)}.", "flavours")
