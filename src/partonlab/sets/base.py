"""What every set offers, whether it is read from files or derived from other sets."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.labels import Labelled
from partonlab.seeds import digest
from partonlab.sets.coupling import Couplings
from partonlab.sets.fits.provenance import Provenance
from partonlab.sets.lhapdf.info import Info, word
from partonlab.sets.lhapdf.interpolation import Domain, Layout
from partonlab.statistics.uncertainty import ErrorModel

Request: TypeAlias = tuple[Array, float]  # x values, and one Q in GeV


def sum_matrix(sums: Sequence[Sequence[int]]) -> tuple[list[int], Array]:
    """The flavour codes in these sums, and how often each sum holds each, as [sum, code]."""
    codes = sorted({code for terms in sums for code in terms})
    return codes, np.array([[list(terms).count(code) for code in codes] for terms in sums], dtype=float)


class PdfSet(Labelled, ABC):
    """A light handle. Its attributes are known at once; its methods and properties may do heavy work."""

    fingerprint: str  # equal only for sets with equal values: what is remembered about a set goes by it
    identity: str  # seeds random draws, so it is free of paths and labels
    kind: str  # as in ErrorModel
    size: int | None  # ErrorModel.count, unless it takes heavy work to know
    info: Info
    domain: Domain
    flavours: tuple[int, ...]
    provenance: Provenance | None = None
    sources: tuple["PdfSet", ...] = ()
    files: InputFiles | None = None
    listed_replicas: Array | None = None  # the data replica of each member, if the runcard lists them
    has_other_interpolator = False
    kind_unknown_because = "it has no ErrorType that LHAPDF knows"

    @property
    @abstractmethod
    def errors(self) -> ErrorModel:
        """How its members express an uncertainty."""

    @property
    def is_weighted(self) -> bool:
        """Whether its replicas have weights. Unlike `errors`, this takes no heavy work."""
        return self.errors.weights is not None

    @property
    def members(self) -> int:
        """How many members it has, member 0 included."""
        return self.errors.members

    @property
    def variations(self) -> tuple[str, ...]:
        """As in ErrorModel, but with no heavy work."""
        return self.errors.variations

    @property
    def is_clipped(self) -> bool:
        """Whether ForcePositive acts on any member after interpolation."""
        return False

    def clipped_on_knots(self) -> "PdfSet":
        """The set with ForcePositive applied before interpolation, so that combinations of members can be written."""
        return self

    @property
    def extrapolator(self) -> str:
        """How its tables are continued outside their range: LHAPDF's `continuation`, `nearest` or `error`."""
        return word(self.info, "Extrapolator", "continuation")

    def linear_combination(self) -> tuple[Sequence["PdfSet"], Any] | None:
        """Sets, and the matrix [member, member of each in turn] that gives this set from them at every point."""
        return None

    def notices(self) -> list[str]:
        """Sentences about oddities of its files, which every page that uses the set must show."""
        return []

    @abstractmethod
    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        """x·f as [member, flavour, x] for each request in turn, with as few passes over the files as fit in memory."""

    def scan_sums(
        self, sums: Sequence[Sequence[int]], requests: Sequence[Request], extrapolate: bool = False
    ) -> Iterator[Array]:
        """Sums of x·f as [member, sum, x], each over the codes listed for it. This is faster than summing a `scan`."""
        codes, matrix = sum_matrix(sums)
        return (matrix @ values for values in self.scan(codes, requests, extrapolate))

    @abstractmethod
    def couplings(self) -> Couplings:
        """Each member's table of α_s."""

    def own_layouts(self) -> list[Layout]:
        """The knots of its members, if it has tables of its own."""
        return []

    def values(self, codes: Sequence[int], x: Array, q: float, extrapolate: bool = False) -> Array:
        """x·f as [member, flavour, x] at one scale. For several scales, `scan` is faster."""
        return next(self.scan(codes, [(x, q)], extrapolate))

    def xfxQ(self, codes: Any, x: Any, Q: Any, extrapolate: bool = False) -> Array:
        """x·f as [member, point], for PDG codes, x and Q in GeV that broadcast to [point]."""
        from partonlab.sets.scattered import xfxq  # which builds on this module

        return xfxq(self, codes, x, Q, extrapolate)

    def alphas(self, scales: Sequence[float], extrapolate: bool = True) -> Array:
        """α_s as [member, scale]. Outside its table it has LHAPDF's values or, without `extrapolate`, is refused."""
        couplings = self.couplings()
        if not extrapolate:
            couplings.require(self.name, scales)
        return couplings.at(scales)

    def data_replicas(self) -> Array | None:
        """The data replica that each replica was fitted to, if the runcard or the set itself says."""
        return self.recorded_replicas() if self.listed_replicas is None else self.listed_replicas

    def recorded_replicas(self) -> Array | None:
        """The same, as far as the set itself says."""
        return None

    def with_data_replicas(self, numbers: Sequence[int]) -> "PdfSet":
        """The same set, whose replicas were fitted to these data replicas."""
        if self.kind != "replicas" or len(numbers) != self.errors.count:
            has = f"has {self.errors.count}, without member 0" if self.kind == "replicas" else "is no Monte Carlo set"
            raise InputError(
                f"`data_replicas` needs a number for each replica. It has {len(numbers)}, and {self.name} {has}."
            )
        repeated = [number for number, count in Counter(numbers).items() if count > 1]
        if repeated:
            raise InputError(f"`data_replicas` has {repeated[0]} more than once, so it cannot tell which to pair.")
        listed = copy.copy(self)
        listed.listed_replicas = np.array(numbers)
        listed.fingerprint = digest(self.fingerprint, list(numbers))
        return listed

    def ancestry(self) -> Iterator["PdfSet"]:
        """This set and, once each, all that it is made from."""
        seen = set()
        pending: list[PdfSet] = [self]
        while pending:
            pdf = pending.pop()
            if (pdf.fingerprint, pdf.name) not in seen:
                seen.add((pdf.fingerprint, pdf.name))
                pending += reversed(pdf.sources)
                yield pdf

    @property
    def is_toy(self) -> bool:
        """Whether it is a toy fit, or is made from one."""
        return any(str(pdf.info.get("Toy")).lower() == "true" for pdf in self.ancestry())

    def require_uncertainty(self) -> None:
        """Refuse a set from which no σ can be computed."""
        if self.kind == "unknown":
            raise InputError(f"{self.name} has no uncertainty: {self.kind_unknown_because}.", "pdf")
        fewest = 2 if self.kind == "replicas" else 1
        if self.size is not None and self.size < fewest:
            raise InputError(f"{self.name} has no uncertainty: it has too few members.", "pdf")

    def require_partons(self, purpose: str) -> None:
        """Refuse a set of structure functions or the like for `purpose`, such as "a sum rule"."""
        if not any(abs(code) <= 6 or code in (21, 22) for code in self.flavours):
            codes = ", ".join(map(str, self.flavours))
            message = f"{self.name} holds no partons, only the codes {codes}, so it cannot give {purpose}."
            raise InputError(message, "pdf")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
