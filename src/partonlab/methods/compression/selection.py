"""What `cmc` and `weighted` share: the choice of replicas as a quadratic problem, and the search over swaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from partonlab.arrays import Array, evenly, rms
from partonlab.methods.compression import families
from partonlab.methods.compression.families import Family, Group
from partonlab.methods.compression.quantities import Quantities, fitted_quantities
from partonlab.sets.definition import Definition
from partonlab.statistics import moments

# --- Selection as a quadratic problem.
#
# Each replica gets a vector of features whose mean over a selection is, to first order, the error that the selection
# makes. With z the replica's value of a quantity in units of the prior's σ, and γ the prior's skewness:
#
#     mean          z
#     σ             (z² − 1)/2
#     skewness      z³ − 3z − (3/2)γz²,  centred
#     quantile z_p  (θ(z_p − z) − p)/φ_p,  with the step θ smoothed, and φ_p a Gaussian's density there
#     correlation   z·z′ − ρ(z² + z′²)/2,  for each pair of quantities
#
# With K [replica, replica] the Gram matrix of the features, the squared error of weights w (summing to one) is wᵀKw.
# All is in single precision, which keeps K for 10,000 replicas in 0.4 GB.


# The importance of each mean squared error, beside that of σ.
_SKEWNESS = 0.006
_CORRELATION = 0.24
_QUANTILES = {0.025: 0.008, 0.16: 0.035, 0.84: 0.035, 0.975: 0.008}
_STEP_WIDTH = 0.1  # in σ. A sharp step would fit the quantiles at the sampled points alone.
_BLOCK = 1000  # rows of K made at a time


def sigma_features(z: Array, second_moment: float) -> Array:
    """[replica, quantity]. The selection's mean z² should be `second_moment`."""
    return np.asarray((z * z - second_moment) / 2)


def _skewness_features(z: Array, probabilities: Array) -> Array:
    """[replica, quantity], scaled down so that quantities with heavy tails do not drown the others."""
    skewness = probabilities @ (z * z * z)
    features = z * (z * z - 3 - 1.5 * skewness * z)
    features -= probabilities @ features
    return np.asarray(features / np.maximum(probabilities @ features**2, 1) ** 0.25)


def quantile_features(z: Array, weights: Array | None, size: int) -> Array:
    """[replica, level and quantity], for a selection of `size` replicas, each with its importance."""
    features = []
    for (level, importance), end in zip(_QUANTILES.items(), moments.quantiles(z, [*_QUANTILES], weights), strict=True):
        is_below = (1 + np.tanh((end - z) / (2 * _STEP_WIDTH))) / 2
        # The quantile p of n values has a share p + (½ − p)/n of them below it.
        excess = is_below - moments.mean(is_below, weights) - (0.5 - level) / size
        density = NormalDist().pdf(NormalDist().inv_cdf(level))
        features.append(excess / density * (importance / max(1, z.shape[1])) ** 0.5)
    return np.hstack(features, dtype=z.dtype)


def _correlation_factors(z: Array, probabilities: Array) -> tuple[Array, Array]:
    """L and R such that the Gram matrix of the correlations' features is (zzᵀ)² + LRᵀ, squared entry by entry.

    The features themselves, one for each pair of quantities, are too many to store. `z` must have unit variance.
    """
    squares = z * z
    rho = (z.T * probabilities) @ z
    cross = z * (z @ rho)
    from_squares = (squares @ rho**2 + squares * (rho**2).sum(axis=0)) / 2
    return np.hstack([from_squares - cross, squares]), np.hstack([squares, -cross])


