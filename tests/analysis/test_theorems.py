"""Theorems 1 and 2 and Lemma 2, on random signals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import ortho_group

from pfa_gym.analysis import PFA, LinearModel, check_model
from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.moments.lagged import LaggedMoments
from tests.analysis.oracles import degrees, err, resonator, sphered

pytestmark = pytest.mark.parametrize("seed", range(12))


def case(seed):
    """A sphered mixture of resonators, an order, a number of components and a rotation."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(4, 8))
    sources = [resonator(rng, 300, rng.uniform(0, 0.99), rng.uniform(0, 3)) for _ in range(n)]
    z = sphered([np.column_stack(sources) @ rng.normal(size=(n, n))])[0]
    return z, int(rng.integers(1, 4)), int(rng.integers(2, n - 1)), ortho_group.rvs(n, 1, rng)


def residual_covariance(z, order):
    moments = LaggedMoments.of([z], depth=order).project(np.eye(z.shape[1]))
    return Autoregression.fit(moments, order).residual_covariances(moments)[0]


def test_theorem_1_the_default_model_is_projective_agnostic_and_consistent(seed):
    z, order, r, rotation = case(seed)
    first = rotation[:, :r]
    projected = np.trace(first.T @ residual_covariance(z, order) @ first)
    refitted = np.trace(residual_covariance(z @ rotation, order)[:r, :r])
    assert_allclose(refitted, projected)
    assert np.trace(residual_covariance(z @ first, order)) > projected
    assert check_model(LinearModel(), z, order=order, trials=2, seed=seed).violated == ()


def test_lemma_2_rotations_within_the_partition_keep_the_error(seed):
    z, order, r, rotation = case(seed)
    within = block_diag(*(ortho_group.rvs(size, 1, seed) for size in (r, z.shape[1] - r)))
    turned = np.trace(residual_covariance(z @ (rotation @ within)[:, :r], order))
    assert_allclose(turned, err(z @ rotation[:, :r], order))


def waves_among_resonators(seed, noise):
    rng = np.random.default_rng(seed)
    others = case(seed)[0]
    cycles = rng.choice(np.arange(3, 100), int(rng.integers(1, 4)), replace=False)
    waves = np.sin(2 * np.pi * np.arange(300)[:, None] * cycles / 300 + rng.uniform(0, 6))
    rows = np.hstack([waves + noise * rng.normal(size=waves.shape), others])
    return rows @ rng.normal(size=(rows.shape[1],) * 2), waves


@pytest.mark.parametrize("horizon", [0, 4])
def test_theorem_2_the_relaxation_finds_a_signal_without_error(seed, horizon):
    rows, waves = waves_among_resonators(seed, 0.0)
    features = PFA(waves.shape[1], 2, horizon).fit_transform(rows)
    assert err(features, 2) < 1e-12
    assert degrees(features, waves) < 1e-3


def test_theorem_2_the_gap_closes_with_the_error(seed):
    for noise in (1e-2, 1e-3, 1e-4):
        rows, waves = waves_among_resonators(seed, noise)
        pfa = PFA(waves.shape[1], 2, horizon=0).fit(rows)
        gap = err(pfa.transform(rows), 2) - pfa.errors_.sum()
        assert 0 < gap < 100 * noise**2
