"""Opening the observables that a runcard names, each by its own kind."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from partonlab import limits, parsers
from partonlab.actions._context import context_of
from partonlab.actions._specs import ObservableSpec, observable_spec
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, PlacedDict, place
from partonlab.files import InputFiles
from partonlab.observables.adjusted import with_k_factors
from partonlab.observables.base import Observable, Placement
from partonlab.observables.prediction_table import PredictionTable, is_table_in_memory
from partonlab.parsers import BadValue, entry, require_keys
from partonlab.sets.base import PdfSet

_COMMON = ("label", "k_factors", "channel", "sample", "keep_total")  # the keys that every kind takes


@dataclass(frozen=True)
class _RunInputs:
    """The `Inputs` of an observable that is used in `scope`, and lies within `depth` others."""

    scope: Scope
    depth: int = 0

    @property
    def table_owners(self) -> dict[str, PdfSet]:
        return context_of(self.scope).table_owners

    def file(self, name: str) -> InputFiles:
        return context_of(self.scope).finder.open_file(name)

    def observable(self, written: Any, where: str | None) -> Observable:
        if self.depth >= limits.NESTING:
            raise InputError(f"Observables are within one another more than {limits.NESTING} deep.", where=where)
        spec = parsers.parse("observable", observable_spec, written, where)
        return replace(self, depth=self.depth + 1).opened(replace(spec, where=where))

    def keys(self, own: Mapping[str, Any]) -> Scope:
        arguments: Any = PlacedDict()
        arguments.update({key: value for key, value in own.items() if key not in _COMMON})
        arguments.places = {key: place(own, key) for key in arguments}
        return self.scope.with_arguments(arguments)

    def opened(self, spec: ObservableSpec) -> Observable:
        if isinstance(spec.written, Observable):
            return spec.written
        observable: Observable = parsers.parse("observable", self._of_its_kind, spec.written, spec.where)
        return observable

    def _of_its_kind(self, written: Mapping[str, Any]) -> Observable:
        kind = self._kind(written)
        require_keys(written, (*filter(None, [kind.marker]), *kind.other_keys, *_COMMON), "An observable of this kind")
        label = entry(written, "label", parsers.text)
        plain = kind.open(written, self)
        observable = entry(written, "k_factors", lambda value: with_k_factors(plain, value, self)) or plain
        observable.written = {**written, **(plain.written or {})}
        channel, sample = (entry(written, key, parsers.text) for key in ("channel", "sample"))
        observable.placement = Placement(channel, sample, bool(entry(written, "keep_total", parsers.boolean)))
        return observable.labelled(label) if label else observable

    def _kind(self, written: Mapping[str, Any]) -> type[Observable]:
        """The one whose marker is given, or else the one that recognises the file. Any other file is a table."""
        kinds = context_of(self.scope).observable_kinds
        for kind in kinds:
            if kind.marker and written.get(kind.marker) is not None:
                return kind
        if written.get("id") is None:
            markers = [kind.marker for kind in kinds if kind.marker]
            require_keys(
                written,
                ("id", *markers, *(key for kind in kinds for key in kind.other_keys), *_COMMON),
                "An observable",
            )
            raise BadValue(f"a file, {{id: FILE}}, or a mapping with one of the keys {', '.join(markers)}")
        if is_table_in_memory(written["id"]):
            return PredictionTable
        files = self.file(entry(written, "id", parsers.text))
        return next((kind for kind in kinds if kind.recognises(files)), PredictionTable)


def open_observable(spec: ObservableSpec, scope: Scope) -> Observable:
    """The grid, table, luminosity, formula or other observable that a spec names."""
    return _RunInputs(scope).opened(spec)
