"""What every observable offers: one prediction for each member and bin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from partonlab import memo
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.labels import Labelled
from partonlab.sets.base import PdfSet


class Observable(Labelled, ABC):
    fingerprint: str

    @abstractmethod
    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> "Observable":
        """The observable as it applies to these sets, after the checks that need no heavy work."""

    @property
    @abstractmethod
    def bins(self) -> Bins: ...

    @abstractmethod
    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array: ...

    def bin_scales(self) -> Array:
        """A typical Q of each bin."""
        return self.bins.centres

    def values(self, pdf: PdfSet, extrapolate: bool) -> Array:
        """[member, bin]."""
        key = self.fingerprint, pdf.fingerprint, extrapolate
        if (values := memo.grids.get(key)) is None:
            values = self._compute(pdf, extrapolate)
            memo.grids.put(key, values, values.nbytes)
        return values.copy()  # type: ignore[no-any-return]

    def for_sets(self, sets: Sequence[PdfSet], extrapolate: bool) -> tuple["Observable", list[Array]]:
        """The observable as it applies to these sets, and the values of each."""
        observable = self.on(sets, extrapolate)
        return observable, [observable.values(pdf, extrapolate) for pdf in sets]
