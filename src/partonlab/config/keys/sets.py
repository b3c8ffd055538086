"""Sets."""

from collections.abc import Sequence
from typing import Any

from partonlab import parsers
from partonlab.config import specs
from partonlab.config.context import open_set
from partonlab.config.definitions import named_sets, set_spec
from partonlab.config.keys._shared import alone, only, same
from partonlab.engine.registry import Key
from partonlab.parsers import choice


def _fits_of(groups: Sequence[specs.GroupSpec]) -> list[specs.SetSpec]:
    distinct: dict[Any, specs.SetSpec] = {}
    for fit in (fit for group in groups for fit in group.fits):
        distinct.setdefault(fit.target, fit)
    return list(distinct.values())


def _set_list(name: str) -> parsers.Parser:
    return specs.placed_list(name, set_spec)


KEYS = {
    "pdf": Key(
        "A set: an LHAPDF name, a set's folder, an n3fit fit folder, a name from `sets`, or a derived set written in "
        "place. `{id: …, label: …}` labels it.",
        set_spec,
        bind=open_set,
        alternatives={"fit": same},
        fallbacks={"pdfs": only("pdfs"), "fits": only("fits")},
    ),
    "pdfs": Key(
        "A list of sets. Without it: `fits`, a lone `pdf`, or the fits in `pairs`.",
        _set_list("pdfs"),
        element="pdf",
        alternatives={"fits": list},
        fallbacks={"pdf": alone, "fit": alone, "pair": lambda pair: _fits_of([pair]), "pairs": _fits_of},
    ),
    "fit": Key("The same as `pdf`.", set_spec, bind=open_set),
    "fits": Key("The same as `pdfs`.", _set_list("fits"), element="fit"),
    "sets": Key(
        "Named derived sets, usable wherever a set is. See `partonlab --help sets`.", named_sets, top_level_only=True
    ),
    "backend": Key("numpy, or lhapdf to evaluate through the LHAPDF library.", choice(["numpy", "lhapdf"]), "numpy"),
}
