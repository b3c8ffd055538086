"""Profiling: the Gaussian update of a set whose predictions are linear in its deviations (ePump, arXiv:1806.07950)."""

from dataclasses import replace

import numpy as np

from partonlab import limits, parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.update import OPTIONS, Evidence, Update, evidence, measured, predictions, require_enough_members
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe, apply
from partonlab.statistics import gaussian

# The real predictions of the result may differ from the linear ones by this much, in units of their σ after the update.
_CENTRE_SLACK = 0.5
_SIGMA_SLACK = 0.2
# The predictions need be no better than this share of the data's own σ, however small theirs has become.
_DATA_SHARE = 0.1
# The minimum is found once the real central predictions are this near the linear ones, in the same units.
_SETTLED = 0.05
_MOST_ITERATIONS = 10
_STEP = 1e-3  # of the PDFs towards each member, to differentiate the predictions
# Data that come from the prior move its centre by about √n σ, where n is the number of directions that they fix.
_FAR_PULL = 8.0  # σ beyond that


def _is_sampled(prior: PdfSet) -> Array:
    """[replica]: whether it is one of a random sample."""
    is_matched = prior.recipe.is_matched if isinstance(prior, LinearSet) else None
    return np.ones(prior.errors.count, bool) if is_matched is None else ~is_matched


def _recipe(definition: Definition, given: Evidence, found: gaussian.Profile) -> Recipe:
    """Each member f, with predictions t, becomes f̄ + (f − f̄) + shift·D − (t − t̄)·pullback·D, for deviations D.

    So it keeps its own distance from the centre, at 1σ, less the part that the data rule out. That multiplies the
    deviations by H^(−½) whatever the type of set: replicas keep their weights, and ± pairs their asymmetry.
    """
    (prior,) = definition.sources
    errors = prior.errors
    old_centre = errors.centre_row(prior.members)
    new_centre = errors.displaced(found.shift[None], prior.members)[0]
    is_matched = None
    if errors.is_monte_carlo and definition["finite_sample"]:
        is_matched = ~_is_sampled(prior)
        root = gaussian.finite_sample_root(found, errors.probabilities, ~is_matched)
        core = errors.displaced(found.shift + root / errors.amplitudes()[:, None], prior.members)
    else:
        distances = errors.core(given.predictions) - errors.central(given.predictions)
        ruled_out = distances @ (errors.displaced(found.pullback, prior.members) - old_centre)
        core = new_centre + errors.to_one_sigma * (np.eye(errors.count, prior.members, k=1) - old_centre - ruled_out)
    data_replicas = prior.data_replicas() if errors.is_monte_carlo else None
    return Recipe(np.vstack([new_centre, core]), errors.weights, data_replicas=data_replicas, is_matched=is_matched)


def _profile(prior: PdfSet, given: Evidence) -> gaussian.Profile:
    residuals = given.data.values - prior.errors.central(given.predictions)
    return gaussian.profile(prior.errors.deviations(given.predictions), residuals, given.covariance)


def _real_predictions(definition: Definition, recipe: Recipe) -> Array:
    """[member, point] of a trial set, without any α_s members.

    It has a fingerprint of its own, so nothing that is remembered of a trial passes to the set, which may be refused.
    """
    trial = LinearSet(definition.changed(trial=digest(recipe.matrix.tobytes())), None, lambda _: recipe)
    return predictions(definition, trial)[: len(recipe.matrix)]


def _linearised_about(definition: Definition, recipe: Recipe, real: Array, shift: Array) -> Array:
    """[member of the prior, point]: its predictions, were they linear with the slopes that they have at a new centre.

    `recipe` and `real` are of the set with that centre, which lies `shift` [deviation] from the prior's.
    """
    (prior,) = definition.sources
    errors = prior.errors
    size = len(recipe.matrix)
    towards_members = np.eye(size, prior.members) - errors.centre_row(prior.members)
    towards_members[0] = 0
    near = _real_predictions(definition, replace(recipe, matrix=recipe.centre_row + _STEP * towards_members))
    slopes = np.zeros((prior.members, near.shape[1]))
    slopes[:size] = (near - near[0]) / _STEP
    return np.asarray(slopes + errors.central(real) - shift @ errors.deviations(slopes))


