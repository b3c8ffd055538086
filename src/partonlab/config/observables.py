"""Opening the observables that a runcard names."""

from typing import Any

from partonlab.config.context import context_of, open_luminosity
from partonlab.config.specs import LUMINOSITY_KEYS, ObservableSpec
from partonlab.engine.scope import Scope
from partonlab.errors import located
from partonlab.observables.base import Observable
from partonlab.observables.pineappl_grid import PineapplGrid
from partonlab.observables.prediction_table import PredictionTable
from partonlab.places import PlacedDict, place


def open_observable(spec: ObservableSpec, scope: Scope) -> Observable:
    """The grid, table or luminosity that a spec names."""
    finder = context_of(scope).finder
    observable: Observable
    with located(spec.where):
        if spec.luminosity is not None:
            observable = open_luminosity(scope.with_arguments(_luminosity_keys(spec.luminosity)))
        elif spec.file is None:
            observable = PredictionTable({name: finder.open_file(file) for name, file in spec.tables.items()})
        else:
            files = finder.open_file(spec.file)
            observable = PineapplGrid(files) if PineapplGrid.recognises(files) else PredictionTable({None: files})
    return observable.labelled(spec.label) if spec.label else observable


def _luminosity_keys(written: Any) -> PlacedDict:
    """The keys of a luminosity without its label, each still with its line."""
    keys: Any = PlacedDict()
    for key in LUMINOSITY_KEYS:
        if key in written:
            keys[key] = written[key]
            keys.places[key] = place(written, key)
    return keys  # type: ignore[no-any-return]
