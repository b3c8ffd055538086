"""Leading-order stand-ins for the experiments that PDFs are fitted to: HERA, fixed targets and the Tevatron.

As in `collider`, constant factors are left out. `partons` gives x·f [row, point] for each code, and a neutron is a
proton with u and d exchanged.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.methods.compression import families
from partonlab.methods.compression.collider import PHOTON_COUPLINGS, Z_COUPLINGS, Collision
from partonlab.methods.compression.families import Series
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.interpolation import Domain

_HERA_S = 318.0**2  # in GeV²
_LEAST_W2 = 12.5  # in GeV²: the usual cut, below which higher twists matter
_LARGEST_X = 0.8
_GLUON_IN_FL = 0.04  # F_L ≈ 0.12 α_s x·g at small x
_CABIBBO = 0.05  # sin²θ_C
_NEUTRON = {1: 2, 2: 1, -1: -2, -2: -1}
_TEVATRON_ABOVE = 1000.0  # in GeV


@dataclass(frozen=True)
class Scattering:
    """Deep-inelastic scattering at one scale."""

    q: float
    xs: tuple[float, ...]

    @staticmethod
    def among(x: Array, q: float) -> "Scattering":
        """At those of `x` that experiments reach and fits use."""
        is_measured = (x >= q**2 / _HERA_S) & (x <= _LARGEST_X) & (q**2 * (1 - x) / x > _LEAST_W2)
        return Scattering(q, tuple(x[is_measured].tolist()))

    @property
    def x(self) -> Array:
        return np.array(self.xs)


def collision_within(sqrts: float, mass: float, box: Domain, steps: int) -> Collision | None:
    """With the rapidities that keep both x inside `box` and below what is measured; None if there are none."""
    central_x = mass / sqrts
    reach = min(math.log(min(box.xmax, _LARGEST_X) / central_x), math.log(central_x / box.xmin))
    return Collision(sqrts, mass, mass, reach, steps, is_boson=False) if reach > 0 and box.holds_q(mass) else None


def _with_zeros(partons: Mapping[int, Array]) -> Mapping[int, Array]:
    zero = np.zeros_like(next(iter(partons.values())))
    return defaultdict(lambda: zero, partons)


def _neutron(f: Mapping[int, Array]) -> Mapping[int, Array]:
    return _with_zeros({_NEUTRON.get(code, code): values for code, values in f.items()})


def _f2(f: Mapping[int, Array]) -> Array:
    """Σ e²(q + q̄)."""
    return np.asarray(sum((1 if code % 2 else 4) / 9 * (f[code] + f[-code]) for code in range(1, 6)))


def structure_functions(where: Scattering, partons: Mapping[int, Array]) -> Iterator[Series]:
    """Neutral and charged currents, and the charm that neutrinos make."""
    f = _with_zeros(partons)
    proton = _f2(f)
    neutron = _f2(_neutron(f))
    y = np.minimum(where.q**2 / (_HERA_S * where.x), 1)  # at HERA
    found = {
        "$F_2^p$": proton,
        "$F_2^p - F_L$": proton - _GLUON_IN_FL * f[GLUON],
        "$F_2^d$": proton + neutron,
        "$F_2^n/F_2^p$": ratio(neutron, proton),
        "$F_2^c$": f[4] + f[-4],
        "$xF_3$": f[2] - f[-2] + f[1] - f[-1],
        "the $e^-p$ charged current": f[2] + f[4] + (1 - y) ** 2 * (f[-1] + f[-3]),
        "the $e^+p$ charged current": f[-2] + f[-4] + (1 - y) ** 2 * (f[1] + f[3]),
        "charm from neutrinos": f[3] + _CABIBBO * (f[2] + f[1]) / 2,
        "charm from antineutrinos": f[-3] + _CABIBBO * (f[-2] + f[-1]) / 2,
    }
    place = f"$x$ = {{}}, $Q$ = {where.q:g} GeV"
    size = np.abs(proton[0])  # beside which a σ may be only rounding, as that of charm is at its threshold
    for name, values in found.items():
        magnitude = None if name == "$F_2^n/F_2^p$" else size
        yield Series(families.STRUCTURE_FUNCTIONS, name, place, where.x, values, magnitude)


def _drell_yan(a: Mapping[int, Array], b: Mapping[int, Array]) -> dict[str, Array]:
    """The luminosity of each boson, by its TeX, with the quark from either hadron."""

    def pairs(quark: int, antiquark: int) -> Array:
        return np.asarray(a[quark] * b[antiquark] + a[antiquark] * b[quark])

    up_type = pairs(2, -2) + pairs(4, -4)
    down_type = pairs(1, -1) + pairs(3, -3)
    return {
        "W^+": pairs(2, -1) + pairs(4, -3),
        "W^-": pairs(1, -2) + pairs(3, -4),
        "Z": Z_COUPLINGS[0] * up_type + Z_COUPLINGS[1] * down_type,
        r"\gamma^*": PHOTON_COUPLINGS[0] * up_type + PHOTON_COUPLINGS[1] * down_type,
    }


def vector_bosons(collision: Collision, partons: Mapping[int, Array]) -> Iterator[Series]:
    """Against rapidity: lepton pairs on fixed protons and deuterons, or W and Z in pp̄ at the Tevatron."""
    beam = _with_zeros(partons)
    target = _with_zeros({code: values[:, ::-1] for code, values in partons.items()})
    if collision.sqrts < _TEVATRON_ABOVE:
        on_proton = _drell_yan(beam, target)[r"\gamma^*"]
        on_neutron = _drell_yan(beam, _neutron(target))[r"\gamma^*"]
        group = families.FIXED_TARGETS
        found = {"$pp$": on_proton, "$pd$": on_proton + on_neutron, "$pn/pp$": ratio(on_neutron, on_proton)}
    else:
        bosons = _drell_yan(beam, _with_zeros({-code: values for code, values in target.items()}))
        group = families.TEVATRON
        found = {f"${name}$": bosons[name] for name in ("W^+", "Z")}  # W⁻ at y is W⁺ at −y
        found["$W^+/W^-$"] = ratio(bosons["W^+"], bosons["W^-"])
        found["the shape of $Z$"] = ratio(bosons["Z"], bosons["Z"].sum(axis=1, keepdims=True))
    for name, values in found.items():
        yield Series(group, f"{name} in Drell-Yan", f"$y$ = {{}}, {collision}", collision.rapidities, values)
