"""Writing sets."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from partonlab.config.productions.destinations import Destination
from partonlab.methods.combination import correlated
from partonlab.methods.compression.given_directions import hessian_twin
from partonlab.sets.base import PdfSet
from partonlab.sets.lhapdf.packing import pack
from partonlab.sets.lhapdf.writing import WrittenSet, write_lhapdf


def _remarks(pdf: PdfSet) -> dict[str, Any]:
    """The header keys that warn of a correlated combination, in this set or in one that it is made from."""
    ratios = []
    for part in correlated.written_correlated_parts(pdf):
        ratios += [str(entry) for entry in part.info[correlated.RATIO_KEY]]
    for part in correlated.correlated_parts(pdf):
        for code, value in correlated.uncertainty_against_union(part).items():
            ratios.append(f"{part.name} flavour {code}: {value:.3f}")
    if not ratios:
        return {}
    return {"Warning": f"It holds {correlated.WARNING}.", correlated.RATIO_KEY: ratios}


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
    if destination.options.tarball:
        return replace(written, tarball_checksum=pack(folder, folder.with_name(f"{folder.name}.tar.gz")))
    return written


def _twin(destination: Destination) -> Destination:
    """The Hessian twin of a weighted set. It has the same authors, but its own description and no index."""
    header = {key: value for key, value in destination.options.header.items() if key not in ("SetDesc", "SetIndex")}
    folder = destination.folder.with_name(f"{destination.folder.name}_hessian")
    options = replace(destination.options, header=header)
    return Destination(hessian_twin(destination.pdf), folder, options)


def write_set(destination: Destination) -> list[WrittenSet]:
    """Writes the LHAPDF set FOLDER/sets/NAME and, for a weighted set, its twin NAME_hessian.

    Each is read back and compared with the set in memory before it appears, and the report says how well they agree.
    From Python the folder is `output_path`, and the result is the set's path.
    """
    written = [_write_whole(destination)]
    if destination.pdf.is_weighted:
        written.append(_write_whole(_twin(destination)))
    return written
