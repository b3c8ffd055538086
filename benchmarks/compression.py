"""Compression, judged on real predictions that no optimiser saw, and against pycompressor's recorded selections.

With --more it also runs the slow `objective: published`, and other draws of the combined prior.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from harness import data_folder, first_release, report
from scipy.stats import skew

from partonlab import memo
from partonlab.api import API
from partonlab.methods.compression import error_function, fidelity
from partonlab.methods.compression.quantities import unseen_x
from partonlab.statistics.uncertainty import ErrorModel

JAM = "JAM21PDF_proton_nlo"
NNPDF = "NNPDF30_nlo_as_0118"
PEER = json.loads(Path(os.environ["PARTONLAB_REFERENCE"], "pycompressor.json").read_text())
# Every LHC grid, by its name.
GRIDS = {
    path.name.partition(".")[0]: path
    for folder in ("grids", "lhc/grids")
    for path in sorted((data_folder() / folder).iterdir())
    if not path.name.startswith(("HERA", "H1"))
}
# Far beyond JAM21's range. Top pairs only reach a little beyond it.
HIGH_SCALE_GRIDS = ("ATLAS_DY_7TEV_49FB_HIMASS", "PDF4LHC_DY_13_TEV_21_PHENO", "CMS_2JET_7TEV")
CHARGE_PAIRS = [(name, name.replace("_WP", "_WM")) for name in GRIDS if "_WP" in name] + [
    ("CMS_T_13TEV", "CMS_TBAR_13TEV")
]
COMBINATIONS = {
    "flavours": ["dbar-ubar", "dbar/ubar", "d/u", "s-sbar", "u_V", "d_V", "Rs"],
    "xgrid": np.geomspace(1.1e-3, 0.2, 12),
    "Q0": 50,
}
FAMILIES = ("bins", "asymmetries and shapes", "flavour combinations")
# Release 0.1.0's RMS error of σ on single flavours with mc2h to 30, in percent.
FIRST_MC2H = {"combined": 3.0, NNPDF: 3.7, JAM: 0.8}


def combined(seed):
    inputs = [NNPDF, "CT14nlo", "MMHT2014nlo68cl"]
    return API.pdf(pdf={"combine": inputs, "size": 300, "accept": ["alphas"], "seed": seed})


def reduced(prior, **options):
    return API.pdf(pdf={"compress": prior, **options})


@cache
def computed(pdf):
    """[member, quantity] for each of FAMILIES, from the grids that lie within the set's range."""
    names = [name for name in GRIDS if pdf.domain.qmax > 5000 or name not in HIGH_SCALE_GRIDS]
    bins = {name: API.prediction_values(observable=GRIDS[name], pdf=pdf, extrapolate=True) for name in names}
    shapes = [values / values.sum(axis=1, keepdims=True) for values in bins.values() if values.shape[1] > 1]
    shapes += [(bins[p] - bins[m]) / (bins[p] + bins[m]) for p, m in CHARGE_PAIRS if p in bins and m in bins]
    combinations = API.member_values(pdf=pdf, **COMBINATIONS).reshape(pdf.members, -1)
    return np.hstack(list(bins.values())), np.hstack(shapes), combinations


def rms_and_worst(errors):
    return 100 * np.sqrt(np.mean(errors**2)), 100 * np.abs(errors).max()


def sigma_errors(pdf):
    """[family, RMS or worst], in percent."""
    (prior,) = pdf.sources
    pairs = zip(computed(pdf), computed(prior), strict=True)
    return np.array([rms_and_worst(pdf.errors.sigma(ours) / prior.errors.sigma(whole) - 1) for ours, whole in pairs])


def random_members(prior, size):
    rng = np.random.default_rng(0)
    return [1 + rng.choice(prior.errors.count, size, replace=False) for _ in range(101)]


