"""Help on keys, methods and actions, read from the code. docs/reference.md is the same text."""

import inspect
import json
import textwrap
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from partonlab import actions
from partonlab.actions._context import methods_for
from partonlab.engine.registry import REQUIRED, Registry, collect, keys_of, modules_of
from partonlab.errors import InputError, did_you_mean
from partonlab.methods.base import Default, Method

Row = tuple[str, ...]

_WIDTH = 110  # characters, in a terminal
_NAME_WIDTH = 34
# Keys that many actions take together: what the reference calls them, and the production that reads them.
_GROUPS = {
    "points": ("window", "The flavours, the scale and the x values."),
    "average": ("region", "The flavours, the scale and the range of x of an average."),
    "masses": ("luminosity", "A luminosity and its masses."),
    "bands": ("bands", "How sets are drawn."),
    "axes": ("axes", "The axes of a figure."),
    "figure": ("figure_options", "The layout, the words and the colours of a figure."),
}


_NAMING = 'Any tag takes figure_name=NAME or table_name=NAME for its files, and caption="MARKDOWN".'
_TAGS = dict.fromkeys(("figure_name", "table_name", "caption"), _NAMING) | {
    "value": "{@value(of=TABLE, column=NAME, row=[LABEL, …], macro=NAME)@}: one cell, with its error, in a sentence.",
    "ref": "{@ref(to=NAME)@}: the number of a named figure or table, as a link.",
    "caveats": "{@caveats@}: the place for the warnings that would otherwise open the report.",
}


def _default(value: Any) -> str:
    """A default as a runcard would write it; nothing for one that is missing or empty."""
    if value is REQUIRED or value is None or (isinstance(value, list | tuple | dict) and not value):
        return ""
    return json.dumps(value, default=str, ensure_ascii=False).replace('"', "")


def _summary(documented: Any) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def _with_columns(action: Any) -> str:
    """The summary of an action, and the paragraph that lists its table's columns."""
    paragraphs = (inspect.getdoc(action) or "").split("\n\n")
    columns = [paragraph for paragraph in paragraphs if paragraph.startswith("Columns:")]
    return " ".join(" ".join([paragraphs[0], *columns]).split())


def _title(docstring: str | None, otherwise: str) -> str:
    """A heading from the first line of a module's docstring."""
    return (docstring or otherwise).strip().splitlines()[0].rstrip(".")


def keys_read_by(name: str, registry: Registry, parents: tuple[str, ...] = ()) -> dict[str, Any]:
    """The keys that an action reads, itself or through what it depends on, each with its default there."""
    if name in ("scope", "enclosed", *parents):
        return {}
    function = registry.actions.get(name) or registry.productions.get(name)
    if function is None:
        key = registry.canonical(name)
        return {key: registry.keys[key].default if key in registry.keys else REQUIRED}
    chain = (*parents, name)
    if isinstance(function, collect):
        elements = [registry.keys[loop].element for loop in function.fuzzyspec if loop in registry.keys]
        inner = keys_read_by(function.name, registry, chain)
        loops = dict.fromkeys(function.fuzzyspec, REQUIRED)
        return loops | {key: default for key, default in inner.items() if key not in elements}
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    found: dict[str, Any] = {}
    for asked in (*getattr(function, "reads", ()), *(parameter.name for parameter in named)):
        found |= keys_read_by(asked, registry, chain)
    for parameter in named:
        key = registry.canonical(parameter.name)
        if parameter.default is not REQUIRED and key in found:
            found[key] = parameter.default
    return found


def _key_rows(defaults: dict[str, Any], registry: Registry) -> list[Row]:
    """A row for each key of `defaults`. A parameter that only its provider knows has no description."""
    return [
        (name, registry.keys[name].doc if name in registry.keys else "", _default(default))
        for name, default in defaults.items()
    ]


def _key_sections(registry: Registry) -> Iterator[tuple[str, list[Row]]]:
    """The keys, by the module that declares them."""
    modules: list[ModuleType] = [*modules_of(actions), *registry.extensions]
    for module in modules:
        defaults = {name: key.default for name, key in keys_of(module).items()}
        if defaults:
            yield _title(module.__doc__, module.__name__), _key_rows(defaults, registry)


def _action_sections(registry: Registry) -> dict[str, list[str]]:
    """The names of the actions, by the title of the module that defines them."""
    sections: dict[str, list[str]] = {}
    for name, action in registry.actions.items():
        if not isinstance(action, collect):
            module = inspect.unwrap(action).__globals__
            sections.setdefault(_title(module.get("__doc__"), module["__name__"]), []).append(name)
    return sections


def _option_rows(method: Method) -> list[Row]:
    rows: list[Row] = []
    for name, option in method.options.items():
        default = option.default.value if isinstance(option.default, Default) else _default(option.default)
        rows.append((name, option.doc, default))
    return rows


