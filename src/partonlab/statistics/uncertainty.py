"""Central values and uncertainties for each of LHAPDF's error types, all at 1σ.

Arrays here hold every member of a set, member 0 first.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from partonlab.arrays import Array
from partonlab.statistics import moments

ONE_SIGMA = math.erf(1 / math.sqrt(2))


def to_one_sigma(confidence_percent: float) -> float:
    return 1 / NormalDist().inv_cdf((1 + confidence_percent / 100) / 2)


@dataclass(frozen=True)
class ErrorModel:
    """How the `count` members after member 0 express an uncertainty; later ones are variations."""

    kind: str  # replicas, hessian, symmhessian or unknown
    count: int
    to_one_sigma: float = 1.0  # multiplies Hessian errors, to undo their confidence level
    weights: Array | None = None

    @property
    def is_monte_carlo(self) -> bool:
        return self.kind == "replicas"

    @property
    def is_defined(self) -> bool:
        return self.kind != "unknown" and self.count > (self.is_monte_carlo and self.weights is None)

    @property
    def probabilities(self) -> Array:
        return moments.uniform(self.count) if self.weights is None else self.weights

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size."""
        return float(self.count if self.weights is None else 1 / np.sum(self.weights**2))

    def core(self, values: Array) -> Array:
        return values[1 : self.count + 1]

    def central(self, values: Array) -> Array:
        if self.is_monte_carlo and self.count:
            return moments.mean(self.core(values), self.weights)
        return np.asarray(values[0])

    def deviations(self, values: Array) -> Array:
        """D such that the covariance between any two points is DᵀD."""
        core = self.core(values)
        if not self.is_defined:
            return np.full_like(values[:1], np.nan)
        if self.kind == "hessian":
            return np.asarray((core[0::2] - core[1::2]) * (self.to_one_sigma / 2))
        if self.kind == "symmhessian":
            return np.asarray((core - values[0]) * self.to_one_sigma)
        deviations = moments.centred(core, self.weights)
        deviations *= self._amplitudes().reshape(-1, *[1] * (values.ndim - 1))
        return deviations

    def _amplitudes(self) -> Array:
        return np.sqrt(np.full(self.count, 1 / (self.count - 1)) if self.weights is None else self.weights)

    def displaced(self, directions: Array, members: int) -> Array:
        """The matrix that takes a set's members to central + directions @ deviations, row by row."""
        matrix = np.zeros((len(directions), members))
        core = matrix[:, 1 : self.count + 1]
        if self.is_monte_carlo:
            steps = directions * self._amplitudes()
            core[:] = steps + np.outer(1 - steps.sum(axis=1), self.probabilities)
            return matrix
        if self.kind == "hessian":
            core[:, 0::2], core[:, 1::2] = directions * self.to_one_sigma / 2, -directions * self.to_one_sigma / 2
        else:
            core[:] = directions * self.to_one_sigma
        matrix[:, 0] = 1 - core.sum(axis=1)
        return matrix

    def sigma(self, values: Array) -> Array:
        return moments.norms(self.deviations(values))

    def band(self, values: Array) -> tuple[Array, Array]:
        """The lower and upper ends of the 68% interval."""
        if self.is_defined and self.is_monte_carlo:
            levels = [(1 - ONE_SIGMA) / 2, (1 + ONE_SIGMA) / 2]
            low, high = moments.quantiles(self.core(values), levels, self.weights)
            return low, high
        if self.is_defined and self.kind == "hessian":
            shifts = (self.core(values) - values[0]).reshape(-1, 2, *values.shape[1:])
            down = moments.norms(np.minimum(shifts.min(axis=1), 0))
            up = moments.norms(np.maximum(shifts.max(axis=1), 0))
            return values[0] - self.to_one_sigma * down, values[0] + self.to_one_sigma * up
        central, sigma = self.central(values), self.sigma(values)
        return central - sigma, central + sigma
