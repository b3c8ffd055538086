"""From ROOT histograms to pyhf and Combine."""

import copy
import json
from pathlib import Path

import hist
import numpy as np
import pyhf
import pytest
import uproot

from partonlab.api import API, InputError

EDGES = np.linspace(0, 200, 21)
X = np.linspace(-1, 1, 20)
REPLICAS = {"error_type": "replicas", "members": 101}
NOMINAL = {"signal": 400 * np.exp(-((X / 0.3) ** 2)) + 1, "ttbar": 20_000 * np.exp(-X)}


@pytest.fixture
def members():
    """[member, bin] of each sample, in other units than the workspace's."""
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(101, 12))
    draws[0] = draws[1:].mean(axis=0)
    shapes = np.polynomial.chebyshev.chebvander(X, 11).T * 0.5 ** np.arange(12)[:, None]
    found = {
        "signal": 3 * NOMINAL["signal"] * (1 + 0.05 * draws[:, ::-1] @ shapes),
        "ttbar": NOMINAL["ttbar"] / 7 * (1 + 0.03 * draws @ shapes),
    }
    with uproot.recreate("hists.root") as file:
        for sample, table in found.items():
            file.update({f"SR/{sample}_pdf{k}": (row, EDGES) for k, row in enumerate(table)})
        file["both"] = found["ttbar"], np.arange(102.0), EDGES
        file["nominal"] = found["ttbar"][0], EDGES
        file.update({f"weight_{k:03}": (row, EDGES) for k, row in enumerate(found["ttbar"][1:])})
    return found


def observables(**more):
    return [
        {"id": "hists.root", "histograms": f"SR/{name}_pdf{{member}}", "channel": "SR", "sample": name, **more}
        for name in NOMINAL
    ]


def workspace():
    samples = [{"name": name, "data": own.tolist(), "modifiers": []} for name, own in NOMINAL.items()]
    samples[0]["modifiers"].append({"name": "mu", "type": "normfactor", "data": None})
    return {
        "channels": [{"name": "SR", "samples": samples}],
        "observations": [{"name": "SR", "data": sum(NOMINAL.values()).tolist()}],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def test_every_way_of_giving_histograms_is_the_same_table(members):
    filled = hist.Hist(hist.axis.Integer(0, 101), hist.axis.Variable(EDGES), data=members["ttbar"])
    for observable in (
        {"id": "hists.root", "histograms": "SR/ttbar_pdf{member}"},
        {"id": "hists.root", "histograms": "both"},
        {"id": "hists.root", "histograms": "weight_{member}", "nominal": "nominal"},
        filled,
    ):
        table = API.predictions_table(pdf=REPLICAS, observable=observable)
        np.testing.assert_allclose(table.sigma, members["ttbar"][1:].std(axis=0, ddof=1))
        np.testing.assert_allclose(table.x_low, EDGES[:-1])


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"histograms": "weight_{member}"}, "their `nominal`"),
        ({"histograms": "SR/tbar_pdf{member}"}, "Did you mean 'SR/ttbar_pdf1'"),
        ({"histograms": "nominal"}, "not a TH2"),
        ({}, "a ROOT file with its histograms"),
    ],
)
def test_a_mistake_in_the_histograms_is_named(written, message, members):
    with pytest.raises(InputError, match=message):
        API.predictions_table(pdf=REPLICAS, observable={"id": "hists.root", **written})


def test_a_set_without_files_has_errors_and_no_pdfs():
    pdf = {"error_type": "hessian+as", "members": 7, "confidence_level": 90}
    row = API.predictions_table(pdf=pdf, observable=np.array([10.0, 13, 7, 14, 6, 9, 11])).iloc[0]
    assert (row.sigma, row.sigma_alphas) == pytest.approx((5 / 1.644854, 1 / 1.644854), rel=1e-5)
    with pytest.raises(InputError, match="serves only for tables"):
        API.pdf_table(pdf=pdf)


def error_on_the_signal(spec):
    """Half the width of the interval in which −2 ln L is within one of its minimum."""
    fitted = pyhf.Workspace(spec)
    model = fitted.model()
    data = fitted.data(model)
    best = pyhf.infer.mle.fit(data, model, return_fitted_val=True, tolerance=1e-12)[1]
    rises = [
        pyhf.infer.mle.fixed_poi_fit(mu, data, model, return_fitted_val=True, tolerance=1e-12)[1] - best
        for mu in (0.8, 1.2)
    ]
    return 0.2 / np.sqrt(np.mean(rises))


