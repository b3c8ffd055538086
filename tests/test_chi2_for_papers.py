"""Cuts, NNPDF's data sets by name, orders and K-factors, total χ², systematics, scales and Asimov data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from grids import write_grid
from scipy.optimize import least_squares

from partonlab.api import API, InputError
from partonlab.plots.description import Panels

THEORY = np.array([100.0, 80, 50, 20])
TABLE = {"low": [0, 1, 2, 3], "high": [1, 2, 3, 4], "value": [104, 85, 51, 19.5], "stat": [2, 2, 1, 1], "lumi": "3%"}


@pytest.fixture
def pdf():
    return synthetic.write_set("s", 3, ErrorType="symmhessian")


def measured(data=TABLE, theory=THEORY, **keys):
    return {"data": data, "observable": np.outer([1, 1.001, 1.002], theory), "correlated": ["lumi"], **keys}


@pytest.mark.parametrize(
    ("cuts", "kept"),
    [("x > 1", [1, 2, 3]), ("bin != 2 and x_high <= 3", [0, 2]), ("not 1 < abs(-x) < 3 or bin == 3", [0, 2, 3])],
)
def test_cuts_give_what_a_shorter_table_does(cuts, kept, pdf):
    short = {key: value if key == "lumi" else np.array(value)[kept] for key, value in TABLE.items()}
    cut, expected = (
        API.chi2_table(pdf=pdf, measurement=m) for m in (measured(cuts=cuts), measured(short, THEORY[kept]))
    )
    pd.testing.assert_frame_equal(cut, expected)
    assert list(API.data_and_theory_table(pdf=pdf, measurement=measured(cuts=cuts)).bin - 1) == kept


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ("y > 1", "variables are: x, x_low, x_high, bin"),
        ("x > 9", "No point passes"),
        ("x", "no comparison"),
        ("__import__('os') > 1", "no function"),
    ],
)
def test_bad_cuts_are_refused(cuts, message, pdf):
    with pytest.raises(InputError, match=message):
        API.chi2_table(pdf=pdf, measurement=measured(cuts=cuts))


def test_a_point_that_is_cut_is_not_checked(pdf):
    data = TABLE | {"stat": [2, 2, 1, 0], "lumi": [3, 2, 1, 0]}
    zero = {"formula": "p/q", "of": {"p": measured()["observable"], "q": np.outer([1, 1, 1], [1, 1, 1, 0.0])}}
    assert API.chi2_table(pdf=pdf, measurement=measured(data, observable=zero, cuts="bin < 4")).points[0] == 3


@pytest.mark.checks("total_chi2_table", "systematics_table")
@pytest.mark.parametrize("shared", [[], ["lumi"]])
def test_the_pulls_are_those_of_a_fit_and_add_up_to_the_total_chi2(shared, pdf):
    other = TABLE | {"value": [99, 78, 50, 20.5]}
    keys = {"pdf": pdf, "measurements": [measured(label="A"), measured(other, label="B")], "shared": shared}
    values = np.array([TABLE["value"], other["value"]])

    def residuals(shifts):
        return np.append((values - THEORY - 0.03 * values * shifts[:, None]) / TABLE["stat"], shifts)

    fit = least_squares(residuals, np.zeros(1 if shared else 2))
    systematics = API.systematics_table(**keys)
    assert list(systematics.systematic) == (shared or ["A: lumi", "B: lumi"])
    np.testing.assert_allclose(systematics["shift"], fit.x, rtol=1e-6)
    np.testing.assert_allclose(systematics.error, np.diag(np.linalg.inv(fit.jac.T @ fit.jac)) ** 0.5, rtol=1e-6)
    (total,) = API.total_chi2_table(**keys).itertuples()
    parts = np.sum(API.data_and_theory_table(**keys).shifted_pull ** 2) + np.sum(systematics["shift"] ** 2)
    assert total.chi2 == pytest.approx(2 * fit.cost) == parts and total.chi2_per_point == total.chi2 / 8
    with pytest.raises(InputError, match="List under `shared`"):
        API.total_chi2_table(**keys | {"shared": None})


def test_k_factors_multiply_each_bin_and_the_page_says_so(pdf, run):
    Path("k.csv").write_text("k\n1.1\n1.2\n1\n0.9\n")
    np.savetxt("p.csv", measured()["observable"], delimiter=",")
    for factors in ("k.csv", [1.1, 1.2, 1, 0.9]):
        found = API.prediction_values(pdf=pdf, observable={"id": "p.csv", "k_factors": factors})
        np.testing.assert_allclose(found[0], [110, 96, 50, 18])
    assert run("pdf: s\nobservable: {id: p.csv, k_factors: k.csv}\nactions_: [predictions_table]")[0] == 0
    assert "K-factors of 0.9 to 1.2" in Path("output/index.html").read_text()
    with pytest.raises(InputError, match="2 K-factors, but p has 4 bins"):
        API.prediction_values(pdf=pdf, observable={"id": "p.csv", "k_factors": [1, 2]})


def test_asimov_data_agree_and_their_update_shrinks_the_errors_in_place():
    prior = synthetic.write_set("prior", 9, ErrorType="symmhessian")
    grid = write_grid("grid.pineappl.lz4", beams=(2212,))
    measurement = {"data": {"asimov": prior, "stat": "1%"}, "observable": grid}
    assert API.chi2_table(pdf=prior, measurement=measurement).chi2[0] == pytest.approx(0, abs=1e-20)
    after = {"update": prior, "measurements": [measurement], "delta_chi2": 1}
    old, new = (API.predictions_table(pdf=each, observable=grid) for each in (prior, after))
    np.testing.assert_allclose(new.central, old.central)
    assert (new.relative_sigma < 0.01).all() and (old.relative_sigma > 0.02).all()


def test_orders_are_pineappl_s_and_the_page_names_them(data, lhapdf_set, caplog):
    import pineappl

    path = data / "grids/ATLAS_DY_7TEV_49FB_HIMASS.pineappl.lz4"
    grid = pineappl.grid.Grid.read(str(path))
    member = lhapdf_set(data / "CT14nlo").mkPDF(0)
    for orders, powers in (("lo", (1, 0)), ("qcd", (3, 0)), ("all", (3, 3))):
        mask = pineappl.boc.Order.create_mask(grid.orders(), *powers, False)
        expected = grid.convolve(grid.convolutions, [member.xfxQ2] * 2, member.alphasQ2, order_mask=mask)
        found = API.prediction_values(pdf="CT14nlo", observable={"id": path, "orders": orders})
        np.testing.assert_allclose(found[0], expected, rtol=1e-6)
    assert "Some are electroweak corrections" in caplog.text


def test_the_scale_covariance_is_a_third_of_the_six_variations(data):
    keys = {"pdf": "CT14nlo", "observable": data / "grids/ATLAS_DY_7TEV_49FB_HIMASS.pineappl.lz4"}
    table = API.scale_uncertainties_table(**keys)
    steps = table.filter(like="_muf").to_numpy().T[:6] - table.central.to_numpy()
    central = table.central.to_numpy()
    measurement = {"data": {"value": 1.02 * central, "stat": 0.01 * central}, "observable": keys["observable"]}
    covariance = np.diag((0.01 * central) ** 2) + steps.T @ steps / 3
    found = API.chi2_table(pdf="CT14nlo", measurement=measurement, scale_covariance=True).chi2[0]
    assert found == pytest.approx(0.02**2 * central @ np.linalg.solve(covariance, central))
    update = {"update": "CT14nlo", "measurements": [measurement], "delta_chi2": 1}
    with_scales, without = (
        API.predictions_table(**keys | {"pdf": update | {"scale_covariance": choice}}).sigma for choice in (True, False)
    )
    assert (with_scales > without).all()


@pytest.fixture
def world(data, reference, monkeypatch):
    monkeypatch.chdir(data / "world")
    return pd.read_csv(reference / "world_chi2.csv")


def test_nnpdf_s_data_sets_by_name_give_the_reference_chi2(world):
    measurements = [row.dropna().to_dict() for _, row in world[["data", "variant", "cuts"]][:-1].iterrows()]
    keys = {"pdf": "CT14nlo", "measurements": measurements}
    found = pd.concat([API.chi2_table(**keys), API.total_chi2_table(**keys)])
    columns = ["points", "chi2", "chi2_t0"]
    np.testing.assert_allclose(found[columns], world[columns], rtol=5e-7)


def test_deep_inelastic_data_are_drawn_against_x_in_slices(world, monkeypatch):
    monkeypatch.setattr("partonlab.run.runs.ActionRun._figures", lambda _, descriptions: descriptions)
    (figure,) = API.plot_data_and_theory(
        pdf="CT14nlo", measurement={"data": "HERA_NC_251GEV_EP-SIGMARED", "cuts": "Q2 > 3.49"}
    )
    assert isinstance(figure, Panels) and {part.xlabel for part in figure.parts} == {"$x$"}
    assert figure.parts[0].title.startswith("$Q^2$") and figure.parts[0].title.endswith("= 3.5")


def test_missing_grids_are_named(pdf):
    with pytest.raises(InputError, match=r"(?s)There are 2 mistakes.*Wplus_eta4.pineappl.lz4"):
        API.chi2_table(pdf=pdf, measurement="CMS_WPWM_7TEV_ELECTRON_ASY")
