"""Predictions computed by another program: one row a member, one column a bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.observables.base import Bins, Observable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet, LinearSet, apply
from partonlab.spreadsheet import read_sheet

_MEMBER_HEADINGS = ("", "member", "members", "mem", "imem", "replica", "rep", "index", "id", "n", "no", "#")
_SELECTIONS = ("affinity", "cmc", "weighted")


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
        raise InputError(
            f"{self.path} has {len(self.values)} rows from member {self.first_member}, but {pdf.name} has members "
            f"0 to {pdf.members - 1}. Only a Monte Carlo set's member 0 can be left out, and only with a "
            "`member` column.",
            "observable",
        )


def _read(files: InputFiles) -> _Table:
    sheet = read_sheet(files)
    header, rows = sheet.header, dict(sheet.rows)
    first_line, first_row = next(iter(rows.items()))
    numbered = [[str(start + n) for n in range(len(first_row))] for start in (0, 1)]
    if header is None and (first_row[0].lower() in _MEMBER_HEADINGS or (len(first_row) > 1 and first_row in numbered)):
        header = rows.pop(first_line)  # bins that are named by numbers
    values = type(sheet)(sheet.path, header, rows).numbers(list(range(len(first_row))))
    names, first = header or [""] * len(first_row), 0
    counting = any(np.array_equal(values[:, 0], start + np.arange(len(values))) for start in (0, 1))
    named = [column for column, name in enumerate(header or []) if name.lower() in _MEMBER_HEADINGS[1:]]
    if len(names) > 1 and len(values) and (named or counting):
        column = named[0] if named else 0
        values = values[np.argsort(values[:, column], kind="stable")]
        first = int(values[0, column])
        if first not in (0, 1) or not np.array_equal(values[:, column], first + np.arange(len(values))):
            raise InputError(
                f"The member numbers in {sheet.path} must count from 0 or 1, with none missing or repeated."
            )
        values, names = np.delete(values, column, axis=1), names[:column] + names[column + 1 :]
    return _Table(sheet.path, [name or f"bin {number}" for number, name in enumerate(names, 1)], values, first)


class PredictionTable(Observable):
    """`tables` maps the name of each set to its file; a lone file, under None, is for whichever one set is used."""

    def __init__(self, tables: Mapping[str | None, InputFiles]) -> None:
        self._files = dict(tables)
        self._tables = {owner: _read(files) for owner, files in tables.items()}
        self.key = digest([(owner, files.key) for owner, files in tables.items()])
        first, *others = self._tables.values()
        self.name = self.label = Path(first.path).stem
        self._names = first.names
        for other in others:
            if other.names != first.names:
                raise InputError(f"{first.path} and {other.path} do not have the same columns.")

    def on(self, sets: Sequence[PdfSet], extrapolate: bool) -> Observable:
        if None in self._files:
            owners = {pdf.key: pdf for pdf in sets if not _is_selection_from(pdf, sets)}
            if len(owners) > 1:
                listed = ", ".join(f"{pdf.name}: FILE" for pdf in owners.values())
                message = f"One table cannot hold the predictions of several sets. Give `{{tables: {{{listed}}}}}`."
                raise InputError(message, "observable")
            (owner,) = owners.values()
            return PredictionTable({owner.name: self._files[None]}).labelled(self.label).on(sets, extrapolate)
        for pdf in sets:
            while (table := self._table_of(pdf)) is None:
                pdf = pdf.sources[0]
            if not pdf.sources:
                table.for_set(pdf)
        return self

    def _table_of(self, pdf: PdfSet) -> _Table | None:
        """None for a selection of replicas, whose predictions are rows of its prior's."""
        for owner in (pdf.name, pdf.files and pdf.files.request):
            if owner in self._tables and owner is not None:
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


def _is_selection_from(pdf: PdfSet, priors: Sequence[PdfSet]) -> bool:
    is_selection = isinstance(pdf, DerivedSet) and pdf.definition.method in _SELECTIONS
    return is_selection and pdf.sources[0].key in {prior.key for prior in priors}
