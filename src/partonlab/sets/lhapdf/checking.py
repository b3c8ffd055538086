"""Reading a written set back, and comparing it with the one in memory."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.formatting import MOST_DIGITS
from partonlab.sets.lhapdf.grid_set import GridSet
from partonlab.sets.lhapdf.knots import tolerance_unit
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.lhapdf.plan import Plan

# The points are fixed by the set's range alone, and are nobody's knots. The scales are these fractions of its ln Q.
_SCALE_FRACTIONS = (0.031, 0.377, 0.853)
_LOG_POINTS = 30
_LINEAR_POINTS = 20
# A written number is rounded by up to five units of the next digit, and interpolation adds those of sixteen knots,
# which may be several times larger than the value between them.
_ROUNDING_UNITS = 100
_SMALLEST_SIZE = 1e-4  # of the largest at that scale: towards x = 1, a value can be far below its neighbouring knots
# The common grid is tested on other points, and on combinations that only stand for the members.
_EXCESS = 3
_ORDINARY_DISTANCE = 3  # of a member from the centre, in σ
_ALPHAS_AGREEMENT = 1e-9
_WEIGHT_AGREEMENT = 1e-12


@dataclass(frozen=True)
class ReadBack:
    """How well the files agree with the set in memory."""

    points: int  # of flavour, x and Q, for each member
    exact_members: int  # which agree to the digits written
    common_members: int  # on the common grid
    common_knots: tuple[int, int]  # in x and in Q
    worst_shift: float  # of the members on the common grid, in σ
    worst_sigma_error: float  # relative; NaN for a set with no uncertainty

    def __str__(self) -> str:
        """Its figures are rounded up coarsely, so that they are the same on any machine."""
        findings = []
        if self.exact_members:
            which = f"{self.exact_members} of its members" if self.common_members else "every member"
            findings.append(f"{which} agreed to the digits written")
        if self.common_members:
            which = "one member" if self.common_members == 1 else f"{self.common_members} members"
            x_knots, q_knots = self.common_knots
            shift = _rounded_up(self.worst_shift, 0.01)
            findings.append(f"{which} on a common grid of {x_knots} × {q_knots} knots agreed within {shift:g}σ")
        if not math.isnan(self.worst_sigma_error):
            findings.append(f"σ agreed within {_rounded_up(100 * self.worst_sigma_error, 0.1):g}%")
        return (
            f"It was read back and compared with the set in memory at {self.points} points: {'; '.join(findings)}; "
            "and α_s and the error type were the same."
        )


def _rounded_up(value: float, step: float) -> float:
    return step * max(1, math.ceil(value / step))


def check_points(domain: Domain) -> list[Request]:
    """Where a written set is compared, and where the summary of its values is taken."""
    high = min(domain.xmax, 1)
    turn = max(domain.xmin, high / 10)
    edges = np.append(np.geomspace(domain.xmin, turn, _LOG_POINTS + 1), np.linspace(turn, high, _LINEAR_POINTS + 1)[1:])
    x = 0.618 * edges[:-1] + 0.382 * edges[1:]
    return [(x, domain.qmin * (domain.qmax / domain.qmin) ** fraction) for fraction in _SCALE_FRACTIONS]


def values_at_check_points(pdf: PdfSet) -> Array:
    """x·f as [member, scale, flavour, x], with the central value as member 0."""
    values = np.stack(list(pdf.scan(pdf.flavours, check_points(pdf.domain))), axis=1)
    values[0] = pdf.errors.central(values)
    return values


def read_back(pdf: PdfSet, expected: Array, folder: Path, plan: Plan, tolerance: float) -> ReadBack:
    """Refuse the files in `folder` unless they give `expected`, the values of `pdf` at the check points."""
    written = GridSet(folder, folder.name)
    requests = check_points(pdf.domain)
    found = np.stack(list(written.scan(pdf.flavours, requests)), axis=1)
    _require_same_headers(pdf, written, [q for _, q in requests])

    digits = np.full(pdf.members, MOST_DIGITS)
    for batch in plan.batches:
        digits[batch.members] = batch.digits
    common = plan.common
    mixed = common.members if common else np.array([], int)
    exact = np.setdiff1d(np.arange(pdf.members), mixed).tolist()
    for member in exact:
        if not _relative_error(found[member], expected[member]) <= _ROUNDING_UNITS * 10.0 ** -digits[member]:
            raise _not_published(folder.name, f"member {member} differs by more than the rounding of its digits")

    sigma = pdf.errors.sigma(expected)
    unit = tolerance_unit(expected[0], sigma)
    shifts = [float((np.abs(found[member] - expected[member]) / unit).max()) for member in mixed]
    for member, shift in zip(mixed, shifts, strict=True):
        # The error of interpolation grows with a member's distance from the centre, so outliers are allowed more.
        distance = (np.abs(expected[member] - expected[0]) / unit).max() if member <= pdf.errors.count else 0
        if not shift <= _EXCESS * tolerance * max(1, distance / _ORDINARY_DISTANCE):
            raise _not_published(
                folder.name,
                f"on the common grid it differs by up to {max(shifts):.2g}σ, although `grid_tolerance` is "
                f"{tolerance:g}. A source may jump between its knots. If that does not matter, raise `grid_tolerance`",
            )
    return ReadBack(
        points=expected[0].size,
        exact_members=len(exact),
        common_members=len(mixed),
        common_knots=(len(common.layout.x), len(common.layout.q)) if common else (0, 0),
        worst_shift=max(shifts, default=0),
        worst_sigma_error=float((np.abs(written.errors.sigma(found) - sigma) / unit).max()),
    )


def _relative_error(found: Array, expected: Array) -> float:
    """The worst difference in [scale, flavour, x], over the largest |x·f| of any flavour there or one x before."""
    size = np.abs(expected).max(axis=1, keepdims=True)
    size[..., 1:] = np.maximum(size[..., 1:], size[..., :-1])
    size = np.maximum(size, _SMALLEST_SIZE * size.max(axis=2, keepdims=True)) + np.finfo(float).tiny
    return float((np.abs(found - expected) / size).max())


def _require_same_headers(pdf: PdfSet, written: GridSet, scales: list[float]) -> None:
    """Refuse files whose members have another meaning, or another α_s, than those in memory."""
    ours = pdf.errors
    theirs = written.errors
    is_alike = (theirs.kind, theirs.count, theirs.variations) == (ours.kind, ours.count, ours.variations)
    if not is_alike or not math.isclose(theirs.to_one_sigma, ours.to_one_sigma):
        raise _not_published(written.name, "its header gives another error type")
    if ours.count and not np.allclose(theirs.probabilities, ours.probabilities, rtol=_WEIGHT_AGREEMENT, atol=0):
        raise _not_published(written.name, "its header gives other weights")
    if not np.allclose(written.alphas(scales), pdf.couplings().at(scales), rtol=_ALPHAS_AGREEMENT, atol=0):
        raise _not_published(written.name, "its headers give another α_s")


def _not_published(name: str, cause: str) -> InputError:
    return InputError(f"{name} was not written: read back, it is not the set in memory, since {cause}.")
