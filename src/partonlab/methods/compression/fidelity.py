"""How faithful a reduced set is to its prior. Arrays are [member, point], member 0 first."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from partonlab import memo, seeds
from partonlab.arrays import Array, evenly, ratio, rms, without_noise
from partonlab.methods.compression.families import Family
from partonlab.methods.compression.quantities import JUDGED_SCALES, JUDGED_SQRTS, Quantities, for_judging, measure
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.lhapdf.interpolation import Domain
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


# --- A reduced set against its prior, on quantities at points that no optimiser saw.


_CORRELATED_QUANTITIES = 600  # their pairs stand for all pairs
_INTERVAL = [0.025, 0.975]


def cleaned(errors: Array) -> Array:
    """Errors of a billionth are rounding, which would differ from one processor to another."""
    return without_noise(errors, 1e3)


class Errors(NamedTuple):
    """The root mean square and the largest size of some errors."""

    rms: float
    worst: float

    @staticmethod
    def of(errors: Array) -> "Errors":
        """An error that is not a number, as where a member's denominator is zero, is the worst there can be."""
        sizes = np.where(np.isnan(errors), np.inf, np.abs(errors))
        return Errors(rms(sizes), float(sizes.max())) if len(sizes) else Errors(np.nan, np.nan)


def interval_ends(summary: Summary) -> Array:
    """[lower or upper, quantity]: the central 95% of a Monte Carlo set's replicas."""
    return moments.quantiles(summary.errors.core(summary.values), _INTERVAL, summary.errors.weights)


def below_lhapdf(prior: Summary, sigma: Array) -> Array | None:
    """[quantity]: the share by which `sigma` falls short of LHAPDF's `errsymm`; None unless the prior is asymmetric.

    LHAPDF quotes the mean of the errors up and down, which is never below the symmetric formula's σ.
    """
    if prior.errors.kind != "hessian":
        return None
    return cleaned(1 - sigma / np.mean(prior.errors.pdf_errors(prior.values), axis=0))


@dataclass(frozen=True)
class Judgement:
    """The values [member, quantity] of both sets are in units of the prior's σ, about the prior's centre."""

    quantities: Quantities
    prior: Summary
    reduced: Summary

    @staticmethod
    def of(quantities: Quantities, prior: PdfSet, reduced: PdfSet) -> "Judgement":
        """`quantities` are the prior's."""
        values = quantities.values_for(reduced)
        return Judgement(quantities, Summary(prior.errors, quantities.values), Summary(reduced.errors, values))

    @cached_property
    def sigma_errors(self) -> Array:
        """[quantity]: σ over the prior's σ, less one."""
        return cleaned(self.reduced.sigma - 1)

    @cached_property
    def shifts(self) -> Array:
        """[quantity]: the central value less the prior's, in units of the prior's σ."""
        return cleaned(self.reduced.central)

    @cached_property
    def correlation_errors(self) -> Errors:
        """Absolute, over the pairs among quantities spread evenly over the list."""
        chosen = evenly(len(self.shifts), _CORRELATED_QUANTITIES)
        # A quantity whose σ is lost is no longer correlated with anything.
        correlations = np.nan_to_num(self.reduced.at(chosen).correlations)
        return Errors.of(cleaned(correlations - self.prior.at(chosen).correlations))

    def part(self, subject: Hashable) -> tuple[Summary, Summary]:
        """The prior and the reduced set, for the quantities of the series with this subject."""
        chosen = self.quantities.about(subject)
        return self.prior.at(chosen), self.reduced.at(chosen)

    def flavours_at(self, q: float) -> tuple[Summary, Summary]:
        """The same for the flavours at one of the scales at which they were judged."""
        scans = self.quantities.survey.slices
        return self.part(next(scan for scan in scans if scan.group.family is Family.FLAVOURS and scan.q == q))

    def by_family(self, errors: Array) -> dict[Family, Errors]:
        """Of `errors` [quantity], for each family that the prior has."""
        return {family: Errors.of(errors[self.quantities.of(family)]) for family in self.quantities.families}


def judged_quantities(
    prior: PdfSet,
    domain: Domain,
    scales: Sequence[float] | None = None,
    sqrts: float = JUDGED_SQRTS,
    observables: Sequence[Observable] = (),
    extrapolate: bool = False,
) -> Quantities:
    """The prior's values within `domain`. They are remembered, so that all its reductions share them."""
    if scales is None:
        scales = np.unique(np.clip(JUDGED_SCALES, domain.qmin, domain.qmax)).tolist()
    survey = for_judging(prior, domain, scales, sqrts)
    key = ("judged", prior.fingerprint, survey, _names(observables), extrapolate)
    return memo.results.remember(key, lambda: measure(prior, survey, observables, extrapolate))


def _names(observables: Sequence[Observable]) -> tuple[tuple[str, str], ...]:
    return tuple((observable.fingerprint, observable.label) for observable in observables)


def judge(
    reduced: PdfSet,
    prior: PdfSet,
    scales: Sequence[float] | None = None,
    sqrts: float = JUDGED_SQRTS,
    observables: Sequence[Observable] = (),
    extrapolate: bool = False,
) -> Judgement:
    """Over the range that both sets cover. `scales` are those of the flavours; by default JUDGED_SCALES."""
    observables = [observable.on([prior, reduced], extrapolate) for observable in observables]
    extrapolate = extrapolate and bool(observables)  # the survey itself stays inside the range
    domain = Domain.common([prior.domain, reduced.domain])
    quantities = judged_quantities(prior, domain, scales, sqrts, observables, extrapolate)
    key = ("judged", prior.fingerprint, reduced.fingerprint, quantities.survey, _names(observables), extrapolate)
    return memo.results.remember(key, lambda: Judgement.of(quantities, prior, reduced))
