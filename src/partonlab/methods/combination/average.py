"""The average of paired replicas (arXiv:2110.08274, Eqs. 25 and 29)."""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.combination.base import Estimates, equal_weights
from partonlab.methods.combination.correlated import PairedCombination
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Traits, Weights
from partonlab.sets.fits.pairing import Pairing
from partonlab.statistics import moments


class Average(PairedCombination):
    """The mean of the inputs' replicas that were fitted to the same data replica."""

    name = "average"
    title = "average"
    revision = 1
    traits = Traits(
        kind="replicas",
        weights=Weights.IF_A_SOURCE_HAS,
        is_selection=False,
        is_linear=True,
        is_correlated=True,
        unwritable_because=None,
    )

    def estimates(self, sets: Sequence[PdfSet], values: Sequence[Array], pairing: Pairing | None) -> Estimates:
        assert pairing is not None
        matching = pairing.matching()
        replicas = np.stack(matching.select(values)).mean(axis=0)
        return {self.name: (moments.mean(replicas, matching.weights), moments.sigma(replicas, matching.weights))}

    def input_weights(self, values: Sequence[Array], pairing: Pairing | None) -> Array:
        return equal_weights(values)
