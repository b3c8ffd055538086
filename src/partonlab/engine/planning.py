"""From a runcard to an outline of its report, in which each result is a task of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from partonlab import limits
from partonlab.engine.graph import Graph, Task
from partonlab.engine.registry import Registry
from partonlab.engine.scope import Scope
from partonlab.engine.template import (
    Caveats,
    Cell,
    Condition,
    Enclosure,
    Loop,
    Node,
    Reference,
    Tag,
    Templates,
    parse_tag,
    split_place,
    tags_of,
)
from partonlab.engine.validation import namespaces_of
from partonlab.errors import InputError, LimitError, MissingInput, Mistakes, did_you_mean, located, place
from partonlab.parsers import list_of, parse, text
from partonlab.report.text import as_file_name, first_free

_TEMPLATE_KEYS = ("template_text", "template")
_REPORT_BYTES = 10 * limits.TEXT_BYTES  # of text, with all loops expanded
_BYTES_PER_TAG = 100  # what a tag counts as, so that loops with no text cannot run without end
_LONGEST_PREFIX = 110  # characters of a file's name before the action's


@dataclass(frozen=True)
class Slot:
    """A place in the report for a task's result, or for a value known already."""

    value: Any
    caption: str | None = None  # the template's own


@dataclass(frozen=True)
class Link:
    """A place for the number of a named figure or table."""

    names: tuple[str, ...]  # that it may have: within the loops that the link is in, or outside them
    where: str


Part: TypeAlias = str | Slot | Link | Caveats


def parse_actions(value: Any, where: str | None) -> list[Tag]:
    """The entries of `actions_`, each of which is written like the inside of a tag."""
    entries = parse("actions_", list_of("actions_", text, 0, limits.TASKS), value, where)
    return [parse_tag(entry, place(value, position) or where) for position, entry in enumerate(entries)]


def template_nodes(mapping: Any, key: str, templates: Templates) -> list[Node]:
    """The parsed template of a namespace; `key` is `template` or `template_text`."""
    where = place(mapping, key)
    with located(where):
        value = parse(key, text, mapping[key])
        if key == "template":
            return templates.load(value)
        file, line = split_place(where or "template_text:1")
        if key in getattr(mapping, "block_texts", ()):
            line += 1
        return templates.parse(value, file, line)


def all_tags(runcard: dict[str, Any], registry: Registry, templates: Templates) -> list[Tag | Loop]:
    """Every tag that the runcard could reach, without resolving anything."""
    actions = parse_actions(runcard.get("actions_", []), place(runcard, "actions_"))
    found: list[Tag | Loop] = list(actions)
    for mapping in (*namespaces_of(runcard, registry), *(tag.arguments for tag in actions)):
        if all(key in mapping for key in _TEMPLATE_KEYS):
            raise InputError("Give either `template` or `template_text`, not both.", where=place(mapping, "template"))
        for key in _TEMPLATE_KEYS:
            if key in mapping:
                found += tags_of(template_nodes(mapping, key, templates))
    return found


def _file_name(name: str, entries: Sequence[str]) -> str:
    """A name from a template. In a loop over a list, the entry's follows it."""
    if not as_file_name(name):
        raise InputError(f"'{name}' cannot be the name of a file. Use Latin letters and digits.")
    return as_file_name("_".join([name, *entries]), _LONGEST_PREFIX)


def _link(reference: Reference, scope: Scope) -> Link:
    depths = range(len(scope.entries), -1, -1)
    return Link(tuple(_file_name(reference.name, scope.entries[:depth]) for depth in depths), reference.where)


