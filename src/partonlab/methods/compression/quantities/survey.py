"""The points at which the quantities are taken: one choice for the optimisers, and another for the report.

Both follow what the set has. Flavours that it lacks drop out, ranges shrink to its own, and only a nucleon or a
nucleus that is given at collider scales has luminosities.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import sample
from partonlab.methods.compression.quantities import collider, series
from partonlab.methods.compression.quantities.collider import Collision
from partonlab.methods.compression.quantities.series import Group, Series
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, flavour, rotate
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.theory import FIRST_NUCLEUS, PROTON, particle

_COMBINATIONS = ("dbar-ubar", "s-sbar", "c-cbar", "u_V", "d_V", "T3", "d/u", "dbar/ubar", "Rs")
_COMBINATION_RANGE = (1e-4, 0.5)  # of x: below it the differences vanish, and above it the sea does
_NEUTRON = 2112

# Where the report judges by default, in GeV.
JUDGED_SQRTS = 13_000.0
JUDGED_SCALES = (2.0, 100.0)
_JUDGED_MASSES = (*np.geomspace(25, 3700, 12).tolist(), 5000.0)  # at JUDGED_SQRTS; they grow with √s
JUDGED_XMAX = 0.9
_W_MASS = 80.4

_RAPIDITY_STEP = 0.25  # halved for W and Z
_LARGEST_RAPIDITY = 5.0
_LIGHTEST_MASS = 10.0


@dataclass(frozen=True)
class Points:
    """Where an optimiser looks. None of its scales and energies, in GeV, is one at which the report judges."""

    counts: tuple[int, int]  # of x below and above 0.1
    high_scale: float
    sqrts: float
    masses: tuple[float, ...]
    boson_energies: tuple[float, ...]


FITTED = Points((26, 30), 70.0, 13_600.0, (*np.geomspace(20, 3000, 12).tolist(), 4300, 5800, 7500), (7000, 13_600))
CHECKED = Points((29, 33), 150.0, 14_000.0, (*np.geomspace(28, 4000, 12).tolist(), 5200), (8000, 14_000))
_BOSON_MASS = 85.0  # between the W's and the Z's


@dataclass(frozen=True)
class Slice:
    """Some flavours along x at one scale."""

    group: Group
    flavours: tuple[Flavour, ...]
    x: tuple[float, ...]
    q: float


@dataclass(frozen=True)
class Survey:
    """The points of all the quantities."""

    slices: tuple[Slice, ...]
    collisions: tuple[Collision, ...]
    beam: tuple[int, ...]  # the partons that enter the luminosities

    @property
    def codes(self) -> list[int]:
        """The partons to evaluate."""
        in_slices = codes_of(element for each in self.slices for element in each.flavours)
        return list(dict.fromkeys([*self.beam, *in_slices]))

    def tables(self, pdf: PdfSet, extrapolate: bool) -> Iterator[Array]:
        """x·f [member, code, x] for each slice, and then for each collision, where α_s follows the last code."""
        requests = [(np.array(each.x), each.q) for each in self.slices]
        requests += [(collision.x, collision.q) for collision in self.collisions]
        tables = pdf.scan(self.codes, requests, extrapolate)
        yield from islice(tables, len(self.slices))
        couplings = _couplings(pdf, [collision.q for collision in self.collisions])
        for table, alphas in zip(tables, couplings.T, strict=True):
            yield np.concatenate([table, np.broadcast_to(alphas[:, None, None], table[:, :1].shape)], axis=1)

    def series(self, tables: Iterable[Array]) -> Iterator[list[Series]]:
        """The quantities, a few at a time, from `tables` with any rows in place of the members."""
        tables = iter(tables)
        for each in self.slices:
            yield self._along_x(each, next(tables))

        scan = [collision for collision in self.collisions if not collision.is_boson]
        totals = []
        for collision in self.collisions:
            table = next(tables)
            partons = {code: np.ascontiguousarray(table[:, row]) for row, code in enumerate(self.beam)}
            found, integrals = collider.at_one_mass(collision, partons, alphas=table[:, -1, 0])
            yield found
            if not collision.is_boson:
                totals.append(integrals)
        if scan:
            masses = np.array([collision.mass for collision in scan])
            by_channel = {name: np.column_stack([each[name] for each in totals]) for name in totals[0]}
            yield list(collider.over_masses(scan[0].sqrts, masses, by_channel))

    def _along_x(self, where: Slice, table: Array) -> list[Series]:
        codes = self.codes
        rows = [codes.index(code) for code in codes_of(where.flavours)]
        values = rotate(table[:, rows], where.flavours)
        place = f"$x$ = {{}}, $Q$ = {where.q:g} GeV"
        found = []
        for row, element in enumerate(where.flavours):
            terms = [np.abs(factor * table[0, codes.index(code)]) for code, factor in element.content]
            magnitude = np.sum(terms, axis=0) if len(terms) > 1 else None
            found.append(Series(where.group, f"${element.tex}$", place, np.array(where.x), values[:, row], magnitude))
        return found


def _couplings(pdf: PdfSet, scales: list[float]) -> Array:
    """α_s [member, scale]. Only its spread matters, so a set whose α_s cannot be had is still compressed and judged."""
    try:
        return pdf.alphas(scales) if scales else np.ones((pdf.members, 0))
    except InputError:
        return np.ones((pdf.members, len(scales)))


def _beam(elements: Sequence[Flavour]) -> tuple[int, ...]:
    """The codes of those that are quarks, the gluon or the photon."""
    codes = codes_of(element for element in elements if element.is_parton)
    return tuple(code for code in codes if abs(code) <= 6 or code in (GLUON, PHOTON))


def _combinations(partons: Sequence[int], x: Array, q: float) -> list[Slice]:
    """The differences and ratios that these partons allow, at those of `x` where they are of interest."""
    elements = [flavour(name) for name in _COMBINATIONS]
    possible = tuple(element for element in elements if set(codes_of([element])) <= set(partons))
    low, high = _COMBINATION_RANGE
    inside = x[(low <= x) & (x <= high)]
    return [Slice(series.COMBINATIONS, possible, tuple(inside.tolist()), q)] if possible and len(inside) else []


def _collides(pdf: PdfSet) -> bool:
    """Whether colliders have beams of the set's hadron. Its luminosities with itself mean nothing otherwise."""
    code = abs(particle(pdf))
    return code in (PROTON, _NEUTRON) or code >= FIRST_NUCLEUS


