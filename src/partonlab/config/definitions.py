"""The grammar of sets: names, labels, and the derived sets of `sets:`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from partonlab import parsers
from partonlab.config.specs import SetSpec, entry
from partonlab.engine.registry import Key, aliases_of
from partonlab.engine.runcard import rename_aliases
from partonlab.engine.scope import Defaults
from partonlab.errors import InputError, nearest
from partonlab.methods.base import OPERATIONS, Default, Method
from partonlab.methods.registry import Methods
from partonlab.parsers import BadValue, parse, require_keys
from partonlab.places import place
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Operation

seed_value = parsers.integer(0, 2**63)
fraction = parsers.number(0, 1)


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
