"""The keys of a runcard: each is parsed once where it is written, and looked up in reportengine's namespaces."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from reportengine import configparser, namespaces, templateparser
from reportengine.utils import ChainMap

from partonlab import limits, parsers
from partonlab.engine.registry import REQUIRED, Registry
from partonlab.engine.runcard import rename_aliases
from partonlab.engine.template import OPTIONAL
from partonlab.errors import InputError, LimitError, MissingInput, Mistakes, did_you_mean, located, place

_VISITS_PER_TASK = 5  # of namespaces, on average, before loops count as running away
_ENTRIES_IN_A_NAME = 6  # of a list, in the name of a file
_NOT_IN_NAMES = ("label", "main", "template_text")


@dataclass(frozen=True)
class From:
    """reportengine's `{from_: source}`, kept until the namespace in which it is used is known."""

    source: str | None


@dataclass(frozen=True)
class Namespaces:
    """reportengine's `{namespaces_: "a::b"}`: a name for the loop over those."""

    loops: tuple[str, ...]


def _has_only(value: Any, key: str) -> bool:
    return isinstance(value, dict) and list(value) == [key]


def from_marker(value: Any) -> From | None:
    """What stands for a value that is written `{from_: source}`; None for any other."""
    if not _has_only(value, "from_"):
        return None
    return From(str(value["from_"]) if value["from_"] else None)


def _marker(value: Any) -> From | Namespaces | None:
    if _has_only(value, "namespaces_"):
        return Namespaces(tuple(templateparser.tokenize_fuzzy(str(value["namespaces_"]))))
    return from_marker(value)


class StrictConfig(configparser.Config):  # type: ignore[misc]
    """Parses every key once, at its own level. No parser depends on another key, so none can go stale."""

    def __init__(self, runcard: dict[str, Any], registry: Registry, mistakes: Mistakes) -> None:
        super().__init__(runcard)
        self._registry = registry
        self.mistakes: Mistakes | None = mistakes  # while there are any to add to, a bad value counts as null

    def get_trap_func(self, value: Any) -> Any:
        """reportengine's hook for values that refer to others. We only mark them, and Scope follows the marks."""
        marker = _marker(value)
        if marker is None:
            return None

        def store(name: str) -> tuple[None, From | Namespaces]:
            self._curr_ns[name] = marker
            return None, marker

        return store

    def get_parse_func(self, name: str) -> Any:
        """reportengine's hook for the parser of a key. None leaves the value as it is, or makes it a namespace."""
        key = self._registry.keys.get(name)
        if key is None:
            return None

        def parse(value: Any) -> Any:
            innermost = getattr(self._curr_input, "maps", [self._curr_input])[0]
            where = place(innermost, name)
            with self.mistakes.noted() if self.mistakes else nullcontext():
                parsed = parsers.parse(name, key.parse, value, where)
                if getattr(parsed, "where", "") is None:  # a spec, whose errors show only when it is opened
                    parsed = replace(parsed, where=where)
                return namespaces.NSList(parsed, nskey=key.element) if key.element else parsed
            return None

        return parse

    def parsed(self, mapping: dict[str, Any]) -> Any:
        """A mapping with all its keys, and those of the namespaces within it, parsed."""
        try:
            return self.process_all_params(mapping)
        except configparser.ConfigError as error:
            raise InputError(" ".join(str(error).split())) from None


class Defaults:
    """Notes each default that is used, and gives way to those that an archive recorded."""

    def __init__(self, archived: Mapping[str, Any] | None = None) -> None:
        self._archived = archived or {}
        self.used: dict[str, Any] = {}

    def get(self, name: str, default: Any) -> Any:
        """The archive's value for `name` if it has one, and otherwise `default`."""
        self.used[name] = self._archived.get(name, default)
        return self.used[name]


@dataclass
class Session:
    """What all the scopes of one runcard share."""

    registry: Registry
    config: StrictConfig
    root: ChainMap
    defaults: Defaults
    context: Any  # the application's own
    used: set[str] = field(default_factory=set)  # the keys that something has read
    visits: int = 0  # of namespaces


