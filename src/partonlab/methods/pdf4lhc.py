"""The PDF4LHC combination: equal random shares of each set (arXiv:2110.08274, Eqs. 16-20)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import listed
from partonlab.methods.combination import ACCEPT, Combination, Estimates, equal_weights, require_compatible
from partonlab.methods.options import SEED, size_option
from partonlab.methods.sampling import WattThorne
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import Recipe
from partonlab.sets.fits.pairing import Pairing
from partonlab.statistics import combination

# The share of each set in PDF4LHC15, used when no input is a Monte Carlo set.
_HESSIAN_SHARE = 300


class Pdf4lhc(Combination):
    """The union of an equal, random share of each set. Hessian sets are sampled."""

    name = "pdf4lhc"
    title = "random shares"
    revision = 2  # the draws for a Hessian set depend on its values
    traits = Traits(
        kind="replicas",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "size": size_option(
            "The number of replicas. By default each set gives as many as the smallest Monte Carlo input has, "
            "or 300 if there is none.",
            None,
        ),
        "accept": ACCEPT,
        "seed": SEED,
    }

    def describe(self, definition: Definition) -> str:
        return f"A PDF4LHC-style combination of {listed(definition.sources)}, with an equal share of each"

    def checked(self, definition: Definition) -> Definition:
        require_compatible(definition.sources, definition["accept"])
        for pdf in definition.sources:
            pdf.require_uncertainty()
        size = definition["size"]
        inputs = len(definition.sources)
        if size is not None and size % inputs:
            lower = size - size % inputs
            choices = f"{lower + inputs} or {lower}" if lower else f"{inputs}"
            raise InputError(f"size: {size} cannot be shared equally among {inputs} sets. Use {choices}.")
        return definition

    def known_size(self, definition: Definition) -> int | None:
        if any(pdf.kind == "replicas" and pdf.size is None for pdf in definition.sources):
            return super().known_size(definition)
        return _share(definition) * len(definition.sources)

    def recipe(self, definition: Definition) -> Recipe:
        from scipy import sparse

        share = _share(definition)
        blocks = [
            sparse.csr_array(_draw(pdf, share, definition.random(position)))
            for position, pdf in enumerate(definition.sources)
        ]
        return Recipe.of_replicas(sparse.block_diag(blocks, "csr"))

    def estimates(self, sets: Sequence[PdfSet], values: Sequence[Array], pairing: Pairing | None) -> Estimates:
        return {self.name: union_sigma(sets, values)}

    def input_weights(self, values: Sequence[Array], pairing: Pairing | None) -> Array:
        return equal_weights(values)


def union_sigma(sources: Sequence[PdfSet], values: Sequence[Array]) -> tuple[Array, Array]:
    """The mean and σ of the PDF4LHC combination (Eq. 20), from every member [member, …] of each source."""
    centrals = np.array([pdf.errors.central(own) for pdf, own in zip(sources, values, strict=True)])
    sigmas = np.array([pdf.errors.sigma(own) for pdf, own in zip(sources, values, strict=True)])
    return combination.union_moments(centrals, sigmas)


def _share(definition: Definition) -> int:
    """The number of replicas that each set gives."""
    counts = [(pdf, pdf.size or pdf.errors.count) for pdf in definition.sources if pdf.kind == "replicas"]
    size = definition["size"]
    if size is None:
        largest = min((count for _, count in counts), default=_HESSIAN_SHARE)
        total = largest * len(definition.sources)
        if total > limits.MEMBERS:
            raise InputError(
                f"The union would have {total:,} replicas, over the limit of {limits.MEMBERS:,}. Give a lower `size`."
            )
        return largest
    share: int = size // len(definition.sources)
    for pdf, count in counts:
        if count < share and not pdf.is_weighted:
            raise InputError(f"size: {size} needs {share} replicas of each set, but {pdf.name} has {count}.")
    return share


def _draw(pdf: PdfSet, share: int, rng: np.random.Generator) -> Any:
    """[replica, member of `pdf`]: the matrix that takes `share` replicas from one set."""
    if pdf.kind != "replicas":
        sampling = WattThorne()
        options = {"size": share, "seed": int(rng.integers(2**63))}
        return sampling.build(Definition(pdf.name, sampling, (pdf,), options)).recipe.matrix[1 : share + 1]
    weights = pdf.errors.weights
    if weights is None:
        chosen = np.sort(rng.choice(pdf.errors.count, share, replace=False))
    else:
        # Systematic resampling: each replica appears as nearly in proportion to its weight as it can.
        levels = (np.arange(share) + rng.random()) / share
        chosen = np.searchsorted(np.cumsum(weights)[:-1], levels)
    return Recipe.selection(pdf, chosen + 1).matrix[1:]
