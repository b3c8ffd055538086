"""Replicas chosen together with their weights."""

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression.base import FAVOURED, SAMPLED_POINTS, Selection, require_size_or_tolerance
from partonlab.methods.compression.optimisers.exchange import select_weighted
from partonlab.methods.compression.optimisers.sizes import smallest_size
from partonlab.methods.compression.quantities import series
from partonlab.methods.compression.selecting import Problem
from partonlab.methods.options import SEED, size_option, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights

# With so few replicas, the shapes of W and Z are the first to suffer, so they count this many times as much.
_SHAPE_STRESS = 2.0


class Weighted(Selection):
    """The fewest replicas, each with a weight. Other tools take its Hessian twin."""

    name = "weighted"
    revision = 2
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
        problem = Problem.of(definition, second_moment=1).stressing(series.BOSON_SHAPES, _SHAPE_STRESS)
        if definition["size"] is None:
            replicas, weights = _within_tolerance(definition, problem)
        else:
            replicas, weights = select_weighted(
                problem.kernel(), definition["size"], definition.random(), problem.watched()
            )
        return {"replicas": replicas, "weights": weights}

    def describe(self, definition: Definition) -> str:
        return f"A compressed Monte Carlo set: replicas chosen from {definition.sources[0].name}, each with a weight"


def _within_tolerance(definition: Definition, problem: Problem) -> tuple[Array, Array]:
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
