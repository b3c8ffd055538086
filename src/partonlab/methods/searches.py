"""The outcome of a search: the members, weights or directions that an optimiser chose.

Searches give other answers on other processors. So an archive locks their outcomes, as a package lockfile locks a
resolution, and a rerun takes them from there.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Weights
from partonlab.sets.derived import DerivedSet
from partonlab.sets.locks import Locks, Search, note_definition
from partonlab.sets.window import Limit

# --- Checking an outcome that an archive locked. The archive may be damaged, or a stranger's.


# No search stretches a direction this far. Beyond it a set would claim an uncertainty that its prior does not have.
_LONGEST_DIRECTION = 4.0
_ROUNDING = 1e-6


class LockedOutcome(dict[str, Array]):
    """An outcome that its search could have given. Making one from any other raises InputError."""

    def __init__(self, arrays: Mapping[str, Array], definition: Definition) -> None:
        super().__init__({key: values.copy() for key, values in arrays.items()})
        self._definition = definition
        for key, values in self.items():
            self._require(bool(np.isfinite(values).all()), f"its {key} are not all finite")
        if definition.method.traits.is_selection:
            self._check_selection()
        if "directions" in self:
            self._check_directions()

    def __missing__(self, key: str) -> NoReturn:
        self._refuse(f"it has no {key}")

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"The archive's locked search for {self._definition.name} is damaged: {problem}.")

    def _require(self, condition: bool, problem: str) -> None:
        if not condition:
            self._refuse(problem)

    def _check_size(self, count: int, what: str) -> None:
        size = self._definition.options.get("size")
        self._require(count > 0 and count <= (size or count), f"it has {count} {what} for a size of {size}")
        is_fixed = size is not None and self._definition.options.get("tolerance") is None
        self._require(count == size or not is_fixed, f"it has {count} {what}, not {size}")

    def _check_positions(self, key: str, among: int) -> None:
        positions = self[key]
        self._require(positions.ndim == 1 and positions.dtype.kind in "iu", f"its {key} are not a list of integers")
        self._require(bool(np.all((positions >= 0) & (positions < among))), f"its {key} are not all below {among}")

    def _check_selection(self) -> None:
        available = self._definition.sources[0].errors.count
        self._check_positions("replicas", available)
        chosen = self["replicas"]
        self._check_size(len(chosen), "replicas")
        self._require(len(np.unique(chosen)) == len(chosen), "it has a replica twice")
        if "clusters" in self:
            self._check_positions("clusters", len(chosen))
            self._require(len(self["clusters"]) == available, "it does not give each replica a cluster")

        kind = self._definition.method.traits.weights
        self._require(kind is not Weights.NEVER or "weights" not in self, "the method gives no weights")
        if kind is Weights.ALWAYS or "weights" in self:
            weights = self["weights"]
            self._require(weights.shape == chosen.shape, "it does not give each replica a weight")
            are_probabilities = weights.min() >= 0 and abs(weights.sum() - 1) < _ROUNDING
            self._require(are_probabilities, "its weights are negative or do not sum to one")

    def _check_directions(self) -> None:
        directions = self["directions"]  # [eigenvector, deviation of the prior]
        prior = self._definition.sources[0]
        deviations = len(prior.errors.deviations(np.zeros((prior.members, 1))))
        is_matrix = directions.ndim == 2 and directions.shape[1] == deviations
        self._require(is_matrix, f"its directions do not have the {deviations} components of {prior.name}")
        self._check_size(len(directions), "directions")
        stretch = np.linalg.norm(directions, 2)  # the largest singular value
        self._require(bool(stretch <= _LONGEST_DIRECTION), f"its directions stretch σ by {stretch:.3g}")


# --- Making a search, or taking its outcome from an archive.

Outcome: TypeAlias = dict[str, Array]

# The searches that this process has made, by run, until the run collects them. They are not kept with its locks, of
# which a dask worker has only copies.
_uncollected: dict[str, list[Search]] = {}


def outcome_of(definition: Definition, search: Callable[[Definition], Outcome]) -> Outcome:
    """Every search goes through here. All else about a set follows from its outcome by plain algebra."""
    note_definition(definition)
    outcome = _locked_outcome(definition)
    was_locked = outcome is not None
    if outcome is None:
        # BLAS rounds differently for other layouts in memory, so it gets the one that an archive gives back.
        outcome = {key: np.array(values, order="C") for key, values in search(definition).items()}
    if definition.locks.run:
        found = Search(subject_of(definition), dict(outcome), was_locked)
        _uncollected.setdefault(definition.locks.run, []).append(found)
    return outcome


def collect_searches(locks: Locks) -> list[Search]:
    """Those that this process has made for a run since it was last asked."""
    return _uncollected.pop(locks.run, [])


def subject_of(definition: Definition) -> dict[str, Any]:
    """What identifies a search in an archive."""
    return {
        "set": definition.name,
        "method": definition.method.name,
        "options": {key: _plain(value) for key, value in sorted(definition.options.items())},
        "sources": [_plain(pdf) for pdf in definition.sources],
    }


def _plain(value: Any) -> Any:
    """A value as YAML can hold it, the same on every machine."""
    if isinstance(value, DerivedSet):
        return subject_of(value.definition)
    if isinstance(value, PdfSet):
        return value.files.request if value.files else value.name
    if isinstance(value, Limit):
        return _plain(value.value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    names = [str(getattr(value, attribute)) for attribute in ("name", "label") if hasattr(value, attribute)]
    return ": ".join(dict.fromkeys(names)) or type(value).__name__


def _agrees(archived: Any, present: Any) -> bool:
    """Whether two subjects are the same, but for options that the archived one does not name."""
    if isinstance(archived, dict) and isinstance(present, dict):
        return all(key in present and _agrees(value, present[key]) for key, value in archived.items())
    if isinstance(archived, list) and isinstance(present, list):
        return len(archived) == len(present) and all(map(_agrees, archived, present))
    return bool(archived == present)


def _locked_outcome(definition: Definition) -> Outcome | None:
    """The archive's outcome, if it has one."""
    if not definition.locks.searches:
        return None
    subject = subject_of(definition)
    matches = [search for search in definition.locks.searches if _agrees(search.subject, subject)]
    search = max(matches, key=lambda search: search.subject == subject, default=None)
    return LockedOutcome(search.outcome, definition) if search else None
