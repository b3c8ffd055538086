"""The numbers in the tables and figures of an analysis, against plain NumPy and SciPy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from scipy import stats
from test_smpdf import histograms, worst_errors

from partonlab.api import API, InputError

ONE_SIGMA = stats.norm.cdf([-1, 1])
POINTS = {"flavours": ["g", "u"], "xgrid": [1e-3, 0.01, 0.1, 0.4], "Q0": 10}
LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 3, "mxmin": 100, "mxmax": 500}


def saved(name, values):
    np.savetxt(name, values, delimiter=",")
    return name


def only(tables, *parts):
    (found,) = [table for name, table in tables.items() if all(part in name for part in parts)]
    return found


def column(table, *parts):
    """The one whose name has these parts, and is neither a ratio nor the end of a band unless they say so."""
    endings = [word for word in ("ratio", "low", "high", "sigma", "shifted") if word not in parts]
    (name,) = [name for name in table if all(p in name for p in parts) and not any(end in name for end in endings)]
    return table[name].to_numpy()


def made_up(predictions):
    values = predictions[1:].mean(axis=0) * [1.1, 0.95, 1.2]
    covariance = np.diag((0.05 * values) ** 2) + np.outer(0.08 * values, 0.08 * values)
    measurement = {"data": {"value": values.tolist(), "stat": "5%", "lumi": "8%"}, "correlated": "lumi", "label": "D"}
    return values, covariance, measurement


def chi2s(values, covariance, predictions, is_hessian=False):
    shifts = predictions[1:] - predictions[0]
    residuals = values - (predictions[0] if is_hessian else predictions[1:].mean(axis=0))
    of_pdfs = shifts.T @ shifts if is_hessian else np.cov(predictions[1:].T)
    return [residuals @ np.linalg.inv(own) @ residuals for own in (covariance, covariance + of_pdfs)]


@pytest.mark.checks("nuisance_table", "plot_nuisance_shifts", "plot_nuisance_errors")
def test_nuisance_parameters(shown):
    values = histograms(40, 12, 5)
    observables = [saved("first.csv", values[:, :7]), saved("second.csv", values[:, 7:])]
    actions = ("nuisance_table", "plot_nuisance_shifts", "plot_nuisance_errors")
    tables = shown(*actions, pdf=synthetic.write_set("set", 41), observables=observables, tolerance=0.1)
    table = tables["nuisance_table"]
    shifts = table.filter(like="shift_").to_numpy().T
    assert list(table) == ["observable", "bin", "central", *(f"shift_{k + 1}" for k in range(len(shifts)))]
    assert list(table.observable) == ["first"] * 7 + ["second"] * 5 and list(table.bin) == [*range(1, 8), *range(1, 6)]
    np.testing.assert_allclose(table.central, values[0])

    totals = np.repeat(np.eye(2), [7, 5], axis=0)
    expected = [worst_errors(values, values[0], shifts[:size], totals) for size in range(1, len(shifts) + 1)]
    assert max(expected[-1]) <= 0.1 < max(expected[-2])
    np.testing.assert_allclose(tables["plot_nuisance_errors"][["Bins", "Ratios"]][: len(shifts)], expected, atol=1e-7)
    figure = only(tables, "plot_nuisance_shifts", "second")
    np.testing.assert_allclose(figure.filter(like="shift ").T, (shifts / values[0])[:, 7:], rtol=1e-6)
    np.testing.assert_allclose(column(figure, "high"), (values[1:].std(axis=0, ddof=1) / values[0])[7:], rtol=1e-6)


def test_nuisance_parameters_of_a_90_percent_hessian_set_with_alphas_members():
    values = np.array([[10, 20], [11, 20], [9, 20], [10, 23], [10, 19], [9.5, 19], [10.5, 22]], dtype=float)
    pdf = synthetic.write_set("set", 7, ErrorType="hessian+as", ErrorConfLevel=90)
    table = API.nuisance_table(pdf=pdf, observable=values)
    shifts = table[["shift_1", "shift_2"]].to_numpy() * stats.norm.ppf(0.95)
    np.testing.assert_allclose(shifts @ shifts.T, np.diag([1, 4]), atol=1e-9)
    np.testing.assert_allclose(table.alphas_shift * stats.norm.ppf(0.95), [0.5, 1.5])
    (row,) = API.chi2_table(
        pdf=pdf, measurement={"data": {"value": [11, 21], "stat": 1}, "observable": values}
    ).itertuples()
    total = np.eye(2) + (np.diag([1, 4]) + np.outer([0.5, 1.5], [0.5, 1.5])) / stats.norm.ppf(0.95) ** 2
    assert row.chi2_with_pdf_and_alphas == pytest.approx(np.linalg.inv(total).sum())


@pytest.mark.checks("coefficients_table")
def test_the_coefficients_make_the_set_from_its_sources(shown):
    replicas = synthetic.write_set("replicas", 9)
    hessian = synthetic.write_set("hessian", 5, 1, ErrorType="hessian")
    union = {"combine": [replicas, hessian], "size": 12}
    reduced = {"compress": union, "method": "mc2h", "size": 3, "scaled": False}

    def flat(*sets):
        return np.vstack([API.member_values(pdf=pdf, **POINTS).reshape(-1, 8) for pdf in sets])

    table = shown("coefficients_table", pdf=reduced)["coefficients_table"]
    assert list(table) == ["source", "member", "member_0", "member_1", "member_2", "member_3"]
    np.testing.assert_allclose(table.iloc[:, 2:].T @ flat(union), flat(reduced), rtol=1e-9)
    table = API.coefficients_table(pdf=reduced, expand_sources=True)
    assert list(table.source) == ["replicas"] * 9 + ["hessian"] * 5 and list(table.member) == [*range(9), *range(5)]
    np.testing.assert_allclose(table.iloc[:, 2:].T @ flat(replicas, hessian), flat(reduced), rtol=1e-9)
    for pdf, message in [
        (replicas, "not derived"),
        ({"sample": hessian, "method": "lognormal", "size": 3}, "not linear"),
    ]:
        with pytest.raises(InputError, match=message):
            API.coefficients_table(pdf=pdf)


@pytest.mark.checks("chi2_table", "data_and_theory_table", "plot_data_and_theory")
def test_data_and_theory(shown):
    synthetic.write_set("mc", 31)
    synthetic.write_set("hess", 4, ErrorType="symmhessian")
    predictions = {"mc": histograms(30, 3, 1, 0.1), "hess": histograms(3, 3, 2, 0.04)}
    values, covariance, measurement = made_up(predictions["mc"])
    measurement["observable"] = {"tables": {name: saved(f"{name}.csv", own) for name, own in predictions.items()}}
    actions = ("chi2_table", "data_and_theory_table", "plot_data_and_theory")
    tables = shown(*actions, pdfs=["mc", "hess"], measurement=measurement)

    table = tables["chi2_table"]
    assert list(table)[:8] == ["measurement", "set", "points", "chi2", "chi2_with_pdf", "p_value", "dof", "chi2_t0"]
    expected = np.array([chi2s(values, covariance, own, name == "hess") for name, own in predictions.items()])
    assert table.iloc[:, :3].to_numpy().tolist() == [["D", "mc", 3], ["D", "hess", 3]]
    np.testing.assert_allclose(table[["chi2", "chi2_with_pdf"]], expected)
    np.testing.assert_allclose(table.p_value, stats.chi2.sf(expected[:, 1], 3))

    replicas = predictions["mc"][1:]
    errors = np.sqrt(covariance.diagonal())
    mean, sigma = replicas.mean(axis=0), replicas.std(axis=0, ddof=1)
    rows = tables["data_and_theory_table"].query("set == 'mc'")[["data", "data_sigma", "central", "sigma", "pull"]]
    np.testing.assert_allclose(rows.T, [values, errors, mean, sigma, (values - mean) / np.hypot(errors, sigma)])

    figure = only(tables, "plot_data_and_theory")
    np.testing.assert_allclose(column(figure, "Data", "high"), values + errors, rtol=1e-6)
    np.testing.assert_allclose(column(figure, "hess"), predictions["hess"][0], rtol=1e-6)
    low = np.quantile(replicas, ONE_SIGMA[0], axis=0)
    np.testing.assert_allclose(column(figure, "ratio", "mc", "low"), low / values, rtol=1e-6)


@pytest.mark.checks("chi2_fidelity_table")
def test_chi2_of_a_reduced_set_beside_its_prior_s(shown):
    prior = synthetic.write_set("prior", 21)
    reduced = {"compress": prior, "method": "mc2h", "size": 2, "scaled": False}
    of_prior, of_reduced = (API.prediction_values(pdf=pdf, observable=LUMINOSITY) for pdf in (prior, reduced))
    values, covariance, measurement = made_up(of_prior)
    table = shown("chi2_fidelity_table", pdf=reduced, measurement=measurement | {"observable": LUMINOSITY})
    found = table["chi2_fidelity_table"].loc[0, ["chi2", "chi2_with_pdf", "prior_chi2", "prior_chi2_with_pdf"]]
    assert list(found) == pytest.approx(
        chi2s(values, covariance, of_reduced, True) + chi2s(values, covariance, of_prior)
    )
    assert API.chi2_fidelity_table(pdf=reduced) is None


@pytest.mark.checks(
    "update_chi2_table", "plot_update_predictions", "plot_update_pdfs", "plot_sigma_reduction", "sigma_reduction_table"
)
def test_the_report_on_an_update(run):
    prior = synthetic.write_set("prior", 41)
    old = API.member_values(pdf=prior, **POINTS)[1:].reshape(40, 8)
    predictions = np.vstack([old.mean(axis=0), old])[:, [0, 2, 5]] * [3, 5, 7]
    values, covariance, measurement = made_up(predictions)
    update = {"update": prior, "measurements": [measurement | {"observable": saved("table.csv", predictions)}]}
    update |= {"t0": False, "finite_sample": False}
    card = {"sets": {"after": update}, "pdf": "after", "template": "update.md", **POINTS}
    status, printed = run(json.dumps(card))
    assert status == 0, printed
    assert "not already in the fit of prior" in Path("output/index.html").read_text()
    tables = {file.stem: pd.read_csv(file) for file in Path("output").glob("[tf]*/*.csv")}

    both = np.hstack([old, predictions[1:]])
    before = np.cov(both.T)
    gain = before[:, 8:] @ np.linalg.inv(before[8:, 8:] + covariance)
    shift = gain @ (values - predictions[0])
    centre = both.mean(axis=0) + shift
    after = before - gain @ before[8:]
    reduction = (1 - np.sqrt(after.diagonal() / before.diagonal()))[:8].reshape(2, 4)
    pulls = (shift / np.sqrt(before.diagonal()))[:8].reshape(2, 4)

    residuals = values - centre[8:]
    expected = [chi2s(values, covariance, predictions)[0], residuals @ np.linalg.inv(covariance) @ residuals]
    np.testing.assert_allclose(only(tables, "update_chi2_table").chi2, expected)
    np.testing.assert_allclose(column(only(tables, "plot_update_predictions"), "after"), centre[8:], rtol=1e-6)
    ratios = column(only(tables, "plot_update_pdfs_u"), "after")
    np.testing.assert_allclose(ratios, (centre / both.mean(axis=0))[4:8], rtol=1e-6)
    np.testing.assert_allclose(only(tables, "plot_sigma_reduction")[["$g$", "$u$"]].T, reduction, rtol=1e-6)
    table = only(tables, "sigma_reduction_table")
    x = np.array(POINTS["xgrid"])
    largest = np.abs(pulls).argmax(axis=1)
    np.testing.assert_allclose(
        table.iloc[:, 1:].T, [reduction.max(axis=1), x[reduction.argmax(axis=1)], pulls[[0, 1], largest], x[largest]]
    )
