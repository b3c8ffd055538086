"""Directions among a prior's deviations: what the Hessian reductions share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from partonlab.arrays import Array
from partonlab.methods.base import COMPRESS, LinearMethod
from partonlab.methods.compression.base import smallest_size
from partonlab.methods.compression.quantities import CHECKED, Quantities, fitted_quantities, for_optimisers, measure
from partonlab.seeds import digest
from partonlab.sets.base import PdfSet
from partonlab.sets.definition import Definition, Traits, Weights
from partonlab.sets.derived import LinearSet, Recipe
from partonlab.statistics import moments

# --- Hessian sets along directions that are known already, such as the twin of a weighted set.


# Written into the twin's header, where a later run recognises it.
TWIN_METHOD = "same mean and covariance"


class _GivenDirections(LinearMethod):
    """No runcard can name it, so it is not in the registry."""

    operation = COMPRESS
    revision = 1
    traits = Traits(
        kind="symmhessian",
        weights=Weights.NEVER,
        is_selection=False,
        is_linear=True,
        is_correlated=False,
        unwritable_because=None,
    )

    def __init__(self, name: str, directions: Array) -> None:
        self.name = name
        self.options = {}
        self._directions = directions
        super().__init__()

    def describe(self, definition: Definition) -> str:
        return f"A symmetric Hessian form of {definition.sources[0].name} ({self.name})"

    def known_size(self, definition: Definition) -> int:
        return len(self._directions)

    def recipe(self, definition: Definition) -> Recipe:
        return Recipe.eigenvectors(definition.sources[0], self._directions)


def along_directions(name: str, prior: PdfSet, directions: Array, method_name: str) -> LinearSet:
    """A symmetric Hessian set, from `directions` [eigenvector, deviation of the prior]."""
    method = _GivenDirections(method_name, directions)
    pdf = method.build(Definition(name, method, (prior,), {}))
    pdf.fingerprint = digest(pdf.fingerprint, directions.tobytes())
    return pdf


def hessian_twin(pdf: PdfSet) -> PdfSet:
    """A symmetric Hessian set with exactly the mean and covariance of a weighted set.

    The deviations sum to zero along √w. The Householder reflection 1 − nnᵀ/n₀, with n = √w + e₀, has −√w as its first
    row, so its other rows are orthonormal directions that span all the rest.
    """
    normal = np.sqrt(pdf.errors.probabilities)
    normal[0] += 1
    reflection = np.eye(len(normal)) - np.outer(normal, normal) / normal[0]
    return along_directions(f"{pdf.name}_hessian", pdf, reflection[1:], TWIN_METHOD)


# --- The Hessian conversion by singular values (MC2H, arXiv:1505.06736).


def leading_directions(deviations: Array, size: int) -> Array:
    """[direction, deviation]: orthonormal rows that keep as much of the variance of [deviation, point] as can be."""
    return with_fixed_signs(np.linalg.svd(deviations, full_matrices=size > min(deviations.shape))[0][:, :size].T)


def with_fixed_signs(vectors: Array) -> Array:
    """A singular vector's sign is arbitrary and differs between machines; fixing it makes sets reproducible."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.asarray(vectors * np.sign(largest))


# --- Gradient descent, for the optimisers of directions.


def minimum_of(objective: Callable[[Array], tuple[float, Array]], start: Array, options: Mapping[str, float]) -> Array:
    """Where SciPy's L-BFGS-B, with these `options`, ends. `objective` gives its value and gradient [parameter]."""
    from scipy.optimize import minimize

    # SciPy brings a BLAS of its own, which a task's limit on threads misses if it is only loaded here. On a busy
    # machine its threads wait for one another, which makes these small steps ten times slower.
    with threadpool_limits(1):
        return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


# --- Directions fitted to keep uncertainties, where a cut of principal components would only lose them.
#
# Z [deviation, quantity] has a unit column z for each quantity, and w are the quantities' weights. Eigenvectors along
# the rows of B [eigenvector, deviation] give a quantity |Bz| of its σ, and two quantities the covariance Bz·Bz′ in
# place of z·z′. Orthonormal rows always fall short. So the rows are freed, and L-BFGS minimises
#
#     ⟨e² + c·e⁴/(e² + e₀²)⟩_w  +  α ⟨(Bz·Bz′ − z·z′)²⟩_ww′  +  β |BBᵀ − 1|²/k  +  γ Σ max(0, s² − s_max²)²,
#
# where e = |Bz| − 1, k is the number of rows, and s are B's singular values. The largest s is the stretch: nothing that
# is linear in the PDFs can have its σ overestimated by a larger factor. In the basis of Z's principal components, with
# variances Λ, the second term is |BΛBᵀ|² − 2|BΛ|² + |Λ|², so the matrix of all pairs is never needed.


