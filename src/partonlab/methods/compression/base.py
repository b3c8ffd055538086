"""What the ways of compressing a set share. The set that is compressed is called the prior."""

from abc import abstractmethod

import numpy as np

from partonlab import limits, parsers
from partonlab.errors import InputError
from partonlab.methods.base import COMPRESS, LinearMethod, Method, Option
from partonlab.methods.compression import sample
from partonlab.methods.searches import Outcome, outcome_of
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.derived import LinearSet, Recipe
from partonlab.sets.flavours import flavour

_FRACTION = parsers.number(0, 1)
# The options of the methods that look at the prior's flavours themselves.
SAMPLED_POINTS = {
    "Q0": Option(
        "The scale at which the prior is sampled; 1.65 GeV for the published objective.",
        parsers.number(0),
        1.7,
        is_limit=True,
    ),
    "flavours": Option(
        "Those sampled: all of the prior's, or the published methods' own choice.",
        parsers.list_of("flavours", flavour),
        None,
    ),
    "xmin": Option("The smallest x sampled.", _FRACTION, 1e-5, is_limit=True),
    "xmax": Option("The largest x sampled; 1 for the published forms.", _FRACTION, 0.92, is_limit=True),
}


class Compression(Method):
    operation = COMPRESS

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        """The fewest and the most members that it can reduce `prior` to. A Hessian set has one for each direction."""
        count = prior.size or prior.errors.count
        directions = {"replicas": count - 1, "hessian": count // 2}.get(prior.kind, count)
        return 1, directions

    def require_possible_size(self, definition: Definition) -> None:
        (prior,) = definition.sources
        size = definition.options.get("size")
        low, high = self.size_range(prior)
        if size is not None and not low <= size <= high:
            raise InputError(
                f"size: {size} is impossible: {self.name} can reduce {prior.name} to between {low} and {high} members."
            )

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_uncertainty()
        if prior.size is not None:  # otherwise its search checks the size
            self.require_possible_size(definition)
        if "Q0" in definition.options:
            low, high = sample.x_range(definition)
            if low >= high:
                raise InputError(f"xmin ({low:g}) must be below xmax ({high:g}).")
            prior.domain.require(prior.name, np.array([low, high]), sample.low_scale(definition), False)
        if definition.options.get("observables"):
            observables = [each.on([prior], definition["extrapolate"]) for each in definition["observables"]]
            return definition.changed(observables=observables)
        return definition

    @abstractmethod
    def search(self, definition: Definition) -> Outcome:
        """Run the optimiser."""

    def outcome(self, definition: Definition) -> Outcome:
        self.require_possible_size(definition)
        return outcome_of(definition, self.search)


class Selection(Compression, LinearMethod):
    """Keeps some of the prior's replicas.

    `search` gives `replicas`, their positions from 0. It may also give their `weights`, and `clusters`: for each
    replica of the prior, the position among the kept ones of the replica that stands for it.
    """

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        return 2, prior.size or prior.errors.count

    def require_possible_size(self, definition: Definition) -> None:
        super().require_possible_size(definition)
        (prior,) = definition.sources
        _, replicas = self.size_range(prior)
        if replicas > limits.SELECTION_REPLICAS:
            raise InputError(
                f"{self.name} takes at most {limits.SELECTION_REPLICAS} replicas, and {prior.name} has {replicas}."
            )

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_uncertainty()
        if prior.kind != "replicas":
            raise InputError(
                f"{self.name} selects replicas, and {prior.name} is a Hessian set. `sample` it first, or use mc2h."
            )
        return super().checked(definition)

    def recipe(self, definition: Definition) -> Recipe:
        (prior,) = definition.sources
        outcome = self.outcome(definition)
        chosen = outcome["replicas"]
        numbers = prior.data_replicas()
        return Recipe.selection(
            prior,
            chosen + 1,
            outcome.get("weights"),
            data_replicas=None if numbers is None else numbers[chosen],
            clusters=outcome.get("clusters"),
        )

    def build(self, definition: Definition) -> LinearSet:
        pdf = super().build(definition)
        pdf.provenance = definition.sources[0].provenance
        return pdf


class HessianReduction(Compression, LinearMethod):
    """Makes symmetric eigenvectors. `search` gives `directions` [eigenvector, deviation of the prior]."""

    def recipe(self, definition: Definition) -> Recipe:
        return Recipe.eigenvectors(definition.sources[0], self.outcome(definition)["directions"])
