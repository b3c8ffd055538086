"""Directions fitted to keep uncertainties, where a cut of principal components would only lose them.

Z [deviation, quantity] has a unit column z for each quantity, and w are the quantities' weights. Eigenvectors along
the rows of B [eigenvector, deviation] give a quantity |Bz| of its σ, and two quantities the covariance Bz·Bz′ in place
of z·z′. Orthonormal rows always fall short. So the rows are freed, and L-BFGS minimises

    ⟨e² + c·e⁴/(e² + e₀²)⟩_w  +  α ⟨(Bz·Bz′ − z·z′)²⟩_ww′  +  β |BBᵀ − 1|²/k  +  γ Σ max(0, s² − s_max²)²,

where e = |Bz| − 1, k is the number of rows, and s are B's singular values. The largest s is the stretch: nothing that
is linear in the PDFs can have its σ overestimated by a larger factor. In the basis of Z's principal components, with
variances Λ, the second term is |BΛBᵀ|² − 2|BΛ|² + |Λ|², so the matrix of all pairs is never needed.
"""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.optimisers.descent import minimum_of
from partonlab.methods.compression.optimisers.directions import with_fixed_signs
from partonlab.statistics import moments

LARGEST_STRETCH = 1.5  # s_max
# Errors beyond about e₀ count up to 1 + c times as much as their square, so that the worst case is looked after too.
_LARGE_ERROR = 0.05  # e₀
_LARGE_ERROR_WEIGHT = 8.0  # c
_COVARIANCE = 0.15  # α
_ORTHONORMALITY = 1e-4  # β
# γ is the first number, plus the second times the starting RMS error to the fourth power. It must hold against large
# errors, and any more would slow the fit. What little it leaves above s_max is then cut off.
_BEYOND_LARGEST = (0.01, 30.0)
# The fit has settled by this many steps. A large one stops after about this many multiplications.
_STEPS = 150
_WORK = 5e9
_LEAST_SKETCH = 600  # more than the independent directions in any prior's quantities
_LEAST_VARIANCE = 1e-9  # of a component that is more than rounding; all together have 1


@dataclass(frozen=True)
class Components:
    """The principal components of weighted quantities, the largest first."""

    axes: Array  # [component, deviation], orthonormal
    variances: Array  # [component]: Λ
    quantities: Array  # [component, quantity]: Z in this basis
    weights: Array  # [quantity]

    @staticmethod
    def of(quantities: Array, weights: Array, size: int = 0) -> "Components":
        """From Z and w, with enough components for `size` eigenvectors.

        Many deviations are first projected on the span of random sums of the quantities, which holds all the variance
        that matters.
        """
        amplitudes = np.sqrt(weights)
        count = max(_LEAST_SKETCH, 3 * size)
        if len(quantities) <= count:
            basis = np.eye(len(quantities))
        else:
            sums = np.random.default_rng(0).normal(size=(len(weights), count)) * amplitudes[:, None]
            basis, _ = np.linalg.qr((quantities @ sums.astype(np.float32)).astype(float))
        projected = basis.T.astype(np.float32) @ quantities
        weighted = projected * amplitudes
        variances, vectors = np.linalg.eigh(weighted @ weighted.T)
        kept = np.flatnonzero(variances > _LEAST_VARIANCE)[::-1]
        rotation = vectors[:, kept].T
        in_basis = rotation.astype(np.float32) @ projected
        return Components(rotation @ basis.T, variances[kept], in_basis, weights.astype(np.float32))


def _loss(rows: Array, quantities: Array, weights: Array, variances: Array, first_error: float) -> tuple[float, Array]:
    """The sum above and its gradient, for B = `rows` [eigenvector, component] .

    `first_error` is the RMS of e where the fit starts.
    """
    size = len(rows)
    bound = _BEYOND_LARGEST[0] + _BEYOND_LARGEST[1] * first_error**4
    images = rows.astype(np.float32) @ quantities
    lengths = np.maximum(moments.norms(images), 1e-6)
    errors = lengths.astype(float) - 1
    largeness = errors**2 / (errors**2 + _LARGE_ERROR**2)
    loss = float(weights @ (errors**2 * (1 + _LARGE_ERROR_WEIGHT * largeness)))
    by_length = weights * 2 * errors * (1 + _LARGE_ERROR_WEIGHT * largeness * (2 - largeness))
    gradient = ((images * (by_length / lengths).astype(np.float32)) @ quantities.T).astype(float)

    scaled = rows * variances
    covariance = scaled @ rows.T
    loss += _COVARIANCE * (np.sum(covariance**2) - 2 * np.sum(scaled**2) + np.sum(variances**2))
    gradient += 4 * _COVARIANCE * (covariance @ scaled - scaled * variances)

    # The last two terms are functions of the eigenvalues s² of BBᵀ.
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    excess = np.maximum(squares - LARGEST_STRETCH**2, 0)
    loss += _ORTHONORMALITY * np.sum((squares - 1) ** 2) / size + bound * np.sum(excess**2)
    slopes = 2 * _ORTHONORMALITY * (squares - 1) / size + 2 * bound * excess
    gradient += 2 * (vectors * slopes) @ vectors.T @ rows
    return loss, gradient


def _fit(components: Components, size: int) -> Array:
    """B [eigenvector, component], starting from the leading components."""
    # Components far down the list have too little variance to be worth mixing in.
    count = min(len(components.variances), 2 * size + 100)
    quantities = components.quantities[:count]
    variances = components.variances[:count]
    # The loss curves along a component as its variance. In these units it curves alike along all, and converges fast.
    units = (variances + variances[size - 1] / 2) ** -0.5
    first_error = float(np.sqrt(components.weights @ (moments.norms(quantities[:size]) - 1) ** 2))

    def objective(parameters: Array) -> tuple[float, Array]:
        loss, gradient = _loss(
            parameters.reshape(size, count) * units, quantities, components.weights, variances, first_error
        )
        return loss, (gradient * units).ravel()

    steps = int(np.clip(_WORK / (2 * size * quantities.size), _STEPS / 5, _STEPS))
    start = np.eye(size, count) / units
    options = {"maxiter": steps, "ftol": 0, "gtol": 0}
    found = minimum_of(objective, start.ravel(), options)
    return np.asarray(found.reshape(size, count) * units)


def fitted_directions(components: Components, size: int) -> Array:
    """B [eigenvector, deviation], the row that carries most variance first."""
    rank = len(components.variances)
    if size >= rank:
        # All the variance is kept as it is. Any further rows are orthogonal to it.
        basis, _ = np.linalg.qr(np.vstack([components.axes, np.eye(size - rank, components.axes.shape[1])]).T)
        return with_fixed_signs(basis.T)

    left, stretches, right = np.linalg.svd(_fit(components, size), full_matrices=False)
    rows = (left * np.minimum(stretches, LARGEST_STRETCH)) @ right
    # Rotating the rows among themselves changes no covariance. This makes them principal axes again.
    count = rows.shape[1]
    _, rotation = np.linalg.eigh((rows * components.variances[:count]) @ rows.T)
    return with_fixed_signs(rotation.T[::-1] @ rows @ components.axes[:count])


def stretch(directions: Array) -> float:
    """The largest factor by which these directions can overestimate the σ of anything linear in the PDFs."""
    return float(np.linalg.norm(directions, 2))
