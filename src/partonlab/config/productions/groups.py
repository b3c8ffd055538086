"""Sets that are taken together: refits, and the inputs of combinations."""

from dataclasses import replace

from partonlab import parsers
from partonlab.config.context import context_of
from partonlab.config.productions.comparisons import compared_sets
from partonlab.engine.registry import reads
from partonlab.engine.scope import Scope
from partonlab.errors import InputError
from partonlab.methods.base import COMBINE
from partonlab.methods.combination.base import Combination
from partonlab.methods.combination.blue import require_enough_replicas
from partonlab.methods.combination.criteria import require_compatible
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.fits.pairing import Pairing

_MOST_PAIRS_ALL_COMPARED = 10


@reads("pairs", "methodologies")
def refits(scope: Scope) -> list[Pairing]:
    """The groups of refits whose variance is split: `methodologies`, or else those `pairs` that are refits.

    To list fits under `methodologies` is to declare them one methodology, whatever their settings.
    """
    if not scope.has("methodologies"):
        if not scope.has("pairs"):
            raise InputError(
                "Splitting a variance takes two fits to the same data replicas: give `pairs` or `methodologies`."
            )
        return [pair for pair in scope["pairs"] if pair.why_not_refits() is None]
    groups = [replace(group, is_declared_refits=not group.has_one_methodology()) for group in scope["methodologies"]]
    for group in groups:
        reason = group.why_not_refits()
        if group.mode == "verified" and reason:
            raise InputError(
                f"{group.label} are not independent refits of one methodology: {reason}. What they share would be "
                "counted as data-driven. Refit one without it, or take their S-correlation as a pair.",
                "methodologies",
            )
    return groups


def comparable_pairs(pairs: list[Pairing]) -> list[tuple[Pairing, Pairing]]:
    """Every two pairs that were fitted to the same data replicas.

    Of more pairs than a table can compare two by two, each goes with the first that shares its data replicas.
    """
    found = []
    leaders: list[Pairing] = []
    for position, pair in enumerate(pairs):
        earlier = pairs[:position] if len(pairs) <= _MOST_PAIRS_ALL_COMPARED else leaders
        partners = [other for other in earlier if other.shares_data_replicas_with(pair)]
        found += [(other, pair) for other in partners]
        if not partners:
            leaders.append(pair)
    return found


def combination(pdf: PdfSet) -> DerivedSet:
    """`pdf`, which must be made with `combine`."""
    if not isinstance(pdf, DerivedSet) or pdf.definition.method.operation != COMBINE:
        raise InputError(f"This action needs a set made with `combine`, and {pdf.name} is not one.", "pdf")
    return pdf


def correlated_combination(combination: DerivedSet) -> DerivedSet:
    """That combination, whose method must pair the replicas of its inputs."""
    if not combination.traits.is_correlated:
        raise InputError(
            f"This action needs `method: average` or `method: blue`, and {combination.name} is a union.",
            "pdf",
        )
    if combination.size is not None:
        require_enough_replicas(Pairing(combination.sources, combination.definition["pairing"], combination.name))
    return combination


def combination_methods(scope: Scope, methods: list[str]) -> list[Combination]:
    """Those that the runcard's `methods` name, in the registry's order."""
    offered = context_of(scope).methods.of(COMBINE)
    names = {parsers.parse("methods", parsers.choice(offered), name) for name in methods}
    return [method for name, method in offered.items() if name in names and isinstance(method, Combination)]


def combined_pairing(
    pdfs: list[PdfSet], combination_methods: list[Combination], pairing: str, accept: list[str]
) -> Pairing | None:
    """For combinations of predictions; None when no method that pairs replicas is asked for."""
    compared_sets(pdfs, 0)
    require_compatible(pdfs, accept)
    correlated = [method for method in combination_methods if method.traits.is_correlated]
    if not correlated:
        return None
    paired = Pairing.checked(pdfs, pairing)
    if not any(pdf.sources for pdf in pdfs):  # the replicas of a derived set may take a search to know
        for method in correlated:
            method.require_pairing(paired)
    return paired
