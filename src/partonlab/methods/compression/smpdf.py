"""Specialised minimal PDFs (arXiv:1602.00005)."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from partonlab import limits, parsers
from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import sampled_points
from partonlab.methods.compression.base import HessianReduction
from partonlab.methods.compression.eigenvectors import (
    along_directions,
    leading_directions,
    minimum_of,
    with_fixed_signs,
)
from partonlab.methods.compression.positive_centre import POSITIVE
from partonlab.methods.options import EXTRAPOLATE, SEED, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe
from partonlab.sets.origin import VALID_FOR_KEY
from partonlab.sets.window import Limit
from partonlab.statistics import moments
from partonlab.statistics.uncertainty import ErrorModel

# --- What SMPDF and nuisance parameters promise to keep, and how far some eigenvectors are from keeping it.
#
# Kept are the σ of every bin, of every observable's total, and of the ratio of any two of those whose relative σ is
# at least a tenth of the smaller of theirs. A *column* is a bin or a total. Results are matrices [column, column], with
# the ratio i/j at (i, j) and column i itself at (i, i).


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


# --- Real predictions for many trial sets, with one pass over the prior's files.


_KEPT_BYTES = 400_000_000  # a scan that does not fit is repeated instead


class _Remembering(LinearSet):
    """The same set as `pdf`, but it keeps what it is asked for. An observable asks for the same points every time."""

    def __init__(self, pdf: LinearSet) -> None:
        super().__init__(pdf.definition, pdf.size, lambda _: pdf.recipe)
        self.fingerprint = pdf.fingerprint
        self._pdf = pdf
        self._scans: dict[tuple[object, ...], list[Array]] = {}
        self._couplings: Couplings | None = None
        self._room = _KEPT_BYTES

    @property
    def recipe(self) -> Recipe:
        return self._pdf.recipe

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        key = (tuple(codes), extrapolate, *((x.tobytes(), q) for x, q in requests))
        if key not in self._scans:
            size = 8 * self.members * len(codes) * sum(len(x) for x, _ in requests)
            if size > self._room:
                return self._pdf.scan(codes, requests, extrapolate)
            self._room -= size
            self._scans[key] = list(self._pdf.scan(codes, requests, extrapolate))
        return iter(self._scans[key])

    def couplings(self) -> Couplings:
        if self._couplings is None:
            self._couplings = self._pdf.couplings()
        return self._couplings


class TrialSets:
    """Hessian sets whose directions lie within `space` [component, deviation of the prior], which is orthonormal.

    The set along all of `space` has few members, so its values fit in memory, and each trial is a matrix over them.
    """

    def __init__(self, prior: PdfSet, space: Array, observables: Sequence[Observable], extrapolate: bool) -> None:
        self._space = space
        self._observables = observables
        self._extrapolate = extrapolate
        self._pool = _Remembering(along_directions(f"{prior.name}_pool", prior, space, "trial"))

    def predictions(self, directions: Array) -> Array:
        """[member 0 and each eigenvector, bin] of the set along `directions` [eigenvector, deviation of the prior]."""
        trial = along_directions(f"{self._pool.name}_trial", self._pool, directions @ self._space.T, "trial")
        values = np.hstack([observable.values(trial, self._extrapolate) for observable in self._observables])
        return values[: len(directions) + 1]


# --- Making up for what is not linear in the predictions.
#
# Outlying replicas add variance through the second order, which no step of 1σ along them shows. So the real predictions
# of a Hessian set can miss a σ that its directions keep to first order. Mixing and stretching them a little mends that.


# From directions [eigenvector, deviation] to the predictions [member, bin] of the Hessian set along them.
Predictor: TypeAlias = Callable[[Array], Array]

_ATTEMPTS = 6
_STRETCH_AIM = 0.98  # of the tolerance: a uniform stretch is almost exact
_MIXING_AIM = 0.8  # a mixing changes the second-order terms, so it leaves more room
_NEW_PAIRS_AN_ATTEMPT = 300  # the most that an attempt takes up, of those too low and of those too high
_STIFFNESS = 1e-4  # holds back the eigenvectors that the predictions hardly feel
_CALIBRATION_STEPS = 100
_MIXING_WORK = 3e9  # multiplications; a large problem takes fewer steps
_LARGEST_STRETCH = 3.0  # of the σ of anything, beyond which the set would be no likeness of its prior


def _mixing(responses: Array, lower: Array, upper: Array, aim: float) -> Array:
    """The matrix A [eigenvector, eigenvector] near 1 that brings each quantity's σ within `aim`, as far as it can.

    `responses` r is [eigenvector, quantity]; `lower` and `upper` are the present σ²/σ²_prior − 1, which A changes by
    |Ar|² − |r|². It minimises the sum of the squared excesses over the aim, plus λ|A − 1|².
    """
    identity = np.eye(len(responses))
    present = np.sum(responses**2, axis=0)

    def cost(flat: Array) -> tuple[float, Array]:
        matrix = flat.reshape(identity.shape)
        mixed = matrix @ responses
        gain = np.sum(mixed**2, axis=0) - present
        below = np.minimum(1 + lower + gain - (1 - aim) ** 2, 0)
        above = np.maximum(1 + upper + gain - (1 + aim) ** 2, 0)
        value = below @ below + above @ above + _STIFFNESS * np.sum((matrix - identity) ** 2)
        gradient = 4 * (mixed * (below + above)) @ responses.T + 2 * _STIFFNESS * (matrix - identity)
        return value / aim**2, gradient.ravel() / aim**2

    steps = int(np.clip(_MIXING_WORK / (identity.size * responses.shape[1]), 2, _CALIBRATION_STEPS))
    found = minimum_of(cost, identity.ravel(), {"maxiter": steps})
    return np.asarray(found.reshape(identity.shape))


def calibrated(
    directions: Array, guarantee: Guarantee, tolerance: float, predict: Predictor | None
) -> tuple[Array, float]:
    """The directions, changed only if they miss the tolerance; and their worst |σ/σ_prior − 1|."""
    columns = np.flatnonzero(guarantee.inverse_sigma)
    pairs = np.column_stack([columns, columns])
    best = directions
    least = np.inf
    for _ in range(_ATTEMPTS):
        values = (predict or guarantee.linear_predictions)(directions)
        lower, upper = guarantee.change_bounds(values, tolerance, are_real=predict is not None)
        lowest, highest = relative_error(np.array([lower.min(), upper.max()]))
        if max(-lowest, highest) < least:
            best = directions
            least = max(-lowest, highest)
        if least <= tolerance:
            break
        if (1 + highest) * (1 - _STRETCH_AIM * tolerance) <= (1 + lowest) * (1 + _STRETCH_AIM * tolerance):
            is_low = -lowest > highest
            aim = _STRETCH_AIM * tolerance
            directions = directions * ((1 - aim) / (1 + lowest) if is_low else (1 + aim) / (1 + highest))
        else:
            worst = [worst_pairs(badness, 0, _NEW_PAIRS_AN_ATTEMPT) for badness in (-lower, upper)]
            pairs = np.unique(np.vstack([pairs, *worst]), axis=0)
            responses = guarantee.responses(guarantee.shifts(values), pairs)
            entries = tuple(pairs.T)
            directions = _mixing(responses, lower[entries], upper[entries], _MIXING_AIM * tolerance) @ directions
        if np.linalg.norm(directions, 2) > _LARGEST_STRETCH:
            break
    return best, float(least)


# --- The fewest directions among a prior's deviations that keep a Guarantee, for all bins at once.
#
# Each kept quantity is a unit vector z among the deviations, and orthonormal directions B keep the share |Bz| of its σ.
# For weights w, the leading eigenvectors of Σ w z zᵀ lose the least variance on average. Raising the weights of the
# quantities that fall short leads towards the directions whose worst quantity does best.


_NEGLIGIBLE_VARIANCE = 1e-14  # of a principal component, beside the first
_SPARE_COMPONENTS = 20  # searched beyond twice as many as would do unaided
_ROUNDS = 4  # each ends by checking all pairs, and takes up the worst
_NEW_PAIRS = 500  # the most that a round takes up
_STEPS = 60  # of the weights, in a round
_STEP_SIZE = 0.3  # the most that the logarithm of a weight falls in a step
_ROUND_WORK = 3e9  # multiplications; large problems take fewer steps. It is no clock, so results are reproducible


def eigenvectors(vectors: Array) -> tuple[Array, Array]:
    """The eigenvalues of V·Vᵀ, largest first, and its eigenvectors as rows."""
    values, columns = np.linalg.eigh(vectors @ vectors.T)
    return values[::-1], np.ascontiguousarray(columns.T[::-1])


def principal_components(guarantee: Guarantee) -> Array:
    """[component, deviation]: an orthonormal basis for all that the bins feel, the most important first."""
    responses = guarantee.deviations * guarantee.inverse_sigma
    if len(responses) > responses.shape[1]:
        span, responses = np.linalg.qr(responses)
    else:
        span = np.eye(len(responses))
    variances, components = eigenvectors(responses)
    return np.asarray(components[variances > _NEGLIGIBLE_VARIANCE * variances[0]] @ span.T)


class SubspaceSearch:
    """Looks within `space` [component, deviation]: enough principal components to hold any good answer.

    Millions of ratios cannot all be weighted, so only those found to be the worst are, and all are checked.
    """

    def __init__(self, guarantee: Guarantee, tolerance: float) -> None:
        self.guarantee = guarantee
        self.tolerance = tolerance
        self._allowed_loss = 1 - (1 - tolerance) ** 2  # of variance

        components = principal_components(guarantee)
        shifts = components @ guarantee.deviations

        def suffices(size: int) -> bool:
            return bool(-guarantee.first_order_changes(shifts[:size]).min() <= self._allowed_loss)

        self._unaided_size = 1 + bisect_left(range(1, len(components)), True, key=suffices)
        self.space = components[: 2 * self._unaided_size + _SPARE_COMPONENTS]
        self._shifts = shifts[: len(self.space)]  # [component, column]

        columns = np.flatnonzero(guarantee.inverse_sigma)
        self._pairs = np.column_stack([columns, columns])
        self._weights = np.ones(len(columns))
        self._found: dict[int, tuple[Array, float]] = {}

    def _reweighted(self, size: int) -> Array | None:
        """One round: [direction, component] whose worst quantity, among those taken up, loses the least.

        None if the size is proved too small: no directions have a lower weighted mean loss than the eigenvectors.
        """
        responses = self.guarantee.responses(self._shifts, self._pairs)
        affordable = int(_ROUND_WORK / (len(responses) ** 2 * len(self._pairs)))
        best = np.eye(size, len(responses))
        least = np.inf
        for _ in range(min(_STEPS, max(affordable, 1))):
            directions = eigenvectors(responses * np.sqrt(self._weights))[1][:size]
            losses = np.maximum(1 - np.sum((directions @ responses) ** 2, axis=0), 1e-12)
            if np.average(losses, weights=self._weights) > self._allowed_loss:
                return None
            if losses.max() < least:
                best = directions
                least = losses.max()
            self._weights *= np.exp(_STEP_SIZE * (losses / losses.max() - 1))
            self._weights /= self._weights.max()
        return best

    def _take_up(self, losses: Array, known_loss: float) -> bool:
        """Add each column's worst ratio, if it is worse than all that were known. Says whether there was any."""
        pairs = np.unique(np.sort(worst_pairs(losses, known_loss + 1e-9, _NEW_PAIRS)), axis=0)
        self._pairs = np.vstack([self._pairs, pairs])
        self._weights = np.concatenate([self._weights, np.full(len(pairs), 0.5)])
        return len(pairs) > 0

    def _balanced(self, size: int) -> tuple[Array, float]:
        """The best [direction, component] found of this size, and the worst loss of variance over all pairs."""
        if size in self._found:
            return self._found[size]
        # What another size hardly weighted may matter for this one.
        self._weights = np.maximum(self._weights, 1 / len(self._weights))
        best = np.eye(size, len(self.space))
        least = self._allowed_loss if size >= self._unaided_size else np.inf
        for _ in range(_ROUNDS):
            directions = self._reweighted(size)
            if directions is None:
                break
            losses = -self.guarantee.first_order_changes(directions @ self._shifts)
            if losses.max() < least:
                best = directions
                least = losses.max()
            if not self._take_up(losses, losses[tuple(self._pairs.T)].max()):
                break
        self._found[size] = best, least
        return best, least

    def smallest_size(self) -> int:
        """The fewest directions found that keep the guarantee to first order."""
        if len(self.space) ** 2 * len(self._pairs) * 4 > _ROUND_WORK:
            return self._unaided_size  # too few steps could be afforded to gain anything

        def suffices(size: int) -> bool:
            return self._balanced(size)[1] <= self._allowed_loss

        return 1 + bisect_left(range(1, self._unaided_size), True, key=suffices)

    def directions(self, size: int) -> Array:
        """[direction, deviation], turned so that the first moves the bins most."""
        directions, _ = self._balanced(size)
        _, rotation = eigenvectors(directions @ self._shifts * self.guarantee.inverse_sigma)
        return with_fixed_signs(rotation @ directions @ self.space)


