"""Predictions with PDF uncertainties from PineAPPL grids: whole processes, against PineAPPL's own program.

Needs `pip install pineappl-cli`, and LHAPDF's lhapdf.conf in a folder on LHAPDF_DATA_PATH.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_folder, partonlab, report

SET = "NNPDF30_nlo_as_0118"
# One grid of each kind, with the factor by which we aim to be faster.
TARGETS = {
    "lhc/grids/CMS_2JET_7TEV": 10,
    "lhc/grids/CMS_WP_8TEV": 4,
    "lhc/grids/ATLAS_Z_36PB": 4,
    "lhc/grids/CMS_WPC_13TEV": 4,
    "lhc/grids/CMS_T_13TEV": 4,
    "lhc/grids/TTBAR_7TEV": 4,
    "lhc/grids/H1_2JET_BIN2": 4,
    "lhc/grids/HERA_CC_EM": 4,
    "grids/ATLAS_TTB_13TEV_TOT": 4,
    "grids/ATLAS_DY_7TEV_49FB_HIMASS": 4,
    "grids/ATLAS_WP_7TEV": 4,
}


def without_downloads(folder):
    """An environment in which `pineappl` reads our sets, and has no folder to download to and no host to ask."""
    searched = [entry for entry in os.environ["LHAPDF_DATA_PATH"].split(":") if entry]
    settings = {
        "lhapdf_data_path_read": searched,
        "lhapdf_data_path_write": "",
        "pdfsets_index_url": (folder / "pdfsets.index").as_uri(),  # required, but unused with no folder to write to
        "pdfset_urls": [],
    }
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
    (folder / "managed-lhapdf.toml").write_text("".join(lines))
    return os.environ | {"XDG_CONFIG_HOME": str(folder)}


def seconds(command, **options):
    """The time that a process takes, and its CPU time."""
    before = os.times()
    subprocess.run(command, check=True, capture_output=True, **options)
    spent = np.subtract(os.times(), before)
    return spent[4], spent[2] + spent[3]


def compare(grid, target, folder):
    path = f"{data_folder() / grid}.pineappl.lz4"
    runcard = {"pdf": SET, "observable": path, "extrapolate": True, "actions_": ["predictions_table"]}
    (folder / "card.yaml").write_text(json.dumps(runcard))
    ours, our_cpu = np.min([seconds(partonlab("card.yaml"), cwd=folder) for _ in range(3)], axis=0)
    peer = ["pineappl", "uncert", "--conv-fun", path, SET]
    theirs, their_cpu = np.min([seconds(peer, env=without_downloads(folder)) for _ in range(3)], axis=0)
    times = f"{ours:.2f} s against {theirs:.1f} s; CPU {our_cpu:.2f} s, {their_cpu:.1f} s"
    report(f"{Path(grid).name} ({times})", theirs / ours, target, unit="×")


def world(folder):
    """χ² of 19 of NNPDF's data sets by name, against PineAPPL's predictions alone for their grids."""
    rows = pd.read_csv(Path(os.environ["PARTONLAB_REFERENCE"], "world_chi2.csv")).query("data != 'total'")
    measurements = [row.dropna().to_dict() for _, row in rows[["data", "variant", "cuts"]].iterrows()]
    runcard = {"pdf": SET, "measurements": measurements, "actions_": ["chi2_table", "total_chi2_table"]}
    (folder / "card.yaml").write_text(json.dumps(runcard))
    grids = data_folder() / "world"
    ours, _ = seconds(partonlab("card.yaml", "--path", grids), cwd=folder)
    commands = [["pineappl", "uncert", "--conv-fun", path, SET] for path in sorted(grids.iterdir())]
    theirs = sum(seconds(command, env=without_downloads(folder))[0] for command in commands)
    report(f"19 data sets, {len(commands)} grids ({ours:.1f} s against {theirs:.0f} s)", theirs / ours, 10, unit="×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Faster than `pineappl uncert --conv-fun`, with the 101 members of {SET}:")
        for grid, target in TARGETS.items():
            compare(grid, target, Path(scratch))
        world(Path(scratch))
