"""What an author uses: values, names, captions, references, LaTeX files, `carry` and `--watch`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic

from partonlab.api import API
from partonlab.archive.watching import Watcher
from partonlab.cli import _run_parser
from partonlab.plots import figures
from partonlab.report.latex import as_latex

HOSTILE = r"[50%] a_b & #1 ~^ {x} $\input{card.yaml}$ \relax <σ> $x^^5c$"


def page(keys, text):
    return f"{keys}\ntemplate_text: |\n" + "".join(f"  {line}\n" for line in text.splitlines())


def shown():
    return Path("output/index.md").read_text().partition("# How this report")[0]


@pytest.fixture
def one_set():
    synthetic.write_set("s", 21)
    return "pdf: s\nflavours: [g, u]\nxgrid: [0.01, 0.1]\nQ0: 10"


def test_a_value_is_its_cell_and_a_rerun_checks_it(one_set, run):
    assert run(page(one_set, "It is {@value(of=pdf_table, column=central, row=[u, 0.1], Q0=20, macro=up)@}."))[0] == 0
    members = API.member_values(pdf="s", flavours="u", xgrid=[0.1], Q0=20)[1:, 0, 0]
    value, error = map(float, shown().partition("It is ")[2].strip().removesuffix(".").split(" ± "))
    assert error == pytest.approx(members.std(ddof=1), rel=0.05) and abs(value - members.mean()) < error / 10
    kept = Path("output/input/values/up.csv")
    np.testing.assert_allclose(pd.read_csv(kept).iloc[0], [members.mean(), members.std(ddof=1)])
    assert not Path("output/tables").exists()
    assert "input/values/up.csv: identical" in run.command("rerun", "output/index.html")[1]
    kept.write_text("central,sigma\n1,2\n")
    assert run.command("rerun", "output")[0] == 1


def test_the_order_of_labels_counts_only_where_it_must(fits, run):
    keys = "pair: [a, b]\nflavours: [g, u]\nxgrid: [0.1]\nQ0: 2\nbootstrap_samples: 20"
    Path("mine.py").write_text(
        "import pandas as pd\ndef grid(): return pd.DataFrame({'a': list('gu'), 'b': list('ug'), 'v': [1.5, 2.5]})"
    )
    text = "{@value(of=grid, column=v, row=[u, g])@} {@value(of=s_correlation_table, column=replicas, row=[0.1, u])@}"
    assert run(page(keys, text), "-x", "mine.py")[0] == 0 and "2.500 57" in shown()


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        ("value(of=pdf_table, column=central, row=g)", "must pick one row, and picks 2. The rows start: [g, 0.01]"),
        ("value(of=pdf_table, column=central, row=[d, 0.1])", "picks 0"),
        ("value(of=pdf_table, column=centre, row=[g, 0.1])", "Did you mean 'central'"),
        ("value(of=pdf_tabel, column=central)", "Did you mean 'pdf_table'"),
        ("value(of=plot_pdfs, column=central)", "an action that gives a table"),
        ("value(of=pdf_table, column=central, macro=a_1)", "only letters"),
        ("pdf_table(table_name=one)@} {@ref(to=on)", "Did you mean 'one'"),
        ("pdf_table(table_name=one)@} {@sets_table(table_name=One)", "named 'One' already"),
    ],
)
def test_a_mistake_in_a_tag_is_named(tag, message, one_set, run):
    status, printed = run(page(one_set, "{@" + tag + "@}"))
    assert status == 1 and message in printed and "card.yaml:6" in printed


def test_a_named_figure_never_moves_and_a_ref_has_its_number(one_set, run):
    for more in ("", ", ymin=0"):
        text = r"""See {@ref(to=gluon)@}, {@ref(to=all)@} and {@ref(to=values)@}.
{@plot_pdf_uncertainties(figure_name=all)@}
{@plot_pdfs(flavours=g, figure_name=gluon, caption="The *gluon*, x=1, $\alpha$ <script>a</script>"MORE)@}
{@sets_table@} {@pdfs pdf_table(table_name=each)@} {@pdf_table(Q0=5, table_name=values)@}"""
        assert run(page(one_set, text.replace("MORE", more)))[0] == 0
        assert {path.stem for path in Path("output").glob("[ft]*/*.csv")} == {
            *("gluon", "all_g", "all_u", "sets_table", "each_s", "values")
        }
    assert "See [Figure 3](#gluon), [Figures 1–2](#all_g) and [Table 3](#values)." in shown()
    html = Path("output/index.html").read_text()
    assert '<a href="#gluon"><b>Figure 3.</b></a> The <em>gluon</em>, x=1, ' in html and "α</mi>" in html
    assert "<script" not in html


def test_the_latex_files_compile_and_text_stays_text(one_set, run, pdflatex):
    keys = one_set.replace("pdf: s", f"pdfs: [{{id: s, label: '{HOSTILE}'}}]")
    keys += "\nobservable: {lumi_channel: gg, nbins_m: 70, mxmin: 50, mxmax: 500}"
    text = "{@sets_table@} {@predictions_table@} {@value(of=sets_table, column=set, macro=mine)@}"
    assert run(page(keys, text))[0] == 0
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,amsmath}\input{output/values}\begin{document}"
        r"\mine\ and $a = \mine$ \input{output/tables/sets_table}\input{output/tables/predictions_table}\end{document}"
    )
    subprocess.run([pdflatex, "-halt-on-error", "-no-shell-escape", "paper"], check=True, stdin=subprocess.DEVNULL)
    assert "card.yaml" not in Path("paper.log").read_text().partition("Overfull")[0]
    assert Path("output/tables/predictions_table.tex").read_text().count(r"\pm") == 70


def test_formulas_and_numbers_are_typeset():
    assert as_latex(r"$\bar{u}$ −1.5×10⁻⁵") == r"$\bar{u}$ \ensuremath{-}1.5\ensuremath{\times}10\ensuremath{{}^{-5}}"
    assert r"\input" not in as_latex(HOSTILE) and "^^" not in as_latex(HOSTILE)


def test_independent_mistakes_are_reported_together(one_set, run):
    status, printed = run("pdfs: [s, absent]\nQ0: high\nflavors: g\nnpoints: -1\nactions_: [pdf_tabel]")
    assert status == 1 and "There are 5 mistakes" in printed
    assert all(f"card.yaml:{line}: " in printed for line in range(1, 6))
    printed = run(page(one_set, "{@pdf_table(Q0=1e9)@}\n{@chi2_fidelity_table@}\n{@plot_pdfs(Q0=1e9)@}"))[1]
    assert "There are 2 mistakes" in printed


# --- carry

MODULE = "from pathlib import Path\nPath('ran').touch()\ndef twice(prediction_values): return 2 * prediction_values\n"


@pytest.fixture
def private(one_set):
    Path("far").mkdir()
    Path("far/mine.csv").write_bytes(b"".join(b"%d.5,%d\r\n" % (100 + k % 3, 50 + k % 4) for k in range(21)))
    Path("mine.py").write_text(MODULE)
    return "pdf: s\nobservable: far/mine.csv\nactions_: [twice]\n"


def test_nothing_is_carried_unless_asked_for(private, run):
    assert run(private, "-x", "mine.py")[0] == 0
    assert {path.name for path in Path("output/input").iterdir()} == {"runcard.yaml", "lockfile.yaml", "style.mplstyle"}
    Path("mine.py").write_text(MODULE + "# edited\n")
    assert "mine.py is not the module that the archived run used" in run.command("rerun", "output", "-x", "mine.py")[1]
    for asked, message in (("[s]", "no sets"), ("[min.py]", "Did you mean 'mine.py'")):
        assert message in run(f"{private}carry: {asked}", "-x", "mine.py")[1]


@pytest.mark.parametrize("asked", ["true", "[far/mine.csv, mine.py]"])
def test_a_carried_page_reruns_with_only_its_sets_and_never_runs_its_code_unasked(asked, private, run):
    assert run(f"{private}carry: {asked}", "-x", "mine.py")[0] == 0
    shutil.move("output/index.html", "mailed.html")
    for folder in ("output", "far"):
        shutil.rmtree(folder)
    for file in ("mine.py", "ran"):
        Path(file).unlink()
    status, printed = run.command("rerun", "mailed.html")
    assert status == 1 and "-x" in printed
    assert "unpacked/providers/mine.py" in run.command("unpack", "mailed.html")[1] and not Path("ran").exists()
    status, printed = run.command("rerun", "mailed.html", "-x", "unpacked/providers/mine.py")
    assert status == 0 and "index.html: identical" in printed and "warning" not in printed
    assert run.command("unpacked/runcard.yaml", "-x", "unpacked/providers/mine.py")[0] == 0


# --- --watch

WATCHED = """sets: {small: {compress: s, method: mc2h, size: 3, label: Small}}
pdfs: [s, small]
flavours: g
npoints: 5
template: page.md
"""


def files_of(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and ".partonlab" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_watching_redoes_only_what_changed_and_equals_a_fresh_run(one_set, run, monkeypatch, capsys):
    card, template = Path("card.yaml"), Path("page.md")
    card.write_text(WATCHED)
    template.write_text("One.\n{@plot_pdfs@}\n{@pdfs pdf_table@}\n")
    watcher = Watcher(_run_parser().parse_args(["card.yaml", "-o", "watched", "--formats", "png", "--jobs", "1"]))
    work = []

    def counted(function, word):
        return lambda *arguments: work.append(word) or function(*arguments)

    monkeypatch.setattr(figures, "render", counted(figures.render, "draw"))
    from partonlab.run import runs

    monkeypatch.setattr(runs, "_call_provider", counted(runs._call_provider, "compute"))

    def after(path, old, new):
        path.write_text(path.read_text().replace(old, new))
        watcher.wait_for_a_change()
        work.clear()
        watcher.run_once()
        return set(work)

    def is_as_fresh():
        assert run.command("card.yaml", "--formats", "png")[0] == 0
        return files_of("watched") == files_of("output")

    watcher.run_once()
    assert after(template, "One.", "Two.") == set() and is_as_fresh()
    assert after(card, "npoints", "colours: {s: red}\nnpoints") == {"draw"} and is_as_fresh()
    assert after(template, "{@plot_pdfs@}", "") <= {"compute"} and is_as_fresh()
    assert after(card, "size: 3", "size: 4") == {"compute"} and is_as_fresh()
    assert after(card, "Small", "Little") == {"compute"} and is_as_fresh()
    good = files_of("watched")
    assert after(card, "npoints: 5", "npoints: many") == set() and "`npoints` must be" in capsys.readouterr().err
    assert files_of("watched") == good
    after(card, "many", "6")
    shutil.copyfile("s/s_0002.dat", "s/s_0001.dat")
    watcher.wait_for_a_change()
    watcher.run_once()
    assert is_as_fresh() and files_of("watched") != good
