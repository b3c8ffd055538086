"""Keys, namespaces, templates and providers, and how mistakes in them are reported."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from matplotlib.image import imread

from partonlab.api import API, Api, InputError
from partonlab.files import InputFiles

PAIR = "pair: [a, b]\n"
TABLE = "actions_: [s_correlation_table]\n"


def page():
    return Path("output/index.md").read_text(encoding="utf-8")


def tables():
    return {path.stem: pd.read_csv(path) for path in Path("output/tables").glob("*.csv")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{PAIR}npoint: 99\n{TABLE}", "card.yaml:2: Unknown key 'npoint'. Did you mean 'npoints'?"),
        (
            f"{PAIR}inner:\n  xmn: 0.1\nactions_: [inner s_correlation_table]",
            "card.yaml:3: Unknown key 'xmn'. Did you mean 'xmin'?",
        ),
        (f"{PAIR}metta: {{title: T}}\n{TABLE}", "card.yaml:2: Unknown key 'metta'. Did you mean 'meta'?"),
        (f"{PAIR}meta: {{titel: T}}\n{TABLE}", "card.yaml:2: Unknown key 'titel' in meta. Did you mean 'title'?"),
        ("pars: [[a, b]]", "card.yaml:1: Unknown key 'pars'. Did you mean 'pairs'?"),
        (
            f"{PAIR}actions_:\n  - s_corelation_table",
            "card.yaml:3: Unknown action 's_corelation_table'. Did you mean 's_correlation_table'?",
        ),
        (f"{PAIR}template_text: |\n  Text\n  {{@np@}}", "card.yaml:4: Unknown action 'np'."),
        (f"{PAIR}template_text: |\n  {{@pairing_table(npoint=1)@}}", "card.yaml:3: Unknown key 'npoint'."),
        (
            f"{PAIR}template_text: |\n  {{@piars pairing_table@}}",
            "card.yaml:3: Unknown namespace 'piars'. Did you mean 'pairs'?",
        ),
        (f"{PAIR}template_text: |\n  {{@with pairs@}}", "card.yaml:3: This {@with@} has no {@endwith@}."),
        (f"{PAIR}template_text: |\n  {{@pairing_table", "card.yaml:3: A tag is opened"),
        (
            f"{PAIR}template: corelations.md",
            "card.yaml:2: Cannot find the template 'corelations.md'. Did you mean 'correlations.md'?",
        ),
        (f"{PAIR}flavours:\n  - g\n  - ubr\n{TABLE}", "card.yaml:4: Unknown flavour 'ubr'. Did you mean 'ubar'?"),
        (f"{PAIR}flavours: [T3]\n{TABLE}", "card.yaml:2: 'T3' is not in the flavour basis. Set `basis: evolution`."),
        (f"{PAIR}Q0: 1,7\n{TABLE}", "card.yaml:2: `Q0` must be a number above 0, not '1,7'."),
        (f"{PAIR}Q0: 2\nQ: 3\n{TABLE}", "card.yaml:3: `Q` and `Q0` are the same key."),
        (f"{PAIR}Q0: 2\nQ0: 3\n{TABLE}", "card.yaml:3: 'Q0' is given twice"),
        (f"{PAIR}\nQ: 1\n{TABLE}", "card.yaml:3: Q = 1 GeV is outside the range of a"),
        (f"{PAIR}xmin: 0.5\nxmax: 0.1\n{TABLE}", "card.yaml:2: xmin (0.5) must be below xmax (0.1)."),
        (f"{PAIR}pairing: replica\n{TABLE}", "Did you mean 'replica_id'?"),
        (f"{PAIR}npoints: 1e9\n{TABLE}", "card.yaml:2: `npoints` must be a whole number from 1 to 20000"),
        (f"{PAIR}bootstrap_samples: 1e9\n{TABLE}", "from 2 to 100000"),
        (f"pairs:\n  - [a, b]\n  - [a, bb]\n{TABLE}", "card.yaml:3: Cannot find the set 'bb'. Similar names: b."),
        (f"pairs:\n  - [a, b]\n  - [a]\n{TABLE}", "card.yaml:3: `pairs` must be two fits"),
        (f"pairs: [[a, b], [b, a]]\n{TABLE}", "card.yaml:2: This action takes one of the 2 `pairs`."),
        (TABLE, "card.yaml:1: s_correlation_table needs `pair`"),
        ("pdf: a\nnormalize_to: 2\nactions_: [plot_pdfs]", "card.yaml:2: normalize_to: 2 is not a position"),
        (
            "sets:\n  s: {compress: a,\n      sise: 3}\npdf: s",
            "card.yaml:3: `compress` with `method: cmc` takes no 'sise'. Did you mean 'size'?",
        ),
        ("sets:\n  s: {compress: a, size: 300}\npdf: s", "card.yaml:2: size: 300 is impossible"),
        ("sets:\n  s: {compress: t, size: 3}\n  t: {combine: [a, s]}\npdf: s", "in a circle: s → t → s"),
        ("pdf: a\n\tQ0: 2", "card.yaml:2: Not valid YAML"),
        ("pdf: !!python/object/apply:os.system [touch owned]", "card.yaml:1: A runcard holds plain values only"),
        ("", "A runcard is a list of"),
        (
            "k0: &k0 [1, 1]\n" + "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(12)),
            "aliases expanded",
        ),
        ("k: " + "[" * 5000, "card.yaml"),
        (
            "pdf: s12\nsets:\n  s0: a\n"
            + "".join(f"  s{n + 1}: {{combine: [s{n}, s{n}], size: 4}}\n" for n in range(12)),
            "more than 1000 uses",
        ),
        ("template_text: '{@report@}'", "without end"),
        ("template: ~draft.md", "Cannot find the template"),
        ("inner:\n  sets: {s: a}\ntemplate_text: x", "card.yaml:2: `sets` can be given only at the top level"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_is_one_short_message_before_any_work(text, expected, fits, run, monkeypatch):
    monkeypatch.setattr("partonlab.sets.stored.StoredSet.scan", lambda *_: pytest.fail("heavy work was started"))
    status, printed = run(text)
    assert status == 1 and expected in printed and len(printed.splitlines()) <= 2
    assert not Path("output").exists()


def test_resamples_and_replicas_are_limited_together(fits, run, monkeypatch):
    monkeypatch.setattr("partonlab.limits.RESAMPLED_REPLICAS", 1000)
    assert "card.yaml:2: `bootstrap_samples` times the replicas" in run(f"{PAIR}bootstrap_samples: 50\n{TABLE}")[1]


def test_no_toy_is_fitted_for_a_runcard_with_a_misspelled_set(run, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert "Similar names: demo_b" in run("pair: [demo_a, demo_bb]")[1] and not Path("empty").exists()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffpair: [a, b]\r\nQ0: 2\r\nxmin: 1e-4\r\nflavours: G\r\n",
        "---\npairs: [a, b]\nQ: '2.0'\nxmin: 1.E-4\nflavours: [21]\nextrapolate: no\nbasis: Flavor\n",
        "common: &common {Q0: 2., xmin: .0001}\n<<: *common\npairs:\n- fits:\n  - ./a/\n  - {id: b, label: "
        "4.10}\nflavours:\n- Gluon\n",
    ],
)
def test_runcards_mean_the_same_as_people_type_them(text, fits, run):
    assert run(text + TABLE)[0] == 0
    expected = API.s_correlation_table(pair=fits, Q0=2.0, xmin=1e-4, flavours=["g"])
    pd.testing.assert_frame_equal(tables()["s_correlation_table"], expected)


def test_inline_arguments_are_a_namespace_that_reaches_dependencies(fits, run):
    tags = "{@pdf_table(Q0=2)@} {@pdf_table(Q=100)@} {@inner pdf_table(flavours=[u, d], npoints=1)@} {@pdf_table@}"
    assert run(f"pdf: a\nQ0: 5\nflavours: g\nxgrid: [0.1]\ninner: {{Q0: 7}}\ntemplate_text: '{tags}'")[0] == 0
    found = tables()
    for name, q in {"Q0-2_pdf_table": 2, "Q0-100_pdf_table": 100, "pdf_table": 5}.items():
        assert found[name].central[0] == pytest.approx(API.pdf_table(pdf="a", Q0=q, flavours="g", xgrid=0.1).central[0])
    pd.testing.assert_frame_equal(
        found["inner_u-d_npoints-1_pdf_table"], API.pdf_table(pdf="a", Q0=7, flavours=["u", "d"], npoints=1)
    )


def test_the_innermost_of_pair_and_pairs_wins(fits, run):
    text = "pairs: [[a, b], [b, b]]\none: {pair: [a, a]}\nactions_: [pairs pairing_table, one pairing_table]"
    assert run(text)[0] == 0
    assert {name: list(table.pair) for name, table in tables().items()} == {
        "a_b_pairing_table": ["a ○ b"], "b_b_pairing_table": ["b ○ b"], "one_pairing_table": ["a ○ a"],
    }  # fmt: skip


def test_validphys_idioms(fits, run):
    text = """fits: [a, {id: b, label: Bee}]
