"""A set with two α_s variation members appended, as in PDF4LHC's `_pdfas` sets (arXiv:1510.03865)."""

from collections.abc import Callable, Sequence

import numpy as np

from partonlab import parsers
from partonlab.arrays import Array, ratio, rms
from partonlab.errors import InputError
from partonlab.methods.base import BUNDLE, Default, LinearMethod, Option, listed
from partonlab.methods.combination import CRITERIA, agree, require_compatible, unshared_photon
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import DerivedSet, LinearSet, Recipe, apply
from partonlab.sets.flavours import GLUON
from partonlab.sets.lhapdf.interpolation import Domain
from partonlab.sets.theory import alphas_at_z, physics_keys

# In units of σ. Centres of independent fits differ by less than this through the noise of their samples alone.
_HARMLESS_OFFSET = 0.5
# GeV. By here evolution has made the effect of α_s plain in every flavour.
_CHECKED_SCALE = 100.0


class _BundledSet(LinearSet):
    """Its theory and its partons are those of its first source."""

    def __init__(self, definition: Definition, size: int | None, make_recipe: Callable[[Definition], Recipe]) -> None:
        super().__init__(definition, size, make_recipe)
        first = self.sources[0]
        self.info = physics_keys([first]) | {"ErrorType": self.info["ErrorType"]}
        self.provenance = first.provenance
        self.leave_out(set(self.flavours) - set(first.flavours) | unshared_photon(self.sources))

    @property
    def variations(self) -> tuple[str, ...]:
        return ("as",)


class Bundle(LinearMethod):
    """The set's own members, then its centre at a lower and at a higher α_s(M_Z), as `replicas+as` or `symmhessian+as`.

    LHAPDF takes the two as the ends of a 1σ interval, so the members of a Hessian set are first rescaled to 1σ.
    """

    name = "pdfas"
    operation = BUNDLE
    revision = 1
    traits = Traits(
        kind=None,
        weights=Weights.IF_THE_FIRST_SOURCE_HAS,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )
    options = {
        "alphas": Option(
            "[LOW, HIGH]: the fits at a lower and a higher α_s. Each is a set, or a list of sets whose centres are "
            "averaged.",
            None,
            Default.REQUIRED,
        ),
        "accept": Option(
            "alphas: bundle a set whose members already spread in α_s, which counts that uncertainty twice. "
            "one_sided: bundle variations that lie on one side of the centre. Also the differences that `combine` "
            "accepts.",
            parsers.list_of("accept", parsers.choice([*CRITERIA, "one_sided"]), 0),
            [],
        ),
    }
    set_class = _BundledSet

    def describe(self, definition: Definition) -> str:
        low, high = (_mean_coupling(group) for group in _groups(definition))
        return f"{definition.sources[0].name}, with two further members at alpha_s(MZ) = {low:.5g} and {high:.5g}"

    def checked(self, definition: Definition) -> Definition:
        pdf = definition.sources[0]
        pdf.require_uncertainty()
        if pdf.variations:
            raise InputError(f"{pdf.name} already has variation members (+{'+'.join(pdf.variations)}).")
        if len(definition["alphas"]) != 2:
            raise InputError(
                "`alphas` must be [LOW, HIGH]. To average several sets, write [[LOW_A, LOW_B], [HIGH_A, HIGH_B]]."
            )
        require_compatible(definition.sources, definition["accept"], expected=["alphas"])
        if "alphas" not in definition["accept"]:
            _require_one_coupling(definition)
        _require_couplings_either_side(definition)
        return definition

    def known_size(self, definition: Definition) -> int | None:
        return definition.sources[0].size

    def recipe(self, definition: Definition) -> Recipe:
        from scipy import sparse

        pdf = definition.sources[0]
        errors = pdf.errors
        ends = np.cumsum([source.members for source in definition.sources])
        variations = np.zeros((2, ends[-1]))  # [low or high, member of any source]
        for row, positions in enumerate(definition["alphas"]):
            for position in positions:
                source = definition.sources[position]
                own_columns = slice(ends[position - 1], ends[position])
                variations[row, own_columns] = source.errors.centre_row(source.members) / len(positions)
        if "one_sided" not in definition["accept"]:
            _require_values_either_side(definition, variations)

        # Member k is f₀ + s (f_k − f₀), where s takes the set to 1σ. It is 1 for replicas, which are copied.
        core = errors.to_one_sigma * sparse.eye_array(errors.count, ends[-1], k=1, format="lil")
        core[:, 0] = 1 - errors.to_one_sigma
        matrix = sparse.vstack([sparse.csr_array([errors.centre_row(ends[-1])]), core], "csr")
        return Recipe(matrix, errors.weights, data_replicas=pdf.data_replicas()).with_rows(variations)

    def notices(self, pdf: DerivedSet) -> list[str]:
        low, high = _coupling_range(pdf.sources[0])
        if agree([low, high]):
            return []
        return [
            f"{pdf.label} counts the uncertainty from α_s twice: its PDF members already spread from "
            f"α_s(M_Z) = {low:.5g} to {high:.5g}."
        ]


