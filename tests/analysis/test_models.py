"""Section 3.1 and appendix A.2: other prediction models, their criteria, single components."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import BayesianRidge, Lasso, LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from pfa_gym.analysis import (
    PFA,
    DiagonalModel,
    GeneralPFA,
    LinearModel,
    SingleComponentPFA,
    check_model,
)
from pfa_gym.analysis.estimators import single
from tests.analysis.oracles import cut, degrees, driven, err, mixed, naive_pfa, residuals, sphered


@pytest.mark.parametrize("with_actions", [False, True])
@pytest.mark.parametrize("lag", [1, 2])
def test_a_linear_model_of_the_users_gives_pfa(with_actions, lag):
    rows, actions, _ = driven(900)
    rows, actions = cut(rows, 3, 12), cut(actions, 3, 12) if with_actions else None
    expected = PFA(3, lag=lag).fit(rows, actions=actions)
    for model in (None, LinearModel(), LinearRegression(fit_intercept=with_actions)):
        general = GeneralPFA(model, 3, lag=lag).fit(rows, actions=actions)
        general = pickle.loads(pickle.dumps(general))
        assert_allclose(general.errors_, expected.errors_, atol=1e-9)
        ours, theirs = (
            each.predict(rows, actions=actions, steps=3) for each in (general, expected)
        )
        assert_allclose(np.vstack(ours), np.vstack(theirs), atol=1e-7)


def test_a_nonlinear_regressor_finds_chaos_that_the_default_model_cannot():
    chaos = [0.3]
    for _ in range(1499):
        chaos.append(4 * chaos[-1] * (1 - chaos[-1]))
    rng = np.random.default_rng(0)
    decoy = np.convolve(rng.normal(size=1501), [1, 1], "valid")
    rows = np.column_stack([chaos, decoy, rng.normal(size=1500)]) @ rng.normal(size=(3, 3))
    chaos = np.array(chaos)[:, None]
    general = GeneralPFA(KNeighborsRegressor(10), 1, order=1, horizon=1).fit(rows)
    assert degrees(general.transform(rows), chaos) < 3
    assert general.score(rows) > 0.95
    assert degrees(PFA(1, 1, 1).fit_transform(rows), chaos) > 80


def test_a_regressor_of_one_output_is_fitted_to_each_component():
    rows = mixed(800)
    assert degrees(GeneralPFA(BayesianRidge()).fit_transform(rows), PFA().fit_transform(rows)) < 2


def test_the_default_model_meets_the_criteria_and_others_do_not():
    assert check_model(LinearModel()).violated == ()
    assert check_model(LinearRegression(), cut(mixed(300), 10, 20))
    assert not check_model(Lasso(0.05))
    diagonal = check_model(DiagonalModel())
    assert not diagonal.passed
    assert diagonal.orthogonal_agnosticity > 0.1
    assert {"projective_agnosticity", "commutation"} < set(diagonal.violated)


def test_a_model_that_more_input_confuses_is_agnostic_but_inconsistent():
    check = check_model(KNeighborsRegressor(20), trials=2)
    assert check.violated == ("information_consistency",)


class Returning:
    def __init__(self, predictor):
        self.predictor = predictor

    def fit(self, history, targets):
        return self.predictor


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PCA(), "model must be"),
        (LinearRegression, "model must be"),
        ("ridge", "model must be"),
        (Returning(None), "must return a function"),
        (Returning(lambda history: history[:, 0, :1]), "must return a function"),
        (Returning(lambda history: history[:, 0] * np.nan), "predicted NaN"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        GeneralPFA(model).fit(mixed(200))


def alternated(z, order):
    """Eqs. 61, 56 and 57 on explicit histories."""
    now = z[order:]
    past = np.stack([z[order - i : len(z) - i] for i in range(1, order + 1)], axis=2)
    b = np.linalg.lstsq(past.reshape(-1, order), now.ravel(), rcond=None)[0]
    for _ in range(100):
        a = np.linalg.eigh((now - past @ b).T @ (now - past @ b))[1][:, 0]
        b = np.linalg.lstsq(a @ past, now @ a, rcond=None)[0]
    return z @ a


@pytest.mark.parametrize(
    ("method", "oracle"),
    [("alternating", alternated), ("pfa", lambda z, p: naive_pfa([z], 1, p, 4)[1][0][:, 0])],
)
def test_single_components_equal_the_appendix_with_deflation(method, oracle):
    rows = mixed(600)
    estimator = SingleComponentPFA(3, method=method).fit(rows)
    features, predicted = estimator.transform(rows), estimator.predict(rows)
    z = sphered([rows])[0]
    for i, feature in enumerate(features.T):
        expected = oracle(z, 2)[:, None]
        assert degrees(feature[:, None], expected) < 1e-3
        assert_allclose(estimator.errors_[i], err(expected, 2), rtol=1e-6)
        missed = residuals(feature[:, None], 2)[:, 0]
        assert_allclose(feature[2:] - predicted[1:-1, i], missed, atol=1e-8)
        z = z @ np.linalg.svd(expected.T @ z)[2][1:].T


def test_single_components_refuse_actions_and_report_not_settling(monkeypatch):
    rows, actions, _ = driven(300)
    with pytest.raises(ValueError, match="Leave out actions"):
        SingleComponentPFA().fit(rows, actions=actions)
    monkeypatch.setattr(single, "_MOST_TURNS", 1)
    with pytest.warns(ConvergenceWarning, match="method='pfa'"):
        SingleComponentPFA(method="alternating").fit(rows)
