"""MC2H (arXiv:1505.06736) on the points that validphys's mc2hessian action takes."""

import numpy as np

from partonlab.errors import InputError
from partonlab.methods.compression.base import HessianReduction
from partonlab.methods.compression.mc2h import Mc2h
from partonlab.methods.compression.optimisers.directions import leading_directions
from partonlab.methods.searches import Outcome
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.flavours import GLUON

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
