"""Every way of running gives the same bytes."""

import os
import pty
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

CARD = """sets:
  mean: {combine: [a, b], method: average}
  small: {compress: mean, method: weighted, size: 9}
pairs: [[a, b], [a, mean]]
pdf: small
flavours: [g, u]
actions_: [plot_s_correlations, pairs s_correlation_table, write_set, plot_pdfs, methodology_ranking_table, listening]
"""
PROVIDERS = """import os, pathlib, psutil

def listening(s_correlations):
    marker = pathlib.Path(os.environ["MARKER"])
    if os.environ.get("FRAGILE") and not marker.exists():
        marker.write_text("killed")
        os.kill(os.getpid(), 9)
    family = [psutil.Process().parent(), *psutil.Process().parent().children()]
    watched = family if os.environ.get("PORTS") else ()
    hosts = {c.laddr.ip for p in watched for c in p.net_connections() if c.status == "LISTEN"}
    marker.with_name("hosts").write_text(" ".join(hosts))
"""


def results(folder, *options, **environment):
    command = [
        sys.executable,
        "-m",
        "partonlab",
        "card.yaml",
        "-x",
        "mine.py",
        "-o",
        folder,
        "--formats",
        "png",
        "pdf",
        "svg",
        *options,
    ]
    finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=200)
    assert finished.returncode == 0, finished.stderr
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def serial(fits, monkeypatch, tmp_path):
    monkeypatch.setenv("MARKER", str(tmp_path / "marker"))
    Path("card.yaml").write_text(CARD)
    Path("mine.py").write_text(PROVIDERS)
    return results("serial", "--jobs", "1", PYTHONHASHSEED="1")


def test_a_pool_and_a_local_cluster_give_the_same_bytes(serial):
    assert results("pool", "--jobs", "3", PYTHONHASHSEED="2") == serial
    assert results("cluster", "--parallel", "--jobs", "2", PORTS="1") == serial
    assert Path("hosts").read_text() == "127.0.0.1"


def test_a_run_survives_the_loss_of_a_worker(serial):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    local, address = (
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        f"tcp://127.0.0.1:{port}",
    )
    commands = [
        ["scheduler", "--port", str(port), *local],
        *[["worker", address, "--nthreads", "1", "--no-nanny", *local]] * 2,
    ]
    processes = [
        psutil.Popen(
            [sys.executable, "-m", "dask", *command],
            env=os.environ | {"FRAGILE": "1"},
            cwd="/",
            stderr=subprocess.DEVNULL,
        )
        for command in commands
    ]
    try:
        assert results("cluster", "--scheduler", address) == serial
        assert sorted(worker.poll() or 0 for worker in processes[1:]) == [-9, 0]
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()


def test_a_terminal_shows_progress(fits):
    Path("card.yaml").write_text("pair: [a, b]\nactions_: [slow]")
    Path("mine.py").write_text("import time\ndef slow(s_correlation): time.sleep(0.5)")
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "partonlab", "card.yaml", "-x", "mine.py", "--jobs", "1"]
    subprocess.run(
        command, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}, check=True, timeout=100
    )
    time.sleep(0.1)
    assert b"slow" in os.read(reader, 100_000)


def test_a_run_of_tables_loads_no_matplotlib_and_starts_no_worker(fits):
    Path("card.yaml").write_text("pdf: a\nflavours: [g]\nactions_: [pdf_table]")
    program = (
        "import os, sys; from partonlab.cli import main\n"
        "os.register_at_fork(before=lambda: print('forked'))\n"
        "main(['card.yaml', '--jobs', '2']); print('matplotlib' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["Report:", "output/index.html", "False"]


def test_the_api_leaves_reportengine_as_it_is():
    program = "import partonlab.api, reportengine; print(*vars(reportengine))"
    names = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "collect" in names and "__getattr__" not in names
