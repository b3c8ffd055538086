"""Data together with the observable that predicts them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import PART, Bins, Dimension
from partonlab.errors import InputError, located
from partonlab.measurements.data import Data
from partonlab.observables.base import Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet

# --- Whether data and predictions have the same bins.


# Published edges are rounded: they may differ by this share of a bin's width.
_SLACK = 0.05


def _agreement(measured: Array, predicted: Array) -> Array:
    """For each bin, whether its edges [bin, low and high] agree. One side may be in TeV, or give the mass squared.

    An open end, which one side gives as infinite, agrees with any.
    """
    forms = [measured, 1000 * measured, measured / 1000, np.sqrt(np.abs(measured))]
    slack = _SLACK * np.abs(np.diff(predicted, axis=1))
    agreements = [(np.isclose(form, predicted, rtol=0, atol=slack) | np.isinf(form)).all(axis=1) for form in forms]
    return np.asarray(max(agreements, key=np.sum))


def _intervals(dimensions: tuple[Dimension, ...]) -> list[Dimension]:
    """Those that tell the bins apart by their edges."""
    return [dimension for dimension in dimensions if not dimension.is_points and not dimension.is_constant]


def _only_counts(dimension: Dimension) -> bool:
    """Many grids have the edges 0, 1, 2, … in place of the real ones."""
    low, high = dimension.limits.T
    return bool((high - low == 1).all() and (np.diff(low) == 1).all())


def _first_difference(measured: list[Dimension], predicted: list[Dimension]) -> tuple[Dimension, Dimension, int] | None:
    """Each variable of the side that has fewer must be one of the other's. If not: the nearest couple, and a bin."""
    couples = [[(own, other, _agreement(own.limits, other.limits)) for other in predicted] for own in measured]
    candidates = couples if len(measured) <= len(predicted) else [list(own) for own in zip(*couples, strict=True)]
    for options in candidates:
        own, other, agrees = max(options, key=lambda option: option[2].sum())
        if not agrees.all() and not (_only_counts(other) and agrees.mean() <= 0.5):
            return own, other, int(np.argmin(agrees))
    return None


def with_label_of(data: Data, dimension: Dimension) -> Dimension:
    """An observable's variable, called as the data call it if all their tables have its edges under one name."""
    slack = _SLACK * np.abs(np.diff(dimension.limits, axis=1))
    labels = [
        {
            own.label
            for own in _intervals(part.dimensions)
            if np.isclose(own.limits, dimension.limits[span], rtol=0, atol=slack[span]).all()
        }
        for part, span in data.spans()
    ]
    shared = set.intersection(*labels) - {"x"}  # which stands for edges that have no name
    return replace(dimension, label=shared.pop()) if len(shared) == 1 else dimension


def require_as_many(points: int, label: str, bins: Bins, observable_name: str) -> None:
    if len(bins) != points:
        raise InputError(
            f"{label} has {points} points, but its observable {observable_name} has {len(bins)} bins. "
            "A `formula` can join observables or take some of their bins, as in join(a, b) or a[0:4]."
        )


def require_same_bins(data: Data, label: str, bins: Bins, observable_name: str, check_edges: bool) -> None:
    """Refuse another number of bins, or other edges where both sides have them."""
    require_as_many(len(data.values), label, bins, observable_name)
    for part, span in data.spans() if check_edges else ():
        predicted = tuple(dimension.selected(np.arange(len(bins))[span]) for dimension in bins.dimensions)
        difference = _first_difference(_intervals(part.dimensions), _intervals(predicted))
        if difference:
            own, other, position = difference
            raise InputError(
                f"Point {position + 1} of {part.name} has {own.describe(position)}, but bin "
                f"{span.start + position + 1} of {observable_name} has {other.describe(position)}. "
                "If they are the same bins in other words, add `check_edges: false`."
            )


# --- Data together with the observable that predicts them.


# Data this many times their predictions, or as many times smaller, and this many σ from them, are in other units.
_UNITS_FACTOR = 8
_UNITS_PULL = 3
# Beyond this factor, which lies between neighbouring units such as pb and fb, one σ is enough.
_CERTAIN_FACTOR = 300
_NORMALISATION_SLACK = 0.005  # values that are published to three digits add up to one within this


@dataclass
class Measurement:
    """Call `on` first, as for an observable."""

    name: str
    label: str
    data: Data
    observable: Observable
    check_edges: bool = True
    where: str | None = None  # its line in the runcard
    written: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the runcard's mapping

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
        systematics = [
            (name, each.shifts.tobytes(), each.scales.tobytes()) for name, each in self.data.correlated.items()
        ]
        return digest(
            self.identity,
            self.data.invertible_covariance.tobytes(),
            systematics,
            sorted(self.data.shared),
            self.observable.fingerprint,
        )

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
        varying = _intervals(part.dimensions)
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
                point = self.data.numbers[np.argwhere(~np.isfinite(values))[0, 1]]
                raise InputError(f"With {pdf.name}, the prediction for point {point} of {self.label} is not a number.")
            self._require_same_normalisation(pdf, values)
            self._require_same_units(pdf, values)
        return values

    def _require_same_normalisation(self, pdf: PdfSet, values: Array) -> None:
        """χ² leaves a fixed sum out, so it would not see predictions that miss it."""
        for weights in self.data.fixed_sums:
            shares = values @ weights / (self.data.values @ weights)  # [member]
            if np.abs(shares - 1).max() > _NORMALISATION_SLACK or np.ptp(shares) > _NORMALISATION_SLACK / 5:
                span = " to ".join(dict.fromkeys(f"{share:.4g}" for share in (shares.min(), shares.max())))
                raise InputError(
                    f"{self.label} is a normalised distribution, but the predictions of {pdf.name} add up to {span} "
                    "times its total. Normalise each member in the same way, with a `formula` such as p/integral(p) "
                    "or p/sum(p)."
                )

    @property
    def reading(self) -> str:
        """How it was read, for the page."""
        sentences = [f"{self.label}: {len(self.data.values)} points.", *self.data.reading]
        if self.data.fixed_sums:
            freedom = self.data.degrees_of_freedom
            sentences.append(
                f"The covariance is that of a normalised distribution, so χ² has {freedom} degrees of freedom."
            )
        return " ".join(sentences)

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


def with_shared(measurements: Sequence[Measurement], shared: Sequence[str] | None) -> list[Measurement]:
    """With the `shared` labels as one systematic across them. A label that several have is refused until it is told."""
    counts = Counter(label for each in measurements for label in each.data.correlated.keys() - each.data.shared)
    common = sorted(label for label, count in counts.items() if count > 1)
    unsaid = [label for label in common if label not in (shared or ())]
    stray = [label for label in shared or () if not any(label in each.data.correlated for each in measurements)]
    if unsaid and (shared is None or stray):
        listed = ", ".join(f'"{label}"' for label in unsaid)
        slip = f' `shared` names "{stray[0]}", which none has.' if stray else ""
        raise InputError(
            f"Several of these measurements have a correlated systematic called {listed}.{slip} List under `shared` "
            "those that are one and the same, or write `shared: []` if they are independent.",
            "shared",
        )
    return [
        replace(
            each, data=replace(each.data, shared=each.data.shared | (each.data.correlated.keys() & set(shared or ())))
        )
        for each in measurements
    ]
