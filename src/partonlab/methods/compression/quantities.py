"""What people compute with a set: the one list of quantities that the optimisers fit and the report judges."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import collider, families, sampled_points
from partonlab.methods.compression.before_lhc import Scattering, collision_within, structure_functions, vector_bosons
from partonlab.methods.compression.collider import Collision
from partonlab.methods.compression.families import Family, Group, Series
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.flavours import GLUON, PHOTON, Flavour, codes_of, flavour, rotate
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.theory import FIRST_NUCLEUS, PROTON, particle
from partonlab.statistics import moments

# --- The points at which the quantities are taken: one choice for the optimisers, and another for the report.
#
# Both follow what the set has. Flavours that it lacks drop out, ranges shrink to its own, and only a nucleon or a
# nucleus that is given at collider scales has luminosities.


_COMBINATIONS = ("dbar-ubar", "s-sbar", "c-cbar", "u_V", "d_V", "T3", "d/u", "dbar/ubar", "Rs")
_COMBINATION_RANGE = (1e-4, 0.5)  # of x: below it the differences vanish, and above it the sea does
_NEUTRON = 2112

# Where the report judges by default, in GeV.
JUDGED_SQRTS = 13_000.0
JUDGED_SCALES = (2.0, 100.0)
_JUDGED_MASSES = (*np.geomspace(25, 3700, 12).tolist(), 5000.0)  # at JUDGED_SQRTS; they grow with √s
JUDGED_XMAX = 0.9
_JUDGED_DIS_SCALES = (2.2, 5.0, 20.0, 100.0)
_JUDGED_DRELL_YAN = ((15.1, 5.0), (38.8, 5.5), (38.8, 8.0), (38.8, 12.0), (1960.0, 80.4))
_W_MASS = 80.4

_RAPIDITY_STEP = 0.25  # halved for W and Z
_LARGEST_RAPIDITY = 5.0
_LIGHTEST_MASS = 10.0
_DRELL_YAN_STEPS = 8


@dataclass(frozen=True)
class SurveyPoints:
    """Where an optimiser looks. None of its scales and energies, in GeV, is one at which the report judges."""

    counts: tuple[int, int]  # of x below and above 0.1
    high_scale: float
    sqrts: float
    masses: tuple[float, ...]
    boson_energies: tuple[float, ...]
    dis_scales: tuple[float, ...]
    drell_yan: tuple[tuple[float, float], ...]  # √s and the mass, on fixed targets and at the Tevatron


FITTED = SurveyPoints(
    (26, 30),
    70.0,
    13_600.0,
    (*np.geomspace(20, 3000, 12).tolist(), 4300, 5800, 7500),
    (7000, 13_600),
    (1.9, 2.5, 3.5, 7, 15, 60),
    ((15, 4.6), (15, 6), (39, 4.6), (39, 7), (39, 10), (39, 15), (1960, 85)),
)
CHECKED = SurveyPoints(
    (29, 33),
    150.0,
    14_000.0,
    (*np.geomspace(28, 4000, 12).tolist(), 5200),
    (8000, 14_000),
    (2.8, 10, 40),
    ((15, 5.5), (39, 8.5), (1800, 85)),
)
_BOSON_MASS = 85.0  # between the W's and the Z's


@dataclass(frozen=True)
class FlavourScan:
    """Some flavours along x at one scale."""

    group: Group
    flavours: tuple[Flavour, ...]
    x: tuple[float, ...]
    q: float


@dataclass(frozen=True)
class Survey:
    """The points of all the quantities."""

    slices: tuple[FlavourScan, ...]
    collisions: tuple[Collision, ...]
    beam: tuple[int, ...]  # the partons that enter the luminosities
    before_lhc: tuple[Scattering | Collision, ...] = ()

    @property
    def codes(self) -> list[int]:
        """The partons to evaluate."""
        in_slices = codes_of(element for each in self.slices for element in each.flavours)
        return list(dict.fromkeys([*self.beam, *in_slices]))

    def tables(self, pdf: PdfSet, extrapolate: bool) -> Iterator[Array]:
        """x·f [member, code, x] for the slices, `before_lhc`, and the collisions, where α_s follows the codes."""
        requests = [(np.array(each.x), each.q) for each in self.slices]
        requests += [(each.x, each.q) for each in self.before_lhc]
        requests += [(collision.x, collision.q) for collision in self.collisions]
        tables = pdf.scan(self.codes, requests, extrapolate)
        yield from islice(tables, len(self.slices) + len(self.before_lhc))
        couplings = _couplings(pdf, [collision.q for collision in self.collisions])
        for table, alphas in zip(tables, couplings.T, strict=True):
            yield np.concatenate([table, np.broadcast_to(alphas[:, None, None], table[:, :1].shape)], axis=1)

    def series(self, tables: Iterable[Array]) -> Iterator[list[Series]]:
        """The quantities, a few at a time, from `tables` with any rows in place of the members."""
        tables = iter(tables)
        for each in self.slices:
            yield self._along_x(each, next(tables))
        for where in self.before_lhc:
            partons = self._partons(next(tables))
            yield list(
                structure_functions(where, partons) if isinstance(where, Scattering) else vector_bosons(where, partons)
            )

        scan = [collision for collision in self.collisions if not collision.is_boson]
        totals = []
        for collision in self.collisions:
            table = next(tables)
            found, integrals = collider.at_one_mass(collision, self._partons(table), alphas=table[:, -1, 0])
            yield found
            if not collision.is_boson:
                totals.append(integrals)
        if scan:
            masses = np.array([collision.mass for collision in scan])
            by_channel = {name: np.column_stack([each[name] for each in totals]) for name in totals[0]}
            yield list(collider.over_masses(scan[0].sqrts, masses, by_channel))

    def _partons(self, table: Array) -> dict[int, Array]:
        return {code: np.ascontiguousarray(table[:, row]) for row, code in enumerate(self.beam)}

    def _along_x(self, where: FlavourScan, table: Array) -> list[Series]:
        codes = self.codes
        rows = [codes.index(code) for code in codes_of(where.flavours)]
        values = rotate(table[:, rows], where.flavours)
        place = f"$x$ = {{}}, $Q$ = {where.q:g} GeV"
        found = []
        for row, element in enumerate(where.flavours):
            terms = [np.abs(factor * table[0, codes.index(code)]) for code, factor in element.content]
            magnitude = np.sum(terms, axis=0) if len(terms) > 1 else None
            name = f"${element.tex}$"
            found.append(Series(where.group, name, place, np.array(where.x), values[:, row], magnitude, where))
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


def _combinations(partons: Sequence[int], x: Array, q: float) -> list[FlavourScan]:
    """The differences and ratios that these partons allow, at those of `x` where they are of interest."""
    elements = [flavour(name) for name in _COMBINATIONS]
    possible = tuple(element for element in elements if set(codes_of([element])) <= set(partons))
    low, high = _COMBINATION_RANGE
    inside = x[(low <= x) & (x <= high)]
    return [FlavourScan(families.COMBINATIONS, possible, tuple(inside.tolist()), q)] if possible and len(inside) else []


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


def _before_lhc(
    prior: PdfSet,
    beam: Sequence[int],
    x: Array,
    box: Domain,
    scales: Sequence[float],
    drell_yan: Sequence[tuple[float, float]],
) -> tuple[Scattering | Collision, ...]:
    """Those within `box`, for a proton of which the light quarks are all looked at."""
    if particle(prior) != PROTON or not {1, 2, -1, -2} <= set(beam):
        return ()
    scatterings = [Scattering.among(x, q) for q in scales if box.holds_q(q)]
    collisions = [collision_within(sqrts, mass, box, _DRELL_YAN_STEPS) for sqrts, mass in drell_yan]
    return (*(each for each in scatterings if each.xs), *filter(None, collisions))


def for_optimisers(definition: Definition, points: SurveyPoints = FITTED, default_scale: float | None = None) -> Survey:
    """What a method fits, within its options `Q0`, `flavours`, `xmin` and `xmax`; `default_scale` is Q0's default."""
    (prior,) = definition.sources
    elements = tuple(sampled_points.flavours(definition))
    beam = _beam(elements)
    low, high = sampled_points.x_range(definition)
    _, highest_x = sampled_points.x_range(definition, up_to_one=True)
    low_scale = sampled_points.low_scale(definition, default_scale)
    high_scale = min(max(points.high_scale, low_scale), prior.domain.qmax)

    low_x = sampled_points.mixed_grid(low, high, *points.counts)
    # Forward predictions reach x = 1, where some sets do not vanish.
    high_x = sampled_points.mixed_grid(low, highest_x, *points.counts)
    slices = [
        FlavourScan(families.LOW_FLAVOURS, elements, tuple(low_x.tolist()), low_scale),
        FlavourScan(families.FLAVOURS, elements, tuple(high_x.tolist()), high_scale),
        *_combinations(beam, high_x, high_scale),
    ]

    collisions = []
    # A set that reaches the W's mass but ends early stands in for heavier systems with its highest scale: they are
    # what probes large x.
    if beam and _collides(prior) and prior.domain.qmax >= _W_MASS:
        box = Domain(low, highest_x, min(low_scale, _W_MASS), prior.domain.qmax)
        collisions += _collisions(((points.sqrts, mass) for mass in points.masses), box, is_boson=False)
        collisions += _collisions(((sqrts, _BOSON_MASS) for sqrts in points.boson_energies), box, is_boson=True)
    box = Domain(low, high, low_scale, prior.domain.qmax)
    others = _before_lhc(prior, beam, low_x[::2], box, points.dis_scales, points.drell_yan)
    return Survey(tuple(slices), tuple(collisions), beam, others)


