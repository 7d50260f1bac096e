"""PFA and SFA against the naive equations and against other people's implementations."""

import numpy as np
import pytest
from deeptime.decomposition import VAMP
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures
from sksfa import SFA as PeerSFA
from tsdr.predictability import PFA as PeerPFA

from pfa_gym.analysis import PFA, SFA
from tests.analysis import oracles
from tests.analysis.oracles import cut, degrees, driven, mixed, naive_pfa, naive_sfa

SHAPES = {"long": lambda rows: [rows], "short": lambda rows: cut(rows, 7, 16)}


def assert_same_features(ours, theirs, atol=1e-7):
    ours, theirs = np.vstack(ours), np.vstack(theirs)
    assert_allclose(ours, theirs * np.sign(np.sum(ours * theirs, axis=0)), atol=atol)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("order", "horizon", "lag"), [(1, 0, 1), (2, 4, 1), (4, 8, 1), (2, 2, 3)])
@pytest.mark.parametrize("with_actions", [False, True])
def test_pfa_equals_the_equations(shape, order, horizon, lag, with_actions):
    rows, actions, _ = driven(600)
    episodes = SHAPES[shape](rows)
    actions = SHAPES[shape](actions) if with_actions else None
    errors, features = naive_pfa(episodes, 3, order, horizon, lag, actions)
    pfa = PFA(3, order, horizon, lag).fit(episodes, actions=actions)
    assert_allclose(pfa.errors_, errors, atol=1e-9)
    assert_same_features(pfa.transform(episodes), features)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("lag", [1, 3])
def test_sfa_equals_the_equations(shape, lag):
    episodes = SHAPES[shape](mixed())
    slowness, features = naive_sfa(episodes, 3, lag)
    sfa = SFA(3, lag=lag).fit(episodes)
    assert_allclose(sfa.slowness_, slowness, atol=1e-9)
    assert_same_features(sfa.transform(episodes), features)


@pytest.mark.parametrize(("name", "degree"), [("quadratic", 2), ("cubic", 3)])
def test_polynomials_equal_the_equations_on_scikit_learns_expansion(name, degree):
    episodes = cut(mixed(800, n_noise=0) / 3 - 1, 30, 60)
    wide = [PolynomialFeatures(degree, include_bias=False).fit_transform(e) for e in episodes]
    ours = PFA(3, expansion=name).fit_transform(episodes)
    assert_same_features(ours, naive_pfa(wide, 3, 2, 4)[1], atol=1e-5)
    assert_same_features(SFA(3, name).fit_transform(episodes), naive_sfa(wide, 3)[1], atol=1e-5)


@pytest.mark.parametrize(("order", "horizon"), [(1, 0), (2, 4), (5, 10)])
def test_pfa_agrees_with_tsdr(order, horizon):
    rows = mixed()
    peer, ours = PeerPFA(2, order, horizon).fit(rows), PFA(2, order, horizon).fit(rows)
    assert degrees(ours.transform(rows), peer.transform(rows)) < 0.1
    assert_allclose(ours.errors_, peer.eigvals_[:2] / (horizon + 1), atol=2e-3)


@pytest.mark.parametrize("episodes", [[mixed()], cut(mixed(30_000), 20, 40)], ids=list(SHAPES))
def test_first_order_pfa_agrees_with_vamp(episodes):
    vamp = VAMP(lagtime=1, dim=2).fit(episodes).fetch_model()
    pfa, rows = PFA(2, order=1, horizon=0).fit(episodes), np.vstack(episodes)
    assert degrees(pfa.transform(rows), vamp.backward(rows, propagate=False)[:, :2]) < 1
    assert_allclose(pfa.errors_, 1 - vamp.singular_values[:2] ** 2, atol=5e-3)


def test_sfa_agrees_with_sklearn_sfa_on_one_series():
    rows = mixed()
    assert degrees(SFA(3).fit_transform(rows), PeerSFA(3).fit(rows).transform(rows)) < 0.01


def test_sfa_agrees_with_sklearn_sfa_on_short_episodes():
    episodes = cut(mixed(), 10, 10)
    rows = np.vstack(episodes)
    peer = PeerSFA(3, batch_size=10).fit(rows)
    assert degrees(SFA(3).fit(episodes).transform(rows), peer.transform(rows)) < 0.01


@pytest.mark.parametrize(("lag", "steps"), [(1, 1), (1, 7), (3, 2)])
@pytest.mark.parametrize("with_actions", [False, True])
def test_predictions_equal_eq_17_rolled_forward(lag, steps, with_actions):
    rows, actions, _ = driven(400)
    actions = actions if with_actions else None
    pfa = PFA(3, order=3, lag=lag).fit(rows, actions=actions)
    features = pfa.transform(rows)
    weights = oracles.regression([features], [actions] if with_actions else None, 3, lag)
    times = range(2 * lag, 400 - steps * lag + 1)
    expected = [oracles.iterated(weights, features, actions, t, steps, 3, lag) for t in times]
    assert_allclose(pfa.predict(rows, actions=actions, steps=steps)[times], expected, atol=1e-9)


def test_actions_reveal_the_states_that_they_drive():
    rows, actions, states = driven()
    assert degrees(PFA(2).fit_transform(rows, actions=actions), states) < 2
    assert degrees(PFA(2).fit_transform(rows), states) > 45
