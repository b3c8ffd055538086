"""Replicas chosen together with their weights."""

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import families
from partonlab.methods.compression.base import (
    FAVOURED,
    SAMPLED_POINTS,
    Selection,
    require_size_or_tolerance,
    smallest_size,
)
from partonlab.methods.compression.selection import SelectionProblem, fourth_powers, search_steps
from partonlab.methods.options import SEED, size_option, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights

# With so few replicas, the shapes of W and Z are the first to suffer, so they count this many times as much.
_SHAPE_STRESS = 2.0


class Weighted(Selection):
    """The fewest replicas, each with a weight. Other tools take its Hessian twin."""

    name = "weighted"
    revision = 3
    traits = Traits(
        kind="replicas",
        weights=Weights.ALWAYS,
        is_selection=True,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of replicas.", None),
        "tolerance": tolerance_option(
            "Instead of a size: the largest RMS error of the mean (in σ) and of σ, in any family of quantities.", None
        ),
        **FAVOURED,
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        require_size_or_tolerance(definition)
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        problem = SelectionProblem.of(definition, second_moment=1).stressing(families.BOSON_SHAPES, _SHAPE_STRESS)
        if definition["size"] is None:
            replicas, weights = _within_tolerance(definition, problem)
        else:
            replicas, weights = select_weighted(
                problem.kernel(), definition["size"], definition.random(), problem.watched()
            )
        return {"replicas": replicas, "weights": weights}

    def describe(self, definition: Definition) -> str:
        return f"A compressed Monte Carlo set: replicas chosen from {definition.sources[0].name}, each with a weight"


def _within_tolerance(definition: Definition, problem: SelectionProblem) -> tuple[Array, Array]:
    """The fewest replicas found that meet the `tolerance`, and their weights."""
    (prior,) = definition.sources
    tolerance = definition["tolerance"]
    kernel = problem.kernel()
    watched = problem.watched()
    found: dict[int, tuple[Array, Array]] = {}

    def is_enough(size: int) -> bool:
        found[size] = select_weighted(kernel, size, definition.random(), watched)
        error = problem.largest_error(*found[size])
        if error > tolerance and size == len(kernel):
            raise InputError(
                f"tolerance: {tolerance:g} cannot be met: all of {prior.name} leaves an error of {error:.2g}."
            )
        return bool(error <= tolerance)

    return found[smallest_size(is_enough, 2, len(kernel))]


# --- Replicas chosen together with their weights, to make wᵀKw smallest for w > 0 summing to one.
#
# K is the kernel of `selection.py` [replica, replica]. With G = K + 1, minimising wᵀGw − 2Σw gives the same w up to
# a factor, and has no constraint on their sum. It is then a least-squares fit. For a selection S the weights are
# w = G_SS⁻¹·1, the minimum is −Σw, and adding a replica n lowers it by
#
#     gain = residual²/novelty,    residual = 1 − G_nS·w,    novelty = G_nn − G_nS G_SS⁻¹ G_Sn.
#
# The new replica's weight is residual/novelty, so one with a negative residual is of no use.


# Added to G's diagonal. It keeps duplicate replicas from making the fit singular, and weights from cancelling one
# another's errors.
_RIDGE = 1e-4
_LEAST_SHARE = 0.01  # of an equal weight
# Candidate swaps scored in all. A step costs size²·replicas, so above the size given here fewer still are scored.
_WORK = 1.2e8
_SIZE_AT_FULL_WORK = 100
_MOST_STEPS = 4000
_STEPS_A_SLOT = 80  # a small selection needs fewer
_LONGEST_BAR = 40  # steps for which a replica that left may not return


def _rows(kernel: Array, chosen: Array) -> Array:
    """[slot, replica]: the rows of G for the chosen replicas."""
    rows = kernel[chosen].astype(float) + 1
    rows[np.arange(len(chosen)), chosen] += _RIDGE
    return np.asarray(rows)


def _gain(residual: Array, novelty: Array) -> Array:
    """residual²/novelty, made negative where the weight would be. Only rounding takes novelty below the ridge."""
    return np.asarray(residual * np.abs(residual) / np.maximum(novelty, _RIDGE / 2))


def _grow(kernel: Array, size: int) -> Array:
    """Add the replica of the largest gain until there are enough, extending a Cholesky factor of G row by row."""
    chosen = np.empty(size, int)
    factor = np.empty((size, len(kernel)))
    residual = np.ones(len(kernel))
    novelty = np.diagonal(kernel).astype(float) + 1 + _RIDGE
    for slot in range(size):
        gain = _gain(residual, novelty)
        gain[chosen[:slot]] = -np.inf
        new = np.argmax(gain)
        chosen[slot] = new

        (row,) = _rows(kernel, chosen[slot : slot + 1])
        length = np.sqrt(novelty[new])
        factor[slot] = (row - factor[:slot, new] @ factor[:slot]) / length
        residual -= factor[slot] * residual[new] / length
        novelty -= factor[slot] ** 2
    return chosen


def _exchange(kernel: Array, chosen: Array, rng: np.random.Generator, watched: Array) -> Array:
    """Improve a selection by a tabu search over swaps, with the weights refitted for each candidate.

    With A = G_SS⁻¹ and P = A·G_S [slot, replica], emptying slot s raises the minimum by w_s²/A_ss, adds
    P_sn·w_s/A_ss to the residual of every replica n, and adds P_sn²/A_ss to its novelty. So all swaps are scored at
    once. The result is the best selection met whose weights are all positive, with `watched` as in `selection.py`.
    """
    size = len(chosen)
    replicas = len(kernel)
    rows = _rows(kernel, chosen)
    diagonal = np.diagonal(kernel).astype(float) + 1 + _RIDGE
    best = chosen.copy()
    lowest_error = np.inf
    barred_until = np.zeros(replicas)
    barred_until[chosen] = np.inf  # no replica is chosen twice
    longest_bar = min(_LONGEST_BAR, (replicas - size) // 2)

    affordable_steps = int(_SIZE_AT_FULL_WORK * _WORK / (size**2 * replicas)) + 1
    most_steps = min(_MOST_STEPS, _STEPS_A_SLOT * size, affordable_steps)
    for step in range(search_steps(size, replicas, _WORK, most_steps)):
        inverse = np.linalg.inv(rows[:, chosen])
        weights = inverse.sum(axis=1)
        pivots = np.diagonal(inverse)
        all_positive = weights.min() > 0
        # With the weights scaled to sum to one, wᵀKw is 1/Σw − 1.
        error = 1 / weights.sum() - 1 + fourth_powers(weights / weights.sum() @ watched[chosen])
        if all_positive and error < lowest_error:
            best = chosen.copy()
            lowest_error = error

        # [slot, replica]: the gain of each replica, were that slot emptied.
        projections = inverse @ rows
        novelty = diagonal - np.einsum("sr,sr->r", rows, projections) + projections**2 / pivots[:, None]
        residual = 1 - weights @ rows + projections * (weights / pivots)[:, None]
        gain = _gain(residual, novelty)
        gain[:, barred_until > step] = -np.inf
        entering = gain.argmax(axis=1)
        net_gain = gain[np.arange(size), entering] - weights**2 / pivots

        # A replica with a negative weight goes first, whatever that costs.
        slot = int(np.argmax(net_gain) if all_positive else np.argmin(weights))
        barred_until[chosen[slot]] = step + 1 + rng.integers(longest_bar + 1)
        chosen[slot] = entering[slot]
        barred_until[chosen[slot]] = np.inf
        rows[slot] = _rows(kernel, chosen[slot : slot + 1])
    return best if lowest_error < np.inf else chosen


def _fit_weights(gram: Array) -> Array:
    """The weights [slot] for G_SS = `gram`: positive, summing to one, and none too small to be worth its replica."""
    size = len(gram)
    least = _LEAST_SHARE / size
    weights = np.linalg.solve(gram, np.ones(size))
    if weights.min() < least:
        from scipy.optimize import nnls

        # With G = LLᵀ and w = least + v, the objective is |Lᵀv − L⁻¹(1 − least·G·1)|² plus a constant.
        factor = np.linalg.cholesky(gram)
        target = np.linalg.solve(factor, 1 - least * gram.sum(axis=1))
        excess, _ = nnls(factor.T, target, maxiter=30 * size)
        weights = least + excess
    return np.asarray(weights / weights.sum())


def select_weighted(kernel: Array, size: int, rng: np.random.Generator, watched: Array) -> tuple[Array, Array]:
    """The positions of `size` replicas, in order, and their weights."""
    chosen = np.arange(size)
    if size < len(kernel):
        chosen = np.sort(_exchange(kernel, _grow(kernel, size), rng, watched))
    return chosen, _fit_weights(_rows(kernel, chosen)[:, chosen])
