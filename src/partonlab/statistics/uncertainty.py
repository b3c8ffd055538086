"""Central values and uncertainties for each of LHAPDF's error types, all at 1σ (arXiv:1412.7420, section 6).

Arrays here hold every member of a set along their first axis: member 0, then the core members, which express the
PDF uncertainty, then any variation members, which vary a parameter such as α_s.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from partonlab.arrays import Array
from partonlab.statistics import moments

ONE_SIGMA = math.erf(1 / math.sqrt(2))


def to_one_sigma(confidence_percent: float) -> float:
    """The factor that takes a Gaussian error at this confidence level to 1σ."""
    return 1 / NormalDist().inv_cdf((1 + confidence_percent / 100) / 2)


def _members_of(parameter: str) -> int:
    """LHAPDF gives a parameter two members, or one if it is marked as one-sided (#) or mirrored ($)."""
    return 1 if parameter.startswith(("#", "$")) else 2


def count_variation_members(variations: Sequence[str]) -> int:
    return sum(_members_of(parameter) for variation in variations for parameter in variation.split("*"))


class Estimate(NamedTuple):
    """What tables and bands show of a quantity."""

    central: Array
    sigma: Array
    low: Array  # the ends of the 68% interval
    high: Array


@dataclass(frozen=True)
class ErrorModel:
    """How a set's members express its uncertainty."""

    kind: str  # replicas, hessian, symmhessian or unknown
    count: int  # of core members
    to_one_sigma: float = 1.0  # multiplies Hessian errors, to undo their confidence level
    weights: Array | None = None  # of replicas, summing to one; None for equal ones
    variations: tuple[str, ...] = ()  # what follows each + in ErrorType: ("as",) for replicas+as

    @property
    def is_monte_carlo(self) -> bool:
        return self.kind == "replicas"

    @property
    def is_defined(self) -> bool:
        """Whether there is an uncertainty. The divisor N − 1 of equally weighted replicas needs two of them."""
        fewest = 2 if self.is_monte_carlo and self.weights is None else 1
        return self.kind != "unknown" and self.count >= fewest

    @property
    def members(self) -> int:
        return 1 + self.count + count_variation_members(self.variations)

    @property
    def directions(self) -> int:
        """The number of rows of `deviations`: one for each replica or eigenvector."""
        return self.count // 2 if self.kind == "hessian" else self.count

    @property
    def probabilities(self) -> Array:
        return moments.uniform(self.count) if self.weights is None else self.weights

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size, 1/Σw²."""
        return float(self.count if self.weights is None else 1 / np.sum(self.weights**2))

    def core(self, values: Array) -> Array:
        """The rows of `values` [member, …] that are replicas or error members."""
        return values[1 : self.count + 1]

    def central(self, values: Array) -> Array:
        """The mean of the replicas, or else member 0."""
        if self.is_monte_carlo and self.count:
            return moments.mean(self.core(values), self.weights)
        return np.asarray(values[0])

    def deviations(self, values: Array) -> Array:
        """D [direction, …], such that the covariance between any two points is DᵀD.

        Its rows are (f_k − μ)/√(N − 1) for replicas, √w_k (f_k − μ) for weighted ones, f_k − f₀ for a symmetric
        Hessian set, and (f_j⁺ − f_j⁻)/2 for an asymmetric one. They are NaN if the set has no uncertainty.
        """
        core = self.core(values)
        if not self.is_defined:
            return np.full_like(values[:1], np.nan)
        if self.kind == "hessian":
            return np.asarray((core[0::2] - core[1::2]) * (self.to_one_sigma / 2))
        if self.kind == "symmhessian":
            return np.asarray((core - values[0]) * self.to_one_sigma)
        deviations = moments.centred(core, self.weights)
        along_members = (-1, *[1] * (values.ndim - 1))
        deviations *= self.amplitudes().reshape(along_members)
        return deviations

    def amplitudes(self) -> Array:
        """[replica]: the factor of each replica's row in `deviations`."""
        if self.weights is None:
            return np.full(self.count, math.sqrt(1 / (self.count - 1)))
        return np.asarray(np.sqrt(self.weights))

    def centre_row(self, members: int) -> Array:
        """[member]: the combination of members that is the central value."""
        row = np.zeros(members)
        if self.is_monte_carlo and self.count:
            row[1 : self.count + 1] = self.probabilities
        else:
            row[0] = 1
        return row

    def displaced(self, directions: Array, members: int) -> Array:
        """[row, member]: the matrix that takes a set's members to central + directions @ deviations.

        `directions` is [row, direction].
        """
        matrix = np.zeros((len(directions), members))
        core = matrix[:, 1 : self.count + 1]
        if self.is_monte_carlo:
            steps = directions * self.amplitudes()
            # What the steps leave of a total of one goes to the mean.
            core[:] = steps + np.outer(1 - steps.sum(axis=1), self.probabilities)
            return matrix
        if self.kind == "hessian":
            core[:, 0::2] = directions * self.to_one_sigma / 2
            core[:, 1::2] = -directions * self.to_one_sigma / 2
        else:
            core[:] = directions * self.to_one_sigma
        matrix[:, 0] = 1 - core.sum(axis=1)
        return matrix

    def sigma(self, values: Array) -> Array:
        """The symmetric PDF uncertainty: LHAPDF's `errsymm_pdf`."""
        return moments.norms(self.deviations(values))

    def reaches_zero(self, values: Array) -> Array:
        """Whether a quantity has either sign within its uncertainty. A ratio to it then has no mean and no σ.

        Replicas show that themselves. A Hessian set stands for a Gaussian, of which 2σ counts.
        """
        members = self.core(values) if self.is_monte_carlo and self.count else values[: self.count + 1]
        has_both_signs = (members.min(axis=0) < 0) & (members.max(axis=0) > 0)
        return np.asarray(
            has_both_signs if self.is_monte_carlo else has_both_signs | (np.abs(values[0]) < 2 * self.sigma(values))
        )

    def median(self, values: Array) -> Array:
        """That of the replicas, or else member 0."""
        if self.is_monte_carlo and self.count:
            return np.asarray(moments.quantiles(self.core(values), [0.5], self.weights)[0])
        return np.asarray(values[0])

    def pdf_errors(self, values: Array) -> tuple[Array, Array]:
        """The PDF uncertainty downwards and upwards: LHAPDF's `errminus_pdf` and `errplus_pdf`.

        Both are σ, except for an asymmetric Hessian set: up = √Σ_j max(f_j⁺ − f₀, f_j⁻ − f₀, 0)², and likewise down.
        """
        if not (self.is_defined and self.kind == "hessian"):
            sigma = self.sigma(values)
            return sigma, sigma
        shifts = (self.core(values) - values[0]).reshape(-1, 2, *values.shape[1:])  # [eigenvector, + or −, …]
        down = moments.norms(np.minimum(shifts.min(axis=1), 0))
        up = moments.norms(np.maximum(shifts.max(axis=1), 0))
        return self.to_one_sigma * down, self.to_one_sigma * up

    def band(self, values: Array) -> tuple[Array, Array]:
        """The lower and upper ends of the 68% interval of the PDF uncertainty."""
        if self.is_defined and self.is_monte_carlo:
            levels = [(1 - ONE_SIGMA) / 2, (1 + ONE_SIGMA) / 2]
            low, high = moments.quantiles(self.core(values), levels, self.weights)
            return low, high
        central = self.central(values)
        down, up = self.pdf_errors(values)
        return central - down, central + up

    def summary(self, values: Array, has_no_mean: Array | bool = False) -> Estimate:
        """The central value, σ and 68% interval. Where there is no mean, the median stands in and σ is NaN.

        Replicas still have their interval there. A Hessian set's comes from a linear formula, and is NaN too.
        """
        low, high = self.band(values)
        central = self.central(values)
        sigma = self.sigma(values)
        if not np.any(has_no_mean):
            return Estimate(central, sigma, low, high)
        if not self.is_monte_carlo:
            low, high = np.where(has_no_mean, np.nan, [low, high])
        return Estimate(
            np.where(has_no_mean, self.median(values), central), np.where(has_no_mean, np.nan, sigma), low, high
        )

    def variation_errors(self, values: Array) -> tuple[Array, Array]:
        """The uncertainty from α_s and any other parameter, downwards and upwards; zero if the set varies none.

        As in LHAPDF, each variation gives the envelope of its members about the central value, the envelopes add in
        quadrature, and the set's confidence level applies to them too.
        """
        central = self.central(values)
        down_squared = np.zeros_like(central)
        up_squared = np.zeros_like(central)
        member = self.count + 1
        for variation in self.variations:
            shifts = [np.zeros_like(central)]
            for parameter in variation.split("*"):
                own = values[member : member + _members_of(parameter)] - central
                member += len(own)
                shifts += [*own, *-own] if parameter.startswith("$") else [*own]
            down_squared += np.min(shifts, axis=0) ** 2
            up_squared += np.max(shifts, axis=0) ** 2
        return self.to_one_sigma * np.sqrt(down_squared), self.to_one_sigma * np.sqrt(up_squared)

    def total_errors(self, values: Array) -> tuple[Array, Array]:
        """The PDF and the variations' uncertainties in quadrature: LHAPDF's `errminus` and `errplus`."""
        pdf_down, pdf_up = self.pdf_errors(values)
        variation_down, variation_up = self.variation_errors(values)
        return np.hypot(pdf_down, variation_down), np.hypot(pdf_up, variation_up)

    def variation_columns(self, values: Array) -> dict[str, Array]:
        """What a table adds beside σ for a set with variations; nothing for any other.

        `sigma_alphas` is LHAPDF's `err_par` (it is `sigma_parameters` if more than α_s varies), and `sigma_total` its
        `errsymm`. Each is the mean of the errors downwards and upwards.
        """
        if not self.variations:
            return {}
        name = "sigma_alphas" if self.variations == ("as",) else "sigma_parameters"
        return {
            name: np.mean(self.variation_errors(values), axis=0),
            "sigma_total": np.mean(self.total_errors(values), axis=0),
        }
