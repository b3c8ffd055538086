"""Tables that cannot be a set's members, fits that are out of step, and quantities that have no mean."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic

from partonlab.api import API, InputError
from partonlab.observables.plausibility import require_plausible
from partonlab.run.tasks import REGISTRY
from partonlab.statistics.alignment import shifted_stretch

NOMINAL = np.array([900.0, 400.0, 50.0])
LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 3, "mxmin": 100, "mxmax": 500}


def with_row(values, row, new):
    changed = values.copy()
    changed[row] = new
    return changed


MISTAKES = {
    "twice": (lambda v: with_row(2 * v, 0, v[0]), "nominal", "2.* times row 0.*another normalisation"),
    "divided": (lambda v: with_row(v / v[0], 0, v[0]), "nominal", "divided by the nominal"),
    "other set": (lambda v: with_row(v, 0, 0.97 * v[0]), "nominal", "nominal of another set"),
    "empty": (lambda v: with_row(v, 7, 0), "zeros", "member 7 is all zeros"),
    "wild": (lambda v: with_row(v, 7, v[7] * [1, 2, 1]), "outlier", "in bin 2, member 7 lies"),
}


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        *(
            (kind, mistake)
            for kind in ("replicas", "symmhessian", "hessian")
            for mistake in ("twice", "divided", "empty")
        ),
        ("symmhessian", "other set"),
        ("hessian", "other set"),
        ("replicas", "wild"),
    ],
)
def test_a_table_that_cannot_be_the_members_is_refused_by_name_unless_accepted(kind, mistake):
    synthetic.write_set("s", 41, ErrorType=kind)
    spread = 0.02 if kind == "replicas" else 0.003
    right = with_row(NOMINAL * (1 + spread * np.random.default_rng(0).normal(size=(41, 3))), 0, NOMINAL)
    np.testing.assert_array_equal(API.prediction_values(pdf="s", observable=right), right)
    spoil, word, message = MISTAKES[mistake]
    with pytest.raises(InputError, match=rf"cannot hold the members of s: .*{message}.*accept: \[{word}\]"):
        API.prediction_values(pdf="s", observable=spoil(right))
    accepted = {"id": spoil(right), "accept": [word, "outlier"]}
    np.testing.assert_array_equal(API.prediction_values(pdf="s", observable=accepted), spoil(right))


@pytest.mark.parametrize("extra", [1, 2])
def test_a_row_or_two_too_many_may_be_alphas_members(extra):
    synthetic.write_set("s", 6)
    with pytest.raises(InputError, match="α_s members"):
        API.prediction_values(pdf="s", observable=np.ones((6 + extra, 3)))


@pytest.mark.parametrize("name", ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl", "JAM21PDF_proton_nlo"])
def test_no_table_from_a_real_set_and_grid_is_refused_nor_any_one_bin_of_it(data, name):
    pdf = API.pdf(pdf=name)
    for grid in data.glob("lhc/grids/[ACL]*"):
        values = API.prediction_values(pdf=pdf, observable=grid, extrapolate=True)
        for table in (values, values / values[0], *values.T[:, :, None]):
            assert require_plausible(table, pdf.errors, (), grid.name) is None


def fits_of_another_code(missing):
    """Two sets with an S-correlation of 0.6 that record nothing. The second lacks one of the 80 data replicas."""
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(80, 4, 7))
    numbers = {"a": np.arange(1, 81), "b": np.delete(np.arange(1, 81), missing)}
    for name, own in numbers.items():
        draws = 0.6**0.5 * shared[own - 1] + 0.4**0.5 * rng.normal(size=(len(own), 4, 7))
        values = synthetic.tables(len(own), draws=draws)
        synthetic.write_set(name, values=np.concatenate([values.mean(axis=0)[None], values]))
        np.savetxt(f"{name}.txt", own, "%d")
    return numbers


def test_fits_that_fall_out_of_step_are_refused_with_the_place_and_pair_by_a_list(run):
    numbers = fits_of_another_code(missing=[40])
    with pytest.raises(InputError, match=r"from about member 4[0-3] to (79|80), member k of the first .* k − 1"):
        API.s_correlation_table(pair=["a", "b"], pairing="member")

    keys = {"flavours": ["g"], "xgrid": [0.01]}
    a, b = (API.member_values(pdf=name, **keys)[1:, 0, 0] for name in "ab")
    expected = np.corrcoef(a[numbers["b"] - 1], b)[0, 1]
    pair = [{"id": "a", "data_replicas": "a.txt"}, {"id": "b", "data_replicas": numbers["b"].tolist()}]
    assert API.s_correlation_table(pair=pair, **keys).rho.item() == pytest.approx(expected)
    assert run(f"pair: {pair}\nactions_: [pairing_table]")[0] == 0
    assert "on the runcard's word" in Path("output/index.md").read_text()
    assert "a.txt" in Path("output/input/lockfile.yaml").read_text()
    with pytest.raises(InputError, match="It has 80, and b has 79"):
        API.pdf(pdf={"id": "b", "data_replicas": "a.txt"})


def test_sets_with_no_record_are_refits_only_if_the_runcard_says_so():
    fits_of_another_code(missing=[])
    keys = {"pairing": "member", "flavours": ["g", "u"]}
    assert "List refits that have no record under `methodologies`" in API.methodology_ranking_table(
        pair=["a", "b"], **keys
    )
    share = API.methodology_ranking_table(methodologies=[["a", "b"]], **keys).data_driven_share.item()
    assert share == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("rho", [0, 0.3, 0.9])
def test_fits_in_step_are_never_taken_for_shifted_ones(rho):
    rng = np.random.default_rng(1)
    for replicas, components in [(10, 3), (100, 3), (100, 25), (400, 10)] * 10:
        shared, first, second = rng.standard_t(3, size=(3, replicas, components))
        drift = np.linspace(-2, 2, replicas)[:, None] * (rho > 0.5)  # as in a chain, neighbours are alike
        a, b = (drift + rho**0.5 * shared + (1 - rho) ** 0.5 * own for own in (first, second))
        assert shifted_stretch(a, b) is None


def test_real_fits_cannot_be_paired_by_position(data):
    with pytest.raises(InputError, match="cannot be paired by position"):
        API.pair(pair=["dis_a", "dis_b"], pairing="member")
    assert API.pair(pair=["dis_a", "dis_other"], pairing="member").mode == "member"


@pytest.mark.parametrize("method", [{"method": "mc2h", "tolerance": 0.03}, {"method": "weighted", "size": 12}])
def test_columns_with_private_codes_are_fitted_judged_and_told_on_the_page(method, run):
    draws = np.random.default_rng(0).normal(size=(60, 4, 2))
    draws[:, 2:] = 0
    values = synthetic.tables(60, codes=(21, 1), draws=draws)
    synthetic.write_set("ff", values=np.concatenate([values.mean(axis=0)[None], values]), codes=(21, 901), Particle=211)
    assert run(f"pdf: { ({'compress': 'ff'} | method) }\nset_name: small\nactions_: [write_set]")[0] == 0
    keys = {"flavours": [901, 21], "Q0": 100, "xmax": 0.8}
    errors = np.abs(API.pdf_table(pdf="output/sets/small", **keys).sigma / API.pdf_table(pdf="ff", **keys).sigma - 1)
    told = re.search(r"Its σ is off by up to ([\d.]+)% for flavours", Path("output/index.md").read_text())
    assert errors.max() < 0.05 and float(told[1]) / 100 == pytest.approx(errors.max(), abs=0.005)


SHOWN = {
    "scale": "linear", "xscale": "linear", "xmin": 0.01, "xmax": 0.5, "npoints": 7, "xgrid": [0.3], "Q0": 30,
    "flavours": ["u"], "basis": "evolution", "x_range": [0.1, 0.2], "normalize_to": 1, "ymin": 0, "ymax": 1,
    "panels": True, "pdfs_noband": [1], "fidelity_scales": [5], "y_lim": 2, "nbins_y": 3, "lumi_channel": "qq",
    "tolerance": 0.5, "bootstrap_samples": 5, "random_subsets": 3, "figure_title": "T", "display_negative": False,
}  # fmt: skip


def test_no_key_that_chooses_what_is_shown_changes_a_derived_set():
    assert SHOWN.keys() <= REGISTRY.keys.keys()
    synthetic.write_set("s", 21)
    synthetic.write_set("h", 7, ErrorType="hessian")
    central = API.predictions_table(pdf="s", observable=LUMINOSITY).central.to_numpy()
    measurements = [{"data": {"value": central, "stat": "30%"}, "observable": LUMINOSITY}]
    definitions = [
        *({"update": "s", "method": method, "measurements": measurements} for method in ("profile", "reweight")),
        *({"compress": "s", "method": m, "size": 4, "observables": [LUMINOSITY]} for m in ("cmc", "weighted", "mc2h")),
        {"compress": "s", "method": "smpdf", "observables": [LUMINOSITY]},
        {"compress": "s", "method": "affinity"},
        {"sample": "h"},
        {"combine": ["s", "h"], "size": 10},
    ]
    for definition in definitions:
        assert API.pdf(pdf=definition, **SHOWN).fingerprint == API.pdf(pdf=definition).fingerprint
    linear = [measurements[0] | {"observable": LUMINOSITY | {"scale": "linear"}}]
    assert API.measurements(measurements=linear)[0].observable.bins.centres[1] == 300


@pytest.fixture
def crossing():
    """ū + d̄ has either sign at the larger of the two x, which are knots. Gives R_s [replica, x] too."""
    values = synthetic.tables(101, spread=0.02)
    values[:, 12:, :, 1:3] *= np.random.default_rng(1).normal(0.5, 1, 101)[:, None, None, None]
    synthetic.write_set("s", values=values)
    sbar, ubar, dbar, *_, s = np.moveaxis(values[1:, [4, 12], 1], -1, 0)
    return {"flavours": ["Rs"], "xgrid": synthetic.X[[4, 12]].tolist(), "Q0": 2}, (s + sbar) / (ubar + dbar)


def test_a_ratio_whose_denominator_crosses_zero_has_a_median_and_no_sigma(crossing, shown):
    keys, ratios = crossing
    found = shown("pdf_table", "plot_pdfs", "plot_pdf_uncertainties", pdf="s", **keys)
    expected = [
        [ratios[:, 0].mean(), np.median(ratios[:, 1])],
        [ratios[:, 0].std(ddof=1), np.nan],
        *np.percentile(ratios, [15.8655, 84.1345], axis=0),
    ]
    np.testing.assert_allclose(found["pdf_table"][["central", "sigma", "low", "high"]].T, expected, rtol=1e-4)
    np.testing.assert_allclose(found["plot_pdfs_Rs"].iloc[:, [1, 4, 2, 3]].T, expected, rtol=1e-4)
    np.testing.assert_allclose(found["plot_pdf_uncertainties_Rs"]["s"], expected[1], rtol=1e-4)
    np.testing.assert_allclose(API.member_values(pdf="s", **keys)[1:, 0], ratios, rtol=1e-6)
    assert "its median is given" in Path("output/index.md").read_text()


def test_such_points_stay_out_of_summaries(crossing):
    keys, ratios = crossing
    predictions = np.append(0, np.tanh(ratios[:, 1]))[:, None] + 5
    measurement = {"data": {"value": [5], "stat": 0.01}, "observable": predictions}
    (row,) = API.sigma_reduction_table(pdf={"update": "s", "measurements": [measurement]}, **keys).itertuples()
    assert row.x_of_reduction == row.x_of_shift == keys["xgrid"][0]
    with pytest.raises(InputError, match="denominator a - 5 has either sign"):
        API.predictions_table(pdf="s", observable={"formula": "a/(a - 5)", "of": {"a": predictions}})


def test_the_criteria_do_not_turn_on_charm_at_its_threshold(data):
    pdf = {"combine": ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"], "accept": ["alphas"]}
    for q in (1.7, 100):
        verdicts = API.combination_criteria_table(pdf=pdf, Q0=q).set_index("criterion").verdict
        assert verdicts["σ over the inputs' mean σ"] == verdicts["RMS pull from the others"] == "similar"


def test_a_result_with_no_form_on_a_page_says_so_and_reruns(run):
    Path("mine.py").write_text("class Thing: pass\ndef thing(): return {'a': Thing()}")
    assert run("actions_: [thing]", "-x", "mine.py")[0] == 0
    assert "a Thing, which only Python can show" in Path("output/index.md").read_text()
    assert "index.html: identical" in run.command("rerun", "output", "-x", "mine.py")[1]


def test_a_report_from_python_takes_frames_as_data_and_sets_made_with_measurements(run):
    synthetic.write_set("s", 21)
    table = 10 + 0.2 * np.random.default_rng(0).normal(size=(21, 2))
    frame = pd.DataFrame({"value": [10.1, 9.8], "stat": [0.2, 0.3]})
    measurement = {"data": frame, "correlation": pd.DataFrame([[1, 0.5], [0.5, 1]]), "observable": table}
    shape = {"formula": "p/sum(p)", "of": {"p": {"lumi_channel": "gg"}}}
    pdfs = [
        API.pdf(pdf={"update": "s", "measurements": [measurement]}),
        API.pdf(pdf={"compress": "s", "method": "smpdf", "observables": [shape]}, sqrts=7000, nbins_m=3, mxmin=50),
    ]
    keys = {"pdfs": pdfs, "flavours": ["g"], "xgrid": [0.1], "measurement": API.measurement(measurement=measurement)}
    page = API.report(**keys, actions_=["pdfs pdf_table", "chi2_table(pdfs=[s])"])
    for pdf in pdfs:
        direct = API.pdf_table(pdf=pdf, flavours=["g"], xgrid=[0.1])
        assert pd.read_csv(f"output/tables/{pdf.name}_pdf_table.csv").sigma[0] == pytest.approx(direct.sigma[0])
    shutil.move(page, "page.html")
    shutil.rmtree("output")
    assert run.command("rerun", "page.html")[0] == 0
