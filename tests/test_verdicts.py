"""A rerun vouches for all that the reader of a report sees, and for nothing else."""

import base64
import json
import quopri
import re
import shutil
import textwrap
from pathlib import Path

import pytest
import synthetic
import yaml

import partonlab
from partonlab import limits
from partonlab.actions import sets
from partonlab.archive import writing
from partonlab.archive.lockfile import LOCKFILE
from partonlab.archive.reading import Page
from partonlab.run.tasks import REGISTRY
from partonlab.sets.lhapdf.interpolation import Evaluator

CARD = """pdf: s
flavours: [g]
xgrid: [0.01, 0.1]
set_name: copy
template_text: |
  # Résumé

  We fitted 3 times at {@Q0@} GeV.

  {@pdf_table@}
"""
FIGURE = """from matplotlib.figure import Figure

def mine():
    figure = Figure((1.5, 1.5))
    figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[]).plot([0, 1, 2], [0, HEIGHT, 1])
    return figure
"""


@pytest.fixture
def report(run):
    synthetic.write_set("s")
    assert run(CARD)[0] == 0
    return Path("output/index.html")


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    changed = re.sub(old, new, text, count=1)
    assert changed != text
    Path(path).write_text(changed, encoding="utf-8")


def forge_the_seal(page):
    """As someone who knows the format would: the lockfile is made to agree with the edited page."""
    files = {path.relative_to("output").as_posix(): path.read_bytes() for path in Path("output/input").rglob("*.*")}
    lock = yaml.safe_load(files[LOCKFILE]) | {"seal": Page(page.read_text(encoding="utf-8")).seal}
    archive = base64.b64encode(writing.zipped(files | {LOCKFILE: yaml.dump(lock).encode()})).decode()
    edit(page, r"(?<=application/zip;base64,)[^\"]*", archive)


@pytest.mark.parametrize("form", ["'{}'", "Note('{}')", "type('M', (), dict(as_markdown='**{}**'))()", "('{}', 1)"])
def test_a_sentence_that_changed_is_different(form, run):
    for name, text in (("mine", "65 ± 3% of it"), ("other", "79 ± 2% of it")):
        Path(f"{name}.py").write_text(
            f"from partonlab.report.blocks import Note\ndef say(): return {form.format(text)}"
        )
    assert run("actions_: [say]", "-x", "mine.py")[0] == 0
    status, printed = run.command("rerun", "output/index.html", "-x", "mine.py")
    assert status == 0 and "all 0" not in printed
    status, printed = run.command("rerun", "output/index.html", "-x", "other.py")
    assert status == 1 and "65 ± 3%" in printed and "79 ± 2%" in printed


def test_a_providers_own_figure_is_compared(run):
    Path("mine.py").write_text(FIGURE.replace("HEIGHT", "0.2"))
    Path("other.py").write_text(FIGURE.replace("HEIGHT", "0.22"))
    assert run("actions_: [mine]", "-x", "mine.py")[0] == 0
    assert "Reproduced: all 1 " in run.command("rerun", "output", "-x", "mine.py")[1]
    status, printed = run.command("rerun", "output", "-x", "other.py")
    assert status == 1 and "figures/mine.png: different" in printed

    edit("output/input/lockfile.yaml", "renderer: .*", "renderer: another")
    status, printed = run.command("rerun", "output", "-x", "other.py")
    assert status == 1 and "figures/mine.png: not compared" in printed and "NOT confirmed" in printed
    shutil.copy("rerun-2/figures/mine.png", "output/figures")
    assert "figures/mine.png: the file was edited" in run.command("rerun", "output", "-x", "mine.py")[1]


def test_whatever_a_template_holds_its_page_reruns(run):
    synthetic.write_set("s")
    text = """<figure id="own"><table><tr><td>1</td></tr></table><figcaption>Mine</figcaption></figure>
<aside>Aside</aside> <nav>1e999</nav> <section>x</section> <!-- hidden --> $a^{10}$ [^1] \ue000

[^1]: A footnote.

{@sets_table@} twice: {@sets_table@} <p>unclosed <details>
"""
    assert run(json.dumps({"pdf": "s", "template_text": text, "meta": {"title": "<b>$x$"}}, ensure_ascii=False))[0] == 0
    status, printed = run.command("rerun", "output")
    assert status == 0 and "index.html: identical" in printed, printed


def test_a_report_with_no_result_is_not_confirmed(run):
    assert run("template_text: Only words.")[0] == 0
    status, printed = run.command("rerun", "output")
    assert status == 1 and "no result to compare" in printed


EDITS = {
    "cell": (r'(<td class="n">)\d\.\d+ ', r"\g<1>9.999 "),
    "prose": ("fitted 3 times", "fitted 4 times"),
    "key": ("at 1.7 GeV\\.", "at 100 GeV."),
    "caption": ("(<figcaption>.*?)1.7", r"\g<1>1.9"),
    "paragraph": ("</main>", "<p>All is well.</p></main>"),
    "table": (r'(?s)<figure class="table".*?</figure>', ""),
    "runcard": ("pdf: s\n", "pdf: t\n"),
}


@pytest.mark.parametrize(
    ("old", "new"),
    [("msup>(.*)msup>", r"msub>\1msub>"), ("no effect", "<template>no</template> effect"), ("org/a", "org/b")],
)
def test_an_edit_of_the_markup_alone_is_an_edit(old, new, run):
    synthetic.write_set("s")
    assert run("pdf: s\ntemplate_text: '$x^2$ has no effect on [this](https://example.org/a). {@sets_table@}'")[0] == 0
    edit("output/index.html", old, new)
    status, printed = run.command("rerun", "output/index.html")
    assert status == 1 and "the page was edited" in printed


