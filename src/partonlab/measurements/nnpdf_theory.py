"""The prediction for one of NNPDF's data sets, from the grids, the operation and the factors in its metadata."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from partonlab import formulas
from partonlab.arrays import Array
from partonlab.bins import Bins
from partonlab.errors import InputError, Mistakes
from partonlab.files import InputFiles
from partonlab.observables.adjusted import Adjusted
from partonlab.observables.base import Observable
from partonlab.observables.formula import FUNCTIONS, FormulaObservable
from partonlab.observables.pineappl_grid import PineapplGrid

# The factors that nnpdf-data ships: normalisations, and the charm mass in dimuon production. They are no higher orders.
_C_FACTORS = ("NRM", "MAS")


def _operation(name: str, operands: list[str], data_set: str) -> str:
    """As a formula. validphys's convolution.py defines them."""
    half = len(operands) // 2
    if name in ("NULL", "ADD", "SMT"):
        return " + ".join(operands)
    if name in ("RATIO", "SMN", "COM"):
        return f"({' + '.join(operands[:half])})/({' + '.join(operands[half:])})"
    if name == "ASY":
        return "({0} - {1})/({0} + {1})".format(*operands)
    raise InputError(f"{data_set} has the operation {name}, which partonlab lacks. Give its `observable`.")


def _c_factors(grid: str) -> dict[str, Array]:
    """By their kind. A file has its description between lines of stars, and then a value and an error for each bin."""
    import nnpdf_data

    paths = {kind: Path(nnpdf_data.__file__).with_name("cfactors") / f"CF_{kind}_{grid}.dat" for kind in _C_FACTORS}
    texts = {kind: path.read_text().rpartition("****")[2] for kind, path in paths.items() if path.is_file()}
    return {kind: np.array(text.split()[::2], dtype=float) for kind, text in texts.items()}


def theory_of(metadata: Any, open_file: Callable[[str], InputFiles], orders: str) -> tuple[Observable, Array, str]:
    """The observable, its bin for each point of the data (−1 where it has none), and a sentence on how it is made."""
    theory = metadata.theory
    if theory is None:
        raise InputError(f"nnpdf-data names no grids for {metadata.name}. Give its `observable`.")
    names = list(dict.fromkeys(name for operand in theory.FK_tables for name in operand))
    missing = Mistakes()
    grids = {}
    for name in names:
        with missing.noted():
            grids[name] = PineapplGrid(open_file(f"{name}.pineappl.lz4"), orders)
    missing.raise_any()

    parts = {}
    kinds: set[str] = set()
    for name, grid in grids.items():
        c_factors = _c_factors(name)
        if any(len(each) != len(grid.bins) for each in c_factors.values()):
            raise InputError(f"{name} has {len(grid.bins)} bins, which its C-factors in nnpdf-data do not match.")
        factors = theory.conversion_factor * (theory.normalization or {}).get(name, 1)
        # The grids' own edges need not agree with one another, so they are only counted.
        numbered = Bins.numbered(len(grid.bins), "", {})
        parts[f"g{names.index(name)}"] = Adjusted(grid, factors * np.prod([*c_factors.values()], axis=0), bins=numbered)
        kinds |= c_factors.keys()
    operands = [f"join({', '.join(f'g{names.index(name)}' for name in operand)})" for operand in theory.FK_tables]
    formula = formulas.parse(_operation(theory.operation, operands, metadata.name), parts, FUNCTIONS)
    observable = FormulaObservable(formula, parts, metadata.name, None).labelled(metadata.name)

    has_bin = []  # a shift skips that many points before a grid
    for name in theory.FK_tables[0]:
        has_bin += [False] * (theory.shifts or {}).get(name, 0) + [True] * len(grids[name].bins)
    if len(has_bin) > metadata.ndata:
        raise InputError(f"{metadata.name} has {metadata.ndata} points, but its grids have {len(has_bin)} bins.")
    is_predicted = np.pad(has_bin, (0, metadata.ndata - len(has_bin)))
    clauses = [f"Its prediction is from {', '.join(names)}"]
    clauses += [f"by the operation {theory.operation}"] if theory.operation != "NULL" else []
    clauses += [f"with each times {theory.conversion_factor:g}"] if theory.conversion_factor != 1 else []
    clauses += [f"with the C-factors {' and '.join(sorted(kinds))}"] if kinds else []
    return observable, np.where(is_predicted, np.cumsum(is_predicted) - 1, -1), f"{', '.join(clauses)}."
