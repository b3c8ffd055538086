"""The uncertainty from missing higher orders, estimated by varying the renormalisation and factorisation scales."""

from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array
from partonlab.observables.base import Observable, ScaleFactors
from partonlab.sets.base import PdfSet

# The central choice comes first. The first seven keep the two scales within a factor of 2 of each other.
CHOICES = [
    ScaleFactors(*factors)
    for factors in ((1, 1), (2, 2), (0.5, 0.5), (2, 1), (1, 2), (0.5, 1), (1, 0.5), (2, 0.5), (0.5, 2))
]
POINTS = (7, 9)


@dataclass(frozen=True)
class ScaleVariation:
    """A set's central prediction at each choice of the scales, and its PDF uncertainty at the central one."""

    predictions: Array  # [choice, bin]
    pdf_sigma: Array  # [bin]

    @staticmethod
    def of(observable: Observable, pdf: PdfSet, extrapolate: bool) -> "ScaleVariation":
        values = observable.at_scales(pdf, CHOICES, extrapolate)
        return ScaleVariation(pdf.errors.central(values.transpose(1, 0, 2)), pdf.errors.sigma(values[0]))

    @property
    def central(self) -> Array:
        return np.asarray(self.predictions[0])

    def envelope(self, points: int) -> tuple[Array, Array]:
        """The lowest and highest prediction of each bin among the first 7 or 9 choices."""
        return self.predictions[:points].min(axis=0), self.predictions[:points].max(axis=0)
