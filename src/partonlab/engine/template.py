"""Templates: Markdown with reportengine's tags. The text between tags is never interpreted."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from reportengine import templateparser

from partonlab import limits
from partonlab.engine.runcard import parse_yaml
from partonlab.errors import InputError, PlacedDict, did_you_mean, located
from partonlab.files import expanded, read_text

# After the name of a namespace: enter it if the runcard gives it, and otherwise stay outside.
OPTIONAL = "?"
# An argument's value is in quotes, or else runs to the next `, key=`.
_ARGUMENT = re.compile(r"""\s*(\w+)\s*=\s*("[^"]*"|'[^']*'|.*?)\s*(?:,(?=\s*\w+\s*=)|$)""", re.DOTALL)
_PRESENTATION = ("figure_name", "table_name", "caption")  # arguments of any tag, which its action does not see
# reportengine's patterns are slow on long text, so they see only this many characters.
_LONGEST_HEAD = 1000
SHIPPED = Path(__file__).parent.parent / "templates"
_TAG = re.compile(r"\{@((?:(?!\{@).)*?)@\}")
_INCLUDE = re.compile(r"include\s+(.+)")
_REFERENCE = re.compile(r"ref\s*\(\s*to\s*=(.*)\)")
_IF = re.compile(r"if\s+(\w+(?:\s+or\s+\w+)*)")
_SUBPLOTS = re.compile(r"subplots\s*(\(.*)?")
_BLOCK_WORDS = ("with", "endwith", "if", "else", "endif", "subplots", "endsubplots")
_SUFFIXES = (".md", ".markdown")
# Each include counts as this much text beyond its own, so that even empty ones cannot multiply without end.
_BYTES_PER_INCLUDE = 200


@dataclass(frozen=True)
class Cell:
    """What `{@value(of=…)@}` takes from its table."""

    column: str
    row: tuple[Any, ...]  # labels that pick one row
    macro: str | None  # its name in values.tex


@dataclass(frozen=True)
class Tag:
    """`{@loops name(arguments)@}`: the result of an action, or the value of a key."""

    name: str
    loops: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    where: str | None = None
    file_name: str | None = None  # from `figure_name` or `table_name`
    caption: str | None = None  # Markdown
    cell: Cell | None = None  # shown in place of the whole table


@dataclass(frozen=True)
class Reference:
    """`{@ref(to=name)@}`: the number of a named figure or table."""

    name: str
    where: str


@dataclass(frozen=True)
class Caveats:
    """`{@caveats@}`: the place for the notices that would otherwise open the report."""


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
    body: list["Node"]
    where: str


Node: TypeAlias = str | Tag | Reference | Caveats | Loop | Condition | Enclosure


def split_place(where: str) -> tuple[str, int]:
    """The file and the line of "file:line"."""
    name, _, line = where.rpartition(":")
    return name, int(line)


def tidied(head: str) -> str:
    """The part of a tag before its arguments, as reportengine's patterns expect it."""
    return re.sub(r"\s*::\s*", "::", head.strip()[:_LONGEST_HEAD])


def _assignments(text: str) -> dict[str, str]:
    """The text of each value in `key=value, ...`."""
    found: dict[str, str] = {}
    position = 0
    while text[position:].strip():
        match = _ARGUMENT.match(text, position)
        if not match or match[1] in found:
            assignment = (match[0] if match else text[position:]).strip(" ,")
            raise InputError(f"Cannot understand the argument '{assignment:.80}'. Write each `key=value` once.")
        found[match[1]] = match[2]
        position = match.end()
    return found


