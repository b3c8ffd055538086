"""Luminosities."""

from partonlab import limits
from partonlab.config.keys._shared import alone, only
from partonlab.engine.registry import Key
from partonlab.observables.luminosity import CHANNELS
from partonlab.parsers import choice, integer, list_of, number, optional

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
    "nbins_m": Key("The number of masses.", integer(2, limits.SCALES), 50),
    "mxmin": Key("The lowest mass in GeV. The default gives way to a set's range.", number(0), 10),
    "mxmax": Key("The highest mass; by default sqrts/3, within the sets' range.", optional(number(0)), None),
}
