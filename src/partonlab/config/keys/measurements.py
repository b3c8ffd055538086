"""Measurements, and the keys of an experimental analysis."""

from partonlab import parsers
from partonlab.config import specs
from partonlab.config.keys._shared import alone, only
from partonlab.config.measurements import measurement_spec, open_measurement
from partonlab.engine.registry import Key

KEYS = {
    "measurement": Key(
        "Data and their prediction, `{data: …, observable: …}`. The data are a HEPData table, a CSV file or the name "
        "of one of NNPDF's data sets. It also takes `label`, `column`, `correlated`, `uncorrelated`, `ignore`, "
        "`correlation`, `covariance`, `variant` and `check_edges`; see docs/analysis.md.",
        measurement_spec,
        bind=open_measurement,
        alternatives={"measurements": only("measurements")},
    ),
    "measurements": Key(
        "A list of measurements.",
        specs.placed_list("measurements", measurement_spec, 0),
        [],
        element="measurement",
        alternatives={"measurement": alone},
    ),
    "tolerance": Key(
        "The largest relative error that nuisance parameters may leave in the σ of a bin or of a ratio of bins.",
        parsers.number(0, 0.99),
        0.05,
    ),
    "expand_sources": Key(
        "Give `coefficients_table` over the members of the sets on disk, through any sets derived in between.",
        parsers.boolean,
        False,
    ),
}
