"""Writing sets."""

import shutil
import tempfile
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from partonlab import parsers
from partonlab.actions._context import context_of
from partonlab.engine.registry import Key, production
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, as_typed, place
from partonlab.methods import averages
from partonlab.methods.compression.base import Compression, worst_errors
from partonlab.methods.compression.eigenvectors import TWIN_METHOD, hessian_twin
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf.knots import SMALLEST_TOLERANCE, TOLERANCE
from partonlab.sets.lhapdf.writing import WrittenSet, check_set_name, pack, write_lhapdf

_LARGEST_INDEX = 2**31 - 1  # LHAPDF keeps it in an int


def _line(value: Any) -> str:
    """Text on one line, since LHAPDF reads a header line by line. A list is joined with commas."""
    items = value if parsers.is_list(value) else [value]
    line = " ".join(", ".join(parsers.text(item) for item in items).split())
    if not line or any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise parsers.BadValue("some text, with no control characters")
    return line


_HEADER_TEXTS = ("SetDesc", "Authors", "Reference", "Note")
_HEADER_NUMBERS = {"SetIndex": parsers.integer(0, _LARGEST_INDEX), "DataVersion": parsers.integer(1, _LARGEST_INDEX)}


def _header(value: Any) -> dict[str, Any]:
    """The keys of the .info file that are the runcard's to set. The rest follow from the set."""
    if not isinstance(value, Mapping):
        raise parsers.BadValue("a mapping such as {SetDesc: …, Authors: …, Reference: …, SetIndex: …}")
    parsers.require_keys(value, [*_HEADER_TEXTS, *_HEADER_NUMBERS], "`header`")
    keys = {}
    for key in _HEADER_TEXTS:
        if key in value:
            entry = value[key]
            typed = (
                [as_typed(entry, item) for item in range(len(entry))]
                if parsers.is_list(entry)
                else as_typed(value, key)
            )
            keys[key] = parsers.parse(key, _line, typed, place(value, key))
    for key, parser in _HEADER_NUMBERS.items():
        if key in value:
            keys[key] = parsers.parse(key, parser, value[key], place(value, key))
    return keys


def _grid_tolerance(value: Any) -> float:
    tolerance: float = parsers.number(up_to=1)(value)
    if tolerance < SMALLEST_TOLERANCE:
        raise parsers.BadValue(f"a number from {SMALLEST_TOLERANCE:g} to 1")
    return tolerance


KEYS = {
    "set_name": Key(
        "The name of a written set; by default its own.",
        lambda value: check_set_name(parsers.text(value)),
        None,
    ),
    "header": Key(
        "For the .info file of a written set: any of SetDesc, Authors, Reference, Note, SetIndex and DataVersion.",
        _header,
        {},
    ),
    "tarball": Key("Also write sets/NAME.tar.gz, the archive that LHAPDF distributes.", parsers.boolean, False),
    "grid_tolerance": Key(
        "How far, in σ, a written member that mixes sets with different knots may be from the true one. "
        "A smaller tolerance takes more knots.",
        _grid_tolerance,
        TOLERANCE,
    ),
}


@dataclass(frozen=True)
class WritingOptions:
    """What the runcard says about how sets are written."""

    header: Mapping[str, Any]
    tolerance: float
    tarball: bool


@production
def writing_options(header: Mapping[str, Any], grid_tolerance: float, tarball: bool) -> WritingOptions:
    """The keys that every action which writes a set takes."""
    return WritingOptions(header, grid_tolerance, tarball)


@dataclass(frozen=True)
class Destination:
    """A set, and the folder in which a task writes it. A run finds these among its tasks' arguments."""

    pdf: PdfSet
    folder: Path
    options: WritingOptions
    label: str  # on the page. In its files the set goes by its name

    @property
    def contents(self) -> dict[str, str]:
        """Each entry that it makes under sets/, with a text that is equal only for equal contents."""
        name = self.folder.name
        content = repr((self.pdf.fingerprint, self.options))
        entries = {name: content}
        if self.pdf.is_weighted:
            entries[f"{name}_hessian"] = f"twin of {content}"
        if self.options.tarball:
            entries |= {f"{entry}.tar.gz": f"archive of {its}" for entry, its in entries.items()}
        return entries


