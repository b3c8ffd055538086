"""What the keys and checks of one run share: its inputs, its methods and kinds of observable, and its output folder."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from partonlab import limits, observables
from partonlab.actions._specs import DerivedSpec, GroupSpec, ObservableSpec, SetSpec, chosen_method, given_options
from partonlab.engine.graph import leaves
from partonlab.engine.registry import Registry, modules_of, public_names
from partonlab.engine.scope import Defaults, Scope
from partonlab.errors import InputError, Mistakes, located
from partonlab.methods.base import Default, Method
from partonlab.methods.registry import METHODS, Methods
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.finding import Finder
from partonlab.sets.fits.pairing import Pairing, read_data_replicas
from partonlab.sets.window import Limit


class OutputPaths(Protocol):
    """Where a run's results go: they are built in `staging`, and end up in `path`."""

    @property
    def path(self) -> Path: ...

    @property
    def staging(self) -> Path: ...


@dataclass
class Context:
    finder: Finder
    output: OutputPaths
    methods: Methods
    observable_kinds: Sequence[type[Observable]]
    table_owners: dict[str, PdfSet] = field(default_factory=dict)  # by a table's fingerprint, the one set it serves
    _derived: dict[tuple[DerivedSpec, str], PdfSet] = field(default_factory=dict)
    _reads: dict[str, int] = field(default_factory=dict)

    def locate_inputs(self, scope: Scope, mistakes: Mistakes) -> None:
        """Name a mistake in a derived set, or a missing input, before any toy is fitted for another."""
        specs = list(leaves({name: value for name, value in scope.session.root.items() if isinstance(name, str)}))
        for spec in list(specs):
            if isinstance(spec, SetSpec) and isinstance(spec.target, DerivedSpec):
                with mistakes.noted(), located(spec.where):
                    # A set that is never used must not leave its default method in the archive.
                    method = chosen_method(spec.target, self.methods, Defaults())
                    specs += leaves(given_options(spec.target, method, scope.session.registry.keys))
        named = scope.session.root.get("sets", ())
        if self.finder.pinned is not None or named is None:  # if `sets` is bad, its names are not known
            return
        names = list(named)
        for spec in specs:
            if isinstance(spec, SetSpec) and isinstance(spec.target, str) and spec.target not in names:
                with mistakes.noted(), located(spec.where):
                    self.finder.locate("set", spec.target, names)
            elif isinstance(spec, ObservableSpec) and isinstance(spec.written, Mapping):
                with mistakes.noted(), located(spec.where):
                    if isinstance(spec.written.get("id"), str):
                        self.finder.locate("file", spec.written["id"])

    def open_set(self, spec: SetSpec, scope: Scope, within: tuple[str, ...] = ()) -> PdfSet:
        target = spec.target
        with located(spec.where):
            if isinstance(target, DerivedSpec):
                pdf = self._derive(target, None, scope, within)
            elif isinstance(target, str) and scope.depth("sets") is not None and target in scope["sets"]:
                pdf = self._open_named(target, scope, within)
            else:
                pdf = target if isinstance(target, PdfSet) else self.finder.open_set(target, scope["backend"])
            if isinstance(spec.data_replicas, str):
                pdf = pdf.with_data_replicas(read_data_replicas(self.finder.open_file(spec.data_replicas)))
            elif spec.data_replicas:
                pdf = pdf.with_data_replicas(spec.data_replicas)
        return pdf.labelled(spec.label) if spec.label else pdf

    def _open_named(self, name: str, scope: Scope, within: tuple[str, ...]) -> PdfSet:
        spec: SetSpec = scope["sets"][name]
        if name in within or len(within) > limits.NESTING:
            problem = "in a circle" if name in within else f"more than {limits.NESTING} deep"
            raise InputError(f"Sets are derived from one another {problem}: {' → '.join((*within, name))}.")
        if not isinstance(spec.target, DerivedSpec):
            return self.open_set(spec, scope, (*within, name))
        with located(spec.where):
            return self._derive(spec.target, name, scope, (*within, name)).labelled(spec.label or name)

    def _derive(self, spec: DerivedSpec, name: str | None, scope: Scope, within: tuple[str, ...]) -> PdfSet:
        known = self._derived.get((spec, scope["backend"]))
        if known is not None:
            return known
        method = chosen_method(spec, self.methods, scope.session.defaults)
        # One name means one set throughout a report, so only top-level keys reach its definition.
        options = _all_options(spec, method, scope.top)
        sources = tuple(self.open_set(source, scope, within) for source in spec.sources)
        reads = sum(self._reads.get(source.fingerprint, 1) for source in sources)
        if reads > limits.SOURCES:
            raise InputError(f"This set would be made from more than {limits.SOURCES} uses of other sets.")
        if not name:
            origin = "_".join(source.name for source in sources[: spec.operation.most_sources])[:80]
            name = f"{origin}_{method.name}{options.get('size') or ''}"
        pdf = method.build(Definition(name, method, sources, options))
        self._derived[spec, scope["backend"]] = pdf
        self._reads[pdf.fingerprint] = reads
        return pdf


