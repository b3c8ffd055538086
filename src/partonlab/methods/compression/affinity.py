"""Compression by clustering (Carrazza and Latorre, arXiv:1605.04345)."""

import numpy as np

from partonlab import parsers
from partonlab.arrays import columns
from partonlab.errors import InputError
from partonlab.methods.base import Option
from partonlab.methods.compression import sample
from partonlab.methods.compression.base import SAMPLED_POINTS, Selection
from partonlab.methods.compression.optimisers.propagation import cluster
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.observables.integrals import arc_lengths
from partonlab.sets.definition import Definition, Traits, Weights


class Affinity(Selection):
    """One replica for each cluster that affinity propagation finds, weighted by the cluster's share."""

    name = "affinity"
    revision = 1
    traits = Traits(
        kind="replicas",
        weights=Weights.ALWAYS,
        is_selection=True,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option("The number of clusters. By default it finds its own.", None),
        "distance": Option(
            "arclength, or euclidean between the replicas themselves.",
            parsers.choice(["arclength", "euclidean"]),
            "arclength",
        ),
        **SAMPLED_POINTS,
        "seed": SEED,
    }

    def search(self, definition: Definition) -> Outcome:
        (prior,) = definition.sources
        x = sample.mixed_grid(*sample.x_range(definition), 50, 50)
        values = sample.evaluate(prior, sample.flavours(definition, heaviest=3), x, [sample.low_scale(definition)])
        curves = prior.errors.core(values)  # [replica, flavour, x]
        if not np.isfinite(curves).all():
            raise InputError(f"Some of the `flavours` divide by zero in {prior.name}, so they give no distance.")
        points = columns(curves)
        if definition["distance"] == "arclength":
            points = arc_lengths(x, curves).sum(axis=1, keepdims=True)
        shares = prior.errors.probabilities
        exemplars, clusters = cluster(points, shares, definition["size"], definition.random())
        return {"replicas": exemplars, "weights": np.bincount(clusters, shares) / shares.sum(), "clusters": clusters}

    def describe(self, definition: Definition) -> str:
        return f"One replica for each cluster of those of {definition.sources[0].name}, weighted by the cluster's share"
