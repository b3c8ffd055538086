"""A set of which only the error type is known. That is enough for tables of its members' predictions."""

import math
from collections.abc import Iterator, Sequence
from typing import NoReturn

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.coupling import Couplings
from partonlab.sets.lhapdf.info import error_model
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.statistics.uncertainty import ErrorModel

ERROR_TYPES = [f"{core}{more}" for core in ("replicas", "symmhessian", "hessian") for more in ("", "+as")]


class DeclaredSet(PdfSet):
    """`members` counts member 0 and any α_s members, as NumMembers does."""

    def __init__(self, error_type: str, members: int, confidence_level: float | None) -> None:
        self.info = {"ErrorType": error_type} | ({"ErrorConfLevel": confidence_level} if confidence_level else {})
        self._errors = error_model(self.info, members)
        if not self._errors.is_defined:
            raise InputError(f"A {error_type} set cannot have {members} members, counting member 0.")
        self.name = f"{error_type.replace('+', '_')}_{members}"
        self.label = f"the {error_type} set"
        self.fingerprint = self.identity = digest("declared", error_type, members, confidence_level)
        self.kind = self._errors.kind
        self.size = self._errors.count
        self.domain = Domain(0, 1, 0, math.inf)
        self.flavours = ()

    @property
    def errors(self) -> ErrorModel:
        return self._errors

    def _refuse(self) -> NoReturn:
        raise InputError("A set that is given by its `error_type` has no PDFs, and serves only for tables.", "pdf")

    def scan(self, codes: Sequence[int], requests: Sequence[Request], extrapolate: bool = False) -> Iterator[Array]:
        self._refuse()

    def couplings(self) -> Couplings:
        self._refuse()

    def require_partons(self, purpose: str) -> None:
        self._refuse()
