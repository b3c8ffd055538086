"""Sampling that keeps a Hessian set's asymmetry (Hou et al., arXiv:1607.06066)."""

from partonlab.methods.sampling.base import Sampling, normal_draws
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import Recipe


class Asymmetric(Sampling):
    """Replicas that keep the asymmetry of the errors, and whose mean is the central member."""

    name = "asymmetric"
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
        return asymmetric_recipe(definition)


def asymmetric_recipe(definition: Definition) -> Recipe:
    """f = f₀ + ½ Σ_j r_j (f_j⁺ − f_j⁻) + ½ Σ_j r_j² (f_j⁺ + f_j⁻ − 2f₀), shifted so that the mean is f₀.

    r_j is standard normal, times the factor that takes the set to 1σ. A symmetric set has no second sum.
    """
    (source,) = definition.sources
    errors = source.errors
    draws = normal_draws(definition)
    replicas = errors.displaced(draws, source.members)  # [replica, member of the source]
    if errors.kind == "hessian":
        curvature = (errors.to_one_sigma * draws) ** 2 / 2
        replicas[:, 1 : errors.count + 1 : 2] += curvature  # the members f⁺
        replicas[:, 2 : errors.count + 1 : 2] += curvature  # the members f⁻
        replicas[:, 0] -= 2 * curvature.sum(axis=1)
    replicas -= replicas.mean(axis=0)
    replicas[:, 0] += 1
    return Recipe.of_replicas(replicas)
