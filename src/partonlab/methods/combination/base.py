"""What the ways of combining sets share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.base import COMBINE, LinearMethod, Option
from partonlab.methods.combination.criteria import CRITERIA, content_notices, unshared_photon
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet, LinearSet
from partonlab.sets.fits.pairing import Pairing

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
        return content_notices(pdf.name, pdf.sources)

    def require_pairing(self, pairing: Pairing) -> None:
        """Refuse a pairing that is too small for the method."""


def equal_weights(values: Sequence[Array]) -> Array:
    return np.full((len(values), *values[0].shape[1:]), 1 / len(values))


def combination_method(pdf: DerivedSet) -> Combination:
    """The method of a set that was made with `combine`."""
    method = pdf.definition.method
    assert isinstance(method, Combination)
    return method
