"""The Hessian conversion (MC2H, arXiv:1505.06736), by default with directions fitted to what people compute."""

from partonlab import parsers
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import FAVOURED, SAMPLED_POINTS, HessianReduction, require_size_or_tolerance
from partonlab.methods.compression.fitting import hessian_directions
from partonlab.methods.compression.optimisers.directions import leading_directions
from partonlab.methods.compression.positive_centre import POSITIVE
from partonlab.methods.options import SEED, size_option, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.sets.definition import Definition, Traits, Weights


class Mc2h(HessianReduction):
    """Symmetric eigenvectors for any observable."""

    name = "mc2h"
    revision = 2
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of eigenvectors.", None),
        "tolerance": tolerance_option("Instead of a size: the largest relative error of any σ, to first order.", None),
        "scaled": Option(
            "Fit the directions to all quantities, each in units of its σ; false is the published form.",
            parsers.boolean,
            True,
        ),
        "positive": POSITIVE,
        **FAVOURED,
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        require_size_or_tolerance(definition)
        if not definition["scaled"] and (definition["size"] is None or definition["observables"]):
            raise InputError(
                "The published form, `scaled: false`, takes a `size`, and no `tolerance` or `observables`."
            )
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        if definition["scaled"]:
            return {"directions": hessian_directions(definition)}
        (deviations,) = sample.published_deviations(definition.sources[0], definition, [sample.low_scale(definition)])
        return {"directions": leading_directions(deviations, definition["size"])}

    def differs_from(self, revision: int, definition: Definition) -> bool:
        return bool(definition["scaled"])

    def describe(self, definition: Definition) -> str:
        how = "with fitted directions" if definition["scaled"] else "by the published MC2H method"
        return f"A symmetric Hessian reduction of {definition.sources[0].name}, {how}"
