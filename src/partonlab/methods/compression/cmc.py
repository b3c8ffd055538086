"""CMC-PDF (arXiv:1504.06469): distinct replicas of equal weight."""

from partonlab import parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import error_function, sample
from partonlab.methods.compression.base import SAMPLED_POINTS, Selection
from partonlab.methods.compression.optimisers.kernel import error_kernel
from partonlab.methods.compression.optimisers.swaps import select_equal
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights


class Cmc(Selection):
    """Distinct replicas of equal weight, for any tool that reads LHAPDF sets."""

    name = "cmc"
    revision = 1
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
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def search(self, definition: Definition) -> Outcome:
        (prior,), size, rng = definition.sources, definition["size"], definition.random()
        if definition["objective"] == "published":
            if prior.errors.weights is not None:
                raise InputError(f"The published error function knows no weights, and {prior.name} has them.")
            values = _published_points(prior, definition)[: prior.errors.count + 1]
            objective = error_function.ErrorFunction(
                values[:, sample.informative(prior, values).any(axis=1)], size, definition["seed"]
            )
            return {"replicas": objective.minimise(rng) - 1}
        z = sample.standardised(prior.errors, sample.sampled_points(definition))
        # Equally weighted replicas are quoted with the divisor size − 1.
        kernel = error_kernel(z, prior.errors.probabilities, (size - 1) / size)
        return {"replicas": select_equal(kernel, size, rng)}


def _published_points(pdf: PdfSet, definition: Definition) -> Array:
    """[member, flavour, x], where the published error function looks."""
    low, high = sample.x_range(definition, published=True)
    x = error_function.X_GRID[(low <= error_function.X_GRID) & (high >= error_function.X_GRID)]
    if len(x) < 5:
        raise InputError("The published error function has fewer than 5 of its points between xmin and xmax.")
    elements = definition["flavours"] or error_function.partons(pdf)
    return sample.evaluate(pdf, elements, x, [sample.low_scale(definition, error_function.SCALE)])