def _unquoted(text: str) -> str:
    """Text as typed. YAML would take the backslashes of TeX for escapes."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _cell(assignments: dict[str, str], file: str, line: int) -> Cell:
    if "column" not in assignments:
        raise InputError("A value needs its `column`, as in value(of=chi2_table, column=chi2, row=[ATLAS, CT18]).")
    row = parse_yaml(assignments.pop("row", "[]"), file, line)
    labels = tuple(row) if isinstance(row, list) else (row,)
    macro = _unquoted(assignments.pop("macro")) if "macro" in assignments else None
    if macro is not None and not (macro.isascii() and macro.isalpha()):
        raise InputError(f"The name of a TeX macro has only letters, so it cannot be '{macro:.60}'.")
    return Cell(_unquoted(assignments.pop("column")), labels, macro)


def parse_tag(text: str, where: str | None) -> Tag:
    """`namespace::other action(key=value, ...)`, in a template or under `actions_`. Each value is YAML."""
    head, bracket, rest = text.strip().partition("(")
    match = re.fullmatch(templateparser.target_re, tidied(head))
    if not match or (bracket and not rest.endswith(")")):
        raise InputError(f"Cannot understand '{text.strip():.80}'. Write `namespace action(key=value)`.", where=where)
    loops = tuple(templateparser.tokenize_fuzzy(match["fuzzy"])) if match["fuzzy"] else ()
    action = match["func"]
    file, line = split_place(where or "arguments:1")
    with located(where):
        assignments = _assignments(rest.removesuffix(")"))
        cell = None
        if action == "value" and "of" in assignments:
            action = _unquoted(assignments.pop("of"))
            cell = _cell(assignments, file, line)
    own = {key: _unquoted(assignments.pop(key)) for key in _PRESENTATION if key in assignments}
    arguments = PlacedDict()
    for key, value in assignments.items():
        arguments[key] = parse_yaml(value, file, line)
        arguments.places[key] = where or ""
    return Tag(
        action, loops, arguments, where, own.get("figure_name") or own.get("table_name"), own.get("caption"), cell
    )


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
        elif isinstance(node, Tag | Loop):
            yield replace(node, loops=_optional(node.loops)) if is_conditional else node
            if isinstance(node, Loop):
                yield from tags_of(node.body, is_conditional)


def _optional(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.removesuffix(OPTIONAL) + OPTIONAL for name in names)


@dataclass
class _OpenBlock:
    """A block whose end is still to come. What follows is added to `nodes`."""

    word: str
    where: str
    nodes: list[Node]
    otherwise: list[Node] | None = None  # of an `if` whose `else` has not come yet


def _split_line(line: str, where: str) -> list[str]:
    """Text and the insides of tags in turn. A line with nothing but a block's start or end leaves no text."""
    pieces = _TAG.split(line)
    if any("{@" in text for text in pieces[::2]):
        raise InputError("A tag is opened with {@ but not closed with @} on this line.", where=where)
    if len(pieces) == 3:
        before, tag, after = pieces
        first_word = re.split(r"[\s(]", tag.strip())[0]
        if not (before + after).strip() and first_word in _BLOCK_WORDS:
            return ["", tag, ""]
    return pieces