def _groups(definition: Definition) -> list[list[PdfSet]]:
    """The sets at the low α_s, and those at the high one."""
    return [[definition.sources[position] for position in positions] for positions in definition["alphas"]]


def _mean_coupling(sets: Sequence[PdfSet]) -> float:
    couplings = []
    for pdf in sets:
        coupling = alphas_at_z(pdf)
        if coupling is None:
            raise InputError(f"{pdf.name} does not record its α_s(M_Z), so it cannot be bundled.")
        couplings.append(coupling)
    return float(np.mean(couplings))


def _coupling_range(pdf: PdfSet) -> tuple[float, float]:
    """The lowest and the highest α_s(M_Z) among the members of the sets on disk that `pdf` is made from."""
    stored = [part for part in pdf.ancestry() if not part.sources]
    couplings = np.concatenate([part.errors.core(part.couplings().at_z) for part in stored])
    return float(couplings.min()), float(couplings.max())


def _require_one_coupling(definition: Definition) -> None:
    pdf = definition.sources[0]
    accept = f"`accept: [{', '.join([*definition['accept'], 'alphas'])}]`"
    low, high = _coupling_range(pdf)
    if not agree([low, high]):
        raise InputError(
            f"The members of {pdf.name} already spread from α_s(M_Z) = {low:.5g} to {high:.5g}, so bundling would "
            f"count that uncertainty twice. To do so anyway, add {accept}."
        )
    for group in _groups(definition):
        couplings = [_mean_coupling([each]) for each in group]
        if not agree(couplings):
            raise InputError(
                f"{listed(group)} are averaged into one variation, but have α_s(M_Z) = "
                f"{', '.join(f'{coupling:.5g}' for coupling in couplings)}. To average them anyway, add {accept}."
            )


def _require_couplings_either_side(definition: Definition) -> None:
    pdf = definition.sources[0]
    centre = _mean_coupling([pdf])
    low, high = (_mean_coupling(group) for group in _groups(definition))
    if not low < centre < high or agree([low, centre]) or agree([centre, high]):
        raise InputError(
            f"`alphas` must be [LOW, HIGH], on either side of the α_s(M_Z) = {centre:.5g} of {pdf.name}, "
            f"but they have {low:.5g} and {high:.5g}."
        )


def _require_values_either_side(definition: Definition, variations: Array) -> None:
    """Refuse variations that belong to another fit: LHAPDF would take their offset for an uncertainty from α_s.

    With f_low and f_high in units of σ about the centre, the offset is (f_high + f_low)/2 and the effect of α_s is
    (f_high − f_low)/2. `variations` is [low or high, member of any source].
    """
    pdf = definition.sources[0]
    domain = Domain.common(source.domain for source in definition.sources)
    q = float(np.clip(_CHECKED_SCALE, domain.qmin, domain.qmax))
    x = np.geomspace(max(1e-4, domain.xmin), min(0.5, domain.xmax), 30)
    values = [source.values([GLUON, -3, -2, -1, 1, 2, 3], x, q) for source in definition.sources]
    shifts = apply(variations, np.concatenate(values)) - pdf.errors.central(values[0])
    low, high = ratio(shifts, pdf.errors.sigma(values[0]))
    offset = rms((high + low) / 2)
    effect = rms((high - low) / 2)
    if offset > max(effect, _HARMLESS_OFFSET):
        words = ", ".join([*definition["accept"], "one_sided"])
        raise InputError(
            f"The α_s variations do not lie on either side of the centre of {pdf.name}: at {q:g} GeV their midpoint is "
            f"{offset:.2f}σ from it (RMS), and they are only {effect:.2f}σ from their midpoint. For a combination, "
            f"list the variation of every input. To bundle these anyway, add `accept: [{words}]`."
        )
