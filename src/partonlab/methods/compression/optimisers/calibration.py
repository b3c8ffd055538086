"""Making up for what is not linear in the predictions.

Outlying replicas add variance through the second order, which no step of 1σ along them shows. So the real predictions
of a Hessian set can miss a σ that its directions keep to first order. Mixing and stretching them a little mends that.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.optimisers.descent import minimum_of
from partonlab.methods.compression.optimisers.guarantee import Guarantee, relative_error, worst_pairs

# From directions [eigenvector, deviation] to the predictions [member, bin] of the Hessian set along them.
Predictor: TypeAlias = Callable[[Array], Array]

_ATTEMPTS = 6
_STRETCH_AIM = 0.98  # of the tolerance: a uniform stretch is almost exact
_MIXING_AIM = 0.8  # a mixing changes the second-order terms, so it leaves more room
_NEW_PAIRS = 300  # the most that an attempt takes up, of those too low and of those too high
_STIFFNESS = 1e-4  # holds back the eigenvectors that the predictions hardly feel
_STEPS = 100
_MIXING_WORK = 3e9  # multiplications; a large problem takes fewer steps
_LARGEST_STRETCH = 3.0  # of the σ of anything, beyond which the set would be no likeness of its prior


def _mixing(responses: Array, lower: Array, upper: Array, aim: float) -> Array:
    """The matrix A [eigenvector, eigenvector] near 1 that brings each quantity's σ within `aim`, as far as it can.

    `responses` r is [eigenvector, quantity]; `lower` and `upper` are the present σ²/σ²_prior − 1, which A changes by
    |Ar|² − |r|². It minimises the sum of the squared excesses over the aim, plus λ|A − 1|².
    """
    identity = np.eye(len(responses))
    present = np.sum(responses**2, axis=0)

    def cost(flat: Array) -> tuple[float, Array]:
        matrix = flat.reshape(identity.shape)
        mixed = matrix @ responses
        gain = np.sum(mixed**2, axis=0) - present
        below = np.minimum(1 + lower + gain - (1 - aim) ** 2, 0)
        above = np.maximum(1 + upper + gain - (1 + aim) ** 2, 0)
        value = below @ below + above @ above + _STIFFNESS * np.sum((matrix - identity) ** 2)
        gradient = 4 * (mixed * (below + above)) @ responses.T + 2 * _STIFFNESS * (matrix - identity)
        return value / aim**2, gradient.ravel() / aim**2

    steps = int(np.clip(_MIXING_WORK / (identity.size * responses.shape[1]), 2, _STEPS))
    found = minimum_of(cost, identity.ravel(), {"maxiter": steps})
    return np.asarray(found.reshape(identity.shape))


def calibrated(
    directions: Array, guarantee: Guarantee, tolerance: float, predict: Predictor | None
) -> tuple[Array, float]:
    """The directions, changed only if they miss the tolerance; and their worst |σ/σ_prior − 1|."""
    columns = np.flatnonzero(guarantee.inverse_sigma)
    pairs = np.column_stack([columns, columns])
    best = directions
    least = np.inf
    for _ in range(_ATTEMPTS):
        values = (predict or guarantee.linear_predictions)(directions)
        lower, upper = guarantee.change_bounds(values, tolerance, are_real=predict is not None)
        lowest, highest = relative_error(np.array([lower.min(), upper.max()]))
        if max(-lowest, highest) < least:
            best = directions
            least = max(-lowest, highest)
        if least <= tolerance:
            break
        if (1 + highest) * (1 - _STRETCH_AIM * tolerance) <= (1 + lowest) * (1 + _STRETCH_AIM * tolerance):
            is_low = -lowest > highest
            aim = _STRETCH_AIM * tolerance
            directions = directions * ((1 - aim) / (1 + lowest) if is_low else (1 + aim) / (1 + highest))
        else:
            worst = [worst_pairs(badness, 0, _NEW_PAIRS) for badness in (-lower, upper)]
            pairs = np.unique(np.vstack([pairs, *worst]), axis=0)
            responses = guarantee.responses(guarantee.shifts(values), pairs)
            entries = tuple(pairs.T)
            directions = _mixing(responses, lower[entries], upper[entries], _MIXING_AIM * tolerance) @ directions
        if np.linalg.norm(directions, 2) > _LARGEST_STRETCH:
            break
    return best, float(least)
