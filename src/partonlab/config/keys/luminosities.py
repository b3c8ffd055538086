"""Luminosities."""

from partonlab import limits
from partonlab.config.keys._shared import alone, only
from partonlab.engine.registry import Key
from partonlab.observables.luminosity import CHANNELS
from partonlab.parsers import boolean, choice, integer, list_of, number, optional

_channel = choice(CHANNELS)

KEYS = {
    "lumi_channel": Key(f"One of {', '.join(CHANNELS)}.", _channel, fallbacks={"lumi_channels": only("lumi_channels")}),
    "lumi_channels": Key(
        "A list of them, to loop over.",
        list_of("lumi_channels", _channel),
        element="lumi_channel",
        fallbacks={"lumi_channel": alone},
    ),
    "sqrts": Key("The collider's energy in GeV.", number(0), 13000),
    "y_cut": Key("The largest rapidity in a luminosity.", optional(number(0)), None),
    "nbins_m": Key("The number of masses; by default 100 in a map.", integer(2, limits.SCALES), 50),
    "mxmin": Key("The lowest mass in GeV. If it is not given, it rises to what the sets cover.", number(0), 10),
    "mxmax": Key(
        "The highest mass; by default sqrts/3, or sqrts in a map, or else the sets' highest Q.",
        optional(number(0)),
        None,
    ),
    "y_lim": Key("The largest rapidity in a map.", number(0, 50), 5),
    "nbins_y": Key("The number of rapidities in a map, from 0 to `y_lim`.", integer(2, limits.SCALES), 50),
    "display_negative": Key("Mark in red where a map is negative.", boolean, True),
}
