"""The docs' examples, and the wheel."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from partonlab.cli import main
from partonlab.run.help import reference_page
from partonlab.run.tasks import REGISTRY

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(yaml|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_in_the_docs_run(page, run):
    for language, text in EXAMPLE.findall(page.read_text()):
        if language == "yaml":
            status, printed = run(text, *(["-x", "mine.py"] if Path("mine.py").exists() else []))
            assert status == 0 and "warning" not in printed, printed
        elif "partonlab.api" in text:
            exec(text, {})
        else:
            Path("mine.py").write_text(text)


def test_links_in_the_docs_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_up_to_date_and_complete(capsys):
    assert (ROOT / "docs/reference.md").read_text() == reference_page(REGISTRY), "run `make docs`"
    assert REGISTRY.parameters() == set(REGISTRY.keys), "a parameter of a shipped action is no documented key"
    for topic, expected in {
        "plot_pdfs": "normalize_to",
        "config": "Q0",
        "actions": "write_set",
        "sets": "mc2h",
    }.items():
        assert main(["--help", topic]) == 0 and expected in capsys.readouterr().out


def test_the_wheel_runs_from_any_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    program = """import partonlab.cli as cli
assert "/site/" in cli.__file__
assert cli.main(["example", "quickstart"]) == 0 == cli.main(["quickstart.yaml", "--formats", "png"])"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True)
    assert Path("output/index.html").is_file()
