"""A META-style set (after arXiv:1401.0013): eigenvectors in one functional form at 8 GeV, evolved upwards.

The directions are found as for mc2h. The members of that linear reduction are fitted in the form of `meta_form.py`,
and evolved with as many flavours as the prior has, each with its own α_s.
"""

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.methods.compression import meta_form, sample
from partonlab.methods.compression.base import FAVOURED, HessianReduction
from partonlab.methods.compression.fitting import hessian_directions
from partonlab.methods.compression.meta_set import SCALE, MetaSet, PositiveMetaSet
from partonlab.methods.compression.positive_centre import POSITIVE, CentreShift
from partonlab.methods.options import SEED, size_option
from partonlab.methods.searches import Outcome
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet
from partonlab.sets.flavours import PHOTON, flavour
from partonlab.sets.theory import perturbative_order


class Meta(HessianReduction):
    """Symmetric eigenvectors of one functional form at 8 GeV, evolved upwards."""

    name = "meta"
    revision = 2
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=False,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {"size": size_option("The number of eigenvectors.", 30), "positive": POSITIVE, **FAVOURED, "seed": SEED}

    def size_range(self, prior: PdfSet) -> tuple[int, int]:
        fewest, most = super().size_range(prior)
        return fewest, min(most, meta_form.PARAMETERS)

    def checked(self, definition: Definition) -> Definition:
        (prior,) = definition.sources
        prior.require_partons("META")
        if not prior.domain.qmin <= SCALE < prior.domain.qmax:
            raise InputError(f"META starts at {SCALE:g} GeV and evolves upwards, which {prior.name} does not cover.")
        if perturbative_order(prior) not in (0, 1, 2):
            raise InputError(f"META evolves at LO, NLO or NNLO, and the OrderQCD of {prior.name} is none of those.")
        return super().checked(definition)

    def search(self, definition: Definition) -> Outcome:
        # The form has no photon, so no direction is spent on it.
        partons = [each for each in sample.partons(definition.sources[0]) if each != flavour(PHOTON)]
        return {"directions": hessian_directions(definition.changed(flavours=partons), default_scale=SCALE)}

    def build(self, definition: Definition) -> DerivedSet:  # type: ignore[override]
        # It is the evolved centre that must be positive, so that comes last.
        linear = super().build(definition.changed(positive=False))
        linear.fingerprint = digest(linear.fingerprint, "before the form")
        plain = MetaSet(linear.definition, linear)
        return PositiveMetaSet(linear.definition.changed(positive=True), plain) if definition["positive"] else plain

    def centre_shift(self, pdf: DerivedSet) -> CentreShift | None:
        return pdf.shift if isinstance(pdf, PositiveMetaSet) else None

    def directions(self, pdf: DerivedSet) -> Array | None:
        return super().directions(pdf.linear) if isinstance(pdf, MetaSet) else None

    def describe(self, definition: Definition) -> str:
        return f"A META-style symmetric Hessian set, for Q above {SCALE:g} GeV, made from {definition.sources[0].name}"
