"""Bases, under validphys's names. A basis is the list of flavours that is used when a runcard gives none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from partonlab.errors import InputError
from partonlab.sets.flavours import EVOLUTION_ELEMENTS, QUARKS, Flavour, flavour, named


@dataclass(frozen=True)
class Basis:
    name: str
    defaults: str  # its flavours, with spaces between them
    own_names: Mapping[str, Flavour] = field(default_factory=dict)  # spellings that mean something else in it

    def flavours(self, names: Sequence[str]) -> tuple[Flavour, ...]:
        """The flavours with these names, which may be of any basis, unless they are plainly meant for another."""
        elements = tuple(flavour(name, self.own_names) for name in names)
        if self.name == "flavour":
            self._refuse_only(elements, EVOLUTION_ELEMENTS, "evolution")
        if self.name == "evolution":
            self._refuse_only(elements, QUARKS, "flavour")
        return elements

    def _refuse_only(self, elements: Sequence[Flavour], foreign: Mapping[str, Flavour], other: str) -> None:
        """A list that holds nothing but elements of the other basis would appear under the wrong heading."""
        if all(element in foreign.values() for element in elements):
            raise InputError(f"'{elements[0].name}' is not in the {self.name} basis. Set `basis: {other}`.")


def _polarised_names() -> dict[str, Flavour]:
    """The flavours of a polarised set. Its singlet has the three light quarks, and its V only u and d."""
    names = {}
    for name in ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "cbar", "u_V", "d_V", "T3", "T8", "V3"):
        names[name.lower()] = named(name, rf"\Delta {flavour(name).tex}", name)
    names["gluon"] = names["g"]
    names["v"] = named("V", r"\Delta V", "u_V + d_V")
    names |= dict.fromkeys(("sigma", "singlet", "sng"), named("Sigma", r"\Delta\Sigma", "uplus + dplus + splus"))
    names["sigma_t8"] = named("sigma_t8", r"(\Delta\Sigma+\Delta T_8)/4", "(uplus + dplus)/2 - splus/4")
    return names


POLARISED_NAMES = _polarised_names()
_ALL = [
    Basis("flavour", "sbar ubar dbar g d u s c"),
    Basis("evolution", "Sigma V T3 V3 T8 V8 T15 g"),
    Basis("pdg", "g/10 u_V d_V s ubar dbar c"),
    # The bases in which NNPDF's fits are parametrised.
    Basis("CCBAR_ASYMM", "Sigma V T3 V3 T8 V8 T15 g V15"),
    Basis("CCBAR_ASYMM_FLAVOUR", "u ubar d dbar s sbar c cbar g"),
    Basis("PDF4LHC20", "Sigma g V V3 T3 T8"),
    Basis("LUX", "Sigma V T3 V3 T8 V8 T15 V15 g photon"),
    Basis("LUX_FLAVOUR", "u ubar d dbar s sbar c cbar g photon"),
    Basis("LUX_FLAVOURPC", "u ubar d dbar s sbar g photon"),
    Basis("FLAVOURPC", "u ubar d dbar s sbar g"),
    Basis("NN31IC", "Sigma g V V3 V8 T3 T8 c+"),
    Basis("NN31PC", "Sigma g V V3 V8 T3 T8"),
    Basis("FK_BASIS", "photon Sigma g V V3 V8 V15 V24 V35 T3 T8 T15 T24 T35"),
    Basis("POLARIZED_EVOL", "Sigma T3 T8 g sigma_t8", POLARISED_NAMES),
    Basis("POLARIZED_EVOL_CMP", "Sigma T3 T8 V V3 g sigma_t8", POLARISED_NAMES),
    Basis("POLARIZED_FLAVOURPC", "u ubar d dbar s sbar c cbar g", POLARISED_NAMES),
    Basis("pdg_pol", "g u_V d_V s ubar dbar c", POLARISED_NAMES),
    # validphys makes each function of flavours a basis with one element.
    Basis("u_valence", "u_V"),
    Basis("d_valence", "d_V"),
    Basis("total_sea", "sea", {"s": flavour("sea")}),
    Basis("ud_ratio", "u/d"),
    Basis("du_ratio", "d/u"),
    Basis("dbarubar_ratio", "dbar/ubar"),
    Basis("uplus", "u+"),
    Basis("dplus", "d+"),
    Basis("splus", "s+"),
    Basis("cplus", "c+"),
    Basis("cminus", "c-"),
    Basis("giso", "g"),
    Basis("strange_fraction", "Rs"),
]
BASES = {basis.name: basis for basis in _ALL}
OTHER_SPELLINGS = {"flavor": "flavour", "evol": "evolution"}
