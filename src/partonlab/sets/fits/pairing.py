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

    def select(self, values: Sequence[Array]) -> list[Array]:
        """From every member of each set to the paired replicas, in matching order."""
        return [array[members] for array, members in zip(values, self.members, strict=True)]


@dataclass(frozen=True)
class Doubt:
    """Why fits cannot be shown to share their pseudodata and training split."""

    reason: str
    is_disproved: bool = False  # they are known not to; otherwise the evidence is only lacking


@dataclass(frozen=True)
class Pairing:
    """Two or more fits whose replicas correspond."""

    sets: tuple[PdfSet, ...]
    mode: str
    label: str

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
        first = self.sets[0]
        for pdf in self.sets:
            if pdf.provenance is None or first.provenance is None:
                return Doubt(
                    f"Nothing shows which pseudodata {pdf.name} was fitted to: "
                    "it has neither a filter.yml nor a DataFingerprint in its .info."
                )
            settings = dict(pdf.provenance.data)
            if settings.get("genrep") == "false":
                return Doubt(f"{pdf.name} was fitted with `genrep: false`, so it has no data replicas.")
            missing = [key for key in ("mcseed", "trvlseed") if key not in settings]
            if missing:
                return Doubt(f"The filter.yml of {pdf.name} does not give {' or '.join(missing)}.")
            differences = first.provenance.differences(pdf.provenance)
            if differences:
                return Doubt(
                    f"{first.name} and {pdf.name} did not share their pseudodata and training split. "
                    f"They differ in {', '.join(differences)}.",
                    is_disproved=True,
                )
        return None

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
        """The seeds beyond the data's that any two of the fits share; None if that is not recorded."""
        if len({pdf.fingerprint for pdf in self.sets}) < len(self.sets):
            return ["the same set"]
        seeds = [pdf.provenance.seeds for pdf in self.sets if pdf.provenance and pdf.provenance.seeds]
        if len(seeds) < len(self.sets):
            return None
        return sorted({seed.partition("=")[0] for a, b in combinations(seeds, 2) for seed in a & b})

    def warnings(self) -> list[str]:
        """What a reader must know before trusting results from this pairing."""
        matching = self.matching()
        found = []
        if self.mode != "verified":
            sentences = [f"{self} is paired on the runcard's word (pairing: {self.mode})."]
            if self.mode == "member":
                sentences.append("Member k of an n3fit set is not data replica k.")
            doubt = self.doubt()
            if doubt:
                sentences.append(doubt.reason)
            found.append(" ".join(sentences))
        shared = ", ".join(self.shared_seeds() or ())
        if shared:
            found.append(
                f"The fits of {self} share more than their data ({shared}), so not all their correlation is "
                "data-driven."
            )
        count = len(matching.numbers) if matching.weights is None else 1 / np.sum(matching.weights**2)
        if count < TRUSTED_REPLICAS:
            found.append(
                f"{self} has only {count:.0f} replicas in common. Below {TRUSTED_REPLICAS}, bootstrap errors "
                "cannot be trusted."
            )
        unvetted = (pdf.name for pdf in self.sets if not getattr(pdf, "is_vetted", True))
        return found + [f"{name} has not been through postfit, so no replica was vetoed." for name in unvetted]

    def why_not_refits(self) -> str | None:
        """What shows that these are not independent refits of one methodology."""
        shared = self.shared_seeds()
        if shared:
            return f"they share more than their data ({', '.join(shared)})"
        records = [pdf.provenance for pdf in self.sets if pdf.provenance]
        if len({dict(record.data).get("mcseed") for record in records}) > 1:
            return "they were fitted to different pseudodata"
        if len({record.methodology for record in records}) > 1:
            return "their methodologies differ"
        return None