LARGEST_STRETCH = 1.5  # s_max
# Errors beyond about e₀ count up to 1 + c times as much as their square, so that the worst case is looked after too.
_LARGE_ERROR = 0.05  # e₀
_LARGE_ERROR_WEIGHT = 8.0  # c
_COVARIANCE = 0.15  # α
_ORTHONORMALITY = 1e-4  # β
# γ is the first number, plus the second times the starting RMS error to the fourth power. It must hold against large
# errors, and any more would slow the fit. What little it leaves above s_max is then cut off.
_BEYOND_LARGEST = (0.01, 30.0)
# The fit has settled by this many steps. A large one stops after about this many multiplications.
_STEPS = 150
_WORK = 5e9
_LEAST_SKETCH = 600  # more than the independent directions in any prior's quantities
_LEAST_VARIANCE = 1e-9  # of a component that is more than rounding; all together have 1


@dataclass(frozen=True)
class Components:
    """The principal components of weighted quantities, the largest first."""

    axes: Array  # [component, deviation], orthonormal
    variances: Array  # [component]: Λ
    quantities: Array  # [component, quantity]: Z in this basis
    weights: Array  # [quantity]

    @staticmethod
    def of(quantities: Array, weights: Array, size: int = 0) -> "Components":
        """From Z and w, with enough components for `size` eigenvectors.

        Many deviations are first projected on the span of random sums of the quantities, which holds all the variance
        that matters.
        """
        amplitudes = np.sqrt(weights)
        count = max(_LEAST_SKETCH, 3 * size)
        if len(quantities) <= count:
            basis = np.eye(len(quantities))
        else:
            sums = np.random.default_rng(0).normal(size=(len(weights), count)) * amplitudes[:, None]
            basis, _ = np.linalg.qr((quantities @ sums.astype(np.float32)).astype(float))
        projected = basis.T.astype(np.float32) @ quantities
        weighted = projected * amplitudes
        variances, vectors = np.linalg.eigh(weighted @ weighted.T)
        kept = np.flatnonzero(variances > _LEAST_VARIANCE)[::-1]
        rotation = vectors[:, kept].T
        in_basis = rotation.astype(np.float32) @ projected
        return Components(rotation @ basis.T, variances[kept], in_basis, weights.astype(np.float32))


def _loss(rows: Array, quantities: Array, weights: Array, variances: Array, first_error: float) -> tuple[float, Array]:
    """The sum above and its gradient, for B = `rows` [eigenvector, component] .

    `first_error` is the RMS of e where the fit starts.
    """
    size = len(rows)
    bound = _BEYOND_LARGEST[0] + _BEYOND_LARGEST[1] * first_error**4
    images = rows.astype(np.float32) @ quantities
    lengths = np.maximum(moments.norms(images), 1e-6)
    errors = lengths.astype(float) - 1
    largeness = errors**2 / (errors**2 + _LARGE_ERROR**2)
    loss = float(weights @ (errors**2 * (1 + _LARGE_ERROR_WEIGHT * largeness)))
    by_length = weights * 2 * errors * (1 + _LARGE_ERROR_WEIGHT * largeness * (2 - largeness))
    gradient = ((images * (by_length / lengths).astype(np.float32)) @ quantities.T).astype(float)

    scaled = rows * variances
    covariance = scaled @ rows.T
    loss += _COVARIANCE * (np.sum(covariance**2) - 2 * np.sum(scaled**2) + np.sum(variances**2))
    gradient += 4 * _COVARIANCE * (covariance @ scaled - scaled * variances)

    # The last two terms are functions of the eigenvalues s² of BBᵀ.
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    excess = np.maximum(squares - LARGEST_STRETCH**2, 0)
    loss += _ORTHONORMALITY * np.sum((squares - 1) ** 2) / size + bound * np.sum(excess**2)
    slopes = 2 * _ORTHONORMALITY * (squares - 1) / size + 2 * bound * excess
    gradient += 2 * (vectors * slopes) @ vectors.T @ rows
    return loss, gradient


