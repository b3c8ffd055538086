"""The kinds of quantity, and how much each counts when a set is compressed."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto

from partonlab.arrays import Array


class Family(Enum):
    """The report gives errors for each of these. The value is the family's name in tables."""

    FLAVOURS = "flavours"
    COMBINATIONS = "combinations"
    LUMINOSITIES = "luminosities"
    SHAPES = "shapes"
    DIS = "dis"
    DRELL_YAN = "drell_yan"
    OBSERVABLES = "observables"

    @property
    def words(self) -> str:
        """What a sentence calls it."""
        longer = {
            Family.COMBINATIONS: "flavour combinations",
            Family.LUMINOSITIES: "LHC luminosities",
            Family.SHAPES: "LHC ratios and shapes",
            Family.DIS: "deep-inelastic scattering",
            Family.DRELL_YAN: "Drell-Yan at fixed targets and the Tevatron",
        }
        return longer.get(self, self.value)


@dataclass(frozen=True)
class Group:
    """Quantities of one kind. Together they have the weight `share` in an optimiser, however many they are."""

    name: str
    family: Family
    share: float


# The shares were chosen on real LHC predictions with several sets.
LOW_FLAVOURS = Group("flavours at a low scale", Family.FLAVOURS, 1.4)
FLAVOURS = Group("flavours", Family.FLAVOURS, 1.0)
COMBINATIONS = Group("combinations", Family.COMBINATIONS, 2.0)
IN_RAPIDITY = Group("luminosities in rapidity", Family.LUMINOSITIES, 1.5)
TOTALS = Group("luminosities", Family.LUMINOSITIES, 3.0)
RATIOS = Group("ratios of luminosities", Family.SHAPES, 0.5)
SHAPES = Group("shapes of luminosities", Family.SHAPES, 0.5)
JETS = Group("jets in rapidity", Family.LUMINOSITIES, 0.75)
# W and Z production are measured far better than anything else, so they count apart from the scan in mass.
BOSONS = Group("W and Z", Family.LUMINOSITIES, 1.0)
BOSON_SHAPES = Group("ratios and shapes of W and Z", Family.SHAPES, 2.0)
STRUCTURE_FUNCTIONS = Group("structure functions", Family.DIS, 1.5)
FIXED_TARGETS = Group("Drell-Yan on fixed targets", Family.DRELL_YAN, 0.5)
TEVATRON = Group("W and Z at the Tevatron", Family.DRELL_YAN, 0.15)
# About ten times all the others together.
OBSERVABLES = Group("observables", Family.OBSERVABLES, 136.0)


class Landmark(Enum):
    """The series that a report shows one by one."""

    GG = auto()  # total luminosities, against the mass
    GQ = auto()
    QQBAR = auto()  # with the couplings of the Z
    W_CHARGE_RATIO = auto()  # of the leptons, against their pseudorapidity


@dataclass(frozen=True)
class Series:
    """One quantity at several points."""

    group: Group
    name: str  # with any mathematics between dollars
    place: str  # says where a point is, once its coordinate is put in the braces
    coordinates: Array  # [point]
    values: Array  # [row, point], one row for each row of the PDFs that it was computed from
    # [point]: the size of the terms, if the quantity is a difference of them.
    magnitude: Array | None = None
    subject: Hashable = None  # by which it can be found again: a Landmark, or the scan that it is a flavour of
