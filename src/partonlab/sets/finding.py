"""From the name in a runcard to a set or a file on disk."""

import contextlib
import gzip
import logging
import os
import re
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import platformdirs
import yaml

from partonlab.errors import InputError, did_you_mean, nearest
from partonlab.files import InputFiles, expanded
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.logs import fit_logs
from partonlab.sets.fits.unevolved import UnevolvedFit
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.stored import StoredSet


def _nnpdf_results() -> list[Path]:
    """Where NNPDF's tools keep fits: as their profile says, or in their default places."""
    config = expanded(os.environ.get("XDG_CONFIG_HOME", "~/.config"))
    usual = config / "NNPDF/nnprofile.yaml"
    if not os.path.exists(usual):  # noqa: PTH110
        usual = usual.with_suffix(".yml")
    path = Path(os.environ.get("NNPDF_PROFILE_PATH") or usual)
    try:
        profile = dict(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        profile = {}
    share = profile.get("nnpdf_share", "RELATIVE_TO_PYTHON")
    shares = [share]
    if share == "RELATIVE_TO_PYTHON":
        shares = [f"{sys.prefix}/share/NNPDF", "~/.local/share/NNPDF"]
    return [expanded(folder) / profile.get("results_path", "results") for folder in shares]


def set_folders() -> list[Path]:
    """LHAPDF's search path, NNPDF's results folder, and where downloads go."""
    listed = os.environ.get("LHAPDF_DATA_PATH") or os.environ.get("LHAPATH", "")
    installed = [Path(prefix, "share/LHAPDF") for prefix in (sys.prefix, sys.base_prefix)]
    if listed.endswith("::"):  # LHAPDF's way to leave out its own folder
        installed = []
    named = [expanded(entry) for entry in listed.split(":") if entry]
    return list(dict.fromkeys([*named, *installed, *_nnpdf_results(), download_folder()]))


def _holds_set(folder: Path) -> bool:
    """Whether a folder looks like an LHAPDF set or an n3fit fit, whole or not."""
    patterns = ("*.info", "*_0000.dat", "nnfit", "postfit")
    return os.path.isdir(folder) and any(any(folder.glob(pattern)) for pattern in patterns)  # noqa: PTH112


def open_folder(folder: Path, request: str, hashing: bool = False, backend: str = "numpy") -> StoredSet:
    """The LHAPDF set or the n3fit fit in a folder."""
    evolved = [path.parent for path in folder.glob("postfit/*/*_0000.dat") if not path.name.startswith(".")]
    evolved += [path.parent for path in folder.glob("postfit/*/*.info")]
    if evolved:
        namesakes = [found for found in evolved if found.name == folder.name]
        return GridSet(min(namesakes or evolved), request, hashing, backend)
    if (folder / "nnfit").is_dir():
        if backend == "lhapdf":
            raise InputError(f"{request} is not evolved, so LHAPDF cannot read it. Use `backend: numpy`.", "backend")
        return UnevolvedFit(folder, request, hashing)
    return GridSet(folder, request, hashing, backend)


class ToySource(Protocol):
    """Sets that are made on first use."""

    @property
    def names(self) -> Collection[str]:
        """The names by which runcards ask for them."""

    def folder_of(self, name: str) -> Path:
        """Where a toy is, or will be."""

    def build(self, name: str) -> None:
        """Make a toy in its folder."""

    def outline(self, name: str) -> PdfSet:
        """All that is known of a toy without making it. It has no values."""


@dataclass
class Finder:
    """Looks in `folders` first. With `pinned`, as in a rerun, it knows those inputs and no others."""

    folders: Sequence[Path]
    toys: ToySource
    download: bool = False
    hashing: bool = False
    pinned: Mapping[str, Path] | None = None
    fits_toys: bool = True  # if not, as in a dry run, the outline stands in for a toy that is not made yet
    _opened: dict[tuple[str, str], StoredSet] = field(default_factory=dict)
    _files: dict[str, InputFiles] = field(default_factory=dict)
    _logs: dict[str, InputFiles] = field(default_factory=dict)

    def _searched(self, kind: str) -> list[Path]:
        """The folders in which a "set" or a "file" is looked for, in order."""
        folders = list(self.folders)
        if kind == "set":
            folders += set_folders()
        return list(dict.fromkeys(folders))

    def candidates(self, kind: str, request: str) -> Iterator[Path]:
        """Every "set" or "file" that answers to `request`, nearest first."""
        for folder in self._searched(kind):
            path = Path(os.path.normpath(folder.absolute() / expanded(request)))
            exists = _holds_set(path) if kind == "set" else os.path.isfile(path)  # noqa: PTH113
            if exists:
                yield path

    def locate(self, kind: str, request: str, known_names: Sequence[str] = ()) -> Path:
        """Where a "set" or a "file" is, downloading a set if that is allowed. A toy may not be fitted yet."""
        if self.pinned is not None:
            if request not in self.pinned:
                raise InputError(f"The archive's runcard uses '{request}', which its lockfile does not list.")
            return self.pinned[request]
        found = next(self.candidates(kind, request), None)
        if found:
            return found
        if kind == "set" and request in self.toys.names:
            return self.toys.folder_of(request)
        if kind == "set" and self.download:
            return download_set(request)
        raise InputError(self._not_found(kind, request, known_names))

    def _not_found(self, kind: str, request: str, known_names: Sequence[str]) -> str:
        """A message with the similar names and the folders that were searched."""
        folders = self._searched(kind)
        typed = Path(request)
        siblings = [path for folder in folders for path in (folder / typed.parent).glob("[!.]*")]
        names = [str(typed.parent / path.name) for path in siblings if path.is_dir() == (kind == "set")]
        if kind == "file":
            hint = did_you_mean(request, names) if nearest(request, names) else ""
        else:
            near = nearest(request, [*names, *self.toys.names, *known_names])
            hint = f" Similar names: {', '.join(near)}." if near else ""
            hint += " `--download` fetches a public LHAPDF set."
        return f"Cannot find the {kind} '{request}'.{hint}\n  Searched: {', '.join(map(str, folders))}"

    def open_set(self, request: str, backend: str = "numpy") -> PdfSet:
        """The set that `request` names. Each is opened once."""
        if (request, backend) not in self._opened:
            folder = self.locate("set", request)
            if request in self.toys.names and folder == self.toys.folder_of(request) and not folder.is_dir():
                if not self.fits_toys:
                    return self.toys.outline(request)
                self.toys.build(request)
            self._opened[request, backend] = open_folder(folder, request, self.hashing, backend)
        return self._opened[request, backend]

    def open_file(self, request: str) -> InputFiles:
        """The file that `request` names. Each is opened once."""
        if request not in self._files:
            paths = {Path(request).name: self.locate("file", request)}
            self._files[request] = InputFiles("file", request, paths, self.hashing)
        return self._files[request]

    def open_logs(self, fit: InputFiles) -> InputFiles:
        """Those of the fit that has these files. Few reports need them, so they are an input of their own."""
        if fit.request not in self._logs:
            self._logs[fit.request] = fit_logs(fit)
        return self._logs[fit.request]

    def inputs(self) -> list[InputFiles]:
        """All that has been opened."""
        found = {request: pdf.files for (request, _), pdf in self._opened.items()} | self._files
        return [found[request] for request in sorted(found)] + [logs for logs in self._logs.values() if logs.paths]


# --- Fetching a named set from LHAPDF's servers, through lhapdf-management.


log = logging.getLogger(__name__)
_CHUNK_BYTES = 2**20


def download_folder() -> Path:
    """Where downloaded sets are kept."""
    return platformdirs.user_data_path("partonlab") / "sets"


def download_set(name: str) -> Path:
    """Fetch a set and give its folder, which appears whole or not at all."""
    import http.client

    from lhapdf_management.net_utilities import download_magic

    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"'{name}' is not the name of an LHAPDF set, so it cannot be downloaded.")
    target = download_folder() / name
    target.parent.mkdir(parents=True, exist_ok=True)
    log.info("Downloading %s to %s", name, target)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        archive = Path(scratch, f"{name}.tar.gz")
        try:
            with contextlib.redirect_stdout(sys.stderr):
                has_arrived = download_magic(archive.name, scratch)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(f"The download of '{name}' failed: {error}.") from None
        if not has_arrived:
            raise InputError(f"Could not download the set '{name}'. Check its name and the network.")
        publish(unpacked(archive, name), target)
    return target


def unpacked(archive: Path, name: str) -> Path:
    """Unpack the set `name` beside its archive, and give its folder if the archive is intact and the set is whole."""
    folder = archive.with_name(name)
    try:
        with gzip.open(archive) as stream:
            # lhapdf-management's own unpacking would follow paths that lead out of the folder.
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                tar.extractall(archive.parent, filter="data")
            # tar stops at its last member, but gzip's checksum comes after that.
            while stream.read(_CHUNK_BYTES):
                pass
    except (tarfile.TarError, EOFError, OSError, ValueError, zlib.error) as error:
        raise InputError(f"The download of '{name}' is damaged, and was not installed: {error}.") from None
    if not (folder / f"{name}.info").is_file():
        raise InputError(f"The download of '{name}' holds no {name}/{name}.info.")
    try:
        GridSet(folder, name).own_layouts()  # this counts the rows of every member
    except InputError as error:
        cause = error.message.replace(f"{archive.parent}/", "")
        raise InputError(f"The download of '{name}' was not installed. {cause}") from None
    return folder


def publish(finished: Path, target: Path) -> None:
    """Move a finished folder into a shared place. If another run got there first, its copy stands."""
    try:
        finished.rename(target)
    except OSError:
        if not target.is_dir():
            raise
