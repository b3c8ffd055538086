"""What the ways of compressing a set share. The set that is compressed is called the prior."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from partonlab import limits, parsers
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import COMPRESS, LinearMethod, Method, Option
from partonlab.methods.compression import fidelity, sampled_points
from partonlab.methods.compression.fidelity import Judgement, Summary
from partonlab.methods.compression.positive_centre import CentreShift, positive_shift
from partonlab.methods.options import EXTRAPOLATE
from partonlab.methods.searches import Outcome, outcome_of
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe
from partonlab.sets.flavours import flavour


def stretch(directions: Array) -> float:
    """The largest factor by which these directions can overestimate the σ of anything linear in the PDFs."""
    return float(np.linalg.norm(directions, 2))


_FIRST_SIZE = 16


def smallest_size(is_enough: Callable[[int], bool], fewest: int, most: int) -> int:
    """Double the size until it is enough, then bisect. `is_enough` has been asked about the result.

    If even `most` is not enough, `is_enough` must raise an error.
    """
    too_small = fewest - 1
    size = min(max(_FIRST_SIZE, fewest), most)
    while not is_enough(size):
        too_small = size
        size = min(2 * size, most)
    while size - too_small > 1:
        middle = (too_small + size) // 2
        if is_enough(middle):
            size = middle
        else:
            too_small = middle
    return size


_FRACTION = parsers.number(0, 1)
# The options of the methods that look at the prior's flavours themselves.
SAMPLED_POINTS = {
    "Q0": Option(
        "The lowest scale at which the prior is sampled; 1.65 GeV for the published objective.",
        parsers.number(0),
        sampled_points.LOW_SCALE,
        is_limit=True,
    ),
    "flavours": Option(
        "Those sampled, with the combinations and luminosities of the partons among them. "
        "By default all of the prior's, or the published methods' own choice.",
        parsers.list_of("flavours", flavour),
        None,
    ),
    "xmin": Option("The smallest x sampled.", _FRACTION, sampled_points.XMIN, is_limit=True),
    "xmax": Option(
        "The largest x sampled. The default is 1 above Q0, and in the published forms.",
        _FRACTION,
        sampled_points.XMAX,
        is_limit=True,
    ),
}
# The options of the methods that fit the list of quantities.
FAVOURED = {
    "observables": Option("Those to favour. Together they count ten times as much as all else.", None, []),
    "extrapolate": EXTRAPOLATE,
}
_HEADER_DECIMALS = 4
# An asymmetric prior's errors are worth a notice once they are this much above its symmetric ones, on average.
_NOTICEABLE_ASYMMETRY = 0.005


def require_size_or_tolerance(definition: Definition) -> None:
    if (definition["size"] is None) == (definition["tolerance"] is None):
        raise InputError(f"`method: {definition.method.name}` needs either a `size` or a `tolerance`.")


def _default_judgement(pdf: DerivedSet) -> Judgement:
    """Of a reduced set against its prior, on the quantities of the fidelity report and its own observables."""
    options = pdf.definition.options
    observables = options.get("observables", ())
    return fidelity.judge(pdf, pdf.sources[0], observables=observables, extrapolate=options.get("extrapolate", False))


def worst_errors(pdf: DerivedSet) -> str:
    """A sentence on what a reduced set has lost."""
    judgement = _default_judgement(pdf)
    by_family = judgement.by_family(judgement.sigma_errors)
    listed = ", ".join(f"{errors.worst:.1%} for {family.words}" for family, errors in by_family.items())
    shift = fidelity.Errors.of(judgement.shifts).worst
    return (
        f"{pdf.name} is a reduction of {pdf.sources[0].name}. Its σ is off by up to {listed}, and its centre by up to "
        f"{shift:.2f}σ."
    )


class Compression(Method):
    """A method that stands one smaller set in for one larger."""

    operation = COMPRESS

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        """The fewest and the most members that it can reduce `prior` to. A Hessian set has one for each direction."""
        count = prior.size or prior.errors.count
        directions_by_kind = {"replicas": count - 1, "hessian": count // 2, "symmhessian": count}
        return 1, directions_by_kind[prior.kind]

    def require_possible_size(self, definition: Definition) -> None:
        (prior,) = definition.sources
        size = definition.options.get("size")
        low, high = self.size_range(prior)
        if size is not None and not low <= size <= high:
            raise InputError(
                f"size: {size} is impossible: {self.name} can reduce {prior.name} to between {low} and {high} members."
            )

    def checked(self, definition: Definition) -> Definition:
        """Refuse what can be refused without heavy work, and put the observables on the prior."""
        (prior,) = definition.sources
        prior.require_uncertainty()
        if prior.size is not None:  # otherwise its search checks the size
            self.require_possible_size(definition)
        if "Q0" in definition.options:
            low, high = sampled_points.x_range(definition)
            if low >= high:
                raise InputError(f"xmin ({low:g}) must be below xmax ({high:g}).")
            prior.domain.require(prior.name, np.array([low, high]), sampled_points.low_scale(definition), False)
        if definition.options.get("observables"):
            observables = [each.on([prior], definition["extrapolate"]) for each in definition["observables"]]
            return definition.changed(observables=observables)
        return definition

    @abstractmethod
    def search(self, definition: Definition) -> Outcome:
        """Run the optimiser."""

    def outcome(self, definition: Definition) -> Outcome:
        """What the search finds, or what an archive says that it found."""
        self.require_possible_size(definition)
        return outcome_of(definition, self.search)

    def directions(self, pdf: DerivedSet) -> Array | None:
        """[eigenvector, deviation of the prior], if the set that it made is a Hessian one."""
        return pdf.recipe.directions if isinstance(pdf, LinearSet) else None

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        """The worst errors against the prior, as the fidelity report gives them by default."""
        judgement = _default_judgement(pdf)
        keys = {
            f"WorstSigmaError{family.value.title().replace('_', '')}": errors.worst
            for family, errors in judgement.by_family(judgement.sigma_errors).items()
        }
        keys["WorstCorrelationError"] = judgement.correlation_errors.worst
        keys["WorstCentralShift"] = fidelity.Errors.of(judgement.shifts).worst
        shortfall = fidelity.below_lhapdf(judgement.prior, judgement.reduced.sigma)
        if shortfall is not None:
            keys["WorstLossOfAsymmetricError"] = shortfall.max()
        directions = self.directions(pdf)
        if directions is not None:
            keys["LargestStretch"] = stretch(directions)
        return {key: round(float(value), _HEADER_DECIMALS) for key, value in keys.items() if np.isfinite(value)}

    def notices(self, pdf: DerivedSet) -> list[str]:
        """What no symmetric set can keep of an asymmetric prior. It takes no search to know."""
        (prior,) = pdf.sources
        if prior.kind != "hessian":
            return []
        summary = Summary(prior.errors, fidelity.judged_quantities(prior, pdf.domain).values)
        shortfall = fidelity.below_lhapdf(summary, summary.sigma)
        if shortfall is None or shortfall.mean() < _NOTICEABLE_ASYMMETRY:
            return []
        return [
            f"{pdf.label} is symmetric and {prior.label} is not. Its σ follows the symmetric formula, which for "
            f"{prior.label} is {shortfall.mean():.0%} on average, and at worst {shortfall.max():.0%}, below the mean "
            "of the errors up and down that LHAPDF quotes."
        ]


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
        centre = positive_shift(definition).steps if definition.options.get("positive") else 0
        return Recipe.eigenvectors(definition.sources[0], self.outcome(definition)["directions"], centre)

    def centre_shift(self, pdf: DerivedSet) -> CentreShift | None:
        """How `positive: true` moved the centre of a set that it made."""
        return positive_shift(pdf.definition) if pdf.definition.options.get("positive") else None

    def header_keys(self, pdf: DerivedSet) -> dict[str, Any]:
        shift = self.centre_shift(pdf)
        return super().header_keys(pdf) | ({} if shift is None else shift.header_keys())

    def notices(self, pdf: DerivedSet) -> list[str]:
        shift = self.centre_shift(pdf)
        return super().notices(pdf) + ([] if shift is None else [shift.sentence(pdf.label)])
