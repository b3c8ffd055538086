"""The published error function of CMC-PDF (arXiv:1504.06469), with pycompressor's conventions (arXiv:2104.04535).

To agree with pycompressor number for number, the prior's rows include member 0 and the norms come from
NumPy's default generator on the bare seed. Points with no spread are left out, and the correlation
matrix is pseudo-inverted, so that zero or repeated flavours do no harm.
"""

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.methods.compression import sample
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import Flavour

SCALE = 1.65
X_GRID = np.concatenate([10 ** (-9 + 8 * np.arange(50, 100, 2) / 99), 0.1 + 0.9 * np.arange(45) / 49])
_REGION_EDGES = (-2, -1, 0, 1, 2)
_TRIALS, _NORM_RANK = 1000, 840
_RUNS, _WORK = 4, 2e6  # candidate replicas scored in each run
_HEAT, _COOLING = 5.0, 4e-3
_BLOCK, _PROPOSALS = 64, 4


def partons(pdf: PdfSet) -> list[Flavour]:
    return [element for element in sample.partons(pdf, heaviest=4) if element.name != "photon"]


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
        norms[norms < 1e-20] = np.inf
        self._scales /= np.sqrt(6 * norms)[terms]
        self.random_median = float(np.median(np.mean(trials / norms, axis=1)))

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

    def _influences(self, z: Array) -> Array:
        """[row, residual]: the first-order effect of each row on the regions and on the correlation term."""
        # A row also moves the edges of the regions, which follow the selection's own mean and σ.
        below = [
            (z <= edge) + (np.abs(z - edge) < 0.25).mean(axis=0) / 0.5 * (z + edge * z * z / 2)
            for edge in _REGION_EDGES
        ]
        marked = z[:, self._marked]
        correlations = marked.T @ marked / (len(z) - 1)
        trace = np.sum(marked @ self._inverse * marked, axis=1) - marked**2 @ (self._inverse * correlations).sum(axis=0)
        features = np.hstack([*np.diff(below, axis=0, prepend=0, append=1), trace[:, None]])
        features -= features.mean(axis=0)
        return np.asarray(features * self._scales[4 * z.shape[1] :] / self.size, dtype=np.float32)

    def minimise(self, rng: np.random.Generator) -> Array:
        """Distinct members, never member 0, by annealed sweeps that refill one slot at a time."""
        centre, sigma = self._rows.mean(axis=0), self._rows.std(axis=0, ddof=1)
        z, points = (self._rows - centre) / sigma, len(sigma)
        features = self._influences(z)
        gram = features @ features.T
        targets, scales = (
            self._targets[: 4 * points].reshape(4, -1).copy(),
            self._scales[: 4 * points].reshape(4, -1).copy(),
        )
        targets[:2], scales[:2] = [[0], [1]], scales[:2] * sigma
        moments = _MomentTerms(z, targets, scales, self.size)

        replicas, best, lowest = len(z) - 1, np.empty(0, int), np.inf
        steps = int(np.clip(_WORK / replicas, 2 * self.size, 30 * self.size))
        # Runs end in minima that hold different outliers, which no single swap can trade, so there are several.
        for _ in range(int(np.clip(_RUNS * _WORK / (steps * replicas), _RUNS, 4 * _RUNS))):
            chosen = 1 + rng.choice(replicas, self.size, replace=False)
            residuals = self.residuals(self._rows[chosen])
            for step in range(steps):
                if (error := float(residuals @ residuals)) < lowest:
                    best, lowest = chosen.copy(), error
                slot = step % self.size
                others = np.delete(chosen, slot)
                gradient = features @ residuals[4 * points :].astype(np.float32)
                scores = moments.with_each_row(others) + 2 * (gradient - gram[chosen[slot]]) + np.diagonal(gram)
                scores[0] = scores[others] = np.inf
                temperature = _HEAT * min(error, 0.1) / self.size * _COOLING ** (step / steps)
                noise = temperature * rng.gumbel(size=len(z))
                # The regions and the correlation term are only estimated above, so the exact function decides.
                for new in np.argsort(scores - noise)[:_PROPOSALS]:
                    if new == chosen[slot] or np.isinf(scores[new]):
                        break
                    trial = self.residuals(self._rows[np.append(others, new)])
                    if trial @ trial - noise[new] < error - noise[chosen[slot]]:
                        chosen[slot], residuals = new, trial
                        break
        return np.sort(best)


class _MomentTerms:
    """The four terms of moments, exactly: with heavy tails they are far from linear in the selection."""

    def __init__(self, z: Array, targets: Array, scales: Array, size: int) -> None:
        self._z, self._size = z.astype(np.float32), size
        self._targets, self._weights = targets.astype(np.float32), (scales**2).astype(np.float32)

    def with_each_row(self, others: Array) -> Array:
        """Their sum for `others` together with each row in turn, by the update rule of central moments."""
        n, mean = self._size, self._z[others].mean(axis=0)
        rest = self._z[others] - mean
        squares = rest * rest
        m2, m3, m4 = (
            squares.sum(axis=0) + np.float32(1e-12),
            (squares * rest).sum(axis=0),
            (squares**2).sum(axis=0),
        )
        totals = np.zeros(len(self._z), np.float32)
        for start in range(0, len(self._z), _BLOCK):
            d = (self._z[start : start + _BLOCK] - mean) / n
            d2 = d * d
            variance = d2 * n + m2 / (n - 1)
            sigma = np.sqrt(variance)
            skewness = (d * (d2 * ((n - 1) * (n - 2)) - 3 * m2 / n) + m3 / n) / (variance * sigma)
            kurtosis = (
                d2 * (d2 * ((n - 1) * (n * n - 3 * n + 3)) + 6 * m2 / n) - d * (4 * m3 / n) + m4 / n
            ) / variance**2
            for estimate, target, weights in zip(
                (d + mean, sigma, skewness, kurtosis), self._targets, self._weights, strict=True
            ):
                estimate -= target
                estimate *= estimate
                totals[start : start + _BLOCK] += estimate @ weights
        return totals
