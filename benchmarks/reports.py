"""Whole runs of the command line. VALIDPHYS names the validphys executable to compare with."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import fastest, partonlab, report, validphys_environment, whole_process

from partonlab.cli import EXAMPLES


def examples():
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    for name, first, later in (("quickstart", 20, 5), ("correlation_paper", 60, None)):
        shutil.rmtree("cache", ignore_errors=True)
        command = partonlab(EXAMPLES / f"{name}.yaml", "-o", name)
        seconds = fastest(lambda command=command: subprocess.run(command, capture_output=True, check=True), 1)
        report(f"{name}, fitting its toys", seconds, first, True, "s")
        report(f"{name}, again", whole_process(command)[0], later, True, "s")
    report("quickstart's index.html", Path("quickstart/index.html").stat().st_size / 1e6, 3, True, "MB")


def watching():
    """From saving the file to the new page, as a share of the first run's time."""
    for name in ("paper", "correlation_paper"):
        card = Path(shutil.copy(EXAMPLES / f"{name}.yaml", "watched.yaml"))
        start = time.perf_counter()
        command = partonlab(card, "--watch", "-o", f"watched_{name}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdout.readline()
            first = time.perf_counter() - start
            edits = (
                ("sentence", "title: ", "title: Draft. ", 0.2),
                ("colour", "Q0:", "colours: {Basic: k}\nQ0:", None),
            )
            for what, old, new, target in edits:
                start = time.perf_counter()
                card.write_text(card.read_text().replace(old, new, 1))
                process.stdout.readline()
                seconds = time.perf_counter() - start
                report(
                    f"{name}, --watch: a changed {what} ({seconds:.2f} s of {first:.1f})", seconds / first, target, True
                )
            process.terminate()


def against_validphys():
    runcard = Path(os.environ["PARTONLAB_REFERENCE"], "validphys_comparison.yaml")
    command = [os.environ["VALIDPHYS"], runcard, "--no-net", "-o", "theirs"]
    theirs = whole_process(command, 2, env=validphys_environment())
    ours = whole_process(partonlab(runcard, "-o", "ours"))
    assert all(
        len(list(Path(who, "figures").glob(f"*.{kind}"))) == 34 for who in ("ours", "theirs") for kind in ("png", "pdf")
    )
    report(f"34 figures ({ours[0]:.1f} s): faster than validphys ({theirs[0]:.1f} s)", theirs[0] / ours[0], 4, unit="×")
    report(f"  in less memory ({ours[1]:.0f} MB) than validphys ({theirs[1]:.0f} MB)", theirs[1] / ours[1], 2, unit="×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        examples()
        watching()
        against_validphys()
