"""Closure tests on real sets: make data from a known truth, use them, and see whether the quoted errors cover it.

Each figure is given for the defaults and, where there is one, for the published form. Updates take the real grids'
predictions as tables, so that thousands of them can be made.
"""

import logging
import re
import tempfile
from pathlib import Path

import numpy as np
from harness import data_folder, lhc_grids, report

from partonlab.api import API
from partonlab.measurements.nnpdf import read_data_set

NNPDF = "NNPDF30_nlo_as_0118"
JAM = "JAM21PDF_proton_nlo"
HESSIAN = ["CT14nlo", "MMHT2014nlo68cl"]
GRIDS = lhc_grids()
FEW = [GRIDS["ATLAS_WP_7TEV"], GRIDS["ATLAS_WM_7TEV"]]
MANY = [path for name, path in GRIDS.items() if re.search("_(W[PM]|Z)_", name)]
POINTS = {"flavours": ["g", "u", "d", "s", "ubar", "dbar"], "xgrid": np.geomspace(1e-3, 0.3, 12), "Q0": 50}
HELD_OUT = 10  # replicas at a time
rng = np.random.default_rng(0)


def predictions(pdf, grids):
    return np.hstack([API.prediction_values(pdf=pdf, observable=grid, extrapolate=True) for grid in grids])


def pdf_values(pdf, points=POINTS):
    values = API.member_values(pdf=pdf, **points)
    return values.reshape(len(values), -1)


def subset(name, replicas, scratch):
    """A set on disk with only these replicas. Its member 0 is the whole set's, which no update uses."""
    source = data_folder() / name
    folder = Path(tempfile.mkdtemp(dir=scratch), name)
    folder.mkdir()
    header = (source / f"{name}.info").read_text()
    (folder / f"{name}.info").write_text(re.sub(r"NumMembers:.*", f"NumMembers: {len(replicas) + 1}", header))
    for new, old in enumerate([0, *replicas]):
        (folder / f"{name}_{new:04}.dat").symlink_to(source / f"{name}_{old:04}.dat")
    return API.pdf(pdf=str(folder))


def pull(prior, table, data, true_values, points=POINTS, **options):
    """[point]: how far the updated PDFs are from the truth, in their own σ."""
    measurement = {"observable": table, **data}
    updated = API.pdf(pdf={"update": prior, "measurements": [measurement], "delta_chi2": 1, **options})
    values = pdf_values(updated, points)
    return (updated.errors.central(values) - true_values) / updated.errors.sigma(values)


# --- The PDFs after an update, against a truth that the prior does not hold.


def folds(name, scratch):
    """Priors, each with its truths: sets and the members of them."""
    if name == JAM:
        for fold in range(5):
            first = 200 * fold + 1
            yield subset(JAM, range(first, first + 100), scratch), [(JAM, np.arange(first + 100, first + 120))]
        return
    for fold, held_out in enumerate(np.arange(1, 101).reshape(-1, HELD_OUT)):
        prior = subset(NNPDF, np.setdiff1d(np.arange(1, 101), held_out), scratch)
        truths = [(NNPDF, held_out)]
        if name == "the union":
            prior = API.pdf(pdf={"combine": [prior, *HESSIAN], "accept": ["alphas"], "seed": fold})
            fresh = {"size": HELD_OUT, "draws": "random", "seed": 100 + fold}
            truths += [({"sample": each, **fresh}, np.arange(1, HELD_OUT + 1)) for each in HESSIAN]
        yield prior, truths


def held_out_pulls(name, scratch):
    pulls = {}
    for prior, truths in folds(name, scratch):
        true_values = np.vstack([pdf_values(pdf)[members] for pdf, members in truths])
        for grids in (FEW, MANY):
            table = predictions(prior, grids)
            true_bins = np.vstack([predictions(pdf, grids)[members] for pdf, members in truths])
            for error in (0.01, 0.003):
                sigma = error * table[0]
                for bins, values in zip(true_bins, true_values, strict=True):
                    data = {"data": {"value": rng.normal(bins, sigma).tolist(), "stat": sigma.tolist()}}
                    both = [pull(prior, table, data, values, finite_sample=choice) for choice in (True, False)]
                    pulls.setdefault((len(bins), error), []).append(both)
    for (bins, error), found in pulls.items():
        ours, published = np.sqrt(np.mean(np.square(found), axis=(0, 2)))
        what = f"{name}, {bins} bins at {error:.1%}: RMS pull {ours:.2f} (published {published:.2f}), from 1"
        report(what, abs(ours - 1), 0.1, True)


# --- D'Agostini's bias, with the uncertainties of CMS's dijets.


