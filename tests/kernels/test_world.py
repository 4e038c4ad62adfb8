"""Arms, outcomes and running sums: the simulator's kernels."""

import math

import numba
import numpy as np
import pytest
from fastmnl.engine.curves import room_for_gains
from fastmnl.environments.blocks import allocate
from fastmnl.kernels.play.loop import record_rounds
from fastmnl.kernels.world.tally import Tally, add_block
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmnl as fm
from fastmnl.kernels.model.whitening import whiten_rows
from fastmnl.kernels.play.arms import load_arms
from fastmnl.kernels.vector.layout import lane_matrix, pack_rows
from fastmnl.kernels.world.truth import Model, reveal, reveal_piece
from fastmnl.support.streams import Purpose, Stream, derive

from ..oracles import model
from ..strategies import lane_counts, powers_of_ten, rngs, shapes
from .arrays import arm_sets, empty_plays

set_sizes = st.lists(lane_counts, min_size=1, max_size=8)


seeds = st.sampled_from([0, 1, 2**32, 2**128, 124 * 2**128]) | st.integers(0, 2**128)


def allocate_truth(rounds, lanes):
    return allocate(1, 1, rounds, 1, lanes).truth


def revealed(theta, rewards, offered, stream, start):
    sets = arm_sets(offered)
    truth = allocate_truth(len(offered), sets.starts[-1])
    reveal(Model(theta, rewards, stream.key, pack_rows(len(rewards))), sets, start, 0, len(offered), truth)
    return sets, truth


def generator_at(position, seed):
    return np.random.Generator(np.random.PCG64(seed).advance(position))


@given(seeds, st.sampled_from([None, *Purpose]), st.integers(0, 2**62), st.integers(0, 50))
def test_a_stream_has_the_uniforms_of_numpys_generator(seed, purpose, position, count):
    uniforms = np.zeros(count + 1)
    Stream(seed, purpose).fill(position, uniforms[:count])
    expected = generator_at(position, seed if purpose is None else derive(seed, purpose)).random(count)
    assert uniforms.tolist() == [*expected, 0.0]


@given(rngs, lane_counts, lane_counts, powers_of_ten(-12, 12))
def test_load_arms_transposes_divides_and_measures(rng, count, dim, divisor):
    rows, features = rng.standard_normal((count, dim)), lane_matrix(dim, count)
    assert load_arms(rows, divisor, features) == pytest.approx(np.linalg.norm(rows, axis=1).max() / divisor)
    assert_allclose(features[:, :count].T, rows / divisor, rtol=1e-15)


@given(rngs, lane_counts, lane_counts)
def test_whiten_rows_is_a_matrix_product_with_zero_padding(rng, count, dim):
    rows, basis = rng.standard_normal((count, dim)), np.triu(rng.standard_normal((dim, dim)))
    rows.flags.writeable = False
    samples = lane_matrix(dim + 2, count)
    whiten_rows(rows, basis, samples, pack_rows(dim))
    assert_allclose(samples[:dim, :count], basis @ rows.T, atol=1e-12)
    assert not samples[:, count:].any() and not samples[dim:].any()


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e200])
def test_load_arms_keeps_the_lanes_finite(value):
    features = lane_matrix(2, 2)
    assert load_arms(np.array([[0.1, 0.2], [0.3, value]]), 1.0, features) == math.inf
    assert np.isfinite(features).all()


@given(lane_counts, lane_counts, st.integers(1, 200), st.sampled_from([0, 7, 10**12 - 200]))
def test_unit_arms_are_those_of_numpys_generator(n_arms, dim, count, start):
    arms = 2 * generator_at(start * n_arms * dim, derive(5, Purpose.ARMS)).random((count, n_arms, dim)) - 1
    found = fm.SyntheticEnv(dim, 1, n_arms).instance(5).rounds(count, start).arms
    assert_allclose(found, arms / np.linalg.norm(arms, axis=2, keepdims=True), 1e-14)


