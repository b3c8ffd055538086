"""What SMPDF and nuisance parameters promise to keep, and how far some eigenvectors are from keeping it.

Kept are the σ of every bin, of every observable's total, and of the ratio of any two of those whose relative σ is
at least a tenth of the smaller of theirs. A *column* is a bin or a total. Results are matrices [column, column], with
the ratio i/j at (i, j) and column i itself at (i, i).
"""

from collections.abc import Sequence

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

# A ratio in which the uncertainty cancels to less than this share of its bins' is not kept.
SMALLEST_SHARE = 0.1
# A σ this small beside the prediction itself is rounding.
_ROUNDING = 1e-11
# A ratio is taken member by member only if no member moves its denominator by more than this share.
_STEADY = 0.5
# Beyond this relative σ a bin is so far from linear that its ratios have no σ that real predictions could be held to.
_WILD = 0.25


def require_few_bins(bins: int) -> None:
    if bins > limits.MATRIX_SIDE:
        raise InputError(
            f"The observables have {bins:,} bins. Every pair is checked, so the limit is {limits.MATRIX_SIDE:,}.",
            "observables",
        )


def _inverse(values: Array, where: Array) -> Array:
    """1/values where that is wanted, and zero elsewhere."""
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=where))


def _summing_matrix(widths: Sequence[Array]) -> Array:
    """[bin, total]. An observable's totals are its sum and, if its bins differ in width, its integral."""
    count = sum(map(len, widths))
    totals = []
    start = 0
    for own in widths:
        weightings = [np.ones(len(own))] if np.allclose(own, own[0], atol=0) else [np.ones(len(own)), own]
        if len(own) > 1:
            totals += [np.pad(weights, (start, count - start - len(own))) for weights in weightings]
        start += len(own)
    return np.reshape(totals, (len(totals), count)).T


def _first_order_variances(relative: Array) -> Array:
    """Σ(δᵢ − δⱼ)² from the relative deviations δ [deviation, column]: the ratios' relative variances."""
    variances = relative.T @ relative
    own = variances.diagonal().copy()
    variances *= -2
    variances += own
    variances += own[:, None]
    return np.asarray(variances)


def _memberwise_variances(errors: ErrorModel, values: Array) -> tuple[Array, Array]:
    """The variance of each ratio over the members of a set, and the columns that can be its denominator.

    `values` [member, column] is in units of the prior's centre. With v a member over the set's own centre and
    δ = v − 1, the ratio moves by ρ = (δᵢ − δⱼ)/vⱼ. Expanding Σρ² makes all pairs two matrix products.
    """
    central = errors.central(values)
    inverse_central = _inverse(central, central != 0)
    shifts = errors.core(values) * inverse_central - 1
    is_steady = np.abs(shifts).max(axis=0) < _STEADY
    weights = errors.probabilities if errors.is_monte_carlo else np.ones(errors.count)
    over = _inverse(1 + shifts, np.broadcast_to(is_steady, shifts.shape))
    squared = weights[:, None] * over**2
    variances = (shifts**2).T @ squared
    variances -= shifts.T @ (2 * shifts * squared)
    variances += np.sum(shifts**2 * squared, axis=0)
    if errors.is_monte_carlo:
        means = shifts.T @ (weights[:, None] * over) - weights @ (shifts * over)
        variances -= means**2
        variances *= moments.quoted_over_plain_variance(errors.count, errors.weights)
    variances *= np.outer((errors.to_one_sigma * central) ** 2, inverse_central**2)
    return variances, is_steady


