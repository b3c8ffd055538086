"""An observable that is a formula of others, evaluated member by member."""

import ast
import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonlab import formulas, limits, parsers
from partonlab.arrays import Array
from partonlab.bins import PART, Bins, Dimension
from partonlab.errors import InputError, located, place
from partonlab.formulas import Formula
from partonlab.observables.base import Inputs, Observable, ScaleFactors
from partonlab.parsers import BadValue, entry
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet

# --- Arithmetic on predictions that keeps track of their bins: what the names in a formula stand for.


# Two grids of one analysis may hold the same edge with a different rounding.
_EDGE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Histogram:
    """Values in bins, for any number of rows: the members of a set, say, or choices of the scales."""

    name: str  # for messages, and for the parts of a join
    values: Array  # [row, bin]
    bins: Bins
    scales: Array  # [bin]: a typical Q

    def _combined(self, operation: Callable[[Any, Any], Any], sign: str, other: "Histogram | float") -> "Histogram":
        """Bin by bin. A number or a single bin goes with every bin of the other side."""
        if not isinstance(other, Histogram):
            return replace(self, values=operation(self.values, other))
        bins = _common_bins(self, other)
        scales = (self.scales + other.scales) / 2
        return Histogram(f"({self.name} {sign} {other.name})", operation(self.values, other.values), bins, scales)

    def __add__(self, other: "Histogram | float") -> "Histogram":
        return self._combined(operator.add, "+", other)

    def __sub__(self, other: "Histogram | float") -> "Histogram":
        return self._combined(operator.sub, "-", other)

    def __mul__(self, other: "Histogram | float") -> "Histogram":
        return self._combined(operator.mul, "*", other)

    def __truediv__(self, other: "Histogram | float") -> "Histogram":
        return self._combined(operator.truediv, "/", other)

    def __pow__(self, exponent: float) -> "Histogram":
        return replace(self, values=self.values**exponent)

    def __radd__(self, number: float) -> "Histogram":
        return self + number

    def __rmul__(self, number: float) -> "Histogram":
        return self * number

    def __rsub__(self, number: float) -> "Histogram":
        return replace(self, values=number - self.values)

    def __rtruediv__(self, number: float) -> "Histogram":
        return replace(self, values=number / self.values)

    def __getitem__(self, index: int | slice) -> "Histogram":
        """As in Python, from 0 and without the end; but a slice that reaches past the bins is refused, not cut."""
        count = len(self.bins)
        if isinstance(index, slice):
            ends = [index.start, index.stop] if index.step is None else [index.start, index.stop, index.step]
            written = ":".join("" if end is None else str(end) for end in ends)
            is_inside = all(abs(end or 0) <= count for end in (index.start, index.stop))
        else:
            written = str(index)
            is_inside = -count <= index < count
        name = f"{self.name}[{written}]"
        if not is_inside:
            raise InputError(f"{name} reaches past the {count} bins of {self.name}, which are counted from 0.")
        positions = np.atleast_1d(np.arange(count)[index])
        if len(positions) == 0:
            raise InputError(f"{name} holds no bins.")
        return Histogram(name, self.values[:, positions], self.bins.selected(positions), self.scales[positions])


def _common_bins(left: Histogram, right: Histogram) -> Bins:
    """The bins of a sum, difference, product or quotient. InputError if those of the two sides do not match."""
    if len(left.bins) != len(right.bins):
        shorter, longer = sorted([left.bins, right.bins], key=len)
        if len(shorter) > 1:
            raise InputError(f"{left.name} has {len(left.bins)} bins, but {right.name} has {len(right.bins)}.")
        return longer
    if _has_limits(left.bins) and _has_limits(right.bins):
        return _common_limits(left, right)
    if _has_limits(left.bins) or _has_limits(right.bins):
        return left.bins if _has_limits(left.bins) else right.bins

    # Tables have only names, which may well differ: Wp_1 against Wm_1.
    left_names = left.bins.columns.get("name", np.array([])).tolist()
    right_names = right.bins.columns.get("name", np.array([])).tolist()
    if left_names == right_names:
        return left.bins
    if sorted(left_names) == sorted(right_names):
        raise InputError(f"{left.name} and {right.name} have the same bins in a different order.")
    return Bins.numbered(len(left.bins), left.bins.y_label, {})


def _dimensions(bins: Bins) -> tuple[Dimension, ...]:
    """The points of a curve, such as a luminosity's masses, count as one dimension."""
    if bins.edges is None:
        return (Dimension(next(iter(bins.columns), "x"), bins.x_label, np.column_stack([bins.centres] * 2)),)
    return bins.dimensions


def _has_limits(bins: Bins) -> bool:
    return bool(_dimensions(bins))


def _agree(first: Dimension, second: Dimension) -> Array:
    """[bin]: whether its limits are the same in both."""
    return np.asarray(np.isclose(first.limits, second.limits, rtol=_EDGE_TOLERANCE, atol=1e-12).all(axis=1))


