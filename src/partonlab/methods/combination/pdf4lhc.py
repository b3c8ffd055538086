"""The PDF4LHC combination: equal random shares of each set (arXiv:2110.08274, Eqs. 16-20)."""

import numpy as np

from partonlab.errors import InputError
from partonlab.methods.combination.criteria import require_compatible
from partonlab.methods.sampling.base import sampled_set
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import Definition, LinearSet, Recipe

# The share of each set in PDF4LHC15, used when no input is a Monte Carlo set.
_HESSIAN_SHARE = 300


def union_set(definition: Definition) -> PdfSet:
    sources, size = definition.sources, definition["size"]
    require_compatible(sources, definition["accept"])
    for pdf in sources:
        pdf.require_uncertainty()
    if size is not None and size % len(sources):
        lower = size - size % len(sources)
        raise InputError(
            f"size: {size} cannot be shared equally among {len(sources)} sets. Use {lower + len(sources)}"
            + (f" or {lower}." if lower else ".")
        )
    if all(pdf.size is not None or pdf.kind != "replicas" for pdf in sources):
        size = _share(definition) * len(sources)
    return LinearSet(definition, "replicas", size, _recipe)


def _share(definition: Definition) -> int:
    counts = [(pdf, pdf.size or pdf.errors.count) for pdf in definition.sources if pdf.kind == "replicas"]
    if (size := definition["size"]) is None:
        return min((count for _, count in counts), default=_HESSIAN_SHARE)
    share: int = size // len(definition.sources)
    for pdf, count in counts:
        if count < share and pdf.errors.weights is None:
            raise InputError(f"size: {size} needs {share} replicas of each set, but {pdf.name} has {count}.")
    return share


def _recipe(definition: Definition) -> Recipe:
    from scipy import sparse

    share, parts = _share(definition), []
    for position, pdf in enumerate(definition.sources):
        rng = definition.random(position)
        if pdf.kind != "replicas":
            options = {"size": share, "seed": int(rng.integers(2**63))}
            sample = sampled_set(Definition(pdf.name, "sample", "watt_thorne", (pdf,), options))
            parts.append(sample.recipe.matrix[1:])
            continue
        if pdf.errors.weights is None:
            chosen = np.sort(rng.choice(pdf.errors.count, share, replace=False))
        else:
            # Systematic resampling: each replica appears as nearly in proportion to its weight as it can.
            chosen = np.searchsorted(np.cumsum(pdf.errors.weights)[:-1], (np.arange(share) + rng.random()) / share)
        parts.append(Recipe.selection(pdf, chosen + 1).matrix[1:])
    return Recipe.of_replicas(sparse.block_diag([sparse.csr_array(part) for part in parts], "csr"))
