"""A reduced set against its prior, on quantities at points that no optimiser saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, evenly, rms, without_noise
from partonlab.methods.compression.fidelity import Summary
from partonlab.methods.compression.quantities.measuring import Quantities, measure
from partonlab.methods.compression.quantities.series import Family
from partonlab.methods.compression.quantities.survey import JUDGED_SCALES, JUDGED_SQRTS, for_judging
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.lhapdf.layout import Domain
from partonlab.statistics import moments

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