def unseen_x(domain: Domain) -> Array:
    """Points that lie on none of the optimisers' grids: each is an irrational fraction of a step along a third one."""
    x = sampled_points.mixed_grid(max(sampled_points.XMIN, domain.xmin), min(JUDGED_XMAX, domain.xmax), 22, 22)
    return np.asarray(x[:-1] + np.diff(x) / np.pi)


def for_judging(prior: PdfSet, domain: Domain, scales: Sequence[float], sqrts: float) -> Survey:
    """The same kinds of quantity at other points, all inside `domain`. Combinations are taken at the highest scale."""
    elements = tuple(sampled_points.partons(prior))
    beam = _beam(elements)
    x = unseen_x(domain)
    slices = [FlavourScan(families.FLAVOURS, elements, tuple(x.tolist()), q) for q in scales]
    slices += _combinations(beam, x, max(scales))

    collisions = []
    if beam and _collides(prior) and domain.qmax >= _W_MASS:
        box = Domain(max(sampled_points.XMIN, domain.xmin), domain.xmax, domain.qmin, domain.qmax)
        masses = [mass * sqrts / JUDGED_SQRTS for mass in _JUDGED_MASSES]
        collisions += _collisions(((sqrts, mass) for mass in masses if mass <= domain.qmax), box, is_boson=False)
        collisions += _collisions([(sqrts, _W_MASS)], box, is_boson=True)
    others = _before_lhc(prior, beam, x[::2], domain, _JUDGED_DIS_SCALES, _JUDGED_DRELL_YAN)
    return Survey(tuple(slices), tuple(collisions), beam, others)