def error_kernel(
    z: Array,
    weights: Array,
    mean_weights: Array,
    probabilities: Array,
    second_moment: float,
    skewed: Array,
    paired: Array,
    more_features: Sequence[Array] = (),
) -> Array:
    """K, from `z` [replica, quantity] and the replicas' `probabilities`.

    Each quantity's σ counts with its `weights`, and its mean with its `mean_weights`. Skewness counts for the
    quantities at the positions `skewed`, and correlations for the pairs among `paired`.
    """
    probabilities = probabilities.astype(z.dtype)
    features = [
        z * np.sqrt(mean_weights).astype(z.dtype),
        sigma_features(z, second_moment) * np.sqrt(weights).astype(z.dtype),
        _skewness_features(z[:, skewed], probabilities) * (_SKEWNESS / max(1, len(skewed))) ** 0.5,
        *more_features,
    ]
    unit = z[:, paired] / np.sqrt(probabilities @ z[:, paired] ** 2)
    left, right = _correlation_factors(unit, probabilities)
    pair_weight = _CORRELATION / len(paired) ** 2

    # K is symmetric, so each block of rows is made from the diagonal on.
    kernel = np.empty((len(z), len(z)), z.dtype)
    for start in range(0, len(z), _BLOCK):
        rows = slice(start, start + _BLOCK)
        rest = slice(start, None)
        block = pair_weight * ((unit[rows] @ unit[rest].T) ** 2 + left[rows] @ right[rest].T)
        for part in features:
            block += part[rows] @ part[rest].T
        kernel[rows, rest] = block
        kernel[rest, rows] = block.T
    return kernel


# --- From the list of quantities to the problem that `cmc` and `weighted` solve.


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
    families.OBSERVABLES: 0.008,
    families.TOTALS: 0.008,
    families.JETS: 0.008,
    families.BOSONS: 0.008,
    families.BOSON_SHAPES: 0.015,
    families.COMBINATIONS: 0.015,
    families.LOW_FLAVOURS: 0.05,
}


def _spread_over(chosen: Array, count: int) -> Array:
    """Up to `count` of the positions where `chosen` [quantity] is true."""
    positions = np.flatnonzero(chosen)
    return positions[evenly(len(positions), count)] if len(positions) else positions


@dataclass(frozen=True)
class SelectionProblem:
    """The prior's replicas as an optimiser sees them."""

    quantities: Quantities
    z: Array  # [replica, quantity], in units of the prior's σ
    weights: Array  # [quantity]
    probabilities: Array  # [replica]
    second_moment: float  # the mean z² of a selection that has the prior's σ

    @staticmethod
    def of(definition: Definition, second_moment: float) -> "SelectionProblem":
        errors = definition.sources[0].errors
        quantities = fitted_quantities(definition, linearised=False)
        z = errors.core(quantities.values)
        kurtosis = errors.probabilities.astype(z.dtype) @ (z * z) ** 2
        discount = np.sqrt(np.maximum(kurtosis / _HEAVY_TAILS, 1))
        # Single flavours and the user's observables are wanted whatever their tails.
        discount[quantities.of(Family.FLAVOURS) | quantities.of(Family.OBSERVABLES)] = 1
        return SelectionProblem(quantities, z, quantities.weights / discount, errors.probabilities, second_moment)

    def stressing(self, group: Group, factor: float) -> "SelectionProblem":
        """With that many times the weight on one group."""
        return replace(self, weights=self.weights * np.where(self.quantities.within([group]), factor, 1))

    def kernel(self, *more_features: Array) -> Array:
        """K [replica, replica], from `error_kernel`."""
        is_flavour = self.quantities.of(Family.FLAVOURS)
        paired = np.append(_spread_over(is_flavour, _PAIRED_FLAVOURS), _spread_over(~is_flavour, _PAIRED_OTHERS))
        skewed = np.flatnonzero(self.quantities.within([families.FLAVOURS]))
        is_observable = self.quantities.of(Family.OBSERVABLES)
        importance = np.select([is_flavour, is_observable], [_FLAVOUR_MEANS, _OBSERVABLE_MEANS], _OTHER_MEANS)
        mean_weights = self.weights * importance
        return error_kernel(
            self.z, self.weights, mean_weights, self.probabilities, self.second_moment, skewed, paired, more_features
        )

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


# --- CMC-PDF (arXiv:1504.06469): distinct replicas of equal weight, here found by a tabu search over swaps.
#
# With the kernel K [replica, replica], the squared error of a selection S is Σ K_ij over i and j in S,
# up to a constant factor. Write g_i = Σ K_ij over j in S. Putting replica n in the place of o changes the sum by
#
#     2 (g_n − g_o + (K_nn + K_oo)/2 − K_no),
#
# so every swap is scored at once.


