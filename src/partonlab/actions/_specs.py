"""Sets as a runcard spells them, before anything is opened: names, labels, and the derived sets of `sets:`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from partonlab import formulas, limits, parsers
from partonlab.engine.registry import Key, aliases_of
from partonlab.engine.runcard import rename_aliases
from partonlab.engine.scope import Defaults, from_marker
from partonlab.errors import InputError, located, nearest, place
from partonlab.methods.base import OPERATIONS, Default, Method
from partonlab.methods.registry import Methods
from partonlab.observables.base import Observable
from partonlab.observables.formula import FUNCTIONS
from partonlab.observables.prediction_table import MemberTable, is_table_in_memory, table_in_memory
from partonlab.parsers import BadValue, entry, parse, require_keys
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Operation
from partonlab.sets.fits.pairing import MODES

LUMINOSITY_KEYS = ("lumi_channel", "sqrts", "y_cut", "nbins_m", "mxmin", "mxmax", "scale")
pairing_mode = parsers.choice(MODES)


@dataclass(frozen=True)
class SetSpec:
    """A set. `where` is its file and line in the runcard, as in the other specs."""

    target: Any  # a name or a path, a DerivedSpec, or from Python a set itself
    label: str | None = None
    where: str | None = None


@dataclass(frozen=True)
class GroupSpec:
    """A pair, or the refits of one methodology."""

    fits: tuple[SetSpec, ...]
    label: str | None = None
    pairing: str | None = None
    where: str | None = None


@dataclass(frozen=True)
class ObservableSpec:
    """One of: a grid or a table, a table for each set, a luminosity, or a formula of other observables."""

    target: str | MemberTable | Observable | None = None  # a file; or from Python a table or an observable itself
    tables: Mapping[str, str | MemberTable] = field(default_factory=dict)
    luminosity: Any = None  # its own keys, over those of the namespace
    formula: formulas.Formula | None = None
    formula_where: str | None = None
    parts: Mapping[str, "ObservableSpec"] = field(default_factory=dict)  # those that the formula names
    label: str | None = None
    where: str | None = None

    def files(self) -> list[str]:
        """The files that it names itself."""
        return [file for file in (self.target, *self.tables.values()) if isinstance(file, str)]


def placed_list(name: str, parser: parsers.Parser, fewest: int = 1, most: int = 1000) -> parsers.Parser:
    """A list of specs, each of which remembers its line."""

    def item_parser(item: Any) -> Any:
        return from_marker(item) or parser(item)

    def list_parser(value: Any) -> list[Any]:
        items: list[Any] = parsers.list_of(name, item_parser, fewest, most)(value)
        for position, item in enumerate(items):
            if hasattr(item, "where"):  # a `from_` marker has no place
                items[position] = replace(item, where=place(value, position) or item.where)
        return items

    return list_parser


def group_parser(set_parser: parsers.Parser, most: int) -> parsers.Parser:
    """For two to `most` fits, written as a list or as a mapping with `fits`."""

    def parser(value: Any) -> GroupSpec:
        keys = value if isinstance(value, Mapping) else {"fits": value}
        require_keys(keys, ("fits", "label", "pairing"), "A group of fits")
        fits = keys.get("fits")
        if fits is None or not parsers.is_list(fits) or not 2 <= len(fits) <= most:
            count = "two" if most == 2 else "two or more"
            raise BadValue(f"{count} fits, as [A, B] or {{fits: [A, B], label: …}}")
        with located(place(keys, "fits")):
            specs = tuple(parsers.list_of("fits", set_parser)(fits))
        specs = tuple(replace(spec, where=place(fits, n)) for n, spec in enumerate(specs))
        return GroupSpec(specs, entry(keys, "label", parsers.text), entry(keys, "pairing", pairing_mode))

    return parser


def groups_parser(name: str, group: parsers.Parser) -> parsers.Parser:
    """For a list of groups. A flat list of names, as in `pairs: [A, B]`, can only mean one group."""

    def parser(value: Any) -> list[Any]:
        is_flat = parsers.is_list(value) and len(value) > 1 and all(isinstance(item, str) for item in value)
        return list(placed_list(name, group)([value] if is_flat else value))

    return parser


def _file_or_table(value: Any) -> str | MemberTable:
    return table_in_memory(value) if is_table_in_memory(value) else parsers.text(value)


def observable_spec(value: Any, depth: int = 0) -> ObservableSpec:
    """`depth` counts the formulas that it is within."""
    if isinstance(value, Observable):
        return ObservableSpec(value)
    if not isinstance(value, Mapping):
        return ObservableSpec(_file_or_table(value))
    label = entry(value, "label", parsers.text)
    if "lumi_channel" in value:
        require_keys(value, (*LUMINOSITY_KEYS, "label"), "A luminosity")
        return ObservableSpec(luminosity=value, label=label)
    if "formula" in value and any(str(key).endswith(")") and value[key] is None for key in value):
        # YAML has ended the formula at a comma, and taken the rest for a key.
        message = 'Within { }, put quotes round a formula that has a comma, as in {formula: "join(a, b)", …}.'
        raise InputError(message, where=place(value, "formula"))
    require_keys(value, ("id", "tables", "lumi_channel", "formula", "of", "label"), "An observable")

    given = {key for key in value if key != "label" and value[key] is not None}
    if given == {"id"}:
        return ObservableSpec(entry(value, "id", _file_or_table), label=label)
    if given == {"tables"} and _is_filled_mapping(value["tables"]):
        tables = value["tables"]
        by_set = {str(name): parse(str(name), _file_or_table, tables[name], place(tables, name)) for name in tables}
        return ObservableSpec(tables=by_set, label=label)
    if given == {"formula", "of"} and _is_filled_mapping(value["of"]):
        return replace(_formula_spec(value, depth), label=label)
    raise BadValue("a file, {id: FILE}, {tables: {SET: FILE}}, {lumi_channel: …} or {formula: …, of: {NAME: FILE}}")


def _is_filled_mapping(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) > 0


def _formula_spec(value: Mapping[str, Any], depth: int) -> ObservableSpec:
    """Entries of `of` that the formula does not name are left unopened, so that formulas can share one `of`."""
    where = place(value, "formula")
    if depth >= limits.NESTING:
        raise InputError(f"Formulas are within one another more than {limits.NESTING} deep.", where=where)
    operands = value["of"]
    for name in map(str, operands):
        if not name.isidentifier() and name in str(value["formula"]):
            message = f"A formula cannot use the name '{name}'. Write it with letters, digits and _, as in Wp or w_1."
            raise InputError(message, where=place(operands, name))
    with located(where):
        formula = formulas.parse(entry(value, "formula", parsers.text), list(map(str, operands)), list(FUNCTIONS))
    parts = {}
    for name in formula.names:
        line = place(operands, name)
        part = parse(name, partial(observable_spec, depth=depth + 1), operands.get(name), line)
        parts[name] = replace(part, where=line)
    return ObservableSpec(formula=formula, formula_where=where, parts=parts)


def observables_spec(value: Any) -> list[Any]:
    """A list of observables. A lone array is one observable, not a list of its rows."""
    return list(placed_list("observables", observable_spec, 0)([value] if is_table_in_memory(value) else value))


@dataclass(frozen=True, eq=False)
class DerivedSpec:
    """Its method and options are read later, by `chosen_method`, since `-x` modules can add methods."""

    operation: Operation
    sources: tuple[SetSpec, ...]
    written: dict[str, Any]  # the runcard's own mapping
    groups: list[list[int]]  # for an option that holds lists of sets: their positions among the sources


def _derived_spec(operation: Operation, value: dict[str, Any]) -> DerivedSpec:
    where = place(value, operation.name)
    source_list = parsers.list_of(operation.name, set_spec, operation.fewest_sources, operation.most_sources)
    sources = parse(operation.name, source_list, value[operation.name], where)
    sources = [SetSpec(source.target, source.label, where) for source in sources]
    groups = []
    if operation.option_with_sets:
        option = operation.option_with_sets
        lists_of_sets = parsers.list_of(option, parsers.list_of(option, set_spec))
        for group in entry(value, option, lists_of_sets) or ():
            groups.append(list(range(len(sources), len(sources) + len(group))))
            sources += [SetSpec(source.target, source.label, place(value, option)) for source in group]
    return DerivedSpec(operation, tuple(sources), value, groups)


def chosen_method(spec: DerivedSpec, methods: Methods, defaults: Defaults) -> Method:
    """The method that a spec names, or else its operation's default."""
    offered = methods.of(spec.operation)
    name = entry(spec.written, "method", parsers.choice(offered))
    return offered[name or defaults.get(f"{spec.operation.name}.method", next(iter(offered)))]


