"""Monte Carlo replicas from a Hessian set.

`watt_thorne` is arXiv:1205.4024; `asymmetric` and `lognormal` are Hou et al., arXiv:1607.06066.
"""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.derived import Definition, LinearSet, Recipe

# In the logarithm an error member that touches zero would swamp all the others.
_SMALLEST_RATIO = 1e-2


def sampled_set(definition: Definition) -> LinearSet:
    (source,) = definition.sources
    if source.kind not in ("hessian", "symmhessian"):
        raise InputError(f"Only a Hessian set can be sampled, and {source.name} has ErrorType {source.kind}.")
    source.require_uncertainty()
    kind = _LogNormalSet if definition.method == "lognormal" else LinearSet
    return kind(definition, "replicas", definition["size"], _recipe)


def _recipe(definition: Definition) -> Recipe:
    (source,) = definition.sources
    errors = source.errors
    directions = errors.count // 2 if errors.kind == "hessian" else errors.count
    draws = definition.random().standard_normal((definition["size"], directions))
    replicas = errors.displaced(draws, source.members)
    if definition.method != "watt_thorne":
        if errors.kind == "hessian":
            curvature = (errors.to_one_sigma * draws) ** 2 / 2
            replicas[:, 1 : errors.count + 1] += np.repeat(curvature, 2, axis=1)
            replicas[:, 0] -= 2 * curvature.sum(axis=1)
        # The shift that makes the replicas' mean the Hessian set's central member.
        replicas -= replicas.mean(axis=0)
        replicas[:, 0] += 1
    return Recipe.of_replicas(replicas)


class _LogNormalSet(LinearSet):
    """The asymmetric recipe on ln(x·f); on x·f itself where a member is negative or the centre is zero."""

    @property
    def is_tabulated(self) -> bool:
        return True

    def combine(self, parts: Sequence[Array]) -> Array:
        (members,), values = parts, super().combine(parts)
        positive = (members[0] > 0) & (members.min(axis=0) >= 0)
        centre = members[0, positive]
        logarithms = self.recipe.matrix[1:] @ np.log(np.maximum(members[:, positive] / centre, _SMALLEST_RATIO))
        factors = np.exp(logarithms - logarithms.max(axis=0))
        values[1:, positive] = centre * factors / factors.mean(axis=0)
        return values
