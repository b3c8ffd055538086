"""A set's members as combinations of members that are tabulated, however many derivations lie between.

Interpolation is linear, so a combination of members that share their knots is exact on those knots. That decides how
each member is written, and lets a few combinations be made on the knots first and interpolated afterwards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.interpolation import Domain, Evaluator, Layout


def scan_table(
    pdf: PdfSet,
    layout: Layout,
    table: Array,
    codes: Sequence[int],
    requests: Sequence[Request],
    extrapolate: bool,
) -> Iterator[Array]:
    """`PdfSet.scan` for a table [member, Q knot, flavour, x knot]."""
    evaluator = Evaluator(layout, pdf.extrapolator)
    present = [row for row, code in enumerate(codes) if code in layout.column_of]
    columns = [layout.column_of[codes[row]] for row in present]
    wanted = table if columns == list(range(table.shape[2])) else table[:, :, columns]
    members, q_knots, flavours, x_knots = wanted.shape
    flat = wanted.reshape(members, q_knots, flavours * x_knots)
    for x, q in requests:
        evaluator.require(pdf.name, x, q, extrapolate)
        # With every Q knot in one array, the sum of `Evaluator.anchors` is a single product.
        knots = evaluator.knots_of(q)
        used = slice(knots[0], knots[-1] + 1)
        weights = evaluator.anchor_weights(q)[:, used]
        anchors = (weights @ flat[:, used]).reshape(members, len(weights), flavours, x_knots)
        found = evaluator.evaluate(anchors, x, q)
        if flavours == len(codes):
            yield found
        else:
            values = np.zeros((members, len(codes), len(x)))
            values[:, present] = found
            yield values


# Combinations are made on the knots first if their table takes no more than this.
_COMBINED_BYTES = 60_000_000
# A sparse matrix with more than this share of its entries filled is multiplied faster as a dense one.
_DENSE_SHARE = 0.05


@dataclass(frozen=True)
class Term:
    """What some members of one tabulated set, all with the same knots and rules, add to each combination."""

    source: PdfSet
    members: Array  # of `source`
    rules: Evaluator
    codes: frozenset[int]  # the flavours that no derivation on the way has left out
    matrix: Any  # [combination, member], sparse

    def of_rows(self, rows: Any) -> "Term":
        """The term of these combinations [new, present] of its combinations, without the members that none uses."""
        matrix = (rows @ self.matrix).tocsr()
        matrix.eliminate_zeros()
        used = np.unique(matrix.indices)
        return replace(self, members=self.members[used], matrix=matrix[:, used])

    def scan_members(self, codes: Sequence[int], requests: Sequence[Request]) -> Iterator[Array]:
        """x·f of its own members, as [member, flavour, x]."""
        if isinstance(self.source, GridSet):
            scan = self.source.scan_members(self.members.tolist(), self.rules.layout, codes, requests)
        else:
            scan = (values[self.members] for values in self.source.scan(codes, requests))
        left_out = [position for position, code in enumerate(codes) if code not in self.codes]
        for values in scan:
            values[:, left_out] = 0
            yield values

    def scan(self, codes: Sequence[int], requests: Sequence[Request]) -> Iterator[Array]:
        """x·f as [combination, flavour, x], from its members' values at the points."""
        is_dense = self.matrix.nnz > _DENSE_SHARE * np.prod(self.matrix.shape)
        matrix = self.matrix.toarray() if is_dense else self.matrix
        for values in self.scan_members(codes, requests):
            yield np.asarray(matrix @ columns(values)).reshape(-1, *values.shape[1:])