# --- The values of the quantities, for a prior and for the sets reduced from it, in units of the prior's σ.


_STEP = 1e-4  # of the PDFs along each deviation, to differentiate a quantity
# A quantity is left out where its members' deviations differ from their linear part by more than this share of σ.
# That is where a denominator nears zero, so that a few members decide σ, or where σ is as large as the PDFs.
NONLINEARITY = 0.3
# A σ below this share of the terms that make up a quantity is no better known than the digits in a set's files.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class KeptSeries:
    """What is kept of one series."""

    group: Group
    name: str
    place: str
    coordinates: Array  # [point]
    kept: Array  # [point]
    centre: Array  # [kept point]: the prior's
    sigma: Array
    subject: Hashable  # as in Series; for an observable, its fingerprint

    def standardised(self, values: Array) -> Array:
        """[row, kept point], from [row, point]."""
        return np.asarray((values[:, self.kept] - self.centre) / self.sigma)


@dataclass(frozen=True)
class Quantities:
    """All the quantities that make sense for one prior, side by side."""

    survey: Survey
    observables: tuple[Observable, ...]
    extrapolate: bool
    blocks: tuple[KeptSeries, ...]  # those of the survey's series, then one for each observable
    # Either [member, quantity], (value − centre)/σ; or, if linearised, [deviation, quantity] with unit columns.
    values: Array
    left_out: int  # for being too far from linear

    @cached_property
    def _block_of(self) -> Array:
        """[quantity]: a position in `blocks`."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.sigma) for block in self.blocks])

    def within(self, groups: Collection[Group]) -> Array:
        """[quantity]: whether it is in one of these groups."""
        return np.asarray(np.array([block.group in groups for block in self.blocks])[self._block_of])

    def about(self, subject: Hashable) -> Array:
        """[quantity]: whether it is of a series with this subject."""
        return np.asarray(np.array([block.subject == subject for block in self.blocks])[self._block_of])

    def position_of(self, subject: Hashable) -> int | None:
        """In `blocks`, of the first series with this subject."""
        return next((position for position, block in enumerate(self.blocks) if block.subject == subject), None)

    def of(self, family: Family) -> Array:
        """[quantity]: whether it is of this family."""
        return self.within({block.group for block in self.blocks if block.group.family is family})

    @property
    def families(self) -> list[Family]:
        return [family for family in Family if self.of(family).any()]

    @property
    def weights(self) -> Array:
        """[quantity], summing to one: each group's share, divided equally among its quantities."""
        sizes: Counter[Group] = Counter()
        for block in self.blocks:
            sizes[block.group] += len(block.sigma)
        weights = np.array([block.group.share / max(1, sizes[block.group]) for block in self.blocks])[self._block_of]
        return np.asarray(weights / weights.sum())

    @property
    def share_left_out(self) -> float:
        return self.left_out / (self.left_out + len(self._block_of))

    def along(self, position: int, values: Array) -> Array:
        """[point] of the block at `position`, from `values` [quantity]; NaN at the points that were not kept."""
        kept = self.blocks[position].kept
        found = np.full(len(kept), np.nan)
        found[kept] = values[self._block_of == position]
        return found

    def described(self, quantity: int) -> str:
        """Which quantity it is and where, in words."""
        position = self._block_of[quantity]
        block = self.blocks[position]
        coordinate = block.coordinates[block.kept][quantity - np.searchsorted(self._block_of, position)]
        number = f"{coordinate:.0f}" if coordinate >= 10 else f"{coordinate:.2g}"
        return f"{block.name} at {block.place.replace('{}', number)}"

    def values_for(self, pdf: PdfSet) -> Array:
        """[member, quantity]: another set's values, less the prior's centre and over the prior's σ."""
        batches = self.survey.series(self.survey.tables(pdf, self.extrapolate))
        of_survey = (each.values for batch in batches for each in batch)
        predictions = (observable.values(pdf, self.extrapolate) for observable in self.observables)
        found = zip(self.blocks, chain(of_survey, predictions), strict=True)
        return np.hstack([block.standardised(values) for block, values in found])


