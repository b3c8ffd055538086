"""Combinations of paired replicas: their plain average, and BLUE (arXiv:2110.08274, section 3)."""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.methods.base import Default, Option, listed
from partonlab.methods.combination import ACCEPT, Combination, Estimates, equal_weights, require_compatible
from partonlab.methods.options import SEED
from partonlab.methods.pdf4lhc import union_sigma
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe
from partonlab.sets.fits.pairing import Pairing
from partonlab.statistics import combination, moments

# --- What combinations of paired replicas share, and the warning that goes with them (arXiv:2110.08274, section 3.2).


RATIO_KEY = "UncertaintyOverPDF4LHC"
WARNING = (
    "a correlated combination, which underestimates the uncertainty because pairing replicas captures only the "
    "data-driven part of the correlation between sets (arXiv:2110.08274, section 3.2)"
)


class PairedCombination(Combination):
    """Replica N of the result is made from replica N of each input. The recipe is their plain average."""

    options = {
        "accept": ACCEPT,
        "pairing": Option("How the inputs' replicas are paired.", None, Default.FROM_RUNCARD),
        "seed": SEED,
    }

    def describe(self, definition: Definition) -> str:
        return f"The {self.title} of the paired replicas of {listed(definition.sources)}"

    def checked(self, definition: Definition) -> Definition:
        require_compatible(definition.sources, definition["accept"])
        Pairing.checked(definition.sources, definition["pairing"])
        return definition

    def known_size(self, definition: Definition) -> int | None:
        if any(source.sources for source in definition.sources):
            return None  # which replicas a derived set holds may take a search
        return int(self.recipe(definition).matrix.shape[0]) - 1

    def recipe(self, definition: Definition) -> Recipe:
        from scipy import sparse

        pairing = pairing_of(definition)
        self.require_pairing(pairing)
        matching = pairing.matching()
        picks = [
            Recipe.selection(pdf, members).matrix[1:]
            for pdf, members in zip(pairing.sets, matching.members, strict=True)
        ]
        average = sparse.hstack(picks, "csr") / len(picks)
        numbers = None if pairing.mode == "member" else matching.numbers
        return Recipe.of_replicas(average, matching.weights, data_replicas=numbers)

    def build(self, definition: Definition) -> LinearSet:
        pdf = super().build(definition)
        pairing = pairing_of(definition)
        # A combination of proven pairs has their data replicas, so it can be paired in its turn.
        if pairing.mode != "member" and pairing.doubt() is None:
            records = [source.provenance for source in definition.sources if source.provenance]
            seeds = frozenset(seed for record in records for seed in record.seeds)
            methodology = digest(self.name, sorted(record.methodology for record in records))[:32]
            pdf.provenance = records[0].combined(seeds, methodology)
        return pdf


def pairing_of(definition: Definition) -> Pairing:
    return Pairing(definition.sources, definition["pairing"], definition.name)


def correlated_parts(pdf: PdfSet) -> list[DerivedSet]:
    """The correlated combinations that a set is, or is made from."""
    return [part for part in pdf.ancestry() if isinstance(part, DerivedSet) and part.traits.is_correlated]


def written_correlated_parts(pdf: PdfSet) -> list[PdfSet]:
    """The sets on disk, among those it is made from, whose header says that they hold one."""
    return [part for part in pdf.ancestry() if part.files and isinstance(part.info.get(RATIO_KEY), list)]


def uncertainty_against_union(pdf: DerivedSet) -> dict[int, float]:
    """For each light flavour, the median over 0.001 < x < 0.4 of σ/σ(PDF4LHC), at the lowest scale."""
    codes = [code for code in pdf.flavours if abs(code) <= 3 or code == 21] or list(pdf.flavours)
    low, high = np.clip([1e-3, 0.4], pdf.domain.xmin, pdf.domain.xmax)
    x = np.geomspace(low, high, 30)
    q = pdf.domain.qmin
    _, union = union_sigma(pdf.sources, next(pdf.scan_sources(codes, [(x, q)], False)))
    ratios = ratio(pdf.errors.sigma(pdf.values(codes, x, q)), union)
    return dict(zip(codes, np.median(ratios, axis=1).tolist(), strict=True))


# --- The average of paired replicas (arXiv:2110.08274, Eqs. 25 and 29).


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


# --- The best linear unbiased estimate from paired replicas (arXiv:2110.08274, Eqs. 21-23).


class _BlueSet(LinearSet):
    """It has the average's data replicas and α_s, but weights that are fitted for each flavour, x and Q."""

    def combine(self, parts: Sequence[Array]) -> Array:
        matching = pairing_of(self.definition).matching()
        replicas = combination.blue(np.stack(matching.select(parts)), matching.weights).replicas
        return np.concatenate([moments.mean(replicas, matching.weights)[None], replicas])


class BlueAverage(PairedCombination):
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
