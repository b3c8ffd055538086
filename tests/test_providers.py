"""What users' own modules can count on: their defaults, reportengine's hooks, and adding keys and methods."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import synthetic

from partonlab.api import API, Api, InputError
from partonlab.cli import main

IMPORTS = """from __future__ import annotations
import dataclasses, functools
from reportengine import collect
from reportengine.checks import *
from reportengine.resourcebuilder import provider
from partonlab import parsers
from partonlab.engine.registry import Key
"""


def api_with(source):
    Path("mine.py").write_text(IMPORTS + source)
    return Api(["mine.py"])


@pytest.fixture
def pdf():
    return synthetic.write_set("small", 6)


def test_a_providers_default_comes_before_the_keys_and_after_the_runcard(pdf):
    api = api_with("""
def energy(sqrts=7000): return sqrts
def usual(sqrts): return sqrts
def values(member_values, Q=100, npoints=3): return Q, member_values
def inner(Q=10): return Q
def outer(inner, Q0=50): return inner, Q0
def unrelated(scale=2.5, y_cut=None, flavours=("g",)): return scale, y_cut, flavours
def opened(pdf="small"): return pdf.members
""")
    assert (api.energy(), api.energy(sqrts=8000), api.usual()) == (7000, 8000, 13000)
    for keys, q in (({}, 100), ({"Q": 5}, 5), ({"Q0": 7}, 7)):
        scale, values = api.values(pdf=pdf, **keys)
        assert scale == q
        np.testing.assert_array_equal(values, API.member_values(pdf=pdf, Q0=q, npoints=3))
    assert api.outer() == (10, 50) and api.unrelated() == (2.5, None, ("g",)) and api.opened() == 6
    assert re.search(r"sqrts .*Default: 7000\.", api.energy.__doc__)


def test_a_parameter_that_means_something_else_than_our_key_is_refused():
    api = api_with("def stretched(scale: float): return scale\ndef whole(Q: int): return Q")
    with pytest.raises(InputError, match="stretched wants a number for `scale`, but that key is 'log'"):
        api.stretched()
    assert repr(api.whole(Q=2)) == "2"


def test_element_default_stands_in_for_a_missing_key_only(pdf):
    api = api_with("""
calls = []
def first(): calls.append(1)
def doubled(first, weight: float): return 2 * weight
weights = collect("weight", ("spaces",), element_default=1)
doubles = collect(doubled, ("spaces",), element_default=None)
strict = collect("doubled", "spaces")
def count(doubles): return len(calls)
""")
    spaces = [{"weight": 3}, {"Q0": 2}]
    assert api.count(spaces=spaces[1:]) == 0
    assert api.weights(spaces=spaces) == [3, 1] and api.doubles(spaces=spaces) == [6, None]
    with pytest.raises(InputError, match="needs `weight`"):
        api.strict(spaces=spaces)
    with pytest.raises(InputError, match="must be a number"):
        api.doubles(spaces=[{"weight": "heavy"}])


def test_checks_see_the_whole_namespace_and_can_change_arguments(pdf):
    api = api_with("""
@make_check
def _from_scale(ns, **kwargs):
    check(ns["Q0"] < 50 and "unset" not in ns and ns.get("pdf").members == 6, "too high")
    ns["size"] = ns["size"] * ns["Q"]
@_from_scale
def changed(size: float = 2): return size

@require_one("left", "right")
@remove_outer("left", "right")
def innermost(left=None, right=None): return left, right
each = collect(innermost, ("spaces",))

@require_one("left", "member_values")
def computed(member_values, left=None): return len(member_values)
""")
    assert api.changed(pdf=pdf, Q0=3) == 6
    with pytest.raises(InputError, match="changed: too high"):
        api.changed(pdf=pdf, Q0=60)
    assert api.each(left=1, spaces=[{"right": 2}, {"left": 1, "right": 2}]) == [(None, 2), (1, 2)]
    with pytest.raises(InputError, match="at least one of"):
        api.innermost()
    assert api.computed(pdf=pdf) == 6


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("def f(output_path): pass", "f asks for `output_path`"),
        ("def f(config_rel_path=None): pass", "f asks for `config_rel_path`"),
        ("def f(): pass\nf.prepare = lambda **_: {}", "f has a `prepare`"),
        ("def f(): pass\nf.final_action = print", "f has a `final_action`"),
        ("def f(pdf, /): pass", "by position only"),
        (
            "@make_check\ndef _c(environment, **_): environment.output_path\n@_c\ndef f(): pass",
            "environment.output_path",
        ),
        (
            "@check_not_empty('member_values')\ndef f(member_values): pass",
            "`member_values`, which is computed only after",
        ),
        ("@check_positive('width')\ndef f(): pass", "`width`, which is not given"),
        ("KEYS = {'Q': Key('', parsers.text)}", "A key cannot be called 'Q'"),
        ("KEYS = {'plot_pdfs': Key('', parsers.text)}", "A key cannot be called 'plot_pdfs'"),
        ("def Q(): pass", "A provider cannot be called 'Q'"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_cannot_work_is_refused_by_name(source, named, pdf):
    with pytest.raises(InputError, match=named):
        api_with(source).f(pdf=pdf)


def test_decorated_functions_and_dataclasses_are_ordinary():
    api = api_with("""
