"""Fetching a named set from LHAPDF's servers, through lhapdf-management."""

import contextlib
import gzip
import logging
import re
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

import platformdirs

from partonlab.errors import InputError
from partonlab.sets.lhapdf.grid_set import GridSet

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
