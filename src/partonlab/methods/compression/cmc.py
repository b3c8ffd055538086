"""CMC-PDF (arXiv:1504.06469): distinct replicas of equal weight."""

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import error_function, sampled_points
from partonlab.methods.compression.base import FAVOURED, SAMPLED_POINTS, Selection
from partonlab.methods.compression.families import Family
from partonlab.methods.compression.selection import SelectionProblem, quantile_features, select_equal
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights


class Cmc(Selection):
    """Distinct replicas of equal weight, for any tool that reads LHAPDF sets."""

    name = "cmc"
    revision = 3
    traits = Traits(
        kind="replicas",
        weights=Weights.NEVER,
        is_selection=True,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of replicas.", Default.REQUIRED),
        "objective": Option(
            "sigma: errors in units of σ. published: CMC-PDF's error function.",
            parsers.choice(["sigma", "published"]),
            "sigma",
        ),
        **FAVOURED,
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        if definition["objective"] == "published":
            if definition["observables"]:
                raise InputError("The published error function knows no `observables`.")
            if prior.is_weighted:
                raise InputError(f"The published error function knows no weights, and {prior.name} has them.")
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        size = definition["size"]
        if definition["objective"] == "published":
            function = error_function.ErrorFunction(_published_points(definition), size, definition["seed"])
            members = function.minimise(definition.random())
            return {"replicas": members - 1}
        # Equally weighted replicas are quoted with the divisor size − 1.
        problem = SelectionProblem.of(definition, second_moment=(size - 1) / size)
        flavours = problem.z[:, problem.quantities.of(Family.FLAVOURS)]
        kernel = problem.kernel(quantile_features(flavours, definition.sources[0].errors.weights, size))
        return {"replicas": select_equal(kernel, size, definition.random(), problem.watched())}

    def describe(self, definition: Definition) -> str:
        return f"A compressed Monte Carlo set: equally weighted replicas chosen from {definition.sources[0].name}"


def _published_points(definition: Definition) -> Array:
    """[member, flavour, x], where the published error function looks. Flavours with no uncertainty are left out."""
    (prior,) = definition.sources
    low, high = sampled_points.x_range(definition, up_to_one=True)
    x = error_function.X_GRID[(low <= error_function.X_GRID) & (high >= error_function.X_GRID)]
    if len(x) < 5:  # its correlation term takes five
        raise InputError("The published error function has fewer than 5 of its points between xmin and xmax.")
    elements = definition["flavours"] or error_function.partons(prior)
    values = sampled_points.evaluate(prior, elements, x, [sampled_points.low_scale(definition, error_function.SCALE)])
    return np.asarray(values[: prior.errors.count + 1, sampled_points.informative(prior, values).any(axis=1)])
