from pathlib import Path

import numpy as np
import pandas as pd
import pineappl
import pytest
import synthetic
from scipy import integrate, special

from partonlab.api import API, InputError

GRIDS = [
    "ATLAS_DY_7TEV_49FB_HIMASS",
    "ATLAS_TTB_13TEV_TOT",
    "ATLAS_WM_7TEV",
    "ATLAS_WP_7TEV",
    "HERA_CC_318GEV_EM_SIGMARED",
    "LHCB_WP_7TEV",
    "PDF4LHC_DY_13_TEV_21_PHENO",
]


def convolved(path, library, members):
    grid = pineappl.grid.Grid.read(str(path))
    proton = pineappl.convolutions.Conv(pineappl.convolutions.ConvType(False, False), 2212)
    return [grid.convolve([proton], [pdf.xfxQ2], pdf.alphasQ2) for pdf in map(library.mkPDF, members)]


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("name", ["MMHT2014nlo68cl", "oddities/q_gap", "oddities/nCTEQ15WZSIH_FullNuc_208_82"])
def test_real_grids_agree_with_pineappl(grid, name, data, lhapdf_set):
    path, library = data / f"grids/{grid}.pineappl.lz4", lhapdf_set(data / name)
    ours = API.prediction_values(observable=path, pdf=data / name, extrapolate=True)
    np.testing.assert_allclose(ours, convolved(path, library, range(library.size)), rtol=1e-9)


def write_grid(path, beams=(2212, 2212), x=(0.01, 0.1, 0.4), weights=None):
    """Two bins of width 2 and 5, at two scales and two orders, with gluon, photon and quark channels."""
    from pineappl import boc, convolutions, interpolation, pids, subgrid

    interps = [interpolation.Interp(1e2, 1e8, 4, 3), *(interpolation.Interp(1e-7, 1, 4, 3) for _ in beams)]
    grid = pineappl.grid.Grid(
        pids.PidBasis.Pdg,
        [boc.Channel([([0, 21], 1.0), ([22, 2], 3.0)]), boc.Channel([([2, -1], 0.5), ([1, 1], 2.0)])],
        [boc.Order(0, 0, 0, 0, 0), boc.Order(2, 0, 0, 0, 0), boc.Order(2, 0, 1, 0, 0)],
        boc.BinsWithFillLimits.from_fill_limits([0.0, 2.0, 7.0]),
        [convolutions.Conv(convolutions.ConvType(False, False), beam) for beam in beams],
        interps,
        [boc.Kinematics.Scale(0), boc.Kinematics.X(0), boc.Kinematics.X(1)],
        boc.Scales(boc.ScaleFuncForm.Scale(0), boc.ScaleFuncForm.Scale(0), boc.ScaleFuncForm.NoScale(0)),
    )
    rng = np.random.default_rng(0)
    for order, bin_, channel in np.ndindex(3, 2, 2):
        array = rng.random((2, len(x), len(x))) * (1 if weights is None else np.outer(weights, weights))
        grid.set_subgrid(
            order, bin_, channel, subgrid.ImportSubgridV1(array, [[100.0, 900.0], list(x), list(x)]).into()
        )
    grid.write_lz4(path)
    return path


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


def test_a_selection_takes_its_rows_from_the_priors_table(fits):
    np.savetxt("table.txt", np.arange(59.0)[:, None] ** 2)
    pdf = {"compress": "a", "size": 5}
    values = API.prediction_values(observable={"tables": {"a": "table.txt"}}, pdf=pdf)
    np.testing.assert_array_equal(values[1:, 0], API.replica_weights_table(pdf=pdf).prior_member ** 2)


SAVED = {
    "bare": "2.5,20\n1.25,10\n3.75,30\n",
    "header": "W,Z\n2.5,20\n1.25,10\n3.75,30\n",
    "excel": "\ufeffmember;W;Z\r\n0;2,5;20\r\n1;1,25;10\r\n2;3,75;30\r\n;;\r\n",
    "titled": 'Run 7, final\n\n"member","W (pb, LO)","Z",\n0, 2.5 ,20,\n\n1,1.25,1e1,\n2,3.75,30,',
    "pandas": ",0,1\n0,2.5,20\n1,1.25,10\n2,3.75,30\n",
    "pandas without index": "0,1\n2.5,20\n1.25,10\n3.75,30\n",
    "savetxt": "# W Z\n  2.5   2.0D+01\n  1.25  10\n  3.75  30\n",
    "tabs, sorted": "W\tZ\tReplica\n3.75\t30\t2\n2.5\t20\t0\n1.25\t10\t1\n",
    "shuffled, commented header": "# member W Z\n2 3.75 30\n0 2.5 20\n1 1.25 10\n",
    "pandas with members": ",Replica number,W,Z\n0,1,1.25,10\n1,0,2.5,20\n2,2,3.75,30\n",
    "no member 0": "member,W,Z\n1,1.25,10\n2,3.75,30\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_tables_read_as_they_are_saved(text):
    Path("é table.csv").write_bytes(text.encode())
    values = API.prediction_values(observable="é table.csv", pdf=synthetic.write_set("set", 3))
    np.testing.assert_array_equal(values, [[2.5, 20], [1.25, 10], [3.75, 30]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("W\n1.5\n2.5\n", "has 2 rows"),
        ("W,Z\n1.5,2\n2.5\n3.5,4\n", r"table.csv:3: This row has 1 cells"),
        ("W,Z\n1.5,2\n2.5,\n3.5,4\n", r"table.csv:3: '' is not"),
        ("W,Z\n1.5,2\n2.5,nan\n3.5,4\n", "'nan' is not a finite number"),
        ("W;Z\n1,234;2\n2,345;3\n3,456;4\n", "decimal mark or group thousands"),
        ("W\n1,5\n2,5\n3,5\n", "decimal marks or separate columns"),
        ("member,W\n0,1.5\n1,2.5\n1,3.5\n", "none missing or repeated"),
        ("", "no rows of numbers"),
    ],
)
def test_ambiguous_or_damaged_tables_are_refused(text, message):
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        API.prediction_values(observable="table.csv", pdf=synthetic.write_set("set", 3))


def test_kinematics_come_from_a_users_table(reference):
    expected = pd.read_csv(reference / "dis_kinematics.csv")
    expected[["Q2", "dataset", "x"]].to_csv("points.csv", sep=";", decimal=",", index=False)
    (figure,) = API.plot_kinematic_coverage(kinematics="points.csv")
    drawn = np.concatenate([line.get_xydata() for line in figure.axes[0].lines])
    np.testing.assert_allclose(drawn, expected[["x", "Q2"]])


def test_sets_of_one_name_get_their_own_tables():
    pdfs = [synthetic.write_set("set", 3), synthetic.write_set("new/set", 3)]
    for number in (1, 2):
        np.savetxt(f"{number}.txt", np.full(3, number))
    table = API.predictions_table(pdfs=pdfs, observable={"tables": {"set": "1.txt", "new/set": "2.txt"}})
    assert list(table.central) == [1, 2]
    with pytest.raises(InputError, match="would serve two sets"):
        API.predictions_table(pdfs=pdfs, observable={"tables": {"set": "1.txt"}})
