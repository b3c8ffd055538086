"""The flavours, x values and scale at which a runcard looks at sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array, evenly
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.pairing import Matching, Pairing
from partonlab.sets.flavours import Flavour, codes_of, rotate
from partonlab.sets.lhapdf.layout import Domain


@dataclass(frozen=True)
class Points:
    flavours: tuple[Flavour, ...]
    x: Array
    q: float
    spacing: str  # of x: log or linear, and the default axis
    extrapolate: bool

    def values(self, pdf: PdfSet) -> Array:
        """x·f as [member, flavour, x]."""
        return next(self.scan(pdf, [self.q]))

    def scan(self, pdf: PdfSet, scales: Sequence[float]) -> Iterator[Array]:
        for values in pdf.scan(codes_of(self.flavours), [(self.x, q) for q in scales], self.extrapolate):
            yield rotate(values, self.flavours)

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
        return max(self.value, lowest) if self.is_default else self.value

    def at_most(self, highest: float) -> float:
        return min(self.value, highest) if self.is_default else self.value


@dataclass(frozen=True)
class Window:
    flavours: tuple[Flavour, ...]
    q: float
    xgrid: tuple[float, ...] | None
    xmin: Limit
    xmax: Limit
    npoints: int
    spacing: str
    extrapolate: bool

    def on(self, sets: Iterable[PdfSet]) -> Points:
        """The points for these sets, which must all cover them."""
        sets = list(sets)
        x = np.array(self.xgrid) if self.xgrid else self._spaced(Domain.common(pdf.domain for pdf in sets))
        for pdf in sets:
            pdf.domain.require(pdf.name, x, self.q, self.extrapolate)
            # A parton that a set lacks is zero, as in LHAPDF, but any other code must be a mistake.
            if strange := [c for c in codes_of(self.flavours) if c not in (*range(-6, 7), 21, 22, *pdf.flavours)]:
                raise InputError(f"{pdf.name} has no flavour {strange[0]}; it has {list(pdf.flavours)}.", "flavours")
        return Points(self.flavours, x, self.q, self.spacing, self.extrapolate)

    def __str__(self) -> str:
        names = ", ".join(element.name for element in self.flavours)
        return f"{names} and {self.xmin.value:g} < x < {self.xmax.value:g} at {self.q:g} GeV"

    def _spaced(self, domain: Domain) -> Array:
        low = self.xmin.value if self.extrapolate else self.xmin.at_least(domain.xmin)
        high = self.xmax.at_most(domain.xmax)
        if low >= high:
            raise InputError(f"xmin ({low:g}) must be below xmax ({high:g}).", "xmin")
        spaced: Any = np.geomspace if self.spacing == "log" else np.linspace
        return np.asarray(spaced(low, high, self.npoints, endpoint=False))
