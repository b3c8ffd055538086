"""Matching the replicas of several fits by the data replica that they were fitted to.

See Appendix A of arXiv:2110.08274.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.proof import Doubt, doubt_about, saved_pseudodata
from partonlab.sets.fits.settings import summary
from partonlab.statistics.bootstrap import TRUSTED_REPLICAS, resample_counts
from partonlab.statistics.correlation import Correlation, paired_correlation

MODES = {
    "verified": "by data replica, verified",
    "replica_id": "by data replica, unverified",
    "member": "by member number, unverified",
}
MINIMUM_REPLICAS = 3


@dataclass(frozen=True)
class Matching:
    """Which member of each set was fitted to each of the data replicas that they all have."""

    numbers: Array  # of the data replicas in common; of the members, when pairing by position
    members: list[Array]  # for each set, the members fitted to them
    weights: Array | None

    def correlation(self, a: Array, b: Array, samples: int, seed: int) -> Correlation:
        """Between paired replicas, resampled synchronously."""
        return paired_correlation(a, b, resample_counts(len(a), samples, seed), self.weights)

    def restricted(self, numbers: Array) -> "Matching":
        """With only these of its data replicas, which are given in order."""
        kept = np.searchsorted(self.numbers, numbers)
        weights = None if self.weights is None else self.weights[kept] / self.weights[kept].sum()
        return Matching(numbers, [members[kept] for members in self.members], weights)

    def select(self, values: Sequence[Array]) -> list[Array]:
        """From every member of each set to the paired replicas, in matching order."""
        return [array[members] for array, members in zip(values, self.members, strict=True)]


@dataclass(frozen=True)
class Pairing:
    """Two or more fits whose replicas correspond."""

    sets: tuple[PdfSet, ...]
    mode: str
    label: str
    is_declared_refits: bool = False  # the runcard takes the fits for one methodology, although their settings differ

    @staticmethod
    def checked(sets: Sequence[PdfSet], mode: str, label: str | None = None) -> "Pairing":
        """The pairing, unless something that needs no heavy work refuses it."""
        pairing = Pairing(tuple(sets), mode, label or " ○ ".join(pdf.label for pdf in sets))
        for pdf in sets:
            if pdf.kind != "replicas":
                raise InputError(f"{pdf.name} cannot be paired: it is not a Monte Carlo set (ErrorType {pdf.kind}).")
        if mode == "verified":
            pairing._require_proof()
        if not any(pdf.sources for pdf in sets):  # the replicas of a derived set may take a search to know
            pairing.matching()
        return pairing

    @property
    def name(self) -> str:
        """For the names of files."""
        return "_".join(pdf.name for pdf in self.sets)

    def __str__(self) -> str:
        return self.label

    def _require_proof(self) -> None:
        doubt = self.doubt()
        if doubt is None:
            return
        toys = [pdf.name for pdf in self.sets if pdf.is_toy]
        real = [pdf.name for pdf in self.sets if not pdf.is_toy]
        if toys and real:
            reason = f"{toys[0]} is a toy and {real[0]} is not, so they share no data. Is a demo_ name left over?"
        elif doubt.is_disproved:
            reason = f"{doubt.reason} Their correlation would mean nothing: refit one with the other's settings."
        else:
            reason = doubt.reason
        raise InputError(f"{reason} {self._how_to_pair_regardless()}")

    def doubt(self) -> Doubt | None:
        """None if the fits are shown to share their pseudodata and training split."""
        first, *others = self.sets
        for other in others:
            doubt = doubt_about(first, other)
            if doubt:
                return doubt
        # What the others saved may disagree where the first saved nothing.
        unproven = [other for other in others if not saved_pseudodata(first, other).is_complete]
        for one, another in combinations(unproven, 2):
            if saved_pseudodata(one, another).disagreement:
                return doubt_about(one, another)
        return None

    def shares_data_replicas_with(self, other: "Pairing") -> bool:
        """Whether a number stands for the same pseudodata in both pairings, as far as anything shows."""
        if (self.mode == "member") != (other.mode == "member"):
            return False
        if {pdf.fingerprint for pdf in self.sets} & {pdf.fingerprint for pdf in other.sets}:
            return True
        doubt = doubt_about(self.sets[0], other.sets[0])
        is_on_trust = "verified" not in (self.mode, other.mode)
        return doubt is None or (is_on_trust and not doubt.is_disproved)

    def _how_to_pair_regardless(self) -> str:
        if all(pdf.data_replicas() is not None for pdf in self.sets):
            return "To pair them by data replica regardless, set `pairing: replica_id`."
        return "To pair them by position regardless, set `pairing: member`."

    def matching(self) -> Matching:
        """The replicas that all the sets have, in order of their numbers."""
        numbers = [self._numbers(pdf) for pdf in self.sets]
        common = np.unique(reduce(np.intersect1d, numbers))
        if len(common) < MINIMUM_REPLICAS:
            names = " and ".join(pdf.name for pdf in self.sets)
            raise InputError(f"{names} have {len(common)} replicas in common; at least {MINIMUM_REPLICAS} are needed.")
        # A data replica that a set holds twice is paired once, through its first member.
        members = [1 + np.intersect1d(own, common, return_indices=True)[1] for own in numbers]
        return Matching(common, members, self._weights(members))

    def _numbers(self, pdf: PdfSet) -> Array:
        """The number by which each replica of the set is paired."""
        numbers = np.arange(1, pdf.errors.count + 1) if self.mode == "member" else pdf.data_replicas()
        if numbers is None:
            advice = self._how_to_pair_regardless()
            raise InputError(f"The members of {pdf.name} do not name their data replica (FromMCReplica). {advice}")
        return numbers

    def _weights(self, members: list[Array]) -> Array | None:
        """Of the paired replicas, summing to one; None if no set is weighted. Weighted sets must agree on them."""
        found = [
            pdf.errors.weights[own - 1] / pdf.errors.weights[own - 1].sum()
            for pdf, own in zip(self.sets, members, strict=True)
            if pdf.errors.weights is not None
        ]
        if any(not np.allclose(weights, found[0], rtol=1e-9, atol=0) for weights in found):
            raise InputError(f"The sets of {self.label} give different weights to the same replicas.")
        return found[0] if found else None

    def shared_seeds(self) -> list[str] | None:
        """What any two of the fits share beyond their data, by n3fit's keys; None if that is not recorded."""
        if len({pdf.fingerprint for pdf in self.sets}) < len(self.sets):
            return ["the same set"]
        # A fit that starts from the weights of another has those in common with it.
        seeds = [
            pdf.provenance.seeds | {f"load_weights_from_fit={summary(pdf.name)}"}
            for pdf in self.sets
            if pdf.provenance and pdf.provenance.seeds
        ]
        if len(seeds) < len(self.sets):
            return None
        loaded = {seed for pdf in self.sets if pdf.provenance for seed in pdf.provenance.seeds}
        return sorted({seed.partition("=")[0] for a, b in combinations(seeds, 2) for seed in a & b & loaded})

    def warnings(self) -> list[str]:
        """What a reader must know before trusting results from this pairing."""
        found = []
        if self.mode != "verified":
            sentences = [f"{self} is paired on the runcard's word (pairing: {self.mode})."]
            if self.mode == "member":
                sentences.append("Member k of an n3fit set is not data replica k.")
            doubt = self.doubt()
            if doubt:
                sentences.append(doubt.reason)
            found.append(" ".join(sentences))
        elif self._rests_on_a_partial_fingerprint():
            found.append(
                f"A set of {self} was written by partonlab 0.1, whose proof leaves out any data setting under "
                "`fitting`, and the fits' methodologies differ. Write it again from its fit for a complete proof."
            )
        shared = ", ".join(self.shared_seeds() or ())
        if shared:
            found.append(
                f"The fits of {self} share more than their data ({shared}), so not all their correlation is "
                "data-driven."
            )
        if self.is_declared_refits:
            found.append(
                f"The fits of {self} are taken as refits of one methodology because `methodologies` lists them, "
                "although their settings differ. What that difference changes counts as functional."
            )
        too_few = self._too_few_replicas()
        if too_few:
            found.append(f"{self} has {too_few}. Below {TRUSTED_REPLICAS}, bootstrap errors cannot be trusted.")
        unvetted = (pdf.name for pdf in self.sets if not getattr(pdf, "is_vetted", True))
        return found + [f"{name} has not been through postfit, so no replica was vetoed." for name in unvetted]

    def _rests_on_a_partial_fingerprint(self) -> bool:
        records = [pdf.provenance for pdf in self.sets if pdf.provenance and not pdf.is_toy]
        return any(record.resolved is None for record in records) and len({r.methodology for r in records}) > 1

    def _too_few_replicas(self) -> str | None:
        """How many replicas there are, if too few for the bootstrap. Weighted ones are worth 1 / Σw² equal ones."""
        matching = self.matching()
        count = len(matching.numbers)
        if matching.weights is None:
            return f"only {count} replicas in common" if count < TRUSTED_REPLICAS else None
        effective = round(1 / np.sum(matching.weights**2))
        if effective < TRUSTED_REPLICAS:
            return f"{count} replicas in common, but with their weights the effective number is only {effective}"
        return None

    def has_one_methodology(self) -> bool:
        """False if the fits' records show that they were fitted in different ways."""
        records = [pdf.provenance for pdf in self.sets if pdf.provenance]
        return all(record.has_methodology_of(records[0]) for record in records)

    def why_not_refits(self) -> str | None:
        """What shows that these are not independent fits of one methodology to the same data."""
        shared = self.shared_seeds()
        if shared:
            return f"they share more than their data ({', '.join(shared)})"
        doubt = self.doubt()
        if doubt and doubt.is_disproved:
            return "they were fitted to different pseudodata"
        if not self.is_declared_refits and not self.has_one_methodology():
            return "their methodologies differ"
        return None
