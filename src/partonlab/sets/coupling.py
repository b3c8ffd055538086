"""α_s of a member, as a table with LHAPDF's interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.faults import FileFault
from partonlab.sets.lhapdf.interpolation import blocks_of, just_below, scale_weights

Z_MASS = 91.1876  # GeV
# A block of a merged table has at least the first number of knots, and the second for each factor e in Q.
_FEWEST_MERGED_KNOTS = 4
_MERGED_KNOTS_PER_LOG = 12

Knots: TypeAlias = tuple[float, ...]  # in GeV; a repeat marks a threshold


@dataclass(frozen=True)
class Couplings:
    """Each member's α_s. Members with the same knots share a table."""

    knots: tuple[Knots, ...]
    values: tuple[Array, ...]
    at_z: Array  # the declared AlphaS_MZ

    @staticmethod
    def declared(headers: Sequence[header.Info]) -> "Couplings":
        """From each member's keys, the set's included."""
        tables: dict[tuple[int, int], tuple[Knots, Array]] = {}
        knots = []
        values = []
        at_z = []
        for keys in headers:
            # Members that take their table from the set's header hold the very same lists, which are parsed once.
            lists = id(keys.get("AlphaS_Qs")), id(keys.get("AlphaS_Vals"))
            if lists not in tables:
                tables[lists] = _declared_table(keys)
            own_knots, own_values = tables[lists]
            knots.append(own_knots)
            values.append(own_values)
            at_z.append(header.number(keys, "AlphaS_MZ") or float(_interpolate(own_knots, own_values, Z_MASS)))
        return Couplings(tuple(knots), tuple(values), np.array(at_z))

    @staticmethod
    def shared(knots: Array, values: Array, at_z: float, members: int) -> "Couplings":
        """One table for all the members."""
        return Couplings((tuple(knots.tolist()),) * members, (values,) * members, np.full(members, at_z))

    def at(self, scales: Sequence[float]) -> Array:
        """α_s as [member, scale]."""
        found = np.empty((len(self.knots), len(scales)))
        groups: dict[Knots, list[int]] = {}
        for member, knots in enumerate(self.knots):
            groups.setdefault(knots, []).append(member)
        for knots, members in groups.items():
            table = np.array([self.values[member] for member in members])
            found[members] = np.transpose([_interpolate(knots, table, q) for q in scales])
        return found

    def combined(self, matrix: Any) -> "Couplings":
        """The couplings of members that are these combinations of the present ones; rows sum to one.

        A member made from members with the same knots keeps those knots, so its α_s is exact.
        """
        from scipy import sparse

        rows = sparse.csr_array(matrix)
        distinct = list(dict.fromkeys(self.knots))
        position_of = {knots: position for position, knots in enumerate(distinct)}
        grid_of_member = np.array([position_of[knots] for knots in self.knots])

        tables: dict[tuple[int, ...], tuple[Knots, Array]] = {}  # by the grids that a row draws on
        new_knots = []
        new_rows = []
        for start, end in pairwise(rows.indptr):
            used = rows.indices[start:end]
            coefficients = rows.data[start:end]
            grids = tuple(np.unique(grid_of_member[used]).tolist())
            if grids not in tables:
                knots = _merged([distinct[grid] for grid in grids])
                tables[grids] = knots, self._table_on(knots)
            knots, table = tables[grids]
            # Combining differences keeps a coupling that all members share exact.
            first = table[used[0]]
            new_knots.append(knots)
            new_rows.append(first + coefficients @ (table[used] - first))
        values = tuple(row[:-1] for row in new_rows)
        return Couplings(tuple(new_knots), values, np.array([row[-1] for row in new_rows]))

    def _table_on(self, knots: Knots) -> Array:
        """α_s as [member, knot], with α_s(M_Z) as one more column. Members on these very knots keep their values."""
        table = self.at(scales_of_knots(knots))
        for member, own_knots in enumerate(self.knots):
            if own_knots == knots:
                table[member] = self.values[member]
        return np.column_stack([table, self.at_z])

    @staticmethod
    def joined(parts: Sequence["Couplings"]) -> "Couplings":
        """The members of each part in turn."""
        return Couplings(
            tuple(knots for part in parts for knots in part.knots),
            tuple(values for part in parts for values in part.values),
            np.concatenate([part.at_z for part in parts]),
        )


def _declared_table(keys: header.Info) -> tuple[Knots, Array]:
    """The knots and values of α_s in a header."""
    q = header.numbers(keys, "AlphaS_Qs")
    values = header.numbers(keys, "AlphaS_Vals")
    if len(q) != len(values) or len(set(q)) < 2 or q != sorted(q) or q[0] <= 0:
        raise FileFault("AlphaS_Qs must increase, and be as many as AlphaS_Vals")
    return tuple(q), np.array(values)


def scales_of_knots(knots: Sequence[float]) -> list[float]:
    """The scales at which to evaluate for these knots: the end of a block is the lower side of a threshold."""
    scales = [just_below(q) if q == above else q for q, above in pairwise(knots)]
    return [*scales, just_below(knots[-1])]


def _merged(all_knots: list[Knots]) -> Knots:
    """Knots on which any of these tables can be resampled with a relative loss below 1e-4."""
    if len(all_knots) == 1:
        return all_knots[0]
    edges = set()
    for knots in all_knots:
        for block in blocks_of(np.array(knots)):
            edges |= {knots[block.start], knots[block.stop - 1]}
    blocks = []
    for low, high in pairwise(sorted(edges)):
        count = _FEWEST_MERGED_KNOTS + int(_MERGED_KNOTS_PER_LOG * np.log(high / low))
        blocks.append(np.geomspace(low, high, count))
    return tuple(np.concatenate(blocks).tolist())


@lru_cache(maxsize=4096)
def _weights(knots: Knots, q: float) -> Array:
    """The weights [knot] that interpolate a table to `q`."""
    weights, _ = scale_weights(np.array(knots), q)
    return weights


def _interpolate(knots: Knots, values: Array, q: float) -> Array:
    """α_s(q) from `values` [..., knot], as in LHAPDF: cubic in ln Q, and frozen above the last knot.

    Below the first knot it is the power law α_s(Q₀) (q/Q₀)^p through the first two distinct knots.
    """
    if q >= knots[0]:
        return np.asarray(values @ _weights(knots, min(q, knots[-1])))
    second = knots.count(knots[0])
    power = np.log(values[..., second] / values[..., 0]) / np.log(knots[second] / knots[0])
    return np.asarray(values[..., 0] * (q / knots[0]) ** power)
