"""The signs of a set's flavours and luminosities: where its central value is negative, and where its members are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.observables.luminosity import CHANNELS, Luminosity
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, flavour, rotate
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.stored import partons_present
from partonlab.sets.window import Limit
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

LARGEST_X = 0.9  # beyond it, the last digits of a set's files decide the sign
_SMALLEST_X = 1e-6
_PARTONS = (GLUON, 2, -2, 1, -1, 3, -3, 4, -4, 5, -5, 6, -6, PHOTON)
_CHANNELS = ("gg", "gq", "qqbar", "qq")
_MASSES = 25
_LIGHTEST_MASS = 10.0  # GeV
# In units of σ. A centre this little below zero is zero as far as interpolation can tell.
_NEGLIGIBLE_PULL = 0.01


@dataclass(frozen=True)
class Signs:
    """One flavour against x, or one luminosity against the mass. The arrays are [point]."""

    name: str
    tex: str
    q: float  # NaN for a luminosity
    points: Array
    pull: Array  # the central value over σ
    share: Array  # of the replicas or error members that are negative

    @property
    def is_negative(self) -> Array:
        """Whether the central value is, at each point."""
        return np.asarray(self.pull < -_NEGLIGIBLE_PULL)


def _pull_and_share(errors: ErrorModel, values: Array) -> tuple[Array, Array]:
    """From [member, point]. A negative centre with no uncertainty at all has the pull −∞."""
    central = errors.central(values)
    pull = ratio(central, errors.sigma(values))
    pull = np.where(np.isnan(pull) & (central < 0), -np.inf, pull)
    members = errors.core(values) if errors.count else values[:1]
    return pull, moments.mean(members < 0, errors.weights)


def x_points(domain: Domain, step: float = 0.01) -> Array:
    """Logarithmic up to x = 0.1, and from there in even steps, since it is at large x that sets go negative."""
    highest = min(LARGEST_X, domain.xmax)
    lowest = max(_SMALLEST_X, domain.xmin)
    join = min(max(0.1, lowest), highest)
    small = np.geomspace(lowest, join, 30)
    large = np.linspace(join, highest, 1 + round((highest - join) / step))
    return np.unique(np.append(small, large))


def partons_at(pdf: PdfSet, q: float) -> list[int]:
    """The codes of the partons that are more than rounding at this scale."""
    present = partons_present(pdf, q)
    return [code for code in _PARTONS if code in present]


def flavour_signs(pdf: PdfSet, scales: Sequence[float], flavours: Sequence[Flavour] = ()) -> list[Signs]:
    """At each scale, for the given flavours or else for every parton."""
    x = x_points(pdf.domain)
    by_scale = [flavours or [flavour(code) for code in partons_at(pdf, q)] for q in scales]
    codes = codes_of(element for elements in by_scale for element in elements)
    found = []
    for q, elements, table in zip(scales, by_scale, pdf.scan(codes, [(x, q) for q in scales]), strict=True):
        for element in elements:
            rows = [codes.index(code) for code in codes_of([element])]
            values = rotate(table[:, rows], [element])[:, 0]
            found.append(Signs(element.name, element.tex, q, x, *_pull_and_share(pdf.errors, values)))
    return found


def luminosity_signs(pdf: PdfSet, sqrts: float) -> list[Signs]:
    """Up to the mass at which both partons have the largest x, or the set's highest scale if that comes first."""
    heaviest = min(LARGEST_X * sqrts, pdf.domain.qmax)
    lightest = max(_LIGHTEST_MASS, pdf.domain.qmin, sqrts * pdf.domain.xmin**0.5)
    if heaviest < 2 * lightest:
        return []
    found = []
    for channel in _CHANNELS:
        span = Limit(lightest, is_default=True), Limit(heaviest, is_default=True)
        luminosity = Luminosity(channel, sqrts, None, _MASSES, *span, "linear").on([pdf], False)
        signs = _pull_and_share(pdf.errors, luminosity.values(pdf, False))
        found.append(Signs(f"{channel} luminosity", CHANNELS[channel][0], np.nan, luminosity.bins.centres, *signs))
    return found