def _with_small_steps(prior: PdfSet, table: Array) -> Array:
    """The members [member, …], then their centre, then a small step from it along each deviation."""
    centre = prior.errors.central(table)
    return np.concatenate([table, centre[None], centre + _STEP * prior.errors.deviations(table)])


def _usable(prior: PdfSet, batch: Sequence[Series]) -> list[Array]:
    """For each series, the points [point] that have an uncertainty beyond rounding, and repeat no other."""
    members = [each.values[: prior.members] for each in batch]
    if batch[0].group.family is Family.FLAVOURS:
        distinct = list(sampled_points.has_own_uncertainty(prior, np.stack(members, axis=1)))
    usable = []
    for position, (each, values) in enumerate(zip(batch, members, strict=True)):
        if each.group.family is Family.FLAVOURS and each.magnitude is None:
            usable.append(distinct[position])
        else:
            magnitude = np.abs(values[0]) if each.magnitude is None else each.magnitude
            usable.append(prior.errors.sigma(values) > _ROUNDING * magnitude)
    return usable


def _measured(prior: PdfSet, each: Series, usable: Array, linearised: bool) -> tuple[KeptSeries, Array]:
    """What is kept of a series computed on the rows of `_with_small_steps`, and its part of `Quantities.values`."""
    members = each.values[: prior.members]
    deviations = prior.errors.deviations(members)
    linear = (each.values[prior.members + 1 :] - each.values[prior.members]) / _STEP
    linear_sigma = moments.norms(linear)
    kept = usable & (moments.norms(deviations - linear) < NONLINEARITY * linear_sigma)

    centre = prior.errors.central(members)[kept]
    sigma = moments.norms(deviations)[kept]
    block = KeptSeries(each.group, each.name, each.place, each.coordinates, kept, centre, sigma, each.subject)
    return block, linear[:, kept] / linear_sigma[kept] if linearised else block.standardised(members)