def test_pyhf_gets_the_error_on_the_signal_that_every_replica_gives(members):
    Path("model.json").write_text(json.dumps(workspace()))
    path = API.write_workspace(pdf=REPLICAS, observables=observables(), workspace="model.json")
    written = json.loads(path.read_text())
    assert json.loads(Path("model.json").read_text()) == workspace()
    assert 2 < len(pyhf.Workspace(written).model().config.parameters) < 12

    total = sum(NOMINAL[name] * table[1:] / table[0] for name, table in members.items())
    covariance = np.diag(sum(NOMINAL.values())) + np.cov(total.T)
    expected = (NOMINAL["signal"] @ np.linalg.solve(covariance, NOMINAL["signal"])) ** -0.5
    assert error_on_the_signal(written) == pytest.approx(expected, rel=0.02)
    assert error_on_the_signal(workspace()) < 0.7 * expected
    with pytest.raises(InputError, match="would count twice"):
        API.write_workspace(pdf=REPLICAS, observables=observables(), workspace=copy.deepcopy(written))


def test_combine_s_templates_have_the_covariance_and_may_keep_their_totals(members):
    shapes, card = API.write_shapes(pdf=REPLICAS, observables=observables())
    lines = [line.split() for line in card.read_text().splitlines()]
    assert ["process", "signal", "ttbar"] in lines and ["pdf_1", "shape", "1", "1"] in lines
    names = [line[0] for line in lines if line[1:2] == ["shape"]]
    with uproot.open(shapes) as file:
        np.testing.assert_allclose(file["SR/ttbar"].axis().edges(), EDGES)
        up, down = (
            np.array([sum(file[f"SR/{sample}_{name}{side}"].values() for sample in NOMINAL) for name in names])
            for side in ("Up", "Down")
        )
    expected = sum(members.values())[1:].std(axis=0, ddof=1)
    np.testing.assert_allclose(np.linalg.norm((up - down) / 2, axis=0), expected, rtol=0.01)

    shapes, _ = API.write_shapes(pdf=REPLICAS, observables=observables(keep_total=True))
    with uproot.open(shapes) as file:
        assert file["SR/ttbar_pdf_1Up"].values().sum() == pytest.approx(members["ttbar"][0].sum(), rel=1e-4)


def test_no_template_goes_negative():
    table = {"id": np.array([[100.0, 10], [100, 35], [130, 10]]), "channel": "SR", "sample": "s"}
    shapes, _ = API.write_shapes(pdf={"error_type": "symmhessian", "members": 3}, observable=table)
    with uproot.open(shapes) as file:
        assert min(each.values().min() for each in file["SR"].values()) > 0


def test_a_report_of_these_files_reruns(members, run):
    card = {"pdf": REPLICAS, "observables": observables(), "workspace": workspace()}
    assert run(json.dumps(card | {"actions_": ["write_workspace", "write_shapes", "nuisance_table"]}))[0] == 0
    status, printed = run.command("rerun", "output/index.html")
    assert status == 0 and "Reproduced: all 4 results" in printed
    Path("output/files/datacard.txt").write_text("mine")
    assert run.command("card.yaml")[0] == 1 and Path("output/files/datacard.txt").read_text() == "mine"


def test_nanoaod_s_102_weights_are_replicas_and_alphas_without_member_0(data):
    with uproot.open(data / "analysis/root/nanoAOD_2015_CMS_Open_Data_ttbar.root") as file:
        weights = np.stack(file["Events/LHEPdfWeight"].array(library="np")).astype(float)
    with uproot.recreate("hists.root") as file:
        file["nominal"] = np.array([float(len(weights))]), np.arange(2.0)
        file.update({f"pdf{k}": (np.array([total]), np.arange(2.0)) for k, total in enumerate(weights.sum(axis=0))})
    observable = {"id": "hists.root", "histograms": "pdf{member}", "nominal": "nominal"}
    row = API.predictions_table(pdf={"error_type": "replicas+as", "members": 103}, observable=observable).iloc[0]
    assert row.sigma == pytest.approx(weights[:, :100].sum(axis=0).std(ddof=1)) and row.sigma_alphas > 0
