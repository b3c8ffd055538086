"""SMPDF and the numerics that it shares with nuisance parameters."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
from hypothesis import given, settings
from hypothesis import strategies as st

from partonlab import memo
from partonlab.api import API, InputError
from partonlab.methods.compression.smpdf import Guarantee, SubspaceSearch, fewest
from partonlab.observables.luminosity import Luminosity
from partonlab.sets.stored import StoredSet
from partonlab.statistics.uncertainty import ErrorModel

LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 6, "mxmin": 50, "mxmax": 800, "label": "gluons"}


def histograms(replicas, bins, seed, spread=0.03):
    """[member, bin]: a common normalisation, and ever smaller shapes. The first alone keeps every bin to 5%."""
    rng = np.random.default_rng(seed)
    modes = np.cos(np.outer(np.arange(8), np.linspace(0, 3, bins))) * np.r_[1, 0.2 * 0.6 ** np.arange(7)][:, None]
    values = np.geomspace(500, 20, bins) * (1 + spread * rng.normal(size=(replicas, 8)) @ modes)
    return np.vstack([values.mean(axis=0), values])


def worst_errors(prior, central, shifts, totals):
    """Of the bins' σ and of the ratios', one pair at a time by linear propagation."""
    deviations = (prior[1:] - prior[1:].mean(axis=0)) / np.sqrt(len(prior) - 2)
    both = [np.hstack([own, own @ totals]) / np.append(central, central @ totals) for own in (deviations, shifts)]
    sigma = np.linalg.norm(both[0], axis=0)
    ratios = [0]
    for first, second in zip(*np.triu_indices(len(sigma), 1), strict=True):
        whole, kept = (np.linalg.norm(own[:, first] - own[:, second]) for own in both)
        if whole >= 0.1 * min(sigma[first], sigma[second]):
            ratios.append(abs(kept / whole - 1))
    return np.abs(np.linalg.norm(both[1], axis=0) / sigma - 1).max(), max(ratios)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(2, 25), st.sampled_from([0.01, 0.05, 0.2]))
def test_bins_ratios_and_shapes_keep_their_sigma(seed, bins, tolerance):
    values = histograms(40, bins, seed)
    widths = np.linspace(1, 3, bins)
    guarantee = Guarantee(ErrorModel("replicas", 40), values, [widths])
    predicted = guarantee.linear_predictions(fewest(SubspaceSearch(guarantee, tolerance)))
    totals = np.column_stack([np.ones(bins), widths])
    assert max(worst_errors(values, predicted[0], predicted[1:] - predicted[0], totals)) <= tolerance


def test_as_many_eigenvectors_as_the_bins_have_independent_modes():
    modes = np.kron(np.eye(3), np.ones(4))
    values = 10 + 0.1 * np.random.default_rng(0).normal(size=(201, 3)) @ modes
    guarantee = Guarantee(ErrorModel("replicas", 200), values, [np.ones(12)])
    assert len(fewest(SubspaceSearch(guarantee, 0.05))) == 3


def test_the_rounding_in_the_total_of_a_normalised_shape_costs_no_eigenvector():
    shape = histograms(60, 10, 1)
    shape /= shape.sum(axis=1, keepdims=True)
    sizes = [
        len(fewest(SubspaceSearch(Guarantee(ErrorModel("replicas", 60), values, [np.ones(10)]), 0.05)))
        for values in (shape, shape.round(7))
    ]
    assert sizes[0] == sizes[1] < 8


def test_a_table_gives_a_set_that_says_what_it_is_valid_for(run, caplog):
    synthetic.write_set("prior", 41)
    values = histograms(40, 12, 2)
    np.savetxt("w.csv", values, delimiter=",")
    smpdf = {"compress": "prior", "method": "smpdf", "observables": [{"id": "w.csv", "label": "W rapidity"}]}
    reduced = API.prediction_values(pdf=smpdf, observable="w.csv")
    assert 1 < len(reduced) - 1 < 8
    assert max(worst_errors(values, reduced[0], reduced[1:] - reduced[0], np.ones((12, 1)))) <= 0.05
    assert "valid only for: W rapidity" in caplog.text and "taken as linear" in caplog.text

    written = API.write_set(pdf=smpdf, set_name="minimal")
    assert API.pdf(pdf=written).info["ValidFor"] == ["W rapidity"]
    status, _ = run(f"pdfs: [{written}]\nactions_: [sum_rules_table]\nQ0: 10", "-o", "later")
    assert status == 0 and "valid only for: W rapidity" in Path("later/index.html").read_text()
    with pytest.raises(InputError, match="needs each bin's scale"):
        API.pdf(pdf=smpdf | {"algorithm": "published"})


def test_trials_do_not_go_back_to_the_prior(monkeypatch):
    synthetic.write_set("prior", values=synthetic.tables(41, spread=0.2))
    memo.results.clear()
    calls = {"scan": 0, "compute": 0}

    def counted(owner, name):
        original = getattr(owner, name)

        def call(*arguments, **keys):
            calls[name] += 1
            return original(*arguments, **keys)

        monkeypatch.setattr(owner, name, call)

    counted(StoredSet, "scan")
    counted(Luminosity, "compute")
    assert API.pdf(pdf={"compress": "prior", "method": "smpdf", "observables": [LUMINOSITY]}).errors.count > 1
    assert calls["compute"] >= 3 and calls["scan"] <= 2


def test_a_prior_that_one_wild_replica_makes_far_from_linear_is_refused():
    values = synthetic.tables(41)
    values[30] += 30 * (values[30] - values[1:].mean(axis=0))
    synthetic.write_set("prior", values=values)
    with pytest.raises(InputError, match=r"cannot meet tolerance: 0\.05\. The predictions are not linear"):
        API.member_values(pdf={"compress": "prior", "method": "smpdf", "observables": [LUMINOSITY]}, Q0=10)


@pytest.mark.parametrize("prior", ["NNPDF30_nlo_as_0118", "CT14nlo"])
def test_the_w_asymmetry_keeps_its_sigma(data, prior):
    grids = [data / f"lhc/grids/CMS_W{charge}_8TEV.pineappl.lz4" for charge in "PM"]
    reduced = API.pdf(pdf={"compress": prior, "method": "smpdf", "observables": grids})
    sigmas = []
    for pdf in (reduced, reduced.sources[0]):
        plus, minus = (API.prediction_values(pdf=pdf, observable=grid) for grid in grids)
        shape = plus / plus.sum(axis=1, keepdims=True)
        sigmas.append(pdf.errors.sigma(np.hstack([plus, minus, (plus - minus) / (plus + minus), shape])))
    assert reduced.errors.count <= 8
    np.testing.assert_allclose(*sigmas, rtol=0.05)
