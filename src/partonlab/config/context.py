"""Opening what the specs of one runcard name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from partonlab import limits
from partonlab.app.output import OutputFolder
from partonlab.config.definitions import INHERITED, METHODS, YIELDING, DerivedSpec
from partonlab.config.specs import LUMINOSITY_KEYS, GroupSpec, ObservableSpec, SetSpec
from partonlab.engine.graph import leaves
from partonlab.engine.runcard import PlacedDict, place
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, located
from partonlab.methods.combination.correlated import correlated_set
from partonlab.methods.combination.pdf4lhc import union_set
from partonlab.methods.compression.base import compressed_set
from partonlab.methods.sampling.base import sampled_set
from partonlab.observables.base import Observable
from partonlab.observables.luminosity import Luminosity
from partonlab.observables.pineappl_grid import PineapplGrid
from partonlab.observables.prediction_table import PredictionTable
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import Definition
from partonlab.sets.finding import Finder
from partonlab.sets.fits.pairing import Pairing
from partonlab.sets.window import Limit

_BUILDERS: dict[str, Callable[[Definition], PdfSet]] = {
    "sample": sampled_set,
    "pdf4lhc": union_set,
    "combine": correlated_set,
    "compress": compressed_set,
}


@dataclass
class Context:
    finder: Finder
    output: OutputFolder
    written_sets: dict[str, str] = field(default_factory=dict)  # name: key
    _derived: dict[tuple[DerivedSpec, str], PdfSet] = field(default_factory=dict)
    _reads: dict[str, int] = field(default_factory=dict)

    def locate_inputs(self, scope: Scope) -> None:
        """Name a missing input before any toy is fitted for another."""
        if self.finder.pinned is not None:
            return
        specs = list(leaves({name: value for name, value in scope.session.root.items() if isinstance(name, str)}))
        names = list(scope.session.root.get("sets", ()))
        for spec in specs:
            if isinstance(spec, SetSpec) and isinstance(spec.target, str) and spec.target not in names:
                with located(spec.where):
                    self.finder.locate("set", spec.target, names)
            elif isinstance(spec, ObservableSpec):
                with located(spec.where):
                    for file in filter(None, (spec.file, *spec.tables.values())):
                        self.finder.locate("file", file)

    def open_set(self, spec: SetSpec, scope: Scope, within: tuple[str, ...] = ()) -> PdfSet:
        target = spec.target
        with located(spec.where):
            if isinstance(target, DerivedSpec):
                pdf = self._derive(target, None, scope, within)
            elif isinstance(target, str) and scope.depth("sets") is not None and target in scope["sets"]:
                pdf = self._open_named(target, scope, within)
            else:
                pdf = target if isinstance(target, PdfSet) else self.finder.open_set(target, scope["backend"])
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
        if (known := self._derived.get((spec, scope["backend"]))) is not None:
            return known
        # One name means one set throughout a report, so only top-level keys reach its definition.
        top, defaults = scope.top, scope.session.defaults
        method = spec.method or defaults.get(f"{spec.operation}.method", next(iter(METHODS[spec.operation])))
        options = dict(spec.options)
        for option, default in METHODS[spec.operation][method].items():
            if option not in options:
                options[option] = top[option] if option in INHERITED else defaults.get(f"{method}.{option}", default)
        options |= {key: Limit(options[key], key not in spec.options) for key in YIELDING if key in options}
        if "observables" in options:
            options["observables"] = [open_observable(item, top) for item in options["observables"]]
        sources = tuple(self.open_set(source, scope, within) for source in spec.sources)
        if (reads := sum(self._reads.get(source.fingerprint, 1) for source in sources)) > limits.SOURCES:
            raise InputError(f"This set would be made from more than {limits.SOURCES} uses of other sets.")
        name = name or f"{'_'.join(source.name for source in sources)[:80]}_{method}{options.get('size') or ''}"
        pdf = _BUILDERS.get(method, _BUILDERS[spec.operation])(
            Definition(name, spec.operation, method, sources, options)
        )
        self._derived[spec, scope["backend"]], self._reads[pdf.fingerprint] = pdf, reads
        return pdf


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


def open_luminosity(scope: Scope) -> Luminosity:
    sqrts, low, high = scope["sqrts"], scope["mxmin"], scope["mxmax"]
    span = limit(scope, "mxmin", low), Limit(high or sqrts / 3, is_default=high is None)
    return Luminosity(scope["lumi_channel"], sqrts, scope["y_cut"], scope["nbins_m"], *span, scope["scale"])


def open_observable(spec: ObservableSpec, scope: Scope) -> Observable:
    finder = context_of(scope).finder
    observable: Observable
    with located(spec.where):
        if spec.luminosity is not None:
            own: Any = PlacedDict()
            for key in (key for key in LUMINOSITY_KEYS if key in spec.luminosity):
                own[key], own.places[key] = spec.luminosity[key], place(spec.luminosity, key)
            observable = open_luminosity(scope.with_arguments(own))
        elif spec.file is None:
            observable = PredictionTable({name: finder.open_file(file) for name, file in spec.tables.items()})
        else:
            files = finder.open_file(spec.file)
            observable = PineapplGrid(files) if PineapplGrid.recognises(files) else PredictionTable({None: files})
    return observable.labelled(spec.label) if spec.label else observable