pdf: {from_: fit}
current: {fit: b, Q: 3}
Q: {from_: current}
picked: {pdfs: [{from_: current}, a]}
spaces: [{Title: first}, {Title: second}]
both: {namespaces_: "spaces::current"}
pdfs_list: [{pdfs: [a, b]}]
flavours: [g]
template_text: |
  {@with fits@}
  - {@pdf@} at {@Q@}
  {@endwith@}

  {@picked pdfs@}; {@both Title@}
  {@plot_pdf_pulls(normalize_to=1)@}
actions_: ["report(main=True, mathjax=True)"]
"""
    assert run(text)[0] == 0
    assert "- a at 3\n- Bee at 3\n\nb, a; first second" in page()


def test_an_unused_key_is_reported(fits, run):
    status, printed = run(f"{PAIR}sqrts: 7000\n{TABLE}")
    assert status == 0 and printed.count("warning") == 1 and "card.yaml:2: no action uses `sqrts`" in printed
    assert "sets_table does not use `pdf`" in run("pdfs: [a]\nactions_: [sets_table(pdf=b)]")[1]


def test_each_member_is_read_once_for_all_pairs_and_its_checksum(fits, run, monkeypatch):
    synthetic.write_fit("c", range(1, 61), 3)
    reads, start = [], InputFiles.start
    monkeypatch.setattr(
        InputFiles, "start", lambda self, name, size: reads.append((name, size)) or start(self, name, size)
    )
    assert (
        run("pairs: [[a, b], [{id: a, label: A}, c]]\nactions_: [pairs s_correlation_table, permutation_test_table]")[0]
        == 0
    )
    assert reads.count(("a_0005.dat", -1)) == 1


PROVIDERS = """from __future__ import annotations
import json
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from reportengine import collect
from reportengine.checks import check, make_argcheck
from reportengine.figure import figuregen
from reportengine.table import table

