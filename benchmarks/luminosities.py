"""Luminosities, against release 0.1.0 from this repository's history and against the executable named by VALIDPHYS."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import fastest, first_release, partonlab, report, validphys_environment

OUR_API = "from partonlab.api import API"
THEIR_API = """from reportengine.api import API
from validphys.app import providers
from validphys.config import Config, Environment
API = API(providers, Config, Environment, net=False)"""
THEIR_ENVIRONMENT = validphys_environment()


def call_seconds(python, imports, call, repeats, environment):
    """One call of an API in a new process. Reading the set is timed, and importing is not."""
    program = f"import time, matplotlib.pyplot\n{imports}\nstart = time.perf_counter()\n{call}\n"
    program += "print('SECONDS', time.perf_counter() - start)"
    outputs = (
        subprocess.check_output([python, "-W", "ignore", "-c", program], env=environment) for _ in range(repeats)
    )
    return min(float(output.partition(b"SECONDS")[2].split()[0]) for output in outputs)


def seconds(command, repeats, environment):
    return fastest(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeats)


def against_release():
    """1006 replicas at 50 masses."""
    call = 'API.lumi1d_table(pdf="JAM21PDF_proton_nlo", lumi_channel="gq")'
    ours = call_seconds(sys.executable, OUR_API, call, 3, os.environ)
    old = call_seconds(sys.executable, OUR_API, call, 2, first_release("."))
    report(f"gq luminosity of JAM21 ({ours:.2f} s): faster than 0.1.0 ({old:.1f} s)", old / ours, 5, unit="×")


def map_from_python():
    call = 'API.plot_lumi2d(pdf="NNPDF30_nlo_as_0118", lumi_channel="gg", sqrts=13000)'
    ours = call_seconds(sys.executable, OUR_API, call, 3, os.environ)
    theirs = call_seconds(Path(os.environ["VALIDPHYS"]).with_name("python"), THEIR_API, call, 1, THEIR_ENVIRONMENT)
    report(f"API.plot_lumi2d, gg, 100 replicas ({ours:.2f} s): validphys ({theirs:.1f} s)", theirs / ours, 10, unit="×")


def map_as_process(pdf, replicas, channel):
    """Whole processes: 100 masses by 50 rapidities, as PNG and PDF. validphys extrapolates without being asked."""
    card = {"pdf": pdf, "lumi_channel": channel, "sqrts": 13000, "extrapolate": True, "actions_": ["plot_lumi2d"]}
    Path("card.yaml").write_text(json.dumps(card))
    ours = seconds(partonlab("card.yaml", "-o", "ours"), 3, os.environ)
    theirs = seconds([os.environ["VALIDPHYS"], "card.yaml", "--no-net", "-o", "theirs"], 1, THEIR_ENVIRONMENT)
    for who in ("ours", "theirs"):
        assert {file.suffix for file in Path(who, "figures").iterdir()} >= {".png", ".pdf"}
    what = f"plot_lumi2d, {channel}, {replicas} replicas ({ours:.2f} s): validphys ({theirs:.1f} s)"
    report(what, theirs / ours, 10, unit="×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        against_release()
        map_from_python()
        map_as_process("NNPDF30_nlo_as_0118", 100, "gg")
        map_as_process("NNPDF30_nlo_as_0118", 100, "gq")
        map_as_process("JAM21PDF_proton_nlo", 1006, "gg")
