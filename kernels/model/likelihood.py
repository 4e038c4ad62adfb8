"""Loss, gradient and Hessian of the MNL model over stored samples.

A sample matrix is a lane matrix of d + 2 rows: the features, the outcome, and a weight.

A matrix of sums has Kd + 2 padded rows: the Hessian, the gradient, and a row that begins with the loss.
"""

import math
from typing import Any

from ..calls import call
from ..jit import helper, inline, kernel
from ..state.base import State
from ..state.fields import lane_shape, link, pack_shape, scratch
from ..vector.elementary import log, split_exponent
from ..vector.layout import Floats, Matrix, Vector, flat, leading, row_length
from ..vector.simd import LANES, Pack, first_lanes, fma, lane_sum, load, prefetch, splat, store, where
from .softmax import compute_logits, normalise_logits

_TILE = 16 * LANES
_PREFETCH_LANES = LANES
# Summing in three levels (tile, segment, all) keeps a small ridge visible beside 1e7 samples.
_SEGMENT = 64 * _TILE


def _outcome_pairs(n: Any) -> int:
    """An even number, because they are summed two at a time."""
    return int(n.n_outcomes * (n.n_outcomes + 1) // 2 + 1) & ~1


class Likelihood(State):
    """The model that a fit works on, which is the kernel `add`, and its scratch space."""

    add: Any = link(lambda n: add_derivatives)
    z: Floats = scratch(lambda n: pack_shape(n.n_outcomes + 1))
    residuals: Floats = scratch(lambda n: lane_shape(n.n_outcomes, _TILE))  # z - e_y, over a tile
    curvatures: Floats = scratch(lambda n: lane_shape(_outcome_pairs(n), _TILE))  # A's distinct entries
    products: Floats = scratch(lambda n: lane_shape(1, _TILE))  # one entry of xx'
    # The distinct entries of the sum of A kron xx'. They are 0 between two calls.
    sums: Floats = scratch(lambda n: (n.dim * (n.dim + 1) // 2, _outcome_pairs(n)))


def sums_shape(size: int) -> tuple[int, int]:
    return size + 2, row_length(size)


@inline
def _store_curvatures(weight: Pack, at: int, work: Likelihood) -> None:
    pair = 0
    for k in range(work.residuals.shape[0]):
        for other in range(k + 1):
            entry = (1.0 if other == k else 0.0) - load(work.z, other)
            store(weight * load(work.z, k) * entry, work.curvatures, pair, at)
            pair += 1


@helper
def _fill_tile(
    theta: Floats, samples: Floats, first: int, count: int, weighted: bool, curved: bool, work: Likelihood
) -> float:
    """Write the residuals of `count` samples and, if `curved`, their curvatures. Return their loss."""
    n_outcomes, dim = theta.shape
    # The logarithms of the totals are taken once, of their product.
    z, loss, product = work.z, splat(0.0), splat(1.0)
    for at in range(0, count, LANES):
        for row in range(dim + 1):
            prefetch(samples, row, first + at + _PREFETCH_LANES)
        present, outcome = first_lanes(count - at), load(samples, dim, first + at)
        shift = compute_logits(theta, samples, first + at, z)
        seen = splat(0.0)
        for k in range(n_outcomes):
            seen = where(outcome == k + 1, load(z, k), seen)
        total = where(present, normalise_logits(z, shift), 1.0)
        weight = where(present, load(samples, dim + 1, first + at) if weighted else splat(1.0), 0.0)
        if weighted:
            loss = fma(weight, where(present, log(total) + shift - seen, 0.0), loss)
        else:
            product, power = split_exponent(product * total)
            loss += fma(power, math.log(2.0), where(present, shift - seen, 0.0))
        for k in range(n_outcomes):
            residual = load(z, k) - where(outcome == k + 1, 1.0, 0.0)
            store(where(present, weight * residual, 0.0), work.residuals, k, at)
        if curved:
            _store_curvatures(weight, at, work)
    return lane_sum(loss + log(product))


@inline
def _add_tile_gradient(samples: Floats, first: int, count: int, residuals: Floats, gradient: Floats) -> None:
    dim = samples.shape[0] - 2
    # Features go in pairs. After an odd last one comes the outcomes' row, whose sum is thrown away.
    for j in range(0, dim, 2):
        for k in range(residuals.shape[0]):
            even, odd = splat(0.0), splat(0.0)
            for at in range(0, count, LANES):
                even = fma(load(residuals, k, at), load(samples, j, first + at), even)
                odd = fma(load(residuals, k, at), load(samples, j + 1, first + at), odd)
            gradient[k * dim + j] += lane_sum(even)
            if j + 1 < dim:
                gradient[k * dim + j + 1] += lane_sum(odd)


@inline
def _add_tile_products(samples: Floats, first: int, count: int, work: Likelihood) -> None:
    pair = 0
    for i in range(samples.shape[0] - 2):
        for j in range(i + 1):
            for at in range(0, count, LANES):
                store(load(samples, i, first + at) * load(samples, j, first + at), work.products, 0, at)
            for entry in range(0, work.curvatures.shape[0], 2):
                even, odd = splat(0.0), splat(0.0)
                for at in range(0, count, LANES):
                    product = load(work.products, 0, at)
                    even = fma(load(work.curvatures, entry, at), product, even)
                    odd = fma(load(work.curvatures, entry + 1, at), product, odd)
                work.sums[pair, entry] += lane_sum(even)
                work.sums[pair, entry + 1] += lane_sum(odd)
            pair += 1


@inline
def _pair_index(i: int, j: int) -> int:
    return (max(i, j) * (max(i, j) + 1) >> 1) + min(i, j)


@helper
def _flush_products(sums: Floats, n_outcomes: int, dim: int, hessian: Floats) -> None:
    for k in range(n_outcomes):
        for other in range(n_outcomes):
            entry = _pair_index(k, other)
            for i in range(dim):
                for j in range(dim):
                    hessian[k * dim + i, other * dim + j] += sums[_pair_index(i, j), entry]
    for pair in range(sums.shape[0]):
        for entry in range(sums.shape[1]):
            sums[pair, entry] = 0.0


@kernel
def add_derivatives(
    theta: Matrix,
    samples: Matrix,
    first: int,
    stop: int,
    weighted: bool,
    gradient: Vector,
    hessian: Matrix,
    work: Likelihood,
) -> float:
    """Add the gradient and the Hessian of samples first..stop, and return their loss.

    An empty `gradient` or `hessian` is skipped. With `weighted`, each sample counts by its weight.
    """
    loss = 0.0
    for segment in range(first, stop, _SEGMENT):
        segment_loss = 0.0
        for tile in range(segment, min(segment + _SEGMENT, stop), _TILE):
            count = min(_TILE, stop - tile)
            segment_loss += _fill_tile(theta, samples, tile, count, weighted, len(hessian) > 0, work)
            if len(gradient):
                _add_tile_gradient(samples, tile, count, work.residuals, gradient)
            if len(hessian):
                _add_tile_products(samples, tile, count, work)
        loss += segment_loss
        if len(hessian):
            _flush_products(work.sums, theta.shape[0], theta.shape[1], hessian)
    return loss


@inline
def add_hessian(
    theta: Floats, samples: Floats, count: int, weighted: bool, out: Floats, work: Likelihood
) -> None:
    call(work.add, theta, samples, 0, count, weighted, leading(flat(out), 0), out, work)


@inline
def add_gradient(
    theta: Floats, samples: Floats, count: int, weighted: bool, out: Floats, work: Likelihood
) -> None:
    call(work.add, theta, samples, 0, count, weighted, out, leading(samples, 0), work)


@inline
def clear_sums(sums: Floats) -> None:
    for i in range(len(sums)):
        for column in range(0, sums.shape[1], LANES):
            store(splat(0.0), sums, i, column)


@inline
def add_sums(source: Floats, target: Floats) -> None:
    """Add to a matrix of sums, or add the Hessian alone to a square matrix."""
    for i in range(len(target)):
        for column in range(0, target.shape[1], LANES):
            store(load(target, i, column) + load(source, i, column), target, i, column)


@inline
def write_sums(
    theta: Floats, samples: Floats, first: int, stop: int, weighted: bool, sums: Floats, work: Likelihood
) -> None:
    size = theta.size
    clear_sums(sums)
    sums[size + 1, 0] = call(
        work.add, theta, samples, first, stop, weighted, sums[size], leading(sums, size), work
    )
