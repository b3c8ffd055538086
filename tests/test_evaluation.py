"""The NumPy evaluator against LHAPDF and against closed forms."""

import sys

import numpy as np
import pytest
import synthetic

from partonlab.api import API, InputError

REAL = ["NNPDF30_nlo_as_0118", "CT14nlo", "MMHT2014nlo68cl", "dis_a/postfit/dis_a"] + [
    f"oddities/{name}"
    for name in (
        "EPPS21nlo_CT18Anlo_Pb208",
        "JAM25-STF_proton",
        "myCT14llo_NF3",
        "nCTEQ15WZSIH_FullNuc_208_82",
        "q_gap",
        "xfitter_apfelxx",
    )
]


def assert_agrees(folder, library, members):
    pdf, rng = API.pdf(pdf=str(folder)), np.random.default_rng(1)
    x, q = pdf.layout.x[pdf.layout.x <= 1], pdf.layout.q
    xs = np.concatenate([x[:: 1 + len(x) // 12], x[-1:], np.exp(rng.uniform(np.log(x[0] / 30), np.log(x[-1]), 25))])
    thresholds = q[1:][np.diff(q) == 0]
    scales = [q[0], q[1], q[-1], q[0] / 1.5, q[-1] * 3, *thresholds, *(thresholds * (1 - 1e-9))]
    scales += [*np.sqrt(q[1:] * q[:-1])[:: 1 + len(q) // 14], np.sqrt(q[-1] * q[-2]), 5.2]
    codes, theirs = [*pdf.flavours, 6], {member: library.mkPDF(member) for member in members}
    for scale, ours in zip(scales, pdf.scan(codes, [(xs, float(s)) for s in scales], extrapolate=True), strict=True):
        for member, other in theirs.items():
            expected = np.array([[other.xfxQ(code, point, scale) for point in xs] for code in codes])
            assert (
                np.abs(ours[member] - expected) <= 1e-10 * np.abs(expected).max(axis=1, keepdims=True) + 1e-15
            ).all()
    expected = [[other.alphasQ(scale) for scale in scales] for other in theirs.values()]
    np.testing.assert_allclose(pdf.alphas(scales, extrapolate=True)[list(theirs)], expected, rtol=1e-10)


@pytest.mark.parametrize("name", REAL)
def test_real_sets_agree_with_lhapdf(name, data, lhapdf_set):
    library = lhapdf_set(data / name)
    assert_agrees(data / name, library, {0, library.size - 1})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("short_blocks", {"blocks": ([1.0, 1.3], [1.3, 2.0, 4.0], [4.0, 9.0, 30.0, 90.0])}),
        ("two_knots_last", {"blocks": ([1.0, 2.0, 4.0], [4.0, 90.0])}),
        ("gap", {"blocks": ([1.0, 2.0, 4.0], [5.0, 9.0, 30.0])}),
        ("nearest", {"Extrapolator": "nearest"}),
        ("clipped", {"ForcePositive": 1, "values": synthetic.tables(3, spread=1)}),
        ("floored", {"ForcePositive": 2, "values": synthetic.tables(3, spread=1)}),
        (
            "own_keys",
            {
                "values": synthetic.tables(3, spread=1),
                "headers": ["", "ForcePositive: 1\n", "AlphaS_Vals: [0.4, 0.33, 0.25, 0.25, 0.2, 0.125, 0.09]\n"],
            },
        ),
        ("linear", {"Interpolator": "linear"}),
        (
            "formula",
            {
                "AlphaS_Type": "ode",
                "AlphaS_MassReference": 91.1876,
                "AlphaS_Reference": 0.118,
                "NumFlavors": 5,
                "FlavorScheme": "variable",
                "MUp": 0,
                "MDown": 0,
                "MStrange": 0,
                "MCharm": 1.3,
                "MBottom": 4.5,
                "MTop": 173,
            },
        ),
    ],
)
def test_every_rule_agrees_with_lhapdf(name, options, lhapdf_set):
    folder = synthetic.write_set(name, 3, **options)
    assert_agrees(folder, lhapdf_set(folder), range(3))


def test_lhapdf_backend_gives_the_same_values(lhapdf):
    keys = {"pdf": synthetic.write_set("set"), "Q0": 7, "npoints": 20, "basis": "evolution"}
    assert API.pdf(pdf="set", backend="lhapdf").uses_library
    np.testing.assert_allclose(API.member_values(backend="lhapdf", **keys), API.member_values(**keys), atol=1e-12)


def test_an_error_of_the_library_is_reported(lhapdf):
    with pytest.raises(InputError, match="LHAPDF cannot evaluate set"):
        API.alphas_values(pdf=synthetic.write_set("set", AlphaS_Type="analytic"))


def test_another_interpolator_is_refused_without_lhapdf(monkeypatch):
    monkeypatch.setitem(sys.modules, "lhapdf", None)
    with pytest.raises(InputError, match=r"Interpolator: linear.*needs the LHAPDF library"):
        API.member_values(pdf=synthetic.write_set("set", Interpolator="linear"))


def test_a_function_linear_in_the_logarithms_is_exact():
    q = np.concatenate(synthetic.BLOCKS)
    table = np.log(synthetic.X)[:, None, None] * np.log(q)[:, None] * np.ones(7)
    synthetic.write_set("set", values=table[None], number="{!r}")
    values = API.member_values(pdf="set", flavours="g", xgrid=[2e-5, 0.31], Q0=17)
    np.testing.assert_allclose(values[0, 0], np.log([2e-5, 0.31]) * np.log(17), rtol=1e-13)


def test_points_outside_the_range_must_be_asked_for():
    synthetic.write_set("set", x=np.geomspace(1e-3, 1, 8))
    assert API.pdf_table(pdf="set").x.min() == 1e-3
    for keys in ({"xmin": 1e-5}, {"xgrid": [1e-4]}, {"Q0": 1}, {"Q0": 2000}):
        with pytest.raises(InputError, match="extrapolate: true"):
            API.member_values(pdf="set", **keys)
        assert np.isfinite(API.member_values(pdf="set", extrapolate=True, **keys)).all()


def test_a_set_can_forbid_extrapolation():
    with pytest.raises(InputError, match="Extrapolator: error"):
        API.member_values(pdf=synthetic.write_set("set", Extrapolator="error"), Q0=1, extrapolate=True)


def test_the_evolution_basis_is_the_textbook_one():
    synthetic.write_set("set")
    u, ub, d, db, s, sb = API.member_values(pdf="set", flavours=["up", r"\bar{u}", 1, "DBAR", "s", -3]).swapaxes(0, 1)
    rotated = API.member_values(pdf="set", basis="evolution", flavours=["singlet", "v", "T3", "V8"]).swapaxes(0, 1)
    expected = [u + ub + d + db + s + sb, u - ub + d - db + s - sb, u + ub - d - db, u - ub + d - db - 2 * (s - sb)]
    np.testing.assert_allclose(rotated, expected, atol=1e-13)


@pytest.mark.parametrize(
    ("kind", "members", "level"),
    [
        ("replicas", 9, 90),
        ("replicas+as", 9, None),
        ("hessian", 9, 90),
        ("hessian+as", 9, None),
        ("symmHessian", 6, 68),
        ("symmhessian+#a*$b+c", 9, None),
    ],
)
def test_uncertainties_are_lhapdfs(kind, members, level, lhapdf_set, request):
    folder = synthetic.write_set(
        f"errors{request.node.callspec.indices['kind']}", members, ErrorType=kind, ErrorConfLevel=level
    )
    keys, library = {"pdf": folder, "xgrid": [0.02], "flavours": ["g", "u"]}, lhapdf_set(folder)
    gluon, up = API.member_values(**keys)[..., 0].T
    ours, theirs = API.pdf_table(**keys).iloc[0], library.uncertainty(gluon)
    assert (ours.central, ours.sigma) == pytest.approx((theirs.central, theirs.errsymm_pdf), rel=1e-7)
    if "hessian" in kind.lower():
        assert (ours.high - ours.central, ours.central - ours.low) == pytest.approx(
            (theirs.errplus_pdf, theirs.errminus_pdf), rel=1e-7
        )
    rho = API.f_correlation_table(flavour_pairs=["g", "u"], **keys).rho[0]
    assert rho == pytest.approx(library.correlation(gluon, up), rel=1e-7)
