"""The smallest shift of a set's centre that lifts given points above given floors."""

import numpy as np

from partonlab.arrays import Array

# Each round adds this many of the worst points to those that are held up. Neighbouring points mostly follow.
_POINTS_A_ROUND = 200
_ROUNDS = 100
# In units of σ: a point this little below its floor counts as on it.
_SLACK = 1e-6


def least_shift(judged: Array, ridge: float, responses: Array, rises: Array) -> Array | None:
    """The c [direction] that minimises cᵀ(ZZᵀ + ε)c subject to Rᵀc ≥ h; None if no c meets those.

    c is a step along a set's deviations. Z = `judged` [direction, quantity] holds the deviations of the quantities
    that should move little, and ε = `ridge` restrains the directions that they do not see. R = `responses`
    [direction, point] holds the deviations of the points to lift, and h = `rises` [point] how far each must rise,
    both in units of its σ.

    With y = (ZZᵀ + ε)^½ c this is the least-distance problem: minimise |y| subject to Gy ≥ h.
    """
    basis, singular_values, _ = np.linalg.svd(judged, full_matrices=False)
    change = 1 / np.sqrt(singular_values**2 + ridge) - 1 / np.sqrt(ridge)

    def inverse_root(vectors: Array) -> Array:
        """(ZZᵀ + ε)^−½ times `vectors` [direction, n], without that large matrix."""
        return np.asarray(vectors / np.sqrt(ridge) + basis @ (change[:, None] * (basis.T @ vectors)))

    shift = np.zeros(len(judged))
    held = np.empty(0, int)
    for _ in range(_ROUNDS):
        shortfall = rises - shift @ responses
        worst = np.argsort(-shortfall, kind="stable")[:_POINTS_A_ROUND]
        if shortfall.max(initial=0) <= _SLACK:
            return shift
        held = np.union1d(held, worst[shortfall[worst] > _SLACK])
        nearest = _least_distance(inverse_root(responses[:, held]).T, rises[held])
        if nearest is None:
            return None
        shift = inverse_root(nearest[:, None])[:, 0]
    return None


def _least_distance(constraints: Array, floors: Array) -> Array | None:
    """The shortest y with Gy ≥ h, for G = `constraints` [point, direction] and h = `floors`; None if there is none.

    As in Lawson and Hanson, Solving Least Squares Problems, chapter 23: with E = [Gᵀ; hᵀ] and e the last unit vector,
    the u ≥ 0 that minimises |Eu − e| leaves a residual r, and y = −r[:-1]/r[-1]. No residual means no solution.
    """
    from scipy.optimize import nnls

    stacked = np.vstack([constraints.T, floors])
    target = np.zeros(len(stacked))
    target[-1] = 1
    multipliers, residual_norm = nnls(stacked, target, maxiter=50 * len(floors))
    # The norm is 1/√(1 + |y|²), so one this small is a shift of 10⁴σ, or rounding.
    if residual_norm < 1e-4:
        return None
    residual = stacked @ multipliers - target
    return np.asarray(-residual[:-1] / residual[-1])
