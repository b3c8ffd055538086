"""The default SetDesc: what a set is and what its members are, in plain sentences."""

from partonlab.sets.base import PdfSet
from partonlab.sets.derived import DerivedSet
from partonlab.sets.theory import alphas_at_z, perturbative_order

_ORDERS = {0: "LO", 1: "NLO", 2: "NNLO", 3: "N3LO"}
# First words that lose their capital within a sentence. Others, such as the name of a set, keep it.
_OPENINGS = ("A", "An", "The", "Made")
TOY_SENTENCE = "Made from toy fits; not for physics."


def description(pdf: PdfSet) -> str:
    """A copy keeps its source's. A derived set says how it was made, step by step."""
    if not isinstance(pdf, DerivedSet):
        return str(pdf.info.get("SetDesc", pdf.name))
    last, *earlier = [step for step in pdf.ancestry() if isinstance(step, DerivedSet)]
    sentences = [f"{_what(last)}."]
    for step in earlier:
        first_word, _, rest = _what(step).partition(" ")
        what = f"{first_word.lower()} {rest}" if first_word in _OPENINGS else _what(step)
        sentences.append(f"Here {step.definition.name} is {what}.")
    return " ".join([*dict.fromkeys(sentences), *_theory(pdf), _members(pdf)])


def _what(step: DerivedSet) -> str:
    return step.definition.method.describe(step.definition)


def _fitted_couplings(pdf: PdfSet) -> set[float]:
    """α_s(M_Z) of the sets on disk that give `pdf` its core members."""
    if pdf.sources:
        sources = pdf.sources[:1] if pdf.variations else pdf.sources
        return {coupling for source in sources for coupling in _fitted_couplings(source)}
    coupling = alphas_at_z(pdf)
    return set() if coupling is None else {round(coupling, 4)}


def _theory(pdf: PdfSet) -> list[str]:
    """A sentence on the order and α_s, as far as they are known."""
    facts = []
    order = perturbative_order(pdf)
    if order in _ORDERS:
        facts.append(f"is at {_ORDERS[order]}")
    known = sorted(_fitted_couplings(pdf))
    if len(known) == 1:
        facts.append(f"has alpha_s(MZ) = {known[0]:g}")
    elif known:
        facts.append(f"mixes alpha_s(MZ) from {known[0]:g} to {known[-1]:g}")
    return [f"It {' and '.join(facts)}."] if facts else []


def _span(first: int, last: int, noun: str) -> str:
    """Such as "members 1-30 are eigenvectors"."""
    return f"member {first} is its one {noun}" if first == last else f"members {first}-{last} are {noun}s"


def _members(pdf: PdfSet) -> str:
    """What each member is."""
    errors = pdf.errors
    if errors.is_monte_carlo:
        weighted = "" if errors.weights is None else "weighted "
        parts = [f"Member 0 is the {weighted}mean", _span(1, errors.count, f"{weighted}Monte Carlo replica")]
    else:
        noun = "symmetric eigenvector" if errors.kind == "symmhessian" else "paired error member"
        parts = ["Member 0 is the central value", f"{_span(1, errors.count, noun)} at 68% CL"]
    if errors.variations:
        varied = "alpha_s" if errors.variations == ("as",) else "parameter"
        parts.append(_span(errors.count + 1, pdf.members - 1, f"{varied} variation"))
    return f"{'; '.join(parts)}."
