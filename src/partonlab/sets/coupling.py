"""α_s of a member, as a table with LHAPDF's interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.lhapdf.info import FileFault, Info, number, numbers
from partonlab.sets.lhapdf.interpolation import blocks_of, by_block, just_below, local_weights, scale_weights

Z_MASS = 91.1876  # GeV
# A block of a merged table has at least the first number of knots, and the second for each factor e in Q.
_FEWEST_MERGED_KNOTS = 4
_MERGED_KNOTS_PER_LOG = 12
# How far, relatively, a table may be from the AlphaS_MZ beside it. The first allows for rounding and coarse tables.
# No choice of order or flavour scheme explains the second, so such a table is broken: it lists Q² for Q, for instance.
_AGREEMENT = 0.005
_BROKEN = 0.15
# A table and its set's grid are printed with different digits, so their ends may differ by this much.
_END_ROUNDING = 1e-4

Knots: TypeAlias = tuple[float, ...]  # in GeV; a repeat marks a threshold
MemberCoupling: TypeAlias = tuple[Knots, Array, float]  # a table's knots and values, and α_s(M_Z)


@dataclass(frozen=True)
class Couplings:
    """Each member's α_s. Members with the same knots share a table."""

    knots: tuple[Knots, ...]
    values: tuple[Array, ...]
    at_z: Array  # the declared AlphaS_MZ, unless the table contradicts it

    @staticmethod
    def declared(headers: Sequence[Info]) -> "Couplings":
        """From each member's keys, the set's included."""
        knots, values, at_z = zip(*(member_coupling(keys) for keys in headers), strict=True)
        return Couplings(knots, values, np.array(at_z))

    @staticmethod
    def shared(knots: Array, values: Array, at_z: float, members: int) -> "Couplings":
        """One table for all the members."""
        return Couplings((tuple(knots.tolist()),) * members, (values,) * members, np.full(members, at_z))

    def require(self, owner: str, scales: Sequence[float]) -> None:
        """Refuse scales outside any member's table."""
        low = max(knots[0] for knots in self.knots)
        high = min(knots[-1] for knots in self.knots)
        for q in scales:
            if not low * (1 - _END_ROUNDING) <= q <= high * (1 + _END_ROUNDING):
                raise InputError(
                    f"Q = {q:g} GeV is outside the table of α_s of {owner}, {low:g} to {high:g} GeV. Set "
                    "`extrapolate: true` to use LHAPDF's extrapolation, which keeps α_s constant above the table.",
                    "Q0",
                )

    def at(self, scales: Sequence[float]) -> Array:
        """α_s as [member, scale]."""
        found = np.empty((len(self.knots), len(scales)))
        groups: dict[Knots, list[int]] = {}
        for member, knots in enumerate(self.knots):
            groups.setdefault(knots, []).append(member)
        for knots, members in groups.items():
            table = np.array([self.values[member] for member in members])
            found[members] = _at_many(knots, table, np.asarray(scales, float))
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


def member_coupling(keys: Info) -> MemberCoupling:
    """The knots and values of α_s in a member's keys, the set's included, and α_s(M_Z)."""
    knots, values = _declared_table(keys)
    declared = number(keys, "AlphaS_MZ")
    if not declared:
        return knots, values, float(_interpolate(knots, values, Z_MASS))
    tabulated = contradicting_value(keys)
    if tabulated is not None and abs(tabulated / declared - 1) > _BROKEN:
        raise FileFault(
            f"its table of α_s gives {tabulated:.4f} at M_Z, but AlphaS_MZ is {declared:g}. "
            "Check that AlphaS_Qs lists Q in GeV, not Q², and that AlphaS_Vals lists α_s"
        )
    return knots, values, tabulated or declared


def contradicting_value(keys: Info) -> float | None:
    """α_s(M_Z) from a header's table, if that contradicts its AlphaS_MZ.

    Sets with three or four flavours often declare the five-flavour α_s(M_Z), which is up to a tenth larger.
    """
    declared = number(keys, "AlphaS_MZ")
    knots, values = _declared_table(keys)
    if not declared or not knots[0] <= Z_MASS <= knots[-1]:
        return None
    tabulated = float(_interpolate(knots, values, Z_MASS))
    has_few_flavours = (number(keys, "NumFlavors") or 5) < 5
    lowest = 1 - (_BROKEN if has_few_flavours else _AGREEMENT)
    return None if lowest <= tabulated / declared <= 1 + _AGREEMENT else tabulated


def _declared_table(keys: Info) -> tuple[Knots, Array]:
    """The knots and values of α_s in a header."""
    q = numbers(keys, "AlphaS_Qs")
    values = numbers(keys, "AlphaS_Vals")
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


def _at_many(knots: Knots, table: Array, scales: Array) -> Array:
    """`_interpolate` of `table` [member, knot] as [member, scale]. Members mostly share one row, which is done once."""
    rows, row_of = np.unique(table, axis=0, return_inverse=True)
    found = np.empty((len(rows), len(scales)))
    grid = np.array(knots)
    is_within = (scales > grid[0]) & (scales < grid[-1])
    for block, is_inside in by_block(grid, scales):
        points = np.flatnonzero(is_inside & is_within)
        positions, weights = local_weights(grid[block], scales[points])
        found[:, points] = np.sum(rows[:, block.start + positions] * weights, axis=2)
    for point in np.flatnonzero(~is_within):
        found[:, point] = _interpolate(knots, rows, scales[point])
    return np.asarray(found[row_of.ravel()])


def _interpolate(knots: Knots, values: Array, q: float) -> Array:
    """α_s(q) from `values` [..., knot], as in LHAPDF: cubic in ln Q, and frozen above the last knot.

    Below the first knot it is the power law α_s(Q₀) (q/Q₀)^p through the first two distinct knots.
    """
    if q >= knots[0]:
        return np.asarray(values @ _weights(knots, min(q, knots[-1])))
    second = knots.count(knots[0])
    power = np.log(values[..., second] / values[..., 0]) / np.log(knots[second] / knots[0])
    return np.asarray(values[..., 0] * (q / knots[0]) ** power)
