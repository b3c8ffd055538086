"""CMC-PDF (arXiv:1504.06469): distinct replicas of equal weight, here found by a tabu search over swaps."""

import numpy as np

from partonlab.arrays import Array

# Candidate swaps scored in all, so that the time taken hardly depends on the sizes.
_WORK = 2.5e8


def search_steps(size: int, replicas: int, work: float, most: int) -> int:
    return int(min(most, max(work / (size * replicas), size)))


def swap_costs(kernel: Array, chosen: Array) -> Array:
    """[slot, replica]: |φ_new − φ_old|²/2, the part of a swap's cost that does not depend on the residual."""
    diagonal = np.diagonal(kernel)
    return np.asarray((diagonal[chosen, None] + diagonal) / 2 - kernel[chosen], dtype=np.float32)


def select_equal(kernel: Array, size: int, rng: np.random.Generator) -> Array:
    """The `size` replicas whose equal weights make wᵀKw smallest."""
    replicas, diagonal = len(kernel), np.diagonal(kernel)
    if size == replicas:
        return np.arange(size)
    chosen, gradient = np.empty(size, int), np.zeros(replicas)
    barred_until = np.zeros(replicas)  # a chosen replica is barred for ever
    for slot in range(size):
        chosen[slot] = np.argmin(2 * gradient + diagonal + barred_until)
        barred_until[chosen[slot]] = np.inf
        gradient += kernel[chosen[slot]]

    costs, held_until = swap_costs(kernel, chosen), np.zeros(size)
    best, lowest, change = chosen.copy(), gradient[chosen].sum(), np.empty_like(costs)
    longest_bar, longest_hold = min(30, (replicas - size) // 2), min(10, size // 4)
    for step in range(search_steps(size, replicas, _WORK, 6000)):
        np.add(costs, np.where(barred_until > step, np.inf, gradient).astype(np.float32), out=change)
        entering = change.argmin(axis=1)
        slot = int(np.argmin(np.where(held_until > step, np.inf, change[np.arange(size), entering] - gradient[chosen])))
        old, new = chosen[slot], entering[slot]
        # Barring the way back for a while is what lets the search climb out of a local minimum.
        barred_until[old], barred_until[new] = step + 1 + rng.integers(longest_bar + 1), np.inf
        held_until[slot] = step + 1 + rng.integers(longest_hold + 1)
        chosen[slot] = new
        gradient += kernel[new] - kernel[old]
        costs[slot] = swap_costs(kernel, chosen[slot : slot + 1])
        if (error := gradient[chosen].sum()) < lowest:
            best, lowest = chosen.copy(), error
    return np.sort(best)
