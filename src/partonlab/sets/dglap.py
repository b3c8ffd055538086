"""DGLAP evolution with hoppet (Salam and Rojo, arXiv:0804.3755).

hoppet keeps global state, prints, and stops the process on an error, so it runs in a process of its own.
"""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.interpolation import log_weights
from partonlab.sets.lhapdf.layout import Layout

CODES = (-6, -5, -4, -3, -2, -1, GLUON, 1, 2, 3, 4, 5, 6)


@dataclass(frozen=True)
class Theory:
    loops: int
    alphas: float
    alphas_scale: float
    masses: tuple[float, float, float]  # charm, bottom, top


def evolve(initial: Array, x: Array, target: Layout, theory: Theory) -> tuple[Array, Array]:
    """From x·f [member, CODES, x] at the target's first scale to [member, Q knot, flavour, x knot], and α_s."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "evolved.npz")
        # -P keeps the current folder, which may hold someone else's files, off the import path.
        command = [sys.executable, "-P", "-m", __name__, str(result)]
        job = pickle.dumps((initial, x, target.x, target.q, target.codes, vars(theory)))
        finished = subprocess.run(command, input=job, capture_output=True, check=False)
        if finished.returncode or not result.exists():
            said = (finished.stdout + finished.stderr).decode(errors="replace")[-400:]
            raise InputError(f"hoppet could not evolve the PDFs: {said.strip()}")
        with np.load(result) as arrays:
            return arrays["table"], arrays["alphas"]


def _evolve_here(initial: Array, x: Array, target: Layout, theory: Theory) -> tuple[Array, Array]:
    import hoppet

    start, end = target.domain.qmin, target.domain.qmax
    hoppet.SetPoleMassVFN(*theory.masses)
    hoppet.StartExtended(0.1 - np.log(x[0]), 0.1, start, end, 0.025, theory.loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(theory.alphas, theory.alphas_scale, theory.loops, 1.0, start)
    nodes: list[float] = []

    def record(node: float, _: float) -> list[float]:
        nodes.append(node)
        return [0.0] * len(CODES)

    hoppet.CachedEvolve(record)
    weights = log_weights(x, np.clip(nodes, x[0], x[-1]))
    scales, points = scales_of_knots(target.q.tolist()), target.x.tolist()
    table = np.empty((len(initial), len(scales), len(points), len(CODES)))
    for member, values in enumerate(initial):
        at_node = dict(zip(nodes, (weights @ values.T).tolist(), strict=True))
        hoppet.CachedEvolve(lambda node, _, at_node=at_node: at_node[node])
        table[member] = [[hoppet.Eval(point, q) for point in points] for q in scales]
    table[:, :, target.x >= 1] = 0
    columns = [CODES.index(code) for code in target.codes]
    return table[..., columns].swapaxes(2, 3), np.array([hoppet.AlphaS(q) for q in scales])


if __name__ == "__main__":
    given, given_x, knots_x, knots_q, codes, settings = pickle.load(sys.stdin.buffer)
    evolved, coupling = _evolve_here(given, given_x, Layout(knots_x, knots_q, codes), Theory(**settings))
    np.savez(sys.argv[1], table=evolved, alphas=coupling)
