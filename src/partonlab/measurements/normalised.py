"""Normalised distributions. The sum Σ w·d of their bins is fixed, so their covariance has a null direction.

w is the bins' widths, or 1 if each bin holds its whole share. Rounding turns the null eigenvalue into a small one of
either sign, and no rule on digits finds them all. But the variance of the sum, wᵀCw, is then next to nothing beside
Σ (w σ)², which is what it would be for independent bins. No other measurement is like that.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Dimension

# Correlations that are rounded to two decimals leave a variance of up to about this share.
_FIXED = 0.02
_SUM_ROUNDING = 0.01


class Distribution(Protocol):
    """Values in bins."""

    @property
    def values(self) -> Array: ...

    @property
    def dimensions(self) -> tuple[Dimension, ...]: ...


def _weightings(tables: Sequence[Distribution]) -> list[Array]:
    """The w [point] with which these tables might have been normalised together."""
    ones = [np.ones(len(table.values)) for table in tables]
    widths = [
        np.prod([own, *(np.ptp(each.limits, axis=1) for each in table.dimensions if not each.is_points)], axis=0)
        for table, own in zip(tables, ones, strict=True)
    ]
    return [weights for weights in map(np.concatenate, (widths, ones)) if np.isfinite(weights).all() and weights.all()]


def unit_sum_weights(tables: Sequence[Distribution]) -> Array | None:
    """The w with which the values add up to one, in units of some power of ten; None if there is none."""
    values = np.concatenate([table.values for table in tables])
    for weights in _weightings(tables):
        total = weights @ values
        if total > 0 and abs(total / 10 ** np.round(np.log10(total)) - 1) < _SUM_ROUNDING:
            return weights
    return None


def completed(covariance: Array, dropped: int, weights: Array) -> Array:
    """With the row and the column of a point that the experiment dropped, which moves against the sum of the others."""
    moves = np.eye(len(weights))  # [point, point that is given]
    moves[dropped] = -weights / weights[dropped]
    moves[:, dropped] = 0
    return np.asarray(moves @ covariance @ moves.T)


def candidate_weights(tables: Sequence[Distribution]) -> list[list[Array]]:
    """For each table, and then for all together: the w [point of all the tables] that it might have."""
    sizes = [len(table.values) for table in tables]
    found = []
    for position, table in enumerate(tables):
        padding = sum(sizes[:position]), sum(sizes[position + 1 :])
        found.append([np.pad(weights, padding) for weights in _weightings([table])])
    return [*found, _weightings(tables)]


def fixed_sums(covariance: Array, candidates: list[list[Array]]) -> tuple[Array, ...]:
    """The w of each sum that the covariance shows to be fixed. `candidates` is from `candidate_weights`."""

    def best(options: list[Array]) -> list[Array]:
        shares = [abs(w @ covariance @ w) / (w**2 @ covariance.diagonal() or np.nan) for w in options]
        return [options[np.argmin(shares)]] if np.min(shares) < _FIXED else []

    *of_each, of_all = candidates
    return tuple([weights for options in of_each for weights in best(options)] or best(of_all))
