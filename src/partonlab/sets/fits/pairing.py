"""Matching the replicas of several fits by the data replica that they were fitted to.

See Appendix A of arXiv:2110.08274.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from partonlab import memo
from partonlab.arrays import Array, columns
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.provenance import FIT_RUNCARD, fit_runcard, methodology_differences, shared_seeds
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.spreadsheet import read_sheet
from partonlab.statistics.alignment import Stretch, shifted_stretch
from partonlab.statistics.bootstrap import TRUSTED_REPLICAS, resample_counts
from partonlab.statistics.correlation import Correlation, paired_correlation

# --- The pseudodata that n3fit saves with each replica, compared between two fits.
#
# A file is a table with a header, whose last column is the value. The others name a row: "eigenmode N" for a fit in the
# diagonal basis, and otherwise the group, the data set and the number of a point.


log = logging.getLogger(__name__)

# Five significant digits survive any way of saving, and another machine's linear algebra. Other draws differ by σ.
_RELATIVE_ROUNDING = 1e-4
# A value near zero is a difference of larger ones. An eigenmode is in units of the points' errors; a point has
# units of its own, so there this is a share of the typical value in its data set.
_EIGENMODE_ROUNDING = 1e-4
_POINT_ROUNDING = 1e-6
_SEPARATOR = re.compile(r"[\t,]")
_TRAINING = "training"
_VALIDATION = "validation"
_WHOLE = "whole"


@dataclass(frozen=True)
class Comparison:
    """What the saved pseudodata of two fits show."""

    agreeing: frozenset[int] = frozenset()  # the data replicas whose values and training split are shown to be equal
    disagreement: str | None = None  # the first, as a clause


def _saved_files(fit: Path, replica: int) -> dict[str, Path]:
    """A replica's files by what they hold: its training points, its validation points, or all of them."""
    found = {}
    for path in sorted((fit / "nnfit" / f"replica_{replica}").glob("[!.]*.csv")):
        if "pseudodata" in path.name and path.is_file():
            part = next((word for word in (_TRAINING, _VALIDATION) if word in path.name), _WHOLE)
            found[part] = path
    return found


def _rows(content: bytes) -> dict[tuple[str, ...], float] | None:
    """The value of each row by its name, which leaves out the group. None for a file that is not such a table."""
    rows = {}
    for line in content.decode("utf-8-sig", errors="replace").splitlines()[1:]:
        *names, value = (cell.strip(' "') for cell in _SEPARATOR.split(line))
        if value:  # pandas may give the names of the index a line of their own
            try:
                rows[tuple(names[-2:])] = float(value)
            except ValueError:
                return None
    return rows or None


def _is_in_eigenmodes(rows: dict[tuple[str, ...], float]) -> bool:
    return "".join(next(iter(rows))).startswith("eigenmode")


def _difference(ours: dict[tuple[str, ...], float], theirs: dict[tuple[str, ...], float]) -> str | None:
    """How two tables differ, as a clause; None if only by rounding, the order of rows, or the signs of eigenmodes."""
    is_diagonal = _is_in_eigenmodes(ours)
    if is_diagonal != _is_in_eigenmodes(theirs):
        return "only one is in the diagonal basis"
    if ours.keys() == theirs.keys():
        a = np.array(list(ours.values()))
        b = np.array([theirs[name] for name in ours])
        typical = _typical_sizes(ours)
    elif len(ours) == len(theirs) and _point_numbers(ours) == _point_numbers(theirs) and not is_diagonal:
        # NNPDF has renamed its data sets, so the same points may go by other names.
        a = np.sort(list(ours.values()))
        b = np.sort(list(theirs.values()))
        typical = _typical_sizes(ours)[np.argsort(list(ours.values()))]
    else:
        return "they hold different points"
    if is_diagonal:
        is_equal = np.isclose(np.abs(a), np.abs(b), _RELATIVE_ROUNDING, _EIGENMODE_ROUNDING)
    else:
        is_equal = np.isclose(a, b, _RELATIVE_ROUNDING, _POINT_ROUNDING * typical)
    return None if is_equal.all() else f"{np.sum(~is_equal)} of {len(a)} values differ"


