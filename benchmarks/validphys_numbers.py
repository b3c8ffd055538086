"""Our numbers against validphys's own, action by action. VALIDPHYS names the validphys executable.

validphys runs with its network switched off, and writes only in a scratch folder. Each figure printed is the largest
difference, as a fraction of the largest value of its curve or row.

The two programs have the same conventions for a `symmhessian` set at 1σ, so most actions get the first members of CT14
and MMHT2014 relabelled as such, and must agree to rounding. For replicas they differ as docs/methods.md says: with 100
replicas σ differs by 0.5%, and distances by 1%.
"""

import contextlib
import io
import json
import os
import pickle
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_folder, report

from partonlab.api import API
from partonlab.cli import main
from partonlab.sets.flavours import BASES

REPLICAS = ["NNPDF30_nlo_as_0118", "dis_other"]
ROUNDING = 1e-6
ONE = {"pdfs": ["ct"], "Q": 5, "flavours": ["g", "u"], "basis": "flavour", "npoints": 30}
TWO = ONE | {"pdfs": ["ct", "mmht"]}
LONE = {"pdf": "ct", "Q": 5}
MONTE_CARLO = ONE | {"pdfs": REPLICAS, "xmax": 0.7, "show_mc_errors": False}
LUMI = {"pdfs": ["ct", "mmht"], "lumi_channel": "gq", "sqrts": 13000, "mxmin": 20, "nbins_m": 4}
MAP = {"pdf": "ct", "lumi_channel": "qqbar", "sqrts": 13000, "nbins_m": 20, "nbins_y": 10}


def cut_set(source, name, members, error_type):
    """The first members of a real set, under another name, and taken to be at 1σ."""
    folder = Path("sets", name)
    folder.mkdir(parents=True)
    header = (data_folder() / source / f"{source}.info").read_text()
    header = re.sub(r"(?m)^(NumMembers|ErrorType|ErrorConfLevel):.*\n", "", header)
    keys = f"NumMembers: {members}\nErrorType: {error_type}\nErrorConfLevel: 68.26894921\n"
    (folder / f"{name}.info").write_text(keys + header)
    for member in range(members):
        (folder / f"{name}_{member:04d}.dat").symlink_to(data_folder() / source / f"{source}_{member:04d}.dat")


def shown(action, keys):
    """The CSV of each table or figure that our command line makes, in the order of the flavours g and u."""
    with tempfile.TemporaryDirectory() as output:
        Path("card.yaml").write_text(json.dumps(keys | {"actions_": [action]}))
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as printed:
            status = main(["card.yaml", "-o", output, "--jobs", "1", "--formats", "png"])
        assert status == 0, printed.getvalue()
        return [pd.read_csv(file) for file in sorted(Path(output).glob("[ft][ia]*/*.csv"))]


def columns(frame, pattern):
    return [frame[name].dropna() for name in frame.columns[1:] if re.search(pattern, name)]


def figures(lines=slice(None), bands=True):
    """Compares the curves, of which `lines` are theirs, and the edges of the bands."""

    def pairs(action, keys, theirs):
        for frame, drawn in zip(shown(action, keys), theirs, strict=True):
            curves = columns(frame, r"^(?!.*(: low|: high|next range))")
            yield from zip(curves, drawn["lines"][lines], strict=True)
            if bands:
                yield from zip(columns(frame, r": (low|high)$"), drawn["bands"], strict=True)

    return pairs


def mixed(action, keys, theirs):
    """They draw the first set's centre, the second's members from 0, and a dot for the legend."""
    for frame, drawn in zip(shown(action, keys), theirs, strict=True):
        centre, _, *members, _ = drawn["lines"]
        yield from zip(columns(frame, r"(?<!: low)(?<!: high)$"), [centre, *members], strict=True)
        yield from zip(columns(frame, r": (low|high)$"), drawn["bands"], strict=True)


def table(*names):
    """Compares these columns of ours with their first ones, column by column."""

    def pairs(action, keys, theirs):
        (frame,) = shown(action, keys)
        yield from zip(frame[list(names)].to_numpy().T, np.transpose(theirs), strict=False)

    return pairs


def cells(action, keys, theirs):
    """Each cell against itself. They raise small luminosities to a floor, for the colour scale."""
    (frame,) = shown(action, keys)
    values = np.array(theirs[0]["cells"])
    assert np.array_equal(np.isnan(values), frame.value.isna())
    kept = values > np.nanmin(values)
    yield from zip(frame.value[kept].to_numpy()[:, None], values[kept, None], strict=True)


def point_by_point(pairs):
    """For luminosities, which fall by many powers of ten along a curve."""

    def each(action, keys, theirs):
        for ours, values in pairs(action, keys, theirs):
            yield from zip(np.array(ours)[:, None], np.array(values)[:, None], strict=True)

    return each


def members_of_basis(_, keys, theirs):
    yield from zip(API.member_values(**keys).swapaxes(0, 1), np.swapaxes(theirs, 0, 1), strict=True)


def unknown_rules(_, keys, theirs):
    """Their table rounds its numbers and treats any set as replicas, so this takes the integrals behind it."""
    (frame,) = shown("unknown_sum_rules_table", keys)
    members = np.array(theirs)
    for name, values in (("mean", members[:, 0]), ("min", members.min(axis=1)), ("max", members.max(axis=1))):
        yield frame[name], values


def arc_lengths(action, keys, theirs):
    """They leave out 0.01 in x, between three segments. That is added back as if the curve were flat there."""
    (frame,) = shown(action, keys)
    yield frame["max"], np.array(theirs[-1]) + 0.01


