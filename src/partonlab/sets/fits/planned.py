"""`partonlab pair`: what two n3fit runcards show of their fits before either is run."""

import re
from pathlib import Path
from typing import Any

from partonlab.errors import InputError
from partonlab.files import InputFiles, read_text
from partonlab.sets.fits.provenance import (
    FIT_RUNCARD,
    Provenance,
    fit_runcard,
    in_force,
    methodology_differences,
    shared_seeds,
)

_NNSEED = re.compile(r"^([ \t]*nnseed[ \t]*:[ \t]*)\d+", re.MULTILINE)


def _card(path: Path) -> dict[str, Any]:
    card = fit_runcard(InputFiles("file", str(path), {FIT_RUNCARD: path})) or {}
    keys = in_force(card)
    missing = [key for key in ("dataset_inputs", "mcseed", "trvlseed", "nnseed") if keys.get(key) is None]
    if missing:
        raise InputError(f"{path} does not give {', '.join(missing)}, as an n3fit runcard must if its fit is to pair.")
    if not keys.get("genrep", True):
        raise InputError(f"{path} has `genrep: false`, so its fit has no data replicas to pair.")
    return card


def _runcard_of(path: Path) -> Path:
    """A fit's folder stands for its runcard."""
    return path / FIT_RUNCARD if path.is_dir() else path


def prospects(first: Path, second: Path) -> tuple[bool, list[str]]:
    """Whether the fits of two runcards are sure to pair, and sentences on what they will show."""
    cards = [_card(_runcard_of(path)) for path in (first, second)]
    ours, theirs = map(Provenance.from_runcard, cards)
    differences = ours.differences(theirs)
    decisive = [difference.text for difference in differences if difference.is_decisive]
    if decisive:
        return False, [f"They will NOT pair: their pseudodata or training split differ, by {', '.join(decisive)}."]
    if differences:
        settings = ", ".join(difference.text for difference in differences)
        return False, [
            f"They may NOT pair: they differ in {settings}, which may change the pseudodata. Make those equal."
        ]
    lines = ["They will pair, if fitted to the same replica numbers with one version of n3fit and its data."]
    shared = shared_seeds([(first.stem, ours), (second.stem, theirs)])
    methodology = methodology_differences(*cards)
    if shared:
        lines.append(f"They share more than their data ({', '.join(shared)}), so their variance will not be split.")
    if methodology:
        lines.append(f"They are two methodologies, so their variance will not be split: {', '.join(methodology)}.")
    if not shared and not methodology:
        lines.append("They are refits of one methodology, so their variance will be split.")
    return True, lines


def refit_runcard(path: Path) -> tuple[str, list[str]]:
    """The runcard with another `nnseed` and all else as typed, and a warning if that is not enough."""
    path = _runcard_of(path)
    card = _card(path)
    seed = in_force(card)["nnseed"]
    if type(seed) is not int or not _NNSEED.search(read_text(path)):
        raise InputError(f"Cannot find a line `nnseed: NUMBER` in {path}.")
    text = _NNSEED.sub(lambda line: f"{line[1]}{seed + 1}", read_text(path))
    shared = {entry.partition("=")[0] for entry in Provenance.from_runcard(card).seeds} - {"nnseed"}
    warning = f"The refit still shares {', '.join(sorted(shared))}. Change that too, or the variance is not split."
    return text, [warning] if shared else []
