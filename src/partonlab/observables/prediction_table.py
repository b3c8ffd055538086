"""Predictions computed by another program, for one set or for each of several."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from partonlab import memo, parsers
from partonlab.arrays import Array
from partonlab.bins import Bins, Dimension
from partonlab.errors import InputError, place
from partonlab.files import InputFiles, sha256
from partonlab.observables.base import Inputs, Observable
from partonlab.observables.plausibility import MISTAKES, require_plausible
from partonlab.parsers import BadValue, entry
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import LinearSet
from partonlab.spreadsheet import Sheet, is_number, read_sheet

# --- Reading a table with one row a member and one column a bin, from a file or from Python.


_MEMBER_HEADING = re.compile(r"(pdf.?|i)?(member|mem|replica|rep)s?(.?(number|no|id|index|#)\.?)?", re.IGNORECASE)
# Headings of row numbers, which are the members' only if no column says so. pandas leaves its index unnamed.
_INDEX_HEADING = re.compile(r"|index|id|n|no\.?|#|unnamed: \d+", re.IGNORECASE)
# A column was meant to number the rows if it does but for this share of them, missing or repeated.
_FAULTY_SHARE = 0.25
_LOWEST_ID = 10_000  # LHAPDF's IDs of sets in use have five digits or more


@dataclass(frozen=True)
class MemberTable:
    """Its rows are in the order of the members, from `first_member`, which is 0 or 1."""

    source: str  # a path, or what was handed over from Python
    name: str
    fingerprint: str
    bin_names: list[str]
    values: Array  # [row, bin]
    first_member: int
    accepted: tuple[str, ...] = ()  # of plausibility.MISTAKES
    edges: Array | None = None  # [bin, low and high], of a histogram

    def fits(self, kind: str, members: int) -> bool:
        """Whether it has a row for each member of such a set. A Monte Carlo set's member 0 may be left out."""
        may_start_here = self.first_member == 0 or kind == "replicas"
        return may_start_here and self.first_member + len(self.values) == members

    def for_set(self, pdf: PdfSet) -> Array:
        """[member, bin]."""
        if not self.fits(pdf.kind, pdf.members):
            raise self._mismatch(pdf)
        values = self.values
        if self.first_member == 1:
            values = np.concatenate([values[:1], values])
            values[0] = pdf.errors.central(values)

        def check() -> bool:
            require_plausible(values, pdf.errors, self.accepted, f"{self.source} cannot hold the members of {pdf.name}")
            return True

        memo.results.remember((self.fingerprint, pdf.fingerprint, self.accepted, "is plausible"), check)
        return values

    def _mismatch(self, pdf: PdfSet) -> InputError:
        rows, bins = self.values.shape
        hint = "It needs one row a member, and one column a bin."
        if self.first_member == 0 and rows == pdf.members - 1 and pdf.kind == "replicas":
            hint = "To leave out a Monte Carlo set's member 0, add a `member` column, or to histograms their `nominal`."
        elif rows == pdf.members - 1:
            hint = "It seems to lack member 0, the nominal. For histograms, name that under `nominal`."
        elif bins == pdf.members:
            hint = "It seems to have one column a member: transpose it."
        elif self.first_member == 1 and rows == pdf.members:
            hint = "Members are counted from 0. If the last row is an α_s member, leave it out."
        elif self.first_member + rows - pdf.members in (1, 2):
            hint = (
                "If the last rows are α_s members, which generators often add, leave them out or use the set that has "
                "them. If the first row names the bins by numbers, give them names."
            )
        return InputError(
            f"{self.source} has {rows} rows from member {self.first_member}, but {pdf.name} has members "
            f"0 to {pdf.members - 1}. {hint}",
            "observable",
        )