def fewest(search: SubspaceSearch, predict: Predictor | None = None) -> Array:
    """[eigenvector, deviation] that keep the guarantee on the predictions of `predict`, or else on linear ones."""
    guarantee = search.guarantee
    size = search.smallest_size()
    least = np.inf
    failures = 0
    while True:
        start = search.directions(size)
        directions, error = calibrated(start, guarantee, search.tolerance, predict)
        if error <= search.tolerance:
            return directions
        least = min(least, error)
        if size == len(search.space):
            raise unreachable(search.tolerance, least)
        failures += 1  # after a few, the size grows ever faster
        size = min(len(search.space), size + 2 ** max(failures - 3, 0))


def unreachable(tolerance: float, worst: float) -> InputError:
    """The refusal when no number of eigenvectors will do."""
    return InputError(
        f"SMPDF cannot meet tolerance: {tolerance:g}. The predictions are not linear enough in the PDFs, "
        f"and an error of {worst:.3g} remains. Raise the tolerance, or leave out the most uncertain bins."
    )


# --- SMPDF as published (arXiv:1602.00005): eigenvectors are added bin after bin, and no ratio is kept.


# The PDF points that make the next eigenvector have at least this share of the largest correlation with the bin.
_CORRELATION_THRESHOLD = 0.9


