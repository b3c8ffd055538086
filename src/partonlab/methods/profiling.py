"""Profiling: the Gaussian update of a set whose predictions are linear in its deviations (ePump, arXiv:1806.07950)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonlab import limits, memo
from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.methods.update import OPTIONS, Evidence, Update, evidence, predictions
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import Couplings
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe, apply
from partonlab.statistics import gaussian

# The real predictions of the result may differ from the linear ones by this much, in units of their σ after the update.
_CENTRE_SLACK = 0.5
_SIGMA_SLACK = 0.2
# The predictions need be no better than this share of the data's own σ, however small theirs has become.
_DATA_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class _LowRankRecipe(Recipe):
    """The rows of its core members are scale·1 + left·right, where the factors have the rank of the data."""

    scale: float
    left: Array  # [core member, 1 + point]
    right: Array  # [1 + point, member of the prior]


def _recipe(prior: PdfSet, given: Evidence) -> _LowRankRecipe:
    """Each member f, with predictions t, becomes f̄ + (f − f̄) + shift·D − (t − t̄)·pullback·D, for deviations D.

    So it keeps its own distance from the centre, at 1σ, less the part that the data rule out. That multiplies the
    deviations by H^(−½) whatever the type of set: replicas keep their weights, and ± pairs their asymmetry.
    """
    errors = prior.errors
    scale = errors.to_one_sigma
    central = errors.central(given.predictions)
    found = gaussian.profile(errors.deviations(given.predictions), given.data.values - central, given.covariance)

    old_centre = errors.centre_row(prior.members)
    new_centre = errors.displaced(found.shift[None], prior.members)[0]
    right = np.vstack([new_centre - scale * old_centre, errors.displaced(found.pullback, prior.members) - old_centre])
    left = np.column_stack([np.ones(errors.count), -scale * (errors.core(given.predictions) - central)])
    core = scale * np.eye(errors.count, prior.members, k=1) + left @ right
    return _LowRankRecipe(
        np.vstack([new_centre, core]),
        errors.weights,
        data_replicas=prior.data_replicas() if errors.is_monte_carlo else None,
        scale=scale,
        left=left,
        right=right,
    )


class _ProfiledSet(LinearSet):
    """Applies the factors in place of the square matrix, which for a thousand replicas is many times faster."""

    def combine(self, parts: Sequence[Array]) -> Array:
        recipe = self.recipe
        assert isinstance(recipe, _LowRankRecipe)
        (values,) = parts
        count, rank = recipe.left.shape
        if 2 * rank > count:
            return super().combine(parts)
        # As in `apply`, differences keep a point with no uncertainty free of rounding noise.
        differences = columns(values - values[0])
        core = slice(1, count + 1)
        others = np.r_[0, count + 1 : len(recipe.matrix)]
        combined = np.empty((len(recipe.matrix), differences.shape[1]))
        combined[others] = recipe.matrix[others] @ differences
        np.matmul(recipe.left, recipe.right @ differences, out=combined[core])
        differences *= recipe.scale
        combined[core] += differences[core]
        combined += values[0].ravel()
        return combined.reshape(-1, *values.shape[1:])

    def couplings(self) -> Couplings:
        return memo.results.remember((self.fingerprint, "couplings"), super().couplings)


def _require_linear(definition: Definition, recipe: Recipe, given: Evidence) -> None:
    """Make the set, and compare its real predictions with those that profiling took it to have."""
    # Another definition has another fingerprint, so nothing that is remembered of a refused trial passes to the set.
    trial = _ProfiledSet(definition.changed(is_trial=True), None, lambda _: recipe)
    errors = trial.errors
    real = predictions(definition, trial)
    linear = apply(recipe.matrix, given.predictions)
    unit = np.maximum(errors.sigma(linear), _DATA_SHARE * np.sqrt(definition["delta_chi2"]) * given.data.sigma)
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


class Profiling(Update):
    """Moves the centre and shrinks the uncertainty, for Hessian and Monte Carlo sets alike. Replicas get no weights."""

    name = "profile"
    past_tense = "profiled"
    revision = 2
    traits = Traits(
        kind=None,
        weights=Weights.IF_A_SOURCE_HAS,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = OPTIONS
    set_class = _ProfiledSet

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
        recipe = _recipe(prior, given)
        _require_linear(definition, recipe, given)
        return recipe

    def notices(self, pdf: DerivedSet) -> list[str]:
        tables = [each.label for each in pdf.definition["measurements"] if each.observable.is_tabulated]
        unchecked = (
            f"The predictions for {', '.join(tables)} come from a table, so it could not be checked that they are "
            f"linear in the PDFs, as the profiling of {pdf.name} assumes."
        )
        return [*super().notices(pdf), unchecked] if tables else super().notices(pdf)