@dataclass(frozen=True)
class Scope:
    """A place within a runcard's namespaces. `scope[key]` is the value in force there."""

    session: Session
    spec: tuple[Any, ...]  # reportengine's path to the namespace
    written: tuple[Mapping[str, Any], ...]  # the runcard's own mappings, innermost first, for their lines
    names: tuple[str, ...] = ()  # what sets this scope apart, for the names of files
    entries: tuple[str, ...] = ()  # those of `names` that are entries of lists
    # Defaults from the signatures of the providers being resolved. They come before those of the keys themselves.
    provider_defaults: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(
        runcard: dict[str, Any], registry: Registry, defaults: Defaults, context: Any, mistakes: Mistakes
    ) -> "Scope":
        """The top level of a runcard, all of whose keys are parsed now. It must not be used if that adds `mistakes`."""
        config = StrictConfig(runcard, registry, mistakes)
        session = Session(registry, config, config.parsed(runcard), defaults, context)
        config.mistakes = None
        return Scope(session, (), (runcard,))

    @property
    def top(self) -> "Scope":
        """The top level of the runcard."""
        return Scope(self.session, (), self.written[-1:])

    @property
    def namespace(self) -> Any:
        """The parsed keys in force here, as a chain of mappings."""
        return namespaces.resolve(self.session.root, self.spec)

    def depth(self, name: str) -> int | None:
        """How many namespaces out the key is given; None if it is not."""
        namespace = self.namespace
        return namespace.get_where(name)[0] if name in namespace else None

    def where(self, name: str | None) -> str | None:
        """The "file:line" at which the key in force is written."""
        for mapping in self.written:
            if name in mapping:
                return place(mapping, name)
        return None

    def _source(self, name: str) -> tuple[str, Callable[[Any], Any]] | None:
        """The given key that supplies this one, and the conversion of its value."""
        key = self.session.registry.keys.get(name)
        alternatives = key.alternatives if key else {}
        fallbacks = key.fallbacks if key else {}
        candidates = {name: _unchanged, **alternatives}
        depths = {other: self.depth(other) for other in candidates}
        given = {other: depth for other, depth in depths.items() if depth is not None}
        if given:
            innermost = min(given, key=given.__getitem__)
            return innermost, candidates[innermost]
        for other, convert in fallbacks.items():
            if self.depth(other) is not None:
                return other, convert
        return None

    def has(self, name: str) -> bool:
        """Whether the runcard gives the key here, or another that can stand for it."""
        return self._source(name) is not None

    def has_default(self, name: str) -> bool:
        """Whether a declared key has a value here even if the runcard does not give it."""
        key = self.session.registry.keys.get(name)
        return key is not None and (name in self.provider_defaults or key.default is not REQUIRED)

    def _default(self, name: str) -> Any:
        if name in self.provider_defaults:
            return self.provider_defaults[name]
        return self.session.defaults.get(name, self.session.registry.keys[name].default)

    def _followed(self, name: str, value: Any, hops: int = 0) -> Any:
        """The value of the key `name`, with each `from_` replaced by what it names. `hops` counts them."""
        if isinstance(value, namespaces.NSList):
            items = [self._followed(value.nskey, item, hops) for item in value]
            return namespaces.NSList(items, nskey=value.nskey)
        if isinstance(value, Namespaces) and name in self.session.registry.keys:
            raise InputError(f"`{name}` cannot be made with `namespaces_`.", name)
        if isinstance(value, From):
            return self._taken_from(value.source or name, name, hops)
        return value

    def _taken_from(self, source: str, name: str, hops: int) -> Any:
        """The value of `name: {from_: source}`, where the source is a synonym of the key or a namespace with it."""
        registry = self.session.registry
        if hops > limits.NESTING or self.depth(source) is None:
            problem = "leads in a circle" if hops > limits.NESTING else "names nothing that is given here"
            raise InputError(f"`{name}: {{from_: {source}}}` {problem}.", name)
        self.session.used.add(source)
        found = self._followed(source, self.namespace[source], hops + 1)
        if source in registry.keys:
            if source != name and not registry.are_synonyms(source, name):
                raise InputError(f"`{name}` cannot be taken from `{source}`.", name)
            return found
        inner = self.enter(source)
        alternatives = registry.keys[name].alternatives if name in registry.keys else {}
        if len(inner) != 1 or not any(other in found for other in (name, *alternatives)):
            raise InputError(f"`{source}` has no `{name}` to take.", name)
        return inner[0].parsed(name, hops + 1)

    def parsed(self, name: str, hops: int = 0) -> Any:
        """The value of a key, or its default, before it is bound."""
        key = self.session.registry.keys.get(name)
        source = self._source(name)
        if source:
            given, convert = source
            self.session.used.add(given)
            value = convert(self._followed(given, self.namespace[given], hops))
        elif key and self.has_default(name):
            default = self._default(name)
            is_empty = default is None or (isinstance(default, list) and not default)
            value = default if is_empty else parsers.parse(name, key.parse, default)
        else:
            raise MissingInput(f"`{name}` is needed but not given.", name)
        if key and key.element and value is not None:
            return namespaces.NSList(value, nskey=key.element)
        return value

    def __getitem__(self, name: str) -> Any:
        """The value of a key as providers get it: parsed, then bound. A list is bound entry by entry."""
        keys = self.session.registry.keys
        value = self.parsed(name)
        is_list = isinstance(value, namespaces.NSList)
        bind = keys[keys[name].element or name].bind if name in keys else None
        if bind is None or value is None:
            return list(value) if is_list else value
        with located(self.where(name)):
            return [bind(item, self) for item in value] if is_list else bind(value, self)

    def _specs_within(self, value: Any) -> list[tuple[Any, ...]]:
        """reportengine's paths into a namespace, or into each entry of a list, placed within this scope."""
        if self.session.visits > _VISITS_PER_TASK * limits.TASKS:
            raise _too_many_loops()
        # reportengine caches namespaces by name, so each visit takes a name of its own.
        name = f"#{self.session.visits}"
        self.session.visits += 1
        self.namespace[name] = value
        return list(namespaces.expand_fuzzyspec(self.session.root, (name,), self.spec))

    def _inner(self, spec: tuple[Any, ...], written: Mapping[str, Any], name: str) -> "Scope":
        return replace(self, spec=spec, written=(written, *self.written), names=(*self.names, name))

    def _require_loopable(self, name: str) -> None:
        registry = self.session.registry
        if not self.has(name) and not self.has_default(name):
            given = {other for mapping in self.written for other in mapping}
            hint = "" if name in registry.keys else did_you_mean(name, sorted(registry.loopable_keys() | given))
            raise MissingInput(f"There is no `{name}` to loop over.{hint}")

    def enter(self, name: str, within: tuple[str, ...] = ()) -> list["Scope"]:
        """The scopes inside a namespace, a list of namespaces, or a list whose key has an `element`."""
        if name.endswith(OPTIONAL):
            name = name.removesuffix(OPTIONAL)
            if not self.has(name):
                return [self]
        self._require_loopable(name)
        value = self.parsed(name)
        if isinstance(value, Namespaces):
            if name in within:
                raise InputError(f"`{name}: {{namespaces_: …}}` leads in a circle.", name)
            return self.enter_all(value.loops, (*within, name))
        if isinstance(value, namespaces.NSList):
            scopes = [replace(self, spec=spec) for spec in self._specs_within(value)]
            named = [replace(scope, names=(*self.names, _name_of(scope[value.nskey]))) for scope in scopes]
            return [scope._as_entry() for scope in named]
        is_list = isinstance(value, list) and all(isinstance(item, Mapping) for item in value)
        if name in self.session.registry.keys or not (is_list or isinstance(value, Mapping)):
            raise InputError(f"Cannot loop over `{name}`: it is neither a mapping nor a list of mappings.")
        written = next((mapping[name] for mapping in self.written if name in mapping), None)
        specs = self._specs_within(value)
        if not is_list:
            return [self._inner(specs[0], written or {}, name)]
        entries = written if isinstance(written, list) else [{}] * len(value)
        inner = [self._inner(spec, entry, _summary(entry) or name) for spec, entry in zip(specs, entries, strict=True)]
        return [scope._as_entry() for scope in inner]

    def _as_entry(self) -> "Scope":
        return replace(self, entries=(*self.entries, self.names[-1]))

    def enter_all(self, names: tuple[str, ...], within: tuple[str, ...] = ()) -> list["Scope"]:
        """The scopes of nested loops, `a::b`, with the last running fastest."""
        scopes = [self]
        for name in names:
            scopes = [inner for scope in scopes for inner in scope.enter(name, within)]
            if len(scopes) > limits.TASKS:
                raise _too_many_loops()
        return scopes

    def with_arguments(self, arguments: dict[str, Any]) -> "Scope":
        """A tag's arguments are a namespace like any other, so they reach all that the action depends on."""
        if not arguments:
            return self
        rename_aliases(arguments, self.session.registry.aliases)
        (spec,) = self._specs_within(dict(self.session.config.parsed(arguments)))
        return self._inner(spec, arguments, _summary(arguments))


def _unchanged(value: Any) -> Any:
    return value


def _too_many_loops() -> InputError:
    return LimitError(f"The runcard's loops ask for more than {limits.TASKS:,} results.")


def _name_of(value: Any) -> str:
    return str(getattr(value, "name", value))


def _summary(value: Any) -> str:
    """A namespace in a few words, for the names of files: `{file: data/a, points: 3}` is "a_points-3"."""
    if isinstance(value, list):
        return "-".join(_summary(item) for item in value[:_ENTRIES_IN_A_NAME])
    if not isinstance(value, Mapping):
        return str(value).rpartition("/")[2]
    parts = []
    for key, item in value.items():
        if key not in _NOT_IN_NAMES:
            speaks_for_itself = isinstance(item, str | Mapping | list)
            parts.append(_summary(item) if speaks_for_itself else f"{key}-{item}")
    return "_".join(part for part in parts if part)
