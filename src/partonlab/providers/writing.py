"""Writing sets."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from partonlab.combination import correlated
from partonlab.compression.methods import hessian_twin
from partonlab.providers.productions.destinations import Destination
from partonlab.sets.base import PdfSet
from partonlab.sets.writing import WrittenSet, write_lhapdf


def _remarks(pdf: PdfSet) -> dict[str, Any]:
    if not (parts := correlated.correlated_parts(pdf)):
        return {key: pdf.info[key] for key in ("Warning", "UncertaintyOverPDF4LHC") if key in pdf.info}
    ratios = [
        f"{part.name} flavour {code}: {value:.3f}"
        for part in parts
        for code, value in correlated.uncertainty_against_union(part).items()
    ]
    return {"Warning": f"{parts[0].name} is {correlated.WARNING}.", "UncertaintyOverPDF4LHC": ratios}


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
    pdf, folder = destination.pdf, destination.folder
    written = [_write_whole(pdf, folder)]
    if pdf.errors.weights is not None:
        written.append(_write_whole(hessian_twin(pdf), folder.with_name(f"{folder.name}_hessian")))
    return written
