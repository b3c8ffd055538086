"""Whether a rerun reproduced each result."""

import csv
import io
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partonlab.app.archive import Archive, set_summary_name
from partonlab.arrays import Array
from partonlab.files import sha256

# Two numbers are equal within rounding if they differ by this part of their size, plus that of those around them.
_RELATIVE, _OF_COLUMN = 1e-6, 1e-9


@dataclass(frozen=True)
class Verdict:
    name: str
    reproduced: bool
    text: str


def _numbers(cells: list[str]) -> Array | None:
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def _surroundings(values: Array, size: Array) -> Array | float:
    """A column that changes sign has one scale. One that does not may fall steeply, so there neighbours set it."""
    if values.min() < 0 < values.max():
        return float(size.max())
    return np.asarray(sliding_window_view(np.pad(size, 1), 3).max(axis=1))


def compare_tables(old: bytes, new: bytes, slack: float = 1) -> tuple[bool, str]:
    """Columns that a later version has added do not count."""
    (old_names, *old_rows), (new_names, *new_rows) = (
        list(csv.reader(io.StringIO(table.decode(errors="replace")))) or [[]] for table in (old, new)
    )
    if len(old_rows) != len(new_rows):
        return False, f"different: {len(new_rows)} rows, not {len(old_rows)}"
    worst, message, unmatched = 0.0, "", list(new_names)
    for position, name in enumerate(old_names):
        if name not in unmatched:
            return False, f"different: there is no column '{name}'"
        match = unmatched.index(name)
        unmatched[match] = None  # type: ignore[call-overload]
        before, after = [row[position] for row in old_rows], [row[match] for row in new_rows]
        a, b = _numbers(before), _numbers(after)
        if before == after:
            continue
        if a is None or b is None or not np.array_equal(np.isfinite(a), np.isfinite(b)):
            row = next(
                row
                for row in range(len(before))
                if before[row] != after[row] and (a is None or b is None or np.isfinite(a[row]) != np.isfinite(b[row]))
            )
            return False, f"different: row {row + 1} of '{name}' is '{after[row]}', not '{before[row]}'"
        a, b = (np.nan_to_num(values, posinf=0, neginf=0) for values in (a, b))
        size = np.maximum(np.abs(a), np.abs(b))
        excess = np.abs(a - b) / (_RELATIVE * size + _OF_COLUMN * _surroundings(a, size) + np.finfo(float).tiny)
        if excess.max() > worst:
            row, worst = int(excess.argmax()), float(excess.max())
            change = abs(a[row] - b[row])
            message = f"by {change:.2g} ({change / size[row]:.2g} relative) in row {row + 1} of '{name}'"
    return (True, "equal within rounding") if worst <= slack else (False, f"different {message}")


def judge(archived: Archive, rerun: Archive) -> list[Verdict]:
    # Only toys can differ by now. Fitted on another processor, they are themselves equal only to nine digits.
    slack = 1 if archived.lock["inputs"] == rerun.lock["inputs"] else 100
    verdicts = []
    for name, checksum in archived.lock["results"].items():
        is_set = str(name).startswith("sets/")
        table = f"input/{set_summary_name(name.removeprefix('sets/'))}" if is_set else name
        old = archived.files.get(table)
        if name not in rerun.lock["results"]:
            verdict = False, "not produced"
        elif not is_set and old is not None and sha256(old) != checksum:
            same = rerun.lock["results"][name] == checksum
            verdict = (
                False,
                "the archived file was edited after its run, which the rerun "
                f"{'reproduces' if same else 'differs from'}",
            )
        elif rerun.lock["results"][name] == checksum:
            verdict = True, "identical"
        elif old is None:
            verdict = False, "different, and the archived file is missing, so by how much is unknown"
        else:
            verdict = compare_tables(old, rerun.files[table], slack)
        verdicts.append(Verdict(str(name), *verdict))
    return verdicts
