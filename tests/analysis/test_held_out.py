"""Refinement and automatic settings, judged on data that they have not seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.signal import lfilter

from pfa_gym.analysis import PFA
from pfa_gym.analysis.estimators.refinement import FeatureResiduals
from pfa_gym.analysis.moments.lagged import LaggedMoments
from scripts.benchmarks.refine import SIGNALS, held_out_error, papers_example
from tests.analysis.oracles import cut, degrees, driven, err, mixed, sphered


@pytest.mark.parametrize("with_actions", [False, True])
def test_the_gradient_of_eq_19_matches_finite_differences(with_actions):
    rows, actions, _ = driven(300)
    moments = LaggedMoments.of(sphered([rows]), [actions] if with_actions else None, depth=2)
    error = FeatureResiduals(moments.project(np.eye(6)), 2)
    basis = np.random.default_rng(0).normal(size=(6, 2))
    numeric = approx_fprime(basis.ravel(), lambda flat: error.with_gradient(flat.reshape(6, 2))[0])
    assert_allclose(error.with_gradient(basis)[1].ravel(), numeric, atol=1e-5)


def test_the_value_of_eq_19_depends_on_the_subspace_alone():
    z = sphered([mixed(300)])
    error = FeatureResiduals(LaggedMoments.of(z, depth=3).project(np.eye(7)), 3)
    basis = np.random.default_rng(0).normal(size=(7, 2))
    assert_allclose(error.with_gradient(basis)[0], err(z[0] @ np.linalg.qr(basis)[0], 3))


def mean_error(estimator, signal, seeds):
    return np.mean([held_out_error(estimator, *signal(np.random.default_rng(s))) for s in seeds])


def test_refinement_bears_twice_the_noise_channels():
    refined = mean_error(PFA(refine=True), lambda rng: papers_example(rng, 100), range(25))
    assert refined <= mean_error(PFA(), lambda rng: papers_example(rng, 50), range(25))


@pytest.mark.parametrize("name", SIGNALS)
def test_refinement_does_no_harm(name):
    n, signal = SIGNALS[name]
    plain, refined = (mean_error(PFA(n, refine=r), signal, range(4)) for r in (False, True))
    assert refined < 1.01 * plain


def test_refinement_leaves_a_feature_that_only_other_channels_predict():
    rng = np.random.default_rng(0)
    noise, push = rng.normal(size=(2, 2001))
    own = lfilter([1], [1, -0.8], push)[1:]
    rows = np.column_stack([noise[1:], noise[:-1] + 0.5 * own, own + 0.1 * noise[:-1]])
    plain, refined = (PFA(1, horizon=0, refine=r).fit_transform(rows) for r in (False, True))
    assert err(plain, 2) > 0.9
    assert err(refined, 2) < 0.75


def test_refinement_keeps_what_actions_predict_and_white_features():
    rows, actions, states = driven()
    features = PFA(refine=True).fit_transform(rows, actions=actions)
    assert degrees(features, states) < 2
    assert_allclose(features.T @ features / len(rows), np.eye(2), atol=1e-9)


def test_the_chosen_horizon_is_within_a_hundredth_of_the_best():
    ratios = []
    for seed in range(4):
        data = papers_example(np.random.default_rng(seed), 50)
        best = min(held_out_error(PFA(horizon=k), *data) for k in range(15))
        ratios.append(held_out_error(PFA(horizon="auto"), *data) / best)
    assert np.mean(ratios) < 1.01


@pytest.mark.parametrize("episodes", [mixed(n_noise=12), cut(mixed(6000), 5, 12)])
def test_the_number_of_sources_and_their_order_are_found(episodes):
    chosen = PFA("auto", "auto", "auto").fit(episodes)
    assert (chosen.n_components_, chosen.order_) == (3, 2)
    assert_allclose(chosen.errors_, PFA(3, 2, chosen.horizon_).fit(episodes).errors_)


def test_a_long_memory_and_actions_are_taken_into_account():
    echo = lfilter([1], [1, 0, 0, 0, -0.9], np.random.default_rng(0).normal(size=(2000, 1)), axis=0)
    assert PFA(1, "auto").fit(echo).order_ == 4
    rows, actions, _ = driven()
    assert PFA("auto", expansion="quadratic").fit(rows, actions=actions).n_components_ >= 3


@pytest.mark.parametrize("n_rows", [4, 24])
def test_choosing_needs_data_to_hold_out(n_rows):
    with pytest.raises(ValueError, match="Too few samples"):
        PFA("auto").fit(mixed()[:n_rows])