def _common_limits(left: Histogram, right: Histogram) -> Bins:
    """Every variable that changes from bin to bin must agree.

    One that is fixed on each side may differ, as the rapidity does in a ratio of two rapidity slices.
    """
    left_varying = [dimension for dimension in _dimensions(left.bins) if not dimension.is_constant]
    right_varying = [dimension for dimension in _dimensions(right.bins) if not dimension.is_constant]
    if len(left_varying) != len(right_varying):
        raise InputError(
            f"The bins of {left.name} differ in {len(left_varying)} variables, "
            f"but those of {right.name} in {len(right_varying)}."
        )
    for first, second in zip(left_varying, right_varying, strict=True):
        differing = np.flatnonzero(~_agree(first, second)).tolist()
        if differing:
            position = differing[0]
            raise InputError(
                f"{left.name} and {right.name} have different bins: bin {position + 1} has "
                f"{first.describe(position)} in one and {second.describe(position)} in the other."
            )
    if not left.bins.dimensions:
        return left.bins

    shared = [own for own in left.bins.dimensions if any(_agree(own, other).all() for other in _dimensions(right.bins))]
    widths = _common_widths(left.bins, right.bins)
    if len(shared) == len(left.bins.dimensions):
        return replace(left.bins, widths=widths)
    if shared:
        return Bins.with_limits(shared, left.bins.y_label, widths)
    return Bins.numbered(len(left.bins), left.bins.y_label, {})


def _common_widths(left: Bins, right: Bins) -> Array | None:
    if left.widths is None or right.widths is None:
        return None
    return left.widths if np.allclose(left.widths, right.widths, rtol=_EDGE_TOLERANCE, atol=0) else None


def _only_argument(function: str, arguments: Sequence[Histogram]) -> Histogram:
    if len(arguments) != 1:
        raise InputError(f"{function}() takes one argument, not {len(arguments)}. To put several together, use join().")
    return arguments[0]


def _one_bin(name: str, values: Array, whole: Histogram) -> Histogram:
    """A single bin that spans all those of `whole`. `values` is [row]."""
    spans = [
        replace(dimension, limits=np.array([[dimension.limits.min(), dimension.limits.max()]]))
        for dimension in whole.bins.dimensions
    ]
    y_label = whole.bins.y_label
    bins = Bins.with_limits(spans, y_label, None) if spans else Bins.numbered(1, y_label, {})
    return Histogram(name, values[:, None], bins, whole.scales.mean(keepdims=True))


def total(*arguments: Histogram) -> Histogram:
    """`sum(p)`: the values of the bins, added as they are."""
    whole = _only_argument("sum", arguments)
    return _one_bin(f"sum({whole.name})", whole.values.sum(axis=1), whole)


def integral(*arguments: Histogram) -> Histogram:
    """`integral(p)`: the sum of each value times its bin's width, which takes dσ/dy back to σ."""
    whole = _only_argument("integral", arguments)
    if whole.bins.widths is None:
        raise InputError(
            f"{whole.name} does not say what widths its bins were divided by, so it has no integral. "
            "If each bin holds its whole cross section, use sum()."
        )
    return _one_bin(f"integral({whole.name})", whole.values @ whole.bins.widths, whole)


def join(*parts: Histogram) -> Histogram:
    """`join(p, m)`: the bins of each, one after another."""
    if len(parts) == 1:
        return parts[0]
    count = sum(len(part.bins) for part in parts)
    if count > limits.POINTS:
        raise InputError(f"join() would give {count:,} bins; the limit is {limits.POINTS:,}.")
    name = f"join({', '.join(part.name for part in parts)})"
    values = np.concatenate([part.values for part in parts], axis=1)
    return Histogram(name, values, _joined_bins(parts), np.concatenate([part.scales for part in parts]))


def _joined_bins(parts: Sequence[Histogram]) -> Bins:
    """With their limits if every part has as many dimensions, and with their names if every part has names."""
    all_bins = [part.bins for part in parts]
    first = all_bins[0]
    origins = np.concatenate([part.bins.columns.get(PART, [part.name] * len(part.bins)) for part in parts])

    if first.dimensions and all(len(bins.dimensions) == len(first.dimensions) for bins in all_bins):
        by_axis = zip(*(bins.dimensions for bins in all_bins), strict=True)
        dimensions = [_joined_dimension(pieces, axis) for axis, pieces in enumerate(by_axis, 1)]
        known_widths = [bins.widths for bins in all_bins if bins.widths is not None]
        widths = np.concatenate(known_widths) if len(known_widths) == len(parts) else None
        joined = Bins.with_limits(dimensions, first.y_label, widths)
    else:
        shared = [name for name in first.columns if name != PART and all(name in bins.columns for bins in all_bins)]
        columns = {name: np.concatenate([bins.columns[name] for bins in all_bins]) for name in shared}
        joined = Bins.numbered(len(origins), first.y_label, columns)
    return replace(joined, columns={PART: origins} | joined.columns)