def _all_options(spec: DerivedSpec, method: Method, top: Scope) -> dict[str, Any]:
    """Every option of the method, with defaults filled in and files opened."""
    given = given_options(spec, method, top.session.registry.keys)
    options = {}
    for name, option in method.options.items():
        if name in given:
            is_like_a_key = option.parse is None and name != spec.operation.option_with_sets
            value = _opened(name, given[name], without_shown_keys(top)) if is_like_a_key else given[name]
        elif option.default is Default.FROM_RUNCARD:
            value = top[name]
        else:
            value = top.session.defaults.get(f"{method.name}.{name}", option.default)
        options[name] = Limit(value, is_default=name not in given) if option.is_limit else value
    return options


def _opened(name: str, value: Any, scope: Scope) -> Any:
    """The value of an option, opened as that of the runcard's key of the same name would be."""
    keys = scope.session.registry.keys
    element = keys[name].element
    bind = keys[element or name].bind
    if bind is None:
        return value
    return [bind(item, scope) for item in value] if element else bind(value, scope)


def without_shown_keys(scope: Scope) -> Scope:
    """Where the observables of a measurement or of a derived set are opened.

    `scale` spaces the x of figures, and how things are shown must change no result. So here a luminosity's masses have
    the default spacing unless it gives its own.
    """
    return scope.with_arguments({"scale": scope.session.registry.keys["scale"].default})


def context_of(scope: Scope) -> Context:
    context: Context = scope.session.context
    return context


def open_set(spec: SetSpec, scope: Scope) -> PdfSet:
    return context_of(scope).open_set(spec, scope)


def open_group(spec: GroupSpec, scope: Scope) -> Pairing:
    with located(spec.where):
        return Pairing.checked(
            [open_set(fit, scope) for fit in spec.fits], spec.pairing or scope["pairing"], spec.label
        )


def limit(scope: Scope, key: str, value: float) -> Limit:
    return Limit(value, is_default=scope.depth(key) is None)


def _methods_of(module: ModuleType) -> list[Method]:
    """A module's public instances of Method, and an instance of each public subclass that has none.

    A subclass that is abstract, or has no `name` of its own, only serves as a base for others.
    """
    values = list(public_names(module).values())
    shipped = list(METHODS)
    instances = [value for value in values if isinstance(value, Method) and value not in shipped]
    classes = [value for value in values if isinstance(value, type) and issubclass(value, Method)]
    for kind in classes:
        is_own = kind.__module__ == module.__name__
        is_base = any(other is not kind and issubclass(other, kind) for other in classes)
        is_only_a_base = is_base and (inspect.isabstract(kind) or "name" not in vars(kind))
        if is_own and not is_only_a_base and not any(type(method) is kind for method in instances):
            instances.append(kind())
    return instances


def methods_for(registry: Registry) -> Methods:
    """Every method that a runcard can name, given the modules that `registry` was extended with."""
    return METHODS.extended(method for module in registry.extensions for method in _methods_of(module))


def observable_kinds_for(registry: Registry) -> list[type[Observable]]:
    """Every kind of observable that a runcard can ask for: those of the modules in `observables/`, then the user's."""
    kinds: list[type[Observable]] = []
    for module in (*modules_of(observables), *registry.extensions):
        for kind in public_names(module).values():
            is_observable = isinstance(kind, type) and issubclass(kind, Observable) and kind is not Observable
            if is_observable and kind.__module__ == module.__name__ and "open" in vars(kind):
                if kind.marker and kind.marker in [other.marker for other in kinds]:
                    raise InputError(f"There is already a kind of observable marked by `{kind.marker}`. Rename yours.")
                kinds.append(kind)
    return kinds
