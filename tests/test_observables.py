from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from grids import convolved, write_grid
from pineappl.boc import ScaleFuncForm
from scipy import integrate, special

from partonlab.api import API, InputError
from partonlab.observables.base import ScaleFactors

FACTORS = [ScaleFactors(*choice) for choice in ((1, 1), (2, 1), (0.5, 2), (0.5, 0.5))]


@pytest.mark.parametrize(
    ("grid", "name"),
    [
        ("grids/ATLAS_DY_7TEV_49FB_HIMASS", "oddities/q_gap"),
        ("grids/ATLAS_TTB_13TEV_TOT", "oddities/nCTEQ15WZSIH_FullNuc_208_82"),
        ("grids/ATLAS_WM_7TEV", "MMHT2014nlo68cl"),
        ("grids/ATLAS_WP_7TEV", "CT14nlo"),
        ("grids/HERA_CC_318GEV_EM_SIGMARED", "oddities/q_gap"),
        ("grids/LHCB_WP_7TEV", "oddities/nCTEQ15WZSIH_FullNuc_208_82"),
        ("grids/PDF4LHC_DY_13_TEV_21_PHENO", "oddities/q_gap"),
        ("lhc/grids/CMS_2JET_7TEV", "oddities/q_gap"),
        ("lhc/grids/ATLAS_Z_36PB", "oddities/q_gap"),
    ],
)
def test_real_grids_agree_with_pineappl(grid, name, data, lhapdf_set):
    path, library = data / f"{grid}.pineappl.lz4", lhapdf_set(data / name)
    members = [0, library.size - 1]
    ours = API.prediction_values(observable=path, pdf=data / name, extrapolate=True)
    np.testing.assert_allclose(ours[members], convolved(path, library, members), rtol=1e-9)


@pytest.mark.parametrize("grid", ["lhc/grids/H1_2JET_BIN2", "lhc/grids/HERA_CC_EM", "grids/ATLAS_WP_7TEV"])
def test_real_grids_at_other_scales_agree_with_pineappl(grid, data, lhapdf_set):
    path, folder = data / f"{grid}.pineappl.lz4", data / "oddities/q_gap"
    ours = API.observable(observable=path).at_scales(API.pdf(pdf=folder), FACTORS, extrapolate=True)
    np.testing.assert_allclose(ours[:, :1], convolved(path, lhapdf_set(folder), [0], FACTORS), rtol=1e-9)


@pytest.mark.parametrize(
    ("beams", "forms"),
    [
        ((2212,), (ScaleFuncForm.Scale(1), ScaleFuncForm.Scale(0))),
        ((2212, -2212), (ScaleFuncForm.QuadraticMean(0, 1), ScaleFuncForm.S2plusS1half(0, 1))),
    ],
)
def test_grids_with_two_scales_agree_with_pineappl(beams, forms, lhapdf_set):
    folder = synthetic.write_set(f"two_scales_{len(beams)}", 2)
    grid = write_grid("grid.lz4", beams, scales=([100.0, 900.0], [100.0, 400.0, 2500.0]), forms=forms)
    expected = convolved(grid, lhapdf_set(folder), factors=FACTORS)
    np.testing.assert_allclose(API.prediction_values(observable=grid, pdf=folder), expected[0], rtol=1e-12)
    ours = API.observable(observable=grid).at_scales(API.pdf(pdf=folder), FACTORS, extrapolate=False)
    np.testing.assert_allclose(ours, expected, rtol=1e-11)


def test_pdfs_are_zero_above_a_last_knot_below_one(lhapdf_set):
    folder = synthetic.write_set("short_of_one", 2, x=np.append(synthetic.X[:-1], 0.99))
    grid = write_grid("grid.lz4", x=(0.01, 0.4, 1.0))

    def cut_off(pdf):
        return lambda code, x, q2: pdf.xfxQ2(code, x, q2) if x <= 0.99 else 0.0

    expected = convolved(grid, lhapdf_set(folder), xfx=cut_off)
    np.testing.assert_allclose(API.prediction_values(observable=grid, pdf=folder), expected, rtol=1e-12)


