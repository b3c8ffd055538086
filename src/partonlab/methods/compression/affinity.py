"""Compression by clustering (Carrazza and Latorre, arXiv:1605.04345)."""

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression import sampled_points
from partonlab.methods.compression.base import SAMPLED_POINTS, Selection
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.observables.integrals import arc_lengths
from partonlab.sets.definition import Definition, Traits, Weights


class Affinity(Selection):
    """One replica for each cluster that affinity propagation finds, weighted by the cluster's share."""

    name = "affinity"
    revision = 1
    traits = Traits(
        kind="replicas",
        weights=Weights.ALWAYS,
        is_selection=True,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of clusters. By default it finds its own.", None),
        "distance": Option(
            "arclength, or euclidean between the replicas themselves.",
            parsers.choice(["arclength", "euclidean"]),
            "arclength",
        ),
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def search(self, definition: Definition) -> Outcome:
        (prior,) = definition.sources
        x = sampled_points.mixed_grid(*sampled_points.x_range(definition), 50, 50)
        values = sampled_points.evaluate(
            prior, sampled_points.flavours(definition, heaviest=3), x, [sampled_points.low_scale(definition)]
        )
        curves = prior.errors.core(values)  # [replica, flavour, x]
        if not np.isfinite(curves).all():
            raise InputError(f"Some of the `flavours` divide by zero in {prior.name}, so they give no distance.")
        points = columns(curves)
        if definition["distance"] == "arclength":
            points = arc_lengths(x, curves).sum(axis=1, keepdims=True)
        shares = prior.errors.probabilities
        exemplars, clusters = cluster(points, shares, definition["size"], definition.random())
        return {"replicas": exemplars, "weights": np.bincount(clusters, shares) / shares.sum(), "clusters": clusters}

    def describe(self, definition: Definition) -> str:
        return f"One replica for each cluster of those of {definition.sources[0].name}, weighted by the cluster's share"


# --- Clustering by affinity propagation (Frey and Dueck, Science 315, 972), as applied to PDFs in arXiv:1605.04345.
#
# s(i,k) says how well point k would stand for point i. Its diagonal, the preference, sets how many clusters there will
# be. Two kinds of message, each [point, point], start at zero and are updated in turn until they settle:
#
#     responsibility  r(i,k) = s(i,k) − max over k′ ≠ k of (a(i,k′) + s(i,k′))
#     availability    a(i,k) = min(0, support(k) − max(0, r(i,k))),    a(k,k) = support(k) − r(k,k)
#
# where support(k) = r(k,k) + Σ over i ≠ k of max(0, r(i,k)). The exemplars are the points with positive support.
# The messages are single precision and updated a few rows at a time, which keeps 10,000 replicas in 1.2 GB.


# Each attempt that oscillates is followed by a more damped one: (damping, iterations).
_ATTEMPTS = ((0.9, 1000), (0.95, 2000), (0.98, 5000))
# In the first steps every point or none may look like an exemplar. So the exemplars must stay the same for this many
# damping times, of 1/(1 − damping) steps each.
_SETTLING_TIMES = 3
_BLOCK_VALUES = 65_536  # in the rows updated together, which then stay in the processor's cache
_MEDIAN_ROWS = 2000  # enough to find the median similarity
# For a given size, the preference is raised this often at most, while over a fifth of the clusters are missing.
_RETRIES = 2
_MISSING_SHARE = 0.2


def similarities(points: Array) -> Array:
    """[point, point]: minus the squared distance between the rows of `points`, in units of the largest coordinate."""
    points = points - np.median(points, axis=0)
    points = points / np.abs(points).max(initial=np.finfo(float).tiny)
    squares = np.sum(points**2, axis=1)
    matrix = np.empty((len(points), len(points)), np.float32)
    for rows in _blocks(len(points)):
        matrix[rows] = np.minimum(2 * points[rows] @ points.T - squares[rows, None] - squares, 0)
    np.fill_diagonal(matrix, 0)
    return matrix


def _blocks(count: int) -> list[slice]:
    """The rows of a square matrix, a few at a time."""
    step = max(1, _BLOCK_VALUES // count)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _propagate(similarity: Array, damping: float, iterations: int) -> Array | None:
    """The exemplars once they have stopped changing; None if they do not. The diagonal is the preference."""
    count = len(similarity)
    rate = np.float32(1 - damping)
    responsibility, availability = np.zeros((2, count, count), np.float32)
    support = np.zeros(count, np.float32)
    # Within a block of rows, [local, own] are the entries on the whole matrix's diagonal.
    blocks = [(rows, np.arange(rows.stop - rows.start), np.arange(rows.start, rows.stop)) for rows in _blocks(count)]
    exemplars = np.zeros(count, bool)
    steps_unchanged = 0
    for _ in range(iterations):
        previous_support = support
        support = np.zeros(count, np.float32)
        for rows, local, own in blocks:
            r = responsibility[rows]
            a = availability[rows]
            s = similarity[rows]

            # The availabilities.
            work = previous_support - np.maximum(r, 0)
            np.minimum(work, 0, out=work)
            work[local, own] = previous_support[own] - r[local, own]
            _damp(a, work, rate)

            # The responsibilities. The best rival of a row's favourite is its second best; of any other, the first.
            np.add(a, s, out=work)
            favourite = work.argmax(axis=1)
            first = work[local, favourite]
            work[local, favourite] = -np.inf
            second = work.max(axis=1)
            np.subtract(s, first[:, None], out=work)
            work[local, favourite] += first - second
            _damp(r, work, rate)

            # These rows' share of the support.
            np.maximum(r, 0, out=work)
            work[local, own] = r[local, own]
            support += work.sum(axis=0)

        steps_unchanged = steps_unchanged + 1 if np.array_equal(exemplars, support > 0) else 0
        exemplars = support > 0
        if steps_unchanged * (1 - damping) >= _SETTLING_TIMES and exemplars.any():
            return np.flatnonzero(exemplars)
    return None


def _damp(message: Array, update: Array, rate: np.float32) -> None:
    """Move `message`, in place, by the fraction `rate` of the way to `update`, which is overwritten."""
    update -= message
    update *= rate
    message += update
    # A message that decays to zero would end among the subnormal numbers, where arithmetic is very slow.
    message += np.float32(1e-25)


def _converged(similarity: Array, preference: float, rng: np.random.Generator) -> Array:
    """The exemplars for one preference, from the least damped attempt that settles."""
    # Slightly unequal preferences break the ties between equally good exemplars, which would oscillate.
    np.fill_diagonal(similarity, preference * (1 + 1e-3 * rng.random(len(similarity))))
    try:
        for damping, iterations in _ATTEMPTS:
            exemplars = _propagate(similarity, damping, iterations)
            if exemplars is not None:
                return exemplars
    finally:
        np.fill_diagonal(similarity, 0)
    raise InputError("Affinity propagation did not converge. Try the other `distance`, or `method: weighted`.")


def _assign(similarity: Array, exemplars: Array) -> Array:
    """[point]: the position among `exemplars` of the one most similar to it."""
    clusters = similarity[:, exemplars].argmax(axis=1)
    clusters[exemplars] = np.arange(len(exemplars))
    return np.asarray(clusters)


def _recentre(similarity: Array, exemplars: Array) -> Array:
    """Make each cluster's most central member its exemplar, as Frey and Dueck's last step does."""
    clusters = _assign(similarity, exemplars)
    centres = []
    for cluster in range(len(exemplars)):
        group = np.flatnonzero(clusters == cluster)
        closeness = similarity[np.ix_(group, group)].sum(axis=0)
        centres.append(group[closeness.argmax()])
    return np.array(centres)


def _resize(similarity: Array, exemplars: Array, size: int) -> Array:
    """Drop the least useful exemplar, or add the most useful one, until there are `size`."""
    while len(exemplars) > size:
        # Without its exemplar, each point falls back on its second best.
        ranked = np.sort(similarity[:, exemplars], axis=1)
        losses = np.bincount(_assign(similarity, exemplars), ranked[:, -1] - ranked[:, -2])
        exemplars = np.delete(exemplars, losses.argmin())
    while len(exemplars) < size:
        present = similarity[:, exemplars].max(axis=1)
        gains = np.zeros(len(similarity))
        for rows in _blocks(len(similarity)):
            gains += np.maximum(similarity[rows] - present[rows, None], 0).sum(axis=0)
        gains[exemplars] = -1
        exemplars = np.append(exemplars, gains.argmax())
    return exemplars


def cluster(points: Array, shares: Array, size: int | None, rng: np.random.Generator) -> tuple[Array, Array]:
    """The exemplars among the rows of `points` [point, coordinate], and each row's cluster.

    `shares` are the rows' probabilities. Equal rows count as one heavier row.
    """
    distinct, first_row, distinct_of_row = np.unique(points, axis=0, return_index=True, return_inverse=True)
    distinct_of_row = distinct_of_row.ravel()
    if len(distinct) < (size or 2):
        raise InputError(f"The prior has only {len(distinct)} distinct replicas, too few for {size or 2} clusters.")
    similarity = similarities(distinct)
    stride = 1 + len(distinct) // _MEDIAN_ROWS
    preference = min(float(np.median(similarity[::stride])), -1e-12)
    multiplicity = np.bincount(distinct_of_row, shares) * len(points)
    similarity *= multiplicity[:, None].astype(np.float32)

    exemplars = np.arange(size) if size == len(distinct) else _converged(similarity, preference, rng)
    if size is not None:
        # The preference goes roughly as an inverse power of the number of clusters: the third, in one dimension.
        power = 3.0 if points.shape[1] == 1 else 1.5
        for _ in range(_RETRIES):
            if size - len(exemplars) <= _MISSING_SHARE * size:
                break
            preference *= (len(exemplars) / size) ** power
            exemplars = _converged(similarity, preference, rng)
    exemplars = _resize(similarity, exemplars, size or max(2, len(exemplars)))
    exemplars = _recentre(similarity, exemplars)
    exemplars = exemplars[np.argsort(first_row[exemplars])]
    return first_row[exemplars], _assign(similarity, exemplars)[distinct_of_row]