def _method_title(method: Method) -> str:
    return f"{method.operation.name}, method: {method.name}"


def _listing(rows: Sequence[Row]) -> str:
    """Rows of a name, a description and a default, for a terminal."""
    lines = []
    for name, doc, default in rows:
        text = f"{doc} Default: {default}.".strip() if default else doc
        indent = " " * (2 + _NAME_WIDTH + 1)
        lines.append(textwrap.fill(f"  {name:<{_NAME_WIDTH}} {text}", _WIDTH, subsequent_indent=indent))
    return "\n".join(lines)


def _method_help(method: Method) -> str:
    return f"{_method_title(method)}\n{_summary(method)}\n{_listing(_option_rows(method))}"


def _action_help(name: str, registry: Registry) -> str:
    action = registry.actions[name]
    if isinstance(action, collect):
        doc = f"The list of `{action.name}` for each of {'::'.join(action.fuzzyspec)}."
    else:
        doc = inspect.getdoc(action) or ""
    return f"{name}\n\n{doc}\n\nKeys\n{_listing(_key_rows(keys_read_by(name, registry), registry))}"


def terminal_help(topic: str, registry: Registry) -> str:
    """What `partonlab --help TOPIC` prints."""
    topic = registry.canonical(topic)
    if topic in ("config", "keys"):
        return "\n\n".join(["Runcard keys", *(f"{title}\n{_listing(rows)}" for title, rows in _key_sections(registry))])
    if topic == "actions":
        return "\n\n".join(
            f"{title}\n{_listing([(name, _summary(registry.actions[name]), '') for name in names])}"
            for title, names in _action_sections(registry).items()
        )
    methods = list(methods_for(registry))
    if topic == "sets":
        introduction = "Derived sets. The first method of each operation is its default."
        return "\n\n".join([introduction, *map(_method_help, methods)])
    # One word can be a key, an operation and a method at once.
    found = [_method_help(method) for method in methods if topic in (method.name, method.operation.name)]
    if topic in registry.keys:
        found.insert(0, _listing(_key_rows(keys_read_by(topic, registry), registry)))
    if topic in _TAGS:
        found.append(_TAGS[topic])
    if topic in registry.actions:
        found.insert(0, _action_help(topic, registry))
    if not found:
        topics = ["config", "actions", *registry.keys, *registry.actions, *(method.name for method in methods)]
        raise InputError(f"There is no help on '{topic}'.{did_you_mean(topic, topics)}")
    return "\n\n".join(found)


def _markdown_table(header: Row, rows: Sequence[Row]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _with_code_names(rows: Sequence[Row]) -> list[Row]:
    return [(f"`{name}`", *rest) for name, *rest in rows]


def _grouped(keys: list[str], groups: dict[str, list[str]]) -> str:
    """An action's keys, with the name of each group that it takes whole in place of that group's keys."""
    whole = [name for name, members in groups.items() if set(members) <= set(keys)]
    in_groups = {key for name in whole for key in groups[name]}
    return ", ".join([*(key for key in keys if key not in in_groups), *(f"**{name}**" for name in whole)])


def reference_page(registry: Registry) -> str:
    """docs/reference.md."""
    parts = [
        "# Keys and actions",
        "Generated from the code by `make docs`. `partonlab --help NAME` shows any one entry.",
        "## Keys",
    ]
    for title, rows in _key_sections(registry):
        parts += [f"### {title}", _markdown_table(("Key", "Meaning", "Default"), _with_code_names(rows))]

    parts += [
        "## Derived sets",
        "The first method of each operation is its default. Every derived set also takes a `label`.",
    ]
    for method in methods_for(registry):
        options = _markdown_table(("Option", "Meaning", "Default"), _with_code_names(_option_rows(method)))
        parts += [f"### `{_method_title(method)}`", _summary(method), options]

    # Which sets an action takes is the first thing to know of it, so that is never hidden in a group.
    groups = {
        name: [key for key in keys_read_by(production, registry) if key != "pdfs"]
        for name, (production, _) in _GROUPS.items()
    }
    group_rows = [(f"**{name}**", meaning, ", ".join(groups[name])) for name, (_, meaning) in _GROUPS.items()]
    parts += [
        "## Actions",
        "A name in bold stands for a group of keys that many actions take together. In a column's name, capitals "
        "stand for a name or a number.",
        _markdown_table(("Group", "Meaning", "Keys"), group_rows),
    ]
    for title, names in _action_sections(registry).items():
        rows = [
            (name, _with_columns(registry.actions[name]), _grouped(list(keys_read_by(name, registry)), groups))
            for name in names
        ]
        parts += [f"### {title}", _markdown_table(("Action", "Result", "Keys"), _with_code_names(rows))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    from partonlab.run.tasks import REGISTRY

    print(reference_page(REGISTRY), end="")