def noted(name: str):
    with open("calls.txt", "a") as file:
        file.write(name)
    return name

def typed(counts: list[int], width: float, Q: float, note: str | None = None):
    return json.dumps([counts, width, Q, note]).replace("[", "(").replace("]", ")")

@make_argcheck
def _few(factor):
    check(factor < 10, "factor must be below 10")

@table
@_few
def scaled(member_values, factor: int = 2):
    return pd.DataFrame({"value": factor * member_values[0, 0]})

def size(pdf):
    return pdf.members

sizes = collect(size, ("pdfs",))

def total(sizes):
    return sum(sizes)

@figuregen
def plot_mine():
    for name in ("one", "../two"):
        figure = Figure()
        figure.subplots().plot([0, 1])
        yield figure, name
"""


def test_a_users_providers_and_style(fits, run):
    Path("mine.py").write_text(PROVIDERS)
    Path("mine.mplstyle").write_text("figure.facecolor: ff0000\ntext.usetex: True\n")
    text = (
        "pdfs: [a, b]\nQ0: 2\ncounts: [1, 2]\nwidth: 3\nflavours: g\ntemplate_text: "
        "'{@typed@} {@total@} {@pdfs scaled@} {@plot_mine@} {@plot_pdfs@}'"
    )
    assert run(text, "-x", "mine.py", "--style", "mine.mplstyle")[0] == 0
    assert "((1, 2), 3.0, 2.0, null) 119" in page()
    np.testing.assert_allclose(tables()["b_scaled"].value, 2 * API.member_values(pdf="b", Q0=2, flavours="g")[0, 0])

    for name in ("plot_mine_one", "plot_mine_two", "plot_pdfs_g"):
        assert imread(f"output/figures/{name}.png")[0, 0, :3].tolist() == [1, 0, 0]
    assert (
        "card.yaml:3: `each entry` must be a whole number" in run(text.replace("[1, 2]", "[1, x]"), "-x", "mine.py")[1]
    )
    assert "factor must be below 10" in run(text + "\nfactor: 11", "-x", "mine.py")[1]
    assert "Unknown action 'typed'" in run("template_text: '{@typed@}'")[1]
    assert Api(["mine.py"]).total(pdfs=fits) == 119


def test_equal_calls_run_once_and_in_the_order_of_the_runcard(run):
    Path("mine.py").write_text(PROVIDERS)
    spaces = json.dumps([{"name": letter} for letter in "qwertyqwe"])
    assert run(f"spaces: {spaces}\ntemplate_text: '{{@spaces noted@}}'", "-x", "mine.py")[0] == 0
    assert Path("calls.txt").read_text() == "qwerty" and "q w e r t y q w e" in page()


def test_templates_include_one_another(run):
    Path("parts").mkdir()
    Path("main.md").write_bytes(
        b"\xef\xbb\xbf{@with items@}\r\n{@include parts/item.md@}{@endwith@}\r\n{@inner report@}"
    )
    Path("parts/item.md").write_text("{@word@}{@include end.md@}")
    Path("parts/end.md").write_text("; ")
    text = "items: [{word: one}, {word: two}]\ninner: {template_text: nested}\ntemplate: main.md"
    assert run(text)[0] == 0 and "one; two; \nnested" in page()
    Path("parts/end.md").write_text("\n{@include main.md@}")
    assert "parts/end.md:2: Templates include one another in a circle" in run(text)[1]


def test_includes_cannot_blow_up(run):
    for level in range(12):
        Path(f"t{level}.md").write_text(f"{{@include t{level + 1}.md@}}" * 9)
    Path("t12.md").write_text("x")
    assert "the template is larger than" in run("template: t0.md")[1]


def test_a_runcard_reads_no_file_but_its_own_templates(run, tmp_path_factory):
    secret = tmp_path_factory.mktemp("elsewhere") / "secret.md"
    secret.write_text("classified")
    Path("link.md").symlink_to(secret)
    Path("token.txt").write_text("classified")
    for name in (secret, "link.md", "token.txt"):
        for text in (f"template: {name}", f"template_text: '{{@include {name}@}}'"):
            assert "cannot be a template" in run(text)[1]
    assert "Unknown key 'output_path'" in run("output_path: /tmp\ntemplate_text: x")[1]


def test_doubts_about_a_pairing_reach_every_report_and_the_api(fits, run, caplog):
    assert run(f"{PAIR}pairing: member\n{TABLE}")[0] == 0 and page().count("on the runcard's word") == 1
    assert run(f"{PAIR}pairing: member\nflavours: g")[0] == 0 and page().count("on the runcard's word") == 1
    API.methodology_ranking_table(pair=fits, pairing="member", xmin=0.1)
    assert "does not use `xmin`" in caplog.text and "on the runcard's word" in caplog.text


def test_the_api_checks_its_keys_and_writes_nothing(fits):
    before, keys = set(Path().rglob("*")), {"pair": fits, "Q": np.float64(2), "xgrid": np.array([0.1])}
    assert len(API.plot_s_correlations(flavours=("g", "u"), **keys)._repr_html_().split("<img")) == 3
    assert set(Path().rglob("*")) == before and "Q" in keys
    with pytest.raises(InputError, match="Did you mean 'npoints'"):
        API.s_correlation_table(npoint=3, **keys)
    with pytest.raises(AttributeError, match="Did you mean 'plot_pdfs'"):
        API.plot_pdf  # noqa: B018
    assert "bootstrap_samples" in API.s_correlation_table.__doc__


def test_conditions_and_optional_namespaces_leave_out_what_is_not_given(run):
    template = """template_text: |
  {@if extra@}
  {@extra::deeper Q@}
  {@else@}
  {@if note or other@}{@note@}{@else@}nothing{@endif@}
  {@endif@}
  at {@high? Q@}{@if extrapolate@} and beyond{@endif@}
