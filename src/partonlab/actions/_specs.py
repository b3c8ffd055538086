"""Sets as a runcard spells them, before anything is opened: names, labels, and the derived sets of `sets:`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from partonlab import limits, parsers
from partonlab.engine.registry import Key, aliases_of
from partonlab.engine.runcard import rename_aliases
from partonlab.engine.scope import Defaults, from_marker
from partonlab.errors import InputError, located, nearest, place
from partonlab.methods.base import OPERATIONS, Default, Method
from partonlab.methods.registry import Methods
from partonlab.observables.base import Observable
from partonlab.observables.prediction_table import is_table_in_memory
from partonlab.parsers import BadValue, entry, parse, require_keys
from partonlab.sets.base import PdfSet
from partonlab.sets.declared import ERROR_TYPES, DeclaredSet
from partonlab.sets.definition import Operation
from partonlab.sets.fits.pairing import MODES

pairing_mode = parsers.choice(MODES)


@dataclass(frozen=True)
class SetSpec:
    """A set. `where` is its file and line in the runcard, as in the other specs."""

    target: Any  # a name or a path, a DerivedSpec, or from Python a set itself
    label: str | None = None
    where: str | None = None
    data_replicas: str | tuple[int, ...] | None = None  # a file, or the numbers themselves


@dataclass(frozen=True)
class GroupSpec:
    """A pair, or the refits of one methodology."""

    fits: tuple[SetSpec, ...]
    label: str | None = None
    pairing: str | None = None
    where: str | None = None


@dataclass(frozen=True, eq=False)
class ObservableSpec:
    """Its kind is chosen when it is opened, since `-x` modules can add kinds."""

    written: Mapping[str, Any] | Observable  # the runcard's own mapping, or from Python an observable itself
    where: str | None = None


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


def observable_spec(value: Any) -> ObservableSpec:
    """A lone file, array or DataFrame is short for {id: …}."""
    if not isinstance(value, Observable | Mapping):
        return ObservableSpec({"id": value if is_table_in_memory(value) else parsers.text(value)})
    if isinstance(value, Mapping) and any(str(key).endswith(")") and value[key] is None for key in value):
        # YAML has ended a formula at a comma, and taken the rest for a key.
        message = 'Within { }, put quotes round a formula that has a comma, as in {formula: "join(a, b)", …}.'
        raise InputError(message, where=place(value, "formula"))
    return ObservableSpec(value)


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
    sources = [replace(source, where=where) for source in sources]
    groups = []
    if operation.option_with_sets:
        option = operation.option_with_sets
        lists_of_sets = parsers.list_of(option, parsers.list_of(option, set_spec))
        for group in entry(value, option, lists_of_sets) or ():
            groups.append(list(range(len(sources), len(sources) + len(group))))
            sources += [replace(source, where=place(value, option)) for source in group]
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


def _data_replicas(value: Any) -> str | tuple[int, ...]:
    if not parsers.is_list(value):
        return parsers.text(value)
    return tuple(parsers.list_of("data_replicas", parsers.integer(0, 2**31), 1, limits.MEMBERS)(value))


def _declared_set(value: dict[str, Any]) -> PdfSet:
    require_keys(value, ("error_type", "members", "confidence_level", "label"), "A set without files")
    members = entry(value, "members", parsers.integer(2, limits.MEMBERS + 1))
    if members is None or value["error_type"] is None:
        raise BadValue("{error_type: …, members: N}, where N counts member 0 and any α_s members")
    level = entry(value, "confidence_level", parsers.number(1, 99.999))
    return DeclaredSet(entry(value, "error_type", parsers.choice(ERROR_TYPES)), members, level)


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
    if "error_type" in value:
        return SetSpec(_declared_set(value), label)
    if "id" not in value:
        similar = [match for key in value for match in nearest(key, ["id", *OPERATIONS])]
        hint = f" Did you mean '{similar[0]}'?" if similar else ""
        raise BadValue(f"a name, {{id: NAME, label: …}}, or have one of the keys {', '.join(OPERATIONS)}", hint)
    require_keys(value, ("id", "label", "data_replicas"), "A set")
    inner: SetSpec = parse("id", set_spec, value["id"], place(value, "id"))
    numbers = entry(value, "data_replicas", _data_replicas)
    return replace(inner, label=label or inner.label, data_replicas=numbers or inner.data_replicas)


def named_sets(value: Any) -> dict[str, SetSpec]:
    if not isinstance(value, Mapping):
        raise BadValue("a mapping from names to derived sets")
    specs = {}
    for name in value:
        where = place(value, name)
        spec = parse(f"sets.{name}", set_spec, value[name], where)
        specs[str(name)] = replace(spec, where=where)
    return specs
