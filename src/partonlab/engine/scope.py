"""Looking keys up in reportengine's nested namespaces."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from reportengine import configparser, namespaces, templateparser
from reportengine.utils import ChainMap

from partonlab import limits, parsers
from partonlab.engine.registry import REQUIRED, Registry
from partonlab.errors import InputError, did_you_mean, located
from partonlab.places import place


@dataclass(frozen=True)
class From:
    """reportengine's `{from_: source}`, kept until the namespace in which it is used is known."""

    source: str | None


@dataclass(frozen=True)
class Namespaces:
    """reportengine's `{namespaces_: "a::b"}`: a name for the loop over those."""

    loops: tuple[str, ...]


def from_marker(value: Any) -> From | None:
    return (
        From(value["from_"] and str(value["from_"])) if isinstance(value, dict) and list(value) == ["from_"] else None
    )


class Defaults:
    """Notes each default that is used, and gives way to those that an archive recorded."""

    def __init__(self, archived: Mapping[str, Any] | None = None) -> None:
        self._archived = archived or {}
        self.used: dict[str, Any] = {}

    def get(self, name: str, default: Any) -> Any:
        self.used[name] = self._archived.get(name, default)
        return self.used[name]


class StrictConfig(configparser.Config):  # type: ignore[misc]
    """Parses every key once, at its own level. No parser depends on another key, so none can go stale."""

    def __init__(self, runcard: dict[str, Any], registry: Registry) -> None:
        super().__init__(runcard)
        self._registry = registry

    def get_trap_func(self, value: Any) -> Any:
        marker: From | Namespaces | None = from_marker(value)
        if isinstance(value, dict) and list(value) == ["namespaces_"]:
            marker = Namespaces(tuple(templateparser.tokenize_fuzzy(str(value["namespaces_"]))))
        return marker and (lambda key: (self._curr_ns.update({key: marker}), marker))

    def get_parse_func(self, name: str) -> Any:
        if (key := self._registry.keys.get(name)) is None:
            return None

        def parse(value: Any) -> Any:
            given = getattr(self._curr_input, "maps", [self._curr_input])[0]
            parsed = parsers.parse(name, key.parse, value, place(given, name))
            if getattr(parsed, "where", "") is None:  # a spec, whose errors show only when it is opened
                parsed = replace(parsed, where=place(given, name))
            return namespaces.NSList(parsed, nskey=key.element) if key.element else parsed

        return parse

    def parsed(self, mapping: dict[str, Any]) -> Any:
        try:
            return self.process_all_params(mapping)
        except configparser.ConfigError as error:
            raise InputError(" ".join(str(error).split())) from None


@dataclass
class Session:
    """What all the scopes of one runcard share."""

    registry: Registry
    config: StrictConfig
    root: ChainMap
    defaults: Defaults
    context: Any  # the application's own
    used: set[str] = field(default_factory=set)
    aliases: Iterator[int] = field(default_factory=itertools.count)