class Guarantee:
    """For the prior's predictions `values` [member, bin]. `widths` has those of each observable's bins in turn."""

    def __init__(self, errors: ErrorModel, values: Array, widths: Sequence[Array]) -> None:
        self.bins = values.shape[1]
        require_few_bins(self.bins)
        self._summing = _summing_matrix(widths)
        values = self._with_totals(values)
        self.central = errors.central(values)
        self.deviations = errors.deviations(values)
        sigma = moments.norms(self.deviations)
        varies = sigma > _ROUNDING * np.abs(self.central)
        if not varies[: self.bins].any():
            raise InputError("The observables have no PDF uncertainty: every member predicts the same.", "observables")
        self._inverse_central = _inverse(self.central, self.central != 0)

        # The total of a normalised shape holds only rounding, so a total is measured by its bins if they vary more.
        relative_sigma = sigma * np.abs(self._inverse_central)
        yardstick = np.where(varies, relative_sigma, np.inf)
        for column, weights in enumerate(self._summing.T, self.bins):
            yardstick[column] = max(relative_sigma[column], yardstick[np.flatnonzero(weights)].min())
        is_kept = varies & (relative_sigma >= SMALLEST_SHARE * yardstick)
        self.inverse_sigma = _inverse(sigma, is_kept)
        self._is_wild = relative_sigma > _WILD

        variances = _first_order_variances(self.deviations * self._inverse_central)
        self._is_kept = variances >= (SMALLEST_SHARE * np.minimum.outer(yardstick, yardstick)) ** 2
        self._is_kept &= np.outer(self.central != 0, self.central != 0)
        np.fill_diagonal(self._is_kept, False)
        self._inverse_variances = _inverse(variances, self._is_kept)
        if errors.kind == "hessian":  # the differences of its ± pairs have no second-order term
            is_steady = np.abs(errors.core(values) * self._inverse_central - 1).max(axis=0) < _STEADY
        else:
            variances, is_steady = _memberwise_variances(errors, values * self._inverse_central)
        self._is_memberwise = self._is_kept & is_steady & (variances > 0)
        self._inverse_memberwise = _inverse(variances, self._is_memberwise)

    def _with_totals(self, values: Array) -> Array:
        return np.hstack([values, values @ self._summing])

    def responses(self, deviations: Array, pairs: Array) -> Array:
        """[deviation, pair]: how each of `pairs` [pair, i and j] moves, in units of its σ in the prior."""
        first, second = pairs.T
        relative = deviations * self._inverse_central
        of_ratios = (relative[:, first] - relative[:, second]) * np.sqrt(self._inverse_variances[first, second])
        of_columns = deviations[:, first] * self.inverse_sigma[first]
        return np.asarray(np.where(first == second, of_columns, of_ratios))

    def first_order_changes(self, shifts: Array) -> Array:
        """σ²/σ²_prior − 1 for the shifts [eigenvector, column], by linear propagation; zero for what is not kept."""
        changes = _first_order_variances(shifts * self._inverse_central)
        changes *= self._inverse_variances
        changes -= self._is_kept
        own = moments.norms(shifts * self.inverse_sigma) ** 2 - (self.inverse_sigma > 0)
        np.fill_diagonal(changes, own)
        return changes

    def shifts(self, values: Array) -> Array:
        """[eigenvector, column], from the predictions [member, bin] of a symmetric Hessian set."""
        return self._with_totals(values[1:] - values[0])

    def change_bounds(self, values: Array, tolerance: float, are_real: bool) -> tuple[Array, Array]:
        """The lower and the higher σ²/σ²_prior − 1, for the predictions [member, bin] of a symmetric Hessian set.

        There are two, since ratios are judged both by linear propagation and member by member. No choice of
        eigenvectors can undo a large second-order term, so the difference between the two counts only up to the
        tolerance, in σ², which is half of it in σ. If the predictions `are_real`, not linear ones, the ratios of very
        uncertain bins are passed over.
        """
        changes = self.first_order_changes(self.shifts(values))
        errors = ErrorModel("symmhessian", len(values) - 1)
        excess, is_steady = _memberwise_variances(errors, self._with_totals(values) * self._inverse_central)
        excess *= self._inverse_memberwise
        excess -= 1 + changes
        np.clip(excess, -tolerance, tolerance, out=excess)
        excess *= self._is_memberwise & is_steady
        if are_real:
            is_judged = ~np.logical_or.outer(self._is_wild, self._is_wild)
            np.fill_diagonal(is_judged, True)
            changes *= is_judged
            excess *= is_judged
        return changes + np.minimum(excess, 0), changes + np.maximum(excess, 0)

    def linear_predictions(self, directions: Array) -> Array:
        """[member, bin] of the symmetric Hessian set along `directions`, if the predictions are linear."""
        shifts = directions @ self.deviations[:, : self.bins]
        return np.asarray(self.central[: self.bins] + np.vstack([np.zeros(self.bins), shifts]))


def relative_error(changes: Array) -> Array:
    """σ/σ_prior − 1, from σ²/σ²_prior − 1."""
    return np.asarray(np.sqrt(np.maximum(1 + changes, 0)) - 1)


def worst_pairs(badness: Array, beyond: float, most: int) -> Array:
    """[pair, i and j]: from a matrix [column, column], each column's worst entry if it is beyond some value."""
    partners = badness.argmax(axis=1)
    worst = badness.max(axis=1)
    columns = np.argsort(-worst, kind="stable")[:most]
    columns = columns[worst[columns] > beyond]
    return np.column_stack([columns, partners[columns]])