# Candidate swaps scored in all, so that the time taken hardly depends on the sizes.
_WORK = 1e9
_MOST_STEPS = 30_000
_STEPS_A_SLOT = 300  # a small selection needs fewer
# For at most this many steps a replica that left may not return, and one that entered may not leave.
_LONGEST_BAR = 30
_LONGEST_HOLD = 10


def search_steps(size: int, replicas: int, work: float, most: int) -> int:
    """How many steps score `work` swaps: at least one for each chosen replica, and at most `most`."""
    return int(min(most, max(work / (size * replicas), size)))


def _swap_costs(kernel: Array, chosen: Array) -> Array:
    """[slot, replica]: (K_nn + K_oo)/2 − K_no, the part of a swap's cost that does not depend on the other slots."""
    diagonal = np.diagonal(kernel)
    return np.asarray((diagonal[chosen, None] + diagonal) / 2 - kernel[chosen], dtype=np.float32)


def _grow(kernel: Array, size: int) -> tuple[Array, Array]:
    """Add the replica that adds least to the error until there are enough. Gives them [slot], and g [replica]."""
    diagonal = np.diagonal(kernel)
    chosen = np.empty(size, int)
    gradient = np.zeros(len(kernel))
    for slot in range(size):
        increase = 2 * gradient + diagonal
        increase[chosen[:slot]] = np.inf
        chosen[slot] = np.argmin(increase)
        gradient += kernel[chosen[slot]]
    return chosen, gradient


def fourth_powers(means: Array) -> float:
    """Their sum."""
    squares = means * means
    return float(squares @ squares)


def _error(gradients: Array, watched_sums: Array) -> float:
    """wᵀKw, from g at the chosen replicas [slot], plus the fourth powers of the watched features' means."""
    size = len(gradients)
    return float(gradients.sum() / size**2 + fourth_powers(watched_sums / size))


def select_equal(kernel: Array, size: int, rng: np.random.Generator, watched: Array) -> Array:
    """The positions, in order, of the `size` replicas whose equal weights make wᵀKw smallest.

    Each step makes the best swap that is allowed, even if it raises the error. Barring the way back for a while is
    what lets the search climb out of a local minimum (a tabu search). The result is the best selection met on the way.
    Many are nearly as good in wᵀKw, so the choice among them also minds the worst case: it adds the fourth powers of
    the selection's mean of `watched` [replica, feature].
    """
    replicas = len(kernel)
    if size == replicas:
        return np.arange(size)
    chosen, gradient = _grow(kernel, size)
    best = chosen.copy()
    watched_sums = watched[chosen].sum(axis=0, dtype=float)
    lowest_error = _error(gradient[chosen], watched_sums)

    barred_until = np.zeros(replicas)
    barred_until[chosen] = np.inf  # no replica is chosen twice
    held_until = np.zeros(size)
    longest_bar = min(_LONGEST_BAR, (replicas - size) // 2)
    longest_hold = min(_LONGEST_HOLD, size // 4)

    costs = _swap_costs(kernel, chosen)
    change = np.empty_like(costs)
    for step in range(search_steps(size, replicas, _WORK, min(_MOST_STEPS, _STEPS_A_SLOT * size))):
        allowed_gradient = np.where(barred_until > step, np.inf, gradient)
        np.add(costs, allowed_gradient.astype(np.float32), out=change)
        entering = change.argmin(axis=1)  # for each slot, the best replica to put there
        slot_change = change[np.arange(size), entering] - gradient[chosen]
        slot = int(np.argmin(np.where(held_until > step, np.inf, slot_change)))

        old = chosen[slot]
        new = entering[slot]
        barred_until[old] = step + 1 + rng.integers(longest_bar + 1)
        barred_until[new] = np.inf
        held_until[slot] = step + 1 + rng.integers(longest_hold + 1)
        chosen[slot] = new
        gradient += kernel[new] - kernel[old]
        costs[slot] = _swap_costs(kernel, chosen[slot : slot + 1])
        watched_sums += watched[new] - watched[old]

        error = _error(gradient[chosen], watched_sums)
        if error < lowest_error:
            best = chosen.copy()
            lowest_error = error
    return np.sort(best)