def _require_writable(pdf: PdfSet) -> None:
    """Refuse a set that LHAPDF's format cannot hold."""
    for part in pdf.ancestry():
        if isinstance(part, DerivedSet) and part.traits.unwritable_because:
            raise InputError(f"{pdf.name} cannot be written: {part.traits.unwritable_because}")
    for part in pdf.ancestry():
        if part.has_other_interpolator:
            raise InputError(
                f"{pdf.name} cannot be written: {part.name} has its own Interpolator, which would be lost."
            )
    if pdf.domain.qmin == pdf.domain.qmax:
        raise InputError(f"{pdf.name} cannot be written: it exists at one scale only. Run evolven3fit and postfit.")


def _require_no_orphan(name: str, sets_folder: Path) -> None:
    """Refuse to replace a weighted set by a plain one, which would leave the old twin beside it as if it were its."""
    twin = sets_folder / f"{name}_hessian"
    header = twin / f"{twin.name}.info"
    if header.is_file() and TWIN_METHOD.encode() in header.read_bytes():
        raise InputError(f"{twin} is the twin of the {name} that this would replace. Remove it, or give a `set_name`.")


def _require_no_old_tarball(name: str, sets_folder: Path) -> None:
    """Refuse to replace a set but not its archive, which would then hold another set under the same name."""
    archive = sets_folder / f"{name}.tar.gz"
    if archive.is_file():
        raise InputError(f"{archive} holds the {name} that this would replace. Remove it, or set `tarball: true`.")


@production
def destination(scope: Scope, pdf: PdfSet, set_name: str | None, writing_options: WritingOptions) -> Destination:
    """Where `write_set` builds the set, before the run moves it into the output folder."""
    output = context_of(scope).output
    name = check_set_name(set_name or pdf.name)
    _require_writable(pdf)
    if not pdf.is_weighted:
        _require_no_orphan(name, output.path / "sets")
    if not writing_options.tarball:
        _require_no_old_tarball(name, output.path / "sets")
    return Destination(pdf.labelled(name), output.staging / "sets" / name, writing_options, pdf.label)


def _remarks(pdf: PdfSet) -> dict[str, Any]:
    """The header keys that warn of a correlated combination, in this set or in one that it is made from."""
    ratios = []
    for part in averages.written_correlated_parts(pdf):
        ratios += [str(entry) for entry in part.info[averages.RATIO_KEY]]
    for part in averages.correlated_parts(pdf):
        for code, value in averages.uncertainty_against_union(part).items():
            ratios.append(f"{part.name} flavour {code}: {value:.3f}")
    if not ratios:
        return {}
    return {"Warning": f"It holds {averages.WARNING}.", averages.RATIO_KEY: ratios}


def _write_whole(destination: Destination) -> WrittenSet:
    """A task may be run again after its worker dies, so it must cope with what that one left."""
    pdf = destination.pdf
    folder = destination.folder
    # NeoPDF needs an index. LHAPDF's maintainers give out the real ones.
    header = {"SetIndex": 0, **destination.options.header}
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unfinished = Path(scratch, folder.name)
        written = write_lhapdf(pdf, unfinished, _remarks(pdf), header, destination.options.tolerance)
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.rename(folder)
    reductions = [
        part
        for part in pdf.ancestry()
        if isinstance(part, DerivedSet) and isinstance(part.definition.method, Compression)
    ]
    written = replace(written, remarks=tuple(map(worst_errors, reductions)))
    if destination.options.tarball:
        return replace(written, tarball_checksum=pack(folder, folder.with_name(f"{folder.name}.tar.gz")))
    return written


def _twin(destination: Destination) -> Destination:
    """The Hessian twin of a weighted set. It has the same authors, but its own description and no index."""
    header = {key: value for key, value in destination.options.header.items() if key not in ("SetDesc", "SetIndex")}
    folder = destination.folder.with_name(f"{destination.folder.name}_hessian")
    options = replace(destination.options, header=header)
    return Destination(hessian_twin(destination.pdf), folder, options, destination.label)


def write_set(destination: Destination) -> list[WrittenSet]:
    """Writes the LHAPDF set FOLDER/sets/NAME and, for a weighted set, its twin NAME_hessian.

    Each is read back and compared with the set in memory before it appears, and the report says how well they agree.
    From Python the folder is `output_path`, and the result is the set's path.
    """
    written = [_write_whole(destination)]
    if destination.pdf.is_weighted:
        written.append(_write_whole(_twin(destination)))
    return written
