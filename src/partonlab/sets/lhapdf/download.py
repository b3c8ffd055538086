"""Fetching a named set from LHAPDF's servers, through lhapdf-management."""

import contextlib
import logging
import re
import sys
import tarfile
import tempfile
from pathlib import Path

import platformdirs

from partonlab.errors import InputError

log = logging.getLogger(__name__)


def download_folder() -> Path:
    """Where downloaded sets are kept."""
    return platformdirs.user_data_path("partonlab") / "sets"


def download_set(name: str) -> Path:
    """Fetch a set and give its folder, which appears whole or not at all."""
    from lhapdf_management.net_utilities import download_magic

    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"'{name}' is not the name of an LHAPDF set, so it cannot be downloaded.")
    target = download_folder() / name
    target.parent.mkdir(parents=True, exist_ok=True)
    log.info("Downloading %s to %s", name, target)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        archive = Path(scratch, f"{name}.tar.gz")
        unpacked = Path(scratch, name)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                if not download_magic(archive.name, scratch):
                    raise InputError(f"Could not download the set '{name}'. Check its name and the network.")
            # lhapdf-management's own unpacking would follow paths that lead out of the folder.
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
        except (tarfile.TarError, EOFError, OSError, ValueError) as error:
            raise InputError(f"The download of '{name}' failed: {error}.") from None
        if not (unpacked / f"{name}.info").is_file():
            raise InputError(f"The download of '{name}' holds no {name}/{name}.info.")
        publish(unpacked, target)
    return target


def publish(finished: Path, target: Path) -> None:
    """Move a finished folder into a shared place. If another run got there first, its copy stands."""
    try:
        finished.rename(target)
    except OSError:
        if not target.is_dir():
            raise
