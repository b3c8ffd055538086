"""The checks on names, which need nothing but the runcard and its templates."""

from collections.abc import Iterator, Sequence
from typing import Any

from partonlab.engine.registry import Registry
from partonlab.engine.runcard import rename_scale
from partonlab.engine.template import Loop, Tag
from partonlab.errors import InputError, did_you_mean, nearest
from partonlab.places import place

_TRAPS = ("from_", "namespaces_")


def _inner(value: Any) -> list[dict[str, Any]]:
    """The namespaces that a value consists of."""
    entries = value if isinstance(value, list) else [value]
    return entries if all(isinstance(entry, dict) for entry in entries) else []


def namespaces_of(mapping: dict[str, Any], parameters: set[str]) -> Iterator[dict[str, Any]]:
    """A runcard and all the namespaces within it."""
    rename_scale(mapping)
    yield mapping
    for name, value in mapping.items():
        for inner in _inner(value) if name not in parameters else ():
            yield from namespaces_of(inner, parameters)


def _trap_targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from str(item).split("::") if key in _TRAPS else _trap_targets(item)
    elif isinstance(value, list):
        for item in value:
            yield from _trap_targets(item)


def check_names(runcard: dict[str, Any], tags: Sequence[Tag | Loop], registry: Registry) -> None:
    parameters = registry.parameters()
    arguments = [tag.arguments for tag in tags if isinstance(tag, Tag)]
    mappings = [inner for outer in (runcard, *arguments) for inner in namespaces_of(outer, parameters)]
    given = {name for mapping in mappings for name in mapping}
    shown = {tag.name for tag in tags if isinstance(tag, Tag)}
    looped = {name for tag in tags for name in tag.loops}
    referenced = shown | looped | registry.looped_over() | set(_trap_targets(runcard)) | set(_TRAPS)

    for mapping in mappings:
        for name, value in mapping.items():
            where = place(mapping, name)
            if name in registry.actions or name in registry.productions:
                raise InputError(
                    f"'{name}' is computed, and cannot be given a value. Choose another name.", where=where
                )
            if name in registry.keys and registry.keys[name].top_level_only and mapping is not runcard:
                raise InputError(f"`{name}` can be given only at the top level of a runcard.", where=where)
            if name in parameters or name in referenced or name in getattr(mapping, "anchored", ()):
                continue
            # A namespace that no tag uses is harmless, unless it is a key with a letter wrong.
            if not _inner(value) or nearest(name, parameters, 0.75):
                options = parameters | (looped | shown) - given - set(registry.actions)
                raise InputError(f"Unknown key '{name}'.{did_you_mean(name, options)}", where=where)

    for tag in tags:
        for name in tag.loops:
            if name not in given and name not in registry.keys:
                loopable = given | {other for other, key in registry.keys.items() if key.element}
                raise InputError(f"Unknown namespace '{name}'.{did_you_mean(name, loopable)}", where=tag.where)
        if isinstance(tag, Tag) and tag.name not in (known := {*registry.actions, *registry.keys, *given, "report"}):
            hint = did_you_mean(tag.name, known) or " `partonlab --help actions` lists them; `-x` loads your own."
            raise InputError(f"Unknown action '{tag.name}'.{hint}", where=tag.where)


def unused_keys(runcard: dict[str, Any], used: set[str], registry: Registry) -> list[str]:
    """Warnings about valid keys that had no effect."""
    found = []
    for mapping in namespaces_of(runcard, registry.parameters()):
        for name in mapping:
            if name not in used and name not in _TRAPS and name not in getattr(mapping, "anchored", ()):
                found.append(f"{place(mapping, name)}: no action uses `{name}`.")
    return found
