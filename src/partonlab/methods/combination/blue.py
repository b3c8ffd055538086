"""The best linear unbiased estimate from paired replicas (arXiv:2110.08274, Eqs. 21-23)."""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.combination.base import Estimates
from partonlab.methods.combination.correlated import PairedCombination, pairing_of
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Traits, Weights
from partonlab.sets.derived import LinearSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.statistics import combination, moments


class _BlueSet(LinearSet):
    """It has the average's data replicas and α_s, but weights that are fitted for each flavour, x and Q."""

    def combine(self, parts: Sequence[Array]) -> Array:
        matching = pairing_of(self.definition).matching()
        replicas = combination.blue(np.stack(matching.select(parts)), matching.weights).replicas
        return np.concatenate([moments.mean(replicas, matching.weights)[None], replicas])


class Blue(PairedCombination):
    """Paired replicas, weighted at each point so that the variance is least."""

    name = "blue"
    title = "BLUE"
    revision = 1
    traits = Traits(
        kind="replicas",
        weights=Weights.IF_A_SOURCE_HAS,
        is_selection=False,
        is_linear=False,
        is_correlated=True,
        unwritable_because=(
            "BLUE's weights depend on flavour, x and scale, so the result obeys neither the sum rules nor DGLAP "
            "evolution and is no PDF set. Use `method: pdf4lhc`, or combine at the level of observables."
        ),
    )
    set_class = _BlueSet

    def require_pairing(self, pairing: Pairing) -> None:
        require_enough_replicas(pairing)

    def estimates(self, sets: Sequence[PdfSet], values: Sequence[Array], pairing: Pairing | None) -> Estimates:
        assert pairing is not None
        found = blue_of(values, pairing)
        central = moments.mean(found.replicas, pairing.matching().weights)
        return {
            self.name: (central, np.sqrt(found.variance)),
            f"{self.name}, cross-validated": (central, np.sqrt(found.cross_validated_variance)),
        }

    def input_weights(self, values: Sequence[Array], pairing: Pairing | None) -> Array:
        assert pairing is not None
        return blue_of(values, pairing).weights


def require_enough_replicas(pairing: Pairing) -> None:
    """With fewer than two replicas a weight, the weights would fit the sample's noise."""
    replicas = len(pairing.matching().numbers)
    sets = len(pairing.sets)
    if replicas < 2 * sets:
        raise InputError(
            f"BLUE needs at least {2 * sets} paired replicas to weight {sets} sets, and there are {replicas}."
        )


def blue_of(values: Sequence[Array], pairing: Pairing) -> combination.Blue:
    """From the values [member, …] of each set in `pairing`."""
    require_enough_replicas(pairing)
    matching = pairing.matching()
    return combination.blue(np.stack(matching.select(values)), matching.weights)