def test_a_set_that_ends_where_the_pdfs_are_still_large_needs_extrapolate():
    folder = synthetic.write_set("set", 2, x=synthetic.X[synthetic.X < 0.3])
    with pytest.raises(InputError, match=r"covers x = 1e-05 to 0.25.*extrapolate: true"):
        API.prediction_values(observable=write_grid("grid.lz4"), pdf=folder)


@pytest.mark.parametrize(("scales", "share"), [([1e7, 1e8], "100.00%"), ([100, 1e8], r"\d\d?\.\d\d%")])
def test_scales_above_the_range_need_extrapolate(scales, share):
    keys = {"pdf": synthetic.write_set("set", 2), "observable": write_grid("grid.lz4", scales=[scales])}
    with pytest.raises(InputError, match=f"makes up {share} of bin 1"):
        API.prediction_values(**keys)
    assert API.prediction_values(extrapolate=True, **keys).min() > 0


def test_a_set_with_no_partons_gives_no_prediction():
    folder = synthetic.write_set("set", 2, codes=(900, 901))
    with pytest.raises(InputError, match="partons"):
        API.prediction_values(observable=write_grid("grid.lz4"), pdf=folder)


@pytest.mark.parametrize("beam", [2212, -2212])
def test_beams_orders_and_each_members_coupling(beam, lhapdf_set):
    headers = ["", "AlphaS_Vals: [0.4, 0.33, 0.25, 0.25, 0.2, 0.125, 0.09]\n", ""]
    folder, grid = synthetic.write_set(f"beam{beam}", 3, headers=headers), write_grid("grid.pineappl.lz4", (2212, beam))
    np.testing.assert_allclose(
        API.prediction_values(observable=grid, pdf=folder), convolved(grid, lhapdf_set(folder), range(3)), rtol=1e-12
    )


def test_nodes_outside_the_range_are_refused_only_where_they_matter():
    synthetic.write_set("set")
    keys = {"pdf": "set", "observable": write_grid("slight.lz4", x=(1e-6, 0.1), weights=(1e-13, 1))}
    np.testing.assert_array_equal(API.prediction_values(**keys), API.prediction_values(extrapolate=True, **keys))
    with pytest.raises(InputError, match=r"% of bin 1.*extrapolate: true"):
        API.prediction_values(pdf="set", observable=write_grid("heavy.lz4", x=(1e-6, 0.1)))


def test_a_wrong_particle_or_a_damaged_grid_is_refused():
    synthetic.write_set("set")
    with pytest.raises(InputError, match="particle 211"):
        API.prediction_values(pdf="set", observable=write_grid("pion.lz4", (2212, 211)))
    for content in (Path("pion.lz4").read_bytes()[:200], b"version https://git-lfs"):
        Path("bad.lz4").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.lz4"):
            API.prediction_values(pdf="set", observable="bad.lz4")


@pytest.mark.parametrize(("channel", "y_cut"), [("gg", None), ("gq", 2.5), ("qqbar", None), ("qq", None), ("udbar", 1)])
def test_luminosities_match_an_adaptive_integral(channel, y_cut):
    pdf, sqrts = API.pdf(pdf=synthetic.write_set("set", 2)), 2000
    quarks = [-3, -2, -1, 1, 2, 3]

    def integrand(y, mass):
        a, b = (
            dict(zip(synthetic.CODES, v, strict=True))
            for v in pdf.values(synthetic.CODES, mass / sqrts * np.exp([y, -y]), mass)[1].T
        )
        return {
            "gg": a[21] * b[21],
            "gq": sum(a[q] * b[21] + a[21] * b[q] for q in quarks),
            "qqbar": sum(a[q] * b[-q] for q in quarks),
            "qq": sum(a[q] for q in quarks) * sum(b[q] for q in quarks),
            "udbar": a[2] * b[-1] + a[-1] * b[2],
        }[channel] / mass**2

    reaches = {mass: min(np.log(sqrts / mass), y_cut or 99) for mass in (20, 500)}
    expected = [integrate.quad(integrand, -y, y, (mass,), epsrel=1e-5, limit=200)[0] for mass, y in reaches.items()]
    observable = {"lumi_channel": channel, "sqrts": sqrts, "y_cut": y_cut, "mxmin": 20, "mxmax": 500, "nbins_m": 2}
    np.testing.assert_allclose(API.prediction_values(pdf=pdf, observable=observable)[1], expected, rtol=1e-4)