def read_table(files: InputFiles) -> MemberTable:
    """From a text file."""
    sheet = _with_numbers_as_names(read_sheet(files, lambda cell: bool(_MEMBER_HEADING.fullmatch(cell))))
    for column in range(sheet.width):
        if not any(is_number(row[column]) for row in sheet.rows.values()):
            raise InputError(
                f"Column {column + 1} of {sheet.path} holds no numbers. The table needs one row a member and one "
                "column a bin, and no other column but `member`."
            )
    values = sheet.numbers(list(range(sheet.width)))
    names, values, first_member = _by_member(sheet.path, sheet.header or [""] * sheet.width, values)
    return MemberTable(sheet.path, Path(sheet.path).stem, files.fingerprint, names, values, first_member)


def _with_numbers_as_names(sheet: Sheet) -> Sheet:
    """A first row that counts the columns, as pandas writes for an array, is the header."""
    first_line, first_row = next(iter(sheet.rows.items()))
    countings = [[str(start + column) for column in range(sheet.width)] for start in (0, 1)]
    if sheet.header is not None or sheet.width == 1 or len(sheet.rows) == 1 or first_row not in countings:
        return sheet
    return replace(sheet, header=first_row, rows={n: row for n, row in sheet.rows.items() if n != first_line})


def is_table_in_memory(value: Any) -> bool:
    """An array of numbers, a DataFrame, a Series or a histogram."""
    is_array = isinstance(value, np.ndarray) and value.dtype.kind not in "OUS"
    return is_array or hasattr(value, "iloc") or _is_histogram(value)


def _is_histogram(value: Any) -> bool:
    """By the UHI protocol, which hist, boost-histogram and uproot share."""
    return hasattr(value, "axes") and hasattr(value, "variances")


def table_of_histograms(source: str, name: str, rows: Array, axis: Any, first_member: int) -> MemberTable:
    """From `rows` [member, bin] along a UHI `axis`. Underflow and overflow are no bins."""
    values = _finite(source, rows)
    bins = [axis[position] for position in range(len(axis))]
    has_edges = all(isinstance(each, tuple) or np.ndim(each) == 1 for each in bins)
    edges = np.array([tuple(each) for each in bins], float) if has_edges else None
    names = [f"{each[0]:g} to {each[1]:g}" if has_edges else str(each) for each in bins]
    fingerprint = digest(names, first_member, values.shape, sha256(values.tobytes()))
    return MemberTable(source, name, fingerprint, names, values, first_member, edges=edges)


def table_in_memory(value: Any) -> MemberTable:
    """An array is [member, bin] or [member], from member 0. A DataFrame is read as the CSV file that it would write."""
    if _is_histogram(value):
        if len(value.axes) != 2:
            raise InputError("The histogram needs two axes: the member, from 0, and then the bin.")
        return table_of_histograms("The histogram", "histogram", value.values(), value.axes[1], 0)
    is_array = isinstance(value, np.ndarray)
    source = "The array" if is_array else f"The {type(value).__name__}"
    if value.ndim not in (1, 2) or value.size == 0:
        raise InputError(f"{source} has the shape {value.shape}. It needs one row a member, and one column a bin.")
    if is_array:
        values = _finite(source, value).reshape(len(value), -1)
        names = _bin_names([""] * values.shape[1])
        first_member = 0
    else:
        frame = value.to_frame(value.name or "") if value.ndim == 1 else value
        headings = [str(frame.index.name or ""), *map(str, frame.columns)]
        index = frame.index.to_numpy()
        if index.dtype.kind not in "iuf":
            raise InputError(f"{source} needs one row a member, so its index must hold the members' numbers.")
        if not headings[0] and any(map(_MEMBER_HEADING.fullmatch, headings)):
            index = np.arange(len(frame))  # as left by filtering, it may have gaps, and the column decides
        elif not _counts_rows(index):
            raise _miscounted(source)
        names, values, first_member = _by_member(source, headings, np.column_stack([index, _finite(source, frame)]))
    fingerprint = digest(names, first_member, values.shape, sha256(values.tobytes()))
    return MemberTable(source, "table", fingerprint, names, values, first_member)


