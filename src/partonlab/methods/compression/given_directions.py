"""Hessian sets along directions that are known already, such as the twin of a weighted set."""

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.base import COMPRESS, LinearMethod
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import LinearSet, Recipe

# Written into the twin's header, where a later run recognises it.
TWIN_METHOD = "same mean and covariance"


class _GivenDirections(LinearMethod):
    """No runcard can name it, so it is not in the registry."""

    operation = COMPRESS
    revision = 1
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )

    def __init__(self, name: str, directions: Array) -> None:
        self.name = name
        self.options = {}
        self._directions = directions
        super().__init__()

    def describe(self, definition: Definition) -> str:
        return f"A symmetric Hessian form of {definition.sources[0].name} ({self.name})"

    def known_size(self, definition: Definition) -> int:
        return len(self._directions)

    def recipe(self, definition: Definition) -> Recipe:
        return Recipe.eigenvectors(definition.sources[0], self._directions)


def along_directions(name: str, prior: PdfSet, directions: Array, method_name: str) -> LinearSet:
    """A symmetric Hessian set, from `directions` [eigenvector, deviation of the prior]."""
    method = _GivenDirections(method_name, directions)
    pdf = method.build(Definition(name, method, (prior,), {}))
    pdf.fingerprint = digest(pdf.fingerprint, directions.tobytes())
    return pdf


def hessian_twin(pdf: PdfSet) -> PdfSet:
    """A symmetric Hessian set with exactly the mean and covariance of a weighted set.

    The deviations sum to zero along √w. The Householder reflection 1 − nnᵀ/n₀, with n = √w + e₀, has −√w as its first
    row, so its other rows are orthonormal directions that span all the rest.
    """
    normal = np.sqrt(pdf.errors.probabilities)
    normal[0] += 1
    reflection = np.eye(len(normal)) - np.outer(normal, normal) / normal[0]
    return along_directions(f"{pdf.name}_hessian", pdf, reflection[1:], TWIN_METHOD)
