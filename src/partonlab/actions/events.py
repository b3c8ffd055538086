"""Weights for events that were generated with another set."""

from typing import Any

import numpy as np

from partonlab import parsers
from partonlab.actions._context import open_set
from partonlab.actions._specs import set_spec
from partonlab.arrays import Array
from partonlab.engine.registry import Key
from partonlab.errors import InputError
from partonlab.files import in_threads
from partonlab.parsers import BadValue
from partonlab.sets.base import PdfSet
from partonlab.sets.scattered import Evaluation, pdg_codes, runs_of

_COLUMNS = ("id1", "id2", "x1", "x2", "Q")


def _events(value: Any) -> Array:
    """[column, event]."""
    try:
        return np.array([np.asarray(value[name], float) for name in _COLUMNS]).reshape(len(_COLUMNS), -1)
    except (KeyError, IndexError, TypeError, ValueError):
        raise BadValue(f"a table with the columns {', '.join(_COLUMNS)}, all numbers") from None


KEYS = {
    "events": Key("A DataFrame, or a mapping of columns: id1, id2, x1, x2, and Q in GeV.", _events),
    "generated_with": Key("The set whose member 0 the events were generated with.", set_spec, bind=open_set),
    "alphas_power": Key("The power of α_s(Q) in the events' cross section.", parsers.integer(0, 10), 0),
}


def _require_inside(pdf: PdfSet, events: Array, extrapolate: bool) -> None:
    _, _, x1, x2, q = events
    domain = pdf.domain
    is_inside = (np.minimum(x1, x2) > 0) & (np.maximum(x1, x2) <= 1) & (q > 0) & np.isfinite(q)
    if not extrapolate:
        is_inside &= domain.holds_x(x1) & domain.holds_x(x2) & (q >= domain.qmin) & (q <= domain.qmax)
    if not is_inside.all():
        row = is_inside.argmin()
        raise InputError(
            f"The event in row {row}, counted from 0, has x = {x1[row]:g} and {x2[row]:g} and Q = {q[row]:g} GeV, but "
            f"{pdf.name} covers x = {domain.xmin:g} to {domain.xmax:g} and Q = {domain.qmin:g} to {domain.qmax:g} GeV.",
            "events",
        )


def event_weights(pdf: PdfSet, generated_with: PdfSet, events: Array, alphas_power: int, extrapolate: bool) -> Array:
    """From Python, the array [member, event] of f₁·f₂·α_sⁿ with each member, over that with `generated_with`."""
    sets = {each.fingerprint: each for each in (pdf, generated_with)}
    for each in sets.values():
        _require_inside(each, events, extrapolate)
    codes = pdg_codes(events[:2])
    evaluations = {key: Evaluation(each, np.unique(codes).tolist()) for key, each in sets.items()}
    weights = np.empty((events.shape[1], pdf.members))

    def fill(run: slice) -> None:
        x1, x2, q = events[2:, run]
        products = {}
        for key, evaluation in evaluations.items():
            products[key] = evaluation.at(codes[0, run], x1, q, extrapolate)
            products[key] *= evaluation.at(codes[1, run], x2, q, extrapolate)
            if alphas_power:
                products[key] *= sets[key].alphas(q.tolist()).T ** alphas_power
        nominal = products[generated_with.fingerprint][:, :1]
        if not nominal.all():
            row = run.start + np.abs(nominal).argmin()
            raise InputError(f"{generated_with.name} is zero for the event in row {row}, so it cannot have made it.")
        weights[run] = products[pdf.fingerprint] / nominal

    in_threads(fill, runs_of(len(weights), max(each.members for each in sets.values())))
    return weights.T
