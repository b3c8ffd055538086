"""Selection as a quadratic problem.

Each replica gets a vector of features whose weighted mean is, to first order, the error that a
selection makes in every mean, σ, skewness, kurtosis and correlation. With K the Gram matrix of the
features, the squared error of weights w (summing to one) is wᵀKw.
"""

import numpy as np

from partonlab.arrays import Array

# The importance of each mean squared error, relative to that of the mean in units of σ.
_SIGMA, _SHAPE, _CORRELATION = 1.0, 0.01, 0.5
# All the bins of favoured observables together count this many times as much as the PDFs.
_FAVOUR = 10.0
_BLOCK = 1000


def _unit(features: Array, probabilities: Array) -> Array:
    """Centred, and scaled so that points with heavy tails do not drown the others."""
    features = features - probabilities @ features
    return np.asarray(features / np.sqrt(np.maximum(probabilities @ features**2, 1)))


def error_kernel(z: Array, probabilities: Array, second_moment: float, favoured: Array | None = None) -> Array:
    """`z` is [replica, point] in units of the prior's σ. The selection's mean z² should be `second_moment`."""
    points, squares = z.shape[1], z * z
    variance = probabilities @ squares
    skewness, kurtosis = probabilities @ (squares * z), probabilities @ squares**2
    features = [
        z,
        _SIGMA**0.5 * (squares - second_moment) / 2,
        _SHAPE**0.5 * _unit(z * (squares - 3 - 1.5 * skewness * z), probabilities),
        _SHAPE**0.5 * _unit(squares * (squares - 2 * kurtosis) - 4 * skewness * z, probabilities),
    ]
    if favoured is not None:
        scale = (_FAVOUR * points / favoured.shape[1]) ** 0.5
        features += [scale * favoured, scale * (favoured**2 - second_moment) / 2]
    moments = np.concatenate(features, axis=1) / points**0.5
    del features

    # The features of correlations, z_p z_q − ρ_pq (z_p² + z_q²)/2, are too many to store,
    # but their Gram matrix is (z·z′)² plus terms that are bilinear in vectors of one index.
    z, squares = z / np.sqrt(variance), squares / variance
    rho = (z.T * probabilities) @ z
    bilinear = (squares @ rho**2 + squares * (rho**2).sum(axis=0)) / 2 - z * (z @ rho)
    left, right = np.hstack([bilinear, squares]), np.hstack([squares, -z * (z @ rho)])
    kernel = np.empty((len(z), len(z)))
    for start in range(0, len(z), _BLOCK):
        rows, rest = slice(start, start + _BLOCK), slice(start, None)
        correlations = (z[rows] @ z[rest].T) ** 2 + left[rows] @ right[rest].T
        kernel[rows, rest] = moments[rows] @ moments[rest].T + _CORRELATION / points**2 * correlations
        kernel[rest, rows] = kernel[rows, rest].T
    return kernel
