"""Loading and evaluating sets against LHAPDF and NeoPDF, the bootstrap against a loop, and writing against savetxt."""

import os
import tempfile
from pathlib import Path

import numpy as np
from harness import data_folder, fastest, in_fresh_process, report

from partonlab import memo
from partonlab.api import API
from partonlab.sets.expansion import knot_requests
from partonlab.statistics.bootstrap import resample_counts
from partonlab.statistics.correlation import paired_correlation

POINTS = "import numpy as np; x = np.geomspace(1e-5, 0.9, 200); codes = [-3, -2, -1, 21, 1, 2, 3, 4]"
CONTENDERS = {
    "partonlab": ("from partonlab.api import API", "API.member_values(pdf=name, xgrid=x, flavours=codes, Q0=1.7)"),
    "LHAPDF": (
        "import lhapdf; lhapdf.setVerbosity(0)",
        "np.array([member.xfxQ(codes, x, np.full(200, 1.7)) for member in lhapdf.mkPDFs(name)])",
    ),
    "NeoPDF": (
        "from neopdf.pdf import PDF",
        "np.array([member.xfxQ2s(codes, x, [1.7**2]) for member in PDF.mkPDFs(name)])",
    ),
}
# set: for each peer, the targets for speed and for memory
TARGETS = {
    "NNPDF30_nlo_as_0118": {"LHAPDF": (10, None), "NeoPDF": (None, None)},
    "JAM21PDF_proton_nlo": {"LHAPDF": (2, 5), "NeoPDF": (2, 5)},
}


def loading():
    os.environ["NEOPDF_DATA_PATH"] = str(data_folder())
    for name, targets in TARGETS.items():
        found = {
            who: in_fresh_process(f"{POINTS}; name = '{name}'; {setup}", timed, 5)
            for who, (setup, timed) in CONTENDERS.items()
        }
        ours = found["partonlab"]
        report(f"{name}: partonlab (+{ours[1]:.0f} MB, {ours[2]:.0f} MB in all)", ours[0], unit="s")
        for peer, (speed, memory) in targets.items():
            seconds, added, total = found[peer]
            report(f"  faster than {peer} ({seconds:.2f} s)", seconds / ours[0], speed, unit="×")
            report(
                f"  less added memory than {peer} (+{added:.0f} MB, {total:.0f} MB in all)",
                added / ours[1],
                memory,
                unit="×",
            )


def bootstrap():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1000, 1600))

    def loop():
        resampled = []
        for rows in rng.integers(1000, size=(200, 1000)):
            da, db = a[rows], b[rows]
            da, db = da - da.mean(axis=0), db - db.mean(axis=0)
            resampled.append((da * db).sum(axis=0) / np.sqrt((da * da).sum(axis=0) * (db * db).sum(axis=0)))
        return np.std(resampled, axis=0, ddof=1)

    ours, theirs = fastest(lambda: paired_correlation(a, b, resample_counts(1000, 200, 0)), 7), fastest(loop)
    report(f"bootstrap ({ours:.3f} s): faster than a loop ({theirs:.2f} s)", theirs / ours, 20, unit="×")


def writing():
    definition = {"sample": "MMHT2014nlo68cl", "size": 300}
    pdf = API.pdf(pdf=definition)
    layout = API.pdf(pdf=definition["sample"]).layout
    table = np.stack(list(pdf.scan(pdf.flavours, knot_requests(layout))))
    members = np.ascontiguousarray(table.transpose(1, 3, 0, 2)).reshape(pdf.members, -1, len(pdf.flavours))

    def with_savetxt():
        with tempfile.TemporaryDirectory() as folder:
            for number, rows in enumerate(members):
                np.savetxt(Path(folder, f"{number}.dat"), rows, fmt="%.8e")

    def with_write_set():
        memo.grids.clear(), memo.results.clear()
        with tempfile.TemporaryDirectory() as folder:
            API.write_set(pdf=definition, output_path=folder)

    ours, theirs = fastest(with_write_set), fastest(with_savetxt)
    report(
        f"write_set, with reading ({ours:.2f} s): faster than savetxt alone ({theirs:.2f} s)",
        theirs / ours,
        3,
        unit="×",
    )
    pdf = {"sample": "CT14nlo", "size": 1000}
    timed = f"with tempfile.TemporaryDirectory() as folder: API.write_set(pdf={pdf}, output_path=folder)"
    seconds, _, total = in_fresh_process("import tempfile; from partonlab.api import API", timed, 1)
    report(f"write_set, 1000 replicas of CT14 ({seconds:.1f} s)", total, 1000, at_most=True, unit="MB")


if __name__ == "__main__":
    loading()
    bootstrap()
    writing()