def _linear_errors(directions: Array, responses: Array) -> Array:
    """1 − σ/σ_prior, if the predictions are linear."""
    return np.asarray(1 - moments.norms(directions @ responses))


def _unused_part(directions: Array, vectors: Array) -> Array:
    """What is left of `vectors` [deviation, …] at right angles to the directions."""
    return np.asarray(vectors - directions.T @ (directions @ vectors))


def _extended(directions: Array, response: Array, points: Array, allowed: float, tolerance: float) -> Array:
    """The directions, and as many more as bring one bin's error below `allowed`."""
    while _linear_errors(directions, response) >= allowed:
        if len(directions) == len(response) or allowed <= 0:
            raise unreachable(tolerance, tolerance - allowed)
        unused_points = _unused_part(directions, points)
        overlaps = _unused_part(directions, response) @ unused_points
        strength = np.nan_to_num(np.abs(ratio(overlaps, moments.norms(unused_points))))
        selected = unused_points[:, strength >= _CORRELATION_THRESHOLD * strength.max()]
        directions = np.vstack([directions, leading_directions(selected, 1)])
    return directions


def published(
    responses: Array, pdf_deviations: Sequence[Array], tolerance: float, real_responses: Callable[[Array], Array]
) -> Array:
    """[eigenvector, deviation], from the PDF points that are most correlated with each bin in turn.

    `responses` is [deviation, bin], each column of unit length. `pdf_deviations` has [deviation, point] at each bin's
    scale. `real_responses` takes directions to the real shifts [eigenvector, bin], in units of each bin's σ.
    """
    directions = np.empty((0, len(responses)))
    for response, points in zip(responses.T, pdf_deviations, strict=True):
        directions = _extended(directions, response, points, tolerance, tolerance)

    # One more pass for the bins that really miss, with the tolerance less the part that is not linear.
    real_errors = 1 - moments.norms(real_responses(directions))
    allowed = tolerance - (real_errors - _linear_errors(directions, responses))
    for missed in np.flatnonzero(real_errors > tolerance).tolist():
        directions = _extended(directions, responses[:, missed], pdf_deviations[missed], allowed[missed], tolerance)
    return directions


