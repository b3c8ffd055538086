"""validphys's conversions between Monte Carlo and Hessian sets."""

from typing import Any

from partonlab import limits, parsers
from partonlab.config.definitions import fraction, seed_value
from partonlab.engine.registry import Key
from partonlab.parsers import integer, optional
from partonlab.sets.lhapdf.writing import check_set_name


def _set_name(value: Any) -> str:
    return check_set_name(parsers.text(value))


KEYS = {
    "Neig": Key("The number of eigenvectors that mc2hessian makes.", integer(1, limits.MEMBERS)),
    "mc2hname": Key("The name of its set; by default PDF_hessian_NEIG.", optional(_set_name), None),
    "xminlin": Key("Where its x grid turns from logarithmic to linear.", fraction, 0.1),
    "nplog": Key("The number of its logarithmic points, from `xmin`.", integer(1, limits.SCALES), 50),
    "nplin": Key("The number of its linear points, up to `xmax`.", integer(1, limits.SCALES), 50),
    "installgrid": Key(
        "Accepted from validphys's runcards, but a set is only ever written under the output folder.",
        parsers.boolean,
        False,
    ),
    "mc_pdf_name": Key("The name of the set that write_hessian_to_mc_watt_thorne makes.", _set_name),
    "num_members": Key("Its number of replicas.", integer(2, limits.MEMBERS)),
    "watt_thorne_rnd_seed": Key("The seed of its random numbers.", seed_value, 1),
}
