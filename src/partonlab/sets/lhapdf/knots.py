"""The knots on which a set is written.

Interpolation is linear, so combinations of members that share their knots are exact on those knots.
Otherwise, or if a source is clipped, knots are added until every member is within
TOLERANCE·σ of its source between them.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, evenly
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.interpolation import blocks_of, log_weights
from partonlab.sets.lhapdf.layout import Domain, Layout

TOLERANCE = 0.05
# In x·f. A smaller σ is negligible, and is taken to be this.
NEGLIGIBLE_SIGMA = 1e-5
# x and Q are refined one after the other and tested on a finite grid, so each gets part of the tolerance.
_TOLERANCE_PER_AXIS = 0.55 * TOLERANCE
# Knots of different sources that are relatively closer than this are one knot, printed to different precision.
_SAME_KNOT = 1e-5

# The candidates, from which knots are chosen and at which the interpolation is tested: each gap between the sources'
# knots is divided into at least so many parts, and there are at least about so many in all.
_X_PARTS = 3
_X_CANDIDATES = 800
_Q_PARTS = 4
_Q_CANDIDATES_PER_LOG = 20
_END_HALVINGS = 4

# Refinement starts from so many even knots. With two in Q, LHAPDF would interpolate linearly, in x as well.
_FIRST_X_KNOTS = 17
_FIRST_Q_KNOTS = 3
# x is tested at both ends of each block and at one in so many of its Q candidates; Q is tested at so many x.
_Q_CANDIDATES_PER_TEST = 60
_TESTED_X = 80
# These two bound the memory.
_TESTED_MEMBERS = 120
_MEMBERS_AT_ONCE = 8


def writing_knots(pdf: PdfSet) -> tuple[Array, Array]:
    """x and Q knots; a repeated Q starts a block."""
    while len(pdf.sources) == 1 and not pdf.own_layouts():
        pdf = pdf.sources[0]
    tabulated = list(_tabulated(pdf))
    layouts = [layout for source in tabulated for layout in source.own_layouts()]
    first = layouts[0]
    is_shared = all(np.array_equal(other.x, first.x) and np.array_equal(other.q, first.q) for other in layouts)
    if is_shared and not any(source.is_clipped for source in tabulated):
        return plain_knots(first)
    return memo.results.remember((pdf.fingerprint, "knots"), lambda: _refined(pdf, layouts, _thresholds(tabulated)))


def plain_knots(layout: Layout) -> tuple[Array, Array]:
    """The x and Q knots without the repeats that serve no purpose."""
    return np.unique(layout.x), np.concatenate([layout.q[block] for block in blocks_of(layout.q)])


def _tabulated(pdf: PdfSet) -> Iterator[PdfSet]:
    """The nearest sets in the ancestry that have knots of their own."""
    if pdf.own_layouts():
        yield pdf
    else:
        for source in pdf.sources:
            yield from _tabulated(source)


def _thresholds(sets: list[PdfSet]) -> list[float]:
    """Block edges, and the quark masses of sets, such as CT14, that cross them inside a block."""
    found = []
    for pdf in sets:
        edges = [float(layout.q[block.start]) for layout in pdf.own_layouts() for block in blocks_of(layout.q)]
        masses = [header.number(pdf.info, key) for code, key in enumerate(header.MASS_KEYS, 1) if code in pdf.flavours]
        found += edges
        found += [mass for mass in masses if mass and not np.isclose(edges, mass, rtol=1e-6).any()]
    return found


def _candidates(knots: list[Array], low: float, high: float, parts: int, fewest: int) -> Array:
    """All the sources' knots from `low` to `high`, with each gap between them divided further."""
    joined = np.unique(np.concatenate(knots))
    inner = joined[(joined > low * (1 + _SAME_KNOT)) & (joined < high * (1 - _SAME_KNOT))]
    inner = inner[np.diff(np.log(inner), prepend=-np.inf) > _SAME_KNOT]
    parts = max(parts, fewest // (len(inner) + 1))
    pieces = [np.geomspace(a, b, parts, endpoint=False) for a, b in pairwise([low, *inner, high])]
    even = np.append(np.concatenate(pieces), high)
    # Heavy quarks switch on at the start of a block and everything ends at x = 1, so the ends get more.
    halvings = 0.5 ** np.arange(1, _END_HALVINGS + 1)
    near_low = low * (even[1] / low) ** halvings
    near_high = high * (even[-2] / high) ** halvings
    return np.unique([*even, *near_low, *near_high])


def _refine(candidates: Array, chosen: Array, values: Array, allowed: Array) -> tuple[Array, Array]:
    """Halve each interval between the `chosen` candidates until interpolation from them is good enough.

    `values` is [member, point, candidate], and `allowed` [point, candidate] bounds |interpolated − value|.
    Returns the positions of the chosen candidates, and each member's worst error as a fraction of the allowed one.
    """
    while True:
        weights = log_weights(candidates[chosen], candidates).T.astype(values.dtype)
        error_by_candidate = np.zeros(len(candidates))
        error_by_member = np.empty(len(values))
        for start in range(0, len(values), _MEMBERS_AT_ONCE):
            exact = values[start : start + _MEMBERS_AT_ONCE]
            interpolated = (exact[..., chosen].reshape(-1, len(chosen)) @ weights).reshape(exact.shape)
            error = np.abs(interpolated - exact) / allowed
            error_by_member[start : start + len(exact)] = error.max(axis=(1, 2))
            error_by_candidate = np.maximum(error_by_candidate, error.max(axis=(0, 1)))
        failed = np.setdiff1d(np.flatnonzero(error_by_candidate > 1), chosen)
        if not len(failed):
            return chosen, error_by_member
        upper_ends = np.unique(np.searchsorted(chosen, failed))
        midpoints = (chosen[upper_ends - 1] + chosen[upper_ends]) // 2
        chosen = np.union1d(chosen, midpoints)


def _allowed(pdf: PdfSet, values: Array) -> Array:
    """The error [flavour, x] that one axis may add to `values` [member, flavour, x]."""
    return np.asarray(_TOLERANCE_PER_AXIS * np.fmax(pdf.errors.sigma(values), NEGLIGIBLE_SIGMA))


def _refined(pdf: PdfSet, layouts: list[Layout], thresholds: list[float]) -> tuple[Array, Array]:
    """x and Q knots on which members that come from several `layouts` keep within the tolerance."""
    domain = Domain.common([pdf.domain, *(layout.domain for layout in layouts)])
    inner_edges = sorted({q for q in thresholds if domain.qmin < q < domain.qmax})
    q_blocks = []
    for low, high in pairwise([domain.qmin, *inner_edges, domain.qmax]):
        fewest = int(_Q_CANDIDATES_PER_LOG * np.log(high / low))
        q_blocks.append(_candidates([layout.q for layout in layouts], low, high, _Q_PARTS, fewest))
    x_candidates = _candidates([layout.x for layout in layouts], domain.xmin, domain.xmax, _X_PARTS, _X_CANDIDATES)

    x, error_by_member = _refined_x(pdf, x_candidates, q_blocks)
    # To bound memory, Q is refined on the members that were hardest in x and on an even spread of the others.
    hardest = np.argsort(error_by_member)[-_TESTED_MEMBERS // 2 :]
    members = np.union1d(hardest, evenly(pdf.members, _TESTED_MEMBERS // 2))
    return x, _refined_q(pdf, q_blocks, x[evenly(len(x), _TESTED_X)], members)


def _refined_x(pdf: PdfSet, candidates: Array, q_blocks: list[Array]) -> tuple[Array, Array]:
    """The x knots, and each member's worst error on them as a fraction of the allowed one."""
    scales = []
    for block in q_blocks:
        tested = block[evenly(len(block), 2 + len(block) // _Q_CANDIDATES_PER_TEST)]
        scales += scales_of_knots(tested.tolist())
    chosen = evenly(len(candidates), _FIRST_X_KNOTS)
    worst_errors = np.zeros(pdf.members)
    for values in pdf.scan(pdf.flavours, [(candidates, q) for q in scales]):
        allowed = _allowed(pdf, values).astype(np.float32)
        chosen, errors = _refine(candidates, chosen, values.astype(np.float32), allowed)
        worst_errors = np.maximum(worst_errors, errors)
    return candidates[chosen], worst_errors


def _refined_q(pdf: PdfSet, q_blocks: list[Array], x: Array, members: Array) -> Array:
    """The Q knots, chosen block by block from these candidates by testing `members` at `x`."""
    scan = pdf.scan(pdf.flavours, [(x, q) for block in q_blocks for q in scales_of_knots(block.tolist())])
    knots = []
    for block in q_blocks:
        sampled = np.empty((len(members), len(pdf.flavours) * len(x), len(block)), np.float32)
        allowed = np.empty(sampled.shape[1:], np.float32)
        for position in range(len(block)):
            values = next(scan)
            sampled[..., position] = values[members].reshape(len(members), -1)
            allowed[:, position] = _allowed(pdf, values).ravel()
        chosen, _ = _refine(block, evenly(len(block), _FIRST_Q_KNOTS), sampled, allowed)
        knots.append(block[chosen])
    return np.concatenate(knots)
