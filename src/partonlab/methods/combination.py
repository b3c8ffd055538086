"""What the ways of combining sets share, and whether sets are alike enough for it (arXiv:2110.08274, section 3.1)."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import COMBINE, LinearMethod, Option
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet, LinearSet
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.flavours import PHOTON
from partonlab.sets.stored import partons_present
from partonlab.sets.theory import alphas_at_z, alphas_in_use, particle, perturbative_order

Value: TypeAlias = float | str | None  # None where a header does not say

# Headers give one nominal α_s(M_Z) with different rounding: 0.118, 0.117997, 0.1180024.
_SAME = 5e-5


@dataclass(frozen=True)
class Criterion:
    description: str
    values: Callable[[Sequence[PdfSet]], Sequence[Value]]  # one for each set


def _partons(sets: Sequence[PdfSet]) -> list[frozenset[int]]:
    """At the highest scale that all reach, where each has all the quarks that it ever has in common with the others."""
    q = min(pdf.domain.qmax for pdf in sets)
    return [partons_present(pdf, max(q, pdf.domain.qmin)) for pdf in sets]


def _couplings(sets: Sequence[PdfSet]) -> list[float | None]:
    """As the headers declare them or, where those agree, as the tables give them."""
    declared = [alphas_at_z(pdf) for pdf in sets]
    return [alphas_in_use(pdf) for pdf in sets] if agree(declared) else declared


def _photons(sets: Sequence[PdfSet]) -> list[str]:
    return ["yes" if PHOTON in partons else "no" for partons in _partons(sets)]


def _quark_flavours(sets: Sequence[PdfSet]) -> list[int]:
    return [len({abs(code) for code in partons if abs(code) <= 6}) for partons in _partons(sets)]


# By the word with which a runcard accepts a difference.
CRITERIA = {
    "particle": Criterion("particle", lambda sets: [particle(pdf) for pdf in sets]),
    "order": Criterion("perturbative order (0 is LO)", lambda sets: [perturbative_order(pdf) for pdf in sets]),
    "alphas": Criterion("α_s(M_Z)", _couplings),
    "photon": Criterion("photon content", _photons),
    "flavours": Criterion("quark flavours that are not zero", _quark_flavours),
}


def agree(values: Sequence[Value]) -> bool:
    words = {value for value in values if isinstance(value, str)}
    numbers = [value for value in values if isinstance(value, int | float)]
    return len(words) <= 1 and (not numbers or max(numbers) - min(numbers) <= _SAME)


def require_compatible(sets: Sequence[PdfSet], accepted: Collection[str], expected: Collection[str] = ()) -> None:
    """Refuse differences that the runcard has not `accepted`, other than those that are `expected`."""
    found = {}
    for word, criterion in CRITERIA.items():
        if word in accepted or word in expected:
            continue
        values = criterion.values(sets)
        if not agree(values):
            listed = ", ".join(f"{pdf.name}: {_spelled(value)}" for pdf, value in zip(sets, values, strict=True))
            found[word] = f"{criterion.description} ({listed})"
    if found:
        words = ", ".join([*accepted, *found])
        raise InputError(
            f"The sets differ in {' and in '.join(found.values())}. To combine them anyway, add `accept: [{words}]`."
        )


def _spelled(value: Value) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def unshared_photon(sets: Sequence[PdfSet]) -> set[int]:
    """The photon's code, if only some of the sets have one: their mixture would have a fraction of it."""
    return set() if agree(_photons(sets)) else {PHOTON}


def content_notices(name: str, sets: Sequence[PdfSet]) -> list[str]:
    """What accepting a difference in flavour content did to the set `name`."""
    notices = []
    if unshared_photon(sets):
        notices.append(
            f"{name} has no photon, because only some of its inputs have one. "
            "Their members lack the momentum that it carried."
        )
    counts = _quark_flavours(sets)
    if not agree(counts):
        notices.append(
            f"{name} mixes sets with {min(counts)} and {max(counts)} quark flavours. Its heavier quarks are zero in "
            "some members, so their central values are too low and their uncertainties mean nothing."
        )
    return notices


ACCEPT = Option(f"The differences between the sets to combine regardless: {', '.join(CRITERIA)}.", None, [])

# The central value and σ of a combination, under each name that tables give it.
Estimates = dict[str, tuple[Array, Array]]


class Combination(LinearMethod):
    """Besides making a set, it combines the inputs' values of any quantity, such as a cross section."""

    operation = COMBINE

    @property
    @abstractmethod
    def title(self) -> str:
        """For legends."""

    @abstractmethod
    def estimates(self, sets: Sequence[PdfSet], values: Sequence[Array], pairing: Pairing | None) -> Estimates:
        """From each set's values [member, …]. A correlated method is given the pairing of their replicas."""

    @abstractmethod
    def input_weights(self, values: Sequence[Array], pairing: Pairing | None) -> Array:
        """[input, …]: the weight of each input at each point, from its values [member, …]."""

    def build(self, definition: Definition) -> LinearSet:
        pdf = super().build(definition)
        pdf.leave_out(unshared_photon(definition.sources))
        return pdf

    def notices(self, pdf: DerivedSet) -> list[str]:
        return content_notices(pdf.label, pdf.sources)

    def require_pairing(self, pairing: Pairing) -> None:
        """Refuse a pairing that is too small for the method."""


def equal_weights(values: Sequence[Array]) -> Array:
    return np.full((len(values), *values[0].shape[1:]), 1 / len(values))


def combination_method(pdf: DerivedSet) -> Combination:
    """The method of a set that was made with `combine`."""
    method = pdf.definition.method
    assert isinstance(method, Combination)
    return method
