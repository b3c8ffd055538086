"""The NAME.tar.gz in which LHAPDF distributes a set."""

import gzip
import hashlib
import tarfile
from pathlib import Path

# On tables of digits, higher levels take several times as long to save a tenth.
_COMPRESSION_LEVEL = 4
# 1 January 2000. tar warns of the date 0, and any other fixed one serves.
_DATE = 946_684_800


def pack(folder: Path, archive: Path) -> str:
    """Write the archive and give its SHA-256. It holds no date, owner or path, so the same set gives the same bytes."""

    def without_circumstances(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if entry.isdir() else 0o644
        return entry.replace(mtime=_DATE, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", _COMPRESSION_LEVEL, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        tar.add(folder, folder.name, filter=without_circumstances)  # it adds a folder's files in sorted order
    with archive.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
