"""YAML as plain values that remember their lines.

Two YAML libraries are in use, on purpose. Runcards, ours and n3fit's, are read with ruamel.yaml, as reportengine reads
them: it follows YAML 1.2, where `1e-5` is a number and `no` is a word. LHAPDF's headers, of which one set has a
thousand, are read with PyYAML, whose loader is compiled and can leave every value as text, as LHAPDF does.
"""

from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from partonlab import limits
from partonlab.errors import InputError, PlacedDict, PlacedList, place

_STANDARD = "tag:yaml.org,2002:"
_TEXT_KINDS = ("str", "timestamp", "value")
_NUMBER_KINDS = ("int", "float")
_PLAIN_KINDS = ("map", "seq", "bool", "null", *_NUMBER_KINDS, *_TEXT_KINDS)
_MERGE_KEY = "<<"
_BLOCK_STYLES = ("|", ">")


def _kind(node: Any) -> str:
    return str(node.tag).removeprefix(_STANDARD)


def _names_something(key: str) -> bool:
    """The values of such keys are meant as they are typed: `label: 4.10` and `id: 0118` are no numbers."""
    return key in ("id", "label", "title", "author") or key.endswith("_name")


def _sets_anchor(node: Any, holder: Any) -> bool:
    """Whether a node has `&name` here, after `holder`, its key or its list. An alias is a node from earlier on."""
    return bool(node.anchor) and node.start_mark.index >= holder.start_mark.index


class _Builder:
    """From YAML's nodes to values. It counts them, since aliases can make a short text stand for billions."""

    def __init__(self, yaml: YAML, name: str, first_line: int) -> None:
        self._yaml = yaml
        self._name = name
        self._first_line = first_line
        self._values_left = limits.YAML_VALUES

    def where(self, mark: Any) -> str:
        """The "file:line" of one of YAML's marks."""
        return f"{self._name}:{mark.line + self._first_line}"

    def build(self, node: Any, depth: int = 0) -> Any:
        """The value of a node, and of all within it."""
        where = self.where(node.start_mark)
        self._values_left -= 1
        if self._values_left < 0 or depth > limits.NESTING:
            limit = f"{limits.YAML_VALUES:,} values or {limits.NESTING} levels"
            raise InputError(f"With its aliases expanded the runcard has more than {limit}.", where=where)
        if _kind(node) not in _PLAIN_KINDS:
            raise InputError(f"A runcard holds plain values only, not '{node.tag}'.", where=where)
        if isinstance(node, ScalarNode):
            return self._scalar(node)
        if isinstance(node, MappingNode):
            return self._mapping(node, depth + 1)
        return self._list(node, depth + 1)

    def _scalar(self, node: ScalarNode) -> Any:
        if _kind(node) in _TEXT_KINDS:
            return node.value
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):  # it only looks like a number
            return node.value

    def _list(self, node: SequenceNode, depth: int) -> PlacedList:
        items = PlacedList()
        for position, item in enumerate(node.value):
            items.places[position] = self.where(item.start_mark)
            items.append(self.build(item, depth))
            if _sets_anchor(item, node):
                items.anchored.add(position)
        return items

    def _mapping(self, node: MappingNode, depth: int) -> PlacedDict:
        mapping = PlacedDict()
        parents = []
        for key_node, value_node in node.value:
            key = key_node.value
            where = self.where(key_node.start_mark)
            if not isinstance(key, str):
                raise InputError("A key must be a plain name.", where=where)
            if key == _MERGE_KEY:
                merged = self.build(value_node, depth)
                parents += merged if isinstance(merged, list) else [merged]
            elif key in mapping:
                raise InputError(f"'{key}' is given twice; the first is at {mapping.places[key]}.", where=where)
            else:
                mapping.places[key] = where
                self._add_entry(mapping, key, value_node, depth)
                if _sets_anchor(value_node, key_node):
                    mapping.anchored.add(key)
        for parent in parents:
            if not isinstance(parent, PlacedDict):
                raise InputError("`<<` needs a mapping.", where=self.where(node.start_mark))
            _inherit(mapping, parent)
        return mapping

    def _add_entry(self, mapping: PlacedDict, key: str, node: Any, depth: int) -> None:
        if _names_something(key) and isinstance(node, ScalarNode) and node.value:
            mapping[key] = node.value
        else:
            mapping[key] = self.build(node, depth)
        if _kind(node) in _NUMBER_KINDS:
            mapping.spellings[key] = node.value
        if getattr(node, "style", None) in _BLOCK_STYLES:
            mapping.block_texts.add(key)


def _inherit(mapping: PlacedDict, parent: PlacedDict) -> None:
    """YAML's `<<`: take those entries of `parent` that `mapping` does not give itself."""
    for key in parent:
        if key not in mapping:
            mapping[key] = parent[key]
            mapping.places[key] = parent.places[key]
            if key in parent.spellings:
                mapping.spellings[key] = parent.spellings[key]


def _syntax_problem(error: YAMLError, text: str, first_line: int) -> str:
    """What is wrong, as a clause."""
    mark = getattr(error, "problem_mark", None)
    start = getattr(error, "context_mark", None)
    if mark and text[mark.index : mark.index + 1] == "\t":
        problem = "it is indented with a tab; use spaces"
    else:
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    if start and mark and start.line != mark.line:
        problem += f", in what begins on line {start.line + first_line}"
    if start and mark and "formula:" in text[start.index : mark.index] and text[mark.index : mark.index + 1] == "[":
        problem += ". Within { }, put quotes round a formula that has square brackets"
    return problem


def parse_yaml(text: str, name: str, first_line: int = 1) -> Any:
    """The value of `text`, which starts on that line of the file `name`."""
    yaml = YAML(typ="safe", pure=True)
    builder = _Builder(yaml, name, first_line)
    try:
        node = yaml.compose(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = builder.where(mark) if mark else name
        raise InputError(f"Not valid YAML: {_syntax_problem(error, text, first_line)}.", where=where) from None
    except RecursionError:
        raise InputError(f"The runcard is nested more than {limits.NESTING} levels deep.", where=name) from None
    return None if node is None else builder.build(node)


def rename_aliases(mapping: Any, aliases: Mapping[str, str]) -> None:
    """Give each key of a runcard's mapping its own name in place of an alias."""
    for alias, name in aliases.items():
        if alias not in mapping:
            continue
        if name in mapping:
            raise InputError(f"`{alias}` and `{name}` are the same key. Give only one.", where=place(mapping, alias))
        mapping[name] = mapping.pop(alias)
        if isinstance(mapping, PlacedDict):
            mapping.places[name] = mapping.places[alias]
