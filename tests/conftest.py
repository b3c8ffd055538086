import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import synthetic
from hypothesis import HealthCheck, settings

from partonlab.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def unavailable(what):
    """CI installs everything, so there a missing prerequisite is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The toys are fitted afresh, once for all test processes, and never in the user's own cache."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        patch.setenv("XDG_DATA_HOME", str(base / "data"))
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def lhapdf():
    try:
        import lhapdf
    except ImportError:
        unavailable("LHAPDF")
    lhapdf.setVerbosity(0)
    return lhapdf


@pytest.fixture
def lhapdf_set(lhapdf):
    """Opens a folder with LHAPDF, which remembers sets by name: give each test's sets names of their own."""
    paths = lhapdf.paths()

    def load(folder):
        lhapdf.setPaths([str(Path(folder).absolute().parent), *paths])
        return lhapdf.getPDFSet(Path(folder).name)

    yield load
    lhapdf.setPaths(paths)


@pytest.fixture(scope="session")
def data():
    for folder in os.environ.get("LHAPDF_DATA_PATH", "").split(":"):
        if folder and Path(folder, "dis_a").is_dir():
            return Path(folder)
    unavailable("the real sets on LHAPDF_DATA_PATH")


@pytest.fixture(scope="session")
def reference():
    if not Path(os.environ.get("PARTONLAB_REFERENCE", ""), "dis_s_correlation.csv").is_file():
        unavailable("the reference results in PARTONLAB_REFERENCE")
    return Path(os.environ["PARTONLAB_REFERENCE"])


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or unavailable("chromium")


@pytest.fixture(scope="session")
def pdflatex():
    return shutil.which("pdflatex") or unavailable("pdflatex")


@pytest.fixture
def fits():
    """Two paired fits, `a` and `b`, in the current folder. Each lost other replicas to postfit."""
    return synthetic.write_fit("a", set(range(1, 61)) - {7, 20}, 1), synthetic.write_fit(
        "b", set(range(1, 61)) - {3}, 2
    )


@pytest.fixture
def run(capsys):
    """Runs a runcard's text through the command line, and gives the exit status and all that was printed."""

    def run(text, *options):
        Path("card.yaml").write_text(text, encoding="utf-8")
        return run.command("card.yaml", "--formats", "png", *options)

    def command(*arguments):
        status = main(
            [*map(str, arguments), *(() if arguments[0] in ("example", "unpack", "diff", "pair") else ("--jobs", "1"))]
        )
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    run.command = command
    return run


@pytest.fixture
def shown(run):
    """Runs actions through the command line, and gives the numbers of each table and figure by its file's name."""

    def shown(*actions, **keys):
        status, printed = run(json.dumps(keys | {"actions_": actions}, default=str, ensure_ascii=False))
        assert status == 0, printed
        files = [*Path("output").glob("tables/*.csv"), *Path("output").glob("figures/*.csv")]
        return {file.stem: pd.read_csv(file) for file in files}

    return shown