def dijet_bias():
    """Each replica is the truth twice, with opposite noise, so that the mean pull has little noise of its own."""
    real = read_data_set("CMS_2JET_7TEV_M12-Y", ("legacy",))
    shifts = np.array([each.shifts for each in real.correlated.values()])
    scales = np.array([each.scales for each in real.correlated.values()])
    names = [f"sys{number}" for number in range(len(shifts))]
    additive = [name for name, row in zip(names, scales, strict=True) if not row.any()]
    stat = np.sqrt(real.remainder.diagonal())
    table = predictions(NNPDF, [GRIDS["CMS_2JET_7TEV"]])
    gluon = {"flavours": ["g"], "xgrid": [0.03, 0.1, 0.2, 0.3, 0.45], "Q0": 91}

    def errors_of(values):
        return np.where(scales, shifts * values / real.values, shifts)

    pulls = []
    for bins, values in zip(table[1:], pdf_values(NNPDF, gluon)[1:], strict=True):
        noise = rng.normal(size=len(shifts)) @ errors_of(bins) + rng.normal(0, stat)
        for measured in (bins + noise, bins - noise):
            columns = {"value": measured, "stat": stat, **dict(zip(names, errors_of(measured), strict=True))}
            data = {"data": {name: each.tolist() for name, each in columns.items()}}
            data |= {"correlated": ["*"], "additive": additive}
            pulls.append([pull(NNPDF, table, data, values, gluon, t0=choice) for choice in (True, False)])
    ours, published = np.abs(np.mean(pulls, axis=0)).max(axis=1)
    report(f"Dijets: the gluon's largest bias (without t0: {published:.2f})", ours, 0.1, True, "σ")


# --- A fit of the W's mass to leptons' p_T and η, at leading order.


def lepton_templates(pdf, mass):
    """[member, charge × η × p_T]. The W's own p_T is a Gaussian smearing."""
    y = np.linspace(-4, 4, 81)
    x = 80.4 / 13_000 * np.exp(y)
    flavours = ["u", "dbar", "d", "ubar", "c", "sbar", "s", "cbar"]
    f = dict(zip(flavours, API.member_values(pdf=pdf, flavours=flavours, xgrid=x, Q0=80.4).swapaxes(0, 1), strict=True))
    cosine = np.linspace(-0.995, 0.995, 400)
    eta = np.abs(y[:, None] + np.arctanh(cosine))
    in_eta = np.floor(eta / 0.2)[..., None] == np.arange(12)  # [y, angle, η]
    pt = mass / 2 * np.sqrt(1 - cosine**2)
    in_pt = np.exp(-0.5 * ((pt[:, None] - np.arange(26.5, 52)) / 4) ** 2)  # [angle, p_T]
    templates = []
    for sign, pairs in ((-1, [("u", "dbar"), ("c", "sbar")]), (1, [("d", "ubar"), ("s", "cbar")])):
        quark_forward = sum(f[quark] * f[antiquark][:, ::-1] for quark, antiquark in pairs)
        decay = np.einsum("a,yae,ap->yep", (1 + sign * cosine) ** 2, in_eta, in_pt, optimize=True)
        templates.append(quark_forward @ decay.reshape(len(y), -1))
    return np.hstack(templates)


def template_fit(name, events):
    pdf = API.pdf(pdf=name)
    table = lepton_templates(pdf, 80.4)
    per_event = events / table[0].sum()
    table *= per_event
    central = pdf.errors.central(table)
    per_mev = lepton_templates(pdf, 80.401)[0] * per_event - table[0]
    slopes = np.column_stack([per_mev, central])  # the normalisation is fitted too
    every_member = pdf.errors.deviations(table)

    def errors(shifts):
        """The error of the mass that a fit with these nuisance parameters quotes, and the one that it has."""
        weighted = np.linalg.solve(np.diag(central) + shifts.T @ shifts, slopes)
        covariance = np.linalg.inv(slopes.T @ weighted)
        estimator = weighted @ covariance[0]
        return np.sqrt([covariance[0, 0], estimator**2 @ central + np.sum((every_member @ estimator) ** 2)])

    right = errors(every_member)[0]
    data = {"value": central.tolist(), "stat": np.sqrt(central).tolist()}
    for how, keys in (
        ("tolerance 1%", {"observable": table}),
        ("those seen", {"measurements": [{"data": data, "observable": table}]}),
    ):
        shifts = API.nuisance_table(pdf=pdf, **keys).filter(like="shift_").to_numpy().T
        worst = 100 * np.abs(errors(shifts) / right - 1).max()
        report(f"m_W, {name}, {events:.0e} events, {how}: {len(shifts)} shifts", worst, 2, True, "%")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in (NNPDF, JAM, "CT14nlo"):
        for events in (1e7, 1e9):
            template_fit(name, events)
    dijet_bias()
    with tempfile.TemporaryDirectory() as scratch:
        for name in (NNPDF, JAM, "the union"):
            held_out_pulls(name, scratch)
