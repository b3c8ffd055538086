"""The block of YAML with which a pandoc template may begin. It describes the page, and is no part of it."""

import itertools
import re

from partonlab.report.blocks import Block, Report

_BLOCK = re.compile(r"---[ \t]*\n(?=[\w-]+:)(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELDS = ("title", "author", "date")


def _fields(text: str) -> dict[str, str] | None:
    """The title, author and date, as typed; None if the text is no YAML mapping."""
    import yaml

    try:
        mapping = yaml.load(text, yaml.BaseLoader)  # which makes only strings, lists and mappings
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(mapping, dict):
        return None
    found = {}
    for key in _FIELDS:
        value = mapping.get(key)
        entries = value if isinstance(value, list) else [value]
        found[key] = ", ".join(entry for entry in entries if isinstance(entry, str))
    return {key: value for key, value in found.items() if value}


def _with_text_joined(blocks: list[Block]) -> list[Block]:
    """A template arrives line by line, and a title block has several."""
    joined: list[Block] = []
    for is_text, run in itertools.groupby(blocks, lambda block: isinstance(block, str)):
        parts = list(run)
        joined += ["".join(map(str, parts))] if is_text else parts
    return joined


def report_of(meta: dict[str, str], blocks: list[Block]) -> Report:
    """The report with these blocks. A template's own title, author and date serve where `meta` has none."""
    meta = dict(meta)
    body = []
    for block in _with_text_joined(blocks):
        match = _BLOCK.match(block) if isinstance(block, str) else None
        fields = _fields(match[1]) if match else None
        if match and fields is not None:
            meta |= {key: value for key, value in fields.items() if key not in meta}
            block = match.string[match.end() :]
        body.append(block)
    title = meta.pop("title", "partonlab report")
    return Report(title, list(meta.values()), body)
