"""Runcards and tables as a newcomer writes them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from grids import write_grid
from matplotlib.figure import Figure

from partonlab.api import API, InputError
from partonlab.statistics import moments

RATIO = "{formula: a/b, of: {a: {lumi_channel: gg}, b: {lumi_channel: qq}}}"
COMMON = "pdf: prior\nnbins_m: 2\nmxmin: 20\nmxmax: 50\nsqrts: 200\n"


@pytest.fixture
def prior():
    return synthetic.write_set("prior")


@pytest.mark.parametrize("definition", ["w: &w {}", "mine: [&w {}, &unused 3]", "mine: {{first: &w {}}}"])
def test_a_top_level_key_may_only_hold_anchors(definition, prior, run):
    status, printed = run(f"{COMMON}{definition.format(RATIO)}\nobservable: *w\nactions_: [predictions_table]")
    assert status == 0 and "warning" not in printed, printed
    gg, qq = (
        API.prediction_values(pdf=prior, observable={"lumi_channel": name}, nbins_m=2, mxmin=20, mxmax=50, sqrts=200)
        for name in ("gg", "qq")
    )
    found = pd.read_csv("output/tables/predictions_table.csv")
    np.testing.assert_allclose(found["central"], (gg / qq)[1:].mean(axis=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("low: &low 0.01\nxmni: *low", "Unknown key 'xmni'"),
        ("w: &w {fromula: a, of: {a: a.csv}}\nobservable: *w\nactions_: [predictions_table]", "Did you mean 'formula'"),
        ("space: &space {flavors_: [g]}\ntemplate_text: '{@space plot_pdfs@}'", "Unknown key 'flavors_'"),
        ("observable: {formula: join(a, b), of: {a: a.csv, b: b.csv}}", "quotes round a formula that has a comma"),
        ("observable: {formula: a[0:2], of: {a: a.csv}}", "quotes round a formula that has square brackets"),
        (
            "observable: {formula: W+/W-, of: {W+: a.csv, W-: b.csv}}\nactions_: [predictions_table]",
            "cannot use the name 'W+'",
        ),
        ("observables: [a.csv]\nsets: {small: {compress: prior, method: smpdf}}", "in the set's own definition"),
        ("template: update.md", "prior was not made here with `update`"),
    ],
)
def test_slips_are_named(text, message, prior, run):
    status, printed = run(f"pdf: prior\n{text}", "--dry")
    assert status != 0 and message in printed, printed


def test_an_anchored_namespace_still_serves_a_condition(prior, run):
    status, printed = run("pdf: prior\nextra: &e {Q0: 5}\ntemplate_text: '{@if extra@}kept{@endif@}'")
    assert status == 0, printed
    assert "kept" in Path("output/index.md").read_text().splitlines()


def test_weighted_quantiles_are_undefined_where_a_replica_is():
    values = np.arange(80.0).reshape(40, 2)
    values[3, 0] = np.nan
    found = moments.quantiles(values, [0.16, 0.84], moments.uniform(40))
    np.testing.assert_allclose(found, np.quantile(values, [0.16, 0.84], axis=0))
    assert np.isnan(found[:, 0]).all()


def hepdata(name, quantity, edges):
    rows = "".join(f"{low},{high},1,0.1,-0.1\n" for low, high in edges)
    Path(name).write_text(f"#: name: Table 1\n#: data_file: t.yaml\nY LOW,Y HIGH,{quantity},stat +,stat -\n{rows}")
    return name


def applied(data, observable, prior, **keys):
    return API.measurement(measurement={"data": data, "observable": observable, **keys}).on([API.pdf(pdf=prior)], False)


def test_the_edges_that_a_published_table_has_are_checked(prior):
    grid = write_grid("grid.pineappl.lz4")
    limits = API.observable(observable=grid).bins.dimensions[0].limits
    applied(hepdata("good.csv", "SIG", [(low, "") for low, _ in limits]), grid, prior, column="sig")
    with pytest.raises(InputError, match="has Y from 12 to inf"):
        applied(hepdata("bad.csv", "SIG", [(low + 10, "") for low, _ in limits]), grid, prior)


def test_joined_tables_name_their_panels_and_their_axis(prior):
    grid = write_grid("grid.pineappl.lz4")
    limits = API.observable(observable=grid).bins.dimensions[0].limits
    tables = [hepdata("p.csv", "PLUS", limits), hepdata("m.csv", "MINUS", limits)]
    slices = applied(tables, {"formula": "join(p, m)", "of": {"p": grid, "m": grid}}, prior).bins.slices()
    assert [(piece.title, piece.axis.label) for piece in slices] == [("PLUS", "Y"), ("MINUS", "Y")]


def update_of(prior, pulls):
    """Data that lie this many σ of the PDFs from a table's predictions, and have a σ as large."""
    values = 100 + np.random.default_rng(0).normal(size=API.pdf(pdf=prior).members)
    np.savetxt("table.csv", values)
    sigma = values[1:].std(ddof=1)
    data = {"value": [values[1:].mean() + pulls * sigma], "stat": [sigma]}
    return {"update": prior, "measurements": [{"data": data, "observable": "table.csv"}]}


