"""CMC-PDF (arXiv:1504.06469): distinct replicas of equal weight, here found by a tabu search over swaps.

With K the matrix of `kernel.py` [replica, replica], the squared error of a selection S is Σ K_ij over i and j in S,
up to a constant factor. Write g_i = Σ K_ij over j in S. Putting replica n in the place of o changes the sum by

    2 (g_n − g_o + (K_nn + K_oo)/2 − K_no),

so every swap is scored at once.
"""

import numpy as np

from partonlab.arrays import Array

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
