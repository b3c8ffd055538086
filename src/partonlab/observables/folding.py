"""Folding the weights of an interpolation grid with the PDFs of all members at once.

With the notation of arXiv:2008.12789, the prediction for a bin is

    σ = Σ α_s^k(ξ_R μ_R) ln^m(ξ_R²) ln^n(ξ_F²) Σ_c Σ_ij w_cij Σ_ab C_cab f_a(x_i, ξ_F μ_F) f_b(x_j, ξ_F μ_F),

where the first sum runs over the orders (k, m, n) and the nodes of the scales, c over the channels, i and j over the
nodes in x, and a and b over the partons. In DIS there is no second beam.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from partonlab.arrays import Array

Channel: TypeAlias = list[tuple[list[int], float]]  # each entry has a parton of each beam, and a factor


class Order(NamedTuple):
    """The powers of α_s, α, ln ξ_R² and ln ξ_F²."""

    alphas: int
    alpha: int
    log_renormalisation: int
    log_factorisation: int

    @property
    def has_logarithms(self) -> bool:
        return self.log_renormalisation > 0 or self.log_factorisation > 0

    def logarithms(self, renormalisation: float, factorisation: float) -> float:
        """Their product, at these factors ξ_R and ξ_F."""
        first = math.log(renormalisation**2) ** self.log_renormalisation
        return first * math.log(factorisation**2) ** self.log_factorisation


@dataclass(frozen=True)
class Block:
    """The weights of one bin and order at one node of the scales, on the channels and x where any is not zero."""

    renormalisation_scale: float  # GeV
    factorisation_scale: float
    bin: int
    order: Order
    channels: Array  # their positions in the grid
    x: list[Array]  # for each beam, increasing
    weights: Array  # [channel, x of each beam], to be folded with x·f


@dataclass(frozen=True)
class Products:
    """The channels as sums of few products: Σ_ab C_cab f_a f_b = Σ_p (first_p · f)(second_p · f), over c's own p."""

    codes: tuple[int, ...]  # the partons in use
    factors: list[Array]  # for each beam, [product, parton]
    of_channel: list[list[int]]  # the products of each channel

    @staticmethod
    def of(channels: Sequence[Channel], beams: int) -> "Products":
        """Partons of the first beam that meet the same combination from the second share one product."""
        codes = sorted({code for channel in channels for partons, _ in channel for code in partons})
        factors: list[list[Array]] = [[] for _ in range(beams)]
        of_channel = []
        for channel in channels:
            coefficients = np.zeros([len(codes)] * beams)
            for partons, factor in channel:
                coefficients[tuple(map(codes.index, partons))] += factor
            products = [(coefficients,)] if beams == 1 else _grouped_rows(coefficients)
            of_channel.append(list(range(len(factors[0]), len(factors[0]) + len(products))))
            for product in products:
                for own, vector in zip(factors, product, strict=True):
                    own.append(vector)
        return Products(tuple(codes), [np.reshape(own, (-1, len(codes))) for own in factors], of_channel)


def _grouped_rows(matrix: Array) -> list[tuple[Array, ...]]:
    """Pairs of vectors whose outer products add up to the matrix: one for each distinct row that is not zero."""
    distinct = dict.fromkeys(tuple(row) for row in matrix.tolist() if any(row))
    return [((matrix == row).all(axis=1).astype(float), np.array(row)) for row in distinct]


def fold(weights: Array, channels: Array, products: Products, partons: Sequence[Array]) -> Array:
    """[member]: Σ_c Σ_ij w_cij Σ_ab C_cab f_a(x_i) f_b(x_j).

    `weights` and `channels` are a Block's, and `partons` has x·f [parton, x, member] at its nodes, for each beam.
    """
    own_products = [products.of_channel[channel] for channel in channels.tolist()]
    used = [product for own in own_products for product in own]
    weights = np.repeat(weights, [len(own) for own in own_products], axis=0)  # [product, x of each beam]

    combinations = []  # [product, x, member] for each beam
    for factors, values in zip(products.factors, partons, strict=True):
        flat = factors[used] @ values.reshape(len(values), -1)
        combinations.append(flat.reshape(len(used), *values.shape[1:]))
    if len(combinations) == 1:
        return np.asarray(np.tensordot(weights, combinations[0], axes=2))
    first, second = combinations
    return np.asarray(np.einsum("pxm,pxm->m", first, weights @ second))