def _collisions(energies_and_masses: Iterable[tuple[float, float]], box: Domain, is_boson: bool) -> list[Collision]:
    """Each with the rapidities that keep both x inside `box`, and with its scale moved inside it."""
    found = []
    for sqrts, mass in energies_and_masses:
        central_x = mass / sqrts
        reach = min(_LARGEST_RAPIDITY, math.log(box.xmax / central_x), math.log(central_x / box.xmin))
        if mass >= max(box.qmin, _LIGHTEST_MASS) and reach > _RAPIDITY_STEP:
            steps = max(3, int(reach / _RAPIDITY_STEP)) * (2 if is_boson else 1)
            found.append(Collision(sqrts, mass, min(mass, box.qmax), reach, steps, is_boson))
    return found


def for_optimisers(definition: Definition, points: Points = FITTED, default_scale: float | None = None) -> Survey:
    """What a method fits, within its options `Q0`, `flavours`, `xmin` and `xmax`; `default_scale` is Q0's default."""
    (prior,) = definition.sources
    elements = tuple(sample.flavours(definition))
    beam = _beam(elements)
    low, high = sample.x_range(definition)
    _, highest_x = sample.x_range(definition, up_to_one=True)
    low_scale = sample.low_scale(definition, default_scale)
    high_scale = min(max(points.high_scale, low_scale), prior.domain.qmax)

    low_x = sample.mixed_grid(low, high, *points.counts)
    # Forward predictions reach x = 1, where some sets do not vanish.
    high_x = sample.mixed_grid(low, highest_x, *points.counts)
    slices = [
        Slice(series.LOW_FLAVOURS, elements, tuple(low_x.tolist()), low_scale),
        Slice(series.FLAVOURS, elements, tuple(high_x.tolist()), high_scale),
        *_combinations(beam, high_x, high_scale),
    ]

    collisions = []
    # A set that reaches the W's mass but ends early stands in for heavier systems with its highest scale: they are
    # what probes large x.
    if beam and _collides(prior) and prior.domain.qmax >= _W_MASS:
        box = Domain(low, highest_x, min(low_scale, _W_MASS), prior.domain.qmax)
        collisions += _collisions(((points.sqrts, mass) for mass in points.masses), box, is_boson=False)
        collisions += _collisions(((sqrts, _BOSON_MASS) for sqrts in points.boson_energies), box, is_boson=True)
    return Survey(tuple(slices), tuple(collisions), beam)


def unseen_x(domain: Domain) -> Array:
    """Points that lie on none of the optimisers' grids: each is an irrational fraction of a step along a third one."""
    x = sample.mixed_grid(max(sample.XMIN, domain.xmin), min(JUDGED_XMAX, domain.xmax), 22, 22)
    return np.asarray(x[:-1] + np.diff(x) / np.pi)


def for_judging(prior: PdfSet, domain: Domain, scales: Sequence[float], sqrts: float) -> Survey:
    """The same kinds of quantity at other points, all inside `domain`. Combinations are taken at the highest scale."""
    elements = tuple(sample.partons(prior))
    beam = _beam(elements)
    x = unseen_x(domain)
    slices = [Slice(series.FLAVOURS, elements, tuple(x.tolist()), q) for q in scales]
    slices += _combinations(beam, x, max(scales))

    collisions = []
    if beam and _collides(prior) and domain.qmax >= _W_MASS:
        box = Domain(max(sample.XMIN, domain.xmin), domain.xmax, domain.qmin, domain.qmax)
        masses = [mass * sqrts / JUDGED_SQRTS for mass in _JUDGED_MASSES]
        collisions += _collisions(((sqrts, mass) for mass in masses if mass <= domain.qmax), box, is_boson=False)
        collisions += _collisions([(sqrts, _W_MASS)], box, is_boson=True)
    return Survey(tuple(slices), tuple(collisions), beam)
