"""Flavours' names, formulas and bases."""

import re

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from partonlab.api import API
from partonlab.errors import InputError
from partonlab.sets.flavours import BASES, codes_of, flavour, rotate

CODES = [*range(-6, 0), *range(1, 7), 21, 22, 908, 909]
PARTONS = dict(zip(CODES, np.random.default_rng(1).uniform(0.5, 2, (len(CODES), 5, 3)), strict=True))
tb, bb, cb, sb, ub, db, d, u, s, c, b, t, g, photon, f908, f909 = PARTONS.values()


def evaluated(elements, partons=PARTONS):
    """[flavour, member, x]."""
    return rotate(np.stack([partons[code] for code in codes_of(elements)], axis=1), elements).swapaxes(0, 1)


CASES = {
    "up": u,
    "g/10": g / 10,
    "u_V": u - ub,
    "d_{v}": d - db,
    "dbar-ubar": db - ub,
    "d/u": d / u,
    r"\bar{d}/\bar{u}": db / ub,
    "(s+sbar)/(ubar+dbar)": (s + sb) / (ub + db),
    "Rs": (s + sb) / (ub + db),
    "sea": 2 * (ub + db) + s + sb,
    "c^+": c + cb,
    "cp": c + cb,
    "c-": c - cb,
    "c-/c+": (c - cb) / (c + cb),
    "u+ - d+": u + ub - d - db,
    "u+ d": u + d,
    "s-sbar": s - sb,
    "u - (-d)": u + d,
    "4/9*u + d/9": 4 * u / 9 + d / 9,
    "Rs*T3**2": (s + sb) / (ub + db) * (u + ub - d - db) ** 2,
    "sng/g": (u + ub + d + db + s + sb + c + cb + b + bb + t + tb) / g,
    "1 - u": 1 - u,
    "f908/f909": f908 / f909,
    "-2": ub,
}


def test_names_and_formulas_alone_and_together():
    elements = [flavour(name) for name in CASES]
    np.testing.assert_allclose(evaluated(elements), list(CASES.values()), rtol=1e-12)
    for element, expected in zip(elements, CASES.values(), strict=True):
        np.testing.assert_allclose(evaluated([element])[0], expected, rtol=1e-12, err_msg=element.name)


def test_labels_and_file_names():
    shown = {name: (flavour(name).quantity, flavour(name).file_name) for name in ("g", "dbar - ubar", "D/U", "u*d")}
    assert shown == {
        "g": ("xg(x)", "g"),
        "dbar - ubar": (r"x(\bar{d}-\bar{u})", "dbar_minus_ubar"),
        "D/U": ("d/u", "d_over_u"),
        "u*d": (r"(xu)\,(xd)", "u_times_d"),
    }
    elements = [*map(flavour, CASES), *BASES["POLARIZED_EVOL"].flavours(["g", "sigma_t8"])]
    MathTextParser("path").parse(" ".join(f"${element.quantity}$" for element in elements))


OPERANDS = st.sampled_from(["u", "d", "c+", "s-", "Rs", "u_V", "2*g"])
FORMULAS = st.recursive(
    OPERANDS,
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*/"), inner).map(lambda parts: "({}) {} ({})".format(*parts)),
        inner.map("-({})".format),
        inner.map("({})**2".format),
    ),
    max_leaves=5,
)


@given(FORMULAS)
def test_the_name_in_a_table_reads_back_as_the_same_flavour(text):
    element = flavour(text)
    again = flavour(element.name)
    np.testing.assert_allclose(evaluated([again]), evaluated([element]), rtol=1e-9)


def test_a_zero_denominator_gives_nan_in_that_member_only():
    partons = PARTONS | {5: b * (np.arange(5) != 2)[:, None]}
    (values,) = evaluated([flavour("c/b")], partons)
    assert np.isnan(values).all(axis=1).tolist() == np.isnan(values).any(axis=1).tolist() == [0, 0, 1, 0, 0]
    # The sum is not exactly zero in floating point.
    assert np.isnan(evaluated([flavour("g/(u + d + s - d - u - s)")])).all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("d/uu", "Unknown flavour 'uu'"), ("d/(u", "brackets"), ("u^2", "**"), ("2/1", "only numbers"), ("u[0]", "allow")],
)
def test_mistakes_are_refused_with_their_line(name, cause, run):
    status, printed = run(f"pdf: none\nflavours:\n  - g\n  - '{name}'\nactions_: [pdf_table]")
    assert status == 1
    assert re.search(f"card.yaml:4: .*{re.escape(cause)}", printed)


@pytest.mark.parametrize(
    ("basis", "expected"),
    [
        ("pdg", [g / 10, u - ub, d - db, s, ub, db, c]),
        ("CCBAR_ASYMM_FLAVOUR", [u, ub, d, db, s, sb, c, cb, g]),
        ("strange_fraction", [(s + sb) / (ub + db)]),
        (
            "POLARIZED_EVOL",
            [
                u + ub + d + db + s + sb,
                u + ub - d - db,
                u + ub + d + db - 2 * (s + sb),
                g,
                (2 * (u + ub + d + db) - s - sb) / 4,
            ],
        ),
    ],
)
def test_bases(basis, expected):
    np.testing.assert_allclose(evaluated(BASES[basis].flavours(BASES[basis].defaults.split())), expected)


def test_every_basis_works_and_names_of_several_bases_mix():
    synthetic.write_set("set")
    for name, basis in BASES.items():
        assert API.member_values(pdf="set", basis=name, npoints=2).shape[1] == len(basis.defaults.split())
    names = API.pdf_table(pdf="set", flavours=["u", "T3", "d/u"], npoints=1).flavour
    assert names.tolist() == ["u", "T3", "d/u"]
    assert API.pdf_table(pdf="set", basis="total_sea", flavours="S", npoints=1).flavour[0] == "sea"
    with pytest.raises(InputError, match="basis: flavour"):
        API.pdf_table(pdf="set", basis="evolution", flavours=["u"])


def test_correlations_take_formulas():
    numbers = range(1, 21)
    pair = [synthetic.write_fit("a", numbers, 1), synthetic.write_fit("b", numbers, 2)]
    points = {"xgrid": [0.1], "bootstrap_samples": 5}
    first, second = (API.member_values(pdf=fit, flavours=["d", "u", "s"], xgrid=[0.1])[1:, :, 0].T for fit in pair)
    same = API.s_correlation_table(pair=pair, flavours=["d/u", "u/t"], **points).rho
    np.testing.assert_allclose(same, [np.corrcoef(first[0] / first[1], second[0] / second[1])[0, 1], np.nan])
    crossed = API.f_correlation_table(pdf="a", flavour_pairs=["d/u", "u - 2*s"], xgrid=[0.1], bootstrap_samples=5).rho
    np.testing.assert_allclose(crossed, np.corrcoef(first[0] / first[1], first[1] - 2 * first[2])[0, 1])
