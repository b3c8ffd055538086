"""Replicas chosen together with their weights."""

import numpy as np

from partonlab.arrays import Array, rms
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import SAMPLED_POINTS, Selection
from partonlab.methods.compression.optimisers.exchange import select_weighted
from partonlab.methods.compression.optimisers.kernel import error_kernel
from partonlab.methods.options import EXTRAPOLATE, SEED, size_option, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights


class Weighted(Selection):
    """The fewest replicas, each with a weight. Other tools take its Hessian twin."""

    name = "weighted"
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
        "size": size_option("The number of replicas.", None),
        "tolerance": tolerance_option("Instead of a size: the largest RMS error of the mean (in σ) and of σ.", None),
        "observables": Option("Those to favour.", None, []),
        "extrapolate": EXTRAPOLATE,
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        if (definition["size"] is None) == (definition["tolerance"] is None):
            raise InputError("`method: weighted` needs either a `size` or a `tolerance`.")
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        (prior,), tolerance = definition.sources, definition["tolerance"]
        z = sample.standardised(prior.errors, sample.sampled_points(definition))
        favoured = (
            sample.standardised(prior.errors, sample.predictions(definition, prior))
            if definition["observables"]
            else None
        )
        favoured = favoured if favoured is not None and favoured.size else None
        kernel = error_kernel(z, prior.errors.probabilities, 1, favoured)
        found: dict[int, tuple[Array, Array]] = {}

        def error_at(size: int) -> float:
            chosen, weights = found[size] = select_weighted(kernel, size, definition.random())
            errors = []
            for points in (z[chosen], *([] if favoured is None else [favoured[chosen]])):
                mean = weights @ points
                errors += [rms(mean), rms(np.sqrt(weights @ (points - mean) ** 2) - 1)]
            return max(errors)

        if tolerance is None:
            return _outcome(*select_weighted(kernel, definition["size"], definition.random()))
        failed, size = 1, min(8, len(z))
        while (error := error_at(size)) > tolerance:
            if size == len(z):
                raise InputError(
                    f"tolerance: {tolerance:g} cannot be met: all of {prior.name} leaves an error of {error:.2g}."
                )
            failed, size = size, min(2 * size, len(z))
        while size - failed > 1:
            middle = (failed + size) // 2
            failed, size = (middle, size) if error_at(middle) > tolerance else (failed, middle)
        return _outcome(*found[size])


def _outcome(replicas: Array, weights: Array) -> Outcome:
    return {"replicas": replicas, "weights": weights}
