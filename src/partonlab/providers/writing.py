"""Writing sets."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from partonlab.config.productions.destinations import Destination
from partonlab.methods.combination import correlated
from partonlab.methods.compression.given_directions import hessian_twin
from partonlab.sets.base import PdfSet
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


def _write_whole(pdf: PdfSet, folder: Path) -> WrittenSet:
    """A task may be run again after its worker dies, so it must cope with what that one left."""
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        written = write_lhapdf(pdf, Path(scratch, folder.name), _remarks(pdf))
        shutil.rmtree(folder, ignore_errors=True)
        Path(scratch, folder.name).rename(folder)
    return written


def write_set(destination: Destination) -> list[WrittenSet]:
    """Writes the LHAPDF set FOLDER/sets/NAME and, for a weighted set, its twin NAME_hessian.

    From Python the folder is `output_path`, and the result is the set's path.
    """
    pdf = destination.pdf
    folder = destination.folder
    written = [_write_whole(pdf, folder)]
    if pdf.is_weighted:
        written.append(_write_whole(hessian_twin(pdf), folder.with_name(f"{folder.name}_hessian")))
    return written