def written(their_folder, our_name):
    """Compares the uncertainties of the two sets that were written."""

    def pairs(action, keys, _):
        ours = getattr(API, action)(**keys, output_path="ours")
        assert Path(ours).name == our_name
        for name in ("g", "u", "dbar"):
            yield [API.pdf_table(pdf=pdf, Q=100, flavours=name, xmax=0.7).sigma for pdf in (ours, their_folder)]

    return pairs


@dataclass
class Case:
    action: str
    keys: dict
    pairs: Callable  # gives (our numbers, theirs) for each curve or column
    tolerance: float = ROUNDING
    remark: str = ""
    their_action: str | None = None


CASES = [
    Case("plot_pdfs", TWO, figures()),
    Case("plot_pdfs", TWO | {"normalize_to": 2}, figures(), remark="ratios"),
    Case("plot_pdfs", MONTE_CARLO, figures(), 1e-3, "replicas"),
    Case("plot_pdf_uncertainties", TWO | {"normalize_to": 1}, figures()),
    Case("plot_pdf_uncertainties", MONTE_CARLO, figures(), 0.006, "replicas"),
    Case("plot_pdfreplicas", ONE, figures(slice(1, None))),
    Case("plot_pdfs_mixed", TWO | {"mixband_as_replicas": [2]}, mixed),
    Case("plot_pdfs_kinetic_energy", TWO, figures()),
    Case("plot_pdfreplicas_kinetic_energy", ONE, figures(slice(1, None))),
    Case("plot_pdfs_mixed_kinetic_energy", TWO | {"mixband_as_replicas": [2]}, mixed),
    Case("plot_flavours", LONE | {"basis": "pdg"}, figures()),
    Case("plot_pdf_pulls", ONE | {"pdfs_list": [{"pdfs": ["ct", "mmht"]}], "normalize_to": 1}, figures()),
    Case("plot_pdfdistances", MONTE_CARLO | {"normalize_to": 1}, figures(), 0.012, "replicas"),
    Case("plot_pdfvardistances", MONTE_CARLO | {"normalize_to": 1}, figures(), 0.03, "replicas"),
    Case("plot_alpha_asy", TWO, figures()),
    Case("plot_beta_asy", TWO, figures()),
    Case("asymptotic_exponents_table", LONE | {"basis": "evolution"}, table("mean", "std", "low", "high")),
    Case("plot_alpha_eff", TWO, figures(), their_action="plot_alpha_eff_internal"),
    Case("plot_beta_eff", TWO, figures(), their_action="plot_beta_eff_internal"),
    Case(
        "next_effective_exponents_table",
        {"pdf": REPLICAS[0], "basis": "NN31PC"},
        table("next_min", "next_max"),
        1e-3,
        "replicas",
    ),
    Case("sum_rules_table", LONE, table("mean"), 1e-4),
    Case("unknown_sum_rules_table", LONE, unknown_rules, 1e-4, their_action="unknown_sum_rules"),
    Case("arc_length_table", LONE | {"pdf": REPLICAS[0]}, arc_lengths, 0.01, "less their gaps"),
    Case("plot_lumi1d", LUMI, point_by_point(figures()), 1e-3),
    Case("plot_lumi1d_uncertainties", LUMI | {"normalize_to": 1}, figures(), 1e-3),
    Case("plot_lumi1d_replicas", LUMI | {"pdfs": ["ct"]}, point_by_point(figures(slice(1, None))), 1e-3),
    Case("plot_lumi2d", MAP, cells),
    Case("plot_lumi2d_uncertainty", MAP, cells),
    Case(
        "mc2hessian",
        {"pdf": "dis_other", "Q": 1.7, "Neig": 5},
        written("theirs/dis_other_hessian_5", "dis_other_hessian_5"),
        1e-3,
        "σ at 100 GeV",
    ),
    Case(
        "write_hessian_to_mc_watt_thorne",
        {"pdf": "pairs", "mc_pdf_name": "drawn", "num_members": 60},
        written("sets/drawn", "drawn"),
        0.4,  # three times the sampling error of the two σ
        "σ, from other random numbers",
    ),
    *(
        Case("member_values", LONE | {"basis": name, "xmax": 0.7}, members_of_basis, 1e-5, name, "xplotting_grid")
        for name in BASES
    ),
]


def their_results():
    python = Path(os.environ["VALIDPHYS"]).with_name("python")
    Path("cases.json").write_text(json.dumps([(case.their_action or case.action, case.keys) for case in CASES]))
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"MPLBACKEND": "agg"}
    command = [python, Path(__file__).with_name("validphys_side.py"), "cases.json", "results.pickle"]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise SystemExit(finished.stderr[-3000:])
    return pickle.loads(Path("results.pickle").read_bytes())


def largest_difference(pairs):
    differences = []
    for ours, theirs in pairs:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape
        differences.append(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1))
    return np.max(differences)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        cut_set("CT14nlo", "ct", 7, "symmhessian")
        cut_set("MMHT2014nlo68cl", "mmht", 5, "symmhessian")
        cut_set("MMHT2014nlo68cl", "pairs", 5, "hessian")
        fit = data_folder() / "dis_other"
        Path("sets", fit.name).symlink_to(fit / "postfit" / fit.name)
        os.environ["LHAPDF_DATA_PATH"] = f"{Path('sets').absolute()}:{os.environ['LHAPDF_DATA_PATH']}"
        for case, theirs in zip(CASES, their_results(), strict=True):
            what = f"{case.action} ({case.remark})" if case.remark else case.action
            report(what, largest_difference(case.pairs(case.action, case.keys, theirs)), case.tolerance, at_most=True)
