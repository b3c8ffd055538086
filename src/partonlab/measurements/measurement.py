"""Data together with the observable that predicts them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import PART, Bins
from partonlab.errors import InputError, located
from partonlab.measurements.data import Data
from partonlab.measurements.edges import require_same_bins, with_label_of
from partonlab.observables.base import Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.statistics import gaussian

# Data this many times their predictions, or as many times smaller, and this many σ from them, are in other units.
_UNITS_FACTOR = 8
_UNITS_PULL = 3
# Beyond this factor, which lies between neighbouring units such as pb and fb, one σ is enough.
_CERTAIN_FACTOR = 300


@dataclass
class Measurement:
    """Call `on` first, as for an observable."""

    name: str
    label: str
    data: Data
    observable: Observable
    check_edges: bool = True
    where: str | None = None  # its line in the runcard

    @property
    def part_identities(self) -> list[str]:
        """Of each of its tables: equal if the same numbers are measured with the same σ, whatever their file."""
        sigma = [f"{value:.6g}" for value in self.data.sigma]
        return ["sha256:" + digest(self.data.values[span].tolist(), sigma[span])[:16] for _, span in self.data.spans()]

    @property
    def identity(self) -> str:
        """Seeds the random draws of sets made from an updated one, so it is free of paths and labels."""
        return digest(self.part_identities)

    @property
    def fingerprint(self) -> str:
        """Equal only for measurements that give equal results."""
        shared = [(name, shifts.tobytes()) for name, shifts in self.data.shared.items()]
        return digest(self.identity, self.data.covariance.tobytes(), shared, self.observable.fingerprint)

    def __str__(self) -> str:
        return self.label

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> "Measurement":
        """The measurement as it applies to these sets, after the checks that need no heavy work."""
        with located(self.where):
            observable = self.observable.on(sets, extrapolate)
            require_same_bins(self.data, self.label, observable.bins, observable.name, self.check_edges)
        return replace(self, observable=observable)

    @property
    def bins(self) -> Bins:
        """The observable's, with what the data know better: the names of the axes, and edges that a table lacks."""
        bins = self.observable.bins
        (part, *others) = self.data.parts
        if part.quantity and all(other.quantity == part.quantity for other in others):
            bins = replace(bins, y_label=part.quantity)
        varying = [dimension for dimension in part.dimensions if not dimension.is_constant]
        has_one_axis = len(varying) == 1 and np.isfinite(varying[0].limits).all() and varying[0].is_distinct
        if not others and has_one_axis and bins.edges is not None:
            return Bins.with_limits(varying, bins.y_label, None)
        quantities = [part.quantity for part in self.data.parts]
        if bins.slices() and others and all(quantities) and len(set(quantities)) == len(quantities):
            # Each table gets panels of its own, whose titles say what the axis would.
            titles = np.repeat(quantities, [part.points for part in self.data.parts])
            bins = replace(bins, columns=bins.columns | {PART: titles}, y_label="")
        return replace(bins, dimensions=tuple(with_label_of(self.data, dimension) for dimension in bins.dimensions))

    def predictions(self, pdf: PdfSet, extrapolate: bool) -> Array:
        """[member, point]."""
        with located(self.where):
            values = self.observable.values(pdf, extrapolate)
            if not np.isfinite(values).all():
                point = np.argwhere(~np.isfinite(values))[0, 1] + 1
                raise InputError(f"With {pdf.name}, the prediction for point {point} of {self.label} is not a number.")
            self._require_same_units(pdf, values)
        return values

    def _require_same_units(self, pdf: PdfSet, values: Array) -> None:
        central = pdf.errors.central(values)
        sigma = np.hypot(self.data.sigma, np.nan_to_num(pdf.errors.sigma(values)))
        pulls = np.abs(self.data.values - central) / sigma
        for part, span in self.data.spans():
            usable = (central[span] != 0) & (self.data.values[span] != 0)
            if not usable.any():
                continue
            factor = np.median(np.abs(self.data.values[span][usable] / central[span][usable]))
            distance = max(factor, 1 / factor)
            pull = np.median(pulls[span])
            if (distance > _UNITS_FACTOR and pull > _UNITS_PULL) or (distance > _CERTAIN_FACTOR and pull > 1):
                power = 10 ** round(np.log10(distance))
                raise InputError(
                    f"The data of {part.name} are {factor:.3g} times the predictions of {pdf.name}, so the two must "
                    "be in different units. Convert the predictions with a `formula`, as in observable: "
                    f"{{formula: {f'{power}*p' if factor > 1 else f'p/{power}'}, of: {{p: …}}}}"
                )

    def chi2(self, pdf: PdfSet, extrapolate: bool) -> dict[str, float]:
        """rᵀC⁻¹r for the central prediction, rᵀ(C + P)⁻¹r with the PDF covariance P, and the p-value of that.

        A set with α_s members also gets χ² with half their difference as one more correlated uncertainty.
        """
        values = self.predictions(pdf, extrapolate)
        errors = pdf.errors
        residuals = self.data.values - errors.central(values)
        found = {"chi2": float(gaussian.chi2(residuals, self.data.covariance))}
        if not errors.is_defined:
            return found | {"chi2_with_pdf": np.nan, "p_value": np.nan}
        deviations = errors.deviations(values)
        covariance = self.data.covariance + deviations.T @ deviations
        found["chi2_with_pdf"] = float(gaussian.chi2(residuals, covariance))
        found["p_value"] = gaussian.p_value(found["chi2_with_pdf"], len(residuals))
        shift = gaussian.alphas_shift(errors, values)
        if shift is not None:
            found["chi2_with_pdf_and_alphas"] = float(gaussian.chi2(residuals, covariance + np.outer(shift, shift)))
        return found
