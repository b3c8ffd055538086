"""Measurements beside one set's predictions: χ², and the shifts of the systematics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonlab.arrays import Array
from partonlab.measurements.data import Data, Systematic, joined
from partonlab.measurements.hepdata import numbered
from partonlab.measurements.measurement import Measurement
from partonlab.measurements.resolution import outside_its_observables, too_few_eigenvectors, too_few_replicas
from partonlab.observables.base import CHOICES, ScaleVariation
from partonlab.sets.base import PdfSet
from partonlab.statistics import gaussian

_SEVEN_POINTS = CHOICES[1:7]


def data_together(measurements: Sequence[Measurement], pdf: PdfSet, extrapolate: bool, with_scales: bool) -> Data:
    """As one. The systematics that they do not share are named after their measurement.

    The 7-point covariance of arXiv:1906.10698 is ⅓ Σ ΔΔᵀ over the six variations Δ of the set's central prediction.
    So each is a correlated systematic, the same in all the measurements.
    """
    several = []
    for measurement, label in zip(measurements, numbered([each.label for each in measurements]), strict=True):
        data = measurement.data
        is_own = {name: name not in data.shared and not name.startswith(f"{label}: ") for name in data.correlated}
        prefix = f"{label}: " if len(measurements) > 1 else ""
        correlated = {prefix * is_own[name] + name: each for name, each in data.correlated.items()}
        if with_scales:
            varied = ScaleVariation.of(measurement.observable, pdf, extrapolate)
            for choice, shifts in zip(_SEVEN_POINTS, (varied.predictions[1:7] - varied.central) / 3**0.5, strict=True):
                name = f"scales (μR × {choice.renormalisation:g}, μF × {choice.factorisation:g})"
                correlated[name] = Systematic(shifts, np.zeros(len(shifts), bool))
        several.append(replace(data, correlated=correlated, shared=frozenset(correlated)))
    return joined(several)


def share_systematics(measurements: Sequence[Measurement]) -> bool:
    return any(count > 1 for count in Counter(name for each in measurements for name in each.data.shared).values())


@dataclass(frozen=True)
class Comparison:
    measurements: Sequence[Measurement]
    pdf: PdfSet
    data: Data  # of them all
    values: Array  # [member, point]

    @staticmethod
    def of(measurements: Sequence[Measurement], pdf: PdfSet, extrapolate: bool, with_scales: bool) -> "Comparison":
        values = np.hstack([each.predictions(pdf, extrapolate) for each in measurements])
        return Comparison(measurements, pdf, data_together(measurements, pdf, extrapolate, with_scales), values)

    @property
    def central(self) -> Array:
        return self.pdf.errors.central(self.values)

    def _outside_its_observables(self) -> str | None:
        return next(
            filter(None, (outside_its_observables(self.pdf, each.observable) for each in self.measurements)), None
        )

    def why_no_p_value(self) -> str | None:
        """A clause, if the set's uncertainty is too incomplete for these data to test it."""
        if not self.pdf.errors.is_defined:
            return None
        arguments = self.pdf, self.values, self.data.invertible_covariance
        return self._outside_its_observables() or too_few_eigenvectors(*arguments) or too_few_replicas(*arguments)

    def chi2(self) -> dict[str, float]:
        """rᵀC⁻¹r for the central prediction, rᵀ(C + P)⁻¹r with the PDF covariance P, and the p-value of that.

        `chi2_t0` is the first with this set's t0 covariance. A set with α_s members also gets χ² with half their
        difference as one more correlated uncertainty.
        """
        errors = self.pdf.errors
        residuals = self.data.values - self.central
        covariance = self.data.invertible_covariance
        found = {
            "chi2": float(gaussian.chi2(residuals, covariance)),
            "chi2_with_pdf": np.nan,
            "p_value": np.nan,
            "dof": self.data.degrees_of_freedom,
            "chi2_t0": float(gaussian.chi2(residuals, self.data.with_t0(self.central).invertible_covariance)),
        }
        if not errors.is_defined or self._outside_its_observables():
            return found
        deviations = errors.deviations(self.values)
        covariance = covariance + deviations.T @ deviations
        found["chi2_with_pdf"] = float(gaussian.chi2(residuals, covariance))
        if self.why_no_p_value() is None:
            found["p_value"] = gaussian.p_value(found["chi2_with_pdf"], self.data.degrees_of_freedom)
        shift = gaussian.alphas_shift(errors, self.values)
        if shift is not None:
            found["chi2_with_pdf_and_alphas"] = float(gaussian.chi2(residuals, covariance + np.outer(shift, shift)))
        return found

    def fitted_systematics(self) -> tuple[Array, Array]:
        """[systematic]: the shift λ of each, in its σ, and the error of that.

        With B [systematic, point] their shifts and R the rest of the covariance, λ = BC⁻¹r minimises
        (r − λB)R⁻¹(r − λB) + λ·λ, and that minimum is χ². The covariance of λ is 1 − BC⁻¹Bᵀ.
        """
        shifts = self.data.systematics
        gains = np.linalg.solve(self.data.invertible_covariance, shifts.T).T
        variances = 1 - np.sum(gains * shifts, axis=1)
        return gains @ (self.data.values - self.central), np.sqrt(np.maximum(variances, 0))

    def shifted(self) -> Array:
        """[point]: the central prediction, moved by the fitted systematics."""
        shifts, _ = self.fitted_systematics()
        return np.asarray(self.central + shifts @ self.data.systematics)