@dataclasses.dataclass
class Box:
    content: int
@functools.cache
def cached(count: int): return Box(count).content
@provider
def wrapped(cached, other: OnlyForTypeCheckers = 0, count: int = 0): return cached + count
""")
    assert api.wrapped(count="2", other="x") == 4


def test_the_method_of_the_docs_is_in_the_help_and_keeps_its_quantiles(capsys):
    page = (Path(__file__).parent.parent / "docs/providers.md").read_text()
    Path("mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-2])
    for topic, expected in {"sets": "gluon_quantiles", "gluon_quantiles": "ranked", "config": "is judged"}.items():
        assert main(["--help", topic, "-x", "mine.py"]) == 0 and expected in capsys.readouterr().out
    prior = synthetic.write_set("prior", 10)
    small = {"compress": prior, "method": "gluon_quantiles", "size": 3}
    keys = {"flavours": "g", "xgrid": 0.2, "Q0": 100}
    kept = Api(["mine.py"]).member_values(pdf=small, gluon_x=0.2, **keys)[1:].ravel()
    np.testing.assert_allclose(np.sort(kept), np.sort(API.member_values(pdf=prior, **keys)[1:].ravel())[[1, 4, 7]])
    with pytest.raises(InputError, match="`method` must be one of"):
        API.member_values(pdf=small)
    Path("mine.py").write_text(Path("mine.py").read_text().replace('"gluon_quantiles"', '"cmc"'))
    with pytest.raises(InputError, match="already a method called 'cmc'"):
        Api(["mine.py"]).pdf(pdf=prior)


def test_a_table_is_made_without_importing_what_is_slow(pdf):
    Path("card.yaml").write_text(f"pdf: {pdf}\nactions_: [pdf_table]")
    program = """import sys
from partonlab.__main__ import command
sys.argv[1:] = ["card.yaml", "--jobs", "2"]
try:
    command()
except SystemExit as exit:
    assert exit.code == 0
slow = {"dask", "distributed", "matplotlib", "scipy", "hoppet", "pineappl", "nnpdf_data", "lhapdf_management"}
assert not slow & sys.modules.keys(), slow & sys.modules.keys()
import reportengine
assert reportengine.collect is reportengine.resourcebuilder.collect and reportengine.__version__
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ, check=True)


def test_a_kind_of_observable_is_one_file(pdf, run, lhapdf_set):
    documented = Path(__file__).parents[1].joinpath("docs/providers.md").read_text().partition("## Kinds of observable")
    Path("mine.py").write_text(re.search(r"```python\n(.*?)```", documented[2], re.DOTALL)[1])
    Path("points.txt").write_text("0.01\n0.2\n")
    observable = {"formula": "2 * a", "of": {"a": {"gluon_at": "points.txt", "Q0": 30}}}
    values = Api(["mine.py"]).prediction_values(pdf=pdf, observable=observable)
    expected = [[2 * member.xfxQ(21, x, 30) for x in (0.01, 0.2)] for member in lhapdf_set(pdf).mkPDFs()]
    np.testing.assert_allclose(values, expected, rtol=1e-10)

    card = "pdf: small\nobservable: {gluon_at: points.txt}\nactions_: [predictions_table]"
    assert "takes no 'gluon_at'" in run(card)[1]
    assert run(card, "-x", "mine.py")[0] == 0 == run.command("rerun", "output", "-x", "mine.py")[0]
    assert "points.txt" in Path("output/input/lockfile.yaml").read_text()
    Path("mine.py").write_text(Path("mine.py").read_text().replace('"gluon_at"', '"formula"'))
    assert "already a kind of observable marked by `formula`" in run(card, "-x", "mine.py")[1]
