"""Help on keys and actions, read from the code. docs/reference.md is the same text."""

import inspect
import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from partonlab.config.extensions import methods_for
from partonlab.engine.registry import REQUIRED, Registry, collect
from partonlab.errors import InputError, did_you_mean
from partonlab.methods.base import Default

Row = tuple[str, ...]


def _default(value: Any) -> str:
    return "" if value is REQUIRED or value in (None, [], {}) else json.dumps(value).replace('"', "")


def _summary(function: Any) -> str:
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())


def keys_of(name: str, registry: Registry) -> list[str]:
    """The keys that an action reads, itself or through what it depends on."""
    function = registry.actions.get(name) or registry.productions.get(name)
    if function is None:
        return [] if name == "scope" else [name]
    if isinstance(function, collect):
        elements = [registry.keys[loop].element for loop in function.fuzzyspec if loop in registry.keys]
        inner = keys_of(function.name, registry)
        return [*function.fuzzyspec, *(key for key in inner if key not in elements)]
    asked = *getattr(function, "reads", ()), *inspect.signature(function).parameters
    return list(dict.fromkeys(key for parameter in asked for key in keys_of(parameter, registry)))


def _key_rows(registry: Registry, names: list[str]) -> list[Row]:
    keys = registry.keys
    return [(name, keys[name].doc, _default(keys[name].default)) if name in keys else (name, "", "") for name in names]


def _sections(registry: Registry) -> Iterator[tuple[str, list[str]]]:
    functions = {name: action for name, action in registry.actions.items() if not isinstance(action, collect)}
    for _, names in groupby(functions, lambda name: functions[name].__module__):
        first, *rest = names
        module = inspect.unwrap(functions[first]).__globals__
        yield (module.get("__doc__") or module["__name__"]).splitlines()[0].rstrip("."), [first, *rest]


def _option_rows(method: Any) -> list[Row]:
    return [
        (name, option.doc, option.default.value if isinstance(option.default, Default) else _default(option.default))
        for name, option in method.options.items()
    ]


def _method_title(method: Any) -> str:
    return f"{method.operation.name}, method: {method.name}"


def _listing(rows: Sequence[Row]) -> str:
    return "\n".join(
        textwrap.fill(
            f"{name:<34} {doc}" + (f" Default: {default}." if default else ""),
            110,
            initial_indent="  ",
            subsequent_indent=" " * 37,
        )
        for name, doc, default in rows
    )


def terminal_help(topic: str, registry: Registry) -> str:
    """What `partonlab --help TOPIC` prints."""
    topic = registry.canonical(topic)
    if topic in ("config", "keys"):
        return f"Runcard keys\n{_listing(_key_rows(registry, list(registry.keys)))}"
    if topic == "actions":
        return "\n\n".join(
            f"{title}\n{_listing([(name, _summary(registry.actions[name]), '') for name in names])}"
            for title, names in _sections(registry)
        )
    if topic == "sets":
        methods = [
            f"{_method_title(method)}\n{_summary(method)}\n{_listing(_option_rows(method))}"
            for method in methods_for(registry)
        ]
        return "\n\n".join(["Derived sets. The first method of each operation is its default.", *methods])
    if topic in registry.keys:
        return _listing(_key_rows(registry, [topic]))
    if topic in registry.actions:
        keys = _listing(_key_rows(registry, keys_of(topic, registry)))
        return f"{topic}\n\n{inspect.getdoc(registry.actions[topic]) or ''}\n\nKeys\n{keys}"
    raise InputError(
        f"There is no help on '{topic}'.{did_you_mean(topic, ['config', 'actions', *registry.keys, *registry.actions])}"
    )


def _markdown_table(header: Row, rows: list[Row]) -> str:
    lines = [header, ("---",) * len(header), *((f"`{name}`", *rest) for name, *rest in rows)]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def reference_page(registry: Registry) -> str:
    """docs/reference.md."""
    parts = [
        "# Keys and actions",
        "Generated from the code by `make docs`. `partonlab --help NAME` shows any one entry.",
        "## Keys",
        _markdown_table(("Key", "Meaning", "Default"), _key_rows(registry, list(registry.keys))),
        "## Derived sets",
        "The first method of each operation is its default. Every derived set also takes a `label`.",
    ]
    for method in methods_for(registry):
        options = _markdown_table(("Option", "Meaning", "Default"), _option_rows(method))
        parts += [f"### `{_method_title(method)}`", _summary(method), options]
    parts.append("## Actions")
    for title, names in _sections(registry):
        rows: list[Row] = [
            (name, _summary(registry.actions[name]), ", ".join(keys_of(name, registry))) for name in names
        ]
        parts += [f"### {title}", _markdown_table(("Action", "Result", "Keys"), rows)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    from partonlab.app.application import REGISTRY

    print(reference_page(REGISTRY), end="")
