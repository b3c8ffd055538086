"""Compression, judged on real predictions that no optimiser saw, and against pycompressor's recorded selections.

With --more it also runs the slow `objective: published`, and other draws of the combined prior.
"""

import json
import os
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from harness import data_folder, lhc_grids, report
from scipy.stats import skew

from partonlab import memo
from partonlab.api import API
from partonlab.methods.compression import error_function, fidelity
from partonlab.methods.compression.quantities import unseen_x
from partonlab.statistics.combination import union_moments
from partonlab.statistics.moments import quantiles
from partonlab.statistics.uncertainty import ErrorModel

JAM = "JAM21PDF_proton_nlo"
NNPDF = "NNPDF30_nlo_as_0118"
PEER = json.loads(Path(os.environ["PARTONLAB_REFERENCE"], "pycompressor.json").read_text())
GRIDS = lhc_grids()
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
INTERVALS = {"68% interval": [0.16, 0.84], "95% interval": [0.025, 0.975]}
EXPERIMENTS = {
    "DIS at HERA": ["HERA*"],
    "fixed-target DIS": ["NMC*", "SLAC*", "NUTEV*"],
    "fixed-target Drell-Yan": ["DYE*"],
    "the Tevatron": ["D0*"],
}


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


def in_fitted_range(grid):
    """Which bins of a grid pass the usual cuts on deep-inelastic scattering."""
    q2, x = (dimension.limits[:, 0] for dimension in API.observable(observable=grid).bins.dimensions[:2])
    return (q2 > 3.49) & (q2 * (1 - x) / x > 12.5)


def beyond_the_lhc(pdf):
    for name, patterns in EXPERIMENTS.items():
        errors = []
        for grid in (path for pattern in patterns for path in sorted((data_folder() / "world").glob(pattern))):
            ours, whole = (
                each.errors.sigma(API.prediction_values(observable=grid, pdf=each, extrapolate=True))
                for each in (pdf, *pdf.sources)
            )
            errors.append((ours / whole - 1)[in_fitted_range(grid) if "DIS" in name else slice(None)])
        for measure, error, limit in zip(("RMS", "worst"), rms_and_worst(np.hstack(errors)), (2, 10), strict=True):
            report(f"  {name}, {measure} error of σ", error, limit, True, "%")


def against_equation_20(prior, thirty):
    """Eq. 20 takes a Hessian set's mean prediction to be that of its member 0. A product of PDFs has another mean."""
    sigmas = np.array([each.errors.sigma(computed(each)[0]) for each in prior.sources])
    at_centres = [each.errors.central(computed(each)[0]) for each in prior.sources]
    sampled = [each if each.kind == "replicas" else API.pdf(pdf={"sample": each}) for each in prior.sources]
    means = [each.errors.central(computed(each)[0]) for each in sampled]
    for which, centrals in (("member 0", at_centres), ("mean predictions", means)):
        _, exact = union_moments(np.array(centrals), sigmas)
        for name, pdf, limit in (("the union", prior, 0.5), ("mc2h to 30", thirty, 2)):
            _, worst = rms_and_worst(pdf.errors.sigma(computed(pdf)[0]) / exact - 1)
            report(f"  {name} against Eq. 20 with {which}, worst bin", worst, limit, True, "%")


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
    beyond_the_lhc(thirty)
    against_equation_20(prior, thirty)

    published = sigma_errors(reduced(prior, method="mc2h", size=50, scaled=False))
    published[1] = np.nan
    show(f"{name}, mc2h to 15, against the published form's 50", reduced(prior, method="mc2h", size=15), published)

    targets = random_errors(prior, 100) / 2
    targets[0] = (2, 5)
    targets[1:, 1] = np.nan
    hundred = reduced(prior, size=100)
    show(f"{name}, cmc to 100; beyond bins, against half a random subset's", hundred, targets)
    skewness(hundred)
    fifty = reduced(prior, method="weighted", size=50)
    show(f"{name}, weighted to 50, against a random 100", fifty, random_errors(prior, 100) * [1, np.nan])
    show(f"{name}, meta to 30", reduced(prior, method="meta"), [(5, None), (None, None), (None, None)])


def single_set(name):
    prior = API.pdf(pdf=name)
    published = sigma_errors(reduced(prior, method="mc2h", size=30, scaled=False))
    targets = published * [[1 / 4, np.nan], [1 / 2, np.nan], [1 / 4, np.nan]]
    thirty = reduced(prior, method="mc2h", size=30)
    show(f"{name}, mc2h to 30, against a quarter (shapes: half) of the published form's", thirty, targets)
    if name == NNPDF:
        beyond_the_lhc(thirty)


def timed(prior, **options):
    """The set, and the time to make it from the files."""
    memo.grids.clear()
    memo.results.clear()
    start = time.perf_counter()
    pdf = reduced(prior, **options)
    API.member_values(pdf=pdf, flavours="g", xgrid=[0.1], Q0=10)
    return pdf, time.perf_counter() - start


def interval_errors(large, small):
    """The RMS errors of the ends of each of INTERVALS, in units of σ."""
    for ends in INTERVALS.values():
        ours, whole = (quantiles(each.errors.core(each.values), ends, each.errors.weights) for each in (small, large))
        yield np.sqrt(np.mean(((ours - whole) / large.sigma) ** 2))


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
        large = fidelity.Summary(whole.errors, values)
        found.append([*fidelity.errors_against(large, small), *interval_errors(large, small)])
    return np.array(found)


def against_pycompressor(prior, targets, **options):
    pdf, seconds = timed(prior, **options)
    report(f"{prior}, {options} (pycompressor: {PEER[prior]['seconds']} s)", seconds, 5, True, "s")
    ratios = flavour_errors(prior, pdf) / flavour_errors(prior)
    for measure, own, target in zip([*fidelity.MEASURES, *INTERVALS], ratios.T, targets, strict=True):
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
    skewness(against_pycompressor(JAM, (0.5, 0.5, None, None, 0.5, 0.8, 0.9), size=100))
    against_pycompressor(JAM, [None] * 7, method="weighted", size=100)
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
