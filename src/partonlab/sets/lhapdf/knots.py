"""The common grid, on which members that mix sources with different knots are written.

Its knots are as few as keep the interpolated members within a tolerance, in units of the set's σ, of the true ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array, evenly
from partonlab.seeds import generator
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.expansion import Expansion, Scannable, Term
from partonlab.sets.lhapdf.info import MASS_KEYS, number
from partonlab.sets.lhapdf.interpolation import Domain, Layout, blocks_of, log_weights, weight_runs

# --- Few knots along one axis from which LHAPDF's interpolation is good enough.
#
# Knots are positions among many candidates, at which the true values are known. A search sees the values only through
# a function that gives, for any choice of knots, the worst error in each interval as a fraction of the allowed one.


IntervalErrors: TypeAlias = Callable[[Array], Array]

# NeoPDF aborts on a block with fewer.
FEWEST_KNOTS = 4
_SPACING_ROUNDS = 6
# Spacing aims a little below the allowed error, since what it misses is mended less thriftily.
_AIM = 0.8
# In one round an interval is worth between these many new ones.
_FEWEST_PARTS = 0.7
_MOST_PARTS = 3
# An interval's polynomial uses four knots, so knots this far apart can be tried for removal at the same time.
_INDEPENDENT = 4


def search(candidates: Array, first_count: int, errors: IntervalErrors) -> Array:
    """The positions of the chosen knots. The first and the last candidate are always among them."""
    chosen = evenly(len(candidates), first_count)
    for _ in range(_SPACING_ROUNDS):
        chosen = _respaced(candidates, chosen, errors(chosen))
    chosen = _halved(chosen, errors)
    return _halved(_pruned(chosen, errors), errors)


def _respaced(candidates: Array, chosen: Array, errors: Array) -> Array:
    """Knots that would give every interval the same error.

    The error of an interval of width h goes as h³, so one with the error e should be (e/aim)^⅓ intervals. Spacing
    that varies smoothly matters, because LHAPDF's slopes are good to second order only between equal intervals.
    """
    parts = np.clip(np.cbrt(errors / _AIM), _FEWEST_PARTS, _MOST_PARTS)
    parts_so_far = np.concatenate([[0.0], np.cumsum(parts)])
    count = max(FEWEST_KNOTS, int(np.ceil(parts_so_far[-1])) + 1)
    logs = np.log(candidates)
    wanted = np.interp(np.linspace(0, parts_so_far[-1], count), parts_so_far, logs[chosen])
    positions = np.unique(np.interp(wanted, logs, np.arange(len(logs))).round().astype(int))
    return positions if len(positions) >= FEWEST_KNOTS else chosen


def _halved(chosen: Array, errors: IntervalErrors) -> Array:
    """Halve the intervals that fail, until none does. One that holds no candidate has no error, so this ends."""
    while True:
        failed = np.flatnonzero(errors(chosen) > 1)
        if not len(failed):
            return chosen
        chosen = np.union1d(chosen, (chosen[failed] + chosen[failed + 1]) // 2)


def _pruned(chosen: Array, errors: IntervalErrors) -> Array:
    """Try each inner knot for removal, and remove it if the joined interval and its neighbours pass."""
    for offset in range(_INDEPENDENT):
        tried = np.arange(1 + offset, len(chosen) - 1, _INDEPENDENT)
        if not len(tried) or len(chosen) - len(tried) < FEWEST_KNOTS:
            continue
        padded = np.pad(errors(np.delete(chosen, tried)), 1)
        joined = tried - np.arange(len(tried))  # each joined interval's place in `padded`
        worst = np.max([padded[joined - 1], padded[joined], padded[joined + 1]], axis=0)
        chosen = np.delete(chosen, tried[worst <= 1])
    return chosen


# --- The grid in x and Q.

TOLERANCE = 0.05
SMALLEST_TOLERANCE = 0.005
# A smaller σ is negligible, and is taken to be this: in x·f, and as a fraction of the central value.
_NEGLIGIBLE_SIGMA = 1e-5
_NEGLIGIBLE_RELATIVE_SIGMA = 1e-3
# x and Q are searched one after the other and tested on a finite grid, so each gets this share of what is allowed.
_SHARE_PER_AXIS = 0.55
# The tolerance holds for a member this many σ from the centre, in a typical direction.
_REACH_OF_EIGENVECTORS = 2
_REACH_OF_REPLICAS = 2.5
# The set's deviations are summed, with random signs, into so many. That keeps sums of squares, to about a sixth.
_DIRECTIONS = 16

# The LHC's heaviest final states probe partons that are tiny. Up to this x and from this Q, far less is negligible,
# and a centre that is positive, however small it is, may not come out further below zero than _UNDERSHOOT σ.
_HEAVY_UP_TO_X = 0.9
_HEAVY_FROM_Q = 10.0
_NEGLIGIBLE_SIGMA_IF_HEAVY = 1e-9
_UNDERSHOOT = 0.02
_ZERO = 1e-15

# The candidates, from which knots are chosen and at which the interpolation is tested: each gap between the sources'
# knots is divided into at least so many parts, and there are at least about so many in all. A tolerance below the
# default one multiplies these by the square root of the ratio.
_X_PARTS = 3
_X_CANDIDATES = 800
_Q_PARTS = 4
_Q_CANDIDATES_PER_LOG = 20
_END_HALVINGS = 4
# Knots of different sources that are relatively closer than this are one knot, printed to different precision.
_SAME_KNOT = 1e-5

_FIRST_X_KNOTS = 33
# x is tested at both ends of each block and at one in so many of its Q candidates; Q is tested at so many x.
_Q_CANDIDATES_PER_TEST = 60
_TESTED_X = 80


def tolerance_unit(central: Array, sigma: Array, negligible: Array | float = _NEGLIGIBLE_SIGMA) -> Array:
    """The σ that a tolerance is a fraction of."""
    return np.asarray(np.fmax(sigma, np.maximum(negligible, _NEGLIGIBLE_RELATIVE_SIGMA * np.abs(central))))


def one_layout(pdf: PdfSet) -> Layout:
    """Knots for all the members of a set: their own if they share them, or else a common grid."""
    expansion = Expansion.of(pdf.clipped_on_knots())
    return expansion.exact_layout() or common_layout(pdf, expansion, np.arange(pdf.members), TOLERANCE)


def common_layout(pdf: PdfSet, expansion: Expansion, members: Array, tolerance: float) -> Layout:
    """Knots for these members of `pdf`, whose expansion is given."""
    terms = expansion.selected(members).terms
    layouts = [term.rules.layout for term in terms]
    domain = Domain.common([pdf.domain, expansion.domain])
    density = np.sqrt(max(1, TOLERANCE / tolerance))

    x_knots = [layout.x for layout in layouts]
    x_candidates = _candidates(x_knots, domain.xmin, domain.xmax, density * _X_PARTS, density * _X_CANDIDATES)
    inner_edges = sorted({q for q in _thresholds(terms) if domain.qmin < q < domain.qmax})
    q_blocks = []
    for low, high in pairwise([domain.qmin, *inner_edges, domain.qmax]):
        fewest = density * _Q_CANDIDATES_PER_LOG * np.log(high / low)
        q_blocks.append(_candidates([layout.q for layout in layouts], low, high, density * _Q_PARTS, fewest))

    probe = _Probe.of(pdf, expansion, members, tolerance)
    x = _search_x(probe, x_candidates, q_blocks)
    return Layout(x, _search_q(probe, q_blocks, x[evenly(len(x), _TESTED_X)]), pdf.flavours)


def _thresholds(terms: Sequence[Term]) -> list[float]:
    """Block edges, and the quark masses of sets, such as CT14, that cross them inside a block."""
    found = []
    for term in terms:
        q = term.rules.layout.q
        edges = [float(q[block.start]) for block in blocks_of(q)]
        keys = [key for code, key in enumerate(MASS_KEYS, 1) if code in term.codes]
        masses = [number(term.source.info, key) for key in keys]
        found += edges
        found += [mass for mass in masses if mass and not np.isclose(edges, mass, rtol=1e-6).any()]
    return found


def _candidates(knots: list[Array], low: float, high: float, parts: float, fewest: float) -> Array:
    """All the sources' knots from `low` to `high`, with each gap between them divided further."""
    joined = np.unique(np.concatenate(knots))
    inner = joined[(joined > low * (1 + _SAME_KNOT)) & (joined < high * (1 - _SAME_KNOT))]
    inner = inner[np.diff(np.log(inner), prepend=-np.inf) > _SAME_KNOT]
    per_gap = int(max(parts, fewest / (len(inner) + 1)))
    pieces = [np.geomspace(a, b, per_gap, endpoint=False) for a, b in pairwise([low, *inner, high])]
    even = np.append(np.concatenate(pieces), high)
    # Heavy quarks switch on at the start of a block and everything ends at x = 1, so the ends get more.
    halvings = 0.5 ** np.arange(1, _END_HALVINGS + 1)
    near_low = low * (even[1] / low) ** halvings
    near_high = high * (even[-2] / high) ** halvings
    return np.unique([*even, *near_low, *near_high])


