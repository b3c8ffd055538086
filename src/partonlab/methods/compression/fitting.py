"""From the list of quantities to the directions of `mc2h` and `meta`."""

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.given_directions import along_directions
from partonlab.methods.compression.optimisers.sizes import smallest_size
from partonlab.methods.compression.optimisers.stretching import Components, fitted_directions
from partonlab.methods.compression.optimisers.turning import turned
from partonlab.methods.compression.quantities.measuring import Quantities, fitted_quantities, measure
from partonlab.methods.compression.quantities.survey import CHECKED, for_optimisers
from partonlab.sets.definition import Definition
from partonlab.statistics import moments


def _within_tolerance(definition: Definition, fitted: Quantities, components: Components) -> Array:
    """The fewest directions that keep every linearised σ within `tolerance`.

    A fit does better at its own points than between them, so the size is also checked on a second list.
    """
    (prior,) = definition.sources
    checked = measure(prior, for_optimisers(definition, points=CHECKED), linearised=True, precision=np.float32)
    rank = len(components.variances)
    found: dict[int, Array] = {}

    def is_enough(size: int) -> bool:
        found[size] = fitted_directions(components, size)
        sigmas = [moments.norms(found[size].astype(np.float32) @ each.values) for each in (fitted, checked)]
        # At the rank all is kept, but for rounding.
        return size == rank or bool(np.abs(np.concatenate(sigmas) - 1).max() <= definition["tolerance"])

    return found[smallest_size(is_enough, 1, rank)]


def hessian_directions(definition: Definition, default_scale: float | None = None) -> Array:
    """[eigenvector, deviation of the prior], for the definition's `size` or else its `tolerance`."""
    (prior,) = definition.sources
    quantities = fitted_quantities(definition, linearised=True, default_scale=default_scale)
    components = Components.of(quantities.values, quantities.weights, definition["size"] or 0)
    if definition["size"] is None:
        directions = _within_tolerance(definition, quantities, components)
    else:
        directions = fitted_directions(components, definition["size"])

    def shifts_along(probes: Array) -> Array:
        values = quantities.values_for(along_directions(f"{definition.name}_trial", prior, probes, "trial"))
        return np.asarray(values[1 : len(probes) + 1] - values[0])

    return turned(directions, quantities.weights, shifts_along)
