"""Whether and where a set can be written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonlab.config.context import context_of
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.compression.given_directions import TWIN_METHOD
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf.writing import check_set_name


@dataclass(frozen=True)
class WritingOptions:
    """What the runcard says about how sets are written."""

    header: Mapping[str, Any]
    tolerance: float
    tarball: bool


def writing_options(header: Mapping[str, Any], grid_tolerance: float, tarball: bool) -> WritingOptions:
    """The keys that every action which writes a set takes."""
    return WritingOptions(header, grid_tolerance, tarball)


@dataclass(frozen=True)
class Destination:
    """A set, and the folder in which a task writes it. A run finds these among its tasks' arguments."""

    pdf: PdfSet
    folder: Path
    options: WritingOptions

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


def destination(scope: Scope, pdf: PdfSet, set_name: str | None, writing_options: WritingOptions) -> Destination:
    """Where `write_set` builds the set, before the run moves it into the output folder."""
    output = context_of(scope).output
    name = check_set_name(set_name or pdf.name)
    _require_writable(pdf)
    if not pdf.is_weighted:
        _require_no_orphan(name, output.path / "sets")
    if not writing_options.tarball:
        _require_no_old_tarball(name, output.path / "sets")
    return Destination(pdf.labelled(name), output.staging / "sets" / name, writing_options)
