"""The numbers that the actions on observables show, against LHAPDF, PineAPPL and plain NumPy."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
from grids import convolved, write_grid
from numpy.testing import assert_allclose
from scipy import integrate

from partonlab.api import API, InputError

ONE_SIGMA = [15.865525393145708, 84.13447460685429]  # percentiles
TOLERANCE = 1e-6  # figures' files have eight digits


@pytest.fixture
def two_sets():
    """A Monte Carlo and a 90% Hessian set with tables, and the central value, σ and band of each."""
    rng = np.random.default_rng(0)
    synthetic.write_set("mc", 21)
    synthetic.write_set("hessian", 3, ErrorType="hessian", ErrorConfLevel=90)
    replicas = rng.normal([10, 200, -3], [1, 40, 0.2], (21, 3))
    pair = np.array([[14, 100, -6], [16, 90, -5], [13, 130, -6.5]])
    np.savetxt("mc.txt", replicas)
    np.savetxt("hessian.txt", pair)
    scaled = (pair[1:] - pair[0]) / 1.6448536269514722
    expected = {
        "mc": (replicas[1:].mean(0), replicas[1:].std(0, ddof=1), *np.percentile(replicas[1:], ONE_SIGMA, axis=0)),
        "hessian": (pair[0], np.ptp(scaled, axis=0) / 2, pair[0] + scaled.min(0), pair[0] + scaled.max(0)),
    }
    keys = {"pdfs": ["mc", "hessian"], "observable": {"tables": {"mc": "mc.txt", "hessian": "hessian.txt"}}}
    return keys, expected


def _band(figure, label):
    return figure[[label, f"{label}: low", f"{label}: high"]].to_numpy().T


def _band_over(unit, central, low, high):
    return [central / unit, *np.sort([low / unit, high / unit], axis=0)]


@pytest.mark.checks("predictions_table", "plot_predictions", "plot_prediction_uncertainties")
@pytest.mark.parametrize("reference", [None, "hessian"])
def test_predictions_and_their_ratios(reference, two_sets, shown):
    keys, expected = two_sets
    keys |= {"normalize_to": reference} if reference else {}
    found = shown("predictions_table", "plot_predictions", "plot_prediction_uncertainties", **keys)
    unit = expected[reference or "mc"][0]
    for name, (central, sigma, low, high) in expected.items():
        rows = found["predictions_table"].query("set == @name")
        columns = ["central", "sigma", "low", "high", "ratio", "relative_sigma"]
        assert_allclose(rows[columns].T, [central, sigma, low, high, central / unit, sigma / abs(central)])

        figure = found["plot_predictions"]
        label = f"{name} (68% c.l.)"
        ratios = _band(figure, label if reference else f"ratio: {label}")
        assert_allclose(ratios, _band_over(unit, central, low, high), TOLERANCE)
        if reference is None:
            assert_allclose(_band(figure, label), [central, low, high], TOLERANCE)
        size = abs(unit if reference else central)
        assert_allclose(found["plot_prediction_uncertainties"][name], sigma / size, TOLERANCE)


@pytest.mark.checks("predictions_table", "plot_predictions", "plot_prediction_uncertainties")
def test_a_set_with_alphas_members_gives_lhapdfs_three_errors(shown, lhapdf_set):
    couplings = [
        f"AlphaS_Vals: {(f * np.array([0.35, 0.3, 0.22, 0.221, 0.18, 0.118, 0.088])).tolist()}\n" for f in (0.95, 1.02)
    ]
    folder = synthetic.write_set("predictions_as", 6, ErrorType="symmhessian+as", headers=[""] * 4 + couplings)
    grid, library = write_grid("grid.lz4"), lhapdf_set(folder)
    errors = [library.uncertainty(values.tolist(), 68.26894921370858) for values in convolved(grid, library).T]
    central, pdf, alphas, total, down, up = (
        np.array([getattr(each, name) for each in errors])
        for name in ("central", "errsymm_pdf", "errsymm_par", "errsymm", "errminus", "errplus")
    )
    found = shown("predictions_table", "plot_predictions", "plot_prediction_uncertainties", pdf=folder, observable=grid)
    assert_allclose(found["predictions_table"][["sigma", "sigma_alphas", "sigma_total"]].T, [pdf, alphas, total], 1e-5)
    assert_allclose(found["plot_predictions"].iloc[:, 1:4].T, [central, central - down, central + up], 1e-5)
    assert_allclose(found["plot_prediction_uncertainties"].iloc[:, 1:].T, [pdf, alphas, total] / central, 1e-5)


@pytest.mark.checks("lumi1d_table", "plot_lumi1d", "plot_lumi1d_uncertainties")
def test_luminosities_and_their_ratios(shown, lhapdf_set):
    names = [synthetic.write_set(f"lumi_numbers_{seed}", 2, seed, ErrorType="symmhessian") for seed in (1, 2)]
    masses = np.array([50, 400])

    def luminosity(pdf, mass):
        y = np.linspace(-1, 1, 201) * np.log(2000 / mass)
        gluon = np.array([pdf.xfxQ(21, min(mass / 2000 * np.exp(each), 1), mass) for each in y])
        return integrate.simpson(gluon * gluon[::-1], x=y) / mass**2

    values = np.array([[[luminosity(pdf, m) for m in masses] for pdf in lhapdf_set(name).mkPDFs()] for name in names])
    centrals, sigmas = values[:, 0], abs(values[:, 1] - values[:, 0])
    keys = {"pdfs": names, "lumi_channel": "gg", "sqrts": 2000, "mxmin": 50, "mxmax": 400, "nbins_m": 2}
    found = shown("lumi1d_table", "plot_lumi1d", "plot_lumi1d_uncertainties", normalize_to=2, **keys)
    for name, central, sigma in zip(names, centrals, sigmas, strict=True):
        rows = found["lumi1d_table"].query("set == @name")
        assert_allclose(
            rows[["mass", "central", "sigma", "ratio"]].T, [masses, central, sigma, central / centrals[1]], 1e-3
        )
        band = [central, central - sigma, central + sigma] / centrals[1]
        assert_allclose(_band(found["plot_lumi1d"], f"{name} (68% c.l.)"), band, 1e-3)
        assert_allclose(found["plot_lumi1d_uncertainties"][name], sigma / centrals[1], 1e-3)


@pytest.fixture
def paired(fits):
    """Tables for the two fits, whose rows are correlated by data replica; and those rows, by data replica."""
    rng = np.random.default_rng(3)
    common = rng.normal(size=(61, 2))
    rows = {}
    for name, lost, mean, spread in (("a", {7, 20}, [10, 50], [1, 3]), ("b", {3}, [12, 45], [2, 2])):
        values = mean + spread * (common * [1, 0.5] + rng.normal(size=(61, 2)))
        numbers = sorted(set(range(1, 61)) - lost, key=str)
        np.savetxt(f"{name}.txt", values[[0, *numbers]])
        rows[name] = dict(zip(numbers, values[numbers], strict=True))
    return {"tables": {"a": "a.txt", "b": "b.txt"}}, rows


def _shared(rows):
    """[fit, data replica of both, bin]."""
    return np.array([[own[n] for n in sorted(rows["a"].keys() & rows["b"].keys())] for own in rows.values()])


@pytest.mark.checks("prediction_s_correlation_table", "plot_prediction_s_correlations")
def test_s_correlation_of_a_formula(paired, shown):
    tables, rows = paired
    a, b = _shared(rows) ** 2
    rho = np.array([np.corrcoef(a[:, n], b[:, n])[0, 1] for n in range(2)])
    picks = np.random.default_rng(0).integers(len(a), size=(1000, len(a)))
    error = np.std([[np.corrcoef(a[pick, n], b[pick, n])[0, 1] for n in range(2)] for pick in picks], axis=0)

    keys = {"pair": {"fits": ["a", "b"], "label": "ab"}, "observable": {"formula": "t**2", "of": {"t": tables}}}
    found = shown("prediction_s_correlation_table", "plot_prediction_s_correlations", bootstrap_samples=2000, **keys)
    table = found["prediction_s_correlation_table"]
    assert_allclose(table.rho, rho)
    assert_allclose(table.rho_error, error, 0.1)
    assert list(table.replicas) == [57, 57]
    band = [rho, rho - 2 * table.rho_error, rho + 2 * table.rho_error]
    assert_allclose(_band(found["plot_prediction_s_correlations"], "ab"), band, TOLERANCE)


@pytest.mark.checks("combined_predictions_table", "plot_combined_predictions")
def test_combined_predictions(paired, shown):
    tables, rows = paired
    whole = np.array([list(own.values()) for own in rows.values()], dtype=object)
    means, variances = (np.array([f(np.array(own, float)) for own in whole]) for f in (_mean, _variance))
    union = means.mean(0), np.sqrt(variances.mean(0) + means.var(0))
    average = _mean(_shared(rows).mean(0)), np.sqrt(_variance(_shared(rows).mean(0)))

    keys = {"pdfs": ["a", "b"], "observable": tables, "methods": ["average"]}
    found = shown("combined_predictions_table", "plot_combined_predictions", **keys)
    table = found["combined_predictions_table"].set_index("method")[["central", "sigma", "sigma_over_pdf4lhc"]]
    assert_allclose(table.loc["pdf4lhc"].T, [*union, [1, 1]], 0.005)
    assert_allclose(table.loc["average"].T, [*average, average[1] / union[1]], 0.005)
    figure = found["plot_combined_predictions"]
    assert_allclose(_band(figure, "pdf4lhc"), 1 + np.outer([0, -1, 1], union[1] / union[0]), 0.001)
    assert_allclose(figure[["average", "average: sigma"]].T, average / union[0], TOLERANCE)


def _mean(values):
    return values.mean(axis=0)


def _variance(values):
    return values.var(axis=0, ddof=1)


@pytest.mark.checks(
    "bin_correlation_table",
    "plot_bin_correlations",
    "pdf_observable_correlation_table",
    "plot_pdf_observable_correlations",
)
def test_correlations_between_bins_and_with_the_pdfs(shown, lhapdf_set):
    folder, grid = (
        synthetic.write_set("bin_correlations", 9),
        write_grid("grid.lz4", limits=[[(n, n + 1)] for n in range(3)]),
    )
    library = lhapdf_set(folder)
    predictions = convolved(grid, library)[1:]
    predictions = np.c_[predictions[:, 0], predictions[:, 1] / predictions[:, 2]]
    pdfs = np.array([[pdf.xfxQ(code, x, 10) for code in (21, 2) for x in (0.01, 0.1, 0.3)] for pdf in library.mkPDFs()])
    expected = np.corrcoef(predictions.T, pdfs[1:].T)

    observable = {"formula": "join(g[0], g[1]/g[2])", "of": {"g": grid}}
    keys = {"pdf": folder, "observable": observable, "flavours": ["g", "u"], "xgrid": [0.01, 0.1, 0.3], "Q0": 10}
    actions = ["bin_correlation_table", "plot_bin_correlations", "pdf_observable_correlation_table"]
    found = shown(*actions, "plot_pdf_observable_correlations", **keys)
    for name in actions[:2]:
        assert_allclose(found[name].iloc[:, 1:], expected[:2, :2], TOLERANCE)
    assert_allclose(found[actions[2]][["bin_1", "bin_2"]], expected[2:, :2], TOLERANCE)
    assert_allclose(found["plot_pdf_observable_correlations_g"].iloc[:, 1:], expected[2:5, :2], TOLERANCE)
    assert_allclose(found["plot_pdf_observable_correlations_u"].iloc[:, 1:], expected[5:, :2], TOLERANCE)


@pytest.mark.checks("scale_uncertainties_table", "plot_scale_uncertainties")
def test_scale_uncertainties_of_a_ratio_agree_with_convolve(shown, lhapdf_set):
    folder = synthetic.write_set("varied", 4)
    of = {"p": write_grid("p.lz4", seed=1), "m": write_grid("m.lz4", seed=2)}
    choices = [(ren, fac) for ren in (0.5, 1, 2) for fac in (0.5, 1, 2)]
    p, m = (convolved(grid, lhapdf_set(folder), factors=choices)[:, 1:] for grid in of.values())
    varied = dict(zip(choices, (p / m).mean(axis=1), strict=True))
    central, sigma = varied[1, 1], (p / m)[4].std(axis=0, ddof=1)

    keys = {"pdf": folder, "observable": {"formula": "p/m", "of": of}}
    found = shown("scale_uncertainties_table", "plot_scale_uncertainties", **keys)
    table, figure = found["scale_uncertainties_table"], found["plot_scale_uncertainties_varied"]
    assert_allclose(table[["central", "sigma", "relative_sigma"]].T, [central, sigma, sigma / central])
    assert_allclose(table["mur2_muf0.5"], varied[2, 0.5])
    assert_allclose(_band(figure, "PDF, 1σ"), 1 + np.outer([0, -1, 1], sigma / central), TOLERANCE)
    for points, kept in ((7, [c for c in choices if 0.5 <= c[0] / c[1] <= 2]), (9, choices)):
        ends = np.array([function([varied[choice] for choice in kept], axis=0) for function in (np.min, np.max)])
        assert_allclose(table[[f"scale{points}_low", f"scale{points}_high"]].T, ends)
        assert_allclose(table[[f"scale{points}_down", f"scale{points}_up"]].T, ends / central - 1, atol=1e-12)
        assert_allclose(_band(figure, f"Scales, {points}-point")[1:], ends / central, TOLERANCE)
    assert not np.allclose(table[["scale7_low", "scale7_high"]], table[["scale9_low", "scale9_high"]])


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ([(0, 0, 0), (1, 0, 0)], "lacks their logarithms"),
        ([(1, 0, 0), (2, 0, 0), (2, 0, 1)], "logarithms of μ_R at order α_s.2"),
        ([(0, 0, 0), (1, 0, 0), (1, 0, 1), (2, 0, 0)], "logarithms of μ_F at order α_s.2"),
        (None, "needs a PineAPPL grid"),
    ],
)
def test_scales_are_not_varied_without_the_logarithms(orders, message):
    observable = np.ones((2, 2)) if orders is None else write_grid("grid.lz4", orders=orders)
    with pytest.raises(InputError, match=message):
        API.scale_uncertainties_table(
            pdf=synthetic.write_set("set", 2), observable={"formula": "2*a", "of": {"a": observable}}
        )


def test_a_grid_in_two_variables_is_drawn_against_the_second(shown):
    limits = [((0, 1), (10, 20)), ((0, 1), (20, 50)), ((1, 2.5), (15, 30)), ((1, 2.5), (30, 40))]
    keys = {
        "pdf": synthetic.write_set("set", 3),
        "observable": write_grid("grid.lz4", limits=limits, x1_label="y", x2_label="M"),
    }
    central = API.prediction_values(**keys)[1:].mean(axis=0)
    (figure,) = API.plot_predictions(**keys)
    panels = {axes.get_title(): axes.lines[0].get_xydata() for axes in figure.axes if axes.get_title()}
    assert_allclose(panels["y from 0 to 1"].T, [[10, 20, 20, 50], central[[0, 0, 1, 1]]])
    assert_allclose(panels["y from 1 to 2.5"].T, [[15, 30, 30, 40], central[[2, 2, 3, 3]]])
    assert "M" in [axes.get_xlabel() for axes in figure.axes]
    # Its numbers go by bin, as in the table.
    assert_allclose(
        shown("plot_predictions", **keys)["plot_predictions"].iloc[:, :2].T, [[1, 2, 3, 4], central], TOLERANCE
    )


def test_the_page_says_when_a_table_is_combined_linearly(shown):
    synthetic.write_set("prior", 9)
    np.savetxt("table.txt", np.random.default_rng(0).normal(size=(9, 2)))
    for method, is_said in (("cmc", False), ("mc2h", True)):
        shown("predictions_table", pdf={"compress": "prior", "method": method, "size": 3}, observable="table.txt")
        assert ("are linear: each is" in Path("output/index.html").read_text(encoding="utf-8")) == is_said