"""
    for keys, expected in {
        "": "nothing\nat 1.7\n",
        "note: hello\nhigh: {Q: 100}\nextrapolate: true\n": "hello\nat 100 and beyond\n",
        "extra: {deeper: {Q: 55}}\n": "55\nat 1.7\n",
    }.items():
        status, printed = run(keys + template)
        assert status == 0 and "warning" not in printed and expected in page()
    assert "Unknown key 'extr'. Did you mean 'extra'?" in run("extr: {Q: 2}\n" + template)[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{@if a@}", "This {@if@} has no {@endif@}"),
        ("{@else@}", "This {@else@} has no {@if@}"),
        ("{@if a@}{@else@}{@else@}{@endif@}", "This {@else@} has no {@if@}"),
        ("{@if a@}{@with pdfs@}{@endif@}{@endwith@}", "This {@with@} has no {@endwith@}"),
        ("{@if a and b@}{@endif@}", "Write `if NAME`"),
        ("{@if pdf_table@}{@endif@}", "cannot ask for it"),
        ("{@if Q@}{@absent Q@}{@endif@}", "There is no `absent` to loop over"),
        ("{@subplots@}words{@endsubplots@}", "Only tags can stand within"),
        ("{@endsubplots@}", "has no {@subplots@}"),
    ],
)
def test_a_mistake_in_a_block_is_named(text, expected, run):
    status, printed = run(f"template_text: '{text}'")
    assert status == 1 and "card.yaml:1" in printed and expected in printed


@pytest.mark.checks("subplots")
def test_subplots_hold_the_numbers_of_their_tags(run):
    synthetic.write_set("s", 6)
    tags = "{@plot_pdfs(Q=2)@} {@pdf_table@} {@plot_pdfs(Q=100)@}"
    block = f"{{@subplots(figure_name=both, panels=1)@}}{tags}{{@endsubplots@}}"
    assert run(f"pdf: s\nflavours: g\nxgrid: [0.01, 0.1]\ntemplate_text: '{block}'")[0] == 0
    assert [path.name for path in Path("output/figures").glob("*.png")] == ["both.png"] and len(tables()) == 1
    shown = pd.read_csv("output/figures/both.csv")
    expected = [API.member_values(pdf="s", flavours="g", xgrid=[0.01, 0.1], Q=q)[1:].mean(axis=0) for q in (2, 100)]
    assert list(shown.panel) == ["1 g", "1 g", "2 g", "2 g"]
    np.testing.assert_allclose(shown.iloc[:, 2], np.ravel(expected), rtol=1e-7)


def test_the_papers_report_needs_only_two_fits(fits, run):
    status, printed = run(f"{PAIR}flavours: [g]\nnpoints: 4\nQ0_scan: [2, 3]\ntemplate: correlation_paper.md")
    assert status == 0 and "warning" not in printed, printed
    assert re.findall(r"^#+ .*\(Fig\. (\d)\)", page(), re.MULTILINE) == ["2", "4", "6"]


@pytest.mark.parametrize(
    ("keys", "action", "expected"),
    [
        ("npoints: 10000", "pdf_table", "card.yaml:2: 20,000 members × 8 flavours × 10,000 x .* Lower `npoints`"),
        ("npoints: 1000\nflavours: Sigma\nbasis: evolution", "plot_pdfs", "20,000 members × 12 flavours × 1,000 x"),
        ("permutations: 100000", "permutation_test_table", "card.yaml:2: `permutations` times .* 5,000 or less"),
        ("npoints: 400", "s_correlation_table", "40,000 members × 8 flavours × 400 x"),
    ],
)
def test_products_of_sizes_are_refused_before_any_work(keys, action, expected, run, monkeypatch):
    synthetic.write_set("h", 3, ErrorType="hessian")
    monkeypatch.setattr("partonlab.sets.stored.StoredSet.scan", lambda *_: pytest.fail("heavy work was started"))
    many = "{sample: h, size: 20000}"
    sets = f"pdf: {many}" if "pdf" in action else f"pair: {{fits: [{many}, {many}], pairing: member}}"
    status, printed = run(f"{sets}\n{keys}\nactions_: [{action}]")
    assert status == 1 and re.search(expected, printed), printed