class Templates:
    """Finds and parses templates, and keeps their text for the archive.

    A runcard may be a stranger's, so it can name only Markdown files that really lie within `folders`.
    The texts of `archived` come before any file. With those and no `folders`, as in a rerun, no file is read at all.
    """

    def __init__(self, folders: Sequence[Path] = (), archived: Mapping[str, str] | None = None) -> None:
        reads_files = bool(folders) or archived is None
        self._folders = [folder.resolve() for folder in (*folders, SHIPPED)] if reads_files else []
        self._archived = archived or {}
        self.texts: dict[str, str] = {}
        self._bytes_left = 0  # for the template being parsed, with all that it includes

    def _read(self, name: str) -> str | None:
        """The text of the first file of that name; None if there is none."""
        if name in self._archived:
            return self._archived[name]
        for folder in self._folders:
            path = folder / expanded(name)
            if not path.is_file():
                continue
            real = path.resolve()
            if real.suffix.lower() not in _SUFFIXES or not any(map(real.is_relative_to, self._folders)):
                raise InputError(
                    f"'{name}' cannot be a template: it must be a .md file within the runcard's folder or "
                    "the current one."
                )
            return read_text(real)
        return None

    def load(self, name: str, including: tuple[str, ...] = ()) -> list[Node]:
        """The template of that name. `including` are those that led to it, and it is sought first beside the last."""
        candidates = [name]
        if including:
            folder = posixpath.dirname(including[-1])
            candidates.insert(0, posixpath.normpath(posixpath.join(folder, name)))
        for candidate in candidates:
            text = self.texts.get(candidate) or self._read(candidate)
            if text is None:
                continue
            chain = (*including, candidate)
            if candidate in including or len(including) > limits.NESTING:
                raise InputError(
                    f"Templates include one another in a circle, or over {limits.NESTING} deep: {' → '.join(chain)}."
                )
            self.texts[candidate] = text
            return self.parse(text, candidate, 1, chain)
        nearby = [path.name for folder in self._folders for path in folder.glob("*.md")]
        raise InputError(f"Cannot find the template '{name}'.{did_you_mean(name, nearby)}")

    def parse(self, text: str, name: str, first_line: int, chain: tuple[str, ...] = ("",)) -> list[Node]:
        """`text` starts on that line of the file `name`. `chain` runs from the outermost template to this one."""
        if len(chain) == 1:
            self._bytes_left = limits.TEXT_BYTES
        self._bytes_left -= len(text) + _BYTES_PER_INCLUDE
        if self._bytes_left < 0:
            raise InputError(f"With everything it includes, the template is larger than {limits.TEXT_BYTES:,} bytes.")
        whole = _OpenBlock("", "", [])
        blocks = [whole]
        for number, line in enumerate(text.splitlines(keepends=True), first_line):
            where = f"{name}:{number}"
            for position, piece in enumerate(_split_line(line, where)):
                is_tag = position % 2 == 1
                if is_tag:
                    with located(where):
                        self._add_tag(piece.strip(), where, blocks, chain)
                elif piece:
                    blocks[-1].nodes.append(piece)
        if len(blocks) > 1:
            raise _not_ended(blocks[-1])
        return whole.nodes

    def _add_tag(self, text: str, where: str, blocks: list[_OpenBlock], chain: tuple[str, ...]) -> None:
        """Open or end a block, or add to the innermost one."""
        innermost = blocks[-1]
        include = _INCLUDE.fullmatch(text)
        start = _block_start(text, where)
        if start:
            node, block = start
            if len(blocks) > limits.NESTING:
                raise InputError(f"{{@{block.word}@}} is nested more than {limits.NESTING} deep.")
            innermost.nodes.append(node)
            blocks.append(block)
        elif text in ("endwith", "endif", "endsubplots"):
            word = text.removeprefix("end")
            if all(block.word != word for block in blocks):
                raise InputError(f"This {{@{text}@}} has no {{@{word}@}}.")
            if innermost.word != word:
                raise _not_ended(innermost)
            blocks.pop()
        elif text == "else":
            if innermost.otherwise is None:
                raise InputError("This {@else@} has no {@if@} of its own.")
            blocks[-1] = _OpenBlock("if", innermost.where, innermost.otherwise)
        elif include:
            innermost.nodes.extend(self.load(include[1].strip("'\""), chain))
        elif text == "caveats":
            innermost.nodes.append(Caveats())
        elif reference := _REFERENCE.fullmatch(text):
            innermost.nodes.append(Reference(_unquoted(reference[1].strip()), where))
        else:
            innermost.nodes.append(parse_tag(text, where))


def _block_start(text: str, where: str) -> tuple[Node, _OpenBlock] | None:
    """The node that a tag starts, and the block that will fill it; None if it starts none."""
    body: list[Node] = []
    loop = re.fullmatch(templateparser.with_re, tidied(text))
    if loop:
        return Loop(tuple(templateparser.tokenize_fuzzy(loop[1])), body, where), _OpenBlock("with", where, body)
    condition = _IF.fullmatch(tidied(text))
    if condition:
        otherwise: list[Node] = []
        names = tuple(condition[1].split()[::2])
        return Condition(names, body, otherwise, where), _OpenBlock("if", where, body, otherwise)
    if text.split()[:1] == ["if"]:
        raise InputError(f"Cannot understand '{text:.80}'. Write `if NAME`, or `if NAME or OTHER`.")
    if _SUBPLOTS.fullmatch(text):
        return Enclosure(parse_tag(text, where), body, where), _OpenBlock("subplots", where, body)
    return None


def _not_ended(block: _OpenBlock) -> InputError:
    return InputError(f"This {{@{block.word}@}} has no {{@end{block.word}@}}.", where=block.where)
