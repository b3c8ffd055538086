"""Predictions computed by another program, for one set or for each of several."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError
from partonlab.observables.base import Observable
from partonlab.observables.member_table import MemberTable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import LinearSet

# A table does not say at which scale it probes the PDFs. Most are of LHC processes near the weak scale.
_TYPICAL_SCALE = 100.0


class PredictionTable(Observable):
    """`tables` maps the name of each set to its table; a lone table, under None, is for whichever one set is used.

    A table also serves every set that is linear in its own. `owners` is shared by all observables of a run, and notes
    the set to which each table has been given, so that no loop can give it to a second one.
    """

    is_tabulated = True
    is_remembered = False  # a table goes by a set's name, of which the memo knows nothing

    def __init__(self, tables: Mapping[str | None, MemberTable], owners: dict[str, PdfSet]) -> None:
        self._owners = owners
        self._use(tables)
        first, *others = tables.values()
        self.name = self.label = first.name
        self._bin_names = first.bin_names
        for other in others:
            if other.bin_names != first.bin_names:
                raise InputError(f"{first.source} and {other.source} do not have the same columns.")

    def _use(self, tables: Mapping[str | None, MemberTable]) -> None:
        self._tables = dict(tables)
        self.fingerprint = digest([(owner, table.fingerprint) for owner, table in tables.items()])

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
        return Bins.numbered(len(self._bin_names), "prediction", {"name": np.array(self._bin_names)})

    def bin_scales(self) -> Array:
        return np.full(len(self._bin_names), _TYPICAL_SCALE)

    def _compute(self, pdf: PdfSet, extrapolate: bool) -> Array:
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