@pytest.mark.parametrize(("pulls", "delta_chi2", "warning"), [(4, 1, None), (6, 1, "χ² is 18 for 1 "), (6, 4, None)])
def test_an_update_says_when_its_data_disagree_with_the_prior(pulls, delta_chi2, warning, prior, caplog):
    API.coefficients_table(pdf=update_of(prior, pulls) | {"delta_chi2": delta_chi2})
    assert warning in caplog.text if warning else "disagree" not in caplog.text


def test_the_report_on_an_update_is_the_default_and_passes_over_the_prior(prior, run):
    keys = {"sets": {"after": update_of(prior, 1)}, "pdfs": [prior, "after"], "flavours": ["g"], "Q0": 10}
    status, printed = run(json.dumps(keys))
    assert status == 0, printed
    tables = sorted(file.name for file in Path("output/tables").glob("*.csv"))
    assert tables == ["after_sigma_reduction_table.csv", "after_update_chi2_table.csv"]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_data_may_be_the_bare_values(kind, prior):
    predictions = np.tile([1.0, 2.0], (API.pdf(pdf=prior).members, 1))
    measurement = {"data": kind([2.0, 5.0]), "covariance": np.diag([1.0, 4.0]), "observable": predictions}
    assert API.chi2_table(pdf=prior, measurement=measurement)["chi2"].tolist() == pytest.approx([1 + 9 / 4])


def test_the_rows_of_nameless_observables_can_be_told_apart(prior):
    first, second = 10 + np.random.default_rng(0).normal(size=(2, API.pdf(pdf=prior).members, 1))
    found = API.nuisance_table(pdf=prior, observables=[first, second]).set_index("observable")["central"]
    assert found.to_dict() == pytest.approx({"table_1": first[1:].mean(), "table_2": second[1:].mean()})


def test_one_table_of_two_distributions_keeps_a_panel_for_each(prior):
    grid = write_grid("grid.pineappl.lz4")
    limits = API.observable(observable=grid).bins.dimensions[0].limits
    table = hepdata("both.csv", "SIG", [*limits, *limits])
    slices = applied(table, {"formula": "join(p, m)", "of": {"p": grid, "m": grid}}, prior).bins.slices()
    assert [(piece.title, piece.axis.label) for piece in slices] == [("p", "Y"), ("m", "Y")]


def test_a_ratio_panel_in_the_users_figure_keeps_clear_of_the_axes_below(prior):
    figure = Figure(layout="constrained")
    upper, lower = figure.subplots(2, 1)
    API.plot_predictions(pdf=prior, observable=write_grid("grid.pineappl.lz4"), ax=upper)
    lower.set_title("Below")
    figure.draw_without_rendering()
    (panel,) = set(figure.axes) - {upper, lower}
    assert lower.title.get_window_extent().y1 < panel.xaxis.label.get_window_extent().y0
    assert panel.bbox.y1 < upper.bbox.y0
