"""Measured values with their covariance, wherever they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.bins import Dimension
from partonlab.errors import InputError

# Below this share of the largest eigenvalue of the correlation matrix, χ² would measure rounding.
_SINGULAR = 1e-13
_UNMEASURED = 1e6  # a variance, in units of σ²


@dataclass(frozen=True)
class Part:
    """One of the tables that were joined."""

    name: str
    points: int
    dimensions: tuple[Dimension, ...]  # the variables of its bins
    quantity: str = ""  # what is measured, with its units, if the table says


@dataclass(frozen=True)
class Systematic:
    """A fully correlated uncertainty."""

    shifts: Array  # [point], at +1σ
    scales: Array  # [point]: whether it is multiplicative there, and so is really a share of the true value


@dataclass(frozen=True)
class Data:
    holds_only_numbers = True  # so a run need not search its hundreds of systematics for sets

    values: Array  # [point]
    remainder: Array  # [point, point]: the covariance from all but the fully correlated systematics
    parts: tuple[Part, ...]
    reading: tuple[str, ...]  # sentences on how they were read
    correlated: Mapping[str, Systematic] = field(default_factory=dict)  # by name
    shared: frozenset[str] = frozenset()  # those of them that are one with any of that name in other data
    scaling_variance: Array | float = 0  # [point]: the multiplicative part of the remainder's diagonal
    fixed_sums: tuple[Array, ...] = ()  # for each normalised distribution, the w [point] for which w·values is fixed
    dropped: tuple[int, ...] = ()  # the points of those that the experiment left out of its matrix
    variables: Mapping[str, Array] = field(default_factory=dict)  # [point], by the names that cuts have for them
    is_kept: Array | None = None  # [point before the cuts]

    @property
    def numbers(self) -> Array:
        """[point]: from 1, as they were before any cuts."""
        return 1 + (np.arange(len(self.values)) if self.is_kept is None else np.flatnonzero(self.is_kept))

    def selected(self, is_kept: Array) -> "Data":
        """With only these points. A normalised distribution that loses one no longer has a fixed sum."""
        parts = []
        for part, span in self.spans():
            own = np.flatnonzero(is_kept[span])
            dimensions = tuple(dimension.selected(own) for dimension in part.dimensions)
            parts += [replace(part, points=len(own), dimensions=dimensions)] if len(own) else []
        return replace(
            self,
            values=self.values[is_kept],
            remainder=self.remainder[np.ix_(is_kept, is_kept)],
            parts=tuple(parts),
            correlated={
                name: Systematic(each.shifts[is_kept], each.scales[is_kept])
                for name, each in self.correlated.items()
                if each.shifts[is_kept].any()
            },
            scaling_variance=np.broadcast_to(self.scaling_variance, len(is_kept))[is_kept],
            fixed_sums=tuple(weights[is_kept] for weights in self.fixed_sums if not weights[~is_kept].any()),
            dropped=tuple(int(is_kept[:point].sum()) for point in self.dropped if is_kept[point]),
            variables={name: values[is_kept] for name, values in self.variables.items()},
            is_kept=is_kept,
        )

    @property
    def systematics(self) -> Array:
        """[correlated systematic, point]: their shifts."""
        return np.reshape([each.shifts for each in self.correlated.values()], (-1, len(self.values)))

    @cached_property
    def covariance(self) -> Array:
        """[point, point]."""
        return np.asarray(self.remainder + self.systematics.T @ self.systematics)

    def with_t0(self, prediction: Array) -> "Data":
        """With each multiplicative uncertainty as a share of `prediction` [point], and not of the measured value.

        Otherwise points that fluctuate down get smaller errors, and pull a fit down (arXiv:0912.2276).
        """
        factors = np.divide(prediction, self.values, out=np.ones_like(self.values), where=self.values != 0)
        correlated = {
            name: replace(each, shifts=each.shifts * np.where(each.scales, factors, 1))
            for name, each in self.correlated.items()
        }
        variance = self.scaling_variance * factors**2
        remainder = self.remainder + np.diag(variance - self.scaling_variance)
        return replace(self, remainder=remainder, correlated=correlated, scaling_variance=variance)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.values) - len(self.fixed_sums)

    @property
    def invertible_covariance(self) -> Array:
        """What χ² takes. A fixed sum measures nothing, so one direction gets a variance that leaves it out.

        That is the null direction of the correlations or, where the experiment has dropped a point, that point.
        """
        covariance = self.covariance
        for weights in self.fixed_sums:
            is_dropped = np.isin(np.arange(len(weights)), self.dropped) & (weights != 0)
            unit = 1.0 * is_dropped if is_dropped.any() else self.sigma * weights
            direction = self.sigma * unit / np.linalg.norm(unit)
            covariance = covariance + _UNMEASURED * np.outer(direction, direction)
        return covariance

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
    if len(several) == 1:
        return several[0]
    values = np.concatenate([data.values for data in several])
    points = len(values)
    require_few_points(points)
    remainder = np.zeros((points, points))
    scaling_variance = np.zeros(points)
    correlated: dict[str, Systematic] = {}
    sums = []
    dropped: list[int] = []
    for number, (data, span) in enumerate(zip(several, spans([len(data.values) for data in several]), strict=True), 1):
        remainder[span, span] = data.remainder
        scaling_variance[span] = data.scaling_variance
        for name, own in data.correlated.items():
            key = name if name in data.shared else f"{name} (data {number})"
            whole = correlated.setdefault(key, Systematic(np.zeros(points), np.zeros(points, bool)))
            whole.shifts[span] = own.shifts
            whole.scales[span] = own.scales
        sums += [np.pad(weights, (span.start, points - span.stop)) for weights in data.fixed_sums]
        dropped += [span.start + point for point in data.dropped]
    return Data(
        values,
        remainder,
        parts=tuple(part for data in several for part in data.parts),
        reading=tuple(sentence for data in several for sentence in data.reading),
        correlated=correlated,
        shared=frozenset().union(*(data.shared for data in several)),
        scaling_variance=scaling_variance,
        fixed_sums=tuple(sums),
        dropped=tuple(dropped),
        variables=common_variables([data.variables for data in several]),
    )


def common_variables(several: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Those that all of them have, joined."""
    names = [name for name in several[0] if all(name in own for own in several)]
    return {name: np.concatenate([own[name] for own in several]) for name in names}