def first_release_selections(prior, size):
    """The members that release 0.1.0's cmc chooses from the same replicas, with each of seven seeds."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = API.write_set(pdf=prior, set_name="prior", output_path=scratch)
        definitions = [{"compress": str(folder), "size": size, "seed": seed} for seed in range(7)]
        chosen = f"[API.pdf(pdf=each).recipe.copies.tolist() for each in {definitions}]"
        command = [sys.executable, "-c", f"from partonlab.api import API; print({chosen})"]
        return json.loads(subprocess.check_output(command, env=first_release(scratch), text=True).splitlines()[-1])


def subset_errors(prior, members):
    """The same as `sigma_errors`, for these members of the prior."""
    ratios = [whole[members].std(axis=0, ddof=1) / prior.errors.sigma(whole) for whole in computed(prior)]
    return [rms_and_worst(each - 1) for each in ratios]


def random_errors(prior, size):
    return np.median([subset_errors(prior, members) for members in random_members(prior, size)], axis=0)


def show(title, pdf, targets):
    """`targets` is [family, RMS or worst]; NaN where there is none."""
    print(title)
    for family, errors, limits in zip(FAMILIES, sigma_errors(pdf), np.array(targets, float), strict=True):
        for measure, error, limit in zip(("RMS", "worst"), errors, limits, strict=True):
            report(f"  {family}, {measure} error of σ", error, None if np.isnan(limit) else limit, True, "%")


def single_flavours(pdf, target):
    error = 100 * API.fidelity_summary_table(pdf=pdf, fidelity_scales=[100]).sigma[0]
    report("  single flavours at 100 GeV, RMS error of σ, against 0.1.0's", error, target, True, "%")


def skewness(pdf):
    (prior,) = pdf.sources
    keys = {"flavours": ["g", "u", "d", "s", "c", "b", "ubar", "dbar", "sbar"], "xgrid": unseen_x(prior.domain)}
    values = API.member_values(pdf=prior, Q0=100, **keys).reshape(prior.members, -1)
    expected = skew(values[1:])
    subsets = [pdf.recipe.copies, *random_members(prior, pdf.size)]
    ours, *by_chance = (np.sqrt(np.mean((skew(values[members]) - expected) ** 2)) for members in subsets)
    report("  skewness at 100 GeV, RMS error, against a random subset's", ours, np.median(by_chance), True)


def combined_prior(seed):
    prior = combined(seed)
    name = f"NNPDF3.0 + CT14 + MMHT2014 (seed {seed})"
    thirty = reduced(prior, method="mc2h", size=30)
    show(f"{name}, mc2h to 30", thirty, [(1, 3), (4, 10), (2, 8)])
    single_flavours(thirty, FIRST_MC2H["combined"])

    published = sigma_errors(reduced(prior, method="mc2h", size=50, scaled=False))
    published[1] = np.nan
    show(f"{name}, mc2h to 15, against the published form's 50", reduced(prior, method="mc2h", size=15), published)

    targets = random_errors(prior, 100) / 2
    targets[0] = (2, 5)
    targets[1:, 1] = np.nan
    hundred = reduced(prior, size=100)
    show(f"{name}, cmc to 100; beyond bins, against half a random subset's", hundred, targets)
    skewness(hundred)
    targets = np.median([subset_errors(prior, members) for members in first_release_selections(prior, 100)], axis=0)
    show(
        f"{name}, weighted to 50, against 0.1.0's median cmc to 100",
        reduced(prior, method="weighted", size=50),
        targets,
    )
    show(f"{name}, meta to 30", reduced(prior, method="meta"), [(5, None), (None, None), (None, None)])


def single_set(name):
    prior = API.pdf(pdf=name)
    published = sigma_errors(reduced(prior, method="mc2h", size=30, scaled=False))
    targets = published * [[1 / 4, np.nan], [1 / 2, np.nan], [1 / 4, np.nan]]
    thirty = reduced(prior, method="mc2h", size=30)
    show(f"{name}, mc2h to 30, against a quarter (shapes: half) of the published form's", thirty, targets)
    single_flavours(thirty, FIRST_MC2H.get(name))


def timed(prior, **options):
    """The set, and the time to make it from the files."""
    memo.grids.clear()
    memo.results.clear()
    start = time.perf_counter()
    pdf = reduced(prior, **options)
    API.member_values(pdf=pdf, flavours="g", xgrid=[0.1], Q0=10)
    return pdf, time.perf_counter() - start


def flavour_errors(prior, pdf=None):
    """[place, measure] for a reduced set, or else for pycompressor's selection."""
    whole = API.pdf(pdf=prior)
    members = PEER[prior]["members"]
    unseen = unseen_x(whole.domain)
    found = []
    for x, q in ((error_function.X_GRID, 1.65), (unseen, 1.65), (unseen, 100)):
        keys = {"xgrid": x, "Q0": q, "flavours": PEER[prior]["flavours"]}
        values = API.member_values(pdf=whole, **keys).reshape(whole.members, -1)
        if pdf is None:
            small = fidelity.Summary(ErrorModel("replicas", len(members)), values[[0, *members]])
        else:
            small = fidelity.Summary(pdf.errors, API.member_values(pdf=pdf, **keys).reshape(pdf.members, -1))
        found.append(fidelity.errors_against(fidelity.Summary(whole.errors, values), small))
    return np.array(found)


def against_pycompressor(prior, targets, **options):
    pdf, seconds = timed(prior, **options)
    report(f"{prior}, {options} (pycompressor: {PEER[prior]['seconds']} s)", seconds, 5, True, "s")
    ratios = flavour_errors(prior, pdf) / flavour_errors(prior)
    for measure, target in zip(("mean", "sigma", "correlation"), targets, strict=True):
        own = ratios[:, fidelity.MEASURES.index(measure)]
        report(f"  error of the {measure} over pycompressor's, worst of {own.round(2)}", own.max(), target, True)
    return pdf


def published_objective(prior):
    peer = PEER[prior]
    pdf, seconds = timed(prior, size=len(peer["members"]), objective="published", flavours=peer["flavours"])
    values = API.member_values(pdf=prior, xgrid=error_function.X_GRID, Q0=1.65, flavours=peer["flavours"])
    function = error_function.ErrorFunction(values, len(peer["members"]), 0)
    ours = function(values[pdf.recipe.copies])
    theirs = function(values[peer["members"]])
    what = f"{prior}: error function {ours:.4f} ({seconds:.0f} s) over pycompressor's {theirs:.4f}"
    report(what, ours / theirs, 1, True)


if __name__ == "__main__":
    combined_prior(0)
    single_set(NNPDF)
    single_set(JAM)
    skewness(against_pycompressor(JAM, (0.5, 0.5, 0.5), size=100))
    against_pycompressor(JAM, (None, None, None), method="weighted", size=100)
    for options in (
        {"method": "mc2h", "size": 30},
        {"method": "mc2h", "tolerance": 0.05},
        {"method": "meta"},
        {"method": "affinity"},
    ):
        pdf, seconds = timed(JAM, **options)
        report(f"{JAM}, {options}: {pdf.errors.count} members", seconds, 5, True, "s")
    if "--more" in sys.argv:
        for seed in (5, 6):
            combined_prior(seed)
        single_set("dis_a")
        for name in PEER:
            published_objective(name)
