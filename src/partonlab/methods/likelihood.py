"""A set's uncertainty as parameters of a binned likelihood, for pyhf and Combine."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.errors import InputError, did_you_mean
from partonlab.methods.compression.nuisance import visible_directions
from partonlab.statistics.gaussian import alphas_shift
from partonlab.statistics.uncertainty import ErrorModel

Place: TypeAlias = tuple[str, str]  # a channel and a sample

_LEAST_SHARE = 1e-3  # of its nominal yield, that a template keeps in each bin
_SEEN_SIGNAL = 5.0  # in σ


@dataclass(frozen=True)
class Model:
    """What a likelihood expects with no parameter moved."""

    yields: dict[Place, Array]  # [bin]
    floating: frozenset[str] = frozenset()  # the samples whose size is fitted freely

    @staticmethod
    def of_workspace(workspace: Any) -> "Model":
        try:
            samples = [(channel["name"], sample) for channel in workspace["channels"] for sample in channel["samples"]]
            yields = {(channel, sample["name"]): np.array(sample["data"], float) for channel, sample in samples}
            modifiers = [(sample["name"], each) for _, sample in samples for each in sample["modifiers"]]
            floating = frozenset(name for name, each in modifiers if each["type"] == "normfactor")
            taken = [each["name"] for _, each in modifiers if _is_ours(each["name"])]
            model = Model(yields, floating)
            for channel, _ in yields:
                model.total(channel)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                "It is no pyhf workspace, with channels of samples that have data and modifiers."
            ) from None
        if taken:
            raise InputError(f"The workspace has a modifier {taken[0]} already, so the PDFs would count twice.")
        return model

    def total(self, channel: str) -> Array:
        return np.asarray(np.sum([own for (name, _), own in self.yields.items() if name == channel], axis=0))

    def require(self, place: Place, bins: int) -> None:
        channel, sample = place
        samples = [name for own, name in self.yields if own == channel]
        if not samples:
            channels = dict.fromkeys(name for name, _ in self.yields)
            raise InputError(f"The workspace has no channel '{channel}'.{did_you_mean(channel, channels)}")
        if sample not in samples:
            raise InputError(f"The channel {channel} has no sample '{sample}'.{did_you_mean(sample, samples)}")
        if len(self.yields[place]) != bins:
            raise InputError(
                f"{sample} in {channel} has {len(self.yields[place])} bins, but its observable has {bins}."
            )


def _is_ours(name: str) -> bool:
    return name == "pdf_alphas" or (name.startswith("pdf_") and name[4:].isdecimal())


@dataclass(frozen=True)
class Templates:
    """One sample in one channel."""

    nominal: Array  # [bin]
    up: Array  # [parameter, bin], at +1σ
    down: Array


def _in_statistical_errors(changes: Mapping[Place, Array], model: Model, samples: Collection[str]) -> Array:
    """[row, bin of every channel]: the sum of these samples' `changes` [row, bin], over the Poisson error."""
    blocks = []
    for channel in dict.fromkeys(channel for channel, _ in changes):
        own = [change * (sample in samples) for (name, sample), change in changes.items() if name == channel]
        blocks.append(np.nan_to_num(ratio(np.sum(own, axis=0), np.sqrt(np.maximum(model.total(channel), 0)))))
    return np.hstack(blocks)


def _seen(shifts: Mapping[Place, Array], model: Model) -> Array:
    """[deviation, quantity]: all that the likelihood can see, in units of its errors.

    A signal that is too small to be seen is also looked at with the size at which it would be, as a limit does.
    """
    blocks = [_in_statistical_errors(shifts, model, {sample for _, sample in shifts})]
    for signal in sorted(model.floating & {sample for _, sample in shifts}):
        nominal = {place: model.yields[place][None] for place in shifts}
        significance = np.linalg.norm(_in_statistical_errors(nominal, model, [signal]))
        if 0 < significance < _SEEN_SIGNAL:
            blocks.append(_in_statistical_errors(shifts, model, [signal]) * _SEEN_SIGNAL / significance)
    return np.hstack(blocks)


def templates_of(
    members: Mapping[Place, Array], errors: ErrorModel, model: Model, keeping_total: Collection[str]
) -> tuple[list[str], dict[Place, Templates]]:
    """The fewest parameters that the likelihood can see, and their templates, from `members` [member, bin].

    Each member's yields are the model's, times its ratio to the set's central prediction.
    """
    varied = {}
    for place, values in members.items():
        central = errors.central(values)
        varied[place] = model.yields[place] * np.where(central > 0, ratio(values, central), 1)
    for sample in keeping_total:
        own = [place for place in varied if place[1] == sample]
        totals = np.sum([varied[place].sum(axis=1) for place in own], axis=0)
        factors = np.nan_to_num(ratio(errors.central(totals), totals), nan=1)
        varied |= {place: varied[place] * factors[:, None] for place in own}

    deviations = {place: errors.deviations(values) for place, values in varied.items()}
    directions = visible_directions(_seen(deviations, model))
    names = [f"pdf_{number}" for number in range(1, len(directions) + 1)]
    found = {}
    for place, values in varied.items():
        of_alphas = alphas_shift(errors, values)
        shifts = np.vstack([directions @ deviations[place], *([] if of_alphas is None else [of_alphas])])
        nominal = model.yields[place]
        least = _LEAST_SHARE * np.maximum(nominal, 0)
        found[place] = Templates(nominal, np.maximum(nominal + shifts, least), np.maximum(nominal - shifts, least))
    return names + ["pdf_alphas"] * (len(shifts) - len(names)), found


def _modifiers(name: str, nominal: Array, up: Array, down: Array) -> list[dict[str, Any]]:
    """A normalisation, which pyhf takes to a power and so keeps positive, and a shape that has the nominal total."""
    positive = nominal > 0
    if not positive.any():
        return []
    high, low = (float(template[positive].sum() / nominal[positive].sum()) for template in (up, down))
    shapes = {"hi_data": np.where(positive, up / high, nominal), "lo_data": np.where(positive, down / low, nominal)}
    modifiers = [{"name": name, "type": "normsys", "data": {"hi": high, "lo": low}}]
    if positive.sum() > 1:
        modifiers.append({"name": name, "type": "histosys", "data": {key: own.tolist() for key, own in shapes.items()}})
    return modifiers


def with_parameters(workspace: Any, names: list[str], templates: Mapping[Place, Templates]) -> Any:
    """A copy of a pyhf workspace, with these added to its samples."""
    workspace = copy.deepcopy(workspace)
    for channel in workspace["channels"]:
        for sample in channel["samples"]:
            own = templates.get((channel["name"], sample["name"]))
            if own is None:
                continue
            for name, up, down in zip(names, own.up, own.down, strict=True):
                sample["modifiers"] = [*sample["modifiers"], *_modifiers(name, own.nominal, up, down)]
    return workspace
