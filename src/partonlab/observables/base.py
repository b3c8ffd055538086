"""What every observable offers: one prediction for each member and bin."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.labels import Labelled
from partonlab.sets.base import PdfSet


class ScaleFactors(NamedTuple):
    """What the renormalisation and factorisation scales are multiplied by."""

    renormalisation: float
    factorisation: float


class Placement(NamedTuple):
    """Where an observable's bins are in a likelihood, as the runcard says."""

    channel: str | None = None
    sample: str | None = None
    keeps_total: bool = False


class Keys(Protocol):
    """The keys of the runcard that are in force at some place in it."""

    def __getitem__(self, name: str) -> Any: ...

    def has(self, name: str) -> bool:
        """Whether the runcard gives the key, which otherwise has its default."""


class Inputs(Protocol):
    """What a run offers to an observable that is being opened."""

    @property
    def table_owners(self) -> dict[str, PdfSet]:
        """By a table's fingerprint, the one set that it serves."""

    def file(self, name: str) -> InputFiles:
        """A file, which is sought like any input, and whose checksum goes into the archive."""

    def observable(self, written: Any, where: str | None) -> "Observable":
        """Another observable, as the runcard spells it at the line `where`."""

    def keys(self, own: Mapping[str, Any]) -> Keys:
        """The keys in force where the observable is used, under its `own`."""


class Observable(Labelled, ABC):
    """A light handle, like a set. Call `on` first, and take the bins and values from what it gives.

    A subclass with an `open` of its own is a kind that runcards can ask for. docs/providers.md shows how to add one.
    """

    marker: ClassVar[str | None] = None  # the key that asks for this kind, in the runcard's mapping
    other_keys: ClassVar[tuple[str, ...]] = ()  # those that the mapping may have besides it and `label`

    fingerprint: str  # equal only for observables with equal values
    written: Mapping[str, Any] | None = None  # the mapping that opens it again, for the archive of a report from Python
    is_tabulated = False  # whether it comes, wholly or in part, from a table and not from the PDFs
    placement = Placement()
    is_remembered = True  # whether its values are worth keeping in the memo

    @staticmethod
    def recognises(files: InputFiles) -> bool:
        """Whether a file that the runcard names with no marker, as `FILE` or `{id: FILE}`, is of this kind."""
        return False

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "Observable":
        """The observable that a mapping of the runcard asks for."""
        raise NotImplementedError

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> "Observable":
        """The observable as it applies to these sets, after the checks that need no heavy work."""
        return self

    @property
    @abstractmethod
    def bins(self) -> Bins: ...

    @abstractmethod
    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        """[member, bin], computed afresh."""

    @property
    def parts(self) -> Sequence["Observable"]:
        """The observables that it is computed from, if it is a formula."""
        return ()

    def needing(self, is_needed: Array) -> "Observable":
        """The same bins, of which only these [bin] need be computed and checked. The others may have any value."""
        return self

    def bin_scales(self) -> Array:
        """A typical Q of each bin, in GeV."""
        return self.bins.centres

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        """What a page that shows its predictions for these sets must say about them."""
        return []

    def values(self, pdf: PdfSet, extrapolate: bool) -> Array:
        """[member, bin]. The caller may change the array."""
        if not self.is_remembered:
            return self.compute(pdf, extrapolate).copy()
        key = (self.fingerprint, pdf.fingerprint, extrapolate)
        return memo.results.remember(key, lambda: self.compute(pdf, extrapolate)).copy()

    def for_sets(self, sets: Sequence[PdfSet], extrapolate: bool) -> tuple["Observable", list[Array]]:
        """The observable as it applies to these sets, and the values of each."""
        observable = self.on(sets, extrapolate)
        return observable, [observable.values(pdf, extrapolate) for pdf in sets]

    def require_scale_dependence(self) -> None:
        """Refuse, with no heavy work, if `at_scales` cannot be given."""
        raise self._no_scales()

    def at_scales(self, pdf: PdfSet, factors: Sequence[ScaleFactors], extrapolate: bool) -> Array:
        """[choice of factors, member, bin]."""
        raise self._no_scales()

    def _no_scales(self) -> InputError:
        return InputError(f"The scales of {self.name} cannot be varied: that needs a PineAPPL grid.", "observable")


# --- The uncertainty from missing higher orders, estimated by varying the renormalisation and factorisation scales.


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
