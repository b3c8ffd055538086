"""Whether a set has members enough for some data.

Precise data tell apart more directions of the PDFs than a small set has. What it lacks then counts as known exactly.
The share of its directions that the data fix shows this, without the set's prior. The limits come from closure tests.
"""

from partonlab.arrays import Array
from partonlab.observables.base import Observable
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.origin import VALID_FOR_KEY, reduced_origin
from partonlab.statistics import gaussian

# Beyond this share, a reduced set's σ after an update is over 10% too small, and its p-values are too low.
_OF_A_REDUCTION = 0.3
# Beyond this, replicas reject a true model at 5% more than twice as often as they should. Their updates are corrected.
_OF_REPLICAS = 0.15


def _is_within(observable: Observable, valid: list[str], attribute: str) -> bool:
    are_parts_within = bool(observable.parts) and all(_is_within(part, valid, attribute) for part in observable.parts)
    return getattr(observable, attribute) in valid or are_parts_within


def outside_its_observables(pdf: PdfSet, observable: Observable) -> str | None:
    """A clause, if the set is a specialised one, or is made from one, that was not made for this observable."""
    for part in pdf.ancestry():
        if isinstance(part, DerivedSet) and part.definition.method.is_specialised:
            own = part.definition["observables"]
            labels = [each.label for each in own]
            is_within = _is_within(observable, [each.fingerprint for each in own], "fingerprint")
        else:
            labels = list(map(str, part.info.get(VALID_FOR_KEY, ())))
            is_within = not labels or _is_within(observable, labels, "label")
        if not is_within:
            return f"{part.name} is valid only for {'; '.join(labels)}, and not for {observable.label}"
    return None


def _too_few(pdf: PdfSet, size: int, share: float, predictions: Array, covariance: Array) -> str | None:
    fixed = gaussian.directions_fixed(pdf.errors.deviations(predictions), covariance)
    return (
        f"the data would fix {fixed:.3g} of its {size} directions, over {share:.0%}" if fixed > share * size else None
    )


def too_few_eigenvectors(pdf: PdfSet, predictions: Array, covariance: Array) -> str | None:
    """A clause, if the set is a reduction whose `predictions` [member, point] these data see beyond."""
    reduced = reduced_origin(pdf)
    shortfall = reduced and _too_few(pdf, reduced.errors.count, _OF_A_REDUCTION, predictions, covariance)
    return f"{reduced.name} is a reduced set, and {shortfall}" if reduced and shortfall else None


def too_few_replicas(pdf: PdfSet, predictions: Array, covariance: Array) -> str | None:
    """The same for a Monte Carlo set, whose replicas are then too few for a p-value."""
    size = round(pdf.errors.effective_count)
    shortfall = _too_few(pdf, size, _OF_REPLICAS, predictions, covariance) if pdf.errors.is_monte_carlo else None
    return f"{pdf.name} has too few replicas: {shortfall}" if shortfall else None