# --- The method.


def _predictions(observables: Sequence[Observable], pdf: PdfSet, extrapolate: bool) -> Array:
    """[member, bin of every observable]."""
    values = [observable.values(pdf, extrapolate) for observable in observables]
    for observable, own in zip(observables, values, strict=True):
        if not np.isfinite(own).all():
            raise InputError(f"With {pdf.name}, some predictions for {observable.name} are not numbers.", "observables")
    return np.hstack(values)


def guarantee_for(observables: Sequence[Observable], prior: PdfSet, extrapolate: bool) -> Guarantee:
    """What is to be kept of these observables, which have been put `on` the prior."""
    all_bins = [observable.bins for observable in observables]
    widths = [np.ones(len(bins)) if bins.widths is None else bins.widths for bins in all_bins]
    return Guarantee(prior.errors, _predictions(observables, prior, extrapolate), widths)


def _minimal(definition: Definition) -> Array:
    (prior,) = definition.sources
    observables = definition["observables"]
    guarantee = guarantee_for(observables, prior, definition["extrapolate"])
    search = SubspaceSearch(guarantee, definition["tolerance"])
    trials = TrialSets(prior, search.space, observables, definition["extrapolate"])
    return fewest(search, trials.predictions)


def _published(definition: Definition) -> Array:
    (prior,) = definition.sources
    observables = definition["observables"]
    guarantee = guarantee_for(observables, prior, definition["extrapolate"])
    varying = np.flatnonzero(guarantee.inverse_sigma[: guarantee.bins])
    units = guarantee.inverse_sigma[varying]

    def real_responses(directions: Array) -> Array:
        trial = along_directions(f"{definition.name}_trial", prior, directions, "trial")
        values = _predictions(observables, trial, definition["extrapolate"])
        return np.asarray(trial.errors.deviations(values)[:, varying] * units)

    # The paper samples the light flavours from x = 1e-5 to 1, at each bin's own scale.
    scales = np.concatenate([observable.bin_scales() for observable in observables])[varying]
    distinct, positions = np.unique(np.clip(scales, prior.domain.qmin, prior.domain.qmax), return_inverse=True)
    whole_range = definition.changed(xmin=Limit(1e-5, is_default=True), xmax=Limit(1, is_default=True), flavours=None)
    at_scales = sampled_points.published_deviations(prior, whole_range, distinct.tolist())
    points = [at_scales[position] for position in positions]
    responses = guarantee.deviations[:, varying] * units
    return published(responses, points, definition["tolerance"], real_responses)


