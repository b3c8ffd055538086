"""DGLAP evolution with hoppet (Salam and Rojo, arXiv:0804.3755).

hoppet keeps global state, prints, and stops the process on an error, so it runs in a process of its own.
"""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.coupling import scales_of_knots
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.interpolation import Layout, just_below, log_weights

CODES = (-6, -5, -4, -3, -2, -1, GLUON, 1, 2, 3, 4, 5, 6)
NEVER = 1e9  # in GeV: the threshold of a quark that is never active is above this
_FOLLOWING_POINTS = 400
# A coupling that runs more slowly than hoppet's needs its table to reach this much further.
_HEADROOM = 100.0


@dataclass(frozen=True)
class Theory:
    """QCD at `loops` loops, in the splitting functions and in the running from α_s = `alphas` at `alphas_scale`."""

    loops: int
    alphas: float
    alphas_scale: float
    masses: tuple[float, float, float]  # charm, bottom, top


def following_scales(target: Layout) -> Array:
    """The scales at which `evolve` takes the members' own couplings."""
    return np.geomspace(target.domain.qmin, target.domain.qmax, _FOLLOWING_POINTS)


def evolve(
    initial: Array, x: Array, target: Layout, theory: Theory, couplings: Array | None = None
) -> tuple[Array, Array]:
    """From x·f [member, CODES, x] at the target's first scale to [member, Q knot, flavour, x knot], and hoppet's α_s.

    `couplings` [member, following scale] are the members' own α_s, where that is not the theory's: it may have another
    value, or run at another order or with other flavours. Each member is then evolved as far as makes ∫α_s d ln Q its
    own. That is exact at one loop, and beyond it leaves a difference of the next order.
    """
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "evolved.npz")
        # -P keeps the current folder, which may hold someone else's files, off the import path.
        command = [sys.executable, "-P", "-m", __name__, str(result)]
        job = pickle.dumps((initial, x, target.x, target.q, target.codes, vars(theory), couplings))
        finished = subprocess.run(command, input=job, capture_output=True, check=False)
        if finished.returncode or not result.exists():
            said = (finished.stdout + finished.stderr).decode(errors="replace")[-400:]
            raise InputError(f"hoppet could not evolve the PDFs: {said.strip()}")
        with np.load(result) as arrays:
            return arrays["table"], arrays["alphas"]


def _prepare(smallest_x: float, start: float, end: float, theory: Theory) -> None:
    """Have hoppet tabulate the evolution from `start` to `end`."""
    import hoppet

    hoppet.SetPoleMassVFN(*theory.masses)
    # Steps of 0.1 in ln(1/x) and 0.025 in ln ln Q, with interpolation of the sixth order: hoppet's precise settings.
    hoppet.StartExtended(0.1 - np.log(smallest_x), 0.1, start, end, 0.025, theory.loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(theory.alphas, theory.alphas_scale, theory.loops, 1.0, start)


def _accumulated(scales: Array, couplings: Array) -> Array:
    """∫α_s d ln Q from the first scale to each, by the trapezoidal rule."""
    steps = np.diff(np.log(scales)) * (couplings[1:] + couplings[:-1]) / 2
    return np.append(0, np.cumsum(steps))


def _equivalent_scales(wanted: Array, target: Layout, couplings: Array) -> Array:
    """[member, scale]: where hoppet's ∫α_s d ln Q is what each member's is at the `wanted` scales."""
    import hoppet

    own_scales = following_scales(target)
    hoppet_scales = np.geomspace(own_scales[0], _HEADROOM * own_scales[-1], _FOLLOWING_POINTS)
    hoppet_integrals = _accumulated(hoppet_scales, np.array([hoppet.AlphaS(q) for q in hoppet_scales]))
    found = []
    for own in couplings:
        integrals = np.interp(np.log(wanted), np.log(own_scales), _accumulated(own_scales, own))
        found.append(np.exp(np.interp(integrals, hoppet_integrals, np.log(hoppet_scales))))
    return np.array(found)


def _prepare_to_follow(smallest_x: float, target: Layout, theory: Theory, couplings: Array) -> Array:
    """Prepare hoppet for members with their own `couplings`. Gives its scale for each [member, Q knot]."""
    start = target.domain.qmin
    end = target.domain.qmax
    knots = np.array(scales_of_knots(target.q.tolist()))
    _prepare(smallest_x, start, _HEADROOM * end, theory)

    # A threshold on the way moves to the scale that stands for it, and each knot stays on its own side.
    lowest = np.full(len(knots), start)
    highest = np.full(len(knots), np.inf)
    masses = list(theory.masses)
    for position, mass in enumerate(theory.masses):
        if start < mass < end:
            masses[position] = float(_equivalent_scales(np.array([mass]), target, couplings[:1])[0, 0])
            lowest[knots >= mass] = masses[position]
            highest[knots < mass] = np.minimum(highest[knots < mass], just_below(masses[position]))
            _prepare(smallest_x, start, _HEADROOM * end, replace(theory, masses=(masses[0], masses[1], masses[2])))
    return np.asarray(np.clip(_equivalent_scales(knots, target, couplings), lowest, highest))


def _evolve_here(
    initial: Array, x: Array, target: Layout, theory: Theory, couplings: Array | None
) -> tuple[Array, Array]:
    """`evolve`, in this process."""
    import hoppet

    knots = scales_of_knots(target.q.tolist())
    if couplings is None:
        _prepare(x[0], target.domain.qmin, target.domain.qmax, theory)
        scales_by_member = [knots] * len(initial)
    else:
        scales_by_member = _prepare_to_follow(x[0], target, theory, couplings).tolist()

    # hoppet asks for the PDFs at its own nodes in x. A first run notes which those are.
    nodes: list[float] = []

    def record(node: float, _: float) -> list[float]:
        nodes.append(node)
        return [0.0] * len(CODES)

    hoppet.CachedEvolve(record)
    weights = log_weights(x, np.clip(nodes, x[0], x[-1]))

    points = target.x.tolist()
    table = np.empty((len(initial), len(knots), len(points), len(CODES)))
    for member, (values, scales) in enumerate(zip(initial, scales_by_member, strict=True)):
        at_node = dict(zip(nodes, (weights @ values.T).tolist(), strict=True))
        hoppet.CachedEvolve(lambda node, _, at_node=at_node: at_node[node])
        table[member] = [[hoppet.Eval(point, q) for point in points] for q in scales]
    table[:, :, target.x >= 1] = 0
    columns = [CODES.index(code) for code in target.codes]
    return table[..., columns].swapaxes(2, 3), np.array([hoppet.AlphaS(q) for q in knots])


if __name__ == "__main__":
    given, given_x, knots_x, knots_q, codes, settings, own_couplings = pickle.load(sys.stdin.buffer)
    layout = Layout(knots_x, knots_q, codes)
    evolved, coupling = _evolve_here(given, given_x, layout, Theory(**settings), own_couplings)
    np.savez(sys.argv[1], table=evolved, alphas=coupling)
