"""How faithful a reduced set is to its prior. Arrays are [member, point], member 0 first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partonlab import seeds
from partonlab.arrays import Array, ratio, rms, without_noise
from partonlab.statistics import moments
from partonlab.statistics.correlation import correlation_matrix
from partonlab.statistics.uncertainty import ErrorModel

MEASURES = ("mean", "sigma", "skewness", "kurtosis", "correlation")


@dataclass(frozen=True)
class Summary:
    """The statistics of one set at each point."""

    errors: ErrorModel
    values: Array

    def at(self, points: Array) -> "Summary":
        return Summary(self.errors, self.values[:, points])

    @cached_property
    def central(self) -> Array:
        return self.errors.central(self.values)

    @cached_property
    def sigma(self) -> Array:
        return self.errors.sigma(self.values)

    @cached_property
    def shape(self) -> tuple[Array, Array]:
        """Skewness and kurtosis; a Hessian set describes a Gaussian."""
        if not self.errors.is_monte_carlo:
            return np.zeros_like(self.sigma), np.full_like(self.sigma, 3)
        weights = self.errors.weights
        deviations = moments.centred(self.errors.core(self.values), weights)
        z = ratio(deviations, np.sqrt(moments.mean(deviations**2, weights)))
        squares = z * z
        return moments.mean(squares * z, weights), moments.mean(squares**2, weights)

    @cached_property
    def correlations(self) -> Array:
        """[pair of points]."""
        deviations = self.errors.deviations(self.values)
        return np.asarray(correlation_matrix(deviations, deviations)[~np.tri(len(self.sigma), dtype=bool)])


def errors_against(prior: Summary, reduced: Summary) -> Array:
    """RMS errors in the order of MEASURES: the mean's in units of σ, σ's relative, the others absolute."""
    differences = (
        ratio(reduced.central - prior.central, prior.sigma),
        ratio(reduced.sigma, prior.sigma) - 1,
        reduced.shape[0] - prior.shape[0],
        reduced.shape[1] - prior.shape[1],
        reduced.correlations - prior.correlations,
    )
    return without_noise(np.array([rms(difference) for difference in differences]), 1e3)


def random_subsets(prior: Summary, size: int, trials: int, seed: int) -> Iterator[Summary]:
    """Equally weighted draws of `size` replicas; none if the prior has too few replicas, or is a Hessian set."""
    count = prior.errors.count
    if not prior.errors.is_monte_carlo or not 2 <= size <= np.count_nonzero(prior.errors.probabilities):
        return
    rng = seeds.generator(seed, "random subsets", count, size)
    weights = prior.errors.weights
    for _ in range(trials):
        members = 1 + rng.choice(count, size, replace=weights is not None, p=weights)
        yield Summary(ErrorModel("replicas", size), prior.values[np.append(0, members)])


def random_subset_errors(prior: Summary, size: int, trials: int, seed: int) -> Array:
    """[16th, 50th or 84th percentile, measure] over random subsets of the prior's replicas; NaN if there are none."""
    errors = [errors_against(prior, subset) for subset in random_subsets(prior, size, trials, seed)]
    return np.percentile(errors, [16, 50, 84], axis=0) if errors else np.full((3, len(MEASURES)), np.nan)
