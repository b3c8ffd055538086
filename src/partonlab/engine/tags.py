"""What a template is made of, and the syntax of one tag."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from reportengine import templateparser

from partonlab.engine.runcard import parse_yaml
from partonlab.errors import InputError, PlacedDict

# After the name of a namespace: enter it if the runcard gives it, and otherwise stay outside.
OPTIONAL = "?"
_NEXT_ARGUMENT = re.compile(r",\s*(?=\w+\s*=)")
# reportengine's patterns are slow on long text, so they see only this many characters.
_LONGEST_HEAD = 1000


@dataclass(frozen=True)
class Tag:
    """`{@loops name(arguments)@}`: the result of an action, or the value of a key."""

    name: str
    loops: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    where: str | None = None


@dataclass(frozen=True)
class Loop:
    """`{@with loops@} body {@endwith@}`."""

    loops: tuple[str, ...]
    body: list["Node"]
    where: str


@dataclass(frozen=True)
class Condition:
    """`{@if a or b@} body {@else@} otherwise {@endif@}`."""

    names: tuple[str, ...]
    body: list["Node"]
    otherwise: list["Node"]
    where: str


@dataclass(frozen=True)
class Enclosure:
    """`{@subplots(arguments)@} body {@endsubplots@}`: an action that gets the results of the tags in its body."""

    tag: Tag
    file_name: str  # from the argument `figure_name`
    body: list["Node"]
    where: str


Node: TypeAlias = str | Tag | Loop | Condition | Enclosure


def split_place(where: str) -> tuple[str, int]:
    """The file and the line of "file:line"."""
    name, _, line = where.rpartition(":")
    return name, int(line)


def tidied(head: str) -> str:
    """The part of a tag before its arguments, as reportengine's patterns expect it."""
    return re.sub(r"\s*::\s*", "::", head.strip()[:_LONGEST_HEAD])


def _parse_arguments(text: str, where: str | None) -> PlacedDict:
    """`key=value, ...`, where each value is YAML."""
    arguments = PlacedDict()
    if not text.strip():
        return arguments
    file, line = split_place(where or "arguments:1")
    for assignment in _NEXT_ARGUMENT.split(text):
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or key in arguments:
            message = f"Cannot understand the argument '{assignment}'. Write each `key=value` once."
            raise InputError(message, where=where)
        arguments[key] = parse_yaml(value, file, line)
        arguments.places[key] = where or ""
    return arguments


def parse_tag(text: str, where: str | None) -> Tag:
    """`namespace::other action(key=value, ...)`, in a template or under `actions_`."""
    head, bracket, rest = text.strip().partition("(")
    match = re.fullmatch(templateparser.target_re, tidied(head))
    if not match or (bracket and not rest.endswith(")")):
        raise InputError(f"Cannot understand '{text.strip():.80}'. Write `namespace action(key=value)`.", where=where)
    loops = tuple(templateparser.tokenize_fuzzy(match["fuzzy"])) if match["fuzzy"] else ()
    return Tag(match["func"], loops, _parse_arguments(rest.removesuffix(")"), where), where)


def tags_of(nodes: Sequence[Node], is_conditional: bool = False) -> Iterator[Tag | Loop]:
    """Every tag and loop, however deep, for the checks on names.

    A condition counts as a loop over the optional namespaces that it names, and within it every namespace is optional.
    """
    for node in nodes:
        if isinstance(node, Condition):
            yield Loop(_optional(node.names), [], node.where)
            yield from tags_of([*node.body, *node.otherwise], is_conditional=True)
        elif isinstance(node, Enclosure):
            yield from tags_of([node.tag, *node.body], is_conditional)
        elif not isinstance(node, str):
            yield replace(node, loops=_optional(node.loops)) if is_conditional else node
            if isinstance(node, Loop):
                yield from tags_of(node.body, is_conditional)


def _optional(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.removesuffix(OPTIONAL) + OPTIONAL for name in names)
