"""The published error function of CMC-PDF (arXiv:1504.06469), with pycompressor's conventions (arXiv:2104.04535).

It has six terms: for the mean, σ, skewness and kurtosis, for the shares of replicas in six regions around the mean,
and for the correlations. With g an estimator of the prior and c that of a selection, a term is E = Σ((c − g)/g)² over
points. For the correlations the one estimator is Tr(C·P⁻¹), with C the selection's matrix and P the prior's. Then

    error function = (1/6) Σ E/norm,

where a term's norm is the upper end of its 68% interval over 1000 random selections.

To agree with pycompressor number for number, the prior's rows include member 0 and the norms come from
NumPy's default generator on the bare seed. Points with no spread are left out, and the correlation
matrix is pseudo-inverted, so that zero or repeated flavours do no harm.
"""

import numpy as np

from partonlab.arrays import Array, columns
from partonlab.methods.compression import sampled_points
from partonlab.sets.base import PdfSet
from partonlab.sets.flavours import Flavour

# pycompressor's scale in GeV, and its 70 values of x.
SCALE = 1.65
X_GRID = np.concatenate([10 ** (-9 + 8 * np.arange(50, 100, 2) / 99), 0.1 + 0.9 * np.arange(45) / 49])
_REGION_EDGES = (-2, -1, 0, 1, 2)  # in σ from the mean
_MOMENTS = 4
_TERMS = 6
_TRIALS = 1000
_NORM_RANK = 840
_LEAST_EIGENVALUE = 1e-13  # of the correlation matrix, beside its largest; smaller ones are not inverted

# The annealing. It makes at least this many runs, each of which scores about this many candidate replicas.
_RUNS = 4
_WORK = 2e6
# The first temperature, in units of one slot's share of the error, and the factor by which it falls over a run.
_HEAT = 5.0
_COOLING = 4e-3
_PROPOSALS = 4  # candidates for a slot that are tried with the exact function
_BLOCK = 64  # rows scored together, which then stay in the processor's cache


def partons(pdf: PdfSet) -> list[Flavour]:
    """The flavours that pycompressor looks at: the gluon, and the quarks up to charm."""
    return [element for element in sampled_points.partons(pdf, heaviest=4) if element.name != "photon"]


