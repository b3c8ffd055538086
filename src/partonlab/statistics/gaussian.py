"""Predictions beside data with Gaussian errors: χ², profiling and reweighting.

C is the covariance of the data, r the data minus the central prediction, and A [deviation, bin] the deviations of the
predictions, whose covariance is P = AᵀA.
"""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.statistics.uncertainty import ErrorModel

# No weight falls below this share of the largest, so that none is zero when written and read back.
_SMALLEST_WEIGHT = 1e-30


def whitened(rows: Array, covariance: Array) -> Array:
    """`rows` [..., bin] times L⁻ᵀ, where C = LLᵀ: in these units the data are independent and have σ = 1."""
    from scipy.linalg import solve_triangular

    return np.asarray(solve_triangular(np.linalg.cholesky(covariance), rows.T, lower=True).T)


def chi2(residuals: Array, covariance: Array) -> Array:
    """rᵀC⁻¹r for each row of `residuals` [..., bin]."""
    return np.asarray(np.sum(whitened(residuals, covariance) ** 2, axis=-1))


def p_value(chi2_value: float, points: int) -> float:
    """The chance of a χ² at least as large, with one degree of freedom a point."""
    from scipy.special import chdtrc

    return float(chdtrc(points, chi2_value))


def alphas_shift(errors: ErrorModel, values: Array) -> Array | None:
    """α_s as one parameter: half of the second variation member minus the first, at 1σ. None if there are none."""
    if errors.variations != ("as",):
        return None
    return np.asarray(errors.to_one_sigma * (values[-1] - values[-2]) / 2)


@dataclass(frozen=True)
class Profile:
    """What the data do to the PDFs, as steps along the prior's deviations."""

    shift: Array  # [deviation]: of the centre
    pullback: Array  # [bin, deviation]: a member whose predictions lie t from the centre also moves by −t·pullback
    seen: Array  # [deviation, direction]: U, the directions that the data see
    strengths: Array  # [direction]: S, the σ of the predictions along each, in units of the data's errors


def directions_fixed(deviations: Array, covariance: Array) -> float:
    """How many of a set's directions these data determine: Σ S²/(1 + S²), with S as in `profile`."""
    squares = np.linalg.svd(whitened(deviations, covariance), compute_uv=False) ** 2
    return float(np.sum(squares / (1 + squares)))


def profile(deviations: Array, residuals: Array, covariance: Array) -> Profile:
    """The Gaussian posterior of a linear model, as in ePump (arXiv:1806.07950).

    With H = 1 + AC⁻¹Aᵀ, the centre moves by H⁻¹AC⁻¹r and the deviations are multiplied by the symmetric root H^(−½).
    Both follow from AL⁻ᵀ = USVᵀ: the shift is U·S/(1 + S²)·VᵀL⁻¹r, and H^(−½) = 1 − A·pullback with
    pullback = L⁻ᵀV·(1 − (1 + S²)^(−½))/S·Uᵀ. Neither depends on the signs or rotations that the SVD chooses.
    """
    u, singular, v_transposed = np.linalg.svd(whitened(deviations, covariance), full_matrices=False)
    root = np.sqrt(1 + singular**2)
    shift = u @ (singular / root**2 * (v_transposed @ whitened(residuals, covariance)))
    damping = singular / (root * (1 + root))  # (1 − 1/root)/S, in a form that holds at S = 0
    pullback = whitened(np.eye(len(covariance)), covariance) @ (v_transposed.T * damping) @ u.T
    return Profile(shift, pullback, u, singular)


def finite_sample_root(found: Profile, probabilities: Array, is_sampled: Array) -> Array:
    """[deviation, deviation]: what replaces H^(−½) for replicas, which do not span all that could be true.

    Profiling is a ridge regression on the replicas, so it fits them better than it would the truth. With G = H⁻¹, the
    residual of replica k, were it left out, would be c_k = (1 − w_k)/(G_kk − w_k) times its own. The variance of a
    quantity with the deviations D is then DᵀMD, where

        M = G·diag(c²)·G + G − G²,

    and the second part is the noise of the data. This gives the root of M, among the directions that keep the mean.
    `is_sampled` [replica] is false for those made to have their source's covariance exactly, which have c = 1.
    """
    squares = found.strengths**2
    inverse = np.eye(len(probabilities)) - (found.seen * squares / (1 + squares)) @ found.seen.T
    factors = np.where(is_sampled, (1 - probabilities) / (inverse.diagonal() - probabilities), 1)
    variance = inverse + (inverse * (factors**2 - 1)) @ inverse
    centring = np.eye(len(probabilities)) - np.sqrt(np.outer(probabilities, probabilities))
    eigenvalues, vectors = np.linalg.eigh(centring @ variance @ centring)
    return np.asarray((vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T)


def reweighted(weights: Array, chi2_values: Array, power: float = 0) -> Array:
    """The weights times (χ²)^power · exp(−χ²/2), normalised.

    The power is 0 for the likelihood itself (Giele and Keller), and (points − 1)/2 in NNPDF's form.
    """
    from scipy.special import xlogy

    logarithms = np.log(weights) + xlogy(power, np.maximum(chi2_values, np.finfo(float).tiny)) - chi2_values / 2
    updated = np.maximum(np.exp(logarithms - logarithms.max()), _SMALLEST_WEIGHT)
    return np.asarray(updated / updated.sum())


def effective_replicas(weights: Array) -> float:
    """exp(−Σ w ln w): how many equally weighted replicas hold as much information."""
    return float(np.exp(-weights @ np.log(weights)))
