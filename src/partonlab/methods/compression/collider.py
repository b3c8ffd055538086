"""Leading-order stand-ins for what a hadron collider measures: luminosities, their ratios and their shapes.

A system of mass M at rapidity y takes the fractions x₁,₂ = (M/√s)·exp(±y) of the beams. Its luminosity is a sum of
products x₁f(x₁)·x₂f′(x₂). Constant factors are left out, since only errors in units of σ matter here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.methods.compression import families
from partonlab.methods.compression.families import Landmark, Series
from partonlab.sets.flavours import GLUON, PHOTON

_CABIBBO = 0.05  # sin²θ_C
# The squared couplings of up-type and of down-type quarks: v² + a² to the Z, and the charge to the photon.
Z_COUPLINGS = (0.29, 0.37)
PHOTON_COUPLINGS = (4 / 9, 1 / 9)
_QUARK_COLOUR = 4 / 9  # how strongly a quark scatters into jets, beside a gluon
_QUARKS_TO_TOPS = 2.0  # roughly σ(qq̄ → tt̄)/σ(gg → tt̄) near the threshold

CENTRAL = 2.5  # the largest rapidity in ATLAS's and CMS's trackers
_FORWARD = (2.0, 4.5)  # the range of LHCb
# Beyond this x a luminosity is too small to measure. It still counts in sums over rapidity.
_LARGEST_X = 0.85
# A lepton of over 25 GeV in transverse momentum lies within this pseudorapidity of its W.
_LEPTON_REACH = 1.05
_LEPTON_BIN = 0.25

_JETS = "jj"
_BOSON_CHANNELS = ("W^+", "W^-", "Z")
_RATIOS = (("W^+", "W^-"), ("Z", "W^+"), ("Z", "W^-"), ("sg", r"\bar{s}g"), ("ub", "db"))
_SHAPED_CHANNELS = (*_BOSON_CHANNELS, _JETS, "gg", "gq", "qq", "sg")
_LANDMARKS = {"gg": Landmark.GG, "gq": Landmark.GQ, "Z": Landmark.QQBAR}
_T_CHANNELS = ("qq", "ub", "db")  # vector-boson fusion and single tops


@dataclass(frozen=True)
class Collision:
    """A mass at a collider, at rapidities in the middles of `steps` equal steps on either side of zero."""

    sqrts: float
    mass: float
    q: float  # the scale of the PDFs
    reach: float  # the largest rapidity
    steps: int
    is_boson: bool  # it stands for W and Z production; otherwise it is one of a scan in mass

    @property
    def rapidities(self) -> Array:
        return np.asarray((np.arange(-self.steps, self.steps) + 0.5) * self.reach / self.steps)

    @property
    def x(self) -> Array:
        """x₁ at each rapidity. Reversed, it is x₂."""
        return np.asarray(self.mass / self.sqrts * np.exp(self.rapidities))

    def __str__(self) -> str:
        energy = f"{self.sqrts / 1000:g} TeV" if self.sqrts >= 1000 else f"{self.sqrts:g} GeV"
        return rf"$M$ = {self.mass:.0f} GeV, $\sqrt{{s}}$ = {energy}"


def _channels(partons: Mapping[int, Array], alphas: Array) -> dict[str, Array]:
    """[row, rapidity] for each channel, by its TeX, with the first parton of each pair taken from the first beam.

    `partons` gives x·f [row, rapidity] for each code. One that it lacks is zero. `alphas` is [row]: the members
    of a combined set may differ in it, which is then much of the uncertainty of jets and top pairs.
    """
    zero = np.zeros_like(next(iter(partons.values())))
    f: Mapping[int, Array] = defaultdict(lambda: zero, partons)
    quarks = np.sum([zero, *(values for code, values in partons.items() if abs(code) <= 6)], axis=0)

    def pair(first: Array, second: Array) -> Array:
        return np.asarray(first * second[:, ::-1])

    def mixed(code: int, partner: int) -> Array:
        return np.asarray((1 - _CABIBBO) * f[code] + _CABIBBO * f[partner])

    up_type = pair(f[2], f[-2]) + pair(f[4], f[-4])
    down_type = pair(f[1], f[-1]) + pair(f[3], f[-3]) + pair(f[5], f[-5])
    scatterers = f[GLUON] + _QUARK_COLOUR * quarks
    top_pairs = pair(f[GLUON], f[GLUON]) / 2 + _QUARKS_TO_TOPS * (up_type + down_type)
    return {
        _JETS: alphas[:, None] ** 2 * pair(scatterers, scatterers),
        r"t\bar{t}": alphas[:, None] ** 2 * top_pairs,
        "gg": pair(f[GLUON], f[GLUON]),
        "gq": pair(quarks, f[GLUON]),
        "qq": pair(quarks, quarks),
        "W^+": pair(f[2], mixed(-1, -3)) + pair(f[4], mixed(-3, -1)),
        "W^-": pair(mixed(1, 3), f[-2]) + pair(mixed(3, 1), f[-4]),
        "Z": Z_COUPLINGS[0] * up_type + Z_COUPLINGS[1] * down_type,
        r"\gamma^*": PHOTON_COUPLINGS[0] * up_type + PHOTON_COUPLINGS[1] * down_type,
        "sg": pair(mixed(3, 1), f[GLUON]),
        r"\bar{s}g": pair(mixed(-3, -1), f[GLUON]),
        "cg": pair(f[4] + f[-4], f[GLUON]),
        "bg": pair(f[5] + f[-5], f[GLUON]),
        "ub": pair(f[2] + f[-1], f[5]),
        "db": pair(f[1] + f[-2], f[5]),
        r"\gamma\gamma": pair(f[PHOTON], f[PHOTON]),
    }


def _normalised(values: Array, window: Array) -> Array:
    """`values` [row, point] over their sum in the `window` [point]."""
    return ratio(values, values[:, window].sum(axis=1, keepdims=True))


def _leptons(collision: Collision, channels: Mapping[str, Array]) -> Iterator[Series]:
    """The rates, shapes and charge ratio of the leptons from W decays, in pseudorapidity.

    A lepton at η* from its W has the weight (1 ∓ cos θ)² d cos θ, with cos θ = tanh η* along the quark's direction
    and the upper sign for W⁺.
    """
    eta = np.arange(_LEPTON_BIN / 2, min(_FORWARD[1], collision.reach + _LEPTON_BIN), _LEPTON_BIN)
    step = collision.reach / collision.steps
    spectra = {}
    for name, sign in (("W^+", -1), ("W^-", 1)):
        decay = np.zeros((2 * collision.steps, len(eta)))  # [rapidity of the W, η]
        for side in (eta, -eta):  # the quark may come from either beam
            offset = side - collision.rapidities[:, None]
            accepted = np.clip((_LEPTON_REACH - np.abs(offset)) / step + 0.5, 0, 1)  # the share of the step
            decay += accepted * (1 + sign * np.tanh(offset)) ** 2 / np.cosh(offset) ** 2
        spectra[name] = channels[name] @ decay

    place = rf"$\eta$ = {{}}, {collision}"
    for name, spectrum in spectra.items():
        yield Series(families.BOSONS, f"the rate of ${name}$ leptons", place, eta, spectrum)
        for window in (eta < CENTRAL, eta > _FORWARD[0]):
            shape = _normalised(spectrum, window)[:, window]
            yield Series(families.BOSON_SHAPES, f"the shape of ${name}$ leptons", place, eta[window], shape)
    charge_ratio = ratio(spectra["W^+"], spectra["W^-"])
    name = "the charge ratio of $W$ leptons"
    yield Series(families.BOSON_SHAPES, name, place, eta, charge_ratio, subject=Landmark.W_CHARGE_RATIO)


def at_one_mass(
    collision: Collision, partons: Mapping[int, Array], alphas: Array
) -> tuple[list[Series], dict[str, Array]]:
    """The quantities at one mass, and each channel's integral over rapidity [row].

    The PDFs are as in `_channels`.
    """
    channels = _channels(partons, alphas)
    if collision.is_boson:
        channels = {name: channels[name] for name in _BOSON_CHANNELS}
    positive = slice(collision.steps, None)
    y = collision.rapidities[positive]
    # Either beam may give the first parton, so a luminosity is symmetric in y.
    in_rapidity = {name: (values + values[:, ::-1])[:, positive] for name, values in channels.items()}
    step = collision.reach / collision.steps
    totals = {name: values.sum(axis=1) * step for name, values in in_rapidity.items()}

    # Neighbouring rapidities say much the same, so only every other one is a quantity.
    shown = np.flatnonzero((collision.x[positive] <= _LARGEST_X) & (y <= _FORWARD[1]))[::2]
    place = f"$y$ = {{}}, {collision}"
    luminosities, ratios, shapes = (
        (families.BOSONS, families.BOSON_SHAPES, families.BOSON_SHAPES)
        if collision.is_boson
        else (families.IN_RAPIDITY, families.RATIOS, families.SHAPES)
    )

    found = []
    for name, values in in_rapidity.items():
        group = families.JETS if name == _JETS else luminosities
        found.append(Series(group, f"the ${name}$ luminosity", place, y[shown], values[:, shown]))
        if name in _SHAPED_CHANNELS:
            shape = _normalised(values, y < CENTRAL)[:, shown]
            found.append(Series(shapes, f"the shape of the ${name}$ luminosity", place, y[shown], shape))
    for above, below in _RATIOS:
        if above in in_rapidity:
            values = ratio(in_rapidity[above][:, shown], in_rapidity[below][:, shown])
            found.append(Series(ratios, f"the ratio ${above}/{below}$", place, y[shown], values))
    # How often the Z follows its quark, which is what dilutes the forward-backward asymmetry.
    following = ratio(channels["Z"][:, positive], in_rapidity["Z"])[:, shown]
    found.append(Series(shapes, "the dilution of $A_{FB}$", place, y[shown], following))
    if collision.is_boson:
        found += _leptons(collision, channels)
    return found, totals


def over_masses(sqrts: float, masses: Array, totals: Mapping[str, Array]) -> Iterator[Series]:
    """The quantities of a scan in mass, from each channel's integral over rapidity [row, mass]."""
    place = rf"$M$ = {{}} GeV, $\sqrt{{s}}$ = {sqrts / 1000:g} TeV"
    for name, values in totals.items():
        yield Series(
            families.TOTALS, f"the total ${name}$ luminosity", place, masses, values, subject=_LANDMARKS.get(name)
        )
        if name in _SHAPED_CHANNELS:
            fall = ratio(values[:, 1:], values[:, :-1])
            yield Series(families.SHAPES, f"the fall with mass of the ${name}$ luminosity", place, masses[1:], fall)
        if name in _T_CHANNELS:
            # Such a cross section hardly falls with the mass, so all masses above its threshold add up.
            above = np.cumsum(values[:, ::-1], axis=1)[:, ::-1]
            yield Series(families.TOTALS, f"the ${name}$ luminosity above a threshold", place, masses, above)
    for first, second in _RATIOS:
        values = ratio(totals[first], totals[second])
        yield Series(families.RATIOS, f"the ratio of totals ${first}/{second}$", place, masses, values)
