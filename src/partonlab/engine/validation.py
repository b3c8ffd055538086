"""The checks on names, which need nothing but the runcard and its templates."""

from collections.abc import Iterator, Sequence
from typing import Any

from partonlab.engine.registry import Registry
from partonlab.engine.runcard import rename_aliases
from partonlab.engine.template import OPTIONAL, Loop, Tag
from partonlab.errors import MISSPELLING, InputError, Mistakes, did_you_mean, located, nearest, place

# reportengine's keys whose values name other keys or namespaces.
_REFERENCES = ("from_", "namespaces_")


def _as_namespaces(value: Any) -> list[dict[str, Any]]:
    """The namespaces that a value consists of: none, unless it is a mapping or a list of mappings."""
    entries = value if isinstance(value, list) else [value]
    return entries if all(isinstance(entry, dict) for entry in entries) else []


def namespaces_of(mapping: dict[str, Any], registry: Registry) -> Iterator[dict[str, Any]]:
    """A runcard and all the namespaces within it. Their aliases are renamed on the way."""
    rename_aliases(mapping, registry.aliases)
    yield mapping
    for name, value in mapping.items():
        if name not in registry.parameters():
            for inner in _as_namespaces(value):
                yield from namespaces_of(inner, registry)


def _referenced_names(value: Any) -> Iterator[str]:
    """What every `from_` and `namespaces_` within a value names."""
    if isinstance(value, list):
        for item in value:
            yield from _referenced_names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from str(item).split("::") if key in _REFERENCES else _referenced_names(item)


def _is_anchored(container: Any, key: str | int) -> bool:
    """A value with a YAML anchor may be there only to be used elsewhere. So may a list or mapping of such values."""
    if key in getattr(container, "anchored", ()):
        return True
    value = container[key]
    if not isinstance(value, list | dict) or not value:
        return False
    return all(_is_anchored(value, inner) for inner in (value if isinstance(value, dict) else range(len(value))))


def drop_definitions(runcard: dict[str, Any], tags: Sequence[Tag | Loop], registry: Registry) -> None:
    """Remove the top-level entries that only hold anchors, as in `w: &w {formula: …}`. They are no namespaces.

    What they hold is checked wherever an alias puts it.
    """
    in_tags = {name.removesuffix(OPTIONAL) for tag in tags for name in tag.loops}
    in_tags |= {tag.name for tag in tags if isinstance(tag, Tag)}
    arguments = [tag.arguments for tag in tags if isinstance(tag, Tag)]
    wanted = {*registry.parameters(), *registry.looped_over(), *in_tags, *_referenced_names([runcard, *arguments])}
    for name in list(runcard):
        is_computed = name in registry.actions or name in registry.productions
        if name not in wanted and not is_computed and _is_anchored(runcard, name):
            del runcard[name]


def check_names(runcard: dict[str, Any], tags: Sequence[Tag | Loop], registry: Registry, mistakes: Mistakes) -> None:
    """Note any key, namespace or action that nothing knows, suggesting the nearest."""
    arguments = [tag.arguments for tag in tags if isinstance(tag, Tag)]
    mappings = [inner for outer in (runcard, *arguments) for inner in namespaces_of(outer, registry)]
    given = {name for mapping in mappings for name in mapping}
    looped = {name for tag in tags for name in tag.loops}
    optional = {name.removesuffix(OPTIONAL) for name in looped if name.endswith(OPTIONAL)}
    in_tags = {tag.name for tag in tags if isinstance(tag, Tag)} | {name.removesuffix(OPTIONAL) for name in looped}
    known = {*registry.parameters(), *in_tags, *registry.looped_over(), *_referenced_names(runcard), *_REFERENCES}
    # What an unknown key may have been meant as: a parameter, or something that a tag asks for in vain.
    intended = registry.parameters() | (in_tags - given - {*registry.actions, *registry.productions})

    def check_key(mapping: dict[str, Any], name: str) -> None:
        if name in registry.actions or name in registry.productions:
            raise InputError(f"'{name}' is computed, and cannot be given a value. Choose another name.")
        if name in registry.keys and registry.keys[name].top_level_only and mapping is not runcard:
            raise InputError(f"`{name}` can be given only at the top level of a runcard.")
        if name in known or _is_anchored(mapping, name):
            return
        # A namespace that no tag uses is harmless, unless it is a key or an optional one with a letter wrong.
        if not _as_namespaces(mapping[name]) or nearest(name, registry.parameters() | (optional - given), MISSPELLING):
            raise InputError(f"Unknown key '{name}'.{did_you_mean(name, intended)}")

    def check_keys(mapping: dict[str, Any]) -> None:
        """What lies within an unknown key is not looked at."""
        for name, value in mapping.items():
            with mistakes.noted(), located(place(mapping, name)):
                check_key(mapping, name)
                for inner in () if name in registry.parameters() else _as_namespaces(value):
                    check_keys(inner)

    for outer in (runcard, *arguments):
        check_keys(outer)
    for tag in tags:
        with mistakes.noted():
            _check_tag(tag, given | optional, registry)


def _check_tag(tag: Tag | Loop, given: set[str], registry: Registry) -> None:
    """`given` holds the names that the runcard gives a value, at any level, or may leave out."""
    for name in tag.loops:
        if name.removesuffix(OPTIONAL) not in given and name not in registry.keys:
            hint = did_you_mean(name, given | registry.loopable_keys())
            raise InputError(f"Unknown namespace '{name}'.{hint}", where=tag.where)
    if isinstance(tag, Tag):
        showable = {*registry.actions, *registry.keys, *given, "report"}
        if registry.canonical(tag.name) not in showable:
            hint = did_you_mean(tag.name, showable) or " `partonlab --help actions` lists them; `-x` loads your own."
            raise InputError(f"Unknown action '{tag.name}'.{hint}", where=tag.where)


def unused_keys(runcard: dict[str, Any], used: set[str], registry: Registry) -> list[str]:
    """Warnings about valid keys that had no effect."""
    found = []
    for mapping in namespaces_of(runcard, registry):
        for name in mapping:
            if name not in used and name not in _REFERENCES and not _is_anchored(mapping, name):
                found.append(f"{place(mapping, name)}: no action uses `{name}`.")
    return found
