"""Sampling in the logarithm, which keeps replicas positive (Hou et al., arXiv:1607.06066)."""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.sampling.asymmetric import asymmetric_recipe
from partonlab.methods.sampling.base import Sampling
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import LinearSet, Recipe

# In the logarithm an error member that touches zero would swamp all the others.
_SMALLEST_RATIO = 1e-2


class _LogNormalSet(LinearSet):
    @property
    def is_tabulated(self) -> bool:
        """The logarithm does not commute with interpolation."""
        return True

    def combine(self, parts: Sequence[Array]) -> Array:
        """f = f₀ e^y / ⟨e^y⟩, with y the asymmetric recipe applied to ln(f_k/f₀).

        Where a member is negative or the centre is zero, the recipe is applied to f itself.
        """
        (members,) = parts  # [member, flavour, x]
        values = super().combine(parts)
        positive = (members[0] > 0) & (self.sources[0].errors.core(members).min(axis=0) >= 0)
        centre = members[0, positive]
        ratios = np.maximum(members[:, positive] / centre, _SMALLEST_RATIO)
        logarithms = self.errors.core(self.recipe.matrix) @ np.log(ratios)
        factors = np.exp(logarithms - logarithms.max(axis=0))  # the shift cancels, and prevents overflow
        self.errors.core(values)[:, positive] = centre * factors / factors.mean(axis=0)
        return values


class LogNormal(Sampling):
    """Asymmetric sampling of ln f, so that replicas are positive where all the members are."""

    name = "lognormal"
    revision = 2  # the draws for a Hessian set depend on its values
    traits = Traits(
        kind="replicas",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=False,
        is_correlated=False,
        unwritable_because=None,
    )
    set_class = _LogNormalSet

    def recipe(self, definition: Definition) -> Recipe:
        return asymmetric_recipe(definition)
