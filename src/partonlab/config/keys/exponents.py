"""Exponents at small and large x."""

from partonlab.config.definitions import fraction
from partonlab.engine.registry import Key

KEYS = {
    "x_alpha": Key("The x at which the asymptotic α is tabulated, or the set's lowest if not given.", fraction, 1e-6),
    "x_beta": Key("The end of the x grid at whose last point the asymptotic β is tabulated.", fraction, 0.9),
    "x1_alpha": Key("The smaller x that sets the next range of α, or the set's lowest if not given.", fraction, 1e-6),
    "x2_alpha": Key("The larger x that sets it.", fraction, 1e-3),
    "x1_beta": Key("The smaller x that sets the next range of β.", fraction, 0.65),
    "x2_beta": Key("The larger x that sets it.", fraction, 0.95),
}
