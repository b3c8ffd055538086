"""Predictions computed by another program: one row a member, one column a bin."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from partonlab import memo
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.observables.base import Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet, apply
from partonlab.spreadsheet import read_sheet

_MEMBER_HEADING = re.compile(r"(pdf.?|i)?(member|mem|replica|rep)s?(.?(number|no|id|index)\.?)?|index|id|n|no|#", re.I)


@dataclass(frozen=True)
class _Table:
    path: str
    names: list[str]
    values: Array
    first_member: int

    def for_set(self, pdf: PdfSet) -> Array:
        if self.first_member == 1 and pdf.kind == "replicas" and len(self.values) == pdf.members - 1:
            padded = np.concatenate([self.values[:1], self.values])
            padded[0] = pdf.errors.central(padded)
            return padded
        if self.first_member == 0 and len(self.values) == pdf.members:
            return self.values
        hint = {
            -1: " To leave out a Monte Carlo set's member 0, add a `member` column.",
            1: " If its first row names the bins by numbers, give them names.",
        }.get(len(self.values) - pdf.members, " It needs one row a member, and one column a bin.")
        raise InputError(
            f"{self.path} has {len(self.values)} rows from member {self.first_member}, but {pdf.name} has members "
            f"0 to {pdf.members - 1}.{hint}",
            "observable",
        )


def _read(files: InputFiles) -> _Table:
    sheet = read_sheet(files)
    header, rows = sheet.header, dict(sheet.rows)
    first_line, first_row = next(iter(rows.items()))
    numbered = [[str(start + n) for n in range(len(first_row))] for start in (0, 1)]
    if header is None and (
        not first_row[0] or _MEMBER_HEADING.fullmatch(first_row[0]) or (len(first_row) > 1 and first_row in numbered)
    ):
        header = rows.pop(first_line)  # bins that are named by numbers
    if not rows or all(row[0][:1].isalpha() for row in rows.values()):
        raise InputError(f"{sheet.path} needs one row of numbers for each member, and one column a bin.")
    values = replace(sheet, rows=rows).numbers(list(range(len(first_row))))
    names, first = header or [""] * len(first_row), 0
    rows_from = [start + np.arange(len(values)) for start in (0, 1)]
    counts = [any(np.array_equal(np.sort(column), numbers) for numbers in rows_from) for column in values.T]
    named = [column for column, name in enumerate(names) if _MEMBER_HEADING.fullmatch(name)]
    if len(names) > 1 and (named or counts[0]):
        column = max(named, key=lambda c: names[c].lower().startswith(("mem", "rep"))) if named else 0
        if not counts[column]:
            raise InputError(
                f"The member numbers in {sheet.path} must count from 0 or 1, with none missing or repeated."
            )
        # pandas puts its own row numbers in front, under an empty heading.
        bins = [
            c
            for c, name in enumerate(names)
            if c != column and not (counts[c] and (c in named or (c == 0 and not name)))
        ]
        first, names = int(values[:, column].min()), [names[c] for c in bins]
        values = values[np.argsort(values[:, column])][:, bins]
    return _Table(sheet.path, [name or f"bin {number}" for number, name in enumerate(names, 1)], values, first)


class PredictionTable(Observable):
    """`tables` maps the name of each set to its file; a lone file, under None, is for whichever one set is used."""

    def __init__(self, tables: Mapping[str | None, InputFiles]) -> None:
        self._files = dict(tables)
        self._tables = {
            owner: memo.results.remember((files.fingerprint, "table"), partial(_read, files))
            for owner, files in tables.items()
        }
        self.fingerprint = digest([(owner, files.fingerprint) for owner, files in tables.items()])
        first, *others = self._tables.values()
        self.name = self.label = Path(first.path).stem
        self._names = first.names
        for other in others:
            if other.names != first.names:
                raise InputError(f"{first.path} and {other.path} do not have the same columns.")

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        if None in self._files:
            owners = {pdf.fingerprint: pdf for pdf in sets if not _is_selection_from(pdf, sets)}
            if len(owners) > 1:
                listed = ", ".join(f"{_spelling(pdf)}: FILE" for pdf in owners.values())
                message = f"One table cannot hold the predictions of several sets. Give `{{tables: {{{listed}}}}}`."
                raise InputError(message, "observable")
            (owner,) = owners.values()
            return PredictionTable({_spelling(owner): self._files[None]}).labelled(self.label).on(sets, extrapolate)
        served: dict[int, PdfSet] = {}
        for pdf in sets:
            while (table := self._table_of(pdf)) is None:
                pdf = pdf.sources[0]
            if (other := served.setdefault(id(table), pdf)).fingerprint != pdf.fingerprint:
                both = f"{_spelling(other)} and {_spelling(pdf)}"
                raise InputError(f"{table.path} would serve two sets, {both}. Give each its own table.", "observable")
            if not pdf.sources:
                table.for_set(pdf)
        return self

    def _table_of(self, pdf: PdfSet) -> _Table | None:
        """None for a selection of replicas, whose predictions are rows of its prior's."""
        for owner in (_spelling(pdf), pdf.name):
            if owner in self._tables:
                return self._tables[owner]
        if _is_selection_from(pdf, pdf.sources):
            return None
        raise InputError(f"The observable {self.name} has no table for {pdf.name}.", "observable")

    @property
    def bins(self) -> Bins:
        numbers = np.arange(1.0, len(self._names) + 1)
        return Bins({"name": np.array(self._names)}, "bin", "prediction", numbers, numbers[:, None] + [-0.5, 0.5])

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
        if table := self._table_of(pdf):
            return table.for_set(pdf)
        assert isinstance(pdf, LinearSet)
        return apply(pdf.recipe.matrix, self._compute(pdf.sources[0], extrapolate))

    def values(self, pdf: PdfSet, extrapolate: bool) -> Array:
        # A table goes by a set's name, which the remembered predictions know nothing of.
        return self._compute(pdf, extrapolate).copy()


def _spelling(pdf: PdfSet) -> str:
    """As the runcard has it, which tells apart sets of one name in different folders."""
    return pdf.files.request if pdf.files else pdf.name


def _is_selection_from(pdf: PdfSet, priors: Sequence[PdfSet]) -> bool:
    is_selection = isinstance(pdf, DerivedSet) and pdf.traits.is_selection
    return is_selection and pdf.sources[0].fingerprint in {prior.fingerprint for prior in priors}
