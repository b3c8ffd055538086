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
_SHARE = 0.55 * TOLERANCE
_TESTED_MEMBERS, _MEMBERS_AT_ONCE = 120, 8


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
    """Without the repeats that serve no purpose."""
    return np.unique(layout.x), np.concatenate([layout.q[block] for block in blocks_of(layout.q)])


def _tabulated(pdf: PdfSet) -> Iterator[PdfSet]:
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
        found += edges + [mass for mass in masses if mass and not np.isclose(edges, mass, rtol=1e-6).any()]
    return found


def _candidates(knots: list[Array], low: float, high: float, parts: int, fewest: int) -> Array:
    """All the sources' knots from `low` to `high`, with each gap between them divided further."""
    joined = np.unique(np.concatenate(knots))
    inner = joined[(joined > low * (1 + 1e-5)) & (joined < high * (1 - 1e-5))]
    inner = inner[np.diff(np.log(inner), prepend=-np.inf) > 1e-5]
    parts = max(parts, fewest // (len(inner) + 1))
    pieces = [np.geomspace(a, b, parts, endpoint=False) for a, b in pairwise([low, *inner, high])]
    even = np.append(np.concatenate(pieces), high)
    # Heavy quarks switch on at the start of a block and everything ends at x = 1, so the ends get more.
    halvings = 0.5 ** np.arange(1, 5)
    return np.unique([*even, *(low * (even[1] / low) ** halvings), *(high * (even[-2] / high) ** halvings)])


def _refine(candidates: Array, chosen: Array, values: Array, allowed: Array) -> tuple[Array, Array]:
    """Halve the intervals where `values` [member, point, candidate] stray by more than `allowed`.

    Returns the chosen candidates, and how close each member comes to the limit.
    """
    while True:
        weights = log_weights(candidates[chosen], candidates).T.astype(values.dtype)
        worst, closeness = np.zeros(len(candidates)), np.empty(len(values))
        for start in range(0, len(values), _MEMBERS_AT_ONCE):
            part = values[start : start + _MEMBERS_AT_ONCE]
            excess = np.abs((part[..., chosen].reshape(-1, len(chosen)) @ weights).reshape(part.shape) - part) / allowed
            closeness[start : start + len(part)] = excess.max(axis=(1, 2))
            worst = np.maximum(worst, excess.max(axis=(0, 1)))
        intervals = np.unique(np.searchsorted(chosen, np.setdiff1d(np.flatnonzero(worst > 1), chosen)))
        if not len(intervals):
            return chosen, closeness
        chosen = np.union1d(chosen, (chosen[intervals - 1] + chosen[intervals]) // 2)


def _allowed(pdf: PdfSet, values: Array) -> Array:
    return np.asarray(_SHARE * np.fmax(pdf.errors.sigma(values), NEGLIGIBLE_SIGMA))


def _refined(pdf: PdfSet, layouts: list[Layout], thresholds: list[float]) -> tuple[Array, Array]:
    domain = Domain.common([pdf.domain, *(layout.domain for layout in layouts)])
    edges = [domain.qmin, *sorted({q for q in thresholds if domain.qmin < q < domain.qmax}), domain.qmax]
    blocks = [
        _candidates([layout.q for layout in layouts], low, high, 4, int(20 * np.log(high / low)))
        for low, high in pairwise(edges)
    ]

    x = _candidates([layout.x for layout in layouts], domain.xmin, domain.xmax, 3, 800)
    chosen, strain = evenly(len(x), 17), np.zeros(pdf.members)
    scales = [q for block in blocks for q in scales_of_knots(block[evenly(len(block), 2 + len(block) // 60)].tolist())]
    for values in pdf.scan(pdf.flavours, [(x, q) for q in scales]):
        chosen, closeness = _refine(x, chosen, values.astype(np.float32), _allowed(pdf, values).astype(np.float32))
        strain = np.maximum(strain, closeness)
    x = x[chosen]

    # To bound memory, Q is refined on the members that were hardest in x and on an even spread of the others.
    members = np.union1d(np.argsort(strain)[-_TESTED_MEMBERS // 2 :], evenly(len(strain), _TESTED_MEMBERS // 2))
    probes = x[evenly(len(x), 80)]
    scan = pdf.scan(pdf.flavours, [(probes, q) for block in blocks for q in scales_of_knots(block.tolist())])
    q_knots = []
    for block in blocks:
        sampled = np.empty((len(members), len(pdf.flavours) * len(probes), len(block)), np.float32)
        allowed = np.empty(sampled.shape[1:], np.float32)
        for position in range(len(block)):
            values = next(scan)
            sampled[..., position] = values[members].reshape(len(members), -1)
            allowed[:, position] = _allowed(pdf, values).ravel()
        # With two knots LHAPDF would interpolate linearly, in x as well.
        q_knots.append(block[_refine(block, evenly(len(block), 3), sampled, allowed)[0]])
    return x, np.concatenate(q_knots)
