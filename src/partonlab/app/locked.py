"""The outcomes of searches as files of the archive, and back."""

import io
import json
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from partonlab.app.archive import Archive
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import sha256
from partonlab.report.text import as_file_name, first_free
from partonlab.sets.ledger import Search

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


def distinct(searches: Sequence[Search]) -> list[Search]:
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
    """The lockfile's entries, and their files by name within `input/`."""
    entries = []
    files = {}
    taken: set[str] = set()
    for search in distinct(searches):
        folder = first_free(as_file_name(search.subject["set"]) or "set", lambda name: name.lower() in taken)
        taken.add(folder.lower())
        arrays = {}
        for key, values in sorted(search.outcome.items()):
            name = first_free(f"searches/{folder}/{as_file_name(key)}", lambda stem: f"{stem}.npy" in files) + ".npy"
            files[name] = _npy(values)
            arrays[key] = {"file": name, "sha256": sha256(files[name])}
        entries.append(search.subject | {"outcome": arrays})
    return entries, files


def locked_searches(archive: Archive) -> tuple[Search, ...]:
    """What an archive's searches found. Whether each suits its set is checked when that set is made."""
    searches = []
    try:
        for entry in archive.lock["searches"]:
            subject = {key: entry[key] for key in ("set", "method", "options", "sources")}
            outcome = {}
            for key, stored in entry["outcome"].items():
                content = archive.required(stored["file"])
                if sha256(content) != stored["sha256"]:
                    raise InputError(f"input/{stored['file']} in {archive.path} was changed after its run.")
                outcome[str(key)] = _array(content)
            searches.append(Search(subject, outcome))
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        raise InputError(f"The locked searches in {archive.path} are damaged.") from None
    return tuple(searches)