def _typical_sizes(rows: dict[tuple[str, ...], float]) -> Array:
    """[row]: the median size of the values in its data set. Those of one fit span ten powers of ten."""
    by_data_set: dict[tuple[str, ...], list[float]] = {}
    for name, value in rows.items():
        by_data_set.setdefault(name[:-1], []).append(abs(value))
    medians = {data_set: np.median(sizes) for data_set, sizes in by_data_set.items()}
    return np.array([medians[name[:-1]] for name in rows])


def _point_numbers(rows: dict[tuple[str, ...], float]) -> list[tuple[str, ...]]:
    return sorted(name[-1:] for name in rows)


def _compared(files: InputFiles, parts: list[tuple[int, str]]) -> Comparison:
    """`files` holds both fits' copies of each part of a replica. One that cannot be understood shows nothing."""
    agreeing: set[int] = set()
    for replica, part in parts:
        first, second = (files.read(f"{side}/{replica}/{part}") for side in "ab")
        if first == second and b"\n" in first.strip() and first.rstrip()[-1:].isdigit():
            difference = None  # the usual case, in which parsing would take most of the time
        else:
            ours = _rows(first)
            theirs = _rows(second)
            if ours is None or theirs is None:
                if first != second:  # a fit with no validation points saves an empty table
                    path = files.paths[f"{'a' if ours is None else 'b'}/{replica}/{part}"]
                    log.warning(f"{path} is not a table of pseudodata as n3fit saves it, so it was not compared.")
                continue
            difference = _difference(ours, theirs)
        if difference:
            name = files.paths[f"a/{replica}/{part}"].name
            return Comparison(frozenset(agreeing), f"in replica_{replica}/{name} {difference}")
        if part == _TRAINING:
            agreeing.add(replica)
    return Comparison(frozenset(agreeing))


def compare(first: Path, second: Path, replicas: Iterable[int]) -> Comparison:
    """All the pseudodata that two fits' folders both hold for these data replicas."""
    parts = []
    paths = {}
    for replica in replicas:
        ours = _saved_files(first, replica)
        theirs = _saved_files(second, replica) if ours else {}
        for part in sorted(ours.keys() & theirs.keys()):
            parts.append((replica, part))
            paths[f"a/{replica}/{part}"] = ours[part]
            paths[f"b/{replica}/{part}"] = theirs[part]
    files = InputFiles("file", "pseudodata", paths)
    return memo.results.remember((files.fingerprint, "pseudodata"), lambda: _compared(files, parts))


# --- Whether two fits can be shown to have shared their pseudodata and its split into training and validation.


