"""Combinations of paired replicas: the average (Eqs. 25, 29) and BLUE (Eqs. 21-23) of arXiv:2110.08274."""

from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.methods.combination.criteria import require_compatible
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import Definition, DerivedSet, LinearSet, Recipe
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.fits.provenance import Provenance
from partonlab.statistics import combination, moments

RATIO_KEY = "UncertaintyOverPDF4LHC"
WARNING = (
    "a correlated combination, which underestimates the uncertainty because pairing replicas captures only the "
    "data-driven part of the correlation between sets (arXiv:2110.08274, section 3.2)"
)


def pairing_of(definition: Definition) -> Pairing:
    return Pairing(definition.sources, definition["pairing"], definition.name)


def require_enough_replicas(pairing: Pairing) -> None:
    replicas, sets = len(pairing.matching().numbers), len(pairing.sets)
    if replicas < 2 * sets:
        raise InputError(
            f"BLUE needs at least {2 * sets} paired replicas to weight {sets} sets, and there are {replicas}."
        )


def correlated_set(definition: Definition) -> PdfSet:
    require_compatible(definition.sources, definition["accept"])
    pairing = Pairing.checked(definition.sources, definition["pairing"])
    size = None
    if not any(source.sources for source in definition.sources):
        size = _recipe(definition).matrix.shape[0] - 1
    pdf = (BlueSet if definition.method == "blue" else LinearSet)(definition, "replicas", size, _recipe)
    if pairing.mode != "member" and pairing.doubt() is None:
        records = [source.provenance for source in definition.sources if source.provenance]
        seeds = frozenset(seed for record in records for seed in record.seeds)
        methodology = digest(definition.method, sorted(record.methodology for record in records))[:32]
        pdf.provenance = Provenance(records[0].data, seeds, methodology)
    return pdf


def _recipe(definition: Definition) -> Recipe:
    from scipy import sparse

    pairing = pairing_of(definition)
    if definition.method == "blue":
        require_enough_replicas(pairing)
    matching = pairing.matching()
    picks = [Recipe.selection(pdf, own).matrix[1:] for pdf, own in zip(pairing.sets, matching.members, strict=True)]
    numbers = None if pairing.mode == "member" else matching.numbers
    return Recipe.of_replicas(sparse.hstack(picks, "csr") / len(picks), matching.weights, data_replicas=numbers)


class BlueSet(LinearSet):
    """It has the average's replicas and α_s, with weights fitted for each flavour, x and Q."""

    def combine(self, parts: Sequence[Array]) -> Array:
        matching = pairing_of(self.definition).matching()
        replicas = combination.blue(np.stack(matching.select(parts)), matching.weights).replicas
        return np.concatenate([moments.mean(replicas, matching.weights)[None], replicas])


def correlated_parts(pdf: PdfSet) -> list[DerivedSet]:
    """The correlated combinations that a set is, or is made from."""
    return [
        part
        for part in pdf.ancestry()
        if isinstance(part, DerivedSet) and part.definition.method in ("average", "blue")
    ]


def written_correlated_parts(pdf: PdfSet) -> list[PdfSet]:
    """The sets on disk, among those it is made from, whose header says that they hold one."""
    return [part for part in pdf.ancestry() if part.files and isinstance(part.info.get(RATIO_KEY), list)]


def union_sigma(sources: Sequence[PdfSet], values: Sequence[Array]) -> tuple[Array, Array]:
    """The mean and σ of the PDF4LHC combination, from every member of each source."""
    statistics = [(pdf.errors.central(v), pdf.errors.sigma(v)) for pdf, v in zip(sources, values, strict=True)]
    return combination.union_moments(*np.swapaxes(statistics, 0, 1))


def uncertainty_against_union(pdf: DerivedSet) -> dict[int, float]:
    """For each light flavour, the median over 0.001 < x < 0.4 of σ/σ(PDF4LHC), at the lowest scale."""
    codes = [code for code in pdf.flavours if abs(code) <= 3 or code == 21] or list(pdf.flavours)
    low, high = np.clip([1e-3, 0.4], pdf.domain.xmin, pdf.domain.xmax)
    request = np.geomspace(low, high, 30), pdf.domain.qmin
    _, reference = union_sigma(pdf.sources, next(pdf.scan_sources(codes, [request], False)))
    ratios = ratio(pdf.errors.sigma(pdf.values(codes, *request)), reference)
    return dict(zip(codes, np.median(ratios, axis=1).tolist(), strict=True))
