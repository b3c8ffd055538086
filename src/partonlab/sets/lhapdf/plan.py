"""How each member of a set is written: copied, computed exactly on its sources' knots, or on a common grid."""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.base import PdfSet
from partonlab.sets.expansion import Expansion, Term, exact_layout
from partonlab.sets.lhapdf import formatting
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.knots import common_layout
from partonlab.sets.lhapdf.layout import Layout
from partonlab.sets.scanning import Clipping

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
                digits = _digits_of(expansion.terms[used[0]]) if is_union and len(used) == 1 else formatting.MOST_DIGITS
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
        return formatting.MOST_DIGITS
    file, _ = term.source.open_member(int(term.members[0]))
    return formatting.digits_within(file.bytes_per_number)
