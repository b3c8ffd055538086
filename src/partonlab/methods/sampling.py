"""Monte Carlo replicas of a Hessian set."""

from collections.abc import Sequence

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import SAMPLE, LinearMethod, Option
from partonlab.methods.options import SEED, size_option
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import LinearSet, Recipe

DRAWS = Option(
    "matched: the replicas have their source's mean and covariance as exactly as their number allows. random: they "
    "have it on average, as in the published form.",
    parsers.choice(["matched", "random"]),
    "matched",
)


class Sampling(LinearMethod):
    operation = SAMPLE
    options = {"size": size_option("The number of replicas.", 300), "draws": DRAWS, "seed": SEED}

    def describe(self, definition: Definition) -> str:
        return f"Monte Carlo replicas sampled from the Hessian set {definition.sources[0].name} ({self.name})"

    def checked(self, definition: Definition) -> Definition:
        (source,) = definition.sources
        if source.kind not in ("hessian", "symmhessian"):
            raise InputError(f"Only a Hessian set can be sampled, and {source.name} has ErrorType {source.kind}.")
        source.require_uncertainty()
        return definition


def are_matched(definition: Definition) -> bool:
    """Whether the draws will have unit covariance exactly, which takes more of them than there are eigenvectors."""
    return bool(definition["draws"] == "matched" and definition["size"] > definition.sources[0].errors.directions)


def normal_draws(definition: Definition) -> Array:
    """[replica, eigenvector]: the standard normal numbers r_j, which all flavours, x and Q share.

    To be matched, n draws are centred and written as U·S·Vᵀ. Then √(n − 1)·U·Vᵀ are the nearest with unit covariance.
    """
    size = definition["size"]
    eigenvectors = definition.sources[0].errors.directions
    draws = definition.random().standard_normal((size, eigenvectors))
    if not are_matched(definition):
        return draws
    if size >= 2 * eigenvectors:
        # Opposite pairs have no third moments, which would reach the σ of a cross section through its curvature.
        draws[1::2] = -draws[:-1:2]
    left, _, right = np.linalg.svd(draws - draws.mean(axis=0), full_matrices=False)
    return np.asarray(np.sqrt(size - 1) * left @ right)


# --- Symmetric sampling of a Hessian set (Watt and Thorne, arXiv:1205.4024).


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
        return gaussian_recipe(definition)


def gaussian_recipe(definition: Definition, stretch: float = 1.0) -> Recipe:
    """Watt and Thorne's replicas, at `stretch` times their distance from the centre."""
    (source,) = definition.sources
    replicas = source.errors.displaced(stretch * normal_draws(definition), source.members)
    return Recipe.of_replicas(replicas, is_matched=np.full(len(replicas), are_matched(definition)))


# --- Sampling that keeps a Hessian set's asymmetry (Hou et al., arXiv:1607.06066).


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


# --- Sampling in the logarithm, which keeps replicas positive (Hou et al., arXiv:1607.06066).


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
