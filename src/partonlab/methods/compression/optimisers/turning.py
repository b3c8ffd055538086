"""Turning eigenvectors among themselves, so that real predictions get the prior's σ and not only linearised ones.

Rotating the directions of a symmetric Hessian set changes the covariance of nothing that is linear in the PDFs. But
cross sections are products of PDFs. To second order, the member along a unit row r of a rotation R shifts one by

    δ(r) = Σ r_a L_a + Σ r_a r_b Q_ab,

and its σ² is the sum of δ² over the rows. That depends on R, by several percent where PDFs are poorly known. So R is
chosen to minimise ⟨(σ − 1)²⟩_w, with σ in units of the prior's real one. It costs nothing in any linear quantity.
"""

from collections.abc import Callable

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.optimisers.descent import minimum_of

_TURNED = 24  # leading directions. The others are too short for their second order to matter
_STEPS = 60
# A rotation gains nothing where all is linear. This pull towards none decides such cases.
_STIFFNESS = 1e-7


def _expansion(directions: Array, count: int, shifts_along: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """L [direction, quantity] and Q [direction, direction, quantity] for the first `count` directions.

    The third array is the variance [quantity] that the other directions give.
    """
    turned = directions[:count]
    first, second = np.triu_indices(count, 1)
    probes = [turned, -turned, (turned[first] + turned[second]) / np.sqrt(2), directions[count:]]
    shifts = np.nan_to_num(shifts_along(np.vstack(probes))).astype(np.float32)
    forwards, backwards, between, others = np.split(shifts, np.cumsum([count, count, len(first)]))

    linear = (forwards - backwards) / 2
    diagonal = (forwards + backwards) / 2
    mixed = between - (linear[first] + linear[second]) / np.sqrt(2) - (diagonal[first] + diagonal[second]) / 2
    quadratic = np.empty((count, count, shifts.shape[1]), np.float32)
    quadratic[np.arange(count), np.arange(count)] = diagonal
    quadratic[first, second] = mixed
    quadratic[second, first] = mixed
    return linear, quadratic, np.sum(others**2, axis=0)


def _best_signs(linear: Array, diagonal: Array, fixed: Array, weights: Array) -> Array:
    """[direction], each ±1: reverse one direction at a time for as long as that helps. No small rotation can."""
    signs = np.ones(len(linear))
    while True:
        variance = fixed + np.sum((signs[:, None] * linear + diagonal) ** 2, axis=0)
        if_reversed = np.maximum(variance - 4 * signs[:, None] * linear * diagonal, 0)
        losses = (np.sqrt(if_reversed) - 1) ** 2 @ weights
        if losses.min() >= 0.999 * ((np.sqrt(variance) - 1) ** 2 @ weights):
            return signs
        signs[losses.argmin()] *= -1


def _best_rotation(linear: Array, quadratic: Array, fixed: Array, weights: Array) -> Array:
    """R, written as (1 − A)⁻¹(1 + A) times the best signs, with A antisymmetric (Cayley's form)."""
    count = len(linear)
    identity = np.eye(count)
    signs = _best_signs(linear, np.diagonal(quadratic).T, fixed, weights)
    flat_quadratic = quadratic.reshape(count**2, -1)

    def rotation_for(parameters: Array) -> tuple[Array, Array]:
        square = parameters.reshape(count, count)
        inverse = np.linalg.inv(identity - (square - square.T))
        return (2 * inverse - identity) * signs, inverse

    def objective(parameters: Array) -> tuple[float, Array]:
        rotation, inverse = rotation_for(parameters)
        rows = rotation.astype(np.float32)
        products = (rows[:, :, None] * rows[:, None, :]).reshape(count, -1)
        shifts = rows @ linear + products @ flat_quadratic
        sigma = np.sqrt(fixed + np.sum(shifts**2, axis=0) + 1e-12)
        loss = weights @ (sigma - 1).astype(float) ** 2 + _STIFFNESS * parameters @ parameters

        # The chain rule, from the shifts to R to A.
        by_shifts = shifts * (2 * weights * (sigma - 1) / sigma)
        by_products = (by_shifts @ flat_quadratic.T).reshape(count, count, count)
        by_rotation = by_shifts @ linear.T + 2 * np.einsum("iab,ib->ia", by_products, rotation)
        by_generator = 2 * inverse.T @ (by_rotation * signs) @ inverse.T
        return float(loss), (by_generator - by_generator.T).ravel() + 2 * _STIFFNESS * parameters

    options = {"maxiter": _STEPS, "ftol": 0, "gtol": 0}
    found = minimum_of(objective, np.zeros(count**2), options)
    return rotation_for(found)[0]


def turned(directions: Array, weights: Array, shifts_along: Callable[[Array], Array]) -> Array:
    """`directions` [eigenvector, deviation] with the leading ones rotated.

    `shifts_along` takes any directions to the real shift of each quantity [direction, quantity], over the prior's σ.
    """
    count = min(len(directions), _TURNED)
    rotation = _best_rotation(*_expansion(directions, count, shifts_along), weights.astype(np.float32))
    return np.vstack([rotation @ directions[:count], directions[count:]])