def _joined_dimension(pieces: Sequence[Dimension], axis: int) -> Dimension:
    """Where the parts call the variable by different names, it gets PineAPPL's neutral one."""
    joined = replace(pieces[0], limits=np.concatenate([piece.limits for piece in pieces]))
    if len({piece.name for piece in pieces}) == 1:
        return joined
    return replace(joined, name=f"x{axis}", label=f"x{axis}")


FUNCTIONS: dict[str, Callable[..., Histogram]] = {"sum": total, "integral": integral, "join": join}


# --- The observable.


class FormulaObservable(Observable):
    """`parts` has an observable for each name in the formula. `where` is the formula's line, for messages."""

    marker = "formula"
    other_keys = ("of",)
    is_remembered = False  # its parts are

    def __init__(self, formula: Formula, parts: Mapping[str, Observable], name: str | None, where: str | None) -> None:
        self._formula = formula
        self._where = where
        self._unneeded: dict[str, Array] = {}  # [bin] of each part
        self.is_tabulated = any(part.is_tabulated for part in parts.values())
        self.name = name or "_".join(dict.fromkeys(part.name for part in parts.values()))[:80] + "_formula"
        meanings = ", ".join(f"{operand}: {part.name}" for operand, part in parts.items())
        self.label = f"{formula.text} ({meanings})"
        self._use(parts)

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "FormulaObservable":
        """Entries of `of` that the formula does not name are left unopened, so that formulas can share one `of`."""
        where = place(written, "formula")
        operands = written.get("of")
        if not isinstance(operands, Mapping) or not operands:
            raise BadValue("{formula: …, of: {NAME: FILE}}")
        for name in map(str, operands):
            if not name.isidentifier() and name in str(written["formula"]):
                raise InputError(
                    f"A formula cannot use the name '{name}'. Write it with letters, digits and _, as in Wp or w_1.",
                    where=place(operands, name),
                )
        with located(where):
            text = entry(written, "formula", parsers.text)
            formula = formulas.parse(text, list(map(str, operands)), list(FUNCTIONS))
        parts = {name: inputs.observable(operands.get(name), place(operands, name)) for name in formula.names}
        found = FormulaObservable(formula, parts, entry(written, "label", parsers.text), where)
        found.written = {"of": parts}
        return found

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

    def _evaluate(
        self, values: Mapping[str, Array], with_scales: bool = False, formula: Formula | None = None
    ) -> Histogram:
        """`values` has [row, bin] for each part. The scales of a grid's bins take work, so by default they are 0."""
        operands = {}
        for name, part in self._parts.items():
            scales = part.bin_scales() if with_scales else np.zeros(len(part.bins))
            operands[name] = Histogram(name, values[name], part.bins, scales)
        try:
            result: Histogram = (formula or self._formula).evaluate(operands, FUNCTIONS)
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

    @property
    def parts(self) -> Sequence[Observable]:
        return list(self._parts.values())

    def needing(self, is_needed: Array) -> Observable:
        """A part's bin is needed if making it NaN spoils a bin of the result that is."""
        fewer = copy.copy(self)
        ordinary = {name: 2 + np.sqrt(n + np.arange(len(self._parts[name].bins))) for n, name in enumerate(self._parts)}
        fewer._unneeded = {}
        for name, own in ordinary.items():
            rows = {other: np.tile(values, (len(own), 1)) for other, values in ordinary.items()}
            np.fill_diagonal(rows[name], np.nan)
            fewer._unneeded[name] = ~np.isnan(self._evaluate(rows).values[:, is_needed]).any(axis=1)
        fewer._use({name: part.needing(~fewer._unneeded[name]) for name, part in self._parts.items()})
        return fewer

    def _without_unneeded(self, values: dict[str, Array]) -> dict[str, Array]:
        """NaN passes every check."""
        return {name: np.where(self._unneeded.get(name, False), np.nan, own) for name, own in values.items()}

    def bin_scales(self) -> Array:
        no_rows = {name: np.empty((0, len(part.bins))) for name, part in self._parts.items()}
        return self._evaluate(no_rows, with_scales=True).scales

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        return list(dict.fromkeys(notice for part in self._parts.values() for notice in part.notices(sets)))

    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        values = self._without_unneeded({name: part.values(pdf, extrapolate) for name, part in self._parts.items()})
        for denominator in self._formula.denominators if pdf.errors.is_monte_carlo else ():
            crossing = np.flatnonzero(pdf.errors.reaches_zero(self._evaluate(values, formula=denominator).values))
            if len(crossing):
                raise self._error(
                    f"in its bin {crossing[0] + 1}, the denominator {denominator.text} has either sign among the "
                    f"replicas of {pdf.name}, so the ratio has no mean or σ. A slice can leave it out."
                )
        return self._finite(values, pdf)

    def require_scale_dependence(self) -> None:
        for part in self._parts.values():
            part.require_scale_dependence()

    def at_scales(self, pdf: PdfSet, factors: Sequence[ScaleFactors], extrapolate: bool) -> Array:
        """All parts take the same factors, so the variations are fully correlated between them."""
        values = {name: part.at_scales(pdf, factors, extrapolate) for name, part in self._parts.items()}
        return self._finite(self._without_unneeded(values), pdf)
