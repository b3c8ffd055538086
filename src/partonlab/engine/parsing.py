"""Parsing each key of a runcard once, at the level where it is written."""

from dataclasses import dataclass, replace
from typing import Any

from reportengine import configparser, namespaces, templateparser

from partonlab import parsers
from partonlab.engine.registry import Registry
from partonlab.errors import InputError, place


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

    def __init__(self, runcard: dict[str, Any], registry: Registry) -> None:
        super().__init__(runcard)
        self._registry = registry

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
            parsed = parsers.parse(name, key.parse, value, where)
            if getattr(parsed, "where", "") is None:  # a spec, whose errors show only when it is opened
                parsed = replace(parsed, where=where)
            return namespaces.NSList(parsed, nskey=key.element) if key.element else parsed

        return parse

    def parsed(self, mapping: dict[str, Any]) -> Any:
        """A mapping with all its keys, and those of the namespaces within it, parsed."""
        try:
            return self.process_all_params(mapping)
        except configparser.ConfigError as error:
            raise InputError(" ".join(str(error).split())) from None
