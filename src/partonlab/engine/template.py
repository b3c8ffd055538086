"""Templates: Markdown with reportengine's tags. The text between tags is never interpreted."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from reportengine import templateparser

from partonlab import limits
from partonlab.engine.runcard import parse_yaml, rename_scale
from partonlab.errors import InputError, did_you_mean, located
from partonlab.files import expanded, read_text
from partonlab.places import PlacedDict

SHIPPED = Path(__file__).parent.parent / "templates"
_TAG = re.compile(r"\{@((?:(?!\{@).)*?)@\}")
_INCLUDE = re.compile(r"include\s+(.+)")
_NEXT_ARGUMENT = re.compile(r",\s*(?=\w+\s*=)")
_SUFFIXES = (".md", ".markdown")


@dataclass(frozen=True)
class Tag:
    name: str
    loops: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    where: str | None = None


@dataclass(frozen=True)
class Loop:
    loops: tuple[str, ...]
    body: list["Node"]
    where: str


Node: TypeAlias = str | Tag | Loop


def parse_tag(text: str, where: str | None) -> Tag:
    """`namespace::other action(key=value, ...)`, in a template or under `actions_`."""
    head, bracket, rest = text.strip().partition("(")
    match = re.fullmatch(templateparser.target_re, re.sub(r"\s*::\s*", "::", head.strip())[:1000])
    if not match or (bracket and not rest.endswith(")")):
        raise InputError(f"Cannot understand '{text.strip():.80}'. Write `namespace action(key=value)`.", where=where)
    arguments = PlacedDict()
    for assignment in _NEXT_ARGUMENT.split(rest[:-1]) if rest[:-1].strip() else ():
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or key in arguments:
            raise InputError(
                f"Cannot understand the argument '{assignment}'. Write each `key=value` once.", where=where
            )
        name, _, line = (where or "arguments:1").rpartition(":")
        arguments[key], arguments.places[key] = parse_yaml(value, name, int(line)), where or ""
    rename_scale(arguments)
    loops = tuple(templateparser.tokenize_fuzzy(match["fuzzy"])) if match["fuzzy"] else ()
    return Tag("Q0" if match["func"] == "Q" else match["func"], loops, arguments, where)


def tags_of(nodes: Sequence[Node]) -> Iterator[Tag | Loop]:
    for node in nodes:
        if not isinstance(node, str):
            yield node
        if isinstance(node, Loop):
            yield from tags_of(node.body)


class Templates:
    """Finds and parses templates, and keeps their text for the archive.

    A runcard may be a stranger's, so it can name only Markdown files that really lie within `folders`.
    With `archived`, as in a rerun, no file is read at all.
    """

    def __init__(self, folders: Sequence[Path] = (), archived: Mapping[str, str] | None = None) -> None:
        self._folders, self._archived = [folder.resolve() for folder in (*folders, SHIPPED)], archived
        self.texts: dict[str, str] = {}
        self._budget = 0

    def _read(self, name: str) -> str | None:
        if self._archived is not None:
            return self._archived.get(name)
        for folder in self._folders:
            if (path := folder / expanded(name)).is_file():
                real = path.resolve()
                if real.suffix.lower() not in _SUFFIXES or not any(map(real.is_relative_to, self._folders)):
                    raise InputError(
                        f"'{name}' cannot be a template: it must be a .md file within the runcard's folder or "
                        "the current one."
                    )
                return read_text(real)
        return None

    def load(self, name: str, including: tuple[str, ...] = ()) -> list[Node]:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(including[-1]), name)) if including else name
        for candidate in (beside, name):
            if (text := self.texts.get(candidate) or self._read(candidate)) is not None:
                if candidate in including or len(including) > limits.NESTING:
                    chain = " → ".join((*including, candidate))
                    raise InputError(
                        f"Templates include one another in a circle, or over {limits.NESTING} deep: {chain}."
                    )
                self.texts[candidate] = text
                return self.parse(text, candidate, 1, (*including, candidate), nested=bool(including))
        nearby = [path.name for folder in self._folders for path in folder.glob("*.md")]
        raise InputError(f"Cannot find the template '{name}'.{did_you_mean(name, nearby)}")

    def parse(
        self, text: str, name: str, first_line: int, including: tuple[str, ...] = (), nested: bool = False
    ) -> list[Node]:
        self._budget = (self._budget if nested else limits.TEXT_BYTES) - len(text) - 200
        if self._budget < 0:
            raise InputError(f"With everything it includes, the template is larger than {limits.TEXT_BYTES:,} bytes.")
        open_loops = [Loop((), [], "")]
        for number, line in enumerate(text.splitlines(keepends=True), first_line):
            where, pieces = f"{name}:{number}", _TAG.split(line)
            if any("{@" in piece for piece in pieces[::2]):
                raise InputError("A tag is opened with {@ but not closed with @} on this line.", where=where)
            is_alone = len(pieces) == 3 and not (pieces[0] + pieces[2]).strip()
            if is_alone and pieces[1].split()[:1] in (["with"], ["endwith"]):
                pieces[0] = pieces[2] = ""
            for position, piece in enumerate(pieces):
                if position % 2:
                    with located(where):
                        self._add_tag(piece.strip(), where, open_loops, including or ("",))
                elif piece:
                    open_loops[-1].body.append(piece)
        if len(open_loops) > 1:
            raise InputError("This {@with@} has no {@endwith@}.", where=open_loops[-1].where)
        return open_loops[0].body

    def _add_tag(self, text: str, where: str, open_loops: list[Loop], including: tuple[str, ...]) -> None:
        if loop := re.fullmatch(templateparser.with_re, re.sub(r"\s*::\s*", "::", text[:1000])):
            if len(open_loops) > limits.NESTING:
                raise InputError(f"{{@with@}} is nested more than {limits.NESTING} deep.")
            opened = Loop(tuple(templateparser.tokenize_fuzzy(loop[1])), [], where)
            open_loops[-1].body.append(opened)
            open_loops.append(opened)
        elif re.fullmatch(templateparser.endwith_re, text):
            if len(open_loops) == 1:
                raise InputError("This {@endwith@} has no {@with@}.")
            open_loops.pop()
        elif included := _INCLUDE.fullmatch(text):
            open_loops[-1].body.extend(self.load(included[1].strip("'\""), including))
        else:
            open_loops[-1].body.append(parse_tag(text, where))
