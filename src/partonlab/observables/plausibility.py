"""Whether a table of predictions can be the members of its set. Only mistakes that the table itself shows are found.

The thresholds leave room for real tables, whose tails can be heavy where the PDFs are poorly known.
"""

from collections.abc import Callable, Collection

import numpy as np

from partonlab.arrays import Array, ratio
from partonlab.errors import InputError
from partonlab.statistics.uncertainty import ErrorModel

# Member 0 of some Monte Carlo sets is a replica and not their mean, so it may lie a few σ out.
_FARTHEST_NOMINAL = 5
# A Hessian set's members step away from member 0 to either side. So a step that they have in common is a mistake if it
# is larger than their scatter, and has less than this chance by Student's t.
_CHANCE = 1e-5
# One replica is wild if it lies this many of the others' σ out, in a bin that they know to better than this share.
_WILD = 20
_WELL_KNOWN = 0.1
_FEWEST_OTHERS = 10


def _empty_row(errors: ErrorModel, values: Array) -> str | None:
    is_empty = ~values.any(axis=1)
    if not is_empty.any() or is_empty.mean() > 0.5:
        return None
    return f"the row of member {is_empty.argmax()} is all zeros, as if its job had failed"


def _is_off_centre(errors: ErrorModel, values: Array) -> Array:
    """[bin]: whether the members lie around another value than member 0."""
    from scipy.special import stdtrit

    steps = errors.core(values) - values[0]
    common = np.abs(steps.mean(axis=0))
    scatter = steps.std(axis=0, ddof=1)
    by_chance = -stdtrit(errors.count - 1, _CHANCE / 2) / np.sqrt(errors.count)
    least = _FARTHEST_NOMINAL if errors.is_monte_carlo else 1
    return np.asarray(common > max(least, by_chance) * scatter + 1e-9 * np.abs(values[0]))


def _other_nominal(errors: ErrorModel, values: Array) -> str | None:
    varies = np.ptp(values, axis=0) > 0
    if errors.count < 3 or not varies.any() or _is_off_centre(errors, values)[varies].mean() <= 0.5:
        return None
    centre = errors.core(values).mean(axis=0)[varies]
    nominal = values[0, varies]
    factor = np.median(np.nan_to_num(ratio(centre, nominal)))
    if np.allclose(centre, 1, atol=0.1) and not np.allclose(nominal, 1, atol=0.1):
        cause = "the members were divided by the nominal, and row 0 was not"
    elif 0.7 < factor < 1.4:
        cause = "row 0 is the nominal of another set"
    else:
        cause = "the weights have another normalisation than the nominal"
    return f"its members lie around {factor:.3g} times row 0, far outside their own spread, as if {cause}"


def _wild_replica(errors: ErrorModel, values: Array) -> str | None:
    if not errors.is_monte_carlo or errors.count <= _FEWEST_OTHERS:
        return None
    replicas = errors.core(values)
    farthest = np.abs(replicas - np.median(replicas, axis=0)).argmax(axis=0)  # [bin]
    is_other = np.arange(len(replicas))[:, None] != farthest
    mean = replicas.mean(axis=0, where=is_other)
    sigma = replicas.std(axis=0, ddof=1, where=is_other)
    distances = np.nan_to_num(ratio(np.abs(replicas[farthest, np.arange(len(mean))] - mean), sigma))
    # Where σ is only the rounding of the file's digits, any replica that differs lies far out.
    distances[(sigma > _WELL_KNOWN * np.abs(mean)) | (sigma < 1e-5 * np.abs(mean))] = 0
    worst = distances.argmax()
    if distances[worst] < _WILD:
        return None
    return f"in bin {worst + 1}, member {farthest[worst] + 1} lies {distances[worst]:.0f}σ from all the other replicas"


# By the word with which a runcard accepts it.
MISTAKES: dict[str, Callable[[ErrorModel, Array], str | None]] = {
    "zeros": _empty_row,
    "nominal": _other_nominal,
    "outlier": _wild_replica,
}


def require_plausible(values: Array, errors: ErrorModel, accepted: Collection[str], subject: str) -> None:
    """`values` is [member, bin]. `subject` begins the message."""
    for word, find in MISTAKES.items():
        mistake = None if word in accepted or not errors.is_defined else find(errors, values)
        if mistake:
            raise InputError(
                f"{subject}: {mistake}. If that is meant, add `accept: [{', '.join([*accepted, word])}]` to the "
                "observable, as in {id: FILE, accept: …}.",
                "observable",
            )
