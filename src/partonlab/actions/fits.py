"""How n3fit fits were made, and how well they fit."""

from dataclasses import dataclass

import pandas as pd

from partonlab.actions._context import context_of
from partonlab.engine.registry import production, reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.files import InputFiles
from partonlab.report.blocks import Note, table
from partonlab.report.columns import Label, Number
from partonlab.sets.base import PdfSet
from partonlab.sets.fits.logs import read_logs
from partonlab.sets.fits.pairing import Pairing


@dataclass(frozen=True)
class LoggedFit:
    pdf: PdfSet
    logs: InputFiles


@production
@reads("pdfs", "pairs")
def logged_fits(scope: Scope) -> list[LoggedFit]:
    """Those of `pdfs`, or else of the fits of `pairs`, whose folders have n3fit's logs."""
    has_only_pairs = scope.has("pairs") and not scope.has("pdfs")
    sets = [pdf for pair in scope["pairs"] for pdf in pair.sets] if has_only_pairs else scope["pdfs"]
    finder = context_of(scope).finder
    fits = {pdf.fingerprint: LoggedFit(pdf, finder.open_logs(pdf.files)) for pdf in sets if pdf.files}
    return [fit for fit in fits.values() if fit.logs.paths]


_LOGGED = {
    "chi2": r"$\chi^2$ per point",
    "training_loss": "Training loss",
    "validation_loss": "Validation loss",
    "training_length": "Best epoch",
}


def fits_table(logged_fits: list[LoggedFit]) -> pd.DataFrame:
    """One row a fit: the mean and spread over its replicas of χ², the two losses, and the training length.

    Columns: fit, replicas, chi2, chi2_spread, training_loss, training_loss_spread, validation_loss,
    validation_loss_spread, training_length, training_length_spread.
    """
    if not logged_fits:
        raise InputError("fits_table needs the folders of n3fit fits, with their logs in nnfit/replica_N/FIT.json.")
    rows = []
    for fit in logged_fits:
        replicas = fit.pdf.data_replicas()
        if replicas is None:
            raise InputError(f"The members of {fit.pdf.name} do not name their replicas, so their logs are not known.")
        records = pd.DataFrame(read_logs(fit.logs, replicas.tolist()), columns=list(_LOGGED))
        row = {"fit": fit.pdf.label, "replicas": len(records)}
        for name, column in records.items():
            row |= {str(name): column.mean(), f"{name}_spread": column.std()}
        rows.append(row)
    show: list[Label | Number] = [Label("fit", "Fit"), Number("replicas", "Replicas")]
    show += [Number(name, heading, error=f"{name}_spread") for name, heading in _LOGGED.items()]
    caption = (
        "The mean and standard deviation over each fit's replicas. χ² is a replica's, against the real data; the "
        "losses are against its pseudodata."
    )
    return table(rows, caption, show)


def pair_differences_notes(pairs: list[Pairing]) -> list[Note]:
    """For each pair whose variance is not split, how its fits differ."""
    reasons = {pair.label: pair.why_not_refits() for pair in pairs}
    return [
        Note(f"{label} is no pair of refits, so its variance is not split: {why}.")
        for label, why in reasons.items()
        if why
    ]
