"""YAML as plain values that remember their lines."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from partonlab import limits
from partonlab.errors import InputError
from partonlab.places import PlacedDict, PlacedList, place

_STANDARD = "tag:yaml.org,2002:"
# `label: 4.10` and `id: 0118` are meant as they are typed.
_TEXT_KEYS = ("id", "label", "title", "author", "set_name")


class _Builder:
    def __init__(self, yaml: YAML, name: str, first_line: int) -> None:
        self._yaml, self._name, self._first_line = yaml, name, first_line
        self._budget = limits.YAML_VALUES

    def where(self, line: int) -> str:
        return f"{self._name}:{line + self._first_line}"

    def build(self, node: Any, depth: int = 0) -> Any:
        where = self.where(node.start_mark.line)
        self._budget -= 1
        if self._budget < 0 or depth > limits.NESTING:
            limit = f"{limits.YAML_VALUES:,} values or {limits.NESTING} levels"
            raise InputError(f"With its aliases expanded the runcard has more than {limit}.", where=where)
        kind = str(node.tag).removeprefix(_STANDARD)
        if kind not in ("map", "seq", "str", "int", "float", "bool", "null", "timestamp", "value"):
            raise InputError(f"A runcard holds plain values only, not '{node.tag}'.", where=where)
        if isinstance(node, ScalarNode):
            try:
                return (
                    node.value
                    if kind in ("str", "timestamp", "value")
                    else self._yaml.constructor.construct_object(node)
                )
            except (ValueError, KeyError, IndexError):
                return node.value
        if isinstance(node, MappingNode):
            return self._mapping(node, depth + 1)
        items = PlacedList()
        for item in node.value:
            items.places[len(items)] = self.where(item.start_mark.line)
            items.append(self.build(item, depth + 1))
        return items

    def _mapping(self, node: MappingNode, depth: int) -> PlacedDict:
        mapping, inherited = PlacedDict(), []
        for key_node, value in node.value:
            key, where = key_node.value, self.where(key_node.start_mark.line)
            if not isinstance(key, str):
                raise InputError("A key must be a plain name.", where=where)
            if key == "<<":
                merged = self.build(value, depth)
                inherited += merged if isinstance(merged, list) else [merged]
                continue
            if key in mapping:
                raise InputError(f"'{key}' is given twice; the first is at {mapping.places[key]}.", where=where)
            verbatim = key in _TEXT_KEYS and isinstance(value, ScalarNode) and value.value
            mapping[key], mapping.places[key] = verbatim or self.build(value, depth), where
            if value.anchor:
                mapping.anchored.add(key)
            if getattr(value, "style", None) in ("|", ">"):
                mapping.block_texts.add(key)
        for parent in inherited:
            if not isinstance(parent, PlacedDict):
                raise InputError("`<<` needs a mapping.", where=self.where(node.start_mark.line))
            for key in [key for key in parent if key not in mapping]:
                mapping[key], mapping.places[key] = parent[key], parent.places[key]
        return mapping


def parse_yaml(text: str, name: str, first_line: int = 1) -> Any:
    yaml = YAML(typ="safe", pure=True)
    builder = _Builder(yaml, name, first_line)
    try:
        node = yaml.compose(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "'\\t'" in problem:
            problem = "it is indented with a tab; use spaces"
        if (start := getattr(error, "context_mark", None)) and mark and start.line != mark.line:
            problem += f", in what begins on line {start.line + first_line}"
        raise InputError(f"Not valid YAML: {problem}.", where=builder.where(mark.line) if mark else name) from None
    except RecursionError:
        raise InputError(f"The runcard is nested more than {limits.NESTING} levels deep.", where=name) from None
    return None if node is None else builder.build(node)


def rename_scale(mapping: dict[Any, Any]) -> None:
    """validphys's `Q` is our `Q0`."""
    if "Q" in mapping:
        if "Q0" in mapping:
            raise InputError("`Q` and `Q0` are the same key. Give only one.", where=place(mapping, "Q"))
        mapping["Q0"] = mapping.pop("Q")
        if isinstance(mapping, PlacedDict):
            mapping.places["Q0"] = mapping.places["Q"]