def _correlated_points(flavours: int, points: int) -> Array:
    """[flavour, x]: whether a point enters the correlation term. The last of the five x is pycompressor's own."""
    positions = [k * points // 5 for k in range(1, 5)]
    positions.append(min(flavours, points) - 1)
    marked = np.zeros((flavours, points), bool)
    marked[:, positions] = True
    return marked


def _whitening(rows: Array) -> Array:
    """W [point, direction] such that WWᵀ is P⁻¹/Tr(P·P⁻¹), for the correlation matrix P of `rows` [member, point].

    P is often nearly singular. It is never formed, since the rows' own singular values keep twice the digits.
    """
    deviations = rows - rows.mean(axis=0)
    _, singular, directions = np.linalg.svd(deviations / np.linalg.norm(deviations, axis=0), full_matrices=False)
    kept = singular**2 > _LEAST_EIGENVALUE * singular[0] ** 2
    return np.asarray(directions[kept].T / singular[kept] / np.sqrt(kept.sum()))


def _term_of_each_estimator(points: int) -> Array:
    """[estimator]: a number from 0 to 5, in the order of `ErrorFunction._estimators`."""
    lengths = [points] * _MOMENTS
    lengths.append(points * (len(_REGION_EDGES) + 1))
    lengths.append(1)
    return np.repeat(np.arange(_TERMS), lengths)


class ErrorFunction:
    """For selections of `size` rows of a prior [member, flavour, x]."""

    def __init__(self, prior: Array, size: int, seed: int) -> None:
        self.size = size
        self._varies = prior.max(axis=0) > prior.min(axis=0)
        self._rows = columns(prior[:, self._varies])  # [member, point]
        self._marked = np.flatnonzero(_correlated_points(*prior.shape[1:])[self._varies])
        self._whitening = _whitening(self._rows[:, self._marked])
        self._targets = self._estimators(self._rows)
        # Each residual is (c − g) times its factor: 1/g for now, and 1/(g·√(6·norm)) once the norms are known.
        self._factors = np.divide(1, self._targets, out=np.zeros_like(self._targets), where=self._targets != 0)

        rng = np.random.default_rng(seed)
        rng.choice(len(prior), size, replace=False)  # pycompressor's first draw is its starting point
        terms = _term_of_each_estimator(self._rows.shape[1])
        trials = np.empty((_TRIALS, _TERMS))
        for trial in range(_TRIALS):
            subset = rng.choice(len(prior), size, replace=False)
            trials[trial] = np.bincount(terms, self.residuals(self._rows[subset]) ** 2)
        norms = np.sort(trials, axis=0)[_NORM_RANK]
        norms[norms < 1e-20] = np.inf  # a term that no selection changes is left out
        self._factors /= np.sqrt(_TERMS * norms)[terms]
        self.random_median = float(np.median(np.mean(trials / norms, axis=1)))

    def _estimators(self, rows: Array) -> Array:
        """Of `rows` [replica, point], end to end: the four moments, the shares in the regions, and Tr(C·P⁻¹)."""
        count = len(rows)
        mean = rows.mean(axis=0)
        z = rows - mean
        sigma = np.sqrt(np.einsum("rp,rp->p", z, z) / (count - 1))
        z /= np.where(sigma > 0, sigma, 1)
        squares = z * z
        skewness = np.einsum("rp,rp->p", squares, z) / count
        kurtosis = np.einsum("rp,rp->p", squares, squares) / count
        below = [(z <= edge).sum(axis=0, dtype=np.int32) for edge in _REGION_EDGES]
        regions = np.diff(below, axis=0, prepend=0, append=count) / count
        marked = z[:, self._marked]
        trace = np.sum((marked @ self._whitening) ** 2) / (count - 1)
        return np.concatenate([mean, sigma, skewness, kurtosis, *regions, [trace]])

    def residuals(self, rows: Array) -> Array:
        """[estimator]: numbers whose squares add up to the error function of `rows` [replica, point]."""
        return np.asarray((self._estimators(rows) - self._targets) * self._factors)

    def __call__(self, replicas: Array) -> float:
        """The error function of any replicas [replica, flavour, x]."""
        return float(np.sum(self.residuals(columns(replicas[:, self._varies])) ** 2))

    def _influences(self, z: Array) -> Array:
        """[row, residual]: the first-order effect of each row on the regions and on the correlation term."""
        below = []
        for edge in _REGION_EDGES:
            # A row also moves the edge, which follows the selection's own mean and σ, past the rows near it.
            density = (np.abs(z - edge) < 0.25).mean(axis=0) / 0.5
            below.append((z <= edge) + density * (z + edge * z * z / 2))
        regions = np.diff(below, axis=0, prepend=0, append=1)
        marked = z[:, self._marked]
        correlations = marked.T @ marked / (len(z) - 1)
        inverse = self._whitening @ self._whitening.T
        trace = np.sum((marked @ self._whitening) ** 2, axis=1) - marked**2 @ (inverse * correlations).sum(axis=0)
        features = np.hstack([*regions, trace[:, None]])
        features -= features.mean(axis=0)
        return np.asarray(features * self._factors[_MOMENTS * z.shape[1] :] / self.size, dtype=np.float32)

    def _moment_terms(self, z: Array, sigma: Array) -> "_MomentTerms":
        """The four terms of moments for rows in units of the prior's σ, where its mean is 0 and its σ is 1."""
        targets = self._targets[: _MOMENTS * len(sigma)].reshape(_MOMENTS, -1).copy()
        factors = self._factors[: _MOMENTS * len(sigma)].reshape(_MOMENTS, -1).copy()
        targets[0] = 0
        targets[1] = 1
        factors[:2] *= sigma
        return _MomentTerms(z, targets, factors, self.size)

    def minimise(self, rng: np.random.Generator) -> Array:
        """Distinct members, never member 0, by annealed sweeps that refill one slot at a time."""
        sigma = self._rows.std(axis=0, ddof=1)
        z = (self._rows - self._rows.mean(axis=0)) / sigma
        features = self._influences(z)
        gram = features @ features.T
        moments = self._moment_terms(z, sigma)

        replicas = len(z) - 1
        steps = int(np.clip(_WORK / replicas, 2 * self.size, 30 * self.size))
        # Runs end in minima that hold different outliers, which no single swap can trade, so there are several.
        runs = int(np.clip(_RUNS * _WORK / (steps * replicas), _RUNS, 4 * _RUNS))
        best = np.empty(0, int)
        lowest_error = np.inf
        for _ in range(runs):
            chosen = 1 + rng.choice(replicas, self.size, replace=False)
            residuals = self.residuals(self._rows[chosen])
            for step in range(steps):
                error = float(residuals @ residuals)
                if error < lowest_error:
                    best = chosen.copy()
                    lowest_error = error

                # The error with each row in this slot: exact for the moments, to first order for the other terms.
                slot = step % self.size
                others = np.delete(chosen, slot)
                gradient = features @ residuals[_MOMENTS * len(sigma) :].astype(np.float32)
                scores = moments.with_each_row(others) + 2 * (gradient - gram[chosen[slot]]) + np.diagonal(gram)
                scores[0] = np.inf
                scores[others] = np.inf

                # The least of score − Gumbel noise is a draw from the Boltzmann distribution exp(−score/temperature).
                temperature = _HEAT * min(error, 0.1) / self.size * _COOLING ** (step / steps)
                noise = temperature * rng.gumbel(size=len(z))
                for new in np.argsort(scores - noise)[:_PROPOSALS]:
                    if new == chosen[slot] or np.isinf(scores[new]):
                        break
                    trial = self.residuals(self._rows[np.append(others, new)])
                    if trial @ trial - noise[new] < error - noise[chosen[slot]]:
                        chosen[slot] = new
                        residuals = trial
                        break
        return np.sort(best)


class _MomentTerms:
    """The four terms of moments, exactly: with heavy tails they are far from linear in the selection.

    `z` is [row, point]; `targets` and `factors` are [moment, point].
    """

    def __init__(self, z: Array, targets: Array, factors: Array, size: int) -> None:
        self._z = z.astype(np.float32)
        self._size = size
        self._targets = targets.astype(np.float32)
        self._weights = (factors**2).astype(np.float32)

    def with_each_row(self, others: Array) -> Array:
        """[row]: their sum for `others` together with that row.

        With M_k the sums of the k-th powers of the others' deviations, and d the row's deviation divided by n:

            M₂′ = M₂ + n(n−1)d²
            M₃′ = M₃ + n(n−1)(n−2)d³ − 3d·M₂
            M₄′ = M₄ + n(n−1)(n²−3n+3)d⁴ + 6d²M₂ − 4d·M₃
        """
        n = self._size
        mean = self._z[others].mean(axis=0)
        deviations = self._z[others] - mean
        squares = deviations * deviations
        m2 = squares.sum(axis=0) + np.float32(1e-12)
        m3 = (squares * deviations).sum(axis=0)
        m4 = (squares**2).sum(axis=0)
        totals = np.zeros(len(self._z), np.float32)
        for start in range(0, len(self._z), _BLOCK):
            d = (self._z[start : start + _BLOCK] - mean) / n
            d2 = d * d
            variance = d2 * n + m2 / (n - 1)
            sigma = np.sqrt(variance)
            third = d * (d2 * ((n - 1) * (n - 2)) - 3 * m2 / n) + m3 / n
            fourth = d2 * (d2 * ((n - 1) * (n * n - 3 * n + 3)) + 6 * m2 / n) - d * (4 * m3 / n) + m4 / n
            estimates = (d + mean, sigma, third / (variance * sigma), fourth / variance**2)
            for estimate, target, weights in zip(estimates, self._targets, self._weights, strict=True):
                estimate -= target
                estimate *= estimate
                totals[start : start + _BLOCK] += estimate @ weights
        return totals
