"""Profiling: the Gaussian update of a set whose predictions are linear in its deviations (ePump, arXiv:1806.07950)."""

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.updating.base import OPTIONS, Evidence, Update, evidence, predictions
from partonlab.seeds import digest
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe, apply
from partonlab.statistics import gaussian
from partonlab.statistics.uncertainty import ErrorModel

# The real predictions of the result may differ from the linear ones by this much, in units of their σ after the update.
_CENTRE_SLACK = 0.5
_SIGMA_SLACK = 0.2
# The predictions need be no better than this share of the data's own σ, however small theirs has become.
_DATA_SHARE = 0.1


def _members(errors: ErrorModel, members: int, given: Evidence) -> Array:
    """[member 0 and the core, member of the prior].

    Each member keeps its own distance from the centre, at 1σ, less the part that the data rule out. That multiplies
    the deviations by H^(−½) whatever the type of set: replicas keep their weights, and ± pairs their asymmetry.
    """
    central = errors.central(given.predictions)
    found = gaussian.profile(errors.deviations(given.predictions), given.values - central, given.covariance)
    distances = errors.to_one_sigma * (np.eye(errors.count + 1, members) - errors.centre_row(members))
    steps = found.shift - distances @ (given.predictions - central) @ found.pullback
    return np.asarray(errors.displaced(steps, members) + distances)


def _require_linear(definition: Definition, recipe: Recipe, given: Evidence) -> None:
    """Make the set, and compare its real predictions with those that profiling took it to have."""
    trial = LinearSet(definition, None, lambda _: recipe)
    trial.fingerprint = digest(trial.fingerprint, "unchecked")
    errors = trial.errors
    real = predictions(definition, trial)
    linear = apply(recipe.matrix, given.predictions)
    unit = np.maximum(errors.sigma(linear), _DATA_SHARE * np.sqrt(given.covariance.diagonal()))
    misses = {
        "central value": (np.abs(errors.central(real) - errors.central(linear)) / unit, _CENTRE_SLACK),
        "uncertainty": (np.abs(errors.sigma(real) - errors.sigma(linear)) / unit, _SIGMA_SLACK),
    }
    points = [
        f"point {number} of {measurement.label}"
        for measurement in definition["measurements"]
        for number in range(1, len(measurement.data.values) + 1)
    ]
    for what, (miss, slack) in misses.items():
        if miss.max() > slack:
            raise InputError(
                f"{definition.sources[0].name} cannot be profiled with these data: the predictions are not linear "
                f"enough in the PDFs. At {points[miss.argmax()]} the real {what} of {definition.name} differs from "
                f"the linear one by {miss.max():.2g}σ, and {slack:g}σ is allowed. `method: reweight` does not assume "
                "linearity, but needs replicas; data far from the prior need a new fit."
            )


class Profile(Update):
    """Moves the centre and shrinks the uncertainty, for Hessian and Monte Carlo sets alike. Replicas get no weights."""

    name = "profile"
    past_tense = "profiled"
    revision = 1
    traits = Traits(
        kind=None,
        weights=Weights.IF_A_SOURCE_HAS,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = OPTIONS

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        if (prior.size or 0) > limits.MATRIX_SIDE:
            raise InputError(
                f"profile mixes every member with every other, so it takes at most {limits.MATRIX_SIDE:,}, and "
                f"{prior.name} has {prior.size:,}. Use `method: reweight`, or compress the set first."
            )
        return super().checked(definition)

    def recipe(self, definition: Definition) -> Recipe:
        (prior,) = definition.sources
        given = evidence(definition)
        matrix = _members(prior.errors, prior.members, given)
        recipe = Recipe(matrix)
        if prior.errors.is_monte_carlo:
            recipe = Recipe.of_replicas(matrix[1:], prior.errors.weights, data_replicas=prior.data_replicas())
        _require_linear(definition, recipe, given)
        return recipe

    def notices(self, pdf: DerivedSet) -> list[str]:
        tables = [each.label for each in pdf.definition["measurements"] if each.observable.is_tabulated]
        unchecked = (
            f"The predictions for {', '.join(tables)} come from a table, so it could not be checked that they are "
            f"linear in the PDFs, as the profiling of {pdf.name} assumes."
        )
        return [*super().notices(pdf), unchecked] if tables else super().notices(pdf)