class Planner:
    """Expands templates into `outline`, the report's text and slots in order, and fills `graph` on the way."""

    def __init__(self, templates: Templates, value_of: Callable[..., Any]) -> None:
        self._value_of = value_of  # the provider that takes a `Cell` from a table
        self.graph = Graph()
        self.outline: list[Part] = []
        self.named: dict[str, Task] = {}  # by the name that the template gives them
        self.stems: dict[Task, str] = {}  # of the files of each task that is shown
        self.exactly_named: set[Task] = set()  # whose stem is their name
        self.warnings: list[str] = []
        self._templates = templates
        self._taken: set[str] = set()  # in lower case, as some file systems compare names
        self._bytes_left = _REPORT_BYTES
        self._macros: dict[str, Task] = {}
        self._mistakes = Mistakes()

    def add_actions(self, actions: Sequence[Tag], scope: Scope) -> None:
        """The reports first. Other actions follow under a heading, unless a report shows them already."""
        self._add_nodes([tag for tag in actions if tag.name == "report"], scope, 0)
        reports = self.outline
        shown = set(self.shown())

        self.outline = []
        self._add_nodes([tag for tag in actions if tag.name != "report"], scope, 0)
        slots = [part for part in self.outline if isinstance(part, Slot)]
        others = [slot for slot in slots if not (isinstance(slot.value, Task) and slot.value in shown)]

        self.outline = reports
        if others:
            self.outline.append("\n\n# Further results\n\n" if reports else "# Results\n\n")
        for slot in others:
            self.outline += [slot, "\n\n"]
        self._mistakes.raise_any()
        for link in self.outline:
            if isinstance(link, Link) and not any(name in self.named for name in link.names):
                hint = did_you_mean(link.names[-1], self.named) or " Give one a `figure_name` or a `table_name`."
                self._mistakes.add(
                    InputError(f"No figure or table is named '{link.names[-1]}'.{hint}", where=link.where)
                )
        self._mistakes.raise_any()

    def _add_nodes(self, nodes: Sequence[Node], scope: Scope, depth: int) -> None:
        """`depth` counts the reports within reports."""
        for node in nodes:
            self._bytes_left -= len(node) if isinstance(node, str) else _BYTES_PER_TAG
            if self._bytes_left < 0:
                raise LimitError(f"With its loops expanded the report has over {_REPORT_BYTES:,} bytes of text.")
            if isinstance(node, str | Caveats):
                self.outline.append(node)
                continue
            with self._mistakes.noted(), located(node.where):
                if isinstance(node, Reference):
                    self.outline.append(_link(node, scope))
                elif isinstance(node, Condition):
                    holds = any(self._is_true(name, scope, node.where) for name in node.names)
                    self._add_nodes(node.body if holds else node.otherwise, scope, depth)
                elif isinstance(node, Enclosure):
                    self._add_enclosure(node, scope, depth)
                else:
                    self._add_repeated(node, scope, depth)

    def _is_true(self, name: str, scope: Scope, where: str) -> bool:
        """Whether a key, a namespace or a production has a value here that is neither false nor empty."""
        registry = scope.session.registry
        if name in registry.actions:
            raise InputError(f"`{name}` is computed only after the report is laid out, so {{@if@}} cannot ask for it.")
        try:
            if name in registry.productions:
                return bool(self.graph.resolve(name, scope, where))
            return bool(scope.parsed(registry.canonical(name)))
        except MissingInput:
            return False

    def _add_enclosure(self, node: Enclosure, scope: Scope, depth: int) -> None:
        """One slot for the enclosing action, in place of those of the tags within it."""
        outside = self.outline
        self.outline = []
        self._add_nodes(node.body, scope, depth)
        if any(isinstance(part, str) and part.strip() for part in self.outline):
            raise InputError(f"Only tags can stand within {{@{node.tag.name}@}}. Move the text outside it.")
        enclosed = [part.value for part in self.outline if isinstance(part, Slot)]
        self.outline = outside
        inner = scope.with_arguments(node.tag.arguments)
        resolve = partial(self.graph.resolve_enclosing, node.tag.name, enclosed, inner, node.where)
        task = self._resolved(node.tag, inner, resolve)
        self.add_slot(task, [*scope.names, as_file_name(node.tag.file_name or "") or node.tag.name], node.tag.caption)
        if node.tag.file_name:
            self.named.setdefault(_file_name(node.tag.file_name, scope.entries), task)
        self.outline.append("\n")

    def _add_repeated(self, node: Tag | Loop, scope: Scope, depth: int) -> None:
        """A tag, or the body of a loop, once for each scope that it loops over."""
        for position, inner in enumerate(scope.enter_all(node.loops)):
            if isinstance(node, Loop):
                self._add_nodes(node.body, inner, depth)
            elif node.name == "report":
                self._add_report(inner.with_arguments(node.arguments), depth + 1)
            else:
                if position > 0:
                    self.outline.append(" ")
                self._add_tag(node, inner.with_arguments(node.arguments))

    def _add_report(self, scope: Scope, depth: int) -> None:
        """The innermost template of the scope."""
        if depth > limits.NESTING:
            raise LimitError("A {@report@} shows its own template, without end. Give its namespace a template.")
        given = [(mapping, key) for mapping in scope.written for key in _TEMPLATE_KEYS if key in mapping]
        if not given:
            raise InputError("A report needs a `template` or a `template_text`.")
        mapping, key = given[0]
        scope.session.used.add(key)
        self._add_nodes(template_nodes(mapping, key, self._templates), scope, depth)
        self.outline.append("\n\n")

    def _add_tag(self, tag: Tag, scope: Scope) -> None:
        """A slot for the tag's result."""
        resolve = partial(self.graph.resolve, tag.name, scope, tag.where)
        value = self._resolved(tag, scope, resolve)
        if (tag.cell or tag.file_name) and not isinstance(value, Task):
            raise InputError(f"{tag.name} is not an action that gives one table or figure.")
        if tag.cell:
            self._add_cell(value, tag.cell, scope, tag.where)
            return
        if tag.file_name:
            self._name(value, _file_name(tag.file_name, scope.entries))
        self.add_slot(value, [*scope.names, tag.name], tag.caption)

    def _add_cell(self, table: Task, cell: Cell, scope: Scope, where: str | None) -> None:
        arguments = {"table": table, "column": cell.column, "row": cell.row, "macro": cell.macro}
        task = self.graph.add("value", self._value_of, arguments, scope, where)
        if cell.macro and self._macros.setdefault(cell.macro, task) is not task:
            raise InputError(f"Two different values would both be the macro \\{cell.macro}.")
        self.add_slot(
            task, [cell.macro] if cell.macro else [*scope.names, table.name, *map(str, cell.row), cell.column]
        )

    def _name(self, task: Task, name: str) -> None:
        """Give a task's files this name, which nothing else may have."""
        if self.named.get(name) is task:
            return
        if name.lower() in self._taken:
            raise InputError(f"Another figure or table is named '{name}' already.")
        if task in self.exactly_named:
            raise InputError(f"This is the same result as '{self.stems[task]}', so it cannot have another name.")
        self.named[name] = task
        self.exactly_named.add(task)
        self.stems[task] = name
        self._taken.add(name.lower())

    def _resolved(self, tag: Tag, scope: Scope, resolve: Callable[[], Any]) -> Any:
        """What `resolve` gives, with a warning for each of the tag's arguments that it does not read."""
        used_before = scope.session.used
        scope.session.used = set()
        try:
            value = resolve()
        except InputError as error:
            error.where = error.where or scope.where(error.key)
            raise
        finally:
            used_here = scope.session.used
            scope.session.used = used_here | used_before
        unused = [key for key in tag.arguments if key not in used_here]
        self.warnings += [f"{tag.where}: {tag.name} does not use `{key}`." for key in unused]
        return value

    def add_slot(self, value: Any, names: list[str], caption: str | None = None) -> None:
        """A place for a task, for each task of a list, or for a plain value. The last of `names` is the action's."""
        if isinstance(value, list) and any(isinstance(item, Task) for item in value):
            for item in value:
                self.add_slot(item, names, caption)
            return
        if isinstance(value, Task) and value not in self.stems:  # it has one stem, however often it is shown
            self.stems[value] = self._new_stem(names)
        self.outline.append(Slot(value, caption))

    def shown(self) -> list[Task]:
        """The tasks that have a place in the outline."""
        return [part.value for part in self.outline if isinstance(part, Slot) and isinstance(part.value, Task)]

    def _new_stem(self, names: list[str]) -> str:
        """Files are named after what they show, never after a position in a list."""
        *context, action = [word for word in map(as_file_name, names) if word]
        prefix = as_file_name("_".join(context), _LONGEST_PREFIX)
        wanted = f"{prefix}_{action}" if prefix else action
        stem = first_free(wanted, lambda candidate: candidate.lower() in self._taken)
        self._taken.add(stem.lower())
        return stem
