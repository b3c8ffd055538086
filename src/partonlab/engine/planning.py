"""From a runcard to an outline of its report, in which each result is a task of the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from partonlab import limits
from partonlab.engine.graph import Graph, Task
from partonlab.engine.registry import Registry
from partonlab.engine.scope import Scope
from partonlab.engine.template import Loop, Node, Tag, Templates, parse_tag, tags_of
from partonlab.engine.validation import namespaces_of
from partonlab.errors import InputError, located
from partonlab.parsers import list_of, parse, text
from partonlab.places import place
from partonlab.report.text import as_file_name, first_free

_TEMPLATE_KEYS = ("template_text", "template")


@dataclass(frozen=True)
class Slot:
    """A place in the report for a task's result, or for a value known already."""

    value: Any
    stem: str  # of its files


def parse_actions(value: Any, where: str | None) -> list[Tag]:
    entries = parse("actions_", list_of("actions_", text, 0, limits.TASKS), value, where)
    return [parse_tag(entry, place(value, position) or where) for position, entry in enumerate(entries)]


def template_nodes(mapping: Any, key: str, templates: Templates) -> list[Node]:
    where = place(mapping, key)
    with located(where):
        value = parse(key, text, mapping[key])
        if key == "template":
            return templates.load(value)
        name, _, line = (where or "template_text:1").rpartition(":")
        return templates.parse(value, name, int(line) + (key in getattr(mapping, "block_texts", ())))


def all_tags(runcard: dict[str, Any], registry: Registry, templates: Templates) -> list[Tag | Loop]:
    """Every tag that the runcard could reach, without resolving anything."""
    found: list[Tag | Loop] = [*parse_actions(runcard.get("actions_", []), place(runcard, "actions_"))]
    inline = [tag.arguments for tag in found if isinstance(tag, Tag)]
    for mapping in (*namespaces_of(runcard, registry.parameters()), *inline):
        if all(key in mapping for key in _TEMPLATE_KEYS):
            raise InputError("Give either `template` or `template_text`, not both.", where=place(mapping, "template"))
        for key in _TEMPLATE_KEYS:
            found += tags_of(template_nodes(mapping, key, templates)) if key in mapping else ()
    return found


class Planner:
    def __init__(self, templates: Templates) -> None:
        self.graph = Graph()
        self.outline: list[str | Slot] = []
        self.warnings: list[str] = []
        self._templates = templates
        self._stems: dict[Any, str] = {}
        self._taken: set[str] = set()
        self._text_budget = 10 * limits.TEXT_BYTES

    def add_actions(self, actions: Sequence[Tag], scope: Scope) -> None:
        """The reports first. Other actions follow under a heading, unless a report shows them already."""
        self._add_nodes([tag for tag in actions if tag.name == "report"], scope, 0)
        end, shown = len(self.outline), {part.stem for part in self.outline if isinstance(part, Slot)}
        self._add_nodes([tag for tag in actions if tag.name != "report"], scope, 0)
        others = [part for part in self.outline[end:] if isinstance(part, Slot) and part.stem not in shown]
        heading = ["\n\n# Further results\n\n" if end else "# Results\n\n"] if others else []
        self.outline[end:] = [*heading, *(part for slot in others for part in (slot, "\n\n"))]

    def _add_nodes(self, nodes: Sequence[Node], scope: Scope, depth: int) -> None:
        for node in nodes:
            self._text_budget -= len(node) if isinstance(node, str) else 100
            if self._text_budget < 0:
                raise InputError(
                    f"With its loops expanded the report has over {10 * limits.TEXT_BYTES:,} bytes of text."
                )
            if isinstance(node, str):
                self.outline.append(node)
                continue
            with located(node.where):
                for position, inner in enumerate(self._scopes(node, scope)):
                    if isinstance(node, Loop):
                        self._add_nodes(node.body, inner, depth)
                    elif node.name == "report":
                        self._add_report(inner, depth + 1)
                    else:
                        self.outline += [" "] * bool(position)
                        self._add_tag(node, inner)

    @staticmethod
    def _scopes(node: Tag | Loop, scope: Scope) -> Iterator[Scope]:
        for inner in scope.enter_all(node.loops):
            yield inner.with_arguments(node.arguments) if isinstance(node, Tag) else inner

    def _add_report(self, scope: Scope, depth: int) -> None:
        if depth > limits.NESTING:
            raise InputError("A {@report@} shows its own template, without end. Give its namespace a template.")
        found = next(((mapping, key) for mapping in scope.written for key in _TEMPLATE_KEYS if key in mapping), None)
        if found is None:
            raise InputError("A report needs a `template` or a `template_text`.")
        scope.session.used.add(found[1])
        self._add_nodes(template_nodes(*found, self._templates), scope, depth)
        self.outline.append("\n\n")

    def _add_tag(self, tag: Tag, scope: Scope) -> None:
        earlier, scope.session.used = scope.session.used, set()
        try:
            value = self.graph.resolve(tag.name, scope, tag.where)
        except InputError as error:
            error.where = error.where or scope.where(error.key)
            raise
        unused = [key for key in tag.arguments if key not in scope.session.used]
        self.warnings += [f"{tag.where}: {tag.name} does not use `{key}`." for key in unused]
        scope.session.used |= earlier
        self.add_slot(value, [*scope.names, tag.name])

    def add_slot(self, value: Any, names: list[str]) -> None:
        """Files are named after what they show, never after a position in a list."""
        if isinstance(value, list) and any(isinstance(item, Task) for item in value):
            for item in value:
                self.add_slot(item, names)
            return
        if isinstance(value, Task) and value not in self._stems:
            *context, action = filter(None, map(as_file_name, names))
            base = "_".join(filter(None, [as_file_name("_".join(context), 110), action]))
            self._stems[value] = first_free(base, lambda stem: stem.lower() in self._taken)
            self._taken.add(self._stems[value].lower())
        self.outline.append(Slot(value, self._stems[value] if isinstance(value, Task) else ""))