def _finite(source: str, table: Any) -> Array:
    """A copy as floats, so that later changes to the caller's table do not reach it."""
    kinds = {table.dtype.kind} if isinstance(table, np.ndarray) else {dtype.kind for dtype in table.dtypes}
    if not kinds <= set("iuf"):
        raise InputError(f"{source} holds something other than real numbers.")
    floats = table.astype(float)
    values = np.array(floats.filled(np.nan) if isinstance(floats, np.ma.MaskedArray) else floats)
    undefined = np.argwhere(~np.isfinite(values))
    if len(undefined):
        raise InputError(f"{source} has a value that is not finite in row {undefined[0][0]}, counted from 0.")
    return values


def _counts_rows(column: Array) -> bool:
    """Whether it holds each whole number once, from 0 or from 1, in any order."""
    start = column.min()
    return start in (0, 1) and np.array_equal(np.sort(column), start + np.arange(len(column)))


def _looks_like_numbering(column: Array) -> bool:
    """True for the rows' numbers, also with a few missing or repeated, and for a run of LHAPDF IDs."""
    rows = len(column)
    if rows < 3 or not np.array_equal(column, column.round()):  # two rows show no pattern
        return False
    if column.min() >= _LOWEST_ID and (np.diff(np.sort(column)) == 1).all():
        return True
    faults = rows * _FAULTY_SHARE
    is_in_range = column.min() in (0, 1) and np.ptp(column) <= rows - 1 + faults
    return bool(is_in_range and len(np.unique(column)) >= rows - faults)


def _miscounted(source: str) -> InputError:
    return InputError(f"The member numbers in {source} must count from 0 or 1, with none missing or repeated.")


def _member_column(source: str, headings: list[str], values: Array) -> int | None:
    """The column headed `member` or the like; else one of row numbers; None if every column is a bin."""
    named = [column for column, heading in enumerate(headings) if _MEMBER_HEADING.fullmatch(heading)]
    if named:
        if not _counts_rows(values[:, named[0]]):
            raise _miscounted(source)
        for other in named[1:]:
            if not np.array_equal(values[:, other], values[:, named[0]]):
                raise InputError(
                    f"{source} has both '{headings[named[0]]}' and '{headings[other]}', and they differ. "
                    "Keep the one that holds the members' numbers in the set."
                )
        return named[0]

    counting = [column for column in range(len(headings)) if _counts_rows(values[:, column])]
    indices = [c for c in counting if c == 0 or (headings[c] and _INDEX_HEADING.fullmatch(headings[c]))]
    chosen = indices[-1] if indices else None
    for column, heading in enumerate(headings):
        if column not in indices and _looks_like_numbering(values[:, column]):
            raise InputError(
                f"Column {column + 1} of {source}{f' ({heading!r})' if heading else ''} seems to number the rows. "
                "If it holds the members' numbers, from 0, head it `member`. If it is a bin, add a `member` column."
            )
    return chosen


def _by_member(source: str, headings: list[str], values: Array) -> tuple[list[str], Array, int]:
    """The names of the bins, their values in the order of the members, and the first member."""
    members = _member_column(source, headings, values) if len(headings) > 1 else None
    if members is None:
        return _bin_names(headings), values, 0

    def is_bin(column: int) -> bool:
        if column == members or _MEMBER_HEADING.fullmatch(headings[column]):
            return False
        is_index = _INDEX_HEADING.fullmatch(headings[column]) is not None
        return not (is_index and (_counts_rows(values[:, column]) or _looks_like_numbering(values[:, column])))

    bins = [column for column in range(len(headings)) if is_bin(column)]
    if not bins:
        raise InputError(f"{source} has only columns that number the rows, and no bin.")
    in_order = values[np.argsort(values[:, members])]
    return _bin_names([headings[column] for column in bins]), in_order[:, bins], int(in_order[0, members])


def _bin_names(headings: list[str]) -> list[str]:
    return [heading or f"bin {number}" for number, heading in enumerate(headings, 1)]


# --- The observable.

# A table does not say at which scale it probes the PDFs. Most are of LHC processes near the weak scale.
_TYPICAL_SCALE = 100.0