@dataclass(frozen=True)
class Expansion:
    """Combinations of tabulated members. At first they are the members of a set."""

    terms: tuple[Term, ...]
    size: int  # the number of combinations

    @staticmethod
    def of(pdf: PdfSet) -> "Expansion":
        """Follow the recipes of `pdf` down to the sets that have tables. Every file of those is looked at."""
        terms = []
        for source, codes, matrix in _tabulated_sources(pdf):
            rules = _member_rules(source)
            for each in dict.fromkeys(rules):
                members = np.flatnonzero([own == each for own in rules])
                terms.append(Term(source, members, each, codes, matrix[:, members]))
        return Expansion(tuple(terms), pdf.members).selected(np.arange(pdf.members))

    def combined(self, rows: Any) -> "Expansion":
        """These combinations [new, present] of its combinations."""
        from scipy import sparse

        rows = sparse.csr_array(rows)
        terms = (term.of_rows(rows) for term in self.terms)
        return Expansion(tuple(term for term in terms if len(term.members)), rows.shape[0])

    def selected(self, positions: Array) -> "Expansion":
        """Only the combinations at these positions."""
        from scipy import sparse

        return self.combined(sparse.eye_array(self.size, format="csr")[positions])

    @property
    def domain(self) -> Domain:
        """The range that all its terms cover."""
        return Domain.common(term.rules.layout.domain for term in self.terms)

    def exact_layout(self) -> Layout | None:
        """Knots on which all its combinations are exact, if there are any."""
        return exact_layout(self.terms)

    def evaluator(self, codes: Sequence[int], reused: bool = True) -> "Scannable":
        """What evaluates the combinations. Unless it is for the knots alone, it may combine them there first."""
        tables = [_combined_table(term, codes) if reused else None for term in self.terms]
        parts = (_Evaluated(term, tuple(codes), table) for term, table in zip(self.terms, tables, strict=True))
        return Scannable(tuple(parts))


def exact_layout(terms: Sequence[Term]) -> Layout | None:
    """The knots of these terms, if they all have the same and none is clipped after interpolation."""
    first = terms[0].rules.layout
    for term in terms:
        if term.rules.floor is not None or not term.rules.layout.has_knots_of(first):
            return None
    return first


def knot_requests(layout: Layout) -> list[Request]:
    """The points at which a scan gives a table on these knots."""
    return [(layout.x, q) for q in scales_of_knots(layout.q.tolist())]


@dataclass(frozen=True)
class _Evaluated:
    """A term, with its combinations made on its knots if that is worthwhile."""

    term: Term
    codes: tuple[int, ...]
    table: Array | None  # [combination, Q knot, flavour, x knot]

    def scan(self, requests: Sequence[Request]) -> Iterator[Array]:
        if self.table is None:
            return self.term.scan(self.codes, requests)
        layout = self.term.rules.layout.plain(self.codes)
        return scan_table(self.term.source, layout, self.table, self.codes, requests, False)


@dataclass(frozen=True)
class Scannable:
    """The combinations of an Expansion, for some flavours."""

    parts: tuple[_Evaluated, ...]

    def scan(self, requests: Sequence[Request]) -> Iterator[Array]:
        """x·f as [combination, flavour, x] for each request."""
        for first, *others in zip(*(part.scan(requests) for part in self.parts), strict=True):
            for values in others:
                first += values
            yield first


def _combined_table(term: Term, codes: Sequence[int]) -> Array | None:
    """[combination, Q knot, flavour, x knot], if the combinations are few and interpolation commutes with them."""
    combinations, members = term.matrix.shape
    layout = term.rules.layout.plain(codes)
    size = 8 * combinations * len(layout.q) * len(codes) * len(layout.x)
    if term.rules.floor is not None or combinations > members or size > _COMBINED_BYTES:
        return None
    return np.stack(list(term.scan(codes, knot_requests(layout))), axis=1)


def _member_rules(source: PdfSet) -> list[Evaluator]:
    """The knots and rules of each member of a tabulated set."""
    if isinstance(source, GridSet):
        return source.scanner().rules()
    return [Evaluator(source.own_layouts()[0], source.extrapolator)] * source.members


def _tabulated_sources(pdf: PdfSet) -> list[tuple[PdfSet, frozenset[int], Any]]:
    """Each tabulated set behind `pdf`, the flavours taken from it, and the matrix [member of `pdf`, its member]."""
    from scipy import sparse

    combination = pdf.linear_combination()
    if combination is None:
        return [(pdf, frozenset(pdf.flavours), sparse.eye_array(pdf.members, format="csr"))]
    sources, matrix = combination
    matrix = sparse.csc_array(matrix)
    found: dict[tuple[str, frozenset[int]], tuple[PdfSet, frozenset[int], Any]] = {}
    start = 0
    for source in sources:
        own_columns = matrix[:, start : start + source.members].tocsr()
        start += source.members
        for tabulated, codes, inner in _tabulated_sources(source):
            codes &= frozenset(pdf.flavours)
            product = own_columns @ inner
            key = tabulated.fingerprint, codes
            found[key] = tabulated, codes, product + found[key][2] if key in found else product
    return list(found.values())