@pytest.mark.parametrize("what", EDITS)
def test_an_edited_page_fails_even_if_its_seal_is_forged(what, report, run):
    edit(report, *EDITS[what])
    status, printed = run.command("rerun", "output")
    assert status == 1 and "the page was edited after its run" in printed
    forge_the_seal(report)
    status, printed = run.command("rerun", report)
    assert status == 1 and "index.html: different" in printed and "was edited" not in printed


def test_hiding_a_part_of_the_page_or_editing_the_markdown_fails(report, run):
    edit("output/index.md", "fitted 3", "fitted 4")
    edit(report, "<p>We", '<p style="display:none">We')
    printed = run.command("rerun", "output")[1]
    assert "index.md: the file was edited" in printed and "the page was edited" in printed


def test_the_sets_on_disk_are_checked(run):
    synthetic.write_set("s")
    assert run("pdf: s\nset_name: copy\nactions_: [write_set]")[0] == 0
    edit("output/sets/copy/copy_0002.dat", "e-01", "e-02")
    status, printed = run.command("rerun", "output")
    assert status == 1 and "sets/copy: the set on disk was edited" in printed
    shutil.rmtree("output/sets")
    status, printed = run.command("rerun", "output")
    assert status == 0 and "its files are not with the archive" in printed


def test_a_folder_that_git_gave_crlf_reruns(run):
    synthetic.write_set("s")
    assert run(CARD + "  {@write_set@}")[0] == 0
    for path in Path("output").rglob("*.*"):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    status, printed = run.command("rerun", "output")
    assert status == 0 and "tables/pdf_table.csv: identical" in printed and "sets/copy: identical\n" in printed


def test_a_page_that_mail_wrapped_reruns_and_one_that_it_damaged_says_so(report, run):
    lines = report.read_text(encoding="utf-8").split("\n")
    wrapped = [textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines]
    Path("mailed.html").write_text("\r\n".join(wrapped), encoding="utf-8")
    assert run.command("rerun", "mailed.html")[0] == 0
    Path("mailed.html").write_bytes(quopri.encodestring(report.read_bytes()))
    status, printed = run.command("rerun", "mailed.html")
    assert status == 1 and "If it came in a mail" in printed


def scale_values(monkeypatch, factor):
    evaluate = Evaluator.evaluate
    monkeypatch.setattr(Evaluator, "evaluate", lambda *arguments: evaluate(*arguments) * factor)


@pytest.mark.parametrize("limit", [(writing, "MAILABLE_BYTES", 60_000), (limits, "ARCHIVE_BYTES", 120_000)])
def test_a_table_too_large_for_the_page_stays_in_the_folder(limit, run, monkeypatch):
    monkeypatch.setattr(*limit)
    synthetic.write_set("s")
    status, printed = run("pdf: s\nflavours: [g]\nactions_: [pdf_table(npoints=2000), sets_table]")
    page = Path("output/index.html").read_text()
    name = "tables/npoints-2000_pdf_table.csv"
    assert status == 0 and name in printed and f"its folder has {name}" in page and len(page) < 60_000
    Path("output/index.html").rename("alone.html")
    assert f"{name}: identical" in run.command("rerun", "alone.html")[1]
    scale_values(monkeypatch, 1 + 1e-9)
    status, printed = run.command("rerun", "alone.html")
    assert status == 0 and f"Not compared in full: {name}" in printed
    scale_values(monkeypatch, 1 + 1e-5)
    assert run.command("rerun", "alone.html")[0] == 1


def test_a_long_header_does_not_hide_the_size_of_a_wide_table(run, monkeypatch):
    monkeypatch.setattr(writing, "MAILABLE_BYTES", 500_000)
    Path("mine.py").write_text(
        "import numpy, pandas\ndef wide():\n"
        "    names = [f'{\"a long label \" * 20}{n}' for n in range(1000)]\n"
        "    return pandas.DataFrame(numpy.random.default_rng(0).random((60, 1000)), columns=names)"
    )
    assert run("actions_: [wide]", "-x", "mine.py")[0] == 0
    assert Path("output/index.html").stat().st_size < 500_000


@pytest.fixture
def later_release(report, monkeypatch):
    """It words the table's caption otherwise, and shows its raw columns."""
    monkeypatch.setattr(partonlab, "__version__", "9.0.0")
    table = sets.table
    monkeypatch.setattr(sets, "table", lambda rows, caption, *_, **__: table(rows, f"Values: {caption}"))
    return report


def test_a_later_releases_look_fails_no_true_page_and_hides_no_edit(later_release, run):
    status, printed = run.command("rerun", later_release)
    assert status == 0 and "compared by its numbers only, since partonlab 0." in printed
    for what in ("cell", "prose"):
        shutil.copy(later_release, "edited.html")
        edit("edited.html", *EDITS[what])
        status, printed = run.command("rerun", "edited.html")
        assert status == 1 and "the page was edited" in printed


def test_only_the_revision_of_its_own_action_excuses_a_result(later_release, run, monkeypatch):
    scale_values(monkeypatch, 1.01)
    monkeypatch.setattr(REGISTRY.actions["sets_table"], "revision", 2, raising=False)
    assert "tables/pdf_table.csv: different: " in run.command("rerun", "output")[1]
    monkeypatch.setattr(REGISTRY.actions["pdf_table"], "revision", 3, raising=False)
    status, printed = run.command("rerun", "output")
    assert "(pdf_table is now revision 3, not 2): row" in printed and "0.0099 relative" in printed
    assert status == 1 and "NOT confirmed" in printed
