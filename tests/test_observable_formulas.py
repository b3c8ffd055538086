"""Observables that are formulas of others."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
from grids import write_grid

from partonlab.api import API, InputError

EDGES = (((0, 1),), ((1, 3),), ((3, 7),))
WIDTHS = np.array([1, 2, 4])
TWO_SLICES = [(rapidity, mass) for rapidity in ((0, 0.5), (0.5, 1)) for mass in ((10, 20), (20, 50))]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A set, and the observables that the formulas name."""
    folder = tmp_path_factory.mktemp("formulas")
    grids = {"p": EDGES, "m": EDGES, "other": (((0, 1),), ((1, 2),), ((2, 7),)), "short": EDGES[:2], "d": TWO_SLICES}
    of = {
        name: write_grid(folder / f"{name}.lz4", seed=seed, limits=limits, orders=[(0, 0, 0)], x1_label="y")
        for seed, (name, limits) in enumerate(grids.items())
    }
    of["t"] = np.random.default_rng(1).uniform(1, 2, (5, 3))
    of["gg"], of["qq"] = ({"lumi_channel": name, "sqrts": 2000, "nbins_m": 3} for name in ("gg", "qq"))
    of["heavy"] = of["gg"] | {"mxmin": 50}
    of["asymmetry"] = {"formula": "(p - m)/(p + m)", "of": dict(of)}
    return synthetic.write_set(folder / "set", 5), of


EXPECTED = {
    "(p - m)/(p + m)": lambda v: (v["p"] - v["m"]) / (v["p"] + v["m"]),
    "1000*p - m/4 + 2": lambda v: 1000 * v["p"] - v["m"] / 4 + 2,
    "(1 - p)**2 * (2/m) + -p": lambda v: (1 - v["p"]) ** 2 * (2 / v["m"]) - v["p"],
    "p/sum(p)": lambda v: v["p"] / v["p"].sum(axis=1, keepdims=True),
    "p/integral(p + m)": lambda v: v["p"] / ((v["p"] + v["m"]) @ WIDTHS)[:, None],
    "integral(p[1:])": lambda v: v["p"][:, 1:] @ WIDTHS[1:, None],
    "integral(join(p[2], short))": lambda v: np.c_[v["p"][:, 2], v["short"]] @ [[4], [1], [2]],
    "join(p[0:2], m[-1], t)": lambda v: np.c_[v["p"][:, :2], v["m"][:, 2], v["t"]],
    "p[::-1]/p[0]": lambda v: v["p"][:, ::-1] / v["p"][:, :1],
    "p[:2] - short": lambda v: v["p"][:, :2] - v["short"],
    "d[0:2]/d[2:4]": lambda v: v["d"][:, :2] / v["d"][:, 2:],
    "t*p": lambda v: v["t"] * v["p"],
    "gg/qq": lambda v: v["gg"] / v["qq"],
    "asymmetry*(p + m) + m": lambda v: v["p"],
}


@pytest.mark.parametrize("formula", EXPECTED)
def test_formulas_are_evaluated_member_by_member(formula, inputs):
    pdf, of = inputs
    values = {
        name: API.prediction_values(pdf=pdf, observable=of[name]) for name in of if name in formula or name == "m"
    }
    found = API.prediction_values(pdf=pdf, observable={"formula": formula, "of": of})
    np.testing.assert_allclose(found, EXPECTED[formula](values), rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("t*p", {"y_low": [0, 1, 3], "y_high": [1, 3, 7]}),
        ("p[1:]/sum(m)", {"y_low": [1, 3], "y_high": [3, 7]}),
        ("sum(p[1:])", {"y_low": [1], "y_high": [7]}),
        (
            "join(p[2], join(m[:1], short[1]))",
            {"part": ["p[2]", "m[:1]", "short[1]"], "y_low": [3, 0, 1], "y_high": [7, 1, 3]},
        ),
        ("d[0:2]/d[2:4]", {"x2_low": [10, 20], "x2_high": [20, 50]}),
        ("t[1:]", {"name": ["bin 2", "bin 3"]}),
    ],
)
def test_bins_follow_the_formula(formula, columns, inputs):
    pdf, of = inputs
    table = API.predictions_table(pdf=pdf, observable={"formula": formula, "of": of})
    assert table.loc[:, "bin":"central"].iloc[:, 1:-1].to_dict("list") == columns


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("p/short", "p has 3 bins, but short has 2"),
        ("p/other", "bin 2 has y from 1 to 3 in one and y from 1 to 2 in the other"),
        ("p[:2]/p[1:]", "different bins"),
        ("gg/heavy", "different bins"),
        ("gg/p", "different bins"),
        ("d[:3]/p", "differ in 2 variables"),
        ("p[0:4]", r"p\[0:4\] reaches past the 3 bins"),
        ("p[3]", "reaches past"),
        ("p[2:1]", "holds no bins"),
        ("sum(p, m)", "takes one argument"),
        ("integral(t)", "no integral"),
        ("p/(m - m)", "bin 1 has no finite value for member 0"),
        ("p/n", "unknown name 'n'"),
        ("__import__('os')", "no function"),
    ],
)
def test_formulas_that_make_no_sense_are_refused(formula, message, inputs):
    pdf, of = inputs
    with pytest.raises(InputError, match=message):
        API.prediction_values(pdf=pdf, observable={"formula": formula, "of": of})


def test_tables_with_their_bins_in_another_order_are_refused(inputs):
    Path("a.csv").write_text("low,high\n" + "1.5,2.5\n" * 5)
    Path("b.csv").write_text("high,low\n" + "2.5,1.5\n" * 5)
    with pytest.raises(InputError, match="in a different order"):
        API.prediction_values(pdf=inputs[0], observable={"formula": "a/b", "of": {"a": "a.csv", "b": "b.csv"}})


@pytest.mark.parametrize(
    ("formula", "second", "line"), [("p/q", "m.lz4", 5), ("p/m", "short.lz4", 5), ("p/m", "missing.lz4", 8)]
)
def test_mistakes_are_found_before_any_work_and_name_their_line(formula, second, line, inputs, run):
    folder = Path(inputs[0]).parent
    status, printed = run(
        f"pdf: {inputs[0]}\nactions_: [predictions_table]\nobservables:\n- label: A\n  formula: {formula}\n"
        f"  of:\n    p: {folder}/p.lz4\n    m: {folder}/{second}\n",
        "--dry",
    )
    assert status != 0
    assert f"card.yaml:{line}:" in printed


def test_a_formula_keeps_the_scales_of_its_parts(inputs):
    observable = API.observable(observable={"formula": "join(p/m, gg[0])", "of": inputs[1]})
    np.testing.assert_allclose(observable.bin_scales(), [20, 20, 20, 10])
