"""Every shipped runcard, run as a user would, and what it is meant to show."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyhf
import pytest

from partonlab.api import API, InputError
from partonlab.cli import EXAMPLES
from partonlab.demo.fits import FITS
from partonlab.report.blocks import flat_with_layout
from partonlab.statistics.combination import union_moments

INPUTS = ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"]


@pytest.fixture
def example(run):
    def run_example(name):
        assert run.command("example", name)[0] == 0
        status, printed = run.command(f"{name}.yaml", "--formats", "png")
        assert status == 0 and "warning" not in printed, printed
        return lambda file: pd.read_csv(next(Path("output").glob(f"*/{file}.csv")))

    return run_example


def test_each_example_has_a_test_and_is_never_overwritten(run):
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("*.yaml"))
    assert (
        "quickstart" in run.command("example")[1]
        and "Did you mean 'quickstart'" in run.command("example", "quikstart")[1]
    )
    Path("quickstart.yaml").write_text("mine")
    assert run.command("example", "quickstart")[0] == 1 and Path("quickstart.yaml").read_text() == "mine"


def test_quickstart(example):
    assert list(example("quickstart")("permutation_test_table").verdict) == ["real pairing"] * 3
    assert Path("output/index.html").stat().st_size < 3e6 and "toy fits" in Path("output/index.md").read_text()


def test_correlation_paper(example):
    read = example("correlation_paper")
    for flavour in ("g", "u", "dbar", "s"):
        curves = read("fig4").query(f"panel == {flavour!r}").set_index("x")
        assert 0.45 < curves.Efficient[1e-3:0.4].mean() < 0.8 and abs(curves.Efficient[:3e-5].mean()) < 0.3
    ranking = read("methodology_ranking_table")
    assert list(ranking.methodology) == ["Efficient", "Basic"] and ranking.significance[0] > 3
    variations = read("fig5").query("panel == 'g'").iloc[0]
    assert variations["Same preprocessing"] > variations["Efficient"] + 0.3
    assert 0.4 < np.sqrt(np.mean(read("fig3").iloc[:100, 2:].to_numpy() ** 2)) < 2
    ten = read("*_combination_scaling_table").iloc[-1]
    assert ten.pdf4lhc == pytest.approx(1, abs=0.02) and ten.blue < ten.average < 0.87
    assert (read("*sum_rule_violation_table").eval("sigma / inputs_sigma")[:3] > 100).all()


def test_paper(example, run):
    gluon = example("paper")("means").set_index(["pair", "flavour"]).loc["Efficient", "g"]
    assert f"{gluon.mean_rho:.3f} ± {gluon.error:.3f}" in Path("output/index.md").read_text()
    assert Path("output/values.tex").read_text().count("newcommand") == 3
    assert "Reproduced: all 5 results." in run.command("rerun", "output/index.html")[1]


def test_luminosities(example):
    combined = (
        example("luminosities")("lumi_gg_inputs_combined_predictions_table").groupby("method").sigma_over_pdf4lhc.mean()
    )
    assert combined["blue"] < combined["average"] < combined["pdf4lhc"] == 1


def test_analysis(example):
    read = example("analysis")
    assert 2 < read("nuisance_table").filter(like="shift_").shape[1] <= 12
    before, profiled, reweighted = read("both_ways_chi2_table").chi2
    assert profiled < before and reweighted == pytest.approx(profiled, abs=0.3)
    assert read("*sigma_reduction_table").largest_reduction.max() > 0.2
    assert (
        "pdf_1" in pyhf.Workspace(json.loads(Path("output/files/workspace.json").read_text())).model().config.parameters
    )
    assert "made-up" in Path("output/index.md").read_text()


def assert_lhapdf_agrees(folder, lhapdf_set, q=91.1876):
    library, keys = lhapdf_set(folder), {"pdf": folder, "Q0": q, "xgrid": [0.02], "flavours": "g"}
    members = [(member.xfxQ(21, 0.02, q), member.alphasQ(q)) for member in map(library.mkPDF, range(library.size))]
    values, alphas = np.transpose(members)
    np.testing.assert_allclose(
        [API.member_values(**keys)[:, 0, 0], API.alphas_values(**keys)], [values, alphas], rtol=1e-10
    )
    if library.errorType != "weighted_replicas":
        assert library.uncertainty(values).errsymm == pytest.approx(API.pdf_table(**keys).sigma[0], rel=1e-7)
    return values, alphas


def test_compression_paper(example, lhapdf_set):
    errors = example("compression_paper")("fidelity_summary_table").groupby("set").sigma.max()
    assert errors[["CMC", "Weighted", "MC2H"]].max() < 0.1 < errors["Affinity propagation"]
    folders = list(Path("output/sets").iterdir())
    assert len(folders) == 8
    for folder in folders:
        assert_lhapdf_agrees(folder, lhapdf_set)
        assert "toy fits" in (folder / f"{folder.name}.info").read_text()


def test_the_detailed_compression_template(run):
    card = "pdfs: [{compress: demo_refit_1, size: 12}]\nflavours: g\ntemplate: compression_details.md"
    assert run(card)[0] == 0
    errors = pd.read_csv(next(Path("output/tables").glob("*cmc12_fidelity_table.csv"))).query("measure == 'sigma'")
    assert len(errors) == 2 and (errors.error < errors.random_median).all()


def test_pdf4lhc(example, data, lhapdf_set):
    example("pdf4lhc")
    values, alphas = assert_lhapdf_agrees(Path("output/sets/prior"), lhapdf_set)
    np.testing.assert_allclose(alphas[1:], np.repeat([0.118, 0.118, 0.120], 100), rtol=1e-3)
    inputs = [lhapdf_set(data / name) for name in INPUTS]
    found = [each.uncertainty([member.xfxQ(21, 0.02, 91.1876) for member in each.mkPDFs()]) for each in inputs]
    mean, sigma = union_moments(*np.transpose([(each.central, each.errsymm_pdf) for each in found]))
    assert abs(values[1:].mean() - mean) < 3 * sigma / 300**0.5 and values[1:].std() == pytest.approx(sigma, rel=0.12)

    rng, written = np.random.default_rng(1), API.pdf(pdf="output/sets/prior")
    exact = API.pdf(pdf={"combine": INPUTS, "size": 300, "accept": "alphas"})
    x = np.append(10 ** rng.uniform(-6, 0, 300), rng.uniform(0.1, 1, 100))
    requests = [(x, q) for q in (1.31, 1.35, 1.42, 1.7, 4.2, 4.5, 4.8, 5.0, *np.exp(rng.uniform(1, 10, 6)).tolist())]
    for ours, sources in zip(*(pdf.scan(exact.flavours, requests) for pdf in (written, exact)), strict=True):
        assert (np.abs(ours - sources) <= 0.05 * np.maximum(sources[1:].std(axis=0, ddof=1), 1e-5)).all()


def test_pdf4lhc15_family(example, data, lhapdf_set):
    read = example("pdf4lhc15_family")
    assert "bad" not in set(read("fidelity_uses_table").grade)
    errors = read("fidelity_by_family_table")
    assert errors[["combinations_rms", "luminosities_rms", "shapes_rms"]].max(axis=None) < 0.045
    for name in ("family_mc", "family_100", "family_30"):
        assert_lhapdf_agrees(Path("output/sets", name), lhapdf_set)

    centre, rng = lhapdf_set(Path("output/sets/family_100")).mkPDF(0), np.random.default_rng(2)
    codes, x = [21, *range(-5, 0), *range(1, 6)], np.append(rng.uniform(0.2, 0.9, 150), 0.9)
    for q in (10, 17, 300, 2000):
        sigma = API.pdf_table(pdf="output/sets/family_100", flavours=codes, xgrid=x, Q0=q).sigma
        assert (np.array([centre.xfxQ(code, each, q) for code in codes for each in x]) > -0.02 * sigma).all()


def test_release(example, lhapdf_set):
    read = example("release")
    assert "bad" not in set(read("fidelity_uses_table").grade)
    table = read("bundled_predictions_table")
    for name, error_type in (("toy_mc_pdfas", "replicas+as"), ("toy_hessian_pdfas", "symmhessian+as")):
        library = lhapdf_set(Path("output/sets", name))
        members = library.mkPDFs()
        assert library.errorType == error_type and Path("output/sets", f"{name}.tar.gz").is_file()
        np.testing.assert_allclose([member.alphasQ(91.1876) for member in members[-2:]], [0.117, 0.119], rtol=1e-3)
        row = table[table.set == name].iloc[1]
        nodes, weights = np.polynomial.legendre.leggauss(60)
        reach = np.log(13000 / row.mass)
        x = row.mass / 13000 * np.exp(reach * nodes)
        gluons = np.array([[member.xfxQ(21, each, row.mass) for each in x] for member in members])
        errors = library.uncertainty((gluons * gluons[:, ::-1]) @ weights * reach / row.mass**2)
        np.testing.assert_allclose(
            [row.central, row.sigma, row.sigma_alphas, row.sigma_total],
            [errors.central, errors.errsymm_pdf, errors.err_par, errors.errsymm],
            rtol=2e-3,
        )


def test_observables(example, data):
    Path("grids").symlink_to(data / "grids")
    top = example("observables")("ATLAS_TTB_13TEV_TOT_predictions_table").set_index("set").central
    assert top["Combination"] == pytest.approx(top[1:].mean(), rel=0.005)


def test_a_validphys_runcard_runs_unchanged(run, data, reference):
    status, printed = run.command(reference / "validphys_comparison.yaml", "--formats", "png")
    assert status == 0 and "warning" not in printed
    assert len(list(Path("output/figures").glob("*.png"))) == 34


def undocumented_columns(frame, doc):
    """Capitals stand for anything."""
    names = re.findall(r"\w+", doc.partition("Columns:")[2])
    patterns = [re.sub(r"(?<![a-z])[A-Z]+(?![a-z0-9])(?<!^Q)", ".+", name) for name in names]
    return [name for name in flat_with_layout(frame)[0] if not any(re.fullmatch(each, name) for each in patterns)]


def test_every_action_runs_on_its_defaults():
    """With the least that it needs, each one draws or tabulates something."""
    from partonlab.run.tasks import REGISTRY

    luminosity = {"lumi_channel": "gg", "nbins_m": 3, "mxmin": 100, "mxmax": 500}
    theory = API.predictions_table(pdf="demo_refit_1", observable=luminosity)
    measurement = {"observable": luminosity, "data": {"value": list(theory.central), "error": list(2 * theory.sigma)}}
    pair = ["demo_refit_1", "demo_refit_2"]
    keys = {"pair": pair, "pdf": pair[0], "pdfs": pair, "observable": luminosity, "measurement": measurement}
    keys |= {"lumi_channel": "gq", "flavours": "g", "npoints": 9}
    small = {"compress": pair[0], "method": "affinity"}
    derived = [small, {"combine": pair, "method": "blue"}, {"update": pair[0], "measurements": [measurement]}]
    refused = set()
    for name in [name for name in REGISTRY.actions if name.startswith("plot_") or name.endswith("_table")]:
        for kind_of_set in [{}, *({"pdf": pdf, "pdfs": [pdf]} for pdf in derived)]:
            with suppress(InputError):
                result = API(name, **keys | kind_of_set)
                assert result is not None
                if isinstance(result, pd.DataFrame):
                    assert undocumented_columns(result, REGISTRY.actions[name].__doc__) == [], name
                break
        else:
            refused.add(name)
    need_a_grid = {"scale_uncertainties_table", "plot_scale_uncertainties"}
    need_a_fit_runcard = {"effective_exponents_table", "previous_effective_exponents_table"}
    assert refused == need_a_grid | need_a_fit_runcard | {"fits_table"}


@pytest.mark.parametrize("name", list(FITS)[:8])
def test_toys_obey_the_sum_rules_and_say_that_they_are_toys(name):
    for q in (1.7, 100):
        rules = API.sum_rules_table(pdf=name, Q0=q)
        np.testing.assert_allclose(rules[["min", "max"]], np.transpose([rules.expected] * 2), atol=3e-3)
    pdf = API.pdf(pdf=name)
    assert "toy" in pdf.info["SetDesc"] and pdf.errors.count <= FITS[name].replicas
    assert "toy fits" in [
        text.get_text() for text in API.plot_flavours(pdf={"id": name, "label": "Mine"})[0].axes[0].texts
    ]


def test_two_runs_may_race_to_fit_a_toy(tmp_path):
    command = [
        sys.executable,
        "-c",
        "from partonlab.api import API, InputError; print(API.pdf_table(pdf='demo_refit_1').sigma.sum())",
    ]
    runs = [
        subprocess.Popen(command, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert [float(process.communicate()[0]) for process in runs] == pytest.approx(
        [API.pdf_table(pdf="demo_refit_1").sigma.sum()] * 2
    )
    assert [path.name for path in (tmp_path / "partonlab/demo").iterdir()] == ["demo_refit_1"]
