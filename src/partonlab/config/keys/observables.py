"""Observables."""

from partonlab.config import specs
from partonlab.config.keys._shared import alone, only
from partonlab.config.observables import open_observable
from partonlab.engine.registry import Key

KEYS = {
    "observable": Key(
        "A PineAPPL grid or a table of predictions per member: `FILE` or `{id: FILE, label: …}`. Also "
        "`{tables: {SET: FILE, …}}`; a luminosity, `{lumi_channel: gg, sqrts: 13000}`; a formula of others, "
        "`{formula: (p - m)/(p + m), of: {p: FILE, m: FILE}}`; and from Python an array or a DataFrame.",
        specs.observable_spec,
        bind=open_observable,
        alternatives={"observables": only("observables")},
    ),
    "observables": Key(
        "A list of observables.",
        specs.observables_spec,
        [],
        element="observable",
        alternatives={"observable": alone},
    ),
}
