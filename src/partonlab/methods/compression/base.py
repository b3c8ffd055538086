"""From the definition of a compressed set to the set."""

from collections.abc import Callable

import numpy as np

from partonlab import limits
from partonlab.arrays import Array, columns, ratio, rms
from partonlab.errors import InputError
from partonlab.methods.compression import error_function, meta, sample
from partonlab.methods.compression.optimisers import directions as mc2h
from partonlab.methods.compression.optimisers import exchange as weighted
from partonlab.methods.compression.optimisers import propagation as affinity
from partonlab.methods.compression.optimisers import subspace as smpdf
from partonlab.methods.compression.optimisers import swaps as cmc
from partonlab.methods.compression.optimisers.kernel import error_kernel
from partonlab.observables.integrals import arc_lengths
from partonlab.observables.prediction_table import PredictionTable
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.derived import SELECTIONS, Definition, DerivedSet, LinearSet, Recipe
from partonlab.sets.window import Limit
from partonlab.statistics.uncertainty import ErrorModel

TWIN_METHOD = "same mean and covariance"


def largest_size(prior: PdfSet, method: str) -> int:
    count = prior.size or prior.errors.count
    if method in SELECTIONS:
        return count
    directions = {"replicas": count - 1, "hessian": count // 2}.get(prior.kind, count)
    return min(directions, meta.PARAMETERS) if method == "meta" else directions


def _check_size(definition: Definition) -> None:
    (prior,), method, size = definition.sources, definition.method, definition.options.get("size")
    low, high = 2 if method in SELECTIONS else 1, largest_size(prior, method)
    if size is not None and not low <= size <= high:
        raise InputError(
            f"size: {size} is impossible: {method} can reduce {prior.name} to between {low} and {high} members."
        )
    if method in SELECTIONS and high > limits.SELECTION_REPLICAS:
        raise InputError(f"{method} takes at most {limits.SELECTION_REPLICAS} replicas, and {prior.name} has {high}.")


def compressed_set(definition: Definition) -> DerivedSet:
    (prior,), method, options = definition.sources, definition.method, definition.options
    prior.require_uncertainty()
    if method in SELECTIONS and prior.kind != "replicas":
        raise InputError(
            f"{method} selects replicas, and {prior.name} is a Hessian set. `sample` it first, or use mc2h."
        )
    if method == "weighted" and (options["size"] is None) == (options["tolerance"] is None):
        raise InputError("`method: weighted` needs either a `size` or a `tolerance`.")
    if prior.size is not None:
        _check_size(definition)
    if "Q0" in options:
        low, high = sample.x_range(definition)
        if low >= high:
            raise InputError(f"xmin ({low:g}) must be below xmax ({high:g}).")
        prior.domain.require(prior.name, np.array([low, high]), sample.low_scale(definition), False)
    if observables := options.get("observables"):
        if method == "smpdf" and any(isinstance(observable, PredictionTable) for observable in observables):
            raise InputError(
                "SMPDF checks its result on new predictions, so it needs grids or luminosities, not a table."
            )
        definition = definition.changed(observables=[o.on([prior], options["extrapolate"]) for o in observables])
    if method == "meta":
        _check_size(definition)
        return meta.MetaSet(definition)
    pdf = LinearSet(definition, "replicas" if method in SELECTIONS else "symmhessian", options.get("size"), _recipe)
    if method in SELECTIONS:
        pdf.provenance = prior.provenance
    return pdf


def _recipe(definition: Definition) -> Recipe:
    _check_size(definition)
    return _RECIPES[definition.method](definition)


def _selection(prior: PdfSet, chosen: Array, weights: Array | None = None, clusters: Array | None = None) -> Recipe:
    numbers = prior.data_replicas()
    return Recipe.selection(
        prior,
        chosen + 1,
        weights,
        data_replicas=None if numbers is None else numbers[chosen],
        clusters=clusters,
    )


def _standardised(errors: ErrorModel, values: Array) -> Array:
    sigma = errors.sigma(values)
    return np.asarray((errors.core(values) - errors.central(values))[:, sigma > 0] / sigma[sigma > 0])


def _published_points(pdf: PdfSet, definition: Definition) -> Array:
    """[member, flavour, x], where the published error function looks."""
    low, high = sample.x_range(definition, published=True)
    x = error_function.X_GRID[(low <= error_function.X_GRID) & (high >= error_function.X_GRID)]
    if len(x) < 5:
        raise InputError("The published error function has fewer than 5 of its points between xmin and xmax.")
    elements = definition["flavours"] or error_function.partons(pdf)
    return sample.evaluate(pdf, elements, x, [sample.low_scale(definition, error_function.SCALE)])


def _cmc(definition: Definition) -> Recipe:
    (prior,), size, rng = definition.sources, definition["size"], definition.random()
    if definition["objective"] == "published":
        if prior.errors.weights is not None:
            raise InputError(f"The published error function knows no weights, and {prior.name} has them.")
        values = _published_points(prior, definition)[: prior.errors.count + 1]
        objective = error_function.ErrorFunction(
            values[:, sample.informative(prior, values).any(axis=1)], size, definition["seed"]
        )
        return _selection(prior, objective.minimise(rng) - 1)
    z = _standardised(prior.errors, sample.sampled_points(definition))
    # Equally weighted replicas are quoted with the divisor size − 1.
    kernel = error_kernel(z, prior.errors.probabilities, (size - 1) / size)
    return _selection(prior, cmc.select_equal(kernel, size, rng))


def _weighted(definition: Definition) -> Recipe:
    (prior,), tolerance = definition.sources, definition["tolerance"]
    z = _standardised(prior.errors, sample.sampled_points(definition))
    favoured = _standardised(prior.errors, sample.predictions(definition, prior)) if definition["observables"] else None
    favoured = favoured if favoured is not None and favoured.size else None
    kernel = error_kernel(z, prior.errors.probabilities, 1, favoured)
    found: dict[int, tuple[Array, Array]] = {}

    def error_at(size: int) -> float:
        chosen, weights = found[size] = weighted.select_weighted(kernel, size, definition.random())
        errors = []
        for points in (z[chosen], *([] if favoured is None else [favoured[chosen]])):
            mean = weights @ points
            errors += [rms(mean), rms(np.sqrt(weights @ (points - mean) ** 2) - 1)]
        return max(errors)

    if tolerance is None:
        return _selection(prior, *weighted.select_weighted(kernel, definition["size"], definition.random()))
    failed, size = 1, min(8, len(z))
    while (error := error_at(size)) > tolerance:
        if size == len(z):
            raise InputError(
                f"tolerance: {tolerance:g} cannot be met: all of {prior.name} leaves an error of {error:.2g}."
            )
        failed, size = size, min(2 * size, len(z))
    while size - failed > 1:
        middle = (failed + size) // 2
        failed, size = (middle, size) if error_at(middle) > tolerance else (failed, middle)
    return _selection(prior, *found[size])


def _affinity(definition: Definition) -> Recipe:
    (prior,) = definition.sources
    x = sample.mixed_grid(*sample.x_range(definition), 50, 50)
    curves = prior.errors.core(
        sample.evaluate(prior, sample.flavours(definition, 3), x, [sample.low_scale(definition)])
    )
    points = (
        arc_lengths(x, curves).sum(axis=1, keepdims=True) if definition["distance"] == "arclength" else columns(curves)
    )
    shares = prior.errors.probabilities
    exemplars, clusters = affinity.cluster(points, shares, definition["size"], definition.random())
    return _selection(prior, exemplars, np.bincount(clusters, shares) / shares.sum(), clusters)


def _published_deviations(prior: PdfSet, definition: Definition, scales: list[float]) -> list[Array]:
    x = sample.mixed_grid(*sample.x_range(definition, published=True), 50, 50)
    values = sample.evaluate(prior, sample.flavours(definition, 3), x, scales)
    return [columns(prior.errors.deviations(part)) for part in np.split(values, len(scales), axis=1)]


def _mc2h(definition: Definition) -> Recipe:
    (prior,) = definition.sources
    if definition["scaled"]:
        values = sample.sampled_points(definition)
        deviations = prior.errors.deviations(values) / prior.errors.sigma(values)
    else:
        (deviations,) = _published_deviations(prior, definition, [sample.low_scale(definition)])
    return Recipe.eigenvectors(prior, mc2h.leading_directions(deviations, definition["size"]))


class _AlongDirections(LinearSet):
    """A symmetric Hessian set along given directions of a prior."""

    def __init__(self, name: str, prior: PdfSet, directions: Array, method: str) -> None:
        definition = Definition(name, "compress", method, (prior,), {})
        super().__init__(definition, "symmhessian", len(directions), _recipe)
        self._recipe = Recipe.eigenvectors(prior, directions)
        self.fingerprint = digest(self.fingerprint, directions.tobytes())

    @property
    def recipe(self) -> Recipe:
        return self._recipe


def _smpdf(definition: Definition) -> Recipe:
    (prior,), tolerance = definition.sources, definition["tolerance"]
    predictions = sample.predictions(definition, prior)
    sigma = prior.errors.sigma(predictions)
    if not (varies := sigma > 0).any():
        raise InputError(f"The observables have no uncertainty with {prior.name}.")
    responses = ratio(prior.errors.deviations(predictions), sigma)[:, varies]

    def predict(directions: Array) -> Array:
        trial = _AlongDirections(definition.name, prior, directions, "trial")
        return ratio(trial.errors.deviations(sample.predictions(definition, trial)), sigma)[:, varies]

    if definition["algorithm"] == "minimal":
        return Recipe.eigenvectors(prior, smpdf.minimal(responses, tolerance, predict))
    scales = np.concatenate([observable.bin_scales() for observable in definition["observables"]])[varies]
    distinct, position = np.unique(np.clip(scales, prior.domain.qmin, prior.domain.qmax), return_inverse=True)
    deviations = _published_deviations(
        prior, definition.changed(xmin=Limit(1e-5, True), xmax=Limit(1, True), flavours=None), distinct.tolist()
    )
    return Recipe.eigenvectors(prior, smpdf.published(responses, [deviations[i] for i in position], tolerance, predict))


def hessian_twin(pdf: PdfSet) -> PdfSet:
    """A symmetric Hessian set with exactly the mean and covariance of a weighted set."""
    # The deviations sum to zero along √w; a reflection that takes √w to an axis spans the rest.
    normal = np.sqrt(pdf.errors.probabilities)
    normal[0] += 1
    reflection = np.eye(len(normal)) - np.outer(normal, normal) / normal[0]
    return _AlongDirections(f"{pdf.name}_hessian", pdf, reflection[1:], TWIN_METHOD)


_RECIPES: dict[str, Callable[[Definition], Recipe]] = {
    "affinity": _affinity,
    "cmc": _cmc,
    "weighted": _weighted,
    "mc2h": _mc2h,
    "smpdf": _smpdf,
}
