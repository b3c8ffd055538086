"""The report."""

from collections.abc import Mapping
from typing import Any

from partonlab import parsers
from partonlab.engine.registry import Key
from partonlab.errors import MISSPELLING, InputError, place, suggestion
from partonlab.parsers import BadValue, list_of, same, seed_value

_META = ("title", "author", "date", "keywords", "description")


def _meta(value: Any) -> dict[str, str]:
    """Any entries, as text, but none that is a known one misspelled."""
    if not isinstance(value, Mapping):
        raise BadValue("a mapping such as {title: …, author: …}")
    for key in value:
        hint = suggestion(key, _META, MISSPELLING)
        if key not in _META and hint:
            raise InputError(f"Unknown key '{key}' in meta.{hint}", where=place(value, key))
    words = list_of("meta", parsers.text, 0)
    return {key: ", ".join(parsers.entry(value, key, words)) for key in value if value[key] not in (None, [], "")}


def _carried(value: Any) -> bool | list[str]:
    return value if isinstance(value, bool) else list_of("carry", parsers.text, 0)(value)


KEYS = {
    "meta": Key(f"The report's {', '.join(_META)}.", _meta, {}),
    "template": Key(
        "A Markdown template. By default correlations.md for `pairs`, or else measurements.md for `measurements`, "
        "update.md for an updated set, and comparison.md for other `pdfs`.",
        parsers.text,
    ),
    "template_text": Key("A template written in place.", parsers.text),
    "actions_": Key("What to run. By default the main report, `report(main=True)`.", same),
    "main": Key("validphys's argument of `report`. Every report goes into index.html.", parsers.boolean, True),
    "mathjax": Key("validphys's argument of `report`. Mathematics always renders, as MathML.", parsers.boolean, False),
    "carry": Key(
        "The inputs and `-x` modules that travel in the archive, by name; true for all that are small texts.",
        _carried,
        False,
        top_level_only=True,
    ),
    "seed": Key("Of every random draw.", seed_value, 0),
}
