"""What the ways of sampling a Hessian set share."""

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import SAMPLE, LinearMethod
from partonlab.methods.options import SEED, size_option
from partonlab.sets.definition import Definition


class Sampling(LinearMethod):
    operation = SAMPLE
    options = {"size": size_option("The number of replicas.", 300), "seed": SEED}

    def describe(self, definition: Definition) -> str:
        return f"Monte Carlo replicas sampled from the Hessian set {definition.sources[0].name} ({self.name})"

    def differs_from(self, revision: int, definition: Definition) -> bool:
        return draws_changed(definition)

    def checked(self, definition: Definition) -> Definition:
        (source,) = definition.sources
        if source.kind not in ("hessian", "symmhessian"):
            raise InputError(f"Only a Hessian set can be sampled, and {source.name} has ErrorType {source.kind}.")
        source.require_uncertainty()
        return definition


def normal_draws(definition: Definition) -> Array:
    """[replica, eigenvector]: the standard normal numbers r_j, which all flavours, x and Q share."""
    errors = definition.sources[0].errors
    eigenvectors = errors.count // 2 if errors.kind == "hessian" else errors.count
    return definition.random().standard_normal((definition["size"], eigenvectors))


def draws_changed(definition: Definition) -> bool:
    """Whether revision 1 drew otherwise: it seeded a Hessian set by its header or options alone, not by its values."""
    parts = (part for source in definition.sources for part in source.ancestry())
    return any(part.kind != "replicas" for part in parts)
