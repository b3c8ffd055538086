"""Compression against pycompressor's recorded selections and the published algorithms."""

import json
import os
import time
from pathlib import Path

import numpy as np
from harness import data_folder, report

from partonlab import memo
from partonlab.api import API
from partonlab.methods.compression import error_function, fidelity
from partonlab.methods.compression.quantities.survey import unseen_x
from partonlab.statistics.uncertainty import ErrorModel

JAM = "JAM21PDF_proton_nlo"
PEER = json.loads(Path(os.environ["PARTONLAB_REFERENCE"], "pycompressor.json").read_text())
MEASURES = {"mean": 0, "σ": 1, "correlations": 4}


def compressed(prior, **options):
    """The set, and the time to make it from the files."""
    memo.grids.clear(), memo.results.clear()
    start = time.perf_counter()
    pdf = API.pdf(pdf={"compress": prior, **options})
    API.replica_weights_table(pdf=pdf)
    return pdf, time.perf_counter() - start


def errors(prior, reduced=None):
    """[place, measure] for a reduced set, or for pycompressor's selection."""
    whole = API.pdf(pdf=prior)
    unseen, found = unseen_x(whole.domain), []
    for x, q in ((error_function.X_GRID, 1.65), (unseen, 1.65), (unseen, 100)):
        keys = {"xgrid": x, "Q0": q, "flavours": PEER[prior]["flavours"]}
        values = API.member_values(pdf=whole, **keys).reshape(whole.members, -1)
        if reduced is None:
            small = ErrorModel("replicas", len(PEER[prior]["members"])), values[[0, *PEER[prior]["members"]]]
        else:
            small = reduced.errors, API.member_values(pdf=reduced, **keys).reshape(reduced.members, -1)
        found.append(fidelity.errors_against(fidelity.Summary(whole.errors, values), fidelity.Summary(*small)))
    return np.array(found)


def against_pycompressor(prior, targets, seconds_allowed=None, **options):
    pdf, seconds = compressed(prior, **options)
    report(f"{prior}, {options} (pycompressor: {PEER[prior]['seconds']} s)", seconds, seconds_allowed, True, "s")
    ours, theirs = errors(prior, pdf), errors(prior)
    for (name, column), target in zip(MEASURES.items(), targets, strict=True):
        ratios = ours[:, column] / theirs[:, column]
        report(f"  error of {name} over pycompressor's, worst of {ratios.round(3)}", ratios.max(), target, True)


def published_objective(prior):
    peer = PEER[prior]
    pdf, seconds = compressed(prior, size=len(peer["members"]), objective="published", flavours=peer["flavours"])
    values = API.member_values(pdf=prior, xgrid=error_function.X_GRID, Q0=1.65, flavours=peer["flavours"])
    function = error_function.ErrorFunction(values, len(peer["members"]), 0)
    ours, theirs = function(values[pdf.recipe.copies]), function(values[peer["members"]])
    report(
        f"{prior}: error function {ours:.4f} ({seconds:.0f} s) over pycompressor's {theirs:.4f}", ours / theirs, 1, True
    )
    report("  the aim", ours / theirs, 0.5, True)


def hessian():
    for prior in PEER:
        ours, theirs = (
            errors(prior, compressed(prior, method="mc2h", size=50, scaled=flag)[0])[:, 1] for flag in (True, False)
        )
        report(
            f"{prior}, mc2h 50: error of σ {ours.max():.4f} over the published form's", (ours / theirs).max(), 0.5, True
        )
        groups = {"top pairs": "*TTB*", "W": "*_W[PM]_*", "top pairs and W": "*[BPM]_[17]*"}
        for name, pattern in groups.items():
            grids = sorted((data_folder() / "grids").glob(pattern))
            ours, theirs = (
                compressed(prior, method="smpdf", observables=grids, algorithm=algorithm, extrapolate=True)[
                    0
                ].errors.count
                for algorithm in ("minimal", "published")
            )
            report(f"{prior}, smpdf for {name}: eigenvectors, against the published", ours, theirs, True)


if __name__ == "__main__":
    against_pycompressor(JAM, (0.5, 0.5, 1), 3, size=100)
    against_pycompressor(JAM, (1, 1, None), method="weighted", size=25)
    against_pycompressor(JAM, (0.2, 0.2, 0.5), method="weighted", size=100)
    against_pycompressor("NNPDF30_nlo_as_0118", (None,) * 3, size=25)
    for name in PEER:
        published_objective(name)
    hessian()
    for size in (None, 100):
        pdf, seconds = compressed(JAM, method="affinity", size=size)
        report(f"{JAM}, affinity, size {size}: {pdf.errors.count} clusters", seconds, 3, True, "s")