def _fit(components: Components, size: int) -> Array:
    """B [eigenvector, component], starting from the leading components."""
    # Components far down the list have too little variance to be worth mixing in.
    count = min(len(components.variances), 2 * size + 100)
    quantities = components.quantities[:count]
    variances = components.variances[:count]
    # The loss curves along a component as its variance. In these units it curves alike along all, and converges fast.
    units = (variances + variances[size - 1] / 2) ** -0.5
    first_error = float(np.sqrt(components.weights @ (moments.norms(quantities[:size]) - 1) ** 2))

    def objective(parameters: Array) -> tuple[float, Array]:
        loss, gradient = _loss(
            parameters.reshape(size, count) * units, quantities, components.weights, variances, first_error
        )
        return loss, (gradient * units).ravel()

    steps = int(np.clip(_WORK / (2 * size * quantities.size), _STEPS / 5, _STEPS))
    start = np.eye(size, count) / units
    options = {"maxiter": steps, "ftol": 0, "gtol": 0}
    found = minimum_of(objective, start.ravel(), options)
    return np.asarray(found.reshape(size, count) * units)


def fitted_directions(components: Components, size: int) -> Array:
    """B [eigenvector, deviation], the row that carries most variance first."""
    rank = len(components.variances)
    if size >= rank:
        # All the variance is kept as it is. Any further rows are orthogonal to it.
        basis, _ = np.linalg.qr(np.vstack([components.axes, np.eye(size - rank, components.axes.shape[1])]).T)
        return with_fixed_signs(basis.T)

    left, stretches, right = np.linalg.svd(_fit(components, size), full_matrices=False)
    rows = (left * np.minimum(stretches, LARGEST_STRETCH)) @ right
    # Rotating the rows among themselves changes no covariance. This makes them principal axes again.
    count = rows.shape[1]
    _, rotation = np.linalg.eigh((rows * components.variances[:count]) @ rows.T)
    return with_fixed_signs(rotation.T[::-1] @ rows @ components.axes[:count])


# --- Rotating eigenvectors among themselves, so that real predictions get the prior's σ and not only linearised ones.
#
# Rotating the directions of a symmetric Hessian set changes the covariance of nothing that is linear in the PDFs. But
# cross sections are products of PDFs. To second order, the member along a unit row r of a rotation R shifts one by
#
#     δ(r) = Σ r_a L_a + Σ r_a r_b Q_ab,
#
# and its σ² is the sum of δ² over the rows. That depends on R, by several percent where PDFs are poorly known. So R is
# chosen to minimise ⟨(σ − 1)²⟩_w, with σ in units of the prior's real one. It costs nothing in any linear quantity.


_ROTATED = 24  # leading directions. The others are too short for their second order to matter
_ROTATION_STEPS = 60
# A rotation gains nothing where all is linear. This pull towards none decides such cases.
_STIFFNESS = 1e-7


