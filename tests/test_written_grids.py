"""The knots of written members: their sources' own where possible, and otherwise a common grid."""

from pathlib import Path

import numpy as np
import pytest
import synthetic
from hypothesis import given, settings
from hypothesis import strategies as st

from partonlab.api import API, InputError
from partonlab.sets.lhapdf import knots, plan, writing
from partonlab.sets.lhapdf.interpolation import log_weights

OTHER = {"x": np.geomspace(1e-4, 1, 23), "blocks": ([1.0, 2.5, 5.0], [5.0, 40.0, 500.0])}
UNION = {"combine": ["replicas", "hessian"], "size": 16, "accept": "alphas"}
X = np.geomspace(1.1e-4, 0.97, 41)
SCALES = (1.6, 4.7, 5.0, 77)


@pytest.fixture
def sources():
    """A Monte Carlo set, and a clipped Hessian one with other knots, another α_s and its gluon in another column."""
    synthetic.write_set("replicas", 9)
    codes = (-3, -2, -1, 1, 2, 3, 21)
    values = synthetic.tables(7, 1, codes=codes, spread=0.6, **OTHER)
    coupling = {"AlphaS_MZ": 0.12, "AlphaS_Qs": [1, 10, 91.1876, 500], "AlphaS_Vals": [0.4, 0.2, 0.12, 0.1]}
    synthetic.write_set(
        "hessian", values=values, codes=codes, ErrorType="hessian", ForcePositive=1, **coupling, **OTHER
    )


def in_memory(pdf, codes=(21, 2)):
    """[member, scale, flavour, x]."""
    return np.stack([API.member_values(pdf=pdf, Q0=q, xgrid=X, flavours=list(codes)) for q in SCALES], axis=1)


def in_lhapdf(library, codes=(21, 2)):
    return np.array([[[[m.xfxQ(code, x, q) for x in X] for code in codes] for q in SCALES] for m in library.mkPDFs()])


def blocks(path):
    return Path(path).read_bytes().partition(b"---\n")[2]


@pytest.mark.usefixtures("sources")
@pytest.mark.parametrize("basis_bytes", [0, 10**9])
def test_replicas_of_a_union_are_exact_and_no_larger_than_their_sources(basis_bytes, lhapdf_set, monkeypatch):
    monkeypatch.setattr(plan, "_BASIS_BYTES", basis_bytes)
    folder = API.write_set(pdf=UNION, set_name=f"union{basis_bytes}")
    expected = in_memory(UNION)
    library = lhapdf_set(folder)
    found = in_lhapdf(library)
    np.testing.assert_allclose(found[1:], expected[1:], rtol=2e-7, atol=2e-7)
    assert (np.abs(found[0] - expected[0]) <= 0.05 * np.maximum(expected[1:].std(axis=0, ddof=1), 1e-5)).all()

    files = sorted(folder.glob("*.dat"))
    assert [blocks(path) for path in files[1:9]] == [
        blocks(path) for path in sorted(Path("replicas").glob("*.dat"))[1:]
    ]
    assert max(len(blocks(path)) for path in files[9:]) <= len(blocks("hessian/hessian_0001.dat"))
    alphas = np.repeat([API.alphas_values(pdf=name, Q0=33)[1] for name in UNION["combine"]], 8)
    np.testing.assert_allclose([member.alphasQ(33) for member in library.mkPDFs()], [alphas.mean(), *alphas], rtol=1e-4)
    assert API.pdf(pdf=folder).domain == API.pdf(pdf=UNION).domain


@pytest.mark.usefixtures("sources")
def test_a_selection_from_a_union_keeps_its_files_also_by_way_of_the_disk():
    union = API.write_set(pdf=UNION, set_name="union")
    replicas = {tuple(blocks(path).split()) for path in union.glob("*.dat")}
    for name, prior in (("direct", UNION), ("again", union)):
        folder = API.write_set(pdf={"compress": prior, "method": "cmc", "size": 6}, set_name=name)
        assert {tuple(blocks(path).split()) for path in sorted(folder.glob("*.dat"))[1:]} < replicas


@pytest.mark.usefixtures("sources")
def test_a_member_on_its_own_knots_that_has_lost_a_block_is_noticed():
    folder = API.write_set(pdf=UNION, set_name="union")
    path = folder / "union_0012.dat"
    path.write_text("---\n".join(path.read_text().split("---\n")[:2]) + "---\n")
    with pytest.raises(InputError, match=r"union_0012\.dat: it is cut short"):
        API.member_values(pdf=folder, Q0=100, extrapolate=True)


@pytest.mark.parametrize("number", ["{:.8e} ", "{:16.8e}"])
def test_padding_makes_room_for_a_members_own_alphas(number, lhapdf_set):
    synthetic.write_set("padded", 4, number=number, x=np.geomspace(1e-5, 1, 40))
    synthetic.write_set("other", 4, 1, AlphaS_Vals=[0.36, 0.3, 0.22, 0.221, 0.18, 0.118, 0.088])
    folder = API.write_set(pdf={"combine": ["padded", "other"]}, set_name=f"fitted{len(number)}{number[2]}")
    assert (folder / f"{folder.name}_0001.dat").stat().st_size <= Path("padded/padded_0001.dat").stat().st_size
    np.testing.assert_allclose(in_lhapdf(lhapdf_set(folder))[1:4], in_memory("padded")[1:], rtol=1e-12)


