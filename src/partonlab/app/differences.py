"""What differs between two reports. Nothing is computed again, and no input is needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from partonlab.app.archive import RUNCARD, Archive, sample_name, set_summary_name
from partonlab.app.verdicts import wording
from partonlab.app.verdicts.prose import unmatched
from partonlab.app.verdicts.sizes import in_words, largest_change, with_names_of
from partonlab.app.verdicts.tables import Table, compare
from partonlab.engine.runcard import parse_yaml
from partonlab.files import joint_checksum
from partonlab.plots.pixels import visible_difference

ABSENT = "(not given)"
_SHOWN_CHECKSUM = 12  # digits


@dataclass(frozen=True)
class Setting:
    """Something that went into the two reports, and differs."""

    kind: str
    name: str
    first: str
    second: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.first} → {self.second}"


@dataclass(frozen=True)
class Result:
    """A result that differs."""

    name: str
    text: str
    size: float | None = None  # the largest change in units of the first report's error, if it has one
    tables: tuple[Table, Table] | None = None


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value within nested mappings, as text, by its keys joined with dots."""
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, _spelled(value)


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return " ".join(value.split()) if isinstance(value, str) else str(value).removesuffix(".0")


def _settings(archive: Archive) -> dict[str, dict[str, str]]:
    """All that went into a report, by kind and name."""
    lock = archive.lock
    texts = {name: archive.text(file) for name, file in lock["templates"].items()}
    return {
        "key": dict(_flattened(parse_yaml(archive.text(RUNCARD), RUNCARD))),
        "default": {name: _spelled(value) for name, value in lock["defaults"].items()},
        "template": {name: " ".join(text.split()) for name, text in texts.items()},
        "style": {name: " ".join(archive.text(name).split()) for name in lock["styles"]},
        "input": {entry["name"]: joint_checksum(entry["files"])[:_SHOWN_CHECKSUM] for entry in lock["inputs"]},
        "provider": dict.fromkeys(lock["providers"], "used"),
        "method": {name: f"revision {number}" for name, number in lock["methods"].items()},
        "version": {name: str(version) for name, version in lock["versions"].items()},
    }


def changed_settings(first: Archive, second: Archive) -> list[Setting]:
    """Keys, defaults, templates, styles, inputs, methods and versions."""
    old = _settings(first)
    new = _settings(second)
    found = []
    for kind in old:
        # Which defaults and methods are used follows from the keys, so only those that both used can differ.
        is_implied = kind in ("default", "method")
        for name in {**old[kind], **new[kind]}:
            before = old[kind].get(name, ABSENT)
            after = new[kind].get(name, ABSENT)
            if before == after or (is_implied and ABSENT in (before, after)):
                continue
            if kind == "key":
                before = _default_of(old, name) if before == ABSENT else before
                after = _default_of(new, name) if after == ABSENT else after
            found.append(Setting(kind, name, *wording.excerpts(before, after)))
    return found


def _default_of(settings: dict[str, dict[str, str]], key: str) -> str:
    return f"{settings['default'][key]} (the default)" if key in settings["default"] else ABSENT


def _numbers(archive: Archive, name: str) -> bytes | None:
    """A result's CSV file, or a set's summary."""
    if name.startswith("sets/"):
        return archive.file(f"input/{set_summary_name(name.removeprefix('sets/'))}")
    return archive.file(name)


def _changed_numbers(first: Archive, second: Archive, name: str) -> Result | None:
    old = _numbers(first, name)
    new = _numbers(second, name)
    if old is None or new is None:
        is_large = any(each.file(f"input/{sample_name(name)}") for each in (first, second))
        cause = ": it is too large for a page, so give the output folders" if is_large else ""
        return Result(name, f"different, by how much is not known{cause}")
    tables = (Table.read(old), Table.read(new))
    added = [column for column, count in tables[1].columns if (column, count) not in tables[0].columns]
    is_same, text = compare(*tables)
    if is_same:
        return Result(name, f"B adds the column '{added[0]}'", None, tables) if added else None
    largest = largest_change(tables[0], with_names_of(tables[1], tables[0]))
    if largest is None or largest[0] == 0:
        return Result(name, text, None, tables)
    return Result(name, in_words(largest), largest[0], tables)


def pictures_of(archive: Archive) -> dict[str, bytes]:
    """By the path of their PNG files."""
    return archive.mailed.page.pictures if archive.mailed else {}


def changed_results(first: Archive, second: Archive) -> list[Result]:
    """The largest change in units of its error first, then those that have no error, then what only one report has."""
    old = first.lock["results"]
    new = second.lock["results"]
    changed = [_changed_numbers(first, second, name) for name in old if new.get(name, old[name]) != old[name]]
    found = sorted(filter(None, changed), key=lambda result: -(result.size or 0))

    # Providers' own figures have no numbers.
    old_own, new_own = (
        {name: picture for name, picture in pictures_of(each).items() if f"{name[:-4]}.csv" not in each.lock["results"]}
        for each in (first, second)
    )
    for name in old_own:
        difference = visible_difference(old_own[name], new_own.get(name, old_own[name]))
        if difference:
            found.append(Result(name, f"different: {difference}"))
    in_first = old | old_own
    in_second = new | new_own
    found += [Result(name, "only in A") for name in in_first if name not in in_second]
    return found + [Result(name, "only in B") for name in in_second if name not in in_first]


def changed_prose(first: Archive, second: Archive) -> list[tuple[str, str]]:
    """The passages and captions of the two pages that differ. One that a page lacks is empty."""
    if first.mailed is None or second.mailed is None:
        return []
    old = first.mailed.page
    new = second.mailed.page
    pairs = [(a.text if a else "", b.text if b else "") for a, b in unmatched(old.passages, new.passages, 1)]
    captions = {exhibit.numbers_file: exhibit.caption for exhibit in new.exhibits}
    pairs += [(each.caption, captions.get(each.numbers_file, each.caption)) for each in old.exhibits]
    return [(before, after) for before, after in dict.fromkeys(pairs) if not wording.is_same(before, after)]
