"""An observable with a factor for each bin, or with only some of its bins."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from partonlab import limits, parsers
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.observables.base import Inputs, Observable, ScaleFactors
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.spreadsheet import read_sheet


class Adjusted(Observable):
    """The bins at `positions` of another, times `factors` [bin of the other]. A page that uses it says the `remark`."""

    is_remembered = False  # the other is

    def __init__(
        self,
        whole: Observable,
        factors: Array | float = 1.0,
        positions: Array | None = None,
        bins: Bins | None = None,
        remark: str = "",
    ) -> None:
        count = len(whole.bins)
        self._positions = np.arange(count) if positions is None else positions
        self._factors = np.broadcast_to(factors, count)[self._positions]
        self._has_all_bins = positions is None
        self._own_bins = bins
        self._remark = remark
        self.name = whole.name
        self.label = whole.label
        self.is_tabulated = whole.is_tabulated
        self._use(whole if positions is None else whole.needing(np.isin(np.arange(count), positions)), whole)

    def _use(self, computed: Observable, whole: Observable) -> None:
        self._computed = computed
        self._whole = whole
        self.fingerprint = digest(computed.fingerprint, self._positions.tolist(), self._factors.tolist())

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        applied = copy.copy(self)
        applied._use(self._computed.on(sets, extrapolate), self._whole.on(sets, extrapolate))
        return applied

    def needing(self, is_needed: Array) -> Observable:
        fewer = copy.copy(self)
        of_whole = np.isin(np.arange(len(self._whole.bins)), self._positions[is_needed])
        fewer._use(self._whole.needing(of_whole), self._whole)
        return fewer

    @property
    def bins(self) -> Bins:
        if self._own_bins is not None:
            return self._own_bins
        return self._whole.bins if self._has_all_bins else self._whole.bins.selected(self._positions)

    @property
    def parts(self) -> Sequence[Observable]:
        return [self._whole]

    def bin_scales(self) -> Array:
        return np.asarray(self._whole.bin_scales()[self._positions])

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        return [*self._whole.notices(sets), *filter(None, [self._remark])]

    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        return np.asarray(self._computed.values(pdf, extrapolate)[:, self._positions] * self._factors)

    def require_scale_dependence(self) -> None:
        self._whole.require_scale_dependence()

    def at_scales(self, pdf: PdfSet, factors: Sequence[ScaleFactors], extrapolate: bool) -> Array:
        return np.asarray(self._computed.at_scales(pdf, factors, extrapolate)[..., self._positions] * self._factors)


def with_k_factors(observable: Observable, written: Any, inputs: Inputs) -> Observable:
    """`written` is a list of numbers, or a file with one column or one row of them."""
    if isinstance(written, str):
        sheet = read_sheet(inputs.file(written))
        table = sheet.numbers(list(range(sheet.width)))
        if min(table.shape) > 1:
            raise InputError(f"{sheet.path} must hold one K-factor for each bin, in one column, and nothing else.")
        written = table.ravel().tolist()
    factors = np.array(parsers.list_of("k_factors", parsers.number(0), 1, limits.POINTS)(written))
    if len(factors) != len(observable.bins):
        raise InputError(f"There are {len(factors)} K-factors, but {observable.name} has {len(observable.bins)} bins.")
    span = " to ".join(dict.fromkeys(f"{each:.4g}" for each in (factors.min(), factors.max())))
    return Adjusted(observable, factors, remark=f"The predictions of {observable.name} have K-factors of {span}.")
