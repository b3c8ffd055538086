"""Which partons a set really has. Its columns do not say: evolven3fit writes all 14, and fills some with zeros."""

import numpy as np

from partonlab import memo
from partonlab.sets.base import PdfSet
from partonlab.sets.stored import StoredSet, reading

# A column below this part of the sum of all holds only rounding. A real photon, or a top quark at twice its mass,
# is a hundred times larger.
_ROUNDING = 1e-5
# Below this x the gluon and the sea would swamp a photon.
_SMALLEST_X = 1e-3


def partons_present(pdf: PdfSet, q: float) -> frozenset[int]:
    """The codes whose central member is not zero at the scale `q`. It reads one file of each set on disk."""
    if pdf.sources:
        in_sources = [partons_present(source, q) for source in pdf.sources]
        return frozenset(pdf.flavours) & frozenset().union(*in_sources)
    if not isinstance(pdf, StoredSet):
        return frozenset(pdf.flavours)
    return memo.results.remember((pdf.fingerprint, "partons", q), lambda: _in_first_file(pdf, q))


def _in_first_file(pdf: StoredSet, q: float) -> frozenset[int]:
    with reading(pdf.path_of(0)):
        evaluator, knots = pdf.read_knots(0, (q,))
    _, ((_, weights),) = evaluator.plan((q,))
    table = np.tensordot(weights[0], knots, axes=1)  # [flavour, x knot]
    x = evaluator.layout.x
    sizes = np.abs(table[:, x >= min(_SMALLEST_X, x[-1])]).sum(axis=1)
    is_present = sizes > _ROUNDING * sizes.sum()
    return frozenset(code for code, column in evaluator.layout.column_of.items() if is_present[column])
