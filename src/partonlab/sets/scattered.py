"""A set at points that each have their own flavour, x and Q, as events do.

A value is a sum over sixteen knots, so the values of all members are one sparse product: weights [point, knot] times
the table [knot, member].
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import in_threads
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.derived import LinearSet
from partonlab.sets.expansion import Expansion, Term
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.info import reading
from partonlab.sets.lhapdf.interpolation import Layout, by_block, local_weights
from partonlab.sets.stored import Clipping

_VALUES_AT_ONCE = 1_000_000  # of points times members, which bounds the memory beside the result


def _table(term: Term, layout: Layout) -> Array:
    """[Q knot, flavour, x knot, member of the term] on `layout`, with no ForcePositive that follows interpolation."""
    source = term.source
    scales = tuple(scales_of_knots(layout.q.tolist()))
    if not isinstance(source, GridSet):
        scan = term.scan_members(layout.codes, [(layout.x, q) for q in scales])
        return np.ascontiguousarray(np.moveaxis(np.array(list(scan)), 1, -1))
    own = term.rules.layout
    columns = [own.column_of[code] for code in layout.codes]
    table = np.zeros((len(own.q), len(columns), len(own.x), len(term.members)))

    def read(position: int) -> None:
        with reading(source.path_of(term.members[position])):
            file, rules = source.open_member(term.members[position])
            values = file.rows(np.arange(len(own.q)))[:, columns]
        is_clipped = source.clipping is Clipping.ON_KNOTS and rules.floor is not None
        table[..., position] = np.maximum(values, rules.floor or 0) if is_clipped else values

    in_threads(read, range(len(term.members)))
    return table


def _weights(layout: Layout, columns: Array, x: Array, q: Array) -> Iterator[tuple[Array, Any]]:
    """For each block of Q knots: the points in it, and their weights [point, knot of the flattened table]."""
    from scipy import sparse

    for block, is_inside in by_block(layout.q, q):
        points = np.flatnonzero(is_inside & (columns >= 0))
        q_knots, q_weights = local_weights(layout.q[block], q[points])
        x_knots, x_weights = local_weights(layout.x, x[points], cubic=block.stop - block.start > 2)
        rows = ((block.start + q_knots) * len(layout.codes) + columns[points, None]) * len(layout.x)
        knots = rows[:, :, None] + x_knots[:, None, :]
        weights = q_weights[:, :, None] * x_weights[:, None, :]
        starts = np.arange(len(points) + 1) * weights.shape[1] * weights.shape[2]
        shape = len(points), len(layout.q) * len(layout.codes) * len(layout.x)
        yield points, sparse.csr_array((weights.ravel(), knots.ravel(), starts), shape)


class Evaluation:
    """The tables of some of a set's flavours, read once for any number of points."""

    def __init__(self, pdf: PdfSet, codes: list[int]) -> None:
        self._pdf = pdf
        self._parts: list[tuple[Term, Layout, Array]] = []
        self._has_tables = _is_interpolated(pdf)
        for term in Expansion.of(pdf).terms if self._has_tables else ():
            own = term.rules.layout
            present = [code for code in codes if code in term.codes and code in own.column_of]
            layout = Layout(own.x, own.q, tuple(present)) if isinstance(term.source, GridSet) else own.plain(present)
            table = _table(term, layout).reshape(-1, len(term.members)) if present else None
            if table is not None:
                # Interpolation is linear, so without clipping the members can be combined on the knots.
                is_linear = term.rules.floor is None
                self._parts.append((term, layout, np.ascontiguousarray(table @ term.matrix.T) if is_linear else table))

    def at(self, codes: Array, x: Array, q: Array, extrapolate: bool) -> Array:
        """x·f as [point, member]."""
        domain = self._pdf.domain
        is_tabulated = self._has_tables & domain.holds_x(x) & (q >= domain.qmin) & (q <= domain.qmax)
        values = np.zeros((len(x), self._pdf.members))
        for term, layout, table in self._parts:
            columns = np.full(len(x), -1)
            for column, code in enumerate(layout.codes):
                columns[is_tabulated & (codes == code)] = column
            for points, weights in _weights(layout, columns, x, q):
                found = weights @ table
                if term.rules.floor is not None:
                    found = np.maximum(found, term.rules.floor) @ term.matrix.T
                values[points] = found if len(self._parts) == 1 else values[points] + found
        others = np.flatnonzero(~is_tabulated)
        if len(others):
            values[others] = self._scale_by_scale(codes[others], x[others], q[others], extrapolate)
        return values

    def _scale_by_scale(self, codes: Array, x: Array, q: Array, extrapolate: bool) -> Array:
        """The slow way, for points outside the tables and for sets that have none."""
        flavours, rows = np.unique(codes, return_inverse=True)
        order = np.argsort(q, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(q[order])) + 1)
        requests = [(x[points], float(q[points[0]])) for points in groups]
        values = np.empty((len(x), self._pdf.members))
        for points, found in zip(groups, self._pdf.scan(flavours.tolist(), requests, extrapolate), strict=True):
            values[points] = found[:, rows[points], np.arange(len(points))].T
        return values


def _is_interpolated(pdf: PdfSet) -> bool:
    """Whether its values are sums over the knots of tables that we read ourselves."""
    if isinstance(pdf, GridSet):
        return not pdf.uses_library
    if isinstance(pdf, LinearSet) and not pdf.is_tabulated:
        return pdf.traits.is_linear and all(map(_is_interpolated, pdf.sources))
    return pdf.domain.qmin < pdf.domain.qmax and len(pdf.own_layouts()) == 1


def pdg_codes(codes: Array) -> Array:
    """As in LHAPDF, 0 is the gluon."""
    if codes.dtype.kind not in "iuf" or (codes % 1).any():
        raise InputError("Flavours must be PDG codes, such as 21 for the gluon.")
    return np.where(codes == 0, GLUON, codes).astype(int)


def runs_of(points: int, members: int) -> list[slice]:
    """The points, in pieces that are evaluated at once."""
    size = max(1, _VALUES_AT_ONCE // members)
    return [slice(start, start + size) for start in range(0, points, size)]


def xfxq(pdf: PdfSet, codes: Any, x: Any, q: Any, extrapolate: bool) -> Array:
    """See `PdfSet.xfxQ`."""
    codes, x, q = (np.ravel(each) for each in np.broadcast_arrays(pdg_codes(np.asarray(codes)), x, q))
    x, q = np.asarray(x, float), np.asarray(q, float)
    is_physical = (x > 0) & (x <= 1) & (q > 0) & np.isfinite(q)
    if not is_physical.all():
        point = is_physical.argmin()
        raise InputError(f"Point {point} has x = {x[point]:g} and Q = {q[point]:g}, where no PDF has a value.")
    evaluation = Evaluation(pdf, np.unique(codes).tolist())
    values = np.empty((len(x), pdf.members))

    def fill(run: slice) -> None:
        values[run] = evaluation.at(codes[run], x[run], q[run], extrapolate)

    in_threads(fill, runs_of(len(x), pdf.members))
    return values.T
