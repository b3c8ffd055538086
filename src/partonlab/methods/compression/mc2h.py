"""The Hessian conversion (MC2H, arXiv:1505.06736)."""

from partonlab import parsers
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import SAMPLED_POINTS, HessianReduction
from partonlab.methods.compression.optimisers.directions import leading_directions
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights


class Mc2h(HessianReduction):
    """Symmetric eigenvectors for any observable."""

    name = "mc2h"
    revision = 1
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of eigenvectors.", Default.REQUIRED),
        "scaled": Option("Divide each point by its σ; false is the published form.", parsers.boolean, True),
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def search(self, definition: Definition) -> Outcome:
        (prior,) = definition.sources
        if definition["scaled"]:
            values = sample.sampled_points(definition)
            deviations = prior.errors.deviations(values) / prior.errors.sigma(values)
        else:
            (deviations,) = sample.published_deviations(prior, definition, [sample.low_scale(definition)])
        return {"directions": leading_directions(deviations, definition["size"])}
