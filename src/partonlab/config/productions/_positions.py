"""Finding one of `pdfs` from what the runcard calls it."""

from collections.abc import Sequence

from partonlab.errors import InputError, did_you_mean
from partonlab.sets.base import PdfSet


def position_among(pdfs: Sequence[PdfSet], which: int | str, key: str) -> int:
    """The index of the set that `key` names: by its position from 1, or else by its path, name or label."""
    if isinstance(which, int):
        if not 1 <= which <= len(pdfs):
            raise InputError(f"{key}: {which} is not a position among the {len(pdfs)} sets, which count from 1.", key)
        return which - 1
    as_requested = [pdf.files.request if pdf.files else pdf.name for pdf in pdfs]
    names = [pdf.name for pdf in pdfs]
    labels = [pdf.label for pdf in pdfs]
    for spellings in (as_requested, names, labels):
        if which in spellings:
            return spellings.index(which)
    raise InputError(f"{key}: '{which}' is not one of the sets.{did_you_mean(which, names)}", key)
