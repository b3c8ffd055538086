"""Pairs of fits, and their correlations."""

from typing import Any

from partonlab import limits, parsers
from partonlab.config import specs
from partonlab.config.context import context_of, open_group
from partonlab.config.definitions import set_spec
from partonlab.config.keys._shared import alone, only
from partonlab.engine.registry import Key
from partonlab.engine.scope import Scope
from partonlab.observables.kinematics import read_kinematics
from partonlab.parsers import integer, list_of, number
from partonlab.sets.flavours import flavour

_pair = specs.group_parser(set_spec, 2)
_refits = specs.group_parser(set_spec, 100)


def _flavour_pairs(value: Any) -> list[Any]:
    """A list of pairs of flavours; `[u, d]` is one pair."""
    is_flat = parsers.is_list(value) and not any(map(parsers.is_list, value))
    pair = list_of("flavour_pairs", flavour, 2, 2)
    return list(list_of("flavour_pairs", pair)([value] if is_flat else value))


def _open_kinematics(file: str, scope: Scope) -> Any:
    return read_kinematics(context_of(scope).finder.open_file(file))


KEYS = {
    "pair": Key(
        "Two fits to the same data replicas: `[A, B]` or `{fits: [A, B], label: …, pairing: …}`.",
        _pair,
        bind=open_group,
        alternatives={"pairs": only("pairs")},
    ),
    "pairs": Key(
        "A list of pairs; a lone `pair` serves too.",
        specs.groups_parser("pairs", _pair),
        element="pair",
        alternatives={"pair": alone},
    ),
    "pairing": Key(
        "verified: by data replica, with proof that the fits shared their pseudodata. On your word: replica_id (the "
        "same without proof) or member (by position).",
        specs.pairing_mode,
        "verified",
    ),
    "methodology": Key(
        "Two or more fits, written like a pair, that you declare to be refits of one methodology.",
        _refits,
        bind=open_group,
    ),
    "methodologies": Key(
        "A list of them. Without it, those `pairs` that are refits of one methodology.",
        specs.groups_parser("methodologies", _refits),
        element="methodology",
        alternatives={"methodology": alone},
    ),
    "Q0_scan": Key(
        "The scales at which a correlation is repeated. Those of the default that a set lacks are left out.",
        list_of("Q0_scan", number(0), 1, limits.SCALES),
        [1.7, 3, 10, 30, 100],
    ),
    "flavour_pairs": Key("The two flavours of each cross- and F-correlation.", _flavour_pairs, [["u", "d"]]),
    "matrix_size": Key(
        "The most rows of a heat map; the x grid is thinned to fit.", integer(2, limits.MATRIX_SIDE), 120
    ),
    "bootstrap_samples": Key("The number of resamples.", integer(2, limits.RESAMPLES), 200),
    "permutations": Key("The number of random pairings in the permutation test.", integer(1, limits.RESAMPLES), 999),
    "kinematics": Key(
        "A table with the columns dataset, x and Q2. For the toy fits, their own data by default.",
        parsers.text,
        None,
        bind=_open_kinematics,
    ),
}
