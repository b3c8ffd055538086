"""An observable that is a formula of others, evaluated member by member."""

import ast
import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.formulas import Formula
from partonlab.observables.base import Observable, ScaleFactors
from partonlab.observables.histograms import FUNCTIONS, Histogram
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet


class FormulaObservable(Observable):
    """`parts` has an observable for each name in the formula. `where` is the formula's line, for messages."""

    is_remembered = False  # its parts are

    def __init__(self, formula: Formula, parts: Mapping[str, Observable], name: str | None, where: str | None) -> None:
        self._formula = formula
        self._where = where
        self.is_tabulated = any(part.is_tabulated for part in parts.values())
        self.name = name or "_".join(dict.fromkeys(part.name for part in parts.values()))[:80] + "_formula"
        meanings = ", ".join(f"{operand}: {part.name}" for operand, part in parts.items())
        self.label = f"{formula.text} ({meanings})"
        self._use(parts)

    def _use(self, parts: Mapping[str, Observable]) -> None:
        self._parts = dict(parts)
        self.fingerprint = digest(self._formula.text, [(name, part.fingerprint) for name, part in parts.items()])
        # With no rows, this checks the bins and costs nothing.
        no_rows = {name: np.empty((0, len(part.bins))) for name, part in parts.items()}
        self._bins = replace(self._evaluate(no_rows).bins, y_label=self._y_label())

    def _y_label(self) -> str:
        """That of the parts, with their unit, if the formula only rearranges their bins; otherwise the formula."""
        labels = {part.bins.y_label for part in self._parts.values()}
        changes_unit = any(
            isinstance(node, ast.BinOp) or (isinstance(node, ast.Name) and node.id == "integral")
            for node in ast.walk(self._formula.tree)
        )
        return labels.pop() if len(labels) == 1 and not changes_unit else self._formula.text

    def _evaluate(self, values: Mapping[str, Array], with_scales: bool = False) -> Histogram:
        """`values` has [row, bin] for each part. The scales of a grid's bins take work, so by default they are 0."""
        operands = {}
        for name, part in self._parts.items():
            scales = part.bin_scales() if with_scales else np.zeros(len(part.bins))
            operands[name] = Histogram(name, values[name], part.bins, scales)
        try:
            result: Histogram = self._formula.evaluate(operands, FUNCTIONS)
        except InputError as error:
            raise self._error(error.message) from None
        return result

    def _error(self, message: str) -> InputError:
        return InputError(f"In the formula '{self._formula.text:.80}': {message}", "observable", self._where)

    def _finite(self, values: Mapping[str, Array], pdf: PdfSet) -> Array:
        """The formula's values, with the rows of `values` and then its own bins."""
        leading_shape = next(iter(values.values())).shape[:-1]
        rows = {name: own.reshape(-1, own.shape[-1]) for name, own in values.items()}
        result = self._evaluate(rows).values
        # A member for which a part has no value, as with an unusable α_s table, is no fault of the formula.
        has_parts = np.isfinite(np.hstack(list(rows.values()))).all(axis=1, keepdims=True)
        undefined = np.argwhere(~np.isfinite(result) & has_parts)
        if len(undefined):
            row, position = undefined[0]
            raise self._error(
                f"bin {position + 1} has no finite value for member {row % leading_shape[-1]} of {pdf.name}. "
                "A denominator is zero there, or a negative value is raised to a fraction. A slice can leave it out."
            )
        return result.reshape(*leading_shape, -1)

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        applied = copy.copy(self)
        applied._use({name: part.on(sets, extrapolate) for name, part in self._parts.items()})
        return applied

    @property
    def bins(self) -> Bins:
        return self._bins

    def bin_scales(self) -> Array:
        no_rows = {name: np.empty((0, len(part.bins))) for name, part in self._parts.items()}
        return self._evaluate(no_rows, with_scales=True).scales

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        return list(dict.fromkeys(notice for part in self._parts.values() for notice in part.notices(sets)))

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        return self._finite({name: part.values(pdf, extrapolate) for name, part in self._parts.items()}, pdf)

    def require_scale_dependence(self) -> None:
        for part in self._parts.values():
            part.require_scale_dependence()

    def at_scales(self, pdf: PdfSet, factors: Sequence[ScaleFactors], extrapolate: bool) -> Array:
        """All parts take the same factors, so the variations are fully correlated between them."""
        return self._finite(
            {name: part.at_scales(pdf, factors, extrapolate) for name, part in self._parts.items()}, pdf
        )