def _misses(definition: Definition, given: Evidence, recipe: Recipe, real: Array) -> tuple[Array, Array]:
    """[point]: how far the real central values, and σ, are from those that profiling took the set to have."""
    errors = replace(definition.sources[0].errors, to_one_sigma=1.0)
    linear = apply(recipe.matrix, given.predictions)
    unit = np.maximum(errors.sigma(linear), _DATA_SHARE * np.sqrt(definition["delta_chi2"]) * given.data.sigma)
    centre = np.abs(errors.central(real) - errors.central(linear)) / unit
    return centre, np.abs(errors.sigma(real) - errors.sigma(linear)) / unit


def _require_linear(definition: Definition, centre_misses: Array, sigma_misses: Array) -> None:
    points = [
        f"point {number} of {measurement.label}"
        for measurement in definition["measurements"]
        for number in range(1, len(measurement.data.values) + 1)
    ]
    for what, miss, slack in (
        ("central value", centre_misses, _CENTRE_SLACK),
        ("uncertainty", sigma_misses, _SIGMA_SLACK),
    ):
        if miss.max() > slack:
            raise InputError(
                f"{definition.sources[0].name} cannot be profiled with these data: the predictions are not linear "
                f"enough in the PDFs. At {points[miss.argmax()]} the real {what} of {definition.name} differs from "
                f"the linear one by {miss.max():.2g}σ, and {slack:g}σ is allowed. `method: reweight` does not assume "
                "linearity, but needs replicas; data far from the prior need a new fit."
            )


def _require_near(definition: Definition, found: gaussian.Profile) -> None:
    """Far outside its own uncertainty, a set's members say nothing of what its fit would allow."""
    distance = np.linalg.norm(found.shift)
    usual = np.linalg.norm(found.strengths / np.hypot(1, found.strengths))
    if distance > usual + _FAR_PULL and "pull" not in definition["accept"]:
        raise InputError(
            f"{measured(definition)} would move {definition.sources[0].name} by {distance:.0f} times its own "
            f"uncertainty, where data that agree with it would by about {max(usual, 1):.0f}. So far out only a new fit "
            "can be trusted. Check the units, the order of the bins, the predictions and `delta_chi2`; if this is "
            "meant, add `accept: [pull]` to the update."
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
    options = {
        **OPTIONS,
        "finite_sample": Option(
            "Allow for replicas being a finite sample, by leaving each out in turn; false is the published form.",
            parsers.boolean,
            True,
        ),
        "iterate": Option(
            "Find the minimum of the real χ²; false takes the predictions as linear.", parsers.boolean, True
        ),
        "accept": Option(
            "pull: let the data move the set far outside its own uncertainty.",
            parsers.list_of("accept", parsers.choice(["pull"]), 0),
            [],
        ),
    }

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        if (prior.size or 0) > limits.MATRIX_SIDE:
            raise InputError(
                f"profile mixes every member with every other, so it takes at most {limits.MATRIX_SIDE:,}, and "
                f"{prior.name} has {prior.size:,}. Use `method: reweight`, or compress the set first."
            )
        return super().checked(definition)

    def recipe(self, definition: Definition) -> Recipe:
        """Gauss and Newton's method: profile, find the predictions' slopes at the new centre, and profile again."""
        (prior,) = definition.sources
        given = evidence(definition)
        require_enough_members(definition, given)
        for iteration in range(_MOST_ITERATIONS + 1):
            found = _profile(prior, given)
            _require_near(definition, found)
            recipe = _recipe(definition, given, found)
            real = _real_predictions(definition, recipe)
            centre_misses, sigma_misses = _misses(definition, given, recipe, real)
            is_settled = centre_misses.max() < _SETTLED and (iteration > 0 or sigma_misses.max() < _SETTLED)
            if is_settled or not definition["iterate"]:
                break
            given = replace(given, predictions=_linearised_about(definition, recipe, real, found.shift))
        _require_linear(definition, centre_misses, sigma_misses)
        return recipe

    def notices(self, pdf: DerivedSet) -> list[str]:
        tables = [each.label for each in pdf.definition["measurements"] if each.observable.is_tabulated]
        unchecked = (
            f"The predictions for {', '.join(tables)} come from a table, so it could not be checked that they are "
            f"linear in the PDFs, as the profiling of {pdf.label} assumes."
        )
        return [*super().notices(pdf), unchecked] if tables else super().notices(pdf)