def test_default_masses_shrink_to_the_range_and_given_ones_are_refused():
    synthetic.write_set("set")
    masses = API.lumi1d_table(pdf="set", lumi_channel="gg").mass
    assert (masses.min(), masses.max()) == pytest.approx((13000 * 1e-5**0.5, 1000))
    with pytest.raises(InputError, match="luminosity at 10 GeV"):
        API.lumi1d_table(pdf="set", lumi_channel="gg", mxmin=10)


def test_sum_rules_and_arc_lengths_match_closed_forms():
    x = np.concatenate([np.geomspace(1e-9, 0.1, 150)[:-1], np.linspace(0.1, 1, 90)])
    table = np.zeros((2, len(x), 9, 3))
    table[..., 0], table[..., 1] = (x**0.7 * (1 - x) ** 3)[:, None], x[:, None]
    synthetic.write_set("set", values=table, x=x, codes=(2, 21, 1))
    np.testing.assert_allclose(
        API.sum_rules_table(pdf="set")["mean"], [special.beta(1.7, 4) + 0.5, special.beta(0.7, 4), 0, 0, 0], rtol=2e-4
    )
    parabola = (2 * 5**0.5 + np.arcsinh(2)) / 4
    np.testing.assert_allclose(API.arc_length_table(pdf="set", flavours=["g", "d"])["mean"], [parabola, 1], rtol=1e-5)


def test_observables_use_the_same_estimators_as_pdfs(fits):
    keys = {"flavours": "g", "xgrid": [0.01, 0.3]}
    for name in fits:
        pd.DataFrame(API.member_values(pdf=name, **keys)[:, 0], columns=["low", "high"]).to_csv(
            f"{name}.csv", index=False
        )
    observable = {"tables": {name: f"{name}.csv" for name in fits}}
    ours, theirs = (
        API.prediction_s_correlation_table(observable=observable, pair=fits),
        API.s_correlation_table(pair=fits, **keys),
    )
    np.testing.assert_allclose(ours[["rho", "rho_error"]], theirs[["rho", "rho_error"]])
    combined = API.combined_predictions_table(observable=observable, pdfs=fits, methods=["average", "blue"]).set_index(
        "method"
    )
    for method in ("average", "blue"):
        expected = API.pdf_table(pdf={"combine": fits, "method": method}, **keys)
        np.testing.assert_allclose(combined.loc[method, ["central", "sigma"]], expected[["central", "sigma"]])
    np.testing.assert_allclose(
        combined.sigma["pdf4lhc"], API.combination_uncertainty_table(pdf={"combine": fits}, **keys).sigma_pdf4lhc
    )
    matrix = API.f_correlation_matrix_table(pdf="a", **keys).to_numpy()
    np.testing.assert_allclose(API.bin_correlation_table(observable="a.csv", pdf="a"), matrix)
    np.testing.assert_allclose(
        API.pdf_observable_correlation_table(observable="a.csv", pdf="a", **keys).iloc[:, 2:], matrix
    )
    with pytest.raises(InputError, match="One table cannot hold"):
        API.prediction_s_correlation_table(observable="a.csv", pair=fits)