@given(lane_counts, lane_counts, st.integers(0, 99), st.sampled_from(["sphere", "ball"]))
def test_round_arms_follow_box_and_muller(n_arms, dim, start, distribution):
    each = dim + dim % 2 + 1
    uniforms = generator_at(start * n_arms * each, derive(5, Purpose.ARMS)).random((3, n_arms, each))
    lengths, angles = np.sqrt(-2 * np.log(1 - uniforms[..., ::2])), np.pi * (2 * uniforms[..., 1::2] - 1)
    pairs = lengths[..., :-1, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    normals = pairs.reshape(3, n_arms, -1)[..., :dim]
    norms = np.hypot(np.linalg.norm(normals, axis=2), lengths[..., -1] * (distribution == "ball"))
    found = fm.SyntheticEnv(dim, 1, n_arms, arm_distribution=distribution).instance(5).rounds(3, start).arms
    assert_allclose(found, normals / norms[..., None], atol=1e-12)


def test_played_arms_are_stored_with_their_own_outcomes():
    sets = arm_sets([np.array([[1.0], [2.0]]), np.array([[3.0]]), np.array([[4.0], [5.0], [6.0]])])
    plays, samples = empty_plays(sets, np.zeros(3)), lane_matrix(3, 3)
    plays.chosen[:], plays.outcomes[:] = [0, 0, 1], [10, 20, 30, 40, 50, 60]
    record_rounds(sets, plays, 1, 3, samples, 0)
    assert samples[:, :4].T.tolist() == [[0, 0, 0], [3, 30, 1], [5, 50, 1], [0, 0, 0]]


@given(rngs, shapes, set_sizes, powers_of_ten(-2, 4))
def test_true_means_and_outcomes(rng, shape, sizes, scale):
    theta, rewards = rng.standard_normal(shape) * scale, rng.standard_normal(shape[0])
    offered, uniforms = [model.unit_arms(rng, size, shape[1]) for size in sizes], generator_at(9, 4).random(8)
    sets, truth = revealed(theta, rewards, offered, Stream(4), 9)
    for t, arms in enumerate(offered):
        part, means = slice(*sets.starts[t : t + 2]), model.means(theta, arms, rewards)
        assert_allclose(truth.means[part], means, atol=1e-12)
        assert_array_equal(truth.outcomes[part], model.outcomes(theta, arms, uniforms[t]))
        assert_allclose([truth.best[t], truth.average[t]], [means.max(), means.mean()], atol=1e-12)


def test_outcomes_at_the_edges_of_their_intervals():
    uniforms = np.array([0.0, 0.25 - 2**-55, 0.25, 0.5, 0.75, 1 - 2**-53])
    sets, truth = arm_sets([np.ones((1, 1))] * 6), allocate_truth(6, 6)
    truth.best[:] = uniforms
    reveal_from_best = numba.njit(lambda *arguments: reveal_piece(*arguments))
    reveal_from_best(Model(np.zeros((3, 1)), np.ones(3), Stream(0).key, pack_rows(3)), sets, 0, 6, truth)
    assert truth.outcomes[:6].tolist() == [0, 0, 1, 2, 3, 3]


def test_the_tally_loses_no_small_terms_across_blocks():
    tally = Tally(np.zeros((3, 2)), np.array([1, 1500, 2000]), np.zeros((3, 3)))
    truth, starts, chosen = allocate_truth(1000, 2000), np.arange(1001) * 2, np.ones(1000, np.int64)
    truth.best[:], truth.average[:], truth.outcomes[1::2] = 2.0**-55, 2.0**-56, 1
    truth.means[1] = -1.0
    rest = room_for_gains(None, 1000), np.array([0.0, 0.5]), starts, truth, chosen
    mark = add_block(tally, 0, 0, *rest)
    truth.means[1] = 0.0
    assert (mark, add_block(tally, mark, 1000, *rest)) == (1, 3)
    expected = [1 + (tally.rounds - 1) * 2.0**-55, tally.rounds * 2.0**-56, tally.rounds / 2]
    assert_array_equal(tally.curves, expected)