def _names(definition: Definition) -> list[str]:
    return [observable.label for observable in definition["observables"]]


class Smpdf(HessianReduction):
    """The fewest symmetric eigenvectors that keep the uncertainties of given observables, and of their bins' ratios."""

    name = "smpdf"
    is_specialised = True
    revision = 2
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "observables": Option("Those to reproduce.", None, Default.REQUIRED),
        "tolerance": tolerance_option("The largest relative error of the σ of any bin, or ratio of bins.", 0.05),
        "algorithm": Option(
            "minimal: all bins and their ratios at once. published: bin after bin, and no ratios.",
            parsers.choice(["minimal", "published"]),
            "minimal",
        ),
        "positive": POSITIVE,
        "extrapolate": EXTRAPOLATE,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        if definition["algorithm"] == "published" and any(each.is_tabulated for each in definition["observables"]):
            raise InputError(
                "`algorithm: published` needs each bin's scale, which a table does not give. Leave it out."
            )
        definition = super().checked(definition)
        require_few_bins(sum(len(observable.bins) for observable in definition["observables"]))
        return definition

    def search(self, definition: Definition) -> Outcome:
        return {"directions": _minimal(definition) if definition["algorithm"] == "minimal" else _published(definition)}

    def describe(self, definition: Definition) -> str:
        names = "; ".join(_names(definition))
        return f"A specialised minimal set, valid only for {names}, made from {definition.sources[0].name}"

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        return super().header_keys(pdf) | {
            VALID_FOR_KEY: _names(pdf.definition),
            "Tolerance": pdf.definition["tolerance"],
        }

    def notices(self, pdf: DerivedSet) -> list[str]:
        definition = pdf.definition
        ratios = "and of ratios of bins" if definition["algorithm"] == "minimal" else "but not of ratios of bins,"
        sentence = (
            f"{pdf.label} is valid only for: {'; '.join(_names(definition))}. It keeps the σ of their bins {ratios} "
            f"within {100 * definition['tolerance']:g}%. For anything else its uncertainty is too small."
        )
        tables = [observable.label for observable in definition["observables"] if observable.is_tabulated]
        if tables:
            sentence += (
                f" A table cannot be computed again, so {'; '.join(tables)} had to be taken as linear in the PDFs."
            )
        return [sentence, *super().notices(pdf)]
