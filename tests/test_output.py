"""Nothing is lost: not by failure, interruption, a full disk, or a second run."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from partonlab.app.output import OutputFolder

FIRST = "pdf: {compress: a, size: 3}\nflavours: g\nactions_: [plot_pdfs, pdf_table, write_set]"
SECOND = "pdf: b\nflavours: u\nactions_: [plot_pdfs, sets_table]"


def contents(folder="output"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def earlier(fits, run):
    assert run(FIRST)[0] == 0
    return contents()


def test_a_dry_run_writes_nothing_and_parents_are_made(earlier, run):
    assert run(SECOND, "--dry")[0] == 0 and contents() == earlier
    assert run(SECOND, "-o", "x/y é/z")[0] == 0 and Path("x/y é/z/index.html").is_file()


def test_a_second_run_removes_only_its_own_stale_results(earlier, run):
    Path("output/figures/mine.png").write_text("mine")
    Path("output/tables/pdf_table.csv").write_text("annotated")
    assert run(SECOND)[0] == 0
    now = contents()
    assert not any("plot_pdfs_g" in name for name in now) and "figures/plot_pdfs_u.png" in now
    assert (now["figures/mine.png"], now["tables/pdf_table.csv"]) == (b"mine", b"annotated")
    assert all(now[name] == content for name, content in earlier.items() if name.startswith("sets/"))


@pytest.mark.parametrize("name", ["index.html", "tables/pdf_table.csv", "sets/a_cmc3/notes.txt", "input/runcard.yaml"])
def test_what_we_did_not_write_is_never_overwritten(name, earlier, run):
    Path("output", name).write_text("mine")
    before = contents()
    status, printed = run(FIRST)
    assert status == 1 and "would be overwritten" in printed and contents() == before


def test_a_foreign_folder_and_a_forged_manifest_are_safe(fits, run):
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    assert "was not written by partonlab" in run(SECOND, "-o", "site")[1] and contents("site") == {
        "index.html": b"mine"
    }
    Path("output/.partonlab").mkdir(parents=True)
    Path("empty").touch()
    Path("output/.partonlab/manifest.json").write_text(
        '{"../empty": ["e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"]}'
    )
    assert run(SECOND)[0] == 0 and Path("empty").exists()


def test_a_failing_task_leaves_the_output_whole(earlier, run):
    path = Path("b/postfit/b/b_0030.dat")
    path.write_text(path.read_text()[:-500])
    assert run(SECOND)[0] == 1 and contents() == earlier


@pytest.mark.parametrize(("method", "calls"), [("write_bytes", range(7)), ("rename", range(0, 14, 2))])
def test_a_full_disk_at_any_step_leaves_the_output_whole(method, calls, earlier, run, monkeypatch):
    real = getattr(Path, method)
    for failing in calls:
        count = iter(range(1000))

        def sometimes(self, *arguments, failing=failing, count=count):
            if next(count) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(self, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Path, method, sometimes)
            status, printed = run(SECOND)
        assert status == 1 and "No space left" in printed
        assert contents() | {".partonlab/manifest.json": b""} == earlier | {".partonlab/manifest.json": b""}
    assert run(SECOND)[0] == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_output_whole(stop, earlier, run):
    Path("slow.py").write_text("import time\ndef slow():\n    open('started', 'w').close()\n    time.sleep(60)")
    Path("slow.yaml").write_text(SECOND.replace("sets_table", "sets_table, slow"))
    command = [sys.executable, "-m", "partonlab", "slow.yaml", "-x", "slow.py", "--jobs", "2"]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not Path("started").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(stop)
    # The pipe closes only once the figure workers have gone too.
    assert b"Traceback" not in process.communicate(timeout=30)[1] and process.returncode
    assert {name: content for name, content in contents().items() if "/run-" not in name} == earlier
    assert run(FIRST)[0] == 0 and contents() == earlier


def test_two_runs_cannot_write_to_one_folder(earlier, run):
    with OutputFolder(Path("output")).opened():
        assert "Another run is writing" in run(SECOND)[1]
    assert contents() == earlier
