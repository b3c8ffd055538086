"""Measured values with their covariance, wherever they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError

# Below this eigenvalue of the correlation matrix, χ² would measure rounding.
_SINGULAR = 1e-12


@dataclass(frozen=True)
class Part:
    """One of the tables that were joined."""

    name: str
    points: int
    dimensions: tuple[Dimension, ...]  # the variables in which it gives the edges of its bins
    quantity: str = ""  # what is measured, with its units, if the table says


@dataclass(frozen=True)
class Data:
    values: Array  # [point]
    covariance: Array  # [point, point]
    parts: tuple[Part, ...]
    treatment: str  # how the uncertainties were taken, for captions
    # Systematics that other data may share, by name: the shift of each point. They are in `covariance` already.
    shared: Mapping[str, Array] = field(default_factory=dict)

    @property
    def sigma(self) -> Array:
        return np.asarray(np.sqrt(self.covariance.diagonal()))

    def spans(self) -> list[tuple[Part, slice]]:
        """Each part, and which points are its own."""
        return list(zip(self.parts, spans([part.points for part in self.parts]), strict=True))


def spans(sizes: Sequence[int]) -> list[slice]:
    """Where each of several things of these sizes lies, once they are joined."""
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def require_few_points(points: int) -> None:
    if points > limits.MATRIX_SIDE:
        raise InputError(f"The data have {points:,} points together, and the limit is {limits.MATRIX_SIDE:,}.")


def joined(several: Sequence[Data]) -> Data:
    """One after the other. They are independent, but for the systematics that they share by name."""
    values = np.concatenate([data.values for data in several])
    require_few_points(len(values))
    placed = list(zip(several, spans([len(data.values) for data in several]), strict=True))
    covariance = np.zeros((len(values), len(values)))
    shared: dict[str, Array] = {}
    for data, span in placed:
        covariance[span, span] = data.covariance
        for name, shifts in data.shared.items():
            shared.setdefault(name, np.zeros(len(values)))[span] = shifts
    for (first, rows), (second, columns) in combinations(placed, 2):
        for name in sorted(first.shared.keys() & second.shared.keys()):
            covariance[rows, columns] += np.outer(first.shared[name], second.shared[name])
        covariance[columns, rows] = covariance[rows, columns].T
    parts = tuple(part for data in several for part in data.parts)
    return Data(values, covariance, parts, "; ".join(dict.fromkeys(data.treatment for data in several)), shared)


def require_positive_definite(covariance: Array, origin: str) -> None:
    """`origin` names the files that the covariance comes from."""
    variances = covariance.diagonal()
    if (variances <= 0).any():
        raise InputError(
            f"The covariance from {origin} is not positive definite: point {np.argmin(variances) + 1} has no "
            "uncertainty."
        )
    lowest = np.linalg.eigvalsh(covariance / np.sqrt(np.outer(variances, variances)))[0]
    if lowest < _SINGULAR:
        raise InputError(
            f"The covariance from {origin} is not positive definite: as correlations it has the eigenvalue "
            f"{round(lowest, 10) + 0:.3g}. That happens when every uncertainty is correlated, when a matrix was "
            "rounded, and for a normalised distribution, from which one bin must be left out."
        )
