"""SMPDF, nuisance parameters, χ² and profiling, on real grids and data. Times are of whole processes."""

import json
import logging
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_folder, partonlab, report, whole_process

from partonlab.api import API

DATA = data_folder()
JAM = "JAM21PDF_proton_nlo"
PRIOR = {"combine": ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"], "size": 300, "accept": ["alphas"]}
SETS = {"the 300-replica prior": PRIOR, "NNPDF3.0": "NNPDF30_nlo_as_0118", "CT14": "CT14nlo", "JAM21": JAM}


def grid(name):
    return str(next(DATA.glob(f"**/grids/{name}.pineappl.lz4")))


W_GRIDS = [grid("CMS_WP_8TEV"), grid("CMS_WM_8TEV")]


def seconds(**runcard):
    Path("card.yaml").write_text(json.dumps(runcard))
    return whole_process(partonlab("card.yaml", "--formats", "png"), repeats=2)[0]


def with_asymmetry(values):
    plus, minus = np.split(values, 2, axis=1)
    return np.hstack([values, (plus - minus) / (plus + minus)])


def w_predictions(pdf):
    return np.hstack([API.prediction_values(pdf=pdf, observable=each) for each in W_GRIDS])


def worst_percent(reduced, sigma):
    """Of the bins and the asymmetry, member by member, for the predictions of a symmetric Hessian set."""
    values = with_asymmetry(reduced)
    return 100 * np.abs(np.linalg.norm(values[1:] - values[0], axis=0) / sigma - 1).max()


def w_bins():
    for label, prior in SETS.items():
        smpdf = API.pdf(pdf={"compress": prior, "method": "smpdf", "observables": W_GRIDS})
        values = w_predictions(prior)
        sigma = smpdf.sources[0].errors.sigma(with_asymmetry(values))
        report(f"smpdf, CMS W grids, {label}: eigenvectors", smpdf.errors.count, 8, True)
        report("  worst error of σ, bins and asymmetry", worst_percent(w_predictions(smpdf), sigma), 5, True, "%")
        table = API.nuisance_table(pdf=prior, observable=values)
        shifts = table.filter(like="shift_").to_numpy().T
        shifted = table.central.to_numpy() + np.vstack([np.zeros(22), shifts])
        report(f"nuisance_table, a table of those 22 bins, {label}: parameters", len(shifts), 8, True)
        report("  worst error of σ, bins and asymmetry", worst_percent(shifted, sigma), 5, True, "%")
    smpdf = {"compress": JAM, "method": "smpdf", "observables": W_GRIDS}
    took = seconds(pdf=smpdf, observable=W_GRIDS[0], actions_=["predictions_table"])
    report("smpdf, CMS W grids, JAM21's 1006 replicas", took, 5, True, "s")


def many_bins():
    """2,000 bins like histograms from reweighted events: products of two PDFs, with a little noise of their own."""
    x = np.geomspace(1e-4, 0.5, 100)
    partons = API.member_values(pdf=JAM, flavours=["g", "u", "d", "ubar", "dbar"], xgrid=x, Q0=100)
    products = partons[:, :, None, :] * partons[:, None, 1:, ::-1]
    values = products.reshape(len(partons), -1)
    values *= 1 + 1e-4 * np.random.default_rng(0).normal(size=values.shape)
    np.savetxt("bins.csv", values, "%.7e", ",")
    took = seconds(pdf=JAM, observable="bins.csv", actions_=["nuisance_table"])
    parameters = pd.read_csv("output/tables/nuisance_table.csv").filter(like="shift_").shape[1]
    report(f"nuisance_table, 2,000 bins × 1006 replicas ({parameters} parameters)", took, 10, True, "s")


def measurements():
    found = {}
    worst = 0
    for row in pd.read_csv(Path(os.environ["PARTONLAB_REFERENCE"], "lhc_chi2.csv")).itertuples():
        grids = {name: grid(file) for name, file in (entry.split("=") for entry in row.of.split())}
        found[row.data] = {"data": row.data, "observable": {"formula": row.formula, "of": grids}}
        found[row.data] |= {} if pd.isna(row.variant) else {"variant": row.variant}
        (ours,) = API.chi2_table(measurement=found[row.data], pdf=row.set).itertuples()
        worst = max(worst, abs(ours.chi2 - row.chi2), abs(ours.chi2_with_pdf - row.chi2_with_pdf))
    report("χ² against validphys's covariance and pineappl: largest difference", worst, 1e-5, True)
    four = list(found.values())
    # JAM21 ends at 316 GeV, below the highest Drell-Yan masses.
    keys = {"pdfs": [JAM, {"update": JAM, "measurements": four}], "measurements": four, "extrapolate": True}
    took = seconds(**keys, actions_=["chi2_table"])
    report("χ² and profiling, four measurements, JAM21's 1006 replicas", took, 5, True, "s")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        w_bins()
        many_bins()
        measurements()
