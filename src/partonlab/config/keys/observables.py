"""Observables."""

from partonlab.config import specs
from partonlab.config.keys._shared import alone, only
from partonlab.config.observables import open_observable
from partonlab.engine.registry import Key

KEYS = {
    "observable": Key(
        "A PineAPPL grid or a table of predictions per member: `FILE` or `{id: FILE, label: …}`. Also "
        "`{tables: {SET: FILE, …}}`, and a luminosity, `{lumi_channel: gg, sqrts: 13000}`.",
        specs.observable_spec,
        bind=open_observable,
        alternatives={"observables": only("observables")},
    ),
    "observables": Key(
        "A list of observables.",
        specs.placed_list("observables", specs.observable_spec, 0),
        [],
        element="observable",
        alternatives={"observable": alone},
    ),
}
