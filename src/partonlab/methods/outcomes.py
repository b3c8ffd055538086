"""Checking an outcome that an archive locked. The archive may be damaged, or a stranger's."""

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.definition import Definition, Weights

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
