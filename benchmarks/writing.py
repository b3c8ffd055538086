"""Writing combined sets, as whole processes, beside release 0.1.0 from this repository's history.

It needs about 3 GB in the temporary folder.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import data_folder, first_release, partonlab, report, whole_process

UNION = "pdf: {combine: [JAM21PDF_proton_nlo, CT14nlo], size: 1000}\nset_name: union\nactions_: [write_set]\n"


def seconds(runcard, output, environment=None):
    """One run into a new folder."""
    shutil.rmtree(output, ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(partonlab(runcard, "-o", output), env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def side_by_side(what, runcard, output, old_release, target):
    """The present release runs last, so that its sets are left in `output`."""
    old = seconds(runcard, output, old_release)
    ours = min(seconds(runcard, output) for _ in range(2))
    report(f"{what} ({ours:.1f} s): faster than 0.1.0 ({old:.1f} s)", old / ours, target, unit="×")


def largest_member(folder, members=slice(None)):
    return max(path.stat().st_size for path in sorted(folder.glob("*.dat"))[members])


def family(folder, old_release):
    """The runcard is 0.1.0's own: a report on three reductions of the 300-replica prior, and their sets."""
    output = folder / "output"
    side_by_side("pdf4lhc15_family", folder / "src/partonlab/runcards/pdf4lhc15_family.yaml", output, old_release, 3)
    megabytes = largest_member(output / "sets/family_100") / 1e6
    report("  a member on the common grid", megabytes, 2.1, at_most=True, unit="MB")


def union(folder, old_release):
    runcard = folder / "union.yaml"
    runcard.write_text(UNION)
    output = folder / "output"
    side_by_side("a union of 1000 from JAM21 and CT14", runcard, output, old_release, 5)
    for source, members in (("JAM21PDF_proton_nlo", slice(1, 501)), ("CT14nlo", slice(501, None))):
        ratio = largest_member(output / "sets/union", members) / largest_member(data_folder() / source)
        report(f"  its largest file from {source}, over the source's", ratio, 1, at_most=True, unit="×")
    shutil.rmtree(output)
    _, peak = whole_process(partonlab(runcard, "-o", output), repeats=0)
    report("  its peak memory", peak, 1000, at_most=True, unit="MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        environment = first_release(scratch)
        family(Path(scratch), environment)
        union(Path(scratch), environment)
