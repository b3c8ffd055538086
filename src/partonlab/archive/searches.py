"""The outcomes of searches as files of the archive, and back."""

import io
import json
import logging
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from partonlab.archive.reading import Archive
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import sha256
from partonlab.report.text import as_file_name, first_free
from partonlab.sets.locks import Search

log = logging.getLogger(__name__)


def _npy(values: Array) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, values, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes) -> Array:
    """Plain numbers only, and no more of them than the file holds, whatever its header claims."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "biuf" or is_fortran:
        raise ValueError("not an array of numbers")
    return np.frombuffer(content, dtype, math.prod(shape), buffer.tell()).reshape(shape)


def _same(first: Search, second: Search) -> bool:
    if first.outcome.keys() != second.outcome.keys():
        return False
    return all(np.array_equal(values, second.outcome[key]) for key, values in first.outcome.items())


def _distinct(searches: Sequence[Search]) -> list[Search]:
    """Each search once, in an order that does not depend on which worker finished first."""
    by_subject: dict[str, list[Search]] = {}
    for search in searches:
        by_subject.setdefault(json.dumps(search.subject), []).append(search)
    found = []
    for _, (first, *repeats) in sorted(by_subject.items(), key=lambda item: item[0]):
        if all(_same(first, repeat) for repeat in repeats):
            found.append(first)
            continue
        log.warning(
            "Two searches for a set called %s gave different outcomes, so the archive locks neither. If they are "
            "different sets, name them under `sets`; if not, the dask workers round differently.",
            first.subject["set"],
        )
    return found


def pack_searches(searches: Sequence[Search]) -> tuple[list[dict[str, Any]], dict[str, bytes]]:
    """The lockfile's entries, and their files by path."""
    entries = []
    files = {}
    taken: set[str] = set()
    for search in _distinct(searches):
        folder = first_free(as_file_name(search.subject["set"]) or "set", lambda name: name.lower() in taken)
        taken.add(folder.lower())
        arrays = {}
        for key, values in sorted(search.outcome.items()):
            stem = first_free(f"searches/{folder}/{as_file_name(key)}", lambda stem: f"input/{stem}.npy" in files)
            content = files[f"input/{stem}.npy"] = _npy(values)
            arrays[key] = {"file": f"{stem}.npy", "sha256": sha256(content)}
        entries.append(search.subject | {"outcome": arrays})
    return entries, files


def _steps_before(subject: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The subjects of the derived sets that a search starts from, and of all that those are made from."""
    for source in subject["sources"]:
        if isinstance(source, dict):
            yield source
            yield from _steps_before(source)


def _outcome(archive: Archive, entry: dict[str, Any]) -> dict[str, Array]:
    outcome = {}
    for key, stored in entry["outcome"].items():
        path = f"input/{stored['file']}"
        content = archive.required(path)
        if sha256(content) != stored["sha256"]:
            raise InputError(f"{path} in {archive.path} was changed after its run.")
        outcome[str(key)] = _array(content)
    return outcome


def locked_searches(archive: Archive, revised_methods: Collection[str]) -> tuple[Search, ...]:
    """What an archive's searches found. Whether each suits its set is checked when that set is made.

    A better search is no reason to drop an outcome. But a revised method that is not locked itself gives another set,
    and among the members of that the archived choices mean nothing.
    """
    entries = archive.lock["searches"]
    searches = []
    try:
        subjects = [{key: entry[key] for key in ("set", "method", "options", "sources")} for entry in entries]
        for subject, entry in zip(subjects, entries, strict=True):
            unlocked = {step["method"] for step in _steps_before(subject) if step not in subjects}
            if unlocked.isdisjoint(revised_methods):
                searches.append(Search(subject, _outcome(archive, entry)))
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"The locked searches in {archive.path} are damaged.") from None
    return tuple(searches)