def given_options(spec: DerivedSpec, method: Method, keys: Mapping[str, Key]) -> dict[str, Any]:
    """The options that a spec gives, parsed. An unknown or a missing one is refused."""
    rename_aliases(spec.written, aliases_of(keys))
    owner = f"`{spec.operation.name}` with `method: {method.name}`"
    require_keys(spec.written, (spec.operation.name, "method", "label", *method.options), owner)
    given = {}
    for name, option in method.options.items():
        if name == spec.operation.option_with_sets:
            value: Any = spec.groups
        else:
            value = entry(spec.written, name, option.parse or keys[name].parse)
        if option.default is Default.REQUIRED and value in (None, []):
            own = " in the set's own definition: it does not take the runcard's" if name in keys else ""
            raise InputError(f"{owner} needs `{name}`{own}.")
        if value is not None:
            given[name] = value
    return given


def set_spec(value: Any) -> SetSpec:
    if isinstance(value, PdfSet):
        return SetSpec(value)
    if parsers.is_list(value) or value is None or value == "":
        raise BadValue("one set")
    if not isinstance(value, dict):
        return SetSpec(parsers.text(value).strip())
    label = entry(value, "label", parsers.text)
    for key in value:
        if key in OPERATIONS:
            return SetSpec(_derived_spec(OPERATIONS[key], value), label)
    if "id" not in value:
        similar = [match for key in value for match in nearest(key, ["id", *OPERATIONS])]
        hint = f" Did you mean '{similar[0]}'?" if similar else ""
        raise BadValue(f"a name, {{id: NAME, label: …}}, or have one of the keys {', '.join(OPERATIONS)}", hint)
    require_keys(value, ("id", "label"), "A set")
    inner = parse("id", set_spec, value["id"], place(value, "id"))
    return SetSpec(inner.target, label or inner.label)


def named_sets(value: Any) -> dict[str, SetSpec]:
    if not isinstance(value, Mapping):
        raise BadValue("a mapping from names to derived sets")
    specs = {}
    for name in value:
        where = place(value, name)
        spec = parse(f"sets.{name}", set_spec, value[name], where)
        specs[str(name)] = SetSpec(spec.target, spec.label, where)
    return specs
