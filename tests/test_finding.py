"""Finding, downloading, and reading fits that are not yet evolved."""

import functools
import http.server
import io
import os
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml

from partonlab.api import API, InputError
from partonlab.sets.finding import unpacked


def test_a_missing_set_lists_near_names_and_folders(monkeypatch):
    synthetic.write_set("library/MyFit_nnlo")
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"/nowhere:{Path('library').absolute()}")
    assert API.pdf(pdf="MyFit_nnlo").members == 6
    with pytest.raises(InputError, match=r"(?s)Similar names: MyFit_nnlo.*--download.*Searched: .*/nowhere, .*library"):
        API.pdf(pdf="myfit_nlo")


def test_home_and_the_nnpdf_results_folder_are_searched(monkeypatch, tmp_path):
    synthetic.write_fit("share/results/my_fit", range(1, 5), 1)
    Path("profile.yaml").write_text("nnpdf_share: ~/share\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(tmp_path / "profile.yaml"))
    assert API.pdf(pdf="my_fit").fingerprint == API.pdf(pdf="~/share/results/my_fit").fingerprint


def test_a_profile_may_end_in_yml(monkeypatch, tmp_path):
    synthetic.write_set("share/results/my_set")
    Path("config/NNPDF").mkdir(parents=True)
    Path("config/NNPDF/nnprofile.yml").write_text(f"nnpdf_share: {tmp_path / 'share'}\n")
    monkeypatch.delenv("NNPDF_PROFILE_PATH", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert API.pdf(pdf="my_set").members == 6


def test_two_colons_at_the_end_of_the_path_leave_out_the_installed_sets(monkeypatch, tmp_path):
    synthetic.write_set("prefix/share/LHAPDF/installed")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "prefix"))
    monkeypatch.setenv("LHAPDF_DATA_PATH", "/nowhere:")
    assert API.pdf(pdf="installed").members == 6
    monkeypatch.setenv("LHAPDF_DATA_PATH", "/nowhere::")
    with pytest.raises(InputError, match="Cannot find the set"):
        API.pdf(pdf="installed")


@pytest.fixture
def download(tmp_path):
    """Runs the command line against a loopback server of the folder `served`."""
    Path("served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "LHAPDF_URLBASE": f"http://127.0.0.1:{server.server_port}/",
            "LHAPDF_CVMFSBASE": str(tmp_path / "nowhere"),
            "XDG_DATA_HOME": str(tmp_path / "home"),
            "no_proxy": "127.0.0.1",
        }

        def run(name, *options):
            Path("card.yaml").write_text(f"pdf: {name}\nactions_: [pdf_table]\n")
            command = [sys.executable, "-m", "partonlab", "card.yaml", "--jobs", "1", *options]
            return subprocess.run(command, env=environment, capture_output=True, text=True)

        yield run
        server.shutdown()


def test_download_fetches_a_set_once_and_only_when_asked(download):
    with tarfile.open("served/Public.tar.gz", "w:gz") as tar:
        tar.add(synthetic.write_set("made/Public"), "Public")
    assert download("Public").returncode == 1
    assert download("Public", "--download").returncode == 0
    Path("served/Public.tar.gz").unlink()
    assert download("Public").returncode == 0


def test_a_bad_download_leaves_nothing(download):
    with tarfile.open("served/Escape.tar.gz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    Path("served/Broken.tar.gz").write_bytes(b"<html>")
    for name in ("Escape", "Broken", "Absent"):
        finished = download(name, "--download")
        assert finished.returncode == 1 and name in finished.stderr and "Traceback" not in finished.stderr
    assert [path.name for path in Path("home").rglob("*")] == ["partonlab", "sets"]


def packed(folder):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        tar.add(folder, Path(folder).name)
    return content.getvalue()


def test_a_flipped_bit_or_a_lost_end_never_gets_installed():
    intact = packed(synthetic.write_set("made/Public", 3))
    # The first ten bytes are gzip's own header, which its checksum does not cover.
    flips = [bytearray(intact) for _ in range(16)]
    for damaged, position in zip(flips, np.linspace(40, len(intact) - 1, 16).astype(int), strict=True):
        damaged[position] ^= 4
    for attempt, content in enumerate([*flips, intact[:-3], intact[: len(intact) // 2]]):
        archive = Path(f"try{attempt}/Public.tar.gz")
        archive.parent.mkdir()
        archive.write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            unpacked(archive, "Public")
    Path("Public.tar.gz").write_bytes(intact)
    assert API.pdf(pdf=unpacked(Path("Public.tar.gz"), "Public")).members == 3


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text(path.read_text()[:-300])])
def test_an_archive_that_lacks_a_member_or_part_of_one_is_refused(damage):
    folder = synthetic.write_set("made/Public", 4)
    damage(Path(folder, "Public_0002.dat"))
    Path("Public.tar.gz").write_bytes(packed(folder))
    with pytest.raises(InputError, match=r"not installed.*Public_0002\.dat"):
        unpacked(Path("Public.tar.gz").absolute(), "Public")


def write_exportgrids(name, numbers, flow=None):
    tables = {number: synthetic.tables(1, number)[0, :, 0] for number in numbers}
    for number, table in tables.items():
        path = Path(name, "nnfit", f"replica_{number}", f"{name}.exportgrid")
        path.parent.mkdir(parents=True)
        content = {"replica": number, "q20": 1.65**2, "xgrid": synthetic.X.tolist(), "pdfgrid": table.tolist()}
        path.write_text(
            yaml.dump(content | {"labels": ["SBAR", "UBAR", "DBAR", "GLUON", "D", "U", "S"]}, default_flow_style=flow)
        )
    Path(name, "filter.yml").write_text(synthetic.FIT_CARD)
    return tables


@pytest.mark.parametrize("flow", [None, False])
def test_a_fit_that_is_not_evolved_exists_at_its_own_scale(flow):
    tables = write_exportgrids("fit", [1, 2, 10], flow)
    values = API.member_values(pdf="fit", Q0=1.65, xgrid=synthetic.X, flavours=["g", "ubar"])
    expected = np.array([table[:, [3, 1]].T for table in tables.values()])
    np.testing.assert_allclose(values, [expected.mean(axis=0), *expected], rtol=1e-14)
    with pytest.raises(InputError, match=r"not evolved.*Set `Q0: 1.65`"):
        API.member_values(pdf="fit", extrapolate=True)


def test_a_truncated_exportgrid_is_named():
    write_exportgrids("fit", [1, 2, 3])
    path = Path("fit/nnfit/replica_2/fit.exportgrid")
    path.write_text(path.read_text()[:900])
    with pytest.raises(InputError, match=r"replica_2/fit\.exportgrid"):
        API.member_values(pdf="fit", Q0=1.65)


def test_real_exportgrids_match_their_evolved_fit(data):
    Path("bare").mkdir()
    Path("bare/nnfit").symlink_to(data / "dis_a/nnfit")
    evolved, bare = API.pdf(pdf="dis_a"), API.pdf(pdf="bare")
    keys = {"Q0": 1.65, "xgrid": evolved.layout.x[20:60], "flavours": ["g", "u", "sbar"]}
    rows = 1 + np.searchsorted(bare.data_replicas(), evolved.data_replicas())
    np.testing.assert_allclose(
        API.member_values(pdf=bare, **keys)[rows], API.member_values(pdf=evolved, **keys)[1:], atol=2e-3
    )
    with pytest.raises(InputError, match="genrep: false"):
        API.pair(pair=[data / "oddities/Basic_runcard_qed"] * 2)
