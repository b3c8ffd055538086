"""α_s of a member, as a table with LHAPDF's interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets import info as header
from partonlab.sets.interpolation import blocks_of, just_below, scale_weights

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
        """The couplings of members that are these combinations of the present ones; rows sum to one."""
        knots = _merged(frozenset(self.knots))
        table = np.array(self.values) if len(set(self.knots)) == 1 else self.at(sided(knots))
        # Combining differences keeps a coupling that all members share exact.
        return Couplings(
            (knots,) * matrix.shape[0],
            tuple(table[0] + matrix @ (table - table[0])),
            self.at_z[0] + matrix @ (self.at_z - self.at_z[0]),
        )

    def picked(self, members: Array) -> "Couplings":
        return Couplings(
            tuple(self.knots[m] for m in members), tuple(self.values[m] for m in members), self.at_z[members]
        )

    @staticmethod
    def joined(parts: Sequence["Couplings"]) -> "Couplings":
        return Couplings(
            tuple(knots for part in parts for knots in part.knots),
            tuple(values for part in parts for values in part.values),
            np.concatenate([part.at_z for part in parts]),
        )


def sided(knots: Sequence[float]) -> list[float]:
    """The scales at which to evaluate for these knots: the first of a repeated pair is the lower side."""
    return [*(just_below(q) if q == above else q for q, above in pairwise(knots)), knots[-1]]


def _merged(all_knots: frozenset[tuple[float, ...]]) -> tuple[float, ...]:
    """Knots on which any of these tables can be resampled with a loss of about 1e-6."""
    if len(all_knots) == 1:
        return next(iter(all_knots))
    edges = sorted({knots[i] for knots in all_knots for b in blocks_of(np.array(knots)) for i in (b.start, b.stop - 1)})
    blocks = (np.geomspace(a, b, 4 + int(40 * np.log(np.log(10 * b) / np.log(10 * a)) * 3)) for a, b in pairwise(edges))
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