def _measured_predictions(
    prior: PdfSet, observable: Observable, values: Array, linearised: bool
) -> tuple[KeptSeries, Array]:
    """The same for an observable's `values` [member, bin]. Its deviations stand in for its linear part."""
    deviations = prior.errors.deviations(values)
    sigma = moments.norms(deviations)
    kept = sigma > 0
    numbers = np.arange(1, len(kept) + 1)
    centre = prior.errors.central(values)[kept]
    block = KeptSeries(
        families.OBSERVABLES, observable.label, "bin {}", numbers, kept, centre, sigma[kept], observable.fingerprint
    )
    return block, deviations[:, kept] / block.sigma if linearised else block.standardised(values)


def measure(
    prior: PdfSet,
    survey: Survey,
    observables: Sequence[Observable] = (),
    extrapolate: bool = False,
    linearised: bool = False,
    precision: type = np.float64,
) -> Quantities:
    """The quantities of `survey` and the bins of `observables` that have a meaningful uncertainty with this prior.

    Replicas are judged on their own values. The directions of a Hessian set are fitted to quantities that are
    `linearised` about the centre.
    """
    tables = (_with_small_steps(prior, table) for table in survey.tables(prior, extrapolate))
    blocks = []
    parts: list[Array] = []
    left_out = 0
    for batch in survey.series(tables):
        for each, usable in zip(batch, _usable(prior, batch), strict=True):
            block, values = _measured(prior, each, usable, linearised)
            blocks.append(block)
            parts.append(values.astype(precision))
            left_out += int(usable.sum() - block.kept.sum())
    for observable in observables:
        predictions = observable.values(prior, extrapolate)
        block, values = _measured_predictions(prior, observable, predictions, linearised)
        blocks.append(block)
        parts.append(values.astype(precision))

    quantities = Quantities(survey, tuple(observables), extrapolate, tuple(blocks), np.hstack(parts), left_out)
    if not quantities.families:
        raise sampled_points.nothing_to_keep(prior)
    return quantities


def fitted_quantities(
    definition: Definition, linearised: bool, default_scale: float | None = None, precision: type = np.float32
) -> Quantities:
    """What a method's optimiser sees: the list for its prior, and its `observables`.

    Single precision halves the time and memory of a search. Algebra that an archive must reproduce needs double.
    """
    (prior,) = definition.sources
    survey = for_optimisers(definition, default_scale=default_scale)
    observables = definition.options.get("observables", ())
    return measure(prior, survey, observables, definition.options.get("extrapolate", False), linearised, precision)
