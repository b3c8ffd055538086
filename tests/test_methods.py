"""One contract for every method in the registry: what it declares is what it builds, in memory and written."""

import re
from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError
from partonlab.methods.base import Default, Method
from partonlab.methods.registry import METHODS, Methods
from partonlab.sets.definition import Weights

POINTS = {"flavours": ["g", "u", "sbar"], "xgrid": np.geomspace(2e-4, 0.6, 40), "Q0": 30}
LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 3, "mxmin": 100, "mxmax": 500}
# What each operation is given, and a value for each option that a method may insist on.
SOURCES = {
    "sample": "hessian",
    "combine": ["demo_refit_1", "demo_refit_2"],
    "compress": "demo_refit_1",
    "bundle": "plain",
    "update": "demo_refit_1",
}
OPTIONS = {"size": 6, "observables": [LUMINOSITY], "alphas": ["low", "high"], "delta_chi2": 1}


def definition_for(method):
    draws = np.random.default_rng(0).normal(size=(9, 4, 7))
    draws[0], draws[2::2] = 0, -draws[1::2]
    synthetic.write_set("hessian", values=synthetic.tables(9, draws=draws), ErrorType="hessian", ErrorConfLevel=90)
    for name, factor in (("plain", 1), ("low", 0.99), ("high", 1.01)):
        table = [factor * value for value in (0.35, 0.3, 0.22, 0.221, 0.18, 0.118, 0.088)]
        synthetic.write_set(name, values=factor * synthetic.tables(9), AlphaS_MZ=table[5], AlphaS_Vals=table)
    options = {
        name: OPTIONS[name]
        for name, option in method.options.items()
        if name in OPTIONS and (name != "observables" or option.default is Default.REQUIRED)
    }
    if "measurements" in method.options:
        theory = API.predictions_table(pdf="demo_refit_1", observable=LUMINOSITY)
        rows = (f"{row.central + row.sigma},{3 * row.sigma}\n" for row in theory.itertuples())
        Path("data.csv").write_text("value,error\n" + "".join(rows))
        options["measurements"] = [{"data": "data.csv", "observable": LUMINOSITY}]
    return {method.operation.name: SOURCES[method.operation.name], "method": method.name, **options}


def flat_values(pdf):
    values = API.member_values(pdf=pdf, **POINTS)
    return values.reshape(len(values), -1)


@pytest.mark.parametrize("method", list(METHODS), ids=lambda method: method.name)
def test_a_method_builds_what_it_declares(method, caplog):
    pdf = API.pdf(pdf=definition_for(method))
    traits, errors = method.traits, pdf.errors
    members = flat_values(pdf)
    sources = np.concatenate([flat_values(source) for source in pdf.sources])

    assert errors.kind == pdf.kind == (traits.kind or pdf.sources[0].kind)
    assert pdf.size in (None, errors.count) and len(members) == pdf.members == len(pdf.alphas([30]))
    assert (errors.weights is not None) == pdf.is_weighted == (traits.weights is Weights.ALWAYS)
    assert ("underestimates the uncertainty" in caplog.text) == traits.is_correlated
    np.testing.assert_allclose(members[0], errors.central(members), rtol=1e-9)
    assert re.fullmatch(r"\w.{20,}[^.]", method.describe(pdf.definition)) and method.__doc__

    are_copies = [np.isclose(sources, member, rtol=1e-9).all(axis=1).any() for member in errors.core(members)]
    is_subset = all(are_copies) and len(pdf.sources) == 1 and errors.count <= pdf.sources[0].errors.count
    assert is_subset == traits.is_selection
    is_its_matrix = hasattr(pdf, "recipe") and np.allclose(pdf.recipe.matrix @ sources, members, rtol=1e-9)
    assert is_its_matrix == traits.is_linear
    if not traits.is_correlated:  # a selection mistaken for a Hessian set has several times the σ
        source = pdf.sources[0]
        assert 0.3 < np.median(errors.sigma(members) / source.errors.sigma(sources[: source.members])) < 1.6

    if traits.unwritable_because:
        with pytest.raises(InputError, match=re.escape(traits.unwritable_because)):
            API.write_set(pdf=pdf, set_name="made")
        return
    folder = API.write_set(pdf=pdf, set_name="made")
    written = API.pdf(pdf=folder)
    assert (written.kind, written.is_weighted, written.variations) == (pdf.kind, pdf.is_weighted, pdf.variations)
    assert folder.with_name("made_hessian").exists() == pdf.is_weighted
    assert ("Warning" in written.info) == traits.is_correlated
    np.testing.assert_allclose(flat_values(written), members, rtol=1e-6)
    np.testing.assert_allclose(written.errors.sigma(flat_values(written)), errors.sigma(members), rtol=1e-4)
    np.testing.assert_allclose(written.alphas([30]), pdf.alphas([30]), rtol=1e-6)


@pytest.mark.parametrize("method", ["average", "blue"])
def test_weights_pass_through_a_combination_that_declares_it(method):
    weighted = {"compress": "demo_refit_1", "method": "weighted", "size": 8}
    pdf = API.pdf(pdf={"combine": [weighted, "demo_refit_2"], "method": method})
    assert pdf.is_weighted and pdf.errors.weights is not None


def test_a_method_must_declare_its_traits_and_a_name_of_its_own():
    class Careless(Method):
        name, operation, revision, options = "careless", None, 1, {}

        def build(self, definition):
            raise NotImplementedError

    with pytest.raises(InputError, match="must declare `traits`"):
        Careless()
    with pytest.raises(InputError, match="already a method called 'watt_thorne'"):
        Methods([*METHODS, *METHODS])
