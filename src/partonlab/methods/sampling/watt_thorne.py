"""Symmetric sampling of a Hessian set (Watt and Thorne, arXiv:1205.4024)."""

from partonlab.methods.sampling.base import Sampling, normal_draws
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import Recipe


class WattThorne(Sampling):
    """Gaussian replicas along the eigenvectors.

    f = f₀ + ½ Σ_j r_j (f_j⁺ − f_j⁻), or f₀ + Σ_j r_j (f_j − f₀) for a symmetric set, with errors rescaled to 1σ.
    """

    name = "watt_thorne"
    revision = 2  # the draws for a Hessian set depend on its values
    traits = Traits(
        kind="replicas",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )

    def recipe(self, definition: Definition) -> Recipe:
        (source,) = definition.sources
        return Recipe.of_replicas(source.errors.displaced(normal_draws(definition), source.members))
