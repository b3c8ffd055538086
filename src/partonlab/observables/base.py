"""What every observable offers: one prediction for each member and bin."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from partonlab import memo
from partonlab.arrays import Array
from partonlab.files import InputFiles
from partonlab.sets.base import PdfSet


@dataclass(frozen=True)
class Bins:
    columns: dict[str, Array]  # what identifies a bin in a table
    x_label: str
    y_label: str
    centres: Array
    edges: Array | None = None  # [bin, low and high]; without them the bins are points on a curve
    scale: str = "linear"


class Observable(ABC):
    name: str
    label: str
    key: str

    def inputs(self) -> list[InputFiles]:
        return []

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
        key = self.key, pdf.key, extrapolate
        if (values := memo.grids.get(key)) is None:
            values = self._compute(pdf, extrapolate)
            memo.grids.put(key, values, values.nbytes)
        return values.copy()  # type: ignore[no-any-return]

    def labelled(self, label: str) -> Self:
        twin = copy.copy(self)
        twin.label = label
        return twin

    def __str__(self) -> str:
        return self.label