@dataclass(frozen=True)
class _Probe:
    """A few combinations of a set's members that stand for all of them.

    First come the centre and any variation members, and then _DIRECTIONS deviations whose squares add up to σ².
    """

    combinations: Scannable
    reach: float  # in σ; zero if the core members are written elsewhere
    tolerance: float

    @staticmethod
    def of(pdf: PdfSet, expansion: Expansion, members: Array, tolerance: float) -> "_Probe":
        errors = pdf.errors
        centre = errors.centre_row(pdf.members)
        variations = members[members > errors.count]
        picks = np.zeros((len(variations), pdf.members))
        picks[np.arange(len(variations)), variations] = 1

        deviations = np.zeros((_DIRECTIONS, pdf.members))
        if errors.is_defined:
            count = errors.count // 2 if errors.kind == "hessian" else errors.count
            signs = np.zeros((_DIRECTIONS, count))
            signs[np.arange(count) % _DIRECTIONS, np.arange(count)] = generator(0, "knots").choice([-1, 1], count)
            deviations = errors.displaced(signs, pdf.members) - centre

        reach = _REACH_OF_REPLICAS if errors.is_monte_carlo else _REACH_OF_EIGENVECTORS
        has_core = ((members > 0) & (members <= errors.count)).any()
        combinations = expansion.combined(np.vstack([centre, picks, deviations])).evaluator(pdf.flavours)
        return _Probe(combinations, reach if has_core else 0, tolerance)

    def sample(self, x: Array, scales: Sequence[float]) -> tuple[Array, Array]:
        """The values [combination, scale, flavour, x], and which points [scale, flavour, x] serve heavy states."""
        scan = self.combinations.scan([(x, q) for q in scales])
        # In single precision, the choice of knots would depend on how the processor rounds.
        values = np.stack(list(scan), axis=1)
        is_heavy = (np.array(scales) >= _HEAVY_FROM_Q)[:, None, None] & (x <= _HEAVY_UP_TO_X)
        return values, np.broadcast_to(is_heavy, values.shape[1:])

    def interval_errors(self, candidates: Array, values: Array, is_heavy: Array) -> IntervalErrors:
        """How a search judges knots, from `values` [combination, curve, candidate] along one axis.

        With e the interpolated minus the true value, a candidate's error is (|e_centre| + reach √Σ e_deviation²)/σ
        over the tolerance, on the worst curve.
        """
        sigma = np.sqrt(np.einsum("dpc,dpc->pc", values[-_DIRECTIONS:], values[-_DIRECTIONS:]))
        negligible = np.where(is_heavy, _NEGLIGIBLE_SIGMA_IF_HEAVY, _NEGLIGIBLE_SIGMA)
        allowed = _SHARE_PER_AXIS * self.tolerance * tolerance_unit(values[0], sigma, negligible)
        stays_positive = is_heavy & (values[0] >= 0)
        allowed_drop = np.where(stays_positive, _SHARE_PER_AXIS * (values[0] + _UNDERSHOOT * sigma) + _ZERO, np.inf)
        singles = len(values) - _DIRECTIONS
        tested = np.ascontiguousarray(values if self.reach else values[:singles])
        flat = tested.reshape(-1, len(candidates))
        misses = np.empty_like(flat)

        def errors(chosen: Array) -> Array:
            at_knots = flat.take(chosen, axis=1)
            for run, used, weights in weight_runs(log_weights(candidates[chosen], candidates)):
                np.matmul(at_knots[:, used], weights, out=misses[:, run])
            error = np.subtract(misses, flat, out=misses).reshape(tested.shape)
            spread = np.sqrt(np.einsum("dpc,dpc->pc", error[singles:], error[singles:]))
            size = (np.abs(error[:singles]).max(axis=0) + self.reach * spread) / allowed
            by_candidate = np.maximum(size, -error[0] / allowed_drop).max(axis=0)
            by_candidate[chosen] = 0
            return np.asarray(np.maximum.reduceat(by_candidate, chosen[:-1]))

        return errors


def _search_x(probe: _Probe, candidates: Array, q_blocks: list[Array]) -> Array:
    """The x knots."""
    scales = []
    for block in q_blocks:
        tested = block[evenly(len(block), 2 + len(block) // _Q_CANDIDATES_PER_TEST)]
        scales += scales_of_knots(tested.tolist())
    values, is_heavy = probe.sample(candidates, scales)
    curves = values.reshape(len(values), -1, len(candidates))
    errors = probe.interval_errors(candidates, curves, is_heavy.reshape(curves.shape[1:]))
    return np.asarray(candidates[search(candidates, _FIRST_X_KNOTS, errors)])


def _search_q(probe: _Probe, q_blocks: list[Array], x: Array) -> Array:
    """The Q knots, chosen block by block from these candidates by testing at `x`."""
    knots = []
    for block in q_blocks:
        values, is_heavy = probe.sample(x, scales_of_knots(block.tolist()))
        curves = values.reshape(len(values), len(block), -1).swapaxes(1, 2)
        errors = probe.interval_errors(block, curves, is_heavy.reshape(len(block), -1).T)
        knots.append(block[search(block, FEWEST_KNOTS, errors)])
    return np.concatenate(knots)
