"""Opening the observables that a runcard names."""

from typing import Any

from partonlab import memo
from partonlab.actions._context import context_of, open_luminosity
from partonlab.actions._specs import LUMINOSITY_KEYS, ObservableSpec
from partonlab.engine.scope import Scope
from partonlab.errors import PlacedDict, located, place
from partonlab.observables.base import Observable
from partonlab.observables.formula import FormulaObservable
from partonlab.observables.pineappl_grid import PineapplGrid
from partonlab.observables.prediction_table import MemberTable, PredictionTable, read_table
from partonlab.sets.finding import Finder


def open_observable(spec: ObservableSpec, scope: Scope) -> Observable:
    """The grid, table, luminosity or formula that a spec names."""
    with located(spec.where):
        observable = _unlabelled(spec, scope)
    return observable.labelled(spec.label) if spec.label else observable


def _unlabelled(spec: ObservableSpec, scope: Scope) -> Observable:
    context = context_of(scope)
    if isinstance(spec.target, Observable):
        return spec.target
    if spec.luminosity is not None:
        return open_luminosity(scope.with_arguments(_luminosity_keys(spec.luminosity)))
    if spec.formula is not None:
        parts = {name: open_observable(part, scope) for name, part in spec.parts.items()}
        return FormulaObservable(spec.formula, parts, spec.label, spec.formula_where)
    if spec.target is None:
        tables: dict[str | None, MemberTable] = {
            name: _table(table, context.finder) for name, table in spec.tables.items()
        }
        return PredictionTable(tables, context.table_owners)
    if isinstance(spec.target, str):
        files = context.finder.open_file(spec.target)
        if PineapplGrid.recognises(files):
            return PineapplGrid(files)
    return PredictionTable({None: _table(spec.target, context.finder)}, context.table_owners)


def _table(table: str | MemberTable, finder: Finder) -> MemberTable:
    """A file is read once, however many tasks use it."""
    if isinstance(table, MemberTable):
        return table
    files = finder.open_file(table)
    return memo.results.remember((files.fingerprint, "table"), lambda: read_table(files))


def _luminosity_keys(written: Any) -> PlacedDict:
    """The keys of a luminosity without its label, each still with its line."""
    keys: Any = PlacedDict()
    for key in LUMINOSITY_KEYS:
        if key in written:
            keys[key] = written[key]
            keys.places[key] = place(written, key)
    return keys  # type: ignore[no-any-return]
