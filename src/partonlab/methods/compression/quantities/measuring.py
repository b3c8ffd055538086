"""The values of the quantities, for a prior and for the sets reduced from it, in units of the prior's σ."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from partonlab.arrays import Array
from partonlab.methods.compression import sample
from partonlab.methods.compression.quantities import series
from partonlab.methods.compression.quantities.series import Family, Group, Series
from partonlab.methods.compression.quantities.survey import Survey, for_optimisers
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition
from partonlab.statistics import moments

_STEP = 1e-4  # of the PDFs along each deviation, to differentiate a quantity
# A quantity is left out where its members' deviations differ from their linear part by more than this share of σ.
# That is where a denominator nears zero, so that a few members decide σ, or where σ is as large as the PDFs.
NONLINEARITY = 0.3
# A σ below this share of the terms that make up a quantity is no better known than the digits in a set's files.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Block:
    """What is kept of one series."""

    group: Group
    name: str
    place: str
    coordinates: Array  # [point]
    kept: Array  # [point]
    centre: Array  # [kept point]: the prior's
    sigma: Array

    def standardised(self, values: Array) -> Array:
        """[row, kept point], from [row, point]."""
        return np.asarray((values[:, self.kept] - self.centre) / self.sigma)


@dataclass(frozen=True)
class Quantities:
    """All the quantities that make sense for one prior, side by side."""

    survey: Survey
    observables: tuple[Observable, ...]
    extrapolate: bool
    blocks: tuple[Block, ...]  # those of the survey's series, then one for each observable
    # Either [member, quantity], (value − centre)/σ; or, if linearised, [deviation, quantity] with unit columns.
    values: Array
    left_out: int  # for being too far from linear

    @cached_property
    def _block_of(self) -> Array:
        """[quantity]: a position in `blocks`."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.sigma) for block in self.blocks])

    def within(self, groups: Collection[Group]) -> Array:
        """[quantity]: whether it is in one of these groups."""
        return np.asarray(np.array([block.group in groups for block in self.blocks])[self._block_of])

    def of(self, family: Family) -> Array:
        """[quantity]: whether it is of this family."""
        return self.within({block.group for block in self.blocks if block.group.family is family})

    @property
    def families(self) -> list[Family]:
        return [family for family in Family if self.of(family).any()]

    @property
    def weights(self) -> Array:
        """[quantity], summing to one: each group's share, divided equally among its quantities."""
        sizes: Counter[Group] = Counter()
        for block in self.blocks:
            sizes[block.group] += len(block.sigma)
        weights = np.array([block.group.share / max(1, sizes[block.group]) for block in self.blocks])[self._block_of]
        return np.asarray(weights / weights.sum())

    @property
    def share_left_out(self) -> float:
        return self.left_out / (self.left_out + len(self._block_of))

    def along(self, position: int, values: Array) -> Array:
        """[point] of the block at `position`, from `values` [quantity]; NaN at the points that were not kept."""
        kept = self.blocks[position].kept
        found = np.full(len(kept), np.nan)
        found[kept] = values[self._block_of == position]
        return found

    def described(self, quantity: int) -> str:
        """Which quantity it is and where, in words."""
        position = self._block_of[quantity]
        block = self.blocks[position]
        coordinate = block.coordinates[block.kept][quantity - np.searchsorted(self._block_of, position)]
        number = f"{coordinate:.0f}" if coordinate >= 10 else f"{coordinate:.2g}"
        return f"{block.name} at {block.place.replace('{}', number)}"

    def values_for(self, pdf: PdfSet) -> Array:
        """[member, quantity]: another set's values, less the prior's centre and over the prior's σ."""
        batches = self.survey.series(self.survey.tables(pdf, self.extrapolate))
        of_survey = (each.values for batch in batches for each in batch)
        predictions = (observable.values(pdf, self.extrapolate) for observable in self.observables)
        found = zip(self.blocks, chain(of_survey, predictions), strict=True)
        return np.hstack([block.standardised(values) for block, values in found])


def _with_small_steps(prior: PdfSet, table: Array) -> Array:
    """The members [member, …], then their centre, then a small step from it along each deviation."""
    centre = prior.errors.central(table)
    return np.concatenate([table, centre[None], centre + _STEP * prior.errors.deviations(table)])


