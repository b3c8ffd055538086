"""What the benchmarks share: timing whole processes, and printing each figure beside its target."""

import compileall
import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

# pip compiles a package's modules when it installs them. A checkout may lack those files, and compiling ours takes
# longer than a short run.
compileall.compile_dir(Path(importlib.util.find_spec("partonlab").origin).parent, quiet=2)


def data_folder():
    for folder in os.environ.get("LHAPDF_DATA_PATH", "").split(":"):
        if folder and Path(folder, "JAM21PDF_proton_nlo").is_dir():
            return Path(folder)
    sys.exit("Put the real sets on LHAPDF_DATA_PATH; docs/benchmarks.md lists them.")


def lhc_grids():
    """Every LHC grid, by its name."""
    paths = [path for folder in ("grids", "lhc/grids") for path in sorted((data_folder() / folder).iterdir())]
    return {path.name.partition(".")[0]: path for path in paths if not path.name.startswith(("HERA", "H1"))}


def report(what, value, target=None, at_most=False, unit=""):
    verdict = "" if target is None else "met" if (value <= target if at_most else value >= target) else "MISSED"
    goal = "" if target is None else f"{'≤' if at_most else '≥'} {target:.4g}"
    print(f"{what:<72}{value:>9.4g} {unit:<3}{goal:>10}  {verdict}", flush=True)


def fastest(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times, default=None)


def _megabytes(process):
    """Proportional set size, so that pages which forked workers share count once."""
    try:
        return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 1e6
    except psutil.Error:
        return 0


def whole_process(command, repeats=3, status=0, **options):
    """The best time of several runs, and the peak memory, children included, of one more that is watched."""
    options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen(command, **options), 0
    while process.poll() is None:
        peak = max(peak, _megabytes(process))
        time.sleep(0.02)
    if process.returncode != status:
        sys.exit(f"{command} exited with {process.returncode}")
    return fastest(lambda: subprocess.run(command, check=False, **options), repeats), peak


def in_fresh_process(setup, timed, repeats=3):
    """The best time of `timed` with nothing cached, and the peak memory in MB that it adds to `setup`'s."""
    program = f"""import json, re, time
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
{setup}
before, start = peak(), time.perf_counter()
{timed}
print("\\nRESULT", json.dumps([time.perf_counter() - start, peak() - before, peak()]))"""
    outputs = (subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(repeats))
    return min(json.loads(output.partition("RESULT")[2].splitlines()[0]) for output in outputs)


def first_release(folder):
    """Unpack the sources of release 0.1.0 from this repository's history, and give the environment that runs them."""
    repository = Path(__file__).absolute().parent.parent
    sources = subprocess.check_output(["git", "-C", repository, "archive", "eb489b3", "src"])
    subprocess.run(["tar", "-x", "-C", folder], input=sources, check=True)
    compileall.compile_dir(Path(folder, "src"), quiet=2)
    return os.environ | {"PYTHONPATH": str(Path(folder, "src").absolute())}


def validphys_environment():
    """validphys keeps to its own packages, needs pandoc on the path, and opens the report in BROWSER."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return environment | {"PATH": f"{Path(os.environ['VALIDPHYS']).parent}:{os.environ['PATH']}", "BROWSER": "true"}


def partonlab(*arguments):
    return [sys.executable, "-m", "partonlab", *map(str, arguments)]
