"""α_s of a member, as a table with LHAPDF's interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.lhapdf import info as header
from partonlab.sets.lhapdf.interpolation import blocks_of, just_below, scale_weights

Z_MASS = 91.1876


@dataclass(frozen=True)
class Couplings:
    """Each member's α_s. Members with the same knots share a table."""

    knots: tuple[tuple[float, ...], ...]
    values: tuple[Array, ...]
    at_z: Array  # the declared AlphaS_MZ

    @staticmethod
    def declared(headers: Sequence[header.Info]) -> "Couplings":
        """From each member's keys, the set's included."""
        tables: dict[tuple[int, int], tuple[tuple[float, ...], Array]] = {}
        chosen, at_z = [], []
        for keys in headers:
            source = id(keys.get("AlphaS_Qs")), id(keys.get("AlphaS_Vals"))
            if source not in tables:
                q, values = header.numbers(keys, "AlphaS_Qs"), header.numbers(keys, "AlphaS_Vals")
                if len(q) != len(values) or len(set(q)) < 2 or q != sorted(q) or q[0] <= 0:
                    raise InputError("AlphaS_Qs must increase, and be as many as AlphaS_Vals")
                tables[source] = tuple(q), np.array(values)
            chosen.append(tables[source])
            at_z.append(header.number(keys, "AlphaS_MZ") or float(_interpolate(*tables[source], Z_MASS)))
        knots, tabulated = zip(*chosen, strict=True)
        return Couplings(knots, tabulated, np.array(at_z))

    @staticmethod
    def shared(knots: Array, values: Array, at_z: float, members: int) -> "Couplings":
        return Couplings((tuple(knots.tolist()),) * members, (values,) * members, np.full(members, at_z))

    def at(self, scales: Sequence[float]) -> Array:
        """[member, scale]."""
        found = np.empty((len(self.knots), len(scales)))
        groups: dict[tuple[float, ...], list[int]] = {}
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
        label = {knots: number for number, knots in enumerate(dict.fromkeys(self.knots))}
        distinct, labels = list(label), np.array([label[knots] for knots in self.knots])
        tables: dict[tuple[int, ...], tuple[tuple[float, ...], Array]] = {}
        found = []
        for start, end in pairwise(rows.indptr):
            used, coefficients = rows.indices[start:end], rows.data[start:end]
            involved = tuple(np.unique(labels[used]).tolist())
            if involved not in tables:
                knots = _merged([distinct[number] for number in involved])
                table = self.at(scales_of_knots(knots))
                for member in np.flatnonzero(labels == involved[0]) if len(involved) == 1 else ():
                    table[member] = self.values[member]
                tables[involved] = knots, np.column_stack([table, self.at_z])
            knots, table = tables[involved]
            # Combining differences keeps a coupling that all members share exact.
            found.append((knots, table[used[0]] + coefficients @ (table[used] - table[used[0]])))
        return Couplings(
            tuple(knots for knots, _ in found),
            tuple(row[:-1] for _, row in found),
            np.array([row[-1] for _, row in found]),
        )

    @staticmethod
    def joined(parts: Sequence["Couplings"]) -> "Couplings":
        return Couplings(
            tuple(knots for part in parts for knots in part.knots),
            tuple(values for part in parts for values in part.values),
            np.concatenate([part.at_z for part in parts]),
        )


def scales_of_knots(knots: Sequence[float]) -> list[float]:
    """The scales at which to evaluate for these knots: the end of a block is the lower side of a threshold."""
    return [*(just_below(q) if q == above else q for q, above in pairwise(knots)), just_below(knots[-1])]


def _merged(all_knots: list[tuple[float, ...]]) -> tuple[float, ...]:
    """Knots on which any of these tables can be resampled with a relative loss below 1e-4."""
    if len(all_knots) == 1:
        return all_knots[0]
    edges = sorted({knots[i] for knots in all_knots for b in blocks_of(np.array(knots)) for i in (b.start, b.stop - 1)})
    blocks = (np.geomspace(a, b, 4 + int(12 * np.log(b / a))) for a, b in pairwise(edges))
    return tuple(np.concatenate(list(blocks)).tolist())


@lru_cache(maxsize=4096)
def _weights(knots: tuple[float, ...], q: float) -> Array:
    return scale_weights(np.array(knots), q)[0]


def _interpolate(knots: tuple[float, ...], values: Array, q: float) -> Array:
    """A power law below the first knot; frozen above the last."""
    if q >= knots[0]:
        return np.asarray(values @ _weights(knots, min(q, knots[-1])))
    second = knots.count(knots[0])
    power = np.log(values[..., second] / values[..., 0]) / np.log(knots[second] / knots[0])
    return np.asarray(values[..., 0] * (q / knots[0]) ** power)