def accepted_mistakes(written: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(entry(written, "accept", parsers.list_of("accept", parsers.choice(MISTAKES), 0)) or ())


class PredictionTable(Observable):
    """`tables` maps the name of each set to its table; a lone table, under None, is for whichever one set is used.

    A table also serves every set that is linear in its own. `owners` is shared by all observables of a run, and notes
    the set to which each table has been given, so that no loop can give it to a second one.
    """

    marker = "tables"
    other_keys: ClassVar[tuple[str, ...]] = ("id", "accept")
    is_tabulated = True
    is_remembered = False  # a table goes by a set's name, of which the memo knows nothing

    def __init__(self, tables: Mapping[str | None, MemberTable], owners: dict[str, PdfSet]) -> None:
        self._owners = owners
        self._use(tables)
        first, *others = tables.values()
        self.name = self.label = first.name
        self._bin_names = first.bin_names
        self._edges = first.edges
        for other in others:
            if other.bin_names != first.bin_names:
                raise InputError(f"{first.source} and {other.source} do not have the same columns.")

    @staticmethod
    def open(written: Mapping[str, Any], inputs: Inputs) -> "PredictionTable":
        accepted = accepted_mistakes(written)

        def table(value: Any) -> MemberTable:
            if is_table_in_memory(value):
                return replace(table_in_memory(value), accepted=accepted)
            files = inputs.file(parsers.text(value))
            found = memo.results.remember((files.fingerprint, "table"), lambda: read_table(files))
            return replace(found, accepted=accepted)

        by_set = written.get("tables")
        if by_set is None:
            return PredictionTable({None: entry(written, "id", table)}, inputs.table_owners)
        if written.get("id") is not None or not isinstance(by_set, Mapping) or not by_set:
            raise BadValue("either {id: FILE} or {tables: {SET: FILE}}")
        tables = {str(name): parsers.parse(str(name), table, by_set[name], place(by_set, name)) for name in by_set}
        return PredictionTable(dict(tables.items()), inputs.table_owners)

    def _use(self, tables: Mapping[str | None, MemberTable]) -> None:
        self._tables = dict(tables)
        self.fingerprint = digest([(owner, table.fingerprint, table.accepted) for owner, table in tables.items()])

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> "PredictionTable":
        if None in self._tables:
            applied = copy.copy(self)
            applied._use({_spelling(self._owner_of_lone_table(sets)): self._tables[None]})
            return applied.on(sets, extrapolate)
        for pdf in sets:
            for owner, table in self._origins(pdf):
                self._give(table, owner)
        return self

    def _owner_of_lone_table(self, sets: Sequence[PdfSet]) -> PdfSet:
        """The one set from which all of these are made linearly, and whose members the rows can be."""
        table = self._tables[None]
        first, *others = [_lineage(pdf) for pdf in sets]
        candidates = [pdf for pdf in first if all(_is_among(pdf, lineage) for lineage in others)]
        if not candidates:
            listed = ", ".join(f"{name}: FILE" for name in dict.fromkeys(map(_spelling, sets)))
            message = f"One table cannot hold the predictions of several sets. Give `{{tables: {{{listed}}}}}`."
            raise InputError(message, "observable")

        earlier = self._owners.get(table.fingerprint)
        if earlier is not None and _is_among(earlier, candidates):
            return earlier
        fitting = [pdf for pdf in candidates if _has_a_member_for_each_row(pdf, table)]
        # A set that is shown beside those made from it is the one that the user had before them.
        is_shown_as_prior = bool(fitting) and _is_among(fitting[0], sets) and len(sets) > 1
        if len(fitting) > 1 and not is_shown_as_prior:
            raise InputError(
                f"{table.source} could hold the predictions of {fitting[0].name} or of {fitting[1].name}, which have "
                f"as many members. Say which, as in `{{tables: {{{_spelling(fitting[1])}: FILE}}}}`.",
                "observable",
            )
        return fitting[0] if fitting else candidates[0]

    def _give(self, table: MemberTable, pdf: PdfSet) -> None:
        if not pdf.sources:  # a derived set may take heavy work to count
            table.for_set(pdf)
        owner = self._owners.setdefault(table.fingerprint, pdf)
        if not _is_among(pdf, [owner]):
            raise InputError(
                f"{table.source} would serve two sets, {_spelling(owner)} and {_spelling(pdf)}. Give each its own "
                f"table: `{{tables: {{{_spelling(owner)}: FILE, {_spelling(pdf)}: FILE}}}}`.",
                "observable",
            )

    def _own_table(self, pdf: PdfSet) -> MemberTable | None:
        return self._tables.get(_spelling(pdf)) or self._tables.get(pdf.name)

    def _origins(self, pdf: PdfSet) -> list[tuple[PdfSet, MemberTable]]:
        """The sets, with their tables, from which the predictions of `pdf` are taken."""
        table = self._own_table(pdf)
        if table is not None:
            return [(pdf, table)]
        if not _is_linear(pdf):
            reason = ", which is not a linear combination of its sources' members" if pdf.sources else ""
            raise InputError(f"The observable {self.name} has no table for {pdf.name}{reason}.", "observable")
        return [origin for source in pdf.sources for origin in self._origins(source)]

    def notices(self, sets: Sequence[PdfSet]) -> list[str]:
        applied = self.on(sets, extrapolate=False)
        found = []
        for pdf in sets:
            if applied._mixes_rows(pdf):
                origins = " and ".join(dict.fromkeys(owner.label for owner, _ in applied._origins(pdf)))
                found.append(
                    f"The predictions of {self.label} for {pdf.label} are linear: each is the combination of the "
                    f"table's rows for {origins} that the member is of their members. That is exact for an "
                    "observable linear in the PDFs, and holds to first order for any other."
                )
        return found

    def _mixes_rows(self, pdf: PdfSet) -> bool:
        """False if each replica of the set has a row of its own in a table."""
        if self._own_table(pdf) is not None:
            return False
        assert isinstance(pdf, LinearSet)
        return not pdf.traits.is_selection or any(map(self._mixes_rows, pdf.sources))

    @property
    def bins(self) -> Bins:
        if self._edges is not None:
            return Bins.with_limits([Dimension("x", "x", self._edges)], "prediction", None)
        return Bins.numbered(len(self._bin_names), "prediction", {"name": np.array(self._bin_names)})

    def bin_scales(self) -> Array:
        return np.full(len(self._bin_names), _TYPICAL_SCALE)

    def compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        return self.on([pdf], extrapolate)._rows(pdf)

    def _rows(self, pdf: PdfSet) -> Array:
        table = self._own_table(pdf)
        if table is not None:
            return table.for_set(pdf)
        assert isinstance(pdf, LinearSet)
        return pdf.combine([self._rows(source) for source in pdf.sources])


def _spelling(pdf: PdfSet) -> str:
    """As the runcard has it, which tells apart sets of one name in different folders."""
    return pdf.files.request if pdf.files else pdf.name


def _is_among(pdf: PdfSet, sets: Sequence[PdfSet]) -> bool:
    """The same files are the same set, whichever backend reads them."""

    def identity(each: PdfSet) -> str:
        return each.files.fingerprint if each.files else each.fingerprint

    return identity(pdf) in map(identity, sets)


def _is_linear(pdf: PdfSet) -> bool:
    return isinstance(pdf, LinearSet) and pdf.traits.is_linear


def _lineage(pdf: PdfSet) -> list[PdfSet]:
    """The set, the one that it is linear in, and so on while there is only one source."""
    if _is_linear(pdf) and len(pdf.sources) == 1:
        return [pdf, *_lineage(pdf.sources[0])]
    return [pdf]


def _has_a_member_for_each_row(pdf: PdfSet, table: MemberTable) -> bool:
    """False also for a set whose size takes heavy work to know."""
    if not pdf.sources:
        return table.fits(pdf.kind, pdf.members)
    return pdf.size is not None and table.fits(pdf.kind, 1 + pdf.size + 2 * len(pdf.variations))