def _usable(prior: PdfSet, batch: Sequence[Series]) -> list[Array]:
    """For each series, the points [point] that have an uncertainty beyond rounding, and repeat no other."""
    members = [each.values[: prior.members] for each in batch]
    if batch[0].group.family is Family.FLAVOURS:
        distinct = list(sample.has_own_uncertainty(prior, np.stack(members, axis=1)))
    usable = []
    for position, (each, values) in enumerate(zip(batch, members, strict=True)):
        if each.group.family is Family.FLAVOURS and each.magnitude is None:
            usable.append(distinct[position])
        else:
            magnitude = np.abs(values[0]) if each.magnitude is None else each.magnitude
            usable.append(prior.errors.sigma(values) > _ROUNDING * magnitude)
    return usable


def _measured(prior: PdfSet, each: Series, usable: Array, linearised: bool) -> tuple[Block, Array]:
    """What is kept of a series computed on the rows of `_with_small_steps`, and its part of `Quantities.values`."""
    members = each.values[: prior.members]
    deviations = prior.errors.deviations(members)
    linear = (each.values[prior.members + 1 :] - each.values[prior.members]) / _STEP
    linear_sigma = moments.norms(linear)
    kept = usable & (moments.norms(deviations - linear) < NONLINEARITY * linear_sigma)

    centre = prior.errors.central(members)[kept]
    sigma = moments.norms(deviations)[kept]
    block = Block(each.group, each.name, each.place, each.coordinates, kept, centre, sigma)
    return block, linear[:, kept] / linear_sigma[kept] if linearised else block.standardised(members)


def _measured_predictions(prior: PdfSet, label: str, values: Array, linearised: bool) -> tuple[Block, Array]:
    """The same for an observable's `values` [member, bin]. Its deviations stand in for its linear part."""
    deviations = prior.errors.deviations(values)
    sigma = moments.norms(deviations)
    kept = sigma > 0
    numbers = np.arange(1, len(kept) + 1)
    centre = prior.errors.central(values)[kept]
    block = Block(series.OBSERVABLES, label, "bin {}", numbers, kept, centre, sigma[kept])
    return block, deviations[:, kept] / block.sigma if linearised else block.standardised(values)


def measure(
    prior: PdfSet,
    survey: Survey,
    observables: Sequence[Observable] = (),
    extrapolate: bool = False,
    linearised: bool = False,
    precision: type = np.float64,
) -> Quantities:
    """The quantities of `survey` and the bins of `observables` that have a meaningful uncertainty with this prior.

    Replicas are judged on their own values. The directions of a Hessian set are fitted to quantities that are
    `linearised` about the centre.
    """
    tables = (_with_small_steps(prior, table) for table in survey.tables(prior, extrapolate))
    blocks = []
    parts: list[Array] = []
    left_out = 0
    for batch in survey.series(tables):
        for each, usable in zip(batch, _usable(prior, batch), strict=True):
            block, values = _measured(prior, each, usable, linearised)
            blocks.append(block)
            parts.append(values.astype(precision))
            left_out += int(usable.sum() - block.kept.sum())
    for observable in observables:
        predictions = observable.values(prior, extrapolate)
        block, values = _measured_predictions(prior, observable.label, predictions, linearised)
        blocks.append(block)
        parts.append(values.astype(precision))

    quantities = Quantities(survey, tuple(observables), extrapolate, tuple(blocks), np.hstack(parts), left_out)
    if not quantities.families:
        raise sample.nothing_to_keep(prior)
    return quantities


def fitted_quantities(
    definition: Definition, linearised: bool, default_scale: float | None = None, precision: type = np.float32
) -> Quantities:
    """What a method's optimiser sees: the list for its prior, and its `observables`.

    Single precision halves the time and memory of a search. Algebra that an archive must reproduce needs double.
    """
    (prior,) = definition.sources
    survey = for_optimisers(definition, default_scale=default_scale)
    observables = definition.options.get("observables", ())
    return measure(prior, survey, observables, definition.options.get("extrapolate", False), linearised, precision)
