"""Bayesian reweighting of replicas (Giele and Keller, hep-ph/9803393; NNPDF's weights, arXiv:1012.0836)."""

from typing import Any

import numpy as np

from partonlab import limits, parsers
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.update import OPTIONS, Update, evidence, require_enough_members
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, Recipe
from partonlab.statistics import gaussian


class Reweighting(Update):
    """Gives each replica a weight by its χ². It assumes nothing linear, but precise data leave few replicas."""

    name = "reweight"
    past_tense = "reweighted"
    revision = 2
    traits = Traits(
        kind="replicas",
        weights=Weights.ALWAYS,
        is_selection=True,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        **OPTIONS,
        "weights": Option(
            "likelihood: exp(−χ²/2), which agrees with profiling. nnpdf: that times (χ²)^((points − 1)/2).",
            parsers.choice(["likelihood", "nnpdf"]),
            "likelihood",
        ),
        "min_replicas": Option(
            "The smallest effective number of replicas that is accepted. Below the default, σ comes out over 10% too "
            "small.",
            parsers.integer(2, limits.MEMBERS),
            50,
        ),
    }

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_uncertainty()
        if prior.kind != "replicas":
            raise InputError(
                f"reweight weights replicas, and {prior.name} is a Hessian set. Use `method: profile`, or `sample` it."
            )
        return super().checked(definition)

    def recipe(self, definition: Definition) -> Recipe:
        (prior,) = definition.sources
        errors = prior.errors
        given = evidence(definition)
        require_enough_members(definition, given)
        chi2 = gaussian.chi2(given.data.values - errors.core(given.predictions), given.covariance)
        power = (given.data.degrees_of_freedom - 1) / 2 if definition["weights"] == "nnpdf" else 0
        weights = gaussian.reweighted(errors.probabilities, chi2, power)
        left = gaussian.effective_replicas(weights)
        if left < definition["min_replicas"]:
            raise InputError(
                f"Reweighting leaves {left:.3g} effective replicas of the {errors.count} of {prior.name}, and "
                f"`min_replicas` is {definition['min_replicas']}: too few for an uncertainty. Use `method: profile`, "
                "which loses none, or a set with more replicas."
            )
        return Recipe.selection(prior, np.arange(1, errors.count + 1), weights, data_replicas=prior.data_replicas())

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        left = gaussian.effective_replicas(pdf.errors.probabilities)
        return super().header_keys(pdf) | {"EffectiveReplicas": round(left, 1)}

    def notices(self, pdf: DerivedSet) -> list[str]:
        left = gaussian.effective_replicas(pdf.errors.probabilities)
        noise = 1 / np.sqrt(2 * (left - 1))  # the relative error of the σ of a Gaussian sample
        count = (
            f"The set {pdf.label} has {left:.0f} effective replicas of {pdf.errors.count}, so its uncertainties "
            f"are themselves uncertain by about {noise:.0%}."
        )
        return [*super().notices(pdf), count]
