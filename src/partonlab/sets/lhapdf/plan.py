"""How each member of a set is written: copied, computed exactly on its sources' knots, or on a common grid."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.base import PdfSet
from partonlab.sets.expansion import Expansion, Term, exact_layout, knot_requests
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.interpolation import Layout
from partonlab.sets.lhapdf.knots import common_layout
from partonlab.sets.lhapdf.rows import MOST_DIGITS, digits_within
from partonlab.sets.stored import Clipping

# The common grid is good to a fraction of σ, which these digits leave far behind even for many eigenvectors.
_COMMON_GRID_DIGITS = 7


@dataclass(frozen=True)
class Copy:
    """A member that is one member of a set on disk."""

    member: int
    term: Term
    source: GridSet
    source_member: int


@dataclass(frozen=True)
class Batch:
    """Members that are computed on the same knots."""

    members: Array
    expansion: Expansion  # of these members
    layout: Layout
    digits: int
    is_exact: bool


@dataclass(frozen=True)
class Plan:
    """Every member of a set is in one copy or one batch."""

    copies: list[Copy]
    batches: list[Batch]

    @property
    def common(self) -> Batch | None:
        """The members on the common grid, if there are any."""
        return next((batch for batch in self.batches if not batch.is_exact), None)

    @staticmethod
    def of(pdf: PdfSet, tolerance: float) -> "Plan":
        """`tolerance`, in σ, is for the common grid."""
        expansion = _with_mean_first(pdf, Expansion.of(pdf))
        copies = _copies(expansion)
        is_union = pdf.errors.is_monte_carlo and len({term.source.fingerprint for term in expansion.terms}) > 1

        uses_term = np.transpose([np.diff(term.matrix.indptr) > 0 for term in expansion.terms])  # [member, term]
        alike: dict[tuple[int, ...], list[int]] = {}
        for member in sorted(set(range(pdf.members)) - {copy.member for copy in copies}):
            alike.setdefault(tuple(np.flatnonzero(uses_term[member]).tolist()), []).append(member)
        exact = {used: exact_layout([expansion.terms[term] for term in used]) for used in alike}

        mixed = {member for used, members in alike.items() if exact[used] is None for member in members}
        if pdf.kind in ("hessian", "symmhessian") and min(mixed, default=pdf.members) <= pdf.errors.count:
            # An error member counts by its difference from member 0, so their errors of interpolation must cancel.
            mixed |= set(range(pdf.errors.count + 1))

        batches = []
        for used, members in alike.items():
            layout = exact[used]
            kept = np.array([member for member in members if member not in mixed])
            if layout is not None and len(kept):
                digits = _digits_of(expansion.terms[used[0]]) if is_union and len(used) == 1 else MOST_DIGITS
                batches.append(Batch(kept, expansion.selected(kept), layout.plain(pdf.flavours), digits, True))
        if mixed:
            kept = np.array(sorted(mixed))
            layout = common_layout(pdf, expansion, kept, tolerance)
            batches.append(Batch(kept, expansion.selected(kept), layout, _COMMON_GRID_DIGITS, False))
        return Plan([copy for copy in copies if copy.member not in mixed], batches)


def _with_mean_first(pdf: PdfSet, expansion: Expansion) -> Expansion:
    """Member 0 of a Monte Carlo set is written as the mean, whatever it was."""
    from scipy import sparse

    centre = sparse.csr_array([pdf.errors.centre_row(pdf.members)])
    others = sparse.eye_array(pdf.members - 1, pdf.members, k=1)
    return expansion.combined(sparse.vstack([centre, others]))


def _copies(expansion: Expansion) -> list[Copy]:
    """The members whose row of coefficients is a single 1, on a member of a set on disk."""
    entries = sum(np.diff(term.matrix.indptr) for term in expansion.terms)
    copies = []
    for term in expansion.terms:
        source = term.source
        if not isinstance(source, GridSet) or source.clipping is not Clipping.AFTER_INTERPOLATION:
            continue
        matrix = term.matrix.tocoo()
        is_copy = (matrix.data == 1) & (np.take(entries, matrix.row) == 1)
        for member, column in zip(matrix.row[is_copy].tolist(), matrix.col[is_copy].tolist(), strict=True):
            copies.append(Copy(member, term, source, int(term.members[column])))
    return copies


def _digits_of(term: Term) -> int:
    """As many significant digits as keep a file on these knots no larger than the source's."""
    if not isinstance(term.source, GridSet):
        return MOST_DIGITS
    file, _ = term.source.open_member(int(term.members[0]))
    return digits_within(file.bytes_per_number)


# --- The tables of computed members, one member at a time, without holding them all in memory.


# From a slice of a batch's members to their tables [member, x knot, Q knot, flavour], the order of a file.
Tables: TypeAlias = Callable[[slice], Array]

_BASIS_BYTES = 150_000_000


@contextmanager
def member_tables(batch: Batch, scratch_folder: Path) -> Iterator[Tables]:
    """Gives a function that threads may call."""
    layout = batch.layout
    basis_size = sum(len(term.members) for term in batch.expansion.terms)
    basis_bytes = 8 * basis_size * len(layout.x) * len(layout.q) * len(layout.codes)
    if batch.is_exact and basis_size < len(batch.members) and basis_bytes <= _BASIS_BYTES:
        yield _from_basis(batch)
    else:
        with _spilled(batch, scratch_folder) as tables:
            yield tables


def _from_basis(batch: Batch) -> Tables:
    """Many members made from few, such as the replicas of a Hessian set, are combined as they are written."""
    layout = batch.layout
    terms = batch.expansion.terms
    matrix = np.hstack([term.matrix.toarray() for term in terms])
    basis = np.empty((matrix.shape[1], len(layout.x), len(layout.q), len(layout.codes)))
    scans = [term.scan_members(layout.codes, knot_requests(layout)) for term in terms]
    for knot, parts in enumerate(zip(*scans, strict=True)):
        basis[:, :, knot] = np.concatenate(parts).swapaxes(1, 2)
    return lambda members: np.tensordot(matrix[members], basis, axes=1)


@contextmanager
def _spilled(batch: Batch, scratch_folder: Path) -> Iterator[Tables]:
    """Evaluation goes by scale and files go by member, so the tables pass through a scratch file."""
    layout = batch.layout
    count = len(batch.members)
    slab_bytes = 8 * len(layout.codes) * len(layout.x)  # of one member at one scale

    def tables(members: slice) -> Array:
        start, stop, _ = members.indices(count)
        found = np.empty((stop - start, len(layout.x), len(layout.q), len(layout.codes)))
        for knot in range(len(layout.q)):
            slabs = os.pread(scratch.fileno(), slab_bytes * len(found), slab_bytes * (knot * count + start))
            found[:, :, knot] = np.frombuffer(slabs).reshape(len(found), len(layout.codes), -1).swapaxes(1, 2)
        return found

    with tempfile.TemporaryFile(dir=scratch_folder) as scratch:
        for values in batch.expansion.evaluator(layout.codes, reused=not batch.is_exact).scan(knot_requests(layout)):
            scratch.write(np.ascontiguousarray(values).data)
        scratch.flush()
        yield tables
