"""The PDF4LHC combination: equal shares of each set (arXiv:2110.08274, Eqs. 16-20)."""

from collections.abc import Sequence

import numpy as np

from partonlab import limits
from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.base import listed
from partonlab.methods.combination import ACCEPT, Combination, Estimates, equal_weights, require_compatible
from partonlab.methods.compression.cmc import Cmc
from partonlab.methods.options import SEED, size_option
from partonlab.methods.sampling import DRAWS, WattThorne, are_matched, gaussian_recipe
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import Recipe
from partonlab.sets.fits.pairing import Pairing
from partonlab.statistics import combination

# The share of each set in PDF4LHC15, used when no input is a Monte Carlo set.
_HESSIAN_SHARE = 300
_FEWEST_TO_SELECT = 2  # replicas, for `cmc` to choose them


class Pdf4lhc(Combination):
    """The union of an equal share of each set. Hessian sets are sampled."""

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
        "draws": DRAWS,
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
        shares = [_draw(definition, position, share) for position in range(len(definition.sources))]
        replicas = sparse.block_diag([sparse.csr_array(each.matrix[1 : share + 1]) for each in shares], "csr")
        is_matched = [np.zeros(share, bool) if each.is_matched is None else each.is_matched for each in shares]
        return Recipe.of_replicas(replicas, is_matched=np.concatenate(is_matched))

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


def _draw(definition: Definition, position: int, share: int) -> Recipe:
    """That many replicas from one of the sets."""
    pdf = definition.sources[position]
    rng = definition.random(position)
    if pdf.kind != "replicas":
        options = {"size": share, "draws": definition["draws"], "seed": int(rng.integers(2**63))}
        sampling = Definition(pdf.name, WattThorne(), (pdf,), options)
        if not are_matched(sampling):
            return gaussian_recipe(sampling)
        # The union's variance is divided by its own size less one, not by the share's.
        return gaussian_recipe(sampling, np.sqrt((share - 1 / len(definition.sources)) / (share - 1)))
    if definition["draws"] == "matched" and _FEWEST_TO_SELECT <= share < pdf.errors.count <= limits.SELECTION_REPLICAS:
        options = Cmc().default_options() | {"size": share, "seed": definition["seed"], "extrapolate": False}
        return Cmc().build(Definition(f"the share of {pdf.name}", Cmc(), (pdf,), options)).recipe
    weights = pdf.errors.weights
    if weights is None:
        chosen = np.sort(rng.choice(pdf.errors.count, share, replace=False))
    else:
        # Systematic resampling: each replica appears as nearly in proportion to its weight as it can.
        levels = (np.arange(share) + rng.random()) / share
        chosen = np.searchsorted(np.cumsum(weights)[:-1], levels)
    return Recipe.selection(pdf, chosen + 1)