def require_positive_definite(data: Data, origin: str, rounding: Array | float = 0) -> None:
    """Refuse a covariance that is not, or that `rounding` [point, point] alone could have made so.

    `origin` names the files that it comes from. Errors δ of the entries move the eigenvalue with the vector v by vᵀδv.
    """
    variances = data.covariance.diagonal()
    if (variances <= 0).any():
        raise InputError(
            f"The covariance from {origin} is not positive definite: point {np.argmin(variances) + 1} has no "
            "uncertainty."
        )
    scale = np.sqrt(np.outer(variances, variances))
    eigenvalues, vectors = np.linalg.eigh(data.invertible_covariance / scale)
    terms = np.abs(np.outer(vectors[:, 0], vectors[:, 0])) * rounding / scale
    # The most that rounding can do or, for many entries, three times what it typically does.
    doubt = min(terms.sum(), 3 * np.sqrt(2 / 3 * np.sum(terms**2)))
    if eigenvalues[0] < max(doubt, _SINGULAR * eigenvalues[-1]):
        digits = f", and the rounding of its digits moves that by {doubt:.1g}" if eigenvalues[0] > _SINGULAR else ""
        raise InputError(
            f"The covariance from {origin} is not positive definite, as far as can be told: as correlations it has the "
            f"eigenvalue {round(eigenvalues[0], 10) + 0:.3g}{digits}. That happens when every uncertainty is "
            "correlated, or when a matrix has too few digits. If this is a normalised distribution, give the edges of "
            "its bins."
        )
