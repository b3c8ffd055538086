"""Nothing is lost: not by failure, interruption, a full disk, or a second run."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest
import synthetic

from partonlab.errors import InputError
from partonlab.files import joint_checksum, sha256
from partonlab.run.output import OutputFolder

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


def test_an_edited_archived_runcard_stays_the_users(fits, run):
    assert run("pdf: a\nactions_: [sets_table]")[0] == 0
    edited = Path("output/input/runcard.yaml")
    edited.write_text("pdf: b  # an afternoon's work\nactions_: [sets_table]")
    assert run.command(edited)[0] == 0 == run.command(edited)[0]
    status, printed = run.command("card.yaml")
    assert status == 1 and "would be overwritten" in printed and "afternoon" in edited.read_text()


@pytest.mark.parametrize("link", [".partonlab", "tables", "input"])
def test_a_link_never_leads_a_run_to_touch_files_outside(link, fits, run):
    Path("mine/run-1").mkdir(parents=True)
    for name in ("run-1/data", "manifest.json", "lock"):
        Path("mine", name).write_text("mine")
    before = contents("mine")
    Path("output").mkdir()
    Path("output", link).symlink_to("../mine")
    status, printed = run("pdf: a\nactions_: [sets_table]")
    assert status == 1 and "is a link" in printed and contents("mine") == before


def test_sets_may_be_a_link_to_another_file_system(run, monkeypatch):
    synthetic.write_set("s")
    elsewhere = Path("lhapdf").absolute()
    synthetic.write_set(elsewhere / "theirs")
    Path("output").mkdir()
    Path("output/sets").symlink_to(elsewhere)
    rename = Path.rename

    def within_one_file_system(source, target):
        if len({Path(path).parent.resolve().is_relative_to(elsewhere) for path in (source, target)}) > 1:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", within_one_file_system)
    for source in ("s", "lhapdf/theirs"):
        status, printed = run(f"pdf: {source}\nset_name: ours\nactions_: [write_set]")
        assert status == 0, printed
    assert sorted(path.name for path in elsewhere.iterdir()) == ["ours", "theirs"]
    assert "was not written by partonlab" in run("pdf: s\nset_name: theirs\nactions_: [write_set]")[1]


def publish(files):
    """Write a report of these files, and a set that holds the page's text."""
    output = OutputFolder(Path("output"))
    with output.opened():
        for name, content in files.items():
            output.write(name, content)
        (output.staging / "sets/s").mkdir(parents=True)
        (output.staging / "sets/s/s.info").write_bytes(files["index.html"])
        output.adopt("sets/s", joint_checksum({"s.info": sha256(files["index.html"])}))
        output.commit()


def is_killed(step, function):
    """Run a function in a child process, which dies before its step-th change to the file system."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        count = itertools.count()

        def hook(event, arguments):
            is_change = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink")
            if (is_change or (event == "open" and arguments[1] == "w")) and next(count) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(hook)
            function()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def visible():
    found = contents() | {f"sets/{name}": content for name, content in contents("output/sets").items()}
    return {name: content for name, content in found.items() if ".partonlab" not in name}


OLD = {"index.html": b"old", "tables/stale.csv": b"old"}
NEW = {"index.html": b"new", "tables/fresh.csv": b"new"}


@pytest.mark.parametrize("are_sets_linked", [False, True])
def test_a_kill_at_any_step_is_finished_or_undone_by_the_next_run(are_sets_linked):
    outcomes = []
    for step in itertools.count():
        for folder in ("output", "elsewhere"):
            shutil.rmtree(folder, ignore_errors=True)
            Path(folder).mkdir()
        if are_sets_linked:
            Path("output/sets").symlink_to("../elsewhere")
        publish(OLD)
        if not is_killed(step, lambda: publish(NEW)):
            break
        is_killed(step % 7, OutputFolder(Path("output")).recover)  # the next run may be killed too
        with OutputFolder(Path("output")).opened():
            pass  # as a run that fails
        outcomes.append(visible()["index.html"])
        assert visible() == {b"old": OLD, b"new": NEW}[outcomes[-1]] | {"sets/s/s.info": outcomes[-1]}, step
        publish({"index.html": b"third"})
        assert visible() == {"index.html": b"third", "sets/s/s.info": b"third"} and not list(Path().rglob("*run-*"))
    assert outcomes.count(b"old") > 5 < outcomes.count(b"new") and outcomes == sorted(outcomes, reverse=True)


def test_finishing_a_killed_swap_spares_what_was_edited_since():
    publish(OLD)
    for step in itertools.count():
        assert is_killed(step, lambda: publish(NEW))
        if OutputFolder(Path("output")).is_half_swapped:
            break
    Path("output/index.html").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        OutputFolder(Path("output")).recover()
    Path("output/index.html").rename("mine.html")
    Path("output/tables/stale.csv").write_text("annotated")
    OutputFolder(Path("output")).recover()
    assert visible() == NEW | {"sets/s/s.info": b"new", "tables/stale.csv": b"annotated"}
