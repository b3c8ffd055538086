"""Real predictions for many trial sets, with one pass over the prior's files."""

from collections.abc import Iterator, Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression.given_directions import along_directions
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.derived import LinearSet, Recipe

_KEPT_BYTES = 400_000_000  # a scan that does not fit is repeated instead


class _Remembering(LinearSet):
    """The same set as `pdf`, but it keeps what it is asked for. An observable asks for the same points every time."""

    def __init__(self, pdf: LinearSet) -> None:
        super().__init__(pdf.definition, pdf.size, lambda _: pdf.recipe)
        self.fingerprint = pdf.fingerprint
        self._pdf = pdf
        self._scans: dict[tuple[object, ...], list[Array]] = {}
        self._couplings: Couplings | None = None
        self._room = _KEPT_BYTES

    @property
    def recipe(self) -> Recipe:
        return self._pdf.recipe

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        key = (tuple(codes), extrapolate, *((x.tobytes(), q) for x, q in requests))
        if key not in self._scans:
            size = 8 * self.members * len(codes) * sum(len(x) for x, _ in requests)
            if size > self._room:
                return self._pdf.scan(codes, requests, extrapolate)
            self._room -= size
            self._scans[key] = list(self._pdf.scan(codes, requests, extrapolate))
        return iter(self._scans[key])

    def couplings(self) -> Couplings:
        if self._couplings is None:
            self._couplings = self._pdf.couplings()
        return self._couplings


class Trials:
    """Hessian sets whose directions lie within `space` [component, deviation of the prior], which is orthonormal.

    The set along all of `space` has few members, so its values fit in memory, and each trial is a matrix over them.
    """

    def __init__(self, prior: PdfSet, space: Array, observables: Sequence[Observable], extrapolate: bool) -> None:
        self._space = space
        self._observables = observables
        self._extrapolate = extrapolate
        self._pool = _Remembering(along_directions(f"{prior.name}_pool", prior, space, "trial"))

    def predictions(self, directions: Array) -> Array:
        """[member 0 and each eigenvector, bin] of the set along `directions` [eigenvector, deviation of the prior]."""
        trial = along_directions(f"{self._pool.name}_trial", self._pool, directions @ self._space.T, "trial")
        values = np.hstack([observable.values(trial, self._extrapolate) for observable in self._observables])
        return values[: len(directions) + 1]
