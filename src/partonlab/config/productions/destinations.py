"""Whether and where a set can be written."""

from dataclasses import dataclass
from pathlib import Path

from partonlab.config.context import context_of
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.compression.given_directions import TWIN_METHOD
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf.writing import check_set_name


@dataclass(frozen=True)
class Destination:
    pdf: PdfSet
    folder: Path


def destination(scope: Scope, pdf: PdfSet, set_name: str | None) -> Destination:
    context, name = context_of(scope), check_set_name(set_name or pdf.name)
    for part in pdf.ancestry():
        if isinstance(part, DerivedSet) and part.traits.unwritable_because:
            raise InputError(f"{pdf.name} cannot be written: {part.traits.unwritable_because}")
    if other := next((part for part in pdf.ancestry() if part.has_other_interpolator), None):
        raise InputError(f"{pdf.name} cannot be written: {other.name} has its own Interpolator, which would be lost.")
    if pdf.domain.qmin == pdf.domain.qmax:
        raise InputError(f"{pdf.name} cannot be written: it exists at one scale only. Run evolven3fit and postfit.")
    has_twin = pdf.is_weighted
    twin = context.output.path / "sets" / f"{name}_hessian" / f"{name}_hessian.info"
    if not has_twin and twin.is_file() and TWIN_METHOD.encode() in twin.read_bytes():
        raise InputError(
            f"{twin.parent} is the twin of the {name} that this would replace. Remove it, or give a `set_name`."
        )
    for taken, key in [(name, pdf.fingerprint), *[(f"{name}_hessian", f"twin of {pdf.fingerprint}")] * has_twin]:
        clashes = (
            other for other, its in context.written_sets.items() if other.lower() == taken.lower() and its != key
        )
        if next(clashes, None):
            raise InputError(f"Two different sets would both be written as {taken}. Give one another `set_name`.")
        context.written_sets[taken] = key
    return Destination(pdf.labelled(name), context.output.staging / "sets" / name)
