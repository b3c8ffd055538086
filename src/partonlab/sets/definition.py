"""How a set is derived from others: by which method, from which sources, with which options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Protocol

import numpy as np

from partonlab.seeds import generator
from partonlab.sets.base import PdfSet
from partonlab.sets.locks import Locks, current_locks
from partonlab.sets.window import Limit


class Weights(Enum):
    """Whether the replicas that a method gives have weights."""

    NEVER = auto()
    ALWAYS = auto()
    IF_A_SOURCE_HAS = auto()
    IF_THE_FIRST_SOURCE_HAS = auto()


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What kind of set a method gives. No trait has a default, so a new method cannot inherit a wrong one."""

    kind: str | None  # "replicas" or "symmhessian"; None for the kind of the first source
    weights: Weights
    is_selection: bool  # each replica is one of its source's
    is_linear: bool  # each member is one combination of the sources' members, at every flavour, x and Q
    is_correlated: bool  # it combines paired replicas, and so underestimates the uncertainty
    unwritable_because: str | None  # None if the set can be written for LHAPDF


@dataclass(frozen=True)
class Operation:
    """The key that introduces a derived set in a runcard, and how many sets it takes."""

    name: str
    fewest_sources: int
    most_sources: int
    # An option whose value is lists of further sets. They join the sources, and the method gets their positions.
    option_with_sets: str | None = None


class Derivation(Protocol):
    """What a set knows of the method that made it. The methods themselves are in `partonlab.methods`."""

    name: str
    operation: Operation
    revision: int
    traits: Traits
    is_specialised: bool

    def describe(self, definition: "Definition") -> str: ...

    def header_keys(self, pdf: Any) -> dict[str, Any]: ...

    def notices(self, pdf: Any) -> list[str]: ...


@dataclass(frozen=True)
class Definition:
    """An entry of the runcard's `sets`, with every default filled in."""

    name: str
    method: Derivation
    sources: tuple[PdfSet, ...]
    options: Mapping[str, Any]
    locks: Locks = field(default_factory=current_locks, compare=False, repr=False)

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def changed(self, **options: Any) -> "Definition":
        return replace(self, options={**self.options, **options})

    def random(self, *purpose: object) -> np.random.Generator:
        """Draws that depend on the seed, the method's name and the sources, and on no path or label."""
        identities = [pdf.identity for pdf in self.sources]
        return generator(self["seed"], self.method.name, identities, *purpose)

    def settings(self, attribute: str) -> list[tuple[str, Any]]:
        """The options as plain values, with each flavour or observable replaced by one of its attributes."""

        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [plain(item) for item in value]
            if isinstance(value, Limit):
                return f"{value.value:g} by default" if value.is_default else value.value
            return getattr(value, attribute, getattr(value, "name", value))

        return [(key, plain(value)) for key, value in sorted(self.options.items()) if value not in (None, (), [])]

    def __str__(self) -> str:
        settings = [("method", self.method.name), *self.settings("name")]
        listed = "; ".join(f"{key}: {value}" for key, value in settings)
        sources = ", ".join(pdf.name for pdf in self.sources)
        return f"{self.name} = {self.method.operation.name} {sources} ({listed})"
