"""Specialised minimal PDFs (arXiv:1602.00005)."""

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import HessianReduction
from partonlab.methods.compression.given_directions import along_directions
from partonlab.methods.compression.optimisers import subspace
from partonlab.methods.options import EXTRAPOLATE, SEED, tolerance_option
from partonlab.methods.searches import Outcome
from partonlab.observables.prediction_table import PredictionTable
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.window import Limit


class Smpdf(HessianReduction):
    """The fewest symmetric eigenvectors that keep the uncertainties of given observables."""

    name = "smpdf"
    revision = 1
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "observables": Option("Those to reproduce.", None, Default.REQUIRED),
        "tolerance": tolerance_option("The largest relative error of any bin's σ.", 0.05),
        "algorithm": Option(
            "minimal: all bins at once. published: bin after bin.", parsers.choice(["minimal", "published"]), "minimal"
        ),
        "extrapolate": EXTRAPOLATE,
        "seed": SEED,
    }

    def checked(self, definition: Definition) -> Definition:
        if any(isinstance(observable, PredictionTable) for observable in definition["observables"]):
            raise InputError(
                "SMPDF checks its result on new predictions, so it needs grids or luminosities, not a table."
            )
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        (prior,), tolerance = definition.sources, definition["tolerance"]
        predictions = sample.predictions(definition, prior)
        sigma = prior.errors.sigma(predictions)
        if not (varies := sigma > 0).any():
            raise InputError(f"The observables have no uncertainty with {prior.name}.")
        responses = ratio(prior.errors.deviations(predictions), sigma)[:, varies]

        def predict(directions: Array) -> Array:
            trial = along_directions(definition.name, prior, directions, "trial")
            return ratio(trial.errors.deviations(sample.predictions(definition, trial)), sigma)[:, varies]

        if definition["algorithm"] == "minimal":
            return {"directions": subspace.minimal(responses, tolerance, predict)}
        scales = np.concatenate([observable.bin_scales() for observable in definition["observables"]])[varies]
        distinct, position = np.unique(np.clip(scales, prior.domain.qmin, prior.domain.qmax), return_inverse=True)
        deviations = sample.published_deviations(
            prior, definition.changed(xmin=Limit(1e-5, True), xmax=Limit(1, True), flavours=None), distinct.tolist()
        )
        return {"directions": subspace.published(responses, [deviations[i] for i in position], tolerance, predict)}