# What two fits' saved pseudodata show, by the files of the first and the fingerprint of the second. A run asks many
# times, and looking into a thousand folders is slow. Each run opens its fits afresh, and so looks again.
_comparisons: WeakKeyDictionary[object, dict[str, "Saved"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Doubt:
    """Why fits cannot be shown to share their pseudodata and training split."""

    reason: str
    is_disproved: bool = False  # they are known not to; otherwise the evidence is only lacking


@dataclass(frozen=True)
class Saved:
    """What two fits' saved pseudodata show of the data replicas that they have in common."""

    common: int = 0
    agreeing: int = 0
    disagreement: str | None = None

    @property
    def is_complete(self) -> bool:
        """Whether every replica that they have in common was compared, and agreed."""
        return self.agreeing == self.common


def _fit_of(pdf: PdfSet) -> PdfSet | None:
    """The fit on disk, with its folder, that a set is or has its data replicas from."""
    for part in pdf.ancestry():
        if part.files and FIT_RUNCARD in part.files.paths:
            return part
    return None


def _folder_and_replicas(fit: PdfSet) -> tuple[Path, set[int]]:
    assert fit.files is not None
    numbers = fit.data_replicas()
    return fit.files.paths[FIT_RUNCARD].parent, set() if numbers is None else set(numbers.tolist())


def saved_pseudodata(first: PdfSet, second: PdfSet) -> Saved:
    """Compare all that both fits saved. Nothing is shown for a set that is not in an n3fit folder."""
    ours = _fit_of(first)
    theirs = _fit_of(second)
    if ours is None or theirs is None:
        return Saved()
    known = _comparisons.setdefault(ours.files, {})
    if theirs.fingerprint not in known:
        our_folder, our_replicas = _folder_and_replicas(ours)
        their_folder, their_replicas = _folder_and_replicas(theirs)
        common = sorted(our_replicas & their_replicas)
        comparison = compare(our_folder, their_folder, common)
        known[theirs.fingerprint] = Saved(len(common), len(comparison.agreeing), comparison.disagreement)
    return known[theirs.fingerprint]


def _doubt_about_one(pdf: PdfSet) -> Doubt | None:
    """What is lacking in one fit's own record."""
    if pdf.provenance is None:
        return Doubt(
            f"Nothing shows which pseudodata {pdf.name} was fitted to: "
            "it has neither a filter.yml nor a DataFingerprint in its .info."
        )
    settings = pdf.provenance.settings()
    if settings.get("genrep") == "false":
        return Doubt(f"{pdf.name} was fitted with `genrep: false`, so it has no data replicas.")
    missing = [key for key in ("mcseed", "trvlseed") if key not in settings]
    if missing:
        return Doubt(f"The filter.yml of {pdf.name} does not give {' or '.join(missing)}.")
    return None


def doubt_about(first: PdfSet, second: PdfSet) -> Doubt | None:
    """None if the two fits are shown to share their pseudodata and training split.

    Saved pseudodata are direct evidence. A disagreement in them always refuses the pair, and agreement settles any
    setting whose effect we do not know. Only agreement in every replica outweighs a setting that is known to matter,
    since some change a few replicas only.
    """
    lacking = _doubt_about_one(first) or _doubt_about_one(second)
    if lacking or first.provenance is None or second.provenance is None:
        return lacking
    both = f"{first.name} and {second.name}"
    differences = first.provenance.differences(second.provenance)
    decisive = [difference.text for difference in differences if difference.is_decisive]
    saved = saved_pseudodata(first, second)
    if saved.disagreement is None and saved.agreeing > 0 and (saved.is_complete or not decisive):
        return None
    if decisive or saved.disagreement:
        cause = f"They differ in {', '.join(decisive)}" if decisive else f"Of what they saved, {saved.disagreement}"
        return Doubt(f"{both} did not share their pseudodata and training split. {cause}.", is_disproved=True)
    if differences:
        return Doubt(
            f"It cannot be shown that {both} shared their pseudodata and training split. They differ in "
            f"{', '.join(difference.text for difference in differences)}, which may bear on those. The pseudodata that "
            "n3fit saves in nnfit/replica_N would settle it, but they are not there for both."
        )
    return None


# --- The pairing.

MODES = {
    "verified": "by data replica, verified",
    "replica_id": "by data replica, unverified",
    "member": "by member number, unverified",
}
MINIMUM_REPLICAS = 3
_ALIGNMENT_X = (1e-3, 0.6)  # where data shape the replicas
_HEAVY_QUARKS = (5, -5, 6, -6)  # at the lowest scale they hold only rounding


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


def read_data_replicas(files: InputFiles) -> list[int]:
    """From a file with one number for each replica, in a column or in a row."""
    sheet = read_sheet(files)
    numbers = sheet.numbers(list(range(sheet.width)))
    if min(numbers.shape) > 1 or (numbers % 1).any():
        raise InputError(f"{sheet.path} must hold one whole number for each replica, from member 1, and nothing else.")
    return [int(number) for number in numbers.ravel()]


def _require_aligned(first: PdfSet, second: PdfSet) -> None:
    """Refuse to pair by position two sets of which one lacks a replica, so that all after it are out of step."""

    def stretches() -> list[Stretch | None]:
        domain = Domain.common([first.domain, second.domain])
        x = np.geomspace(max(domain.xmin, _ALIGNMENT_X[0]), min(domain.xmax, _ALIGNMENT_X[1]), 20)
        codes = [code for code in first.flavours if code in second.flavours and code not in _HEAVY_QUARKS]
        values = [columns(pdf.errors.core(pdf.values(codes, x, domain.qmin))) for pdf in (first, second)]
        return [shifted_stretch(*values)]

    (found,) = memo.results.remember((first.fingerprint, second.fingerprint, "alignment"), stretches)
    if found:
        start, end = found.first + 1, found.last + 1
        raise InputError(
            f"{first.name} and {second.name} cannot be paired by position: from about member {start} to {end}, "
            f"member k of the first matches member k {'+' if found.offset > 0 else '−'} {abs(found.offset)} of the "
            "second. A replica must be missing from one. Pair them by data replica: with `pairing: replica_id` if "
            "their members name it, or else with {id: NAME, data_replicas: FILE}.",
            "pairing",
        )


@dataclass(frozen=True)
class Pairing:
    """Two or more fits whose replicas correspond."""

    sets: tuple[PdfSet, ...]
    mode: str
    label: str
    is_declared_refits: bool = False  # the runcard takes the fits for one methodology, which no record shows

    @staticmethod
    def checked(sets: Sequence[PdfSet], mode: str, label: str | None = None) -> "Pairing":
        """The pairing, unless something that needs no heavy work refuses it."""
        is_listed = [any(part.listed_replicas is not None for part in pdf.ancestry()) for pdf in sets]
        if mode == "member" and any(is_listed):
            raise InputError("`pairing: member` would pair these fits by position, and not by their `data_replicas`.")
        if mode == "verified" and any(is_listed):  # a list is the runcard's word, and no proof
            mode = "replica_id"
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
        return (
            "List the data replica of each member, as in {id: NAME, data_replicas: FILE}; or, if member k of each is "
            "data replica k, set `pairing: member`."
        )

    def matching(self) -> Matching:
        """The replicas that all the sets have, in order of their numbers."""
        numbers = [self._numbers(pdf) for pdf in self.sets]
        common = np.unique(reduce(np.intersect1d, numbers))
        if len(common) < MINIMUM_REPLICAS:
            names = " and ".join(pdf.name for pdf in self.sets)
            raise InputError(f"{names} have {len(common)} replicas in common; at least {MINIMUM_REPLICAS} are needed.")
        if self.mode == "member":
            for other in self.sets[1:]:
                _require_aligned(self.sets[0], other)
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
        fits = [(pdf.name, pdf.provenance) for pdf in self.sets if pdf.provenance and pdf.provenance.seeds]
        return shared_seeds(fits) if len(fits) == len(self.sets) else None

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
                f"A set of {self} has no DataSettings in its header, so its proof leaves out any setting under "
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
                f"although {self.why_not_one_methodology()}. Whatever a difference changes counts as functional."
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

    def why_not_one_methodology(self) -> str | None:
        """None if the fits' records show that they were fitted in one way."""
        records = [pdf.provenance for pdf in self.sets if pdf.provenance]
        if len(records) < len(self.sets):
            return "nothing records how they were fitted"
        other = next(
            (pdf for pdf in self.sets if pdf.provenance and not pdf.provenance.has_methodology_of(records[0])), None
        )
        if other is None:
            return None
        cards = [card for pdf in (self.sets[0], other) if (card := fit_runcard(pdf.files))]
        differences = methodology_differences(*cards) if len(cards) == 2 else []
        return f"their settings differ in {', '.join(differences)}" if differences else "their settings differ"

    def why_not_refits(self) -> str | None:
        """What shows that these are not independent fits of one methodology to the same data."""
        shared = self.shared_seeds()
        if shared:
            return f"they share more than their data ({', '.join(shared)})"
        doubt = self.doubt()
        if doubt and doubt.is_disproved:
            return "they were fitted to different pseudodata"
        return None if self.is_declared_refits else self.why_not_one_methodology()