@dataclass(frozen=True)
class Scope:
    session: Session
    spec: tuple[Any, ...]
    written: tuple[Mapping[str, Any], ...]  # the runcard's own mappings, innermost first, for their lines
    names: tuple[str, ...] = ()  # what sets this scope apart, for the names of files

    @staticmethod
    def of(runcard: dict[str, Any], registry: Registry, defaults: Defaults, context: Any) -> "Scope":
        config = StrictConfig(runcard, registry)
        return Scope(Session(registry, config, config.parsed(runcard), defaults, context), (), (runcard,))

    @property
    def top(self) -> "Scope":
        return Scope(self.session, (), self.written[-1:])

    @property
    def namespace(self) -> Any:
        return namespaces.resolve(self.session.root, self.spec)

    def depth(self, name: str) -> int | None:
        """How many namespaces out the key is given; None if it is not."""
        namespace = self.namespace
        return namespace.get_where(name)[0] if name in namespace else None

    def where(self, name: str | None) -> str | None:
        return next((place(mapping, name) for mapping in self.written if name in mapping), None)

    def _source(self, name: str) -> tuple[str, Callable[[Any], Any]] | None:
        """The given key that supplies this one, and how."""
        key = self.session.registry.keys.get(name)
        candidates = {name: lambda value: value} | dict(key.alternatives if key else {})
        depths = {other: depth for other in candidates if (depth := self.depth(other)) is not None}
        if depths:
            innermost = min(depths, key=depths.__getitem__)
            return innermost, candidates[innermost]
        fallbacks = key.fallbacks.items() if key else ()
        return next(((other, convert) for other, convert in fallbacks if self.depth(other) is not None), None)

    def has(self, name: str) -> bool:
        return self._source(name) is not None

    def _followed(self, name: str, value: Any, hops: int = 0) -> Any:
        if isinstance(value, namespaces.NSList):
            return namespaces.NSList([self._followed(value.nskey, item, hops) for item in value], nskey=value.nskey)
        if isinstance(value, Namespaces) and name in self.session.registry.keys:
            raise InputError(f"`{name}` cannot be made with `namespaces_`.", name)
        if not isinstance(value, From):
            return value
        source = value.source or name
        if hops > limits.NESTING or self.depth(source) is None:
            problem = "leads in a circle" if hops > limits.NESTING else "names nothing that is given here"
            raise InputError(f"`{name}: {{from_: {source}}}` {problem}.", name)
        self.session.used.add(source)
        found = self._followed(source, self.namespace[source], hops + 1)
        if source in self.session.registry.keys:
            if source != name and not {source, name} <= {"pdf", "fit"}:
                raise InputError(f"`{name}` cannot be taken from `{source}`.", name)
            return found
        inner = self.enter(source)
        if len(inner) != 1 or not any(other in found for other in (name, *("fit",) * (name == "pdf"))):
            raise InputError(f"`{source}` has no `{name}` to take.", name)
        return inner[0].parsed(name, hops + 1)

    def parsed(self, name: str, hops: int = 0) -> Any:
        """The value of a key, or its default, before it is bound."""
        key = self.session.registry.keys.get(name)
        if source := self._source(name):
            given, convert = source
            self.session.used.add(given)
            value = convert(self._followed(given, self.namespace[given], hops))
        elif key and key.default is not REQUIRED:
            default = self.session.defaults.get(name, key.default)
            value = default if default is None or default == [] else parsers.parse(name, key.parse, default)
        else:
            raise InputError(f"`{name}` is needed but not given.", name)
        return namespaces.NSList(value, nskey=key.element) if key and key.element and value is not None else value

    def __getitem__(self, name: str) -> Any:
        keys, value = self.session.registry.keys, self.parsed(name)
        key = keys.get(name)
        bind = key and (keys[key.element] if key.element else key).bind
        if not bind or value is None:
            return list(value) if isinstance(value, namespaces.NSList) else value
        with located(self.where(name)):
            return [bind(item, self) for item in value] if isinstance(value, namespaces.NSList) else bind(value, self)

    def _pushed(self, value: Any) -> list[tuple[Any, ...]]:
        # reportengine caches namespaces by name, so each visit takes a name of its own.
        alias = f"#{next(self.session.aliases)}"
        if int(alias[1:]) > 5 * limits.TASKS:
            raise InputError(f"The runcard's loops ask for more than {limits.TASKS:,} results.")
        self.namespace[alias] = value
        return list(namespaces.expand_fuzzyspec(self.session.root, (alias,), self.spec))

    def enter(self, name: str, within: tuple[str, ...] = ()) -> list["Scope"]:
        """The scopes inside a namespace, a list of namespaces, or a list such as `pdfs`."""
        keys = self.session.registry.keys
        if not self.has(name) and not (name in keys and keys[name].default is not REQUIRED):
            loopable = [
                *(other for other, key in keys.items() if key.element),
                *(n for m in self.written for n in m),
            ]
            hint = "" if name in keys else did_you_mean(name, loopable)
            raise InputError(f"There is no `{name}` to loop over.{hint}")
        value = self.parsed(name)
        if isinstance(value, Namespaces):
            if name in within:
                raise InputError(f"`{name}: {{namespaces_: …}}` leads in a circle.", name)
            return self.enter_all(value.loops, (*within, name))
        if isinstance(value, namespaces.NSList):
            scopes = [replace(self, spec=spec) for spec in self._pushed(value)]
            return [scope._named(_name_of(scope[value.nskey])) for scope in scopes]
        is_list = isinstance(value, list) and all(isinstance(item, Mapping) for item in value)
        if name in keys or not (is_list or isinstance(value, Mapping)):
            raise InputError(f"Cannot loop over `{name}`: it is neither a mapping nor a list of mappings.")
        written = next((mapping[name] for mapping in self.written if name in mapping), None)
        if not is_list:
            return [replace(self, spec=self._pushed(value)[0], written=(written or {}, *self.written))._named(name)]
        entries = written if isinstance(written, list) else [{}] * len(value)
        return [
            replace(self, spec=spec, written=(entry, *self.written))._named(_summary(entry) or name)
            for spec, entry in zip(self._pushed(value), entries, strict=True)
        ]

    def enter_all(self, names: tuple[str, ...], within: tuple[str, ...] = ()) -> list["Scope"]:
        scopes = [self]
        for name in names:
            scopes = [inner for scope in scopes for inner in scope.enter(name, within)]
            if len(scopes) > limits.TASKS:
                raise InputError(f"The runcard's loops ask for more than {limits.TASKS:,} results.")
        return scopes

    def with_arguments(self, arguments: dict[str, Any]) -> "Scope":
        """A tag's arguments are a namespace like any other, so they reach all that the action depends on."""
        if not arguments:
            return self
        (spec,) = self._pushed(dict(self.session.config.parsed(arguments)))
        return replace(self, spec=spec, written=(arguments, *self.written))._named(_summary(arguments))

    def _named(self, name: str) -> "Scope":
        return replace(self, names=(*self.names, name))


def _name_of(value: Any) -> str:
    return str(getattr(value, "name", value))


def _summary(value: Any) -> str:
    if isinstance(value, Mapping):
        shown = {key: item for key, item in value.items() if key not in ("label", "main", "template_text")}
        parts = (
            _summary(item) if isinstance(item, str | Mapping | list) else f"{key}-{item}" for key, item in shown.items()
        )
        return "_".join(filter(None, parts))
    return "-".join(map(_summary, value[:6])) if isinstance(value, list) else str(value).rpartition("/")[2]
