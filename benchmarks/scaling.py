"""Large inputs: `scaling.py actions`, `big` or `many`. The sets are synthetic, and take up to 7 GB of scratch space."""

import contextlib
import json
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import in_fresh_process, partonlab, report, whole_process

from partonlab import memo
from partonlab.api import API
from partonlab.app.application import REGISTRY
from partonlab.sets.lhapdf.formatting import format_rows

CODES = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)


def write_fit(name, replicas, knots, scales, seed):
    """Smooth, skewed replicas; those of different fits share half their variance."""
    x = np.concatenate([np.geomspace(1e-9, 0.1, knots // 2 + 1)[:-1], np.linspace(0.1, 1, knots - knots // 2)])
    q = np.geomspace(1.65, 1e5, scales)
    modes = np.cos(np.outer(np.arange(12), np.log(x) / 4 + 2 * x)) / (2 + np.arange(12))[:, None]
    head = "\n".join(" ".join(map(str, line)) for line in (x.tolist(), q.tolist(), CODES))
    Path(name).mkdir()
    Path(name, f"{name}.info").write_text(
        f"NumMembers: {replicas + 1}\nErrorType: replicas\nOrderQCD: 1\nAlphaS_Type: ipol\nAlphaS_Qs: [1, 10, "
        "100, 1e5]\n"
        f"AlphaS_Vals: [0.4, 0.18, 0.117, 0.06]\nDataFingerprint: [mcseed=1, trvlseed=1]\nFitSeeds: [nnseed={seed}]\n"
    )
    for member in range(replicas + 1):
        draws = sum(np.random.default_rng([member, part]).normal(size=(len(CODES), 12)) for part in (0, seed))
        shapes = x**-0.1 * (1 - x) ** 3 * np.exp(0.1 * draws @ modes)
        rows = format_rows((shapes.T[:, None] * (1 + 0.1 * np.log(q))[:, None]).reshape(-1, len(CODES)))
        Path(name, f"{name}_{member:04d}.dat").write_bytes(
            f"FromMCReplica: {member}\n---\n{head}".encode() + rows + b"\n---\n"
        )


def big():
    for seed in range(1, 5):
        write_fit(f"fit{seed}", 1000, 196, 50, seed)
    Path("card.yaml").write_text("pairs: [[fit1, fit2], [fit3, fit4], [fit1, fit3]]\ntemplate: correlations.md\n")
    seconds, megabytes = whole_process(partonlab("card.yaml"), 2)
    report("the correlation report on four sets of 1000 × 196 × 50", seconds, 15, True, "s")
    report("  its memory", megabytes, 1000, True, "MB")


def many():
    write_fit("prior", 10_000, 40, 6, 1)
    for options in (
        {"size": 100},
        {"size": 100, "objective": "published"},
        {"method": "weighted", "size": 100},
        {"method": "affinity"},
    ):
        timed = f"API.replica_weights_table(pdf={ {'compress': 'prior', **options} })"
        seconds, _, megabytes = in_fresh_process("from partonlab.api import API", timed, 1)
        report(f"10,000 replicas, {options} ({seconds:.0f} s)", megabytes, 4000, True, "MB")


def _keys(name, size, changes):
    a, b = f"a{size}", f"b{size}"
    keys = {"pairs": [{"fits": [a, b], "label": str(n)} for n in range(changes.get("pairs", 1))], "pair": [a, b]}
    keys |= {"pdf": a, "pdfs": [a, b], "lumi_channel": "gq", "observable": {"lumi_channel": "gg"}}
    module = REGISTRY.actions[name].__module__
    if module.endswith("combinations"):
        keys["pdf"] = {"combine": [a, b], "method": "blue"}
    elif module.endswith("fidelity"):
        keys["pdf"] = {"compress": a, "size": size // 10, "method": "affinity" if name == "plot_clusters" else "cmc"}
        keys["pdfs"] = [keys["pdf"]]
    if name.endswith("matrix_table"):
        keys["flavours"] = "g"
    return keys | {key: value for key, value in changes.items() if key != "pairs"}


def actions():
    """Seconds for each action through the API, with nothing cached; last, through the command line."""
    logging.disable()  # every action gets the same keys, and would warn of those that it does not use
    for size in (100, 1000):
        write_fit(f"a{size}", size, 80, 14, 1), write_fit(f"b{size}", size, 80, 14, 2)
    cases = [
        (100, {}),
        (1000, {}),
        (1000, {"npoints": 2000}),
        (1000, {"pairs": 10}),
        (1000, {"bootstrap_samples": 2000}),
    ]
    print(f"{'':<40}{'100':>8}{'1000':>8}{'10× x':>8}{'10× pairs':>10}{'10× res.':>9}{'CLI 1000':>9}")
    for name in (
        name
        for name in REGISTRY.actions
        if name.startswith(("plot_", "write_")) or name.endswith(("_table", "_values"))
    ):
        times = []
        for size, changes in cases:
            memo.grids.clear(), memo.results.clear()
            start = time.perf_counter()
            API(name, **_keys(name, size, changes))
            times.append(time.perf_counter() - start)
        Path("card.yaml").write_text(json.dumps(_keys(name, 1000, {}) | {"actions_": [name]}))
        start = time.perf_counter()
        subprocess.run(partonlab("card.yaml"), capture_output=True, check=True)
        print(f"{name:<40}" + "".join(f"{t:>8.2f}" for t in (*times, time.perf_counter() - start)), flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("actions", "big", "many"):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            {"actions": actions, "big": big, "many": many}[part]()
