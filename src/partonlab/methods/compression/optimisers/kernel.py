"""Selection as a quadratic problem.

Each replica gets a vector of features whose mean over a selection is, to first order, the error that the selection
makes. With z the replica's value of a quantity in units of the prior's σ, and γ the prior's skewness:

    mean          z
    σ             (z² − 1)/2
    skewness      z³ − 3z − (3/2)γz²,  centred
    correlation   z·z′ − ρ(z² + z′²)/2,  for each pair of quantities

With K [replica, replica] the Gram matrix of the features, the squared error of weights w (summing to one) is wᵀKw.
All is in single precision, which keeps K for 10,000 replicas in 0.4 GB.
"""

import numpy as np

from partonlab.arrays import Array

# The importance of each mean squared error, beside that of σ.
_SKEWNESS = 0.006
_CORRELATION = 0.24
_BLOCK = 1000  # rows of K made at a time


def sigma_features(z: Array, second_moment: float) -> Array:
    """[replica, quantity]. The selection's mean z² should be `second_moment`."""
    return np.asarray((z * z - second_moment) / 2)


def _skewness_features(z: Array, probabilities: Array) -> Array:
    """[replica, quantity], scaled down so that quantities with heavy tails do not drown the others."""
    skewness = probabilities @ (z * z * z)
    features = z * (z * z - 3 - 1.5 * skewness * z)
    features -= probabilities @ features
    return np.asarray(features / np.maximum(probabilities @ features**2, 1) ** 0.25)


def _correlation_factors(z: Array, probabilities: Array) -> tuple[Array, Array]:
    """L and R such that the Gram matrix of the correlations' features is (zzᵀ)² + LRᵀ, squared entry by entry.

    The features themselves, one for each pair of quantities, are too many to store. `z` must have unit variance.
    """
    squares = z * z
    rho = (z.T * probabilities) @ z
    cross = z * (z @ rho)
    from_squares = (squares @ rho**2 + squares * (rho**2).sum(axis=0)) / 2
    return np.hstack([from_squares - cross, squares]), np.hstack([squares, -cross])


def error_kernel(
    z: Array,
    weights: Array,
    mean_weights: Array,
    probabilities: Array,
    second_moment: float,
    skewed: Array,
    paired: Array,
) -> Array:
    """K, from `z` [replica, quantity] and the replicas' `probabilities`.

    Each quantity's σ counts with its `weights`, and its mean with its `mean_weights`. Skewness counts for the
    quantities at the positions `skewed`, and correlations for the pairs among `paired`.
    """
    probabilities = probabilities.astype(z.dtype)
    features = [
        z * np.sqrt(mean_weights).astype(z.dtype),
        sigma_features(z, second_moment) * np.sqrt(weights).astype(z.dtype),
        _skewness_features(z[:, skewed], probabilities) * (_SKEWNESS / max(1, len(skewed))) ** 0.5,
    ]
    unit = z[:, paired] / np.sqrt(probabilities @ z[:, paired] ** 2)
    left, right = _correlation_factors(unit, probabilities)
    pair_weight = _CORRELATION / len(paired) ** 2

    # K is symmetric, so each block of rows is made from the diagonal on.
    kernel = np.empty((len(z), len(z)), z.dtype)
    for start in range(0, len(z), _BLOCK):
        rows = slice(start, start + _BLOCK)
        rest = slice(start, None)
        block = pair_weight * ((unit[rows] @ unit[rest].T) ** 2 + left[rows] @ right[rest].T)
        for part in features:
            block += part[rows] @ part[rest].T
        kernel[rows, rest] = block
        kernel[rest, rows] = block.T
    return kernel