def test_clipped_replicas_stay_clipped_and_their_neighbours_do_not(lhapdf_set):
    synthetic.write_set("clipped", values=synthetic.tables(5, spread=1), ForcePositive=1)
    synthetic.write_set("free", values=synthetic.tables(5, 1, spread=1))
    pdf = {"combine": ["clipped", "free"]}
    folder = API.write_set(pdf=pdf, set_name="half_clipped")
    found = in_lhapdf(lhapdf_set(folder))
    assert found[1:5].min() == 0 and found[5:].min() < 0
    np.testing.assert_allclose(found[1:], np.concatenate([in_memory("clipped")[1:], in_memory("free")[1:]]), atol=1e-12)
    np.testing.assert_allclose(in_memory(folder), found, atol=1e-12)


def test_a_photon_that_is_left_out_is_not_in_the_files(lhapdf_set):
    synthetic.write_set("plain", 5)
    synthetic.write_set("qed", 5, 1, codes=(*synthetic.CODES, 22), **OTHER)
    pdf = {"combine": ["plain", "qed"], "accept": "photon"}
    found = in_lhapdf(lhapdf_set(API.write_set(pdf=pdf, set_name="no_photon")), (21, 22))
    assert not found[:, :, 1].any()
    np.testing.assert_allclose(found[5:, :, 0], in_memory("qed")[1:, :, 0], rtol=1e-12)


@pytest.mark.usefixtures("sources")
def test_mixed_members_share_a_grid_that_follows_the_tolerance(lhapdf_set):
    pdf = {"compress": UNION, "method": "mc2h", "size": 4}
    expected = in_memory(pdf)
    unit = np.maximum(np.sqrt(((expected[1:] - expected[0]) ** 2).sum(axis=0)), 1e-5)
    sizes = []
    for tolerance in (0.01, 0.05, 0.3):
        folder = API.write_set(pdf=pdf, set_name=f"within{tolerance}", grid_tolerance=tolerance)
        assert (np.abs(in_lhapdf(lhapdf_set(folder)) - expected) <= tolerance * unit).all()
        (layout,) = API.pdf(pdf=folder).own_layouts()
        assert layout.q[1:][np.diff(layout.q) == 0].tolist() == [4.5, 5]
        sizes.append(len(layout.x) * len(layout.q))
    assert sizes[0] > 1.5 * sizes[1] > 2 * sizes[2]


@pytest.mark.parametrize("tolerance", [0, 0.001, 2, "fine"])
def test_a_tolerance_out_of_range_is_refused(tolerance):
    with pytest.raises(InputError, match="grid_tolerance"):
        API.write_set(pdf=synthetic.write_set("set"), grid_tolerance=tolerance)


@settings(max_examples=15)
@given(st.floats(0.5, 6), st.floats(0, 6), st.sampled_from([1e-2, 1e-3]))
def test_the_search_meets_its_bound_with_no_more_knots_than_an_even_grid(frequency, phase, bound):
    candidates = np.geomspace(1, 1000, 400)
    u = np.log(candidates)
    values = np.sin(frequency * u + phase) * np.exp(-u)

    def misses(chosen):
        return np.abs(log_weights(candidates[chosen], candidates) @ values[chosen] - values) / bound

    chosen = knots.search(candidates, 5, lambda knots: np.maximum.reduceat(misses(knots), knots[:-1]))
    assert misses(chosen).max() <= 1 and (chosen[0], chosen[-1]) == (0, 399)
    assert misses(np.linspace(0, 399, len(chosen)).astype(int)).max() > 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda table: table[:, ::-1], r"member \d differs"), (lambda table: table * 1.00001, r"member \d differs")],
    ids=["flavours reversed", "scaled"],
)
def test_files_that_are_not_the_set_are_not_published(fault, message, monkeypatch):
    honest = writing.format_rows
    monkeypatch.setattr(writing, "format_rows", lambda table, digits: honest(fault(table), digits))
    with pytest.raises(InputError, match=f"was not written: read back.*{message}"):
        API.write_set(pdf={"sample": synthetic.write_set("set", 5, ErrorType="hessian"), "size": 4})
    assert not Path("output").exists()


@pytest.mark.usefixtures("sources")
def test_a_common_grid_that_is_too_coarse_is_not_published(monkeypatch):
    monkeypatch.setattr(knots, "search", lambda candidates, *_: np.linspace(0, len(candidates) - 1, 4).astype(int))
    with pytest.raises(InputError, match=r"on the common grid it differs by up to .*σ"):
        API.write_set(pdf=UNION)


def test_members_of_the_real_prior_are_small_and_close(data):
    prior = {"combine": ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl"], "size": 30, "accept": "alphas"}
    pdf = API.pdf(pdf={"compress": prior, "method": "mc2h", "size": 10, "scaled": False})
    folder = API.write_set(pdf=pdf, set_name="small")
    assert max(path.stat().st_size for path in folder.iterdir()) <= 2.1e6
    codes = [21, 2, -1, 3, 4]
    expected = in_memory(pdf, codes)
    sigma = np.sqrt(((expected[1:] - expected[0]) ** 2).sum(axis=0))
    unit = np.maximum(sigma, np.maximum(1e-5, 1e-3 * np.abs(expected[0])))
    assert (np.abs(in_memory(folder, codes) - expected) <= 0.05 * unit).all()
