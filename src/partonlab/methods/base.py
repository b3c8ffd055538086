"""A method: one way to derive a set from others. docs/providers.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from partonlab import limits, parsers
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Operation, Traits
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe
from partonlab.sets.window import Limit

SAMPLE = Operation("sample", 1, 1)
COMBINE = Operation("combine", 2, limits.SOURCES)
COMPRESS = Operation("compress", 1, 1)
BUNDLE = Operation("bundle", 1, 1, option_with_sets="alphas")
UPDATE = Operation("update", 1, 1)
OPERATIONS = {operation.name: operation for operation in (SAMPLE, COMBINE, COMPRESS, BUNDLE, UPDATE)}

_DECLARATIONS = ("name", "operation", "revision", "traits", "options")


class Default(Enum):
    """In place of an option's default value."""

    REQUIRED = "required"
    FROM_RUNCARD = "the runcard's"  # the top-level key of the same name


@dataclass(frozen=True)
class Option:
    """A key within the definition of a derived set."""

    doc: str
    # None if it is written like the runcard's key of the same name, and opened like it.
    parse: parsers.Parser | None
    default: Any
    # An end of a range, or a scale. The method gets a Limit, which moves into the source's range unless it was given.
    is_limit: bool = False


class Method(ABC):
    """A subclass declares the five attributes below. The first paragraph of its docstring is its help."""

    name: str  # as runcards spell it. It seeds the method's random draws, so it never changes
    operation: Operation
    revision: int  # raised whenever the same definition comes to give another set
    traits: Traits
    options: Mapping[str, Option]
    is_specialised = False  # its sets are valid only for their `observables`

    def __init__(self) -> None:
        for attribute in _DECLARATIONS:
            if not hasattr(self, attribute):
                raise InputError(f"The method {type(self).__name__} must declare `{attribute}`.")

    def default_options(self) -> dict[str, Any]:
        """The options that have a default of their own, for a method that builds on this one."""
        return {
            name: Limit(option.default, is_default=True) if option.is_limit else option.default
            for name, option in self.options.items()
            if not isinstance(option.default, Default)
        }

    @abstractmethod
    def build(self, definition: Definition) -> DerivedSet:
        """Refuse what can be refused without heavy work, and give the set. It computes nothing until it is used."""

    def describe(self, definition: Definition) -> str:
        """What the set is, as a person would put it in SetDesc. It has no full stop, and no count of members."""
        return f"Made from {listed(definition.sources)} by the method {self.name}"

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        """What the set's .info says beyond LHAPDF's own keys. This may do heavy work."""
        return {}

    def notices(self, pdf: DerivedSet) -> list[str]:
        """Sentences that every page which holds the set must show. This may do heavy work."""
        return []

    def __repr__(self) -> str:
        return f"<method {self.name}>"


def listed(sets: Sequence[PdfSet]) -> str:
    """Their names, as "A, B and C"."""
    *first, last = [pdf.name for pdf in sets]
    return f"{', '.join(first)} and {last}" if first else last


class LinearMethod(Method):
    """A method whose set is a matrix over its sources' members."""

    set_class: type[LinearSet] = LinearSet

    def checked(self, definition: Definition) -> Definition:
        """Raise InputError for what can be refused without heavy work; give the definition to build from."""
        return definition

    def known_size(self, definition: Definition) -> int | None:
        """The number of replicas or eigenvectors, unless it takes heavy work to know."""
        size: int | None = definition.options.get("size")
        return size

    @abstractmethod
    def recipe(self, definition: Definition) -> Recipe:
        """The matrix. This is the heavy work, done when the set is first used."""

    def build(self, definition: Definition) -> LinearSet:
        definition = self.checked(definition)
        return self.set_class(definition, self.known_size(definition), self.recipe)
