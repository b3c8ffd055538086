"""The Hessian conversion (MC2H, arXiv:1505.06736), by default with directions fitted to what people compute."""

import numpy as np

from partonlab import parsers
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression import sampled_points
from partonlab.methods.compression.base import FAVOURED, SAMPLED_POINTS, HessianReduction, require_size_or_tolerance
from partonlab.methods.compression.eigenvectors import hessian_directions, leading_directions
from partonlab.methods.compression.positive_centre import POSITIVE
from partonlab.methods.options import SEED, size_option, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.flavours import GLUON


class Mc2h(HessianReduction):
    """Symmetric eigenvectors for any observable."""

    name = "mc2h"
    revision = 3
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
        (deviations,) = sampled_points.published_deviations(
            definition.sources[0], definition, [sampled_points.low_scale(definition)]
        )
        return {"directions": leading_directions(deviations, definition["size"])}

    def describe(self, definition: Definition) -> str:
        how = "with fitted directions" if definition["scaled"] else "by the published MC2H method"
        return f"A symmetric Hessian reduction of {definition.sources[0].name}, {how}"


# --- MC2H (arXiv:1505.06736) on the points that validphys's mc2hessian action takes.


_CODES = (-3, -2, -1, GLUON, 1, 2, 3, 4)


class Mc2hessian(HessianReduction):
    """The published form of mc2h, with the charm quark and with the x grid that the runcard gives.

    It is not in the registry: the action mc2hessian builds it, from the options `size`, `Q`, `x` and `extrapolate`.
    """

    name = "mc2hessian"
    revision = 1
    traits = Mc2h.traits
    options = {}

    def describe(self, definition: Definition) -> str:
        (prior,) = definition.sources
        return f"Symmetric Hessian form of {prior.name} by MC2H (arXiv:1505.06736) at {definition['Q']:g} GeV"

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        """N replicas span N − 1 directions. As in validphys there may be N members, the last equal to the centre."""
        return 1, prior.size or prior.errors.count

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        if prior.kind != "replicas":
            raise InputError(f"mc2hessian needs a Monte Carlo set, and {prior.name} is not one.", "pdf")
        prior.require_uncertainty()
        prior.require_partons("a Hessian conversion")
        if prior.size is not None and definition["size"] > prior.size:
            raise InputError(
                f"Neig: {definition['size']} is more than the {prior.size} replicas of {prior.name}.", "Neig"
            )
        prior.domain.require(prior.name, np.array(definition["x"]), definition["Q"], definition["extrapolate"])
        return definition

    def search(self, definition: Definition) -> Outcome:
        (prior,) = definition.sources
        values = prior.values(_CODES, np.array(definition["x"]), definition["Q"], definition["extrapolate"])
        deviations = prior.errors.deviations(values.reshape(len(values), -1))
        return {"directions": leading_directions(deviations, definition["size"])}
