"""From the list of quantities to the problem that `cmc` and `weighted` solve."""

from dataclasses import dataclass, replace

import numpy as np

from partonlab.arrays import Array, evenly, rms
from partonlab.methods.compression.optimisers.kernel import error_kernel, sigma_features
from partonlab.methods.compression.quantities import series
from partonlab.methods.compression.quantities.measuring import Quantities, fitted_quantities
from partonlab.methods.compression.quantities.series import Family, Group
from partonlab.sets.definition import Definition

# The pairs among this many flavours and other quantities stand for all pairs.
_PAIRED_FLAVOURS = 480
_PAIRED_OTHERS = 120
# The importance of a mean, beside that of σ. The other quantities' means largely follow from the flavours'.
_FLAVOUR_MEANS = 0.4
_OBSERVABLE_MEANS = 1.0
_OTHER_MEANS = 0.1
# Beyond this kurtosis a few replicas decide a quantity's σ, which then costs more to keep than it is worth.
_HEAVY_TAILS = 4.0
# The groups nearest to what is measured, each with the error of σ beyond which it counts more than in proportion.
_WATCHED = {
    series.OBSERVABLES: 0.008,
    series.TOTALS: 0.008,
    series.JETS: 0.008,
    series.BOSONS: 0.008,
    series.BOSON_SHAPES: 0.015,
    series.COMBINATIONS: 0.015,
    series.LOW_FLAVOURS: 0.05,
}


def _spread_over(chosen: Array, count: int) -> Array:
    """Up to `count` of the positions where `chosen` [quantity] is true."""
    positions = np.flatnonzero(chosen)
    return positions[evenly(len(positions), count)] if len(positions) else positions


@dataclass(frozen=True)
class Problem:
    """The prior's replicas as an optimiser sees them."""

    quantities: Quantities
    z: Array  # [replica, quantity], in units of the prior's σ
    weights: Array  # [quantity]
    probabilities: Array  # [replica]
    second_moment: float  # the mean z² of a selection that has the prior's σ

    @staticmethod
    def of(definition: Definition, second_moment: float) -> "Problem":
        errors = definition.sources[0].errors
        quantities = fitted_quantities(definition, linearised=False)
        z = errors.core(quantities.values)
        kurtosis = errors.probabilities.astype(z.dtype) @ (z * z) ** 2
        discount = np.sqrt(np.maximum(kurtosis / _HEAVY_TAILS, 1))
        # Single flavours and the user's observables are wanted whatever their tails.
        discount[quantities.of(Family.FLAVOURS) | quantities.of(Family.OBSERVABLES)] = 1
        return Problem(quantities, z, quantities.weights / discount, errors.probabilities, second_moment)

    def stressing(self, group: Group, factor: float) -> "Problem":
        """With that many times the weight on one group."""
        return replace(self, weights=self.weights * np.where(self.quantities.within([group]), factor, 1))

    def kernel(self) -> Array:
        """K [replica, replica], as in `kernel.py`."""
        is_flavour = self.quantities.of(Family.FLAVOURS)
        paired = np.append(_spread_over(is_flavour, _PAIRED_FLAVOURS), _spread_over(~is_flavour, _PAIRED_OTHERS))
        skewed = np.flatnonzero(self.quantities.within([series.FLAVOURS]))
        is_observable = self.quantities.of(Family.OBSERVABLES)
        importance = np.select([is_flavour, is_observable], [_FLAVOUR_MEANS, _OBSERVABLE_MEANS], _OTHER_MEANS)
        mean_weights = self.weights * importance
        return error_kernel(self.z, self.weights, mean_weights, self.probabilities, self.second_moment, skewed, paired)

    def watched(self) -> Array:
        """[replica, quantity]: features whose mean over a selection, to the fourth power, adds to its error wᵀKw."""
        large_errors = np.zeros(len(self.weights))
        for group, error in _WATCHED.items():
            large_errors[self.quantities.within([group])] = error
        chosen = large_errors > 0
        factors = (self.weights[chosen] / large_errors[chosen] ** 2) ** 0.25
        return np.asarray(sigma_features(self.z[:, chosen], self.second_moment) * factors.astype(self.z.dtype))

    def largest_error(self, chosen: Array, weights: Array) -> float:
        """The RMS error of the mean (in σ) or of σ, whichever is larger, in the family where it is largest."""
        z = self.z[chosen]
        mean = weights @ z
        sigma = np.sqrt(weights @ (z - mean) ** 2)
        masks = [self.quantities.of(family) for family in self.quantities.families]
        return max(rms(errors[mask]) for mask in masks for errors in (mean, sigma - 1))
