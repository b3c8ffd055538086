"""Whether two fits can be shown to have shared their pseudodata and its split into training and validation."""

from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from partonlab.sets.base import PdfSet
from partonlab.sets.fits import pseudodata

FIT_RUNCARD = "filter.yml"
# What two fits' saved pseudodata show, by the files of the first and the fingerprint of the second. A run asks many
# times, and looking into a thousand folders is slow. Each run opens its fits afresh, and so looks again.
_compared: WeakKeyDictionary[object, dict[str, "Saved"]] = WeakKeyDictionary()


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
    known = _compared.setdefault(ours.files, {})
    if theirs.fingerprint not in known:
        our_folder, our_replicas = _folder_and_replicas(ours)
        their_folder, their_replicas = _folder_and_replicas(theirs)
        common = sorted(our_replicas & their_replicas)
        comparison = pseudodata.compare(our_folder, their_folder, common)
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
