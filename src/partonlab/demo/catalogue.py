"""The toy fits on offer. Archives name them, so a toy never changes: a better one gets a new name."""

from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

NOMINAL_ALPHAS = 0.118  # at M_Z. The made-up data have it, whatever a fit assumes


@dataclass(frozen=True)
class Methodology:
    name: str
    features: int  # for each flavour
    roughness: float  # of the features, in ln x
    restlessness: float  # the size of the random starting point, which the data only partly overrule


EFFICIENT = Methodology("efficient", 16, 0.45, 1.0)
BASIC = Methodology("basic", 16, 0.7, 4.0)


@dataclass(frozen=True)
class ToyFit:
    description: str
    methodology: Methodology
    nnseed: int
    preprocessing_seed: int
    data_seed: int = 1
    replicas: int = 200
    alphas: float = NOMINAL_ALPHAS


FITS = {
    "demo_a": ToyFit("the efficient methodology", EFFICIENT, 1, 1),
    "demo_b": ToyFit("a refit of demo_a", EFFICIENT, 2, 2),
    "demo_basic_a": ToyFit("the less efficient methodology", BASIC, 3, 3),
    "demo_basic_b": ToyFit("a refit of demo_basic_a", BASIC, 4, 4),
    "demo_same_preprocessing": ToyFit("a refit of demo_a with its preprocessing exponents", EFFICIENT, 5, 1),
    "demo_other_architecture": ToyFit(
        "demo_a with a wider network", replace(EFFICIENT, name="wide", features=24), 6, 6
    ),
    "demo_other_data": ToyFit("demo_a on other data replicas", EFFICIENT, 7, 7, data_seed=2),
} | {
    f"demo_refit_{number}": ToyFit("a small refit of demo_a", EFFICIENT, 10 + number, 10 + number, replicas=60)
    for number in range(1, 11)
}
FITS |= {
    f"{name}_as_0{1000 * alphas:.0f}": replace(
        FITS[name], description=f"{name} at alpha_s(MZ) = {alphas}", alphas=alphas
    )
    for name in ("demo_a", "demo_basic_a")
    for alphas in (0.117, 0.119)
}
# How many replicas of each toy fail the vetoes, which lets a runcard be checked without fitting it.
VETOED = {
    "demo_a": 6, "demo_b": 4, "demo_basic_a": 4, "demo_basic_b": 5, "demo_same_preprocessing": 4,
    "demo_other_architecture": 4, "demo_other_data": 5,
    "demo_refit_1": 1, "demo_refit_2": 2, "demo_refit_3": 1, "demo_refit_4": 1, "demo_refit_5": 2,
    "demo_refit_6": 2, "demo_refit_7": 2, "demo_refit_8": 1, "demo_refit_9": 2, "demo_refit_10": 2,
    "demo_a_as_0117": 7, "demo_a_as_0119": 5, "demo_basic_a_as_0117": 6, "demo_basic_a_as_0119": 4,
}  # fmt: skip


def folder_of(name: str) -> Path:
    return platformdirs.user_cache_path("partonlab") / "demo" / name
