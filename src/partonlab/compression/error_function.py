"""The published error function of CMC-PDF (arXiv:1504.06469), with pycompressor's conventions (arXiv:2104.04535).

To agree with pycompressor number for number, the prior's rows include member 0 and the norms come from
NumPy's default generator on the bare seed. Points with no spread are left out, and the correlation
matrix is pseudo-inverted, so that zero or repeated flavours do no harm.
"""

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.compression.cmc import search_steps, swap_costs

SCALE = 1.65
X_GRID = np.concatenate([10 ** (-9 + 8 * np.arange(50, 100, 2) / 99), 0.1 + 0.9 * np.arange(45) / 49])
_REGION_EDGES = (-2, -1, 0, 1, 2)
_TRIALS, _NORM_RANK = 1000, 840
_PROPOSALS = 4


class ErrorFunction:
    """For selections of `size` rows of a prior [member, flavour, x]."""

    def __init__(self, prior: Array, size: int, seed: int) -> None:
        flavours, points = prior.shape[1:]
        marked = np.zeros((flavours, points), bool)
        marked[:, [*(k * points // 5 for k in range(1, 5)), min(flavours, points) - 1]] = True
        varies = prior.max(axis=0) > prior.min(axis=0)
        self._rows, self._marked = columns(prior[:, varies]), np.flatnonzero(marked[varies])
        self.size, self._varies = size, varies
        correlations = np.atleast_2d(np.corrcoef(self._rows[:, self._marked].T))
        inverse = np.linalg.pinv(correlations, rtol=1e-13, hermitian=True)
        self._inverse = inverse / np.sum(inverse * correlations)
        self._targets = self._estimators(self._rows)
        terms = np.repeat(range(6), np.array([1, 1, 1, 1, 6, 0]) * self._rows.shape[1] + [0, 0, 0, 0, 0, 1])
        self._scales = np.divide(1, self._targets, out=np.zeros_like(self._targets), where=self._targets != 0)

        rng = np.random.default_rng(seed)
        subsets = [rng.choice(len(prior), size, replace=False) for _ in range(1 + _TRIALS)][1:]
        trials = [np.bincount(terms, self.residuals(self._rows[subset]) ** 2) for subset in subsets]
        norms = np.sort(trials, axis=0)[_NORM_RANK]
        self._scales /= np.sqrt(6 * np.where(norms > 1e-20, norms, np.inf))[terms]

    def _estimators(self, rows: Array) -> Array:
        count, mean = len(rows), rows.mean(axis=0)
        z = rows - mean
        sigma = np.sqrt(np.einsum("rp,rp->p", z, z) / (count - 1))
        z /= np.where(sigma > 0, sigma, 1)
        squares = z * z
        shape = [np.einsum("rp,rp->p", squares, other) / count for other in (z, squares)]
        below = [(z <= edge).sum(axis=0, dtype=np.int32) for edge in _REGION_EDGES]
        regions = np.diff(below, axis=0, prepend=0, append=count) / count
        marked = z[:, self._marked]
        trace = np.sum(marked @ self._inverse * marked) / (count - 1)
        return np.concatenate([mean, sigma, *shape, *regions, [trace]])

    def residuals(self, rows: Array) -> Array:
        return np.asarray((self._estimators(rows) - self._targets) * self._scales)

    def __call__(self, replicas: Array) -> float:
        """The error function of any replicas [replica, flavour, x]."""
        return float(np.sum(self.residuals(columns(replicas[:, self._varies])) ** 2))

    def _influences(self) -> Array:
        """[row, residual]: the first-order effect of each row on every estimator."""
        sigma = self._rows.std(axis=0, ddof=1)
        z = (self._rows - self._rows.mean(axis=0)) / sigma
        squares = z * z
        skewness, kurtosis = (squares * z).mean(axis=0), (squares**2).mean(axis=0)
        # A row also moves the edges of the regions, which follow the selection's own mean and σ.
        below = [
            (z <= edge) + (np.abs(z - edge) < 0.25).mean(axis=0) / 0.5 * (z + edge * squares / 2) for edge in _REGION_EDGES
        ]
        marked = z[:, self._marked]
        correlations = marked.T @ marked / (len(z) - 1)
        trace = np.sum(marked @ self._inverse * marked, axis=1) - marked**2 @ (self._inverse * correlations).sum(axis=0)
        moments = [self._rows, sigma * squares / 2, z * (squares - 3 - 1.5 * skewness * z)]
        moments.append(squares * (squares - 2 * kurtosis) - 4 * skewness * z)
        features = np.hstack([*moments, *np.diff(below, axis=0, prepend=0, append=1), trace[:, None]])
        features -= features.mean(axis=0)
        features *= self._scales
        return features.astype(np.float32)

    def minimise(self, start: Array, rng: np.random.Generator) -> Array:
        """Distinct members, never member 0. The linearised function proposes swaps and the exact one decides."""
        features, chosen = self._influences() / self.size, start.copy()
        kernel, replicas = features @ features.T, len(features) - 1
        if self.size == replicas:
            return chosen
        costs, barred_until = swap_costs(kernel, chosen), np.zeros(len(kernel))
        barred_until[0] = barred_until[chosen] = np.inf
        residuals = self.residuals(self._rows[chosen])
        best, lowest = chosen.copy(), residuals @ residuals
        for step in range(search_steps(self.size, replicas, 8e7, 800)):
            gradient = features @ residuals.astype(np.float32)
            change = costs + np.where(barred_until > step, np.inf, gradient).astype(np.float32)
            entering = change.argmin(axis=1)
            proposals = []
            for slot in np.argsort(change[np.arange(self.size), entering] - gradient[chosen])[:_PROPOSALS]:
                candidate = chosen.copy()
                candidate[slot] = entering[slot]
                trial = self.residuals(self._rows[candidate])
                proposals.append((trial @ trial, int(slot), trial))
            error, swapped, residuals = min(proposals, key=lambda proposal: proposal[:2])
            barred_until[chosen[swapped]] = step + 1 + rng.integers(min(30, (replicas - self.size) // 2) + 1)
            chosen[swapped] = entering[swapped]
            barred_until[chosen[swapped]] = np.inf
            costs[swapped] = swap_costs(kernel, chosen[swapped : swapped + 1])
            if error < lowest:
                best, lowest = chosen.copy(), error
        return np.sort(best)
