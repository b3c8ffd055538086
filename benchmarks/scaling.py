"""Every action on 100 and 1000 replicas, how soon mistakes are reported, and on request very large inputs.

The sets are synthetic; those of `big` take 7 GB of scratch space. The observable is a real PineAPPL grid.
"""

import argparse
import contextlib
import fnmatch
import json
import logging
import subprocess
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from harness import data_folder, fastest, in_fresh_process, partonlab, report, whole_process

from partonlab import memo
from partonlab.api import API
from partonlab.run.tasks import REGISTRY
from partonlab.sets.lhapdf.rows import format_rows

CODES = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
SIZES = (100, 1000)
GRID = "grids/ATLAS_WP_7TEV.pineappl.lz4"
# Actions that only pass on the results of others, or put them in words; and one that needs n3fit's logs.
NOT_TIMED = {"subplots", "fits_table"} | {
    f"{topic}_summary" for topic in ("chi2", "comparison", "compression", "correlation", "update")
}


def write_fit(name, replicas, knots, scales, seed, alphas=0.117):
    """Smooth, skewed replicas; those of different fits share half their variance."""
    x = np.concatenate([np.geomspace(1e-9, 0.1, knots // 2 + 1)[:-1], np.linspace(0.1, 1, knots - knots // 2)])
    q = np.geomspace(1.65, 1e5, scales)
    modes = np.cos(np.outer(np.arange(12), np.log(x) / 4 + 2 * x)) / (2 + np.arange(12))[:, None]
    head = "\n".join(" ".join(map(str, line)) for line in (x.tolist(), q.tolist(), CODES))
    Path(name).mkdir()
    Path(name, f"{name}.info").write_text(
        f"NumMembers: {replicas + 1}\nErrorType: replicas\nOrderQCD: 1\nAlphaS_Type: ipol\n"
        f"AlphaS_Qs: [1, 10, 91.1876, 1e5]\nAlphaS_Vals: [0.4, 0.18, {alphas}, 0.06]\n"
        f"DataFingerprint: [mcseed=1, trvlseed=1]\nFitSeeds: [nnseed={seed}]\n"
    )
    for member in range(replicas + 1):
        draws = sum(np.random.default_rng([member, part]).normal(size=(len(CODES), 12)) for part in (0, seed))
        shapes = x**-0.1 * (1 - x) ** 3 * np.exp(0.1 * draws @ modes)
        rows = format_rows((shapes.T[:, None] * (1 + 0.1 * np.log(q))[:, None]).reshape(-1, len(CODES)))
        Path(name, f"{name}_{member:04d}.dat").write_bytes(
            f"FromMCReplica: {member}\n---\n{head}".encode() + rows + b"\n---\n"
        )


def big():
    """Four sets of the size of NNPDF's largest."""
    for seed in range(1, 5):
        write_fit(f"fit{seed}", 1000, 196, 50, seed)
    Path("card.yaml").write_text("pairs: [[fit1, fit2], [fit3, fit4], [fit1, fit3]]\ntemplate: correlations.md\n")
    seconds, megabytes = whole_process(partonlab("card.yaml"), 1)
    report("the correlation report on four sets of 1000 × 196 × 50", seconds, 15, True, "s")
    report("  its memory", megabytes, 1000, True, "MB")


def many():
    """The memory that it takes to compress 10,000 replicas."""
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


def write_inputs():
    """Three refits of each size, one of them also as an n3fit folder; two α_s variations; a kinematic table."""
    for size in SIZES:
        for seed, letter in enumerate("abc", 1):
            write_fit(f"{letter}{size}", size, 80, 14, seed)
        postfit = Path(f"fit{size}", "postfit", f"fit{size}")
        postfit.mkdir(parents=True)
        for path in Path(f"a{size}").iterdir():
            (postfit / path.name.replace("a", "fit", 1)).hardlink_to(path)
        basis = [{"fl": name, "smallx": [0.9, 1.2], "largex": [2, 4]} for name in ("sng", "g")]
        Path(f"fit{size}", "filter.yml").write_text(json.dumps({"fitting": {"basis": basis}}))
    write_fit("low", 2, 80, 14, 4, alphas=0.116)
    write_fit("high", 2, 80, 14, 5, alphas=0.118)
    points = np.random.default_rng(0).uniform([-4, 1], [0, 6], (4000, 2))
    Path("kinematics.csv").write_text("dataset,x,Q2\n" + "".join(f"made up,{x},{q2}\n" for x, q2 in 10**points))


def cases(size, extra_keys):
    """By the module of providers that they belong to: each case's name, its action and the keys that it is given."""
    a, b, c = (f"{letter}{size}" for letter in "abc")
    grid = str(data_folder() / GRID)
    central = API.prediction_values(pdf=a, observable=grid)[1:].mean(axis=0)
    measured = {"measurements": [{"observable": grid, "data": {"value": (1.01 * central).tolist(), "stat": "5%"}}]}
    hessian = {"compress": a, "method": "mc2h", "size": 30}
    reduced = {"compress": a, "size": size // 10}
    alone = {"pdf": a, "pdfs": [a, b]}
    paired = {"pdf": a, "pair": [a, b], "pairs": [[a, b], [a, c]]}
    predicted = alone | {"observable": grid}
    judged = {"pdf": reduced, "pdfs": [reduced], "observables": [grid]}
    combined = {"pdf": {"combine": [a, b], "method": "blue"}}
    fit = {"pdf": f"fit{size}"}
    event = {"id1": 21, "id2": 2, "x1": 0.1, "x2": 0.01, "Q": 91}
    workspace = {"channels": [{"name": "SR", "samples": [{"name": "W", "data": central.tolist(), "modifiers": []}]}]}

    by_module = dict.fromkeys(["correlations", "pairs", "variance"], paired)
    by_module |= dict.fromkeys(["nuisance", "scale_uncertainties"], predicted)
    by_module |= {
        "combinations": combined,
        "fidelity": judged,
        "kinematics": {"kinematics": "kinematics.csv"},
        "luminosities": alone | {"lumi_channel": "gq"},
        "chi2": alone | measured,
        "events": {"pdf": a, "generated_with": b, "events": {name: [value] * 1000 for name, value in event.items()}},
        "fits": paired,
        "likelihoods": {"pdf": a, "observable": {"id": grid, "channel": "SR", "sample": "W"}, "workspace": workspace},
        "predictions": predicted | {"lumi_channel": "gq"},
        "prediction_correlations": paired | {"observable": grid},
        "updates": {"pdf": {"update": a, **measured}},
    }
    changes = {
        "chi2_fidelity_table": {"pdfs": [hessian]},
        "plot_prediction_ellipses": {"pdfs": [a, b], "observable": {"formula": "p[0:2]", "of": {"p": grid}}},
        "coefficients_table": {"pdf": hessian},
        "effective_exponents_table": fit,
        "f_correlation_matrix_table": {"flavours": ["g"]},
        "mc2hessian": {"Neig": 30},
        "plot_clusters": {"pdf": reduced | {"method": "affinity"}},
        "plot_pdfs_mixed": {"mixband_as_replicas": [2]},
        "plot_pdfs_mixed_kinetic_energy": {"mixband_as_replicas": [2]},
        "previous_effective_exponents_table": fit,
        "s_correlation_matrix_table": {"flavours": ["g"]},
        "write_hessian_to_mc_watt_thorne": {"pdf": hessian, "mc_pdf_name": "sampled", "num_members": size},
        "write_set": {"set_name": "copy"},
    }
    found = defaultdict(list)
    for name, action in REGISTRY.actions.items():
        if callable(action) and name not in NOT_TIMED:  # the others collect an action's results over a list
            module = action.__module__.rpartition(".")[2]
            found[module].append((name, name, by_module.get(module, alone) | changes.get(name, {}) | extra_keys))

    # The other kinds of derived set, which no action is about.
    reweighted = {"update": a, "method": "reweight", "min_replicas": 2, **measured}
    found["updates"].append(("update_chi2_table, reweight", "update_chi2_table", {"pdf": reweighted} | extra_keys))
    derived = {
        "bundle": {"bundle": a, "alphas": ["low", "high"], "accept": ["one_sided"]},
        "union": {"combine": [a, b]},
        "smpdf": {"compress": a, "method": "smpdf", "observables": [grid]},
    }
    for kind, pdf in derived.items():
        found["writing"].append((f"write_set, {kind}", "write_set", {"pdf": pdf, "set_name": kind} | extra_keys))
    return found


def api_seconds(action, keys):
    """With no set read and no result kept."""
    memo.grids.clear()
    memo.results.clear()
    return fastest(partial(API, action, **keys), 1)


def process_seconds(chosen):
    """One whole process that runs these cases, each in a namespace of its own."""
    runcard = {f"case{number}": keys for number, (_, _, keys) in enumerate(chosen)}
    runcard["actions_"] = [f"case{number} {action}" for number, (_, action, _) in enumerate(chosen)]
    Path("card.yaml").write_text(json.dumps(runcard))
    command = partonlab("card.yaml", "-o", tempfile.mkdtemp(dir="."))
    return fastest(lambda: subprocess.run(command, capture_output=True, check=True), 1)


def print_row(what, api=(), process=()):
    columns = ["".join(f"{seconds:>9.2f}" for seconds in times) for times in (api, process)]
    print(f"{what:<48}{columns[0]:>18}{columns[1]:>18}", flush=True)


def actions(pattern, each, extra_keys):
    """Seconds for each action through the API, and for each module's actions as a whole process with its report."""
    logging.disable()  # actions share their keys, and would warn of those that they do not use
    write_inputs()
    API.plot_pdfs(pdfs=["a100"])  # so that no action is charged for importing matplotlib
    small, large = (cases(size, extra_keys) for size in SIZES)
    print(f"{'seconds':<48}{'API 100':>9}{'API 1000':>9}{'CLI 100':>9}{'CLI 1000':>9}")
    for module in small:
        both = [
            pair
            for pair in zip(small[module], large[module], strict=True)
            if fnmatch.filter([module, pair[0][0]], pattern)
        ]
        for pair in both:
            api = [api_seconds(action, keys) for _, action, keys in pair]
            print_row(f"  {pair[0][0]}", api, [process_seconds([case]) for case in pair if each])
        if both and not each:
            print_row(f"{module}, in one runcard", process=map(process_seconds, zip(*both, strict=True)))


def answers():
    """How soon help comes, and the message about a mistake."""
    write_fit("large", 1000, 80, 14, 1)
    report("--help", whole_process(partonlab("--help"))[0], 0.15, True, "s")
    report("--help plot_pdfs", whole_process(partonlab("--help", "plot_pdfs"))[0], 1, True, "s")
    mistakes = {
        "a misspelt key": {"pdf": "large", "flavors": ["g"], "actions_": ["plot_pdfs"]},
        "a misspelt action": {"pdf": "large", "actions_": ["plot_pdf"]},
        "a missing set": {"pdfs": ["large", "larger"]},
        "a scale outside the set": {"pdf": "large", "Q0": 0.5, "actions_": ["plot_pdfs"]},
        "more replicas than there are": {"pdf": {"compress": "large", "size": 2000}, "actions_": ["fidelity_table"]},
    }
    for what, runcard in mistakes.items():
        Path("card.yaml").write_text(json.dumps(runcard))
        report(f"reporting {what}", whole_process(partonlab("card.yaml"), 2, status=1)[0], 1, True, "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help="answers, actions, big or many (default: the first two)"
    )
    parser.add_argument("--only", default="*", metavar="PATTERN", help="of actions or modules, such as '*lumi*'")
    parser.add_argument("--each", action="store_true", help="a whole process for each action, not for each module")
    parser.add_argument("--keys", type=json.loads, default={}, help="""for every action, such as '{"npoints": 2000}'""")
    options = parser.parse_args()
    chosen_actions = partial(actions, options.only, options.each, options.keys)
    parts = {"answers": answers, "actions": chosen_actions, "big": big, "many": many}
    if not parts.keys() >= set(options.parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for part in options.parts or ["answers", "actions"]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            parts[part]()
