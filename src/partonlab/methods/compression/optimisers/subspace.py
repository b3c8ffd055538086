"""The fewest directions among a prior's deviations that keep a Guarantee: SMPDF (arXiv:1602.00005), all bins at once.

Each kept quantity is a unit vector z among the deviations, and orthonormal directions B keep the share |Bz| of its σ.
For weights w, the leading eigenvectors of Σ w z zᵀ lose the least variance on average. Raising the weights of the
quantities that fall short leads towards the directions whose worst quantity does best.
"""

from bisect import bisect_left

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression.optimisers.calibration import Predictor, calibrated
from partonlab.methods.compression.optimisers.directions import with_fixed_signs
from partonlab.methods.compression.optimisers.guarantee import Guarantee, worst_pairs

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


class Search:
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


def fewest(search: Search, predict: Predictor | None = None) -> Array:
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
