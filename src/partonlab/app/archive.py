"""The archive: all that a rerun needs, in `input/` and again inside index.html. docs/archives.md gives the format."""

import importlib.metadata
import io
import platform
import sys
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from partonlab import __version__, limits
from partonlab.errors import InputError
from partonlab.report.text import as_file_name

FORMAT = 1
RUNCARD, LOCKFILE = "runcard.yaml", "lockfile.yaml"
_PACKAGES = ("reportengine", "numpy", "scipy", "pandas", "matplotlib", "pineappl", "hoppet", "distributed")
_SECTIONS = {
    "versions": dict,
    "defaults": dict,
    "templates": dict,
    "inputs": list,
    "results": dict,
    "styles": list,
    "formats": list,
    "providers": list,
}


def versions() -> dict[str, str]:
    found = {"partonlab": __version__, "python": platform.python_version()}
    found |= {package: importlib.metadata.version(package) for package in _PACKAGES}
    return found | ({"lhapdf": sys.modules["lhapdf"].version()} if "lhapdf" in sys.modules else {})


def set_summary_name(name: str) -> str:
    return f"sets/{name}.csv"


def pack(
    runcard: str,
    templates: Mapping[str, str],
    styles: Iterable[str],
    evidence: Mapping[str, bytes],
    record: Mapping[str, Any],
) -> dict[str, bytes]:
    """The files of `input/`, by name."""
    files, stored = {RUNCARD: runcard.encode()}, {}
    for name, text in templates.items():
        stem = as_file_name(Path(name).stem) or "template"
        clash = f"templates/{stem}.md".lower() in map(str.lower, files)
        stored[name] = f"templates/{stem}{f'_{len(files)}' if clash else ''}.md"
        files[stored[name]] = text.encode()
    style_files = dict(zip(("style.mplstyle", "user.mplstyle"), (text.encode() for text in styles), strict=False))
    files |= style_files | dict(sorted(evidence.items()))
    lock = {
        "format": FORMAT,
        "versions": versions(),
        "templates": stored,
        "styles": list(style_files),
        **record,
    }
    return files | {
        LOCKFILE: yaml.dump(lock, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=200).encode()
    }


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            # ZipInfo's date is a fixed one, so equal runs give equal pages.
            entry = zipfile.ZipInfo(f"input/{name}")
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@dataclass(frozen=True)
class Archive:
    """An archive that has been read back. It may be a stranger's, so its names are never used as paths."""

    path: Path
    files: dict[str, bytes]  # named as in the output folder
    lock: dict[str, Any]

    @property
    def folder(self) -> Path:
        return (self.path if self.path.is_dir() else self.path.parent).resolve()

    def text(self, name: str) -> str:
        if (content := self.files.get(f"input/{name}")) is None:
            raise InputError(f"The archive in {self.path} has lost input/{name}.")
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @staticmethod
    def read(path: Path) -> "Archive":
        if not path.exists():
            raise InputError(f"Cannot find {path}.")
        if path.is_dir() and (path / LOCKFILE).exists():
            path = path.resolve().parent
        if path.is_dir() and not (path / "input").is_dir() and (path / "index.html").is_file():
            path /= "index.html"
        try:
            files = _from_folder(path) if path.is_dir() else _from_page(path)
            if f"input/{LOCKFILE}" not in files:
                raise InputError(f"{path} holds no partonlab archive. Give an output folder or its index.html.")
            lock = yaml.load(files[f"input/{LOCKFILE}"], yaml.CSafeLoader)
            if lock["format"] != FORMAT:
                raise InputError(f"{path} has archive format {lock['format']}, which needs a newer partonlab.")
            well_formed = all(isinstance(lock[section], kind) for section, kind in _SECTIONS.items()) and all(
                isinstance(entry["name"], str) and entry["kind"] in ("set", "file") and isinstance(entry["files"], dict)
                for entry in lock["inputs"]
            )
        except (zipfile.BadZipFile, zlib.error, yaml.YAMLError, ValueError, KeyError, TypeError):
            well_formed = False
        if not well_formed:
            raise InputError(f"The archive in {path} is damaged.")
        return Archive(path, files, lock)


def _from_folder(folder: Path) -> dict[str, bytes]:
    paths = [*folder.glob("input/**/*"), *folder.glob("tables/*.csv"), *folder.glob("figures/*.csv")]
    # A link could lead a rerun to put any of the reader's own files into a report.
    own = [path for path in paths if path.is_file() and path.resolve().is_relative_to(folder.resolve())]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in own}


def _from_page(path: Path) -> dict[str, bytes]:
    from partonlab.report.html import ARCHIVE, embedded_files

    too_large = InputError(f"The archive in {path} unpacks to more than {limits.ARCHIVE_BYTES:,} bytes.")
    files: dict[str, bytes] = {}
    budget = limits.ARCHIVE_BYTES
    for name, content in embedded_files(path.read_bytes()):
        if name == ARCHIVE:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if (budget := budget - sum(entry.file_size for entry in archive.infolist())) <= 0:
                    raise too_large
                files |= {entry: archive.read(entry) for entry in archive.namelist()}
            continue
        if name.endswith(".gz"):
            content = zlib.decompressobj(wbits=31).decompress(content, budget)
        if (budget := budget - len(content)) <= 0:
            raise too_large
        files[name.removesuffix(".gz")] = content
    return files
