"""Moments equal those of explicit windows, on every path that computes them."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pfa_gym.analysis import PFA, SFA
from pfa_gym.analysis.linalg import independent_columns, inverse_root, regress
from pfa_gym.analysis.moments import products
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.moments.spectral import SpectralProducts
from pfa_gym.analysis.moments.symmetric import SymmetricProducts
from tests.analysis.oracles import cut, mixed


def assert_windows(moments, episodes):
    """Compare every reach's whole window with the design matrix's Gram matrix."""
    columns = slice(0, len(moments.origin))
    for reach in range(moments.depth + 1):
        design = np.vstack(
            [
                np.hstack([rows[reach - i : len(rows) - i] for i in range(reach + 1)])
                for rows in (episode - moments.origin for episode in episodes)
                if len(rows) > reach
            ]
        )
        design = np.column_stack([design, np.ones(len(design))])
        terms = [*((i, columns) for i in range(reach + 1)), moments.constant]
        assert moments.count(reach) == len(design)
        assert_allclose(moments.window(terms, reach), design.T @ design / len(design), atol=1e-10)


@pytest.mark.parametrize(
    ("n_rows", "width", "depth", "longest"),
    [
        (300, 3, 4, 7),  # many episodes, some shorter than a window
        (60, 30, 4, 12),  # few episodes for the width
        (5000, 3, 2, 3000),  # several direct buffers
        (9000, 26, 4, 9000),  # several spectral buffers
        (4000, 18, 6, 11),  # spectral, with seams everywhere
    ],
)
def test_windows_are_exact(n_rows, width, depth, longest):
    episodes = cut(np.random.default_rng(0).normal(5, 1, (n_rows, width)), 1, longest)
    signals, actions = [e[:, :-1] for e in episodes], [e[:, -1:] for e in episodes]
    assert_windows(LaggedMoments.of(signals, actions, depth=depth), episodes)


@pytest.mark.parametrize("length", range(4085, 4100))
def test_a_series_may_end_anywhere_in_a_buffer(length):
    rows = np.random.default_rng(length).normal(size=(length + 9, 1))
    episodes = [rows[:length], rows[length:]]
    assert_windows(LaggedMoments.of(episodes, depth=3), episodes)


def test_merging_is_exact_and_bounded():
    episodes = cut(np.random.default_rng(0).normal(5, 1, (1500, 2)), 1, 8)
    merged = reduce(add, (LaggedMoments.of([episode], depth=3) for episode in episodes))
    assert_windows(merged, episodes)
    assert max(edge.rows.shape[1] for pair in merged.edges.values() for edge in pair) <= 24
    assert_allclose(merged.mean_start, np.mean([episode[0] for episode in episodes], axis=0))


def test_moments_of_many_episodes_can_be_projected_twice_and_merged():
    episodes = cut(mixed(1500), 2, 8)
    first, second = np.random.default_rng(0).normal(size=(2, 7, 7)) / 10
    halves = (LaggedMoments.of(episodes[i::2], depth=3).project(first) for i in (0, 1))
    one, other = (half.project(second[:, :5]) for half in halves)
    mapped = [episode @ first @ second[:, :5] for episode in episodes]
    assert_windows(one, mapped[::2])
    assert_allclose(one.mean_start, np.mean([episode[0] for episode in mapped[::2]], axis=0))
    assert_windows(one + other, mapped)


def test_projection_and_mapping_equal_the_moments_of_mapped_rows():
    episodes = cut(mixed(500), 2, 30)
    matrix, mean = np.random.default_rng(0).normal(size=(7, 2)), np.arange(7.0)
    mapped = [(episode - mean) @ matrix for episode in episodes]
    assert_windows(LaggedMoments.of(episodes, depth=3).project(matrix, mean), mapped)
    through = LaggedMoments.of(episodes, depth=3, through=lambda rows: (rows - mean) @ matrix)
    assert_windows(through, mapped)


@pytest.mark.parametrize(("depth", "block"), [(1, 16), (6, 64), (15, 128), (40, 16)])
def test_spectral_products_are_accurate_relative_to_each_column(depth, block):
    scales = 10.0 ** np.arange(-12, 13, 4)
    rows = mixed(depth + 5 * block) * scales
    spectral = SpectralProducts(7, depth, block, 3)
    spectral.add(rows[: depth + 3 * block])
    spectral.add(rows[3 * block :])
    plain = [rows[depth:].T @ rows[depth - i : len(rows) - i] for i in range(depth + 1)]
    sizes = np.linalg.norm(rows, axis=0)
    assert np.abs((spectral.total() - plain) / np.outer(sizes, sizes)).max() < 1e-13


def test_symmetric_products_are_accurate_relative_to_each_column():
    rows = mixed(1 + 5 * 16) * 10.0 ** np.arange(-12, 13, 4)
    symmetric = SymmetricProducts(7, 16, 3)
    symmetric.add(rows[: 1 + 3 * 16])
    symmetric.add(rows[3 * 16 :])
    lagged, sizes = rows[1:].T @ rows[:-1], np.linalg.norm(rows, axis=0)
    plain = [rows[1:].T @ rows[1:], (lagged + lagged.T) / 2]
    assert np.abs((symmetric.total() - plain) / np.outer(sizes, sizes)).max() < 1e-13


def test_sfa_is_the_same_on_either_path_for_episodes_actions_and_batches(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(3000, 110)).cumsum(axis=0) % 7
    episodes = np.split(rows, [1, 3, 900, 905, 2000])
    actions = [each[:, :2] ** 2 for each in episodes]
    fast = SFA(3, lag=2).fit(episodes[:4], actions=actions[:4])
    fast = fast.partial_fit(episodes[4:], actions=actions[4:]).transform(rows)
    monkeypatch.setattr(products, "_LEAST_SPECTRAL_WORK", np.inf)
    assert_allclose(fast, SFA(3, lag=2).fit(episodes).transform(rows), atol=1e-8)


@pytest.mark.parametrize("estimator", [PFA(3), SFA(3)])
def test_fast_and_plain_products_agree_on_badly_conditioned_input(estimator, monkeypatch):
    rng = np.random.default_rng(0)
    clean = np.column_stack([mixed(6000), rng.normal(size=(6000, 100))])
    clean = np.linalg.qr(clean - clean.mean(axis=0))[0]
    left, right = (np.linalg.qr(rng.normal(size=(107, 107)))[0] for _ in range(2))
    rows = clean @ left * np.logspace(0, -4.5, 107) @ right + 100.0
    expected = estimator.fit_transform(clean)
    assert_allclose(estimator.fit_transform(rows), expected, atol=1e-4)
    monkeypatch.setattr(products, "_LEAST_SPECTRAL_WORK", np.inf)
    assert_allclose(estimator.fit_transform(rows), expected, atol=1e-4)


@pytest.mark.parametrize("smallest", [1e-1, 1e-4, 1e-7, 0.0])
def test_regression_equals_the_thresholded_inverse(smallest):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 5)) * [1, 1, 1, 1, smallest] @ rng.normal(size=(5, 5))
    design *= [1e-6, 1, 1e6, 1, 1]
    gram, cross = design.T @ design, design.T @ rng.normal(size=(200, 2))
    root = inverse_root(gram)
    assert root.shape[1] == (5 if smallest > 1e-5 else 4)
    assert_allclose(design @ regress(gram, cross), design @ root @ root.T @ cross, atol=1e-6)


def test_independent_columns_are_the_first_of_their_kind():
    a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    covariance = np.cov([0 * a, a, 1e9 * a, 1e-9 * b, a - b, c])
    assert independent_columns(covariance, np.zeros(6)) == [1, 3, 5]