def _expansion(directions: Array, count: int, shifts_along: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """L [direction, quantity] and Q [direction, direction, quantity] for the first `count` directions.

    The third array is the variance [quantity] that the other directions give.
    """
    leading = directions[:count]
    first, second = np.triu_indices(count, 1)
    probes = [leading, -leading, (leading[first] + leading[second]) / np.sqrt(2), directions[count:]]
    shifts = np.nan_to_num(shifts_along(np.vstack(probes))).astype(np.float32)
    forwards, backwards, between, others = np.split(shifts, np.cumsum([count, count, len(first)]))

    linear = (forwards - backwards) / 2
    diagonal = (forwards + backwards) / 2
    mixed = between - (linear[first] + linear[second]) / np.sqrt(2) - (diagonal[first] + diagonal[second]) / 2
    quadratic = np.empty((count, count, shifts.shape[1]), np.float32)
    quadratic[np.arange(count), np.arange(count)] = diagonal
    quadratic[first, second] = mixed
    quadratic[second, first] = mixed
    return linear, quadratic, np.sum(others**2, axis=0)


def _best_signs(linear: Array, diagonal: Array, fixed: Array, weights: Array) -> Array:
    """[direction], each ±1: reverse one direction at a time for as long as that helps. No small rotation can."""
    signs = np.ones(len(linear))
    while True:
        variance = fixed + np.sum((signs[:, None] * linear + diagonal) ** 2, axis=0)
        if_reversed = np.maximum(variance - 4 * signs[:, None] * linear * diagonal, 0)
        losses = (np.sqrt(if_reversed) - 1) ** 2 @ weights
        if losses.min() >= 0.999 * ((np.sqrt(variance) - 1) ** 2 @ weights):
            return signs
        signs[losses.argmin()] *= -1


def _best_rotation(linear: Array, quadratic: Array, fixed: Array, weights: Array) -> Array:
    """R, written as (1 − A)⁻¹(1 + A) times the best signs, with A antisymmetric (Cayley's form)."""
    count = len(linear)
    identity = np.eye(count)
    signs = _best_signs(linear, np.diagonal(quadratic).T, fixed, weights)
    flat_quadratic = quadratic.reshape(count**2, -1)

    def rotation_for(parameters: Array) -> tuple[Array, Array]:
        square = parameters.reshape(count, count)
        inverse = np.linalg.inv(identity - (square - square.T))
        return (2 * inverse - identity) * signs, inverse

    def objective(parameters: Array) -> tuple[float, Array]:
        rotation, inverse = rotation_for(parameters)
        rows = rotation.astype(np.float32)
        products = (rows[:, :, None] * rows[:, None, :]).reshape(count, -1)
        shifts = rows @ linear + products @ flat_quadratic
        sigma = np.sqrt(fixed + np.sum(shifts**2, axis=0) + 1e-12)
        loss = weights @ (sigma - 1).astype(float) ** 2 + _STIFFNESS * parameters @ parameters

        # The chain rule, from the shifts to R to A.
        by_shifts = shifts * (2 * weights * (sigma - 1) / sigma)
        by_products = (by_shifts @ flat_quadratic.T).reshape(count, count, count)
        by_rotation = by_shifts @ linear.T + 2 * np.einsum("iab,ib->ia", by_products, rotation)
        by_generator = 2 * inverse.T @ (by_rotation * signs) @ inverse.T
        return float(loss), (by_generator - by_generator.T).ravel() + 2 * _STIFFNESS * parameters

    options = {"maxiter": _ROTATION_STEPS, "ftol": 0, "gtol": 0}
    found = minimum_of(objective, np.zeros(count**2), options)
    return rotation_for(found)[0]


def best_rotated(directions: Array, weights: Array, shifts_along: Callable[[Array], Array]) -> Array:
    """`directions` [eigenvector, deviation] with the leading ones rotated.

    `shifts_along` takes any directions to the real shift of each quantity [direction, quantity], over the prior's σ.
    """
    count = min(len(directions), _ROTATED)
    rotation = _best_rotation(*_expansion(directions, count, shifts_along), weights.astype(np.float32))
    return np.vstack([rotation @ directions[:count], directions[count:]])


# --- From the list of quantities to the directions of `mc2h` and `meta`.


def _within_tolerance(definition: Definition, fitted: Quantities, components: Components) -> Array:
    """The fewest directions that keep every linearised σ within `tolerance`.

    A fit does better at its own points than between them, so the size is also checked on a second list.
    """
    (prior,) = definition.sources
    checked = measure(prior, for_optimisers(definition, points=CHECKED), linearised=True, precision=np.float32)
    rank = len(components.variances)
    found: dict[int, Array] = {}

    def is_enough(size: int) -> bool:
        found[size] = fitted_directions(components, size)
        sigmas = [moments.norms(found[size].astype(np.float32) @ each.values) for each in (fitted, checked)]
        # At the rank all is kept, but for rounding.
        return size == rank or bool(np.abs(np.concatenate(sigmas) - 1).max() <= definition["tolerance"])

    return found[smallest_size(is_enough, 1, rank)]


def hessian_directions(definition: Definition, default_scale: float | None = None) -> Array:
    """[eigenvector, deviation of the prior], for the definition's `size` or else its `tolerance`."""
    (prior,) = definition.sources
    quantities = fitted_quantities(definition, linearised=True, default_scale=default_scale)
    components = Components.of(quantities.values, quantities.weights, definition["size"] or 0)
    if definition["size"] is None:
        directions = _within_tolerance(definition, quantities, components)
    else:
        directions = fitted_directions(components, definition["size"])

    def shifts_along(probes: Array) -> Array:
        values = quantities.values_for(along_directions(f"{definition.name}_trial", prior, probes, "trial"))
        return np.asarray(values[1 : len(probes) + 1] - values[0])

    return best_rotated(directions, quantities.weights, shifts_along)
