"""The shape of a curve in x: its exponents at small and large x, and its kinetic energy, as validphys defines them.

Values are [..., x]. An exponent is NaN where the curve is zero. Derivatives are finite differences between the x given.
"""

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.statistics.uncertainty import ErrorModel

# n3fit's rule for its next preprocessing ranges: twice the 68% interval, with α at most 2 so that the momentum is
# finite, and β at least 0 so that f vanishes at x = 1.
_RANGE_WIDTHS = 2
_LARGEST_ALPHA = 2
_SMALLEST_BETA = 0


def _log_size(values: Array) -> Array:
    """ln |values|."""
    return np.asarray(np.log(np.where(values == 0, np.nan, np.abs(values))))


def effective_alpha(x: Array, f: Array) -> Array:
    """α = ln|f| / ln(1/x), so that |f| = x^−α. Here f is the number density, not x·f."""
    return ratio(_log_size(f), -np.log(x))


def effective_beta(x: Array, f: Array) -> Array:
    """β = ln|f| / ln(1 − x), so that |f| = (1 − x)^β. Here f is the number density, not x·f."""
    return ratio(_log_size(f), _log_size(1 - x))


def asymptotic_alpha(x: Array, xf: Array) -> Array:
    """α = −∂ ln|x·f| / ∂ ln x, the local power in x·f ∼ x^−α."""
    return np.asarray(-np.gradient(_log_size(xf), np.log(x), axis=-1, edge_order=2))


def asymptotic_beta(x: Array, xf: Array) -> Array:
    """β = ∂ ln|x·f| / ∂ ln(1 − x) = (x − 1) ∂ ln|x·f| / ∂x, the local power in x·f ∼ (1 − x)^β."""
    return np.asarray((x - 1) * np.gradient(_log_size(xf), x, axis=-1, edge_order=2))


def kinetic_energy(x: Array, xf: Array) -> Array:
    """√(1 + (∂ x·f / ∂ ln x)²): the length of the curve per unit of ln x, which is large where a replica wiggles."""
    slope = x * np.gradient(xf, x, axis=-1)
    return np.asarray(np.sqrt(1 + slope**2))


def _widened_interval(errors: ErrorModel, exponents: Array) -> tuple[Array, Array]:
    """The 68% interval of `exponents` [member, ...], stretched about the central value."""
    central = errors.central(exponents)
    low, high = errors.band(exponents)
    return central + _RANGE_WIDTHS * (low - central), central + _RANGE_WIDTHS * (high - central)


def next_alpha_range(errors: ErrorModel, alphas: Array, first_x_only: Array) -> Array:
    """[flavour, low and high], from the effective α [member, flavour, x]: the envelope of its widened intervals.

    The flavours marked in `first_x_only` take theirs at the first, smallest x alone.
    """
    low, high = _widened_interval(errors, alphas)
    lowest = np.where(first_x_only, low[:, 0], low.min(axis=1))
    highest = np.where(first_x_only, high[:, 0], high.max(axis=1))
    return np.column_stack([lowest, np.minimum(highest, _LARGEST_ALPHA)])


def next_beta_range(errors: ErrorModel, betas: Array) -> Array:
    """[flavour, low and high], from the effective β [member, flavour, x]: the envelope of its widened intervals."""
    low, high = _widened_interval(errors, betas)
    return np.column_stack([np.maximum(low.min(axis=1), _SMALLEST_BETA), high.max(axis=1)])
